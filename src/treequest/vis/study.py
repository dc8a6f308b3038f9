"""A study at one moment: a row for each problem, each action's totals, and what the calls have bought so far."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from treequest.state import Evaluation, SearchState
from treequest.vis.answers import AnswerTexts, StateFormatter
from treequest.vis.building import snapshot_of
from treequest.vis.numbers import score_format
from treequest.vis.scores import ResultSnapshot, Scores
from treequest.vis.snapshot import VisualizationSnapshot
from treequest.vis.sources import RunStatus, Searches
from treequest.vis.text import encodable
from treequest.vis.totals import ActionTotals, action_totals, merge_totals
from treequest.words import amount, counted, finite

_CURVE_POINTS = 600
_STATUSES = {"target": "solved", "error": "failed", "interrupted": "interrupted"}


class _Increment(NamedTuple):
    """What one event adds to a study's totals."""

    time: float
    calls: float = 0
    cost: float = 0
    score: float = 0  # to the sum of the problems' best scores
    scored: float = 0  # to the number of problems that have one
    solved: float = 0


class ProblemSummary:
    """All that a study needs of one problem, so that a watcher works it out again only for those that changed."""

    def __init__(self, state: SearchState[Any]) -> None:
        scores = Scores(state)
        self.result = scores.result()
        best = self.result.best_node
        self.best_action = None if best is None else encodable(state.ledger.action[best]) or "the start"
        self.actions = action_totals(state, scores)
        self.has_running = bool(state.running)
        self.increments = np.array(_increments(state, scores, self.result), dtype=float).reshape(
            -1, len(_Increment._fields)
        )

    def status(self, searches: Searches) -> str:
        if self.has_running:
            return "unfinished" if searches.is_abandoned else "running"
        if reason := self.result.stop_reason:
            return _STATUSES.get(reason, "ended")
        return "waiting" if searches.is_live else "unfinished"


@dataclass(frozen=True)
class StudySnapshot:
    searches: Searches
    problems: dict[str, ProblemSummary]
    state_formatter: StateFormatter | None = None
    annotations: dict[str, Any] = field(default_factory=dict)

    def trees(self, include_algo_metrics: bool) -> Iterator[VisualizationSnapshot]:
        """Each problem's snapshot, made only when it is its turn."""
        for name in self.problems:
            texts = AnswerTexts(self.state_formatter)
            yield snapshot_of(self.searches, name, texts, self.annotations, include_algo_metrics)

    @property
    def status(self) -> RunStatus | None:
        return self.searches.status()

    @property
    def results(self) -> list[ResultSnapshot]:
        return [problem.result for problem in self.problems.values()]

    @property
    def cost(self) -> float:
        return sum(result.cost for result in self.results)

    @property
    def solved(self) -> int | None:
        """How many reached the target; None if there seems to be no target."""
        solved = sum(result.stop_reason == "target" for result in self.results)
        return solved if solved or self.searches.limits.get("target") is not None else None

    @property
    def minimize(self) -> bool:
        return all(result.minimize for result in self.results)

    def best_scores(self) -> list[float]:
        return [result.best_score for result in self.results if result.best_score is not None]

    def score_format(self) -> str:
        return score_format(self.best_scores(), self.minimize)

    def actions(self) -> dict[str, ActionTotals]:
        totals = merge_totals(problem.actions for problem in self.problems.values())
        return dict(sorted(totals.items(), key=lambda item: -item[1].calls))

    def summary(self) -> str:
        results, solved = self.results, self.solved
        statuses = Counter(problem.status(self.searches) for problem in self.problems.values())
        failures = sum(result.failures for result in results)
        rejected = sum(result.holdout_rejected for result in results)
        parts = [
            counted(len(results), "problem"),
            solved is not None and f"{solved:,} solved",
            statuses["failed"] and f"{statuses['failed']:,} failed",
            self._mean("best score", self.best_scores()),
            self._mean("holdout score", [it.holdout_score for it in results if it.holdout_score is not None]),
            rejected and f"{rejected:,} rejected by the holdout",
            self.minimize and "lower is better",
            counted(sum(result.calls for result in results), "call") + (f", {failures:,} failed" if failures else ""),
            self.cost and f"cost {amount(self.cost)}",
        ]
        return " · ".join(str(part) for part in parts if part)

    def _mean(self, what: str, scores: list[float]) -> str | None:
        if not scores:
            return None
        mean = f"mean {what} {amount(sum(score / len(scores) for score in scores))}"
        return mean + (f" (of the {len(scores):,} with one)" if len(scores) < len(self.problems) else "")

    def curve(self) -> dict[str, list[float | None]]:
        """The calls, the cost, the problems solved and their mean best score, at moments from first to last."""
        increments = np.concatenate(
            [np.zeros((1, len(_Increment._fields))), *(it.increments for it in self.problems.values())]
        )
        with np.errstate(all="ignore"):  # there is no mean before the first score
            totals = np.cumsum(increments[np.argsort(increments[:, 0], kind="stable")], axis=0)
            moments = np.unique(np.linspace(0, len(totals) - 1, _CURVE_POINTS).round().astype(int))
            _, calls, cost, score, scored, solved = totals[moments].T
            mean = np.where(scored >= scored[-1] / 10, score / scored, np.nan)  # that of the first few says little
        columns = {"calls": calls, "cost": cost, "solved": solved, "mean": mean}
        return {name: list(map(finite, column.tolist())) for name, column in columns.items()}


def summarise_problems(searches: Searches, known: Mapping[str, ProblemSummary] = {}) -> dict[str, ProblemSummary]:
    """`known` has those that have not changed since they were summarised."""
    return {name: known.get(name) or ProblemSummary(state) for name, state in searches.states.items()}


def _increments(state: SearchState[Any], scores: Scores, result: ResultSnapshot) -> list[_Increment]:
    increments = [_Increment(it.completed or it.created, calls=1, cost=it.cost) for it in state.latest_records()]
    increments += [_Increment(it.completed, cost=it.cost) for it in state.entries() if type(it) is Evaluation]
    # The start is there from the outset.
    times = [0.0, *(record.completed or record.created for record in state.ledger.record[: state.size])]
    leaders = list(_leaders(zip(times, scores.values, strict=True), result.minimize))
    if state.conclusion and result.best_score is not None:  # what was returned need not have led
        leaders.append((state.conclusion.completed, result.best_score))
    before = None
    for time, score in leaders:
        increments.append(_Increment(time, score=score - (before or 0.0), scored=before is None))
        before = score
    if result.stop_reason == "target" and result.best_node is not None:
        increments.append(_Increment(times[result.best_node + 1], solved=1))
    return increments


def _leaders(scores: Iterable[tuple[float, float | None]], minimize: bool) -> Iterable[tuple[float, float]]:
    """Those of the (time, score) pairs that beat all before them."""
    best = None
    for time, score in scores:
        if score is not None and (best is None or (score < best if minimize else score > best)):
            best = score
            yield time, score
