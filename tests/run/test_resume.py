"""Checkpoints under the runner."""

import asyncio
import itertools
import os
import pickle
import random
import shutil
import sqlite3
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pytest
from chat_server import ChatServer
from stored_classes import Draft, extended
from support import ALGORITHMS, Gauge, shape

import treequest as tq
from treequest.llm import Chat, refiner
from treequest.storage import CheckpointError, Follower, load_for_viewing, salvage

CHAIN = tq.BestFirstSearchAlgo(num_samples=1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a new folder" / os.fsdecode("run #1 é.db".encode())


def numbered(start=0):
    numbers = itertools.count(start)

    def generate(parent):
        number = next(numbers)
        return tq.Result(f"answer {number} " + "x" * 300, random.Random(number).random(), cost=1)

    return generate


@pytest.mark.parametrize("stop", [20, 21])
@pytest.mark.parametrize("algo", ALGORITHMS.values(), ids=ALGORITHMS)
def test_stopped_and_resumed_equals_the_unbroken_run(algo, stop, path):
    whole = tq.search(dict.fromkeys("ab", numbered()), algo, budget=50, seed=3)

    def interrupt(state, trial):
        if state.size == stop:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tq.search(dict.fromkeys("ab", numbered()), algo, budget=50, seed=3, checkpoint=path, on_result=interrupt)
    resumed = tq.search(dict.fromkeys("ab", numbered(stop)), algo, budget=50, seed=3, checkpoint=path)
    assert shape(resumed.state) == shape(whole.state) == shape(tq.load(path))
    assert (resumed.calls, resumed.cost) == (50, 50)
    assert list(path.parent.iterdir()) == [path]


def test_limits_count_across_runs_and_a_resume_says_so(path, caplog):
    tq.search(numbered(), budget=5, checkpoint=path)
    gauge = Gauge(numbered())
    for limits, reason in [({"budget": 3}, "budget"), ({"max_cost": 5}, "max_cost"), ({"target": 0.8}, "target")]:
        assert tq.search(gauge, **{"budget": 9} | limits, checkpoint=path).stop_reason == reason
    assert gauge.calls == 0
    assert "5 of 9 calls made, 5 answers, best score 0.956" in caplog.text


@pytest.mark.parametrize("algo", ALGORITHMS.values(), ids=ALGORITHMS)
def test_a_model_added_and_one_removed(algo, path):
    tq.search({"old": numbered(), "kept": numbered()}, algo, budget=9, checkpoint=path, seed=0)
    result = tq.search({"kept": numbered(), "new": numbered()}, algo, budget=90, checkpoint=path)
    assert {row[1] for row in shape(result.state)[9:]} == {"kept", "new"}


def test_the_depth_limit_is_this_runs(path):
    def depth(budget, **limit):
        result = tq.search(lambda p: (1, 0.5), tq.TreeOfThoughtsBFSAlgo(), budget=budget, checkpoint=path, **limit)
        return [node.depth for node in result.state.tree.get_nodes()][-1]

    assert [depth(5, max_depth=1), depth(6), depth(7, max_depth=1)] == [1, 2, 1]


def test_a_call_is_in_the_file_before_it_starts_and_its_result_before_it_is_reported(path):
    def generate(parent):
        assert len(tq.load(path).trial_store.running_trials) == 1
        return "x", 0.5

    def on_result(state, trial):
        assert tq.load(path).trial_store.finished_trials[trial.trial_id] == trial

    assert tq.search(generate, budget=4, checkpoint=path, on_result=on_result).failures == 0


def test_the_main_file_alone_holds_the_results_of_slow_calls(path, tmp_path):
    copies = []

    def generate(parent):
        threading.Event().wait(1.05 if not copies else 0)
        copies.append(len(tq.load(shutil.copy(path, tmp_path / "copy.db")).tree) - 1)
        return "x", 0.5

    tq.search(generate, budget=2, checkpoint=path)
    assert copies == [0, 1]


def set_version(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 4")


def another_database(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE customers (name)")


@pytest.mark.parametrize(
    ("spoil", "changes", "message"),
    [
        (lambda path: path.write_text("my notes\n" * 500), {}, "not a treequest checkpoint"),
        (lambda path: path.write_text("x"), {}, "not a treequest checkpoint"),
        (another_database, {}, "not a treequest checkpoint"),
        (set_version, {}, "format 4.*Upgrade"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4096]), {}, "truncated"),
        (lambda path: path.write_bytes(path.read_bytes()[:-7]), {}, "truncated"),
        (lambda path: path.write_bytes(path.read_bytes()[:200]), {}, "truncated"),
        (None, {"algo": tq.StandardMCTS()}, "by ABMCTSA, not StandardMCTS"),
        (None, {"name": "another"}, "name='mine'"),
        (None, {"root_state": {"prompt": "another"}}, "root_state"),
    ],
)
def test_another_file_is_refused_and_left_untouched(spoil, changes, message, path):
    options = {"algo": tq.ABMCTSA(), "name": "mine", "root_state": {"prompt": {"a", "b"}}, "checkpoint": path}
    tq.search(numbered(), budget=30, **options)
    if spoil:
        spoil(path)
    before, gauge = path.read_bytes(), Gauge(numbered())
    with pytest.raises(CheckpointError, match=message):
        tq.search(gauge, budget=40, **options | changes)
    assert (path.read_bytes(), gauge.calls, list(path.parent.iterdir())) == (before, 0, [path])


def test_what_is_left_of_a_truncated_file_can_be_salvaged_and_resumed(path, tmp_path):
    whole = shape(tq.search(numbered(), budget=100, checkpoint=path).state)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4 + 11])
    tq.save(salvage(path), tmp_path / "salvaged.db")
    result = tq.search(numbered(), budget=101, checkpoint=tmp_path / "salvaged.db")
    kept = shape(result.state)[:-1]
    assert 40 < len(kept) < 100
    assert (kept, result.calls) == (whole[: len(kept)], 101)


