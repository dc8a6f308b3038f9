"""What a search of thoughts leaves behind."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

from treequest.state import ROOT, SearchState
from treequest.state.entries import THOUGHTS, Conclusion, Entry, Header, Record

ProblemT = TypeVar("ProblemT")
ThoughtPath = tuple[str, ...]
Fate = Literal["unjudged", "kept", "dropped", "solution"]


@dataclass
class Candidate:
    """What became of a path that was proposed."""

    value: float | None = None
    fate: Fate = "unjudged"
    expanded: bool = False


@dataclass(repr=False)
class Run(Generic[ProblemT]):
    problem: ProblemT
    outputs: list[ThoughtPath] = field(default_factory=list)
    """Paths, best first."""
    candidates: dict[ThoughtPath, Candidate] = field(default_factory=dict)
    """Every path that was proposed, parents first."""
    errors: list[Exception] = field(default_factory=list)
    """The failed calls that the search went on without."""
    unreadable: list[str] = field(default_factory=list)
    """The replies in which no thought, answer or judgement was found."""
    stopped_by: BaseException | None = None
    """What ended it early."""
    ended: float = field(default_factory=time.time, compare=False)

    @property
    def verified(self) -> bool:
        """Whether `verify` accepted the first output."""
        return bool(self.outputs) and self.candidates[self.outputs[0]].fate == "solution"

    @property
    def state(self) -> SearchState[str]:
        """The run as a search state, for `treequest.render` and `treequest.save`. Its best node is the first output."""
        return self.as_state(str)

    def as_state(self, show: Callable[[str], str]) -> SearchState[str]:
        """A node's state is `show(thought)`, its action is its fate, and its score is its value, if it was judged."""
        nodes: dict[ThoughtPath, int] = {(): ROOT}
        entries: list[Entry] = []
        for node, (path, candidate) in enumerate(self.candidates.items()):
            nodes[path] = node
            entries.append(
                Record(
                    trial_id=f"thought-{node}",
                    parent=nodes[path[:-1]],
                    action=candidate.fate,
                    created=0.0,  # A thought is not a call, so it has no times.
                    status="COMPLETE",
                    payload=show(path[-1]),
                    score=candidate.value,
                )
            )
        entries.append(
            Conclusion(
                stop_reason=self._stop_reason(),
                error=str(self.stopped_by) if isinstance(self.stopped_by, Exception) else None,
                completed=self.ended,
                node=nodes[self.outputs[0]] if self.outputs else None,
                score=self.candidates[self.outputs[0]].value if self.outputs else None,
            )
        )
        header = Header(algorithm=THOUGHTS, settings={}, seed=None, root_state=str(self.problem))
        return SearchState.build(header, entries, asked=len(self.candidates))

    def _stop_reason(self) -> str:
        if self.stopped_by is None:
            return "solved" if self.verified else "finished"
        return "stopped" if isinstance(self.stopped_by, Exception) else "interrupted"

    def __repr__(self) -> str:
        return f"Run({len(self.candidates)} candidates, {len(self.outputs)} outputs, {len(self.errors)} failed calls)"
