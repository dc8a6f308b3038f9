"""A generator may do what it likes to its parent."""

import copy
import itertools
import pickle
import random
import threading
from collections import Counter, OrderedDict, defaultdict, deque
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import grow

import treequest as tq
from treequest.state.private_copy import copy_of

CHAIN = tq.BestFirstSearchAlgo(num_samples=1)


@dataclass
class Draft:
    notes: list = field(default_factory=list)
    parent: object = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class Frozen:
    notes: object


class Pair(NamedTuple):
    notes: list


class Model(pydantic.BaseModel, extra="allow"):
    notes: list
    _private: list = [1]


class Plain:
    def __init__(self, notes, parent=None):
        self.notes, self.parent = notes, parent


class Compared(Plain):
    def __eq__(self, other):
        return vars(self) == vars(other)


class Notes(list):
    pass


class ReadOnly(dict):
    __setitem__ = None


def in_step(state, generate):
    return CHAIN.step(state, {"a": lambda parent: (generate(parent), 0.5)})


def elsewhere(state, generate):
    """The same, with all that an executor pickles."""
    loan = copy_of(state, state.size - 1)
    there = pickle.loads(pickle.dumps(loan))
    answer = loan.unpack(pickle.loads(pickle.dumps(there.pack(generate(there.open())))))
    return CHAIN.add(state, (answer, 0.5), state.size - 1)


@pytest.fixture(params=[in_step, elsewhere])
def step(request):
    return request.param


def beginning(answer):
    return in_step(CHAIN.init_tree(), lambda parent: answer)


def answers(state):
    return [answer for answer, _ in state.tree.get_state_score_pairs()]


@pytest.mark.parametrize(
    ("answer", "change"),
    [
        ({"notes": [1]}, lambda parent: parent.copy()["notes"].append(2)),
        (Draft([1]), lambda parent: replace(parent).notes.append(2)),
        (Draft([1]), lambda parent: setattr(parent, "notes", None)),
        (Frozen([1]), lambda parent: parent.notes.append(2)),
        ((1, Pair([{2}])), lambda parent: parent[1].notes[0].add(3)),
        (Model(notes=[1]), lambda parent: parent.model_copy().notes.append(2)),
        (Model(notes=[], more=[1]), lambda parent: (parent.more.append(2), parent._private.append(2))),
        (Model(notes=[]), lambda parent: setattr(parent, "more", 1)),
        (Plain([1]), lambda parent: parent.notes.append(2)),
        (Compared([1]), lambda parent: parent.notes.append(2)),
        (SimpleNamespace(notes=[1]), lambda parent: parent.notes.append(2)),
        ([Notes([[1]]), bytearray(2)], lambda parent: (parent[0][0].append(2), parent[1].append(2))),
        ([deque([[1]], 2), Counter("a")], lambda parent: (parent[0][0].append(2), parent[1].update("b"))),
        ([OrderedDict(a=[1], b=2)], lambda parent: parent[0].move_to_end("a")),
        ([defaultdict(list, a=[1])], lambda parent: (parent[0]["a"].append(2), parent[0]["b"])),
        ([np.zeros(3), np.array([[1], None], object)], lambda parent: (parent[0].fill(1), parent[1][0].append(2))),
    ],
)
def test_the_stored_answer_stays_and_the_new_one_has_the_change(answer, change, step):
    before, expected = copy.deepcopy(answer), copy.deepcopy(answer)
    change(expected)

    def text(value):
        return repr(vars(value) if isinstance(value, Plain) else [value, getattr(value, "_private", None)])

    first, second = answers(step(beginning(answer), lambda parent: (change(parent), parent)[1]))
    assert (text(first), text(second)) == (text(before), text(expected))


def test_what_is_shared_and_what_is_read_only():
    answer = {
        "lock": threading.Lock(),
        "client": Plain(threading.Lock()),
        "function": grow,
        "sentinel": object(),
        "frozen": Frozen((1, "a")),
        "view": {1: 2}.keys(),
        "fixed": ReadOnly(a=[1]),
        "large": np.zeros(1 << 18),
    }

    def generate(parent):
        assert all(parent[key] is answer[key] for key in ("lock", "client", "function", "sentinel", "frozen", "view"))
        assert (type(parent["fixed"]), parent["fixed"]) == (ReadOnly, {"a": [1]})
        assert np.shares_memory(parent["large"], answer["large"])
        with pytest.raises(ValueError, match="read-only"):
            parent["large"][0] = 1
        return parent

    assert answers(in_step(beginning(answer), generate))[1]["large"] is answer["large"]
    assert answer["large"].flags.writeable


def test_what_is_unchanged_is_held_once(step):
    def generate(parent):
        parent["messages"].append({"content": "new"})
        parent["files"]["b"] = "edited"
        return parent

    start = {"messages": [{"content": "x" * 99}], "files": {"a": "y" * 99, "b": "z"}, "weights": np.ones(3)}
    first, second = answers(step(beginning(start), generate))
    assert second["messages"][0] is first["messages"][0]
    assert second["files"]["a"] is first["files"]["a"]
    assert second["weights"] is first["weights"]


