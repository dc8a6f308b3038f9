"""A state as text, for viewers that may not unpickle it."""

import reprlib
from collections.abc import Iterable, Mapping
from typing import Any

from treequest.state.copies import attributes
from treequest.storage import classes
from treequest.types import NodeId

_MAX_LENGTH = 100_000
_MAX_NESTING = 8
_BRACKETS: dict[type, str] = {list: "[]", tuple: "()", set: "{}", frozenset: "{}", dict: "{}"}

_leaves = reprlib.Repr()
_leaves.maxstring = _leaves.maxother = _MAX_LENGTH


def preview(value: Any, node_of: Mapping[int, NodeId] = {}) -> str:
    """Text of bounded length, without hidden fields. `node_of` has the earlier answers, by their `id`."""
    try:
        return _Preview(value, node_of).text(value, 0)
    except Exception:  # the user's own properties and __str__ run here
        return f"<{type(value).__name__}>"


class _Preview:
    def __init__(self, state: Any, node_of: Mapping[int, NodeId]) -> None:
        self._state = state
        self._node_of = node_of
        self._room = _MAX_LENGTH

    def text(self, value: Any, depth: int) -> str:
        cls: Any = type(value)
        if value is not self._state and id(value) in self._node_of and not isinstance(value, str | int | float | None):
            return f"<node {self._node_of[id(value)]}>"
        fields = classes.shown_fields(value)
        # Only the state itself is opened: what it holds may be a client.
        if fields is None and not depth and cls.__repr__ is object.__repr__:
            if cls.__str__ is not object.__str__:
                return str(value)[:_MAX_LENGTH]
            fields = {name: item for name, item in attributes(value).items() if name[:1] != "_"}
        if fields is not None:
            name = classes.class_name(value).rpartition(":")[2].rpartition(".")[2]
            return name + self._items(((f"{key}=", item) for key, item in fields.items()), "()", depth)
        if cls is dict:
            return self._items(((f"{_leaves.repr(key)}: ", item) for key, item in value.items()), "{}", depth)
        if cls in _BRACKETS:
            return self._items((("", item) for item in value), _BRACKETS[cls], depth)
        text = _leaves.repr(value)
        self._room -= len(text)
        return text

    def _items(self, items: Iterable[tuple[str, Any]], brackets: str, depth: int) -> str:
        texts = []
        for head, item in items:
            self._room -= len(head) + 2
            if self._room <= 0 or depth >= _MAX_NESTING:
                texts.append("...")
                break
            texts.append(head + self.text(item, depth + 1))
        return brackets[0] + ", ".join(texts) + brackets[1]
