"""Private copies of the project, each with one answer's files in it."""

import os
import shutil
import stat
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Lock

from treequest.command import CommandResult, run_command
from treequest.improve.project import Files
from treequest.improve.sandbox import Sandbox
from treequest.improve.snapshot import ProjectSnapshot, remove, walk

_LONG_AGO = 1.0
Stamps = dict[str, tuple[int, ...]]


class Workspace(ABC):
    """The answer's files are in `folder`, and so is whatever a command writes."""

    def __init__(self, snapshot: ProjectSnapshot, sandbox: Sandbox | None, environment: Mapping[str, str]) -> None:
        self.snapshot = snapshot
        self.sandbox = sandbox
        self.environment = environment
        self.home = Path(tempfile.mkdtemp(dir=snapshot.scratch))
        self.folder = self.home / (snapshot.project.root.name or "root")
        self.folder.mkdir()
        self._stamps: Stamps = {}

    @abstractmethod
    def mounts(self) -> list[str | Path]:
        """The sandbox's arguments that put it at the project's own path."""

    @abstractmethod
    def clean(self) -> None:
        """Undo what the last answer and its commands wrote."""

    def write(self, files: Files) -> None:
        """Unchanged files are written too, so that a build does the same work for every answer."""
        for name, text in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            path.write_bytes(text.encode("utf-8", "surrogateescape"))
            shutil.copymode(self.snapshot.sources[name], path)
            self._stamps[name] = _stamp(path.lstat())

    def run(self, command: str | Sequence[str], timeout: float, input: str | None = None) -> CommandResult:
        project = self.snapshot.project
        if self.sandbox:
            assert isinstance(command, str)
            return run_command(self.sandbox.command(self.mounts(), command), timeout=timeout, env=self.environment)
        folder = self.folder / project.folder.relative_to(project.root)
        folder.mkdir(parents=True, exist_ok=True)
        environment = {**self.environment, "PWD": str(folder)}
        result = run_command(command, timeout=timeout, cwd=folder, input=input, env=environment)
        stdout, stderr = (text.replace(str(self.folder), str(project.root)) for text in (result.stdout, result.stderr))
        return replace(result, stdout=stdout, stderr=stderr)

    def written(self) -> list[str]:
        """The paths that commands have made, changed or removed, even if they put the old content back."""
        self.folder.chmod(0o755)
        now = {path: _stamp(entry.stat(follow_symlinks=False)) for path, entry in walk(self.folder)}
        return sorted({path for path, _ in now.items() ^ self._stamps.items()})

    def mark_unread(self, files: Files) -> None:
        for name in files:
            if (self.folder / name).is_file():
                os.utime(self.folder / name, (_LONG_AGO, time.time()))

    def has_read(self, files: Files) -> bool:
        """Whether a command read one since `mark_unread`. Always False on a disk that keeps no access times."""
        return any(path.is_file() and path.stat().st_atime > _LONG_AGO for path in map(self.folder.joinpath, files))


class Overlay(Workspace):
    """A layer over the snapshot, and that over the real project for what was not copied. Its cost is its changes'."""

    def mounts(self) -> list[str | Path]:
        root, work = self.snapshot.project.root, self.home / f"{self.folder.name}.work"
        work.mkdir(exist_ok=True)
        # uv, Go and other build tools do not run without writing to the user's cache.
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve()
        mounts: list[str | Path] = ["--overlay-src", cache, "--tmp-overlay", cache] if cache.is_dir() else []
        return [
            *mounts,
            "--overlay-src",
            root,
            "--overlay-src",
            self.snapshot.folder,
            "--overlay",
            self.folder,
            work,
            root,
        ]

    def clean(self) -> None:
        remove(self.folder)
        self.folder.mkdir()
        self._stamps = {}

    def written(self) -> list[str]:
        # A folder appears in the layer as soon as anything in it is written. One that was replaced is marked.
        return [path for path in super().written() if not _is_merged_folder(self.folder / path)]


class Copy(Workspace):
    """A real copy, made once. Cleaning it looks at every file, and copies only those that were written."""

    def __init__(self, snapshot: ProjectSnapshot, sandbox: Sandbox | None, environment: Mapping[str, str]) -> None:
        super().__init__(snapshot, sandbox, environment)
        self._sources = snapshot.sources | snapshot.git_sources
        self._shared = set(snapshot.shared)
        self._written: list[str] | None = [*self._sources, *self._shared]

    def mounts(self) -> list[str | Path]:
        root = self.snapshot.project.root
        history: list[str | Path] = ["--ro-bind", root / ".git", root / ".git"] if (root / ".git").is_dir() else []
        return ["--ro-bind", root, self._real_root, "--bind", self.folder, root, *history]

    @property
    def _real_root(self) -> Path:
        """Where links to shared folders lead. In the sandbox the project's own path is taken by the copy."""
        return Path("/tmp/.treequest-project") if self.sandbox else self.snapshot.project.root

    def written(self) -> list[str]:
        self._written = super().written()
        return self._written

    def run(self, command: str | Sequence[str], timeout: float, input: str | None = None) -> CommandResult:
        self._written = None
        return super().run(command, timeout, input)

    def clean(self) -> None:
        pending = self.written() if self._written is None else self._written
        while pending:
            has_lost_a_folder = False
            # All go before any comes back, and a link before the paths under it: none may lead to the user's files.
            for name in pending:
                has_lost_a_folder |= name in self._sources and (self.folder / name).is_dir()
                remove(self.folder / name)
            for name in pending:
                self._restore(name)
            pending = self.written() if has_lost_a_folder else []
        self._written = []

    def _restore(self, name: str) -> None:
        path = self.folder / name
        if name in self._shared:
            path.symlink_to(self._real_root / name)
        elif name not in self._sources:
            return
        elif stat.S_ISDIR(os.lstat(self._sources[name]).st_mode):
            path.mkdir()
        else:
            shutil.copy2(self._sources[name], path, follow_symlinks=False)
        self._stamps[name] = _stamp(path.lstat())


class Workspaces:
    """Lends clean workspaces, and makes another only when all are in use."""

    def __init__(self, snapshot: ProjectSnapshot, sandbox: Sandbox | None, environment: Mapping[str, str]) -> None:
        self.snapshot = snapshot
        self._sandbox = sandbox
        self._environment = environment
        self._kind: type[Workspace] = Copy
        self._idle: list[Workspace] = []
        self._lock = Lock()
        if sandbox:
            # Overlays need bubblewrap 0.11, and a file system that allows them.
            overlay = Overlay(snapshot, sandbox, environment)
            if sandbox.fault(overlay.mounts()):
                sandbox.require()
            else:
                self._kind, self._idle = Overlay, [overlay]

    @property
    def advice(self) -> str:
        """For a user whose command works in their shell, and not here."""
        keys = "It ran in a copy of the project, without the environment's keys (--keep-env NAME)"
        if self._sandbox is None:
            return f"{keys}."
        return f"{keys}, the network (--allow-network), your /tmp, or the right to write elsewhere (--no-sandbox)."

    @contextmanager
    def holding(self, files: Files) -> Iterator[Workspace]:
        with self._lock:
            workspace = self._idle.pop() if self._idle else self._kind(self.snapshot, self._sandbox, self._environment)
        workspace.clean()
        workspace.write(files)
        try:
            yield workspace
        finally:
            self._idle.append(workspace)


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    """No program can set a file's change time back."""
    if stat.S_ISDIR(status.st_mode):
        return (status.st_mode,)
    return status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _is_merged_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink() and "user.overlay.opaque" not in os.listxattr(path)
