"""What a model's code may reach, as bubblewrap's arguments. It sees only what is listed."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

from treequest.programs.toolchains import SYSTEM, toolchains

Arguments: TypeAlias = list[str | Path]

# When memory runs out, the kernel then ends this program before any of the user's.
DIES_FIRST = "{ echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null"

_SYSTEM_KEYS = ("/etc/shadow", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private")
_APPARMOR = (
    "AppArmor forbids it user namespaces, as Ubuntu does since 23.10. To allow them to bubblewrap alone, put "
    "`abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }` in /etc/apparmor.d/bwrap, and run "
    "`sudo systemctl reload apparmor`"
)
_CONTAINER = (
    "It may not make namespaces, as under Docker's seccomp profile. Run this on the host, or let a container that "
    "holds no keys or other data of yours be the sandbox"
)


class Sandbox:
    """Shows the system, the toolchains, those of `programs`, and the `readable` paths, all read-only."""

    def __init__(
        self, programs: Iterable[str | os.PathLike[str]], readable: Iterable[Path], allow_network: bool = False
    ) -> None:
        bubblewrap = shutil.which("bwrap")
        if bubblewrap is None:
            raise OSError(_no_sandbox("bubblewrap is not installed. On Linux, install the package `bubblewrap`"))
        # Without --cap-drop, root keeps the right to undo the mounts.
        self._arguments: Arguments = [bubblewrap, "--unshare-all", "--die-with-parent", "--new-session"]
        self._arguments += ["--cap-drop", "ALL", *["--share-net"] * allow_network, "--dev", "/dev", "--proc", "/proc"]
        self._home = home = Path.home()
        self._shown = {path for path in map(Path, SYSTEM) if path.exists()}
        for path in sorted(self._shown):
            self._arguments += ["--symlink", path.readlink(), path] if path.is_symlink() else ["--ro-bind", path, path]
        for key in filter(os.path.exists, _SYSTEM_KEYS):
            self._arguments += ["--tmpfs", key] if Path(key).is_dir() else ["--dev-bind", os.devnull, key]
        self._arguments += ["--tmpfs", "/tmp", "--setenv", "TMPDIR", "/tmp"]
        if len(home.parts) > 1 and home.is_dir():
            self._arguments += ["--tmpfs", home]  # which also hides a home among the system's folders
        found = (path for path in toolchains(programs) if path.is_absolute() and not is_too_wide(path))
        paths = {Path(os.path.normpath(path)) for path in (*found, *readable) if os.path.exists(path)}  # noqa: PTH110
        for path in sorted(paths | {path.resolve() for path in paths}):
            if not self.shows(path):
                self._arguments += ["--ro-bind-try", path, path]
                self._shown.add(path)

    def shows(self, path: Path) -> bool:
        above = self._shown.intersection([path, *path.parents])
        return any(one.is_relative_to(self._home) or not path.is_relative_to(self._home) for one in above)

    def command(
        self, mounts: Sequence[str | Path], folder: Path, command: Sequence[str | os.PathLike[str]]
    ) -> Arguments:
        """To run `command` in `folder`, with these further mounts."""
        launcher = ["/bin/sh", "-c", f'{DIES_FIRST}; exec "$@"', "sh"]
        return [
            *self._arguments,
            *mounts,
            "--dir",
            folder,
            "--chdir",
            folder,
            *launcher,
            *(os.fspath(one) for one in command),
        ]

    def fault(self, mounts: Sequence[str | Path] = ()) -> str | None:
        """Why nothing can run with these mounts, if so."""
        command = self.command(mounts, Path("/tmp"), ["/bin/sh", "-c", ":"])
        ran = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        return (ran.stderr.strip() or "it did not start") if ran.returncode else None

    def require(self) -> None:
        if fault := self.fault():
            remedy = f". {_APPARMOR}" if re.search("uid map|RTM_NEWADDR", fault) else ""
            remedy = f". {_CONTAINER}" if re.search("new namespace|make / slave|mount proc", fault) else remedy
            raise OSError(_no_sandbox(f"bubblewrap does not work here ({fault}){remedy}"))


def is_too_wide(path: Path) -> bool:
    """Whether showing it would show the whole home folder, or other programs' sockets."""
    return Path.home().resolve().is_relative_to(path.resolve()) or path.resolve() in map(
        Path, ("/tmp", "/run", "/var", "/dev", "/proc")
    )


def _no_sandbox(cause: str) -> str:
    return (
        f"There is no sandbox: {cause}. Without one (--no-sandbox, or sandbox=False), the model's code runs with all "
        "your rights."
    )
