"""What every algorithm promises."""

import copy
import math
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ALGORITHMS, grow, next_choices, shape, tree_of

import treequest as tq

ACTIONS = ["a", "b"]


class Greedy(tq.Algorithm):
    """A user's algorithm: one method."""

    def select(self, search, actions):
        if len(search.tree) < 3 or search.rng.random() < 0.3:
            return -1, actions[0]
        return search.tree.best().expand_idx, actions[-1]


@pytest.fixture(scope="module", params=[*ALGORITHMS.values(), Greedy()], ids=[*ALGORITHMS, "own"])
def algo(request):
    return request.param


class Untouchable:
    def _refuse(self, *_):
        raise AssertionError("a user's state was copied, compared or hashed")

    __eq__ = __hash__ = __copy__ = __deepcopy__ = __reduce_ex__ = __bool__ = _refuse


def picture(state):
    """All that can be read of a state."""
    store = state.trial_store
    nodes = state.tree.get_nodes()
    return (
        shape(state),
        [[child.expand_idx for child in node.children] for node in nodes],
        state.tree.best().expand_idx if len(nodes) > 1 else None,
        [vars(trial) for trial in (*store.running_trials.values(), *store.finished_trials.values())],
        len(store.finished_trials),
    )


MOVES = st.tuples(
    st.sampled_from(["ask", "ask", "tell", "tell", "tell", "fail", "cancel", "add", "rescore", "fork", "pickle"]),
    st.integers(0, 1000),
    st.sampled_from([0.0, 0.25, 0.5, 0.9, 1.0, -math.inf]),
)


@settings(max_examples=25)
@given(moves=st.lists(MOVES, min_size=15, max_size=40))
def test_any_interleaving_keeps_old_states_and_every_result(algo, moves):
    state, told = algo.init_tree(seed=1), {}
    kept = [(state, told, picture(state), next_choices(algo, state))]
    for number, (move, pick, score) in enumerate(moves):
        store = state.trial_store
        ids = [*store.running_trials] * 4 + [*store.finished_trials]
        trial_id = ids[pick % len(ids)] if ids else None
        if move == "fork":
            state, told = kept[pick % len(kept)][:2]
        elif move == "pickle":
            original, state = state, pickle.loads(pickle.dumps(state))
            assert (picture(state), next_choices(algo, state)) == (picture(original), next_choices(algo, original))
        elif move == "add":
            state = algo.add(state, (number, score), pick % len(state.tree) - 1)
        elif move == "rescore" and len(state.tree) > 1:
            state = algo.rescore(state, pick % (len(state.tree) - 1), score)
        elif move in ("ask", "rescore") or trial_id is None:
            state, trials = algo.ask_batch(state, 1 + pick % 6, ACTIONS)
            assert len(trials) == 1 + pick % 6
        elif move == "tell":
            state = algo.tell(state, trial_id, tq.Result(number, score, terminal=pick % 5 == 0))
            if store.finished_trials.get(trial_id) is None or store.finished_trials[trial_id].score is None:
                told = {**told, trial_id: (number, score)}
        else:
            state = algo.fail(state, trial_id, "down") if move == "fail" else algo.cancel(state, trial_id)
        kept.append((state, told, picture(state), next_choices(algo, state)))

    for state, told, seen, choices in kept:
        assert picture(state) == seen
        assert next_choices(algo, state) == choices
        in_tree = {node.trial_id: (node.state, node.evaluations[0]) for node in state.tree.get_nodes()[1:]}
        for trial_id, result in told.items():
            trial = state.trial_store.finished_trials[trial_id]
            assert (trial.result.state, trial.score) == result
            assert trial.trial_status == "INVALID" or in_tree[trial_id] == result


@settings(max_examples=10)
@given(order=st.permutations(range(4)))
def test_the_order_of_tells_does_not_matter(algo, order):
    asked, trials = algo.ask_batch(grow(algo, 4), 4, ACTIONS)

    def answers(places):
        state = asked
        for place in places:
            state = algo.tell(state, trials[place], (f"answer {place}", place / 4))
        return {(node.parent.expand_idx, node.action, node.state, node.score) for node in state.tree.get_nodes()[1:]}

    assert answers(order) == answers(range(4))
    assert len(answers(order)) == 8


def test_threads_continue_one_state_at_once(algo):
    start = grow(algo, 10)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(6) as pool:
            shapes = list(pool.map(lambda seed: shape(grow(algo, 20, state=start, seed=seed)), range(6)))
    finally:
        sys.setswitchinterval(interval)
    assert shapes == [shape(grow(algo, 20, state=start, seed=seed)) for seed in range(6)]
    assert len(start.tree) == 11


def test_users_states_are_never_copied_compared_or_hashed(algo):
    made = []

    def generate(parent):
        assert parent is None or any(parent is state for state in made)
        made.append(Untouchable())
        return made[-1], 0.5

    state = algo.init_tree()
    for _ in range(12):
        state = algo.step(state, {"a": generate})
    assert [id(answer) for answer, _ in tq.top_k(state, algo, 12)] == list(map(id, made))
    assert len(set(state.trial_store.finished_trials.values())) == len(set(state.tree.get_nodes())) - 1


def test_without_a_seed_numpys_global_generator_repeats_a_run(algo):
    def run():
        state = algo.init_tree()
        np.random.seed(5)
        return shape(grow(algo, 30, state=state))

    assert run() == run()


def test_a_seed_gives_the_same_search_in_another_process_and_leaves_numpy_alone():
    program = "from support import *; print([shape(grow(algo, 25)) for algo in ALGORITHMS.values()])"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONHASHSEED": "7"}
    elsewhere = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    np.random.seed(0)
    assert elsewhere.strip() == str([shape(grow(algo, 25)) for algo in ALGORITHMS.values()])
    assert np.random.random() == np.random.RandomState(0).random()


