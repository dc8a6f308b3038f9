"""How a search ends."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeAlias, cast

from treequest.algos.base import Algorithm
from treequest.ranker import top_k
from treequest.state import Node, SearchState
from treequest.types import StateT

StopReason: TypeAlias = Literal["budget", "target", "max_cost", "max_seconds", "interrupted", "error"]


@dataclass(frozen=True, eq=False)
class SearchResult(Generic[StateT]):
    """What a search found and spent, over all the runs of its checkpoint.

    Only the result that an exception carries can have no answer, or stop for "interrupted" or "error".
    """

    state: SearchState[StateT]
    calls: int
    failures: int
    cost: float
    stop_reason: StopReason

    @property
    def path(self) -> list[Node[StateT]]:
        """The nodes from the first answer to the best."""
        return self.state.tree.best().path() if self.state.size else []

    @property
    def best_state(self) -> StateT:
        """The best answer; None if there is none."""
        return self.state.tree.best().state if self.state.size else cast(StateT, None)

    @property
    def best_score(self) -> float:
        """The best score; minus infinity if there is none."""
        return self.state.best_score

    def top_k(self, k: int) -> list[tuple[StateT, float]]:
        """The `k` best (state, score) pairs."""
        return top_k(self.state, Algorithm(), k)

    def __repr__(self) -> str:
        return (
            f"SearchResult(best_score={self.best_score:g}, calls={self.calls}, failures={self.failures}, "
            f"cost={self.cost:g}, stop_reason={self.stop_reason!r})"
        )

    def _repr_html_(self) -> str | None:
        page = self.state._repr_html_()
        return page and f"<pre>{self!r}</pre>{page}"


class SearchError(RuntimeError):
    """A search that could not go on. `result` holds everything that was paid for."""

    result: SearchResult[Any]
