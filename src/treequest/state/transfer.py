"""Answers on their way to another process and back.

Pickle recurses, so an answer that points to its parent, which points to its own, would soon fail. The earlier answers
therefore go first, oldest first. On the way back, whatever was sent is only a number.
"""

import io
import pickle
from collections import deque
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from treequest.state.answers import nodes_by_id
from treequest.state.copies import ATOMS, kind_of, parts_of, per_class
from treequest.state.search_state import SearchState
from treequest.types import NodeId

_SHORT = 64  # a text below this is sent back as it is


class Sent:
    """The objects that both processes have, in one order."""

    def __init__(self, answers: list[Any], parts: list[Any]) -> None:
        self.answers = answers
        self.parts = parts

    def __reduce__(self) -> tuple[Any, ...]:
        return Sent, (self.answers, self.parts)


def to_send(answer: Any, state: SearchState[Any]) -> Sent:
    node_of, record = nodes_by_id(state), state.ledger.record
    pointers: dict[NodeId, list[NodeId]] = state.ledger.caches.setdefault(to_send, {})
    parts, waiting = _contents(answer, node_of)
    nodes = {node_of[id(answer)]} if id(answer) in node_of else set()
    while waiting:
        node = waiting.pop()
        if node not in nodes:
            nodes.add(node)
            if node not in pointers:
                pointers[node] = _contents(record[node].payload, node_of)[1]
            waiting += pointers[node]
    return Sent([record[node].payload for node in sorted(nodes)], parts)


def _contents(answer: Any, node_of: dict[int, NodeId]) -> tuple[list[Any], list[NodeId]]:
    """The parts of an answer that are pickled with it, and the nodes that it points to."""
    parts: dict[int, Any] = {}
    nodes, stack = [], [answer]
    while stack:
        value = stack.pop()
        cls = type(value)
        if id(value) in parts or (cls in ATOMS and not (cls in (str, bytes) and len(value) >= _SHORT)):
            continue
        if value is not answer and id(value) in node_of:
            nodes.append(node_of[id(value)])
            continue
        parts[id(value)] = value
        if _pickles_its_parts(cls):
            stack += parts_of(value)
    return list(parts.values()), nodes


@per_class
def _pickles_its_parts(cls: Any) -> bool:
    if cls in (list, tuple, dict, deque):
        return True
    return (
        (kind_of(cls) in ("tuple", "container", "object") or cls.__new__ is object.__new__)
        and (cls.__reduce_ex__, cls.__reduce__) == (object.__reduce_ex__, object.__reduce__)
        and getattr(cls.__getstate__, "__module__", None) in (None, "dataclasses", "pydantic.main")
    )


class PackedAnswer:
    """An answer without the texts that were `sent`, nor the other objects among those that are `is_unchanged`."""

    def __init__(self, answer: Any, sent: Sent, is_unchanged: Callable[[Any], bool]) -> None:
        objects = sent.answers + sent.parts
        numbers = dict(zip(map(id, objects), range(len(objects)), strict=True))
        # These are left to the executor's own pickler, which may know how to send a script's or a notebook's.
        self._code: list[Any] = []

        def number(value: Any) -> int | None:
            if isinstance(value, type | FunctionType | ModuleType):
                self._code.append(value)
                return -len(self._code)
            if id(value) in numbers and (type(value) in ATOMS or (value is not answer and is_unchanged(value))):
                return numbers[id(value)]
            return None

        file = io.BytesIO()
        pickler = _NumberingPickler(file, 5)
        pickler.number = number
        pickler.dump(answer)
        self._data = file.getvalue()

    def open(self, sent: Sent) -> Any:
        unpickler = _NumberingUnpickler(io.BytesIO(self._data))
        unpickler.objects = sent.answers + sent.parts + self._code[::-1]
        return unpickler.load()


class _NumberingPickler(pickle.Pickler):
    number: Callable[[Any], int | None]

    def persistent_id(self, value: Any) -> int | None:
        return self.number(value)


class _NumberingUnpickler(pickle.Unpickler):
    objects: list[Any]

    def persistent_load(self, number: int) -> Any:
        return self.objects[number]
