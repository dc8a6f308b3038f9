"""Reads a command's output: its text, and a named number in it."""

import math
import re
from dataclasses import dataclass

from treequest.command import CommandResult

_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_ASSIGNED = r"""\\?["'*`]{0,2}[ \t]*[:=]"""
_VALUE = re.compile(
    r"""\s*(?:\*\*)?\s*(?:[\w.]+\()?["']?[$€£]?(?P<number>[-+−]?(?:\d(?:[\d.,_]*\d)?\.?|\.\d+)(?:e[-+]?\d+)?|[-+]?(?:nan|inf))"""
    r"""(?P<more>:\d|[a-z]+ ?\d+(?:\.\d+)?[ms]\b|[ \xa0\u202f'’]\d{3}\b|x[\da-f])?[ \t\xa0]*(?P<unit>[^\W\d]*)""",
    re.IGNORECASE,
)
_UNITS = (
    {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "min": 60, "h": 3600}
    | {"nsec": 1e-9, "usec": 1e-6, "msec": 1e-3, "sec": 1, "secs": 1, "second": 1, "seconds": 1}
    | {"nanoseconds": 1e-9, "microseconds": 1e-6, "milliseconds": 1e-3, "minutes": 60},
    {"B": 1, "bytes": 1, "kB": 1e3, "KB": 1e3, "MB": 1e6, "GB": 1e9, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30},
    {"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9},
)


class ScoreError(ValueError):
    """The output holds no score that can be trusted."""


def output_of(result: CommandResult) -> str:
    text = "\n".join(filter(None, (result.stderr.rstrip(), result.stdout.rstrip())))
    return _COLOURS.sub("", text).replace("\0", "").replace("\r\n", "\n")


def shorten(text: str, length: int) -> str:
    """Keeps more of the end, where errors and totals are."""
    head = length // 4
    return text if len(text) <= length else f"{text[:head]}\n[...]\n{text[head - length :]}"


@dataclass(frozen=True)
class Number:
    value: float
    unit: str
    has_decimal_comma: bool


def times_printed(name: str, output: str) -> int:
    """Also counts it at the end of a longer word, or an answer could hide the true score by printing just before it."""
    return len(re.findall(re.escape(name) + _ASSIGNED, output))


def read_number(name: str, output: str, like: Number | None = None) -> Number:
    """The last value of `name` in the output, in the unit of `like`."""
    found = list(re.finditer(rf"(?<![\w-]){re.escape(name)}{_ASSIGNED}", output))
    # "seconds: 2" is not overridden by a later "setup seconds: 1".
    found = [
        one for one in found if not re.search(r"[^\W\d] $", output[max(0, one.start() - 2) : one.start()])
    ] or found
    if not found:
        names = dict.fromkeys(re.findall(rf"\b([^\W\d][\w.-]{{0,40}}){_ASSIGNED} *[-+.]?\d", output[-20_000:]))
        seen = f" It has: {', '.join(list(names)[-8:])}." if names else ""
        raise ScoreError(f"The output has no score like `{name}: 1.5`, `{name}=1.5` or a JSON key.{seen}")
    start, end = found[-1].span()
    printed = output[start : end + 40].partition("\n")[0]
    value = _VALUE.match(output, end)
    if not value or value["more"]:
        raise ScoreError(f"The score in `{printed}` is not one plain number. Print it like 1234.5.")
    number, has_decimal_comma = _as_float(value["number"].replace("−", "-"), printed, like)
    if not math.isfinite(number):
        raise ScoreError(f"The score in `{printed}` is not a finite number.")
    if like is None:
        return Number(value=number, unit=value["unit"], has_decimal_comma=has_decimal_comma)
    return Number(value=number * _ratio(value["unit"], like.unit), unit=like.unit, has_decimal_comma=has_decimal_comma)


def _as_float(text: str, printed: str, like: Number | None) -> tuple[float, bool]:
    may_be_grouped = re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", text)
    may_be_decimal = re.fullmatch(r"[-+]?(\d+|\d{1,3}(\.\d{3})+),\d+([eE].*)?", text)
    if may_be_grouped and may_be_decimal and like is None:
        raise ScoreError(f"The comma in `{printed}` could mark thousands or decimals. Print it like 1234.5.")
    has_decimal_comma = bool(may_be_decimal and (not may_be_grouped or (like and like.has_decimal_comma)))
    if has_decimal_comma:
        text = text.replace(".", "").replace(",", ".")
    try:
        return float(text.replace(",", "") if may_be_grouped else text), has_decimal_comma
    except ValueError:
        raise ScoreError(f"The score in `{printed}` is not one plain number. Print it like 1234.5.") from None


def _ratio(unit: str, wanted: str) -> float:
    """Go and Rust print 1.2s and then 900ms."""
    for sizes in _UNITS:
        if unit in sizes and wanted in sizes:
            return sizes[unit] / sizes[wanted]
    if any(is_unit(word) for word in (unit, wanted)):
        raise ScoreError(f"The score is in `{unit}`, and the original's was in `{wanted}`. Print it in one unit.")
    return 1


def is_unit(word: str) -> bool:
    return bool(word) and any(word in sizes for sizes in _UNITS)
