"""Where a picture goes, and writing it whole or not at all."""

import os
import secrets
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path


def output_path(basename: str | os.PathLike[str], suffix: str) -> Path:
    path = Path(basename).expanduser()
    if path.is_dir() or os.fspath(basename).endswith(("/", os.sep)):
        # Windows' clock can stand still for 16 ms, and a picture takes less.
        stamps = (datetime.now() + timedelta(microseconds=later) for later in count())
        paths = (path / f"treequest_{stamp:%Y%m%d_%H%M%S_%f}{suffix}" for stamp in stamps)
        return next(unused for unused in paths if not unused.exists())
    return path if path.suffix.lower() == suffix else path.with_name(path.name + suffix)


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Not tempfile's: those are private to their owner, and a picture should follow the umask.
    draft = path.with_name(f".treequest-{secrets.token_hex(8)}.tmp")
    try:
        draft.write_bytes(content)
        if path.is_file():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
