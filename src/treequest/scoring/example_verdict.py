"""One candidate beside the start, on examples that took no part in choosing it. Higher is better here."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev

from treequest.scoring.verdict import Finding
from treequest.state import ROOT
from treequest.state.entries import Interval
from treequest.types import NodeId

FEWEST_EXAMPLES = 3
MARGIN = 0.6  # in standard errors: most edits do a little harm, so a tie goes to the start


def finding_on_examples(
    candidate: NodeId, own: Mapping[str, float], start: Mapping[str, float], span: Interval, verdicts: int, raced: float
) -> Finding | None:
    """The candidate, unless they speak against it. None if there are too few scores to tell.

    `span` has the lowest and the highest score seen. The more `verdicts` a search has had, the likelier is one lucky
    one, so they share the 5% of error. `raced` is its total gain in the races, which counts towards what is
    returned, and not towards what is claimed.
    """
    shared = [key for key in own if key in start]
    if len(shared if start else own) < FEWEST_EXAMPLES:
        return None
    node, gain, gain_interval = candidate, None, None
    if start and candidate != ROOT:
        gains = [own[key] - start[key] for key in shared]
        gain, gain_interval = _mean(gains, 0.0, span, verdicts)
        is_ahead = sum(gains) + max(raced, 0) > MARGIN * stdev(gains) * math.sqrt(len(gains))
        node = candidate if is_ahead and gain_interval[1] > 0 else ROOT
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
