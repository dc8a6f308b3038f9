"""Asking for one reply, from a `Chat` or from any plain or async function of a prompt."""

import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from treequest.common import checks
from treequest.llm.chat import Chat, Prompt
from treequest.llm.errors import ChatError, error_from_client
from treequest.llm.reading import ReplyStyle, read_text
from treequest.llm.reply import Reply
from treequest.types import FailedCall

ChatFunction = Callable[[Any], str | Reply | None]
AsyncChatFunction = Callable[[Any], Awaitable[str | Reply | None]]


class ChatModel:
    """What a refiner or a judge asks."""

    def __init__(self, chat: Chat | ChatFunction | AsyncChatFunction) -> None:
        if not callable(chat):
            raise TypeError(
                f"chat must be a Chat, as in Chat('name'), or a function from a prompt to a text, not {chat!r:.80}."
            )
        checks.function_of(chat, "chat", "the prompt")
        self.chat = chat
        self.name: str = getattr(chat, "model", None) or getattr(chat, "__name__", "the model")
        self.is_async = is_async(chat)
        self._style = ReplyStyle()

    def ask(self, prompt: Prompt, stop: str | None = None) -> Reply:
        """`stop` only saves tokens, so a function does without it."""
        if not isinstance(self.chat, Chat):
            with self._client_errors():
                return self._read(wait_for(self.chat(prompt)))
        try:
            return self.chat.replies(prompt, stop=stop)[0]
        except ChatError as error:
            paid = error.replies[0].text if error.replies else None
            raise FailedCall(str(error), result=paid) from error

    async def ask_async(self, prompt: Prompt) -> Reply:
        with self._client_errors():
            return self._read(await self.chat(prompt))  # type: ignore[misc]

    @contextmanager
    def _client_errors(self) -> Iterator[None]:
        """The function is nothing but the model's request, so its HTTP errors are those of the model's server."""
        try:
            yield
        except Exception as raised:
            if error := error_from_client(raised, self.name):
                raise error from raised
            raise

    def _read(self, given: object) -> Reply:
        if isinstance(given, Reply):
            return given
        if isinstance(given, str | None):
            return read_text(given or "", style=self._style)
        raise FailedCall(f"{self.name} must return the reply's text, not a {type(given).__name__}.", result=str(given))


class UsesModel:
    """A generator or an evaluator that tells the runner where its model's requests go, and what they are counted in."""

    _model: ChatModel

    @property
    def server(self) -> str | None:
        return getattr(self._model.chat, "server", None)

    @property
    def cost_unit(self) -> str | None:
        return getattr(self._model.chat, "cost_unit", None)


def is_async(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def wait_for(value: Any) -> Any:
    """The value, or its result if it is awaitable."""
    if not inspect.isawaitable(value):
        return value
    from treequest.run.threads import run_on_shared_loop  # A chat alone should not load the runner.

    async def result() -> Any:
        return await value

    return run_on_shared_loop(result())
