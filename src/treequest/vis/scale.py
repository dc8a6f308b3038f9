"""How scores are written and coloured."""

import json
import math
import re
from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files
from importlib.util import find_spec

import numpy as np

ColorMap = str | Callable[[float], str] | None

_MOST_DIGITS = 9  # what differs beyond these is rounding error
_LEADERS = 4
NO_SCORE_COLOR = "#d9dde3"
# Okabe and Ito's vermilion, which stands apart from viridis with every common colour blindness.
BEST_PATH_COLOR = "#d55e00"
# Kenneth Moreland's diverging map, the one common name that D3 lacks.
_COOLWARM = "#3b4cc0 #6282ea #8db0fe #b8d0f9 #dddddd #f5c4ad #f49a7b #de604d #b40426"
_HEX = re.compile(r"#(?:[0-9a-f]{3}|[0-9a-f]{6}|[0-9a-f]{8})", re.IGNORECASE)


class ScoreScale:
    """Colours and number format for the scores of one search, whatever their range. A map ends at the best."""

    def __init__(self, scores: Sequence[float | None], color_map: ColorMap, minimize: bool) -> None:
        given = [score for score in scores if score is not None]
        self.low, self.high = min(given, default=0.0), max(given, default=1.0)
        self.format = score_format(given, minimize)
        self._color_map = color_map if callable(color_map) else _ramp(color_map or "viridis")[:: -1 if minimize else 1]

    def color(self, score: float) -> str:
        if not callable(self._color_map):
            # Halved, so that the span of two finite scores is finite.
            span = self.high / 2 - self.low / 2
            return self._color_map[round(255 * ((score / 2 - self.low / 2) / span if span else 0.5))]
        color = self._color_map(score)
        if not (isinstance(color, str) and _HEX.fullmatch(color)):
            raise ValueError(f"color_map returned {color!r} for the score {score}; return a colour such as '#1f77b4'")
        return "#" + "".join(digit * 2 for digit in color[1:]) if len(color) == 4 else color[:7]

    def legend(self, steps: int) -> list[str]:
        """The colours of evenly spaced scores, from the lowest to the highest."""
        if self.low == self.high:
            return [self.color(self.low)]
        if not callable(self._color_map):
            return self._color_map[:: 255 // (steps - 1)]
        scores = (self.low * (1 - step / (steps - 1)) + self.high * (step / (steps - 1)) for step in range(steps))
        return [self.color(min(max(score, self.low), self.high)) for score in scores]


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


def text_color(background: str) -> str:
    """Black or white, whichever reads better on `background`."""
    red, green, blue = ((channel / 255) ** 2.2 for channel in bytes.fromhex(background[1:]))
    return "#000000" if 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.18 else "#ffffff"


@cache
def _ramp(name: str) -> list[str]:
    tables = json.loads((files(__package__) / "assets/vendor/color_maps.json").read_bytes()) | {"coolwarm": _COOLWARM}
    wanted = str(name).lower()
    table = {known.lower(): stops for known, stops in tables.items()}.get(wanted.removesuffix("_r"))
    if table is None and find_spec("matplotlib"):
        from matplotlib import colormaps, colors

        if name in colormaps:
            return [colors.to_hex(colormaps[name](step / 255)) for step in range(256)]
    if table is None:
        raise ValueError(
            f"unknown color_map {name!r}; pass a function from score to hex colour, "
            f"or one of {', '.join(tables)} (add _r to reverse one). With the plot extra, any of Matplotlib's works too"
        )
    stops = np.array([list(bytes.fromhex(stop[1:])) for stop in table.split()])
    at = np.linspace(0, len(stops) - 1, 256)
    channels = [np.interp(at, np.arange(len(stops)), channel) for channel in stops.T]
    ramp = ["#" + color.tobytes().hex() for color in np.rint(channels).T.astype(np.uint8)]
    return ramp[::-1] if wanted.endswith("_r") else ramp
