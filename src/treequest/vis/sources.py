"""What there is to draw: one search or a study, in memory or in a checkpoint, and how its run stands."""

import os
import reprlib
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from treequest.state import Estimate, SearchState, Tree
from treequest.storage import Follower, RunRecord, load_for_viewing
from treequest.storage.rows import LONE
from treequest.vis.numbers import span
from treequest.vis.text import encodable
from treequest.words import amount

_ENDINGS = {
    "budget": "finished: the budget is spent",
    "target": "finished: the target was reached",
    "max_cost": "finished: max_cost was reached",
    "max_seconds": "finished: the time ran out",
    "error": "failed",
}


class LimitUsed(NamedTuple):
    """How much of one limit is used."""

    name: str
    share: float
    text: str


@dataclass(frozen=True, slots=True)
class RunStatus:
    kind: Literal["running", "ended", "failed", "killed"]
    words: str
    at: float | None  # when it ended, or was last seen; seconds since the epoch
    error: str | None = None
    limits: list[LimitUsed] = field(default_factory=list)


@dataclass(frozen=True)
class Searches:
    states: Mapping[str, SearchState[Any]]
    run: RunRecord | None = None  # the latest, of a checkpoint
    is_live: bool = False
    is_stored: bool = False
    stop_reason: str | None = None  # of a study in memory

    @property
    def is_study(self) -> bool:
        return self.states.keys() != {LONE}

    @property
    def is_abandoned(self) -> bool:
        """Whether nothing is at work on the trials that it has as running."""
        return self.is_stored and not self.is_live

    @property
    def limits(self) -> Mapping[str, Any]:
        return self.run.limits if self.run else {}

    def state(self, problem: str | None) -> SearchState[Any]:
        if (problem or LONE) in self.states:
            return self.states[problem or LONE]
        if not self.is_study:
            raise ValueError(f"this is one search and not a study, so it has no problem {problem!r}")
        names = reprlib.repr(list(self.states))
        if problem is None:
            raise ValueError(f"this is a study; choose one of its problems, with problem= or --problem: {names}")
        raise ValueError(f"this study has no problem {problem!r}; it has {names}")

    def status(self, problem: str | None = None) -> RunStatus | None:
        """Of one problem or of the whole. None where no run is known, as with ask and tell."""
        states = list(self.states.values()) if problem is None else [self.states[problem]]
        is_part = problem is not None and self.is_study
        run, now = self.run, time.time()
        if run is None and self.is_study and not is_part:
            return _ended(self.stop_reason, None, max(map(_last_time, states)), []) if self.stop_reason else None
        ending = states[0].conclusion
        if ending and not states[0].running and (is_part or run is None):
            return _ended(ending.stop_reason, ending.error, ending.completed, self._used(states, is_part, None))
        if run is None:
            return None
        if run.ended is not None:
            return _ended(run.stop_reason or "finished", run.error, run.ended, self._used(states, is_part, run.ended))
        if self.is_live:
            return RunStatus("running", "still running", now, limits=self._used(states, is_part, now))
        last = max([run.started, *map(_last_time, states)])
        return RunStatus("killed", "killed; last seen working", last, limits=self._used(states, is_part, last))

    def _used(self, states: list[SearchState[Any]], is_part: bool, until: float | None) -> list[LimitUsed]:
        limits, progress = self.limits, []
        budgets = [
            limits.get("budget_each") and limits["budget_each"] * len(states),
            not is_part and limits.get("budget"),
        ]
        if budget := min(filter(None, budgets), default=None):
            calls = sum(state.asked for state in states)
            progress.append(LimitUsed("calls", calls / budget, f"{calls:,} of {budget:,} calls"))
        if is_part:
            return progress
        if most := limits.get("max_cost"):
            cost = sum(state.cost for state in states)
            progress.append(LimitUsed("cost", cost / most, f"cost {amount(cost)} of {amount(most)}"))
        if (longest := limits.get("max_seconds")) and self.run and until:
            seconds = until - self.run.started
            progress.append(LimitUsed("time", seconds / longest, f"{span(seconds)} of {span(longest)}"))
        return progress


def read_new(follower: Follower) -> tuple[Searches, set[str]]:
    """The checkpoint as it is now, and the problems that have changed."""
    # Asked on both sides of the reading, or a run that begins or ends just then would seem to have been killed.
    was_live = follower.is_live
    changed = follower.refresh()
    run = follower.runs[-1] if follower.runs else None
    return Searches(dict(follower.states), run=run, is_live=was_live or follower.is_live, is_stored=True), changed


def find_searches(source: object) -> Searches:
    """From a search state, a bare tree, a runner's result, a study or a checkpoint's path."""
    if isinstance(source, Searches):
        return source
    if isinstance(source, str | os.PathLike):
        searches, _ = read_new(Follower(source))
        if not searches.states:
            load_for_viewing(source)  # raises, with the reason
        return searches
    if isinstance(source, Mapping) and source:
        states = {str(name): _state_of(result) for name, result in source.items()}
        return Searches(states, stop_reason=getattr(source, "stop_reason", None))
    return Searches({LONE: _state_of(source)})


def _state_of(source: object) -> SearchState[Any]:
    state = source.owner if isinstance(source, Tree) else getattr(source, "state", source)
    if not isinstance(state, SearchState):
        raise TypeError(
            f"cannot draw a {type(source).__name__}; "
            "pass a search state, the result of tq.search or tq.search_many, or a checkpoint's path"
        )
    return state


def _ended(stop_reason: str, error: str | None, at: float | None, limits: list[LimitUsed]) -> RunStatus:
    words = _ENDINGS.get(stop_reason, stop_reason)
    return RunStatus("failed" if stop_reason == "error" else "ended", words, at, error and encodable(error), limits)


def _last_time(state: SearchState[Any]) -> float:
    """When the search last did something."""
    last = next((entry for entry in reversed(state.entries()) if not isinstance(entry, Estimate)), None)
    return max([(last and last.completed) or 0.0, *(record.created for record in state.running.values())])
