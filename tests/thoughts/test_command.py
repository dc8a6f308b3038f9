"""`treequest tot`, on a loopback server that plays Game of 24."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from collections import Counter
from itertools import combinations
from pathlib import Path

import pytest
from chat_server import HANG, ChatServer, Response

import treequest as tq
from treequest.cli import main
from treequest.thoughts import Outcome

HANDS = ["1 2 3 4", "1 1 1 1", "2 2 2 3", "1 1 4 6"]


def multiplier(request):
    """It only ever multiplies, which solves all the hands but one."""
    question = request.prompt.rpartition("\n")[2]
    if question.startswith("Numbers:"):
        return "likely"
    if "from: " not in question:
        return ["Answer: 1 + 1 = 24", *["Answer: 1 * 2 * 3 * 4 = 24"] * (request.n - 1)]
    return "\n".join(f"{a} * {b}" for a, b in combinations(question.rpartition("from: ")[2].split(), 2))


@pytest.fixture
def server():
    with ChatServer(multiplier) as running:
        yield running


@pytest.fixture
def tot(server, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    monkeypatch.setenv("TREEQUEST_MODEL", "m")
    Path("hands.txt").write_text("\n".join(HANDS), "utf-8")

    def tot(flags="", status=0, task="--task game24 --data hands.txt"):
        assert main(["tot", "--concurrency=1", *task.split(), *flags.split()]) == status
        return "".join(capsys.readouterr())

    return tot


def row(report, name):
    return re.search(rf"^{name}  +(.*)", report, re.M)[1]


def saved(folder="tot-runs/game24"):
    return [Outcome.load(path) for path in sorted(Path(folder).glob("*/[0-9]*.json"))]


def test_reports_accuracy_tokens_and_cost(tot, server):
    report = tot("--prices 1000000 0 --concurrency 8")
    asked = sum(len(request.prompt.split()) for request in server.requests)
    assert (row(report, "Solved"), row(report, "Cost")) == ("75.0%", f"{asked:,.4f}")
    assert row(report, "Paid in this run") == f"{len(server.requests)} calls, cost {asked:,.4f}"
    assert max(Counter(request.prompt for request in server.requests).values()) == 1
    assert {request.body["temperature"] for request in server.requests} == {0.7}


def test_a_rerun_pays_nothing_even_without_its_saved_results(tot, server):
    first, outcomes = tot(), saved()
    server.stop()
    assert row(tot(), "Finished") == "4 of 4 problems (4 in earlier runs)"
    for number, path in enumerate(Path().glob("tot-runs/game24/*/[0-9]*.json")):
        path.write_text(["", "[]", "{}", '{"format": 1'][number], "utf-8")
    again = tot()
    assert (row(again, "Tokens"), row(again, "Paid in this run")) == (row(first, "Tokens"), "0 calls, 0 tokens")
    assert saved() == outcomes


def test_concurrency_changes_no_result(tot, server):
    server.latency = 0.005
    tot("--output one")
    assert server.most_at_once == 1
    tot("--concurrency 5 --output five")
    assert 1 < server.most_at_once <= 5
    one, five = ([(outcome.output, outcome.states) for outcome in saved(folder)] for folder in ("one", "five"))
    assert one == five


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


def test_an_error_in_mid_level_is_reported_and_mended_by_a_rerun(tot, server):
    server.reply = lambda request: 400 if request.prompt.endswith("Numbers: 1 5 5") else multiplier(request)
    Path("hands.txt").write_text("1 1 5 5", "utf-8")
    assert row(tot(), "Failed calls").startswith("1;")
    server.reply = multiplier
    report = tot()
    assert ("Failed calls" in report, row(report, "Paid in this run").split(",")[0]) == (False, "1 call")


def test_an_outage_stops_the_run_and_loses_nothing(tot, server):
    server.script(*[multiplier] * 3)
    server.reply = 401
    report = tot(status=1, task="--task game24")
    assert "HTTP 401" in report
    assert "failed on 3 problems in a row" in report
    assert len(server.requests) < 40
    assert len(tq.load(next(Path().glob("tot-runs/game24/*/900-*.tree"))).tree) > 1
    paid = {request.prompt for request in server.requests[:3]}
    server.requests.clear()
    server.reply = multiplier
    tot("--task_end_index 901", task="--task game24")
    assert paid.isdisjoint(request.prompt for request in server.requests)


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_a_run_that_is_stopped_resumes(tot, server, how):
    waiting, signalled = threading.Event(), threading.Event()

    def slow(request):
        waiting.set()
        signalled.wait(30)
        return multiplier(request) if how == "SIGINT" else HANG

    server.script(*[multiplier] * 14, slow)
    command = [sys.executable, "-m", "treequest", "tot", "--task=game24", "--data=hands.txt", "--concurrency=1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as process:
        assert waiting.wait(30)
        process.send_signal(getattr(signal, how))
        signalled.set()
        report = process.communicate()[0]
    assert how == "SIGKILL" or (process.returncode, "interrupted" in report) == (130, True)
    assert "in earlier runs" in tot()
    assert len(server.requests) - len({request.prompt for request in server.requests}) == (how == "SIGKILL")


def test_baselines(tot, server):
    report = tot("--naive_run --prompt_sample standard --n_generate_sample 4 --task_start_index 0 --task_end_index 1")
    shares = [row(report, name) for name in ("Solved", "Samples right", "Majority right", "Any output right")]
    assert (shares, len(server.requests)) == (["0.0%", "75.0%", "100.0%", "100.0%"], 1)


def test_exports_labelled_states(tot):
    tot("--task-end-index 2 --n-select-sample 1 --export new/states.jsonl")
    states = [json.loads(line) for line in Path("new/states.jsonl").read_text("utf-8").splitlines()]
    led = [(state["problem"], len(state["path"])) for state in states if state["led_to_solution"]]
    assert led == [("1 2 3 4", 1), ("1 2 3 4", 2), ("1 2 3 4", 3)]
    assert {state["expanded"] for state in states if not state["led_to_solution"]} == {True, False}


def test_a_run_can_be_rendered(tot):
    report = tot(task="--task game24 --problem 1,2,3,4")
    assert "Answer: " in report
    picture = tq.render(row(report, "To see a tree").split('"')[1], "picture", format="json")
    assert "= 24 (left: 24)" in Path(picture).read_text("utf-8")


def test_a_run_with_no_thoughts_can_be_rendered(tot, server):
    server.reply = "No idea."
    report = tot(task="--task game24 --problem 1,2,3,4")
    assert main(["show", row(report, "To see a tree").split('"')[1]]) == 0


@pytest.mark.parametrize("task", ["game24", "text", "crosswords"])
@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--paper --search dfs --max-nodes 3 --method_generate propose --method_evaluate value",
        "--search bfs --method_generate sample --method_evaluate vote --method_select sample --prompt_sample standard",
        "--naive_run --n_generate_sample 2",
    ],
)
def test_every_method_runs_on_every_task_whatever_the_model_says(tot, server, task, flags):
    nonsense = ["\x1b[2J Ünreadable", None, "h1. feast\n1 + 2\n13 - 12\nsure", "{0} %s \\", "h2. lance\nBest choice: 1"]
    server.reply = lambda request: [nonsense[(request.number + choice) % 5] for choice in range(request.n)]
    report = tot(f"--task_start_index 0 --task_end_index 1 {flags}", task=f"--task {task}")
    assert (row(report, "Solved"), "\x1b" in report) == ("0.0%", False)


def test_unreadable_and_cut_off_replies_are_counted(tot, server):
    server.script(
        "1 * 2\n3 * 4", ["likely", "Hmm.", "likely"], Response(["Let me", "We", "sure"], finish_reason="length")
    )
    assert row(tot("--task-end-index 1 --steps 1"), "Replies") == "7 (3 unreadable, 3 cut off)"


OWN_TASK = """
from treequest.thoughts import Settings, Task

