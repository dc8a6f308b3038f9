"""Best-first search."""

from typing import Any

from treequest.algos.base import Search
from treequest.algos.rounds import Frontier, QueueAlgorithm
from treequest.common import checks
from treequest.types import NodeId, StateT


class BestFirstSearchAlgo(QueueAlgorithm[StateT]):
    """Expand the best unexpanded node (then the shallowest, then the earliest), `num_samples` times per action."""

    def __init__(self, *, num_samples: int = 2) -> None:
        self.num_samples = checks.whole_number(num_samples, "num_samples")

    def settings(self) -> dict[str, Any]:
        return {"num_samples": self.num_samples}

    def plan_round(self, search: Search[StateT], actions: tuple[str, ...]) -> tuple[list[NodeId], int]:
        return search.index(Frontier, False).first(search.columns, 1), self.num_samples
