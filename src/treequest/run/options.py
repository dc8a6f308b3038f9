"""The keyword arguments of every search, checked before anything is paid for."""

import difflib
import math
import os
from collections.abc import Callable
from concurrent.futures import Executor
from inspect import iscoroutinefunction
from typing import Any, Generic, TypedDict, Unpack

from treequest.algos.base import Algorithm
from treequest.common import checks
from treequest.types import StateT

MAX_CONCURRENCY = 10_000


class Keywords(TypedDict, Generic[StateT], total=False):
    """What `search`, `search_many`, their async forms and `compare` take. docs/runner.md explains each."""

    budget: int | None
    budget_each: int | None
    max_cost: float | None
    max_seconds: float | None
    target: float | None
    max_depth: int | None
    concurrency: int
    eval_concurrency: int | None
    rescores: float | None
    timeout: float | None
    patience: float | None
    checkpoint: str | os.PathLike[str] | None
    name: str | None
    allow_pickle: bool
    seed: int | None
    root_state: StateT | str | None
    executor: Executor | None
    on_result: Callable[..., object] | None
    progress: bool | None


class Options:
    """`Keywords` with their defaults. A limit that was not given is infinite."""

    def __init__(self, **given: Unpack[Keywords]) -> None:
        for keyword in given.keys() - Keywords.__annotations__.keys():
            meant = difflib.get_close_matches(keyword, Keywords.__annotations__, 1)
            raise TypeError(f"unexpected keyword argument {keyword!r}" + (f": write {meant[0]}" if meant else ""))

        def optional(keyword: str, check: Callable[..., Any], default: Any = None, **bounds: Any) -> Any:
            value = given.get(keyword)
            return default if value is None or value == default else check(value, keyword, **bounds)

        self.budget: float = optional("budget", checks.whole_number, math.inf)
        self.budget_each: float = optional("budget_each", checks.whole_number, math.inf)
        self.max_cost: float = optional("max_cost", checks.number, math.inf, positive=True)
        self.max_seconds: float = optional("max_seconds", checks.number, math.inf, positive=True)
        self.timeout: float = optional("timeout", checks.number, math.inf, positive=True)
        self.target: float | None = optional("target", checks.number)
        self.max_depth: int | None = optional("max_depth", checks.whole_number)
        self.concurrency: int = optional("concurrency", checks.whole_number, 1, high=MAX_CONCURRENCY)
        self.eval_concurrency: int = optional("eval_concurrency", checks.whole_number, self.concurrency)
        self.rescores: float | None = optional("rescores", checks.number, low=0.0)
        self.patience: float | None = optional("patience", checks.number, low=0.0)
        self.seed: int | None = optional("seed", checks.whole_number, low=0)
        self.checkpoint = given.get("checkpoint")
        self.name = given.get("name")
        self.allow_pickle = bool(given.get("allow_pickle"))
        self.root_state = given.get("root_state")
        self.executor = given.get("executor")
        self.on_result = given.get("on_result")
        self.progress = given.get("progress")

        if min(self.budget, self.budget_each, self.max_cost, self.max_seconds) == math.inf:
            raise TypeError("a search needs a limit: give budget, budget_each, max_cost or max_seconds")
        if not isinstance(self.name, str | None):
            raise TypeError(f"name must be a string, not {self.name!r}")
        if not isinstance(self.executor, Executor | None):
            raise TypeError(
                f"executor must be a concurrent.futures.Executor, not {self.executor!r}; "
                "for a Dask client, pass client.get_executor()"
            )
        if any(cls.__name__ == "InterpreterPoolExecutor" for cls in type(self.executor).__mro__):
            raise TypeError(
                "an InterpreterPoolExecutor cannot run calls, as they need NumPy, which does not load in a second "
                "interpreter. Use a ProcessPoolExecutor"
            )
        if self.on_result is not None and (not callable(self.on_result) or iscoroutinefunction(self.on_result)):
            raise TypeError(f"on_result must be a plain function, not {self.on_result!r}")

    @property
    def limits(self) -> dict[str, float]:
        """Those that were given, as a checkpoint notes them."""
        limits = {name: vars(self)[name] for name in ("budget", "budget_each", "max_cost", "max_seconds", "target")}
        return {name: value for name, value in limits.items() if value not in (None, math.inf)}


def algorithm(algo: Any) -> Algorithm[Any]:
    if algo is None:
        from treequest.algos.auto_search.algo import AutoSearch  # a program with another algorithm need not load it

        return AutoSearch()
    if not isinstance(algo, Algorithm):
        raise TypeError(f"algo must be an algorithm such as tq.ABMCTSA(), with the brackets, not {algo!r}")
    return algo
