"""The progress bar."""

import logging
import math
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from treequest.run.problem_run import ProblemRun, Shared
from treequest.storage.rows import SINGLE_SEARCH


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


def show_progress(bar: Any, problems: Mapping[str, ProblemRun], still_open: int, shared: Shared) -> None:
    budget, facts = shared.pool.budget, [f"{len(problems) - still_open}/{len(problems)} problems done"]
    if SINGLE_SEARCH in problems:
        state = problems[SINGLE_SEARCH].state
        facts = [f"best {state.best_score:.4g}"] if state.has_answer else []
        facts += [f"gain {abs(state.best_score - state.start_score):.4g}"] if state.has_start else []
        facts += [f"{looks.evaluations:,} evaluations"] if (looks := problems[SINGLE_SEARCH].example_looks) else []
    facts += [f"cost {budget.spent:.7g}{' tokens' * (budget.unit == 'tokens')}"] if budget.spent else []
    facts += [f"{state.failures} failed"] if SINGLE_SEARCH in problems and state.failures else []
    bar.set_postfix_str(", ".join(facts), refresh=False)
    bar.update(budget.calls - len(shared.trials) - bar.n)
