"""`treequest show`: its summary, its picture and the best answer."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass

import pytest
from vis.searches import FILES, grown, improved, run_until_killed, searched, thought

import treequest as tq
from treequest.cli import main
from treequest.llm.refine import Answer as Refined

CODE = "\ufeffdef f():\r\n\treturn '🎉'  \r\n\n" + "# a long file\n" * 20_000


@dataclass
class Answer:
    code: str


def saved(state, path):
    tq.save(state, path)
    return str(path)


def test_it_prints_a_summary_and_writes_the_page_beside_the_checkpoint(tmp_path, capsys):
    algo = tq.ABMCTSA()
    state = algo.add(algo.init_tree(), tq.Result("draft", 0.25, cost=1.5), action="small")
    state = algo.add(state, tq.Result("if a<b:\n    go()", 0.75, cost=2), parent=0, action="small")
    state, (failed, _) = algo.ask_batch(state, 2, ["large"])
    checkpoint = saved(algo.fail(state, failed, TimeoutError("60 s"), cost=0.5), tmp_path / "run.db")
    assert main(["show", checkpoint]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "ABMCTSA · 2 calls · 2 added · 1 failed · 1 unfinished · cost 4",
        "",
        "action  calls  failed  mean  best  edits better  cost",
        "small       2       0   0.5  0.75        1 of 1   3.5",
        "large       2       1     -     -             -   0.5",
        "",
        "Most frequent errors:",
        "  1 × TimeoutError: 60 s",
        "",
        "Best: 0.75, node #1 at depth 2",
        "  if a<b:",
        "      go()",
        "",
        f"Wrote {tmp_path / 'run.html'}",
    ]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["run.db", "run.html"]


@pytest.mark.parametrize(
    ("arguments", "written"),
    [(["--format", "JSON"], "run.json"), (["--output", "a/b.json"], "a/b.json"), (["-f", "json", "-o", "c"], "c.json")],
)
def test_the_format_comes_from_the_option_or_the_suffix(tmp_path, monkeypatch, arguments, written):
    monkeypatch.chdir(tmp_path)
    assert main(["show", saved(searched(5), "run.db"), *arguments]) == 0
    assert json.loads((tmp_path / written).read_bytes())["metadata"]["num_nodes"] == 5


def test_it_needs_neither_the_users_classes_nor_a_unicode_terminal_and_prints_no_escape_code(tmp_path):
    checkpoint = saved(grown((-1, Answer("🎉 \x1b[2J"), 0.5)), tmp_path / "run.db")
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    printed = subprocess.check_output([sys.executable, "-m", "treequest", "show", checkpoint], env=environment)
    assert b"\\U0001f389 \\u241b[2J" in printed


def test_the_page_is_written_though_nobody_reads_the_summary(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "treequest", "show", saved(searched(3), tmp_path / "run.db")]
    ended = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert ended.stderr == b"" and (tmp_path / "run.html").exists()


def test_a_picture_never_replaces_its_checkpoint(tmp_path, capsys):
    checkpoint = saved(searched(3), tmp_path / "run.json")
    assert main(["show", checkpoint, "--format", "json"]) == 1
    assert "is the checkpoint itself" in capsys.readouterr().err
    with pytest.raises(ValueError, match="is the checkpoint itself"):
        tq.render(checkpoint, tmp_path / "run", format="json")
    assert len(tq.load(checkpoint).tree) == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.db"], "no checkpoint file at missing.db"),
        (["notes.txt", "--watch"], "notes.txt"),
        (["notes.txt", "--field", "a.py"], "add --best"),
        (["notes.txt", "--best", "-o", "best.py"], "leave out --format and --output"),
        (["notes.txt"], "notes.txt"),
        (["notes.txt", "--watch", "--format", "pdf"], "leave out --format"),
        (["notes.txt", "--watch", "--port", "70000"], "at most 65535"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("not a checkpoint " * 20)
    assert main(["show", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def printed(capsys, *arguments):
    assert main(["show", *map(str, arguments)]) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize(
    "answer", [CODE, Refined(CODE, "2 of 3 pass"), {"a.py": CODE}], ids=["text", "refiner", "file"]
)
def test_best_prints_just_the_exact_text_and_writes_nothing(tmp_path, capsysbinary, answer):
    checkpoint = saved(grown((-1, answer, 0.9), (-1, "worse", 0.1)), tmp_path / "run.db")
    assert printed(capsysbinary, checkpoint, "--best") == CODE.encode()
    assert [path.name for path in tmp_path.iterdir()] == ["run.db"]


def test_best_gives_one_file_of_several_and_the_steps_of_thoughts(tmp_path, capsys):
    checkpoint = saved(improved(), tmp_path / "run.db")
    assert printed(capsys, checkpoint, "--best", "--field", "src/moves.py") == "SWAPS = 3\n"
    assert main(["show", checkpoint, "--best", "--field", "moves.py"]) == 1
    assert ", ".join(FILES) in capsys.readouterr().err
    steps = printed(capsys, saved(thought(), tmp_path / "thoughts.db"), "--best").splitlines()
    assert [step[:6] for step in steps] == ["13 - 9", "10 - 4", "4 * 6 "]


def test_best_fails_where_every_answer_was_rejected(tmp_path, capsys):
    assert main(["show", saved(grown((-1, "crash", float("-inf"))), tmp_path / "run.db"), "--best"]) == 1
    assert capsys.readouterr() == ("", "treequest: this search has no accepted answer\n")


def test_the_summary_has_the_users_sign_and_keeps_rejected_answers_out_of_means(tmp_path, capsys):
    lines = printed(capsys, saved(improved(), tmp_path / "run.db")).splitlines()
    assert lines[0] == "Given · 4 calls · 1 rejected · lower is better · cost 0.25"
    assert lines[3:15] == [
        "action                 calls  failed  rejected  mean  best  edits better  cost",
        "small                      2       0         1     9  9.00        1 of 1     0",
        "large                      2       0         0  6.75  6.50        2 of 2     0",
        "(further evaluations)      0       0         0     -     -             -  0.25",
        "",
        "Start 10.00",
        "Best 7.00 (95%: 6.50 to 7.50)",
        "Gain +3 (95%: +2.25 to +3.75), confirmed",
        "Holdout 7.4, gain +2.5",
        "Scores are estimates",
        "",
        "Best: 7.00, node #3 at depth 3",
    ]


def test_errors_are_grouped_without_their_numbers_but_by_their_status(tmp_path, capsys):
    algo = tq.ABMCTSA()
    errors = [f"Error code: {status} - request req_{9 * n}f failed" for n, status in enumerate([500, 429, 429])]
    state, trials = algo.ask_batch(algo.init_tree(), 3, ["a"])
    for trial, error in zip(trials, errors, strict=True):
        state = algo.fail(state, trial, error, cost=29_029)
    summary = printed(capsys, saved(state, tmp_path / "run.db"))
    assert "  2 × Error code: 429 - request … failed\n  1 × Error code: 500 - request req_0f failed\n" in summary
    assert "cost 87,087" in summary


def test_a_long_error_keeps_its_cause(tmp_path, capsys):
    algo = tq.ABMCTSA()
    state, trials = algo.ask_batch(algo.init_tree(), 2, ["a"])
    for trial, cause in zip(trials, ["no such key", "out of memory"], strict=True):
        state = algo.fail(state, trial, "Traceback:\n" + "  in a frame\n" * 99 + cause)
    summary = printed(capsys, saved(state, tmp_path / "run.db"))
    assert re.findall(r"1 × Traceback: .* … .* frame (.*)", summary) == ["no such key", "out of memory"]


def test_a_gain_that_the_holdout_does_not_bear_out_is_not_called_confirmed(tmp_path, capsys):
    problem = tq.Problem(lambda _: "longer", len, start="a", holdout=lambda text: -len(text))
    result = tq.search(problem, budget=1, checkpoint=tmp_path / "run.db")
    lines = printed(capsys, tmp_path / "run.db").splitlines()
    assert {"Gain +5, not confirmed", str(result).splitlines()[1]} <= set(lines)
    assert "Scores are estimates" not in lines


@pytest.mark.slow
def test_it_says_how_and_when_a_run_ended_and_counts_calls_as_the_runner_does(tmp_path, capsys):
    checkpoint, time = tmp_path / "run.db", r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"
    run_until_killed(checkpoint)
    heading, status, *_ = printed(capsys, checkpoint).splitlines()
    assert heading == "ABMCTSA · 7 calls · 4 unfinished"
    assert re.fullmatch(f"Killed; last seen working, {time} · 7 of 10 calls", status)

    result = tq.search(lambda _: ("x", 0.5), tq.ABMCTSA(), budget=10, checkpoint=checkpoint)
    heading, status, *_ = printed(capsys, checkpoint).splitlines()
    assert heading.startswith(f"ABMCTSA · {result.calls} calls · 4 ")
    assert re.fullmatch(f"Finished: the budget is spent, {time} · 10 of 10 calls", status)

    with pytest.raises(tq.SearchError):
        tq.search(lambda _: 1 / 0, budget=50, checkpoint=tmp_path / "broken.db")
    _, status, error, *_ = printed(capsys, tmp_path / "broken.db").splitlines()
    assert status.startswith("Failed, ")
    assert "ZeroDivisionError" in error


@pytest.mark.slow
def test_a_field_marked_repr_false_stays_hidden_from_a_process_without_the_class(tmp_path):
    program = """
