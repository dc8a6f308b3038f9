"""Scores an answer by running the user's commands on it, and first makes sure that they can be trusted to."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from treequest.command import CommandResult
from treequest.improve.metrics import FailingTests, Metric, forgeries, require_all_tests, require_success, show
from treequest.improve.output import ScoreError, output_of, shorten
from treequest.improve.project import Files
from treequest.improve.workspaces import Workspaces
from treequest.types import Rejected

FIRST_TIMEOUT = 3600.0
_FEEDBACK_LENGTH = 2000
_BROKEN = "\udcff\0 )]} treequest broke this file, to see that the command notices\n"


@dataclass(frozen=True)
class Command:
    flag: str
    text: str


@dataclass(frozen=True)
class _Execution:
    results: list[CommandResult]
    """One for each command, up to the first that failed."""
    overwritten: set[str]


class CommandEvaluator:
    """The last of `commands` gives the score, and any before it must pass. Making one runs them on the original.

    Raises:
        ValueError: The commands cannot score the original.
    """

    def __init__(
        self,
        workspaces: Workspaces,
        original: Files,
        commands: list[Command],
        metric_for: Callable[[CommandResult], Metric],
        score_name: str | None,
        timeout: float | None,
    ) -> None:
        self._workspaces = workspaces
        self._original = original
        self.commands = commands
        self._forgeries = lru_cache(4 * len(original))(lambda text: forgeries(text, score_name))
        self._timeouts = [timeout or FIRST_TIMEOUT] * len(commands)
        self._baseline = self._execute(original)
        last = self._baseline.results[-1]
        try:
            self._require_end(self._baseline)
            if last.returncode in (126, 127):  # the shell found nothing to run
                require_success(last)
            self.metric = metric_for(last)
        except ScoreError as error:
            command = commands[len(self._baseline.results) - 1]
            raise ValueError(
                f"{command.flag} does not work on your own files. {error}\n$ {command.text}\n"
                f"{shorten(output_of(last), _FEEDBACK_LENGTH)}\n{workspaces.advice}"
            ) from None
        if timeout is None:
            # Tests that fail may do so much sooner than they pass.
            least = 60 if last.returncode else 5
            self._timeouts = [least + 5 * result.seconds for result in self._baseline.results]
        verdict = self._judge(self._baseline)
        self.original_score = None if isinstance(verdict, Rejected) else verdict[0]
        self._unused = [verdict]  # The search's first look at the start need not run a slow command again.

    def __call__(self, files: Files) -> tuple[float, str] | Rejected:
        if files == self._original:
            with suppress(IndexError):
                return self._unused.pop()
        if files.keys() != self._original.keys():
            raise ValueError(f"An answer must have these files, and no others: {', '.join(self._original)}")
        for path, text in files.items():
            before, now = self._forgeries(self._original[path]), self._forgeries(text)
            if len(now) > len(before):
                line = next((line for line in now if line not in before), now[-1])
                return Rejected(f"{path} may not print the score or end the program early, as in: {line[:200]}")
        return self._judge(self._execute(files))

    def require_sensitivity(self) -> None:
        """Break the files, and see that it matters. An editable install may be scoring the user's own every time."""
        broken = dict.fromkeys(self._original, _BROKEN)
        with self._workspaces.holding(broken) as workspace:
            for command, timeout in zip(self.commands, self._timeouts, strict=True):
                workspace.mark_unread(broken)
                result = workspace.run(command.text, timeout)
                # A check that builds has failed to, so the last command may be running what an earlier build left.
                if command is not self.commands[-1] and result.returncode and self._baseline.overwritten:
                    return
            if workspace.has_read(broken) or self._differs(result):
                return
        raise ValueError(
            f"{self.commands[-1].flag} did not notice when {', '.join(list(broken)[:5])} was broken in a copy of the "
            "project, so it would give every answer the original's score. Name the files that it uses. If it reaches "
            "them by an absolute path or an installed package, make it use those in its working folder, as with "
            "PYTHONPATH=src."
        )

    def _differs(self, result: CommandResult) -> bool:
        """By more than noise could explain."""
        before = self._baseline.results[-1]
        if result.returncode != before.returncode:
            return True
        if isinstance(self.metric, FailingTests):
            return len({re.sub(r"[\d.]+", "", output_of(one)) for one in (before, result)}) > 1
        try:
            self.metric.score(result)
        except ScoreError:
            return True
        return False

    def _execute(self, files: Files) -> _Execution:
        results = []
        with self._workspaces.holding(files) as workspace:
            for command, timeout in zip(self.commands, self._timeouts, strict=True):
                results.append(workspace.run(command.text, timeout))
                if results[-1].returncode:
                    break
            owners = set(map(workspace.snapshot.owner, workspace.written()))
        return _Execution(results=results, overwritten={owner for owner in owners if owner})

    def _require_end(self, execution: _Execution) -> None:
        last = len(execution.results) - 1
        if execution.results[last].timed_out:
            raise ScoreError(f"It did not end within {self._timeouts[last]:.3g} seconds.")
        if last + 1 < len(self.commands):
            require_success(execution.results[last])

    def _judge(self, execution: _Execution) -> tuple[float, str] | Rejected:
        overwritten = sorted(execution.overwritten - self._baseline.overwritten)
        if self._baseline.results[-1].returncode:  # The original may have failed before it had built everything.
            overwritten = [owner for owner in overwritten if not self._workspaces.snapshot.may_be_built(owner)]
        if overwritten:
            return Rejected(f"When it ran, it wrote to {', '.join(overwritten[:5])}, which is not allowed.")
        position = len(execution.results) - 1
        try:
            self._require_end(execution)
            for position, result in enumerate(execution.results):
                require_all_tests(result, self._baseline.results[position])
            score = self.metric.score(execution.results[position])
        except ScoreError as error:
            output = shorten(output_of(execution.results[position]), _FEEDBACK_LENGTH)
            return Rejected(f"$ {self.commands[position].text}\n{output}\n{error}")
        output = shorten(output_of(execution.results[position]), _FEEDBACK_LENGTH)
        return score, f"{self.metric.name} = {show(self.metric, score)}\n{output}"
