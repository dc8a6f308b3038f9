"""`Problem(..., examples=...)`."""

import asyncio
import itertools
import json
import logging
import math
import pickle
import random
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import pytest
import virtual_time
from virtual_time import now, taking

import treequest as tq
from treequest.llm import refiner
from treequest.storage import CheckpointError
from treequest.vis import build_snapshot

EXAMPLES = list(range(200))


def passes(skill, example):
    """An answer is its pass rate, and passes all that a lower one does."""
    has_passed = random.Random(example).random() < skill
    return has_passed, f"example {example} {'passes' if has_passed else 'fails'}"


def better(parent):
    return parent + 0.2


def in_turn(*answers):
    rest = iter(answers)
    return lambda parent: next(rest)


def noting(seen, evaluate=passes):
    def note(answer, example):
        seen.append((answer, example))
        return evaluate(answer, example)

    return note


def posed(generate=better, evaluate=passes, **keywords):
    return tq.Problem(generate, evaluate, **{"start": 0.2, "examples": EXAMPLES, **keywords})


def examples_of(result, purpose):
    return {float(one.example_text) for one in build_snapshot(result).evaluations if one.purpose == purpose}


@pytest.mark.parametrize("algo", [None, tq.ABMCTSA(), tq.ABMCTSM(), tq.StandardMCTS(), tq.MultiArmedBanditUCBAlgo()])
@pytest.mark.parametrize("concurrency", [1, 16])
def test_the_best_answer_is_found_for_a_part_of_the_evaluations(algo, concurrency):
    seen, answers = [], in_turn(0.1, 0.3, 0.8, 0.25, 0.05, 0.15)
    problem = posed(taking(1, answers), taking(0.1, noting(seen)))
    result = virtual_time.search(problem, algo=algo, budget=6, concurrency=concurrency, seed=0)
    assert (result.best_state, result.confirmed, result.calls) == (0.8, True, 6)
    assert result.gain_interval[0] < 0.6 < result.gain_interval[1]
    assert result.best_interval[0] < 0.8 < result.best_interval[1]
    assert len(set(seen)) == len(seen) < 7 * 200 / 2
    assert "50 examples that were set aside" in str(result)


def test_lower_may_be_better():
    result = tq.search(posed(in_turn(0.9, 0.1, 0.8), start=0.7, minimize=True), budget=3)
    assert (result.best_state, result.confirmed) == (0.1, True)
    assert result.gain > 0


def test_a_generator_sees_a_few_failures_and_others_next_time_and_none_that_is_set_aside():
    shown = []

    def generate(parent):
        shown.append(tq.current_call().parent.feedback.split("\n"))
        return 0.01 * len(shown)

    result = tq.search(posed(generate, start=0.5), tq.StandardMCTS(samples_per_action=2), budget=2)
    assert [len(lines) for lines in shown] == [3, 3] and set(shown[0]).isdisjoint(shown[1])
    assert all(line.endswith("fails") for lines in shown for line in lines)
    assert len(aside := examples_of(result, "confirm")) == 50 and aside.isdisjoint(examples_of(result, "look"))


def test_an_answer_that_only_learns_what_it_was_shown_gains_nothing():
    def memorise(parent):
        return (*parent, *(int(line.split()[1]) for line in tq.current_call().parent.feedback.split("\n")))

    result = tq.search(posed(memorise, lambda known, one: passes(1 if one in known else 0.5, one), start=()), budget=20)
    assert (result.best_state, result.confirmed) == ((), False)


def test_a_start_that_passes_its_first_examples_is_tried_until_one_fails():
    feedback = []
    tq.search(posed(lambda _: feedback.append(tq.current_call().parent.feedback) or 0.5, start=0.97), budget=1)
    assert feedback[0].endswith("fails")


def test_where_no_answer_is_better_a_gain_is_seldom_confirmed():
    def search(seed):
        def evaluate(answer, example):
            return random.Random(f"{seed} {answer} {example}").random() < 0.6

        return tq.search(posed(in_turn(*range(1, 4)), evaluate, start=0, examples=range(60)), budget=3, seed=seed)

    results = list(map(search, range(40)))
    assert sum(result.confirmed for result in results) <= 2
    assert any("the gain is not confirmed" in str(result) for result in results)


def test_a_refiner_works_as_it_is():
    prompts = []

    def chat(prompt):
        prompts.append(prompt)
        return "0.9"

    problem = posed(refiner(chat, "Write a number."), lambda text, one: passes(float(text), one), start="0.2")
    assert tq.search(problem, budget=2).best_state == "0.9"
    assert prompts[0].count("fails") == 3


