"""The chat client."""

import copy
import inspect
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from threading import Lock
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

from treequest.common import checks
from treequest.common.call import Call, current_call, paying_call
from treequest.common.extras import require
from treequest.llm.address import Address
from treequest.llm.errors import ChatError, ChatRefused
from treequest.llm.prices import GIVE_PRICES, Prices, in_tier, pricing_for
from treequest.llm.recording import QuestionFields, Recording
from treequest.llm.reply import ChatWarning, Reply, Usage
from treequest.llm.request import Completion, Request, RequestSettings
from treequest.llm.tokens import Messages, Tokens, is_truncated, most_input

if TYPE_CHECKING:
    import openai

Prompt = str | Messages
Stop = str | Sequence[str] | None

_OWN_PARAMETERS = {"model", "messages", "n", "stop", "stream", "temperature", "max_tokens"}
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_DEFAULT_TIMEOUT = 3600.0  # A reasoning model may think for most of an hour.
_counting = Lock()


class Chat:
    """A model on any OpenAI-compatible server. It is thread-safe, and without `client` it pickles.

    Within a search, it charges every request to the current call.

    Args:
        model: The model's name on the server.
        base_url: The server. By default OPENAI_BASE_URL, or OpenAI.
        api_key: A key, or a function that gives one for each request. By default OPENAI_API_KEY, which is never
            sent to a `base_url` argument.
        client: An `openai.OpenAI` or `openai.AzureOpenAI` of your own, in place of `base_url` and `api_key`.
        temperature: Sent only when set.
        max_tokens: The longest reply. Sent only when set.
        prices: "auto", or the money for a million input tokens, output tokens and, optionally, cached input tokens.
        cache: A file of recorded replies. Those already in it are replayed in order, and new ones are added.
        stream: Have replies streamed, for servers that need it.
        timeout: Seconds for one whole attempt. By default an hour, or the timeout that you gave `client`.
        max_retries: Further attempts after a lost connection, a timeout, or HTTP 408, 409, 429, 498 or 5xx.
        parameters: Other fields of the request, such as `top_p`; also `extra_body`, `extra_headers`, `extra_query`.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | Callable[[], str] | None = None,
        client: "openai.OpenAI | None" = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
        prices: Prices = None,
        cache: str | os.PathLike[str] | None = None,
        stream: bool = False,
        timeout: float | None = None,
        max_retries: int = 2,
        parameters: Mapping[str, Any] | None = None,
    ) -> None:
        checks.text(model, "model", "the name of a model on the server")
        _check_address(base_url, api_key, client)
        self.parameters = dict(parameters or {})
        if clash := sorted(_OWN_PARAMETERS & {*self.parameters, *(self.parameters.get("extra_body") or ())}):
            raise ValueError(f"Chat sets {clash[0]!r} itself, so take it out of parameters.")
        if temperature is not None:
            self.parameters["temperature"] = checks.number(temperature, "temperature", 0.0)
        if max_tokens is not None:
            self.parameters["max_tokens"] = checks.whole_number(max_tokens, "max_tokens")
        if timeout is None:
            timeout = _timeout_of(client) or _DEFAULT_TIMEOUT
        address = Address(
            base_url=base_url,
            api_key=api_key,
            client=client,
            # These may hold secrets, so they stay out of `parameters` and of the recorded questions.
            headers=self.parameters.pop("extra_headers", None) or {},
            query=self.parameters.pop("extra_query", None) or {},
        )
        self.model = model
        self.prices = prices
        self.usage = Usage()
        self._settings = RequestSettings(
            address=address,
            stream=stream,
            timeout=checks.number(timeout, "timeout", positive=True),
            max_retries=checks.whole_number(max_retries, "max_retries", 0),
        )
        tier = (self.parameters | (self.parameters.get("extra_body") or {})).get("service_tier")
        self._pricing = pricing_for(prices, model, address.public_url, tier)
        self._unpriced: Tokens | None = None
        self._recording = None if cache is None else Recording(cache)

    def __call__(self, prompt: Prompt, n: int = 1, stop: Stop = None) -> list[str]:
        """The texts of `n` replies to a prompt or a list of messages. A flawed one gives a `ChatWarning`."""
        replies = self.replies(prompt, n, stop)
        for reply in replies:
            if reply.flaw:
                warnings.warn(f"A reply of {self.model} {reply.describe_flaw()}.", ChatWarning, stacklevel=2)
        return [reply.text for reply in replies]

    def replies(self, prompt: Prompt, n: int = 1, stop: Stop = None) -> list[Reply]:
        """`n` replies, each with its thinking, its cost and its flaw, if any: the recorded ones, and then new ones."""
        replies = self.replay(prompt, n, stop)
        try:
            while len(replies) < n:
                replies += self.request(prompt, n - len(replies), stop)
        except ChatError as error:
            error.replies = [*replies, *error.replies]
            raise
        return replies[:n]

    def replay(self, prompt: Prompt, n: int = 1, stop: Stop = None, *, scope: str | None = None) -> list[Reply]:
        """Up to `n` recorded replies, with no request. `scope` keeps apart the replies to one prompt.

        A search is charged what they first cost, so that `max_cost` stops a rerun at the same place.
        """
        n, question = checks.whole_number(n, "n"), _in_scope(self._question(prompt, stop), scope)
        if self._recording is None:
            return []
        # Format 1 filed replies by these too.
        extras = {"extra_headers": self._settings.address.headers, "extra_query": self._settings.address.query}
        extras = {name: fields for name, fields in extras.items() if fields}
        spellings = [{**question, **extras}, question] if extras else [question]
        replies = []
        for reply, money in self._recording.replay(spellings, n, paying_call()):
            cost = money if self.prices == "auto" and money is not None else self.cost_of([reply])
            replies.append(replace(reply, cost=cost))
        if replies:
            self._count(replies)
        return replies

    def request(self, prompt: Prompt, n: int = 1, stop: Stop = None, *, scope: str | None = None) -> list[Reply]:
        """The replies to one paid request for `n`: at least one, and as many as the server gives at a time."""
        question = self._question(prompt, stop)
        on_lost = partial(self._count_lost, paying_call())
        request = Request(self._settings, question, checks.whole_number(n, "n"), self._max_tokens, on_lost)
        if self._unpriced:
            raise self._no_price()
        completion = request.send(before_attempt=lambda: self._expect(question, request))
        cost = self._pricing.cost(completion.tokens)
        replies = _share_out(completion, cost or 0.0)
        self._count(replies)
        if is_truncated(question["messages"], completion.tokens):
            raise ChatError(
                f"The prompt was truncated: {self.server} read only {completion.tokens.input:,} tokens of it. "
                "Shorten it, or raise the server's context length: for Ollama, start it with OLLAMA_CONTEXT_LENGTH="
                f"{2 ** most_input(question['messages']).bit_length()} or more, or set num_ctx in a Modelfile."
            )
        self._record(_in_scope(question, scope), replies, keep_cost=self.prices == "auto" and cost is not None)
        if cost is None:
            self._unpriced = completion.tokens
            raise self._no_price(replies)
        return replies

    def with_cache(self, cache: str | os.PathLike[str]) -> Self:
        """A chat with these settings and no usage yet, which replays `cache` from its start."""
        chat = copy.copy(self)
        chat.usage, chat._recording = Usage(), Recording(cache)
        return chat

    @property
    def server(self) -> str:
        """What shares a rate limit. Providers set theirs for each model."""
        return f"{self.model} at {self._settings.address.public_url}"

    @property
    def cost_unit(self) -> str:
        return "tokens" if self.prices is None else "money"

    @property
    def is_priced(self) -> bool:
        """Whether it is certain, before any request, that replies will have a cost in money."""
        return self.prices is not None and self._pricing.is_known

    def cost_of(self, replies: Iterable[Reply]) -> float:
        """What these replies cost when they were made, in `cost_unit`. One with no `cost` is priced by its tokens."""
        costs = []
        for reply in replies:
            tokens = Tokens(input=reply.input_tokens, output=reply.output_tokens, cache_read=reply.cached_tokens)
            if (cost := reply.cost or self._pricing.cost(tokens)) is None:
                raise self._no_price()
            costs.append(cost)
        return sum(costs, 0.0)

    def most_cost(self, prompt: Prompt, n: int = 1) -> float | None:
        """The most that a request for `n` replies may cost. None without `max_tokens`."""
        if self._max_tokens is None:
            return None
        messages = self._question(prompt, None)["messages"]
        return self._pricing.cost(Tokens(input=most_input(messages), output=n * self._max_tokens))

    def __repr__(self) -> str:
        address = self._settings.address
        if address.base_url is None and address.client is None:
            return f"Chat({self.model!r})"
        return f"Chat({self.model!r}, base_url={address.public_url!r})"

    @property
    def _max_tokens(self) -> int | None:
        return next(filter(None, map(self.parameters.get, _TOKEN_LIMITS)), None)

    def _question(self, prompt: Prompt, stop: Stop) -> dict[str, Any]:
        messages: Any = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        if not (isinstance(messages, Sequence) and messages and all(map(_is_message, messages))):
            raise TypeError(f"prompt must be text, or a list of messages with a role and content, not {prompt!r:.80}.")
        question = {"model": self.model, "messages": list(map(dict, messages)), **self.parameters}
        if marks := [mark for mark in ([stop] if isinstance(stop, str) else stop or ()) if mark]:
            question["stop"] = marks
        return question

    def _expect(self, question: QuestionFields, request: Request) -> None:
        if (call := current_call()) and (most := self.most_cost(question["messages"], request.n)) is not None:
            call.expect(most * (1 + len(request.unanswered)), self.cost_unit)

    def _count(self, replies: Sequence[Reply]) -> None:
        with _counting:
            self.usage = self.usage.plus(replies)
        self._charge(paying_call(), sum(reply.cost for reply in replies))

    def _count_lost(self, call: Call | None, tokens: Tokens) -> None:
        cost = self._pricing.cost(tokens) or 0.0
        with _counting:
            self.usage = self.usage.plus_lost(tokens.input, tokens.output, cost)
        self._charge(call, cost)
        if call:
            call.expect(0.0, self.cost_unit)  # It has reported now, so the search need not presume the most.

    def _charge(self, call: Call | None, cost: float) -> None:
        if call:
            call.charge(cost, self.cost_unit)

    def _record(self, question: QuestionFields, replies: Sequence[Reply], *, keep_cost: bool) -> None:
        lasting = [reply for reply in replies if reply.flaw != "failed"]  # A server's own failure is worth a retry.
        try:
            if self._recording and lasting:
                self._recording.append(question, lasting, paying_call(), keep_cost=keep_cost)
        except (OSError, ValueError) as error:
            # The reply is paid for, so the caller gets it even from a full disk.
            warnings.warn(f"A reply was not recorded. {error}", ChatWarning, stacklevel=3)

    def _no_price(self, replies: Sequence[Reply] = ()) -> ChatRefused:
        it = in_tier("it", self._unpriced.service_tier if self._unpriced else None)
        error = ChatRefused(f"{self.server} states no cost, and genai-prices has no price for {it}. {GIVE_PRICES}")
        error.replies = replies
        return error


def _check_address(base_url: str | None, api_key: object, client: object) -> None:
    if find_spec("openai") is None:  # It is slow to load, and a replay never does.
        require("openai", "llm")
    if base_url is not None and urlsplit(base_url).scheme not in ("http", "https"):
        raise ValueError("base_url must start with http:// or https://, as in http://localhost:8000/v1.")
    if not (api_key is None or isinstance(api_key, str) or callable(api_key)) or inspect.iscoroutinefunction(api_key):
        raise TypeError(f"api_key must be a text, or a plain function that gives one, not a {type(api_key).__name__}.")
    if client is not None and (base_url is not None or api_key is not None):
        raise ValueError("A client has its own base_url and api_key, so give Chat one or the other.")
    if client is not None and not isinstance(client, require("openai", "llm").OpenAI):
        raise TypeError(
            f"client must be an openai.OpenAI or an openai.AzureOpenAI, not {type(client).__name__}. "
            "For any other client, give refiner or judge a function from a prompt to a text."
        )


def _timeout_of(client: "openai.OpenAI | None") -> float | None:
    if client is None or client.timeout == require("openai", "llm").DEFAULT_TIMEOUT:
        return None
    seconds: float | None = getattr(client.timeout, "read", client.timeout)  # type: ignore[arg-type]
    return seconds


def _is_message(message: object) -> bool:
    return isinstance(message, Mapping) and "role" in message and "content" in message


def _in_scope(question: QuestionFields, scope: str | None) -> QuestionFields:
    return question if scope is None else {**question, "scope": scope}


def _share_out(completion: Completion, cost: float) -> list[Reply]:
    """Give each reply its part of the request's tokens and cost."""
    tokens, count = completion.tokens, len(completion.replies)
    replies = []
    for index, reply in enumerate(completion.replies):
        asked, said, cached = ((total + index) // count for total in (tokens.input, tokens.output, tokens.cache_read))
        share = cost * (asked + said) / tokens.total if tokens.total else cost / count
        replies.append(
            replace(
                reply,
                input_tokens=asked,
                output_tokens=said,
                cached_tokens=cached,
                estimated=tokens.is_estimate,
                cost=share,
            )
        )
    return replies
