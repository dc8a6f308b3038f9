"""From tokens to cost: at the user's prices, the server's own figure, or the price list of genai-prices."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal, Protocol

from treequest import checks
from treequest.extras import require
from treequest.llm.tokens import Tokens

Prices = tuple[float, float] | tuple[float, float, float] | Literal["auto"] | None

GIVE_PRICES = "Give its prices for a million input and output tokens, as in prices=(2.5, 10), or (0, 0) if it is free."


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
    """The cost that the server states, and otherwise the listed one."""

    def __init__(self, model: str, url: str) -> None:
        self._model = model
        providers = require("genai_prices.data_snapshot", "llm").get_snapshot().providers
        provider = next((provider.id for provider in providers if re.match(provider.api_pattern, url)), None)
        # Any other server is taken for a proxy, where a name such as "openai/gpt-4o" gives the provider.
        self._provider = provider or "litellm"
        self._stated_per_token: float | None = None
        # The list has entries with no price, which would make a paid model look free.
        self._is_listed = False
        with suppress(LookupError):
            self._is_listed = self._listed_cost(Tokens(input=1, output=1)) > 0
        self.is_known = self._is_listed or provider == "openrouter"  # which always states the cost
        if provider and not self.is_known:
            raise ValueError(f"genai-prices has no price for {model!r} at {provider}. Check the name. {GIVE_PRICES}")

    def cost(self, tokens: Tokens) -> float | None:
        if tokens.stated_cost is not None:
            self._stated_per_token = tokens.stated_cost / max(tokens.total, 1)
            return float(tokens.stated_cost)
        if self._is_listed:
            return self._listed_cost(tokens)
        return None if self._stated_per_token is None else self._stated_per_token * tokens.total

    def _listed_cost(self, tokens: Tokens) -> float:
        genai_prices = require("genai_prices", "llm")
        usage = genai_prices.Usage(
            input_tokens=tokens.input,
            output_tokens=tokens.output,
            cache_read_tokens=tokens.cache_read,
            cache_write_tokens=tokens.cache_write,
        )
        return float(genai_prices.calc_price(usage, self._model, provider_id=self._provider).total_price)


def pricing_for(prices: Any, model: str, url: str) -> Pricing:
    if prices is None:
        return InTokens()
    if isinstance(prices, str) and prices == "auto":
        return AutoPrices(model, url)
    if isinstance(prices, tuple | list) and len(prices) in (2, 3):
        return GivenPrices(prices)
    raise ValueError(
        f'prices must be "auto", or the money for a million input and output tokens, as in (2.5, 10), not {prices!r}.'
    )
