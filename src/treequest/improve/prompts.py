"""What a model or an agent is told. What never changes comes first, so that a provider can cache it."""

import math
import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import takewhile
from operator import eq

from treequest.common.call import Attempt, Parent
from treequest.improve.commands import Command
from treequest.improve.lines import plain
from treequest.improve.metrics import Bound, Elapsed, FailingTests, Metric
from treequest.improve.output import shorten
from treequest.improve.patch import hunks
from treequest.improve.project import Files
from treequest.improve.replies import BLOCK_FORM
from treequest.improve.scope import Part, Scope

_SHORT_FILE = 4000
_ATTEMPTS = 4
_LANGUAGES = {"py": "python", "rs": "rust", "js": "javascript", "ts": "typescript", "rb": "ruby", "txt": ""}

_IN_GENERAL = "The work must really be done, for any input, with nothing kept between repeats."
_LINES_BEFORE, _LINES_AFTER, _LINES_OF_HEAD = 30, 10, 40
_WHOLE = "Reply with each file that you change: its path on one line, then the whole new file in a code block."
_ONE_WHOLE = "Reply with the whole improved {} in one code block, and no explanation."
_BLOCKS = f"""\
Reply with your changes as blocks like this one, each under the path of its file:

path/of/the/file
{BLOCK_FORM}

The SEARCH lines must match one place in the file. Blocks apply in order."""


@dataclass(frozen=True)
class Prompts:
    goal: str | None
    commands: list[Command]
    metric: Callable[[], Metric]
    minimize: bool
    bounds: list[Bound]
    scope: Scope
    context: Files

    @cached_property
    def task(self) -> str:
        checks = (f"`{check.text}` must still pass." for check in self.commands[:-1])
        bounds = (f"It must keep {bound.text}." for bound in self.bounds)
        return " ".join(filter(None, [self.goal, self._aim, *checks, *bounds, _IN_GENERAL]))

    @property
    def _aim(self) -> str:
        run = f"`{self.commands[-1].text}`"
        if isinstance(self.metric(), FailingTests):
            return f"Make {run} pass."
        if isinstance(self.metric(), Elapsed):
            return f"Make {run} run faster, with the same results."
        better = "lower" if self.minimize else "higher"
        return f"Improve the score: {run} measures `{self.metric().name}`, and {better} is better."

    def for_model(self, files: Files, parent: Parent) -> str:
        parts = [self.task]
        if self.context:
            parts += ["You may read these files, and not change them:", *map(_listing, self.context.items())]
        parts += [_around(path, part) for path, part in self.scope.parts.items()]
        # Those that still have their first text come first, which lengthens what can be cached.
        ordered = sorted(
            self.scope.editable(files).items(), key=lambda file: files[file[0]] != self.scope.original.get(file[0])
        )
        parts += [
            "You may change these files:",
            *map(_listing, ordered),
            *self._additions,
            *self._history(files, parent),
        ]
        return "\n\n".join([*parts, self._request])

    @property
    def _additions(self) -> list[str]:
        folders = ", ".join("the project" if folder == "." else f"{folder}/" for folder in self.scope.folders)
        return [f"You may also add files under {folders}."] if folders else []

    @cached_property
    def _request(self) -> str:
        """The goal comes again at the end, or a small model only copies the file."""
        shown = self.scope.editable(self.scope.original)
        if any(len(text) > _SHORT_FILE for text in shown.values()):
            form = _BLOCKS
        else:
            form = _WHOLE if len(shown) > 1 or self.scope.folders else _ONE_WHOLE.format(*shown)
        form += " Where only a part of a file may change, that part counts as the whole file." * bool(self.scope.parts)
        return f"{self.goal or self._aim} {form}"

    def for_agent(self, files: Files, parent: Parent, prefix: str) -> str:
        """An agent reads the files itself. Its working folder is `prefix` in the project."""
        editable, context = (
            ", ".join(posixpath.relpath(path, prefix) for path in paths) for paths in (files, self.context)
        )
        parts = [f"Edit files in your working folder. {self.task}"]
        parts.append(f"Only your changes to these files are kept: {editable}")
        for path, part in self.scope.parts.items():
            first, last = part.before.count("\n") + 1, (files[path].removesuffix(part.after)).count("\n")
            parts.append(f"In {posixpath.relpath(path, prefix)}, change only lines {first} to {last}.")
        parts += self._additions
        parts += [f"These are worth reading: {context}"] if context else []
        return "\n\n".join([*parts, *self._history(files, parent)])

    def _history(self, files: Files, parent: Parent) -> Iterator[str]:
        if parent.score is not None:
            verdict, output = _measured(parent.score, parent.feedback)
            yield f"As they are now: {verdict}." + (f" The output:\n{_fenced(output)}" if output else "")
        attempts = dict.fromkeys(filter(None, (self._attempt(files, one) for one in parent.tried[-_ATTEMPTS:])))
        if attempts:
            yield "These were already tried from here. Do something else."
            yield from attempts

    def _attempt(self, files: Files, attempt: Attempt) -> str | None:
        if isinstance(attempt.state, str):
            return f"- A reply could not be used. {shorten((attempt.feedback or '').removeprefix('FailedCall: '), 800)}"
        if attempt.score is None:
            return None  # The server's failures are nothing that a model can mend.
        changes = [
            f"{path}\n{_change(files.get(path, ''), text)}"
            for path, text in attempt.state.items()
            if text != files.get(path)
        ]
        if not changes:
            return "- A reply changed nothing."
        verdict, output = _measured(attempt.score, attempt.feedback)
        why = "" if math.isfinite(attempt.score) else f"\nIt ended with: {output[-400:]}"
        return f"- This change: {verdict}.\n{_fenced(shorten(''.join(changes), 800))}{why}"


def _measured(score: float, feedback: str | None) -> tuple[str, str]:
    """The score as the evaluator's first line gives it, and the output. An estimate could contradict that output."""
    if not math.isfinite(score):
        return "rejected", feedback or ""
    verdict, _, output = (feedback or "").partition("\n")
    return verdict, output


@lru_cache(64)
def _change(before: str, after: str) -> str:
    old, new = before.split("\n"), after.split("\n")
    for _ in ("start", "end"):  # Most of a long file is the same, and comparing it would be most of a call's own time.
        same = sum(1 for _ in takewhile(bool, map(eq, old, new)))
        old, new = old[same:][::-1], new[same:][::-1]
    before, after = ("".join(line + "\n" for line in lines) for lines in (old, new))
    return "".join(line for line in hunks(before, after, context=0) if line[0] in "+-")


def _around(path: str, part: Part) -> str:
    """The head of a file, with its imports, and the lines on each side of its part."""
    before, after = plain(part.before).splitlines(keepends=True), plain(part.after).splitlines(keepends=True)
    if len(before) > _LINES_OF_HEAD + _LINES_BEFORE:
        before[_LINES_OF_HEAD:-_LINES_BEFORE] = ["[...]\n"]
    text = "".join([*before, "[the part that may change]\n", *after[:_LINES_AFTER]])
    return f"Only a part of {path} may change. This is what is around it:\n{_fenced(text)}"


def _listing(file: tuple[str, str]) -> str:
    path, text = file
    suffix = posixpath.splitext(path)[1][1:]
    return f"{path}\n{_fenced(plain(text), _LANGUAGES.get(suffix, suffix))}"


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(marks) + 1 for marks in re.findall("```+", text))])
    return f"{fence}{language}\n{text.removesuffix(chr(10))}\n{fence}"
