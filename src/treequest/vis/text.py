"""Any state as readable text, and any annotation as plain data."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

MAX_NESTING = 40
MAX_ITEMS = 200_000
_INLINE_WIDTH = 100
_SCALARS = (int, float, bool, type(None))


def encodable(text: str) -> str:
    """Spell out lone surrogates, which no file can hold."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode("utf-8")


def failure_text(what: str, error: Exception) -> str:
    """What stands in for a state that could not be shown."""
    try:
        message = str(error)
    except Exception:
        message = "(no message)"
    return encodable(f"[{what} raised {type(error).__name__}: {message}]")


def describe(state: object) -> str:
    """A string as it is, a record field by field, and anything else by its repr. Never raises."""
    if type(state) is str:
        return encodable(state)
    lines: list[str] = []
    try:
        _write(_attributes_if_opaque(state), "", "", (), lines)
    except Exception as error:
        lines.append(failure_text(f"reading this {type(state).__name__}", error))
    if len(lines) > MAX_ITEMS:
        lines[MAX_ITEMS:] = [f"[cut after {MAX_ITEMS:,} items]"]
    return encodable("\n".join(lines))


def plain(value: object, depth: int = 0) -> Any:
    """`value` as strict JSON data; what JSON cannot hold becomes text."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if depth > MAX_NESTING:
        raise ValueError(f"an annotation contains itself or is nested over {MAX_NESTING} deep; pass flatter data")
    if type(value) in _SCALARS:
        return value if not isinstance(value, float) or math.isfinite(value) else str(value)
    if isinstance(value, Mapping):
        return {describe(key): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    return describe(value)


def _attributes_if_opaque(state: object) -> object:
    """Say more than `<Answer object at 0x…>`. Only the state itself is opened: what it holds may be a client."""
    kind: Any = type(state)
    if kind.__repr__ is object.__repr__ and kind.__str__ is object.__str__ and not dataclasses.is_dataclass(kind):
        return {name: value for name, value in getattr(state, "__dict__", {}).items() if name[:1] != "_"} or state
    return state


def _entries(value: Any) -> Iterator[tuple[str, object]] | None:
    """The headed parts of a container, or None for a value that is written in one piece."""
    fields: Iterable[tuple[object, object]]
    if isinstance(value, Mapping):
        fields = value.items()
    elif dataclasses.is_dataclass(type(value)):
        fields = ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value) if field.repr)
    elif hasattr(type(value), "__repr_args__"):  # pydantic
        fields = value.__repr_args__()
    elif isinstance(value, tuple) and hasattr(value, "_fields"):
        fields = zip(value._fields, value, strict=True)
    elif isinstance(value, list | tuple) and not _fits_one_line(value):
        return (("-", item) for item in value)
    else:
        return None
    return ((f"{_leaf(name)}:", item) for name, item in fields)


def _fits_one_line(items: list[object] | tuple[object, ...]) -> bool:
    if all(type(item) in _SCALARS for item in items):
        return True
    words = [item for item in items if isinstance(item, str) and item.isidentifier()]
    return len(words) == len(items) and sum(map(len, words)) < _INLINE_WIDTH


def _leaf(value: Any) -> str:
    try:
        kind: Any = type(value)
        if isinstance(value, str | np.generic) or kind.__repr__ is object.__repr__:
            return str(value)
        return repr(value)
    except Exception as error:
        return failure_text(f"repr of {type(value).__name__}", error)


def _write(value: object, head: str, indent: str, ancestors: tuple[int, ...], lines: list[str]) -> None:
    inner = indent + "  " if head else indent
    entries = None if isinstance(value, (str, *_SCALARS)) else _entries(value)
    if entries is None:
        text = _leaf(value)
    elif id(value) in ancestors:
        text = f"[the {type(value).__name__} that contains this]"
    elif len(ancestors) >= MAX_NESTING:
        text = f"[nested over {MAX_NESTING} deep]"
    else:
        start = len(lines)
        if head:
            lines.append(indent + head)
        for name, item in entries:
            if len(lines) > MAX_ITEMS:
                return
            _write(item, name, inner, (*ancestors, id(value)), lines)
        if len(lines) > start + bool(head):
            return
        del lines[start:]
        text = _leaf(value)
    if head and "\n" in text:
        lines.append(f"{indent}{head}\n{inner}" + text.replace("\n", "\n" + inner))
    else:
        lines.append(f"{indent}{head} {text}" if head else text)
