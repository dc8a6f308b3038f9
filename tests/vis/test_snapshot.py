"""How states become text, and what the exports hold."""

import json
from collections import deque, namedtuple
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import numpy as np
import pydantic
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from vis.searches import HOSTILE, grown, improved, searched, thought, wide

import treequest as tq
from treequest.state import Estimate
from treequest.vis import build_snapshot


def shown(state, **options):
    return build_snapshot(grown((-1, state, 0.5)), **options).nodes[1].state_repr


def exported(state, folder, format="json", **options):
    text = tq.render(state, folder, format=format, **options).read_bytes().decode("utf-8")
    return json.loads(text, parse_constant=pytest.fail) if format == "json" else yaml.safe_load(text)


@dataclass
class Answer:
    code: str
    tries: int
    key: str = field(default="secret", repr=False)


class Model(pydantic.BaseModel):
    code: str
    tries: int


class Plain:
    def __init__(self, code, tries):
        self.code, self.tries, self._key = code, tries, "secret"


class Broken:
    def __repr__(self):
        raise KeyError("gone")


@pytest.mark.parametrize("kind", [Answer, Model, Plain, dict, namedtuple("Pair", "code tries")])
def test_records_are_shown_field_by_field_with_their_line_breaks(kind):
    assert shown(kind(code="if a<b:\n    go()", tries=2)) == "code:\n  if a<b:\n      go()\ntries: 2"


@pytest.mark.parametrize(
    ("state", "text"),
    [
        ("two\nlines", "two\nlines"),
        ("half \ud83d", "half \\ud83d"),
        ([1, 2.5, None], "[1, 2.5, None]"),
        (["4 + 8 = 12", {"left": (12, 6)}], "- 4 + 8 = 12\n-\n  left: (12, 6)"),
        ({"empty": {}, "x": np.float32(0.5)}, "empty: {}\nx: 0.5"),
        ({"grid": np.eye(2)}, "grid:\n  array([[1., 0.],\n         [0., 1.]])"),
        (Broken(), "[repr of Broken raised KeyError: 'gone']"),
        ({"ok": 1, "bad": Broken()}, "ok: 1\nbad: [repr of Broken raised KeyError: 'gone']"),
    ],
    ids=range(8),
)
def test_any_state_has_a_text(state, text):
    assert shown(state) == text


def test_an_object_inside_a_state_is_not_opened():
    assert "sk-123" not in shown({"client": Plain("sk-123", 1)})


def test_states_without_an_end_are_cut_and_say_so():
    loop = {"name": "x"}
    loop["self"] = loop
    assert shown(loop) == "name: x\nself: [the dict that contains this]"
    deep = doubling = "leaf."
    for _ in range(5000):
        deep = [deep]
    assert shown(deep).endswith("[nested over 40 deep]")
    for _ in range(39):
        doubling = [doubling, doubling]
    assert shown(doubling).count("[the same list as above]") > 30
    assert len(shown(doubling)) < 10_000
    assert shown(["no word"] * 200_001).endswith("[cut after 200,000 items]")


@pytest.mark.parametrize("holder", [list, tuple, deque])
@pytest.mark.parametrize("is_stored", [False, True])
def test_an_earlier_answer_within_a_state_is_a_link(tmp_path, holder, is_stored):
    states = [{"n": 0, "history": holder()}]
    for number in range(1, 60):
        states.append({"n": number, "history": holder([*states[-1]["history"], states[-1]])})
    search = grown(*((number - 1, state, 0.5) for number, state in enumerate(states[1:])), root_state=states[0])
    if is_stored:
        tq.save(search, tmp_path / "run.db")
    texts = [node.state_repr for node in build_snapshot(tmp_path / "run.db" if is_stored else search).nodes]
    assert texts[3] == "n: 3\nhistory:\n  - [the root]\n  - [answer #0]\n  - [answer #1]"
    assert sum(map(len, texts)) < 40_000


def test_a_text_that_its_user_rewrote_in_a_snapshot_is_not_shown_by_its_fields(tmp_path):
    snapshot = build_snapshot(grown((-1, {"note": "private words"}, 0.5)))
    snapshot.nodes[1].state_repr = "redacted"
    assert all(
        "private words" not in tq.render(snapshot, tmp_path, format=it).read_text("utf-8") for it in ("html", "md")
    )


