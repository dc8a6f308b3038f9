"""Graphviz's and Mermaid's pictures."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from vis.searches import HOSTILE, chain, grown, improved, searched, thought, wide

import treequest as tq
from treequest.visualization import visualize_tree_graphviz

MERMAID = Path(__file__).parents[2] / "node_modules/mermaid/dist/mermaid.min.js"
needs_dot = pytest.mark.needs("graphviz")


def svg_texts(state, folder, **options):
    root = ElementTree.parse(tq.render(state, folder, format="svg", **options))
    return [each.text.replace("\xa0", " ") for each in root.iter("{http://www.w3.org/2000/svg}text")]


def flowchart(state, folder, **options):
    """A Mermaid picture's labels by node id, and each node's drawn parent."""
    text = tq.render(state, folder, format="mermaid", **options).read_text("utf-8").replace(" root", " n-1")
    labels = {int(node): label for node, label in re.findall(r'^ +n(-?\d+)\["(.*)"\]$', text, re.MULTILINE)}
    edges = re.findall(r"^ +n(-?\d+) -.*? n(\d+)$", text, re.MULTILINE)
    return labels, {int(child): int(parent) for parent, child in edges}


@needs_dot
@pytest.mark.parametrize(
    ("format", "magic"),
    [("pdf", b"%PDF"), ("svg", b"<?xml"), ("png", b"\x89PNG"), ("jpg", b"\xff\xd8"), ("jpeg", b"\xff\xd8")],
)
def test_an_image_touches_no_other_file(tmp_path, format, magic):
    (tmp_path / "keep").write_text("precious")
    path = tq.render(searched(5), tmp_path / "keep", format=format)
    assert path.read_bytes().startswith(magic)
    assert (tmp_path / "keep").read_text() == "precious"
    assert set(tmp_path.iterdir()) == {path, tmp_path / "keep"}


@needs_dot
def test_an_image_has_a_legend_the_best_path_and_scores(tmp_path):
    state = grown((-1, "a", -40), (-1, "b", 7), (0, "c", 1200))
    texts = [text.strip() for text in svg_texts(state, tmp_path, title="My run")]
    assert {"My run", "score  -40", "1200", "7", "path to the best node, #2", "#2 · write · best"} <= set(texts)
    assert "7" not in svg_texts(state, tmp_path, show_scores=False)
    marked = re.findall(r"(\w+) -> (\w+) \[color", visualize_tree_graphviz(state.tree).source)
    assert marked == [("root", "n0"), ("n0", "n2")]


@needs_dot
def test_text_stays_text_in_an_image(tmp_path):
    state = grown(*((-1, text, 0.5, text[:30]) for text in HOSTILE), (-1, "nul\0 \ud83d", 0.1), (-1, "x" * 10**6, 0.1))
    texts = svg_texts(state, tmp_path, max_label_length=60, title=" ".join(HOSTILE))
    assert {*HOSTILE, " ".join(HOSTILE), "nul␀ \\ud83d", "x" * 59 + "…"} <= set(texts)
    assert all(any(text[:30].strip() in each for each in texts if each.startswith("#")) for text in HOSTILE)


@needs_dot
def test_the_longest_labels_and_an_empty_tree_can_be_drawn(tmp_path):
    assert "ROOT" in svg_texts(grown(), tmp_path)
    assert any(len(text) > 900 for text in svg_texts(grown((-1, '"' * 10**5, 0.5)), tmp_path, max_label_length=10**5))


def test_without_dot_the_error_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(FileNotFoundError, match=r"`dot` program is not on PATH.*apt install graphviz"):
        tq.render(grown(), tmp_path, format="pdf")


def test_an_image_of_too_many_nodes_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"10,001 nodes are more than the 10,000.*max_nodes"):
        tq.render(wide(10_000), tmp_path, format="pdf", max_nodes=None)


@needs_dot
def test_visualize_tree_graphviz_returns_a_graph_and_saves_it(tmp_path):
    graph = visualize_tree_graphviz(searched(5).tree, save_path=str(tmp_path / "tree"), title="Five")
    assert "Five" in graph.pipe(format="svg", encoding="utf-8")
    assert [path.name for path in tmp_path.iterdir()] == ["tree.png"]


@needs_dot
def test_an_image_shows_the_start_the_confirmed_gain_and_a_rejected_answer(tmp_path):
    texts = [text.strip() for text in svg_texts(improved(), tmp_path)]
    assert {"START", "rejected", "#3 · large · best", "score  6.50", "10.00"} <= set(texts)
    assert any("Gain +3 (95%: +2.25 to +3.75), confirmed" in text for text in texts)


def test_under_minimize_the_lowest_score_has_the_best_colour_and_a_rejected_answer_none(tmp_path):
    text = tq.render(improved(), tmp_path, format="mermaid").read_text("utf-8")
    fills = dict(re.findall(r"style (\w+) fill:(#\w+)", text))
    assert (fills["root"], fills["n2"], fills["n1"]) == ("#440154", "#fde725", "#d9dde3")


@pytest.mark.parametrize("is_format_1", [False, True])
def test_a_tree_of_thoughts_marks_its_output(tmp_path, is_format_1):
    labels, _ = flowchart(thought(is_format_1), tmp_path)
    assert [labels[node].split("<br/>")[0] for node in (0, 3, 4)] == ["#35;0 · 0.90", "#35;3", "#35;4 · output"]


@pytest.mark.parametrize(
    ("scores", "minimize", "written"),
    [
        ([0.2, 0.996], False, "0.996"),
        ([0.2, 0.9999996, 1.0], False, "1.0000000"),
        ([0.712341, 0.712349], False, "0.71235"),
        ([0.1 + 0.2, 0.3], False, "0.30"),
        ([87087, 12_345_678], False, "12345678"),
        ([1500.5, 0.0123, 0.0121], True, "0.0121"),
        ([0.003, 0.0041], False, "0.0041"),
        ([3e-7, 2.5e-7], True, "2.5e-07"),
    ],
)
def test_the_best_score_has_the_digits_that_tell_it_apart(tmp_path, scores, minimize, written):
    labels, _ = flowchart(grown(*((-1, "x", score) for score in scores), minimize=minimize), tmp_path)
    assert any(f" · {written} · best" in label for label in labels.values())


def test_long_names_stay_apart_and_right_to_left_text_is_marked(tmp_path):
    names = [f"provider/{'long-' * 9}{size}{'-instruct' * 5}" for size in ("8b", "70b")]
    state = grown(*((-1, "Python היא שפת תכנות", 0.5, name) for name in names))
    text = tq.render(state, tmp_path, format="mermaid").read_text("utf-8")
    assert all(size in edge for size, edge in zip(("8b", "70b"), re.findall(r'\|"(.*)"\|', text), strict=True))
    assert "#8295;Python היא שפת תכנות#8297;" in text


def test_labels_show_where_relatives_differ(tmp_path):
    opening = "Certainly! Here is a careful solution to the problem that you have set. "
    answers = [f"{opening}Use a {way} and return it." for way in ("heap", "stack", "queue")]
    twins = [f"{answers[0]} {'Then check it. ' * 9}Expect {number}." for number in (41, 42)]
    state = grown(*((-1, answer, 0.5) for answer in answers), *((0, twin, 0.6) for twin in twins))
    labels, _ = flowchart(state, tmp_path)
    assert all(word in labels[node] for node, word in enumerate(["heap", "stack", "queue", "41", "42"]))


@settings(max_examples=60)
@given(
    nodes=st.lists(st.tuples(st.integers(1, 6), st.floats(allow_nan=False, allow_infinity=False)), min_size=1),
    max_nodes=st.integers(2, 12),
)
def test_max_nodes_keeps_a_connected_tree_that_accounts_for_every_node(tmp_path_factory, nodes, max_nodes):
    state = grown(*((max(-1, index - back), "x", score) for index, (back, score) in enumerate(nodes)))
    labels, parents = flowchart(state, tmp_path_factory.getbasetemp() / "folded", max_nodes=max_nodes)
    assert len(labels) <= max_nodes
    assert state.tree.best().expand_idx in labels
    assert parents.keys() == labels.keys() - {-1}
    skipped = 0
    for node, parent in parents.items():
        ancestors = [-1, *(step.expand_idx for step in state.tree.get_node(node).path()[:-1])]
        assert parent == [each for each in ancestors if each in labels][-1]
        skipped += ancestors[::-1].index(parent)
    folded = sum(int(number) for label in labels.values() for number in re.findall(r"\+(\d+) folded", label))
    assert len(parents) + skipped + folded == len(nodes)


def test_a_best_path_that_fits_is_kept_whole(tmp_path):
    state = grown(*((index - 1, "step", index % 3) for index in range(9)), (8, "best", 9), *[(-1, "rival", 8)] * 30)
    assert flowchart(state, tmp_path, max_nodes=11)[1] == {index: index - 1 for index in range(10)}


def test_a_long_chain_keeps_milestones_from_end_to_end(tmp_path):
    labels, _ = flowchart(chain(2000), tmp_path, max_nodes=20)
    assert {node // 500 for node in labels if node >= 0} == {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("color_map", "fills"),
    [
        (None, ["#440154", "#fde725"]),
        ("Viridis_r", ["#fde725", "#440154"]),
        ("coolwarm", ["#3b4cc0", "#b40426"]),
        (lambda score: "#f00" if score < 0 else "#00ff00", ["#ff0000", "#00ff00"]),
    ],
)
def test_colours_span_the_scores_whatever_their_range(tmp_path, color_map, fills):
    state = grown((-1, "low", -1.7e308), (0, "high", 1.7e308))
    text = tq.render(state, tmp_path, format="md", color_map=color_map).read_text("utf-8")
    assert re.findall(r"style n\d fill:(#\w+)", text) == fills


@pytest.mark.slow
@pytest.mark.needs("browser", "node")
def test_the_real_mermaid_draws_every_text_as_it_is(tab, tmp_path):
    if not MERMAID.exists():
        pytest.skip("needs `npm install`")
    tab.set_content("<!DOCTYPE html>")
    tab.add_script_tag(content=MERMAID.read_text("utf-8"))

    def draw(source):
        return tab.evaluate(
            """async (source) => {
                await mermaid.parse(source);
                document.body.innerHTML = (await mermaid.render("drawn", source)).svg;
                return [...document.querySelectorAll(".nodeLabel, span.edgeLabel")].flatMap(
                    (label) => label.innerText.replaceAll("\\u2060", "").split("\\n"));
            }""",
            source,
        )

    texts = [text[:30].strip() for text in [*HOSTILE, "- 1. a_b_c www.x.org", "1. end", "---", "direction TB"]]
    state = grown(*((-1, text, 0.5, text) for text in texts), (-1, "nul\0\ud83d", 0.1), (-1, "", 0.1, " \n"))
    fenced = tq.render(state, tmp_path, format="md", theme="forest").read_text("utf-8")
    lines = draw(fenced.removeprefix("```mermaid\n").removesuffix("```\n"))
    assert [text for text in texts if lines.count(text) != 2] == []
    assert tab.evaluate("window.hacked") is None
    for large in (grown(), chain(300), searched(300)):
        assert "ROOT" in draw(tq.render(large, tmp_path, format="mermaid").read_text("utf-8"))
    with pytest.raises(Exception, match="Parse error"):
        draw('graph LR\n a["say "hi" ("]')