@pytest.mark.parametrize("concurrency", [1, 32])
@pytest.mark.parametrize("call_price", [0, 10])
def test_max_cost_holds_and_leaves_the_verdict_its_share(concurrency, call_price):
    def generate(parent):
        if call_price:
            tq.current_call().charge(call_price)
        return parent + 0.05

    def evaluate(answer, example):
        tq.current_call().charge(1)
        return passes(answer, example)

    problem = posed(taking(1, generate), taking(0.1, evaluate))
    result = virtual_time.search(problem, max_cost=500, concurrency=concurrency, seed=0)
    assert 450 <= result.cost <= 500 and len(examples_of(result, "confirm")) >= 30


def test_a_deadline_leaves_time_for_the_verdict():
    result = virtual_time.search(posed(taking(1, better), taking(0.5, passes)), max_seconds=20, concurrency=32)
    assert (result.stop_reason, result.confirmed) == ("max_seconds", True)


def test_one_problem_fills_the_slots():
    ends, numbers = [], itertools.count(1)

    def evaluate(answer, example):
        ends.append(now())
        return random.Random(f"{answer} {example}").random() < 0.5

    problem = posed(taking(0.1, lambda _: next(numbers)), taking(0.1, evaluate), start=0)
    virtual_time.search(problem, budget=120, concurrency=64, seed=0)
    middle = [end for end in ends if 0.55 < end < 2.55]
    assert len(middle) > 0.9 * 64 * 20


def test_the_target_is_met_on_many_examples():
    result = tq.search(posed(in_turn(0.4, 1.0, 0.3)), budget=3, target=1)
    assert (result.stop_reason, result.calls, result.best_score) == ("target", 2, 1)


def test_a_lucky_race_does_not_meet_the_target():
    def search(seed):
        rng = random.Random(seed)
        problem = posed(lambda _: rng.uniform(0.55, 0.7), lambda skill, example: rng.random() < skill)
        return tq.search(problem, budget=6, target=0.8, seed=seed).stop_reason

    assert list(map(search, range(10))) == ["budget"] * 10


def test_a_holdout_that_costs_as_much_as_many_examples_stays_within_the_limit():
    def holdout(skill):
        tq.current_call().charge(150)
        return skill

    result = tq.search(posed(lambda parent: parent + 0.05, paid(passes), holdout=holdout), max_cost=800)
    assert result.cost <= 800 and result.holdout_gain > 0


def test_a_generator_that_only_repeats_itself_does_not_run_for_ever():
    with pytest.raises(tq.SearchError, match="cost nothing"):
        tq.search(posed(lambda _: "0.5", paid(lambda text, one: passes(float(text), one)), start="0.2"), max_cost=5000)


def test_a_bare_score_comes_with_every_column_of_its_example():
    rows, feedback = [dict.fromkeys("abcdefg", 0) | {"text": f"ticket {one}"} for one in EXAMPLES], []
    generate = lambda _: feedback.append(tq.current_call().parent.feedback) or 0.5  # noqa: E731
    tq.search(posed(generate, lambda answer, row: 0, examples=rows), budget=1)
    assert "ticket" in feedback[0]


def test_on_result_hears_of_each_answer_with_its_estimate():
    heard = []
    tq.search(posed(in_turn(0.9, 0.0)), budget=2, on_result=lambda state, trial: heard.append(trial.score))
    assert len(heard) == 2 and heard[0] > heard[1]


def test_no_start_is_needed():
    result = tq.search(posed(in_turn(0.3, 0.8, 0.1), start=None), budget=3)
    assert (result.best_state, result.gain) == (0.8, None)
    assert result.best_interval[0] < 0.8 < result.best_interval[1]


def test_candidates_and_a_holdout():
    result = tq.search(posed(lambda _: 0.1, candidates=[0.9], holdout=lambda skill: skill), budget=1)
    assert (result.best_state, result.confirmed, result.holdout_score) == (0.9, True, 0.9)


def test_scores_may_be_taken_at_their_word():
    result = tq.search(posed(lambda _: 0.9), budget=1, rescores=0)
    assert (result.best_state, result.confirmed, examples_of(result, "confirm")) == (0.9, False, set())


def test_many_problems_share_a_limit():
    def evaluate(answer, example):
        tq.current_call().charge(1)
        return passes(answer, example)

    study = tq.search_many({name: posed(evaluate=evaluate) for name in "abc"}, max_cost=900, concurrency=4)
    assert study.cost <= 900 and all(result.gain > 0 for result in study.values())


