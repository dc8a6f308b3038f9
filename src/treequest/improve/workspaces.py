"""Private copies of the project, each with one answer's files in it."""

import os
import re
import shlex
import shutil
import stat
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Lock

from treequest.improve.project import Files
from treequest.improve.snapshot import ProjectSnapshot, remove, walk
from treequest.programs.command import CommandResult, run_command
from treequest.programs.sandbox import Arguments, Sandbox
from treequest.programs.secrets import Secrets
from treequest.programs.toolchains import build_caches

_LONG_AGO = 1.0
Stamps = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Surroundings:
    """What commands find around an answer's files."""

    snapshot: ProjectSnapshot
    sandbox: Sandbox | None
    environment: Mapping[str, str]
    secrets: Secrets
    hidden: Collection[str] = ()  # files that are absent until they are revealed


class Workspace(ABC):
    """The answer's files are in `folder`, and so is whatever a command writes."""

    def __init__(self, surroundings: Surroundings) -> None:
        self.snapshot = snapshot = surroundings.snapshot
        self.sandbox = surroundings.sandbox
        self.home = Path(tempfile.mkdtemp(dir=snapshot.scratch))
        self.folder = self.home / (snapshot.project.root.name or "root")
        self.folder.mkdir()
        self._surroundings = surroundings
        self._stamps: Stamps = {}
        self._added: list[str] = []
        self._hidden = surroundings.hidden

    @abstractmethod
    def mounts(self) -> Arguments:
        """The sandbox's arguments that put it at the project's own path."""

    @abstractmethod
    def clean(self) -> None:
        """Undo what the last answer and its commands wrote."""

    def _leave_out(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)
        self._stamps.pop(name, None)

    def reveal(self) -> None:
        """Put the hidden files back, for the holdout."""
        for name in filter(self.snapshot.sources.__contains__, self._hidden):
            (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            remove(path)
            shutil.copy2(self.snapshot.sources[name], path, follow_symlinks=False)
            self._stamps[name] = _stamp(path.lstat())
        self._hidden = ()

    def write(self, files: Files) -> None:
        """Unchanged files are written too, so that a build does the same work for every answer."""
        sources, self._hidden = self.snapshot.sources, self._surroundings.hidden
        for name in filter(sources.__contains__, self._hidden):
            self._leave_out(name)
        self._added = [name for name in files if name not in sources]
        for name, text in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            path.write_bytes(text.encode("utf-8", "surrogateescape"))
            if name in sources:
                shutil.copymode(sources[name], path)
            self._stamps[name] = _stamp(path.lstat())

    def run(self, command: Sequence[str], timeout: float, input: str | None = None) -> CommandResult:
        project, environment = self.snapshot.project, self._surroundings.environment
        if self.sandbox:
            inside = self.sandbox.command([*self.mounts(), *self._hiding()], project.folder, command)
            result = run_command(inside, timeout=timeout, env=environment)
        else:
            folder = self.folder / project.folder.relative_to(project.root)
            folder.mkdir(parents=True, exist_ok=True)
            environment = {**environment, "PWD": str(folder)}
            result = run_command(command, timeout=timeout, cwd=folder, input=input, env=environment)
        mask = self._surroundings.secrets.mask
        stdout, stderr = (
            mask(text.replace(str(self.folder), str(project.root))) for text in (result.stdout, result.stderr)
        )
        return replace(result, stdout=stdout, stderr=stderr)

    def _hiding(self) -> Arguments:
        """Hidden files that were not copied, and the history and caches that would give any of them away."""
        root, hidden, mounts = self.snapshot.project.root, self._hidden, Arguments()
        for name in hidden:
            mounts += [] if name in self.snapshot.sources else ["--dev-bind", os.devnull, root / name]
        for folder in {root / ".git", *((root / name).parent / "__pycache__" for name in hidden)} if hidden else ():
            mounts += ["--tmpfs", folder] if folder.is_dir() else []
        return mounts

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

    def mounts(self) -> Arguments:
        root, work = self.snapshot.project.root, self.home / f"{self.folder.name}.work"
        work.mkdir(exist_ok=True)
        mounts = [part for cache in build_caches() for part in ("--overlay-src", cache, "--tmp-overlay", cache)]
        layers: Arguments = ["--overlay-src", root, "--overlay-src", self.snapshot.folder]
        return [*mounts, *layers, "--overlay", self.folder, work, root]

    def _leave_out(self, name: str) -> None:
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        os.mknod(path, stat.S_IFCHR)  # An overlay takes device 0 to mean that the file below is gone.
        self._stamps[name] = _stamp(path.lstat())

    def clean(self) -> None:
        remove(self.folder)
        self.folder.mkdir()
        self._stamps = {}

    def written(self) -> list[str]:
        # A folder appears in the layer as soon as anything in it is written. One that was replaced is marked.
        return [path for path in super().written() if not _is_merged_folder(self.folder / path)]


class Copy(Workspace):
    """A real copy, made once. Cleaning it looks at every file, and copies only those that were written."""

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self._sources = self.snapshot.sources | (
            {} if surroundings.hidden and self.sandbox else self.snapshot.git_sources
        )
        self._shared = set(self.snapshot.shared)
        self._written: list[str] | None = [*self._sources, *self._shared]

    def mounts(self) -> Arguments:
        root = self.snapshot.project.root
        mounts = [part for name in self._shared for part in ("--ro-bind-try", root / name, self._real_root / name)]
        history: Arguments = ["--ro-bind", root / ".git", root / ".git"] if (root / ".git").is_dir() else []
        return [*mounts, "--bind", self.folder, root, *history]

    @property
    def _real_root(self) -> Path:
        """Where links to shared folders lead. In the sandbox the project's own path is taken by the copy."""
        return Path("/tmp/.treequest-project") if self.sandbox else self.snapshot.project.root

    def written(self) -> list[str]:
        self._written = super().written()
        return self._written

    def run(self, command: Sequence[str], timeout: float, input: str | None = None) -> CommandResult:
        self._written = None
        return super().run(command, timeout, input)

    def clean(self) -> None:
        pending = [*(self.written() if self._written is None else self._written), *self._added]
        for name in self._added:
            self._stamps.pop(name, None)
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

    def __init__(self, surroundings: Surroundings) -> None:
        self.snapshot = surroundings.snapshot
        self.mask = surroundings.secrets.mask
        self._surroundings = surroundings
        self._kind: type[Workspace] = Copy
        self._idle: list[Workspace] = []
        self._lock = Lock()
        if sandbox := surroundings.sandbox:
            # Overlays need bubblewrap 0.11, and a file system that allows them.
            overlay = Overlay(surroundings)
            if sandbox.fault(overlay.mounts()):
                sandbox.require()
            else:
                self._kind, self._idle = Overlay, [overlay]

    def advice(self, output: str, is_revealed: bool) -> str:
        """For a user whose command works in their shell, and not here."""
        project, hidden = self.snapshot.project, () if is_revealed else self._surroundings.hidden
        advice = "It ran in a copy of the project, without the environment's keys (--keep-env NAME)"
        if self._surroundings.sandbox and self._kind is Copy and "Read-only file system" in output:
            return (
                "Large ignored folders are read-only here, as writing to them needs bubblewrap 0.11 or later, and a "
                "disk that allows overlays. Install that, or build elsewhere, as with CARGO_TARGET_DIR=/tmp/target."
            )
        if self._surroundings.sandbox:
            named = (Path(one.rstrip(".")) for one in re.findall(r"""(?<![\w.])/[^\s'"`:,;()]+""", output[-20_000:]))
            outside = [path for path in named if os.path.exists(path) and not path.is_relative_to(project.root)]  # noqa: PTH110
            missing = [path for path in outside if not self._surroundings.sandbox.shows(path)]
            wanted = shlex.quote(str(missing[-1])) if missing else "PATH"
            advice += f", the network (--allow-network), or your files outside the project (--read {wanted})"
        only_for_holdout = (
            f" It saw neither git's history nor {min(hidden)}, which only --holdout names." if hidden else ""
        )
        return f"{advice}.{only_for_holdout}"

    @contextmanager
    def holding(self, files: Files) -> Iterator[Workspace]:
        with self._lock:
            workspace = self._idle.pop() if self._idle else self._kind(self._surroundings)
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
