"""Reads a named number from any tool's output: the last line that has the name, and the quantity that belongs to it."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from treequest.improve import units
from treequest.improve.output import ScoreError

_NUMBER = r"[-+−]?(?:\d(?:[\d.,_]*\d)?|\.\d+)(?:[eE][-+]?\d+)?|[-+]?(?i:nan|inf(?:inity)?)\b"
# A word that is followed by a colon is the next name, and no unit.
_UNIT = r"(?:(?:/|(?:out )?of) +\d+|[^\W\d_]+(?:/[^\W_]+)?|%|/[^\W_]+)(?![^\W\d]|[ \t]*[:=])"
_QUANTITY = re.compile(rf"(?P<number>{_NUMBER})(?:\.(?!\S))?[ \t\xa0]*(?P<unit>{_UNIT})?")
_BEFORE_VALUE = re.compile(r"""\s*(?:\*\*)?\s*(?:[\w.]+\()?["']?[$€£]?""")
_BETWEEN_PARTS = re.compile(r",? (?:and )?")
_ESTIMATE_IN_RANGE = re.compile(r"\[[\d.]+ \S+ (?=[\d.]+ \S+ [\d.]+ \S+\])")  # Criterion's low, estimate and high
_NOT_ONE_NUMBER = re.compile(r":\d|[ \xa0\u202f'’]\d{3}\b|x[\da-fA-F]")
_ASSIGNED = r"""\\?["'*`]{0,2}[ \t]*(?:\([^()\n]{0,20}\))?[:=]"""

Place = tuple[int, str]  # where a quantity begins, and its unit if that is printed elsewhere


@dataclass(frozen=True)
class Reading:
    value: float
    unit: str
    line: str
    times: int  # that the name is printed in this form
    form: int
    has_decimal_comma: bool


def read_number(name: str, output: str, like: Reading | None = None) -> Reading:
    """The last value of `name`, in the form and the unit of `like`."""
    for form in range(len(_FORMS)) if like is None else [like.form]:
        if places := list(_FORMS[form](re.escape(name), output)):
            break
    else:
        names = dict.fromkeys(re.findall(rf"\b([^\W\d][\w.-]{{0,40}}){_ASSIGNED} *[-+.\[]?\d", output[-20_000:]))
        seen = f" It has: {', '.join(list(names)[-8:])}." if names else ""
        raise ScoreError(f"The output has no number named `{name}`, as in `{name}: 1.5` or a JSON key.{seen}")
    start, unit_elsewhere = places[-1]
    line = output[output.rfind("\n", 0, start) + 1 :].partition("\n")[0]
    printed = " ".join(line.split())[-200:]
    value, unit, has_decimal_comma = _quantity(output, start, unit_elsewhere, printed, like)
    if like is None and not line.lstrip().startswith(name):
        _refuse_later_line(name, output[start:].partition("\n")[2])
    if like is not None:
        if not (like.unit or units.is_unit(unit)) and re.search(rf" {re.escape(unit)} +[-+.]?\d", line):
            unit = ""  # It is the next name, as in `loss: 0.4 lr 0.01`.
        if (factor := units.ratio(unit, like.unit)) is None:
            before, now = (f"`{one}`" if one else "no unit" for one in (like.unit, unit))
            raise ScoreError(f"The number in `{printed}` has {now}, and the original's had {before}. Print one unit.")
        value, unit = value * factor, like.unit
    # The end of a longer word counts too, or an answer could hide the true score by printing just before it.
    times = len(places) if form else len(re.findall(re.escape(name) + _ASSIGNED, output))
    return Reading(value, unit, printed, times, form, has_decimal_comma)


def _refuse_later_line(name: str, rest: str) -> None:
    """A summary is often printed in another form than the progress before it."""
    later = rf"((?:[^\W\d]{{1,40}} )?(?<![\w-]){re.escape(name)}(?:(?: [^\W\d]{{1,40}}){{1,6}}(?=:))?):?[ \t]+[-+.]?\d"
    if found := re.findall(later, rest[-20_000:]):
        raise ScoreError(f"`{name}` is printed in two forms. Name the one that you mean in full, as `{found[-1]}`.")


def is_printed(name: str, output: str) -> bool:
    return any(next(form(re.escape(name), output), None) for form in _FORMS)


def other_names(name: str, output: str) -> list[str]:
    """Where lines that differ have the name, a longer name for each, by which to choose one."""
    assigned = re.findall(rf"((?:\b[^\W\d]{{1,40}} )?(?<![\w-]){re.escape(name)}){_ASSIGNED}", output)
    rows = re.findall(rf"^(?:test )?([^\W\d][\w/:]*+).*\d {re.escape(name)}(?!\S)", output, re.MULTILINE)
    names = list(dict.fromkeys(assigned or rows))
    return names[-8:] if len(names) > 1 else []


def _assigned(name: str, output: str) -> Iterator[Place]:
    """`name: 1.5`, `name=1.5`, a JSON key, or `Time (mean ± σ): 1.5 ms`."""
    for found in re.finditer(rf"(?<![\w-]){name}{_ASSIGNED}", output):
        start = (_BEFORE_VALUE.match(output, found.end()) or found).end()
        if not re.match(r"\[[-+−][\d.]+%", output[start : start + 20]):  # Criterion's change since its last run
            yield start, ""


def _in_column(name: str, output: str) -> Iterator[Place]:
    """Under a heading, as pytest-benchmark prints it."""
    for table in re.finditer(
        rf"^(.{{0,500}}  {name}(?:  .{{0,500}})?)\n[-= ]{{9,}}\n((?:.*\d.*\n?)+)", output, re.MULTILINE
    ):
        headings, rows = re.split(r"  +", table[1].strip()), table[2].splitlines()
        if len(rows) > 1:
            raise ScoreError(f"The table has {len(rows)} rows, whose order may change. Run one of them, as with -k.")
        column = next(place for place, heading in enumerate(headings) if re.fullmatch(name, heading))
        cells = list(re.finditer(r"\S+(?: \S+)*", rows[0]))
        unit = re.search(r"\(time in (\w+)\)", table[1])
        if len(cells) == len(headings):
            is_time = unit and headings[column] not in ("OPS", "Rounds", "Iterations")
            yield table.start(2) + cells[column].start(), unit[1] if unit and is_time else ""


def _as_unit(name: str, output: str) -> Iterator[Place]:
    """`1231 ns/op`."""
    return ((found.start(), "") for found in re.finditer(rf"(?<![\w.,-])(?:{_NUMBER}) ?{name}(?![\w/])", output))


def _at_head(name: str, output: str) -> Iterator[Place]:
    """`real 0m1.5s`, or a benchmark's name and then its first number with a unit."""
    for found in re.finditer(rf"(?<![\w-]){name}(?:-\d+)?[ \t]+(.*)", output):
        if estimate := _ESTIMATE_IN_RANGE.search(output, *found.span(1)):
            yield estimate.end(), ""
            continue
        quantities = list(_QUANTITY.finditer(output, *found.span(1)))
        with_unit = next((one for one in quantities if units.is_unit(one["unit"] or "")), None)
        rate = with_unit if with_unit and "/" in with_unit["unit"] else None
        is_count = rate and re.match(r"\d+[ \t]+\d", found[1])  # Go's number of repeats
        if quantities and quantities[0].start() == found.start(1) and not is_count:
            yield found.start(1), ""
        elif rate:
            yield rate.start(), ""


_FORMS: tuple[Callable[[str, str], Iterator[Place]], ...] = (_assigned, _in_column, _as_unit, _at_head)


def _quantity(
    output: str, start: int, unit_elsewhere: str, printed: str, like: Reading | None
) -> tuple[float, str, bool]:
    """Its value and unit, and whether it has a decimal comma."""
    estimate = _ESTIMATE_IN_RANGE.match(output, start)
    found = _QUANTITY.match(output, estimate.end() if estimate else start)
    if not found or _NOT_ONE_NUMBER.match(output, found.end("number")):
        raise ScoreError(f"The score in `{printed}` is not one plain number. Print it like 1234.5.")
    unit = unit_elsewhere or re.sub(r"^(?:/|(?:out )?of) +", "/", found["unit"] or "")
    value, has_decimal_comma = _as_float(found["number"].replace("−", "-"), unit, printed, like)
    if not math.isfinite(value):
        raise ScoreError(f"The score in `{printed}` is not a finite number.")
    # As in 2 min 30 s and 0m1.5s.
    while (size := units.seconds_in(unit)) and size > 1:
        found = _QUANTITY.match(output, (_BETWEEN_PARTS.match(output, found.end()) or found).end())
        if not (found and (smaller := units.seconds_in(found["unit"] or "")) and smaller < size):
            break
        part, has_decimal_comma = _as_float(found["number"], found["unit"], printed, like, is_fraction=True)
        value, unit = value * size / smaller + part, found["unit"]
    return value, unit, has_decimal_comma


def _as_float(
    text: str, unit: str, printed: str, like: Reading | None, is_fraction: bool = False
) -> tuple[float, bool]:
    may_be_grouped = not is_fraction and re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", text)
    may_be_decimal = unit != "ns/iter" and re.fullmatch(r"[-+]?(\d+|\d{1,3}(\.\d{3})+),\d+([eE].*)?", text)
    if may_be_grouped and may_be_decimal and like is None:
        raise ScoreError(f"The comma in `{printed}` could mark thousands or decimals. Print it like 1234.5.")
    has_decimal_comma = bool(may_be_decimal and (not may_be_grouped or (like and like.has_decimal_comma)))
    if has_decimal_comma:
        text = text.replace(".", "").replace(",", ".")
    try:
        return float(text.replace(",", "") if may_be_grouped else text), has_decimal_comma
    except ValueError:
        raise ScoreError(f"The score in `{printed}` is not one plain number. Print it like 1234.5.") from None
