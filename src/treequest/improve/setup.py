"""Puts a project, its commands and its editors together as a `Problem`."""

import logging
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from treequest.common import checks
from treequest.improve.commands import Command
from treequest.improve.counting import count_tests
from treequest.improve.editors import AgentEditor, ModelEditor, agent_arguments
from treequest.improve.evaluator import CommandEvaluator, Judged
from treequest.improve.metrics import Bound, Elapsed, FailingTests, Metric, Printed, forgeries, require_success
from treequest.improve.numbers import is_printed
from treequest.improve.output import output_of
from treequest.improve.patch import apply_patch
from treequest.improve.project import Files, Project
from treequest.improve.prompts import Prompts
from treequest.improve.scope import Scope
from treequest.improve.snapshot import ProjectSnapshot
from treequest.improve.workspaces import Surroundings, Workspaces
from treequest.llm import Chat
from treequest.llm.models import AsyncChatFunction, ChatFunction, ChatModel
from treequest.programs.command import CommandResult
from treequest.programs.sandbox import Sandbox, is_too_wide
from treequest.programs.secrets import Secrets, environment_without_keys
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
    setup = Setup(files, run, **settings)
    setup.try_commands()
    return setup.problem


@dataclass(eq=False)
class Setup:
    """Making one checks the settings and reads the files. No command runs before `try_commands` or a search."""

    files: "Several[StrPath]"
    run: str
    minimize: str | None = None
    maximize: str | None = None
    fastest: bool = False
    check: Several[str] | None = ()
    require: Several[str] = ()
    holdout: str | None = None
    goal: str | None = None
    context: "Several[StrPath]" = ()
    model: Several[str | Chat | ChatFunction | AsyncChatFunction] = ()
    agent: Several[str] = ()
    candidate: "Several[StrPath]" = ()
    timeout: float | None = None
    call_timeout: float = 3600.0
    sandbox: bool = True
    allow_network: bool = False
    keep_env: Several[str] = ()
    read: "Several[StrPath]" = ()
    cwd: "StrPath" = "."
    output: "StrPath | None" = None
    """A folder of results, which is no part of the project."""
    first: Files | None = None
    """The files as they were when the job began, if that was in an earlier run."""

    def __post_init__(self) -> None:
        for name in ("holdout", "minimize", "maximize"):
            if (value := getattr(self, name)) is not None:
                checks.text(value, name)
        self._checks = [Command("--check", checks.text(text, "check")) for text in _listed(self.check)]
        self._run = Command("--run", checks.text(self.run, "run"))
        self._holdout = None if self.holdout is None else Command("--holdout", self.holdout)
        self._bounds = list(map(Bound, _listed(self.require)))
        if sum(map(bool, (self.minimize, self.maximize, self.fastest))) > 1:
            raise ValueError("Give only one of --minimize, --maximize and --fastest.")
        if not (self.model or self.agent):
            raise ValueError("Give a --model or an --agent, to write the edits.")
        if self.timeout is not None:
            checks.number(self.timeout, "timeout", positive=True)
        checks.number(self.call_timeout, "call_timeout", positive=True)
        project = Project.around(Path(self.cwd))
        if self.sandbox and is_too_wide(project.root):
            raise ValueError(f"Run this in the project's own folder. Here an answer could read all of {project.root}.")
        self.project = project = project if self.output is None else project.ignoring(Path(self.output))
        names = map(os.fspath, _listed(self.files))
        self.scope = Scope(project, names, [*self._checks, self._run], self._holdout, self.first)
        self.original = self.scope.original
        self._context = self.scope.context(map(os.fspath, _listed(self.context)))
        self._readable = [project.folder / Path(path).expanduser() for path in _listed(self.read)]
        if missing := [path for path in self._readable if not path.exists()]:
            raise ValueError(f"--read names {missing[0]}, which does not exist.")
        self._agents = [agent_arguments(command, project.folder) for command in _listed(self.agent)]
        self._models = [
            ChatModel(Chat(model, timeout=self.call_timeout) if isinstance(model, str) else model)
            for model in _listed(self.model)
        ]
        self._candidates = list(filter(None, map(self._candidate, _listed(self.candidate))))

    @property
    def score_name(self) -> str | None:
        return self.minimize or self.maximize

    @property
    def is_about_passing(self) -> bool:
        return not (self.score_name or self.fastest)

    @property
    def shown_settings(self) -> dict[str, str]:
        """The commands, the bounds and the goal, by flag, with secrets masked."""
        given = {"--run": self.run, "--check": self.check, "--require": self.require, "--holdout": self.holdout}
        texts = {flag: "\n".join(_listed(value)) for flag, value in (given | {"--goal": self.goal}).items()}
        return {flag: self._surroundings.secrets.mask(text) for flag, text in texts.items() if text}

    def try_commands(self) -> None:
        """On the original, and on broken files. Raise ValueError if they could not score an answer."""
        if self.evaluator.passes_already:
            raise ValueError("--run passes already. Say what to improve, with --minimize, --maximize or --fastest.")
        if self._prints_its_own_score:
            logger.warning("A file that may change prints the score, so an answer can fake it. Read the patch.")
        self.evaluator.require_sensitivity()
        if self.holdout_evaluator is not None:
            _ = self.holdout_evaluator.metric

    @cached_property
    def problem(self) -> Problem[Files]:
        holdout = self.holdout_evaluator
        return Problem(
            self._editors(),
            self.evaluator,
            start=dict(self.original),
            minimize=not self.maximize,
            holdout=_MoreIsBetter(holdout) if holdout and self.maximize else holdout,
            candidates=self._candidates,
        )

    @cached_property
    def evaluator(self) -> CommandEvaluator:
        return self._evaluator(self._run, self._metric, self._bounds)

    @cached_property
    def holdout_evaluator(self) -> CommandEvaluator | None:
        return None if self._holdout is None else self._evaluator(self._holdout, self._holdout_metric, [])

    @cached_property
    def _surroundings(self) -> Surroundings:
        snapshot = ProjectSnapshot(self.project, self.original)
        commands = filter(None, [*self._checks, self._run, self._holdout])
        environment = {**os.environ, **{name: value for one in commands for name, value in one.settings.items()}}
        names = [self.score_name or "", *(bound.name for bound in self._bounds)]
        secrets = Secrets(environment, snapshot.env_files(), public=" ".join(names))
        hidden = list(map(self.project.key, self.scope.hidden))
        return Surroundings(snapshot, None, environment_without_keys(_listed(self.keep_env)), secrets, hidden)

    @cached_property
    def _project_fingerprint(self) -> str:
        patches = [self.project.key(self.project.folder / path) for path in _listed(self.candidate)]
        return self._surroundings.snapshot.fingerprint(besides={*self.original, *patches})

    @cached_property
    def _prints_its_own_score(self) -> bool:
        texts = self.scope.editable(self.original).values()
        return any(forgeries(text, self.score_name) != forgeries(text, None) for text in texts)

    def _evaluator(
        self, last: Command, metric_for: Callable[[CommandResult], Metric], bounds: list[Bound]
    ) -> CommandEvaluator:
        commands, surroundings = [*self._checks, last], self._surroundings
        surroundings = replace(surroundings, sandbox=self._sandbox_for(commands) if self.sandbox else None)
        where = self.project.key(self.project.folder)
        task = repr([commands, where, self.score_name, [one.text for one in bounds], self._project_fingerprint])
        return CommandEvaluator(
            Workspaces(surroundings), self.scope, commands, metric_for, self.score_name, bounds, self.timeout, task
        )

    def _sandbox_for(self, commands: list[Command]) -> Sandbox:
        root, snapshot = self.project.root, self._surroundings.snapshot
        named = [path for command in commands for path in command.paths(self.project.folder)]
        words = [word for command in commands for word in command.words if "/" not in word]
        outside = (path for path in (*named, *snapshot.linked_paths()) if not root.is_relative_to(path))
        readable = [path for path in outside if not (path.is_relative_to(root) or is_too_wide(path))]
        return Sandbox([*words, *named, *snapshot.environments()], [*readable, *self._readable], self.allow_network)

    def _metric(self, original: CommandResult) -> Metric:
        if self.score_name:
            return Printed(self.score_name, original, may_repeat=self._prints_its_own_score)
        if self.fastest:
            require_success(original)
            return Elapsed()
        return FailingTests(original)

    def _holdout_metric(self, original: CommandResult) -> Metric:
        """One that does not print the score is a set of tests, and so are tests beside a timed program."""
        output = output_of(original)
        count = count_tests(output)
        are_tests = self.fastest and count and not count_tests(self.evaluator.first_output)
        if are_tests or (self.score_name and not is_printed(self.score_name, output)):
            if not (count and count.failed):
                require_success(original)
            return FailingTests(original)
        return self._metric(original)

    def _candidate(self, patch: "StrPath") -> Files | None:
        """None for one that was made for the files as they were before an answer was applied."""
        try:
            files = apply_patch(self.project.folder / patch, self.original, self.project.patch_prefix)
        except ValueError:
            if self.first in (None, self.original):
                raise
            return None
        if fault := self.scope.fault(files):
            raise ValueError(f"{patch} is no answer: {fault}")
        return files

    def _editors(self) -> dict[str, Callable[[Files], Files]]:
        mask = self._surroundings.secrets.mask
        prompts = Prompts(
            goal=self.goal and mask(self.goal),
            commands=[replace(one, text=mask(one.text)) for one in (*self._checks, self._run)],
            metric=lambda: self.evaluator.metric,
            minimize=not self.maximize,
            bounds=self._bounds,
            scope=self.scope,
            context={path: mask(text) for path, text in self._context.items()},
        )
        copies = Workspaces(replace(self._surroundings, environment=os.environ))
        named: list[tuple[str, Callable[[Files], Files]]] = [
            (one.name, ModelEditor(one, prompts, self.scope)) for one in self._models
        ]
        # Only the program's name: its arguments may hold a key, and an action's name is saved and shown.
        named += [
            (Path(one[0]).name, AgentEditor(one, prompts, self.scope, copies, self.call_timeout))
            for one in self._agents
        ]
        names = [name for name, _ in named]
        return {
            f"{name} {names[: at + 1].count(name)}" if name in names[:at] else name: editor
            for at, (name, editor) in enumerate(named)
        }


class _MoreIsBetter:
    """A holdout beside a score to maximize. If it counts failing tests, their sign is turned."""

    def __init__(self, evaluator: CommandEvaluator) -> None:
        self._evaluator, self.task = evaluator, evaluator.task

    def __call__(self, files: Files) -> Judged:
        judged = self._evaluator(files)
        if isinstance(judged, Rejected) or not isinstance(self._evaluator.metric, FailingTests):
            return judged
        return 0 - judged[0], judged[1]


def _listed(several: Any) -> list[Any]:
    if isinstance(several, Iterable) and not isinstance(several, str):
        return list(several)
    return [] if several is None else [several]
