"""Scoring apart from generating, with exact scores, and what a generator can read of its call."""

import asyncio
import itertools
import math
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import pytest
from support import ALGORITHMS, Gauge
from virtual_time import counted, search, taking

import treequest as tq
from treequest.llm import refiner


def counting():
    numbers = itertools.count(1)
    return lambda parent: next(numbers)


@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize("algo", ALGORITHMS.values(), ids=ALGORITHMS)
def test_rejected_answers_never_win_and_scores_keep_their_sign(algo, minimize):
    def evaluate(number):
        return tq.Rejected("it crashed") if number % 2 else (number / 100, f"was {number}")

    result = tq.search(tq.Problem(counting(), evaluate, minimize=minimize), algo, budget=21)
    best = 2 if minimize else 20
    assert (result.best_state, result.best_score, result.failures) == (best, best / 100, 0)
    assert result.top_k(2)[1][0] == (4 if minimize else 18)
    first = result.state.tree.get_node(0)
    assert (first.rejected, first.feedback, result.path[-1].feedback) == (True, "it crashed", f"was {best}")


def test_the_worst_infinity_from_any_generator_is_a_rejection():
    steps = iter([("crash", -math.inf), ("slow", -9.0), ("crash", tq.Rejected("why"))])
    result = tq.search(lambda parent: next(steps), budget=3)
    assert [node.rejected for node in result.state.tree.get_nodes()[1:]] == [True, False, True]
    assert result.best_state == "slow"


def test_a_start_that_nothing_beats_is_returned():
    parents = []
    problem = tq.Problem(lambda parent: parents.append(parent) or parent - 1, float, start=10, holdout=lambda n: 2 * n)
    result = tq.search(problem, tq.BestOfN(), budget=3)
    assert (result.best_state, result.best_score, result.gain, result.path, parents) == (10, 10, 0, [], [10] * 3)
    assert (result.holdout_score, result.holdout_gain) == (20, 0)


def test_a_gain_is_positive_when_minimising_and_the_target_is_in_the_users_sign():
    numbers = itertools.count(9, -1)
    problem = tq.Problem(lambda parent: next(numbers), float, start=10, minimize=True, holdout=lambda n: 2 * n)
    result = tq.search(problem, budget=50, target=7)
    assert (result.calls, result.best_score, result.gain, result.holdout_gain) == (3, 7, 3, 6)
    assert tq.search(problem, budget=50, target=10).calls == 0


def test_two_numbers_from_an_evaluator_are_refused_with_the_way_to_bound_one():
    with pytest.raises(tq.SearchError, match=r"two numbers, 1.5 and 200.*tq.Rejected"):
        tq.search(tq.Problem(counting(), lambda answer: (1.5, 200), start=0), budget=5)


def test_a_refiner_with_nothing_to_score_it_costs_no_call():
    model = Gauge(str)
    with pytest.raises(ValueError, match="judge"):
        tq.search(refiner(model, "Write a poem."), budget=9)
    assert model.calls == 0


def test_candidates_are_scored_with_no_call_refined_and_added_once(tmp_path):
    evaluate, options = (
        Gauge(lambda parts: sum(parts) / 10),
        {"budget": 2, "rescores": 0, "checkpoint": tmp_path / "run.db"},
    )

    def run(*candidates):
        problem = tq.Problem(lambda parent: [*parent, 0], evaluate, start=[1], candidates=candidates)
        return tq.search(problem, tq.BestFirstSearchAlgo(num_samples=1), **options)

    result = run([5], [2], [5], [1])
    assert (result.calls, evaluate.calls, result.best_state) == (2, 5, [5])
    assert [5, 0] in [node.state for node in result.state.tree.get_nodes()]
    result = run([2], [5], [9])
    assert (result.calls, evaluate.calls, result.best_state, result.path[0].action) == (2, 6, [9], "given")


def test_a_refiners_candidates_are_texts(tmp_path):
    problem = tq.Problem(refiner(lambda prompt: "ab", "Be long.", len), candidates=["a long one"])
    for _ in range(2):
        result = tq.search(problem, budget=1, checkpoint=tmp_path / "run.db")
    assert (result.best_state.text, result.state.size) == ("a long one", 2)


def test_under_a_name_the_task_may_change(tmp_path):
    for budget, task in enumerate(["Be long.", "Be very long."], 1):
        generate = refiner(lambda prompt: prompt[:99], task, len)
        assert tq.search(generate, budget=budget, name="job", checkpoint=tmp_path / "run.db").calls == budget


