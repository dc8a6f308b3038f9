"""Short labels that tell a node from its siblings and its parent."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from treequest.common.wording import printable

_WORD_TAIL = re.compile(r"\S*\Z")
_WORD = re.compile(r"[^\W\d_]+")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


def isolated(line: str) -> str:
    """A line whose words mostly read from the right, marked so. Otherwise one Latin word may turn it round."""
    words = _WORD.findall(line) if _RIGHT_TO_LEFT.search(line) else []
    return f"\u2067{line}\u2069" if 2 * sum(bool(_RIGHT_TO_LEFT.match(word)) for word in words) > len(words) else line


def short_names(names: Sequence[str], length: int) -> list[str]:
    """Names of at most about `length` characters, no two alike. Models' names mostly differ at their ends."""
    whole = [printable(name) for name in names]
    short = [name if len(name) <= length else "…" + name[1 - length :] for name in whole]
    for alike in _repeats(short):
        for place in alike:
            name = whole[place]
            parting = max(_shared_length(name, whole[other]) for other in alike if other != place)
            start = max(0, parting - length // 2)
            if len(name) > length:
                short[place] = (
                    "…" * (start > 0) + name[start : start + length - 2] + "…" * (start + length - 2 < len(name))
                )
    for alike in _repeats(short):
        for number, place in enumerate(alike, 1):
            short[place] += f" ({number})"
    return short


def _repeats(texts: Sequence[str]) -> list[list[int]]:
    """The positions of each text that occurs more than once."""
    places = defaultdict(list)
    for place, text in enumerate(texts):
        places[text].append(place)
    return [alike for alike in places.values() if len(alike) > 1]


def short_labels(texts: Sequence[str], parents: Sequence[int], length: int) -> list[str]:
    """For each text, at most `length` characters from where it parts from its parent and its siblings.

    Answers to one prompt tend to open alike, and a refinement repeats its parent, so their first words say nothing.
    `parents` holds positions in `texts`, and -1 for the root.
    """
    families: defaultdict[int, list[int]] = defaultdict(list)
    for node, parent in enumerate(parents):
        if parent >= 0:
            families[parent].append(node)
    labels = [_excerpt(texts[0], 0, length), *[""] * (len(texts) - 1)]
    for parent, children in families.items():
        family = sorted({texts[node] for node in children})
        common = _shared_length(family[0], family[-1]) if len(family) > 1 else 0
        inherited = (0 if text == texts[parent] else _shared_length(text, texts[parent]) for text in family)
        label_of = {
            text: _excerpt(text, max(common, kept), length) for text, kept in zip(family, inherited, strict=True)
        }
        uses = Counter(label_of.values())
        for place, text in enumerate(family):
            if uses[label_of[text]] > 1:
                # In sorted order, the text that shares the longest opening with this one is its neighbour.
                neighbours = family[max(0, place - 1) : place] + family[place + 1 : place + 2]
                label_of[text] = _excerpt(text, max(_shared_length(text, other) for other in neighbours), length)
        for node in children:
            labels[node] = label_of[texts[node]]
    return labels


def _shared_length(first: str, second: str) -> int:
    low, high = 0, min(len(first), len(second)) if first[:1] == second[:1] else 0
    while low < high:
        middle = (low + high + 1) // 2
        if first.startswith(second[low:middle], low):
            low = middle
        else:
            high = middle - 1
    return low


def _excerpt(text: str, parting: int, length: int) -> str:
    start = 0
    if len(text) > length and parting > length * 2 // 3:
        # Open at the start of the line if that is near, else of the word; near the end, use the room there is.
        earliest = parting - length * 2 // 3
        before = text[earliest:parting]
        word = _WORD_TAIL.search(before)
        start = earliest + (before.rfind("\n") + 1 or (word.start() if word else 0))
        if start >= len(text):
            start = len(text) - length + 1
        elif "\n" not in before and len(text) - start < length // 2:
            start = text.find(" ", len(text) - length + 1, start) + 1 or start
    end = start + 8 * length
    label = "…" * (start > 0) + printable(text[start:end])
    return label if len(label) <= length and end >= len(text) else label[: length - 1].rstrip() + "…"
