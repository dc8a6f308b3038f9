"""How a search and a study end."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, cast

from treequest.algos.base import Algorithm
from treequest.common.notebook import Displayable
from treequest.ranker import top_k
from treequest.scoring.conclusion import describe
from treequest.state import Conclusion, Node, SearchState
from treequest.state.entries import Interval, StopReason
from treequest.types import StateT


@dataclass(frozen=True, eq=False)
class SearchResult(Displayable, Generic[StateT]):
    """What a search found and spent, over all the runs of its checkpoint. Scores are in the user's own sign.

    Only a study's results, and the one that an exception carries, can have no answer: `best_state` is then None.
    """

    state: SearchState[StateT]
    best_state: StateT
    error: BaseException | None = None  # what ended this problem early

    def __setstate__(self, fields: dict[str, Any]) -> None:
        if "stop_reason" in fields:  # pickled with a state of format 1, which does not say how its run ended
            state = fields["state"]
            ended = max((record.completed or record.created for record in state.finished()), default=0.0)
            best = state.best_node if state.size else None
            ending = Conclusion(stop_reason=fields["stop_reason"], error=None, completed=ended, node=best)
            fields = {"state": state.extend([ending]), "best_state": state.tree.best().state if state.size else None}
        vars(self).update(fields)

    @property
    def _conclusion(self) -> Conclusion:
        return cast(Conclusion, self.state.conclusion)

    @property
    def stop_reason(self) -> StopReason:
        return cast(StopReason, self._conclusion.stop_reason)

    @property
    def calls(self) -> int:
        return self.state.asked

    @property
    def failures(self) -> int:
        return self.state.failures

    @property
    def cost(self) -> float:
        return self.state.cost

    @property
    def path(self) -> list[Node[StateT]]:
        """The nodes from the first answer to the best. The start is not among them."""
        return self.state.tree.best().path() if self.state.size else []

    @property
    def best_score(self) -> float:
        """The worst infinity if there is no answer, or only rejected ones."""
        return self.state.best_score

    @property
    def best_interval(self) -> Interval | None:
        """A 95% interval of `best_score`, whose ends are equal when scores repeat exactly; None if that is unknown."""
        return self._conclusion.interval

    @property
    def gain(self) -> float | None:
        """Over the start, if there is one. Positive is better, also when minimising."""
        return self._conclusion.gain

    @property
    def gain_interval(self) -> Interval | None:
        return self._conclusion.gain_interval

    @property
    def confirmed(self) -> bool:
        """Whether fresh evaluations put the gain's interval above 0, and the holdout, if any, is no worse."""
        return self._conclusion.confirmed

    @property
    def leader(self) -> Node[StateT] | None:
        """The node that led at the end, whether or not it is returned. None if there is no answer."""
        node = self._conclusion.node if self._conclusion.leader is None else self._conclusion.leader
        return None if node is None else self.state.tree.get_node(node)

    @property
    def leader_interval(self) -> Interval | None:
        """The 95% interval of the leader's gain over the start; None if there was no verdict."""
        return self._conclusion.leader_interval

    @property
    def holdout_score(self) -> float | None:
        return self._conclusion.holdout_score

    @property
    def holdout_gain(self) -> float | None:
        return self._conclusion.holdout_gain

    def top_k(self, k: int) -> list[tuple[StateT, float]]:
        """The `k` best (state, score) pairs."""
        return top_k(self.state, Algorithm(), k)

    def __repr__(self) -> str:
        gain = "" if self.gain is None else f"gain={self.gain:g}, "
        return f"SearchResult(best_score={self.best_score:g}, {gain}{_spending(self)})"

    def __str__(self) -> str:
        return f"{self!r}\n{describe(self._conclusion)}".rstrip()

    def _repr_html_(self) -> str | None:
        page = self._page(self.state.size)
        return page and f"<pre>{self}</pre>{page}"


@dataclass(frozen=True, eq=False)
class Study(Displayable, Mapping[str, SearchResult[StateT]]):
    """Each problem's result by name. The totals are of the whole checkpoint, with any problems that were left out."""

    results: Mapping[str, SearchResult[StateT]]
    calls: int
    failures: int
    cost: float
    stop_reason: StopReason
    target: float | None = None
    left_out: Mapping[str, SearchState[StateT]] = field(default_factory=dict)

    def __getitem__(self, name: str) -> SearchResult[StateT]:
        return self.results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __repr__(self) -> str:
        return f"Study({len(self)} problems, {_spending(self)})"

    def _repr_html_(self) -> str | None:
        page = self._page(sum(result.state.size for result in self.values()))
        return page and f"<pre>{self!r}</pre>{page}"


def _spending(result: SearchResult[Any] | Study[Any]) -> str:
    return f"calls={result.calls}, failures={result.failures}, cost={result.cost:g}, stop_reason={result.stop_reason!r}"


class SearchError(RuntimeError):
    """A search that could not go on. `result`, a `SearchResult` or a `Study`, holds everything that was paid for."""

    result: Any


def search_error(message: str, cause: BaseException | None = None) -> SearchError:
    error = SearchError(message)
    error.__cause__ = cause
    return error
