"""Any state as readable text, and any annotation as plain data."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from treequest.storage.classes import shown_fields

MAX_NESTING = 40
MAX_ITEMS = 200_000
MAX_FIELDS = 1000  # a state with more is shown in one piece
_FIELD_NESTING = 3
_REPEATED_LINES = 10  # a longer part that occurs twice in a state is written once
_INLINE_WIDTH = 100
_SCALARS = (int, float, bool, type(None))

Links = Mapping[int, str]
"""What to write in place of an object, by its `id`."""


class Field(NamedTuple):
    """A part of a state that can be copied on its own, such as a file. A state in one piece has no name."""

    name: str | None
    text: str
    is_exact: bool  # a string as it is, and not our description of something else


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


def describe(state: object, links: Mapping[int, str] = {}) -> str:
    """A string as it is, a record field by field, and anything else by its repr. Never raises."""
    if type(state) is str:
        return encodable(state)
    return _Description(links).of(_attributes_if_opaque(state))


def split_fields(state: object, links: Links) -> list[Field] | None:
    """A record's fields, and those of a nested one that holds long text. None for a state of one piece."""
    try:
        state = _attributes_if_opaque(state)
        if _named_items(state) is None and not _holds_text(state):
            return None
        fields = list(islice(_fields(state, (), links), MAX_FIELDS + 1))
    except Exception:  # `describe` says what went wrong
        return None
    return fields if 0 < len(fields) <= MAX_FIELDS else None


def plain(value: object, depth: int = 0) -> Any:
    """`value` as strict JSON data; what JSON cannot hold becomes text."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if depth > MAX_NESTING:
        raise ValueError(f"an annotation contains itself or is nested over {MAX_NESTING} deep; pass flatter data")
    if type(value) in _SCALARS:
        return value if not isinstance(value, float) or math.isfinite(value) else str(value)
    if isinstance(value, Mapping):
        return {describe(key): plain(item, depth + 1) for key, item in _named_items(value) or ()}
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    return describe(value)


def _is_opaque(value: object) -> bool:
    kind: Any = type(value)
    return bool(kind.__repr__ is object.__repr__ and kind.__str__ is object.__str__)


def _attributes_if_opaque(state: object) -> object:
    """Say more than `<Answer object at 0x…>`. Only the state itself is opened: what it holds may be a client."""
    if _is_opaque(state) and _named_items(state) is None:
        return {name: value for name, value in getattr(state, "__dict__", {}).items() if name[:1] != "_"} or state
    return state


def _named_items(value: object) -> Iterable[tuple[object, object]] | None:
    # Records first: the stand-in for one is also a mapping, and as that it has the hidden fields too.
    if (fields := shown_fields(value)) is not None:
        return fields.items()
    return value.items() if isinstance(value, Mapping) else None


def _items(value: object) -> Iterable[tuple[object, object]] | None:
    """The parts of a container, by name or by number. None for a value that is written in one piece."""
    if isinstance(value, (str, *_SCALARS)):
        return None
    if (named := _named_items(value)) is not None:
        return named
    if isinstance(value, list | tuple | deque | set | frozenset) and not _fits_one_line(value):
        return enumerate(value)
    return None


def _fits_one_line(items: Any) -> bool:
    if all(type(item) in _SCALARS for item in items):
        return True
    words = [item for item in items if isinstance(item, str) and item.isidentifier()]
    return len(words) == len(items) and sum(map(len, words)) < _INLINE_WIDTH


def _holds_text(value: object) -> bool:
    return any(isinstance(item, str) and "\n" in item for _, item in _items(value) or ())


def _fields(value: object, path: tuple[str, ...], links: Links) -> Iterator[Field]:
    for key, item in _items(value) or ():
        names = (*path, _leaf(key))
        if len(names) < _FIELD_NESTING and id(item) not in links and _holds_text(item):
            yield from _fields(item, names, links)
        else:
            text = _Description(links).of(item, within=value)
            yield Field(name=encodable("/".join(names)), text=text, is_exact=isinstance(item, str))


def _leaf(value: Any) -> str:
    try:
        kind: Any = type(value)
        if isinstance(value, str | np.generic) or kind.__repr__ is object.__repr__:
            return str(value)
        return repr(value)
    except Exception as error:
        return failure_text(f"repr of {type(value).__name__}", error)


class _Description:
    """The lines of one value. No long part is written twice, so they grow no faster than the value itself."""

    def __init__(self, links: Links) -> None:
        self._links = links
        self._lines: list[str] = []
        self._written: dict[int, object] = {}  # keeps each alive, so that no other takes its id

    def of(self, value: object, within: object = None) -> str:
        lines = self._lines
        try:
            self._write(value, "", "", () if within is None else (id(within),))
        except Exception as error:
            lines.append(failure_text(f"reading this {type(value).__name__}", error))
        if len(lines) > MAX_ITEMS:
            lines[MAX_ITEMS:] = [f"[cut after {MAX_ITEMS:,} items]"]
        return encodable("\n".join(lines))

    def _write(self, value: object, head: str, indent: str, ancestors: tuple[int, ...]) -> None:
        inner = indent + "  " if head else indent
        items = _items(value)
        if id(value) in ancestors:
            text = f"[the {type(value).__name__} that contains this]"
        elif ancestors and id(value) in self._links and (items is not None or _is_opaque(value)):
            text = self._links[id(value)]
        elif items is None:
            text = _leaf(value)
        elif id(value) in self._written:
            text = f"[the same {type(value).__name__} as above]"
        elif len(ancestors) >= MAX_NESTING:
            text = f"[nested over {MAX_NESTING} deep]"
        elif self._write_items(value, items, indent + head if head else None, inner, (*ancestors, id(value))):
            return
        else:
            text = _leaf(value)
        if head and "\n" in text:
            self._lines.append(f"{indent}{head}\n{inner}" + text.replace("\n", "\n" + inner))
        else:
            self._lines.append(f"{indent}{head} {text}" if head else text)

    def _write_items(
        self,
        value: object,
        items: Iterable[tuple[object, object]],
        heading: str | None,
        indent: str,
        ancestors: tuple[int, ...],
    ) -> bool:
        """Returns whether there was any."""
        lines, start = self._lines, len(self._lines)
        for key, item in items:
            if len(lines) > MAX_ITEMS:
                return True
            if heading and len(lines) == start:
                lines.append(heading)
            self._write(item, "-" if isinstance(items, enumerate) else f"{_leaf(key)}:", indent, ancestors)
        if len(lines) > start + _REPEATED_LINES:
            self._written[id(value)] = value
        return len(lines) > start
