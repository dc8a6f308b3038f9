"""What every algorithm makes of second evaluations, rejected answers, minimising and a start."""

import math
import pickle
import random
import sys

import pytest
from support import ALGORITHMS, choices, grow, next_choices, shape, tree_of

import treequest as tq
from treequest.algos.ab_mcts_m.algo import ABMCTSMAdvancedConfig
from treequest.algos.metrics import node_metrics

ACTIONS = ["a", "b"]
STRATEGIES = ["multiarm_bandit_thompson", "multiarm_bandit_ucb", "stack"]


def unbounded_m(**options):
    return tq.ABMCTSM(_advanced_config=ABMCTSMAdvancedConfig(validate_reward_range=False), **options)


EVERY = ALGORITHMS | {"M-unbounded": unbounded_m()}
PUBLISHED = {name: algo for name, algo in EVERY.items() if name != "auto"}
every = pytest.mark.parametrize("algo", EVERY.values(), ids=EVERY)
published = pytest.mark.parametrize("algo", PUBLISHED.values(), ids=PUBLISHED)


@published
def test_a_search_that_was_revised_equals_one_read_anew(algo):
    rng, state = random.Random(0), algo.init_tree(seed=0)

    def score():
        return rng.choice([0.0, 0.1, 0.7, 0.7, 0.7, rng.random(), rng.random(), tq.Rejected("crashed")])

    for step in range(45):
        state = algo.step(state, dict.fromkeys(ACTIONS, lambda parent: ("answer", score())))
        for _ in range(rng.randrange(3)):
            state = algo.rescore(state, rng.randrange(step + 1), score())
        if step % 4 == 0:
            copy = pickle.loads(pickle.dumps(state))
            assert next_choices(algo, state) == next_choices(algo, copy)
            assert step % 11 or node_metrics(state) == node_metrics(copy)


@every
def test_a_second_evaluation_changes_the_score_and_the_best_but_no_earlier_state(algo):
    before = tree_of(algo, [(-1, "a", 0.9), (-1, "a", 0.6)], seed=0)
    after = algo.rescore(before, 0, 0.1)
    assert (tq.top_k(before, algo, 2), tq.top_k(after, algo, 2)) == ([(0, 0.9), (1, 0.6)], [(1, 0.6), (0, 0.5)])
    assert (before.tree.get_node(0).evaluations, after.tree.get_node(0).evaluations) == ([0.9], [0.9, 0.1])
    assert algo.rescore(after, 1, tq.Rejected("flaky")).tree.best().expand_idx == 0


def test_a_revised_score_prunes_and_restores_a_subtree():
    algo = tq.ABMCTSM()
    state = tree_of(algo, [(-1, "a", 0.9), (0, "a", 0.9), (0, "a", 0.9), (0, "a", 0.5)], seed=0)
    for node, score, is_pruned in [(3, 0.5, True), (1, 0.1, False), (2, 0.1, True)]:
        state = algo.rescore(state, node, score)
        assert (set(choices(algo, state, ["a"], 50)) == {"-1/a"}) == is_pruned


@every
@pytest.mark.parametrize("minimize", [False, True])
def test_rejected_answers_are_searched_past_and_rank_last(algo, minimize):
    state = algo.init_tree(seed=0, minimize=minimize)
    for number in range(24):
        result = (number, float(minimize) if number == 12 else tq.Rejected("crashed"))
        state = algo.step(state, dict.fromkeys(ACTIONS, lambda parent, result=result: result))
    assert tq.top_k(state, algo, 2) == [(12, float(minimize)), (0, math.inf if minimize else -math.inf)]
    assert (state.tree.get_node(0).rejected, state.tree.get_node(0).feedback) == (True, "crashed")


@pytest.mark.parametrize("kind", [tq.BestFirstSearchAlgo, tq.TreeOfThoughtsBFSAlgo])
def test_a_score_of_zero_is_expanded_before_a_rejected_answer(kind):
    algo = kind()
    assert algo.ask(tree_of(algo, [(-1, "a", -math.inf), (-1, "a", 0.0)]), ["a"])[1].node_to_expand == 1


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("level", [-5.0, 0.5, 5.0])
def test_without_a_range_m_avoids_rejected_answers_and_still_tells_the_others_apart(strategy, level):
    algo = unbounded_m(model_selection_strategy=strategy, reward_average_priors=level, enable_pruning=False)
    tops = [(-1, "a", -math.inf), (-1, "b", level - 0.2), (-1, "b", level + 0.2)]
    state = tree_of(algo, tops + [(node, *tops[node][1:]) for node in range(3)] * 5, seed=0)
    trials = algo.ask_batch(state, 200, ACTIONS)[1]
    below = [state.tree.get_node(t.node_to_expand).path()[0].expand_idx for t in trials if t.node_to_expand >= 0]
    assert below.count(2) > 5 * (below.count(0) + below.count(1))
    if strategy != "stack":  # which knows nothing of the actions at a leaf
        assert sum(trial.action == "b" for trial in trials) > 180


