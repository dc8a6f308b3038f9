"""Large pieces of states, stored once under the digest of their content.

Long texts and lists are cut where their content says, not at fixed lengths. An edit then changes the pieces around
it, and all the others are already stored.
"""

import sqlite3
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Callable, Iterator
from hashlib import sha256
from json.encoder import encode_basestring
from typing import Any
from zlib import crc32

import numpy as np

LARGE = 1024  # characters of JSON from which a value is a part of its own

_SHORTEST, _LONGEST = LARGE // 2, 2 * LARGE  # a piece
_WINDOW = 48  # the characters that decide on a cut
_BLOCK = 1 << 16  # the characters hashed at once


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def tagged(tag: str, content: object) -> str:
    return f'{{"$":"{tag}","value":{content}}}'


def _digest(data: bytes) -> str:
    return urlsafe_b64encode(sha256(data).digest()[:15]).decode()


class PartWriter:
    """Collects the parts that a file does not have yet."""

    def __init__(self) -> None:
        self.unwritten: list[tuple[str, bytes]] = []
        self._digests: set[str] = set()
        self._texts: dict[tuple[type, str], str] = {}

    def add(self, encoding: str) -> str:
        """Keep some JSON as a part, and return its digest as JSON."""
        data = to_bytes(encoding)
        digest = _digest(data)
        if digest not in self._digests:
            self._digests.add(digest)
            self.unwritten.append((digest, data))
        return f'"{digest}"'

    def refer(self, encoding: str) -> str:
        """The JSON that stands for an immutable value's."""
        return tagged("part", self.add(encoding))

    def text(self, value: str | bytes) -> str:
        """The JSON for a string or bytes of any length."""
        if len(value) < LARGE:
            return _quoted(value)
        # A text is held by its state anyway, and knows its hash. Bytes may be an array's, made only for this.
        key = type(value), value if isinstance(value, str) else _digest(value)
        if key not in self._texts:
            pieces = [self.refer(_quoted(piece)) for piece in _pieces(value)]
            self._texts[key] = pieces[0] if len(pieces) == 1 else self.refer(_joined(pieces, self.refer))
        return self._texts[key]


class PartReader:
    """Fetches parts through `connection`, and keeps the texts among them for all of a file's searches."""

    connection: sqlite3.Connection

    def __init__(self) -> None:
        self.texts: dict[str, str | bytes] = {}

    def fetch(self, digest: str) -> bytes:
        row = self.connection.execute("SELECT content FROM parts WHERE digest = ?", (digest,)).fetchone()
        if row is None or _digest(row[0]) != digest:
            raise sqlite3.DatabaseError("a part of a state is missing")
        content: bytes = row[0]
        return content


def _quoted(value: str | bytes) -> str:
    return encode_basestring(value) if isinstance(value, str) else tagged("bytes", f'"{b64encode(value).decode()}"')


def _pieces(value: str | bytes) -> Iterator[str | bytes]:
    """Cut at the lowest rolling hash between the shortest and the longest length."""
    start = 0
    while len(value) - start > 2 * _LONGEST:
        hashes, offset = _rolling_hashes(value[start : start + _BLOCK]), 0
        while len(hashes) - offset > _LONGEST:
            length = _SHORTEST + int(hashes[offset + _SHORTEST : offset + _LONGEST].argmin())
            yield value[start : start + length]
            start, offset = start + length, offset + length
    yield value[start:]


def _rolling_hashes(block: str | bytes) -> Any:
    if isinstance(block, str):
        units = np.frombuffer(block.encode("utf-32-le", "surrogatepass"), "<u4")
    else:
        units = np.frombuffer(block, np.uint8).astype(np.uint32)
    mixed = (units[2:] * np.uint32(65599) + units[1:-1] * np.uint32(257) + units[:-2]) * np.uint32(0x9E3779B1)
    sums = np.cumsum(mixed ^ (mixed >> np.uint32(15)), dtype=np.uint32)
    return sums[_WINDOW:] - sums[:-_WINDOW]


def container(items: list[str], brackets: str, refer: Callable[[str], str]) -> tuple[str, bool]:
    """The JSON of an array or object with these items, and whether it is large. A long one is joined from parts."""
    text = ",".join(items)
    if len(text) <= _LONGEST or len(items) == 1:
        return brackets[0] + text + brackets[1], len(text) >= LARGE
    return _joined([refer(brackets[0] + run + brackets[1]) for run in _runs(items)], refer), True


def _joined(pieces: list[str], refer: Callable[[str], str]) -> str:
    while sum(map(len, pieces)) > _SHORTEST:
        pieces = [refer(tagged("joined", f"[{run}]")) for run in _runs(pieces)]
    return tagged("joined", f"[{','.join(pieces)}]")


def _runs(items: list[str]) -> Iterator[str]:
    start = length = 0
    for end, item in enumerate(items, 1):
        length += len(item) + 1
        is_cut = length >= _SHORTEST // 2 and crc32(to_bytes(item)) % _SHORTEST <= len(item)
        if is_cut or length >= _LONGEST or end == len(items):
            yield ",".join(items[start:end])
            start, length = end, 0