def test_a_second_writer_is_refused(path):
    def on_result(state, trial):
        with pytest.raises(CheckpointError, match="another search is writing"):
            tq.search(numbered(), budget=9, checkpoint=path)
        with pytest.raises(CheckpointError, match="another search is writing"):
            tq.save(state, path)

    assert tq.search(numbered(), budget=2, checkpoint=path, on_result=on_result).calls == 2


def test_a_refiners_task_unit_and_recorded_replies(path, tmp_path):
    with ChatServer(lambda request: f"reply {request.number}") as server:

        def run(budget, task="Write.", **options):
            chat = Chat("model", base_url=server.url, api_key="sk-secret", cache=tmp_path / "replies", **options)
            generate = refiner(chat, task, lambda text: 0.5)
            return tq.search(generate, tq.MultiArmedBanditUCBAlgo(), budget=budget, checkpoint=path)

        run(3)
        assert [str(row[2]) for row in shape(run(5).state)] == [f"reply {number}" for number in range(5)]
        with pytest.raises(CheckpointError, match="another task"):
            run(9, "Paint.")
        with pytest.raises(CheckpointError, match="costs are in tokens"):
            run(9, prices=(1, 1))
    assert b"sk-secret" not in path.read_bytes()


class Opaque:
    def __init__(self, number):
        self.number = number

    def __repr__(self):
        return f"Opaque({self.number})"


def test_a_plain_class_is_kept_whole_and_resumes_with_allow_pickle(path, caplog):
    assert tq.search(lambda parent: (Opaque(7), 0.9), budget=3, checkpoint=path).calls == 3
    assert caplog.text.count("pass allow_pickle=True") == 1
    before, gauge = path.read_bytes(), Gauge(numbered())
    with pytest.raises(CheckpointError, match="allow_pickle=True"):
        tq.search(gauge, budget=4, checkpoint=path)
    assert (path.read_bytes(), gauge.calls) == (before, 0)
    result = tq.search(gauge, budget=4, checkpoint=path, allow_pickle=True)
    assert (result.calls, result.best_state.number) == (4, 7)


