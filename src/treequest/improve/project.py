"""The user's project: where it is, what git ignores in it, and the files that they named."""

import glob
import logging
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from treequest.common.atomic_write import write_atomically
from treequest.programs.sandbox import is_too_wide

Files = dict[str, str]
"""Texts by their paths from the project's root. It is an answer's state."""

MOST_BYTES, MOST_READ_BYTES = 400_000, 10_000_000  # in a prompt; in the files of which it may show parts
CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"})
_USUALLY_IGNORED = (".venv/", "venv/", ".tox/", "node_modules/")

logger = logging.getLogger("treequest")


@dataclass(frozen=True)
class Project:
    root: Path
    folder: Path
    """Where the user is, and where their commands run."""
    repository: Path | None
    """The top of the git repository around it, which a patch's paths start from."""
    ignored: frozenset[str]

    @classmethod
    def around(cls, folder: Path) -> "Project":
        folder = folder.resolve(strict=True)
        top = git(folder, "rev-parse", "--show-toplevel")
        repository = Path(top.removesuffix("\n")).resolve() if top else None
        listing = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]
        listing += [f"--exclude={pattern}" for pattern in _USUALLY_IGNORED]
        # A folder that its repository ignores, or one under a home folder kept in git, is a project of its own.
        if repository and (repository == folder or not (is_too_wide(repository) or git(folder, "check-ignore", "."))):
            root, ignored = repository, git(repository, *listing)
        else:
            with tempfile.TemporaryDirectory() as empty:
                git(folder, "init", "--quiet", "--bare", "--template=", empty)
                root, ignored = folder, git(folder, f"--git-dir={empty}", "--work-tree=.", *listing)
        paths = frozenset(path.rstrip("/") for path in (ignored or "").split("\0") if path)
        return cls(root=root, folder=folder, repository=repository, ignored=paths)

    def ignoring(self, folder: Path) -> "Project":
        folder = folder.resolve()
        if not folder.is_relative_to(self.root) or self.folder.is_relative_to(folder):
            return self
        return replace(self, ignored=self.ignored | {folder.relative_to(self.root).as_posix()})

    @property
    def patch_prefix(self) -> str:
        return "".join(f"{part}/" for part in self.root.relative_to(self.repository or self.root).parts)

    def key(self, path: Path) -> str:
        return path.resolve().relative_to(self.root).as_posix() if path.resolve().is_relative_to(self.root) else ""

    def find(self, name: str) -> list[str]:
        """The files that a file's name, a folder or a pattern stands for."""
        is_named, found = (self.folder / name).exists(), list[str]()
        # Path.glob takes no absolute pattern, and enters hidden folders.
        for match in [name] if is_named else sorted(glob.glob(name, root_dir=self.folder, recursive=True)):  # noqa: PTH207
            path = (self.folder / match).resolve()
            if not path.is_relative_to(self.root) or ".git" in path.relative_to(self.root).parts:
                raise ValueError(f"{match} is outside the project, {self.root}. Run this from a folder that holds it.")
            if is_named or not self.is_ignored(path):
                found += map(self.key, self.files_in(path))
        if not found:
            raise ValueError(f"{name} matches no text file in {self.folder}.")
        return found

    def read(self, keys: Iterable[str], *, skips_binary: bool = False) -> Files:
        files: Files = {}
        room = MOST_READ_BYTES
        for key in keys:
            with (self.root / key).open("rb") as file:
                content = file.read(room + 1)
            if b"\0" in content and skips_binary:
                logger.warning("%s is left out, because it is binary or UTF-16.", key)
            elif b"\0" not in content and (room := room - len(content)) < 0:
                raise ValueError(f"With {key} the files come to more than {MOST_READ_BYTES:,} bytes. Name fewer.")
            else:
                files[key] = decode(key, content)
        return files

    def write(self, original: Files, files: Files) -> None:
        """Change the user's own files, unless they have changed any since `original` was read."""
        for name in files:
            path = self.root / name
            now = path.read_bytes() if path.is_file() else None
            if now != (original[name].encode() if name in original else None):
                raise ValueError(f"Nothing was applied, because {name} has changed since the search began.")
        for name, text in files.items():
            if text != original.get(name):
                write_atomically(self.root / name, text.encode())

    def is_ignored(self, path: Path) -> bool:
        inside = path.relative_to(self.root) if path.is_relative_to(self.root) else Path()
        return any(part.as_posix() in self.ignored or part.name in CACHES for part in (inside, *inside.parents))

    def files_in(self, path: Path) -> Iterator[Path]:
        if path.is_file():
            yield path
        elif path.is_dir():
            for child in sorted(path.iterdir()):
                is_ignored = child.relative_to(self.root).as_posix() in self.ignored or child.name in CACHES
                if not (is_ignored or child.name.startswith(".") or child.is_symlink()):
                    yield from self.files_in(child)


def decode(name: str, content: bytes) -> str:
    if b"\0" in content:
        raise ValueError(f"{name} is binary or UTF-16. Only UTF-8 text can be given to a model.")
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{name} is not UTF-8 text, at line {line}. Save it as UTF-8.") from None


def git(folder: Path, *arguments: str) -> str | None:
    """What git prints; None if it fails."""
    if not shutil.which("git"):
        raise FileNotFoundError("treequest improve needs git, to tell which files are ignored. Install it.")
    done = subprocess.run(["git", *arguments], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    return None if done.returncode else os.fsdecode(done.stdout)
