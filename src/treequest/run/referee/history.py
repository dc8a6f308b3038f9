"""Reads a search's log into all that a referee knows, so that a resumed one knows the same."""

import math
from collections.abc import Iterator
from typing import Any

from treequest.run.referee.confirmation import Confirmation
from treequest.run.referee.holdout import Holdout
from treequest.run.referee.interface import RefereeSettings
from treequest.run.referee.standings import Standings
from treequest.state import ROOT, Evaluation, Record, SearchState
from treequest.types import NodeId

MOST_FAILURES = 2
"""An answer is not evaluated again after this many evaluations in a row have given no verdict."""


class History:
    """Scores here are higher for better, and minus infinity for rejected."""

    def __init__(self, settings: RefereeSettings) -> None:
        self.standings = Standings()
        self.confirmation: Confirmation | None = None  # unless an answer has come since
        self.holdout = Holdout()
        self.outdated: dict[NodeId, None] = {}  # still to be scored anew, in order
        self.hits: dict[NodeId, None] = {}  # with a score that met the target; the reader drops them
        self.sign = 1.0
        self.top = ROOT  # the first by the scores in the tree
        self.calls = self.looks = self.size = 0
        self._settings = settings
        self._length = 0

    def read(self, state: SearchState[Any]) -> None:
        """Catch up with `state`, which continues the one last read."""
        self.sign = -1.0 if state.ledger.header.minimize else 1.0
        for entry in state.entries(self._length):
            if type(entry) is Record:
                if entry.status == "COMPLETE":
                    self._read_answer(state, entry)
            elif type(entry) is Evaluation:
                self._read_evaluation(state, entry)
        self._length, self.calls = state.length, state.ledger.trial_count(state.length)
        self.top = state.original_of(state.ledger.best[state.length])

    def leader(self) -> NodeId | None:
        return self.standings.leader(self.top)

    def can_evaluate(self, node: NodeId) -> bool:
        return self.standings.failures[node] < MOST_FAILURES and self._settings.can_evaluate(node)

    def _read_answer(self, state: SearchState[Any], record: Record) -> None:
        node, self.size = self.size, self.size + 1
        if record.twin is None and record.score is not None:
            self.confirmation = None
            self._add_first_score(state, node, self.sign * record.score)

    def _add_first_score(self, state: SearchState[Any], node: NodeId, score: float) -> None:
        if node != ROOT:
            self.standings.add_answer(node, state.original_of(state.ledger.parent[node]))
        self._add_score(node, score)

    def _add_score(self, node: NodeId, score: float) -> None:
        self.standings.add_score(node, score)
        if self._settings.target is not None and score >= self.sign * self._settings.target:
            self.hits[node] = None

    def _read_evaluation(self, state: SearchState[Any], evaluation: Evaluation) -> None:
        node, purpose = state.original_of(evaluation.node), evaluation.purpose
        score = None if evaluation.score is None else self.sign * evaluation.score
        if purpose == "holdout":
            self.holdout.add(node, score)
        elif purpose == "anew":
            self._read_anew(state, node, score)
        elif purpose == "start":
            if score is not None:
                self._add_score(node, score)
        elif purpose != "check":  # a check may be another evaluator's
            self.looks += 1
            if purpose == "confirm":
                self._confirmation_of(node).add(node, score)
            if score is None:
                self.standings.failures[node] += 1
                return
            self.standings.failures.pop(node, None)
            if node != ROOT and not self.standings.count(node):
                self._add_first_score(state, node, score)
            else:
                self._add_score(node, score)
        if self.confirmation is not None and self.standings.is_rejected(self.confirmation.finalist):
            self.confirmation = None

    def _confirmation_of(self, node: NodeId) -> Confirmation:
        """A confirmation opens with its finalist."""
        if self.confirmation is None or node not in self.confirmation.sides:
            self.confirmation = Confirmation(node, not self.standings.is_rejected(ROOT), self.standings.meter.noise)
        return self.confirmation

    def _read_anew(self, state: SearchState[Any], node: NodeId, score: float | None) -> None:
        if node not in self.outdated:
            self.forget_scores(state)
        if score is None:
            self.standings.failures[node] += 1
            if self.can_evaluate(node):
                return
        self.outdated.pop(node, None)
        self._add_first_score(state, node, -math.inf if score is None else score)

    def forget_scores(self, state: SearchState[Any]) -> None:
        """The evaluator has changed."""
        before, self.standings, self.confirmation = self.standings, Standings(), None
        self.hits.clear()
        self.outdated = dict.fromkeys(self.answers(state))
        for node, scores in before.scores.items():
            if node not in self.outdated:  # its generator gave the score
                self._add_first_score(state, node, scores[0])

    def answers(self, state: SearchState[Any]) -> Iterator[NodeId]:
        """The different answers that can be evaluated, oldest first."""
        for node in range(ROOT if self._settings.has_start else 0, self.size):
            if state.original_of(node) == node and self._settings.can_evaluate(node):
                yield node
