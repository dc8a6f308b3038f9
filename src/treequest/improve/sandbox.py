"""What a command that runs a model's code may reach: bubblewrap's arguments, and the environment without keys."""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from treequest.command import run_command

_SECRET_NAME = re.compile(
    r"(KEYS?|TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?)(_|\d*$)"
    r"|(^|_)(PASS|AUTH|AUTHORIZATION|PAT|DSN|COOKIE|JWT|HEADERS|WEBHOOK|CONNECTION_STRING)(_|$)|_PWD$",
    re.IGNORECASE,
)
_SECRET_VALUE = re.compile(r"://[^/\s]*@|^(sk-|gh[pousr]_|github_pat_|hf_|xox.-|AKIA|AIza)[\w-]{12}|PRIVATE KEY-----")
# A socket can be used on a read-only mount, and these hold Docker's, D-Bus's, X's and ssh-agent's.
_PRIVATE = (Path("/tmp"), Path("/run"))
_KEY_STORES = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".config/gcloud", ".config/gh"),
    *(".netrc", ".git-credentials", ".pypirc", ".npmrc", ".cache/huggingface/token"),
)


def environment_without_keys(keep: Collection[str]) -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name in keep or not (_SECRET_NAME.search(name) or _SECRET_VALUE.search(value))
    }


class Sandbox:
    """Runs commands in `folder`, with something mounted over `root`."""

    def __init__(self, root: Path, folder: Path, commands: Iterable[str], allow_network: bool) -> None:
        program = shutil.which("bwrap")
        if program is None:
            raise OSError(_no_sandbox("bubblewrap is not installed. On Linux, install the package `bubblewrap`"))
        # Without --cap-drop, root keeps the right to undo the mounts.
        self._before = [program, "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
        self._before += ["--share-net"] if allow_network else []
        self._before += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        for private in filter(Path.is_dir, _PRIVATE):
            self._before += ["--tmpfs", str(private)]
        for tool in sorted(set(_tools_in_private_folders(commands))):
            self._before += ["--ro-bind-try", str(tool), str(tool)]
        self._after = ["--dir", str(folder), "--chdir", str(folder), "--setenv", "TMPDIR", "/tmp"]
        for store in {Path(os.path.realpath(Path.home() / name)) for name in _KEY_STORES}:
            if os.path.lexists(store) and not root.is_relative_to(store):
                self._after += ["--tmpfs", str(store)] if store.is_dir() else ["--dev-bind", os.devnull, str(store)]

    def command(self, mounts: Sequence[str | Path], command: str) -> list[str | Path]:
        return [*self._before, *mounts, *self._after, "/bin/sh", "-c", command]

    def fault(self, mounts: Sequence[str | Path]) -> str | None:
        """Why nothing can run with these mounts, if so."""
        result = run_command(self.command(mounts, ":"), timeout=60)
        return (result.stderr.strip() or "it did not start") if result.returncode else None

    def require(self) -> None:
        if fault := self.fault([]):
            raise OSError(_no_sandbox(f"bubblewrap does not work here ({fault})"))


def _no_sandbox(cause: str) -> str:
    return f"There is no sandbox: {cause}. Or pass --no-sandbox, which runs the model's code with all your rights."


def _tools_in_private_folders(commands: Iterable[str]) -> Iterator[Path]:
    """What commands need from the folders that the sandbox hides, such as a virtual environment in /tmp."""
    named = [path for name in ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH") for path in os.getenv(name, "").split(":")]
    for command in commands:
        named += [
            "".join(word) for word in re.findall(r"""'(/[^']*)'|"(/[^"]*)"|(?<![\w./])(/[^\s'";&|():]+)""", command)
        ]
    for path in {version for name in named if os.path.exists(name) for version in (name, os.path.realpath(name))}:  # noqa: PTH110
        tool = Path(os.path.normpath(path))
        if tool.is_file() and tool.parent not in _PRIVATE:
            tool = tool.parent
        if tool.name == "bin" and tool.parent not in _PRIVATE:
            tool = tool.parent
        if any(private in tool.parents for private in _PRIVATE):
            yield tool
    if (names := Path("/etc/resolv.conf").resolve()).is_relative_to("/run"):
        yield names
