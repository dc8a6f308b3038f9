"""Real processes that are killed, interrupted or out of disk."""

import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import treequest as tq

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


class Job:
    def __init__(self, folder):
        self.folder = folder
        (folder / "log").touch()

    def start(self, *arguments, ctrl_c=signal.SIG_DFL):
        command = [sys.executable, Path(__file__).with_name("logged_search.py"), *map(str, arguments)]
        return subprocess.Popen(
            command,
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, ctrl_c),
        )

    def logged(self, kind):
        return [line.split()[-1] for line in (self.folder / "log").read_text().splitlines() if line.startswith(kind)]

    def wait_for_calls(self, count):
        deadline = time.monotonic() + 60
        while len(self.logged("call")) < count:
            assert time.monotonic() < deadline
            time.sleep(0.002)

    def stored(self):
        state = tq.load(self.folder / "run.db")
        assert set(self.logged("result")) <= {node.trial_id for node in state.tree.get_nodes()}
        return state


def ending(process):
    output, errors = process.communicate(timeout=100)
    assert process.returncode == 0, errors.decode()
    return json.loads(output)


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


@pytest.mark.slow
def test_kill_9_at_twenty_random_moments(job):
    rng, budget = random.Random(0), 3000
    for _ in range(20):
        with job.start("threads", budget, 0.002) as process:
            job.wait_for_calls(len(job.logged("call")) + 1)
            time.sleep(rng.uniform(0, 0.04))
            process.kill()
        assert process.returncode == -signal.SIGKILL
        if rng.random() < 0.5:  # reading recovers the log, and the next run must manage without that too
            job.stored()
    assert ending(job.start("threads", budget, 0.002))["calls"] == budget
    assert budget - 20 * 4 <= len(job.stored().tree) - 1 <= len(job.logged("call")) <= budget


@pytest.mark.parametrize(
    "mode", ["inline", "threads", "async", "processes", pytest.param("dask", marks=pytest.mark.slow)]
)
def test_ctrl_c_collects_the_calls_in_flight(job, mode):
    process = job.start(mode, 40, 0.6)
    job.wait_for_calls(1 if mode == "inline" else 4)
    os.killpg(process.pid, signal.SIGINT)  # as a terminal does
    calls = ending(process)
    assert calls == {"ending": "KeyboardInterrupt()", "calls": calls["calls"], "answers": len(job.logged("call"))}
    assert len(job.stored().tree) - 1 == calls["calls"] < 40
    assert ending(job.start("threads", 40, 0)) == {"ending": "finished", "calls": 40, "answers": 40}


@pytest.mark.parametrize(
    ("mode", "scores"), [("subprocess", []), ("evaluator", [1] * 4), ("run_command", [1] * 4), ("pool", [])]
)
def test_a_program_that_ctrl_c_ended_gives_no_false_score(job, mode, scores):
    process = job.start(mode, 40, 1)
    job.wait_for_calls(4)
    os.killpg(process.pid, signal.SIGINT)
    assert ending(process)["calls"] == 4
    state = job.stored()
    assert [node.score for node in state.tree.get_nodes()[1:]] == scores
    assert all(trial.result for trial in state.trial_store.finished_trials.values())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_searches_on_other_threads_and_those_queued_behind_them(job, number):
    process = job.start("searches", 40, 2)
    job.wait_for_calls(8)
    process.send_signal(number)
    endings = [json.loads(line) for line in process.communicate(timeout=100)[0].splitlines()]
    assert len(job.logged("call")) == sum(one["answers"] for one in endings) == 8
    assert {one["ending"] for one in endings} == {"KeyboardInterrupt()"}


def test_the_program_waits_for_a_search_whose_thread_it_was_joining_at_ctrl_c(job):
    process = job.start("joined", 40, 0.6)
    job.wait_for_calls(4)
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=100)
    assert job.stored().size == len(job.logged("call")) < 40


