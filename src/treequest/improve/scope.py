"""What an answer may change, what a model is shown, and what only the holdout may see."""

import ast
import logging
import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from treequest.improve.commands import Command
from treequest.improve.project import MOST_BYTES, Files, Project
from treequest.improve.snapshot import ENV_FILE

logger = logging.getLogger("treequest")

_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*(_test|_spec|\.test|\.spec|Tests?)\.\w+|tests?\.\w+)$")
_TEST_SUPPORT = re.compile(
    r"(^|/)(tests?|__tests__|spec|testdata)/|(^|/)(conftest\.py|(site|user)customize\.py|pytest\.(ini|py)|\w+\.pth)$"
)
_RUNS_OWN = re.compile(r"(^|/)nohup\.out$|\.(log|patch)$")
_INLINE_TESTS = re.compile(r"^#\[cfg\(test\)\]\s*mod \w+ \{.*?^\}", re.MULTILINE | re.DOTALL)  # Rust's
_PART = re.compile(r"(?P<path>.+?)(?:::(?P<name>[\w.:]+)|:(?P<first>\d+)[-–](?P<last>\d+))")


class Part(NamedTuple):
    """Of a file. The text `before` it and `after` it is the same in every answer."""

    before: str
    after: str

    def of(self, text: str) -> str | None:
        """None if what is around it has changed."""
        fits = len(text) >= len(self.before) + len(self.after)
        is_whole = fits and text.startswith(self.before) and text.endswith(self.after)
        return text[len(self.before) : len(text) - len(self.after)] if is_whole else None


class Scope:
    """`first` has the files as they were when the job began, if an answer has been applied since.

    Attributes:
        original: The files that may change.
        parts: Where only a part of one may.
        hidden: The files that only the holdout names.
    """

    def __init__(
        self,
        project: Project,
        names: Iterable[str],
        commands: Sequence[Command],
        holdout: Command | None,
        first: Files | None = None,
    ) -> None:
        self.project = project
        self.original: Files = {}
        self.parts: dict[str, Part] = {}
        self._folders: list[str] = []
        seen = {path for command in commands for path in command.paths(project.folder)}
        unseen = set(holdout.paths(project.folder)) - seen if holdout else set()
        every = [*commands, *filter(None, [holdout])]
        self._named = {project.key(path) for one in every for path in one.paths(project.folder, with_patterns=False)}
        found: dict[str, None] = {}  # through a folder or a pattern
        for name in names:
            part = None if (project.folder / name).exists() else _PART.fullmatch(name)
            path = project.folder / (part["path"] if part else name)
            keys = project.find(part["path"] if part else name)
            if path.is_file():
                self.original |= project.read(keys)
            else:
                found |= dict.fromkeys(keys)
            self._folders += [project.key(path)] if path.is_dir() else []
            if part:
                self._limit(keys[0], part, (first or {}).get(keys[0]))
        self.hidden = set(_only_for_holdout(project, unseen, seen, {*self.original, *found}))
        if left_out := [key for key in found if key not in self.original and self._is_protected(key)]:
            message = "Tests, keys, logs and files that a command names change only if you name each. Left out: %s"
            logger.warning(message, ", ".join(left_out[:5]) + (", ..." if len(left_out) > 5 else ""))
        others = [key for key in found if key not in left_out and key not in self.original]
        self.original |= (read := project.read(others, skips_binary=True))
        self._inline_tests = {key: _INLINE_TESTS.findall(text) for key, text in read.items() if key.endswith(".rs")}
        self.original = dict(sorted(self.original.items()))
        if not self.original:
            raise ValueError("Name at least one text file that may change.")

    def context(self, names: Iterable[str]) -> Files:
        """The files that a model may only read. With those that it may change, they must fit in a prompt."""
        keys = dict.fromkeys(key for name in names for key in self.project.find(name) if key not in self.original)
        if kept_back := [key for key in keys if self.project.root / key in self.hidden]:
            logger.warning("Only --holdout names %s, so the model is not shown it.", ", ".join(kept_back[:5]))
        context = self.project.read([key for key in keys if key not in kept_back], skips_binary=True)
        room = MOST_BYTES
        for key, text in (self.editable(self.original) | context).items():
            if (room := room - len(text.encode())) < 0:
                raise ValueError(
                    f"With {key} the files come to more than {MOST_BYTES:,} bytes, the most that a prompt may hold. "
                    f"Name fewer files, or a part of one, as in big.py::function or big.c:120-180."
                )
        return context

    def editable(self, files: Files) -> Files:
        """With each file cut down to its part."""
        return {key: (self.parts[key].of(text) or "") if key in self.parts else text for key, text in files.items()}

    @property
    def folders(self) -> list[str]:
        return list(self._folders)

    def may_add(self, key: str) -> bool:
        path = self.project.root / key
        if key != posixpath.normpath(key) or key.startswith("/") or any(one.startswith(".") for one in key.split("/")):
            return False
        is_inside = any(folder == "." or key.startswith(f"{folder}/") for folder in self._folders)
        is_free = not os.path.lexists(path) and path.resolve() == path and not any(map(Path.is_file, path.parents))
        return is_inside and is_free and not (self._is_protected(key) or self.project.is_ignored(path))

    def fault(self, files: Files) -> str | None:
        """Why these files are no answer."""
        if wrong := [
            key for key in files.keys() ^ self.original.keys() if key in self.original or not self.may_add(key)
        ]:
            return f"{wrong[0]} may not be {'removed' if wrong[0] in self.original else 'changed or added'}."
        for key, modules in self._inline_tests.items():
            if any(module not in files[key] for module in modules):
                return f"The tests in {key} may not change."
        outside = (key for key, part in self.parts.items() if part.of(files[key]) is None)
        return next((f"{key} was changed outside the part that may change." for key in outside), None)

    def _is_protected(self, key: str) -> bool:
        # A folder that the user named may itself be called `spec`.
        inner = min(
            (key.removeprefix(f"{folder}/") for folder in self._folders if not _TEST_SUPPORT.search(f"{folder}/")),
            key=len,
            default=key,
        )
        is_test = _TEST_FILE.search(inner) or _TEST_SUPPORT.search(inner)
        is_no_source = ENV_FILE.search(key) or _RUNS_OWN.search(key)
        return bool(is_test or is_no_source) or key in self._named or self.project.root / key in self.hidden

    def _limit(self, key: str, named: re.Match[str], first: str | None) -> None:
        if key in self.parts:
            raise ValueError(f"Two parts of {key} are named. Name one range of lines that covers both.")
        # Lines are counted as they were at first, since an applied answer may have moved them.
        part = _find_part(key, named, self.original[key] if first is None or named["name"] else first)
        self.parts[key] = (
            part if part.of(self.original[key]) is not None else _find_part(key, named, self.original[key])
        )


