"""The append-only log that the states of one line of descent share, and the tree that it makes."""

import heapq
import math
from _thread import RLock
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any

from treequest.state.entries import ROOT, Entry, Estimate, Evaluation, Header, Record
from treequest.types import ANY_SCORE, NodeId, TrialId

NO_SCORE = -1.0  # the root's, without a start, as in TreeQuest

_position = itemgetter(0)


class Ledger:
    """A log, and its tree as columns indexed by node id.

    The log only grows, so a state is a prefix of it and needs no lock to read it. The root is kept *last* in each
    column: its id of -1 then indexes it like any other node.
    """

    def __init__(self, header: Header, entries: Iterable[Entry] = ()) -> None:
        self.header = header
        self.lock = RLock()
        self.log: list[Entry] = []
        self.size = 0  # nodes, without the root

        root = Record(trial_id="", parent=ROOT, action="", created=0.0, payload=header.root_state, score=NO_SCORE)
        self.record = [root]
        self.parent = [ROOT]
        self.depth = [0]
        self.action = [""]
        self.children: list[Sequence[NodeId]] = [()]
        self.is_open = [True]  # False for a terminal node, below one, and at the depth limit

        # These follow the whole log, so only the newest state may read them.
        self.score = [NO_SCORE]  # as algorithms see it: higher is better, and within their range
        self.pair = [(header.root_state, NO_SCORE)]  # the state, and the score as users see it
        self.is_rejected = [False]
        self.has_start = False
        self.evaluations: dict[NodeId, list[Evaluation]] = {}
        self.revisions: list[tuple[int, NodeId, float]] = []  # the position, the node, and its `score` until then
        self.failures_by_action: dict[str, int] = {}
        self.failures_by_node: dict[NodeId, int] = {}
        self.caches: dict[Any, Any] = {}

        self.best = [ROOT]  # for each length of the log
        self._best_rank = math.inf, ROOT
        self._sign = -1.0 if header.minimize else 1.0
        self._ranking: list[tuple[float, NodeId]] | None = None  # a heap, kept once a best score has fallen
        self._trial_position: dict[TrialId, int] = {}
        self._replaces: dict[int, int] = {}  # a late answer's position -> that of the record which it amends
        self._other_positions: list[int] = []  # of the entries that are no trial's first record
        self._evaluation_positions: dict[NodeId, list[int]] = {}
        self._estimates: dict[NodeId, list[tuple[int, float]]] = {}  # with their positions
        self._duplicates: dict[NodeId, list[NodeId]] = {}
        self._totals = [(0.0, 0)]  # the cost and the failures for each length, made when asked for
        for entry in entries:
            self.append(entry)

    def append(self, entry: Entry) -> None:
        position = len(self.log)
        # First, so that if we are interrupted no state finds itself the newest of a half-written ledger.
        self.log.append(entry)
        self.best.append(self.best[-1])
        if type(entry) is Record:
            self._add_record(entry, position)
            return
        self._other_positions.append(position)
        if type(entry) is Evaluation:
            self.evaluations.setdefault(entry.node, []).append(entry)
            self._evaluation_positions.setdefault(entry.node, []).append(position)
        elif type(entry) is Estimate:
            for node in (entry.node, *self._duplicates.get(entry.node, ())):
                self._revise(node, entry.score, position)

    def position(self, trial_id: TrialId, length: int) -> int | None:
        """Where a trial's latest record stands among the first `length` entries."""
        position = self._trial_position.get(trial_id)
        while position is not None and position >= length:
            position = self._replaces.get(position)
        return position

    def trial_count(self, length: int) -> int:
        """How many different trials the first `length` entries are of."""
        return length - bisect_left(self._other_positions, length)

    def estimate(self, node: NodeId, length: int) -> float | None:
        """A node's latest estimate among the first `length` entries."""
        estimates = self._estimates.get(node)
        count = bisect_left(estimates, length, key=_position) if estimates else 0
        return estimates[count - 1][1] if estimates and count else None

    def evaluations_before(self, node: NodeId, length: int) -> list[Evaluation]:
        count = bisect_left(self._evaluation_positions.get(node, ()), length)
        return self.evaluations[node][:count] if count else []

    def revised_since(self, length: int) -> set[NodeId]:
        return {node for _, node, _ in self.revisions[bisect_left(self.revisions, length, key=_position) :]}

    def totals(self, length: int) -> tuple[float, int]:
        """The cost of the first `length` entries, and their failed trials."""
        with self.lock:
            for position in range(len(self._totals) - 1, length):
                cost, failures = self._totals[-1]
                entry = self.log[position]
                if position in self._replaces:
                    amended = self.record_at(self._replaces[position])
                    cost, failures = cost - amended.cost, failures - (amended.status == "FAILED")
                if isinstance(entry, Record | Evaluation):
                    cost += entry.cost
                self._totals.append((cost, failures + (type(entry) is Record and entry.status == "FAILED")))
            return self._totals[length]

    def record_at(self, position: int) -> Record:
        record = self.log[position]
        assert type(record) is Record
        return record

    def _add_record(self, record: Record, position: int) -> None:
        earlier = self._trial_position.get(record.trial_id)
        if earlier is not None:
            self._replaces[position] = earlier
            self._other_positions.append(position)
            self._count_failure(self.record_at(earlier), -1)
        self._trial_position[record.trial_id] = position
        if record.status == "COMPLETE":
            self._add_node(record)
        else:
            self._count_failure(record, 1)

    def _count_failure(self, record: Record, change: int) -> None:
        if record.status == "FAILED":
            self.failures_by_action[record.action] = self.failures_by_action.get(record.action, 0) + change
            self.failures_by_node[record.parent] = self.failures_by_node.get(record.parent, 0) + change

    def _add_node(self, record: Record) -> None:
        node, parent = self.size, record.parent
        score = math.nan if record.score is None else record.score  # a thought that nobody judged
        depth = self.depth[parent] + 1
        limit = self.header.max_depth
        self.record.insert(-1, record)
        self.parent.insert(-1, parent)
        self.depth.insert(-1, depth)
        self.score.insert(-1, score if self._sign > 0 and math.isfinite(score) else self.as_reward(score))
        self.is_rejected.insert(-1, math.isinf(score))
        self.action.insert(-1, record.action)
        self.pair.insert(-1, (record.payload, score))
        self.children.insert(-1, ())
        self.is_open.insert(-1, self.is_open[parent] and not record.terminal and (limit is None or depth < limit))
        siblings = self.children[parent]
        if isinstance(siblings, list):
            siblings.append(node)
        else:
            self.children[parent] = [node]
        if record.duplicate_of is not None:
            self._duplicates.setdefault(record.duplicate_of, []).append(node)
        self.size = node + 1
        rank = self._rank(node)
        if self._ranking is not None:
            heapq.heappush(self._ranking, rank)
        if not (node or self.has_start) or rank < self._best_rank:
            self.best[-1], self._best_rank = node, rank

    def as_reward(self, score: float) -> float:
        """A score as algorithms see it; or the other way, as this is its own inverse within their range."""
        if math.isnan(score):
            score = self.header.worst_score
        if self.header.score_range == ANY_SCORE:
            return self._sign * score
        low, high = self.header.score_range
        return min(high, max(low, low + high - score if self.header.minimize else score))

    def _revise(self, node: NodeId, score: float, position: int) -> None:
        self._estimates.setdefault(node, []).append((position, score))
        self.revisions.append((position, node, self.score[node]))
        self.pair[node] = self.pair[node][0], score
        self.score[node] = self.as_reward(score)
        self.is_rejected[node] = math.isinf(score)
        self.has_start = self.has_start or node == ROOT
        if self._ranking is None:
            self._ranking = sorted(map(self._rank, range(ROOT if self.has_start else 0, self.size)))
        else:
            heapq.heappush(self._ranking, self._rank(node))
        while self._ranking[0] != self._rank(self._ranking[0][1]):  # an outdated score
            heapq.heappop(self._ranking)
        self._best_rank = self._ranking[0]
        self.best[-1] = self._best_rank[1]

    def _rank(self, node: NodeId) -> tuple[float, NodeId]:
        score = self.pair[node][1]
        return math.inf if math.isnan(score) else -self._sign * score, node
