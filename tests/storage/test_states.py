"""What a checkpoint can hold, and what opening one may do."""

import enum
import math
import subprocess
import sys
import threading
import types
from collections import Counter, OrderedDict, defaultdict, deque
from dataclasses import dataclass, field, make_dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar
from uuid import UUID

import numpy as np
import pydantic
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import grow, shape

import treequest as tq
from treequest.storage import CheckpointError, UnstorableError, load_for_viewing

A = tq.ABMCTSA()
T = TypeVar("T")


class Colour(enum.StrEnum):
    RED = "red"


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Point(NamedTuple):
    x: int
    y: tuple


@dataclass(frozen=True, slots=True)
class Frozen:
    colour: Colour


@dataclass
class Counted:
    text: str
    parts: list = field(default_factory=list)

    def __post_init__(self):
        self.text += "!"
        self.length = len(self.text)


class Model(pydantic.BaseModel, Generic[T], extra="allow"):
    value: T
    when: date = date(2020, 1, 2)
    _secret: int = 5


def saved(answer, path, **options):
    return tq.save(A.add(A.init_tree(), (answer, 0.5)), path, overwrite=True, **options)


def round_trip(answer, path, **options):
    return tq.load(saved(answer, path, **options), **options).tree.best().state


@pytest.mark.parametrize(
    "answer",
    [
        "nul \0, a lone \ud800, halves \ud83d\ude00 and 😀",
        [math.inf, -0.0, math.nan, 2**70, True, None, 1j, b"\xff", bytearray(2), range(1, 9, 2)],
        {"$": "pickle", "value": ""},
        {1: (2, [3]), (4, 5): {6}, frozenset("a"): ()},
        [Counter("aab"), OrderedDict(b=1, a=2), defaultdict(list, a=[1]), deque([1], 3), types.SimpleNamespace(a=1)],
        [datetime(2020, 1, 2, tzinfo=UTC), timedelta(1, 2, 3), Decimal("0.10"), Fraction(1, 3), UUID(int=1), Path("a")],
        [Colour.RED, Access.READ | Access.WRITE, Access(0), Point(1, (Frozen(Colour.RED),)), {Frozen(Colour.RED): 1}],
        Counted("once", [Counted("inner")]),
        [Model[int](value=1, more=(2,)), Model(value=Model[str](value="deep"))],
        [np.float32(1.5), np.int8(3), np.True_, np.str_("a"), np.float64(2), np.datetime64("2020-01-02")],
        [np.eye(2, dtype=">f4").T, np.zeros((0, 3)), np.array(7), np.array([[1, "a"], [[2], None]], object)],
        np.array([(1, "a")], [("number", int), ("letter", "U1")]),
    ],
    ids=lambda answer: type(answer).__name__,
)
def test_states_come_back_the_same(answer, path):
    back = round_trip(answer, path)
    assert (type(back), ascii(back)) == (type(answer), ascii(answer))


def test_objects_come_back_equal_with_all_their_attributes(path):
    @dataclass
    class Local:
        model: Model

    answer = [Local(Model[int](value=1)), Counted("a"), 10**5000]
    back = round_trip(answer, path)
    assert back == answer
    assert (back[0].model._secret, back[0].model.model_fields_set, back[1].length) == (5, {"value"}, 2)


LEAVES = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=3) | st.binary(max_size=3)
)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(
    st.recursive(
        LEAVES,
        lambda inner: (
            st.lists(inner, max_size=3)
            | inner.map(lambda shared: (shared, [shared]))
            | st.dictionaries(LEAVES | st.just("$"), inner, max_size=3)
        ),
        max_leaves=12,
    )
)
def test_any_plain_data(path, answer):
    assert repr(round_trip([answer], path)) == repr([answer])


def test_a_state_that_lists_its_ancestors_stays_small(path):
    history = []
    for number in range(60):
        history = [*history, Counted(str(number), history)]
    back = round_trip(history, path)
    assert back[-1].parts[0] is back[0]
    assert path.stat().st_size < 200_000


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


