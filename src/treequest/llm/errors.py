"""Requests that fail, by kind: the server is busy, it refuses for good, or the failure is this request's own."""

import json
import math
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from treequest.common.wording import printable
from treequest.llm.reply import Reply
from treequest.types import FailedCall, Refused, Unavailable


class ChatError(OSError):
    """A request that failed for good, after any retries. It holds no key, and it pickles."""

    status: int | None = None
    """The HTTP status, when the server answered."""
    replies: Sequence[Reply] = ()
    """The replies that had arrived, when `n` took several requests."""
    retry_after: float | None = None
    """The seconds that the server asked us to wait."""


class ChatUnavailable(ChatError, Unavailable):
    """The server is busy or out of reach, and billed nothing."""


class ChatRefused(ChatError, Refused):
    """No request will work: the key is wrong, the model is unknown, or the account may spend no more."""


class ServerFault(ChatError):
    """The server failed in a way that another attempt may not."""


class ReplyLost(ServerFault):
    """The request went out and no reply came back, so it may have been billed."""


class TimedOut(ReplyLost):
    pass


# By name, since a client may be built on httpx or httpx2, or else on urllib3 or aiohttp.
BEFORE_SENDING = {"ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError", "UnsupportedProtocol"}
BEFORE_SENDING |= {"NewConnectionError", "NameResolutionError", "ClientConnectorError", "ClientConnectorDNSError"}

LONGEST_QUOTE = 500

_BUSY = (429, 498, 502, 503, 529)  # 498 is Groq's, for no capacity, and 529 Anthropic's
_GATEWAY_TIMEOUTS = (504, 524)
_STATUS_OF_CODE = {"rate_limit": 429, "overloaded": 529, "unavailable": 503, "server_error": 500}

_MODERATED = re.compile(r"moderat|flagged|guardrail|prompt injection|content.?(policy|filter)|safety", re.I)
# Not "exceeded your current quota", which is also how Gemini words its limit for one minute.
_NO_CREDIT = re.compile(
    r"insufficient.(quota|balance|credits|funds)|exceeded_current_quota|balance.(is too low|exhausted)|are depleted"
    r"|spend(ing)?.(limit|cap)|API usage limits|usage_limit_exceeded|budget_exceeded|blocked_api_access"
    r"|\blimit: 0(?!\.?\d)",
    re.I,
)
_MISTRALS_ALLOWANCE = "x-ratelimit-limit-req-minute"
_BAD_KEY = re.compile(r"api.key.(not valid|invalid|expired)|(incorrect|invalid|pass a valid).api.key", re.I)
_BAD_MODEL = re.compile(r"model.(not.found|not exist|decommissioned)|(invalid|not a valid|unknown) model", re.I)
_TOO_LARGE = re.compile(r"request too large", re.I)  # OpenAI's 429 for a prompt that no wait would admit
_RETRY_IN = re.compile(r'"retryDelay": "([\d.]+)s"')

_CHECK_MODEL = "Check the model's name, and that the base URL ends as the server wants (usually in /v1)."


def error_for(status: int, body: Any, headers: Mapping[str, str], message: str, key_source: str) -> ChatError:
    """The error for a response with this status and JSON. `message` says what happened, and gains the remedy."""
    whole = json.dumps(body, default=str)
    # Other fields may echo the prompt, which can be about anything.
    said = str([body.get(name) for name in ("message", "code", "type", "details")]) if isinstance(body, dict) else whole
    retry_after = _retry_after(headers, whole)
    error: ChatError
    if _NO_CREDIT.search(said) or headers.get(_MISTRALS_ALLOWANCE) == "0" or (status == 402 and retry_after is None):
        error = ChatRefused(f"{message} Check the account's credit, quota and spend limit.")
    elif status == 401 or (status == 400 and _BAD_KEY.search(said)):
        error = ChatRefused(f"{message} Check the key {key_source}.")
    elif status == 403 and not _MODERATED.search(whole):
        error = ChatRefused(f"{message} Check that the key may use this model.")
    elif status in (404, 405, 410) or (status == 400 and _BAD_MODEL.search(said)):
        error = ChatRefused(f"{message} {_CHECK_MODEL}")
    elif status in (*_BUSY, 402) and not _TOO_LARGE.search(said):
        error = ChatUnavailable(message)
    elif status in _GATEWAY_TIMEOUTS:
        error = ReplyLost(f"{message} If the model takes long, try stream=True.")
    elif status in (408, 409) or status >= 500:
        error = ServerFault(message)
    else:
        error = ChatError(message)
    error.status, error.retry_after = status, retry_after
    return error


