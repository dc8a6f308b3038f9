"""The answers that a search would have returned along the way, and having the holdout score each of them."""

import math
from collections import Counter
from typing import Any

from treequest.run.referee import Look, Referee, RefereeSettings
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


class LeaderReferee(Referee):
    """Also sends every leader to the holdout.

    It does so at once and not at the end, so that the holdout's price is known and paid before the money runs out.
    """

    def __init__(self, settings: RefereeSettings) -> None:
        super().__init__(settings)
        self._leaders: dict[NodeId, None] = {}  # that wait for the holdout, in order
        self._held_out: set[NodeId] = set()
        self._attempts: Counter[NodeId] = Counter()
        self._entries_read: int | None = None

    def next_look(
        self, state: SearchState[Any], running: Counter[NodeId], is_ending: bool, allowance: float, calls_left: float
    ) -> Look | None:
        look = super().next_look(state, running, is_ending, allowance, calls_left)
        if look is not None or not self.settings.has_holdout or self.is_checking(state):
            return look
        self._follow(state)
        if not running.total():  # a look that is under way may yet change the lead
            self._note_leader(leader_at(state, state.length))
        return next((Look(node, "holdout") for node in self._leaders if not running[node]), None)

    def holdouts_held_back(self, state: SearchState[Any]) -> int:
        if self.settings.has_holdout:
            self._follow(state)
        return super().holdouts_held_back(state) + len(self._leaders)

    def _follow(self, state: SearchState[Any]) -> None:
        first = self._entries_read or 0
        for position, entry in enumerate(state.entries(first), first):
            if type(entry) is Record:
                self._note_leader(leader_at(state, position))
            elif type(entry) is Evaluation and entry.purpose == "holdout":
                node = state.original_of(entry.node)
                self._attempts[node] += self._entries_read is not None  # an earlier run's failures may be mended
                if entry.score is not None or self._attempts[node] >= MOST_ATTEMPTS:
                    self._held_out.add(node)
                    self._leaders.pop(node, None)
        self._entries_read = state.length

    def _note_leader(self, node: NodeId | None) -> None:
        if node is not None and node not in self._held_out:
            self._leaders[node] = None
