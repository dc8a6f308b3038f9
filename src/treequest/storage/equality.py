"""Values by their content: whether a resumed search has the root state that it had, and which example is which."""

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


def content_text(value: Any) -> str:
    """The same for equal values, in any process. Raise TypeError, with the reason, if its content cannot be told."""
    try:
        return _text(_canonical(value))
    except RecursionError:
        raise TypeError("it holds itself, or is nested too deeply") from None


def _text(canonical: Any) -> str:
    if type(canonical) is tuple:
        return f"({','.join(map(_text, canonical))})"
    if type(canonical) is frozenset:
        return f"{{{','.join(sorted(map(_text, canonical)))}}}"
    if type(canonical) is object or canonical == "<lambda>" or str(canonical).endswith(".<lambda>"):
        raise TypeError("it holds something like a lock, an open file or a lambda")
    return canonical.__qualname__ if isinstance(canonical, type) else repr(canonical)


def _canonical(value: Any) -> Any:
    cls = type(value)
    if cls is float and value.is_integer():  # one blank cell turns a table's column of whole numbers into floats
        return _canonical(int(value))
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
