"""Reading answers on the page, taking them out, and finding one's way, in real Chromium."""

import math
import random
from itertools import count
from pathlib import Path

import pytest
from vis.chromium import expect, ids, is_inside, rows, selected
from vis.searches import grown, improved, searched, thought

import treequest as tq
from treequest.llm.refine import Answer
from treequest.state import Evaluation, Record
from treequest.vis import notebook_html

pytestmark = [pytest.mark.slow, pytest.mark.needs("browser")]

CODE = "\ufeffdef f():\r\n\treturn '</script>🎉'  \r\n\n" + "# a long file\n" * 20_000
LONG = "".join(f"line {number}\n" for number in range(300))


def copies(page, what, text):
    page.get_by_label(f"Copy {what}").click()
    expect(page.get_by_label(f"Copy {what}")).to_have_text("Copied")
    # The browser fills its clipboard in another process.
    return any(page.evaluate("navigator.clipboard.readText()") == text for _ in range(100))


def downloaded(page, what, within=None):
    with page.expect_download() as download:
        (within or page).get_by_label(f"Download {what}").click()
    return download.value.suggested_filename, Path(download.value.path()).read_bytes().decode()


def lines(page):
    """A difference's rows: two numbers, a sign and the text."""
    script = "rows => rows.map(row => [...row.children].map(cell => cell.textContent))"
    return [(*row[:3], "".join(row[3:])) for row in page.eval_on_selector_all(".line", script)]


def test_an_answer_and_each_of_its_fields_and_files_come_out_exactly(view):
    nested = {"tries": 2, "files": {"src/a.py": CODE, "b.txt": "b", "lib/b.txt": "c"}}
    page = view(grown((-1, Answer(CODE, "2 of 3\npass"), 0.9), (-1, nested, 0.5), (-1, " plain \n", 0.1)))
    assert copies(page, "the answer", CODE)
    assert downloaded(page, "the answer") == ("node-0-text.txt", CODE)
    assert copies(page, "feedback", "2 of 3\npass")
    page.click("#at1")
    assert downloaded(page, "files/src/a.py") == ("a.py", CODE)
    assert downloaded(page, "files/lib/b.txt") == ("files-lib-b.txt", "c")
    assert copies(page, "tries", "2")
    page.click("#at2")
    assert copies(page, "the answer", " plain \n")


def test_a_page_of_large_states_is_packed_and_still_gives_exact_text_and_finds_words(view, tmp_path):
    noise = random.Random(0)
    texts = ["".join(noise.choices(LONG.splitlines(True), k=12_000)) + f"énd {number}\r\n" for number in range(60)]
    page = view(grown(*((-1, text, number) for number, text in enumerate(texts))))
    assert next(tmp_path.iterdir()).stat().st_size < sum(map(len, texts)) / 2
    assert copies(page, "the answer", texts[59])
    page.fill("#query", "ÉND 17")
    page.press("#query", "Enter")
    expect(page.locator("#state mark")).to_have_text("énd 17")
    assert downloaded(page, "the answer") == ("node-17.txt", texts[17])


def test_an_earlier_answer_is_a_link_to_its_node(view):
    first = {"idea": "first", "history": []}
    page = view(grown((-1, first, 0.1), (0, {"idea": "[answer #0]", "history": [first]}, 0.9)))
    page.get_by_role("button", name="[answer #0]", exact=True).click()
    assert selected(page) == 0
    assert page.evaluate("document.activeElement.id") == "content"


def test_gains_are_signed_ranked_and_totalled_and_numbers_keep_their_digits(view):
    state = grown((-1, "a", 0.2, "small"), (0, "b", 0.9, "large"), (1, "c", 0.996, "large"), (1, "d", 0.4, "small"))
    page = view(
        tq.AutoSearch().add(state.with_header(tq.AutoSearch().init_tree().ledger.header), tq.Result("e", 0.1, 87_087.5))
    )
    assert page.inner_text("#summary") == "best 0.996 at call 3 · 5 calls · cost 87,088"
    assert page.inner_text(".heading .gain") == "+0.096"
    page.click("[data-tab=ranking]")
    page.get_by_role("button", name="By gain").click()
    assert page.locator(".row .gain").all_inner_texts() == ["+0.7", "+0.096", "−0.5", "", ""]
    page.click("[data-tab=actions]")
    assert rows(page, "#content .table:last-child")[:3] == [
        ["Action", "Mean", "Best", "Edits better"],
        ["small", "0.300", "0.400", "0 of 1"],
        ["large", "0.948", "0.996", "2 of 2"],
    ]


