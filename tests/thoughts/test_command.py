"""`treequest tot`, on a loopback server that plays Game of 24."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from chat_server import Response
from tot_support import multiplier, row, saved

import treequest as tq
from treequest.cli import main


def test_reports_accuracy_tokens_and_cost(tot, server):
    report = tot("--prices 1000000 0 --concurrency 8")
    asked = sum(len(request.prompt.split()) for request in server.requests)
    assert (row(report, "Solved"), row(report, "Cost")) == ("75.0%", f"{asked:,.4f}")
    assert row(report, "Paid in this run") == f"{len(server.requests)} calls, cost {asked:,.4f}"
    assert max(Counter(request.prompt for request in server.requests).values()) == 1
    assert {request.body["temperature"] for request in server.requests} == {0.7}


def test_concurrency_changes_no_result(tot, server):
    server.latency = 0.005
    tot("--output one")
    assert server.most_at_once == 1
    tot("--concurrency 5 --output five")
    assert 1 < server.most_at_once <= 5
    one, five = ([(outcome.output, outcome.states) for outcome in saved(folder)] for folder in ("one", "five"))
    assert one == five


def test_baselines(tot, server):
    report = tot("--naive_run --prompt_sample standard --n_generate_sample 4 --task_start_index 0 --task_end_index 1")
    shares = [row(report, name) for name in ("Solved", "Samples right", "Majority right", "Any output right")]
    assert (shares, len(server.requests)) == (["0.0%", "75.0%", "100.0%", "100.0%"], 1)


def test_samples_with_no_answer_are_counted_and_do_not_vote(tot, server):
    right = ["Answer: 1 * 2 * 3 * 4 = 24\nDone!", "✅ Answer: 4 × 3 × 2 × 1", "(1 * 2)(3 * 4)"]
    server.reply = lambda request: [*["I give up."] * 4, *["Answer: 1 + 2 + 3 + 4 = 24"] * 2, *right]
    report = tot("--naive-run --n-generate-sample 9 --task-end-index 1")
    assert (row(report, "Majority right"), row(report, "Replies")) == ("100.0%", "9 (4 unreadable, 0 cut off)")


def test_auto_prices_take_the_servers_own_cost_also_on_a_rerun(tot, server):
    usage = {"prompt_tokens": 90, "completion_tokens": 30, "cost": 0.25}
    server.reply = lambda request: Response(multiplier(request), usage=usage)
    costs = [row(tot("--prices auto --task-end-index 1"), "Cost") for _ in range(2)]
    assert costs == [f"{0.25 * len(server.requests):.4f}"] * 2


def test_there_is_no_default_model(tot, server, monkeypatch):
    monkeypatch.delenv("TREEQUEST_MODEL")
    assert ("--backend MODEL" in tot(status=1), server.requests) == (True, [])


def test_exports_labelled_states(tot, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    tot("--task-end-index 2 --n-select-sample 1 --export=~/new/states.jsonl")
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
    nonsense = [
        "\x1b[2J Ünreadable",
        "<think>Hm.</think>.",
        "h1. feast\n1 + 2\n13 - 12\nsure",
        "{0} %s \\",
        "h2. lance\nBest choice: 1",
    ]
    server.reply = lambda request: [nonsense[(request.number + choice) % 5] for choice in range(request.n)]
    report = tot(f"--task_start_index 0 --task_end_index 1 {flags}", task=f"--task {task}")
    assert (row(report, "Solved"), "\x1b" in report) == ("0.0%", False)


def test_unreadable_and_cut_off_replies_are_counted(tot, server):
    server.script(
        "1 * 2\n3 * 4", ["likely", "Hmm.", "likely"], Response(["Let me", "We", "sure"], finish_reason="length")
    )
    assert row(tot("--task-end-index 1 --steps 1"), "Replies") == "7 (4 unreadable, 3 cut off)"


@pytest.mark.slow
def test_plots_accuracy_against_tokens(tot, server):
    assert "Finished 2 of 20 points" in tot("--task-end-index 1 --plot part.svg --max-calls 12", status=1)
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
        ("--prices 2.5", "--prices takes auto, or two amounts"),
        ("--problem 1,2,3,4", "neither --data nor a range"),
        ("--data missing.csv", "missing.csv"),
        ("--plot plot.docx", "End its name in"),
    ],
)
def test_bad_flags_are_refused_before_any_call(tot, server, flags, message):
    assert message in tot(flags, status=1)
    assert not server.requests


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
