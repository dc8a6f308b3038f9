"""What this process has learnt about one model on one server. Every chat that goes there shares it."""

import math
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from treequest.llm.address import Address
from treequest.llm.errors import ChatError
from treequest.llm.reading import ReplyStyle
from treequest.llm.reply import ChatWarning
from treequest.llm.responses import as_responses_request

_MOST_STOPS = 4  # OpenAI's limit; the rest are applied to the reply.
_UNSUPPORTED = (
    r"unsupported|not support|unknown|unrecogni[sz]ed|not allowed|not permitted|deprecated|extra_forbidden|"
    r"only\b.{0,40}\b(allowed|supported|accepted)"
)
# The fields that a request can do without, and how servers refuse each.
_REFUSALS = {
    "max_tokens": re.compile(_UNSUPPORTED, re.I),
    "temperature": re.compile(rf"{_UNSUPPORTED}|may only be|must be 1\b", re.I),
    "stream_options": re.compile(""),
    "stop": re.compile(""),  # whatever the complaint, since we apply it to the reply anyway
}
_ABOUT_N = re.compile(r"(?<![\\\w])n(\b|_cmpl)|choice|candidate|(one|multiple) (completion|sample)", re.I)
_WANTS_RESPONSES = re.compile(r"v1/responses|not a chat model|chatcompletion operation does not work")
# For a model that has not replied yet.
_GUESSED_TOKENS, _GUESSED_TOKENS_A_SECOND = 1000, 100
_LONGEST_REPLY = 128_000  # Models stop about here without max_tokens.


@dataclass
class Endpoint:
    style: ReplyStyle = field(default_factory=ReplyStyle)
    refused: set[tuple[str, str]] = field(default_factory=set)
    """Fields, each with the value that was refused."""
    most_choices: int | None = None
    uses_responses: bool = False
    """Whether only the Responses API serves the model."""
    completions: int = 0
    tokens_written: float = 0.0
    """Summed over the completions, for one choice of each."""
    seconds_writing: float = 0.0
    has_answered: bool = False
    paused_until: float = 0.0
    """The end of the latest `Retry-After`, by the monotonic clock."""
    quiet_until: float = 0.0
    """Until then, waiting for this server is not logged again."""

    def body(self, question: Mapping[str, Any], n: int, stream: bool, uses_responses: bool) -> dict[str, Any]:
        """The request for `n` replies, as this server takes it."""
        fields = dict(question)
        fields |= fields.pop("extra_body", None) or {}
        if stream:
            fields |= {"stream": True, "stream_options": {"include_usage": True}}
        # A server would apply a stop to the model's thinking too, and end the reply before its answer.
        if (stop := fields.pop("stop", None)) and self.style.has_replied and not self.style.thinks:
            fields["stop"] = stop[:_MOST_STOPS]
        for name in _REFUSALS:
            if name in fields and (name, repr(fields[name])) in self.refused:
                value = fields.pop(name)
                if name == "max_tokens":
                    fields["max_completion_tokens"] = value
        return as_responses_request(fields) if uses_responses else fields | ({"n": n} if n > 1 else {})

    def learn_pace(self, tokens: float, seconds: float) -> None:
        self.tokens_written += tokens
        self.seconds_writing += seconds
        self.completions += 1

    def tokens_in(self, seconds: float, max_tokens: int | None) -> int:
        """The tokens of a reply that was lost after this long: a usual one's at least, as a server may finish it."""
        if self.completions and self.seconds_writing:
            usual, pace = self.tokens_written / self.completions, self.tokens_written / self.seconds_writing
        else:
            usual, pace = max_tokens or _GUESSED_TOKENS, _GUESSED_TOKENS_A_SECOND
        return min(math.ceil(max(usual, pace * seconds)), max_tokens or _LONGEST_REPLY)

    def learn_refusal(self, error: ChatError, body: Mapping[str, Any]) -> bool:
        """Whether the error names a field of `body` that the next request will do without."""
        if type(error) is not ChatError or error.status not in (400, 422):
            return False
        said = _servers_words(error)
        names = [name for name, words in _REFUSALS.items() if name in body and name in said and words.search(said)]
        if "temperature" in names:
            warnings.warn(f"{body['model']} refuses this temperature, so it uses its own.", ChatWarning, stacklevel=2)
        self.refused.update((name, repr(body[name])) for name in names)
        return bool(names)


def is_about_n(error: ChatError) -> bool:
    return bool(_ABOUT_N.search(_servers_words(error)))


def wants_responses(error: ChatError) -> bool:
    return error.status in (400, 404) and bool(_WANTS_RESPONSES.search(_servers_words(error)))


def _servers_words(error: ChatError) -> str:
    return str(error).partition(f"HTTP {error.status}:")[2].lower()


_endpoints: dict[tuple[str, str, str | None], Endpoint] = {}


def endpoint_at(address: Address, model: str) -> Endpoint:
    """Each key has its own, because it has its own rate limit."""
    key = address.api_key if isinstance(address.api_key, str) else None
    return _endpoints.setdefault((address.url, model, key), Endpoint())
