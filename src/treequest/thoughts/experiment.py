"""Many problems of a task: within limits, each saved as it ends, and resumed without paying twice."""

import hashlib
import inspect
import json
import os
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Generic

import treequest
from treequest.llm import Chat, ChatError
from treequest.thoughts.calls import LimitReached
from treequest.thoughts.meter import Budget, Meter, SharedReplies
from treequest.thoughts.outcome import Bill, Outcome
from treequest.thoughts.run import Problem, Run
from treequest.thoughts.search import SearchStopped
from treequest.thoughts.solving import output_of, score_run, solve
from treequest.thoughts.tasks.task import Settings, Task

_FAILURES_TO_GIVE_UP = 3


@dataclass
class Results:
    outcomes: list[Outcome] = field(default_factory=list)
    """In the order of the problems."""
    failures: dict[int, str] = field(default_factory=dict)
    """Why the model could not finish a problem, by its index."""
    resumed: int = 0
    """How many of the outcomes an earlier run had saved."""


class Experiment(Generic[Problem]):
    """A task, a model and settings.

    Args:
        folder: Gets `replies.sqlite`, which all its experiments share, and a subfolder for these settings with
            a result and a tree for each problem. With none, nothing is saved.
        budget: The limits and the concurrency. Experiments may share one.
    """

    def __init__(
        self,
        task: Task[Problem],
        chat: Chat,
        settings: Settings | None = None,
        *,
        folder: str | os.PathLike[str] | None = None,
        budget: Budget | None = None,
    ) -> None:
        self.task, self.chat = task, chat
        self.settings = settings or task.settings
        self.budget = budget or Budget()
        self.results = Results()
        """Those of the latest `run`, kept up to date, so that they outlive Ctrl-C."""
        self.folder: Path | None = None
        self._task_digest = _source_digest(task)
        if folder is not None:
            self.chat = chat.with_cache(Path(folder, "replies.sqlite"))
            identity = {
                "task": type(task).__qualname__,
                "options": {name: value for name, value in vars(task).items() if isinstance(value, str | int | float)},
                "model": chat.model,
                "parameters": chat.parameters,
                "settings": asdict(self.settings),
            }
            description = json.dumps(identity, indent=2)
            self.folder = Path(folder, f"{self.settings.search}-{_digest(description)}")
            self.folder.mkdir(exist_ok=True)
            (self.folder / "settings.json").write_text(description, encoding="ascii")
        self._shared = SharedReplies(self.chat, self.budget, self.settings.seed)

    def run(self, problems: Mapping[int, Problem], on_outcome: Callable[[Outcome], object] | None = None) -> Results:
        """Solve the problems, given by index. It returns early when a limit is reached or the model keeps failing."""
        self.results = results = Results()
        failures_in_a_row = 0
        pool = ThreadPoolExecutor(self._problems_at_once(), "treequest-problems")
        try:
            indices = {pool.submit(self._finish, index, problem): index for index, problem in problems.items()}
            for future in _as_completed(indices):
                try:
                    outcome, resumed = future.result()
                except LimitReached:
                    continue
                except ChatError as error:
                    results.failures[indices[future]] = str(error)
                    failures_in_a_row += 1
                    if failures_in_a_row == _FAILURES_TO_GIVE_UP:
                        self.budget.closed = f"the model failed on {failures_in_a_row} problems in a row"
                    continue
                failures_in_a_row = failures_in_a_row if resumed else 0
                results.outcomes.append(outcome)
                results.resumed += resumed
                if on_outcome:
                    on_outcome(outcome)
        except BaseException as error:
            self.budget.closed = "it was interrupted" if isinstance(error, KeyboardInterrupt) else "of an error"
            raise
        finally:
            results.outcomes.sort(key=lambda outcome: outcome.index)
            pool.shutdown(cancel_futures=True)
        return results

    def tree_path(self, index: int, problem: Problem) -> Path | None:
        """The checkpoint that holds a problem's tree. Its result is beside it, ending in .json."""
        return self.folder and self.folder / f"{index}-{_digest(self.task.describe(problem))}.tree"

    def _problems_at_once(self) -> int:
        if self.budget.is_limited:
            return 1  # So that what the limit allows goes to finishing problems, not to starting many.
        # A level is often one call wide, so it takes many problems to keep the slots busy; each has threads of its own.
        return min(self.budget.concurrency, 16) if self.settings.search == "bfs" else self.budget.concurrency

    def _finish(self, index: int, problem: Problem) -> tuple[Outcome, bool]:
        """The problem's outcome, and whether it had been saved."""
        tree = self.tree_path(index, problem)
        saved = tree and Outcome.load(tree.with_suffix(".json"))
        if saved and saved.task_digest == self._task_digest and (saved.scores["solved"] or not saved.failed_calls):
            return saved, True
        searching, scoring = Meter(self._shared), Meter(self._shared)
        try:
            run = solve(self.task, problem, searching, self.settings, self.budget.concurrency)
        except SearchStopped as stopped:
            if tree and stopped.run.candidates:
                treequest.save(stopped.run.state, tree, overwrite=True)
            raise stopped.__cause__ or stopped from None
        if tree:
            treequest.save(run.state, tree, overwrite=True)
        outcome = self._outcome(index, run, searching, scoring)
        if tree:
            outcome.save(tree.with_suffix(".json"))
        return outcome, False

    def _outcome(self, index: int, run: Run[Problem], searching: Meter, scoring: Meter) -> Outcome:
        task, problem = self.task, run.problem
        scores = score_run(task, run, self.settings, scoring)
        right = [path for path in run.candidates if task.check(problem, output_of(task, problem, path, self.settings))]
        leading = {path[:length] for path in right for length in range(1, len(path) + 1)}
        replies = [reply for meter in (searching, scoring) for asked in meter.replies.values() for reply in asked]
        return Outcome(
            index=index,
            problem=problem if isinstance(problem, str) else task.describe(problem),
            output=output_of(task, problem, run.outputs[0], self.settings) if run.outputs else "",
            scores={name: float(score) for name, score in scores.items()},
            search_tokens=_bill(searching),
            scoring_tokens=_bill(scoring),
            replies=len(replies),
            unreadable=len(run.unreadable),
            cut_off=sum(reply.flaw == "cut off" for reply in replies),
            failed_calls=len(run.errors),
            states=[
                {"path": list(path), "value": one.value, "expanded": one.expanded, "led_to_solution": path in leading}
                for path, one in run.candidates.items()
            ],
            task_digest=self._task_digest,
        )


def _as_completed(futures: Collection[Future[Any]]) -> Iterator[Future[Any]]:
    """In short waits, because on Windows Ctrl-C ends none, and calls would go on being paid for."""
    done: SimpleQueue[Future[Any]] = SimpleQueue()
    for future in futures:
        future.add_done_callback(done.put)
    left = len(futures)
    while left:
        with suppress(Empty):
            yield done.get(timeout=0.2)
            left -= 1


def _bill(meter: Meter) -> Bill:
    return {
        _digest(repr(question), 16): [
            sum(reply.input_tokens for reply in replies),
            sum(reply.output_tokens for reply in replies),
        ]
        for question, replies in meter.replies.items()
    }


def _digest(text: str, length: int = 10) -> str:
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:length]


def _source_digest(task: Task[Any]) -> str:
    """Changes when the task's module is edited, so that its saved results are worked out again from the replies."""
    try:
        return _digest(Path(inspect.getfile(type(task))).read_text(encoding="latin-1"))
    except (OSError, TypeError):
        return uuid.uuid4().hex  # A class from a notebook has no file, so its results are never taken on trust.