def test_what_needs_pickle(path):
    loop = []
    loop.append(loop)
    for answer, cause in [(loop, "contains itself"), ([A], "ABMCTSA"), (nested(310), "nested more than 300")]:
        with pytest.raises(UnstorableError, match=f"{cause}.*allow_pickle=True"):
            saved(answer, path)
    assert round_trip(nested(299), path) == nested(299)
    back = round_trip(loop, path, allow_pickle=True)
    assert back[0] is back
    with pytest.raises(CheckpointError, match="allow_pickle=True"):
        tq.load(path)
    assert load_for_viewing(path).tree.best().state.startswith("[[")
    with pytest.raises(UnstorableError, match="does not pickle"):
        saved(threading.Lock(), path, allow_pickle=True)


def test_opening_imports_nothing_and_a_stand_in_saves_as_the_original(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import dataclasses\nprint('imported')\n@dataclasses.dataclass\nclass Draft:\n    text: str\n"
    )

    def run(program):
        prelude = "import treequest as tq; A = tq.ABMCTSA()\n"
        done = subprocess.run([sys.executable, "-c", prelude + program], cwd=tmp_path, capture_output=True, text=True)
        return done.stdout.split(), done.stderr

    run("import mine; tq.save(A.add(A.init_tree(), (mine.Draft('hello'), 1)), 'a.db')")
    printed, error = run(
        "state = tq.load('a.db'); print(state.tree.best().state.text); tq.save(state, 'b.db'); tq.render('a.db', 'a')\n"
        "tq.search(print, A, budget=2, checkpoint='a.db')"
    )
    assert printed == ["hello"]
    assert "mine:Draft: define or import" in error
    assert run("import mine; print(tq.load('b.db').tree.best().state)")[0] == ["imported", "Draft(text='hello')"]


