"""Scores an answer by running the user's commands on it, and first makes sure that they can be trusted to."""

import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from threading import RLock

from treequest.improve.commands import Command
from treequest.improve.metrics import (
    Bound,
    FailingTests,
    Metric,
    Printed,
    forgeries,
    require_all_tests,
    require_success,
    show,
)
from treequest.improve.output import ScoreError, output_of, shorten
from treequest.improve.project import Files
from treequest.improve.scope import Scope
from treequest.improve.workspaces import Workspace, Workspaces
from treequest.programs.command import CommandResult
from treequest.programs.sandbox import DIES_FIRST
from treequest.types import Rejected

FIRST_TIMEOUT = 3600.0
_FEEDBACK_LENGTH = 2000
_BROKEN = "\udcff\0 )]} treequest broke this file, to see that the command notices\n"
# A program holds back what it prints to a pipe, and a score would then seem to come before the progress.
_UNBUFFERED = "export PYTHONUNBUFFERED=1 ASAN_OPTIONS=verify_asan_link_order=0:$ASAN_OPTIONS"

Judged = tuple[float, str] | Rejected


@dataclass(frozen=True)
class _Execution:
    results: list[CommandResult]
    """One for each command, up to the first that failed."""
    overwritten: set[str]
    written: set[str]
    """Files, and the ignored folders around any."""


