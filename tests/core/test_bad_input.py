"""Bad input gets an error that names it, and nothing is lost."""

import math
import pickle
import types
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from support import ALGORITHMS, grow

import treequest as tq
from treequest.algos.ab_mcts_a.prob_state import BetaPrior, GaussianPrior, PriorConfig
from treequest.algos.ab_mcts_m.algo import ABMCTSMAdvancedConfig

A = tq.ABMCTSA()


@pytest.mark.parametrize("algo", ALGORITHMS.values(), ids=ALGORITHMS)
def test_a_bad_result_leaves_the_trial_open(algo):
    state, trial = algo.ask(algo.init_tree(), ["a"])
    for result, error, message in [
        (("x", "0.5"), TypeError, "'0.5'"),
        (("x", np.str_("0.5")), TypeError, "0.5"),
        (("x", None), TypeError, "None"),
        (("x", 1j), TypeError, "1j"),
        (("x", np.complex128(1)), TypeError, "complex"),
        (("x", np.array([0.1, 0.2])), TypeError, "array"),
        (("x", math.nan), ValueError, "nan"),
        (("x", math.inf), ValueError, "beat every other"),
        (("x", 10**400), ValueError, "inf"),
        ((None, 0.5), ValueError, "None"),
        ((0.5, "x"), TypeError, "'x'"),
        (0.5, TypeError, "pair"),
        ("ab", TypeError, "'ab'"),
        (("x", 0.5, 3), TypeError, "tq.Result"),
        ({"state": "x", "score": 0.5}, TypeError, "dict"),
        (tq.Result("x", 0.5, cost=-1), ValueError, "-1"),
    ]:
        with pytest.raises(error, match=message):
            algo.tell(state, trial.trial_id, result)
    assert list(state.trial_store.running_trials) == [trial.trial_id]
    assert algo.get_state_score_pairs(algo.tell(state, trial.trial_id, ("corrected", 0.5))) == [("corrected", 0.5)]


@pytest.mark.parametrize("caught", [ValueError, RuntimeError])
@pytest.mark.parametrize("score", [1.5, -0.001])
def test_a_score_out_of_range(score, caught):
    with pytest.raises(caught, match=str(score)) as raised:
        A.step(A.init_tree(), {"a": lambda parent: ("paid for", score)})
    assert raised.value.result == ("paid for", score)


@pytest.mark.parametrize(
    ("given", "taken"),
    [
        *[(half, 0.5) for half in (np.float32(0.5), np.float64(0.5), np.array(0.5), Decimal("0.5"), Fraction(1, 2))],
        *[(one, 1.0) for one in (True, np.True_, np.int64(1), 1, 1 + 1e-12)],
        (-1e-10, 0.0),
    ],
)
def test_scores_become_floats(given, taken):
    score = A.add(A.init_tree(), ["x", given]).tree.best().score
    assert (type(score), score) == (float, taken)