def error_from_client(raised: BaseException, model: str) -> ChatError | None:
    """What another client's exception says of its server: that it is busy, that it refuses, or neither."""
    causes = [raised]
    for cause in causes:  # Frameworks wrap a client's exceptions, and `requests` passes them on as arguments.
        causes += [
            one for one in (cause.__cause__, *cause.args) if isinstance(one, BaseException) and one not in causes
        ]
    if any(isinstance(cause, ChatError | Unavailable | Refused | FailedCall) for cause in causes):
        return None
    for cause in causes:
        if type(cause).__name__ in BEFORE_SENDING:
            return unreachable(model, str(cause) or type(cause).__name__)
        response = getattr(cause, "response", None)
        statuses = (getattr(one, name, None) for name in ("status_code", "code", "status") for one in (cause, response))
        if status := next((one for one in statuses if isinstance(one, int) and 400 <= one < 600), None):
            said = error_in(_body_of(cause, response))
            headers = getattr(response, "headers", None) or getattr(cause, "headers", None) or {}
            message = f"{model} got HTTP {status}: {printable(str(words_in(said)))[:LONGEST_QUOTE].rstrip('.')}."
            error = error_for(status, said, headers, message, "of your client")
            return error if isinstance(error, ChatUnavailable | ChatRefused) else None
    return None


def _body_of(raised: BaseException, response: Any) -> Any:
    """Not the exception's own text where there is another, since that may hold a URL with a key."""
    body = getattr(raised, "body", None) or getattr(raised, "details", None)
    with suppress(AttributeError, RuntimeError):  # There is no response, or it is a stream that was not read.
        body = body or response.text
    if not (body and isinstance(body, str | dict | list)):
        body = getattr(raised, "message", None) or getattr(raised, "error", None) or type(raised).__name__
    with suppress(TypeError, ValueError):
        return json.loads(body)  # type: ignore[arg-type]
    return body


def unreachable(server: str, cause: str) -> ChatUnavailable:
    error = ChatUnavailable(f"{server} could not be reached: {cause}. Check the URL, and that the server is up.")
    error.is_unreachable = True
    return error


def error_in(body: Any) -> Any:
    """The error object in a response's JSON. Gemini wraps it in a list, and vLLM does not wrap it."""
    if isinstance(body, list) and body:
        body = body[0]
    return body.get("error") or body if isinstance(body, dict) else body


def words_in(error: Any) -> object:
    if not isinstance(error, dict):
        return error
    words = error.get("message") or error
    upstream = error.get("metadata")  # OpenRouter's own message is only "Provider returned error".
    return f"{words}: {upstream['raw']}" if isinstance(upstream, dict) and "raw" in upstream else words


def status_in(error: Any) -> int | None:
    """The real status of an error that came inside an HTTP 200."""
    if not isinstance(error, dict):
        return None
    code = f"{error.get('code')} {error.get('type')}"
    if number := re.match(r"[45]\d\d\b", code):
        return int(number[0])
    if _NO_CREDIT.search(code):
        return 429
    return next((status for words, status in _STATUS_OF_CODE.items() if words in code), None)


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    """The seconds that the server asks us to wait."""
    in_body = _RETRY_IN.search(body)
    header = headers.get("retry-after", "")
    for text, unit in ((headers.get("retry-after-ms", ""), 1e-3), (header, 1), (in_body[1] if in_body else "", 1)):
        with suppress(ValueError):
            if 0 < (seconds := float(text) * unit) < math.inf:
                return seconds
    if until := parsedate_tz(header):
        now = parsedate_tz(headers.get("date", ""))  # by the server's clock, which ours may not agree with
        if (seconds := mktime_tz(until) - (mktime_tz(now) if now else time.time())) > 0:
            return seconds
    return None
