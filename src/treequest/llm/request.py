"""One paid request: its attempts, and the waits between them."""

import logging
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from random import SystemRandom
from typing import Any

from treequest.common.call import current_call
from treequest.llm.address import Address
from treequest.llm.connection import Exchange, NoResponse, Response
from treequest.llm.endpoint import endpoint_at, is_about_n, wants_responses
from treequest.llm.errors import (
    ChatError,
    ChatUnavailable,
    ReplyLost,
    ServerFault,
    TimedOut,
    error_for,
    error_in,
    status_in,
    unreachable,
    words_in,
)
from treequest.llm.reading import read_body, read_choice, written_in
from treequest.llm.reply import Reply
from treequest.llm.tokens import Tokens, count_tokens, estimate_input

logger = logging.getLogger("treequest")

_FIRST_WAIT, _LONGEST_BACKOFF = 0.5, 8.0
_LONGEST_WAIT_ALONE = 120.0
_PATIENCE_ONCE_PAID = 3600.0
_SECONDS_BEFORE_LOGGING, _SECONDS_BETWEEN_LOGS = 10.0, 60.0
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
    """However `send` ends, `on_lost` is told once of each attempt that may have been billed and gave nothing."""

    def __init__(
        self,
        settings: RequestSettings,
        question: Mapping[str, Any],
        n: int,
        max_tokens: int | None,
        on_lost: Callable[[Tokens], None],
    ) -> None:
        self._settings, self._question, self._max_tokens, self._on_lost = settings, question, max_tokens, on_lost
        self._endpoint = endpoint_at(settings.address, question["model"])
        self._server = f"{question['model']} at {settings.address.public_url}"
        self._call = current_call()
        self._began = time.monotonic()
        self._retries = self._waits = 0
        self._key = ""
        self._uses_responses = self._endpoint.uses_responses
        self._input_tokens: int | None = None
        self.n = min(n, self._endpoint.most_choices or n)
        self.unanswered = deque[Exchange]()

    def send(self, before_attempt: Callable[[], None]) -> Completion:
        """At least one reply and about `n`."""
        try:
            # The runner waits no longer for a call that it stops, so what is lost must be charged there and then.
            with self._call.on_stop(self._report_lost) if self._call else nullcontext():
                return self._send(before_attempt)
        finally:
            self._report_lost()

    def _send(self, before_attempt: Callable[[], None]) -> Completion:
        is_n_refused = False
        while True:
            self._honour_pause()
            if self._call:
                self._call.raise_if_stopping()
            before_attempt()
            body = self._endpoint.body(self._question, self.n, self._settings.stream, self._uses_responses)
            try:
                completion = self._attempt(body)
            except ChatError as error:
                if self._endpoint.learn_refusal(error, body):
                    continue
                if not self._uses_responses and wants_responses(error):
                    self._uses_responses, self.n = True, 1
                    continue
                # Servers word a refusal of `n` in many ways, so any bad request is tried with fewer.
                is_bad_request = type(error) is ChatError and error.status in (400, 422)
                if self.n > 1 and (is_bad_request or (error.status == 500 and is_about_n(error))):
                    self.n //= 2
                    is_n_refused = is_about_n(error)
                else:
                    self._wait_or_raise(error)
            else:
                if is_n_refused or self._uses_responses:
                    self._endpoint.most_choices, self._endpoint.uses_responses = self.n, self._uses_responses
                return completion

    def _report_lost(self) -> None:
        with suppress(IndexError):  # The runner's thread may take the last one.
            while self.unanswered:
                output = self._endpoint.tokens_in(self.unanswered.popleft().seconds, self._max_tokens)
                asked = self._input_tokens or estimate_input(self._question["messages"])
                self._on_lost(Tokens(input=asked, output=self.n * output, is_estimate=True))

    def _attempt(self, body: Mapping[str, Any]) -> Completion:
        self._key = self._settings.address.key()
        path = "/responses" if self._uses_responses else "/chat/completions"
        exchange = Exchange(self._settings.address, self._key, path, body, self._settings.timeout)
        self.unanswered.append(exchange)
        try:
            response = exchange.wait(self._call)
        except Exception:  # The client could not build the request.
            self._not_lost(exchange)
            raise
        self._endpoint.has_answered |= isinstance(response, Response)
        outcome = self._read(response) if isinstance(response, Response) else self._error_for_silence(response)
        if not isinstance(outcome, ReplyLost):
            self._not_lost(exchange)
        if isinstance(outcome, Completion):
            self._endpoint.learn_pace(outcome.tokens.output / len(outcome.replies), exchange.seconds)
            self._input_tokens = outcome.tokens.input
            return outcome
        if self._call:
            self._call.raise_if_stopping()
        raise outcome

    def _not_lost(self, exchange: Exchange) -> None:
        with suppress(ValueError):  # The call was stopped a moment ago.
            self.unanswered.remove(exchange)

    def _error_for_silence(self, silence: NoResponse) -> ChatError:
        if not silence.was_sent:
            return unreachable(self._server, self._quote(silence.cause))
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
        safe = [replace(r, reason=self._quote(r.reason)) if r.reason else r for _, r in sorted(replies.items())]
        return Completion(replies=safe, tokens=replace(tokens, service_tier=body.get("service_tier")))

    def _error_for_status(self, status: int, said: Any, response: Response) -> ChatError:
        message = f"{self._server} answered HTTP {status}: {self._quote(words_in(said))}."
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
        has_paid = self._call.has_paid or bool(self.unanswered)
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
