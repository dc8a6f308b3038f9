"""A rerun pays for nothing twice, and gives no result that has gone stale."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from chat_server import ChatServer
from tot_support import multiplier, row, saved

import treequest as tq
from treequest.llm import Chat
from treequest.thoughts import Crosswords, Experiment, Outcome, Settings, Task

HERE = Path(__file__).parent


def test_a_rerun_pays_nothing_even_without_its_saved_results(tot, server):
    first, outcomes = tot(), saved()
    server.stop()
    assert row(tot(), "Finished") == "4 of 4 problems (4 in earlier runs)"
    for number, path in enumerate(Path().glob("tot-runs/game24/*/[0-9]*.json")):
        path.write_text(["", "[]", "{}", '{"format": 1'][number], "utf-8")
    again = tot()
    assert (row(again, "Tokens"), row(again, "Paid in this run")) == (row(first, "Tokens"), "0 calls, 0 tokens")
    assert saved() == outcomes


def test_an_error_in_mid_level_is_reported_and_mended_by_a_rerun(tot, server):
    server.reply = lambda request: 400 if request.prompt.endswith("Numbers: 1 5 5") else multiplier(request)
    Path("hands.txt").write_text("1 1 5 5", "utf-8")
    assert row(tot(), "Failed calls").startswith("1;")
    server.reply = multiplier
    report = tot()
    assert ("Failed calls" in report, row(report, "Paid in this run").split(",")[0]) == (False, "1 call")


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


def test_another_server_is_refused_until_it_is_said_to_be_the_same(tot, server):
    tot()
    with ChatServer("No idea.") as other:
        report = tot(f"--base-url {other.url}", status=1)
        assert (server.url in report, "another output folder" in report, other.requests) == (True, True, [])
        assert row(tot(f"--base-url {other.url} --backend another"), "Solved") == "0.0%"
        Path("tot-runs/game24/servers.json").unlink()
        assert row(tot(f"--base-url {other.url}"), "Paid in this run") == "0 calls, 0 tokens"


def test_a_server_that_never_answered_is_not_held_against_the_right_one(tot, server):
    with ChatServer(404) as mistyped:
        tot(f"--base-url {mistyped.url}", status=1)
    assert row(tot(), "Solved") == "75.0%"


def test_a_corrected_answer_key_in_a_file_is_used(tot, server):
    puzzle = Crosswords().problems()[0]
    server.reply = "\n".join(puzzle.letters[start : start + 5] for start in range(0, 25, 5))
    shares = []
    for letters in ("xx" + puzzle.letters[2:], "x" + puzzle.letters[1:], puzzle.letters):
        Path("puzzles.json").write_text(json.dumps([puzzle.clues, letters]), "utf-8")
        report = tot("--naive-run --task-end-index 1", task="--task crosswords --data puzzles.json")
        shares.append(row(report, "Letters right"))
    assert (shares, len(server.requests)) == (["92.0%", "96.0%", "100.0%"], 1)


KEY = {}


class Quiz(Task):
    settings = Settings(search="naive", n_generate_sample=3)

    def __init__(self, hints=()):
        self.hints = list(hints)

    def problems(self):
        return ["capital"]

    def describe(self, problem):
        return f"What is the {problem}?"

    def answer_prompt(self, problem, style):
        return " ".join([self.describe(problem), *self.hints])

    def check(self, problem, output):
        return output == KEY[problem]


def test_a_key_or_an_attribute_that_is_not_in_the_problem_is_followed(server, tmp_path):
    def run(key, hints=()):
        KEY["capital"] = key
        results = Experiment(Quiz(hints), Chat("m", base_url=server.url), folder=tmp_path).run({0: "capital"})
        return results.outcomes[0].scores["majority"], results.resumed, len(server.requests)

    server.reply = lambda request: ["Bern"] * 3 if "Swiss" in request.prompt else ["Oslo", "Rome", "Rome"]
    assert [run("Bern"), run("Bern"), run("Rome"), run("Bern", ["Swiss"])] == [
        (0, 0, 1),
        (0, 1, 1),
        (1, 0, 1),
        (1, 0, 2),
    ]


def test_empty_replies_finish_no_problem_and_are_asked_for_again(tot, server):
    server.reply = ""
    report = tot("--task-end-index 2", status=1)
    assert (row(report, "Finished"), "was empty" in report) == ("0 of 2 problems", True)
    server.reply = multiplier
    assert row(tot("--task-end-index 2"), "Solved") == "50.0%"


def test_only_the_empty_samples_are_asked_for_again(tot, server):
    server.script(["Answer: 1 * 2 * 3 * 4", "", None, "Answer: 1 * 2 * 3 * 4"])
    server.reply = "Answer: 1 * 2 * 3 * 4"
    reports = [tot("--naive-run --n-generate-sample 4 --task-end-index 1") for _ in range(3)]
    assert [row(report, "Samples right") for report in reports] == ["50.0%", "100.0%", "100.0%"]
    assert [request.n for request in server.requests] == [4, 2]


@pytest.mark.parametrize("version", [1, 2])
def test_reads_a_result_of_each_format(version):
    outcome = Outcome.load(HERE / f"result-format-{version}.json")
    assert (outcome.problem, outcome.scores["solved"], outcome.tokens > 0) == ("1 2 3 4", 1, True)


def test_a_folder_of_format_1_opens_and_resumes_for_nothing(tot, server):
    shutil.copytree(HERE / "folder-format-1", "old")
    (before,) = saved("old")
    tree = tq.load(next(Path("old").glob("*/*.tree"))).tree
    assert [node.state for node in tree.get_nodes()[1:]] == [state["path"][-1] for state in before.states]
    tot("--task-end-index 1 --n-select-sample 1 --output old")
    (after,) = saved("old")
    assert (replace(after, task_digest=before.task_digest), server.requests) == (before, [])
