"""The page in real Chromium. The `tab` fixture fails a test on any console error or request."""

import base64
import math
import re

import pytest
from vis.chromium import expect, ids, rows, selected
from vis.searches import HOSTILE, chain, grown, searched, wide

import treequest as tq
from treequest.vis import notebook_html

pytestmark = [pytest.mark.slow, pytest.mark.needs("browser")]

SMALL = grown(
    (-1, "def f():\n    return 1", 0.3, "small"),
    (-1, "an apple", 0.5, "large"),
    (0, "def f():\n    return 2", 0.6, "large"),
    (2, "def f():\n    return 3", 0.9, "large"),
    (0, "a pear", 0.1, "small"),
)


def box(page, node):
    return page.locator(f"#at{node} .card").bounding_box()


def assert_readable(page):
    canvas = page.locator("#canvas").bounding_box()
    for card in page.eval_on_selector_all(".card", "cards => cards.map(card => card.getBoundingClientRect().toJSON())"):
        assert card["height"] >= 20
        assert canvas["x"] <= card["left"] < card["right"] <= canvas["x"] + canvas["width"]
        assert canvas["y"] <= card["top"] < card["bottom"] <= canvas["y"] + canvas["height"]


def test_it_opens_on_the_best_node_with_its_path_marked(view):
    page = view(SMALL)
    assert selected(page) == 3
    assert ids(page, ".node.best") == {-1, 0, 2, 3}
    assert page.inner_text("#state") == "def f():\n    return 3"
    assert sorted(page.locator(".score").all_text_contents()) == ["0.10", "0.30", "0.50", "0.60", "0.90", "root"]
    assert sorted(page.locator(".action").all_text_contents()) == ["large"] * 3 + ["small"] * 2
    assert (page.inner_text("#low"), page.inner_text("#high")) == ("0.10", "0.90")
    assert_readable(page)

    page.get_by_role("button", name="Changes from parent").click()
    assert (page.inner_text("del mark"), page.inner_text("ins mark")) == ("2", "3")

    page.click("[data-tab=ranking]")
    assert page.locator(".row .pill").all_inner_texts() == ["0.90", "0.60", "0.50", "0.30", "0.10"]
    page.locator(".row").nth(2).click()
    assert selected(page) == 1


def test_zoom_pan_fit_orientation_and_the_panel(view):
    page = view(SMALL)
    fitted = box(page, 3)
    page.mouse.move(500, 130)
    page.mouse.down()
    page.mouse.move(460, 160)
    page.mouse.up()
    assert (box(page, 3)["x"], box(page, 3)["y"]) == pytest.approx((fitted["x"] - 40, fitted["y"] + 30), abs=0.1)
    page.click("#zoom-in")
    assert box(page, 3)["width"] == pytest.approx(1.4 * fitted["width"], abs=0.1)
    page.click("#fit")
    assert box(page, 3) == fitted
    assert box(page, 0)["x"] < box(page, 2)["x"]
    page.click("#downwards")
    assert box(page, 0)["x"] == box(page, 2)["x"]
    assert box(page, 0)["y"] < box(page, 2)["y"]

    panel = page.locator("#panel").bounding_box()
    page.mouse.move(panel["x"], 400)
    page.mouse.down()
    page.mouse.move(panel["x"] - 200, 400)
    page.mouse.up()
    assert page.locator("#panel").bounding_box()["width"] == pytest.approx(panel["width"] + 200, abs=5)


def test_collapse_and_expand(view):
    page = view(SMALL)
    page.dblclick("#at0")
    assert ids(page) == {-1, 0, 1}
    assert page.text_content(".fold text").startswith("+3")
    page.click(".fold")
    assert ids(page) == {-1, 0, 1, 2, 3, 4}
    page.get_by_role("button", name="Collapse").click()
    page.click("#best")
    assert selected(page) == 3


