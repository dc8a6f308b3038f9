"""What a chat model gives back, and how it is read from a server's JSON."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

Flaw = Literal["empty", "refused", "cut off"]

_CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True)
class Reply:
    """One sample of a model. The samples of one request share its tokens evenly."""

    text: str
    flaw: Flaw | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    estimated: bool = False
    """Whether the token counts are our estimate, because the server's were missing or impossible."""
    replayed: bool = False
    """Whether it came from the recorded replies, so that nothing was paid this time."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


@dataclass(frozen=True)
class Usage:
    """What a `Chat` has paid for, and how many of its replies were replayed, estimated or flawed."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    """Money when the chat has prices, and otherwise tokens."""
    replayed: int = 0
    estimated: int = 0
    empty: int = 0
    refused: int = 0
    cut_off: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def plus(self, replies: Sequence[Reply], cost: float) -> "Usage":
        """This usage after one request's replies, or after some replayed ones."""
        paid = [reply for reply in replies if not reply.replayed]
        flaws = [reply.flaw for reply in replies]
        return Usage(
            calls=self.calls + bool(paid),
            input_tokens=self.input_tokens + sum(reply.input_tokens for reply in paid),
            output_tokens=self.output_tokens + sum(reply.output_tokens for reply in paid),
            cost=self.cost + cost,
            replayed=self.replayed + len(replies) - len(paid),
            estimated=self.estimated + sum(reply.estimated for reply in paid),
            empty=self.empty + flaws.count("empty"),
            refused=self.refused + flaws.count("refused"),
            cut_off=self.cut_off + flaws.count("cut off"),
        )


class ChatError(OSError):
    """A request that failed for good, after the client's retries. It holds no key, and it pickles."""

    status: int | None = None
    """The HTTP status, when the server answered."""
    replies: Sequence[Reply] = ()
    """The replies that had arrived, when `n` took several requests."""


class ChatWarning(UserWarning):
    """A reply was flawed or could not be recorded, or the model refused a setting."""


def read_replies(body: dict[str, Any], prompt_length: int, stop: Sequence[str]) -> list[Reply]:
    """The replies in a chat completion, each ended at the first of `stop` whether or not the server did so."""
    choices = body["choices"]
    texts = [_text_of(choice["message"]) for choice in choices]
    input_tokens, output_tokens, estimated = _count_tokens(body.get("usage") or {}, prompt_length, texts)
    replies = []
    for index, (choice, whole) in enumerate(zip(choices, texts, strict=True)):
        text = whole[: min((whole.index(mark) for mark in stop if mark in whole), default=None)]
        flaw: Flaw | None = None
        if choice["message"].get("refusal") or choice.get("finish_reason") == "content_filter":
            flaw = "refused"
        elif choice.get("finish_reason") == "length" and text == whole:
            flaw = "cut off"
        elif not text.strip():
            flaw = "empty"
        shares = ((total + index) // len(choices) for total in (input_tokens, output_tokens))
        replies.append(Reply(text, flaw, next(shares), next(shares), estimated))
    return replies


def _text_of(message: dict[str, Any]) -> str:
    content = message.get("content") or message.get("refusal") or ""
    if not isinstance(content, str):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    # JSON can carry half a surrogate pair, which no file or database would take.
    return content.encode("utf-8", "replace").decode("utf-8")


def _count_tokens(usage: dict[str, Any], prompt_length: int, texts: list[str]) -> tuple[int, int, bool]:
    input_tokens, output_tokens = usage.get("prompt_tokens"), usage.get("completion_tokens")
    if not input_tokens or output_tokens is None:
        return -(-prompt_length // _CHARACTERS_PER_TOKEN), -(-sum(map(len, texts)) // _CHARACTERS_PER_TOKEN), True
    # Some servers bill reasoning in the total and leave it out of the completion.
    output_tokens = max(output_tokens, (usage.get("total_tokens") or 0) - input_tokens)
    # A word takes a token at least. llama.cpp reports fewer, because it counts one choice of several.
    if len(texts) > 1 and output_tokens < sum(len(text.split()) for text in texts):
        return input_tokens, output_tokens * len(texts), True
    return input_tokens, output_tokens, False
