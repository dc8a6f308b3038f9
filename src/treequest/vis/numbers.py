"""How scores, gains and times are written. The page's words.js writes them alike."""

import math
from collections.abc import Sequence

from treequest.words import amount

_MOST_DIGITS = 9  # what differs beyond these is rounding error
_LEADERS = 4


def signed(gain: float) -> str:
    return "+" * (gain > 0) + amount(gain, 3)


def span(seconds: float) -> str:
    """A length of time, roughly."""
    if seconds < 120:
        return f"{amount(round(seconds, 1), 3)} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{amount(seconds / 3600, 2)} h"


def score_format(scores: Sequence[float], minimize: bool) -> str:
    """The shortest format, in the notation that Python and D3 share, that is true to the leading scores.

    It tells them apart, and rounds none to a whole number: 0.996 is not a perfect 1.00.
    """
    distinct = sorted(set(scores), reverse=minimize)
    size = max(map(abs, distinct[:1] + distinct[-1:]), default=0.0)
    if size >= 1e12 or 0 < size < 1e-4:
        formats = [f".{digits}g" for digits in range(3, _MOST_DIGITS + 1)]
    elif size > 1 and all(score == round(score) for score in distinct):
        return ".0f"
    else:
        magnitude = math.floor(math.log10(size)) if size else 0
        fewest = 1 if size >= 100 else max(2, 1 - magnitude)
        formats = [f".{decimals}f" for decimals in range(fewest, max(fewest, _MOST_DIGITS - magnitude) + 1)]
    leading = list(dict.fromkeys(float(f"{score:.{_MOST_DIGITS}g}") for score in distinct[-50:]))[-_LEADERS:]

    def is_true(spec: str) -> bool:
        written = [float(format(score, spec)) for score in leading]
        is_rounded_whole = any(
            text.is_integer() and not score.is_integer() for score, text in zip(leading, written, strict=True)
        )
        return len(set(written)) == len(leading) and not is_rounded_whole

    # A leader far smaller than the largest score, such as a loss near 0, is better written by its own digits.
    return next(filter(is_true, [*formats, *(f".{digits}g" for digits in range(3, _MOST_DIGITS))]), f".{_MOST_DIGITS}g")
