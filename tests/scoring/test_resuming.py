"""Scores across the runs of a checkpoint."""

import random
import subprocess
import sys
from functools import partial

import pytest
from noisy_problems import Climb, evaluations, purposes

import treequest as tq
from treequest.llm import judge, refiner


def summary(result):
    return result.best_state, result.best_score, result.best_interval, result.gain, result.gain_interval


@pytest.fixture
def file(tmp_path):
    return tmp_path / "search.db"


def named(function, task):
    def evaluator(answer):
        return function(answer)

    evaluator.task = task
    return evaluator


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("limit", [{"budget": 40}, {"budget": 40, "target": 2}, {"max_cost": 30}])
def test_a_finished_search_keeps_its_verdict_at_no_cost_if_its_evaluators_have_the_same_task(noise, limit, file):
    world = Climb(noise=noise, change=0.2)

    def paid(answer):
        tq.current_call().charge(0.1)
        return world.evaluate(answer)

    problem = tq.Problem(world.generate, named(paid, "tests"), start=world.start, holdout=named(paid, "more tests"))
    first = tq.search(problem, checkpoint=file, seed=0, **limit)
    before = len(world.seen)
    again = tq.search(problem, checkpoint=file, seed=0, **limit)
    assert (summary(again), str(again), len(world.seen)) == (summary(first), str(first), before)
    assert again.confirmed and again.holdout_gain == first.holdout_gain


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("target", [None, 2])
def test_otherwise_it_gets_a_new_verdict_and_no_new_call(noise, target, file, caplog):
    world = Climb(noise=noise, change=0.2)
    first = tq.search(world.problem(holdout=world.score), budget=40, target=target, checkpoint=file, seed=0)
    before = len(world.seen)
    again = tq.search(world.problem(holdout=world.score), budget=40, target=target, checkpoint=file, seed=0)
    assert (again.calls, again.stop_reason, again.confirmed) == (first.calls, first.stop_reason, True)
    assert (summary(again) == summary(first)) == (not noise)
    assert 0 < len(world.seen) - before <= (50 if noise else 6)
    assert "anew" not in caplog.text


def test_a_finished_search_with_a_judge_makes_no_request(file):
    rng, prompts = random.Random(0), []

    def model(prompt):
        prompts.append(prompt)
        return f"Score: {rng.randint(3, 8)}/10" if "rubric" in prompt.lower() else f"draft {len(prompts)}"

    def run(rubric):
        tq.search(refiner(model, "Write.", judge(model, rubric)), budget=8, checkpoint=file, root_state="first")
        return len(prompts)

    assert len({run("It is short.") for _ in range(6)}) == 1
    assert run("It is short.") < run("It is long.")


@pytest.mark.parametrize("evaluator", [lambda function: function, partial(named, task="the same")])
def test_a_stricter_holdout_is_run_again(evaluator, file):
    world = Climb(change=1)
    for holdout in (lambda answer: answer[1], lambda answer: -answer[1]):
        problem = tq.Problem(world.generate, evaluator(world.evaluate), start=world.start, holdout=holdout)
        result = tq.search(problem, budget=5, checkpoint=file)
    assert (result.holdout_score, result.confirmed) == (-result.best_score, False)
    assert result.gain > 0 and "The holdout finds it worse" in str(result)


@pytest.mark.parametrize("start", [Climb.start, None])
@pytest.mark.parametrize("seed", range(5))
def test_a_winner_that_a_new_check_rejects_is_out_and_the_next_gets_a_verdict(seed, start, file):
    world = Climb(noise=0.1, change=0.5, seed=seed)
    winner = tq.search(world.problem(start=start), budget=12, checkpoint=file, seed=seed).best_state
    world.score = lambda answer: tq.Rejected("too large") if answer == winner else Climb.score(world, answer)
    result = tq.search(world.problem(start=start), budget=12, checkpoint=file, seed=seed)
    assert result.best_state not in (winner, Climb.start)
    assert result.confirmed == (start is not None) and result.best_interval