@pytest.mark.parametrize("handler", ["", pytest.param(" forwarding", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("mode", "ctrl_c"), [("threads", signal.SIG_IGN), ("fork", signal.SIG_DFL)])
def test_sigterm_acts_as_ctrl_c_in_the_background_and_with_forked_children(job, mode, ctrl_c, handler):
    process = job.start(mode + handler, 40, 1, ctrl_c=ctrl_c)
    job.wait_for_calls(4)
    process.terminate()
    stopped = ending(process)
    assert stopped["ending"] == "KeyboardInterrupt()"
    trials = job.stored().trial_store.finished_trials.values()
    assert stopped["calls"] == len(job.logged("call")) == sum(trial.result is not None for trial in trials) < 40


def test_a_sigterm_that_ends_the_workers_too_is_still_an_interrupt(job):
    process = job.start("processes", 40, 60)
    job.wait_for_calls(4)
    os.killpg(process.pid, signal.SIGTERM)  # as Slurm does
    assert ending(process) == {"ending": "KeyboardInterrupt()", "calls": 4, "answers": 0}


def test_calls_that_kills_cut_off_count_in_max_cost(job):
    for calls in (40, 70):
        with job.start("max_cost", 100, 0.05) as process:
            job.wait_for_calls(calls)
            process.kill()
    ending(job.start("max_cost", 100, 0))
    assert 90 <= len(job.logged("call")) <= 100
    assert len(job.stored().tree) - 1 < len(job.logged("call"))


@pytest.mark.parametrize("mode", ["inline", "threads"])
def test_a_second_ctrl_c_stops_at_once(job, mode):
    process = job.start(mode, 40, 1e4)
    job.wait_for_calls(1)
    process.send_signal(signal.SIGINT)
    assert b"Ctrl-C again" in process.stderr.readline()
    process.send_signal(signal.SIGINT)
    assert ending(process)["ending"] == "KeyboardInterrupt()"
    assert {trial.trial_status for trial in job.stored().trial_store.finished_trials.values()} == {"CANCELLED"}


@pytest.mark.parametrize("ctrl_c", [signal.default_int_handler, signal.SIG_IGN])
def test_the_programs_own_signal_handlers_are_kept(ctrl_c):
    heard = []

    def own(*_):
        heard.append("SIGTERM")

    def generate(parent):
        signal.raise_signal(signal.SIGTERM)
        return "x", 0.5

    before, default = signal.signal(signal.SIGINT, ctrl_c), signal.signal(signal.SIGTERM, own)
    try:
        assert tq.search(generate, budget=2).calls == len(heard) == 2
        assert signal.signal(signal.SIGTERM, default) is own
        tq.search(lambda parent: ("x", 0.5), budget=2)
    finally:
        after = signal.signal(signal.SIGINT, before), signal.signal(signal.SIGTERM, default)
    assert after == (ctrl_c, default)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_a_handler_that_the_program_sets_while_a_search_runs_on_another_thread_stays(name):
    program = f"""
import signal, threading, treequest as tq
has_begun, may_end = threading.Event(), threading.Event()
thread = threading.Thread(target=lambda: tq.search(lambda _: (has_begun.set() or may_end.wait(), 1), budget=1))
thread.start()
has_begun.wait()
signal.signal(signal.{name}, lambda *_: print("heard"))
may_end.set()
thread.join()
signal.raise_signal(signal.{name})
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True, timeout=60) == "heard\n"


def test_a_full_disk(job):
    stopped = ending(job.start("threads", 300, 0.002, 200_000))
    assert "free space" in stopped["ending"]
    assert 0 < stopped["answers"] == stopped["calls"] == len(job.logged("call")) < 300
    job.stored()
    assert ending(job.start("threads", 300, 0))["calls"] == 300
    assert len(job.logged("call")) == 300


@pytest.mark.slow
def test_a_dask_cluster_that_loses_a_worker(tmp_path):
    from distributed import Client, LocalCluster

    log = tmp_path / "calls"

    def generate(parent):
        with log.open("a") as file:
            file.write(f"{os.getpid()}\n")
        time.sleep(0.1)
        return os.urandom(8).hex(), random.random()

    def on_result(state, trial):
        if len(state.tree) == 10 and not killer.ident:
            killer.start()

    with (
        LocalCluster(n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        victim = next(iter(client.run(os.getpid).values()))
        killer = threading.Timer(0.05, os.kill, (victim, signal.SIGKILL))
        options = {"executor": client.get_executor(), "checkpoint": tmp_path / "run.db", "on_result": on_result}
        result = tq.search(generate, budget=40, concurrency=4, timeout=60, **options)
    answers = {node.state for node in tq.load(tmp_path / "run.db").tree.get_nodes()[1:]}
    assert killer.finished.is_set()
    assert result.failures <= 4
    assert len(answers) == 40 - result.failures
    assert len(log.read_text().split()) <= result.calls == 40


@pytest.mark.slow
def test_a_dask_worker_that_dies_between_a_call_and_the_sending_of_its_result(tmp_path):
    """Dask runs that call again. If it then raised, its future would never be done."""
    from distributed import Client, LocalCluster

    log = tmp_path / "calls"

    class DeadlyToSend(float):
        def __reduce__(self):
            os._exit(9)

    def generate(parent):
        with log.open("a") as file:
            file.write("call\n")
        return "x", DeadlyToSend(0.5) if len(log.read_text().split()) == 2 else 0.5

    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        result = tq.search(generate, budget=4, max_seconds=30, executor=client.get_executor())
    assert (result.stop_reason, result.failures, len(log.read_text().split())) == ("budget", 1, 4)
