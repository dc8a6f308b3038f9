"""Answers that enter with a rough score, which later evaluations revise."""

from random import Random

import pytest

import treequest as tq
from treequest.state import Estimate

AUTO = tq.AutoSearch()


def with_start(seed=0):
    return AUTO.rescore(AUTO.init_tree(seed=seed, root_state=0.0), -1, 0.0)


def revised(state, node, score):
    return state.extend([Estimate(node=node, score=score)])


def edits(first_score):
    """'good' gains at every edit and 'poor' never does, whatever their first scores say."""
    state, best = with_start(), -1
    for step in range(1, 9):
        for action, score in ("poor", step - 1.5), ("good", step):
            state = AUTO.add(state, ("edit", first_score(action, score)), best, action)
            AUTO.explain(state, ["good", "poor"])  # so that the first score is learnt before it is revised
            state = revised(state, state.size - 1, score)
        best = state.size - 1
    return AUTO.explain(state, ["good", "poor"]).candidates[0]


def test_it_learns_from_a_revised_score_as_if_that_had_been_the_first():
    misled, told = edits(lambda action, score: 100 if action == "poor" else -100), edits(lambda action, score: score)
    assert (misled.node, misled.reasons) == (told.node, told.reasons)
    assert misled.actions == pytest.approx(told.actions)
    assert misled.actions["good"] > 0.9


def test_revising_a_parent_turns_what_its_children_showed():
    def chance_of_a(parents_score):
        state = AUTO.add(with_start(), ("edit", 9), action="b")
        for score in range(1, 7):
            state = AUTO.add(state, ("edit", score), state.size - 1 if score > 1 else 0, "a")
        return AUTO.explain(revised(state, 0, parents_score), ["a", "b"]).candidates[0].actions["a"]

    assert chance_of_a(0.5) > 2 * chance_of_a(8)


def test_from_a_start_most_calls_edit_the_present_leader():
    on_leader = []
    for seed in range(10):
        rng, state = Random(seed), with_start(seed)
        for _ in range(60):
            state, trial = AUTO.ask(state, ["a"])
            on_leader.append(trial.node_to_expand == state.best_node)
            quality = trial.parent_state + (0.03 if rng.random() < 0.15 else -0.05 * rng.random())
            state = AUTO.tell(state, trial, (quality, round(8 * rng.gauss(quality, 0.15)) / 8))
            state = revised(state, state.size - 1, rng.gauss(quality, 0.01))
    assert sum(on_leader) / len(on_leader) > 0.75


def test_any_order_of_revisions_leaves_sound_chances():
    rng, state = Random(0), AUTO.init_tree(seed=0)
    for _ in range(300):
        state = AUTO.step(state, dict.fromkeys("ab", lambda parent: ("answer", rng.randrange(5))))
        for _ in range(3):
            state = revised(state, rng.randrange(state.size), rng.choice([0, 1, rng.gauss(2, 3), -float("inf")]))
    candidates = AUTO.explain(state, ["a", "b"], target=20).candidates
    assert sum(candidate.chance for candidate in candidates) == pytest.approx(1)
    assert state.best_score in [candidate.score for candidate in candidates]
