"""`treequest tot` under limits, on servers that fail, and when it is stopped."""

import os
import signal
import subprocess
import sys
import threading
from itertools import count
from pathlib import Path

import pytest
from chat_server import HANG, Response
from tot_support import multiplier, row, saved

import treequest as tq
from treequest.llm import Chat
from treequest.thoughts import Budget, Experiment, Settings, Task


def test_no_call_starts_past_the_limit_and_reruns_finish_the_job(tot, server):
    tot("--output whole")
    needed = len(server.requests)
    server.requests.clear()
    for runs in range(1, -(-needed // 9)):
        assert "limit of 9 calls" in tot("--max-calls 9", status=1)
        assert len(server.requests) == 9 * runs
    tot("--max_calls 9")
    assert (len(server.requests), saved()) == (needed, saved("whole"))


def test_concurrent_calls_keep_to_the_limit(tot, server):
    tot("--max-calls 4 --concurrency 8", status=1)
    assert len(server.requests) == 4


def test_the_limits_hold_when_n_takes_several_requests(tot, server):
    server.reply = lambda request: Response(["one reply"], usage={"prompt_tokens": 8, "completion_tokens": 2})
    assert "cost limit of 25" in tot("--naive-run --max-cost 25", status=1)
    assert len(server.requests) == 3


@pytest.mark.parametrize(("limit", "finished"), [(0.05, 0), (1.0, 3)])
def test_a_request_is_for_no_more_samples_than_the_money_allows(tot, server, limit, finished):
    server.reply = lambda request: Response("1 + 1", usage={"prompt_tokens": 50, "completion_tokens": 300 * request.n})
    report = tot(f"--naive_run --prices 0 10 --max-cost {limit} --concurrency 8", status=1, task="--task game24")
    assert 0.003 * sum(request.n for request in server.requests) == pytest.approx(limit, abs=0.003)
    assert row(report, "Finished") == f"{finished} of 100 problems"


def test_a_run_that_names_no_limit_and_no_problems_has_a_limit(tot, server):
    server.reply = lambda request: Response(
        multiplier(request), usage={"prompt_tokens": 49_990, "completion_tokens": 10}
    )
    assert "It stops at 250,000 tokens" in tot(status=1, task="--task game24 --data hands.txt")
    assert len(server.requests) == 5
    assert "It stops" not in tot()


class Chain(Task):
    """Each problem takes ten calls, one after another."""

    settings = Settings(steps=10)

    def problems(self):
        return list(map(str, range(40)))

    def describe(self, problem):
        return problem

    def check(self, problem, output):
        return True

    def evaluator(self, chat, settings):
        return lambda problem, paths: [1] * len(paths)


def run_chains(server, problems, budget):
    experiment = Experiment(Chain(), Chat("m", base_url=server.url), budget=budget)
    return experiment.run(dict(enumerate(Chain().problems()[:problems])))


@pytest.mark.parametrize("limit", [{}, {"max_calls": 1000}, {"max_cost": 1e6}])
def test_a_distant_limit_leaves_every_slot_in_use(server, limit):
    together = threading.Barrier(8, timeout=20)

    def reply(request):
        if request.prompt.count("go\n") == 5:
            together.wait()
        return "go"

    server.reply = reply
    assert len(run_chains(server, 8, Budget(concurrency=8, **limit)).outcomes) == 8
    assert not together.broken


@pytest.mark.parametrize("calls", [30, 120])
@pytest.mark.parametrize("kind", ["max_calls", "max_cost"])
def test_what_a_limit_allows_goes_to_finished_problems(server, kind, calls):
    server.reply = Response("go", usage={"prompt_tokens": 1, "completion_tokens": 1})
    budget = Budget(concurrency=16, **{kind: calls * (2 if kind == "max_cost" else 1)})
    finished = len(run_chains(server, 40, budget).outcomes)
    assert (len(server.requests), finished >= 0.65 * calls / 10) == (calls, True)


def test_one_limit_is_not_shared_by_money_and_tokens(server):
    budget = Budget(max_cost=1)
    Experiment(Chain(), Chat("m", base_url=server.url, prices=(1, 1)), budget=budget)
    with pytest.raises(ValueError, match="in money and in tokens"):
        Experiment(Chain(), Chat("m", base_url=server.url), budget=budget)


def test_a_busy_server_is_waited_for_and_uses_no_budget(tot, server):
    tot("--output calm")
    needed, numbers = len(server.requests), count()
    server.reply = lambda request: {0: 429, 1: 503, 2: 429, 3: 529}.get(next(numbers) % 9) or multiplier(request)
    report = tot(f"--max-calls {needed}")
    assert (row(report, "Paid in this run").split()[0], saved()) == (str(needed), saved("calm"))


def test_a_bad_key_stops_at_once(tot, server):
    server.reply = 401
    report = tot("--concurrency 32", status=1, task="--task game24")
    assert (report.count("Check the key"), row(report, "Paid in this run")) == (1, "0 calls, 0 tokens")
    assert len(server.requests) <= 4


def test_a_key_that_is_revoked_stops_the_run_and_loses_nothing(tot, server):
    server.script(*[multiplier] * 3)
    server.reply = 401
    report = tot("--max-calls 500", status=1, task="--task game24")
    assert "HTTP 401" in report
    assert len(server.requests) == 4
    assert len(tq.load(next(Path().glob("tot-runs/game24/*/900-*.tree"))).tree) > 1
    paid = {request.prompt for request in server.requests[:3]}
    server.requests.clear()
    server.reply = multiplier
    tot("--task_end_index 901", task="--task game24")
    assert paid.isdisjoint(request.prompt for request in server.requests)


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_run_that_is_stopped_resumes(tot, server, how):
    waiting, signalled = threading.Event(), threading.Event()

    def slow(request):
        waiting.set()
        signalled.wait(30)
        return multiplier(request) if how != "SIGKILL" else HANG

    server.script(*[multiplier] * 14, slow)
    command = [
        sys.executable,
        "-m",
        "treequest",
        "tot",
        "--task=game24",
        "--data=hands.txt",
        "--concurrency=1",
        "--task-end-index=4",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as process:
        assert waiting.wait(30)
        process.send_signal(getattr(signal, how))
        signalled.set()
        report = process.communicate()[0]
    assert how == "SIGKILL" or (process.returncode, "interrupted" in report) == (130, True)
    assert "in earlier runs" in tot()
    assert len(server.requests) - len({request.prompt for request in server.requests}) == (how == "SIGKILL")
