"""The project as it was at the start, copied once, so that the user may go on working in theirs."""

import fcntl
import hashlib
import os
import re
import shutil
import stat
import tempfile
import weakref
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath

from treequest.improve.project import CACHES, Project, git

MOST_COPIED_BYTES = 2_000_000_000
# An ignored folder up to this size is copied, so that a build without the sandbox does not write into the user's.
_SMALL_ENTRIES, _SMALL_BYTES = 1000, 20_000_000
ENV_FILE = re.compile(r"(^|/)(\.env(rc|\.(?!example$|sample$|template$)[\w.-]+)?|[\w.-]+\.env)$")
_PREFIX, _FOLDER = "treequest-improve-", "project-at-start"


class ProjectSnapshot:
    """Lives in a temporary folder, `scratch`, until nothing refers to it.

    Attributes:
        sources: What each path in the project is copied from, folders before their contents.
        shared: The ignored files and folders that are too large to copy.
    """

    def __init__(self, project: Project, editable: Collection[str]) -> None:
        self.project = project
        _remove_abandoned()
        self.scratch = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
        lock = os.open(self.scratch, os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_EX)
        self.close = weakref.finalize(self, _release, self.scratch, lock)
        self.folder = self.scratch / _FOLDER
        self.folder.mkdir()
        self.shared: list[str] = []
        self._needed = {part.as_posix() for path in editable for part in (Path(path), *Path(path).parents)}
        self._bytes = 0
        self._links: list[str] = []
        self.sources = {path: self._copy(path, entry) for path, entry in list(self._choose("", is_ignored=False))}

    def is_overwritten(self, path: str) -> bool:
        """Whether a write to `path` changed something of the user's. New files and logs are only thrown away."""
        parts = PurePosixPath(path)
        if CACHES.intersection(parts.parts) or (parts.suffix == ".log" and self.is_ignored(path)):
            return False
        is_theirs = path in self.sources or (self.is_ignored(path) and os.path.lexists(self.project.root / path))
        return is_theirs or parts.parts[0] == ".git"

    def owner(self, path: str) -> str:
        """The ignored folder around a path, or else the path."""
        parts = PurePosixPath(path)
        around = map(str, reversed(parts.parents))
        return next(
            (one for one in around if one == ".git" or (one in self.project.ignored and one not in self._needed)), path
        )

    def is_ignored(self, path: str) -> bool:
        return self.owner(path) in self.project.ignored

    def may_be_built(self, owner: str) -> bool:
        """Whether it looks like a build's product: ignored, or binary."""
        if owner in self.project.ignored:
            return True
        with suppress(KeyError, OSError), Path(self.sources[owner]).open("rb") as file:
            return b"\0" in file.read(8000)
        return False

    def fingerprint(self, besides: Collection[str]) -> str:
        """Changes with any file that is not ignored."""
        stamps = (
            (path, status.st_size, status.st_mtime_ns)
            for path, copy in self.sources.items()
            if path not in besides and not self.is_ignored(path) and stat.S_ISREG((status := os.lstat(copy)).st_mode)
        )
        return hashlib.sha256(ascii(sorted(stamps)).encode()).hexdigest()

    def env_files(self) -> Iterator[str]:
        for path, copy in self.sources.items():
            if ENV_FILE.search(path) and Path(copy).is_file():
                yield Path(copy).read_text("utf-8-sig", "replace")

    def linked_paths(self) -> Iterator[Path]:
        """What the project's links lead to."""
        paths = (self.project.root / path for path in (*self._links, *self.shared))
        return (path.resolve() for path in paths if path.is_symlink())

    def environments(self) -> Iterator[Path]:
        """The Pythons of its virtual environments."""
        folders = (self.project.root / path for path in self.project.ignored)
        return (folder / "bin/python" for folder in folders if os.path.exists(folder / "pyvenv.cfg"))  # noqa: PTH110

    @cached_property
    def git_sources(self) -> dict[str, str]:
        """A repository for a copy, which borrows the user's history. A commit in it never reaches theirs."""
        if self.project.repository != self.project.root:
            return {}
        clone = self.scratch / "clone"
        git(
            self.scratch,
            "clone",
            "--quiet",
            "--shared",
            "--no-checkout",
            "--template=",
            str(self.project.root),
            "clone",
        )
        if not clone.is_dir():
            return {}
        git(clone, "remote", "remove", "origin")
        git(clone, "read-tree", "HEAD")
        return {path: entry.path for path, entry in walk(clone)}

    def _choose(self, folder: str, is_ignored: bool) -> Iterator[tuple[str, os.DirEntry[str]]]:
        """What is to be copied. What is too large for that, or unreadable, goes to `shared`."""
        for entry in list(os.scandir(self.project.root / folder)):
            path = folder + entry.name
            is_ignored_too = is_ignored or path in self.project.ignored
            if path not in self._needed:
                if entry.name == ".git" or entry.name in CACHES or entry.path == str(self.scratch):
                    continue
                is_readable = entry.is_symlink() or os.access(entry.path, os.R_OK)
                if not is_readable or (is_ignored_too and not _is_small(entry)):
                    self.shared.append(path)
                    continue
            if entry.is_dir(follow_symlinks=False):
                yield path, entry
                yield from self._choose(path + "/", is_ignored_too and path in self._needed)
            elif entry.is_symlink() or entry.is_file():  # no socket or pipe
                self._count(entry, path)
                yield path, entry

    def _copy(self, path: str, entry: os.DirEntry[str]) -> str:
        copy = f"{self.folder}/{path}"
        if entry.is_symlink():
            self._links.append(path)
            Path(copy).symlink_to(self._link_target(Path(entry.path)))
        elif entry.is_dir():
            Path(copy).mkdir()
        else:
            shutil.copy2(entry, copy)
        return copy

    def _link_target(self, link: Path) -> str:
        """A link within the project stays within the copy, and one that leaves it still arrives."""
        target = os.path.normpath(link.parent / link.readlink())
        return os.path.relpath(target, link.parent) if Path(target).is_relative_to(self.project.root) else target

    def _count(self, entry: os.DirEntry[str], path: str) -> None:
        self._bytes += entry.stat(follow_symlinks=False).st_size
        if self._bytes > MOST_COPIED_BYTES:
            raise ValueError(
                f"With {path}, {self.project.root} has more than {MOST_COPIED_BYTES / 1e9:g} GB to copy. "
                "List its large folders in a .gitignore file: they stay usable, and are not copied."
            )