class Spell(Task):
    settings = Settings(steps=2)
    def problems(self): return ["ab"]
    def describe(self, problem): return f"Spell {problem}."
    def check(self, problem, output): return output.split() == list(problem)
"""


def test_a_task_of_ones_own_is_scored_again_after_an_edit(tot, server, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    server.reply = lambda request: (
        "- a\n- b" if "List" in request.prompt else "sure" if "b\n" in request.prompt else "likely"
    )
    for source, solved in [(OWN_TASK, "100.0%"), (OWN_TASK.replace("== list(problem)", "== []"), "0.0%")]:
        Path("spelling.py").write_text(source, "utf-8")
        report = tot(task="--task spelling:Spell")
        del sys.modules["spelling"]
        assert row(report, "Any output right") == solved
    assert row(report, "Paid in this run") == "0 calls, 0 tokens"


@pytest.mark.slow
def test_plots_accuracy_against_tokens(tot, server):
    assert "Stopped after 2 of 20 points" in tot("--task-end-index 1 --plot part.svg --max-calls 12", status=1)
    report = tot("--task-end-index 1 --plot plots/all.svg")
    points = re.findall(r"^(BFS|DFS|Samples).* (\d+) +([\d.]+)% +([\d,]+) tokens", report, re.M)
    assert [int(size) for series, size, *_ in points if series == "BFS"] == list(range(1, 11))
    assert [accuracy for series, _, accuracy, _ in points if series == "Samples"][::4] == ["0.0", "100.0"]
    assert "DFS, by nodes" in Path("plots/all.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("flags", "first", "last"),
    [
        ("", 900, 999),
        ("--task_end_index 905", 900, 904),
        ("--task_end_index 5", 0, 4),
        ("--task_start_index 1300", 1300, 1361),
    ],
)
def test_the_range_defaults_to_the_papers(tot, flags, first, last):
    listed = tot(f"--list {flags}", task="--task game24").splitlines()
    assert [int(line.split(":")[0]) for line in listed] == list(range(first, last + 1))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--task chess", "no task 'chess'"),
        ("--task nowhere:Task", "nowhere"),
        ("--task json:JSONDecoder", "not a subclass"),
        ("--task treequest.thoughts:Task", "abstract"),
        ("--task_end_index 5", "There are 4 problems"),
        ("--n_select_sample 0", "n_select_sample must be"),
        ("--max-cost -1", "max_cost must be"),
        ("--problem 1,2,3,4", "neither --data nor a range"),
        ("--data missing.csv", "missing.csv"),
        ("--plot plot.docx", "End its name in"),
    ],
)
def test_bad_flags_are_refused_before_any_call(tot, server, flags, message):
    assert message in tot(flags, status=1)
    assert not server.requests


def test_reads_a_result_of_format_1():
    outcome = Outcome.load(Path(__file__).with_name("result-format-1.json"))
    assert (outcome.problem, outcome.scores["solved"], outcome.tokens > 0) == ("1 2 3 4", 1, True)


@pytest.mark.slow
@pytest.mark.needs("model")
@pytest.mark.parametrize(
    "flags",
    [
        "game24 --paper --max-proposals 2 --n-select-sample 1 --n-evaluate-sample 2 --steps 2",
        "game24 --n-select-sample 1 --n-generate-sample 2",
        "text --n-generate-sample 2 --n-evaluate-sample 2",
        "crosswords --n-generate-sample 2 --max-nodes 2",
    ],
)
def test_every_task_runs_on_a_real_model(flags, tmp_path, capsys):
    small = ["--task-start-index=0", "--task-end-index=1", "--max-tokens=20", f"--output={tmp_path}"]
    assert main(["tot", "--task", *flags.split(), *small]) == 0
    (outcome,) = saved(tmp_path)
    assert (outcome.tokens > 0, outcome.failed_calls) == (True, 0)
    assert row(capsys.readouterr().out, "Replies").startswith(f"{outcome.replies} ({outcome.unreadable} unreadable")