def test_a_difference_has_numbers_signs_hanging_lines_and_a_word_for_line_ends(view):
    call = "        total = " + " + ".join(["a_long_name"] * 12)
    changed = LONG.replace("line 150\n", f"{call}\nnew\n")
    page = view(grown((-1, LONG, 0.1), (0, changed, 0.9), (0, LONG.replace("\n", "\r\n"), 0.2), (0, LONG[:-1], 0.3)))
    page.keyboard.press("d")
    assert lines(page)[2:7] == [
        ("150", "150", " ", "line 149"),
        ("151", "", "−", "line 150"),
        ("", "151", "+", call),
        ("", "152", "+", "new"),
        ("152", "153", " ", "line 151"),
    ]
    wrapped, plain = (page.locator("ins .text").nth(place).bounding_box() for place in (0, 1))
    assert wrapped["height"] > 2 * plain["height"]
    assert wrapped["x"] > plain["x"] + 40
    page.get_by_role("button", name="147 unchanged lines").click()
    assert lines(page)[0] == ("1", "1", " ", "line 0")
    page.click("#at2")
    assert page.inner_text("#state") == "Only the line ends changed: LF to CRLF."
    page.click("#at3")
    assert page.inner_text("#state") == "Only the line ends changed: a line end was removed after the last line."


def test_a_change_in_a_long_line_is_shown_with_a_little_context(view):
    words, letters = "some 🎉 words " * 200, "ACGT" * 600
    pairs = [(f"{words}\n{words}{word} {words}", f"{letters}{word}{letters}") for word in ("old", "new")]
    page = view(grown(*((number - 1, {"words": a, "letters": b}, number) for number, (a, b) in enumerate(pairs))))
    page.keyboard.press("d")
    assert page.locator("ins mark").all_inner_texts() == ["new", "new"]
    assert all(part.bounding_box()["height"] < 600 for part in page.locator(".difference").all())
    for _ in range(2):
        page.locator("ins .more").first.click()
    assert page.locator("ins .text").first.text_content() == f"{words}new {words}"


def test_a_noisy_search_that_keeps_its_start_gives_the_verdict_and_marks_the_leader(view):
    noise, edits = random.Random(0), count()
    problem = tq.Problem(lambda _: f"edit {next(edits)}", lambda _: noise.gauss(0.5, 0.05), start="as it was")
    result = tq.search(problem, tq.ABMCTSA(), budget=30, rescores=3, seed=0)
    leader = result.leader.expand_idx
    assert (result.best_state, leader >= 0) == ("as it was", True)
    page = view(result)
    assert {str(result).splitlines()[1], "Scores are estimates"} <= set(page.inner_text("#findings").splitlines())
    assert page.inner_text(".heading .note") == "Kept, as no answer was confirmed better"
    assert ids(page, ".node:has(.leader)") == {leader}
    page.click(f"#at{leader}")
    assert page.inner_text(".heading .note").startswith("The leader, not returned · Rank ")
    page.click("[data-tab=ranking]")
    scores = list(map(float, page.locator(".row .pill").all_inner_texts()))
    assert scores == sorted(scores, reverse=True) and "best estimate first" in page.inner_text("#content h2")
    assert {tag.inner_text() for tag in page.locator(".tag").all()} == {"★", "leader"}


