"""How an experiment gets replies: from its other problems, from the recorded ones, or by a request through the pool."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from threading import Lock
from typing import NamedTuple

from treequest.llm import Chat, ChatError, Reply
from treequest.thoughts.budget import Budget
from treequest.thoughts.methods import any_text


class Question(NamedTuple):
    prompt: str
    n: int
    stop: str | None
    repeat: int
    """How often the same problem has sent this prompt before."""


def is_blank(reply: Reply) -> bool:
    """Whether the server gave nothing, which is its failure and not the model's answer."""
    return reply.flaw in ("empty", "failed")


class SharedReplies:
    """The replies of one experiment. A question that several problems ask, such as a verdict on "4 6", is paid once."""

    def __init__(self, chat: Chat, budget: Budget, seed: int, on_paid: Callable[[Sequence[Reply]], None]) -> None:
        self._chat, self._budget, self._seed, self._on_paid = chat, budget, seed, on_paid
        self._replies: dict[Question, tuple[Lock, list[Reply]]] = {}

    def get(self, question: Question) -> list[Reply]:
        """Its `n` replies, or a `ChatError` if all are blank. A later run asks again for any that were."""
        prompt, n, stop, repeat = question
        scope = f"{self._seed}-{repeat}"
        asking, replies = self._replies.setdefault(question, (Lock(), []))
        with asking:
            while len(replies) < n and (recorded := self._chat.replay(prompt, n - len(replies), stop, scope=scope)):
                replies += [reply for reply in recorded if not is_blank(reply)]
            while len(replies) < n:
                replies += self._request(question, n - len(replies), scope)
            if all(map(is_blank, replies)):
                error = self._blank_error(replies)
                replies.clear()
                raise error
        return replies[:n]

    def _request(self, question: Question, wanted: int, scope: str) -> list[Reply]:
        chat, replies = self._chat, list[Reply]()

        def request(n: int) -> None:
            replies.extend(chat.request(question.prompt, n, question.stop, scope=scope))
            if all(map(is_blank, replies)):
                raise self._blank_error(replies)  # so that the pool gives up on a server that sends nothing else

        try:
            # The pool learns a price for each action, and questions with another n are mostly of another kind.
            self._budget.call(request, action=f"{chat.model}, n={question.n}", server=chat.server, samples=wanted)
        except ChatError:
            if not replies:
                raise
        self._on_paid(replies)
        return replies

    def _blank_error(self, replies: Sequence[Reply]) -> ChatError:
        return ChatError(f"The reply of {self._chat.server} {replies[0].describe_flaw()}. Check the server.")


class ProblemChat:
    """A chat function for one problem, which keeps the replies that it gave, whoever paid for them."""

    def __init__(self, shared: SharedReplies, wait_to_ask: Callable[[int], None]) -> None:
        self._shared, self._wait_to_ask = shared, wait_to_ask
        self._repeats: dict[str, Iterator[int]] = {}
        self.given: dict[Question, list[Reply]] = {}

    def __call__(self, prompt: str, n: int = 1, stop: str | None = None) -> list[str]:
        return list(map(any_text, self.replies(prompt, n, stop)))

    def replies(self, prompt: str, n: int = 1, stop: str | None = None) -> list[Reply]:
        question = Question(prompt=prompt, n=n, stop=stop, repeat=next(self._repeats.setdefault(prompt, count())))
        self._wait_to_ask(n)  # before it holds the question's lock, which an older problem may need
        self.given[question] = self._shared.get(question)
        return self.given[question]