def test_hidden_fields_stay_hidden_from_a_viewer_that_lacks_their_classes(tmp_path):
    program = """
import dataclasses, threading, pydantic, treequest as tq
@dataclasses.dataclass
class Draft:
    text: object
    note: str = dataclasses.field(default="HIDDEN", repr=False)
    def __post_init__(self):
        self.derived = "HIDDEN"
class Model(pydantic.BaseModel):
    key: str
    note: str = pydantic.Field("HIDDEN", repr=False)
    _private: str = "HIDDEN"
class Plain:
    def __init__(self, value):
        self.value, self._private = value, "HIDDEN"
answers = [Draft("shown"), Model(key="shown"), [Draft("shown"), Plain(1)], Plain({1: Model(key="shown")})]
answers.append(Draft(["shown", threading.Lock()]))
try:
    tq.search(lambda parent: (answers.pop(0), 0.5), budget=5, checkpoint="run.db")
except tq.SearchError:
    pass
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    state = load_for_viewing(tmp_path / "run.db")
    for viewed in (state, load_for_viewing(tq.save(state, tmp_path / "again.db"))):
        texts = [repr(answer) for answer, _ in viewed.tree.get_state_score_pairs()]
        assert [("shown" in text, "HIDDEN" in text) for text in texts] == [(True, False)] * 5
    assert state.tree.get_node(0).state.note == "HIDDEN"


def test_a_stand_in_saves_what_has_been_done_to_it(path, monkeypatch):
    saved([Counted("a"), Model(value=1, more=2)], path)
    with monkeypatch.context() as patch:
        patch.setattr("treequest.storage.classes.lookup", lambda name: None)
        counted, model = answer = tq.load(path).tree.best().state
    counted.text, model.value, model["more"] = "changed", 3, 4
    counted, model = round_trip(answer, path)
    assert (type(counted), counted.text, model) == (Counted, "changed", Model(value=3, more=4))


def test_a_class_that_has_changed(path, monkeypatch):
    module = sys.modules.setdefault("changing", types.ModuleType("changing"))

    def define(*fields):
        module.Draft = make_dataclass("Draft", ["text", *fields])
        module.Draft.__module__ = "changing"

    define()
    saved(module.Draft("hello"), path)
    define(("notes", list, field(default_factory=list)))
    assert tq.load(path).tree.best().state == module.Draft("hello", [])
    define("required")
    with pytest.raises(CheckpointError, match=r"has changed.*required"):
        tq.load(path)
    module.Draft = subprocess.Popen
    assert tq.load(path).tree.best().state == {"text": "hello"}


def test_ask_and_tell_go_on_from_a_file(path):
    algo = tq.StandardMCTS()
    state, trial = algo.ask(grow(algo, 5), ["a", "b"])
    tq.save(state, path)
    loaded = tq.load(path)
    assert dict(loaded.trial_store.running_trials) == {trial.trial_id: trial}
    later, same = (grow(algo, 9, state=algo.tell(s, trial.trial_id, ("x", 1))) for s in (loaded, state))
    assert shape(later) == shape(same) == shape(tq.load(tq.save(later, path)))


def test_saving_never_drops_results_unasked(path):
    early = grow(A, 3)
    tq.save(grow(A, 3, state=early), path)
    for other in (early, grow(A, 5, state=early), grow(A, 9)):
        with pytest.raises(CheckpointError, match="overwrite=True"):
            tq.save(other, path)
    assert len(tq.load(path).tree) == 7
    assert len(tq.load(tq.save(early, path, overwrite=True)).tree) == 4
    tq.save(A.ask(early, ["a"])[0], path)
    with pytest.raises(CheckpointError, match="overwrite=True"):
        tq.save(early, path)


def test_a_missing_file_is_not_made_by_loading(path):
    with pytest.raises(FileNotFoundError, match=r"run\.db"):
        tq.load(path)
    assert not path.exists()


def test_a_stored_file_of_format_1_opens_and_resumes(path):
    path.write_bytes(Path(__file__).with_name("format-1.db").read_bytes())
    state = tq.load(path)
    first, second = (node.state for node in state.tree.get_nodes()[1:])
    assert repr(first) == repr({"text": "é", "pair": (1, 2), "again": (1, 2), "array": np.arange(3, dtype="<i2")})
    assert (second.text, second.feedback) == ("an answer", "fine")
    assert [(t.trial_status, t.cost, t.error) for t in state.trial_store.finished_trials.values()] == [
        ("COMPLETE", 1.5, None),
        ("COMPLETE", 0, None),
        ("FAILED", 2, "down"),
    ]
    import treequest.llm  # noqa: F401 (the class of the second answer)

    options = {"name": "stored", "root_state": "prompt", "checkpoint": path}
    result = tq.search({"a": lambda parent: (parent.text, 1)}, tq.StandardMCTS(), budget=5, **options)
    assert (result.best_state, result.calls) == ("an answer", 5)
    assert shape(tq.load(path))[1:] == shape(result.state)[1:]
    (cut_off,) = (t for t in result.state.trial_store.finished_trials.values() if t.trial_status == "CANCELLED")
    assert result.cost == pytest.approx(3.5 + cut_off.cost)


def test_a_generic_model_that_this_process_has_not_made_yet(path, tmp_path):
    program = """
import sys, typing, pydantic, treequest as tq
class Box(pydantic.BaseModel, typing.Generic[typing.TypeVar("T")]):
    link: pydantic.HttpUrl
def generate(parent):
    return Box[str](link="https://example.org/a"), 0.5
result = tq.search(generate, budget=int(sys.argv[1]), checkpoint="run.db")
assert [state for state, _ in result.state.tree.get_state_score_pairs()] == [generate(None)[0]] * result.calls
"""
    for budget in "12":
        subprocess.run([sys.executable, "-c", program, budget], cwd=tmp_path, check=True)
    assert len(tq.load(path).tree) == 3