def test_whatever_a_node_shows_can_be_found_and_a_small_window_cuts_nothing_off(view, tab):
    model = "accounts/fireworks/models/llama-v3p1-70b-instruct"
    state = grown((-1, "a last word", 1234.5), (0, "two\nlines", 98765.4, model), (1, "crash", -math.inf, model))
    looks = [
        Evaluation(0, None, "look", 1.0, error="TimeoutError: no reply"),
        Evaluation(1, 5.0, "holdout", 2.0, feedback="fails on leap years"),
    ]
    failed = Record("failed", 0, model, 3.0, "FAILED", 4.0, cost=1_234_567, error="no")
    tab.set_viewport_size({"width": 1280, "height": 800})
    page = view(state.extend([*looks, failed]))
    gain, collapse = (page.locator(f".heading {part}").bounding_box() for part in (".gain", "button"))
    assert gain["x"] + gain["width"] <= collapse["x"] or gain["y"] + gain["height"] <= collapse["y"]
    page.click("[data-tab=actions]")
    assert "1,234,567" in page.inner_text("#content")
    assert page.eval_on_selector_all(".table", "all => all.every(it => it.scrollWidth <= it.clientWidth)")
    for query, node in {"word ": 0, "two lines": 1, "no reply": 0, "rejected": 2, "leap years": 1}.items():
        page.fill("#query", query)
        page.press("#query", "Enter")
        expect(page.locator("#found")).to_have_text("1 of 1")
        assert selected(page) == node
    expect(page.locator(".evaluation mark")).to_be_visible()


def test_the_start_the_confirmed_gain_evaluations_rejected_answers_and_a_difference_for_each_file(view):
    page = view(improved())
    assert (selected(page), ids(page, ".node.best"), ids(page, ".node.rejected")) == (3, {-1, 0, 1, 3}, {1})
    assert page.inner_text("#summary") == "best 7.00 at call 4 · lower is better · 4 calls · 1 rejected · cost 0.25"
    assert "Gain +3 (95%: +2.25 to +3.75), confirmed" in page.inner_text("#findings")
    assert (page.text_content("#at-1 .score"), page.inner_text("#low"), page.inner_text("#high")) == (
        "10.00",
        "6.50",
        "10.00",
    )
    assert page.locator("#state h3").all_inner_texts() == ["src/tour.py", "src/moves.py"]
    assert page.locator("ins mark").all_inner_texts() == ["fast", "3"]
    assert page.inner_text(".unchanged") == "Unchanged: README"
    assert downloaded(page, "src/tour.py") == ("tour.py", "def tour():\r\n    return fast()\r\n")
    assert page.locator(".evaluation b").all_inner_texts() == ["7.2", "6.8"]
    page.get_by_role("button", name="Changes from parent").click()
    assert page.locator("#state h3").all_inner_texts() == ["src/moves.py"]
    page.click("[data-tab=ranking]")
    assert page.locator(".row .pill").all_inner_texts() == ["6.50", "7.00", "9.00", "10.00", "✗"]
    assert page.locator(".row:has(.tag) .pill").all_inner_texts() == ["7.00"]
    page.click("[data-tab=actions]")
    assert [row[1:] for row in rows(page, "#content") if row[0] == "small"][:2] == [
        ["2", "0", "1"],
        ["9.00", "9.00", "1 of 1"],
    ]


def test_a_search_that_failed_says_so_with_its_error(view):
    with pytest.raises(tq.SearchError) as stopped:
        tq.search(lambda _: 1 / 0, budget=50)
    page = view(stopped.value.result)
    assert page.inner_text("#status").startswith("failed, 20")
    assert "ZeroDivisionError" in page.inner_text("#notices")


def test_a_start_that_nothing_beat_is_the_best(view):
    result = tq.search(tq.Problem(lambda parent: parent + "!", lambda text: -len(text), start="hi"), budget=3)
    page = view(result)
    assert (selected(page), page.inner_text("#state"), page.text_content(".start")) == (-1, "hi", "★ start")
    assert "No answer has beaten the start." in page.inner_text("#findings")
    assert "estimate" not in page.inner_text("body")