def mirrored(algo, minimize, mirror):
    rng, state = random.Random(0), algo.init_tree(seed=0, minimize=minimize)
    for number in range(30):
        score = rng.randrange(17) / 16
        result = (number, tq.Rejected("crashed") if number % 7 == 3 else mirror(score) if minimize else score)
        state = algo.step(state, dict.fromkeys(ACTIONS, lambda parent, result=result: result))
    return state


@pytest.mark.parametrize("name", [name for name in PUBLISHED if name in ALGORITHMS])
def test_minimising_mirrors_maximising(name):
    algo, mirror = ALGORITHMS[name], lambda score: 1 - score
    up, down = mirrored(algo, False, mirror), mirrored(algo, True, mirror)
    assert [row[:3] for row in shape(up)] == [row[:3] for row in shape(down)]
    assert [(answer, mirror(score)) for answer, score in tq.top_k(up, algo, 9)] == tq.top_k(down, algo, 9)


@pytest.mark.parametrize("strategy", ["multiarm_bandit_thompson", "stack"])
@pytest.mark.parametrize("kind", [tq.ABMCTSA, tq.ABMCTSM, unbounded_m])
def test_reward_priors_are_in_the_users_sign(kind, strategy):
    algo = kind(reward_average_priors={"a": 0.9, "b": 0.1}, model_selection_strategy=strategy)
    assert choices(algo, algo.init_tree(seed=0, minimize=True), ACTIONS, 200)["-1/b"] > 0.7


@pytest.mark.parametrize("algo", [tq.ABMCTSA("beta"), tq.ABMCTSM(), unbounded_m(), tq.StandardMCTS()], ids=repr)
def test_what_pictures_show_is_in_the_users_sign(algo):
    state = algo.init_tree(minimize=True)
    for parent in [-1] + [0] * 20:
        state = algo.add(state, ("answer", 0.2), parent)
    means = [value for name, value in node_metrics(state)[0].items() if name.endswith("mean") and "cont" not in name]
    assert means and means == pytest.approx([0.2] * len(means), abs=0.08)


@every
def test_a_start_is_the_parent_of_fresh_attempts_and_stands_until_it_is_beaten(algo):
    state = algo.rescore(algo.init_tree(seed=0, root_state="start"), -1, 0.8)
    for _ in range(12):
        state = algo.step(state, dict.fromkeys(ACTIONS, lambda parent: (f"{parent}, edited", 0.5)))
    assert {child.state for child in state.tree.root.children} == {"start, edited"}
    assert tq.top_k(state, algo, 2) == [("start", 0.8), ("start, edited", 0.5)]
    assert grow(algo, 2, state=algo.rescore(state, -1, 0.0)).tree.best().expand_idx >= 0


def test_best_of_n_makes_fresh_attempts_with_every_action_and_takes_any_score():
    algo = tq.BestOfN()
    chosen = choices(algo, tree_of(algo, [(-1, "a", 1e9), (-1, "b", -1e9)], seed=0), ACTIONS, 1000)
    assert chosen == pytest.approx({"-1/a": 0.5, "-1/b": 0.5}, abs=0.05)


def lines_run(function):
    """A measure of work that a busy machine does not disturb."""
    count, previous = 0, sys.gettrace()

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    sys.settrace(trace)
    try:
        function()
    finally:
        sys.settrace(previous)
    return count


@published
def test_the_first_ask_on_a_chain_is_linear(algo):
    def work(depth):
        chain = tree_of(algo, [(node - 1, "a", node * 37 % 100 / 100) for node in range(depth)], seed=0)
        return lines_run(lambda: algo.ask(chain, ACTIONS))

    assert work(400) < 6 * work(100)


@published
def test_an_ask_after_a_second_evaluation_does_not_read_the_tree_anew(algo):
    rows = [(node // 4 - 1, "ab"[node % 2], node * 37 % 100 / 100) for node in range(1000)]
    state = tree_of(algo, rows, seed=0)
    algo.ask(state, ACTIONS)
    state = algo.rescore(state, 999, 0.5)
    assert lines_run(lambda: algo.ask(state, ACTIONS)) < 5 * len(rows)