@pytest.mark.slow
def test_in_other_processes():
    with ProcessPoolExecutor(2) as executor:
        assert tq.search(posed(), budget=3, concurrency=4, executor=executor).confirmed


# Failures


@pytest.mark.parametrize("purpose", ["look", "confirm"])
def test_one_rejection_rejects_the_answer(purpose):
    fatal = examples_of(tq.search(posed(in_turn(0.5, 0.9)), budget=2), purpose)

    def evaluate(answer, example):
        return tq.Rejected("it leaks") if answer == 0.9 and example in fatal else passes(answer, example)

    result = tq.search(posed(in_turn(0.5, 0.9), evaluate), budget=2)
    assert (result.best_state, result.state.score_of(1)) == (0.5, -math.inf)
    assert result.state.feedback_of(1) == ("it leaks" if purpose == "look" else None)


def test_a_rejected_start_is_repaired_from_its_feedback():
    def evaluate(answer, example):
        return tq.Rejected("use 0.7") if answer == 0.2 else passes(answer, example)

    result = tq.search(posed(lambda _: float(tq.current_call().parent.feedback[4:]), evaluate), budget=1)
    assert (result.best_state, result.confirmed) == (0.7, True)


@pytest.mark.parametrize("seed", range(5))
def test_a_start_that_is_rejected_now_and_then_is_not_beaten_by_a_worse_answer(seed):
    def evaluate(answer, example):
        is_unlucky = answer == 0.9 and random.Random(f"{seed} {example}").random() < 0.1
        return tq.Rejected("bad JSON") if is_unlucky else passes(answer, example)

    assert tq.search(posed(lambda _: 0.3, evaluate, start=0.9), budget=2).best_state == 0.9


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("start_fails", [False, True])
def test_an_answer_is_out_if_it_raises_more_often_than_the_start(start_fails, seed):
    def evaluate(answer, example):
        is_unlucky = random.Random(f"{seed} {answer} {example}").random() < (0.05 if start_fails else 0.3)
        if is_unlucky and (start_fails or answer == 1):
            raise KeyError(example)
        return passes(answer, example)

    result = tq.search(posed(lambda _: 1, evaluate, start=0.7), budget=1)
    assert result.best_state == (1 if start_fails else 0.7)


def test_an_example_that_always_raises_is_no_zero_and_is_reported(caplog):
    broken = min(examples_of(tq.search(posed(), budget=1), "look"))

    def evaluate(answer, example):
        return 1 / (example != broken)

    with caplog.at_level(logging.WARNING):
        result = tq.search(posed(evaluate=evaluate), budget=3)
    assert (result.calls, result.best_score, result.state.start_score) == (3, 1, 1)
    assert f"1 example gave no score, and counted for nothing. On {broken:.0f}: ZeroDivisionError" in caplog.text


def test_an_answer_that_always_raises_is_given_up_soon():
    seen = []
    result = tq.search(posed(in_turn("bad", 0.8), noting(seen)), budget=2)
    assert result.best_state == 0.8 and Counter(answer for answer, _ in seen)["bad"] <= 4


def test_an_evaluator_that_never_works_costs_no_call():
    with pytest.raises(tq.SearchError, match="the start could not be scored: ZeroDivisionError") as raised:
        tq.search(posed(evaluate=lambda answer, example: 1 / 0), budget=5)
    assert raised.value.result.calls == 0


class Status(Exception):
    def __init__(self, code):
        self.status_code = code


def test_being_turned_away_changes_nothing():
    tries = itertools.count()

    def evaluate(answer, example):
        if next(tries) % 7 == 0:
            raise Status(429)
        return passes(answer, example)

    calm, busy = (virtual_time.search(posed(taking(1, better), taking(1, one)), budget=2) for one in (passes, evaluate))
    assert (busy.best_score, busy.gain) == (calm.best_score, calm.gain)


def test_a_key_that_stops_working_ends_the_search_and_harms_no_answer(tmp_path):
    def evaluate(answer, example):
        if answer == 0.9:
            raise Status(401)
        return passes(answer, example)

    options = {"budget": 3, "concurrency": 8, "checkpoint": tmp_path / "run.db"}
    with pytest.raises(tq.SearchError):
        virtual_time.search(posed(taking(1, lambda _: 0.9), taking(1, evaluate)), **options)
    assert tq.search(posed(lambda _: 0.1), **options).best_state == 0.9