def test_a_formatter_sees_every_state_but_an_empty_root_and_its_error_is_shown():
    assert [node.state_repr for node in build_snapshot(grown((-1, "a", 1)), str.upper).nodes] == ["ROOT", "A"]
    assert build_snapshot(grown(root_state="task"), str.upper).nodes[0].state_repr == "TASK"
    assert shown("a", state_formatter=lambda _: 1 / 0) == "[state_formatter raised ZeroDivisionError: division by zero]"


@pytest.mark.parametrize("format", ["html", "json"])
def test_what_a_formatter_leaves_out_is_also_left_out_of_answers_that_made_no_node(tmp_path, format):
    algo = tq.BestOfN()
    state, trials = algo.ask_batch(algo.init_tree(), 3, ["a"])
    left = [{"public": "unscored", "private": "hunter2"}, ({"private": "hunter2"}, float("nan")), "a raw reply"]
    for trial, reply in zip(trials, left, strict=True):
        state = algo.fail(state, trial, "no score", result=reply)
    path = tq.render(state, tmp_path, format=format, state_formatter=lambda answer: f"<b>{answer['public']} one</b>")
    text = path.read_text("utf-8")
    assert "hunter2" not in text
    assert ('"unscored one"' if format == "html" else "<b>unscored one</b>") in text
    assert "a raw reply" in text


@pytest.mark.parametrize("format", ["json", "yaml"])
def test_an_export_is_the_search(tmp_path, format):
    state = searched(30)
    data = exported(state, tmp_path, format, annotations={"run": 7})
    nodes = state.tree.get_nodes()
    assert [(row["id"], row["score"], row["depth"], row["trial_id"]) for row in data["nodes"]] == [
        (node.expand_idx, node.score, node.depth, node.trial_id) for node in nodes
    ]
    assert data["edges"] == [
        {"source": node.parent.expand_idx, "target": node.expand_idx, "action": node.action} for node in nodes[1:]
    ]
    assert (data["nodes"][0]["state_repr"], data["nodes"][0]["status"]) == ("ROOT", "ROOT")
    assert 0 < data["nodes"][1]["algo_metrics"]["posterior_mean"] < 1
    assert [trial["trial_status"] for trial in data["trials"][-4:]] == ["FAILED", "CANCELLED", "RUNNING", "RUNNING"]
    assert [data["trials"][9][name] for name in ("error", "cost", "result_repr")] == [
        "rate limit on call 9",
        1.0,
        "half an answer",
    ]
    expected = {"algorithm": "ABMCTSA", "num_nodes": 27, "num_edges": 27, "num_trials": 33, "run": 7}
    assert expected.items() <= data["metadata"].items()


def test_an_export_has_the_users_sign_the_start_the_rejected_and_what_was_returned(tmp_path):
    data = exported(improved(), tmp_path)
    assert exported(improved(), tmp_path, "yaml")["result"] == data["result"]
    assert [(node["score"], node["gain"], node["rejected"]) for node in data["nodes"]] == [
        (10, None, False),
        (9, 1, False),
        (None, None, True),
        (6.5, 3.5, False),
        (7, 2, False),
    ]
    assert [(it["node_id"], it["purpose"], it["score"]) for it in data["evaluations"]] == [
        (-1, "start", 10),
        (2, "look", 11),
        (3, "confirm", 6.8),
    ]
    expected = {"minimize": True, "best_node": 3, "best_score": 7, "gain": 3, "gain_interval": [2.25, 3.75]}
    assert expected.items() <= data["result"].items()


@pytest.mark.parametrize("is_format_1", [False, True])
def test_thoughts_are_exported_with_their_output_and_no_placeholder(tmp_path, is_format_1):
    data = exported(thought(is_format_1), tmp_path)
    assert [node["score"] for node in data["nodes"][1:]] == [0.9, 0.1, 0.85, None, None]
    assert [trial["score"] for trial in data["trials"]] == [0.9, 0.1, 0.85, None, None]
    assert (data["result"]["best_node"], data["result"]["calls"], data["nodes"][1]["created_at"]) == (4, 0, None)


@pytest.mark.parametrize(("version", "search"), [(1, lambda: searched(10)), (2, improved)])
def test_exports_keep_every_field_of_each_format(tmp_path, version, search):
    stored = json.loads((Path(__file__).parent / f"export-{version}.json").read_bytes())
    fresh = exported(search(), tmp_path)
    assert (stored["metadata"]["format_version"], fresh["metadata"]["format_version"]) == (version, 2)
    assert fresh["result"].keys() >= stored.get("result", {}).keys()
    assert fresh["metadata"].keys() >= stored["metadata"].keys()
    for table in stored.keys() - {"metadata", "result"}:
        assert {(name, type(value)) for row in fresh[table] for name, value in row.items()} >= {
            (name, type(value)) for row in stored[table] for name, value in row.items()
        }


