"""The decisions: which answer to look at again, when a target is met, and what to return."""

import logging
import math
from collections import Counter
from statistics import fmean
from time import time
from typing import Any

from treequest.bayes.belief import P
from treequest.bayes.noise import Mean, Noise, ordinary
from treequest.run.referee.confirmation import FEWEST_ROUNDS, Finding, evaluations_needed
from treequest.run.referee.history import History
from treequest.run.referee.resume_check import ResumeCheck
from treequest.run.referee.terms import Look, Terms
from treequest.state import ROOT, Conclusion, SearchState
from treequest.state.entries import Interval
from treequest.types import NodeId

logger = logging.getLogger("treequest")

DEFAULT_RESCORES = 3
CALLS_PER_PROBE, LAST_PROBES = 10, 2
"""While scores seem exact the leader is probed at first, once in so many calls, and so many times at the end."""
FEWEST_REPEATS = 4
"""Until there are this many, too little is known of the noise to say which look is worth its cost."""
WORTHWHILE, WORTHLESS, SAVED_LOOKS = P("TH", 0.02), P("FLOOR", 0.001), P("BK", 20.0)
"""The least gain for which a look is taken falls from the first to the second as unused looks pile up."""
CONFIRMATION_SHARE = 0.15
"""Of the looks, at most, is set aside for a long confirmation."""
FLAKY_LOOKS = 6
"""How often a leader has to be evaluated, once some answer has both passed and been rejected."""
TARGET_LOOKS = 10
"""Calls wait for at most this many evaluations of an answer that seems to meet the target."""
HOLDOUT_ROUNDS = 6
"""For a holdout whose scores differ."""
NOTABLE = P("NOT", 0.5)
"""A smaller change of an estimate, in standard deviations of the noise, is published only if it changes the lead."""


