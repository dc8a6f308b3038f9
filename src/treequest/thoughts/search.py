"""Breadth-first and depth-first search over thoughts (Yao et al. 2023, algorithms 1 and 2)."""

import math
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, Generic, Literal

import numpy as np

from treequest.common import checks
from treequest.thoughts.calls import calling, each
from treequest.thoughts.run import Candidate, ProblemT, Run, ThoughtPath

Propose = Callable[[ProblemT, ThoughtPath], Sequence[str]]
Evaluate = Callable[[ProblemT, list[ThoughtPath]], Sequence[float]]
Verify = Callable[[ProblemT, ThoughtPath], bool]
Key = Callable[[ProblemT, ThoughtPath], Hashable]


class SearchStopped(RuntimeError):
    """A search could not go on. `run` holds all that it had found, and `__cause__` is the reason."""

    run: Run[Any]


def bfs(
    problem: ProblemT,
    propose: Propose[ProblemT],
    evaluate: Evaluate[ProblemT],
    steps: int = 4,
    breadth: int = 5,
    select: Literal["greedy", "sample"] = "greedy",
    seed: int | None = None,
    concurrency: int = 1,
    verify: Verify[ProblemT] | None = None,
    *,
    prune_below: float | None = None,
    key: Key[ProblemT] | None = None,
) -> Run[ProblemT]:
    """Extend every path of a beam by a thought, judge the results, keep `breadth` of them, and repeat.

    Args:
        propose: From the problem and the thoughts so far to the thoughts that could come next.
        evaluate: From the problem and a level's paths to a finite value for each; higher is better.
        select: "greedy" keeps the highest values, the first of equals. "sample" draws in proportion to value.
        concurrency: How many of a level's calls run at once, on threads. The result does not depend on it.
        verify: Says whether a path is a solution. The first one is returned at once, unjudged.
        prune_below: Never keep a path of a lower value.
        key: Paths of one level with equal keys are one state, and only the first is kept.

    Returns:
        A run whose outputs are the last beam that was not empty, or the verified solution.
    """
    checks.whole_number(steps, "steps")
    checks.whole_number(breadth, "breadth")
    checks.one_of(select, "select", ("greedy", "sample"))
    random = np.random.default_rng(seed)
    moves = _Moves(problem, propose, evaluate, verify, key)
    with guarded(moves.run, concurrency) as run:
        beam: list[ThoughtPath] = [()]
        for _ in range(steps):
            level = moves.expand(beam)
            if run.verified or not level:
                break
            values = moves.judge(level)
            eligible = [index for index, value in enumerate(values) if prune_below is None or value >= prune_below]
            if select == "sample":
                eligible = [eligible[index] for index in _draw([values[index] for index in eligible], breadth, random)]
            beam = [level[index] for index in sorted(eligible, key=values.__getitem__, reverse=True)[:breadth]]
            for path in beam:
                run.candidates[path].fate = "kept"
            run.outputs = beam or run.outputs
    return run


def dfs(
    problem: ProblemT,
    propose: Propose[ProblemT],
    evaluate: Evaluate[ProblemT],
    steps: int = 10,
    max_children: int = 3,
    prune_below: float | None = None,
    max_nodes: int = 100,
    verify: Verify[ProblemT] | None = None,
    *,
    concurrency: int = 1,
    key: Key[ProblemT] | None = None,
) -> Run[ProblemT]:
    """Try each node's first `max_children` proposals in order, and descend unless the value is below `prune_below`.

    It judges at most `max_nodes` paths, one at a time, so `concurrency` helps only an evaluator that makes several
    calls for one path. The other arguments are those of `bfs`.

    Returns:
        A run whose outputs are the paths where the search turned back, deepest first, or the verified solution.
    """
    checks.whole_number(steps, "steps")
    checks.whole_number(max_children, "max_children")
    checks.whole_number(max_nodes, "max_nodes")
    moves = _Moves(problem, propose, evaluate, verify, key)
    ends: dict[ThoughtPath, None] = {}
    with guarded(moves.run, concurrency) as run:
        try:
            waiting = moves.expand([()], max_children)[::-1]
            for nodes_left in reversed(range(max_nodes)):
                if run.verified or not waiting:
                    break
                path = waiting.pop()
                (value,) = moves.judge([path])
                ends.pop(path[:-1], None)
                ends[path] = None
                if prune_below is None or value >= prune_below:
                    run.candidates[path].fate = "kept"
                    if len(path) < steps and nodes_left:
                        waiting += moves.expand([path], max_children)[::-1]
        finally:
            if not run.verified:
                run.outputs = sorted(ends, key=len, reverse=True)
    return run


