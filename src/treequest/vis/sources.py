"""What there is to draw: one search or a study, in memory or in a checkpoint, and how its run stands."""

import os
import reprlib
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from treequest.common.wording import amount
from treequest.state import Estimate, SearchState, Tree
from treequest.storage import Follower, RunRecord, load_for_viewing
from treequest.storage.rows import SINGLE_SEARCH
from treequest.vis.scores import Scores
from treequest.vis.text import encodable

_ENDINGS = {
    "budget": "finished: the budget is spent",
    "target": "finished: the target was reached",
    "max_cost": "finished: max_cost was reached",
    "max_seconds": "finished: the time ran out",
    "error": "failed",
}


class RunStatus(NamedTuple):
    kind: Literal["running", "ended", "failed", "killed"]
    words: str
    at: float  # when it ended, or was last seen; seconds since the epoch
    error: str | None
    limits: dict[str, float]  # how much of each is used, in words and as a share


@dataclass
class Searches:
    states: Mapping[str, SearchState[Any]]
    run: RunRecord | None = None  # the latest
    is_live: bool = False
    is_stopped: bool = False  # nothing is at work on the trials that it has as running
    left_out: Collection[str] = ()  # the problems of earlier runs that this one was not given
    known_scores: dict[str, Scores] = field(default_factory=dict)

    @property
    def is_study(self) -> bool:
        return len(self.states) != 1 or SINGLE_SEARCH not in self.states

    def scores(self, problem: str | None) -> Scores:
        name = problem or SINGLE_SEARCH
        if name in self.states:
            if name not in self.known_scores:
                self.known_scores[name] = Scores(self.states[name])
            return self.known_scores[name]
        if not self.is_study:
            raise ValueError(f"this is one search and not a study, so it has no problem {problem!r}")
        names = reprlib.repr(list(self.states))
        if problem is None:
            raise ValueError(f"this is a study; choose one of its problems, with problem= or --problem: {names}")
        raise ValueError(f"this study has no problem {problem!r}; it has {names}")

    def status(self, problem: str | None = None) -> RunStatus | None:
        """Of one problem or of the whole. None where no run is known, as with ask and tell."""
        states = list(self.states.values()) if problem is None else [self.states[problem]]
        run, is_part, ending = self.run, problem is not None and self.is_study, states[0].conclusion
        if ending and not states[0].running and (is_part or not (run or self.is_study)):
            reason, error, at = ending.stop_reason, ending.error, ending.completed
        elif run is None:
            return None
        elif run.ended is not None:
            reason, error, at = run.stop_reason or "finished", run.error, run.ended
        elif self.is_live:
            return RunStatus("running", "still running", now := time.time(), None, self._used(states, is_part, now))
        else:
            at = max([run.started, *map(_last_time, states)])
            return RunStatus("killed", "killed; last seen working", at, None, self._used(states, is_part, at))
        words, used = _ENDINGS.get(reason, reason), self._used(states, is_part, at)
        return RunStatus("failed" if reason == "error" else "ended", words, at, error and encodable(error), used)

    def _used(self, states: list[SearchState[Any]], is_part: bool, until: float) -> dict[str, float]:
        if self.run is None:
            return {}
        limits, used = {} if is_part else self.run.limits, {}
        budgets = [self.run.limits.get("budget_each", 0) * len(states), limits.get("budget")]
        if budget := min(filter(None, budgets), default=None):
            calls = sum(state.asked for state in states)
            used[f"{calls:,} of {budget:,} calls"] = calls / budget
        if most := limits.get("max_cost"):
            cost = sum(state.cost for state in states)
            used[f"cost {amount(cost)} of {amount(most)}"] = cost / most
        if longest := limits.get("max_seconds"):
            seconds = until - self.run.started
            used[f"{_span(seconds)} of {_span(longest)}"] = seconds / longest
        return used


def read_new(follower: Follower) -> tuple[Searches, set[str]]:
    """The checkpoint as it is now, and the problems that have changed."""
    # Asked on both sides of the reading, or a run that begins or ends just then would seem to have been killed.
    was_live = follower.is_live
    changed = follower.refresh()
    run, is_live = follower.runs[-1] if follower.runs else None, was_live or follower.is_live
    return Searches(dict(follower.states), run, is_live, is_stopped=not is_live), changed


def find_searches(source: object) -> Searches:
    """From a search state, a bare tree, a runner's result, a study or a checkpoint's path."""
    if isinstance(source, Searches):
        return source
    if isinstance(source, str | os.PathLike):
        searches, _ = read_new(Follower(source))
        if not searches.states:
            load_for_viewing(source)  # raises, with the reason
        return searches
    if not (isinstance(source, Mapping) and source):
        return Searches({SINGLE_SEARCH: _state_of(source)})
    # A plain dict of results has none of these, and a study that an earlier release pickled has only `stop_reason`.
    left_out, target = getattr(source, "left_out", {}), getattr(source, "target", None)
    states = {str(name): _state_of(result) for name, result in source.items()} | left_out
    ended, reason = max(map(_last_time, states.values())), getattr(source, "stop_reason", None)
    return Searches(states, reason and RunRecord(ended, ended, reason, None, {"target": target}), left_out=left_out)


def _state_of(source: object) -> SearchState[Any]:
    state = source.owner if isinstance(source, Tree) else getattr(source, "state", source)
    if not isinstance(state, SearchState):
        raise TypeError(
            f"cannot draw a {type(source).__name__}; "
            "pass a search state, the result of tq.search or tq.search_many, or a checkpoint's path"
        )
    return state


def _span(seconds: float) -> str:
    """A length of time, roughly."""
    if seconds < 120:
        return f"{amount(round(seconds, 1), 3)} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{amount(seconds / 3600, 2)} h"


def _last_time(state: SearchState[Any]) -> float:
    """When the search last did something."""
    last = next((entry for entry in reversed(state.entries()) if not isinstance(entry, Estimate)), None)
    return max([(last and last.completed) or 0.0, *(record.created for record in state.running.values())])