# Resuming


def tasked(task, evaluate):
    def declared(answer, example):
        return evaluate(answer, example)

    declared.task = task
    return declared


def paid(evaluate):
    def charging(answer, example):
        tq.current_call().charge(1)
        return evaluate(answer, example)

    return charging


@pytest.mark.parametrize(("task", "evaluations"), [(None, 8 + 2 * 50), ("one", 0)])
def test_a_finished_search_takes_a_new_verdict_unless_its_evaluator_is_the_same(task, evaluations, tmp_path):
    seen, options = [], {"budget": 3, "checkpoint": tmp_path / "run.db"}
    first = tq.search(posed(evaluate=tasked(task, passes)), **options)
    again = tq.search(posed(evaluate=tasked(task, noting(seen)), examples=EXAMPLES[::-1]), **options)
    assert (again.best_state, again.gain_interval, len(seen)) == (first.best_state, first.gain_interval, evaluations)
    assert pickle.loads(pickle.dumps(again)).state.entries() == tq.load(options["checkpoint"]).entries()


def test_added_examples_leave_the_others_on_their_sides(tmp_path):
    tq.search(posed(examples=range(60)), budget=2, checkpoint=tmp_path / "run.db")
    result = tq.search(posed(examples=range(200)), budget=4, checkpoint=tmp_path / "run.db")
    assert len(aside := examples_of(result, "confirm")) == 50 and aside.isdisjoint(examples_of(result, "look"))


def test_a_changed_evaluator_confirms_no_old_gain(tmp_path):
    assert tq.search(posed(), budget=2, checkpoint=tmp_path / "run.db").confirmed
    result = tq.search(posed(evaluate=lambda answer, example: 0.5), budget=2, checkpoint=tmp_path / "run.db")
    assert (result.best_state, result.confirmed) == (0.2, False)


def test_with_the_same_evaluator_no_example_is_paid_for_twice(tmp_path):
    seen = []
    problem = posed(in_turn(0.9, 0.1, 0.0), tasked("one", noting(seen)))
    for budget in (1, 2, 3):
        assert tq.search(problem, budget=budget, checkpoint=tmp_path / "run.db").confirmed
    assert len(seen) == len(set(seen))


@pytest.mark.parametrize("task", [None, "two"])
@pytest.mark.parametrize("seed", range(4))
def test_with_no_money_for_a_new_verdict_the_winner_stays_but_is_not_confirmed(task, seed, tmp_path):
    rng, options = random.Random(seed), {"max_cost": 400, "checkpoint": tmp_path / "run.db", "seed": seed}
    sampled, skills = paid(lambda skill, example: rng.random() < skill), lambda _: rng.uniform(0.8, 0.95)
    first = tq.search(posed(skills, tasked(task and "one", sampled)), **options)
    again = tq.search(posed(skills, tasked(task, sampled)), **options)
    assert (first.confirmed, again.confirmed, again.best_state) == (True, False, first.best_state)


def test_other_examples_get_a_verdict_of_their_own(tmp_path, caplog):
    evaluate = tasked("one", lambda answer, example: passes(answer if example < 200 else 0.5, example))
    assert tq.search(posed(evaluate=evaluate), budget=2, checkpoint=tmp_path / "run.db").confirmed
    problem = posed(evaluate=evaluate, examples=range(200, 400))
    assert not tq.search(problem, budget=2, checkpoint=tmp_path / "run.db").confirmed
    assert "None of the examples" in caplog.text


def test_rescaled_scores_are_not_raced_against_the_old_ones(tmp_path):
    tq.search(posed(lambda _: 0.55), budget=1, checkpoint=tmp_path / "run.db")
    halved = posed(lambda _: 0.9, lambda answer, example: passes(answer, example)[0] / 2)
    assert tq.search(halved, budget=2, checkpoint=tmp_path / "run.db").best_state == 0.9


def test_whole_numbers_that_became_floats_are_the_same_examples(tmp_path):
    tq.search(posed(), budget=1, checkpoint=tmp_path / "run.db")
    result = tq.search(posed(examples=[*map(float, EXAMPLES)]), budget=2, checkpoint=tmp_path / "run.db")
    assert examples_of(result, "confirm").isdisjoint(examples_of(result, "look"))


def test_a_start_that_a_mended_evaluator_rejected_is_scored_again(tmp_path):
    def broken(answer, example):
        return tq.Rejected("a bug") if answer == 0.9 else passes(answer, example)

    assert tq.search(posed(lambda _: 0.3, broken, start=0.9), budget=1, checkpoint=tmp_path / "run.db").confirmed
    assert tq.search(posed(lambda _: 0.3, start=0.9), budget=1, checkpoint=tmp_path / "run.db").best_state == 0.9


