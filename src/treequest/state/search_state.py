"""The state of a search, as a value."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from treequest.common.notebook import Displayable
from treequest.state.entries import Conclusion, Entry, Estimate, Evaluation, Header, Record
from treequest.state.ledger import Ledger
from treequest.state.prefix import LedgerPrefix
from treequest.state.tree import Tree
from treequest.state.trials import TrialStore, as_store
from treequest.types import NodeId, StateT, TrialId

PICKLE_VERSION = 3
_ENTRY_KINDS = (Record, Evaluation, Estimate, Conclusion)  # a pickle numbers them in this order

# The open slots of a queue algorithm's round: (node, action, answers still wanted, failures).
Plan: TypeAlias = tuple[tuple[NodeId, str, int, int], ...]

# The trials that were running when the ledger had some length. States share it, so that finishing a trial does not
# cost a copy of all the others.
Running: TypeAlias = tuple[dict[TrialId, Record], int]


class SearchState(LedgerPrefix[StateT], Displayable):
    """A search at one moment. It never changes: keep it, pickle it, or continue it any number of times.

    Users read `tree`, `trial_store` and `algorithm`. The other names are for the engine and for storage.

    A state is the first `length` entries of a shared ledger, plus its own running trials. Asking leaves the ledger
    alone. Finishing a trial appends to it, after copying the prefix if another continuation got there first.
    """

    __slots__ = ("__weakref__", "_running", "_told", "_told_from", "_tree", "plan")

    def __init__(self, ledger: Ledger, length: int, size: int, running: Running, asked: int, plan: Plan) -> None:
        self.ledger = ledger
        self.length = length
        self.size = size
        self._running = running
        self.asked = asked
        self.plan = plan
        self._tree: Tree[StateT] | None = None
        # A `tell` links its two states until the new one is first used; see `has_discarded_tell`.
        self._told: weakref.ref[SearchState[StateT]] | None = None
        self._told_from: SearchState[StateT] | None = None

    @classmethod
    def build(
        cls,
        header: Header,
        entries: Iterable[Entry] = (),
        running: Iterable[Record] = (),
        asked: int = 0,
        plan: Plan = (),
    ) -> SearchState[StateT]:
        ledger = Ledger(header, entries)
        length = len(ledger.log)
        return cls(ledger, length, ledger.size, ({r.trial_id: r for r in running}, length), asked, plan)

    @property
    def cost(self) -> float:
        return self.ledger.totals(self.length)[0] + sum(record.cost for record in self.running.values())

    @property
    def tree(self) -> Tree[StateT]:
        if self._tree is None:
            self.mark_used()
            self._tree = Tree(self)
        return self._tree

    @property
    def trial_store(self) -> TrialStore[StateT]:
        self.mark_used()
        return as_store(self.running, self.ledger, self.length)

    @property
    def running(self) -> dict[TrialId, Record]:
        """The running trials' records. Do not change it."""
        running, since = self._running
        if since != self.length:
            running = running.copy()
            for entry in self.ledger.log[since : self.length]:
                if type(entry) is Record:
                    running.pop(entry.trial_id, None)
            self._running = running, self.length
        return running

    def entries(self, start: int = 0) -> list[Entry]:
        """The log from position `start` on."""
        self.mark_used()
        return self.ledger.log[start : self.length]

    def finished(self, start: int = 0) -> list[Record]:
        """The finished trials' records among `entries(start)`. A late answer is a second record of its trial."""
        return [entry for entry in self.entries(start) if type(entry) is Record]

    def latest_records(self) -> list[Record]:
        """Every trial once, in the order of ending, and the running ones last. A late answer stands where it came."""
        finished = self.finished()
        latest = {record.trial_id: record for record in finished}
        return [*(record for record in finished if latest[record.trial_id] is record), *self.running.values()]

    def find(self, trial_id: TrialId) -> Record | None:
        """A trial's latest record."""
        position = self.ledger.position(trial_id, self.length)
        return self._running[0].get(trial_id) if position is None else self.ledger.record_at(position)

    def lock_ledger(self) -> Ledger:
        """Return a ledger that ends at this state, locked. The caller releases it."""
        while True:
            ledger = self.ledger
            ledger.lock.acquire()
            if len(ledger.log) == self.length:
                return ledger
            ledger.lock.release()
            # Keeping the copy makes further asks from this state cheap, and no reader can tell the difference.
            self.ledger = Ledger(ledger.header, ledger.log[: self.length])

    def extend(self, entries: Sequence[Entry], plan: Plan | None = None) -> SearchState[StateT]:
        """The state whose log goes on with `entries`. The trials that they record are no longer running."""
        ledger = self.lock_ledger()
        try:
            for entry in entries:
                ledger.append(entry)
            plan = self.plan if plan is None else plan
            return SearchState(ledger, len(ledger.log), ledger.size, self._running, self.asked, plan)
        finally:
            ledger.lock.release()

    def with_running(self, record: Record) -> SearchState[StateT]:
        """The state in which a running trial has this record, such as one with an answer that waits for its score."""
        running = {**self.running, record.trial_id: record}
        return SearchState(self.ledger, self.length, self.size, (running, self.length), self.asked, self.plan)

    def withdraw(self, trial_id: TrialId) -> SearchState[StateT]:
        """The state in which a running trial was never asked for."""
        running = self.running.copy()
        del running[trial_id]
        return SearchState(self.ledger, self.length, self.size, (running, self.length), self.asked - 1, self.plan)

    def with_header(self, header: Header) -> SearchState[StateT]:
        """The same trials under another header, such as one with a depth limit."""
        return self.build(header, self.entries(), self.running.values(), self.asked, self.plan)

    def become(self, later: SearchState[StateT]) -> None:
        """Advance in place, for `step(..., inplace=True)`."""
        self.ledger, self.length, self.size = later.ledger, later.length, later.size
        self._running, self.asked, self.plan = later._running, later.asked, later.plan
        self._told = None

    def watch(self, told: SearchState[StateT]) -> None:
        """Note that `tell` made `told` from this state."""
        self._told = weakref.ref(told)
        told._told_from = self

    def mark_used(self) -> None:
        earlier = self._told_from
        if earlier is not None:
            earlier._told = self._told_from = None

    def has_discarded_tell(self) -> bool:
        """Whether the state that `tell` last made from this one was dropped without ever being used."""
        told = self._told
        return told is not None and told() is None

    def __reduce__(self) -> tuple[Any, ...]:
        entries = [(_ENTRY_KINDS.index(type(entry)), *entry) for entry in self.entries()]
        running = list(map(tuple, self.running.values()))
        return restore, (PICKLE_VERSION, tuple(self.ledger.header), entries, running, self.asked, self.plan)

    def __repr__(self) -> str:
        best = f", best score {self.best_score:g}" if self.has_answer else ""
        return f"<SearchState of {self.algorithm}: {self.size} answers{best}, {len(self.running)} running>"

    def _repr_html_(self) -> str | None:
        return self._page(self.size)


def restore(version: int, *parts: Any) -> SearchState[Any]:
    """Unpickle a state. Stored pickles name this function, so it stays at `treequest.state.restore`."""
    if version > PICKLE_VERSION:
        raise ValueError(
            f"this state was pickled in format {version}, and this release reads format {PICKLE_VERSION}: "
            "upgrade treequest"
        )
    fields, rows, running, asked, plan = parts
    header = Header(*fields)
    if version == 1:
        header, rows = header_from_format_1(header), [(0, *row) for row in rows]
    entries = [_ENTRY_KINDS[kind](*row) for kind, *row in rows]
    return SearchState.build(header, entries, [Record(*row) for row in running], asked, plan)


def header_from_format_1(header: Header) -> Header:
    """Format 1 did not store the range of scores, which for a built-in algorithm follows from its name."""
    bounded = ("ABMCTSA", "StandardMCTS", "BestFirstSearchAlgo", "TreeOfThoughtsBFSAlgo", "MultiArmedBanditUCBAlgo")
    return header._replace(score_range=(0.0, 1.0)) if header.algorithm in bounded else header


restore.__module__ = "treequest.state"
