"""Puts a project, its commands and its editors together as a `Problem`."""

import logging
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from treequest import checks
from treequest.command import CommandResult
from treequest.improve.editors import AgentEditor, ModelEditor, agent_arguments
from treequest.improve.evaluator import Command, CommandEvaluator
from treequest.improve.metrics import Elapsed, FailingTests, Metric, Printed, forgeries, require_success
from treequest.improve.output import output_of, times_printed
from treequest.improve.project import Files, Project
from treequest.improve.prompts import Prompts
from treequest.improve.sandbox import Sandbox, environment_without_keys
from treequest.improve.snapshot import ProjectSnapshot
from treequest.improve.workspaces import Workspaces
from treequest.llm import Chat
from treequest.run.problem import Problem
from treequest.types import Rejected

if TYPE_CHECKING:
    from _typeshed import StrPath

T = TypeVar("T")
Several: TypeAlias = T | Sequence[T]

logger = logging.getLogger("treequest")


def problem(files: "Several[StrPath]", run: str, **settings: Any) -> Problem[Files]:
    """What `treequest improve` searches, for `tq.search`. It runs the commands on the original files before it returns.

    An answer is a dict from each file's path to its text. The keywords are the command's flags, as `Setup` lists them.

    Raises:
        ValueError: The files cannot be read, or the commands cannot score them.
    """
    return Setup(files, run, **settings).problem


@dataclass(eq=False)
class Setup:
    """Making one checks the settings and reads the files. No command runs until `problem` is asked for."""

    files: "Several[StrPath]"
    run: str
    minimize: str | None = None
    maximize: str | None = None
    fastest: bool = False
    check: str | None = None
    holdout: str | None = None
    goal: str | None = None
    context: "Several[StrPath]" = ()
    model: Several[str | Chat] = ()
    agent: Several[str] = ()
    timeout: float | None = None
    call_timeout: float = 3600.0
    sandbox: bool = True
    allow_network: bool = False
    keep_env: Several[str] = ()
    cwd: "StrPath" = "."
    output: "StrPath | None" = None
    """A folder of results, which is no part of the project."""

    def __post_init__(self) -> None:
        for name in ("run", "check", "holdout", "minimize", "maximize"):
            if (value := getattr(self, name)) is not None or name == "run":
                checks.text(value, name)
        if sum(map(bool, (self.minimize, self.maximize, self.fastest))) > 1:
            raise ValueError("Give only one of --minimize, --maximize and --fastest.")
        if not (self.model or self.agent):
            raise ValueError("Give a --model or an --agent, to write the edits.")
        if self.timeout is not None:
            checks.number(self.timeout, "timeout", positive=True)
        checks.number(self.call_timeout, "call_timeout", positive=True)
        project = Project.around(Path(self.cwd))
        self.project = project if self.output is None else project.ignoring(Path(self.output))
        self.original = self.project.read(_listed(self.files))
        if not self.original:
            raise ValueError("Name at least one file that may change.")
        self._context = self.project.read(_listed(self.context), besides=self.original)
        self._agents = [agent_arguments(command, self.project.folder) for command in _listed(self.agent)]
        self._chats = [
            model if isinstance(model, Chat) else Chat(model, timeout=self.call_timeout)
            for model in _listed(self.model)
        ]

    @property
    def score_name(self) -> str | None:
        return self.minimize or self.maximize

    @property
    def is_about_passing(self) -> bool:
        return not (self.score_name or self.fastest)

    @cached_property
    def problem(self) -> Problem[Files]:
        evaluate = self.evaluator
        if self.is_about_passing and evaluate.original_score == 0:
            raise ValueError("--run passes already. Say what to improve, with --minimize, --maximize or --fastest.")
        if any(forgeries(text, self.score_name) != forgeries(text, None) for text in self.original.values()):
            logger.warning("A file that may change prints the score, so an answer can fake it. Read the patch.")
        evaluate.require_sensitivity()
        return Problem(
            self._editors(), evaluate, start=dict(self.original), minimize=not self.maximize, holdout=self._holdout()
        )

    @cached_property
    def evaluator(self) -> CommandEvaluator:
        return self._evaluator(Command(flag="--run", text=self.run), self._metric)

    @cached_property
    def holdout_evaluator(self) -> CommandEvaluator | None:
        if self.holdout is None:
            return None
        return self._evaluator(Command(flag="--holdout", text=self.holdout), self._holdout_metric)

    @cached_property
    def workspaces(self) -> Workspaces:
        sandbox = None
        if self.sandbox:
            commands = filter(None, (self.run, self.check, self.holdout))
            sandbox = Sandbox(self.project.root, self.project.folder, commands, self.allow_network)
        snapshot = ProjectSnapshot(self.project, self.original)
        return Workspaces(snapshot, sandbox, environment_without_keys(_listed(self.keep_env)))

    def _evaluator(self, command: Command, metric_for: Callable[[CommandResult], Metric]) -> CommandEvaluator:
        commands = [Command(flag="--check", text=self.check), command] if self.check else [command]
        return CommandEvaluator(self.workspaces, self.original, commands, metric_for, self.score_name, self.timeout)

    def _metric(self, original: CommandResult) -> Metric:
        if self.score_name:
            return Printed(self.score_name, original)
        if self.fastest:
            require_success(original)
            return Elapsed()
        return FailingTests(original)

    def _holdout_metric(self, original: CommandResult) -> Metric:
        """One that does not print the score is a set of tests."""
        if self.score_name and not times_printed(self.score_name, output_of(original)):
            require_success(original)
            return FailingTests(original)
        return self._metric(original)

    def _holdout(self) -> Callable[[Files], Any] | None:
        evaluate = self.holdout_evaluator
        if evaluate is None or not (self.maximize and isinstance(evaluate.metric, FailingTests)):
            return evaluate

        def more_is_better(files: Files) -> tuple[float, str] | Rejected:
            verdict = evaluate(files)
            return verdict if isinstance(verdict, Rejected) else (0 - verdict[0], verdict[1])

        return more_is_better

    def _editors(self) -> dict[str, Callable[[Files], Files]]:
        prompts = Prompts(
            goal=self.goal,
            commands=self.evaluator.commands,
            metric=self.evaluator.metric,
            minimize=not self.maximize,
            original=self.original,
            context=self._context,
        )
        copies = Workspaces(self.workspaces.snapshot, None, os.environ)
        named: list[tuple[str, Callable[[Files], Files]]] = [
            (one.model, ModelEditor(one, prompts)) for one in self._chats
        ]
        # Only the program's name: its arguments may hold a key, and an action's name is saved and shown.
        named += [(Path(one[0]).name, AgentEditor(one, prompts, copies, self.call_timeout)) for one in self._agents]
        names = [name for name, _ in named]
        return {
            f"{name} {names[: at + 1].count(name)}" if name in names[:at] else name: editor
            for at, (name, editor) in enumerate(named)
        }


def _listed(several: Any) -> list[Any]:
    return list(several) if isinstance(several, Iterable) and not isinstance(several, str) else [several]