@pytest.mark.parametrize(
    ("start", "generate"),
    [
        (Draft(), lambda parent: Draft([1], parent)),
        (Draft(), lambda parent: replace(parent, notes=[1], parent=parent)),
        (Plain([]), lambda parent: Plain([1], parent)),
        (SimpleNamespace(notes=[], parent=None), lambda parent: SimpleNamespace(notes=[1], parent=parent)),
    ],
)
def test_an_answer_points_to_its_stored_parent(start, generate, step):
    state = beginning(start)
    for _ in range(4):
        state = step(state, generate)
    chain = answers(state)
    assert all(later.parent is earlier for earlier, later in itertools.pairwise(chain))
    assert start.notes == []


@dataclass
class Expr:
    value: float
    inner: object = None

    def total(self):
        return self.value + (self.inner.total() if self.inner else 0)


class PlainExpr:
    __init__, total = Expr.__init__, Expr.total


@pytest.mark.parametrize("cls", [Expr, PlainExpr])
@pytest.mark.parametrize("wraps", [True, False])
def test_the_stored_answer_is_the_one_that_was_scored(cls, wraps):
    def generate(parent):
        parent = parent or cls(0)
        parent.value += 10
        answer = cls(1, parent) if wraps else parent
        return answer, answer.total()

    nodes = tq.search(generate, budget=20, seed=0).state.tree.get_nodes()[1:]
    assert max(node.depth for node in nodes) > 1
    assert [node.state.total() for node in nodes] == [node.score for node in nodes]


def test_earlier_answers_that_the_parent_points_to_are_copied_too(step):
    def generate(parent):
        parent.inner.value += 10
        return Expr(1, parent)

    state = step(step(beginning(Expr(1)), lambda parent: Expr(1, parent)), generate)
    assert [answer.total() for answer in answers(state)] == [1, 2, 13]


def test_plain_objects_that_are_keys_are_copied_with_the_rest(step):
    def generate(parent):
        (corner,) = parent.notes
        assert corner in parent.parent["seen"]
        parent.parent["distance"][corner] += 1
        return parent

    corner = Plain([])
    first, second = answers(step(beginning(Plain([corner], {"distance": {corner: 1}, "seen": {corner}})), generate))
    assert [one.parent["distance"][one.notes[0]] for one in (first, second)] == [1, 2]


def test_a_plain_answer_that_holds_a_lock_is_copied_but_for_the_lock():
    first, second = answers(in_step(beginning(Plain([], threading.Lock())), lambda one: one.notes.append(1) or one))
    assert (first.notes, second.notes, first.parent is second.parent) == ([], [1], True)


def test_a_parent_that_became_the_answers_data_keeps_its_changes(step):
    def generate(parent):
        notes = parent if isinstance(parent, list) else parent.notes
        notes += [1] * (notes is not parent or len(notes) > 0)
        return Draft(notes)

    assert answers(step(beginning([0]), generate)) == [[0], Draft([0, 1])]
    assert answers(step(step(beginning([]), generate), generate)) == [[], Draft([]), Draft([1])]


def test_a_plain_parent_that_another_process_changes_comes_back_changed():
    def generate(parent):
        parent.notes.append(2)
        return parent

    assert [answer.notes for answer in answers(elsewhere(beginning(Plain([1])), generate))] == [[1], [1, 2]]


@pytest.mark.parametrize("cls", [Draft, Plain])
def test_a_chain_of_any_depth_crosses_to_another_process(cls):
    state = beginning(cls([0]))
    for number in range(1, 5000):
        state = CHAIN.add(state, (cls([number], state.ledger.record[number - 1].payload), 0.5), number - 1)

    def generate(parent):
        depth, ancestor = 0, parent
        while ancestor is not None:
            depth, ancestor = depth + 1, ancestor.parent
        return cls([depth], parent)

    *_, parent, answer = answers(elsewhere(state, generate))
    assert (answer.notes, answer.parent is parent) == ([5000], True)


def test_deep_and_circular_parents_are_copied():
    deep = innermost = []
    for _ in range(5000):
        deep = ([deep],)
    circle = Draft()
    circle.notes.append(Frozen(circle))

    def generate(parent):
        value, draft = parent
        assert (draft is not circle, draft.notes[0].notes is draft) == (True, True)
        while value:
            value = value[0]
        value.append(1)
        return "done"

    in_step(beginning([deep, circle]), generate)
    assert innermost == []


@settings(max_examples=60)
@given(
    st.recursive(
        st.integers(0, 3),
        lambda inner: (
            st.lists(inner, max_size=3)
            | st.dictionaries(st.sampled_from("ab"), inner)
            | inner.map(lambda shared: (shared, [shared]))
        ),
        max_leaves=10,
    ),
    st.integers(0, 99),
    st.sampled_from([in_step, elsewhere]),
)
def test_any_change_ends_as_it_would_in_a_deep_copy(data, seed, step):
    def change(value, rng=None):
        rng = rng or random.Random(seed)
        for part in list(value.values() if isinstance(value, dict) else () if isinstance(value, int) else value):
            change(part, rng)
        if isinstance(value, list | dict) and rng.random() < 0.3:
            value.append(9) if isinstance(value, list) else value.pop("a", None)
        return value

    before = copy.deepcopy([data])
    assert answers(step(beginning([data]), change)) == [before, change(copy.deepcopy(before))]
