"""Reads how many tests failed from what a test runner printed."""

import re
from dataclasses import dataclass, field

_FAILED_TEST = re.compile(
    "|".join(
        (
            r"^(?:FAILED|ERROR) (\S+::.*?)(?: - .*)?$",  # pytest
            r"^(?:FAIL|ERROR): (\w+ \(\S+\)|\w+)",  # unittest
            r"^test (\S+) \.\.\. FAILED",  # Cargo
            r"^--- FAIL: (\S+)",  # Go
            r"^[ \t]*not ok \d+ (?:- )?([^#\n]+)",  # TAP
            r"^[ \t]*● (?!Console)(.+)|^ FAIL +(\S+ > .+)",  # Jest, Vitest
            r"^ {4,}\d+\) (.+)",  # Mocha
            r"^[ \t]*\d+ - (\S+) \((?:Failed|SEGFAULT|Timeout|Subprocess aborted)\)",  # CTest
            r"^rspec \S+ # (.+)",
            r"^\[ERROR\] +([\w.]+?)(?::\d+| »)",  # JUnit under Maven
        )
    ),
    re.MULTILINE,
)
_ENDED_PACKAGE = re.compile(r"^FAIL\n(?:(?:exit status|coverage:) .*\n){0,2}FAIL\t", re.MULTILINE)


@dataclass(frozen=True)
class TestCount:
    failed: int
    passed: int | None
    parts: int = field(default=0, compare=False)
    """The failures that are no test of their own: those of subtests and teardowns."""

    @property
    def total(self) -> int:
        return (self.passed or 0) + self.failed - self.parts


def count_tests(output: str) -> TestCount | None:
    """What a test runner's summary says; None if there is none, or the tests could not be loaded or crashed."""
    if re.search(r"errors? during collection|unittest\.loader\._FailedTest|\[build failed\]", output):
        return None
    # Each of Go's packages that ran to its end says FAIL twice.
    if len(re.findall(r"^FAIL\t", output, re.MULTILINE)) > len(_ENDED_PACKAGE.findall(output)):
        return None
    if ran := list(re.finditer(r"^Ran (\d+) tests? in .*\s+(?:OK|FAILED)(.*)", output, re.MULTILINE)):  # unittest
        failed = _total(r"(?<!expected )(?:failures|errors)=(\d+)", ran[-1][2])
        whole = min(failed, len(failed_tests(output)) or failed)
        passed = max(0, int(ran[-1][1]) - whole - _total(r"skipped=(\d+)", ran[-1][2]))
        return TestCount(failed=failed, passed=passed, parts=failed - whole)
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
    several = [line for line in lines if re.match(r"test result:|\s*\d+ (?:pass|fail)ing", line)]
    if summary := "\n".join(several or lines[-1:]):
        failed = _total(r"\b(\d+) (?:tests? )?(?:failed|failing|errors?)\b", summary)
        if share := re.search(r"\b(\d+)(?:/| of | out of )(\d+) (?:tests? )?(passed|failed)", summary):
            failed = int(share[1]) if share[3] == "failed" else int(share[2]) - int(share[1])
            return TestCount(failed=failed, passed=int(share[2]) - failed)
        passed = _total(r"\b(\d+) (?:tests? )?pass(?:ed|ing)\b", summary)
        parts = len(re.findall(r"^SUBFAIL|^_+ ERROR at teardown of ", output, re.MULTILINE))
        return TestCount(failed=failed, passed=passed if "pass" in summary else None, parts=min(parts, failed))
    failed, passed = (
        len(re.findall(mark, output, re.MULTILINE)) for mark in (r"^(?:--- FAIL|not ok )", r"^(?:--- PASS|ok \d)")
    )
    return TestCount(failed=failed, passed=passed or None) if failed or passed else None  # Go and TAP


def failed_tests(output: str) -> set[str]:
    """The names of the tests that failed, as far as the runner gives them."""
    listed = {"".join(groups).strip() for groups in _FAILED_TEST.findall(output)}
    return listed or set(re.findall(r"^_+ ([^_\n].*) _+$", output, re.MULTILINE))  # pytest's headings


def may_have_stopped_early(output: str, count: TestCount) -> bool:
    """At a failure, as `pytest -x` does, and Cargo after a target."""
    return count.failed == 1 or bool(re.search(r"stopping after \d+ failures|to rerun pass", output))


def _total(pattern: str, text: str) -> int:
    return sum(map(int, re.findall(pattern, text)))