def walk(folder: str | Path, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """All that is under `folder`, with its path from there. Links are not followed."""
    with suppress(PermissionError), os.scandir(folder) as entries:
        for entry in entries:
            yield prefix + entry.name, entry
            if entry.is_dir(follow_symlinks=False):
                yield from walk(entry.path, f"{prefix}{entry.name}/")


def remove(path: Path) -> None:
    """Also removes folders that were made unreadable, as overlays and Go's module cache are."""
    with suppress(FileNotFoundError, NotADirectoryError):
        if stat.S_ISDIR(path.lstat().st_mode):
            path.chmod(0o700)
            for child in list(os.scandir(path)):
                if child.is_dir(follow_symlinks=False):
                    remove(Path(child))
                else:
                    os.unlink(child)  # noqa: PTH108  (a Path for each file would double the time)
            path.rmdir()
        else:
            path.unlink()


def _is_small(entry: os.DirEntry[str]) -> bool:
    entries = [entry]
    if entry.is_dir(follow_symlinks=False):
        entries += [inner for _, inner in islice(walk(entry.path), _SMALL_ENTRIES)]
    size = sum(inner.stat(follow_symlinks=False).st_size for inner in entries)
    return len(entries) <= _SMALL_ENTRIES and size <= _SMALL_BYTES


def _release(scratch: Path, lock: int) -> None:
    with suppress(OSError):  # A call that was given up may still be writing there; the next run removes it.
        remove(scratch)
    os.close(lock)


def _remove_abandoned() -> None:
    """A run that was killed left its folder behind, and no longer holds the lock on it."""
    for snapshot in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_FOLDER}"):
        with suppress(OSError):
            lock = os.open(snapshot.parent, os.O_RDONLY | os.O_NOFOLLOW)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.fstat(lock).st_uid == os.getuid():
                    remove(snapshot.parent)
            finally:
                os.close(lock)