@pytest.mark.parametrize("is_format_1", [False, True])
def test_a_tree_of_thoughts_shows_its_output_its_steps_and_their_outcomes(view, is_format_1):
    state = thought(is_format_1)
    page = view(state)
    assert (selected(page), ids(page, ".node:has(.star)")) == (4, {4})
    steps = [state.tree.get_node(node).state for node in (0, 2, 4)]
    assert page.locator("#state .text").all_inner_texts() == steps
    assert copies(page, "the answer", "\n".join(steps))
    assert [ids(page, f".node.{kind}") for kind in ("kept", "dropped", "solution")] == [{0, 2}, {1}, {4}]
    assert page.inner_text("#summary") == "output in 3 steps · 5 thoughts · 2 kept · 1 dropped · 1 solution"
    assert page.inner_text("#high") == "0.90"
    for tab in ("node", "ranking", "actions"):
        page.click(f"[data-tab={tab}]")
        assert not any(word in page.inner_text("body").lower() for word in ("call", "took", "1.9"))


def test_enter_counts_through_the_matches_and_shows_each_and_escape_clears(view):
    page = view(grown(*((-1, f"{LONG}needle {number}", number) for number in range(3)), (-1, "hay", 9)))
    page.fill("#query", "needle")
    for place, node in ((1, 2), (2, 1), (3, 0), (1, 2)):
        page.press("#query", "Enter")
        assert (page.inner_text("#found"), selected(page)) == (f"{place} of 3", node)
        assert is_inside(page.locator("#state mark").bounding_box(), page.locator("#state").bounding_box())
    page.press("#query", "Shift+Enter")
    assert page.inner_text("#found") == "3 of 3"
    page.press("#query", "Escape")
    assert (page.input_value("#query"), page.inner_text("#found"), ids(page, ".faded")) == ("", "", set())
    assert page.evaluate("[document.activeElement.id, getComputedStyle(document.activeElement).outlineStyle]") == [
        "tree",
        "solid",
    ]


def test_the_address_follows_reset_and_an_unknown_node_is_said(view):
    page = view(searched(5), "#node=99")
    assert page.inner_text("#notices") == "This search has no node #99."
    page.click("#at1")
    assert (page.url[-7:], page.inner_text("#notices")) == ("#node=1", "")
    page.click("#reset")
    assert "#" not in page.url
    page.evaluate("location.hash = 'node=two'")
    expect(page.locator("#notices")).to_have_text("This search has no node #two.")


def test_failures_are_grouped_by_error_and_can_be_searched_and_filtered(view):
    algo = tq.ABMCTSA()
    state = algo.add(algo.init_tree(), ("fine", 0.5), action="a")
    for number, action in enumerate("aabab"):
        state, trial = algo.ask(state, [action])
        error = f"timed out after {60 + number}.5 s" if number else "KeyError: 'x'"
        state = algo.fail(state, trial, error, result=f"reply {number}")
    page = view(state)
    page.click("[data-tab=trials]")
    groups = page.locator(".error > summary")
    assert groups.all_inner_texts() == ["4 × timed out after … s", "1 × KeyError: 'x'"]
    page.select_option("#action", "b")
    expect(groups).to_have_text(["2 × timed out after … s"])
    page.click("#reset")
    page.click("[data-tab=node]")
    for query in ("keyerror", "reply 0"):
        page.fill("#query", query)
        page.press("#query", "Enter")
        assert page.inner_text("#found") == "0 found · 1 failure"
        expect(groups).to_have_text(["1 × KeyError: 'x'"])


def test_arrows_scroll_the_text_and_focus_survives_enter(view):
    page = view(grown((-1, LONG, 0.1), (0, LONG + "more", 0.9), (0, "rival", 0.5)))
    page.click("#state")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#state")).not_to_have_js_property("scrollTop", 0)
    assert selected(page) == 1
    page.get_by_role("button", name="Changes from parent").press("Enter")
    assert page.evaluate("document.activeElement.textContent") == "Changes from parent"
    page.locator(".row").last.press("Enter")
    assert selected(page) == 0
    assert page.evaluate("document.activeElement.closest('#content') !== null")
    page.keyboard.press("Escape")
    page.keyboard.press("ArrowRight")
    assert selected(page) == 1


