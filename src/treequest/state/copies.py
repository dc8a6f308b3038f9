"""Copying a value without recursion, and without copying what cannot change."""

import copy
import enum
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable
from functools import lru_cache
from types import FunctionType, ModuleType, NoneType, SimpleNamespace
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

ATOMS = frozenset({NoneType, bool, int, float, complex, str, bytes})

# "opaque" may change, but we cannot see its parts.
Kind: TypeAlias = Literal["shared", "tuple", "container", "object", "array", "opaque"]

_CONTAINERS = (list, dict, set, deque)
_PLAIN_CONTAINERS = (list, tuple, dict, set)
_IDENTITIES = (enum.Enum, type, FunctionType, ModuleType)
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8

T = TypeVar("T")


def per_class(function: Callable[[Any], T]) -> Callable[[Any], T]:
    """Remember what a function says of each class."""
    return lru_cache(maxsize=1024)(function)


def is_written_in_python(cls: type) -> bool:
    return cls.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE


def compares_by_identity(cls: Any) -> bool:
    return cls.__eq__ is object.__eq__


@per_class
def kind_of(cls: Any) -> Kind:
    # Dropping the copy of an object with a `__del__` might close what the original holds.
    if (
        cls in ATOMS
        or cls is object
        or issubclass(cls, _IDENTITIES)
        or (is_written_in_python(cls) and hasattr(cls, "__del__"))
    ):
        return "shared"
    if issubclass(cls, tuple):
        return "tuple" if cls is tuple or hasattr(cls, "_fields") else "shared"
    if issubclass(cls, _CONTAINERS):
        return "container"
    if cls is np.ndarray:
        return "array"
    is_model = hasattr(cls, "__pydantic_fields_set__")
    is_plain = is_written_in_python(cls) and cls.__new__ is object.__new__ and not hasattr(cls, "__deepcopy__")
    has_identity = compares_by_identity(cls)
    if (
        cls is SimpleNamespace
        or is_model
        or (is_plain and not (has_identity and cls.__reduce__ is not object.__reduce__))
    ):
        return "object"
    return (
        "opaque"
        if has_identity or cls.__hash__ is None or (is_written_in_python(cls) and hasattr(cls, "__deepcopy__"))
        else "shared"
    )


def is_frozen(value: Any) -> bool:
    """Whether a value cannot be changed, though what it holds may be."""
    return _is_frozen(type(value))


@per_class
def _is_frozen(cls: Any) -> bool:
    if hasattr(cls, "__dataclass_params__"):
        return bool(cls.__dataclass_params__.frozen and cls.__dataclass_params__.eq)
    kind = kind_of(cls)
    return kind == "tuple" or issubclass(cls, enum.Enum) or (kind == "shared" and not compares_by_identity(cls))


def attributes(value: Any) -> dict[str, Any]:
    """An object's own attributes, those in slots too."""
    found = dict(getattr(value, "__dict__", ()))
    for name, slot in _slots(type(value)).items():
        try:
            found[name] = slot.__get__(value)
        except AttributeError:  # it is not set
            continue
    return found


@per_class
def _slots(cls: Any) -> dict[str, Any]:
    return {
        name: member
        for base in cls.__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if type(member).__name__ == "member_descriptor"
    }


def parts_of(value: Any) -> list[Any]:
    """All that a tuple, container or object holds: its items and keys, then its attributes and their names."""
    if isinstance(value, dict):
        parts = [*value, *dict.values(value)]  # an OrderedDict's order shows in the first
    else:
        parts = list(value) if isinstance(value, (tuple, *_CONTAINERS)) else []
    if type(value) not in _PLAIN_CONTAINERS:
        found = attributes(value)
        parts += [*found, *found.values()]
    return parts


def shell_of(value: Any) -> Any:
    """A shallow copy, made without the user's own constructors and setters."""
    cls: Any = type(value)
    if cls in (list, dict, set):
        return value.copy()
    base: Any = next(base for base in (*_CONTAINERS, SimpleNamespace, object) if issubclass(cls, base))
    if issubclass(cls, OrderedDict | defaultdict | deque) or (base is not object and cls.__new__ is not base.__new__):
        return copy.copy(value)
    shell = base.__new__(cls)
    if base in _CONTAINERS:
        base.__init__(shell, dict.items(value) if base is dict else value)
    _set_attributes(shell, attributes(value))
    return shell


def _set_attributes(value: Any, found: dict[str, Any]) -> None:
    slots = _slots(type(value))
    for name, item in found.items():
        if name in slots:
            slots[name].__set__(value, item)
        else:
            value.__dict__[name] = item


def with_parts(value: Any, shell: Any, new: Callable[[Any], Any]) -> Any:
    """`value` with `new(part)` for each part, made in its `shell`."""
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(new, value))
    if isinstance(value, dict):
        base: Any = OrderedDict if isinstance(value, OrderedDict) else dict
        base.clear(shell)
        for key, item in base.items(value):
            base.__setitem__(shell, new(key), new(item))
    elif isinstance(value, set):
        set.clear(shell)
        set.update(shell, map(new, value))
    elif isinstance(value, list):
        list.__setitem__(shell, slice(None), map(new, value))
    elif isinstance(value, deque):
        deque.clear(shell)
        deque.extend(shell, map(new, value))
    if type(value) not in _PLAIN_CONTAINERS:
        _set_attributes(shell, {name: new(item) for name, item in attributes(value).items()})
    return shell


class Mapper:
    """Maps a value part by part, from the inside out. A subclass says what becomes of each part."""

    def __init__(self) -> None:
        self.mapped: dict[int, Any] = {}  # by the id of the part

    def leaf(self, value: Any) -> Any:
        """What becomes of an array or of an opaque value."""
        raise NotImplementedError

    def branch(self, value: Any, parts: list[Any], new_parts: list[Any], build: Callable[[], Any]) -> Any:
        """What becomes of a value with these parts. `build` makes a copy of it with the new ones."""
        raise NotImplementedError

    def new(self, value: Any) -> Any:
        return self.mapped.get(id(value), value)

    def run(self, top: Any) -> Any:
        mapped = self.mapped
        stack: list[tuple[Any, list[Any] | None, Any]] = [(top, None, None)]
        while stack:
            value, parts, shell = stack.pop()
            if parts is not None:
                new_parts = [mapped.get(id(part), part) for part in parts]
                mapped[id(value)] = self.branch(value, parts, new_parts, lambda: with_parts(value, shell, self.new))  # noqa: B023
                continue
            kind = kind_of(type(value))
            if kind == "shared" or id(value) in mapped:
                continue
            if kind in ("array", "opaque"):
                mapped[id(value)] = self.leaf(value)
            else:
                parts = parts_of(value)
                inner = [(part, None, None) for part in parts if type(part) not in ATOMS]
                if not inner:
                    mapped[id(value)] = self.branch(value, parts, parts, lambda: shell_of(value))  # noqa: B023
                    continue
                # The shell stands for the value from now on, as one of its parts may point back to it.
                shell = mapped[id(value)] = value if kind == "tuple" else shell_of(value)
                stack.append((value, parts, shell))
                stack += inner
        return self.new(top)
