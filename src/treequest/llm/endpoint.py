"""One model on one OpenAI-compatible server: credentials, and the parameters that it turns out to refuse."""

import os
import re
import uuid
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from threading import Lock
from typing import Any
from urllib.parse import urlsplit

from treequest import __version__
from treequest.extras import require
from treequest.llm.reply import ChatError, ChatWarning, Reply, read_replies

_MOST_STOPS = 4  # OpenAI's limit; the rest are applied to the reply.
_LONGEST_ERROR = 500
_UNSUPPORTED = re.compile(r"unsupported|not support|unknown|unrecogni[sz]ed|not allowed|not permitted|deprecated", re.I)
_ABOUT_N = re.compile(r"\bn\b|choice", re.I)
_REMEDIES = {
    401: "Check the key. A base_url argument gets only the api_key argument, never OPENAI_API_KEY.",
    404: "Check the model's name, and that the base URL ends as the server wants (usually in /v1).",
    429: "Lower the concurrency, or check the account's quota.",
}


@dataclass(frozen=True)
class Address:
    """How to reach a server. Copies of one address share an `Endpoint` within a process."""

    base_url: str | None = field(repr=False)
    api_key: str | None = field(repr=False)
    timeout: float | None
    max_retries: int
    identity: uuid.UUID = field(default_factory=uuid.uuid4)

    def endpoint(self) -> "Endpoint":
        with _connecting:
            return _endpoint(self, os.getpid())


_connecting = Lock()


# A pool unpickles the chat for every call, and a forked child must not use its parent's sockets.
@lru_cache(maxsize=128)
def _endpoint(address: Address, process: int) -> "Endpoint":
    return Endpoint(address)


def public_url(url: str) -> str:
    """The URL without the parts that may hold a secret."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")


class Endpoint:
    def __init__(self, address: Address) -> None:
        self._openai = openai = require("openai", "llm")
        key = address.api_key
        if address.base_url is None:
            key = key or os.environ.get("OPENAI_API_KEY", "").strip()
            if not key and not os.environ.get("OPENAI_BASE_URL"):
                raise ChatError("No model server is set. Set OPENAI_API_KEY or OPENAI_BASE_URL, or pass a base_url.")
        if key and not (key.isascii() and key.isprintable()):
            raise ChatError("The API key holds a line break or a character outside ASCII. Copy it again.")
        timeout = {} if address.timeout is None else {"timeout": address.timeout}
        # Given no key, the client would take the environment's.
        self._client = openai.OpenAI(
            base_url=address.base_url, api_key=key or "none", max_retries=address.max_retries, **timeout
        )
        self._headers: dict[str, Any] = {}
        if address.base_url is not None:
            own = {
                "Accept": "application/json",
                "Content-Type": "application/json",
                "User-Agent": f"treequest/{__version__}",
                "Authorization": f"Bearer {key}" if key else openai.Omit(),
            }
            # The client adds the environment's organisation, project and custom headers for any server.
            self._headers = {name: openai.Omit() for name in self._client.default_headers if name not in own} | own
        url = str(self._client.base_url)
        self._url = public_url(url)
        self._secrets = [secret for secret in (key, urlsplit(url).password) if secret]
        self._refused: set[str] = set()
        self._most_choices: int | None = None

    def request(self, question: Mapping[str, Any], n: int) -> list[Reply]:
        """At least one and about `n` replies, from one paid request."""
        n = wanted = min(n, self._most_choices or n)
        while True:
            body = self._body(question, n)
            try:
                replies = self._post(body, question.get("stop", ()))
            except ChatError as error:
                if self._learn_refusal(error, body):
                    continue
                # Servers word a refusal of `n` in many ways, so ask for fewer and see whether that was it.
                if n == 1 or not (error.status in (400, 422) or (error.status == 500 and _ABOUT_N.search(str(error)))):
                    raise
                n //= 2
            else:
                if n < wanted:
                    self._most_choices = n
                return replies

    def _body(self, question: Mapping[str, Any], n: int) -> dict[str, Any]:
        body = {name: value for name, value in question.items() if name not in self._refused}
        if "max_tokens" in question and "max_tokens" not in body:
            body["max_completion_tokens"] = question["max_tokens"]
        if "stop" in body:
            body["stop"] = body["stop"][:_MOST_STOPS]
        if n > 1:
            body["n"] = n
        return body

    def _learn_refusal(self, error: ChatError, body: Mapping[str, Any]) -> bool:
        if error.status not in (400, 422) or not _UNSUPPORTED.search(str(error)):
            return False
        names = {name for name in ("max_tokens", "stop", "temperature") if name in body and name in str(error).lower()}
        if "temperature" in names:
            warnings.warn(f"{body['model']} refuses this temperature, so it uses its own.", ChatWarning, stacklevel=2)
        self._refused |= names
        return bool(names)

    def _post(self, body: Mapping[str, Any], stop: Sequence[str]) -> list[Reply]:
        # The client's exceptions hold the request with its key and do not pickle, so none is chained to ours.
        status = None
        try:
            # Plain JSON: the client's typed layer checks nothing, and takes most of a call's CPU time.
            answer = self._client.post(
                "/chat/completions", body=body, cast_to=object, options={"headers": self._headers}
            )
        except self._openai.APIStatusError as error:
            status = error.status_code
            said = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
            problem = f"answered HTTP {status}: {self._quote(said).rstrip('.')}. {_REMEDIES.get(status, '')}"
        except self._openai.APITimeoutError:
            problem = "did not answer in time. Check the server, or raise the chat's timeout."
        except self._openai.APIConnectionError as error:
            problem = f"could not be reached: {self._quote(error.__cause__)}. Check the URL, and that the server is up."
        except ValueError as error:
            problem = f"did not exchange valid JSON: {self._quote(error)}"
        else:
            try:
                if replies := read_replies(answer, sum(len(str(part["content"])) for part in body["messages"]), stop):
                    return replies
            except (KeyError, TypeError, AttributeError):
                pass
            problem = f"sent something other than a chat reply: {self._quote(answer)}"
        failure = ChatError(f"{body['model']} at {self._url} {problem}".rstrip())
        failure.status = status
        raise failure

    def _quote(self, said: object) -> str:
        text = str(said)
        for secret in self._secrets:
            text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])", "[key]", text)
        return " ".join(text.split())[:_LONGEST_ERROR]
