"""The paper's generators and evaluators, on a chat model.

`chat` is a `treequest.llm.Chat`, or any function `chat(prompt, n, stop) -> list[str]`.
"""

import statistics
from collections.abc import Callable, Sequence
from threading import Lock
from typing import Generic, TypeVar

from treequest.common import checks
from treequest.llm import Reply
from treequest.llm.reading import read_text
from treequest.thoughts.calls import each, note_unreadable
from treequest.thoughts.reading import read_ballot, read_list, read_verdict
from treequest.thoughts.run import ProblemT, ThoughtPath

Sampler = Callable[[str, int, str | None], list[str]]
Reading = TypeVar("Reading")

VERDICT_VALUES = {"sure": 20.0, "likely": 1.0, "impossible": 0.001}
HOPELESS = 0.5
"""A value below this is nearer impossible than likely."""


def replies_of(chat: Sampler, prompt: str, n: int, stop: str | None = None) -> list[Reply]:
    """The replies without their thinking. A `Chat` also says which were cut off, which bare texts cannot."""
    if callable(replies := getattr(chat, "replies", None)):
        return list(replies(prompt, n, stop))
    return [read_text(text or "") for text in chat(prompt, n, stop)]


def whole_text(reply: Reply) -> str:
    """For a judgement. A judge that was cut off had not given it yet, whatever words it had used."""
    return reply.text if reply.flaw is None else ""


def whole_lines(reply: Reply) -> str:
    """For a list. The line that was cut off may read as another thought: 13 - 1 for 13 - 10."""
    return reply.text.rpartition("\n")[0] if reply.flaw == "cut off" else whole_text(reply)


def any_text(reply: Reply) -> str:
    """For a plan or an answer, which may be of use even unfinished."""
    return reply.text if reply.has_answer else ""


class Method:
    """Asks for `n` replies, and counts in `unreadable` those that say nothing it can use."""

    def __init__(self, chat: Sampler, n: int = 1) -> None:
        self.chat = chat
        self.n = checks.whole_number(n, "n")
        self.unreadable = 0
        self._counting = Lock()

    def ask(
        self,
        prompt: str,
        read: Callable[[str], Reading | None],
        usable: Callable[[Reply], str] = whole_text,
        stop: str | None = None,
    ) -> list[Reading]:
        """What `read` makes of the usable part of each reply, without the replies of which it makes nothing."""
        replies = replies_of(self.chat, prompt, self.n, stop)
        readings = [read(text) if (text := usable(reply).strip()) else None for reply in replies]
        unreadable = [reply.text for reply, reading in zip(replies, readings, strict=True) if reading is None]
        note_unreadable(unreadable)
        with self._counting:
            self.unreadable += len(unreadable)
        return [reading for reading in readings if reading is not None]


class sample(Method, Generic[ProblemT]):
    """A generator of `n` independent thoughts, one a reply. `read` takes the thought out of a reply."""

    def __init__(
        self,
        chat: Sampler,
        prompt: Callable[[ProblemT, ThoughtPath], str],
        n: int = 5,
        *,
        stop: str | None = None,
        read: Callable[[ProblemT, ThoughtPath, str], str | None] = lambda problem, path, reply: reply,
    ) -> None:
        super().__init__(chat, n)
        self._prompt, self._stop, self._read = prompt, stop, read

    def __call__(self, problem: ProblemT, path: ThoughtPath) -> list[str]:
        prompt = self._prompt(problem, path)
        return self.ask(prompt, lambda reply: self._read(problem, path, reply) or None, any_text, self._stop)


class propose(Method, Generic[ProblemT]):
    """A generator whose reply lists several thoughts, of which it takes the first `limit`.

    `read` gives a reply's thoughts; a thought may come with a confidence, as `(thought, weight)`. The thoughts of
    `n` replies are ranked by their summed weights, where a bare thought weighs 1.
    """

    def __init__(
        self,
        chat: Sampler,
        prompt: Callable[[ProblemT, ThoughtPath], str],
        limit: int | None = None,
        *,
        n: int = 1,
        read: Callable[[ProblemT, ThoughtPath, str], Sequence[str | tuple[str, float]]] = lambda problem, path, reply: (
            read_list(reply)
        ),
    ) -> None:
        super().__init__(chat, n)
        self._prompt, self._read = prompt, read
        self._limit = None if limit is None else checks.whole_number(limit, "limit")

    def __call__(self, problem: ProblemT, path: ThoughtPath) -> list[str]:
        weights: dict[str, float] = {}
        prompt = self._prompt(problem, path)
        for listed in self.ask(prompt, lambda reply: self._read(problem, path, reply) or None, whole_lines):
            for thought, weight in dict((item, 1.0) if isinstance(item, str) else item for item in listed).items():
                weights[thought] = weights.get(thought, 0) + weight
        return sorted(weights, key=weights.__getitem__, reverse=True)[: self._limit]


class value(Method, Generic[ProblemT]):
    """An evaluator that has each state judged alone, `n` times: sure is 20, likely 1 and impossible 0.001.

    A state's value is the mean over its readable replies; with none, it is the median of the level. A prompt is paid
    for once. Where `prompt` gives several, one for each part of the state, the value is their mean, or the lowest
    if that part is nearer impossible than likely.
    """

    def __init__(
        self, chat: Sampler, prompt: Callable[[ProblemT, ThoughtPath], str | Sequence[str]], n: int = 3
    ) -> None:
        super().__init__(chat, n)
        self._prompt = prompt
        self._judged: dict[str, list[float]] = {}

    def __call__(self, problem: ProblemT, paths: list[ThoughtPath]) -> list[float]:
        asked = [self._prompt(problem, path) for path in paths]
        parts = [[prompts] if isinstance(prompts, str) else prompts for prompts in asked]
        new = dict.fromkeys(prompt for prompts in parts for prompt in prompts if prompt not in self._judged)
        list(each(self._judge, list(new)))
        values = [self._combine(prompts) for prompts in parts]
        usual = statistics.median([value for value in values if value is not None] or [VERDICT_VALUES["likely"]])
        return [usual if value is None else value for value in values]

    def _judge(self, prompt: str) -> None:
        self._judged[prompt] = [VERDICT_VALUES[verdict] for verdict in self.ask(prompt, read_verdict)]

    def _combine(self, prompts: Sequence[str]) -> float | None:
        means = [statistics.fmean(marks) for prompt in prompts if (marks := self._judged.get(prompt))]
        if not means:
            return None
        return min(means) if min(means) < HOPELESS else statistics.fmean(means)


class vote(Method, Generic[ProblemT]):
    """An evaluator that takes `n` ballots over all the candidates, numbered from 1. A value is a count of votes."""

    def __init__(self, chat: Sampler, prompt: Callable[[ProblemT, list[ThoughtPath]], str], n: int = 5) -> None:
        super().__init__(chat, n)
        self._prompt = prompt

    def __call__(self, problem: ProblemT, paths: list[ThoughtPath]) -> list[float]:
        if len(paths) < 2:
            return [float(self.n)] * len(paths)
        ballots = self.ask(self._prompt(problem, paths), lambda reply: read_ballot(reply, len(paths)))
        return [float(ballots.count(index)) for index in range(len(paths))]
