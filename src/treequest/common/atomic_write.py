"""Writing a file whole or not at all."""

import secrets
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    """Like any other write, it goes through a link, and into a pipe or a device. Neither is replaced."""
    if path.exists() and not path.is_file():
        path.write_bytes(content)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    # Not tempfile's: those are private to their owner, and a result should follow the umask.
    draft = path.with_name(f".treequest-{secrets.token_hex(8)}.tmp")
    try:
        draft.write_bytes(content)
        if path.is_file():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
