"""Users' states as JSON, and back. docs/checkpoints.md lists the forms.

What JSON lacks is an object with a "$" tag. What is large is stored apart, in `parts`, and the states that are read
from one part share its value. Within one state, though, two mutable values are one object only if they were.
"""

import json
import math
import re
from base64 import b64decode
from collections.abc import Callable, Mapping, Set
from functools import partial
from itertools import chain
from json.encoder import encode_basestring
from types import NoneType
from typing import Any, Literal, TypeAlias

from treequest.state import ROOT
from treequest.state.copies import attributes, is_frozen
from treequest.storage import classes, pickles
from treequest.storage.errors import CheckpointError, UnstorableError
from treequest.storage.parts import LARGE, PartReader, PartWriter, container, tagged, to_bytes
from treequest.storage.plain_types import BY_CLASS, BY_TAG
from treequest.storage.previews import preview
from treequest.types import NodeId

Purpose: TypeAlias = Literal["resume", "load", "view"]

MAX_NESTING = 300  # JSON arrays and objects; well inside Python's recursion limit, so what is written can be read
_MAX_PART_NESTING = 24  # reading a part takes more of the stack, so deeper values stay in the one that holds them

_LONG = 2**63  # JSON readers, Python's too, refuse very long numbers
_CONSTANTS = {None: "null", True: "true", False: "false"}
_DEPENDS_ON_ITS_STATE = re.compile(r'\{"\$":"(shared|again|copy)"')
_UNFINISHED, _MUTABLE = "unfinished", "mutable"


class Encoder:
    """Writes the states of one search. It may refer to the first `nodes` of those that `node_of` has by their `id`."""

    def __init__(self, parts: PartWriter, node_of: Mapping[int, NodeId] = {}, nodes: int = ROOT) -> None:
        self.parts = parts
        self.nodes = nodes
        self._node_of = node_of

    def as_data(self, value: Any) -> bytes:
        try:
            first = _Walk(self, frozenset())
            text = first.encode(value, 0)
            return to_bytes(_Walk(self, first.repeated).encode(value, 0) if first.repeated else text)
        except UnstorableError:
            raise
        except Exception as error:  # one odd answer must not keep all later ones from the file
            raise UnstorableError(f"a value that cannot be read ({error!r})") from error

    def as_pickle(self, value: Any) -> bytes:
        def refer(item: Any) -> str | None:
            if type(item) in (str, bytes):
                return self.parts.text(item) if len(item) >= LARGE else None
            return None if item is value or type(item) in (NoneType, bool, int, float) else self.earlier(item)

        data, text = self.parts.text(pickles.dumps(value, refer)), self.parts.text(preview(value, self._node_of))
        return to_bytes(f'{{"$":"pickle","value":{data},"text":{text}}}')

    def as_either(self, value: Any) -> bytes:
        try:
            return self.as_data(value)
        except UnstorableError:
            return self.as_pickle(value)

    def as_remains(self, value: Any) -> bytes:
        """What can be kept of a state that does not even pickle: each field that does, and the others as text."""
        is_record = isinstance(value, dict) and all(type(key) is str for key in value)
        fields = dict(value) if is_record else attributes(value)
        if not fields:
            fields = {
                str(number): item for number, item in enumerate(value if type(value) in (list, tuple) else [value])
            }
        for name, item in fields.items():
            try:
                self.as_either([[item]])
            except UnstorableError:
                fields[name] = preview([item], self._node_of)[1:-1]
        shown = classes.shown_fields(value)
        hidden = None if shown is None else [name for name in fields if name not in shown]
        stored = classes.Stored(kind="remains", class_name=classes.class_name(value), content=fields, hidden=hidden)
        return self.as_either(classes.StandIn(stored))

    def earlier(self, value: Any) -> str | None:
        """The JSON that stands for an earlier answer."""
        node = self._node_of.get(id(value), self.nodes)
        return tagged("node", node) if node < self.nodes else None


