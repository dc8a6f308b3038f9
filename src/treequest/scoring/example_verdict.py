"""One candidate beside the start, on examples that took no part in choosing it. Higher is better here."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

from treequest.scoring.verdict import Finding
from treequest.state import ROOT
from treequest.state.entries import Interval
from treequest.types import NodeId

FEWEST_EXAMPLES = 3


def finding_on_examples(
    candidate: NodeId, own: Mapping[str, float], start: Mapping[str, float], span: Interval, verdicts: int
) -> Finding | None:
    """The candidate, unless it does no better than the start. None if there are too few scores to tell.

    `span` has the lowest and the highest score seen. The more `verdicts` a search has had, the likelier is one lucky
    one, so they share the 5% of error.
    """
    shared = [key for key in own if key in start]
    if len(shared if start else own) < FEWEST_EXAMPLES:
        return None
    node, gain, gain_interval = candidate, None, None
    if start and candidate != ROOT:
        gain, gain_interval = _mean([own[key] - start[key] for key in shared], 0.0, span, verdicts)
        node = candidate if gain > 0 else ROOT
    scores = list((own if node == candidate else start).values())
    score, (low, high) = _mean(scores, min(scores), span, verdicts)
    interval = (max(low, span[0]), min(high, span[1])) if span[0] < span[1] else (low, high)
    return Finding(node, score, interval, gain, gain_interval, len(shared or own))


def _mean(values: Sequence[float], usual: float, span: Interval, verdicts: int) -> tuple[float, Interval]:
    """A few values tend to miss the rare ones, so the spread is taken with one more, as far out as the furthest."""
    from scipy.special import stdtrit  # slow to load

    mean, count = fmean(values), len(values)
    furthest = max(abs(value - usual) for value in values) or span[1] - span[0] or 1.0
    error = math.hypot(furthest, *[value - mean for value in values]) / math.sqrt(count * (count - 1))
    half = float(stdtrit(count - 1, 1 - 0.025 / verdicts)) * error
    return mean, (mean - half, mean + half)
