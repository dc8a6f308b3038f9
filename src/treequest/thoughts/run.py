"""What a search of thoughts leaves behind."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

from treequest.algos.base import ANY_SCORE, Algorithm
from treequest.state import ROOT, SearchState
from treequest.thoughts.calls import Mishaps

Problem = TypeVar("Problem")
Path = tuple[str, ...]
Fate = Literal["unjudged", "kept", "dropped", "solution"]


class TreeOfThoughts(Algorithm[str]):
    """Names the trees of these searches, which grow by `add` alone."""

    score_range = ANY_SCORE


@dataclass
class Candidate:
    """A path that was proposed, and what became of it."""

    path: Path
    value: float | None = None
    fate: Fate = "unjudged"
    expanded: bool = False


@dataclass(repr=False)
class Run(Mishaps, Generic[Problem]):
    problem: Problem
    outputs: list[Path] = field(default_factory=list)
    """Paths, best first."""
    candidates: dict[Path, Candidate] = field(default_factory=dict)
    """Every path that was proposed, parents first."""

    @property
    def verified(self) -> bool:
        """Whether `verify` accepted the first output."""
        return bool(self.outputs) and self.candidates[self.outputs[0]].fate == "solution"

    @property
    def state(self) -> SearchState[str]:
        """The run as a search state, for `treequest.render` and `treequest.save`."""
        return self.as_state(str)

    def as_state(self, show: Callable[[str], str]) -> SearchState[str]:
        """A node's state is `show(thought)`, its score is its value, and its action is its fate.

        A verified solution scores one above every value, and any other unjudged thought no more than any.
        """
        algorithm = TreeOfThoughts()
        state = algorithm.init_tree(root_state=str(self.problem))
        values = [0.0, *(one.value for one in self.candidates.values() if one.value is not None)]
        unjudged = {"solution": max(values) + 1, "unjudged": min(values)}
        ids: dict[Path, int] = {(): ROOT}
        for node_id, (path, candidate) in enumerate(self.candidates.items()):
            score = unjudged[candidate.fate] if candidate.value is None else candidate.value
            state = algorithm.add(state, (show(path[-1]), score), ids[path[:-1]], candidate.fate)
            ids[path] = node_id
        return state

    def __repr__(self) -> str:
        return f"Run({len(self.candidates)} candidates, {len(self.outputs)} outputs, {len(self.errors)} failed calls)"
