"""Checks of what users pass in. Each runs before anything is changed."""

import inspect
import math
import operator
import reprlib
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from numbers import Real
from types import CoroutineType
from typing import Any, TypeVar

from treequest.types import Rejected, Result

T = TypeVar("T")

ROUNDING = 1e-9


class ScoreRangeError(ValueError, RuntimeError):
    """A score outside the algorithm's range. TreeQuest programs catch it as a `RuntimeError`."""


class DiscardedTellError(ValueError, RuntimeError):
    """A program ignored what `tell` returned, which TreeQuest allows and which here would lose every result."""

    def __str__(self) -> str:
        return (
            "the state that tell returned was thrown away, and its result with it. States never change, so write: "
            "state = algo.tell(state, trial.trial_id, result)"
        )


def real_number(value: Any, what: str) -> float:
    """Take any scalar that is a real number: NumPy's, a bool, a Decimal, a tensor of no dimensions."""
    kind = getattr(getattr(value, "dtype", None), "kind", "f")
    if not hasattr(value, "__float__") or getattr(value, "ndim", 0) > 0 or kind not in "biuf":
        raise TypeError(f"{what} must be a real number, not {type(value).__name__} {reprlib.repr(value)}")
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def number(value: Any, what: str, low: float = -math.inf, high: float = math.inf, *, positive: bool = False) -> float:
    real = real_number(value, what)
    if not math.isfinite(real):
        raise ValueError(f"{what} must be finite, not {real}")
    if positive and real <= 0:
        raise ValueError(f"{what} must be above 0, not {value!r}")
    if not low <= real <= high:
        bounds = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{what} must be {bounds}, not {value!r}")
    return real


def whole_number(value: Any, what: str, low: float = 1, high: float = math.inf) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{what} must be a whole number, not {reprlib.repr(value)}")
    whole = operator.index(value)
    if not low <= whole <= high:
        bounds = f"at least {low}" if whole < low else f"at most {high}"
        raise ValueError(f"{what} must be {bounds}, not {whole}")
    return whole


def text(value: Any, what: str, meaning: str = "a text that is not empty") -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"{what} must be {meaning}, not {reprlib.repr(value)}")
    return value


def one_of(value: T, what: str, choices: Collection[T]) -> T:
    if value not in tuple(choices):
        raise ValueError(f"{what} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def function_of(value: Any, what: str, *arguments: str) -> None:
    names = " and ".join(arguments)
    if not callable(value):
        raise TypeError(f"{what} must be a function of {names}, not {reprlib.repr(value)}")
    with suppress(ValueError):  # a built-in may have no signature
        try:
            inspect.signature(value).bind(*arguments)
        except TypeError as error:
            count = "one argument" if len(arguments) == 1 else "two arguments"
            raise TypeError(f"{what} must take {count}, {names}: {error}") from None


def action_names(actions: Iterable[str]) -> tuple[str, ...]:
    if type(actions) is not list:
        if isinstance(actions, str):
            raise TypeError(f"actions must be a list of names, not the bare string {actions!r}: write [{actions!r}]")
        if isinstance(actions, (set, frozenset)):  # its order differs between processes, and a seeded search must not
            actions = sorted(actions, key=str)
    try:
        names = tuple(actions)
        "".join(names)
    except TypeError:
        raise TypeError(f"actions must be a list of strings, not {reprlib.repr(actions)}") from None
    if not names:
        raise ValueError(f"actions is empty ({actions!r}): name at least one")
    if len({*names}) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"the action {repeated!r} is repeated: list each action once")
    return names


def reward_priors(value: Any, low: float = -math.inf, high: float = math.inf) -> float | dict[str, float] | None:
    if isinstance(value, Mapping):
        return {name: number(r, f"reward_average_priors[{name!r}]", low, high) for name, r in value.items()}
    return None if value is None else number(value, "reward_average_priors", low, high)


def result_parts(result: Any) -> tuple[Any, Any, float, bool]:
    """A result's new state, its score as yet unchecked, its cost and whether it is terminal."""
    if isinstance(result, (tuple, list)) and len(result) == 2:
        (state, score), cost, terminal = result, 0.0, False
    elif isinstance(result, Result):
        state, score, terminal = result.state, result.score, bool(result.terminal)
        cost = 0.0 if result.cost is None else number(result.cost, "a result's cost", 0.0)
    elif isinstance(result, CoroutineType):
        raise TypeError(
            f"the result is the coroutine {result.__qualname__}(): await it before you tell it, "
            "or give the async generator to tq.search or tq.asearch"
        )
    else:
        raise TypeError(
            f"a result is a pair (new_state, score) or a tq.Result, not {type(result).__name__} {reprlib.repr(result)}"
        )
    return answer(state), score, cost, terminal


def answer(state: Any) -> Any:
    if state is None:
        raise ValueError("the new state is None, which generators take to mean the root: return the answer itself")
    return state


def score(value: Any, bounds: tuple[float, float], minimize: bool) -> float:
    """A score within an algorithm's bounds, or the worst infinity for a rejected answer."""
    if type(value) is float and bounds[0] <= value <= bounds[1]:
        return value
    (low, high), worst = bounds, math.inf if minimize else -math.inf
    real = worst if isinstance(value, Rejected) else real_number(value, "the score")
    if real == worst:
        return real
    if math.isnan(real):
        raise ValueError("the score is nan: give a real number, or tq.Rejected(reason) for an answer that fails")
    if math.isinf(real):
        raise ScoreRangeError(
            f"the score is {real}, which would beat every other: give a finite number, "
            "or tq.Rejected(reason) for an answer that fails"
        )
    if not low - ROUNDING <= real <= high + ROUNDING:
        raise ScoreRangeError(
            f"the score {real!r} is outside the range [{low:g}, {high:g}]: "
            "rescale it, or use tq.AutoSearch(), which takes any finite score"
        )
    return min(high, max(low, real))


def evaluation(value: Any, bounds: tuple[float, float], minimize: bool) -> tuple[float, str | None]:
    """The score and feedback in what an evaluator returned."""
    value, feedback = value if isinstance(value, (tuple, list)) and len(value) == 2 else (value, None)
    if isinstance(feedback, Real):
        raise TypeError(
            f"evaluate returned two numbers, {value!r} and {feedback!r}, and a search has one score. Return that, and "
            'bound the other: `if megabytes > 200: return tq.Rejected("It takes too much memory.")`'
        )
    if isinstance(value, Rejected):
        feedback = feedback or value.feedback
    elif not hasattr(value, "__float__"):
        raise TypeError(
            f"evaluate must return a score, (score, feedback) or tq.Rejected(feedback), not {reprlib.repr(value)}"
        )
    return score(value, bounds, minimize), None if feedback is None else str(feedback)
