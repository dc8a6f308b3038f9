"""The difference between two versions of the files."""

import codecs
import difflib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from treequest.improve.project import decode, git


def make_patch(before: Mapping[str, str], after: Mapping[str, str], prefix: str = "") -> str:
    """A patch for `git apply`, with `prefix` before each path."""
    parts = []
    for path, text in after.items():
        if text != before.get(path):
            old, new = _quoted(f"a/{prefix}{path}"), _quoted(f"b/{prefix}{path}")
            tab = "\t" if " " in old else ""  # It tells `patch` where such a name ends.
            parts.append(f"diff --git {old} {new}\n" + "new file mode 100644\n" * (path not in before))
            if changes := list(hunks(before.get(path, ""), text)):
                parts += [f"--- {old + tab if path in before else '/dev/null'}\n+++ {new}{tab}\n", *changes]
    return "".join(parts)


def apply_patch(patch: Path, files: Mapping[str, str], prefix: str = "") -> dict[str, str]:
    """The files after a user's patch, whose paths begin with `prefix`."""
    # An editor or a shell may have saved it with other line ends than the files have.
    text = patch.read_bytes().removeprefix(codecs.BOM_UTF8)
    text = text if any("\r" in one for one in files.values()) else text.replace(b"\r\n", b"\n")
    with tempfile.TemporaryDirectory() as folder:
        top, root = Path(folder), Path(folder, prefix)
        for path, content in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(content.encode())
        git(top, "init", "--quiet", "--template=")
        command = ["git", "-c", "core.autocrlf=false", "apply", "--whitespace=nowarn"]
        done = subprocess.run(command, cwd=top, input=text.rstrip(b"\n") + b"\n", capture_output=True)
        if done.returncode:
            said = " ".join(done.stderr.decode(errors="replace").split())[:300]
            raise ValueError(f"{patch} does not apply to the files that may change ({said}). Make it with `git diff`.")
        paths = (
            path for path in sorted(top.rglob("*")) if path.is_file() and ".git" not in path.relative_to(top).parts
        )
        return {os.path.relpath(path, root): decode(path.name, path.read_bytes()) for path in paths}


def hunks(before: str, after: str, context: int = 3) -> Iterator[str]:
    # Not splitlines, which also splits at form feeds and other marks that git does not.
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (before, after))
    for line in list(difflib.unified_diff(old, new, n=context))[2:]:
        yield line if line.endswith("\n") else line + "\n\\ No newline at end of file\n"


def _quoted(path: str) -> str:
    escaped = re.sub(r'["\\\x00-\x1f]', lambda found: f"\\{ord(found[0]):03o}", path)
    return path if escaped == path else f'"{escaped}"'