@dataclass(eq=False)
class CommandEvaluator:
    """The last of `commands` gives the score, and any before it must pass.

    They are run on the original when `metric` is first needed, which raises ValueError if they cannot score it.
    """

    workspaces: Workspaces
    scope: Scope
    commands: Sequence[Command]
    metric_for: Callable[[CommandResult], Metric]
    score_name: str | None
    bounds: Sequence[Bound]
    timeout: float | None
    task: str
    """Changes with the commands and with the project's other files."""

    def __post_init__(self) -> None:
        self._timeouts = [self.timeout or FIRST_TIMEOUT] * len(self.commands)
        self._forgeries = lru_cache(4 * len(self.scope.original))(forgeries)
        self._preparing = RLock()
        self._metric: Metric | None = None
        self._unused: list[Judged] = []
        self._latest_original: CommandResult

    @property
    def metric(self) -> Metric:
        with self._preparing:
            return self._metric or self._run_original()

    @cached_property
    def passes_already(self) -> bool:
        return isinstance(self.metric, FailingTests) and not self._baseline.results[-1].returncode

    @property
    def first_output(self) -> str:
        return output_of(self._baseline.results[-1])

    def __call__(self, files: Files) -> Judged:
        metric, original = self.metric, self.scope.original
        if files == original and self._unused:
            return self._unused.pop()
        if fault := self.scope.fault(files):
            return Rejected(fault)
        name = None if isinstance(metric, Printed) and metric.may_repeat else self.score_name
        for path, text in files.items():
            before, now = self._forgeries(original.get(path, ""), name), self._forgeries(text, name)
            if len(now) > len(before):
                line = next((line for line in now if line not in before), now[-1])
                return Rejected(f"{path} may not print the score or end the program early, as in: {line[:200]}")
        for _ in range(2):  # one slow start is no proof
            execution = self._execute(files)
            judged, result = self._judge(execution), execution.results[-1]
            if isinstance(judged, Rejected) or not isinstance(metric, Printed):
                return judged
            self._latest_original = result if files == original else self._latest_original
            if not metric.is_unseen_gain(result, self._latest_original):
                return judged
        return Rejected(
            f"It printed a lower {metric.name}, but by the clock outside it took "
            f"{result.seconds:.3g} s, and the original {self._latest_original.seconds:.3g} s. That is no gain."
        )

    def require_sensitivity(self) -> None:
        """Break the files, and see that it matters. An editable install may be scoring the user's own every time."""
        broken, metric = dict.fromkeys(self.scope.original, _BROKEN), self.metric
        with self.workspaces.holding(broken) as workspace:
            for command, timeout in zip(self.commands, self._timeouts, strict=True):
                workspace.mark_unread(broken)
                result = self._run(workspace, command, timeout)
                # A check that builds has failed to, so the last command may be running what an earlier build left.
                if command is not self.commands[-1] and result.returncode and self._baseline.overwritten:
                    return
            if workspace.has_read(broken) or self._differs(result, metric):
                return
            # As a file's size does, which needs no reading. Noise would not come out the same twice.
            if isinstance(metric, Printed) and not metric.seconds_each and metric.score(result) != metric.first.value:
                again = self._run(workspace, command, timeout)
                if self._differs(again, metric) or metric.score(again) == metric.score(result):
                    return
        raise ValueError(
            f"{self.commands[-1].flag} did not notice when {', '.join(list(broken)[:5])} was broken in a copy of the "
            "project, so it would give every answer the original's score. Name the files that it uses. If it reaches "
            "them by an absolute path or an installed package, make it use those in its working folder, as with "
            "PYTHONPATH=src."
        )

    def _run_original(self) -> Metric:
        self._baseline = baseline = self._execute(self.scope.original)
        self._latest_original = last = baseline.results[-1]
        try:
            self._require_end(baseline)
            if last.returncode in (126, 127):  # the shell found nothing to run
                require_success(last)
            metric = self.metric_for(last)
            for bound in () if last.returncode else self.bounds:
                bound.fault(_all_output(baseline))
        except ScoreError as error:
            command, output = self.commands[len(baseline.results) - 1], output_of(last)
            advice = self.workspaces.advice(output, command.flag == "--holdout") if last.returncode else ""
            raise ValueError(
                f"{command.flag} does not work on your own files. {error}\n$ {self.workspaces.mask(command.text)}\n"
                f"{shorten(output, _FEEDBACK_LENGTH)}\n{advice}".rstrip()
            ) from None
        if self.timeout is None:
            # Tests that fail may do so much sooner than they pass.
            least = 60 if last.returncode else 5
            self._timeouts = [least + 5 * result.seconds for result in baseline.results]
        self._metric = metric
        # The first look at the start need not run a slow command again. A holdout's time is taken beside the winner's.
        is_stale = self.commands[-1].flag == "--holdout" and (
            metric.unit == "s" or getattr(metric, "seconds_each", None)
        )
        self._unused = [] if is_stale else [self._judge(baseline)]
        return metric

    def _differs(self, result: CommandResult, metric: Metric) -> bool:
        """By more than noise could explain."""
        before = self._baseline.results[-1]
        if result.returncode != before.returncode:
            return True
        if isinstance(metric, FailingTests):
            return len({re.sub(r"[\d.]+", "", output_of(one)) for one in (before, result)}) > 1
        try:
            metric.score(result)
        except ScoreError:
            return True
        return False

    def _run(self, workspace: Workspace, command: Command, timeout: float) -> CommandResult:
        if command.flag == "--holdout":
            workspace.reveal()
        # These are words of bash's, which Debian's sh lacks.
        shell = ["bash" if {"time", "source"} & {*command.words} and shutil.which("bash") else "/bin/sh", "-c"]
        prelude = f"exec 2>&1; {DIES_FIRST}"
        if self.score_name and command is self.commands[-1]:
            shell, prelude = ["stdbuf", "-oL"] * bool(shutil.which("stdbuf")) + shell, f"{prelude}; {_UNBUFFERED}"
        return workspace.run([*shell, f"{prelude}; {command.text}"], timeout)

    def _execute(self, files: Files) -> _Execution:
        results, snapshot = [], self.workspaces.snapshot
        with self.workspaces.holding(files) as workspace:
            for command, timeout in zip(self.commands, self._timeouts, strict=True):
                results.append(self._run(workspace, command, timeout))
                if results[-1].returncode:
                    break
            written = workspace.written()
        overwritten = {snapshot.owner(path) for path in written if snapshot.is_overwritten(path)}
        return _Execution(results=results, overwritten=overwritten, written=set(map(snapshot.owner, written)))

    def _require_end(self, execution: _Execution) -> None:
        last = len(execution.results) - 1
        if execution.results[last].timed_out:
            raise ScoreError(f"It did not end within {self._timeouts[last]:.3g} seconds, the --timeout.")
        if last + 1 < len(self.commands):
            require_success(execution.results[last])

    def _judge(self, execution: _Execution) -> Judged:
        overwritten, metric = sorted(execution.overwritten - self._baseline.written), self.metric
        if self._baseline.results[-1].returncode:  # The original may have failed before it had built everything.
            overwritten = [owner for owner in overwritten if not self.workspaces.snapshot.may_be_built(owner)]
        if overwritten:
            return Rejected(f"When it ran, it wrote to {', '.join(overwritten[:5])}, which is not allowed.")
        position = len(execution.results) - 1
        try:
            self._require_end(execution)
            for position, result in enumerate(execution.results):
                require_all_tests(result, self._baseline.results[position])
            score = metric.score(execution.results[position])
            for bound in () if execution.results[position].returncode else self.bounds:
                if fault := bound.fault(_all_output(execution)):
                    raise ScoreError(fault)
        except ScoreError as error:
            output = shorten(output_of(execution.results[position]), _FEEDBACK_LENGTH)
            return Rejected(f"$ {self.workspaces.mask(self.commands[position].text)}\n{output}\n{error}")
        output = shorten(output_of(execution.results[position]), _FEEDBACK_LENGTH)
        return score, f"{metric.name} = {show(score, metric.unit)}\n{output}"


def _all_output(execution: _Execution) -> str:
    return "\n".join(map(output_of, execution.results))
