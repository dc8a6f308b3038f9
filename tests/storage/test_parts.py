"""A file, and what is loaded from it, grow with what is new."""

import random
from dataclasses import dataclass
from enum import Enum

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import treequest as tq
from treequest.storage.writer import CheckpointWriter

A = tq.StandardMCTS()
rng = random.Random(0)


class Role(Enum):
    USER = 1


@dataclass
class Message:
    role: Role
    content: str


class Plain:
    def __init__(self, value):
        self.value = value

    def __eq__(self, other):
        return self.value == other.value


def text(length):
    return rng.randbytes(length // 2).hex()


def inserted(old, new):
    at = rng.randrange(len(old))
    return old[:at] + new + old[at:]


def stored(answers, path):
    state = A.init_tree()
    for node, answer in enumerate(answers):
        state = A.add(state, (answer, 0.5), node - 1)
    loaded = tq.load(tq.save(state, path, allow_pickle=True, overwrite=True), allow_pickle=True)
    return [answer for answer, _ in loaded.tree.get_state_score_pairs()]


CODE = "".join(f"def step_{number}(value):\n    return value + {number}  # é😀\n\n" for number in range(4000))

EDITS = {
    "text": (text(200_000), lambda old: inserted(old, "new")),
    "repetitive text": (CODE, lambda old: inserted(old, "new")),
    "appended text": (text(200_000), lambda old: old + "more"),
    "bytes": (rng.randbytes(150_000), lambda old: inserted(old, b"n")),
    "files": ({str(n): text(400) for n in range(500)}, lambda old: old | {rng.choice(list(old)): "new"}),
    "lines": ([text(40) for _ in range(4000)], lambda old: inserted(old, ["new"])),
    "tuple": (tuple(text(100) for _ in range(2000)), lambda old: inserted(old, ("new",))),
    "plain class": (Plain(text(200_000)), lambda old: Plain(inserted(old.value, "new"))),
}


@pytest.mark.parametrize(("first", "edit"), EDITS.values(), ids=EDITS)
def test_an_edit_costs_little_on_disk(first, edit, path, tmp_path):
    answers = [first]
    for _ in range(20):
        answers.append(edit(answers[-1]))
    assert stored(answers, path) == answers
    stored([first], tmp_path / "one.db")
    assert path.stat().st_size < 2 * (tmp_path / "one.db").stat().st_size


def test_loaded_states_share_what_they_have_in_common(path):
    array, answers = np.arange(20_000.0), [{"messages": []}]
    for _ in range(60):
        more = [Message(Role.USER, text(200)) for _ in range(5)]
        answers.append({"messages": answers[-1]["messages"] + more, "array": array.copy()})
    loaded = stored(answers, path)[1:]
    assert [answer["messages"] for answer in loaded] == [answer["messages"] for answer in answers[1:]]
    assert len({id(message) for answer in loaded for message in answer["messages"]}) < 2 * 300
    assert len({id(answer["array"]) for answer in loaded}) == 1
    assert np.array_equal(loaded[0]["array"], array)


def test_pickled_states_share_their_data_too(path):
    answers = [Plain([])]
    for _ in range(60):
        answers.append(Plain([*answers[-1].value, *({"content": text(200)} for _ in range(5))]))
    loaded = stored(answers, path)
    assert loaded == answers
    assert len({id(message) for answer in loaded for message in answer.value}) < 2 * 300


def test_an_answer_is_stored_once_though_it_is_written_before_and_after_its_score(path):
    state, trial = A.ask(A.init_tree(), ["a"])
    answer = text(500_000)
    with CheckpointWriter(path, False) as writer:
        writer.write({"": state.with_running(state.running[trial.trial_id]._replace(payload=answer, is_unscored=True))})
    before = path.stat().st_size
    tq.save(A.tell(state, trial, (answer, 1)), path)
    assert path.stat().st_size == before


def test_overwriting_leaves_no_old_parts(path):
    for _ in range(5):
        stored([text(200_000)], path)
    assert path.stat().st_size < 400_000


def aliases(value, numbers):
    """A value in which each list and dict is numbered by its identity."""
    if isinstance(value, Plain):
        value = value.value
    if isinstance(value, str | int):
        return value
    number = None if isinstance(value, tuple) else numbers.setdefault(id(value), len(numbers))
    return number, [aliases(part, numbers) for part in (value.values() if isinstance(value, dict) else value)]


def twice(value):
    return [value, value] if isinstance(value, str | int) else type(value)(value)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(
    st.recursive(
        st.sampled_from([1, "a" * 700, "b" * 1100, '{"$":"shared"']),
        lambda inner: (
            st.lists(inner, max_size=4)
            | st.dictionaries(st.sampled_from("abc$"), inner)
            | inner.map(lambda value: (value, value))
            | inner.map(lambda value: [value, twice(value), twice(value), twice(value)])
        ),
        max_leaves=6,
    )
)
def test_equal_parts_of_one_state_are_one_object_only_if_they_were(path, value):
    long = [value, *["c" * 70] * 16]
    answers = [[value], [twice(value), value], [value, value]]
    answers += map(Plain, ([long], [long, long], [value, long], [long, value], [long, list(long)]))
    assert [aliases(answer, {}) for answer in stored(answers, path)] == [aliases(answer, {}) for answer in answers]


def test_large_values_nest_as_deep_as_small_ones(path):
    value = []
    for _ in range(299):
        value = [value, "a" * 1000, "b" * 1000, "c" * 1000]
    assert tq.load(tq.save(A.add(A.init_tree(), (value, 1)), path)).tree.best().state == value


def test_equal_parts_of_two_problems_point_to_their_own_nodes(path):
    for name in "ab":
        first = [name]
        state = A.add(A.add(A.init_tree(), (first, 0)), ([[first, "x" * 600, "y" * 600]], 1))
        tq.save(state, path, problem=name)
    follower = tq.storage.Follower(path)
    follower.refresh()
    assert [state.tree.best().state[0][0] for state in follower.states.values()] == [["a"], ["b"]]


def test_a_damaged_part_is_refused_and_not_loaded_as_another_text(path):
    tq.save(A.add(A.init_tree(), ("a" * 2000, 1)), path)
    path.write_bytes(path.read_bytes().replace(b"a" * 100, b"a" * 99 + b"b", 1))
    with pytest.raises(tq.storage.CheckpointError, match="damaged"):
        tq.load(path)
