"""What `treequest improve` says while it runs and at its end, and the files that it leaves."""

import json
import math
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from treequest.common.atomic_write import write_atomically
from treequest.common.wording import counted, finite, printable, visible_lines
from treequest.improve import Setup, make_patch
from treequest.improve.folder import OutputFolder, score_label
from treequest.improve.metrics import FailingTests, show
from treequest.improve.project import Files
from treequest.run import SearchResult
from treequest.scoring.conclusion import describe
from treequest.state import Record, SearchState, Trial
from treequest.state.entries import ROOT

STOPS = {
    "budget": "The budget of calls is used up; the same command with a higher --budget goes on.",
    "max_cost": "The money is used up; the same command with a higher --max-cost goes on.",
    "max_seconds": "The time is up; the same command goes on.",
    "target": "The target is reached; the same command with a further --target goes on.",
    "interrupted": "It was interrupted; the same command goes on.",
    "error": "An error stopped it; the same command goes on.",
}


def progress_line(state: SearchState[Any], trial: Trial[Any], budget: int | None) -> str:
    (name, unit), start, best = _label(state), state.score_of(ROOT), state.best_score
    if trial.score is None:
        outcome = "failed: " + printable(_reason(trial.error or "")[:100])
    else:
        outcome = _score(trial.score, unit)
    gain = f" ({_change(start, best)})" if best != start and math.isfinite(start) else ""
    calls = f"{state.asked - len(state.running)}" + (f"/{budget}" if budget else "")
    return f"call {calls} | best {name} {_score(best, unit)}{gain} | {_cost(state)} | {trial.action}: {outcome}"