def test_a_search_without_examples_is_another_task(tmp_path):
    tq.search(tq.Problem(better, float, start=0.2), budget=1, checkpoint=tmp_path / "run.db")
    with pytest.raises(CheckpointError, match="without examples"):
        tq.search(posed(), budget=2, checkpoint=tmp_path / "run.db")


KILLED = """
import os, random, sys, treequest as tq
seen = 0
def evaluate(skill, example):
    global seen
    os.write(1, f"{skill} {example['text']}\\n".encode())
    if (seen := seen + 1) == int(sys.argv[1]):
        os.kill(os.getpid(), 9)
    return random.Random(example["text"]).random() < skill
examples = [{"text": f"t{n}", "tags": {"a", "b", "c"}} for n in range(100)]
problem = tq.Problem(lambda parent: parent + random.random() / 9, evaluate, start=0.1, examples=examples)
assert tq.search(problem, budget=8, concurrency=4, checkpoint="run.db").calls == 8
"""


@pytest.mark.slow
def test_a_kill_loses_only_the_examples_in_flight(tmp_path):
    runs = [
        subprocess.run([sys.executable, "-c", KILLED, str(count)], cwd=tmp_path, capture_output=True, text=True)
        for count in (7, 50, 60, 0)
    ]
    paid = [line for run in runs for line in run.stdout.splitlines()]
    assert [run.returncode for run in runs] == [-9, -9, -9, 0]
    assert len(paid) - len(set(paid)) <= 3 * (4 + 8)  # with those that check the evaluator on resuming


# What may be passed


@dataclass
class Ticket:
    text: str


class Frame:
    """All of a DataFrame that is used."""

    iterrows = None

    def __len__(self):
        return 30

    def to_dict(self, orient):
        return {"records": [{"n": n} for n in range(30)]}[orient]


@pytest.mark.parametrize("examples", [Frame(), [Ticket(str(n)) for n in range(30)], set(range(30))])
def test_examples_of_any_kind(examples):
    seen = []
    tq.search(posed(evaluate=noting(seen, lambda skill, _: skill), examples=examples), budget=1)
    given = examples.to_dict("records") if isinstance(examples, Frame) else examples
    assert seen and all(example in given for _, example in seen)


def test_an_evaluator_may_change_its_example_and_be_async():
    async def evaluate(prompts, example):
        await asyncio.sleep(0)
        return passes(float(prompts["router"]), example.pop("n"))

    problem = posed(
        lambda _: {"router": "0.9"}, evaluate, start={"router": "0.1"}, examples=[{"n": n} for n in EXAMPLES]
    )
    assert tq.search(problem, budget=1, concurrency=4).confirmed


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"examples": []}, "needs 20 different examples or more, and there are 0"),
        ({"examples": [1, 2, 3] * 10}, "there are 3"),
        ({"examples": "tickets.csv"}, "must be a sequence"),
        ({"examples": {"train": EXAMPLES}}, "pass one of its values"),
        ({"examples": iter(EXAMPLES)}, "pass a list"),
        ({"examples": [*EXAMPLES, {"lock": threading.Lock()}]}, "example 200, .* cannot be stored"),
        ({"examples": [lambda: 1] * 30}, "cannot be stored"),
        ({"evaluate": lambda answer: 1}, "must take two arguments, an answer and one example"),
        ({"evaluate": None}, "must be a function of an answer and one example"),
    ],
)
def test_bad_input_is_refused_before_any_call(keywords, message):
    with pytest.raises((TypeError, ValueError), match=message):
        posed(**keywords)


# What is shown


def test_the_progress_bar_counts_evaluations(capsys):
    tq.search(posed(), budget=1, progress=True)
    assert " evaluations" in capsys.readouterr().err


def test_an_export_names_each_example_unless_feedback_is_left_out(tmp_path):
    result = tq.search(posed(evaluate=lambda skill, _: skill, examples=[f"private {n}" for n in EXAMPLES]), budget=1)
    tq.render(result, tmp_path / "all.json")
    tq.render(result, tmp_path / "bare.json", include_fields=["id", "score"])
    assert json.loads((tmp_path / "all.json").read_text())["evaluations"][0]["example_text"].startswith("'private")
    assert "private" not in (tmp_path / "bare.json").read_text()
