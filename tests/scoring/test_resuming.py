"""Scores across the runs of a checkpoint."""

import subprocess
import sys

import pytest
from noisy_problems import Climb, evaluations, purposes

import treequest as tq


def summary(result):
    return result.best_state, result.best_score, result.best_interval, result.gain, result.gain_interval


@pytest.fixture
def file(tmp_path):
    return tmp_path / "search.db"


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("target", [None, 2])
def test_a_finished_search_returns_its_stored_conclusion(noise, target, file, caplog):
    world = Climb(noise=noise, change=0.2)
    first = tq.search(world.problem(holdout=world.score), budget=40, target=target, checkpoint=file, seed=0)
    before = len(world.seen)
    again = tq.search(world.problem(holdout=world.score), budget=40, target=target, checkpoint=file, seed=0)
    assert summary(again) == summary(first)
    assert (again.calls, again.stop_reason, again.holdout_gain) == (first.calls, first.stop_reason, first.holdout_gain)
    assert len(world.seen) - before <= 3 + 2 * bool(noise)
    assert "anew" not in caplog.text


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


def test_an_interrupted_search_keeps_its_gain_and_claims_no_interval(file):
    world = Climb(noise=0.3)
    interrupt_at(world, 60)
    with pytest.raises(KeyboardInterrupt) as stop:
        tq.search(world.problem(), budget=40, checkpoint=file, seed=0)
    assert stop.value.result.best_state[1] > 1 and stop.value.result.gain_interval is None
    assert tq.search(world.problem(), budget=40, checkpoint=file, seed=0).gain_interval[0] > 0


def test_an_interrupted_confirmation_is_finished_on_resume(file):
    whole, world = Climb(noise=1), Climb(noise=1)
    expected = tq.search(whole.problem(), budget=30, seed=0)
    interrupt_at(world, len(whole.seen) - 5)
    with pytest.raises(KeyboardInterrupt):
        tq.search(world.problem(), budget=30, checkpoint=file, seed=0)
    result = tq.search(world.problem(), budget=30, checkpoint=file, seed=0)
    assert result.best_state == expected.best_state
    assert abs(purposes(result.state)["confirm"] - purposes(expected.state)["confirm"]) <= 2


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
