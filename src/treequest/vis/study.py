"""A study at one moment: how each problem stands, each action's totals, and what the calls have bought so far."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from treequest.common.wording import amount, counted, finite
from treequest.vis.answers import StateFormatter
from treequest.vis.scale import score_format
from treequest.vis.scores import ResultSnapshot, Scores
from treequest.vis.sources import Searches
from treequest.vis.totals import ActionTotals, action_totals

_CURVE_POINTS = 600
_STATUSES = {"target": "solved", "error": "failed", "interrupted": "interrupted"}


class StudySnapshot:
    def __init__(
        self, searches: Searches, state_formatter: StateFormatter | None = None, notes: dict[str, Any] | None = None
    ) -> None:
        self.searches, self.state_formatter, self.annotations = searches, state_formatter, notes or {}
        self.problems = {name: searches.scores(name) for name in searches.states}
        self.results = [problem.result for problem in self.problems.values()]
        self.target = searches.run.limits.get("target") if searches.run else None
        self.solved = [result for result in self.results if result.stop_reason == "target"]
        self.has_target = bool(self.solved) or self.target is not None
        self.cost = sum(result.cost for result in self.results)
        self.minimize = all(result.minimize for result in self.results)
        self._best_scores = [result.best_score for result in self.results if result.best_score is not None]
        self.score_format = score_format(self._best_scores, self.minimize)

    def status_of(self, problem: Scores) -> str:
        if problem.state.running:
            return "unfinished" if self.searches.is_stopped else "running"
        if reason := problem.result.stop_reason:
            return _STATUSES.get(reason, "unsolved" if self.has_target else "finished")
        return "waiting" if self.searches.is_live else "unfinished"

    def holdout_fault(self, result: ResultSnapshot) -> str | None:
        """Why the holdout does not bear a problem's answer out, if it does not."""
        if result.holdout_score is None:
            return "rejected" if result.holdout_rejected else "failed" if result.holdout_error else None
        if result.stop_reason == "target" and self.target is not None:
            is_short = result.holdout_score > self.target if result.minimize else result.holdout_score < self.target
            return "misses the target" if is_short else None
        return "worse than the start" if (result.holdout_gain or 0.0) < 0 else None

    def actions(self) -> dict[str, ActionTotals]:
        totals = action_totals(self.problems.values())
        for problem in self.problems.values():
            if (action := found_by(problem)) and (problem.result.stop_reason == "target" or not self.has_target):
                totals[action].wins += 1
        return dict(sorted(totals.items(), key=lambda item: -item[1].calls))

    def summary(self) -> str:
        results, left_out = self.results, len(self.searches.left_out)
        failed, failures = sum(it.stop_reason == "error" for it in results), sum(it.failures for it in results)
        holdouts = [it.holdout_score for it in results if it.holdout_score is not None]
        faults = Counter(map(self.holdout_fault, results))
        held = sum(it.holdout_score is not None and not self.holdout_fault(it) for it in self.solved)
        has_holdout = holdouts or faults["rejected"] or faults["failed"]
        parts = [
            counted(len(results), "problem") + f", {left_out:,} from earlier runs" * bool(left_out),
            self.target is not None and f"target {amount(self.target, 9)}",
            self.has_target and f"{len(self.solved):,} solved",
            self.solved and has_holdout and self.target is not None and f"{held:,} solved on the holdout too",
            failed and f"{failed:,} failed",
            self._mean("best score", self._best_scores),
            self._mean("holdout score", holdouts),
            faults["rejected"] and f"{faults['rejected']:,} rejected by the holdout",
            faults["failed"] and f"the holdout failed on {faults['failed']:,}",
            self.minimize and "lower is better",
            counted(sum(result.calls for result in results), "call") + f", {failures:,} failed" * bool(failures),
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
        steps = np.array([(0.0,) * 6, *(step for problem in self.problems.values() for step in _steps(problem))])
        with np.errstate(all="ignore"):  # there is no mean before the first score
            totals = np.cumsum(steps[np.argsort(steps[:, 0], kind="stable")], axis=0)
            moments = np.unique(np.linspace(0, len(totals) - 1, _CURVE_POINTS).round().astype(int))
            _, calls, cost, score, scored, solved = totals[moments].T
            mean = np.where(scored >= scored[-1] / 10, score / scored, np.nan)  # that of the first few says little
        columns = {"calls": calls, "cost": cost, "solved": solved, "mean": mean}
        return {name: list(map(finite, column.tolist())) for name, column in columns.items()}


def found_by(problem: Scores) -> str | None:
    """The action that gave its best answer."""
    best = problem.result.best_node
    return None if best is None else problem.state.ledger.action[best] or "(the start)"


def _steps(problem: Scores) -> Iterator[tuple[float, ...]]:
    """Each event's time, and what it adds to the calls, the cost, the best scores, their number and those solved."""
    state, result = problem.state, problem.result
    for record in problem.records:
        yield record.completed or record.created, problem.is_call(record), record.cost, 0, 0, 0
    for evaluation in problem.evaluations:
        yield evaluation.completed, 0, evaluation.cost, 0, 0, 0
    # The start is there from the outset.
    times = [0.0, *(record.completed or record.created for record in state.ledger.record[: state.size])]
    best = None
    for time, score in zip(times, problem.values, strict=True):
        if score is not None and (best is None or (score < best if result.minimize else score > best)):
            yield time, 0, 0, score - (best or 0.0), best is None, 0
            best = score
    if state.conclusion and result.best_node is not None:  # what was returned need not have led
        yield state.conclusion.completed, 0, 0, (result.best_score or 0.0) - (best or 0.0), 0, 0
        yield times[result.best_node + 1], 0, 0, 0, 0, result.stop_reason == "target"
