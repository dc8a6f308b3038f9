"""One paid request: its attempts, and the waits between them."""

import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from random import SystemRandom
from typing import Any

from treequest.call import current_call
from treequest.llm.address import Address
from treequest.llm.connection import NoResponse, Response, exchange
from treequest.llm.endpoint import endpoint_at, is_about_n
from treequest.llm.errors import (
    ChatError,
    ChatUnavailable,
    ReplyLost,
    ServerFault,
    TimedOut,
    error_for,
    error_in,
    status_in,
)
from treequest.llm.reading import read_body, read_choice, written_in
from treequest.llm.reply import Reply
from treequest.llm.tokens import Tokens, count_tokens, estimate_input

logger = logging.getLogger("treequest")

_FIRST_WAIT, _LONGEST_BACKOFF = 0.5, 8.0
_LONGEST_WAIT_ALONE = 120.0
_PATIENCE_ONCE_PAID = 3600.0
_SECONDS_BEFORE_LOGGING, _SECONDS_BETWEEN_LOGS = 10.0, 60.0
_GUESSED_REPLY_TOKENS = 1000
_jitter = SystemRandom().uniform  # The global generator may be seeded by the user.


@dataclass(frozen=True, kw_only=True)
class RequestSettings:
    """How a chat's requests are sent."""

    address: Address
    stream: bool
    timeout: float
    max_retries: int


@dataclass(frozen=True, kw_only=True)
class Completion:
    """The replies to one request, which do not have their shares of its tokens yet."""

    replies: list[Reply]
    tokens: Tokens


