"""What a selection rule sees."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from hashlib import blake2b
from operator import attrgetter
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from treequest.state import ROOT, Ledger, Record, SearchState, Tree
from treequest.types import NodeId, StateT, TrialId


class Index(Protocol):
    """Statistics that a rule derives from the tree and keeps up to date one node at a time.

    One that also has `revise(columns, node, before)` is told when a node's score has changed from `before`. Any other
    is then made anew. One that has `settle(columns)` gets that call last, each time that it is asked for; between two
    such calls a node is added or revised at most once.
    """

    def add(self, columns: Ledger, node: NodeId) -> None:
        """Take in `node`. Nodes come in order; `columns` may already hold later ones."""


IndexT = TypeVar("IndexT", bound=Index)

_expansion = attrgetter("parent", "action")


@dataclass(slots=True)
class _KeptIndex:
    index: Any
    can_settle: bool
    nodes: int  # added so far
    revisions: int  # taken in so far


class Search(Generic[StateT]):
    """A state while an algorithm chooses from it. Use it as a context manager, which holds the ledger's lock.

    `columns` has the lists `parent`, `depth`, `score`, `is_rejected`, `action`, `children`, `is_open` and `record`,
    indexed by node id (the root's is -1), and `size`, `has_start`, `failures_by_action` and `failures_by_node`. Its
    `score` is higher for a better answer, even where the user minimises. Read them; change nothing.
    """

    __slots__ = ("_in_flight", "_rng", "_state", "asked", "columns", "plan", "running")

    def __init__(self, state: SearchState[StateT]) -> None:
        self._state = state
        self._rng: np.random.Generator | None = None
        self._in_flight: Counter[tuple[NodeId, str]] | None = None
        self.running: dict[TrialId, Record] = state.running.copy()
        self.asked = state.asked
        self.plan = state.plan

    def __enter__(self) -> Search[StateT]:
        self.columns = self._state.lock_ledger()
        return self

    def __exit__(self, error_type: object, error: object, traceback: object) -> None:
        if error_type is not None:
            # An index may be half updated, by Ctrl-C for one.
            self.columns.caches.clear()
        self.columns.lock.release()

    @property
    def tree(self) -> Tree[StateT]:
        return self._state.tree

    @property
    def settings(self) -> dict[str, Any]:
        """The settings of the algorithm that began the search."""
        return self.columns.header.settings

    @property
    def rng(self) -> np.random.Generator:
        """The only randomness that a rule may use. Keep no draw from one choice to the next."""
        if self._rng is None:
            self._rng = _generator(self.columns, self.asked)
        return self._rng

    @property
    def in_flight(self) -> Counter[tuple[NodeId, str]]:
        """How many trials are running for each (node, action), this batch's earlier ones included."""
        if self._in_flight is None:
            self._in_flight = Counter(map(_expansion, self.running.values()))
        return self._in_flight

    def open_children(self, node: NodeId = ROOT) -> list[NodeId]:
        """The children that may be expanded or descended into."""
        is_open = self.columns.is_open
        return [child for child in self.columns.children[node] if is_open[child]]

    def index(self, kind: type[IndexT], *settings: Any) -> IndexT:
        """`kind(*settings)` with every node added. It is kept between asks, so each node is added once."""
        columns, key = self.columns, (kind, settings)
        kept: _KeptIndex | None = columns.caches.get(key)
        if kept is None or (kept.revisions < len(columns.revisions) and not _revise(kept, columns)):
            kept = columns.caches[key] = _KeptIndex(kind(*settings), hasattr(kind, "settle"), 0, len(columns.revisions))
        index: IndexT = kept.index
        while kept.nodes < columns.size:
            index.add(columns, kept.nodes)
            kept.nodes += 1
        if kept.can_settle:
            kept.index.settle(columns)
        return index

    def start(self, record: Record) -> None:
        self.running[record.trial_id] = record
        self.asked += 1
        self._rng = None
        if self._in_flight is not None:
            self._in_flight[record.parent, record.action] += 1

    def state(self) -> SearchState[StateT]:
        """The state in which the trials started here are running."""
        length = self._state.length
        return SearchState(self.columns, length, self._state.size, (self.running, length), self.asked, self.plan)


def _revise(kept: _KeptIndex, columns: Ledger) -> bool:
    """Tell an index of the scores that changed since it took them in. False if it cannot be told."""
    # Backwards, so that each node keeps the score from before its first change.
    changed = {node: before for _, node, before in columns.revisions[kept.revisions :][::-1] if 0 <= node < kept.nodes}
    if changed and not hasattr(kept.index, "revise"):
        return False
    for node, before in changed.items():
        kept.index.revise(columns, node, before)
    kept.revisions = len(columns.revisions)
    return True


def _generator(ledger: Ledger, asked: int) -> np.random.Generator:
    """NumPy's global stream or, with a seed, one that depends on the seed and the ask's number alone."""
    rng: np.random.Generator | None = ledger.caches.get("rng")
    seed = ledger.header.seed
    if seed is None:
        bits = np.random.get_bit_generator()  # type: ignore[attr-defined, unused-ignore]
        if rng is None or rng.bit_generator is not bits:
            rng = ledger.caches["rng"] = np.random.Generator(bits)
        return rng
    if rng is None:
        rng = ledger.caches["rng"] = np.random.Generator(np.random.PCG64(0))
    # Setting the state takes a tenth of the time of making a generator.
    start = int.from_bytes(blake2b(b"%d/%d" % (seed, asked), digest_size=16).digest())
    rng.bit_generator.state = {
        "bit_generator": "PCG64",
        "state": {"state": start, "inc": 0xDA3E39CB94B95BDB},
        "has_uint32": 0,
        "uinteger": 0,
    }
    return rng
