"""Users' states as JSON. docs/formats.md lists the forms.

What JSON lacks is an object with a "$" tag. What is large is stored apart, in `parts`, and the states that are read
from one part share its value. Within one state, though, two mutable values are one object only if they were.
"""

import json
import math
import re
from collections.abc import Mapping, Set
from functools import partial
from json.encoder import encode_basestring
from types import NoneType
from typing import Any

from treequest.state import ROOT
from treequest.state.copies import attributes, is_frozen
from treequest.storage import classes, pickles
from treequest.storage.errors import UnstorableError
from treequest.storage.parts import LARGE, PartWriter, container, tagged, to_bytes
from treequest.storage.plain_types import BY_CLASS
from treequest.storage.previews import preview
from treequest.types import NodeId

MAX_NESTING = 300  # JSON arrays and objects; well inside Python's recursion limit, so what is written can be read
_MAX_PART_NESTING = 24  # reading a part takes more of the stack, so deeper values stay in the one that holds them

_MANY_ITEMS = 16  # a list or dict in a pickle is worth storing apart from this length on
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
            first = _EncodingPass(self, frozenset(), set())
            text = first.encode(value, 0)
            return to_bytes(_EncodingPass(self, first.repeated, set()).encode(value, 0) if first.repeated else text)
        except UnstorableError:
            raise
        except Exception as error:  # one odd answer must not keep all later ones from the file
            raise UnstorableError(f"a value that cannot be read ({error!r})") from error

    def as_pickle(self, value: Any) -> bytes:
        references = _References(self, value, has_collections=True)
        pickled = pickles.dumps(value, references.refer)
        if references.splits_a_value:
            pickled = pickles.dumps(value, _References(self, value, has_collections=False).refer)
        data, text = self.parts.text(pickled), self.parts.text(preview(value, self._node_of))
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
        stored = classes.StoredObject(
            kind="remains", class_name=classes.class_name(value), content=fields, hidden=hidden
        )
        return self.as_either(classes.StandIn(stored))

    def earlier(self, value: Any) -> str | None:
        """The JSON that stands for an earlier answer."""
        node = self._node_of.get(id(value), self.nodes)
        return tagged("node", node) if node < self.nodes else None


class _References:
    """What a pickle leaves out, so that it is shared with other states: earlier answers, and large data."""

    def __init__(self, encoder: Encoder, state: Any, has_collections: bool) -> None:
        self.splits_a_value = False  # whether one object would come back as two
        self._encoder = encoder
        self._state = state
        self._has_collections = has_collections
        self._digests: set[str] = set()
        self._pickled: dict[int, Any] = {}
        self._apart: dict[int, Any] = {}

    def refer(self, value: Any) -> str | None:
        cls = type(value)
        if cls in (str, bytes):
            return self._encoder.parts.text(value) if len(value) >= LARGE else None
        if cls in (NoneType, bool, int, float):
            return None
        if value is not self._state and (node := self._encoder.earlier(value)):
            return node
        self.splits_a_value |= id(value) in self._apart
        is_collection = self._has_collections and cls in (list, dict) and len(value) >= _MANY_ITEMS
        if is_collection and value is not self._state and (part := self._as_part(value)):
            return part
        self._pickled[id(value)] = value
        return None

    def _as_part(self, value: Any) -> str | None:
        walk = _EncodingPass(self._encoder, frozenset(), self._digests)
        try:
            text = walk.encode(value, 1)
        except UnstorableError:
            return None
        if walk.repeated or not text.startswith(('{"$":"part"', '{"$":"copy"')):
            return None
        inside = walk.mutable_values()
        self.splits_a_value |= any(key in self._apart or key in self._pickled for key in inside)
        self._apart |= inside
        return text


class _EncodingPass:
    """One pass over a state. It finds the mutable values that are `repeated`, and a second pass marks them."""

    def __init__(self, encoder: Encoder, shared: Set[int], digests: set[str]) -> None:
        self.repeated: set[int] = set()
        self._encoder = encoder
        self._parts = encoder.parts
        self._shared = shared
        self._numbers: dict[int, int] = {}  # of the shared values
        self._seen: dict[int, str] = {}  # by id: the JSON of an immutable value, _MUTABLE or _UNFINISHED
        self._alive: list[Any] = []  # so that no other value takes one's id
        self._mutables = 0
        self._digests = digests  # of the state's mutable parts so far

    def mutable_values(self) -> dict[int, Any]:
        return {id(value): value for value in self._alive if self._seen[id(value)] is _MUTABLE}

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