def test_a_coroutine():
    async def generate(parent):
        return "x", 0.5

    with pytest.raises(TypeError, match="await") as raised:
        A.step(A.init_tree(), {"a": generate})
    raised.value.result.close()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda state: A.tell(state, "nobody", ("x", 0.5)), ValueError, "nobody"),
        (lambda state: A.fail(state, "nobody", "down"), ValueError, "nobody"),
        (lambda state: A.cancel(state, 7), TypeError, "7"),
        (lambda state: A.tell(state, A.ask(state, ["a"])[1], ("x", 0.5)), ValueError, "state, trial = algo.ask"),
        (lambda state: A.ask_batch(state, 0, ["a"]), ValueError, "batch_size.*0"),
        (lambda state: A.ask_batch(state, 2.5, ["a"]), TypeError, "2.5"),
        (lambda state: A.ask_batch(state, 10**9, ["a"]), ValueError, "at most"),
        (lambda state: A.ask(state, []), ValueError, "empty"),
        (lambda state: A.ask(state, ["a", "b", "a"]), ValueError, "'a' is repeated"),
        (lambda state: A.ask(state, "gpt"), TypeError, r"\['gpt'\]"),
        (lambda state: A.ask(state, [1]), TypeError, "strings"),
        (lambda state: A.ask(A.ask(state, ["a"]), ["a"]), TypeError, "pair"),
        (lambda state: A.step(state, {}), ValueError, "empty"),
        (lambda state: A.step(state, len), TypeError, "by action"),
        (lambda state: A.add(state, ("x", 0.5), parent=3), ValueError, "parent.*3"),
        (lambda state: A.ask_at(state, 3, "a"), ValueError, "node.*3"),
        (lambda state: A.rescore(state, 3, 0.5), ValueError, "node.*3"),
        (lambda state: A.rescore(state, 0, 1.5), ValueError, "1.5"),
        (lambda state: A.rescore(state, 0, "good"), TypeError, "good"),
        (lambda state: A.rescore(state, -1, 0.5), ValueError, "root_state"),
        (lambda state: tq.StandardMCTS().ask(state, ["a"]), ValueError, "made by ABMCTSA"),
        (lambda state: tq.top_k(state, A, 4), RuntimeError, "only 3"),
        (lambda state: tq.top_k(state, A, -1), ValueError, "-1"),
        (lambda state: tq.top_k(A, state, 1), TypeError, "top_k.state, algo"),
        (lambda state: state.tree.get_node(3), IndexError, "3"),
        (lambda state: A.init_tree(seed="one"), TypeError, "seed"),
        (lambda state: A.init_tree().tree.best(), ValueError, "no answer"),
    ],
)
def test_a_bad_call(call, error, message):
    state = grow(A, 3)
    with pytest.raises(error, match=message):
        call(state)
    assert (len(state.tree), len(state.trial_store.running_trials)) == (4, 0)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tq.ABMCTSA("normal"), "'gaussian', 'beta'"),
        (lambda: tq.ABMCTSA(model_selection_strategy="ucb"), "multiarm_bandit_ucb"),
        (lambda: tq.ABMCTSA(reward_average_priors={"a": 7}), "'a'"),
        (lambda: PriorConfig("beta", GaussianPrior()), "BetaPrior"),
        (lambda: BetaPrior(a=0), "a must be above 0"),
        (lambda: tq.ABMCTSM(backend="stan"), "'exact', 'pymc'"),
        (lambda: tq.ABMCTSM(_advanced_config=ABMCTSMAdvancedConfig(prior_sigma_y_sigma=0)), "prior_sigma_y_sigma"),
        (lambda: tq.StandardMCTS(samples_per_action=0), "samples_per_action"),
        (lambda: tq.TreeOfThoughtsBFSAlgo(breadth_limit=0), "breadth_limit"),
    ],
)
def test_a_bad_setting(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("algo", ALGORITHMS.values(), ids=ALGORITHMS)
def test_ignoring_what_tell_returns_is_caught(algo):
    state, trials = algo.ask_batch(algo.init_tree(), 2, ["a"])
    for trial in trials:
        algo.tell(state, trial.trial_id, ("x", 0.5))
    with pytest.raises(RuntimeError, match=r"state = algo.tell\("):
        algo.ask(state, ["a"])
    with pytest.raises(RuntimeError, match=r"state = algo.tell\("):
        tq.top_k(state, algo, 1)


@pytest.mark.parametrize(
    "use", [lambda told: told.tree, pickle.dumps, lambda told: A.ask(told, ["a"]), lambda told: tq.top_k(told, A, 1)]
)
def test_a_fork_whose_tell_was_used_or_is_kept_is_no_mistake(use):
    state, trial = A.ask(A.init_tree(), ["a"])
    use(A.tell(state, trial, ("x", 0.5)))
    assert A.ask(state, ["a"])[1].node_to_expand == -1
    kept = A.tell(state, trial, ("y", 0.5))
    assert A.ask(state, ["a"])[1].node_to_expand == -1
    assert len(kept.tree) == 2


@pytest.mark.parametrize(
    ("kind", "hook"),
    [
        (tq.ABMCTSA, "_get_expand_node_and_action"),
        (tq.ABMCTSA[str], "_select_child"),
        (tq.ABMCTSM, "get_expand_node_and_action"),
        (tq.StandardMCTS, "_uct_score"),
        (tq.TreeOfThoughtsBFSAlgo, "_next_nodes_and_actions"),
        (tq.MultiArmedBanditUCBAlgo, "_select_action"),
    ],
)
def test_a_subclass_that_overrides_a_hook_of_treequests_is_refused(kind, hook):
    mixin = type("Mixin", (), {hook: lambda self: None})
    with pytest.raises(TypeError, match=f"Mine overrides {hook}.*Override select"):
        types.new_class("Mine", (kind,), exec_body=lambda body: body.update({hook: lambda self: None}))
    with pytest.raises(TypeError, match=f"Mixed overrides {hook}"):
        types.new_class("Mixed", (mixin, kind))


def test_a_subclass_that_overrides_what_treequests_step_called_is_warned():
    with pytest.warns(UserWarning, match="Shaped overrides tell, which step does not call") as caught:

        class Shaped(tq.ABMCTSA):
            def tell(self, state, trial_id, result):
                return super().tell(state, trial_id, (result[0], result[1] / 2))

    assert caught[0].filename == __file__


def test_a_subclass_with_its_own_select_may_keep_a_hook_as_its_helper():
    class Moved(tq.ABMCTSA):
        def _get_generation_action(self, actions):
            return actions[-1]

        def select(self, search, actions):
            return super().select(search, actions)[0], self._get_generation_action(actions)

    assert {node.action for node in grow(Moved(), 5).tree.get_nodes()[1:]} == {"b"}


def test_changing_a_trials_parent_state_in_place_is_noticed():
    state, trial = A.ask_at(A.add(A.init_tree(), (["draft"], 0.5)), 0, "a")
    with pytest.warns(RuntimeWarning, match="deepcopy"):
        A.tell(state, trial, (trial.parent_state, 0.7))
