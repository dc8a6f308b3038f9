"""Trials as users read them."""

import itertools
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from math import floor
from typing import Any, Generic

from treequest.state.entries import Record, TrialStatus
from treequest.state.ledger import Ledger
from treequest.types import NodeId, Result, StateT, TrialId

__all__ = ["Trial", "TrialStatus", "TrialStore", "as_store", "as_trial", "iso_time", "new_trial_id"]


def _start_ids() -> None:
    global _ids
    _ids = itertools.count(int.from_bytes(os.urandom(12)) | 1 << 95)


_ids: Iterator[int]
_start_ids()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_ids)


def new_trial_id() -> TrialId:
    """Each process counts up from its own random 96-bit number, so ids collide nowhere."""
    return next(_ids).to_bytes(12).hex()


@dataclass(frozen=True)
class Trial(Generic[StateT]):
    """One call of a generator: `action` applied to `parent_state`.

    `result` is the `Result` that was told, or whatever reply was given to `fail`.
    """

    trial_id: TrialId
    node_to_expand: NodeId
    action: str
    score: float | None
    parent_state: StateT | None
    created_at: str
    completed_at: str | None = None
    trial_status: TrialStatus = "RUNNING"
    error: str | None = None
    cost: float = 0.0
    result: Any = None

    # Users' states are never compared or hashed.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Trial) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self.trial_id)

    def _identity(self) -> tuple[object, ...]:
        return self.trial_id, self.trial_status, self.score, self.completed_at, self.error, self.cost


@lru_cache(maxsize=16)
def _iso_second(second: int) -> str:
    return datetime.fromtimestamp(second, UTC).strftime("%Y-%m-%dT%H:%M:%S")


def iso_time(seconds: float) -> str:
    """Formatting a whole date would be a fifth of the time of an ask."""
    second = floor(seconds)
    return f"{_iso_second(second)}.{str(floor((seconds - second) * 1e6)).zfill(6)}+00:00"


def as_trial(record: Record, ledger: Ledger) -> Trial[Any]:
    score, completed = record.score, record.completed
    # A frozen dataclass's own __init__ would be a third of the time of an ask.
    trial: Trial[Any] = object.__new__(Trial)
    fields = {
        "trial_id": record.trial_id,
        "node_to_expand": record.parent,
        "action": record.action,
        "score": score,
        "parent_state": ledger.record[record.parent].payload,
        "created_at": iso_time(record.created),
        "completed_at": None if completed is None else iso_time(completed),
        "trial_status": record.status,
        "error": record.error,
        "cost": record.cost,
        "result": record.payload if score is None else Result(record.payload, score, record.cost, record.terminal),
    }
    object.__setattr__(trial, "__dict__", fields)
    return trial


class _Finished(Mapping[TrialId, Record]):
    """The latest record of each trial among a ledger's first `length`, in the order that they first finished."""

    def __init__(self, ledger: Ledger, length: int) -> None:
        self._ledger = ledger
        self._length = length

    def __getitem__(self, trial_id: TrialId) -> Record:
        position = self._ledger.position(trial_id, self._length)
        if position is None:
            raise KeyError(trial_id)
        return self._ledger.record_at(position)

    def __iter__(self) -> Iterator[TrialId]:
        entries = self._ledger.log[: self._length]
        return iter(dict.fromkeys(entry.trial_id for entry in entries if type(entry) is Record))

    def __len__(self) -> int:
        return self._ledger.trial_count(self._length)


class _Trials(Mapping[TrialId, Trial[StateT]]):
    """Makes each `Trial` when it is looked up, so that a store costs nothing to open."""

    def __init__(self, records: Mapping[TrialId, Record], ledger: Ledger) -> None:
        self._records = records
        self._ledger = ledger

    def __getitem__(self, trial_id: TrialId) -> Trial[StateT]:
        return as_trial(self._records[trial_id], self._ledger)

    def __iter__(self) -> Iterator[TrialId]:
        return iter(self._records)

    def __len__(self) -> int:
        return len(self._records)

    def __repr__(self) -> str:
        return repr(dict(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (list(self.items()),)


@dataclass(frozen=True)
class TrialStore(Generic[StateT]):
    """A state's trials, in two read-only mappings by id."""

    running_trials: Mapping[TrialId, Trial[StateT]]
    finished_trials: Mapping[TrialId, Trial[StateT]]


def as_store(running: Mapping[TrialId, Record], ledger: Ledger, length: int) -> TrialStore[Any]:
    return TrialStore(_Trials(running, ledger), _Trials(_Finished(ledger, length), ledger))
