"""The arguments of `search` and `asearch`, checked before anything is paid for."""

import math
import os
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, fields
from inspect import iscoroutinefunction
from typing import Any, Self

from treequest import checks
from treequest.algos.auto_search.algo import AutoSearch
from treequest.algos.base import Algorithm

MAX_CONCURRENCY = 10_000


@dataclass(kw_only=True)
class Options:
    budget: int
    concurrency: int
    target: float | None
    max_cost: float | None
    max_seconds: float | None
    max_depth: int | None
    timeout: float | None
    patience: float
    checkpoint: str | os.PathLike[str] | None
    name: str | None
    allow_pickle: bool
    seed: int | None
    root_state: Any
    executor: Executor | None
    on_result: Callable[[Any, Any], object] | None
    progress: bool | None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        return cls(**{field.name: arguments[field.name] for field in fields(cls)})

    def __post_init__(self) -> None:
        self.budget = checks.whole_number(self.budget, "budget")
        self.concurrency = checks.whole_number(self.concurrency, "concurrency", 1, MAX_CONCURRENCY)
        self.patience = checks.number(self.patience, "patience", 0.0)
        if self.max_depth is not None:
            self.max_depth = checks.whole_number(self.max_depth, "max_depth")
        if self.target is not None:
            self.target = checks.number(self.target, "target")
        for limit in ("max_cost", "max_seconds", "timeout"):
            value = getattr(self, limit)
            setattr(self, limit, None if value in (None, math.inf) else checks.number(value, limit, positive=True))
        if not isinstance(self.name, str | None):
            raise TypeError(f"name must be a string, not {self.name!r}")
        if not isinstance(self.executor, Executor | None):
            raise TypeError(
                f"executor must be a concurrent.futures.Executor, not {self.executor!r}; "
                "for a Dask client, pass client.get_executor()"
            )
        if self.on_result is not None and (not callable(self.on_result) or iscoroutinefunction(self.on_result)):
            raise TypeError(f"on_result must be a plain function of (state, trial), not {self.on_result!r}")


def generators_by_action(generate: Any) -> dict[str, Callable[..., Any]]:
    generators = dict(generate) if isinstance(generate, Mapping) else {"generate": generate}
    for action in checks.action_names(generators):
        if not callable(generators[action]):
            raise TypeError(
                f"generate must be a function of the parent state, or a dict of them, not {generators[action]!r}"
            )
    return generators


def algorithm(algo: Any) -> Algorithm[Any]:
    if algo is None:
        return AutoSearch()
    if not isinstance(algo, Algorithm):
        raise TypeError(f"algo must be an algorithm such as tq.ABMCTSA(), with the brackets, not {algo!r}")
    return algo
