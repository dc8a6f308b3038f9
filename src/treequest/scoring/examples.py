"""A problem's examples, known by their content, and which of them are set aside for the verdict."""

import hashlib
import os
import reprlib
from collections.abc import Collection, Mapping, Sized
from typing import Any

from treequest.storage.equality import content_text

FEWEST_EXAMPLES, MOST_EXAMPLES = 20, 1_000_000
MOST_SET_ASIDE = 400

_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 300
_BRIEF.maxdict = _BRIEF.maxtuple = _BRIEF.maxlist = 30


def by_key(given: Any) -> dict[str, Any]:
    """In the order of their keys, which is as good as random, and the same however the user lists them."""
    if isinstance(given, str | bytes | os.PathLike | Mapping) or not isinstance(given, Sized):
        remedy = "one of its values, or a list of its items" if isinstance(given, Mapping) else "a list"
        raise TypeError(
            f"examples must be a sequence, a DataFrame or a Dataset, not {reprlib.repr(given)}: pass {remedy}"
        )
    if len(given) > MOST_EXAMPLES:
        raise ValueError(f"there are more than {MOST_EXAMPLES:,} examples. Pass a random sample of them")
    rows: Any = given.to_dict("records") if hasattr(given, "iterrows") else given  # type: ignore[attr-defined]
    examples = {}
    for position, example in enumerate(rows):
        try:
            content = content_text(example)
        except TypeError as error:
            raise TypeError(
                f"example {position}, {reprlib.repr(example)}, cannot be stored, as {error}. "
                "Pass plain data, such as a name or a path, and open it in evaluate"
            ) from None
        examples[hashlib.sha256(content.encode("utf-8", "surrogatepass")).hexdigest()[:16]] = example
    if len(examples) < FEWEST_EXAMPLES:
        raise ValueError(
            f"a verdict needs {FEWEST_EXAMPLES} different examples or more, and there are {len(examples)}. "
            "Add some; or leave out examples=, and have evaluate score an answer on them all"
        )
    return dict(sorted(examples.items()))


def set_aside(keys: Collection[str], searched: Collection[str], judged: Collection[str]) -> list[str]:
    """A quarter. What earlier runs used in the search, or in a verdict, stays on its side."""
    kept = [key for key in keys if key in judged]
    unused = [key for key in reversed(list(keys)) if key not in searched and key not in judged]
    return sorted(kept + unused[: max(0, min(len(keys) // 4, MOST_SET_ASIDE) - len(kept))])


def brief(example: Any) -> str:
    return _BRIEF.repr(example)
