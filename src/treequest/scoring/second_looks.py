"""Which answer to evaluate again during a search, and how many evaluations to keep for its verdict."""

import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from treequest.scoring import verdict
from treequest.scoring.history import History
from treequest.scoring.target import meets_target
from treequest.state import ROOT
from treequest.types import NodeId

DEFAULT_RESCORES = 3
VERDICT_SHARE = 0.15
"""Of the looks, at most, is set aside for a long verdict."""
CALLS_PER_PROBE, CALLS_WORTH_A_PROBE = 10, 3
"""While scores seem exact an answer is probed once in so many calls, and at first if so many are to come."""
FEWEST_REPEATS = 4
"""Until there are this many, too little is known of the noise to say which look is worth its cost."""
WORTHWHILE, WORTHLESS, SAVED_LOOKS = 0.004, 0.0001, 20
"""The least worth for which a look is taken falls from the first to the second as unused looks pile up."""
FLAKY_LOOKS = 6
"""How often a leader is evaluated, and twice that at the end, once some answer has both passed and been rejected."""


class Claim(NamedTuple):
    """Evaluations for a verdict: the `least` that it needs, and the number `wanted`."""

    least: int = 0
    wanted: int = 0


class SecondLooks:
    """An `allowance` counts the evaluations that money and time leave. `rescores` is None unless it was given."""

    def __init__(self, history: History, rescores: float | None) -> None:
        self.history = history
        self._is_default = rescores is None
        self._rescores = DEFAULT_RESCORES if rescores is None else rescores
        self._reserve, self._reserved_at = 0, -1  # the looks left for the verdict, as of so many calls
        self._hit: NodeId | None = None  # the answer that seems to meet the target

    def has_reached(self, allowance: Callable[[], float]) -> bool | None:
        """Whether the target is met. None while that is being verified, and calls wait."""
        history, self._hit = self.history, None
        for node in list(history.hits):
            assert history.target is not None
            if not history.estimates.is_rejected(node):
                can_look = min(self._spare(), allowance()) >= 1 and history.can_evaluate(node)
                is_met = meets_target(history.estimates, node, history.target, can_look)
                if is_met is not False or not history.has_evaluator(node):
                    self._hit = node
                    return None if is_met is None else True
            del history.hits[node]
        return False

    def candidate(self) -> NodeId | None:
        """The answer to give a verdict on."""
        estimates, hit = self.history.estimates, self._hit
        is_verified_hit = hit is not None and estimates.belief is not None and not estimates.is_rejected(hit)
        return hit if is_verified_hit else self.history.leader()

    def next_look(self, running: Counter[NodeId], allowance: Callable[[], float], calls_left: float) -> NodeId | None:
        """With no `calls_left`, these are the last looks, which choose the candidate."""
        history, estimates = self.history, self.history.estimates
        if self._hit is not None and calls_left:
            return None if running.total() else self._hit
        if estimates.is_exact:
            node = None if running else self._probe(calls_left)
            return node if node is not None and min(self._spare(), allowance()) >= 1 else None
        spare = min(self._spare() - running.total(), allowance())
        if spare < 1:
            return None
        reserve = self.claim().wanted if calls_left else self._verdict_size()
        node = None
        if estimates.flakiness.is_found and (spare > reserve or estimates.belief is None):
            node = _next_for_flakiness(history, running, is_ending=not calls_left)
        return _next_for_noise(history, running, spare - reserve, calls_left) if node is None else node

    def claim(self) -> Claim:
        history, estimates = self.history, self.history.estimates
        if not self._rescores:
            return Claim()
        if self._reserved_at != history.calls:
            earned = self._rescores * history.calls
            most = min(earned / 2, max(2 * verdict.FEWEST_ROUNDS, VERDICT_SHARE * earned))
            self._reserve, self._reserved_at = int(min(self._verdict_size(), most)), history.calls
        is_fine = estimates.is_exact and estimates.tie_chance(estimates.estimate(history.top)) <= verdict.SURPRISING
        least = 2 * (1 if is_fine else verdict.LEAST_ROUNDS) * history.has_start
        if estimates.is_exact:
            return Claim(least, max(least, 2) if estimates.meter.repeats else 2 * verdict.LEAST_ROUNDS)
        return Claim(least, max(least, self._reserve))

    def most_for_verdict(self) -> float:
        """A search of a few calls earns too few looks, and would otherwise throw away even a hundredfold gain."""
        rounds = verdict.FEWEST_ROUNDS if self._hit is None else verdict.MOST_ROUNDS  # a target ends a search early
        floor = 2 * rounds if self._is_default and self.history.has_start else 0
        return max(self._spare() + self.history.verdict_looks, floor)

    def _spare(self) -> float:
        history = self.history
        return self._rescores * max(history.calls, 1) - history.has_start - history.looks

    def _verdict_size(self) -> int:
        estimates = self.history.estimates
        means = estimates.contenders()
        if ROOT not in means:
            return 2 * verdict.FEWEST_ROUNDS
        return 2 * verdict.rounds_needed(max(means.values()) - means[ROOT], estimates.meter.noise)

    def _probe(self, calls_left: float) -> NodeId | None:
        """Luck gathers at the top, so that is where rare noise shows soonest."""
        history, estimates = self.history, self.history.estimates
        probes = history.looks - history.verdict_looks
        is_early = calls_left >= (CALLS_PER_PROBE if probes else CALLS_WORTH_A_PROBE)
        if probes > history.calls // CALLS_PER_PROBE or not (is_early or (probes and not calls_left)):
            return None  # the last one is saved for the end
        node = history.leader()
        if node is not None and estimates.count(node) > 1 and calls_left:
            # A judge may never waver on a very good answer, and still do so on the rest.
            newest = next(reversed(estimates.scores))
            node = newest if history.can_evaluate(newest) else node
        return node if node is not None and history.can_evaluate(node) else None


def _next_for_flakiness(history: History, running: Counter[NodeId], is_ending: bool) -> NodeId | None:
    estimates, flakiness, newest = history.estimates, history.estimates.flakiness, history.size - 1
    wanted = []
    if not flakiness.blames_answers and estimates.is_rejected(newest) and estimates.count(newest) == 1:
        wanted.append(newest)  # the tests may have been at fault
    leader = history.leader()
    if leader is not None and estimates.count(leader) < FLAKY_LOOKS * (1 + is_ending):
        wanted.append(leader)
    if flakiness.wants_start or (estimates.is_rejected(ROOT) and 0 < estimates.count(ROOT) < FLAKY_LOOKS):
        wanted.append(ROOT)
    return next((node for node in wanted if not running[node] and history.can_evaluate(node)), None)


def _next_for_noise(history: History, running: Counter[NodeId], spare: float, calls_left: float) -> NodeId | None:
    """A look that is not taken now is saved for a closer race, while there are calls to come."""
    estimates, leader = history.estimates, history.leader()
    if estimates.belief is None or leader is None or spare < 1:
        return None
    is_doubtful = estimates.meter.repeats < FEWEST_REPEATS or estimates.belief.may_be_wild(leader)
    if is_doubtful and history.can_evaluate(leader):
        return None if running[leader] else leader
    node, worth = estimates.belief.best_look(leader, estimates.contenders(), running)
    least = WORTHWHILE * math.exp(-spare / min(SAVED_LOOKS, calls_left)) if calls_left else 0.0
    return node if worth > max(least, WORTHLESS) and history.can_evaluate(node) else None
