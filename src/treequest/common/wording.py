"""Wording that messages, summaries and pictures share."""

import math

import numpy as np

_CONTROLS = {code: 0x2400 + code for code in range(32)} | dict.fromkeys([*range(127, 160), 0xFFFE, 0xFFFF], 0xFFFD)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def amount(number: float, digits: int = 4) -> str:
    """A cost or another measure, with no exponent short of the absurd. The page's words.js writes it alike."""
    size = abs(number)
    if size >= 1e15 or 0 < size < 1e-9:
        return f"{number:.{digits}g}"
    if size >= 10 ** (digits - 1):
        return f"{number:,.0f}"
    return np.format_float_positional(number + 0.0, digits, unique=False, fractional=False, trim="-")


def finite(number: float | None) -> float | None:
    """None for one that cannot be drawn, or written in JSON."""
    return number if number is not None and math.isfinite(number) else None


def error_text(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def visible(line: str) -> str:
    """Control characters, which XML forbids and terminals obey, as their pictures."""
    return line if line.isprintable() else line.translate(_CONTROLS)


def visible_lines(text: str) -> str:
    """Any text for a terminal, which it cannot steer."""
    return "\n".join(visible(line.removesuffix("\r").expandtabs(4)) for line in text.split("\n"))


def printable(text: str) -> str:
    """Any text as one visible line."""
    return visible(" ".join(text.split()))