def test_on_a_phone_a_tap_changes_a_panel_that_is_on_the_screen(view, tab):
    tab.set_viewport_size({"width": 390, "height": 760})
    page = view(grown((-1, "first", 0.1), (0, "second", 0.9)))
    page.click("#at0")
    screen = {"y": 0, "height": 760}
    assert page.inner_text("#state") == "first"
    assert all(is_inside(page.locator(part).bounding_box(), screen) for part in ("#at0", "#state"))
    assert page.evaluate("[scrollY, document.documentElement.scrollWidth]") == [0, 390]


def test_long_names_are_cut_where_they_differ(view):
    names = [f"accounts/fireworks/models/llama-v3p1-{size}-instruct-turbo-latest" for size in ("8b", "70b")]
    page = view(grown((-1, "a", 0.1, names[0]), (-1, "b", 0.9, names[1])))
    page.click("[data-tab=ranking]")
    for selector in ("#tree .action", ".aside", "#action option[title]"):
        texts = page.locator(selector).all_text_contents()
        assert sorted(("8b" in text, "70b" in text) for text in texts) == [(False, True), (True, False)]


def test_hebrew_and_arabic_read_from_the_right_around_a_latin_word_and_code_does_not(view):
    texts = ["Python היא שפה טובה", "أنا أحب Python كثيرا", 'print("שלום לכל העולם")']
    page = view(grown(*((-1, text, 0.5) for text in texts)))
    opens_on_the_right = """(box) => {
        const text = document.createTreeWalker(box, NodeFilter.SHOW_TEXT).nextNode();
        const left = (at) => { const range = new Range(); range.setStart(text, at); range.setEnd(text, at + 1);
                               return range.getBoundingClientRect().left; };
        return left(1) > left(text.length - 3);
    }"""
    for node, expected in enumerate([True, True, False]):
        page.click(f"#at{node}")
        assert [page.eval_on_selector(it, opens_on_the_right) for it in ("#state", f"#at{node} .label")] == [
            expected
        ] * 2


def test_in_a_notebook_the_wheel_scrolls_the_host_and_answers_still_come_out(tab):
    tab.set_content(notebook_html(grown((-1, CODE, 0.5))) + '<div style="height: 3000px"></div>')
    frame = tab.frame_locator("iframe")
    assert downloaded(tab, "the answer", frame) == ("node-0.txt", CODE)
    frame.get_by_label("Copy the answer").click()
    expect(frame.get_by_label("Copy the answer")).to_have_text("Copied")
    fitted = frame.locator("#scene").get_attribute("transform")
    tab.mouse.move(300, 300)
    tab.mouse.wheel(0, 100)
    tab.wait_for_function("scrollY > 0")
    assert frame.locator("#scene").get_attribute("transform") == fitted
    tab.keyboard.down("Control")
    tab.mouse.wheel(0, 20)
    expect(frame.locator("#scene")).not_to_have_attribute("transform", fitted)


def test_a_node_lists_the_examples_that_it_wins_and_loses(view):
    def evaluate(answer, example):
        has_passed = example % 4 == 1 if answer == "few" else example % 8 != 1
        return has_passed, f"<b>{answer}</b> on {example}"

    result = tq.search(tq.Problem(lambda _: "most", evaluate, start="few", examples=range(80)), budget=1)
    looks = [{one.example_text for one in result.state.ledger.evaluations[node]} for node in (0, -1)]
    shared = list(map(int, looks[0] & looks[1]))
    wins, losses = sum(one % 4 != 1 for one in shared), sum(one % 8 == 1 for one in shared)
    page = view(result)
    page.click("#at0")
    page.locator("details.evaluation summary").first.click()
    text = page.inner_text("#panel").lower()
    assert f"scored on {len(looks[0])} examples" in text and "0 → 1" in text and "<b>most</b> on" in text
    assert f"wins {wins} of {len(shared)} against the start" in text
    assert f"loses {losses} of {len(shared)} against the start" in text
    assert {str(result).splitlines()[1], "Scores are estimates"} <= set(page.inner_text("#findings").splitlines())
    page.fill("#query", f"most</b> on {max(map(int, looks[0]))}")
    expect(page.locator("#found")).to_have_text("1 found")
    expect(page.locator(".evaluation mark").last).to_be_visible()
