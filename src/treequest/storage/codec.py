"""Users' states as JSON, and back.

What JSON lacks is an object with a "$" tag. A value that occurs again within a state is {"$": "same", "value": n},
where n counts the arrays and objects that ended before it did: a state that lists its ancestors would otherwise
double in size with each level. For the same reason, an earlier node's state within one is {"$": "node", "value": id}.
"""

import copyreg
import json
import pickle
import reprlib
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterator, Mapping
from types import BuiltinFunctionType, FunctionType
from typing import Any, Literal

from treequest.storage import classes
from treequest.storage.errors import CheckpointError, UnstorableError
from treequest.storage.plain_types import BY_CLASS, BY_TAG

MAX_NESTING = 300  # JSON arrays and objects; well inside Python's recursion limit, so what is written can be read

_ATOMS = {type(None), bool, float, str}
_LONG = 2**63  # JSON readers, Python's too, refuse very long numbers

_preview = reprlib.Repr()
_preview.maxstring = _preview.maxother = 100_000
_preview.maxlist = _preview.maxtuple = _preview.maxdict = _preview.maxset = 100


class _Encoder:
    def __init__(self, node_of: Mapping[int, int]) -> None:
        self._node_of = node_of
        self._numbers: dict[int, int | None] = {}  # by id; None until a value has ended
        self._ended: list[Any] = []  # keeps each value alive, so that no other takes its id

    def encode(self, value: Any, depth: int = 0) -> Any:
        cls = type(value)
        if cls in _ATOMS or (cls is int and -_LONG < value < _LONG):
            return value
        if id(value) in self._numbers:
            if self._numbers[id(value)] is None:
                raise UnstorableError(f"a {cls.__name__} that contains itself")
            return {"$": "same", "value": self._numbers[id(value)]}
        if depth and id(value) in self._node_of:
            return {"$": "node", "value": self._node_of[id(value)]}
        if depth >= MAX_NESTING:
            raise UnstorableError(f"values nested more than {MAX_NESTING} deep")
        self._numbers[id(value)] = None
        depth += 1
        encoding: Any
        if cls is list:
            encoding = [self.encode(item, depth) for item in value]
        elif cls is dict and "$" not in value and all(type(key) is str for key in value):
            encoding = {key: self.encode(item, depth) for key, item in value.items()}
        elif cls in BY_CLASS:
            encoding = {"$": BY_CLASS[cls].tag, "value": self.encode(BY_CLASS[cls].simplify(value), depth)}
        elif parts := classes.take_apart(value):
            encoding = {"$": parts[0], "class": parts[1], "value": self.encode(parts[2], depth)}
        else:
            raise UnstorableError(f"an object of the class {cls.__module__}.{cls.__qualname__}")
        self._numbers[id(value)] = len(self._ended)
        self._ended.append(value)
        return encoding


def encode(value: Any, allow_pickle: bool = False, node_of: Mapping[int, int] = {}) -> bytes:
    """`node_of` has the stored nodes, by the `id` of their states."""
    try:
        encoding = _Encoder(node_of).encode(value)
    except UnstorableError as error:
        if not allow_pickle:
            raise UnstorableError(
                f"a checkpoint cannot hold a state with {error}. Use plain data, dataclasses, named tuples, enums, "
                "pydantic models or NumPy arrays, or pass allow_pickle=True"
            ) from None
        encoding = {"$": "pickle", "value": b64encode(_pickled(value)).decode(), "text": preview(value)}
    return json.dumps(encoding, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "surrogatepass")


def _pickled(value: Any) -> bytes:
    try:
        data = pickle.dumps(value, 5)
        pickle.loads(data)  # some objects fail only here, and a run that saved must be able to resume
    except Exception as error:
        raise UnstorableError(
            f"a checkpoint cannot hold this {type(value).__name__}, as it does not pickle ({error!r}). "
            "Keep the state shallow, and open files, locks and clients out of it"
        ) from error
    return data