def test_seeds_differ():
    algo = tq.ABMCTSA()
    assert len({str(shape(grow(algo, 20, state=algo.init_tree(seed=seed)))) for seed in range(5)}) == 5


def test_a_terminal_node_counts_but_is_never_expanded_or_descended_into(algo):
    state = algo.add(algo.init_tree(seed=0), tq.Result("final", 1.0, terminal=True))
    state = algo.add(state, ("below", 1.0), parent=0)
    state = grow(algo, 40, state=state)
    assert tq.top_k(state, algo, 1) == [("final", 1.0)]
    assert len(state.tree.get_node(0).get_subtree_nodes()) == 2


def test_with_only_terminal_nodes_the_root_is_expanded(algo):
    state = algo.init_tree(seed=0)
    for _ in range(15):
        state = algo.step(state, {"a": lambda parent: tq.Result("final", 0.7, terminal=True)})
    assert len(state.tree.root.children) == 15


def test_the_actions_may_change_at_any_ask(algo):
    state = grow(algo, 9, ["a", "b"])
    state = grow(algo, 5, ["c"], state)
    state = grow(algo, 80, ["c", "d"], state)
    actions = [row[1] for row in shape(state)]
    assert set(actions[9:14]) == {"c"}
    assert set(actions[14:]) == {"c", "d"}


def test_a_given_answer_can_be_refined(algo):
    states = (grow(algo, 12, state=tree_of(algo, [(-1, "given", 0.99)], seed=seed)) for seed in range(5))
    is_refined = any(state.tree.get_node(0).children for state in states)
    assert is_refined != isinstance(algo, tq.MultiArmedBanditUCBAlgo | tq.BestOfN)


def test_ask_at_starts_the_given_expansion_or_that_of_its_nearest_open_ancestor(algo):
    state = algo.add(grow(algo, 5), tq.Result("final", 0.5, terminal=True), parent=2)
    state, given = algo.ask_at(state, state.tree.get_node(3), "new")
    state, moved = algo.ask_at(state, 5, "a")
    assert (given.node_to_expand, given.action, given.parent_state, moved.node_to_expand) == (3, "new", 3, 2)
    state = algo.tell(algo.tell(state, given, ("x", 0.5)), moved, ("y", 0.5))
    assert shape(grow(algo, 5, state=state))[6:8] == [(3, "new", "x", 0.5), (2, "a", "y", 0.5)]


def test_the_life_of_a_trial(algo):
    state, (told, failed, cancelled) = algo.ask_batch(algo.init_tree(seed=0), 3, ["a", "b", "c"])
    assert (told.trial_status, told.score, told.completed_at, told.parent_state) == ("RUNNING", None, None, None)
    assert datetime.fromisoformat(told.created_at).utcoffset() == timedelta(0)
    with pytest.raises(AttributeError):
        told.score = 1
    state = algo.tell(state, told, tq.Result("first", 0.5, cost=2))
    state = algo.fail(state, failed.trial_id, OSError("down"), cost=3, result="half a reply")
    state = algo.cancel(state, cancelled.trial_id)
    assert not state.trial_store.running_trials
    assert [
        (t.trial_status, t.score, t.cost, t.error, t.result) for t in state.trial_store.finished_trials.values()
    ] == [
        ("COMPLETE", 0.5, 2, None, tq.Result("first", 0.5, 2)),
        ("FAILED", None, 3, "OSError: down", "half a reply"),
        ("CANCELLED", None, 0, None, None),
    ]
    assert algo.tell(state, told, ("second", 0.9)) is state
    assert algo.fail(state, told, "too late") is algo.cancel(state, told) is state

    late = algo.tell(algo.tell(state, failed, ("late", 0.1)), cancelled, ("later", 0.2))
    assert algo.get_state_score_pairs(late) == [("first", 0.5), ("late", 0.1), ("later", 0.2)]
    assert [trial.cost for trial in late.trial_store.finished_trials.values()] == [2, 3, 0]
    assert state.trial_store.finished_trials[failed.trial_id].trial_status == "FAILED"


def test_trial_ids_differ_between_forks(algo):
    state = grow(algo, 3)
    copies = [state, state, pickle.loads(pickle.dumps(state)), copy.deepcopy(state)]
    assert len({algo.ask(fork, ACTIONS)[1].trial_id for fork in copies}) == 4


def test_a_step_whose_generator_raises_changes_nothing(algo):
    state = grow(algo, 6)
    before = picture(state)
    with pytest.raises(ZeroDivisionError):
        algo.step(state, {"a": lambda parent: 1 / 0}, inplace=True)
    assert picture(state) == before
    assert shape(grow(algo, 6, state=state)) == shape(grow(algo, 12))


def test_step_in_place_and_a_root_state(algo):
    state = algo.init_tree()
    before = copy.copy(state)
    state.tree.root.state = "prompt"
    assert algo.step(state, {"a": lambda parent: (parent + " answered", 0.5)}, inplace=True) is state
    assert algo.get_state_score_pairs(state) == [("prompt answered", 0.5)]
    assert (len(before.tree), before.tree.root.state) == (1, None)
    with pytest.raises(AttributeError, match="before the first ask"):
        state.tree.root.state = "another"


def test_a_chain_past_the_recursion_limit_steps_and_pickles(algo):
    depth = 1050
    chain = tree_of(algo, [(node - 1, "a", node / depth) for node in range(depth)])
    state = grow(algo, 2, state=copy.deepcopy(pickle.loads(pickle.dumps(chain))))
    assert len(state.tree.get_node(depth - 1).path()) == depth
    assert len(state.tree.root.get_subtree_nodes()) == depth + 3
    assert "\n" not in repr(state)
