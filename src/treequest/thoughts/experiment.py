"""Many problems of a task: within limits, each saved as it ends, and resumed without paying twice."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Generic

from treequest.llm import Chat, ChatError, Reply
from treequest.run.blocking import LimitReached
from treequest.run.interrupts import LONGEST_WAIT
from treequest.run.threads import Threads
from treequest.storage import save
from treequest.thoughts.asking import ProblemChat, Question, SharedReplies, is_blank
from treequest.thoughts.budget import Budget
from treequest.thoughts.folder import ServerNote, digest, make_subfolder, steady_repr, task_source
from treequest.thoughts.outcome import Outcome, TokensByQuestion
from treequest.thoughts.pacing import OldestFirst
from treequest.thoughts.run import ProblemT, Run
from treequest.thoughts.search import SearchStopped
from treequest.thoughts.solving import leading_to_solution, output_of, score_run, solve
from treequest.thoughts.tasks.task import Settings, Task


@dataclass
class ExperimentResult:
    outcomes: list[Outcome] = field(default_factory=list)
    """In the order of the problems."""
    failures: dict[int, str] = field(default_factory=dict)
    """Why the model could not finish a problem, by its index."""
    resumed: int = 0
    """How many of the outcomes an earlier run had saved."""


class Experiment(Generic[ProblemT]):
    """A task, a model and settings.

    Args:
        folder: Gets `replies.sqlite`, which all its experiments share, and a subfolder for these settings with
            a result and a tree for each problem. With none, nothing is saved.
        budget: The limits and the concurrency. Experiments may share one.
    """

    def __init__(
        self,
        task: Task[ProblemT],
        chat: Chat,
        settings: Settings | None = None,
        *,
        folder: str | os.PathLike[str] | None = None,
        budget: Budget | None = None,
    ) -> None:
        self.task, self.chat = task, chat
        self.settings = settings or task.settings
        self.budget = budget or Budget()
        self.budget.count_in(chat.cost_unit)
        self.results = ExperimentResult()
        """Those of the latest `run`, kept up to date, so that they outlive Ctrl-C."""
        self.folder: Path | None = None
        self._server_note: ServerNote | None = None
        if folder is not None:
            folder = Path(folder).expanduser()
            self._server_note = ServerNote(folder, chat)
            self.chat = chat.with_cache(folder / "replies.sqlite")
            self.folder = make_subfolder(folder, task, chat, self.settings)
        self._source_digest = digest(task_source(task))
        self._order = OldestFirst(self.budget)
        self._shared = SharedReplies(self.chat, self.budget, self.settings.seed, self._note_paid)

    def run(
        self, problems: Mapping[int, ProblemT], on_outcome: Callable[[Outcome], object] | None = None
    ) -> ExperimentResult:
        """Solve the problems, given by index. When no more calls may start, it returns those that it could finish."""
        self.results = results = ExperimentResult()
        threads = Threads()
        with self.budget.interruptible():
            try:
                for index, future in self._as_they_end(problems, threads):
                    try:
                        outcome, was_saved = future.result()
                    except LimitReached:
                        continue
                    except ChatError as error:
                        results.failures[index] = str(error)
                        continue
                    results.outcomes.append(outcome)
                    results.resumed += was_saved
                    if on_outcome:
                        on_outcome(outcome)
            except BaseException as error:
                is_error = isinstance(error, Exception)
                self.budget.close("of an error" if is_error else "it was interrupted")
                threads.shutdown(wait=is_error)  # Calls in flight are paid for, but a second Ctrl-C waits for nothing.
                raise
            finally:
                threads.shutdown()
                results.outcomes.sort(key=lambda outcome: outcome.index)
        return results

    def tree_path(self, index: int, problem: ProblemT) -> Path | None:
        """The checkpoint that holds a problem's tree. Its result is beside it, ending in .json."""
        return self.folder and self.folder / f"{index}-{digest(self.task.describe(problem))}.tree"

    def _as_they_end(
        self, problems: Mapping[int, ProblemT], threads: Threads
    ) -> Iterator[tuple[int, Future[tuple[Outcome, bool]]]]:
        slots = self.budget.concurrency
        # A level is often one call wide, so it takes many problems to fill the slots. But each level has its threads.
        at_once = min(slots, max(16, slots // 4)) if self.settings.search == "bfs" else slots
        waiting = iter(problems.items())
        running: dict[Future[tuple[Outcome, bool]], int] = {}
        while True:
            for index, problem in islice(waiting, at_once - len(running)):
                self._order.begin(index)
                running[threads.submit(self._finish, index, problem)] = index
            if not running:
                return
            for future in wait(running, LONGEST_WAIT, FIRST_COMPLETED).done:
                yield running.pop(future), future

    def _finish(self, index: int, problem: ProblemT) -> tuple[Outcome, bool]:
        """The problem's outcome, and whether it had been saved."""
        tree, was_searched = self.tree_path(index, problem), False
        try:
            saved = tree and Outcome.load(tree.with_suffix(".json"))
            if saved and self._still_holds(saved, problem):
                return saved, True
            searching = self._chat_for(index)
            try:
                run = solve(self.task, problem, searching, self.settings, self.budget.concurrency)
            except SearchStopped as stopped:
                if tree and stopped.run.candidates:
                    save(stopped.run.state, tree, overwrite=True)
                raise stopped.run.stopped_by or stopped from None
            if tree:
                save(run.state, tree, overwrite=True)
            outcome, was_searched = self._outcome(index, run, searching), True
            if tree:
                outcome.save(tree.with_suffix(".json"))
            return outcome, False
        finally:
            self._order.end(index, was_searched)

    def _still_holds(self, saved: Outcome, problem: ProblemT) -> bool:
        """If it does not, the problem is worked out again, mostly from the recorded replies."""
        could_improve = self.settings.search == "naive" or not saved.scores["solved"]
        if saved.task_digest != self._task_digest(problem) or (saved.failed_calls and could_improve):
            return False
        # An answer key may be anywhere, so the only way to see a correction is to mark the result again.
        scores = self.task.score(problem, saved.output, self._chat_for(saved.index))
        labels = {tuple(state["path"]): state["led_to_solution"] for state in saved.states}
        leading = leading_to_solution(self.task, problem, labels, self.settings)
        return scores.items() <= saved.scores.items() and leading == {path for path in labels if labels[path]}

    def _outcome(self, index: int, run: Run[ProblemT], searching: ProblemChat) -> Outcome:
        task, problem, scoring = self.task, run.problem, self._chat_for(index)
        scores = score_run(task, run, self.settings, scoring)
        leading = leading_to_solution(task, problem, run.candidates, self.settings)
        given = searching.given | scoring.given
        replies = [reply for asked in given.values() for reply in asked]
        costs = {_digest_of(question): sum(reply.cost for reply in asked) for question, asked in given.items()}
        return Outcome(
            index=index,
            problem=problem if isinstance(problem, str) else task.describe(problem),
            output=output_of(task, problem, run.outputs[0], self.settings) if run.outputs else "",
            scores={name: float(score) for name, score in scores.items()},
            search_tokens=_tokens(searching),
            scoring_tokens=_tokens(scoring),
            replies=len(replies),
            unreadable=len(run.unreadable),
            cut_off=sum(reply.flaw == "cut off" for reply in replies),
            failed_calls=len(run.errors) + sum(any(map(is_blank, asked)) for asked in given.values()),
            states=[
                {"path": list(path), "value": one.value, "expanded": one.expanded, "led_to_solution": path in leading}
                for path, one in run.candidates.items()
            ],
            task_digest=self._task_digest(problem),
            costs=costs if self.chat.prices == "auto" else None,
        )

    def _task_digest(self, problem: ProblemT) -> str:
        return digest(self._source_digest + steady_repr(problem))

    def _chat_for(self, index: int) -> ProblemChat:
        return ProblemChat(self._shared, partial(self._order.wait_to_ask, index))

    def _note_paid(self, replies: Sequence[Reply]) -> None:
        self._order.note_paid(replies)
        if self._server_note and not all(map(is_blank, replies)):
            self._server_note.write()


def _tokens(chat: ProblemChat) -> TokensByQuestion:
    return {
        _digest_of(question): [sum(one.input_tokens for one in replies), sum(one.output_tokens for one in replies)]
        for question, replies in chat.given.items()
    }


def _digest_of(question: Question) -> str:
    return digest(repr(tuple(question)), 16)
