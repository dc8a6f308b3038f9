"""`compare`: one study for each algorithm, in turn."""

import logging
import math
import reprlib
from collections.abc import Mapping
from copy import copy
from typing import Any, Unpack

from treequest.algos.base import Algorithm
from treequest.common import checks
from treequest.comparison.checkpoints import ComparisonFolder
from treequest.comparison.result import Comparison
from treequest.run.entry import named_problems, run_study
from treequest.run.options import Keywords, Options, algorithm
from treequest.run.problem import ProblemLike
from treequest.run.result import Study, search_error
from treequest.types import StateT

logger = logging.getLogger("treequest")


def compare(
    problems: Mapping[str, ProblemLike[StateT]],
    algos: Mapping[str, Algorithm[Any]],
    *,
    baseline: str | None = None,
    **options: Unpack[Keywords],
) -> Comparison[StateT]:
    """Run each algorithm on the same problems under the same limits. The options are `search_many`'s, but for two.

    Args:
        algos: the algorithms by name.
        baseline: the name of the one that the others are measured against; by default the first.
        max_cost: the limit of the whole comparison. Each algorithm gets an equal share. Every other limit, such as
            `budget`, applies to each algorithm in full.
        checkpoint: a folder, with a file for each algorithm. The same call resumes it.

    Raises:
        SearchError, KeyboardInterrupt: with a `Comparison` of all that was paid for in `.result`.
    """
    named, algos, given = named_problems(problems), _named_algorithms(algos), Options(**options)
    baseline = checks.one_of(next(iter(algos)) if baseline is None else baseline, "baseline", algos)
    if len({bool(problem.minimize) for problem in named.values()}) > 1:
        raise ValueError("some problems minimize and others do not, so their scores have no mean: compare them apart")
    checkpoints = ComparisonFolder(given.checkpoint, algos, given.max_cost)
    with_holdout = {name for name, problem in named.items() if problem.holdout is not None}
    studies: dict[str, Study[StateT]] = {}
    for name, algo in algos.items():
        try:
            own = copy(given)
            own.checkpoint, own.max_cost = checkpoints.paths.get(name), checkpoints.limit_of(name)
            if own.max_cost <= 0:
                raise search_error(f"the algorithms before it used up max_cost={given.max_cost:g}: raise it")
            logger.info("Running %s%s.", name, f", on a share of {own.max_cost:g}" * (own.max_cost < math.inf))
            studies[name] = run_study(named, algo, own, follows_leaders=True)
            checkpoints.spent[name] = studies[name].cost
        except BaseException as error:
            if isinstance(study := getattr(error, "result", None), Study):
                studies[name] = study
            if studies:
                vars(error)["result"] = Comparison(studies, baseline, with_holdout, given)
            error.add_note(f"The comparison was at the algorithm {name!r}.")
            raise
    return Comparison(studies, baseline, with_holdout, given)


def _named_algorithms(algos: Any) -> dict[str, Algorithm[Any]]:
    if not isinstance(algos, Mapping) or not algos or not all(isinstance(name, str) and name for name in algos):
        raise TypeError(
            "algos must be a dict of name to algorithm, such as {'best of N': tq.BestOfN(), 'auto': tq.AutoSearch()}, "
            f"not {reprlib.repr(algos)}"
        )
    if len({name.casefold() for name in algos}) < len(algos):
        raise ValueError(
            f"the names {list(algos)} must differ in more than case, as some disks take those for one file"
        )
    return {name: algorithm(algo) for name, algo in algos.items()}
