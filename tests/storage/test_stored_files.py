"""Files that releases have written open for ever. Never write these again: add one for each new format."""

import math
import pickle
import shutil
from pathlib import Path

import pytest
import stored_classes

import treequest as tq
from treequest.state import Conclusion, Evaluation
from treequest.storage import Follower, load_for_viewing

HERE = Path(__file__).parent
OBJECTS = [("format-1-objects.db", None), ("format-2.db", "objects")]


def check_objects(state):
    *data, plain = [answer for answer, _ in state.tree.get_state_score_pairs()[:5]]
    assert (data, type(plain), plain.text) == (stored_classes.answers()[:-1], stored_classes.Plain, "pickled")
    assert data[1].parent is data[0]
    assert data[2]["pair"][0] is data[2]["pair"][1]
    assert data[3]["lines"] is not data[3]["equal"]


@pytest.mark.parametrize(("name", "problem"), OBJECTS)
def test_every_form_of_a_state_opens_and_outlasts_a_write(name, problem, tmp_path):
    path = shutil.copy(HERE / name, tmp_path)
    state = tq.load(path, allow_pickle=True, problem=problem)
    check_objects(state)
    tq.save(tq.StandardMCTS().add(state, ("more", 1)), path, problem=problem)
    check_objects(tq.load(path, allow_pickle=True, problem=problem))


@pytest.mark.parametrize(("name", "problem"), OBJECTS)
def test_a_viewer_without_the_classes_shows_no_hidden_field(name, problem, monkeypatch):
    monkeypatch.setattr("treequest.storage.classes.lookup", lambda name: None)
    draft = load_for_viewing(HERE / name, problem).tree.get_node(0).state
    assert (repr(draft), draft.api_key) == ("<stand-in for Draft(text='first', parent=None)>", "sk-hidden")


@pytest.mark.parametrize("form", ["checkpoint", "pickle"])
def test_every_entry_of_format_2(form):
    if form == "pickle":
        state = pickle.loads((HERE / "state-format-2.pickle").read_bytes())
    else:
        state = tq.load(HERE / "format-2.db", problem="entries")
    start, _, first, twin, rejected, failed, look, conclusion = state.entries()
    (waiting,) = state.running.values()
    header = state.ledger.header
    assert (header.root_state, header.seed, header.minimize, header.score_range) == ("start", 2, True, (0, 1))
    assert start == Evaluation(-1, 0.5, "start", 1, seconds=2, cost=0.25, feedback="slow", receipts=("r0",))
    assert (first.payload, first.feedback, first.receipts, first.terminal) == ("better", "quick", ("r1",), False)
    assert (twin.duplicate_of, twin.terminal, rejected.score, look.score, look.error) == (
        0,
        True,
        math.inf,
        None,
        "down",
    )
    assert (failed.status, failed.error, failed.is_cost_presumed) == ("FAILED", "timeout", True)
    assert conclusion == Conclusion("budget", None, 11, 0, 0.3, (0.2, 0.4), 0.2, (0.1, 0.3), 0.35, 0.15)
    assert (waiting.status, waiting.payload, waiting.is_unscored) == ("RUNNING", "waiting", True)
    assert (state.score_of(-1), state.cost, state.asked, state.plan) == (0.5, 3.75, 5, ((0, "edit", 1, 0),))


def test_the_runs_of_format_2():
    follower = Follower(HERE / "format-2.db")
    assert follower.refresh() == {"objects", "entries"}
    assert [(run.stop_reason, run.limits) for run in follower.runs] == [("budget", {"budget": 5})]


@pytest.mark.parametrize("form", ["checkpoint", "pickle"])
def test_every_field_that_format_3_adds(form):
    pickled = (HERE / "state-format-3.pickle").read_bytes()
    look, _, answer, failed, ending = (
        pickle.loads(pickled) if form == "pickle" else tq.load(HERE / "format-3.db")
    ).entries()
    assert (look.example, look.example_text) == ("0123456789abcdef", "'a ticket'")
    assert (answer.shown, answer.evaluation_cost, failed.shown, failed.tokens) == ((look.example,), 1, None, 70)
    assert ending[10:] == (True, 0, 0.2, (0.1, 0.3), 30, 1, "e", "h", 2, 4, True)