def test_search_and_filters(view):
    page = view(SMALL)

    def matching():
        return ids(page, ".node:not(.faded)") - {-1}

    page.fill("#query", "F():")
    assert (matching(), page.inner_text("#found")) == ({0, 2, 3}, "3 found")
    page.press("#query", "Enter")
    assert (selected(page), page.inner_text("#state mark")) == (3, "f():")
    page.fill("#max-score", "0.7")
    assert matching() == {0, 2}
    page.fill("#min-depth", "2")
    assert matching() == {2}
    page.click("#reset")
    page.select_option("#action", "small")
    assert matching() == {0, 4}
    page.fill("#min-score", "0.2")
    assert matching() == {0}
    page.fill("#max-depth", "0")
    assert page.inner_text("#found") == "0 found"


def test_the_keyboard_and_links(view):
    page = view(SMALL, "#node=4")
    visited = [selected(page)]
    for key in ("ArrowUp", "ArrowLeft", "ArrowDown", "ArrowLeft", "ArrowRight", "b", "n"):
        page.keyboard.press(key)
        visited.append(selected(page))
    assert visited == [4, 2, 0, 1, -1, 0, 3, 2]
    assert page.url.endswith("#node=2")
    page.evaluate("location.hash = 'node=1'")
    expect(page.locator("#state")).to_have_text("an apple")


def test_the_timeline_replays_and_the_chart_selects(view):
    page = view(SMALL)
    ring = page.locator(".ring").bounding_box()
    page.fill("#time", "2")
    assert (ids(page), selected(page)) == ({-1, 0, 1}, 1)
    page.click("#play")
    expect(page.locator("#now")).to_have_text("call 5 of 5")
    expect(page.locator("#play")).to_have_text("Replay")
    page.click("#at4")
    page.mouse.click(ring["x"] + 7, ring["y"] + 7)
    assert selected(page) == 3


def test_actions_trials_and_posteriors(view):
    state = searched(40)
    page = view(state)
    assert "43 calls · 4 failed · 1 cancelled · 2 running · cost 76" in page.inner_text("#summary")
    assert re.search(r"posterior_mean\s+0\.\d+", page.inner_text("#content"))
    page.click("[data-tab=actions]")
    for action in ("small", "large"):
        everything = [*state.trial_store.finished_trials.values(), *state.trial_store.running_trials.values()]
        trials = [trial for trial in everything if trial.action == action]
        scores = [trial.score for trial in trials if trial.score is not None]
        failed = sum(trial.trial_status == "FAILED" for trial in trials)
        cells = [cell for row in rows(page, "#content") if row[0] == action for cell in row[1:]][:5]
        expected = [len(trials), failed, 2 * len(scores) + failed, sum(scores) / len(scores), max(scores)]
        assert list(map(float, cells)) == pytest.approx(expected, abs=0.005)
    assert page.inner_text("#trial-count") == "4"
    page.click("[data-tab=trials]")
    assert page.locator("#content h2").all_inner_texts() == ["2 running", "4 failed", "1 cancelled"]
    assert "rate limit on call 39" in page.inner_text("#content")
    assert "half an answer" in page.text_content("#content")
    page.fill("#time", "10")
    assert page.locator("#content h2").all_inner_texts() == ["1 failed"]
    assert "10 calls" in page.inner_text("#summary")


def test_an_answer_that_a_round_no_longer_needed_is_listed(view):
    algo = tq.BestFirstSearchAlgo(num_samples=1)
    state, trials = algo.ask_batch(algo.init_tree(), 3, ["a"])
    for trial in trials:
        state = algo.tell(state, trial, ("spare answer", 0.5))
    page = view(state)
    page.click("[data-tab=trials]")
    assert page.locator("#content h2").all_inner_texts() == ["2 no longer needed"]
    assert "spare answer" in page.text_content("#content")


