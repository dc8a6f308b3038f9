"""`run_command`, and executors whose workers hang or crash."""

import itertools
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import pytest

import treequest as tq
from treequest.run.executors import _SharedFolder

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's list of processes")


def is_alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def survivors(pids):
    deadline = time.monotonic() + 10  # a killed process takes a moment to go
    while (alive := list(filter(is_alive, pids))) and time.monotonic() < deadline:
        time.sleep(0.01)
    return alive


def test_input_output_folder_and_environment(tmp_path):
    ran = tq.run_command("cat; pwd; echo $A >&2; exit 3", timeout=20, cwd=tmp_path, input="é\n", env={"A": "b"})
    assert (ran.returncode, ran.stdout, ran.stderr, ran.timed_out) == (3, f"é\n{tmp_path}\n", "b\n", False)
    assert tq.run_command(["echo", "$A; ls"], timeout=20, input="unread" * 10**5).stdout == "$A; ls\n"


def test_long_output_keeps_its_head_and_tail():
    ran = tq.run_command("echo first; seq 1000000; printf '\\377last'", timeout=60)
    assert ran.truncated and len(ran.stdout) < 1_100_000
    assert ran.stdout.startswith("first\n1\n") and ran.stdout.endswith("1000000\n\ufffdlast")


@pytest.mark.parametrize(("rest", "timed_out"), [("sleep 600", True), ("sleep 0.1", False)])
def test_children_end_with_the_program_even_those_that_left_its_session(rest, timed_out):
    ran = tq.run_command(f"sleep 600 & echo $!; setsid sleep 600 & echo $!; {rest}", timeout=1 if timed_out else 60)
    assert (ran.timed_out, len(ran.stdout.split()), survivors(ran.stdout.split())) == (timed_out, 2, [])