def preview(value: Any) -> str:
    """A value as text of bounded length, whatever its `repr` does."""
    return _preview.repr(value)


class Decoder:
    """Reads the states of one file.

    To "resume" it needs every class. To "load" it makes a `StandIn` for one that has not been imported. To "view"
    it also shows a pickle as the text stored with it, and a class that has changed as a stand-in.
    """

    def __init__(self, purpose: Literal["resume", "load", "view"], allow_pickle: bool = False) -> None:
        self.nodes: list[Any] = []  # the states of the nodes read so far
        self._purpose = purpose
        self._allow_pickle = allow_pickle
        self._classes: dict[tuple[str, str], type | None] = {}

    def decode(self, data: bytes) -> Any:
        return self._value(json.loads(data.decode("utf-8", "surrogatepass")), [])

    def _value(self, encoding: Any, ended: list[Any]) -> Any:
        value: Any
        if type(encoding) is list:
            value = [self._value(item, ended) for item in encoding]
        elif type(encoding) is not dict:
            return encoding
        elif (tag := encoding.get("$")) is None:
            value = {key: self._value(item, ended) for key, item in encoding.items()}
        elif tag == "same":
            return ended[encoding["value"]]
        elif tag == "node":
            return self.nodes[encoding["value"]]
        elif tag == "pickle":
            return self._unpickled(encoding)
        elif tag in BY_TAG:
            value = BY_TAG[tag].rebuild(self._value(encoding["value"], ended))
        else:
            value = self._object(tag, encoding["class"], self._value(encoding["value"], ended))
        ended.append(value)
        return value

    def _unpickled(self, encoding: dict[str, str]) -> Any:
        if self._purpose == "view":
            return encoding["text"]
        if not self._allow_pickle:
            raise CheckpointError(
                "it holds pickled states, and unpickling can run any code. If you trust it, pass allow_pickle=True"
            )
        try:
            return pickle.loads(b64decode(encoding["value"]))
        except Exception as error:
            raise CheckpointError(f"a state does not unpickle ({error!r}): define or import its class") from error

    def _object(self, kind: str, name: str, content: dict[str, Any]) -> Any:
        if (kind, name) not in self._classes:
            self._classes[kind, name] = classes.find(kind, name)
        cls = self._classes[kind, name]
        # A class that the generator defines cannot exist yet, so its stand-in has to do.
        if cls is None and self._purpose == "resume" and "<locals>" not in name:
            raise CheckpointError(f"its states use the {kind} {name}: define or import that before the search")
        try:
            return classes.stand_in(kind, name, content) if cls is None else classes.rebuild(kind, cls, content)
        except CheckpointError:
            if self._purpose != "view":
                raise
            return classes.stand_in(kind, name, content)


def same_data(first: Any, second: Any) -> bool:
    """Whether two states would be stored alike, but for the order of sets and dicts. Neither's `==` is used."""
    try:
        return bool(_canonical(first) == _canonical(second))
    except RecursionError:  # they contain themselves; to refuse the right one would strand its results
        return type(first) is type(second)


def _canonical(value: Any) -> Any:
    cls = type(value)
    if cls in _ATOMS:
        return repr(value)
    if cls is list:
        return tuple(map(_canonical, value))
    if cls in (set, frozenset, dict):
        return cls, frozenset(map(_canonical, value.items() if cls is dict else value))
    if isinstance(value, defaultdict):
        return cls, _canonical(dict(value))
    if cls in BY_CLASS:
        return cls, _canonical(BY_CLASS[cls].simplify(value))
    if parts := classes.take_apart(value):
        return parts[1], _canonical(parts[2])
    if isinstance(value, type | FunctionType | BuiltinFunctionType):
        return value.__module__, value.__qualname__
    try:
        recipe = copyreg.dispatch_table.get(cls, lambda value: value.__reduce_ex__(4))(value)
    except TypeError:  # it does not pickle, so it is not the one that was stored
        return object()
    return tuple(_canonical(list(part) if isinstance(part, Iterator) else part) for part in recipe)
