"""Where a picture goes."""

import os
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
