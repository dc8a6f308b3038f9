"""Trees, rankings and pickles; and what TreeQuest programs rely on."""

import importlib
import pickle
import re
from functools import partial
from pathlib import Path

import pytest
from support import shape, tree_of

import treequest as tq

A = tq.ABMCTSA()
ROWS = [(-1, "a", 0.5), (-1, "b", 0.9), (0, "b", 0.9), (2, "a", 0.1)]


def test_the_tree():
    state = tree_of(A, ROWS)
    tree = state.tree
    root, first, second, third, fourth = tree.get_nodes()
    assert len(tree) == tree.size == 5
    assert (root.expand_idx, root.score, root.state, root.parent, root.trial_id) == (-1, -1.0, None, None, None)
    assert root.is_root() and not first.is_root()
    assert root is tree.root is first.parent is tree.get_node(-1)
    assert root.children == [first, second]
    assert (fourth.depth, fourth.action, fourth.path()) == (3, "a", [first, third, fourth])
    assert first.get_subtree_nodes() == [first, third, fourth]
    assert tree.best() is second
    assert state.trial_store.finished_trials[third.trial_id].parent_state == 0
    later = A.add(state, ("x", 1.0), first)
    assert later.tree.get_node(0) == first != tree_of(A, ROWS).tree.get_node(0)
    assert first.children == [third]
    assert pickle.loads(pickle.dumps(fourth)).parent.score == 0.9


def test_what_is_read_is_the_readers_own():
    state = tree_of(A, ROWS)
    for read in (state.tree.get_nodes, state.tree.get_state_score_pairs, lambda: state.tree.root.children):
        read().clear()
        assert read()


@pytest.mark.parametrize(
    ("keep", "root_of"),
    [
        (lambda state: state, lambda state: state.tree.root),
        (lambda state: state.tree, lambda tree: tree.root),
        (lambda state: state.tree.get_nodes(), lambda nodes: nodes[0]),
        (lambda state: state.tree.get_node(2), lambda node: node.parent),
    ],
    ids=["state", "tree", "list", "node"],
)
def test_whatever_is_kept_of_a_listed_tree_stays_as_it_was(keep, root_of):
    state = A.init_tree()
    for number in range(12):
        state = A.add(state, (number, 0.5))
        state.tree.get_nodes()
        if number == 3:
            kept = keep(state)
        elif number > 3:
            state = A.rescore(state, 0, 1.0)
    assert [child.score for child in root_of(kept).children] == [0.5] * 4


def test_listed_nodes_are_the_ones_that_the_tree_links():
    state = A.init_tree()
    for number in range(20):
        state = A.add(state, (number, number / 20), number - 1)
        best = state.tree.best()
        nodes = state.tree.get_nodes()
        assert nodes[-1] is best is nodes[-2].children[0]
        assert [node.state for node in nodes] == [None, *range(number + 1)]


def test_top_k_gives_the_earliest_of_equals_or_follows_a_ranking():
    state = tree_of(A, ROWS)
    assert tq.top_k(state, A, k=1) == [(1, 0.9)]
    assert tq.top_k(state, A, k=3) == [(1, 0.9), (2, 0.9), (0, 0.5)]
    assert tq.top_k(state, A, 2, ranking_fn=lambda pairs: pairs[::-1]) == [(3, 0.1), (2, 0.9)]


def by_name_first(llm_name, parent_state=None):
    return (llm_name, parent_state), 0.5


def by_parent_first(parent, llm_name):
    return (llm_name, parent), 0.5


@pytest.mark.parametrize(
    "generate",
    [
        partial(by_name_first, llm_name="m"),
        partial(by_name_first, "m"),
        partial(by_parent_first, llm_name="m"),
        partial(partial(lambda x, llm_name, y, node: by_parent_first(node, llm_name), 1, llm_name="m"), y=2),
        partial(lambda *args, **options: by_parent_first(*args, **options), llm_name="m"),
        lambda anything, /: by_parent_first(anything, "m"),
    ],
)
def test_how_the_parent_is_passed(generate):
    assert A.step(A.init_tree(root_state="root"), {"a": generate}).tree.best().state == ("m", "root")


def test_a_generator_that_raises_type_error_is_called_once():
    calls = []

    def generate(llm_name, parent_state):
        calls.append(parent_state)
        raise TypeError("inside")

    with pytest.raises(TypeError, match="inside"):
        A.step(A.init_tree(), {"a": partial(generate, llm_name="m")})
    assert calls == [None]


def test_the_import_paths_that_the_docs_list_work():
    page = (Path(__file__).parents[2] / "docs/moving-from-treequest.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(treequest[\w.]*)` \| (.*) \|$", page, re.MULTILINE)
    assert len(rows) == 16
    for module, names in rows:
        assert set(re.findall(r"`(\w+)`", names)) <= set(dir(importlib.import_module(module)))


def test_types_take_the_users_state_type():
    from treequest.types import GenerateFnType

    assert GenerateFnType[str] != GenerateFnType[int]
    assert tq.ABMCTSM[str]().init_tree().algorithm == "ABMCTSM"


def test_a_stored_pickle_of_format_1_opens_and_goes_on():
    state = pickle.loads(Path(__file__).with_name("state-format-1.pickle").read_bytes())
    assert shape(state) == [(-1, "a", "first", 0.25), (-1, "a", "second", 0.75)]
    assert [t.trial_status for t in state.trial_store.finished_trials.values()] == ["COMPLETE", "COMPLETE", "FAILED"]
    (running,) = state.trial_store.running_trials
    assert tq.StandardMCTS().tell(state, running, ("third", 1.0)).tree.best().parent.state == "second"


def test_a_pickle_from_a_later_release_says_so():
    restore, (_, *parts) = A.init_tree().__reduce__()
    with pytest.raises(ValueError, match="upgrade"):
        restore(99, *parts)
