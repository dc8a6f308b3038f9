"""Telling a model's thinking from its answer, when a server sends both in one text."""

import re
from typing import NamedTuple

_OPENING = re.compile(r"\s*(?:<(think|thinking|thought|seed:think)>|\[THINK\])")
# Where a tag is only mentioned: in a code block, a string or a comment.
_QUOTED = "|".join(
    (
        r"(?s:```.*?```)",
        r'(?s:""".*?""")',
        r"`[^`\n]*`",
        r'"[^"\n]*"',
        r"(?<!\w)[rfb]?'[^'\n]*'",
        r"(?m:^[ \t]*(?:#|//) .*)",
    )
)


class SplitText(NamedTuple):
    thinking: str
    answer: str
    is_unfinished: bool = False
    """The text ends within the thinking."""
    is_unopened: bool = False
    """There was only a closing tag, because the server's chat template writes the opening one."""


def split_thinking(text: str, *, is_cut_off: bool = False) -> SplitText:
    """Thinking comes first, so a tag further on is part of the answer."""
    blocks: list[str] = []
    start = 0
    while opening := _OPENING.match(text, start):
        closing = f"</{opening[1]}>" if opening[1] else "[/THINK]"
        end = _find_unquoted(closing, text, opening.end())
        if end < 0 and not is_cut_off:  # A stray quote in the thinking hid it.
            end = text.find(closing, opening.end())
        if end < 0:
            return SplitText(
                thinking="\n\n".join([*blocks, text[opening.end() :].strip()]), answer="", is_unfinished=True
            )
        blocks.append(text[opening.end() : end].strip())
        start = end + len(closing)
    if blocks:
        return SplitText(thinking="\n\n".join(blocks), answer=text[start:].lstrip())
    end = _find_unquoted("</think>", text, 0)
    if end < 0 or 0 <= _find_unquoted("<think>", text, 0) < end:
        return SplitText(thinking="", answer=text)
    return SplitText(thinking=text[:end].strip(), answer=text[end + len("</think>") :].lstrip(), is_unopened=True)


def _find_unquoted(tag: str, text: str, start: int) -> int:
    if text.find(tag, start) < 0:
        return -1
    matches = re.compile(f"({re.escape(tag)})|{_QUOTED}").finditer(text, start)
    return next((match.start() for match in matches if match[1]), -1)
