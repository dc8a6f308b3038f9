"""Users' states from the JSON that `encoding` makes."""

from base64 import b64decode
from collections.abc import Callable
from itertools import chain
from typing import Any, Literal, TypeAlias

from treequest.storage import classes, pickles
from treequest.storage.errors import CheckpointError
from treequest.storage.parts import PartReader
from treequest.storage.plain_types import BY_TAG
from treequest.storage.rows import from_json
from treequest.types import NodeId

Mode: TypeAlias = Literal["resume", "load", "view"]


class Decoder:
    """Reads the states of one file.

    To "resume" it needs every class. To "load" it makes a `StandIn` for one that has not been imported. To "view"
    it also shows a pickle as the text stored with it, and a class that has changed as a stand-in.
    """

    def __init__(self, mode: Mode, allow_pickle: bool = False) -> None:
        self.parts = PartReader()
        self._mode = mode
        self._allow_pickle = allow_pickle
        self._classes: dict[tuple[str, str], type | None] = {}

    def decode(self, data: bytes, answers: dict[NodeId, Any], values: dict[str, Any], is_answer: bool = True) -> Any:
        """A state of the search that has these `answers` so far, and these `values` of parts, which it adds to."""
        return _StateDecoder(self, answers, values, is_answer).parse(data)

    def unpickled(self, encoding: dict[str, Any], value_of: Callable[[Any], Any], is_answer: bool) -> Any:
        # The reply of a failed call is no reason to refuse the file.
        if self._mode == "view" or not (is_answer or self._allow_pickle):
            return value_of(encoding["text"])
        if not self._allow_pickle:
            raise CheckpointError(
                "it holds pickled states, and unpickling can run any code. If you trust it, pass allow_pickle=True"
            )
        data = value_of(encoding["value"])
        data = b64decode(data) if isinstance(data, str) else data  # format 1 has bare base64
        return pickles.loads(data, lambda text: value_of(from_json(text)), needs_classes=self._mode == "resume")

    def rebuilt(self, stored: classes.StoredObject) -> Any:
        kind, name = stored.kind, stored.class_name
        if (kind, name) not in self._classes:
            self._classes[kind, name] = classes.find(kind, name)
        cls = self._classes[kind, name]
        # A class that the generator defines cannot exist yet, so its stand-in has to do.
        if cls is None and self._mode == "resume" and "<locals>" not in name and kind != "remains":
            raise CheckpointError(f"its states use the {kind} {name}: define or import that before the search")
        try:
            return classes.StandIn(stored) if cls is None else classes.rebuild(kind, cls, stored.content)
        except CheckpointError:
            if self._mode != "view":
                raise
            return classes.StandIn(stored)


class _StateDecoder:
    """The reading of one state."""

    def __init__(self, decoder: Decoder, answers: dict[NodeId, Any], values: dict[str, Any], is_answer: bool) -> None:
        self._decoder = decoder
        self._is_answer = is_answer
        self._answers = answers
        self._values = values
        self._shared: list[Any] = []
        self._ended: list[Any] = []  # format 1 refers to any array or object, by the order in which they end

    def parse(self, data: bytes) -> Any:
        encoding = from_json(data.decode("utf-8", "surrogatepass"))
        return self._value(encoding) if b'"$"' in data else encoding

    def _value(self, encoding: Any) -> Any:
        value: Any
        if type(encoding) is list:
            value = list(map(self._value, encoding))
        elif type(encoding) is not dict:
            return encoding
        elif (tag := encoding.get("$")) is None:
            value = dict(zip(encoding, map(self._value, encoding.values()), strict=True))
        elif tag == "same":
            return self._ended[encoding["value"]]
        elif tag == "node":
            return self._answers[encoding["value"]]
        elif tag == "again":
            return self._shared[encoding["value"]]
        elif tag == "part":
            return self._part(encoding["value"])
        elif tag == "copy":
            return self.parse(self._decoder.parts.fetch(encoding["value"]))
        elif tag == "pickle":
            return self._decoder.unpickled(encoding, self._value, self._is_answer)
        else:
            value = self._built(tag, encoding, self._value(encoding["value"]))
        self._ended.append(value)
        return value

    def _built(self, tag: str, encoding: dict[str, Any], content: Any) -> Any:
        if tag == "shared":
            self._shared.append(content)
            return content
        if tag == "joined":
            return _join(content)
        if tag == "bytes":
            return b64decode(content)
        if tag in BY_TAG:
            return BY_TAG[tag].rebuild(content)
        stored = classes.StoredObject(
            kind=tag, class_name=encoding["class"], content=content, hidden=encoding.get("hidden")
        )
        return self._decoder.rebuilt(stored)

    def _part(self, digest: str) -> Any:
        parts = self._decoder.parts
        if digest in parts.texts:
            return parts.texts[digest]
        if digest in self._values:
            return self._values[digest]
        value = self.parse(parts.fetch(digest))
        # Any other value may point to nodes, which are this search's own.
        (parts.texts if type(value) in (str, bytes) else self._values)[digest] = value
        return value


def _join(pieces: list[Any]) -> Any:
    if isinstance(pieces[0], list):
        return list(chain.from_iterable(pieces))
    if isinstance(pieces[0], dict):
        return dict(chain.from_iterable(map(dict.items, pieces)))
    return pieces[0][:0].join(pieces)
