"""The chat client."""

import copy
import math
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from importlib.util import find_spec
from numbers import Integral, Real
from threading import Lock
from typing import Any, Self
from urllib.parse import urlsplit

from treequest.extras import require
from treequest.llm.endpoint import Address, public_url
from treequest.llm.recording import Recording
from treequest.llm.reply import ChatError, ChatWarning, Reply, Usage

Prompt = str | Sequence[Mapping[str, Any]]
Stop = str | Sequence[str] | None

_OWN_PARAMETERS = {"model", "messages", "n", "stop", "stream", "temperature", "max_tokens"}
_counting = Lock()


class Chat:
    """A model on any OpenAI-compatible server. It is thread-safe, and it pickles.

    Args:
        model: The model's name on the server.
        base_url: The server. By default OPENAI_BASE_URL, or OpenAI.
        api_key: By default OPENAI_API_KEY, which is never sent to a `base_url` argument.
        temperature: Sent only when set.
        max_tokens: The longest reply. Sent only when set.
        prices: The money for a million input tokens, and for a million output tokens.
        cache: A file of recorded replies. Those already in it are replayed in order, and new ones are added.
        timeout: Seconds for one attempt. By default the `openai` client's ten minutes.
        max_retries: Further attempts after a lost connection, a timeout, or HTTP 408, 409, 429 or 5xx.
        parameters: Other fields of the request, such as `top_p` or `reasoning_effort`.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
        prices: tuple[float, float] | None = None,
        cache: str | os.PathLike[str] | None = None,
        timeout: float | None = None,
        max_retries: int = 2,
        parameters: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(model, str) or not model.strip():
            raise ValueError(f"model must be the name of a model on the server, not {model!r}.")
        if base_url is not None and urlsplit(base_url).scheme not in ("http", "https"):
            raise ValueError("base_url must start with http:// or https://, as in http://localhost:8000/v1.")
        if prices is not None and not (
            isinstance(prices, Sequence) and len(prices) == 2 and all(map(_is_amount, prices))
        ):
            raise ValueError(f"prices must be two amounts, for a million input and output tokens, not {prices!r}.")
        if clash := sorted(_OWN_PARAMETERS.intersection(parameters or ())):
            raise ValueError(f"Chat sets {clash[0]!r} itself, so take it out of parameters.")
        if find_spec("openai") is None:  # It is slow to load, and a replay never does.
            require("openai", "llm")
        self.model = model
        self.prices = prices
        self.usage = Usage()
        self.parameters = dict(parameters or {})
        if temperature is not None:
            if not _is_amount(temperature):
                raise ValueError(f"temperature must be a number from 0 up, not {temperature!r}.")
            self.parameters["temperature"] = float(temperature)
        if max_tokens is not None:
            self.parameters["max_tokens"] = require_count("max_tokens", max_tokens)
        self._address = Address(base_url, api_key and api_key.strip(), timeout, max_retries)
        self._recording = None if cache is None else Recording(cache)

    def __call__(self, prompt: Prompt, n: int = 1, stop: Stop = None) -> list[str]:
        """The texts of `n` replies to a prompt or a list of messages. A flawed one gives a `ChatWarning`."""
        replies = self.replies(prompt, n, stop)
        for reply in replies:
            if reply.flaw:
                warnings.warn(f"A reply of {self.model} was {reply.flaw}.", ChatWarning, stacklevel=2)
        return [reply.text for reply in replies]

    def replies(self, prompt: Prompt, n: int = 1, stop: Stop = None) -> list[Reply]:
        """`n` replies, each with its tokens and its flaw, if any."""
        replies: list[Reply] = []
        try:
            for batch in self.batches(prompt, n, stop):
                replies += batch
        except ChatError as error:
            error.replies = replies
            raise
        return replies[:n]

    def batches(
        self,
        prompt: Prompt,
        n: int = 1,
        stop: Stop = None,
        *,
        scope: str | None = None,
        before_request: Callable[[], None] = lambda: None,
    ) -> Iterator[list[Reply]]:
        """The replies as they arrive: the recorded ones, and then those of each request, until there are `n`.

        Args:
            scope: Keeps these recorded replies apart from those to the same prompt in other scopes.
            before_request: Called before each paid request, which it can prevent by raising.
        """
        missing = require_count("n", n)
        question = self._question(prompt, stop)
        filed_as = question if scope is None else {**question, "scope": scope}
        if self._recording and (replayed := self._recording.replay(filed_as, missing)):
            self._count(replayed, cost=0.0)
            missing -= len(replayed)
            yield replayed
        while missing > 0:
            before_request()
            paid = self._address.endpoint().request(question, missing)
            self._count(paid, self.cost_of(paid))
            self._record(filed_as, paid)
            missing -= len(paid)
            yield paid

    def with_cache(self, cache: str | os.PathLike[str]) -> Self:
        """A chat with these settings and no usage yet, which replays `cache` from its start."""
        chat = copy.copy(self)
        chat.usage, chat._recording = Usage(), Recording(cache)
        return chat

    def skip(self, prompt: Prompt, texts: Iterable[str], stop: Stop = None) -> None:
        """Do not replay these recorded replies to the prompt, which an earlier part of the run has used."""
        if self._recording:
            self._recording.skip(self._question(prompt, stop), texts)

    @property
    def cost_unit(self) -> str:
        return "tokens" if self.prices is None else "money"

    def cost_of(self, replies: Iterable[Reply]) -> float:
        """What these replies cost when they were made, in `cost_unit`."""
        if self.prices is None:
            return float(sum(reply.tokens for reply in replies))
        for_input, for_output = self.prices
        return sum(reply.input_tokens * for_input + reply.output_tokens * for_output for reply in replies) / 1e6

    def __repr__(self) -> str:
        server = self._address.base_url
        return f"Chat({self.model!r}, base_url={public_url(server)!r})" if server else f"Chat({self.model!r})"

    def _question(self, prompt: Prompt, stop: Stop) -> dict[str, Any]:
        messages: Any = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        if not (isinstance(messages, Sequence) and messages and all(map(_is_message, messages))):
            raise TypeError(f"prompt must be text, or a list of messages with a role and content, not {prompt!r:.80}.")
        question = {"model": self.model, "messages": list(map(dict, messages)), **self.parameters}
        if marks := [mark for mark in ([stop] if isinstance(stop, str) else stop or ()) if mark]:
            question["stop"] = marks
        return question

    def _count(self, replies: Sequence[Reply], cost: float) -> None:
        with _counting:
            self.usage = self.usage.plus(replies, cost)

    def _record(self, question: Mapping[str, Any], replies: Sequence[Reply]) -> None:
        try:
            if self._recording:
                self._recording.append(question, replies)
        except (OSError, ValueError) as error:
            # The reply is paid for, so the caller gets it even from a full disk.
            warnings.warn(f"A reply was not recorded. {error}", ChatWarning, stacklevel=3)


def _is_message(message: object) -> bool:
    return isinstance(message, Mapping) and "role" in message and "content" in message


def _is_amount(value: object) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < math.inf


def require_count(name: str, value: object) -> int:
    if not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number from 1 up, not {value!r}.")
    return int(value)
