"""Finds out whether a resumed search still has the evaluator that gave its stored scores."""

import math
from collections import Counter
from typing import Any, NamedTuple

from treequest.bayes.noise import is_same
from treequest.run.referee.history import History
from treequest.state import Evaluation, SearchState
from treequest.types import NodeId

TRIES = 3
"""An answer's score has moved if this many in a row are far from the stored one, on the same side."""
FAR = 3.0
"""In standard deviations of the noise."""


class Recheck(NamedTuple):
    stored: float
    fresh: list[float | None]


class ResumeCheck:
    """Evaluates the leader, the oldest answer and the newest again."""

    def __init__(self, state: SearchState[Any], history: History) -> None:
        standings, answers = history.standings, list(history.answers(state))
        scored = [node for node in answers if not standings.is_rejected(node)] or answers
        level, drift = (standings.belief.level, standings.belief.drift()) if standings.belief else (0.0, 0.0)
        self._rechecks = {
            node: Recheck(stored=standings.estimate(node) + level, fresh=[])
            for node in (state.original_of(state.best_node), *scored[:1], *scored[-1:])
            if node in scored and standings.count(node)
        }
        self._far = FAR * math.hypot(standings.meter.noise.deviation, drift)
        self._is_exact = standings.is_exact
        self._sign, self._length = history.sign, state.length

    def read(self, state: SearchState[Any]) -> None:
        for entry in state.entries(self._length):
            if type(entry) is Evaluation and entry.purpose == "check":
                self._rechecks[entry.node].fresh.append(None if entry.score is None else self._sign * entry.score)
        self._length = state.length

    def next_node(self, running: Counter[NodeId]) -> NodeId | None:
        return next((node for node in self._undecided() if not running[node]), None)

    @property
    def is_done(self) -> bool:
        return not self._undecided()

    @property
    def has_changed(self) -> bool:
        """Under noise one answer that has moved is not enough, as its stored score may have been an outlier."""
        moved = sum(map(self._is_moving, self._rechecks.values()))
        return moved > 0 and (self._is_exact or moved >= min(2, len(self._rechecks)))

    def _undecided(self) -> list[NodeId]:
        return [node for node, one in self._rechecks.items() if len(one.fresh) < TRIES and self._is_moving(one)]

    def _is_moving(self, recheck: Recheck) -> bool:
        """Whether no fresh score so far fits the stored one."""
        stored, fresh = recheck.stored, [score for score in recheck.fresh if score is not None]
        if len(fresh) < len(recheck.fresh) or any(is_same(stored, score) for score in fresh):
            return False
        far = self._far
        if not far and fresh and all(map(math.isfinite, fresh)):
            far = 10 * (max(fresh) - min(fresh))  # there may be noise that nobody has looked for
        return all(score > stored + far for score in fresh) or all(score < stored - far for score in fresh)
