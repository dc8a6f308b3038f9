"""What each algorithm chooses."""

import json
import math
from collections import Counter
from pathlib import Path

import pytest
from support import choices, grow, shape, total_variation, tree_of

import treequest as tq
from treequest.algos.ab_mcts_a.prob_state import BetaPrior, GaussianPrior, PriorConfig

CASES = json.loads(Path(__file__).with_name("selection.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['algorithm']}: {case['name']}")
@pytest.mark.slow
def test_reference_probabilities(case):
    algo = getattr(tq, case["algorithm"])(**case["kwargs"])
    chosen = choices(algo, tree_of(algo, case["nodes"], seed=0), case["actions"], 40_000)
    assert total_variation(chosen, case["probabilities"]) < 0.02


def share(algo, rows, action, actions=("a", "b")):
    chosen = choices(algo, tree_of(algo, rows, seed=0), actions, 1000)
    return sum(part for key, part in chosen.items() if key.endswith(f"/{action}"))


@pytest.mark.parametrize("dist_type", ["gaussian", "beta"])
def test_a_wide_node_draws_as_a_narrow_one_does(dist_type):
    algo = tq.ABMCTSA(dist_type)
    rows = [(-1, "a", 0.1)] * 10 + [(-1, "a", 0.9)] * 10 + [(0, "a", 1.0)] * 5
    chosen = choices(algo, tree_of(algo, rows, seed=0), ["a"], 4000)
    weak, strong = (sum(chosen.get(f"{node}/a", 0) for node in nodes) for nodes in (range(1, 10), range(10, 20)))
    assert strong > 5 * weak
    assert all(chosen[f"{node}/a"] == pytest.approx(strong / 10, rel=0.35) for node in range(10, 20))


@pytest.mark.parametrize("strategy", ["multiarm_bandit_thompson", "multiarm_bandit_ucb", "stack"])
@pytest.mark.parametrize("kind", [tq.ABMCTSA, tq.ABMCTSM])
def test_the_better_action_is_learnt(kind, strategy):
    rows = [(-1, "a", 0.2), (-1, "b", 0.8), (-1, "a", 0.25), (-1, "b", 0.75)] * 3
    rows += [(node, *rows[node][1:]) for node in range(12)]
    assert share(kind(model_selection_strategy=strategy), rows, "b") > (0.6 if strategy == "stack" else 0.9)


@pytest.mark.parametrize("strategy", ["multiarm_bandit_thompson", "stack"])
@pytest.mark.parametrize("kind", [tq.ABMCTSA, tq.ABMCTSM])
def test_reward_priors_may_name_only_some_actions(kind, strategy):
    assert share(kind(reward_average_priors={"b": 1}, model_selection_strategy=strategy), [], "b") > 0.75


@pytest.mark.parametrize("kind", [tq.ABMCTSA, tq.ABMCTSM])
def test_an_integer_reward_prior_counts(kind):
    as_integer, as_float, without = (
        share(kind(reward_average_priors=r), [(-1, "a", 0.1), (-1, "b", 0.1)], "c", ["a", "b", "c"])
        for r in (1, 1.0, None)
    )
    assert as_integer == as_float > without


def test_a_prior_config_overrides_dist_type_and_takes_a_dict():
    by_dict = tq.ABMCTSA("gaussian", prior_config=PriorConfig("beta", {"a": 5, "b": 1}))
    by_class = tq.ABMCTSA(prior_config=PriorConfig("beta", BetaPrior(a=5, b=1)))
    assert shape(grow(by_dict, 30)) == shape(grow(by_class, 30)) != shape(grow(tq.ABMCTSA("beta"), 30))
    hopeful = tq.ABMCTSA(prior_config=PriorConfig(prior=GaussianPrior(m=1, kappa=5)))
    assert choices(hopeful, tree_of(hopeful, [(-1, "a", 0.1)] * 9, seed=0), ["a"], 500)["-1/a"] < 0.1


def test_pruning_can_be_turned_off_or_tuned():
    rows = [(-1, "a", 0.9), (0, "a", 0.901), (0, "a", 0.899), (0, "a", 0.5)]

    def descends(**options):
        algo = tq.ABMCTSM(**options)
        return set(choices(algo, tree_of(algo, rows, seed=0), ["a"], 100)) != {"-1/a"}

    assert not descends()
    assert not descends(model_selection_strategy="stack")
    assert descends(enable_pruning=False)
    assert descends(min_subtree_size_for_pruning=5)
    assert descends(same_score_proportion_threshold=0.8)


def test_standard_mcts_follows_its_formula():
    def value(child, weight):
        below = [node.score for node in child.get_subtree_nodes()]
        prior = math.exp(child.score) / sum(math.exp(sibling.score) for sibling in child.parent.children)
        visits = len(child.parent.get_subtree_nodes()) - child.parent.is_root()
        return sum(below) / len(below) + weight * prior * math.sqrt(math.log(visits) / len(below))

    for weight in (0.0, math.sqrt(2), 5.0):
        algo = tq.StandardMCTS(samples_per_action=3, exploration_weight=weight)
        state = algo.init_tree()
        for _ in range(12):
            leaf = state.tree.root
            while leaf.children:
                leaf = max(leaf.children, key=lambda child, weight=weight: value(child, weight))
            state = grow(algo, 6, state=state)
            assert [row[:2] for row in shape(state)[-6:]] == [(leaf.expand_idx, action) for action in "aaabbb"]


def test_best_first_takes_the_best_then_the_shallowest_then_the_earliest():
    algo = tq.BestFirstSearchAlgo(num_samples=1)
    state = tree_of(algo, [(-1, "a", 0.1), (0, "a", 0.5), (-1, "a", 0.5), (-1, "a", 0.5), (0, "a", 0.7)])
    for _ in range(4):
        state = algo.step(state, {"a": lambda parent: ("poor", 0.0)})
    assert [row[0] for row in shape(state)[5:]] == [4, 2, 3, 1]


def test_tot_bfs_is_the_papers_in_any_order_and_with_any_limits():
    algo = tq.TreeOfThoughtsBFSAlgo(breadth_limit=3, size_limit=2)
    state = algo.init_tree()
    for width, scores in ((2, [0.1, 0.2]), (4, [0.9, 0.1, 0.8, 0.7]), (6, [0.5] * 6)):
        state, trials = algo.ask_batch(state, width, ["a"])
        for trial, score in reversed(list(zip(trials, scores, strict=True))):
            state = algo.tell(state, trial, ("thought", score))
    assert Counter(node.depth for node in state.tree.get_nodes()) == {0: 1, 1: 2, 2: 4, 3: 6}
    assert {node.parent.score for node in state.tree.get_nodes() if node.depth == 3} == {0.9, 0.8, 0.7}


def test_a_second_ask_takes_free_slots_and_a_full_slot_keeps_its_extra_results():
    algo = tq.StandardMCTS(samples_per_action=1)
    state, first = algo.ask(algo.init_tree(), ["a", "b"])
    state, second = algo.ask(state, ["a", "b"])
    state, extra = algo.ask(state, ["a", "b"])
    assert [first.action, second.action, extra.action] == ["a", "b", "a"]
    state = algo.tell(state, first, ("kept", 0.1))
    assert state.trial_store.finished_trials[extra.trial_id].trial_status == "INVALID"
    state = algo.tell(state, extra, ("extra", 0.9))
    assert algo.get_state_score_pairs(state) == [("kept", 0.1)]
    assert state.trial_store.finished_trials[extra.trial_id].result == tq.Result("extra", 0.9)


@pytest.mark.parametrize("kind", [tq.StandardMCTS, tq.BestFirstSearchAlgo, tq.TreeOfThoughtsBFSAlgo])
def test_a_slot_closes_at_its_second_failure(kind):
    algo = kind()
    state, asked = algo.init_tree(), []
    for _ in range(5):
        state, trial = algo.ask(state, ["dead", "live"])
        asked.append((trial.node_to_expand, trial.action))
        state = algo.fail(state, trial, "down") if trial.action == "dead" else algo.tell(state, trial, ("x", 0.5))
    assert asked == [(-1, "dead"), (-1, "dead"), (-1, "live"), (-1, "live"), (0, "dead")]


@pytest.mark.parametrize("kind", [tq.StandardMCTS, tq.BestFirstSearchAlgo, tq.TreeOfThoughtsBFSAlgo])
def test_a_node_that_always_fails_is_given_up(kind):
    algo = kind()
    state, failures = tree_of(algo, [(-1, "a", 1.0), (-1, "a", 0.1)]), 0
    for _ in range(30):
        state, trial = algo.ask(state, ["a"])
        failures += trial.node_to_expand == 0
        state = algo.fail(state, trial, "too long") if trial.node_to_expand == 0 else algo.tell(state, trial, (9, 0.1))
    assert failures == 2


def test_ucb_follows_its_formula_and_spreads_a_batch():
    algo = tq.MultiArmedBanditUCBAlgo()
    state = tree_of(algo, [(-1, "a", 0.9)] * 8 + [(-1, "b", 0.4)] * 2)
    assert algo.ask(state, ["a", "b"])[1].action == "b"  # 0.4 + 1.52 against 0.9 + 0.76
    assert tq.MultiArmedBanditUCBAlgo(exploration_weight=0.5).ask(state, ["a", "b"])[1].action == "a"
    assert algo.ask(state, ["a", "b", "c"])[1].action == "c"
    assert choices(algo, algo.init_tree(), ["a", "b", "c"], 6) == {f"-1/{action}": 1 / 3 for action in "abc"}
    assert set(choices(algo, state, ["a", "b"], 6)) == {"-1/a", "-1/b"}


@pytest.mark.parametrize(
    "algo", [tq.MultiArmedBanditUCBAlgo(), tq.ABMCTSA(model_selection_strategy="multiarm_bandit_ucb")]
)
def test_ucb_does_not_choose_a_dead_action_for_ever(algo):
    state = algo.init_tree(seed=0)
    for _ in range(40):
        state, trial = algo.ask(state, ["dead", "live"])
        state = algo.fail(state, trial, "down") if trial.action == "dead" else algo.tell(state, trial, ("x", 0.5))
    assert len(state.tree) > 20
