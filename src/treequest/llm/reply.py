"""What a chat model gives back, and what a chat has used."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

Flaw = Literal["empty", "refused", "cut off", "failed"]


@dataclass(frozen=True)
class Reply:
    """One sample of a model. The samples of one request share its tokens and its cost evenly."""

    text: str
    """The answer, without the model's thinking."""
    flaw: Flaw | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    estimated: bool = False
    """Whether the token counts are our estimate, because the server's were missing or impossible."""
    replayed: bool = False
    """Whether it came from the recorded replies, so that nothing was paid this time."""
    thinking: str = ""
    reason: str | None = None
    """The server's own words for the flaw."""
    cached_tokens: int = 0
    """The input tokens that the server read from its prompt cache."""
    cost: float = 0.0
    """What it cost when it was made: money when the chat has prices, and otherwise tokens."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def has_answer(self) -> bool:
        """Whether there is a text to score. It may be cut off."""
        return self.flaw in (None, "cut off") and bool(self.text.strip())

    def describe_flaw(self) -> str:
        """The flaw, as the end of a sentence that starts with "The reply"."""
        flaw = "failed on the server" if self.flaw == "failed" else f"was {self.flaw}"
        if self.reason:
            flaw += f" ({self.reason})"
        if self.flaw == "cut off" and not self.has_answer:
            flaw += " while the model was thinking" if self.thinking else " before it began"
            flaw += "" if self.reason == "repetition" else ". Raise max_tokens"
        return flaw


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
    failed: int = 0
    lost: int = 0
    """Attempts that gave no reply and may have been billed. Their tokens and cost are included, as estimates."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def plus(self, replies: Sequence[Reply]) -> "Usage":
        """This usage after one request's replies, or after some replayed ones."""
        paid = [reply for reply in replies if not reply.replayed]
        flaws = [reply.flaw for reply in replies]
        return replace(
            self,
            calls=self.calls + bool(paid),
            input_tokens=self.input_tokens + sum(reply.input_tokens for reply in paid),
            output_tokens=self.output_tokens + sum(reply.output_tokens for reply in paid),
            cost=self.cost + sum(reply.cost for reply in paid),
            replayed=self.replayed + len(replies) - len(paid),
            estimated=self.estimated + sum(reply.estimated for reply in paid),
            empty=self.empty + flaws.count("empty"),
            refused=self.refused + flaws.count("refused"),
            cut_off=self.cut_off + flaws.count("cut off"),
            failed=self.failed + flaws.count("failed"),
        )

    def plus_lost(self, input_tokens: int, output_tokens: int, cost: float) -> "Usage":
        return replace(
            self,
            input_tokens=self.input_tokens + input_tokens,
            output_tokens=self.output_tokens + output_tokens,
            cost=self.cost + cost,
            lost=self.lost + 1,
        )


class ChatWarning(UserWarning):
    """A reply was flawed or could not be recorded, or the model refused a setting."""