def test_a_program_ends_when_the_search_is_killed(tmp_path):
    program = (
        "import treequest as tq; tq.run_command('echo $$ > pid; sleep 0.2; kill -9 $PPID; sleep 600', timeout=600)"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == -9
    assert survivors([(tmp_path / "pid").read_text().strip()]) == []


@pytest.mark.parametrize("executor", [None, ThreadPoolExecutor(2)])
def test_a_timeout_ends_the_program_and_its_score_is_not_used(executor, tmp_path):
    log = tmp_path / "pids"
    log.touch()

    def generate(parent):
        with suppress(Exception):  # as evaluators that turn every error into a low score do
            tq.run_command(f"echo $$ >> {log}; exec sleep 600", timeout=600)
        return "correct", 0.0

    with pytest.raises(tq.SearchError, match="no answer") as raised:
        tq.search(generate, budget=6, concurrency=2, timeout=0.3, executor=executor)
    assert (raised.value.result.failures, survivors(log.read_text().split())) == (6, [])


def test_calls_that_wait_behind_hung_workers_use_no_budget():
    release, begun = threading.Event(), []
    with ThreadPoolExecutor(2) as executor:
        with pytest.raises(tq.SearchError, match=r"every worker.*run_command") as raised:
            tq.search(
                lambda _: begun.append(1) or release.wait(60), budget=50, concurrency=2, timeout=0.2, executor=executor
            )
        release.set()
    assert raised.value.result.calls == len(begun) == 2


def test_time_in_the_executors_queue_is_not_the_calls():
    with ThreadPoolExecutor(1) as executor:
        options = {"budget": 12, "concurrency": 12, "timeout": 0.5, "executor": executor}
        assert tq.search(lambda _: (time.sleep(0.07) or "x", 0.5), **options).failures == 0


def signal_self():
    signal.raise_signal(signal.SIGINT)
    return "alive"


def test_a_worker_survives_a_ctrl_c_that_it_handles_only_after_the_search(tmp_path):
    with ProcessPoolExecutor(1, mp_context=get_context("fork")) as executor:
        tq.search(partial(crash_at_the_fifth, tmp_path / "log"), budget=1, executor=executor)
        assert executor.submit(signal_self).exception() is None


def crash_at_the_fifth(log, parent):
    with log.open("a") as file:
        file.write("call\n")
    if len(log.read_text().split()) == 5:
        os._exit(1)
    return "x", 0.5


def test_a_crashed_worker_costs_only_the_calls_that_had_begun(tmp_path):
    generate, options = partial(crash_at_the_fifth, tmp_path / "log"), {"checkpoint": tmp_path / "run.db", "budget": 20}
    with (
        ProcessPoolExecutor(1, mp_context=get_context("fork")) as executor,
        pytest.raises(tq.SearchError, match="new executor") as raised,
    ):
        tq.search(generate, concurrency=8, executor=executor, **options)
    assert (raised.value.result.calls, raised.value.result.failures) == (5, 1)
    assert len(tq.search(generate, **options).state.tree) == 20


@pytest.mark.slow
def test_an_executor_that_is_slow_to_begin_is_waited_for():
    with ThreadPoolExecutor(1) as executor:
        executor.submit(time.sleep, 2.2)
        assert tq.search(lambda parent: ("x", 0.5), budget=1, timeout=0.5, executor=executor).best_score == 0.5


@pytest.mark.slow
def test_calls_on_an_executor_are_stopped_in_time_for_the_last_evaluations():
    was_stopped, evaluations = threading.Event(), []

    def generate(parent):
        if evaluations:
            tq.current_call().sleep(60)
            was_stopped.set()
            tq.current_call().raise_if_stopping()
        return "x"

    def evaluate(answer):
        evaluations.append(was_stopped.is_set())
        time.sleep(0.8)
        return 0.5

    with ThreadPoolExecutor(1) as executor:
        problem = tq.Problem(generate, evaluate, holdout=evaluate)
        assert tq.search(problem, max_seconds=4.5, rescores=0, executor=executor).stop_reason == "max_seconds"
    assert evaluations == [False, True]


class Brittle:
    """Pickles, and does not unpickle."""

    def __reduce__(self):
        return int, ("no number",)


@dataclass
class Note:
    content: object


def brittle_child(parent):
    return Note(Brittle() if parent else "fine"), 0.5


def test_an_answer_that_does_not_unpickle_is_a_failed_trial():
    with ProcessPoolExecutor(1, get_context("fork")) as executor:
        result = tq.search(brittle_child, tq.BestFirstSearchAlgo(), budget=4, executor=executor)
    assert (result.calls, result.best_state) == (4, Note("fine"))
    assert result.failures


def test_a_call_that_ends_just_as_it_is_taken_back_is_kept(monkeypatch):
    """The search stops while the second call runs, and that call ends as the runner asks whether it has begun."""
    has_begun, may_end, calls, take = threading.Event(), threading.Event(), itertools.count(), _SharedFolder.take

    def generate(parent):
        if next(calls):
            has_begun.set()
            may_end.wait(60)
        return "x", 0.5

    def take_late(folder, name):
        may_end.set()
        executor.submit(abs, 0).result()
        return take(folder, name)

    def on_result(state, trial):
        has_begun.wait(60)
        monkeypatch.setattr(_SharedFolder, "take", take_late)
        raise InterruptedError

    with ThreadPoolExecutor(1) as executor, pytest.raises(InterruptedError) as stopped:
        tq.search(generate, budget=2, concurrency=2, executor=executor, on_result=on_result)
    assert stopped.value.result.calls == stopped.value.result.state.size == 2


def test_a_program_that_ctrl_c_caught_as_it_started_gives_no_false_score():
    """For an instant, a new program is still in the terminal's process group."""
    commands = iter(["kill -INT $$", "true"])

    def evaluate(answer):
        if (command := next(commands)) != "true":
            signal.raise_signal(signal.SIGINT)
        return tq.run_command(command, timeout=60).returncode == 0

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            tq.search(tq.Problem(lambda parent: "correct", evaluate), budget=1, rescores=0)
    finally:
        signal.signal(signal.SIGINT, before)
    assert caught.value.result.best_score == 1