@pytest.mark.parametrize("where", ["script", "generator"])
@pytest.mark.slow
def test_a_plain_class_is_recoverable_after_its_script_has_exited(where, tmp_path):
    program = """
import itertools, sys, treequest as tq
def define():
    class Draft:
        __slots__ = ("text", "__dict__")
        def __init__(self, text, parent):
            self.text, self.parent = text, parent
    return Draft
Draft = define()
if sys.argv[1] == "script":
    Draft.__qualname__ = "Draft"
numbers = itertools.count()
def generate(parent):
    return Draft(f"answer {next(numbers)}", parent), 0.5
tq.search(generate, tq.ABMCTSA(), budget=64, concurrency=32, checkpoint="run.db")
"""
    subprocess.run([sys.executable, "-c", program, where], cwd=tmp_path, check=True)
    first = tq.load(tmp_path / "run.db", allow_pickle=True)
    for state in (first, tq.load(tq.save(first, tmp_path / "copy.db", allow_pickle=True), allow_pickle=True)):
        nodes = state.tree.get_nodes()[1:]
        assert {node.state.text for node in nodes} == {f"answer {number}" for number in range(64)}
        assert all(node.state.parent is node.parent.state for node in nodes)
    assert "text='answer " in load_for_viewing(tmp_path / "run.db").tree.best().state


def test_a_root_state_that_cannot_be_stored_costs_no_call(path):
    gauge = Gauge(numbered())
    with pytest.raises(TypeError, match="allow_pickle=True"):
        tq.search(gauge, budget=3, checkpoint=path, root_state=Opaque(1))
    assert gauge.calls == 0
    for budget in (3, 4):
        assert tq.search(gauge, budget=budget, checkpoint=path, root_state=Opaque(1), allow_pickle=True).calls == budget


def test_cancelling_asearch_saves_what_has_come(path):
    numbers = itertools.count()

    async def generate(parent):
        if next(numbers) == 3:
            task.cancel()
            await asyncio.sleep(1e6)
        return "x", 0.5

    async def main():
        nonlocal task
        task = asyncio.create_task(tq.asearch(generate, budget=9, checkpoint=path))
        with pytest.raises(asyncio.CancelledError):
            await task

    task = None
    asyncio.run(main())
    assert len(tq.load(path).tree) == 4
    assert len(tq.search(numbered(), budget=9, checkpoint=path).state.tree) == 9


def test_a_state_that_does_not_pickle_stops_the_search_and_keeps_its_other_fields(path):
    answer = {"text": "paid for", "plain": Opaque(1), "lock": threading.Lock()}
    with pytest.raises(tq.SearchError, match=r"does not pickle.*locks") as raised:
        tq.search(lambda parent: (answer, 0.9), budget=9, checkpoint=path)
    assert (raised.value.result.calls, raised.value.result.best_state) == (1, answer)
    resumed = tq.search(lambda parent: (repr(parent), 0.1), budget=9, checkpoint=path, allow_pickle=True)
    kept = resumed.best_state
    assert (kept.text, kept.plain.number, "lock" in kept.lock) == ("paid for", 1, True)
    assert not resumed.state.tree.get_node(0).children


def test_the_pickled_reply_of_a_failed_call_does_not_bar_a_resume(path):
    def generate(parent):
        if next(calls):
            return "x", 0.5
        raise tq.FailedCall("no score", result=Opaque(3))

    def reply(**options):
        return next(iter(tq.load(path, **options).trial_store.finished_trials.values())).result

    calls = itertools.count()
    for budget in (2, 3):
        assert tq.search(generate, budget=budget, checkpoint=path).calls == budget
    assert (reply(), reply(allow_pickle=True).number) == ("Opaque(3)", 3)


def test_a_copy_is_of_the_same_task(path, tmp_path):
    result = tq.search(numbered(), budget=2, checkpoint=path, name="mine")
    for number, state in enumerate([result.state, tq.load(path)]):
        copy = tq.save(state, tmp_path / f"{number}.db")
        with pytest.raises(CheckpointError, match="another task"):
            tq.search(numbered(), budget=3, checkpoint=copy)
        assert tq.search(numbered(), budget=3, checkpoint=copy, name="mine").calls == 3


def test_a_pickled_root_state_is_told_by_its_content(path):
    def run(*members):
        return tq.search(numbered(), budget=1, checkpoint=path, root_state=Opaque({*members}), allow_pickle=True)

    run(0, 8, 16)
    assert run(16, 8, 0).calls == 1
    with pytest.raises(CheckpointError, match="root_state"):
        run(0, 8)


@dataclass(frozen=True)
class Formula:
    text: str

    @cached_property
    def length(self):
        return len(self.text)


def test_a_start_that_has_filled_a_cached_property_is_the_same_start(path):
    start = Formula("x")
    problem = tq.Problem(lambda parent: Formula(parent.text + "x"), lambda answer: answer.length, start=start)
    tq.search(problem, budget=2, checkpoint=path)
    assert start.length == 1
    assert tq.search(problem, budget=3, checkpoint=path).calls == 3


