"""A page's long texts: each kept once and known by its number, and packed so that the page reads only what it shows."""

import base64
import json
import zlib
from collections.abc import Iterator
from typing import Any

_BUNDLE_CHARACTERS = 1_000_000
_PLAIN_CHARACTERS = 5_000_000  # a page with no more than this is left readable, and grep works on it


def compact_json(data: Any) -> str:
    return json.dumps(data, ensure_ascii=False, allow_nan=False, check_circular=False, separators=(",", ":"))


def script_json(data: Any) -> str:
    """JSON that is safe inside a script element."""
    return compact_json(data).replace("<", "\\u003c")


class TextTable:
    def __init__(self) -> None:
        self.characters = 0
        self.texts: list[str] = []
        self._numbers: dict[str, int] = {}

    def number(self, text: str | None) -> int | None:
        """The text's number; it is added if it is new."""
        if text is None:
            return None
        number = self._numbers.setdefault(text, len(self.texts))
        if number == len(self.texts):
            self.texts.append(text)
            self.characters += len(text)
        return number

    def bundle_from(self, first: int) -> list[str]:
        """That text, and as many of the next as make a bundle."""
        end, size = first + 1, len(self.texts[first])
        while end < len(self.texts) and (size := size + len(self.texts[end])) <= _BUNDLE_CHARACTERS:
            end += 1
        return self.texts[first:end]

    def bundles(self) -> Iterator[tuple[int, str, str]]:
        """For each, the number of its first text, its media type and its content."""
        first = 0
        while first < len(self.texts):
            texts = self.bundle_from(first)
            if self.characters <= _PLAIN_CHARACTERS:
                yield first, "application/json", script_json(texts)
            else:
                yield (
                    first,
                    "application/zlib",
                    base64.b64encode(zlib.compress(compact_json(texts).encode(), 1)).decode(),
                )
            first += len(texts)
