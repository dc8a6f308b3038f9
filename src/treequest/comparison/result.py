"""What `compare` returns."""

import math
import os
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import get_args

from treequest.common import checks
from treequest.common.wording import amount, counted
from treequest.comparison import curves
from treequest.comparison.bootstrap import Measurement
from treequest.comparison.curves import Curve, Spending
from treequest.comparison.plot import plot
from treequest.comparison.timeline import Timeline, curve_of
from treequest.run.options import Options
from treequest.run.result import Study
from treequest.types import StateT

FEW_PROBLEMS = 10  # with fewer, resampling misses too much of what other problems might do


class Comparison(Mapping[str, Study[StateT]]):
    """Each algorithm's `Study` by name. Printed, it is a table.

    Scores are means over the problems, and the holdout's where a problem has one. Intervals are 95%.
    """

    def __init__(
        self, studies: Mapping[str, Study[StateT]], baseline: str, with_holdout: Collection[str], options: Options
    ) -> None:
        self.baseline = baseline if baseline in studies else next(iter(studies))  # it may not have had its turn
        self._studies = dict(studies)
        self._with_holdout = with_holdout
        self._target, self._max_cost = options.target, options.max_cost
        self._problems = studies[self.baseline]
        self._minimize = next(iter(self._problems.values())).state.ledger.header.minimize

    def __getitem__(self, name: str) -> Study[StateT]:
        return self._studies[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._studies)

    def __len__(self) -> int:
        return len(self._studies)

    @property
    def calls(self) -> int:
        """Of all the algorithms together."""
        return sum(study.calls for study in self.values())

    @property
    def cost(self) -> float:
        """What all the algorithms were charged, the holdout's evaluations included."""
        return math.fsum(study.cost for study in self.values())

    @cached_property
    def curves(self) -> dict[str, Curve]:
        return {name: curve_of(each, self._unanswered, self._minimize) for name, each in self._timelines.items()}

    def score(self, name: str) -> Measurement:
        """The mean score of the answers that an algorithm returned."""
        return self._curve(name).final_score

    def difference(self, name: str, over: str | None = None) -> Measurement:
        """Its score less that of the algorithm `over`, by default the baseline."""
        return curves.difference(self._curve(name), self._curve(over or self.baseline))

    def saving(
        self, name: str, over: str | None = None, *, by: Spending = "calls", at: float | None = None
    ) -> Measurement:
        """How many times fewer "calls", or less "cost", it needs than `over` for the same score.

        That is the score of the one that ends lower. With `at`, both are stopped at that budget for each problem.
        """
        checks.one_of(by, "by", get_args(Spending))
        at = at if at in (None, math.inf) else checks.number(at, "at", positive=True)
        return curves.saving(self._curve(name), self._curve(over or self.baseline), by, at)

    def plot(self, path: str | os.PathLike[str]) -> Path:
        """Draw score against calls and against cost, as .png, .svg or .pdf. It needs the `plot` extra."""
        return plot(self.curves, self.baseline, self._measure, Path(path).expanduser())

    def __repr__(self) -> str:
        rows = [self._row(name) for name in self]
        columns = [[title, *(row[title] for row in rows)] for title in rows[0] if any(row[title] for row in rows)]
        padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
        return "\n".join([*("  ".join(line).rstrip() for line in zip(*padded, strict=True)), "", *self._notes()])

    def _curve(self, name: str) -> Curve:
        return self.curves[checks.one_of(name, "the algorithm's name", self)]

    @cached_property
    def _timelines(self) -> dict[str, list[Timeline]]:
        return {
            name: [Timeline(result.state, problem in self._with_holdout) for problem, result in study.items()]
            for name, study in self.items()
        }

    @cached_property
    def _unanswered(self) -> float:
        """The score of a problem with no answer: 0, or the worst of any answer if that is worse."""
        scores = [score for problems in self._timelines.values() for one in problems for score in one.scores()]
        return (max if self._minimize else min)([0.0, *scores])

    @property
    def _measure(self) -> str:
        return "holdout score" if len(self._with_holdout) == len(self._problems) else "score"

    def _row(self, name: str) -> dict[str, str]:
        """A column that is empty in every row is left out."""
        curve, problems, is_rival = self.curves[name], len(self._problems), name != self.baseline
        has_costs = any(each.cost[-1] for each in self.curves.values())
        return {
            "algorithm": name,
            self._measure: f"{self.score(name):.3g}",
            "at target": "" if self._target is None else f"{self._at_target(name, self._target)} of {problems}",
            "calls": f"{curve.calls[-1] * problems:,.0f}",
            "cost": amount(curve.cost[-1] * problems) if has_costs else "",
            "difference": f"{self.difference(name):+.2g}" if is_rival else "",
            "saving in calls": f"{self.saving(name):.2f}" if is_rival else "",
            "saving in cost": f"{self.saving(name, by='cost'):.2f}" if is_rival and has_costs else "",
            "cut short": reason if (reason := self[name].stop_reason) in ("interrupted", "error") else "",
        }

    def _at_target(self, name: str, target: float) -> int:
        finals = [one.final for one in self._timelines[name] if one.final is not None]
        return sum(score <= target if self._minimize else score >= target for score in finals)

    def _notes(self) -> Iterator[str]:
        problems = len(self._problems)
        yield (
            f"Means over {counted(problems, 'problem')}, with 95% intervals; "
            f"{'lower' if self._minimize else 'higher'} scores are better. "
            f"Differences and savings are over {self.baseline}."
        )
        if self.cost:
            limit = f", of max_cost={amount(self._max_cost)} for all" if self._max_cost < math.inf else ""
            yield f"Charged in all: {amount(self.cost)}{limit}."
        if 0 < len(self._with_holdout) < problems:
            yield f"Scores are the holdout's on {len(self._with_holdout):,} of the problems."
        if problems < FEW_PROBLEMS:
            yield f"With fewer than {FEW_PROBLEMS} problems the intervals are not to be trusted."
        for name, each in self._timelines.items():
            if count := sum(one.final is None for one in each):
                yield f"{name} has no accepted answer to {count:,} of them, which count as {self._unanswered:g}."
            if count := sum(len(one.unmarked) for one in each):
                yield (
                    f"{name}: the holdout failed on, or a limit kept it from, {count:,} of the answers that led. "
                    "The answer before counts in their place."
                )
            if errors := [result.error for result in self[name].values() if result.error]:
                yield f"{name} ended {len(errors):,} of them with an error. The first: {errors[0]}"