def test_an_unscored_reply_comes_back_whole(path):
    answers = iter([tq.Result({"text": "unscored"}, None), ("x", 0.5)])
    tq.search(lambda parent: next(answers), budget=2, checkpoint=path)
    assert next(iter(tq.load(path).trial_store.finished_trials.values())).result.state == {"text": "unscored"}


def test_states_that_point_to_their_parents_are_stored_once(path):
    def generate(parent):
        return {"parent": parent, "text": "x" * 1000}, 0.5

    for budget in (200, 400):
        tq.search(generate, tq.BestFirstSearchAlgo(num_samples=1), budget=budget, checkpoint=path)
    last = tq.load(path).tree.get_node(399)
    assert (last.depth, last.state["parent"] is last.parent.state) == (400, True)
    assert path.stat().st_size < 1_000_000


def test_a_reader_does_not_delete_the_log_of_a_writer_that_copied_its_own_file(path, tmp_path):
    def stored_elsewhere():
        program = "import sys, treequest as tq; print(len(tq.load(sys.argv[1]).tree) - 1)"
        return int(subprocess.check_output([sys.executable, "-c", program, path]))

    def on_result(state, trial):
        shutil.copy(path, tmp_path / "backup.db")
        assert stored_elsewhere() == len(state.tree) - 1
        assert path.with_name(f"{path.name}-wal").exists()

    tq.search(numbered(), budget=2, checkpoint=path, on_result=on_result)


def test_a_second_writer_is_refused_after_the_first_has_copied_its_folder(path, tmp_path):
    program = "import sys, treequest as tq; tq.search(lambda parent: ('x', 1), budget=9, checkpoint=sys.argv[1])"

    def on_result(state, trial):
        if state.size == 2:
            shutil.copytree(path.parent, tmp_path / "backup")
            second = subprocess.run([sys.executable, "-c", program, path], capture_output=True)
            assert b"another search is writing" in second.stderr

    result = tq.search(numbered(), budget=4, checkpoint=path, on_result=on_result)
    assert shape(tq.load(path)) == shape(result.state)
    assert tq.search(numbered(), budget=4, checkpoint=tmp_path / "backup" / path.name).state.size == 4


@pytest.mark.parametrize("is_reading", [False, True])
def test_the_main_file_is_whole_at_the_end_though_a_reader_is_open(is_reading, path, tmp_path):
    readers = []

    def on_result(state, trial):
        if not readers:
            readers.append(sqlite3.connect(path))
            readers[0].execute("BEGIN" if is_reading else "").execute("SELECT * FROM log").fetchall()

    result = tq.search(numbered(), budget=30, checkpoint=path, on_result=on_result)
    with closing(readers[0]) as reader:
        assert shape(tq.load(shutil.copy(path, tmp_path / "copy.db"))) == shape(result.state)
        assert reader.execute("SELECT count(*) FROM log WHERE kind = 'trial'").fetchone() == (1 if is_reading else 30,)
        result = tq.search(numbered(), budget=31, checkpoint=path)
    assert shape(tq.load(path)) == shape(result.state)