def test_a_longer_search_confirms_again_within_its_looks(file):
    world = Climb(noise=1)
    first = tq.search(world.problem(), budget=20, checkpoint=file, seed=0)
    second = tq.search(world.problem(), budget=50, checkpoint=file, seed=0)
    assert second.best_state[1] > first.best_state[1] and second.gain_interval[0] > 0
    assert len(world.seen) - purposes(second.state)["check"] <= 200
    assert "anew" not in purposes(second.state)


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("budget", [15, 20])
def test_a_changed_evaluator_scores_every_answer_anew(noise, budget, file, caplog):
    world = Climb(noise=noise)
    tq.search(world.problem(), budget=15, checkpoint=file, seed=0)
    world.score = lambda answer: 100 - Climb.score(world, answer)
    result = tq.search(world.problem(), budget=budget, checkpoint=file, seed=0)
    assert "scored anew" in caplog.text
    assert (len(world.made), purposes(result.state)["anew"]) == (budget, 16)
    for node in tq.load(file).tree.get_nodes():
        assert node.score == pytest.approx(100 - node.state[1], abs=5 * noise)
    assert result.best_state[1] <= min(answer[1] for answer in [Climb.start, *world.made]) + 3 * noise


def test_answers_that_a_broken_evaluator_rejected_are_scored_once_it_is_fixed(file):
    world = Climb()
    world.score = lambda answer: tq.Rejected("no such module")
    assert tq.search(world.problem(), budget=6, checkpoint=file).best_score == float("-inf")
    del world.score
    result = tq.search(world.problem(), budget=6, checkpoint=file)
    assert result.best_state == max([Climb.start, *world.made], key=lambda answer: answer[1])


def test_noise_that_nobody_had_looked_for_is_no_change(file):
    world = Climb(noise=1)
    tq.search(world.problem(), budget=15, rescores=0, checkpoint=file, seed=0)
    result = tq.search(world.problem(), budget=20, checkpoint=file, seed=0)
    assert "anew" not in purposes(result.state) and result.gain_interval[0] > 0


def interrupt_at(world, count):
    score = world.score

    def interrupting(answer):
        if len(world.seen) == count:
            raise KeyboardInterrupt
        return score(answer)

    world.score = interrupting


def test_scoring_anew_goes_on_after_an_interruption(file):
    world = Climb()
    tq.search(world.problem(), budget=15, checkpoint=file, seed=0)
    world.score = lambda answer: -100 - answer[1]
    interrupt_at(world, len(world.seen) + 15)
    with pytest.raises(KeyboardInterrupt) as stop:
        tq.search(world.problem(), budget=15, checkpoint=file, seed=0)
    assert stop.value.result.best_score == -100 - stop.value.result.best_state[1]
    result = tq.search(world.problem(), budget=15, checkpoint=file, seed=0)
    assert all(node.score == -100 - node.state[1] for node in result.state.tree.get_nodes())
    assert len([one for one in evaluations(result.state, "anew") if one.score is not None]) == 16


def test_an_interrupted_search_returns_its_start_and_names_its_leader(file):
    world = Climb(noise=0.3)
    interrupt_at(world, 60)
    with pytest.raises(KeyboardInterrupt) as stop:
        tq.search(world.problem(), budget=40, checkpoint=file, seed=0)
    stopped = stop.value.result
    assert (stopped.best_state, stopped.gain, stopped.confirmed, stopped.leader_interval) == (
        Climb.start,
        0,
        False,
        None,
    )
    assert stopped.leader.state[1] > 1 and "was not measured again" in str(stopped)
    assert tq.search(world.problem(), budget=40, checkpoint=file, seed=0).gain_interval[0] > 0


def test_an_interrupted_verdict_is_taken_afresh_on_resume(file):
    whole, world = Climb(noise=1), Climb(noise=1)
    expected = tq.search(whole.problem(), budget=30, seed=0)
    interrupt_at(world, len(whole.seen) - 5)
    with pytest.raises(KeyboardInterrupt):
        tq.search(world.problem(), budget=30, checkpoint=file, seed=0)
    result = tq.search(world.problem(), budget=30, checkpoint=file, seed=0)
    assert result.best_state == expected.best_state
    assert result.confirmed and purposes(result.state)["confirm"] > purposes(expected.state)["confirm"]


KILLED = """
import itertools, os, sys
import treequest as tq

serials = itertools.count(1)

def evaluate(text):
    if text == "answer 4":
        os._exit(9)
    return len(text)

tq.search(tq.Problem(lambda parent: f"answer {next(serials)}", evaluate, start="a"), budget=4, checkpoint=sys.argv[1])
"""


def test_a_kill_between_an_answer_and_its_score_loses_nothing(file):
    assert subprocess.run([sys.executable, "-c", KILLED, file], timeout=120).returncode == 9

    def generate(parent):
        pytest.fail("the answer was paid for already")

    problem = tq.Problem(generate, lambda text: len(text) + (text == "answer 4"), start="a")
    result = tq.search(problem, budget=4, checkpoint=file)
    assert (result.best_state, result.best_score, result.calls, result.failures) == ("answer 4", 9, 4, 0)
