"""A generator's or an evaluator's own copy of a stored answer, to which it may do what it likes.

It shares only what is immutable and what cannot be copied; large arrays it gets read-only. In the answer that it gives
back, each copy that it left unchanged becomes the original again, so that memory grows only with what is new.
"""

import copy
from collections.abc import Callable
from operator import is_
from typing import Any

import numpy as np

from treequest.state import transfer
from treequest.state.copies import ATOMS, Mapper, compares_by_identity, is_frozen, kind_of, parts_of
from treequest.state.search_state import SearchState
from treequest.types import NodeId

LARGE_ARRAY = 1 << 20  # bytes


class PrivateCopy:
    """Call `open` and then `pack` where the call runs, and `unpack` at home. It pickles at any depth."""

    __slots__ = ("_answer", "_copies", "_sent", "_state")

    def __init__(self, answer: Any, state: SearchState[Any] | None, sent: transfer.Sent | None = None) -> None:
        self._answer = answer
        self._state = state  # None in another process
        self._sent = sent
        self._copies: dict[int, tuple[Any, Any]] = {}  # each copy and its original, by the copy's id

    def open(self) -> Any:
        """The function's own version of the answer."""
        answer = self._answer
        if type(answer) in ATOMS or (is_frozen(answer) and ATOMS.issuperset(map(type, parts_of(answer)))):
            return answer
        return _Copying(self._copies, answer).run(answer)

    def pack(self, answer: Any) -> Any:
        """The function's answer, for `unpack`."""
        if self._copies:
            answer = _Returning(self._copies, answer).run(answer)
        if self._state is not None or self._sent is None:
            return answer
        # What the function could reach may have been changed here, and then it is not what is at home.
        unchanged = {id(original) for _, original in self._copies.values()}
        return transfer.PackedAnswer(answer, self._sent, lambda part: id(part) in unchanged)

    def unpack(self, packed: Any) -> Any:
        """The answer to store."""
        if type(packed) is not transfer.PackedAnswer:
            return packed
        assert self._sent is not None
        return packed.open(self._sent)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._sent is None and self._state is not None and type(self._answer) not in ATOMS:
            self._sent = transfer.to_send(self._answer, self._state)
        return _arrive, (self._sent, self._answer)


def _arrive(sent: transfer.Sent | None, answer: Any) -> PrivateCopy:
    return PrivateCopy(answer, None, sent)


def copy_of(state: SearchState[Any], node: NodeId) -> PrivateCopy:
    return PrivateCopy(state.ledger.record[node].payload, state)


def _are_same(first: list[Any], second: list[Any]) -> bool:
    return len(first) == len(second) and all(map(is_, first, second))


class _Copying(Mapper):
    def __init__(self, copies: dict[int, tuple[Any, Any]], top: Any) -> None:
        super().__init__()
        self._copies = copies
        self._top = top
        self._uncopyable: set[int] = set()

    def leaf(self, value: Any) -> Any:
        if kind_of(type(value)) == "array" and value.nbytes >= LARGE_ARRAY:
            view = value.view()
            view.flags.writeable = False
            return self._noted(view, value)
        try:
            return self._noted(copy.deepcopy(value), value)
        except Exception:  # it is, or holds, something like a lock
            self._uncopyable.add(id(value))
            return value

    def branch(self, value: Any, parts: list[Any], new_parts: list[Any], build: Callable[[], Any]) -> Any:
        is_plain = self._uncopyable and compares_by_identity(type(value)) and value is not self._top
        if is_plain and not self._uncopyable.isdisjoint(map(id, parts)):
            return value  # a client or a pool, whose lock or socket guards the rest of it
        return value if is_frozen(value) and _are_same(parts, new_parts) else self._noted(build(), value)

    def _noted(self, made: Any, original: Any) -> Any:
        self._copies[id(made)] = made, original
        return made


class _Returning(Mapper):
    def __init__(self, copies: dict[int, tuple[Any, Any]], answer: Any) -> None:
        super().__init__()
        self._copies = copies
        self._answer = answer

    def leaf(self, value: Any) -> Any:
        original = self._original(value)
        if type(original) is not np.ndarray or (value.shape, value.dtype) != (original.shape, original.dtype):
            return value
        is_view = original.nbytes >= LARGE_ARRAY and value.strides == original.strides
        return original if is_view or value.tobytes() == original.tobytes() else value

    def branch(self, value: Any, parts: list[Any], new_parts: list[Any], build: Callable[[], Any]) -> Any:
        original = self._original(value)
        if original is not None and _are_same(new_parts, parts_of(original)):
            return original
        return value if _are_same(parts, new_parts) else build()

    def _original(self, value: Any) -> Any:
        """The answer itself stays a new object, as a node is told by the identity of its state."""
        return None if value is self._answer else self._copies.get(id(value), (None, None))[1]