class Referee:
    """One for each run of a search. It is given the search's newest state, and the runner acts on what it says."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self._rescores = DEFAULT_RESCORES if terms.rescores is None else terms.rescores
        self._history = History(terms)
        self._check: ResumeCheck | None = None
        self._is_read = False
        self._stored: tuple[Conclusion, tuple[int, int, int]] | None = None  # a finished run's, and its progress
        self._allowance = math.inf  # as last told

    def estimates(self, state: SearchState[Any]) -> dict[NodeId, float]:
        """The scores to revise, after each change of the state. They put the leader first, and are otherwise few."""
        history = self._read(state)
        standings, pairs, sign = history.standings, state.ledger.pair, history.sign
        if not standings.changed:
            return {}
        revised: dict[NodeId, float] = {}

        def shown(node: NodeId) -> float:
            return revised.get(node, sign * pairs[node][1])

        notable = NOTABLE * standings.meter.noise.deviation
        unscored = ROOT if not state.has_start else None  # its score in the tree is a placeholder
        for node in standings.changed:
            estimate = standings.estimate(node)
            if node == unscored or abs(estimate - shown(node)) > notable:
                revised[node] = estimate
        standings.changed.clear()
        if standings.belief is not None and (leader := self._leader(state)) is not None:
            rivals = {state.original_of(state.ledger.best[state.length]), *standings.contenders()} - {leader}
            if max(map(shown, rivals), default=-math.inf) >= shown(leader):
                revised[leader] = lead = standings.estimate(leader)
                ahead = [node for node in rivals if shown(node) >= lead and node not in history.outdated]
                revised |= {node: standings.estimate(node) for node in ahead}
        return {node: sign * one for node, one in revised.items() if node == unscored or sign * one != pairs[node][1]}

    def is_checking(self, state: SearchState[Any]) -> bool:
        """Whether calls have to wait for evaluations."""
        history = self._read(state)
        is_start_due = self.terms.has_start and not state.has_start
        return is_start_due or self._check is not None or bool(history.outdated)

    def has_reached(self, state: SearchState[Any]) -> bool | None:
        """Whether the target is met. None while that is being verified, and calls wait."""
        if self.terms.target is None:
            return False
        if self.is_checking(state):
            return None
        claim = self._claim()
        return False if claim is None else claim[1] or None

    def next_look(
        self, state: SearchState[Any], running: Counter[NodeId], is_ending: bool, allowance: float, calls_left: float
    ) -> Look | None:
        """`allowance`: the evaluations that money and time still allow, those held back included."""
        if self.is_checking(state):
            return self._next_check(state, running)
        # Before the new allowance is noted, as calls are already waiting for this look.
        claim = None if is_ending else self._claim()
        if claim and not claim[1]:
            return None if running.total() else Look(claim[0], "look")
        self._allowance = allowance
        history, in_flight = self._history, running.total()
        if not state.has_answer:
            return None
        spare = 0 if is_ending and self._stored_conclusion() else self._spare(in_flight)
        if spare >= 1 and not (is_ending and history.confirmation):
            node = self._next_second_look(state, running, is_ending, spare, calls_left)
            if node is not None:
                return Look(node, "look")
        if not is_ending:
            return None
        if history.confirmation is not None:
            side = history.confirmation.next_side(running, spare)
            if side is not None:
                return Look(side, "confirm")
        elif not in_flight and history.standings.belief is not None:
            finalist = self._finalist(state)
            if spare >= 4 and finalist is not None and history.can_evaluate(finalist):
                return Look(finalist, "confirm")
        return self._next_holdout(state) if self.terms.has_holdout and not in_flight else None

    def held_back(self, state: SearchState[Any]) -> int:
        """The evaluations that the ending will need."""
        standings = self._read(state).standings
        if not self._rescores or not state.has_answer or not self.terms.can_evaluate(state.best_node):
            return self._holdouts_needed()
        return self._holdouts_needed() + (LAST_PROBES if standings.is_exact else self._reserve(state))

    def conclude(self, state: SearchState[Any], stop_reason: str, error: str | None) -> Conclusion:
        history = self._read(state)
        conclusion = Conclusion(stop_reason=stop_reason, error=error, completed=time())
        if not state.has_answer:
            return conclusion
        finding, sign = self._finding(state), history.sign
        held_out = {node: self._holdout_score(node) for node in (finding.node, ROOT)}
        own, start = held_out[finding.node], held_out[ROOT] if state.has_start else None
        return conclusion._replace(
            node=finding.node,
            score=sign * finding.score,
            interval=finding.interval and _signed(finding.interval, sign),
            gain=finding.gain,
            gain_interval=finding.gain_interval,
            holdout_score=None if own is None else sign * own,
            holdout_gain=None if own is None or start is None else _difference(own, start),
        )

    def _read(self, state: SearchState[Any]) -> History:
        history = self._history
        history.read(state)
        if not self._is_read:
            self._is_read = True
            if state.conclusion is not None and state.conclusion.stop_reason not in ("interrupted", "error"):
                self._stored = state.conclusion, history.progress
            if self.terms.is_resumed and self._rescores and state.has_answer and not history.outdated:
                self._check = ResumeCheck(state, history, state.original_of(state.best_node))
        if self._check is not None:
            self._check.read(state)
            if self._check.is_done:
                if self._check.has_changed:
                    logger.warning("The evaluator has changed since the checkpoint, so every answer is scored anew.")
                    history.forget_scores(state)
                    self._stored = None
                self._check = None
        return history

    def _stored_conclusion(self) -> Conclusion | None:
        """An earlier run's, if nothing has happened since that could change it."""
        return self._stored[0] if self._stored and self._stored[1] == self._history.progress else None

    def _next_check(self, state: SearchState[Any], running: Counter[NodeId]) -> Look | None:
        if self.terms.has_start and not state.has_start:
            return None if running[ROOT] else Look(ROOT, "start")
        if self._check is not None:
            node = self._check.next_node(running)
            return None if node is None else Look(node, "check")
        return next((Look(node, "anew") for node in self._history.outdated if not running[node]), None)

    def _spare(self, in_flight: int = 0) -> float:
        """The second looks that may still be started."""
        history = self._history
        earned = self._rescores * max(history.calls, 1) - self.terms.has_start - history.looks - in_flight
        return min(earned, self._allowance - self._holdouts_needed())

    def _reserve(self, state: SearchState[Any]) -> int:
        """The looks that the search leaves for the confirmation."""
        earned = self._rescores * self._history.calls
        return int(min(self._confirmation_size(state), earned / 2, max(2 * FEWEST_ROUNDS, CONFIRMATION_SHARE * earned)))

    def _confirmation_size(self, state: SearchState[Any]) -> int:
        standings = self._history.standings
        means = standings.contenders()
        if ROOT not in means:
            return 2 * FEWEST_ROUNDS
        return evaluations_needed(max(means.values()) - means[ROOT], standings.meter.noise)

    def _leader(self, state: SearchState[Any]) -> NodeId | None:
        """The answer with the best estimate; None if all are rejected."""
        standings = self._history.standings
        top = state.original_of(state.ledger.best[state.length])
        means = standings.contenders()
        leader = max(means, key=means.__getitem__, default=None)
        if top in means or standings.is_rejected(top):
            return leader
        if standings.belief is None:
            return top
        if leader is not None and standings.belief.mean(top) <= means[leader]:
            return leader
        standings.belief.follow(top)
        return top

    def _finalist(self, state: SearchState[Any]) -> NodeId | None:
        claim = self._claim()
        return claim[0] if claim and claim[1] else self._leader(state)

    def _next_second_look(
        self, state: SearchState[Any], running: Counter[NodeId], is_ending: bool, spare: float, calls_left: float
    ) -> NodeId | None:
        history = self._history
        standings = history.standings
        if standings.is_exact:
            due = 1 + history.calls // CALLS_PER_PROBE + LAST_PROBES * is_ending
            return self._next_probe(state) if history.looks < due and not running.total() else None
        if standings.flakiness.is_found and (node := self._next_flaky(state, running, is_ending)) is not None:
            return node
        leader = self._leader(state)
        if standings.belief is None or leader is None:
            return None
        spare -= self._confirmation_size(state) if is_ending else self._reserve(state)
        if spare < 1:
            return None
        if standings.meter.repeats < FEWEST_REPEATS and history.can_evaluate(leader):
            return None if running[leader] else leader
        node, gain = standings.belief.best_look(leader, standings.contenders(), running)
        price = 0 if is_ending else WORTHWHILE * math.exp(-spare / min(SAVED_LOOKS, calls_left + 1))
        return node if gain > max(price, WORTHLESS) and history.can_evaluate(node) else None

    def _next_probe(self, state: SearchState[Any]) -> NodeId | None:
        """Luck gathers at the top, so that is where rare noise shows soonest."""
        leader = self._leader(state)
        return leader if leader is not None and self._history.can_evaluate(leader) else None

    def _next_flaky(self, state: SearchState[Any], running: Counter[NodeId], is_ending: bool) -> NodeId | None:
        history = self._history
        standings, flakiness, newest = history.standings, history.standings.flakiness, history.size - 1
        leader = self._leader(state)
        is_unlucky = not flakiness.blames_answers and standings.is_rejected(newest) and standings.count(newest) == 1
        wanted = {
            newest if is_unlucky else None: 2,
            ROOT if flakiness.wants_start else None: math.inf,
        }
        if leader is not None:
            wanted.setdefault(leader, FLAKY_LOOKS * (2 if is_ending else 1))
        for node, count in wanted.items():
            if node is not None and not running[node] and standings.count(node) < count and history.can_evaluate(node):
                return node
        return None

    def _claim(self) -> tuple[NodeId, bool] | None:
        """An answer that seems to meet the target, and whether that is settled. If not, it is to be looked at."""
        history = self._history
        for node in list(history.claimants):
            is_met = self._meets_target(node)
            if is_met is not False:
                return node, bool(is_met)
            del history.claimants[node]
        return None

    def _meets_target(self, node: NodeId) -> bool | None:
        history = self._history
        standings = history.standings
        assert self.terms.target is not None
        target, count = history.sign * self.terms.target, standings.count(node)
        if standings.is_rejected(node):
            return False
        can_look = self._spare() >= 1 and history.can_evaluate(node)
        if standings.is_exact:
            has_probes = history.looks < 1 + history.calls // CALLS_PER_PROBE + LAST_PROBES and count <= 1 + LAST_PROBES
            return None if can_look and has_probes else True
        if not self.terms.can_evaluate(node):
            return True
        scores, noise = standings.scores[node], standings.meter.noise
        if min(scores) >= target and count >= TARGET_LOOKS:  # as at the top of a scale, where no mean can be above it
            return True
        if min(scores) < target and fmean(ordinary(scores, noise)) < target:
            return False
        # Without the first score, which is why the answer is here.
        if len(scores) > FEWEST_REPEATS and Mean.without_outliers(scores[1:], noise).interval()[0] > target:
            return True
        return None if can_look and count < TARGET_LOOKS else False

    def _finding(self, state: SearchState[Any]) -> Finding:
        history = self._history
        standings, belief, confirmation = history.standings, history.standings.belief, history.confirmation
        stored = self._stored_conclusion()
        if stored and stored.node is not None and stored.score is not None:
            interval = stored.interval and _signed(stored.interval, history.sign)
            return Finding(stored.node, history.sign * stored.score, interval, stored.gain, stored.gain_interval)
        finding = confirmation and belief and confirmation.finding(belief.drift())
        if not finding:
            finding = self._unconfirmed(state)
        if not state.has_start or finding.gain is not None:
            return finding
        if finding.node == ROOT:
            return finding._replace(gain=0.0, gain_interval=(0.0, 0.0))
        start = standings.estimate(ROOT) if standings.count(ROOT) else history.sign * state.score_of(ROOT)
        gain = _difference(finding.score, start)
        is_known = belief is None and finding.interval is not None
        return finding._replace(gain=gain, gain_interval=(gain, gain) if is_known else None)

    def _unconfirmed(self, state: SearchState[Any]) -> Finding:
        """For exact scores, and for noisy ones when the search was cut short."""
        history = self._history
        standings, belief = history.standings, history.standings.belief
        node = self._finalist(state) if belief else self._leader(state)
        if history.outdated and belief is None:
            node = max(standings.scores, key=standings.estimate, default=None)
        if node is None:
            node = state.ledger.best[state.length]
            return Finding(node=node, score=history.sign * state.ledger.pair[node][1])
        if belief is None:
            score = standings.estimate(node)
            return Finding(node=node, score=score, interval=(score, score) if standings.meter.repeats else None)
        if ROOT in belief:
            belief.follow(node)
            gain, deviation = belief.difference(node, ROOT)
            node = node if gain > 3 * deviation else ROOT
        return Finding(node=node, score=standings.estimate(node))

    def _holdouts_needed(self) -> int:
        rounds = 1 if self._history.standings.belief is None else HOLDOUT_ROUNDS
        return self.terms.has_holdout * (1 + self.terms.has_start) * rounds

    def _next_holdout(self, state: SearchState[Any]) -> Look | None:
        """Once each; but beside a noisy evaluator twice, and more if the holdout proves noisy too."""
        history = self._history
        sides = dict.fromkeys((self._finding(state).node, *[ROOT] * state.has_start))
        scores = {side: history.holdouts.get(side, []) for side in sides}
        rounds = 1
        if self._allowance >= 1:
            if any(len(set(own) - {None}) > 1 for own in scores.values()):
                rounds = HOLDOUT_ROUNDS
            elif history.standings.belief is not None or any(None in own for own in scores.values()):
                rounds = 2
        side = min(scores, key=lambda side: len(scores[side]))
        return Look(side, "holdout") if len(scores[side]) < rounds else None

    def _holdout_score(self, node: NodeId) -> float | None:
        scores = [score for score in self._history.holdouts.get(node, ()) if score is not None]
        if len(set(scores)) < 2 or -math.inf in scores:
            return min(scores, default=None)
        return fmean(ordinary(scores, Noise()))


def _signed(interval: Interval, sign: float) -> Interval:
    low, high = sorted(sign * end for end in interval)
    return low, high


def _difference(score: float, other: float) -> float:
    """Nothing between two rejections."""
    return 0.0 if score == other else score - other
