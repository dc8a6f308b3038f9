"""AutoSearch's promises that hold whatever its priors are."""

import json
import pickle
import re
import sys
from collections import Counter
from random import Random

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import choices, grow, total_variation, tree_of

import treequest as tq
from benchmarks.quality.shared_worlds import WORLDS
from treequest.algos.auto_search import features, priors
from treequest.algos.metrics import node_metrics

AUTO = tq.AutoSearch()


def expansions(world, rescale, minimize=False, calls=80):
    generators, state, made = world(Random(3)), AUTO.init_tree(seed=1, minimize=minimize), []
    for _ in range(calls):
        state, trial = AUTO.ask(state, generators)
        answer, score = generators[trial.action](trial.parent_state)
        state = AUTO.tell(state, trial, (answer, rescale(score)))
        made.append((trial.node_to_expand, trial.action))
    return made


def run(call, calls, actions=("a",), state=None, seed=0):
    """Search with `call(trial)`, which returns a result, or None to fail. Returns the state and the trials."""
    state, trials = state or AUTO.init_tree(seed=seed), []
    for _ in range(calls):
        state, trial = AUTO.ask(state, actions)
        result = call(trial)
        state = AUTO.fail(state, trial, "refused") if result is None else AUTO.tell(state, trial, result)
        trials.append(trial)
    return state, trials


def climbing(rng):
    def call(trial):
        score = rng.random() if trial.parent_state is None else trial.parent_state + rng.gauss(0.05, 0.1)
        return score, score

    return call


@pytest.mark.parametrize("world", ["climb", "three_models", "noisy_judge", "unit_tests", "pass_fail", "ceilings"])
@pytest.mark.parametrize(("factor", "shift"), [(100, 0), (0.37, -12.5), (1e-200, 0), (1e308, -5e307), (3, 1e4)])
def test_rescaling_scores_changes_no_choice(world, factor, shift):
    assert expansions(WORLDS[world], lambda score: factor * score + shift) == expansions(WORLDS[world], float)


@settings(max_examples=60)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=25))
@example([sys.float_info.max, -sys.float_info.max, 5e-324] * 10)
@example([0.0, 5e-324, 1e-310] * 10)
def test_any_finite_scores_give_sound_chances(scores):
    told = iter(scores)
    state, _ = run(lambda trial: ("answer", next(told)), len(scores), ["a", "b"])
    candidates = AUTO.explain(state, ["a", "b"]).candidates
    assert sum(candidate.chance for candidate in candidates) == pytest.approx(1)
    assert all(sum(candidate.actions.values()) == pytest.approx(1) for candidate in candidates)


def test_choices_depend_on_the_state_and_not_on_how_it_was_reached():
    rng, state, running = Random(0), AUTO.init_tree(seed=5), []
    for _ in range(150):
        actions = rng.sample("abcd", 3)
        _, restored = AUTO.ask_batch(pickle.loads(pickle.dumps(state)), 2, actions)
        state, trials = AUTO.ask_batch(state, 2, actions)
        assert [(t.node_to_expand, t.action) for t in trials] == [(t.node_to_expand, t.action) for t in restored]
        running += trials
        while len(running) > 5:
            trial, roll = running.pop(rng.randrange(5)), rng.random()
            if roll < 0.4:
                state = AUTO.fail(state, trial, "timed out", cost=1) if roll < 0.35 else AUTO.cancel(state, trial)
            if not 0.05 < roll < 0.4:
                state = AUTO.tell(state, trial, tq.Result("answer", rng.random(), rng.random(), terminal=roll > 0.9))


def test_a_node_whose_prompt_always_fails_costs_a_few_calls():
    rng = Random(0)
    state = tree_of(AUTO, [(-1, "a", 0.1), (0, "a", 0.5), (1, "a", 2), (2, "a", 5)], seed=0)
    _, trials = run(lambda trial: None if trial.node_to_expand == 3 else ("answer", rng.random()), 300, state=state)
    assert 2 <= sum(trial.node_to_expand == 3 for trial in trials) <= 12
    assert sum(trial.node_to_expand not in (-1, 3) for trial in trials) > 30


def test_drafts_that_always_fail_leave_the_budget_to_a_given_answer():
    call = climbing(Random(0))
    state = AUTO.add(AUTO.init_tree(seed=0), (0.5, 0.5))
    state, trials = run(lambda trial: None if trial.node_to_expand == -1 else call(trial), 100, state=state)
    assert sum(trial.node_to_expand == -1 for trial in trials) <= 8
    assert state.tree.best().score > 2


def test_the_best_estimate_is_refined_and_not_the_luckiest_score():
    state = AUTO.rescore(AUTO.init_tree(seed=0, root_state="start"), -1, 0.0)
    for parent, score in [(-1, 0.1), (0, 0.2), (1, 0.3), (1, 0.9)]:
        state = AUTO.add(state, ("edit", score), parent, "a")
    assert AUTO.explain(state, ["a"]).candidates[0].node == 3
    state = AUTO.rescore(state, 3, -0.9)
    assert AUTO.explain(state, ["a"]).candidates[0].node == 2


def test_rejected_answers_are_repaired_when_there_is_nothing_better():
    state, _ = run(lambda trial: ("answer", 1 if trial.parent_state else tq.Rejected("it crashes")), 12)
    assert state.best_score == 1


def test_minimising_makes_the_choices_of_maximising_the_negative():
    assert expansions(WORLDS["three_models"], lambda score: -score, True) == expansions(WORLDS["three_models"], float)


def test_a_dead_action_costs_a_few_calls():
    call = climbing(Random(0))
    _, trials = run(lambda trial: None if trial.action == "dead" else call(trial), 200, ("dead", "live"))
    assert sum(trial.action == "dead" for trial in trials) <= 11


