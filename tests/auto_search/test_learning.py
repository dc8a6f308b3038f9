"""What the shipped model learns within a run. A refit must keep these true."""

from random import Random

import pytest

import treequest as tq
from benchmarks.quality.shared_worlds import WORLDS

AUTO = tq.AutoSearch()
RUNS = range(12)


def late_nodes(problem, calls=100):
    """The second half of the answers of several searches."""
    nodes = []
    for seed in RUNS:
        generators, state = problem(Random(seed)), AUTO.init_tree(seed=seed)
        for _ in range(calls):
            state = AUTO.step(state, generators)
        nodes += state.tree.get_nodes()[1 + calls // 2 :]
    return nodes


def share(nodes, is_so):
    return sum(map(is_so, nodes)) / len(nodes)


def model(rng, draft=0.0, edit=0.0, cost=0.0):
    def generate(parent):
        score = rng.gauss(draft, 1) if parent is None else parent + rng.gauss(edit, 0.3)
        return tq.Result(score, score, cost)

    return generate


def test_goes_deep_where_refining_pays_and_wide_where_it_does_not():
    assert share(late_nodes(WORLDS["climb"]), lambda node: node.depth == 1) < 0.2
    assert share(late_nodes(WORLDS["lottery"]), lambda node: node.depth == 1) > 0.6


@pytest.mark.parametrize("crash", [-1e9, -1e300])
def test_a_huge_penalty_for_crashes_does_not_hide_small_gains(crash):
    def problem(rng):
        def generate(parent):
            score = rng.gauss(0, 1) if parent is None else parent + rng.gauss(0.1, 0.3)
            return score, crash if rng.random() < 0.15 else score

        return {"model": generate}

    assert share(late_nodes(problem), lambda node: node.score > 4) > 0.7


def test_finds_the_action_that_refines_and_the_one_that_drafts():
    nodes = late_nodes(lambda rng: {"drafter": model(rng, 2, -0.6), "editor": model(rng, 0, 0.1)})
    assert share(nodes, lambda node: node.action == "editor") > 0.75
    nodes = late_nodes(lambda rng: {"poor": model(rng, 0, -3), "good": model(rng, 2, -3)})
    assert share([node for node in nodes if node.depth == 1], lambda node: node.action == "good") > 0.85


def test_prefers_the_cheaper_of_equals_but_not_a_cheap_action_that_is_useless():
    nodes = late_nodes(lambda rng: {"expensive": model(rng, cost=10), "cheap": model(rng, cost=1)})
    assert share(nodes, lambda node: node.action == "cheap") > 0.9
    nodes = late_nodes(lambda rng: {"expensive": model(rng, 2, 0.2, cost=3), "cheap": model(rng, 0, -2, cost=1)})
    assert share(nodes, lambda node: node.action == "expensive") > 0.6


@pytest.mark.slow
def test_finds_the_few_good_actions_among_fifty():
    nodes = late_nodes(lambda rng: {f"{n}": model(rng, edit=0.3 if n < 5 else -0.6) for n in range(50)}, calls=120)
    assert share(nodes, lambda node: int(node.action) < 5) > 0.2  # twice an even share


def test_takes_up_a_better_action_that_appears_late():
    nodes = []
    for seed in RUNS:
        rng, state = Random(seed), AUTO.init_tree(seed=seed)
        generators = {"old": model(rng, edit=-0.3)}
        for call in range(110):
            if call == 50:
                generators["new"] = model(rng, edit=0.3)
            state = AUTO.step(state, generators)
        nodes += state.tree.get_nodes()[-30:]
    assert share(nodes, lambda node: node.action == "new") > 0.7


def test_in_a_stall_it_leaves_the_best_drafts_for_poorer_ones_that_go_further():
    def problem(rng):
        def generate(parent):
            if parent is None:
                score = rng.uniform(0.2, 0.5)
                return (score, score if score > 0.4 else 1.0), score
            score, ceiling = parent
            score += (ceiling - score) * rng.uniform(-0.1, 0.5) - 0.02 * rng.random()
            return (score, ceiling), score

        return {"model": generate}

    assert share(late_nodes(problem, calls=160), lambda node: node.score > 0.5) > 0.4


def test_running_trials_spread_a_batch():
    state = AUTO.init_tree(seed=0)
    for score in (0.1, 0.5, 0.2, 0.48, 0.3, 0.15, 0.47, 0.25, 0.2, 0.1, 0.3, 0.2):
        state = AUTO.add(state, ("draft", score), action="a")
    favourite = AUTO.explain(state, ["a"]).candidates[0]
    state, trials = AUTO.ask_batch(state, 12, ["a"])
    after = {candidate.node: candidate.chance for candidate in AUTO.explain(state, ["a"]).candidates}
    assert len({trial.node_to_expand for trial in trials}) > 1
    assert after[favourite.node] < favourite.chance
