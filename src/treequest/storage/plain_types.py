"""The standard library's and NumPy's types that JSON lacks: each one's tag, and the way to simpler values and back."""

import io
import pathlib
from base64 import b64decode
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from types import SimpleNamespace
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from treequest.storage.errors import UnstorableError
from treequest.types import UnreportedCost


class PlainType(NamedTuple):
    tag: str
    classes: tuple[type, ...]
    simplify: Callable[[Any], Any]
    rebuild: Callable[[Any], Any]


_FACTORIES: dict[str, Any] = {"": None} | {
    cls.__name__: cls for cls in (list, set, dict, int, float, str, bool, Counter, deque)
}


def _pairs(mapping: Any) -> list[list[Any]]:
    return [[key, value] for key, value in mapping.items()]


def _defaultdict_parts(mapping: Any) -> list[Any]:
    for name, factory in _FACTORIES.items():
        if factory is mapping.default_factory:
            return [name, _pairs(mapping)]
    raise UnstorableError(f"a defaultdict of {mapping.default_factory!r}")


def _binary(data: str | bytes) -> bytes:
    """Format 1 has bare base64."""
    return b64decode(data) if isinstance(data, str) else data


def _array_parts(array: Any) -> Any:
    if array.dtype == object:
        return [list(array.shape), array.ravel().tolist()]
    if array.dtype.hasobject:
        raise UnstorableError(f"a NumPy array of {array.dtype}")
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return file.getvalue()


def _array(parts: Any) -> Any:
    if isinstance(parts, str | bytes):
        return np.load(io.BytesIO(_binary(parts)), allow_pickle=False)
    return np.fromiter(parts[1], object).reshape(parts[0])


_PLAIN_TYPES = (
    PlainType("tuple", (tuple,), list, tuple),
    PlainType("set", (set,), list, set),
    PlainType("frozenset", (frozenset,), list, frozenset),
    PlainType("dict", (dict,), _pairs, dict),
    PlainType("OrderedDict", (OrderedDict,), _pairs, OrderedDict),
    PlainType("Counter", (Counter,), _pairs, lambda pairs: Counter(dict(pairs))),
    PlainType("defaultdict", (defaultdict,), _defaultdict_parts, lambda p: defaultdict(_FACTORIES[p[0]], p[1])),
    PlainType("deque", (deque,), lambda queue: [list(queue), queue.maxlen], lambda parts: deque(*parts)),
    PlainType("namespace", (SimpleNamespace,), lambda space: dict(vars(space)), lambda d: SimpleNamespace(**d)),
    PlainType("range", (range,), lambda r: [r.start, r.stop, r.step], lambda parts: range(*parts)),
    PlainType("bytearray", (bytearray,), bytes, lambda data: bytearray(_binary(data))),
    PlainType("int", (int,), hex, lambda text: int(text, 16)),
    PlainType("UnreportedCost", (UnreportedCost,), float, UnreportedCost),
    PlainType("complex", (complex,), lambda z: [z.real, z.imag], lambda parts: complex(*parts)),
    PlainType("Decimal", (Decimal,), str, Decimal),
    PlainType("Fraction", (Fraction,), lambda f: [f.numerator, f.denominator], lambda parts: Fraction(*parts)),
    PlainType("datetime", (datetime,), datetime.isoformat, datetime.fromisoformat),
    PlainType("date", (date,), date.isoformat, date.fromisoformat),
    PlainType("time", (time,), time.isoformat, time.fromisoformat),
    PlainType("timedelta", (timedelta,), lambda t: [t.days, t.seconds, t.microseconds], lambda p: timedelta(*p)),
    PlainType("UUID", (UUID,), str, UUID),
    PlainType("Path", (pathlib.PosixPath, pathlib.WindowsPath), pathlib.Path.as_posix, pathlib.Path),
    PlainType("ndarray", (np.ndarray,), _array_parts, _array),
    PlainType("numpy", tuple(np.sctypeDict.values()), _array_parts, lambda parts: _array(parts)[()]),
)

BY_TAG = {plain.tag: plain for plain in _PLAIN_TYPES}
BY_CLASS = {cls: plain for plain in _PLAIN_TYPES for cls in plain.classes}
