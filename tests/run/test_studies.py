"""Many problems in one pool and one checkpoint."""

import asyncio
import os
import random
from pathlib import Path

import pytest
from support import ALGORITHMS, Gauge, shape

import treequest as tq
from treequest.storage import CheckpointError


def problem(name, score=random.random, cost=0.25):
    return lambda parent: tq.Result(name, score(), cost)


def problems(names, **options):
    return {name: problem(name, **options) for name in names}


def broken(parent):
    raise KeyError("its tests are missing")


@pytest.fixture(params=[tq.search_many, lambda *a, **k: asyncio.run(tq.asearch_many(*a, **k))], ids=["plain", "async"])
def search_many(request):
    return request.param


def test_each_problem_has_its_own_result_and_the_study_their_totals(search_many):
    seen = []
    study = search_many(
        problems("abc"), budget_each=4, concurrency=5, on_result=lambda name, state, trial: seen.append(name)
    )
    assert {name: (one.best_state, one.calls, one.cost) for name, one in study.items()} == {n: (n, 4, 1) for n in "abc"}
    assert (study.calls, study.failures, study.cost, study.stop_reason) == (12, 0, 3, "budget")
    assert sorted(seen) == sorted("abc" * 4)


@pytest.mark.parametrize("algo", ALGORITHMS.values(), ids=ALGORITHMS)
@pytest.mark.parametrize("limit", [{"budget": 30}, {"max_cost": 7.5}])
def test_under_a_total_every_problem_gets_a_call_before_any_gets_a_second(algo, limit):
    study = tq.search_many(problems(map(str, range(40))), algo, concurrency=8, **limit)
    assert sorted(result.calls for result in study.values()) == [0] * 10 + [1] * 30
    assert {(one.best_state, one.error, one.stop_reason) for one in study.values() if not one.calls} == {
        (None, None, *limit)
    }


def test_the_target_ends_one_problem_and_leaves_its_calls_to_the_others():
    study = tq.search_many({"easy": problem("x", lambda: 1), "hard": problem("x", lambda: 0)}, budget=9, target=1)
    assert [(one.calls, one.stop_reason) for one in study.values()] == [(1, "target"), (8, "budget")]
    assert tq.search_many(problems("ab", score=lambda: 1), budget=9, target=1).stop_reason == "target"


def test_the_published_algorithms_share_nothing_between_problems():
    def run(names):
        posed = {name: dict.fromkeys("xy", problem(name, random.Random(name).random)) for name in names}
        return shape(tq.search_many(posed, tq.ABMCTSA(), budget_each=20, seed=1)["b"].state)

    assert run("abc") == run("b")


@pytest.mark.parametrize("concurrency", [1, 16])
def test_problems_that_keep_failing_end_alone(concurrency):
    posed = {name: broken if name in "adef" else Gauge(problem(name), 0.001) for name in "abcdefgh"}
    study = tq.search_many(posed, tq.BestOfN(), budget_each=30, concurrency=concurrency, patience=0.3)
    assert all(study[name].calls == 30 and study[name].error is None for name in "bcgh")
    for name in "adef":
        assert (study[name].stop_reason, study[name].best_state) == ("error", None)
        assert study[name].calls < 10 and isinstance(study[name].error.__cause__, KeyError)


def test_a_model_that_is_dead_for_every_problem_is_found_out_once():
    dead = Gauge(broken)
    posed = {str(number): {"dead": dead, "live": problem("x")} for number in range(200)}
    assert tq.search_many(posed, tq.BestOfN(), budget_each=2).calls == 400
    assert dead.calls <= 10


def test_a_wrong_key_stops_the_study_with_everything_kept():
    def refused(parent):
        raise tq.Refused("wrong key")

    with pytest.raises(tq.SearchError, match="wrong key") as raised:
        tq.search_many({"a": problem("a"), "b": refused}, budget=9)
    assert (raised.value.result["a"].best_state, raised.value.result.calls) == ("a", 1)


def test_a_resume_may_add_problems_and_leave_some_out(tmp_path):
    path = tmp_path / "study.db"
    tq.search_many(problems("ab"), budget_each=2, checkpoint=path)
    study = tq.search_many(problems("bc"), budget_each=3, max_cost=1.75, checkpoint=path)
    assert (list(study), study.cost, study.stop_reason) == (["b", "c"], 1.75, "max_cost")
    assert sum(len(tq.load(path, problem=name).tree) - 1 for name in "abc") == study.calls == 7
    with pytest.raises(CheckpointError, match="search_many"):
        tq.search(problem("a"), budget=9, checkpoint=path)


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs Linux's list of open files")
def test_open_files_do_not_grow_with_the_problems(tmp_path):
    def most_open(count):
        counts = []
        options = {"on_result": lambda *_: counts.append(len(os.listdir("/proc/self/fd")))}  # noqa: PTH208
        tq.search_many(problems(map(str, range(count))), budget_each=1, checkpoint=tmp_path / str(count), **options)
        return max(counts)

    assert most_open(300) <= most_open(2) + 2


@pytest.mark.parametrize(
    ("posed", "message"),
    [({}, "at least one"), ([broken], "dict of name"), ({7: broken}, "str"), ({"a": 3}, "function")],
)
def test_bad_problems_are_refused(posed, message):
    with pytest.raises(TypeError, match=message):
        tq.search_many(posed, budget=1)


def test_a_study_whose_problems_all_fail_or_reach_the_target_stops_at_the_target():
    study = tq.search_many({"good": problem("good"), "bad": lambda parent: 1 / 0}, max_cost=99, target=0.5, patience=0)
    assert [one.stop_reason for one in (study, study["good"], study["bad"])] == ["target", "target", "error"]
