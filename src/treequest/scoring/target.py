"""Whether an answer really meets the target, or was lucky."""

from statistics import fmean

from treequest.bayes.noise import Mean, ordinary
from treequest.scoring.estimates import ScoreEstimates
from treequest.types import NodeId

FEWEST_LOOKS, MOST_LOOKS = 4, 10
"""Calls wait for this many evaluations of an answer that seems to meet the target, if scores are noisy."""


def meets_target(estimates: ScoreEstimates, node: NodeId, target: float, can_look: bool) -> bool | None:
    """For an answer that is not rejected. None asks for another look, and only if `can_look`."""
    if estimates.is_exact:
        return True  # the verdict measures it again, and the search goes on if that shows noise
    scores, noise, count = estimates.scores[node], estimates.meter.noise, estimates.count(node)
    if min(scores) >= target:
        # As at the top of a scale, where no mean can be shown to lie above it.
        if count >= MOST_LOOKS:
            return True
    elif fmean(ordinary(scores, noise)) < target:
        return False
    # The first score is left out, as it is why the answer is here.
    if len(scores) > FEWEST_LOOKS and Mean.without_outliers(scores[1:], noise).interval()[0] > target:
        return True
    return None if can_look and count < MOST_LOOKS else False
