"""The progress bar."""

import logging
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def progress_bar(is_wanted: bool | None, total: float, done: int) -> Iterator[Any]:
    """A tqdm bar, or None. Unless told, there is one on a terminal or in a notebook."""
    if is_wanted is None:
        is_wanted = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not is_wanted:
        yield None
        return
    from tqdm import tqdm

    known_total = int(total) if total < math.inf else None
    with tqdm(total=known_total, initial=min(done, total), unit="call", dynamic_ncols=True, miniters=0) as bar:

        def make_room(record: logging.LogRecord) -> bool:
            bar.clear(nolock=True)
            return True

        logger = logging.getLogger("treequest")
        logger.addFilter(make_room)
        try:
            yield bar
        finally:
            logger.removeFilter(make_room)
