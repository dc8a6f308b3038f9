"""The breadth-first search of Yao et al., "Tree of Thoughts" (2023), algorithm 1."""

from typing import Any

from treequest.algos.base import Search
from treequest.algos.rounds import Frontier, QueueAlgorithm
from treequest.common import checks
from treequest.types import NodeId, StateT


class TreeOfThoughtsBFSAlgo(QueueAlgorithm[StateT]):
    """Expand the `breadth_limit` best nodes of the deepest level, each about `size_limit` times over all actions."""

    def __init__(self, *, breadth_limit: int = 3, size_limit: int = 5) -> None:
        self.breadth_limit = checks.whole_number(breadth_limit, "breadth_limit")
        self.size_limit = checks.whole_number(size_limit, "size_limit")

    def settings(self) -> dict[str, Any]:
        return {"breadth_limit": self.breadth_limit, "size_limit": self.size_limit}

    def plan_round(self, search: Search[StateT], actions: tuple[str, ...]) -> tuple[list[NodeId], int]:
        depth = search.columns.depth
        nodes = search.index(Frontier, True).first(search.columns, self.breadth_limit)
        return [node for node in nodes if depth[node] == depth[nodes[0]]], max(1, self.size_limit // len(actions))
