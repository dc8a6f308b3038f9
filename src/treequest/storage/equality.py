"""Whether a resumed search has the root state that it had."""

import copyreg
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from inspect import getattr_static
from types import BuiltinFunctionType, FunctionType, NoneType
from typing import Any

from treequest.storage import classes
from treequest.storage.plain_types import BY_CLASS


def states_equal(first: Any, second: Any) -> bool:
    """Whether two states would be stored alike, but for the order of sets and dicts. Neither's `==` is used."""
    try:
        return bool(_canonical(first) == _canonical(second))
    except RecursionError:  # they contain themselves; to refuse the right one would strand its results
        return type(first) is type(second)


def _canonical(value: Any) -> Any:
    cls = type(value)
    if cls in (NoneType, bool, float, str, bytes):
        return repr(value)
    if cls is list:
        return tuple(map(_canonical, value))
    if cls in (set, frozenset, dict):
        return cls, frozenset(map(_canonical, value.items() if cls is dict else value))
    if isinstance(value, defaultdict):
        return cls, _canonical(dict(value))
    if cls in BY_CLASS:
        return cls, _canonical(BY_CLASS[cls].simplify(value))
    if stored := classes.take_apart(value):
        return stored.class_name, _canonical(_without_caches(cls, stored.content))
    if isinstance(value, type | FunctionType | BuiltinFunctionType):
        return value.__module__, value.__qualname__
    try:
        recipe = copyreg.dispatch_table.get(cls, lambda value: value.__reduce_ex__(4))(value)
    except TypeError:  # it does not pickle, so it is not the one that was stored
        return object()
    return tuple(
        _canonical(list(part) if isinstance(part, Iterator) else _without_caches(cls, part)) for part in recipe
    )


def _without_caches(cls: type, attributes: Any) -> Any:
    """A `cached_property` that has been read is no change."""
    if type(attributes) is not dict:
        return attributes
    return {
        name: _without_caches(cls, value) if name == "__dict__" else value
        for name, value in attributes.items()
        if not isinstance(getattr_static(cls, str(name), None), cached_property)
    }
