"""The tree as users read it: light views of a state's columns."""

from __future__ import annotations

import math
import operator
from bisect import bisect_left
from collections.abc import Iterable
from typing import Any, Generic

from treequest.state.entries import ROOT
from treequest.state.prefix import LedgerPrefix
from treequest.types import NodeId, StateT, TrialId


class Node(Generic[StateT]):
    """One answer, or the root. Nodes of two states are equal when they are the same answer."""

    __slots__ = ("_id", "_score", "_views")
    _views: _Views[StateT]
    _id: NodeId
    _score: float

    @property
    def expand_idx(self) -> NodeId:
        """0, 1, ... in the order told; -1 for the root."""
        return self._id

    @property
    def state(self) -> StateT:
        """The user's state. The root's is None unless it was given one."""
        state: StateT = self._views.owner.ledger.record[self._id].payload
        return state

    @state.setter
    def state(self, value: StateT) -> None:
        if self._id != ROOT:
            raise AttributeError("a node's state cannot be changed; add another answer with algo.add(state, result)")
        self._views.owner.set_root_state(value)

    score: float = property(operator.attrgetter("_score"))  # type: ignore[assignment]
    """In the user's own sign. After several evaluations it is the estimate from them."""

    @property
    def rejected(self) -> bool:
        return math.isinf(self.score)

    @property
    def feedback(self) -> str | None:
        return self._views.owner.feedback_of(self._id)

    @property
    def evaluations(self) -> list[float]:
        """Every score that this answer was given, oldest first."""
        return self._views.owner.evaluations_of(self._id)

    @property
    def depth(self) -> int:
        return self._views.owner.ledger.depth[self._id]

    @property
    def action(self) -> str | None:
        return None if self._id == ROOT else self._views.owner.ledger.action[self._id]

    @property
    def trial_id(self) -> TrialId | None:
        return None if self._id == ROOT else self._views.owner.ledger.record[self._id].trial_id

    @property
    def parent(self) -> Node[StateT] | None:
        return None if self._id == ROOT else self._views[self._views.owner.ledger.parent[self._id]]

    @property
    def children(self) -> list[Node[StateT]]:
        owner, nodes = self._views.owner, self._views
        children = owner.ledger.children[self._id]
        return [nodes[child] for child in children[: bisect_left(children, owner.size)]]

    def is_root(self) -> bool:
        return self._id == ROOT

    def get_subtree_nodes(self) -> list[Node[StateT]]:
        """This node and all below it, depth first, latest child first."""
        nodes, stack = [], [self]
        while stack:
            nodes.append(stack.pop())
            stack += nodes[-1].children
        return nodes

    def path(self) -> list[Node[StateT]]:
        """The nodes from the first answer down to this one. The root is not among them."""
        path, node = [], self
        while (parent := node.parent) is not None:
            path.append(node)
            node = parent
        return path[::-1]

    def _origin(self) -> object:
        ledger = self._views.owner.ledger
        return ledger.header if self._id == ROOT else ledger.record[self._id]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self._id == other._id and self._origin() is other._origin()

    def __hash__(self) -> int:
        return self._id

    def __reduce__(self) -> tuple[Any, ...]:
        return Tree.get_node, (Tree(self._views.owner), self._id)

    def __repr__(self) -> str:
        if self._id == ROOT:
            return "Node(root)"
        return f"Node(expand_idx={self._id}, score={self.score:g}, depth={self.depth}, action={self.action!r})"


class _Views(dict[NodeId, Node[StateT]]):
    """One view per node of the state `owner`, made on first use, so that `child.parent is parent`."""

    __slots__ = ("in_order", "owner")

    def __init__(self, owner: LedgerPrefix[StateT]) -> None:
        self.owner = owner
        self.in_order: list[Node[StateT]] = []  # without the root, once they have all been asked for

    def __missing__(self, node: NodeId) -> Node[StateT]:
        if 0 <= node < len(self.in_order):
            return self.in_order[node]
        return self.setdefault(node, *self.make([(node, (None, self.owner.score_of(node)))]))

    def make(self, pairs: Iterable[tuple[NodeId, tuple[Any, float]]]) -> list[Node[StateT]]:
        """Programs list every node at every step, and an `__init__` would double the time of that."""
        made = []
        for node, (_, score) in pairs:
            view: Node[StateT] = Node()
            view._views, view._id, view._score = self, node, score
            made.append(view)
        return made


class Tree(Generic[StateT]):
    """The answers of one state, under a root that is not an answer."""

    __slots__ = ("_views", "owner")

    def __init__(self, owner: LedgerPrefix[StateT]) -> None:
        self.owner = owner
        self._views: _Views[StateT] = _Views(owner)

    @property
    def root(self) -> Node[StateT]:
        return self._views[ROOT]

    @property
    def size(self) -> int:
        """The number of nodes, the root included."""
        return self.owner.size + 1

    def __len__(self) -> int:
        return self.owner.size + 1

    def get_node(self, expand_idx: NodeId) -> Node[StateT]:
        node = operator.index(expand_idx)
        if not ROOT <= node < self.owner.size:
            raise IndexError(f"there is no node {node}: this tree's run from -1 (the root) to {self.owner.size - 1}")
        return self._views[node]

    def get_nodes(self) -> list[Node[StateT]]:
        """The root, then the answers in the order told."""
        views = self._views
        with self.owner.ledger.lock:
            if (first := len(views.in_order)) < self.owner.size:
                nodes = views.in_order + views.make(enumerate(self.owner.pairs()[first:], first))
                for node, view in views.copy().items():  # these have been handed out already
                    if node != ROOT:
                        nodes[node] = view
                views.in_order = nodes
        return [views[ROOT], *views.in_order]

    def get_state_score_pairs(self) -> list[tuple[StateT, float]]:
        return self.owner.pairs()

    def best(self) -> Node[StateT]:
        """The answer that a finished search returned, or else the best by score. The root stands for the start."""
        if not self.owner.has_answer:
            raise ValueError("the tree has no answer yet: tell or add one first")
        return self._views[self.owner.best_node]

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.owner, "tree")

    def __repr__(self) -> str:
        return f"Tree({self.owner.size} answers)"
