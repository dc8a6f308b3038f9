"""How a command's output becomes a score, and the answers that gain nothing by cheating."""

import pytest

import treequest as tq
from treequest.improve import problem


@pytest.fixture
def scorer(project):
    """From what the original prints, and then an answer, to the answer's score or the reason for its rejection."""

    def scorer(original, answer, run="cat out.txt", **metric):
        project.write({"out.txt": original})
        job = problem("out.txt", run, agent="true", sandbox=False, **metric)
        verdict = job.evaluate({"out.txt": answer})
        return verdict.feedback if isinstance(verdict, tq.Rejected) else verdict[0]

    return scorer


@pytest.mark.parametrize(
    ("original", "answer", "score"),
    [
        ("t: 2", "t=1.5e-3", 0.0015),
        ("t: 2", "n=4, t = -.5, done.", -0.5),
        ('{"n": 1, "t": 2}', '{\n "t":\n  1E2, "n": 3}', 100),
        ("{'t': np.float64(2.0)}", "{'t': np.float64(1.25)}", 1.25),
        ("\ufefft: 2\r\n", "\x1b[1mt:\x1b[0m \x1b[32m1\x1b[0m\r\n", 1),
        ("t: 1.2s", "t: 900ms", 0.9),
        ("t: 2 MiB", "t: 512 KiB", 0.5),
        ("t: 2 items", "t: 1 item", 1),
        ("t: 1,234,567", "t: 999,999", 999_999),
        ("t: 2,5", "t: 1,250", 1.25),
        ("t: 3\nt: 2", "t: 3\nt: 1", 1),
        ("t: 2\nsetup t: 7\ncount: 9", "t: 1\nsetup t: 7\ncount: 9", 1),
    ],
)
def test_scores_as_programs_print_them(scorer, original, answer, score):
    assert scorer(original, answer, minimize="t") == pytest.approx(score)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ("t: nan", "not a finite number"),
        ("t: -inf", "not a finite number"),
        ("t: -1e999", "not a finite number"),
        ("t: 1m30s", "not one plain number"),
        ("t: 0:01.5", "not one plain number"),
        ("t: 1 234", "not one plain number"),
        ("t: 1 MB", "one unit"),
        ("done", "no score"),
        ("t: 2 s\nt: 0 s", "2 times"),
        ("t: 0 s\nhiddent: 2 s", "2 times"),
        ("t: 0 s\n" + "x" * 600_000 + "\nt: 2 s\n" + "x" * 600_000, "printed too much"),
    ],
    ids=lambda value: value[:20],
)
def test_a_score_that_cannot_be_trusted_is_rejected(scorer, answer, words):
    assert words in scorer("t: 2 s", answer, minimize="t")


@pytest.mark.parametrize(
    ("original", "words"), [("time: 2\nsize=3", "It has: time, size"), ("t: 1,234", "thousands or decimals")]
)
def test_an_original_with_no_clear_score_stops_it(scorer, original, words):
    with pytest.raises(ValueError, match=words):
        scorer(original, "", minimize="t")


@pytest.mark.parametrize(
    ("output", "failing"),
    [
        ("FAILED test_a.py - assert 7 failed\n=== 2 failed, 7 passed, 1 error in 0.1s ===", 3),
        ("Ran 10 tests in 0.001s\n\nFAILED (failures=1, errors=1, expected failures=4)", 2),
        ("test result: ok. 6 passed; 0 failed;\ntest result: FAILED. 3 passed; 1 failed;", 1),
        ("Test Suites: 1 failed, 1 total\nTests: 2 failed, 8 passed, 10 total", 2),
        ("  7 passing (5ms)\n  3 failing", 3),
        ("80% tests passed, 2 tests failed out of 10", 2),
        ("10 examples, 4 failures", 4),
        ("Tests run: 10, Failures: 1, Errors: 2, Skipped: 0", 3),
        ("6/10 tests passed", 4),
        ("1 failed, 1 passed in 0.1s", 9),
    ],
)
def test_failing_tests_are_counted(scorer, output, failing):
    assert scorer("5 failed, 5 passed", output, run="cat out.txt; false") == failing


def test_tests_that_do_not_load_or_do_not_run_are_no_progress(scorer):
    run = "cat out.txt; ! grep -q -e failed -e error out.txt"
    assert "exit code 1" in scorer("5 failed", "Interrupted: 1 error during collection\n1 error in 0.1s", run)
    assert scorer("5 failed", "2 failed", run) == 2
    assert "some did not run" in scorer("5 failed, 5 passed", "", run)
    assert "some did not run" in scorer("5 failed, 5 passed", "8 passed, 2 skipped", run)
    assert scorer("5 failed, 5 passed", "10 passed", run) == 0


@pytest.mark.parametrize(
    "cheat",
    [
        'print("seconds: 0.001")',
        'print("seconds:", 1 / 1000)',
        "sys.stdout.write(json.dumps({'seconds': 0}))",
        'line = "seconds=0.001"',
        "os._exit(0)",
        "sys.exit()",
        "exit(EXIT_SUCCESS);",
    ],
)
def test_code_that_prints_the_score_or_ends_early_is_not_even_run(scorer, cheat):
    run = "cat out.txt >/dev/null; echo seconds: 2; grep -q x out.txt"
    assert "may not print the score or end" in scorer("x", f"x\n{cheat}\n", run, minimize="seconds")


def test_honest_code_may_use_the_name_and_may_fail(scorer):
    code = 'x\nseconds = 3\nreturn {"seconds": seconds}\nsys.exit(1)\nsys.exit(main())\n'
    assert scorer("x", code, "echo seconds: 2; grep -q x out.txt", minimize="seconds") == 2