def test_a_late_answer_is_listed_when_it_came():
    algo = tq.ABMCTSA()
    state, (slow, quick) = algo.ask_batch(algo.init_tree(), 2, ["a"])
    state = algo.tell(algo.tell(algo.fail(state, slow, "timeout"), quick, ("q", 0.1)), slow, ("s", 0.2))
    assert [(trial.trial_id, trial.score) for trial in build_snapshot(state).trials] == [
        (quick.trial_id, 0.1),
        (slow.trial_id, 0.2),
    ]


def test_the_include_options_leave_things_out(tmp_path):
    state = searched(10)
    assert exported(state, tmp_path, include_fields=["score", "id"])["nodes"][0] == {"id": -1, "score": -1.0}
    assert "algo_metrics" not in exported(state, tmp_path, include_algo_metrics=False)["nodes"][0]
    for format in ("json", "yaml", "html"):
        private = ("line 3", "half an answer", "posterior_mean", "my note")
        everything = tq.render(state, tmp_path, format=format, annotations={"n": "my note"}).read_text("utf-8")
        assert all(text in everything for text in private)
        options = {"annotations": {"n": "my note"}, "include_annotations": False, "include_fields": ["id", "score"]}
        reduced = tq.render(state, tmp_path, format=format, **options).read_text("utf-8")
        assert not any(text in reduced for text in private)


def test_indent_changes_only_the_layout(tmp_path):
    snapshot = build_snapshot(searched(5))
    lines = tq.render(snapshot, tmp_path, format="json").read_text("utf-8").splitlines()
    assert [json.loads(line.rstrip(","))["id"] for line in lines[2:8]] == [-1, 0, 1, 2, 3, 4]
    assert exported(snapshot, tmp_path, indent=4) == exported(snapshot, tmp_path)
    snapshot.nodes[2].annotations = {"100%": {"deep": [1, {"er": None}], "%s": {}}, "n": 1}
    snapshot.nodes[3].annotations = {"100%": "flat", "n": [2]}
    for indent in (0, 2, 4):
        text = tq.render(snapshot, tmp_path, format="json", indent=indent).read_text("utf-8")
        assert text == json.dumps(json.loads(text), indent=indent, ensure_ascii=False) + "\n"
        assert json.loads(text)["nodes"][2]["annotations"] == snapshot.nodes[2].annotations


def test_a_long_export_loses_no_record(tmp_path):
    nodes = exported(wide(3200), tmp_path, indent=2)["nodes"]
    assert [node["state_repr"] for node in nodes[1:]] == [f"answer {number}" for number in range(3200)]


def test_the_start_is_shown_as_the_verdict_measured_it():
    state = improved().extend([Estimate(-1, 10.5), improved().conclusion])
    result = build_snapshot(state).result
    assert (result.start_score, result.best_score, result.gain) == (10, 7, 3)


@pytest.mark.parametrize("format", ["json", "yaml"])
def test_annotations_of_any_kind_become_plain_data(tmp_path, format):
    notes = {"nan": float("nan"), "array": np.arange(2), 3: (np.float32(0.5), date(2025, 1, 2)), "\udc00": {True}}
    metadata = exported(grown(), tmp_path, format, annotations=notes)["metadata"]
    expected = {"nan": "nan", "array": [0, 1], "3": [0.5, "datetime.date(2025, 1, 2)"], "\\udc00": "{True}"}
    assert expected.items() <= metadata.items()
    notes["loop"] = notes
    with pytest.raises(ValueError, match="an annotation contains itself"):
        tq.render(grown(), tmp_path, format=format, annotations=notes)


@pytest.mark.parametrize("format", ["json", "yaml"])
@settings(max_examples=40)
@given(
    text=st.sampled_from([*HOSTILE, '}, {"id": ', "null", "1e3", "!!python/object:x", "a\x85b\u2028c\r\n"])
    | st.text(min_size=1)
)
def test_text_comes_back_from_an_export_unchanged(tmp_path_factory, format, text):
    path = tmp_path_factory.getbasetemp() / "round-trip"
    data = exported(grown((-1, text, 0.5, f"a{text}")), path, format, annotations={"note": text})
    node = data["nodes"][1]
    assert (node["state_repr"], node["action_from_parent"], data["metadata"]["note"]) == (text, f"a{text}", text)