class Request:
    """`lost` counts the attempts that may have been billed and gave nothing, however `send` ends."""

    def __init__(self, settings: RequestSettings, question: Mapping[str, Any], n: int) -> None:
        self._settings, self._question = settings, question
        self._endpoint = endpoint_at(settings.address, question["model"])
        self._server = f"{question['model']} at {settings.address.public_url}"
        self._call = current_call()
        self._began = time.monotonic()
        self._retries = self._waits = 0
        self._key = ""
        self.n = min(n, self._endpoint.most_choices or n)
        self.lost = 0

    def send(self, before_attempt: Callable[[], None]) -> Completion:
        """At least one reply and about `n`."""
        is_n_refused = False
        while True:
            self._honour_pause()
            if self._call:
                self._call.raise_if_stopping()
            before_attempt()
            body = self._endpoint.body(self._question, self.n, self._settings.stream)
            try:
                completion = self._attempt(body)
            except ChatError as error:
                if self._endpoint.learn_refusal(error, body):
                    continue
                # Servers word a refusal of `n` in many ways, so any bad request is tried with fewer.
                is_bad_request = type(error) is ChatError and error.status in (400, 422)
                if self.n > 1 and (is_bad_request or (error.status == 500 and is_about_n(error))):
                    self.n //= 2
                    is_n_refused = is_about_n(error)
                else:
                    self._wait_or_raise(error)
            else:
                if is_n_refused:
                    self._endpoint.most_choices = self.n
                return completion

    def guess_tokens(self, max_tokens: int | None) -> Tokens:
        """What an attempt that never reported may have used. Such attempts tend to be the long ones."""
        each = self._endpoint.longest_reply or max_tokens or _GUESSED_REPLY_TOKENS
        output = self.n * min(each, max_tokens or each)
        return Tokens(input=estimate_input(self._question["messages"]), output=output, is_estimate=True)

    def _attempt(self, body: Mapping[str, Any]) -> Completion:
        self._key = self._settings.address.key()
        response = exchange(
            self._settings.address, self._key, "/chat/completions", body, self._settings.timeout, self._call
        )
        if isinstance(response, Response):
            self._endpoint.has_answered = True
            outcome = self._read(response)
        else:
            outcome = self._error_for_silence(response)
        if isinstance(outcome, Completion):
            return outcome
        self.lost += isinstance(outcome, ReplyLost)
        if self._call:
            self._call.raise_if_stopping()
        raise outcome

    def _error_for_silence(self, silence: NoResponse) -> ChatError:
        if not silence.was_sent:
            cause = self._quote(silence.cause) or "no connection in time"
            error = ChatUnavailable(
                f"{self._server} could not be reached: {cause}. Check the URL, and that the server is up."
            )
            error.is_unreachable = True
            return error
        if silence.is_late:
            return TimedOut(f"{self._server} did not answer in time. Check the server, or raise the chat's timeout.")
        return ReplyLost(f"{self._server} lost the connection before it had replied: {self._quote(silence.cause)}.")

    def _read(self, response: Response) -> Completion | ChatError:
        try:
            body = read_body(response.body)
        except (ValueError, TypeError, AttributeError):
            body = response.body.decode("utf-8", "replace")
            has_broken_off = not body.strip() or body.lstrip().startswith(("{", ":", "data:", "event:"))
            if response.status < 300 and has_broken_off:
                return ReplyLost(f"{self._server} ended its response before the JSON was whole.")
        if response.status >= 300:
            return self._error_for_status(response.status, error_in(body), response)
        try:
            return self._read_completion(body, response)
        except (KeyError, TypeError, AttributeError):
            return ChatError(f"{self._server} sent something other than a chat reply: {self._quote(body)}.")

    def _read_completion(self, body: Any, response: Response) -> Completion | ChatError:
        usage = body.get("usage") or {}
        choices = body.get("choices") or []
        written = [written_in(choice) for choice in choices]
        if not any(written) and not usage.get("completion_tokens"):
            for error in (error_in(body), *(choice.get("error") for choice in choices)):
                if status := status_in(error):
                    return self._error_for_status(status, error, response)
        if not choices:
            if not usage:
                raise KeyError("choices")
            choices = [{"error": body.get("error")}]  # It was billed all the same.
        stop = self._question.get("stop", ())
        # Whole replies first, since they show how to read one that was cut off.
        order = sorted(range(len(choices)), key=lambda index: choices[index].get("finish_reason") != "stop")
        replies = {index: read_choice(choices[index], stop, self._endpoint.style) for index in order}
        tokens = count_tokens(usage, self._question["messages"], written)
        self._endpoint.longest_reply = max(self._endpoint.longest_reply, tokens.output // len(choices))
        safe = [replace(r, reason=self._quote(r.reason)) if r.reason else r for _, r in sorted(replies.items())]
        return Completion(replies=safe, tokens=tokens)

    def _error_for_status(self, status: int, said: Any, response: Response) -> ChatError:
        words = said.get("message") or said if isinstance(said, dict) else said
        if isinstance(said, dict) and isinstance(upstream := said.get("metadata"), dict) and "raw" in upstream:
            words = f"{words}: {upstream['raw']}"  # OpenRouter's own message is only "Provider returned error".
        message = f"{self._server} answered HTTP {status}: {self._quote(words)}."
        error = error_for(status, said, response.headers, message, self._settings.address.key_source)
        if isinstance(error, ChatUnavailable) and error.retry_after:
            self._endpoint.paused_until = max(self._endpoint.paused_until, time.monotonic() + error.retry_after)
        return error

    def _honour_pause(self) -> None:
        """Keep to a `Retry-After`, whichever request it was sent to."""
        while (left := self._endpoint.paused_until - time.monotonic()) > 0:
            error = ChatUnavailable(f"{self._server} has asked for no requests in the next {left:.0f} seconds.")
            error.retry_after = left
            if not self._can_wait(left):
                raise error
            self._sleep(left, error)

    def _wait_or_raise(self, error: ChatError) -> None:
        backoff = min(_FIRST_WAIT * 2 ** min(self._waits, 10), _LONGEST_BACKOFF) * _jitter(0.75, 1)
        if isinstance(error, ChatUnavailable):
            seconds = error.retry_after or backoff
            may_retry = self._can_wait(seconds)
            # A search waits as long as it takes, except for a server that was never there.
            self._retries += not (self._call and self._endpoint.has_answered)
        else:
            seconds = min(error.retry_after or backoff, _LONGEST_WAIT_ALONE)
            # After a timeout the search decides whether to pay again, since only it knows the money that is left.
            may_retry = isinstance(error, ServerFault) and not (self._call and isinstance(error, TimedOut))
            self._retries += 1
        if not may_retry or self._retries > self._settings.max_retries:
            raise error
        self._waits += 1
        self._sleep(seconds, error)

    def _can_wait(self, seconds: float) -> bool:
        if self._call is None:
            return seconds <= _LONGEST_WAIT_ALONE
        # A call that has paid nothing loses nothing by handing its slot back to the runner, which then waits.
        has_paid = self._call.has_paid or self.lost > 0
        patience = _PATIENCE_ONCE_PAID if self._call.patience is None else self._call.patience
        return has_paid and time.monotonic() + seconds - self._began <= patience

    def _sleep(self, seconds: float, error: ChatError) -> None:
        now = time.monotonic()
        if now + seconds - self._began >= _SECONDS_BEFORE_LOGGING and now >= self._endpoint.quiet_until:
            self._endpoint.quiet_until = now + _SECONDS_BETWEEN_LOGS
            logger.warning("%s Waiting %.0f s before trying again.", error, seconds)
        if self._call:
            self._call.sleep(seconds)
            self._call.raise_if_stopping()
        else:
            time.sleep(seconds)

    def _quote(self, said: object) -> str:
        return self._settings.address.quote(said, self._key)