def test_an_outage_does_not_rule_out_the_best_lineage():
    call = climbing(Random(0))
    before, _ = run(call, 40)
    state, _ = run(lambda trial: None, 20, state=before)
    state, _ = run(call, 60, state=state)
    assert state.tree.best().score > before.tree.best().score + 1


def test_terminal_answers_are_never_offered_and_do_not_crowd_out_open_ones():
    state = tree_of(AUTO, [(-1, "a", 0.1), (0, "a", 0.3)], seed=0)
    for number in range(30):
        state = AUTO.add(state, tq.Result("done", 1 + number, terminal=True), parent=number % 2 - 1)
    state = AUTO.add(state, ("below a terminal answer", 99), parent=5)
    assert {candidate.node for candidate in AUTO.explain(state, ["a"]).candidates} == {-1, 0, 1}


def test_the_first_batch_spreads_over_the_actions():
    actions = [f"model {number}" for number in range(50)]
    _, trials = AUTO.ask_batch(AUTO.init_tree(seed=0), 100, actions)
    counts = Counter(trial.action for trial in trials)
    assert len(counts) == 50
    assert max(counts.values()) <= 4


@pytest.mark.slow
def test_explain_gives_the_chances_that_ask_follows():
    rows = [(-1, "a", 0.3), (-1, "b", 0.5), (-1, "b", 0.45), (-1, "a", 0.5), (1, "a", 0.52), (2, "b", 0.52)]
    state, asks = tree_of(AUTO, rows), 1500
    explained = {
        f"{candidate.node}/{action}": candidate.chance * chance
        for candidate in AUTO.explain(state, ["a", "b"]).candidates
        for action, chance in candidate.actions.items()
    }
    seen = Counter(key for seed in range(asks) for key in choices(AUTO, tree_of(AUTO, rows, seed), ["a", "b"], 1))
    assert total_variation(explained, {key: count / asks for key, count in seen.items()}) < 0.05


def test_an_explanation_prints_the_likeliest_option_first_with_its_reasons():
    state, _ = run(climbing(Random(1)), 40)
    explanation = AUTO.explain(state, ["a"])
    first = explanation.candidates[0]
    assert first.chance == max(candidate.chance for candidate in explanation.candidates)
    heading, reason = str(explanation).splitlines()[:2]
    assert f"refine node {first.node} " in heading
    assert reason.strip() == first.reasons[0]
    assert str(AUTO.explain(AUTO.init_tree(), ["a"])).splitlines()[0] == "100% draft a fresh answer with 'a'"


def test_reasons_are_sentences_in_the_users_own_units():
    state = AUTO.init_tree(seed=0, minimize=True)
    for parent, score in [(-1, 70), (-1, 40), (1, 30)]:
        state = AUTO.add(state, tq.Result("answer", score, cost=0.25), parent, "a")
    state, trial = AUTO.ask_at(state, 0, "a")
    state, _ = AUTO.ask_at(AUTO.fail(state, trial, "refused"), 0, "a")
    (reasons,) = (each.reasons for each in AUTO.explain(state, ["a"], target=0).candidates if each.node == 0)
    assert re.fullmatch(r"The chance that the new answer beats node 0 is \d+%, typically by [\d.]+\.", reasons[0])
    assert reasons[1] == "Node 0 is 40 behind the best answer."
    assert re.fullmatch(r"The chance of reaching the target is \d+%\.", reasons[2])
    assert reasons[3:] == [
        "A call of 'a' costs about 0.25.",
        "'a' has failed in 1 of 2 such calls.",
        "Calls on it have failed: 1 so far.",
        "Calls on it are running: 1 at present.",
    ]


def test_explain_refuses_what_ask_refuses():
    with pytest.raises(ValueError, match="made by ABMCTSA"):
        AUTO.explain(tq.ABMCTSA().init_tree(), ["a"])
    with pytest.raises((TypeError, ValueError), match="actions"):
        AUTO.explain(AUTO.init_tree(), "ab")


def test_metrics_give_every_node_its_chance_and_its_lineage():
    state = tree_of(AUTO, [(-1, "a", 0.2), (0, "a", 0.4), (1, "a", 0.3), (-1, "a", 0.1)])
    metrics = node_metrics(state)
    chances = {candidate.node: candidate.chance for candidate in AUTO.explain(state, ["a"]).candidates}
    assert {node: values["chance_next"] for node, values in metrics.items()} == pytest.approx(
        {node: chances.get(node, 0) for node in range(-1, 4)}
    )
    assert [metrics[2][name] for name in ("lineage_edits", "lineage_records", "lineage_stall")] == [2, 1, 1]


def test_the_shortlist_stays_short_in_a_large_tree():
    assert len(AUTO.explain(grow(AUTO, 1500), ["a", "b"]).candidates) <= 9


def test_the_priors_are_at_most_100_numbers_and_all_are_read():
    tables = json.loads(priors.PATH.read_text(encoding="utf-8"))
    assert tuple(tables.pop("rule")) == priors.Rule._fields
    assert {name for table in tables.values() for name in table} <= {*features.FEATURES, *features.EFFECTS}
    assert len(priors.Rule._fields) + sum(np.size(row) for table in tables.values() for row in table.values()) <= 100


def test_the_seventieth_action_is_learnt_like_the_first():
    names, rng, state = [f"model {number}" for number in range(70)], Random(0), AUTO.init_tree(seed=0)
    for name in names:
        state = AUTO.add(state, ("draft", rng.random()), action=name)
    _, trials = run(lambda trial: ("answer", rng.random() + 5 * (trial.action == names[-1])), 30, names[-3:], state)
    assert Counter(trial.action for trial in trials).most_common(1)[0][0] == names[-1]
