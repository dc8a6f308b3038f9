"""Checks of what users pass in. Each runs before anything is changed."""

import math
import operator
import reprlib
import warnings
from collections.abc import Iterable, Mapping
from types import CoroutineType
from typing import Any

from treequest.types import Result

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


def one_of(value: str, what: str, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise ValueError(f"{what} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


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


def result_parts(result: Any, bounds: tuple[float, float]) -> tuple[Any, float, float, bool]:
    """A result's new state, score, cost and whether it is terminal."""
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
    if state is None:
        raise ValueError("the new state is None, which generators take to mean the root: return the answer itself")
    if type(score) is not float:
        score = real_number(score, "the score in (new_state, score)")
    if not bounds[0] <= score <= bounds[1]:
        score = _clamped(score, *bounds)
    return state, score, cost, terminal


def warn_if_changed_in_place(answer: object, score: float, parent_score: float) -> None:
    """For an answer that is its parent's own object. A noisy judge can explain it, so it is no error."""
    if score != parent_score and type(answer).__hash__ is None:
        warnings.warn(
            f"a generator returned its parent's own {type(answer).__name__} with another score. States are not copied, "
            "so changing one changes an earlier answer too: start from copy.deepcopy(parent)",
            RuntimeWarning,
            stacklevel=4,
        )


def _clamped(score: float, low: float, high: float) -> float:
    if math.isnan(score):
        raise ValueError("the score is nan: give a real number, or report the call with algo.fail(...)")
    if math.isinf(score):
        raise ScoreRangeError(f"the score is {score}: give a finite number, or report the call with algo.fail(...)")
    if not low - ROUNDING <= score <= high + ROUNDING:
        raise ScoreRangeError(
            f"the score {score!r} is outside the range [{low:g}, {high:g}]: "
            "rescale it, or use tq.AutoSearch(), which takes any finite score"
        )
    return min(high, max(low, score))
