"""A command's output as text."""

import re

from treequest.programs.command import CommandResult

_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class ScoreError(ValueError):
    """The output holds no score that can be trusted."""


def output_of(result: CommandResult) -> str:
    """A shell command's two streams are one already, in the order printed."""
    text = "\n".join(filter(None, (result.stderr.rstrip(), result.stdout.rstrip())))
    return _COLOURS.sub("", text).replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")


def shorten(text: str, length: int) -> str:
    """Keeps more of the end, where errors and totals are."""
    head = length // 4
    return text if len(text) <= length else f"{text[:head]}\n[...]\n{text[head - length :]}"