def test_themes_follow_the_system_the_option_and_the_button(view, tab):
    def is_dark():
        return int(re.search(r"\d+", tab.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) < 128

    tab.emulate_media(color_scheme="dark")
    view(SMALL)
    assert is_dark()
    view(SMALL, theme="light")
    assert not is_dark()
    tab.click("#theme")
    assert is_dark()


def test_a_root_with_700_children_is_readable_and_unfolds(view):
    state = wide(700)
    page = view(state)
    assert_readable(page)
    drawn = ids(page) - {-1}
    ranking = sorted(range(700), key=lambda node: -state.tree.get_node(node).score)
    assert set(ranking[:10]) <= drawn
    assert page.text_content(".fold text").startswith(f"+{700 - len(drawn)}")
    page.click(".fold")
    assert len(ids(page) - {-1}) == len(drawn) + 8
    page.fill("#query", f"answer {ranking[-1]}")
    assert ranking[-1] in ids(page)
    page.click("#reset")
    page.fill("#detail", "100")
    assert len(ids(page)) == 701


def test_a_chain_5000_deep_is_readable_and_unfolds(view):
    state = chain(5000)
    page = view(state)
    assert_readable(page)
    drawn = ids(page)
    assert {0, state.tree.best().expand_idx} <= drawn
    assert len({node // 1000 for node in drawn if node >= 0}) >= 4
    page.locator(".skip").first.click()
    assert len(ids(page)) == len(drawn) + 8


def test_a_deep_best_path_leaves_room_for_its_rivals(view):
    lines = [(node - 1 if node % 100 else -1, "x", node % 100 - node // 100 * 10) for node in range(400)]
    page = view(grown(*lines))
    assert_readable(page)
    assert {0, 99, 100, 199, 200, 299, 300, 399} <= ids(page)


def test_100000_nodes_open(view):
    page = view(grown(*((node // 7 - 1, f"answer {node}", node * 7919 % 100_003) for node in range(100_000))))
    assert "100,000 calls" in page.inner_text("#summary")
    assert_readable(page)
    page.fill("#query", "answer 99999")
    page.press("#query", "Enter")
    expect(page.locator("#found")).to_have_text("1 of 1")
    assert selected(page) == 99_999


@pytest.mark.parametrize(
    "state",
    [
        grown(),
        grown((-1, "one", 0.0)),
        grown((-1, "a", -1.7e308), (0, "b", 1.7e308), root_state="the task"),
        grown((-1, "a", -math.inf), (0, {}, -math.inf), root_state="broken", start_score=-math.inf),
        grown(root_state="the start", start_score=3.0),
    ],
    ids=["empty", "single", "huge scores", "all rejected", "only a start"],
)
def test_every_control_works_on_an_unusual_tree(view, state):
    page = view(state)
    for key in ("d", "ArrowLeft", "ArrowRight", "ArrowDown", "n", "p", "c", "c", "f", "b"):
        page.keyboard.press(key)
    page.eval_on_selector_all("#tools button, #tabs button, #play", "buttons => buttons.forEach(it => it.click())")
    page.click("#chart")
    page.click("#reset")
    assert len(ids(page)) == len(state.tree)
    assert "NaN" not in page.inner_html("#search")


def test_the_roots_state_is_shown_and_compared(view):
    page = view(grown((-1, "4 9 10", 1.0), root_state="4 9 13"))
    page.keyboard.press("d")
    assert page.inner_text("del mark") == "13"
    page.click("#at-1")
    assert page.inner_text("#state") == "4 9 13"


def test_text_stays_text(view):
    algo, everything = tq.ABMCTSA(), " ".join(HOSTILE)
    state = algo.init_tree()
    for text in HOSTILE:
        state = algo.add(state, (text, 0.5), action=text)
    state = algo.add(state, ("half \ud83d", 0.5))
    state, trial = algo.ask(state, [everything])
    page = view(
        algo.fail(state, trial, everything), title=everything, subtitle=everything, annotations={everything: everything}
    )
    for node, text in enumerate([*HOSTILE, "half \\ud83d"]):
        page.click(f"#at{node}")
        assert page.text_content("#state") == text
    assert page.title() == page.text_content("h1") == page.text_content("#subtitle") == everything
    for name, times in (("actions", 2), ("trials", 2), ("about", 2)):
        page.click(f"[data-tab={name}]")
        assert page.text_content("#content").count(everything) == times
    assert page.evaluate("[window.hacked, document.images.length]") == [None, 0]


def test_a_megabyte_of_text_can_be_read_searched_and_compared(view):
    text = "".join(f"line {number} of a long answer\n" for number in range(36_000))
    changed = text.replace("line 30000 of", "line 30000 NEEDLE")
    page = view(grown((-1, text, 0.1), (0, changed, 0.9)))
    page.fill("#query", "needle")
    assert page.inner_text("#state mark") == "NEEDLE"
    page.get_by_role("button", name="Show all").click()
    assert page.text_content("#state") == changed
    page.get_by_role("button", name="Changes from parent").click()
    assert page.inner_text("ins mark") == "NEEDLE"


def test_a_formatters_html_is_shown_with_its_image_and_its_error_as_text(view, tab):
    png = tab.screenshot(clip={"x": 0, "y": 0, "width": 12, "height": 7})

    def formatter(state):
        if state == "bad":
            raise ValueError("<b>no</b>")
        return f'<b>{state}</b><img src="data:image/png;base64,{base64.b64encode(png).decode()}">'

    page = view(grown((-1, "good", 0.9), (-1, "bad", 0.1)), state_formatter=formatter)
    expect(page.locator("#state img")).to_have_js_property("naturalWidth", 12)
    assert (page.inner_text("#state b"), page.text_content("#at0 .label")) == ("good", "good")
    page.click("#at1")
    assert page.inner_text("#state") == "[state_formatter raised ValueError: <b>no</b>]"


def test_a_formatters_html_can_neither_run_nor_load_nor_restyle_the_page(view, tmp_path):
    address = (tmp_path / "elsewhere").as_uri()
    markup = f"""<p onclick="window.hacked=1">words</p><script>window.hacked=1</script>
        <img src="{address}" srcset="{address} 2x" onerror="window.hacked=1"><iframe src="{address}"></iframe>
        <link rel="stylesheet" href="{address}"><meta http-equiv="refresh" content="0;url={address}">
        <svg onload="window.hacked=1"><image href="{address}"/></svg><video poster="{address}"></video>
        <a href="javascript:window.hacked=1">link</a><style>h1, body {{ display: none }}</style>
        <form action="{address}"><input name="key"></form>"""
    page = view(grown((-1, markup, 0.5)), state_formatter=str)
    page.click("#state p")
    page.click("#state a")
    assert page.evaluate("window.hacked") is None
    assert page.is_visible("h1")
    assert page.locator("#state :is([onclick], [onerror], [onload], [href], [src], script, form, input)").count() == 0
    # Chromium remarks on each handler as it parses the text, before the page strips it.
    page.faults[:] = [fault for fault in page.faults if "inline event handler" not in fault]


def test_the_pages_policy_stops_what_the_cleaning_lets_through(view, tab, tmp_path):
    image = tmp_path / "image.png"
    tab.screenshot(path=image)
    page = view(grown((-1, "x", 0.5)), state_formatter=lambda _: f'<p style="background:url({image.as_uri()})">x</p>')
    page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'window.hacked=1'}))")
    page.screenshot()
    assert page.evaluate("window.hacked") is None
    assert any("img-src" in fault and "image.png" in fault for fault in page.faults)
    page.faults.clear()


def test_it_works_in_a_notebooks_sandboxed_frame(tab):
    tab.set_content(notebook_html(SMALL, state_formatter=lambda text: f'<i title="&quot;">{text}</i>'))
    frame = tab.frame_locator("iframe")
    frame.locator("#at1").click()
    frame.locator("#link").click()
    expect(frame.locator("#state i")).to_have_text("an apple")
    assert tab.evaluate("document.querySelector('iframe').contentDocument") is None
