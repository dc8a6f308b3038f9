"""Reads a search's log into estimates, so that a resumed search knows the same."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from treequest.scoring.estimates import ScoreEstimates
from treequest.state import ROOT, Evaluation, Record, SearchState
from treequest.types import NodeId

MOST_FAILURES = 2
"""An answer is not evaluated again after this many evaluations in a row have given no score."""


class History:
    """Scores here are higher for better, and minus infinity for rejected. `has_evaluator` is asked of a node."""

    def __init__(
        self, *, has_start: bool, minimize: bool, target: float | None, has_evaluator: Callable[[NodeId], bool]
    ) -> None:
        self.estimates = ScoreEstimates()
        self.outdated: dict[NodeId, None] = {}  # still to be scored anew, in order
        self.hits: dict[NodeId, None] = {}  # with a score that met the target; the reader drops them
        self.has_start, self.has_evaluator = has_start, has_evaluator
        self.sign = -1.0 if minimize else 1.0
        self.target = None if target is None else self.sign * target
        self.top = ROOT  # the first by the scores in the tree
        self.calls = self.looks = self.size = 0
        self.verdict_looks = 0  # those of the looks that verdicts took since the last answer came
        self._length = 0
        self._is_resuming = False

    def read(self, state: SearchState[Any]) -> None:
        """Catch up with `state`, which continues the one last read."""
        if state.length == self._length:
            return
        for entry in state.entries(self._length):
            if type(entry) is Record:
                if entry.status == "COMPLETE":
                    self._read_answer(state, entry)
            elif type(entry) is Evaluation:
                self._read_evaluation(state, entry)
        self._length, self.calls = state.length, state.ledger.trial_count(state.length)
        self.top = state.original_of(state.ledger.best[state.length])

    def leader(self) -> NodeId | None:
        """None if every answer is rejected."""
        if self.outdated and self.estimates.belief is None:  # the top of the tree may be the old evaluator's
            return max(self.estimates.scores, key=self.estimates.estimate, default=None)
        return self.estimates.leader(self.top)

    def can_evaluate(self, node: NodeId) -> bool:
        return self.estimates.failures[node] < MOST_FAILURES and self.has_evaluator(node)

    def _read_answer(self, state: SearchState[Any], record: Record) -> None:
        node, self.size, self.verdict_looks = self.size, self.size + 1, 0
        if record.duplicate_of is None and record.score is not None:
            self._add_first_score(state, node, self.sign * record.score)

    def _add_first_score(self, state: SearchState[Any], node: NodeId, score: float) -> None:
        if node != ROOT:
            self.estimates.add_answer(node, state.original_of(state.ledger.parent[node]))
        self._add_score(node, score)

    def _add_score(self, node: NodeId, score: float) -> None:
        if self._is_resuming and self.estimates.belief is not None:
            self.estimates.belief.shift()
        self._is_resuming = False
        self.estimates.add_score(node, score)
        if self.target is not None and score >= self.target:
            self.hits[node] = None

    def _read_evaluation(self, state: SearchState[Any], evaluation: Evaluation) -> None:
        node, purpose = state.original_of(evaluation.node), evaluation.purpose
        score = None if evaluation.score is None else self.sign * evaluation.score
        if purpose == "check":  # its score may be another evaluator's
            self._is_resuming = True
            self.estimates.failures.clear()
        elif purpose == "anew":
            self._read_anew(state, node, score)
        elif purpose != "holdout":
            self.looks += purpose != "start"
            self.verdict_looks += purpose == "confirm"
            if score is None:
                self.estimates.failures[node] += purpose != "start"
                return
            self.estimates.failures.pop(node, None)
            if self.estimates.count(node):
                self._add_score(node, score)
            else:
                self._add_first_score(state, node, score)

    def _read_anew(self, state: SearchState[Any], node: NodeId, score: float | None) -> None:
        if node not in self.outdated:
            self.forget_scores(state)
        if score is None:
            self.estimates.failures[node] += 1
            if self.can_evaluate(node):
                return
        self.outdated.pop(node, None)
        self._add_first_score(state, node, -math.inf if score is None else score)

    def forget_scores(self, state: SearchState[Any]) -> None:
        """The evaluator has changed."""
        before, self.estimates = self.estimates, ScoreEstimates()
        self.hits.clear()
        self.outdated = dict.fromkeys(self.answers(state))
        for node, scores in before.scores.items():
            if node not in self.outdated:  # its generator gave the score
                self._add_first_score(state, node, scores[0])

    def answers(self, state: SearchState[Any]) -> Iterator[NodeId]:
        """The different answers that can be evaluated, oldest first."""
        for node in range(ROOT if self.has_start else 0, self.size):
            if state.original_of(node) == node and self.has_evaluator(node):
                yield node
