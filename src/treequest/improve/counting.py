"""Reads how many tests failed from what a test runner printed."""

import re
from dataclasses import dataclass

_FAILED_TEST = re.compile(
    "|".join(
        (
            r"^(?:FAILED|ERROR) (\S+::.*?)(?: - .*)?$",  # pytest
            r"^(?:FAIL|ERROR): (\w+ \(\S+\)|\w+)",  # unittest
            r"^test (\S+) \.\.\. FAILED",  # Cargo
            r"^--- FAIL: (\S+)",  # Go
            r"^\s*not ok \d+ (?:- )?([^#\n]+)",  # TAP
            r"^\s*● (?!Console)(.+)|^ FAIL +(\S+ > .+)",  # Jest, Vitest
            r"^ {4,}\d+\) (.+)",  # Mocha
            r"^\s*\d+ - (\S+) \((?:Failed|SEGFAULT|Timeout|Subprocess aborted)\)",  # CTest
            r"^rspec \S+ # (.+)",
            r"^\[ERROR\] +([\w.]+?)(?::\d+| »)",  # JUnit under Maven
        )
    ),
    re.MULTILINE,
)


@dataclass(frozen=True)
class TestCount:
    failed: int
    passed: int | None


def count_tests(output: str) -> TestCount | None:
    """What a test runner's summary says; None if there is none, or the tests could not even be loaded."""
    if re.search(r"errors? during collection|unittest\.loader\._FailedTest|\[build failed\]", output):
        return None
    if ran := list(re.finditer(r"^Ran (\d+) tests? in .*\s+(?:OK|FAILED)(.*)", output, re.MULTILINE)):  # unittest
        failed = _total(r"(?<!expected )(?:failures|errors)=(\d+)", ran[-1][2])
        return TestCount(failed=failed, passed=max(0, int(ran[-1][1]) - failed - _total(r"skipped=(\d+)", ran[-1][2])))
    for summary, failures in (
        (r"\btests failed out of (\d+)", r"(\d+) tests failed"),  # CTest
        (r"^(\d+) (?:examples?|tests?|runs),.* failures?", r"(\d+) (?:failures?|errors?)"),  # RSpec, minitest, ExUnit
        (r"\bTests run: (\d+)", r"(?:Failures|Errors): (\d+)"),  # JUnit
    ):
        for line in reversed(output.split("\n")):
            if total := re.search(summary, line):
                return TestCount(failed=_total(failures, line), passed=int(total[1]) - _total(failures, line))
    # pytest, Jest and Vitest end with one line; Cargo has one for each target, and Mocha one for each kind.
    lines = [line for line in output.split("\n") if re.search(r"\b\d+ (?:tests? )?(?:pass|fail)(?:ed|ing)\b", line)]
    parts = [line for line in lines if re.match(r"test result:|\s*\d+ (?:pass|fail)ing", line)]
    if summary := "\n".join(parts or lines[-1:]):
        failed = _total(r"\b(\d+) (?:tests? )?(?:failed|failing|errors?)\b", summary)
        if share := re.search(r"\b(\d+)(?:/| of | out of )(\d+) (?:tests? )?(passed|failed)", summary):
            failed = int(share[1]) if share[3] == "failed" else int(share[2]) - int(share[1])
            return TestCount(failed=failed, passed=int(share[2]) - failed)
        passed = _total(r"\b(\d+) (?:tests? )?pass(?:ed|ing)\b", summary)
        return TestCount(failed=failed, passed=passed if "pass" in summary else None)
    failed, passed = (
        len(re.findall(mark, output, re.MULTILINE)) for mark in (r"^(?:--- FAIL|not ok )", r"^(?:--- PASS|ok \d)")
    )
    return TestCount(failed=failed, passed=passed or None) if failed or passed else None  # Go and TAP


def failed_tests(output: str) -> set[str]:
    """The names of the tests that failed, as far as the runner gives them."""
    return {"".join(groups).strip() for groups in _FAILED_TEST.findall(output)}


def _total(pattern: str, text: str) -> int:
    return sum(map(int, re.findall(pattern, text)))
