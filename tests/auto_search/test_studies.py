"""AutoSearch on many problems at once."""

from collections import Counter
from random import Random

import pytest

import treequest as tq
from treequest.algos.allocation import Outlook

AUTO = tq.AutoSearch()


def calls_of(problems, **options):
    """Each call's problem, parent and action, in order."""
    calls = []

    def note(name, state, trial):
        calls.append((name, trial.node_to_expand, trial.action))

    study = tq.search_many(problems, AUTO, seed=0, on_result=note, progress=False, **options)
    return calls, study


def solver(rng, chance, cost=0.0):
    return lambda parent: tq.Result("answer", float(rng.random() < chance), cost)


def climber(rng, step, scale=1.0, cost=0.0):
    def generate(parent):
        score = rng.random() if parent is None else parent + rng.gauss(step, 0.1)
        return tq.Result(score, scale * score, cost)

    return generate


@pytest.mark.parametrize("concurrency", [1, 8])
def test_every_problem_gets_a_call_before_any_gets_a_second(concurrency):
    rng = Random(0)
    _, study = calls_of({f"p{n}": climber(rng, 0.1) for n in range(40)}, budget=40, concurrency=concurrency)
    assert {result.calls for result in study.values()} == {1}


def test_what_one_problem_shows_of_a_model_is_used_on_the_others():
    rng = Random(0)
    problems = {f"p{n}": {name: solver(rng, 0.6 if name == "c" else 0.1) for name in "abcd"} for n in range(120)}
    calls, _ = calls_of(problems, budget=120, target=1)
    assert Counter(action for _, _, action in calls[60:])["c"] > 40  # an even share is 15


def test_the_cheap_model_goes_first_and_the_expensive_one_gets_what_it_cannot_solve():
    rng = Random(0)
    problems = {
        f"p{n}": {"a": solver(rng, 0.9, cost=30), "b": solver(rng, 0.9 * (n % 4 > 0), cost=1)} for n in range(80)
    }
    _, study = calls_of(problems, max_cost=1500, target=1)
    assert all(result.stop_reason == "target" for result in study.values())
    assert study.cost < 80 * 30 / 0.9 / 2


@pytest.mark.slow
def test_it_learns_from_the_study_whether_a_repair_beats_a_new_draft():
    def share_of_repairs(draft, repair):
        rng = Random(0)

        def generate(parent):
            return "answer", 1.0 if rng.random() < (repair if parent else draft) else rng.random() / 2

        calls, _ = calls_of({f"p{n}": generate for n in range(300)}, budget=700, target=1)
        return sum(node != -1 for _, node, _ in calls[500:]) / len(calls[500:])

    assert share_of_repairs(draft=0.05, repair=0.3) > 0.6
    assert share_of_repairs(draft=0.3, repair=0.02) < 0.4


def test_calls_go_to_the_problems_that_still_gain():
    rng = Random(0)
    problems = {f"p{n}": climber(rng, 0.1) if n < 3 else lambda parent: ("answer", 0.5) for n in range(12)}
    _, study = calls_of(problems, budget=180)
    assert min(study[f"p{n}"].calls for n in range(3)) > max(study[f"p{n}"].calls for n in range(3, 12))


def choices(names="ab", currency=1.0, scales=(1,) * 6):
    rng = Random(0)
    problems = {
        f"p{n}": {names[0]: climber(rng, 0.05, scale, 3 * currency), names[1]: climber(rng, -0.05, scale, currency)}
        for n, scale in enumerate(scales)
    }
    calls, _ = calls_of(problems, budget=90)
    return [(name, node, names.index(action)) for name, node, action in calls]


def test_no_choice_depends_on_a_name_a_currency_or_a_problems_scale():
    usual = choices()
    assert choices(names=("gpt-4o", "claude-3-haiku")) == usual
    assert choices(currency=2.0**-12) == usual
    assert choices(scales=(1e-9, 1, 1e3, 7, 1e12, 0.5)) == usual


def test_a_target_counts_in_the_users_own_sign():
    def run(sign):
        rng = Random(0)
        problems = {f"p{n}": tq.Problem(climber(rng, 0.05, sign), minimize=sign < 0) for n in range(8)}
        return calls_of(problems, budget=70, target=1.2 * sign)[0]

    assert run(-1) == run(1)


def test_a_problem_that_can_take_no_call_is_passed_over_and_not_forgotten():
    allocator, blocked = AUTO.allocator(0), {"new", "old"}
    for name in ("new", "old", "free"):
        state = AUTO.init_tree(seed=0)
        allocator.update(name, state if name == "new" else AUTO.step(state, {"a": lambda parent: ("answer", 0)}))
        allocator.offer(name)

    def chosen():
        choice = allocator.choose(lambda name: () if name in blocked else ("a",), Outlook())
        return choice and choice.problem

    assert chosen() == "free"
    allocator.withhold("free")
    assert chosen() is None
    blocked.clear()
    assert chosen() == "new"
    allocator.withhold("new")
    assert chosen() == "old"


def test_a_lone_search_that_is_stopped_and_resumed_equals_the_straight_run(tmp_path):
    def model(name, cost):
        def generate(parent):
            rng = Random(f"{name} {parent} {len(made)}")
            score = rng.random() if parent is None else parent + rng.gauss(0, 0.1)
            return tq.Result(score, score, cost)

        return generate

    def run(path, stop_at=None):
        def note(state, trial):
            made.append((trial.node_to_expand, trial.action))
            if len(made) == stop_at:
                raise RuntimeError("stop")

        generators = {"a": model("a", 1), "b": model("b", 2)}
        tq.search(
            generators, budget=50, max_cost=500, target=9, seed=3, checkpoint=path, on_result=note, progress=False
        )

    made = []
    run(tmp_path / "straight.db")
    straight, made = made, []
    with pytest.raises(RuntimeError, match="stop"):
        run(tmp_path / "resumed.db", stop_at=23)
    run(tmp_path / "resumed.db")
    assert made == straight


def test_a_subclass_with_its_own_rule_is_obeyed():
    class OnlyDrafts(tq.AutoSearch):
        def select(self, search, actions):
            return -1, actions[0]

    result = tq.search(climber(Random(0), 0.1), OnlyDrafts(), budget=30, progress=False)
    assert {node.depth for node in result.state.tree.get_nodes()[1:]} == {1}


def test_when_calls_are_the_limit_a_better_model_is_worth_a_far_higher_price():
    rng = Random(0)
    problems = {f"p{n}": {"a": solver(rng, 0.05, cost=1), "b": solver(rng, 0.4, cost=25)} for n in range(60)}
    _, study = calls_of(problems, budget_each=4, target=1)
    assert sum(result.stop_reason == "target" for result in study.values()) > 16  # the cheap one alone would solve 11
