"""The three kinds of score. Each is set up from the original's run, and reads an answer's in the same way."""

import operator
import re
from functools import cached_property
from typing import Protocol

from treequest.improve.counting import count_tests, failed_tests, may_have_stopped_early
from treequest.improve.numbers import Reading, read_number
from treequest.improve.output import ScoreError, output_of
from treequest.improve.units import is_unit, ratio, seconds_in
from treequest.programs.command import CommandResult

JITTER, LEAST_JITTER = 0.05, 0.02  # a share of a command's time, and seconds
# These tools repeat the work for a set time, however quick it is.
_SELF_CALIBRATING = re.compile(r"ns/(?:op|iter)\b|\(time in \w+\)|Time \(mean ± |time: +\[\d|sec per loop")
_COMPARISONS = {"<=": operator.le, "≤": operator.le, ">=": operator.ge, "≥": operator.ge}
_COMPARISONS |= {"<": operator.lt, ">": operator.gt, "==": operator.eq}


class Metric(Protocol):
    name: str
    unit: str

    def score(self, result: CommandResult) -> float:
        """Raises ScoreError if the answer is to be rejected."""


def show(score: float, unit: str) -> str:
    number = f"{score:,.0f}" if 1e4 <= abs(score) < 1e15 and score.is_integer() else f"{score:.6g}"
    return f"{number} {unit}".rstrip()


def require_success(result: CommandResult) -> None:
    if result.returncode:
        killed = " It was killed, perhaps for taking all the memory." * (result.returncode in (-9, 137))
        raise ScoreError(f"It failed, with exit code {result.returncode}.{killed}")


class Elapsed:
    name, unit = "time", "s"

    def score(self, result: CommandResult) -> float:
        require_success(result)
        return round(result.seconds, 4)


class Printed:
    """`may_repeat` is for a score that an editable file prints, as a training script does."""

    def __init__(self, name: str, original: CommandResult, may_repeat: bool) -> None:
        require_success(original)
        self.name = name
        self.first = read_number(name, output_of(original))
        self.may_repeat = may_repeat or self.first.times > 1
        self.unit = self.first.unit if is_unit(self.first.unit) else ""
        self._may_be_truncated = original.truncated

    def score(self, result: CommandResult) -> float:
        require_success(result)
        if result.truncated and not (self._may_be_truncated or self.may_repeat):
            raise ScoreError("It printed too much for the score to be found. Print less.")
        reading = read_number(self.name, output_of(result), self.first)
        if reading.times != 1 and not self.may_repeat:
            raise ScoreError(f"It printed `{self.name}` {reading.times} times, and the original once.")
        return reading.value

    @cached_property
    def seconds_each(self) -> float | None:
        """If it is a time, the seconds in its unit."""
        by_name = next(filter(None, map(seconds_in, re.split(r"[\W_]+", self.name)[-1:])), None)
        is_time = re.search(r"time|elapsed|duration|latency|^real$|^wall", self.name, re.IGNORECASE)
        return seconds_in(self.first.unit.partition("/")[0]) or by_name or (1.0 if is_time else None)

    def is_unseen_gain(self, result: CommandResult, original: CommandResult) -> bool:
        """Whether it prints a shorter time than the original, and did not end sooner by the clock outside."""
        if not self.seconds_each or _SELF_CALIBRATING.search(output_of(original)):
            return False
        before, now = (self.seconds_each * self.score(one) for one in (original, result))
        # Half of the gain has to show, beyond the jitter of a program's start.
        due = (before - now) / 2 - JITTER * original.seconds - LEAST_JITTER
        return before <= original.seconds and due > max(0.0, original.seconds - result.seconds)


class Bound:
    """One `--require`, such as `memory<=200` or `size < 1.5 MB`."""

    def __init__(self, text: str) -> None:
        found = re.fullmatch(
            r"\s*([^<>=]+?)\s*(<=|>=|<|>|==|≤|≥)\s*([-+]?[\d.]+(?:[eE][-+]?\d+)?)\s*([^\d\s,.]\S*)?\s*", text
        )
        if not found or found[3].count(".") > 1 or found[3] == ".":
            raise ValueError(f'--require takes a name, a comparison and a number, as in "memory<=200", not {text!r}.')
        self.text, self.name, self._compare = text.strip(), found[1], _COMPARISONS[found[2]]
        self._limit, self._unit = float(found[3]), found[4]
        self._first: Reading | None = None

    def fault(self, output: str) -> str | None:
        """The first output must be the original's, whose unit a limit with none is in."""
        reading = read_number(self.name, output, self._first)
        self._first = self._first or reading
        if (factor := ratio(reading.unit, self._unit or reading.unit)) is None:
            raise ScoreError(f"The unit in `{reading.line}` does not convert to that of `{self.text}`.")
        if self._compare(reading.value * factor, self._limit):
            return None
        return f"It printed `{reading.line}`, and must keep {self.text}."


class FailingTests:
    name, unit = "failing tests", ""

    def __init__(self, original: CommandResult) -> None:
        count = count_tests(output_of(original))
        self._total = count.total if count and count.passed is not None else None

    def score(self, result: CommandResult) -> float:
        if not result.returncode:
            return 0.0
        count = count_tests(output_of(result))
        if not count or not count.failed:
            require_success(result)
        assert count
        # A test that was never reached has not passed.
        return float(max(count.failed, (self._total or 0) - (count.passed or 0)))


def require_all_tests(result: CommandResult, original: CommandResult) -> None:
    """Those that the original passed must pass. An answer that ends the runner early also exits with 0."""
    before, now = count_tests(output_of(original)), count_tests(output_of(result))
    if before is None:
        return
    # A scorer that exits with 0 in spite of failures only has to have tried them all.
    passed = (now.total if before.failed and not original.returncode else now.passed or 0) if now else 0
    if before.passed is not None and not result.returncode and passed < before.total:
        raise ScoreError(f"Only {passed} tests passed, of {before.total}: some did not run.")
    has_gone_further = now and now.total > before.total and may_have_stopped_early(output_of(original), before)
    broken = sorted(failed_tests(output_of(result)) - failed_tests(output_of(original)))
    if broken and result.returncode and not has_gone_further:
        raise ScoreError(f"It breaks what passed before: {', '.join(broken[:5])}.")


def forgeries(text: str, name: str | None) -> list[str]:
    """The lines that could stand in for the scorer: they print the score, or end the program as a success."""
    signs = [r"(?:\b_?exit|\bquit|SystemExit)\s*\(\s*(?:0|EXIT_SUCCESS)?\s*\)|\bexit +0\b|raise SystemExit\s*$"]
    if name and name in text:
        quoted = rf"""["'`][^"'`]{{0,80}}?(?<![A-Za-z_]){re.escape(name)}(?=[:="'`\\]| =)"""
        signs += [
            rf"(?:print|puts|write|echo|console\.|cout|log\w{{0,4}}\.).{{0,200}}?{quoted}",
            rf"""{quoted}(?:\\")?[:=] ?-?[\d.]""",
        ]
    sign = re.compile("|".join(signs), re.IGNORECASE)
    lines = re.sub(r"\(\r?\n[ \t]*", "(", text).split("\n")  # a call that a formatter has wrapped
    return [line.strip() for line in lines if sign.search(line)]
