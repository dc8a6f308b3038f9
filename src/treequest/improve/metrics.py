"""The three kinds of score. Each is set up from the original's run, and reads an answer's in the same way."""

import logging
import re
from typing import Protocol

from treequest.command import CommandResult
from treequest.improve.counting import count_tests
from treequest.improve.output import ScoreError, is_unit, output_of, read_number, times_printed

logger = logging.getLogger("treequest")


class Metric(Protocol):
    name: str
    unit: str

    def score(self, result: CommandResult) -> float:
        """Raises ScoreError if the answer is to be rejected."""


def show(metric: Metric, score: float) -> str:
    number = f"{score:,.0f}" if 1e4 <= abs(score) < 1e15 and score.is_integer() else f"{score:.6g}"
    return f"{number} {metric.unit}".rstrip()


def require_success(result: CommandResult) -> None:
    if result.returncode:
        raise ScoreError(f"It failed, with exit code {result.returncode}.")


class Elapsed:
    name, unit = "time", "s"

    def score(self, result: CommandResult) -> float:
        require_success(result)
        return round(result.seconds, 4)


class Printed:
    def __init__(self, name: str, original: CommandResult) -> None:
        require_success(original)
        self.name = name
        self._like = read_number(name, output_of(original))
        self._times = times_printed(name, output_of(original))
        self._may_be_truncated = original.truncated
        self.unit = self._like.unit if is_unit(self._like.unit) else ""
        if self._times > 1:
            logger.warning("`%s` is printed %d times. The score is %g.", name, self._times, self._like.value)

    def score(self, result: CommandResult) -> float:
        require_success(result)
        if result.truncated and not self._may_be_truncated:
            raise ScoreError("It printed too much for the score to be found. Print less.")
        output = output_of(result)
        number = read_number(self.name, output, self._like)
        if (times := times_printed(self.name, output)) != self._times:
            raise ScoreError(f"It printed `{self.name}` {times} times, and the original {self._times}.")
        return number.value


class FailingTests:
    name, unit = "failing tests", ""

    def __init__(self, original: CommandResult) -> None:
        count = count_tests(output_of(original))
        self._total = count.failed + count.passed if count and count.passed is not None else None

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
    """An answer that ends the test runner early, or skips tests, also exits with 0."""
    before = count_tests(output_of(original))
    if before and before.passed is not None and not result.returncode:
        now, wanted = count_tests(output_of(result)), before.passed + before.failed
        if (passed := (now and now.passed) or 0) < wanted:
            raise ScoreError(f"Only {passed} tests passed, of {wanted}: some did not run.")


def forgeries(text: str, name: str | None) -> list[str]:
    """The lines that could stand in for the scorer: they print the score, or end the program as a success."""
    signs = [r"(?:\b_?exit|\bquit|SystemExit)\s*\(\s*(?:0|EXIT_SUCCESS)?\s*\)|\bexit +0\b|raise SystemExit\s*$"]
    if name and name in text:
        quoted = rf"""["'`][^"'`]{{0,80}}?(?<![A-Za-z_]){re.escape(name)}(?=[:="'`\\]| =)"""
        signs += [
            rf"(?:print|puts|write|echo|console\.|cout).{{0,200}}?{quoted}",
            rf"""{quoted}(?:\\")?[:=] ?-?[\d.]""",
        ]
    sign = re.compile("|".join(signs), re.IGNORECASE)
    return [line.strip() for line in text.split("\n") if sign.search(line)]