def test_a_start_that_cannot_be_scored_costs_no_call():
    generate = Gauge(counting())
    with pytest.raises(tq.SearchError, match=r"start could not be scored.*ZeroDivisionError"):
        tq.search(tq.Problem(generate, lambda number: 1 / number, start=0), budget=5, concurrency=4)
    assert generate.calls == 0


def test_a_text_that_was_seen_before_is_not_evaluated_again():
    texts, evaluate = itertools.cycle(["a", "bb", "start"]), Gauge(len)
    result = tq.search(tq.Problem(lambda parent: next(texts), evaluate, start="start"), budget=9, rescores=0)
    assert (evaluate.calls, [node.score for node in result.state.tree.get_nodes()[1:]]) == (3, [1, 2, 5] * 3)


def test_evaluations_go_one_at_a_time_while_calls_overlap():
    generate, evaluate = counted(counting(), 30), counted(float, 1)
    search(tq.Problem(generate, evaluate), budget=24, concurrency=8, eval_concurrency=1)
    assert evaluate.most_at_once == 1 < generate.most_at_once


def test_an_evaluator_whose_server_is_unavailable_is_asked_again():
    refusals = iter([tq.Unavailable(0.01)] * 2)

    async def evaluate(number):
        if refusal := next(refusals, None):
            raise refusal
        return number

    result = tq.search(tq.Problem(counting(), evaluate), budget=2)
    assert (result.failures, result.best_score) == (0, 2)


def test_answers_that_a_bug_left_unscored_are_scored_on_resume_with_no_new_call(tmp_path):
    generate, options = Gauge(counting()), {"budget": 2, "checkpoint": tmp_path / "run.db"}
    with pytest.raises(tq.SearchError, match="scroe"):
        tq.search(tq.Problem(generate, lambda number: number.scroe), **options)
    result = tq.search(tq.Problem(generate, float), **options)
    assert (generate.calls, result.failures, result.best_score) == (2, 0, 2)


def test_an_answer_is_in_the_file_before_it_is_scored(tmp_path):
    def evaluate(text):
        (trial,) = tq.load(tmp_path / "run.db").trial_store.running_trials.values()
        return trial.result == text

    problem = tq.Problem(lambda parent: "paid for", evaluate)
    assert tq.search(problem, budget=1, rescores=0, checkpoint=tmp_path / "run.db").best_score == 1


def test_an_answer_that_comes_after_its_timeout_is_still_scored():
    steps = iter([(15, 5), (8, 4)])

    async def generate(parent):
        return await asyncio.sleep(*next(steps))

    assert search(tq.Problem(generate, taking(1, float)), budget=2, timeout=10, rescores=0).best_state == 5


def report_parent(parent):
    call = tq.current_call()
    call.charge(2)
    assert not call.stopping
    return {"sees": (call.parent.score, call.parent.feedback, [(one.score, one.feedback) for one in call.parent.tried])}


def count_tried(answer):
    tq.current_call().charge(1)
    return len(answer["sees"][2]), "counted"


@pytest.mark.parametrize(
    "executor", [None, ThreadPoolExecutor, lambda: ProcessPoolExecutor(1, mp_context=get_context("spawn"))]
)
def test_the_current_call_is_the_same_wherever_a_call_runs(executor):
    pool = executor and executor()
    problem = tq.Problem(report_parent, count_tried, start={"sees": (0, 0, [])})
    result = tq.search(problem, tq.BestOfN(), budget=3, rescores=0, executor=pool)
    assert result.best_state["sees"] == (0, "counted", [(0, "counted"), (1, "counted")])
    assert result.cost == 3 * 2 + 4 * 1
    if pool:
        pool.shutdown()


def test_a_generator_sees_why_earlier_attempts_failed():
    def generate(parent):
        tried = tq.current_call().parent.tried
        if not tried:
            raise tq.FailedCall("the edit did not apply", result="its reply")
        return (tried[0].state, tried[0].score, tried[0].feedback), 1

    assert tq.search(generate, budget=2).best_state == ("its reply", None, "FailedCall: the edit did not apply")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": 1}, "has to be scored"),
        ({"candidates": [1]}, "have to be scored"),
        ({"evaluate": float, "candidates": "one text"}, "list of answers"),
        ({"evaluate": "pytest"}, "function"),
        ({"holdout": lambda: 1}, "one argument"),
    ],
)
def test_a_bad_problem_is_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tq.Problem(counting(), **options)
