"""From tokens to cost: at the user's prices, the server's own figure, or the price list of genai-prices."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal, Protocol

from treequest.common import checks
from treequest.common.extras import require
from treequest.llm.reply import ChatWarning
from treequest.llm.tokens import Tokens

Prices = tuple[float, float] | tuple[float, float, float] | Literal["auto"] | None

GIVE_PRICES = "Give its prices for a million input and output tokens, as in prices=(2.5, 10), or (0, 0) if it is free."

_STANDARD_TIERS = (None, "auto", "default", "standard", "standard_only", "on_demand")


class Pricing(Protocol):
    @property
    def is_known(self) -> bool:
        """Whether every reply is sure to have a cost."""

    def cost(self, tokens: Tokens) -> float | None: ...


class InTokens:
    is_known = True

    def cost(self, tokens: Tokens) -> float:
        return float(tokens.total)


class GivenPrices:
    is_known = True

    def __init__(self, prices: Sequence[float]) -> None:
        self._input, self._output, *cached = (checks.number(price, "each of prices", 0.0) for price in prices)
        self._cached = cached[0] if cached else self._input

    def cost(self, tokens: Tokens) -> float:
        for_input = (tokens.input - tokens.cache_read) * self._input + tokens.cache_read * self._cached
        return (for_input + tokens.output * self._output) / 1e6


class AutoPrices:
    """The cost that the server states, and otherwise the listed one for the service tier."""

    def __init__(self, model: str, url: str, tier: str | None) -> None:
        providers = require("genai_prices.data_snapshot", "llm").get_snapshot().providers
        provider = next((provider.id for provider in providers if re.match(provider.api_pattern, url)), None)
        # Any other server is taken for a proxy, where a name such as "openai/gpt-4o" gives the provider.
        self._provider, self._tier = provider or "litellm", tier
        # A provider may take a path for a name, as Google does "models/gemini-2.5-pro".
        self._names = [model, model.rpartition("/")[2]] if provider else [model]
        self._stated_per_token: float | None = None
        listed = self._listed(Tokens(input=1, output=1))
        self.is_known = listed is not None or provider == "openrouter"  # which always states the cost
        if provider and not self.is_known:
            what = in_tier(f"{model!r} at {provider}", tier)
            raise ValueError(f"genai-prices has no price for {what}. Check the name. {GIVE_PRICES}")
        if listed and not provider:
            warnings.warn(
                f"Unless {url} states what {model} costs, it is given {listed.provider.name}'s price for "
                f"{listed.model.id}. Is that wrong? {GIVE_PRICES}",
                ChatWarning,
                stacklevel=4,
            )

    def cost(self, tokens: Tokens) -> float | None:
        if tokens.stated_cost is not None:
            self._stated_per_token = tokens.stated_cost / max(tokens.total, 1)
            return float(tokens.stated_cost)
        if listed := self._listed(tokens):
            return float(listed.total_price)
        return None if self._stated_per_token is None else self._stated_per_token * tokens.total

    def _listed(self, tokens: Tokens) -> Any:
        """The list's calculation, or None if it has no price for the model in this tier."""
        genai_prices = require("genai_prices", "llm")
        usage = genai_prices.Usage(
            input_tokens=tokens.input,
            output_tokens=tokens.output,
            cache_read_tokens=tokens.cache_read,
            cache_write_tokens=tokens.cache_write,
        )
        tier = tokens.service_tier or self._tier
        for name in self._names:
            calculate = partial(genai_prices.calc_price, usage, name, provider_id=self._provider)
            with suppress(LookupError):
                standard = calculate()
                if tokens.total and not standard.total_price:  # An entry with no price would make it look free.
                    return None
                if tier in _STANDARD_TIERS or (standard.provider.id, tier) == ("groq", "flex"):  # at the same price
                    return standard
                tiered = calculate(price_context={"service_tier": tier})
                # For a tier that it lacks, the list gives the standard price.
                return None if tiered.model_price == standard.model_price else tiered
        return None


def in_tier(model: str, tier: str | None) -> str:
    return model if tier in _STANDARD_TIERS else f"{model} in the service tier {tier!r}"


def pricing_for(prices: Any, model: str, url: str, tier: str | None) -> Pricing:
    if prices is None:
        return InTokens()
    if isinstance(prices, str) and prices == "auto":
        return AutoPrices(model, url, tier)
    if isinstance(prices, tuple | list) and len(prices) in (2, 3):
        return GivenPrices(prices)
    raise ValueError(
        f'prices must be "auto", or the money for a million input and output tokens, as in (2.5, 10), not {prices!r}.'
    )