class _Walk:
    """One pass over a state. It finds the mutable values that are `repeated`, and a second pass marks them."""

    def __init__(self, encoder: Encoder, shared: Set[int]) -> None:
        self.repeated: set[int] = set()
        self._encoder = encoder
        self._parts = encoder.parts
        self._shared = shared
        self._numbers: dict[int, int] = {}  # of the shared values
        self._seen: dict[int, str] = {}  # by id: the JSON of an immutable value, _MUTABLE or _UNFINISHED
        self._alive: list[Any] = []  # so that no other value takes one's id
        self._mutables = 0
        self._digests: set[str] = set()  # of the mutable parts so far

    def encode(self, value: Any, depth: int) -> str:
        cls, key = type(value), id(value)
        if cls is str or cls is bytes:
            return self._parts.text(value)
        if (cls is int and -_LONG < value < _LONG) or (cls is float and math.isfinite(value)):
            return repr(value)
        if cls is float:
            return json.dumps(value)
        if cls is bool or value is None:
            return _CONSTANTS[value]
        if key in self._seen:
            return self._again(value)
        if depth and (node := self._encoder.earlier(value)):
            return node
        self._seen[key] = _UNFINISHED
        self._alive.append(value)
        mutables = self._mutables
        text, is_large = self._content(value, depth)
        is_mutable = self._mutables > mutables or not is_frozen(value)
        # A state itself is never shared: a node is told by the identity of its state.
        if is_large and 0 < depth < _MAX_PART_NESTING:
            text = self._refer(is_mutable, text)
        if not is_mutable and len(text) < LARGE:
            self._seen[key] = text
            return text
        self._seen[key] = _MUTABLE
        self._mutables += 1
        if key in self._shared:
            self._numbers[key] = len(self._numbers)
            return tagged("shared", text)
        return text

    def _again(self, value: Any) -> str:
        text = self._seen[id(value)]
        if text is _UNFINISHED:
            raise UnstorableError(f"a {type(value).__name__} that contains itself")
        if text is not _MUTABLE:
            return text
        self.repeated.add(id(value))
        self._mutables += 1
        return tagged("again", self._numbers.get(id(value), 0))

    def _content(self, value: Any, depth: int) -> tuple[str, bool]:
        """A value's JSON, and whether it is large."""
        if depth >= MAX_NESTING:
            raise UnstorableError(f"values nested more than {MAX_NESTING} deep")
        cls, mutables, items = type(value), self._mutables, []
        if cls is list:
            for item in value:  # a comprehension would take another frame of the stack
                items.append(self.encode(item, depth + 1))
        elif cls is dict and "$" not in value and all(type(key) is str for key in value):
            for key, item in value.items():
                items.append(f"{encode_basestring(key)}:{self.encode(item, depth + 1)}")
        else:
            return self._tagged(value, depth + 1)
        brackets = "[]" if cls is list else "{}"
        if depth >= _MAX_PART_NESTING:
            return brackets[0] + ",".join(items) + brackets[1], False
        return container(items, brackets, partial(self._refer, self._mutables > mutables))

    def _tagged(self, value: Any, depth: int) -> tuple[str, bool]:
        cls = type(value)
        if cls in BY_CLASS:
            head, content = f'"{BY_CLASS[cls].tag}"', BY_CLASS[cls].simplify(value)
        elif stored := classes.take_apart(value):
            head, content = f'"{stored.kind}","class":{encode_basestring(stored.class_name)}', stored.content
            if stored.hidden is not None:
                head += f',"hidden":[{",".join(map(encode_basestring, stored.hidden))}]'
        else:
            raise UnstorableError(f"an object of the class {cls.__module__}.{cls.__qualname__}")
        if type(content) in (list, dict):
            text, is_large = self._content(content, depth)
        else:
            text, is_large = self.encode(content, depth), type(content) is bytes and len(content) >= LARGE
        return f'{{"$":{head},"value":{text}}}', is_large

    def _refer(self, is_mutable: bool, text: str) -> str:
        digest = self._parts.add(text)
        if not is_mutable:
            return tagged("part", digest)
        is_shareable = digest not in self._digests and not _DEPENDS_ON_ITS_STATE.search(text)
        self._digests.add(digest)
        return tagged("part" if is_shareable else "copy", digest)


class Decoder:
    """Reads the states of one file.

    To "resume" it needs every class. To "load" it makes a `StandIn` for one that has not been imported. To "view"
    it also shows a pickle as the text stored with it, and a class that has changed as a stand-in.
    """

    def __init__(self, purpose: Purpose, allow_pickle: bool = False) -> None:
        self.parts = PartReader()
        self._purpose = purpose
        self._allow_pickle = allow_pickle
        self._classes: dict[tuple[str, str], type | None] = {}

    def decode(self, data: bytes, answers: dict[NodeId, Any], values: dict[str, Any], is_answer: bool = True) -> Any:
        """A state of the search that has these `answers` so far, and these `values` of parts, which it adds to."""
        return _Reading(self, answers, values, is_answer).parse(data)

    def unpickled(self, encoding: dict[str, Any], value_of: Callable[[Any], Any], is_answer: bool) -> Any:
        # The reply of a failed call is no reason to refuse the file.
        if self._purpose == "view" or not (is_answer or self._allow_pickle):
            return value_of(encoding["text"])
        if not self._allow_pickle:
            raise CheckpointError(
                "it holds pickled states, and unpickling can run any code. If you trust it, pass allow_pickle=True"
            )
        data = value_of(encoding["value"])
        data = b64decode(data) if isinstance(data, str) else data  # format 1 has bare base64
        return pickles.loads(data, lambda text: value_of(json.loads(text)), needs_classes=self._purpose == "resume")

    def rebuilt(self, stored: classes.Stored) -> Any:
        kind, name = stored.kind, stored.class_name
        if (kind, name) not in self._classes:
            self._classes[kind, name] = classes.find(kind, name)
        cls = self._classes[kind, name]
        # A class that the generator defines cannot exist yet, so its stand-in has to do.
        if cls is None and self._purpose == "resume" and "<locals>" not in name and kind != "remains":
            raise CheckpointError(f"its states use the {kind} {name}: define or import that before the search")
        try:
            return classes.StandIn(stored) if cls is None else classes.rebuild(kind, cls, stored.content)
        except CheckpointError:
            if self._purpose != "view":
                raise
            return classes.StandIn(stored)


class _Reading:
    """The reading of one state."""

    def __init__(self, decoder: Decoder, answers: dict[NodeId, Any], values: dict[str, Any], is_answer: bool) -> None:
        self._decoder = decoder
        self._is_answer = is_answer
        self._answers = answers
        self._values = values
        self._shared: list[Any] = []
        self._ended: list[Any] = []  # format 1 refers to any array or object, by the order in which they end

    def parse(self, data: bytes) -> Any:
        encoding = json.loads(data.decode("utf-8", "surrogatepass"))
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
        stored = classes.Stored(kind=tag, class_name=encoding["class"], content=content, hidden=encoding.get("hidden"))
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
