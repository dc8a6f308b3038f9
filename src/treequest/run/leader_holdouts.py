"""The answers that a search would have returned along the way. A comparison has the holdout score each of them."""

import math
from collections import Counter
from typing import Any

from treequest.state import ROOT, Evaluation, Record, SearchState
from treequest.types import NodeId

MOST_ATTEMPTS = 2  # in one run, at an answer on which the holdout fails


def leader_at(state: SearchState[Any], length: int) -> NodeId | None:
    """The best answer after the first `length` entries of the log. None if there is none, or it was rejected."""
    ledger = state.ledger
    node = state.best_node if length == state.length else ledger.best[length]
    score = ledger.estimate(node, length)
    if score is None and node != ROOT:
        score = ledger.record[node].score
    return state.original_of(node) if score is not None and math.isfinite(score) else None


class LeaderHoldouts:
    """They go at once and not at the end, so that the holdout's price is known and paid before the money runs out.

    Unless the holdout `is_same`, an earlier run's marks stand only if the latest of them comes out as before.
    """

    def __init__(self, state: SearchState[Any], is_same: bool) -> None:
        self._waiting: dict[NodeId, None] = {}
        self._marks: dict[NodeId, float | None] = {}
        self._attempts: Counter[NodeId] = Counter()
        self._earlier, self._entries_read = state.length, 0
        self._in_doubt: dict[NodeId, float | None] = {}
        self.waiting(state)
        if self._marks and not is_same:
            self._in_doubt = self._marks.copy()
            self._waiting[self._marks.popitem()[0]] = None

    def waiting(self, state: SearchState[Any], is_lead_settled: bool = False) -> list[NodeId]:
        """The leaders that the holdout has yet to score, in order."""
        for position, entry in enumerate(state.entries(self._entries_read), self._entries_read):
            if type(entry) is Record:
                self._note_leader(leader_at(state, position))
            elif type(entry) is Evaluation and entry.purpose == "holdout":
                node = state.original_of(entry.node)
                self._attempts[node] += position >= self._earlier  # an earlier run's failures may be mended
                if entry.score is not None or self._attempts[node] >= MOST_ATTEMPTS:
                    self._note_mark(node, entry.score)
        self._entries_read = state.length
        if is_lead_settled:
            self._note_leader(leader_at(state, state.length))
        return list(self._waiting)

    def _note_mark(self, node: NodeId, score: float | None) -> None:
        if node in self._in_doubt:
            earlier, self._in_doubt = self._in_doubt, {}
            self._waiting |= dict.fromkeys(earlier if earlier[node] != score else ())
        self._marks[node] = score
        self._waiting.pop(node, None)

    def _note_leader(self, node: NodeId | None) -> None:
        if node is not None and node not in self._marks:
            self._waiting[node] = None
