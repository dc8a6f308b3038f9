"""Many searches in one file, as the runner writes them and as the page follows them."""

import math
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support import grow, shape

import treequest as tq
from treequest import storage
from treequest.state import Conclusion, Estimate, Evaluation
from treequest.storage import CheckpointError, Follower
from treequest.storage.writer import CheckpointWriter

A = tq.StandardMCTS()
HERE = Path(__file__).parent


def everything(state):
    return state.ledger.header, state.entries(), list(state.running.values()), state.asked, state.plan


def eventful():
    """A state with every kind of entry and field."""
    state, (waiting, failed, _) = A.ask_batch(grow(A, 3, state=A.init_tree(1, "start", minimize=True)), 3, ["a"])
    state = A.fail(state, failed, "a lone \ud800", cost=2, result={"half": "a reply"})
    unscored = state.running[waiting.trial_id]._replace(
        payload=("unscored",), cost=0.1, is_unscored=True, is_cost_presumed=True, receipts=("r1", "r2")
    )
    twin = state.ledger.record[0]._replace(trial_id="twin", duplicate_of=0, feedback="again", terminal=True)
    return state.with_running(unscored).extend(
        [
            twin,
            Evaluation(node=-1, score=0.3, purpose="start", completed=1.5, seconds=2, cost=1, receipts=("r3",)),
            Evaluation(node=1, score=None, purpose="look", completed=2.5, error="down"),
            Estimate(node=-1, score=0.3),
            Estimate(node=2, score=math.inf),
            Conclusion(stop_reason="budget", error=None, completed=3.5, node=1, score=0.1, interval=(0, 0.2), gain=0.2),
        ]
    )


def test_every_entry_of_every_problem_comes_back(path):
    states = {"one": eventful(), "two \ud800": grow(A, 4), "unstarted": A.init_tree()}
    with CheckpointWriter(path, False) as writer:
        writer.write(states)
    assert storage.problems(path) == list(states)
    for name, state in states.items():
        assert everything(tq.load(path, problem=name)) == everything(state)


def test_running_trials_change_and_vanish(path):
    state, (first, second) = A.ask_batch(A.init_tree(), 2, ["a"])
    drafted = state.with_running(state.running[first.trial_id]._replace(payload="draft", is_unscored=True))
    withdrawn = drafted.withdraw(second.trial_id)
    with CheckpointWriter(path, False) as writer:
        writer.start_logging()
        for step in (state, drafted, withdrawn):
            writer.write({"": step})
            assert everything(tq.load(path)) == everything(step)
    with CheckpointWriter(path, False) as writer:
        told = A.tell(writer.read(""), first.trial_id, ("draft", 1))
        writer.write({"": told})
    assert everything(tq.load(path)) == everything(told)


def test_a_problem_has_to_be_named(path, tmp_path):
    first, second = grow(A, 2), grow(A, 3)
    tq.save(first, path, problem="first")
    assert shape(tq.load(path)) == shape(first)
    tq.save(second, path, problem="second")
    with pytest.raises(CheckpointError, match=r"2 problems.*problem='first'"):
        tq.load(path)
    with pytest.raises(CheckpointError, match=r"no problem 'secnod'.*problem='second'"):
        tq.load(path, problem="secnod")
    with pytest.raises(CheckpointError, match="holds a study"):
        tq.save(second, path, overwrite=True)
    tq.save(second, path, problem="first", overwrite=True)
    assert [shape(tq.load(path, problem=name)) for name in ("first", "second")] == [shape(second)] * 2
    with pytest.raises(CheckpointError, match="Leave `problem` out"):
        tq.load(tq.save(first, tmp_path / "lone.db"), problem="first")


def test_a_follower_reads_what_is_new(path):
    follower = Follower(path)
    assert (follower.refresh(), follower.is_live, follower.states) == (set(), False, {})
    states = {"a": grow(A, 2), "b": eventful()}
    with CheckpointWriter(path, False) as writer:
        writer.write(states)
        writer.start_logging()
        writer.begin_run({"budget": 9, "max_cost": None})
        assert (follower.refresh(), follower.refresh(), follower.is_live) == ({"a", "b"}, set(), True)
        identity, before = follower.identity, dict(follower.states)
        states["a"] = A.ask(grow(A, 2, state=states["a"]), ["a"])[0]
        writer.write({"a": states["a"]})
        assert follower.refresh() == {"a"}
        assert follower.states["a"].entries()[0] is before["a"].entries()[0]
        assert (follower.states["b"] is before["b"], len(before["a"].tree), follower.runs[0].ended) == (True, 3, None)
        states["b"] = states["b"].with_header(states["b"].ledger.header._replace(max_depth=2))
        writer.write({"b": states["b"]})
        writer.end_run("error", "it broke")
    assert (follower.refresh(), follower.is_live, follower.identity) == ({"b"}, False, identity)
    assert [everything(state) for state in follower.states.values()] == [everything(s) for s in states.values()]
    (run,) = follower.runs
    assert (run.stop_reason, run.error, run.limits) == ("error", "it broke", {"budget": 9, "max_cost": None})
    assert run.started <= run.ended
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("change", ["delete", "overwrite", "restore"])
def test_a_follower_notices_another_file(change, path, tmp_path):
    other = grow(A, 2) if change == "restore" else grow(A, 5, seed=1)
    backup = tq.save(other, tmp_path / "backup.db")
    follower = Follower(tq.save(grow(A, 1, state=other) if change == "restore" else grow(A, 3), path))
    follower.refresh()
    identity = follower.identity
    if change == "delete":
        path.unlink()
    shutil.copy(backup, path) if change == "restore" else tq.save(other, path, overwrite=True)
    assert (follower.refresh(), shape(follower.states[""])) == ({""}, shape(other))
    assert follower.identity != identity


