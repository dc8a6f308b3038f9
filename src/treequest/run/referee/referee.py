"""Puts a search's evaluations in order, and keeps them within their limits."""

import logging
import math
from collections import Counter
from time import time
from typing import Any

from treequest.run.referee import second_looks
from treequest.run.referee.conclusion import find, with_finding, with_holdout
from treequest.run.referee.confirmation import FEWEST_ROUNDS, evaluations_needed
from treequest.run.referee.estimates import revisions
from treequest.run.referee.history import History
from treequest.run.referee.holdout import NOISY_ROUNDS
from treequest.run.referee.interface import Look, RefereeSettings
from treequest.run.referee.resume_check import ResumeCheck
from treequest.run.referee.target import TargetHit, meets_target
from treequest.state import ROOT, Conclusion, SearchState
from treequest.types import NodeId

logger = logging.getLogger("treequest")

DEFAULT_RESCORES = 3
CONFIRMATION_SHARE = 0.15
"""Of the looks, at most, is set aside for a long confirmation."""


class Referee:
    """One for each run of a search. It is given the search's newest state, and the runner acts on what it says."""

    def __init__(self, settings: RefereeSettings) -> None:
        self.settings = settings
        self._rescores = DEFAULT_RESCORES if settings.rescores is None else settings.rescores
        self._history = History(settings)
        self._length: int | None = None  # of the log, when last read
        self._check: ResumeCheck | None = None
        self._stored: Conclusion | None = None  # a finished run's, until something happens that could change it
        self._met: dict[NodeId, float] = {}  # the target, for each answer that was verified to meet it
        self._reserve = 0  # the looks that the search leaves for the confirmation
        self._allowance, self._is_ending = math.inf, False  # as last told

    def estimates(self, state: SearchState[Any], is_pausing: bool) -> dict[NodeId, float]:
        """The scores to revise, after each change of the state, and again when no look is to follow."""
        history = self._read(state)
        return revisions(state, history, is_pausing) if history.standings.changed else {}

    def is_checking(self, state: SearchState[Any]) -> bool:
        """Whether calls have to wait for evaluations."""
        history = self._read(state)
        return self._is_start_due(state) or self._check is not None or bool(history.outdated)

    def has_reached(self, state: SearchState[Any]) -> bool | None:
        """Whether the target is met. None while that is being verified, and calls wait."""
        if self.settings.target is None:
            return False
        if self.is_checking(state):
            return None
        hit = self._target_hit()
        if hit and hit.is_verified:
            self._met[hit.node] = self._history.sign * self.settings.target
        return False if hit is None else hit.is_verified or None

    def next_look(
        self, state: SearchState[Any], running: Counter[NodeId], is_ending: bool, allowance: float, calls_left: float
    ) -> Look | None:
        """`allowance`: the second looks that money and time still allow, those held back included."""
        if self.is_checking(state):
            return self._next_check(state, running)
        # Before the new allowance is noted, as calls are already waiting for this look.
        if not is_ending and (hit := self._target_hit()) and not hit.is_verified:
            return None if running.total() else Look(hit.node, "look")
        self._allowance, self._is_ending = allowance, is_ending
        if not state.has_answer:
            return None
        if is_ending:
            return self._next_of_ending(state, running)
        return self._next_second_look(running, self._reserve, calls_left)

    def held_back(self, state: SearchState[Any]) -> int:
        """The second looks that the ending will need."""
        history = self._read(state)
        if not self._rescores or not state.has_answer or not self.settings.can_evaluate(history.top):
            return 0
        if history.standings.is_exact:
            return second_looks.LAST_PROBES
        return max(0, self._reserve - (history.confirmation.size if history.confirmation and self._is_ending else 0))

    def holdouts_held_back(self, state: SearchState[Any]) -> int:
        """The evaluations by the holdout that the ending will need."""
        if not self.settings.has_holdout:
            return 0
        return (1 + self.settings.has_start) * (NOISY_ROUNDS if self._read(state).standings.belief else 1)

    def conclude(self, state: SearchState[Any], stop_reason: str, error: str | None) -> Conclusion:
        history = self._read(state)
        conclusion = Conclusion(stop_reason=stop_reason, error=error, completed=time())
        if self._stored is not None:
            # A limit can end a resumed run before its check of the evaluator, which undoes nothing that was found.
            if self._stored.stop_reason == "target" and not error and (hit := self._target_hit()) and hit.is_verified:
                stop_reason = "target"
            conclusion = self._stored._replace(stop_reason=stop_reason, error=error, completed=conclusion.completed)
        elif state.has_answer:
            conclusion = with_finding(conclusion, find(state, history, self._finalist(), self._met), history.sign)
        return with_holdout(conclusion, history)

    def _read(self, state: SearchState[Any]) -> History:
        history = self._history
        if state.length == self._length:
            return history
        is_first, calls, size, looks = self._length is None, history.calls, history.size, history.looks
        history.read(state)
        if is_first:
            stored = state.conclusion
            if stored and stored.node is not None and stored.stop_reason not in ("interrupted", "error"):
                self._stored = stored
            if self.settings.is_resumed and self._rescores and state.has_answer and not history.outdated:
                self._check = ResumeCheck(state, history)
        elif (history.calls, history.size, history.looks) != (calls, size, looks):
            self._stored = None
        self._length = state.length
        if self._check is not None:
            self._read_check(state, self._check)
        if is_first or history.calls != calls:
            earned = self._rescores * history.calls
            most = min(earned / 2, max(2 * FEWEST_ROUNDS, CONFIRMATION_SHARE * earned))
            self._reserve = int(min(self._confirmation_size(), most))
        return history

    def _read_check(self, state: SearchState[Any], check: ResumeCheck) -> None:
        check.read(state)
        if check.is_done:
            self._check = None
            if check.has_changed:
                logger.warning("The evaluator has changed since the checkpoint, so every answer is scored anew.")
                self._history.forget_scores(state)
                self._stored = None

    def _is_start_due(self, state: SearchState[Any]) -> bool:
        return self.settings.has_start and not state.ledger.has_start

    def _next_check(self, state: SearchState[Any], running: Counter[NodeId]) -> Look | None:
        if self._is_start_due(state):
            return None if running[ROOT] else Look(ROOT, "start")
        if self._check is not None:
            node = self._check.next_node(running)
            return None if node is None else Look(node, "check")
        return next((Look(node, "anew") for node in self._history.outdated if not running[node]), None)

    def _next_second_look(self, running: Counter[NodeId], reserve: int, calls_left: float) -> Look | None:
        history, spare = self._history, self._spare(running.total())
        if spare < 1:
            return None
        node = None
        if history.standings.is_exact:
            node = second_looks.next_probe(history, running, self._is_ending)
        elif history.standings.flakiness.is_found and (spare > reserve or history.standings.belief is None):
            node = second_looks.next_for_flakiness(history, running, self._is_ending)
        if node is None:
            node = second_looks.next_for_noise(history, running, spare - reserve, calls_left)
        return None if node is None else Look(node, "look")

    def _next_of_ending(self, state: SearchState[Any], running: Counter[NodeId]) -> Look | None:
        """The last looks to choose a finalist, then its confirmation, then the holdout."""
        if self._stored is None and (look := self._next_to_decide(running)):
            return look
        if not self.settings.has_holdout or running.total():
            return None
        history = self._history
        node = self._stored.node if self._stored else find(state, history, self._finalist(), self._met).node
        assert node is not None
        side = history.holdout.next_side((node, *[ROOT] * state.has_start), history.standings.belief is not None)
        return None if side is None else Look(side, "holdout")

    def _next_to_decide(self, running: Counter[NodeId]) -> Look | None:
        history = self._history
        if history.confirmation is not None:
            side = history.confirmation.next_side(running, self._spare_to_confirm(running.total()))
            return None if side is None else Look(side, "confirm")
        if look := self._next_second_look(running, self._confirmation_size(), 0):
            return look
        # With fewer than two rounds there would be no interval.
        if history.standings.belief is None or running.total() or self._spare_to_confirm(0) < 4:
            return None
        finalist = self._finalist()
        return Look(finalist, "confirm") if finalist is not None and history.can_evaluate(finalist) else None

    def _spare(self, in_flight: int) -> float:
        """The second looks that may still be started."""
        history = self._history
        earned = self._rescores * max(history.calls, 1) - self.settings.has_start
        return min(earned - history.looks - in_flight, self._allowance)

    def _spare_to_confirm(self, in_flight: int) -> float:
        """A search of a few calls earns too few looks, and would otherwise throw away even a hundredfold gain."""
        spare, confirmation = self._spare(in_flight), self._history.confirmation
        if self.settings.rescores is not None or not self.settings.has_start:
            return spare
        missing = 2 * FEWEST_ROUNDS - (confirmation.size if confirmation else 0) - in_flight
        return max(spare, min(missing, self._allowance))

    def _confirmation_size(self) -> int:
        standings = self._history.standings
        means = standings.contenders()
        if ROOT not in means:
            return 2 * FEWEST_ROUNDS
        return evaluations_needed(max(means.values()) - means[ROOT], standings.meter.noise)

    def _finalist(self) -> NodeId | None:
        hit = None if self._history.standings.belief is None else self._target_hit()
        return hit.node if hit and hit.is_verified else self._history.leader()

    def _target_hit(self) -> TargetHit | None:
        """An answer that seems to meet the target."""
        history = self._history
        standings = history.standings
        for node in list(history.hits):
            assert self.settings.target is not None
            if not standings.is_rejected(node):
                can_look = self._spare(0) >= 1 and history.can_evaluate(node)
                if standings.is_exact:
                    is_probed = standings.count(node) > 1 + second_looks.LAST_PROBES
                    can_look = can_look and not is_probed and second_looks.probes_left(history, is_last=True) > 0
                is_met = meets_target(standings, node, history.sign * self.settings.target, can_look)
                if is_met is not False or not self.settings.can_evaluate(node):
                    return TargetHit(node=node, is_verified=is_met is not None)
            del history.hits[node]
        return None