class FinalReport:
    """`patch` is what `--apply` writes. Any other leader is in `unconfirmed`, for the reason in `doubt`."""

    def __init__(self, setup: Setup, result: SearchResult[Any], folder: OutputFolder) -> None:
        self._setup, self._result, self._folder = setup, result, folder.path
        self._name, self._unit = _label(result.state)
        self._made_calls = folder.latest is None or result.calls > folder.latest.asked
        self._goal = setup.goal if self._made_calls or folder.last_goal is ... else folder.last_goal
        self.is_for_another_goal = self._goal != setup.goal
        leader, changes = result.leader, ""
        if leader is not None and math.isfinite(leader.score):
            changes = make_patch(setup.original, leader.state, setup.project.patch_prefix)
        self.doubt = self._why_not_to_apply() if changes else None
        self.patch, self.unconfirmed = ("", changes) if self.doubt else (changes, "")

    def _why_not_to_apply(self) -> str | None:
        result, score = self._result, self._result.holdout_score
        if result.leader_interval is None:
            return "it was not run again beside the original"
        if result.leader_interval[0] <= 0:
            return "its gain could be chance"
        if (
            self._setup.is_about_passing
            and result.leader
            and result.leader.score
            and math.isinf(result.state.start_score)
        ):
            return "it still fails, and may have broken tests that the original never reached"
        if self._setup.holdout is None:
            return None
        if score is None or result.holdout_gain is None:
            return "--holdout could not be run on it; the same command tries again"
        if not math.isfinite(score) or (score and self._holdout_label()[0] == FailingTests.name):
            return "it FAILS --holdout, so it probably fits only what --run tries"
        return None if result.confirmed else "it is worse than the original on --holdout"

    def write(self) -> None:
        result, interval = self._result, self._result.gain_interval
        figures = {
            "confirmed": bool(self.patch),
            "unconfirmed_because": self.doubt,
            "start_score": finite(result.state.start_score),
            "best_score": finite(result.best_score),
            "gain": finite(result.gain),
            "gain_interval": interval and list(map(finite, interval)),
            "holdout_score": finite(result.holdout_score),
            "holdout_gain": finite(result.holdout_gain),
            "calls": result.calls,
            "cost": result.cost,
            "cost_unit": _cost_unit(result.state),
            "stop_reason": result.stop_reason,
            "goal": self._goal,
        }
        best, patch = self._folder / "best.patch", self.patch.encode("utf-8", "surrogateescape")
        if best.exists() and best.read_bytes() not in (b"", patch):
            best.replace(self._folder / "previous.patch")
        write_atomically(best, patch)
        if self.unconfirmed:
            write_atomically(self._folder / "unconfirmed.patch", self.unconfirmed.encode("utf-8", "surrogateescape"))
        else:
            (self._folder / "unconfirmed.patch").unlink(missing_ok=True)
        write_atomically(self._folder / "result.json", (json.dumps(figures, indent=2) + "\n").encode())
        self._write_page()

    def _write_page(self) -> None:
        from treequest.vis import build_snapshot, render  # It would delay the first call.

        setup, files, settings = self._setup, list(self._setup.original), self._setup.shown_settings
        snapshot = build_snapshot(self._result, annotations={"Files": "\n".join(files), **settings})
        snapshot.score_unit, snapshot.cost_unit = self._unit, _cost_unit(self._result.state) or ""
        title = f"Improving {', '.join(files[:3])}" + f" and {len(files) - 3} more" * (len(files) > 3)
        score = self._name + f" in {self._unit}" * bool(self._unit)
        subtitle = f"The score is {score}, from `{settings['--run']}`."
        subtitle += " What an agent spends is unknown, and is not counted." if setup.agent else ""
        subtitle += f" The leader is not in best.patch, because {self.doubt}." if self.doubt else ""
        render(snapshot, self._folder / "search.html", title=title, subtitle=subtitle)

    def summary(self, is_applied: bool) -> str:
        result, stop = self._result, STOPS[self._result.stop_reason]
        if self.is_for_another_goal:
            return (
                f"\nNo call was made for this --goal, as the search in {self._folder} had ended. {stop} "
                "Its patch was made for the earlier goal, and is not applied."
            )
        lines = ["", *(self._gain() if self.patch else self._no_gain()), *self._holdout()]
        spent = counted(result.calls, "call") + f" ({result.failures} failed)" * bool(result.failures)
        agents = ", and whatever the agents spent" if self._setup.agent and self._setup.model else ""
        lines.append(
            f"It took {spent}{', none in this run' * (not self._made_calls)}: {_cost(result.state)}{agents}. {stop}"
        )
        lines.append(f"Every attempt is in {self._folder / 'search.html'}")
        if self.patch:
            patch, top = self._folder / "best.patch", self._setup.project.repository or Path.cwd()
            # In a subfolder, git silently skips the files outside it.
            where = [] if top == Path.cwd() else ["-C", os.path.relpath(top)]
            command = shlex.join(["git", *where, "apply", str(patch.resolve() if where else patch)])
            lines.append(
                f"Your files now hold it. To undo: {command} -R" if is_applied else f"Read the patch, then: {command}"
            )
        return visible_lines("\n".join(lines))

    def _gain(self) -> Iterator[str]:
        result, name, start = self._result, self._name, self._result.state.start_score
        after = _score(result.best_score, self._unit)
        if math.isfinite(start):
            change = _change(start, result.best_score)
            yield f"Improved on this benchmark: {name} went from {_score(start, self._unit)} to {after}, {change}."
        else:
            yield f"Improved: the original failed or broke a bound, and now {name} = {after}."
        if self._setup.is_about_passing:
            yield "The command still fails." if result.best_score else "The command passes now."
        yield describe(result.state.conclusion)

    def _no_gain(self) -> Iterator[str]:
        state = self._result.state
        if self.doubt:
            yield f"No gain was confirmed, so best.patch is empty. {describe(state.conclusion)}"
            yield f"The leader is in {self._folder / 'unconfirmed.patch'}, because {self.doubt}."
            return
        stays = f": {self._name} stays at {_score(state.start_score, self._unit)}" * math.isfinite(state.start_score)
        yield f"No gain was confirmed{stays}. The patch is empty."
        reasons: dict[str, list[str]] = {}
        for record in state.latest_records():
            reason = _why_no_gain(record, self._setup.original)
            reasons.setdefault(re.sub(r"[\d.]+", "", reason), []).append(reason)
        if commonest := max(reasons.values(), key=len, default=None):
            yield f"In {len(commonest)} of {counted(sum(map(len, reasons.values())), 'attempt')}: {commonest[-1][:300]}"

    def _holdout(self) -> Iterator[str]:
        score, gain, (name, unit) = self._result.holdout_score, self._result.holdout_gain, self._holdout_label()
        if score is not None and gain is not None and math.isfinite(score + gain) and (self.patch or self.doubt):
            before = score + (-gain if self._setup.maximize else gain)
            before, score = (abs(one) if name == FailingTests.name else one for one in (before, score))
            if self._result.state.best_node != ROOT:
                yield f"On --holdout, {name} went from {_score(before, unit)} to {_score(score, unit)}."

    def _holdout_label(self) -> tuple[str, str]:
        evaluations = self._result.state.ledger.evaluations.get(self._result.state.best_node, [])
        return _first_label(one.feedback for one in reversed(evaluations) if one.purpose == "holdout")


def _label(state: SearchState[Any]) -> tuple[str, str]:
    return _first_label(map(state.feedback_of, (ROOT, state.ledger.best[state.length])))


def _first_label(feedbacks: Iterable[str | None]) -> tuple[str, str]:
    return next(((name, unit) for name, unit in map(score_label, feedbacks) if name), ("score", ""))


def _why_no_gain(record: Record, original: Files) -> str:
    if record.score is None:
        return _reason(record.error or "It was cut off.")
    if math.isinf(record.score):
        lines = (record.feedback or "").split("\n")
        return f"`{lines[0][2:]}`: {lines[-1]}" if lines[0].startswith("$ ") else lines[-1]
    return "The edit changed nothing." if record.payload == original else "The edit worked, and scored no better."


def _reason(error: str) -> str:
    return error.removeprefix("FailedCall: ").partition("\n")[0]


def _score(score: float, unit: str) -> str:
    return show(score, unit) if math.isfinite(score) else "rejected"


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
