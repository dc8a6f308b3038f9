"""Curves of simulated searches, and several runs or suites as one."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from treequest.comparison import Curve, Measurement


def curve_of_rounds(scores: ArrayLike, costs: ArrayLike = 0.0) -> Curve:
    """From problems that each made the same number of calls: a row for each, of the score after every call."""
    changes = np.diff(np.asarray(scores, dtype=float), prepend=0.0)
    problem, step = np.indices(changes.shape).reshape(2, -1)
    added = np.array(np.broadcast_arrays(1.0, costs, changes)).reshape(3, -1)
    return Curve(initial=np.zeros(len(changes)), problem=problem, step=step, added=added)


def mean_curve(repeats: Sequence[Curve]) -> Curve:
    """Several runs on the same problems, step by step. A problem is resampled with all its runs."""
    return Curve(
        initial=np.mean([curve.initial for curve in repeats], axis=0),
        problem=np.concatenate([curve.problem for curve in repeats]),
        step=np.concatenate([curve.step for curve in repeats]),
        added=np.hstack([curve.added for curve in repeats]) / len(repeats),
        minimize=repeats[0].minimize,
    )


def geometric_mean(savings: Sequence[Measurement]) -> Measurement:
    """Savings on several sets of problems, as one."""
    samples = np.exp(np.log([saving.samples for saving in savings]).mean(axis=0))
    return Measurement(samples, min(saving.problems for saving in savings), least=0.0)
