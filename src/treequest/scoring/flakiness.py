"""What to make of an answer that passes its tests at one evaluation and is rejected at another."""

from collections import Counter, deque

from treequest.bayes.noise import is_too_often
from treequest.state import ROOT
from treequest.types import NodeId

RECONSIDERED = 16
"""So many of the latest flaky answers are judged again when more is known of the tests."""
LONGEST_STREAK = 4
"""So many rejections in a row are no accident, whatever the answer did before."""
START_LOOKS, MOST_START_LOOKS = 8, 64
"""For each rejection, and in all, to find out whether the start is ever rejected too."""


class Flakiness:
    """Either the answer is at fault or the tests are.

    While the start has always passed, it is the answer. Otherwise only an answer that is rejected clearly more often
    than the others is.
    """

    def __init__(self) -> None:
        self.barred: set[NodeId] = set()
        self.passes: Counter[NodeId] = Counter()
        self.rejections: Counter[NodeId] = Counter()
        self._streaks: Counter[NodeId] = Counter()
        self._latest: deque[NodeId] = deque(maxlen=RECONSIDERED)
        # Of the repeats of answers that have passed.
        self._repeats = self._rejected_repeats = 0

    @property
    def is_found(self) -> bool:
        return bool(self._latest)

    @property
    def blames_answers(self) -> bool:
        return self.passes[ROOT] > 0 and not self.rejections[ROOT]

    @property
    def wants_start(self) -> bool:
        return self.blames_answers and self.passes[ROOT] < min(START_LOOKS * self._rejected_repeats, MOST_START_LOOKS)

    def add(self, node: NodeId, is_rejected: bool) -> set[NodeId]:
        """Count an evaluation. Return the answers that it bars, or lets back in."""
        had_passed = self.passes[node] > 0
        (self.rejections if is_rejected else self.passes)[node] += 1
        self._repeats += had_passed
        self._streaks[node] = self._streaks[node] + 1 if is_rejected else 0
        if not (self.passes[node] and self.rejections[node]):
            return set()
        self._rejected_repeats += is_rejected or not had_passed
        if node not in self._latest:
            self._latest.append(node)
        suspects = self._latest if is_rejected or not had_passed else [node]
        changed = {one for one in suspects if self._is_at_fault(one) != (one in self.barred)}
        self.barred ^= changed
        return changed

    def _is_at_fault(self, node: NodeId) -> bool:
        if self._streaks[node] >= LONGEST_STREAK:
            return True
        if node == ROOT or self.blames_answers:
            return node != ROOT
        rejections = self.rejections[node]
        evaluations = rejections + self.passes[node]
        others, rejected = max(self._repeats - evaluations + 1, 0), max(self._rejected_repeats - rejections, 0)
        return is_too_often(rejections, evaluations, min((rejected + 1) / (others + 10), 1))
