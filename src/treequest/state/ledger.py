"""The append-only list of finished trials that the states of one line of descent share."""

from _thread import RLock
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from treequest.types import NodeId, TrialId

ROOT = -1

TrialStatus: TypeAlias = Literal["RUNNING", "COMPLETE", "INVALID", "FAILED", "CANCELLED"]


class Header(NamedTuple):
    """What is fixed for a whole search."""

    algorithm: str
    settings: dict[str, Any]  # plain data
    seed: int | None
    root_state: Any
    max_depth: int | None = None
    labels: Mapping[str, Any] = {}  # what tells its task from another's


class Record(NamedTuple):
    """A trial as stored. Times are seconds since the epoch."""

    trial_id: TrialId
    parent: NodeId
    action: str
    created: float
    status: TrialStatus = "RUNNING"
    completed: float | None = None
    payload: Any = None  # the new state where there is a score, otherwise a reply that could not be scored
    score: float | None = None
    cost: float = 0.0
    terminal: bool = False
    error: str | None = None


class Ledger:
    """Finished trials in order, and the tree that they make, as columns indexed by node id.

    Nothing is ever changed or removed, so a state is a prefix and needs no lock to read it. The root is kept
    *last* in each column: its id of -1 then indexes it like any other node.
    """

    def __init__(self, header: Header, records: Iterable[Record] = ()) -> None:
        self.header = header
        self.lock = RLock()
        self.records: list[Record] = []
        self.size = 0  # nodes, without the root

        self.record = [Record("", ROOT, "", 0.0, "COMPLETE", payload=header.root_state, score=-1.0)]
        self.parent = [ROOT]
        self.depth = [0]
        self.score = [-1.0]
        self.action = [""]
        self.pair = [(header.root_state, -1.0)]
        self.children: list[Sequence[NodeId]] = [()]
        self.is_open = [True]  # False for a terminal node, below one, and at the depth limit
        self.best = [ROOT]  # the best node among those up to each

        # Only the newest state may read these.
        self.failures_by_action: dict[str, int] = {}
        self.failures_by_node: dict[NodeId, int] = {}
        self.caches: dict[Any, Any] = {}

        self._position: dict[TrialId, int] = {}
        self._replaces: dict[int, int] = {}  # a late answer's position -> that of the record which it amends
        for record in records:
            self.append(record)

    def append(self, record: Record) -> None:
        position = len(self.records)
        # First, so that if we are interrupted no state finds itself the newest of a half-written ledger.
        self.records.append(record)
        earlier = self._position.get(record.trial_id)
        if earlier is not None:
            self._replaces[position] = earlier
            self._count_failure(self.records[earlier], -1)
        self._position[record.trial_id] = position
        if record.status == "COMPLETE":
            self._add_node(record)
        else:
            self._count_failure(record, 1)

    def position(self, trial_id: TrialId, length: int) -> int | None:
        """Where a trial's latest record stands among the first `length`."""
        position = self._position.get(trial_id)
        while position is not None and position >= length:
            position = self._replaces.get(position)
        return position

    def trial_count(self, length: int) -> int:
        """How many different trials the first `length` records are of."""
        return length - sum(position < length for position in list(self._replaces))

    def _count_failure(self, record: Record, change: int) -> None:
        if record.status == "FAILED":
            self.failures_by_action[record.action] = self.failures_by_action.get(record.action, 0) + change
            self.failures_by_node[record.parent] = self.failures_by_node.get(record.parent, 0) + change

    def _add_node(self, record: Record) -> None:
        node, parent, score = self.size, record.parent, record.score
        assert score is not None
        depth = self.depth[parent] + 1
        limit = self.header.max_depth
        best = self.best[node - 1]
        self.record.insert(-1, record)
        self.parent.insert(-1, parent)
        self.depth.insert(-1, depth)
        self.score.insert(-1, score)
        self.action.insert(-1, record.action)
        self.pair.insert(-1, (record.payload, score))
        self.children.insert(-1, ())
        self.is_open.insert(-1, self.is_open[parent] and not record.terminal and (limit is None or depth < limit))
        self.best.insert(-1, node if node == 0 or score > self.score[best] else best)
        siblings = self.children[parent]
        if isinstance(siblings, list):
            siblings.append(node)
        else:
            self.children[parent] = [node]
        self.size = node + 1