def test_a_copy_restored_after_a_kill_resumes(tmp_path):
    program = """
import os, treequest as tq
def on_result(state, trial):
    if state.size == 5:
        tq.storage.copy("run.db", "backup.db")
    if state.size == 40:
        os._exit(9)
tq.search(lambda parent: (os.urandom(900).hex(), 0.5), budget=50, checkpoint="run.db", on_result=on_result)
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == 9
    follower = Follower(tmp_path / "run.db")
    follower.refresh()
    assert (follower.states[""].size, follower.is_live, follower.runs[0].ended) == (40, False, None)
    path = shutil.copy(tmp_path / "backup.db", tmp_path / "run.db")
    result = tq.search(numbered(), budget=8, checkpoint=path)
    assert shape(tq.load(path)) == shape(result.state)
    assert shape(result.state)[:5] == shape(tq.load(tmp_path / "backup.db"))
    follower.refresh()
    assert (follower.states[""].size, [run.stop_reason for run in follower.runs]) == (8, [None, "budget"])


def test_a_refused_resume_leaves_a_file_of_format_1_as_it_is(tmp_path):
    stored = Path(__file__).parents[1] / "storage" / "format-1.db"
    path = shutil.copy(stored, tmp_path / "run.db")
    with pytest.raises(CheckpointError, match="another task"):
        tq.search(numbered(), tq.StandardMCTS(), budget=9, checkpoint=path)
    with pytest.raises(CheckpointError, match="holds one search"):
        tq.search_many({"a": numbered()}, tq.StandardMCTS(), budget=9, checkpoint=path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (stored.read_bytes(), [path])


def test_a_copied_study_resumes(path, tmp_path):
    problems = {name: numbered() for name in "abc"}
    study = tq.search_many(problems, budget_each=2, checkpoint=path)
    resumed = tq.search_many(problems, budget_each=3, checkpoint=tq.storage.copy(path, tmp_path / "copy.db"))
    assert all(shape(resumed[name].state)[:2] == shape(study[name].state) for name in problems)
    assert resumed.calls == 9


@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize("is_dataclass", [False, True])
def test_the_best_state_has_the_best_score_though_generators_change_their_parents(is_dataclass, concurrency, path):
    def numbers(answer):
        return answer.text if is_dataclass else answer["text"]

    def generate(parent):
        if is_dataclass:
            answer = replace(parent) if parent else Draft([])
        else:
            answer = parent.copy() if parent else {"text": []}
        numbers(answer).append(random.random())
        return answer, sum(numbers(answer)) % 1

    for budget in (20, 40):
        result = tq.search(generate, tq.StandardMCTS(), budget=budget, concurrency=concurrency, checkpoint=path)
        for state in (result.state, tq.load(path)):
            assert all(sum(numbers(node.state)) % 1 == node.score for node in state.tree.get_nodes()[1:])


def loaded_with_memory(path):
    tracemalloc.start()
    try:
        return tq.load(path), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("calls", [60, pytest.param(500, marks=pytest.mark.slow)])
def test_a_conversation_grows_with_its_new_messages(calls, path):
    def generate(parent):
        return [*(parent or []), {"role": "user", "content": os.urandom(1024).hex()}], 0.5

    for budget in (calls // 2, calls):
        result = tq.search(generate, CHAIN, budget=budget, checkpoint=path)
    state, memory = loaded_with_memory(path)
    last = state.tree.get_node(calls - 1).state
    assert (len(last), last) == (calls, result.state.tree.get_node(calls - 1).state)
    assert path.stat().st_size < 100_000 + 6000 * calls
    assert memory < 15_000 * calls


def test_a_dict_of_files_grows_with_its_edits(path):
    def generate(parent):
        name = random.choice(list(parent))
        return parent | {name: parent[name].replace(parent[name][9000:9010], "an edit")}, 0.5

    files = {f"{number}.py": os.urandom(10_000).hex() for number in range(50)}
    result = tq.search(generate, CHAIN, budget=50, checkpoint=path, root_state=files)
    state, memory = loaded_with_memory(path)
    assert shape(state) == shape(result.state)
    assert (path.stat().st_size < 2e6, memory < 6e6) == (True, True)


@pytest.mark.parametrize("depth", [400, pytest.param(5000, marks=pytest.mark.slow)])
def test_a_dataclass_with_a_parent_runs_on_through_a_process_pool(depth, path):
    state, draft = CHAIN.init_tree(), None
    for number in range(depth):
        draft = Draft(str(number), draft)
        state = CHAIN.add(state, (draft, number / depth / 2), number - 1)
    tq.save(state, path)
    with ProcessPoolExecutor(1) as pool:
        result = tq.search(extended, CHAIN, budget=10, executor=pool, checkpoint=path)
    for state in (result.state, tq.load(path)):
        last = state.tree.get_nodes()[-1]
        assert (result.failures, last.depth, last.state.text) == (0, depth + 10, str(depth + 9))
        assert last.state.parent is last.parent.state


def test_a_result_that_was_pickled_with_a_state_of_format_1_opens_whole():
    stored = pickle.loads(Path(__file__).with_name("result-format-1.pickle").read_bytes())
    for result in (stored, pickle.loads(pickle.dumps(stored))):
        assert repr(result) == "SearchResult(best_score=0.75, calls=3, failures=1, cost=3, stop_reason='budget')"
        assert (result.best_state, [node.state for node in result.path]) == ("second", ["first", "second"])
