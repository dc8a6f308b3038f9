"""What `treequest improve` says while it runs and at its end, and the files that it leaves."""

import json
import math
import os
import shlex
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from treequest.atomic import write_atomically
from treequest.improve import Setup, make_patch
from treequest.improve.metrics import FailingTests, Metric, show
from treequest.run import SearchResult
from treequest.state import SearchState, Trial
from treequest.state.entries import ROOT
from treequest.words import counted, finite, printable

_STOPS = {
    "budget": "The budget of calls is used up; the same command with a higher --budget goes on.",
    "max_cost": "The money is used up; the same command with a higher --max-cost goes on.",
    "max_seconds": "The time is up; the same command goes on.",
    "target": "The target is reached.",
    "interrupted": "It was interrupted; the same command goes on.",
    "error": "An error stopped it; the same command goes on.",
}


def progress_line(setup: Setup, state: SearchState[Any], trial: Trial[Any], budget: int | None) -> str:
    metric, start, best = setup.evaluator.metric, state.score_of(ROOT), state.best_score
    if trial.score is None:
        reason = (trial.error or "").removeprefix("FailedCall: ").partition("\n")[0][:100]
        outcome = "failed: " + printable(reason)
    else:
        outcome = _score(metric, trial.score)
    gain = f" ({_change(start, best)})" if best != start and math.isfinite(start) else ""
    calls = f"{state.asked - len(state.running)}" + (f"/{budget}" if budget else "")
    return (
        f"call {calls} | best {metric.name} {_score(metric, best)}{gain} | {_cost(state)} | {trial.action}: {outcome}"
    )


class FinalReport:
    def __init__(self, setup: Setup, result: SearchResult[Any], folder: Path) -> None:
        self._setup = setup
        self._result = result
        self._folder = folder
        self._metric = setup.evaluator.metric

    @cached_property
    def patch(self) -> str:
        if not math.isfinite(self._result.best_score):
            return ""
        return make_patch(self._setup.original, self._result.best_state, self._setup.project.patch_prefix)

    @property
    def _is_exact(self) -> bool:
        return self._result.gain_interval == (self._result.gain, self._result.gain) and bool(self.patch)

    @property
    def fails_holdout(self) -> bool:
        """Whether the winner is rejected there, or fails more tests. A worse score may only be noise."""
        holdout, score, gain = self._setup.holdout_evaluator, self._result.holdout_score, self._result.holdout_gain
        if holdout is None or score is None:
            return False
        return not math.isfinite(score) or (isinstance(holdout.metric, FailingTests) and (gain or 0) < 0)

    def write(self) -> None:
        from treequest.vis import render  # It would delay the first call.

        result, interval = self._result, self._result.gain_interval
        figures = {
            "start_score": finite(self._result.state.start_score),
            "best_score": finite(result.best_score),
            "gain": finite(result.gain),
            "gain_interval": interval and list(map(finite, interval)),
            "holdout_score": finite(result.holdout_score),
            "holdout_gain": finite(result.holdout_gain),
            "calls": result.calls,
            "cost": result.cost,
            "cost_unit": _cost_unit(result.state),
            "stop_reason": result.stop_reason,
        }
        write_atomically(self._folder / "best.patch", self.patch.encode("utf-8", "surrogateescape"))
        write_atomically(self._folder / "result.json", (json.dumps(figures, indent=2) + "\n").encode())
        render(result, self._folder / "search.html")

    def summary(self, is_applied: bool) -> str:
        result = self._result
        lines = ["", *(self._gain() if self.patch else self._no_gain())]
        spent = counted(result.calls, "call") + f" ({result.failures} failed)" * bool(result.failures)
        agents = ", and whatever the agents spent" if self._setup.agent and self._setup.model else ""
        lines.append(f"It took {spent}: {_cost(result.state)}{agents}. {_STOPS[result.stop_reason]}")
        lines.append(f"Every attempt is in {self._folder / 'search.html'}")
        if self.patch:
            patch, top = self._folder / "best.patch", self._setup.project.repository or Path.cwd()
            # In a subfolder, git silently skips the files outside it.
            where = (
                ["apply", str(patch)]
                if top == Path.cwd()
                else ["-C", os.path.relpath(top), "apply", str(patch.resolve())]
            )
            command = shlex.join(["git", *where])
            lines.append(
                f"Your files now hold it. To undo: {command} -R" if is_applied else f"Read the patch, then: {command}"
            )
        return "\n".join(lines)

    def _gain(self) -> Iterator[str]:
        result, metric, start = self._result, self._metric, self._result.state.start_score
        after = _score(metric, result.best_score)
        if math.isfinite(start):
            change = _change(start, result.best_score)
            yield f"Improved: {metric.name} went from {_score(metric, start)} to {after}, {change}."
        else:
            yield f"Improved: the original failed with no score, and now {metric.name} = {after}."
        if self._setup.is_about_passing:
            yield "The command still fails." if result.best_score else "The command passes now."
        if self._is_exact:
            yield "The scores were the same each time that they were taken."
        elif result.gain is not None and result.gain_interval and math.isfinite(result.gain):
            gain, low, high = (show(metric, float(f"{value:.3g}")) for value in (result.gain, *result.gain_interval))
            yield f"Fresh runs of both confirm a gain of {gain}, with a 95% interval from {low} to {high}."
        elif math.isfinite(start):
            yield "It stopped before fresh runs could confirm that, so the figures are estimates."
        if holdout := self._setup.holdout_evaluator:
            yield self._holdout(holdout.metric, holdout.original_score)

    def _holdout(self, metric: Metric, original: float | None) -> str:
        score = self._result.holdout_score
        if score is None:
            return "--holdout was not run on it, so --apply does not apply it. The same command tries again."
        if self.fails_holdout:
            return "But it FAILS --holdout, so it probably fits only what --run tries. --apply does not apply it."
        score = abs(score) if isinstance(metric, FailingTests) else score
        warning = " That is worse: the gain may not carry over." * ((self._result.holdout_gain or 0) < 0)
        before = _score(metric, math.inf if original is None else original)
        return f"On --holdout, {metric.name} went from {before} to {_score(metric, score)}.{warning}"

    def _no_gain(self) -> Iterator[str]:
        start = self._result.state.start_score
        stays = f": {self._metric.name} stays at {_score(self._metric, start)}" if math.isfinite(start) else ""
        yield f"No gain was confirmed{stays}. The patch is empty."


def _score(metric: Metric, score: float) -> str:
    return show(metric, score) if math.isfinite(score) else "rejected"


def _change(start: float, best: float) -> str:
    direction = "lower" if best < start else "higher"
    if start <= 0 or best < 0:
        return f"{abs(best - start):.3g} {direction}"
    if best and (ratio := max(start / best, best / start)) >= 2:
        return f"{ratio:,.{int(ratio < 20)}f} times {direction}"
    return f"{100 * abs(best - start) / start:.3g}% {direction}"


def _cost_unit(state: SearchState[Any]) -> str | None:
    return {"money": "dollars", "tokens": "tokens"}.get(state.ledger.header.labels.get("cost_unit") or "")


def _cost(state: SearchState[Any]) -> str:
    if _cost_unit(state) == "dollars":
        return f"${state.cost:,.{4 if 0 < state.cost < 0.1 else 2}f}"
    return f"{state.cost:,.0f} tokens" if _cost_unit(state) else "cost unknown"
