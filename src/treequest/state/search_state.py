"""The state of a search, as a value."""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Any, Generic, TypeAlias

from treequest.state.ledger import Header, Ledger, Record
from treequest.state.tree import Tree
from treequest.state.trials import TrialStore, as_store
from treequest.types import NodeId, StateT, TrialId

PICKLE_VERSION = 1

# A notebook stores every page that it shows; past these a state shows as its one line.
MAX_NODES_IN_NOTEBOOK, MAX_BYTES_IN_NOTEBOOK = 2000, 5_000_000

# The open slots of a queue algorithm's round: (node, action, answers still wanted, failures).
Plan: TypeAlias = tuple[tuple[NodeId, str, int, int], ...]

# The trials that were running when the ledger had some length. States share it, so that finishing a trial does not
# cost a copy of all the others.
Running: TypeAlias = tuple[dict[TrialId, Record], int]


class SearchState(Generic[StateT]):
    """A search at one moment. It never changes: keep it, pickle it, or continue it any number of times.

    Users read `tree`, `trial_store` and `algorithm`. The other names are for the engine and for storage.

    A state is the first `length` records of a shared ledger, plus its own running trials. Asking leaves the ledger
    alone. Finishing a trial appends to it, after copying the prefix if another continuation got there first.
    """

    __slots__ = ("__weakref__", "_running", "_teller", "_told", "_tree", "asked", "ledger", "length", "plan", "size")

    def __init__(self, ledger: Ledger, length: int, size: int, running: Running, asked: int, plan: Plan) -> None:
        self.ledger = ledger
        self.length = length
        self.size = size  # nodes, without the root
        self._running = running
        self.asked = asked  # trials ever asked for
        self.plan = plan
        self._tree: Tree[StateT] | None = None
        # A `tell` links its two states until the new one is first used; see `has_discarded_tell`.
        self._told: weakref.ref[SearchState[StateT]] | None = None
        self._teller: SearchState[StateT] | None = None

    @classmethod
    def build(
        cls,
        header: Header,
        finished: Iterable[Record] = (),
        running: Iterable[Record] = (),
        asked: int = 0,
        plan: Plan = (),
    ) -> SearchState[StateT]:
        ledger = Ledger(header, finished)
        length = len(ledger.records)
        return cls(ledger, length, ledger.size, ({r.trial_id: r for r in running}, length), asked, plan)

    @property
    def algorithm(self) -> str:
        """The name of the class whose `init_tree` began this search."""
        return self.ledger.header.algorithm

    @property
    def best_node(self) -> NodeId:
        """The answer with the highest score, the earliest of equals; the root if there is none."""
        return self.ledger.best[self.size - 1]

    @property
    def best_score(self) -> float:
        return self.ledger.score[self.best_node] if self.size else -math.inf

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
            for record in self.ledger.records[since : self.length]:
                running.pop(record.trial_id, None)
            self._running = running, self.length
        return running

    def finished(self, start: int = 0) -> list[Record]:
        """The finished trials' records from position `start` on. A late answer is a second record of its trial."""
        self.mark_used()
        return self.ledger.records[start : self.length]

    def find(self, trial_id: TrialId) -> Record | None:
        """A trial's latest record."""
        position = self.ledger.position(trial_id, self.length)
        return self._running[0].get(trial_id) if position is None else self.ledger.records[position]

    def lock_ledger(self) -> Ledger:
        """Return a ledger that ends at this state, locked. The caller releases it."""
        while True:
            ledger = self.ledger
            ledger.lock.acquire()
            if len(ledger.records) == self.length:
                return ledger
            ledger.lock.release()
            # Keeping the copy makes further asks from this state cheap, and no reader can tell the difference.
            self.ledger = Ledger(ledger.header, ledger.records[: self.length])

    def finish(self, records: Sequence[Record], plan: Plan) -> SearchState[StateT]:
        """The state in which `records` are finished."""
        ledger = self.lock_ledger()
        try:
            for record in records:
                ledger.append(record)
            return SearchState(ledger, len(ledger.records), ledger.size, self._running, self.asked, plan)
        finally:
            ledger.lock.release()

    def with_header(self, header: Header) -> SearchState[StateT]:
        """The same trials under another header, such as one with a depth limit."""
        return self.build(header, self.finished(), self.running.values(), self.asked, self.plan)

    def set_root_state(self, root_state: StateT) -> None:
        if self.asked:
            raise AttributeError(
                "the root's state can be set only before the first ask; use algo.init_tree(root_state=...)"
            )
        self.ledger = Ledger(self.ledger.header._replace(root_state=root_state), self.finished())

    def become(self, later: SearchState[StateT]) -> None:
        """Advance in place, for `step(..., inplace=True)`."""
        self.ledger, self.length, self.size = later.ledger, later.length, later.size
        self._running, self.asked, self.plan = later._running, later.asked, later.plan
        self._told = None

    def watch(self, told: SearchState[StateT]) -> None:
        """Note that `tell` made `told` from this state."""
        self._told = weakref.ref(told)
        told._teller = self

    def mark_used(self) -> None:
        teller = self._teller
        if teller is not None:
            teller._told = self._teller = None

    def has_discarded_tell(self) -> bool:
        """Whether the state that `tell` last made from this one was dropped without ever being used."""
        told = self._told
        return told is not None and told() is None

    def __reduce__(self) -> tuple[Any, ...]:
        finished = list(map(tuple, self.finished()))
        running = list(map(tuple, self.running.values()))
        return restore, (PICKLE_VERSION, tuple(self.ledger.header), finished, running, self.asked, self.plan)

    def __repr__(self) -> str:
        best = f", best score {self.tree.best().score:g}" if self.size else ""
        return f"<SearchState of {self.algorithm}: {self.size} answers{best}, {len(self.running)} running>"

    def _repr_html_(self) -> str | None:
        """The viewer, in a notebook. It is looked up by name, as nothing else here may depend on pictures."""
        if not 0 < self.size <= MAX_NODES_IN_NOTEBOOK:
            return None
        page = str(import_module("treequest.vis").notebook_html(self))
        return page if len(page) <= MAX_BYTES_IN_NOTEBOOK else None


def restore(version: int, *parts: Any) -> SearchState[Any]:
    """Unpickle a state. Stored pickles name this function, so it stays at `treequest.state.restore`."""
    if version != PICKLE_VERSION:
        raise ValueError(
            f"this state was pickled in format {version}, and this release reads format {PICKLE_VERSION}: "
            "upgrade treequest"
        )
    header, finished, running, asked, plan = parts
    return SearchState.build(Header(*header), map(Record._make, finished), map(Record._make, running), asked, plan)


restore.__module__ = "treequest.state"