def _find_part(key: str, named: re.Match[str], text: str) -> Part:
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    first, last = _lines_of(key, named["name"], text) if named["name"] else map(int, named.group("first", "last"))
    if not 1 <= first <= last <= len(lines):
        raise ValueError(f"{key} has no lines {first} to {last}: it has {len(lines)}.")
    return Part("".join(lines[: first - 1]), "".join(lines[last:]))


def _lines_of(key: str, name: str, text: str) -> tuple[int, int]:
    """Of a function, a class or a `Class.method`, with its decorators."""
    try:
        body = ast.parse(text.removeprefix("\ufeff")).body
    except SyntaxError:
        raise ValueError(f"::{name} needs valid Python. For {key}, name its lines, as in {key}:120-180.") from None
    for step in re.split(r"::|\.", name):
        defined = {
            one.name: one for one in body if isinstance(one, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        }
        if step not in defined:
            raise ValueError(f"{key} has no `{name}`. There it defines: {', '.join(list(defined)[:20]) or 'nothing'}.")
        node = defined[step]
        body = node.body
    return min(one.lineno for one in (node, *node.decorator_list)), node.end_lineno or node.lineno


def _only_for_holdout(project: Project, unseen: set[Path], seen: set[Path], editable: set[str]) -> Iterable[Path]:
    """Of a folder that the other commands use too, that is only the tests which they do not name."""
    needed = {*seen, project.folder, *(project.root / key for key in editable)}
    for path in unseen:
        is_program = path.parent.name == "bin" and project.is_ignored(path)
        if (
            not path.is_relative_to(project.root)
            or is_program
            or (path.is_file() and project.key(path) in editable and not _TEST_FILE.search(path.name))
        ):
            continue
        is_shared = any(other.is_relative_to(path) for other in needed)
        for file in [path] if path.is_file() else project.files_in(path):
            if file not in seen and (
                file == path or not is_shared or (path != project.folder and _TEST_FILE.search(file.name))
            ):
                yield file
