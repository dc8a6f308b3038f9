"""The only ground for claiming a gain: one candidate and the start, measured in turn after the candidate was chosen.

The scores that chose the candidate are partly luck, so they take no part. Higher is better here.
"""

import math
from typing import NamedTuple

from treequest.bayes.noise import Mean, Noise, ordinary
from treequest.scoring.estimates import ScoreEstimates
from treequest.state import ROOT
from treequest.state.entries import Interval
from treequest.types import NodeId

LEAST_ROUNDS, FEWEST_ROUNDS, USUAL_ROUNDS, MOST_ROUNDS = 3, 6, 12, 32
"""A round evaluates each side once. The least are had whatever `rescores` says, and the fewest by default. Rounds go
past the usual number only while the gain is in doubt."""
BEYOND_DOUBT = 5.0
"""Standard errors. It is so far from the line that stopping there biases nothing."""
SURPRISING = 0.02
"""Repeats prove an evaluator exact once noise would give them no more often than this. The least rounds suffice."""


class Finding(NamedTuple):
    """The answer to return, with its fresh score; and the candidate's gain, if there is a start."""

    node: NodeId
    score: float
    interval: Interval | None = None
    gain: float | None = None
    gain_interval: Interval | None = None
    rounds: int = 0


def rounds_needed(gain: float, noise: Noise) -> int:
    """To be nearly sure of confirming a gain of this size."""
    rounds = 2 * (4 * noise.deviation / gain) ** 2 if gain > noise.deviation / 2 else MOST_ROUNDS
    return math.ceil(min(max(rounds, FEWEST_ROUNDS), MOST_ROUNDS))


class RepeatVerdict:
    """By repeats of one evaluator. `estimates` must have read each score before it is added here."""

    def __init__(self, candidate: NodeId, has_start: bool, estimates: ScoreEstimates) -> None:
        self.candidate = candidate
        self.sides = (candidate, ROOT) if has_start and candidate != ROOT else (candidate,)
        self._estimates = estimates
        self._rounds: list[list[float | None]] = []

    def add_round(self, scores: list[float | None]) -> None:
        """A score for each side, or None where its evaluation failed."""
        self._rounds.append(scores)

    @property
    def size(self) -> int:
        return len(self._rounds) * len(self.sides)

    def rounds_wanted(self, usual: float, affordable: float) -> int:
        """How many more to run side by side. Both arguments count evaluations: in all, and from now on."""
        done, sides, finding = len(self._rounds), len(self.sides), self.finding()
        most = min(max(LEAST_ROUNDS, usual / sides), MOST_ROUNDS)
        if self._estimates.belief is None or self._has_rejected_start:
            # With no gain at stake, a second repeat is only to narrow the interval.
            is_enough = finding is not None and (sides == 2 or done >= 2 or self._are_ties_surprising())
            goal = done if is_enough else min(done + 1, max(most, 2 * LEAST_ROUNDS))
        elif done < USUAL_ROUNDS:
            goal = min(USUAL_ROUNDS, most)
        else:
            gain = self._gain()
            goal = min(done + 4, most) if gain and abs(gain.value) < BEYOND_DOUBT * gain.error else done
        return int(max(0, min(goal - done, affordable / sides)))

    def finding(self) -> Finding | None:
        """None if there are too few scores to tell."""
        own = self._measure(self.candidate)
        if own is None or len(self.sides) == 1:
            return own
        if self._estimates.belief is None or self._has_rejected_start:
            if not self._are_ties_surprising():
                return None
            gain = own.score - self._estimates.estimate(ROOT)
            interval = gain, gain
        elif mean := self._gain():
            gain, interval = mean.value, mean.interval()
        else:
            return None
        returned = own if interval[0] > 0 else self._measure(ROOT)
        return returned and returned._replace(gain=gain, gain_interval=interval)

    @property
    def _has_rejected_start(self) -> bool:
        return len(self.sides) == 2 and self._estimates.is_rejected(ROOT)

    def _scores(self, node: NodeId) -> list[float]:
        scores = (one[self.sides.index(node)] for one in self._rounds)
        return [score for score in scores if score is not None and score > -math.inf]

    def _are_ties_surprising(self) -> bool:
        """Two equal timings prove much, and two passes in a row little."""
        estimates = self._estimates
        if self._has_rejected_start:
            rounds = sum(start == -math.inf and own not in (None, -math.inf) for own, start in self._rounds)
            chance = estimates.tie_chance(-math.inf)
            return (chance * (1 - chance)) ** rounds <= SURPRISING
        scores = [self._scores(side) for side in self.sides]
        chances = (estimates.tie_chance(own[0]) ** len(own) for own in scores if own)
        return all(scores) and math.prod(chances) <= SURPRISING

    def _gain(self) -> Mean | None:
        if len(self.sides) == 1:
            return None
        noise, (own, start) = self._estimates.meter.noise, map(self._scores, self.sides)
        if min(len(own), len(start)) < 2:
            return None
        # Each side's worst outliers first: among the differences they would be twice as many, and harder to tell.
        lenient = noise._replace(far=2 * noise.far)  # as the start may well be the noisier
        usual_own, usual_start = ordinary(own, lenient), ordinary(start, lenient)
        rounds = list(zip(own, start, strict=False))
        usual = [(one, other) for one, other in rounds if one in usual_own and other in usual_start]
        differences = [one - other for one, other in (usual if len(usual) > 1 else rounds)]
        return Mean.without_outliers(differences, noise.of_difference())

    def _measure(self, node: NodeId) -> Finding | None:
        estimates, scores = self._estimates, self._scores(node)
        if len(scores) < (1 if estimates.belief is None else 2):
            return None
        value, ends = scores[0], scores[:1]
        if estimates.belief is not None:
            noise, drift = estimates.meter.noise, estimates.belief.level_error()
            usual = Mean.without_outliers(scores, noise)
            # Whether outliers are the machine's or the answer's own cannot be told, so the interval allows for both.
            value, ends = usual.value, [*usual.interval(drift), *Mean.of(scores, noise).interval(drift)]
        if len(set(scores)) == 1 and (estimates.belief is not None or not self._are_ties_surprising()):
            # Another score may still come up this often, and would be at least a step away.
            reach = estimates.step() * (1 - 0.025 ** (1 / len(scores)))
            ends += max(value - reach, estimates.lowest), min(value + reach, estimates.highest)
        return Finding(node=node, score=value, interval=(min(ends), max(ends)), rounds=len(scores))
