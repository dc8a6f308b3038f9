"""What a request used: the server's own count where it is credible, and otherwise an estimate."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_CHARACTERS_PER_TOKEN = 4
_FEWEST_BYTES_PER_TOKEN = 3  # as in code, and in Chinese
_TOKENS_AROUND_A_MESSAGE = 8
_TOKENS_PER_IMAGE = 1500
_SMALLEST_CONTEXT = 1024  # A smaller count is more likely a server's mistake, such as leaving out cached tokens.

Messages = Sequence[Mapping[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Tokens:
    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0
    is_estimate: bool = False
    stated_cost: float | None = None
    """The money that the server says it charged."""
    service_tier: str | None = None
    """The tier that the server says it used, which may not be the one that was asked for."""

    @property
    def total(self) -> int:
        return self.input + self.output


def count_tokens(usage: Mapping[str, Any], messages: Messages, written: Sequence[str]) -> Tokens:
    """`written` is what the model wrote in each choice."""
    asked, said, total = (_amount(usage, f"{part}_tokens") for part in ("prompt", "completion", "total"))
    is_estimate = not (total or (asked and (said or (said == 0 and not any(written)))))
    if not asked:
        asked = max(total - said, 0) if total and said else min(estimate_input(messages), total or math.inf)
    # Some servers bill reasoning in the total and leave it out of the completion.
    said = max(said or 0, (total or 0) - asked)
    if is_estimate and not said:
        said = math.ceil(sum(map(len, written)) / _CHARACTERS_PER_TOKEN)
    # A word takes a token at least. llama.cpp reports fewer, because it counts one choice of several.
    elif len(written) > 1 and said < sum(len(text.split()) for text in written):
        said, is_estimate = said * len(written), True

    details = usage.get("prompt_tokens_details")
    cache_read = _amount(details, "cached_tokens") or _amount(usage, "prompt_cache_hit_tokens") or 0
    cache_write = _amount(details, "cache_write_tokens") or 0
    if cache_read + cache_write > asked:  # Some gateways count them apart from the prompt.
        asked += cache_read + cache_write
    cost = _amount(usage, "cost")
    if cost is not None and usage.get("is_byok"):  # OpenRouter's cost is then only its fee.
        cost += _amount(usage.get("cost_details"), "upstream_inference_cost") or 0
    return Tokens(
        input=int(asked),
        output=int(said),
        cache_read=int(cache_read),
        cache_write=int(cache_write),
        is_estimate=is_estimate,
        stated_cost=cost,
    )


def estimate_input(messages: Messages) -> int:
    text, images = _text_and_images(messages)
    return math.ceil(len(text) / _CHARACTERS_PER_TOKEN) + images * _TOKENS_PER_IMAGE


def most_input(messages: Messages) -> int:
    """An estimate on the high side. Only the server's tokenizer could give a true bound."""
    text, images = _text_and_images(messages)
    for_text = math.ceil(len(text.encode("utf-8", "replace")) / _FEWEST_BYTES_PER_TOKEN)
    return for_text + images * _TOKENS_PER_IMAGE + len(messages) * _TOKENS_AROUND_A_MESSAGE


def is_truncated(messages: Messages, tokens: Tokens) -> bool:
    """Whether the server counted clearly fewer tokens than the prompt has words, each of which takes one at least."""
    if tokens.is_estimate or tokens.input < _SMALLEST_CONTEXT:
        return False
    # A chat template may drop the thinking in a model's own turns.
    text, _ = _text_and_images([message for message in messages if message["role"] != "assistant"])
    return tokens.input + tokens.cache_read + tokens.cache_write < 0.9 * len(re.findall(r"\S{1,32}", text))


def _text_and_images(messages: Messages) -> tuple[str, int]:
    texts, images = [], 0
    for content in (message["content"] for message in messages):
        for part in content if isinstance(content, list | tuple) else [{"text": content or ""}]:
            if "text" in part:
                texts.append(str(part["text"]))
            else:
                images += 1
    return "".join(texts), images


def _amount(fields: object, name: str) -> float | None:
    value = fields.get(name) if isinstance(fields, Mapping) else None
    return value if isinstance(value, int | float) and 0 <= value < math.inf else None
