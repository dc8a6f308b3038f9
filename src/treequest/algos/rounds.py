"""The queue algorithms' common part: plan a round of slots, and plan the next when all are filled."""

import heapq
from collections.abc import Iterable, Sequence
from time import time
from typing import TypeAlias

from treequest.algos.base import Algorithm, Expansion, Search
from treequest.state import ROOT, Ledger, Plan, Record, SearchState
from treequest.types import NodeId, StateT

FAILURES_TO_CLOSE = 2

_Rank: TypeAlias = tuple[int, float, bool, int, NodeId]


class QueueAlgorithm(Algorithm[StateT]):
    """A slot is a node and an action, with a quota of answers. A subclass writes `plan_round`."""

    def plan_round(self, search: Search[StateT], actions: tuple[str, ...]) -> tuple[Sequence[NodeId], int]:
        """The nodes to expand (none means the root), and how often with each action."""
        raise NotImplementedError

    def select(self, search: Search[StateT], actions: tuple[str, ...]) -> Expansion:
        slots = _offered(search.plan, actions, search.columns)
        if not slots:
            nodes, quota = self.plan_round(search, actions)
            slots = tuple([(node, action, quota, 0) for node in nodes or (ROOT,) for action in actions])
        search.plan = slots
        if not search.running:
            return slots[0][:2]
        in_flight = search.in_flight

        def load(slot: tuple[NodeId, str, int, int]) -> tuple[bool, int]:
            running = in_flight.get(slot[:2], 0)
            return running >= slot[2], running

        return min(slots, key=load)[:2]

    def has_free_slot(self, state: SearchState[StateT], actions: Iterable[str]) -> bool:
        in_flight = Search(state).in_flight
        slots = _offered(state.plan, tuple(actions), state.ledger)
        if not slots:
            # The next round begins when the last one's stragglers are in: it could outnumber them on a slot.
            return not in_flight
        return any(in_flight.get((node, action), 0) < wanted for node, action, wanted, _ in slots)

    def finish(self, state: SearchState[StateT], before: Record, record: Record) -> SearchState[StateT]:
        plan, records = state.plan, [record]
        # Given and late answers are extras: if they filled a slot, they would void a call that is under way.
        if before.status == "RUNNING" and record.status != "CANCELLED":
            for place, (node, action, wanted, failures) in enumerate(plan):
                if node == record.parent and action == record.action:
                    if record.status == "COMPLETE":
                        wanted -= 1
                    else:
                        failures += 1
                    slot = ((node, action, wanted, failures),) if wanted and failures < FAILURES_TO_CLOSE else ()
                    plan = plan[:place] + slot + plan[place + 1 :]
                    if not wanted and len(state.running) > 1:
                        records += _duplicates(state, record)
                    break
        return state.extend(records, plan)


def _offered(plan: Plan, actions: tuple[str, ...], columns: Ledger) -> Plan:
    return tuple([slot for slot in plan if slot[1] in actions and columns.is_open[slot[0]]])


def _duplicates(state: SearchState[StateT], record: Record) -> list[Record]:
    return [
        other._replace(status="INVALID", completed=time())
        for other in state.running.values()
        if other.parent == record.parent and other.action == record.action and other.trial_id != record.trial_id
    ]


def is_unexpanded(columns: Ledger, node: NodeId) -> bool:
    """Whether a node has no children and has not been given up, as one whose prompt is too long must be."""
    return not columns.children[node] and columns.failures_by_node.get(node, 0) < FAILURES_TO_CLOSE


class Frontier:
    """The open, unexpanded nodes by score, then depth; or with `deepest_first`, by level, then score."""

    def __init__(self, deepest_first: bool) -> None:
        self._deepest_first = deepest_first
        self._heap: list[_Rank] = []  # a revised node is in it again, and its outdated ranks are dropped when met

    def add(self, columns: Ledger, node: NodeId) -> None:
        if columns.is_open[node]:
            heapq.heappush(self._heap, self._rank(columns, node))

    def revise(self, columns: Ledger, node: NodeId, before: float) -> None:
        self.add(columns, node)

    def first(self, columns: Ledger, count: int) -> list[NodeId]:
        """Up to `count` nodes from the front. They stay until they are expanded."""
        heap = self._heap
        front: dict[NodeId, _Rank] = {}
        while heap and len(front) < count:
            rank = heapq.heappop(heap)
            node = rank[-1]
            if is_unexpanded(columns, node) and rank == self._rank(columns, node):
                front[node] = rank
        for rank in front.values():
            heapq.heappush(heap, rank)
        return list(front)

    def _rank(self, columns: Ledger, node: NodeId) -> _Rank:
        depth = columns.depth[node]
        return -depth if self._deepest_first else 0, -columns.score[node], columns.is_rejected[node], depth, node
