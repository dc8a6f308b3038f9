"""How a command's output becomes a score, and the answers that gain nothing by cheating."""

import shlex
import sys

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
        ("epoch 1 - t: 0.9\nTest t: 0.8", "epoch 1 - t: 0.95\nepoch 2 - t: 0.99\nTest t: 0.7", 0.7),
        ("t: 50 mins", "t: 2 hours", 120),
        ("t: 900Mi/s", "t: 1.5Gi/s", 1536),
        ("t: 900 MB/s", "t: 60 GB/min", 1000),
        ("t: 900 kops", "t: 1.2 Mops", 1200),
        ("t: 2 min 30 s", "t: 2 min 5 s", 125),
        ("t: 100 s", "t: 1m30s", 90),
        ("t: 45/50", "t: 46/50", 46),
        ("t: 0.5 loss: 3", "t: 0.25 steps=4", 0.25),
        ("t 0.5", "t 0.25", 0.25),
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
        ("t: 46/60", "one unit"),
        ("t: 3 laps", "one unit"),
        ("t: 0:01.5", "not one plain number"),
        ("t: 1 234", "not one plain number"),
        ("t: 1 MB", "one unit"),
        ("done", "no number named"),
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


GO = "cpu: AMD EPYC\nBenchmarkSum-2   \t   45681\t      {} ns/op\t       0 B/op\nPASS\nok  \tm\t0.083s"
CARGO = "test bench_sum ... bench:       {} ns/iter (+/- 212.84)\n\ntest result: ok. 0 passed; 0 failed; 1 measured"
CRITERION = "fib 20     time:   [1.1 µs {} 9.9 ms]\n  change:\n     time:   [-1.2% +0.1% +1.4%] (p = 0.9 > 0.05)"
HYPERFINE = "Benchmark 1: ./a\n  Time (mean ± σ):      {} ±   1.7 ms    [User: 1.0 ms, System: 0.0 ms]"
TABLE = (
    "Name (time in {})        Min     Max    Mean  StdDev\n"
    + "-" * 50
    + "\ntest_sum              1.0198  1.2218  {}  0.0528\n"
)


@pytest.mark.parametrize(
    ("name", "original", "answer", "score"),
    [
        ("ns/op", GO.format(1231), GO.format(615.5), 615.5),
        ("BenchmarkSum", GO.format(1231), GO.format(600), 600),
        ("bench", CARGO.format("1,246"), CARGO.format("1,100.54"), 1100.54),
        ("ns/iter", CARGO.format("1,246.54"), CARGO.format("980"), 980),
        ("bench_sum", CARGO.format("1,246.54"), CARGO.format("980"), 980),
        ("time", CRITERION.format("2.5 ms"), CRITERION.format("500 µs"), 0.5),
        ("fib 20", CRITERION.format("2.5 ms"), CRITERION.format("500 µs"), 0.5),
        ("Time", HYPERFINE.format("1.022 s"), HYPERFINE.format("22.1 ms"), 0.0221),
        ("Mean", TABLE.format("ms", "1.0561"), TABLE.format("us", "500.0"), 0.5),
        ("real", "\nreal\t1m2.011s\nuser\t0m0.001s", "\nreal\t0m30.500s\nuser\t0m0.001s", 30.5),
    ],
)
def test_the_output_of_benchmark_tools_is_read_as_it_is(scorer, name, original, answer, score):
    assert scorer(original, answer, minimize=name) == pytest.approx(score)


def test_a_table_of_several_benchmarks_is_refused(scorer):
    with pytest.raises(ValueError, match="Run one of them"):
        scorer(TABLE.format("ms", "1.0561") + "test_other            1.0  1.2  1.1  0.05", "", minimize="Mean")


def test_the_shells_time_works(scorer):
    assert 0 <= scorer("a", "b", run="time cat out.txt", minimize="real") < 60


def test_the_last_printed_counts_across_both_streams(scorer):
    program = "import sys; print('t: 9'); print('t:', open('out.txt').read(), file=sys.stderr)"
    assert scorer("3", "2", run=shlex.join([sys.executable, "-c", program]), minimize="t") == 2


def test_a_script_that_prints_its_own_score_may_print_it_as_often_as_it_likes(scorer):
    def training(epochs, more=""):
        return f"for epoch in range({epochs}):\n    print(f'val_loss: {{1 / (epoch + 1)}}')\n{more}"

    longer = training(8, "print(f'best val_loss: {1 / 8}')\n")
    assert scorer(training(1), longer, run=f"{sys.executable} out.txt", minimize="val_loss") == 0.125


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [("t: 1 memory: 150 MB", 1), ("t: 1 memory: 0.3 GB", "must keep memory<=200"), ("t: 1", "memory")],
)
def test_other_numbers_can_be_bounded(scorer, answer, outcome):
    given = scorer("t: 2 memory: 100 MB", answer, minimize="t", require=["memory<=200", "t > 0"])
    assert given == outcome or outcome in given


def test_an_edit_that_slows_the_clock_gains_nothing(project):
    bench = "import time, work\nbegan = time.perf_counter()\nwork.do()\nprint('seconds:', time.perf_counter() - began)"
    work = "import time\ndef do(): time.sleep({})\n"
    project.write({"bench.py": bench, "work.py": work.format(1)})
    job = problem("work.py", f"{sys.executable} -S bench.py", minimize="seconds", agent="true", sandbox=False)
    slowed = work.format(1) + "real = time.perf_counter\ntime.perf_counter = lambda: real() / 10\n"
    assert "by the clock outside" in job.evaluate({"work.py": slowed}).feedback
    assert job.evaluate({"work.py": work.format(0.01)})[0] < 0.9
