"""Ways in which a fitted policy can starve an option for ever. They are common with unit tests as the score."""

import random

import pytest

import treequest as tq


@pytest.mark.parametrize("drafts", [[0], [6], [6, 6, 6, 0]], ids=str)
def test_it_refines_when_every_draft_scores_the_same(drafts):
    def solve(seed):
        rng = random.Random(seed)

        def generate(parent):
            passed = rng.choice(drafts) if parent is None else parent + 1
            return passed, passed

        return tq.search(generate, tq.AutoSearch(), budget=50, target=max(drafts) + 4, seed=seed).stop_reason

    assert [solve(seed) for seed in range(10)] == ["target"] * 10


def test_it_tries_lower_answers_when_drafts_keep_making_one_best_score():
    def solve(seed):
        rng = random.Random(seed)

        def generate(parent):
            passed = rng.choice([2, 6]) if parent is None else 10 if parent == 2 and rng.random() < 0.5 else parent
            return passed, passed

        return tq.search(generate, tq.AutoSearch(), budget=150, target=10, seed=seed).stop_reason

    assert [solve(seed) for seed in range(10)] == ["target"] * 10


def test_an_expensive_model_is_used_when_the_cheap_one_has_stalled():
    def solve(seed):
        rng = random.Random(seed)
        generators = {
            "cheap": lambda parent: tq.Result("c", rng.choice([0, 0.2, 0.4]), cost=1),
            "expensive": lambda parent: tq.Result(
                "d", rng.choice([0, 0.4, 0.4, 0.8, 0.8, 0.8, 1 if parent else 0.8]), cost=17
            ),
        }
        return tq.search(generators, tq.AutoSearch(), budget=100, target=1.0, seed=seed).best_score

    scores = [solve(seed) for seed in range(20)]
    assert min(scores) >= 0.8
    assert scores.count(1.0) >= 8


def test_it_drafts_again_when_refining_has_stalled():
    algo = tq.AutoSearch()
    state = algo.add(algo.init_tree(seed=0), ("answer", 0), action="model")
    for parent in range(40):
        state = algo.add(state, ("answer", min(parent + 1, 15)), parent, "model")
    assert algo.ask(state, ["model"])[1].node_to_expand == -1


def test_refinements_that_always_fail_leave_the_budget_to_drafts():
    algo, rng = tq.AutoSearch(), random.Random(0)
    state, failures = algo.init_tree(seed=0), 0
    for _ in range(200):
        state, trial = algo.ask(state, ["model"])
        if trial.parent_state is None:
            state = algo.tell(state, trial, ("draft", rng.random()))
        else:
            state, failures = algo.fail(state, trial, "the prompt is too long"), failures + 1
    assert 2 <= failures <= 20


@pytest.mark.slow
def test_it_still_drafts_late_in_a_long_search_where_only_drafts_pay():
    rng = random.Random(1)

    def generate(parent):
        score = rng.random() ** 4 if parent is None else parent * rng.uniform(0.6, 1.0)
        return score, score

    nodes = tq.search(generate, tq.AutoSearch(), budget=1500, seed=0, progress=False).state.tree.get_nodes()
    assert sum(node.depth == 1 for node in nodes[-500:]) > 150