class _Moves(Generic[ProblemT]):
    """The two moves that both searches make, and their record."""

    def __init__(
        self,
        problem: ProblemT,
        propose: Propose[ProblemT],
        evaluate: Evaluate[ProblemT],
        verify: Verify[ProblemT] | None,
        key: Key[ProblemT] | None,
    ) -> None:
        self.run = Run(problem)
        self._propose, self._evaluate, self._verify, self._key = propose, evaluate, verify, key
        self._seen: set[Hashable] = set()

    def expand(self, parents: list[ThoughtPath], most: int | None = None) -> list[ThoughtPath]:
        """The parents' new children, in order. It stops at a solution, even one proposed after the first `most`."""
        run = self.run
        children: list[ThoughtPath] = []
        with closing(each(self._thoughts_after, parents)) as proposals:
            for parent, thoughts in zip(parents, proposals, strict=True):
                if parent and thoughts is not None:
                    run.candidates[parent].expanded = True
                for thought in thoughts or ():
                    path = (*parent, thought)
                    if self._verify and self._verify(run.problem, path):
                        run.candidates[path] = Candidate(fate="solution")
                        run.outputs = [path]
                        return []
                    state = (len(path), self._key(run.problem, path)) if self._key else path
                    if state not in self._seen and len(children) != most:
                        self._seen.add(state)
                        run.candidates[path] = Candidate()
                        children.append(path)
        return children

    def judge(self, paths: list[ThoughtPath]) -> list[float]:
        given = self._evaluate(self.run.problem, list(paths))
        try:
            values = [float(value) for value in given]
        except (TypeError, ValueError):
            values = []
        if len(values) != len(paths) or not all(map(math.isfinite, values)):
            raise ValueError(
                f"evaluate must return one finite number for each of {len(paths)} paths, not {given!r:.80}."
            )
        for path, value in zip(paths, values, strict=True):
            self.run.candidates[path].value = value
            self.run.candidates[path].fate = "dropped"
        return values

    def _thoughts_after(self, path: ThoughtPath) -> list[str]:
        given = self._propose(self.run.problem, path)
        thoughts = None if given is None or isinstance(given, str) else list(given)
        if thoughts is None or not all(isinstance(thought, str) for thought in thoughts):
            raise TypeError(f"propose must return a list of texts, not {given!r:.80}.")
        return thoughts


@contextmanager
def guarded(run: Run[ProblemT], concurrency: int) -> Iterator[Run[ProblemT]]:
    """Run a search's calls so that whatever stops it carries the run."""
    checks.whole_number(concurrency, "concurrency")
    try:
        with calling(run, concurrency):
            yield run
    except KeyboardInterrupt as interrupt:
        interrupt.run, run.stopped_by = run, interrupt  # type: ignore[attr-defined]
        raise
    except Exception as error:
        stopped = SearchStopped(f"The search stopped after {len(run.candidates)} thoughts: {error}")
        stopped.run, run.stopped_by = run, error
        raise stopped from error
    finally:
        run.ended = time.time()


def _draw(values: list[float], count: int, random: np.random.Generator) -> list[int]:
    """Indices drawn in proportion to value, without replacement. Zeros come last, uniformly."""
    if min(values, default=0) < 0:
        raise ValueError(f"select='sample' needs values from 0 up, not {min(values)}. Shift them, or use 'greedy'.")
    # Each candidate arrives after an exponential time whose rate is its value.
    waits = random.exponential(size=len(values))
    with np.errstate(divide="ignore"):
        arrivals = np.log(waits) - np.log(values)
    return [int(index) for index in np.lexsort((waits, arrivals))[:count]]
