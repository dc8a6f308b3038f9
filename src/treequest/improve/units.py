"""Converting a printed quantity to the unit that the original printed."""

import re

_SECONDS = {"ps": 1e-12, "ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_SECONDS |= {"nsec": 1e-9, "usec": 1e-6, "msec": 1e-3, "sec": 1, "min": 60, "hr": 3600, "d": 86400}
_SECONDS |= {"nanosecond": 1e-9, "microsecond": 1e-6, "millisecond": 1e-3, "second": 1, "minute": 60}
_SECONDS |= {"hour": 3600, "day": 86400}
_LARGE = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}
_PREFIXES = {"": 1, **_LARGE}
_SIZE = re.compile(rf"(?:{'|'.join(_LARGE)})?(?:B|bytes?)|{'|'.join(_LARGE)}|%")


def seconds_in(unit: str) -> float | None:
    """None unless it is a unit of time."""
    return _SECONDS.get(unit) or (_SECONDS.get(unit.lower().removesuffix("s")) if len(unit) > 2 else None)


def is_unit(word: str) -> bool:
    """Whether it is surely a unit, and not just the next word."""
    return "/" in word or bool(seconds_in(word) or _SIZE.fullmatch(word))


def ratio(unit: str, wanted: str) -> float | None:
    """What to multiply by; None if they do not convert. Go and Rust print 1.2s and then 900ms."""
    if unit == wanted:
        return 1
    (above, slash, below), (wanted_above, wanted_slash, wanted_below) = unit.partition("/"), wanted.partition("/")
    if slash or wanted_slash:
        top, bottom = ratio(above, wanted_above), ratio(below, wanted_below)
        return top / bottom if top and bottom and slash == wanted_slash else None
    if (size := seconds_in(unit)) and (wanted_size := seconds_in(wanted)):
        return size / wanted_size
    sizes, wanted_sizes = _as_multiples(unit), _as_multiples(wanted)
    return next((sizes[base] / wanted_sizes[base] for base in sorted(sizes, key=len) if base in wanted_sizes), None)


def _as_multiples(unit: str) -> dict[str, float]:
    """Each base that it could be a multiple of."""
    unit = re.sub(r"bytes?$", "B", unit)
    unit = unit.removesuffix("s") if len(unit) > 2 else unit
    return {unit.removeprefix(prefix): size for prefix, size in _PREFIXES.items() if unit.startswith(prefix)}
