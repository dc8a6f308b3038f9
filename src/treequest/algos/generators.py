"""How a generator is given its parent."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

T = TypeVar("T")

_keywords: WeakKeyDictionary[Any, str | None] = WeakKeyDictionary()


def call_generator(generate: Callable[..., T], parent_state: Any) -> T:
    """Pass the parent positionally, unless a `partial` has taken that place by keyword."""
    keyword = None
    if isinstance(generate, partial):
        if generate not in _keywords:
            _keywords[generate] = _parent_keyword(generate)
        keyword = _keywords[generate]
    return generate(parent_state) if keyword is None else generate(**{keyword: parent_state})


def _parent_keyword(generate: Callable[..., Any]) -> str | None:
    bound: set[str] = set()
    inner = generate
    while isinstance(inner, partial):
        bound.update(inner.keywords)
        inner = inner.func
    if not bound:
        return None
    try:
        parameters = list(inspect.signature(generate).parameters.values())
    except ValueError:  # a built-in with no signature
        return None
    if not parameters or parameters[0].name not in bound:
        return None
    for parameter in parameters:
        if parameter.name not in bound and parameter.kind is parameter.KEYWORD_ONLY:
            return parameter.name
    raise TypeError(f"{generate!r} has no free parameter for the parent state: leave one unbound")