def study(count=20):
    states = {}
    for number in range(count):
        states[f"p{number}"] = A.init_tree()
    for turn in range(10):
        for name, state in states.items():
            states[name] = A.add(state, (f"{name} {turn} " * 200, 0.5))
        yield dict(states)


def test_a_whole_study_is_copied_while_it_is_written(path, tmp_path):
    with CheckpointWriter(path, False) as writer:
        writer.start_logging()
        writer.begin_run({})
        for states in study(3):
            writer.write(states)
        copy = storage.copy(path, tmp_path / "copies" / "copy.db")
    follower = Follower(copy)
    follower.refresh()
    assert {name: shape(state) for name, state in follower.states.items()} == {n: shape(s) for n, s in states.items()}
    assert (len(follower.runs), list(copy.parent.iterdir())) == (1, [copy])
    with pytest.raises(CheckpointError, match="exists"):
        storage.copy(path, copy)


@pytest.mark.parametrize("damage", ["truncated", "zeroed"])
def test_the_advice_for_a_damaged_study_works(damage, path, monkeypatch):
    with CheckpointWriter(path, False) as writer:
        for states in study():
            writer.write(states)
    data = path.read_bytes()
    cut = len(data) * 3 // 4 + 11
    path.write_bytes(data[:cut] + (bytes(20_000) + data[cut + 20_000 :] if damage == "zeroed" else b""))
    with pytest.raises(CheckpointError, match="damaged") as raised:
        Follower(path).refresh()
    monkeypatch.chdir(path.parent)
    eval(str(raised.value).partition("read with ")[2], {"tq": tq})
    kept = {name: shape(tq.load("salvaged.db", problem=name)) for name in states}
    assert all(rows == shape(states[name])[: len(rows)] for name, rows in kept.items())
    assert 120 < sum(map(len, kept.values())) < 200
    assert shape(storage.salvage(path, problem="p3")) == kept["p3"]


def version(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def test_format_1_changes_only_when_it_is_written_to(path):
    import treequest.llm  # noqa: F401 (the class of an answer)

    stored = (HERE / "format-1.db").read_bytes()
    path.write_bytes(stored)
    path.chmod(0o640)
    old = tq.load(path)
    follower = Follower(path)
    follower.refresh()
    storage.salvage(path)
    with CheckpointWriter(path, False) as writer:
        writer.read("")
    with pytest.raises(CheckpointError, match="overwrite"):
        tq.save(grow(A, 1), path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (stored, [path])

    later = A.add(old, ("more", 1))
    tq.save(later, path)
    assert (version(path), path.stat().st_mode & 0o777, list(path.parent.iterdir())) == (3, 0o640, [path])
    assert repr(everything(tq.load(path))) == repr(everything(later))
    follower.refresh()
    assert repr(everything(follower.states[""])) == repr(everything(later))


def test_format_1_is_moved_with_its_log_but_not_from_under_its_writer(path, tmp_path):
    shutil.copy(HERE / "format-1.db", path)
    with closing(sqlite3.connect(path)) as earlier_release:
        earlier_release.executescript("PRAGMA journal_mode = WAL; UPDATE progress SET asked = 9")
        with pytest.raises(CheckpointError, match="another program has it open"):
            tq.save(tq.load(path), path)
        killed = shutil.copytree(path.parent, tmp_path / "killed") / path.name
    with CheckpointWriter(killed, False) as writer:
        writer.begin_run({})
    assert (version(path), version(killed), tq.load(killed).asked) == (1, 3, 9)


@pytest.mark.parametrize("moment", ["copying", "before the rename", "after the rename"])
def test_a_kill_during_the_migration_loses_nothing(moment, path):
    program = """
import os, pathlib, sys, treequest as tq, treequest.storage.format_1 as format_1
state, rename = tq.load("run.db"), pathlib.Path.replace
def audit(event, arguments):
    if event == "os.chmod" and sys.argv[1] == "copying":
        format_1.fields_json = lambda record: os._exit(9)
    if event == "os.rename" and sys.argv[1] == "before the rename":
        os._exit(9)
    if event == "os.remove" and not os.path.exists("run.db-new") and str(arguments[0]).endswith("-wal"):
        os._exit(9)
sys.addaudithook(audit)
tq.save(state, "run.db")
"""
    shutil.copy(HERE / "format-1.db", path)
    old = tq.load(path)
    assert subprocess.run([sys.executable, "-c", program, moment], cwd=path.parent).returncode == 9
    assert repr(everything(tq.load(path))) == repr(everything(old))
    assert repr(everything(tq.load(tq.save(old, path)))) == repr(everything(old))
    assert list(path.parent.iterdir()) == [path]
