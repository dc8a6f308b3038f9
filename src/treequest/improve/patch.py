"""The difference between two versions of the files."""

import difflib
import re
from collections.abc import Iterator, Mapping


def make_patch(before: Mapping[str, str], after: Mapping[str, str], prefix: str = "") -> str:
    """A patch for `git apply`, with `prefix` before each path."""
    parts = []
    for path, text in before.items():
        if after[path] != text:
            old, new = _quoted(f"a/{prefix}{path}"), _quoted(f"b/{prefix}{path}")
            tab = "\t" if " " in old else ""  # It tells `patch` where such a name ends.
            parts += [f"diff --git {old} {new}\n--- {old}{tab}\n+++ {new}{tab}\n", *hunks(text, after[path])]
    return "".join(parts)


def hunks(before: str, after: str, context: int = 3) -> Iterator[str]:
    # Not splitlines, which also splits at form feeds and other marks that git does not.
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (before, after))
    for line in list(difflib.unified_diff(old, new, n=context))[2:]:
        yield line if line.endswith("\n") else line + "\n\\ No newline at end of file\n"


def _quoted(path: str) -> str:
    escaped = re.sub(r'["\\\x00-\x1f]', lambda found: f"\\{ord(found[0]):03o}", path)
    return path if escaped == path else f'"{escaped}"'