import dataclasses, pydantic, treequest as tq
@dataclasses.dataclass(frozen=True)
class Login:
    door: str = dataclasses.field(repr=False)
class Model(pydantic.BaseModel):
    note: str
    door: str = pydantic.Field(repr=False)
@dataclasses.dataclass
class State:
    code: str
    parts: list
    door: str = dataclasses.field(repr=False)
parts = [Login("SESAME"), {Login("SESAME")}, {Login("SESAME"): 1}, Model(note="a note", door="SESAME")]
algo = tq.ABMCTSA()
state, trial = algo.ask(algo.add(algo.init_tree(), (State("the code", parts, "SESAME"), 0.5)), ["a"])
tq.save(algo.fail(state, trial, "no", result=Login("SESAME")), "run.db")
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    checkpoint = tmp_path / "run.db"
    shown = [tq.render(checkpoint, tmp_path, format=it).read_text("utf-8") for it in ("html", "json", "yaml", "md")]
    command = [sys.executable, "-m", "treequest", "show", checkpoint]
    shown += [subprocess.check_output([*command, *options], text=True) for options in ([], ["--best"])]
    assert all("the code" in text and "SESAME" not in text for text in shown)
    assert "a note" in shown[0]


def test_a_folder_is_answered_with_a_checkpoint_in_it(tmp_path, capsys):
    checkpoint = saved(improved(), tmp_path / "best of N.db")
    assert main(["show", str(tmp_path)]) == 1
    assert capsys.readouterr().err.endswith(f"is a folder; a checkpoint is a file, such as {checkpoint}\n")
