"""A study's page, its export and its summary."""

import json
import re
from itertools import accumulate

import pytest
from vis.chromium import expect, is_inside, rows, selected
from vis.searches import grown

import treequest as tq
from treequest.cli import main

ODD_NAME = "p10 <b>&#=?"


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return tmp_path_factory.mktemp("study") / "study.db"


@pytest.fixture(scope="module")
def study(checkpoint):
    """p1 is solved at once and p2 at its third call; the third stays at 0.25, and p4 fails every time."""

    def scripted(action, *scores):
        left = iter(scores)
        return {action: lambda _: tq.Result(f"scored {(score := next(left))}", score, cost=2)}

    problems = {
        "p1": scripted("large", 1.0),
        "p2": scripted("small", 0.2, 0.5, 1.0),
        ODD_NAME: scripted("small", 0.25, 0.1, 0.1),
        "p4": {"small": lambda _: 1 / 0},
    }
    return tq.search_many(problems, tq.ABMCTSA(), budget_each=3, target=1.0, checkpoint=checkpoint, seed=0)


def page_data(study, folder):
    page = tq.render(study, folder).read_text("utf-8")
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page)[1])["study"]


def test_show_summarises_a_study_and_gives_one_problems_answer(study, checkpoint, tmp_path, capsys):
    assert main(["show", str(checkpoint), "-o", str(tmp_path / "page")]) == 0
    heading = capsys.readouterr().out.splitlines()[0]
    assert heading.startswith("4 problems · target 1 · 2 solved · ")
    assert heading.endswith(f"mean best score 0.75 (of the 3 with one) · {study.calls} calls, 3 failed · cost 14")
    assert main(["show", str(checkpoint), "--problem", ODD_NAME, "--best"]) == 0
    assert capsys.readouterr().out == "scored 0.25"
    for arguments in (["--best"], ["--problem", "p9"], ["-f", "md", "-o", str(tmp_path)]):
        assert main(["show", str(checkpoint), *arguments]) == 1
        assert "'p1', 'p2'" in capsys.readouterr().err


def test_the_curves_follow_the_calls_in_the_order_that_they_ended(study, tmp_path):
    curve = page_data(study, tmp_path)["curve"]
    trials = [trial for result in study.values() for trial in result.state.trial_store.finished_trials.values()]
    scores = [trial.score for trial in sorted(trials, key=lambda trial: trial.completed_at)]
    solved_after = dict(zip(curve["calls"], curve["solved"], strict=True))
    assert solved_after[0] == 0
    assert [solved_after[calls] for calls in range(1, 11)] == list(accumulate(int(score == 1) for score in scores))
    assert (curve["cost"][-1], curve["mean"][0], curve["mean"][-1]) == (14, None, pytest.approx(0.75))


def test_a_studys_export_has_each_problems_result(study, tmp_path):
    problems = json.loads(tq.render(study, tmp_path, format="json").read_bytes())["problems"]
    assert [(row["name"], row["calls"], row["cost"]) for row in problems] == [
        (name, result.calls, result.cost) for name, result in study.items()
    ]
    assert [row["best_score"] for row in problems] == [1, 1, 0.25, None]
    assert "scored 0.5" in tq.render(study, tmp_path, format="md", problem="p2").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.needs("browser")
@pytest.mark.parametrize("is_stored", [False, True])
def test_the_page_has_the_curves_the_shares_and_a_table_that_opens_each_tree(view, study, checkpoint, is_stored):
    page = view(checkpoint if is_stored else study)
    assert page.inner_text("#status").startswith("finished")
    assert page.locator("#by-calls .axis").nth(1).locator("text").all_text_contents() == ["0", "1", "2"]
    assert page.locator("#by-cost .axis").first.locator("text").all_text_contents()[-1] == "14"
    solved = page.get_attribute("#by-cost .curve", "d")
    page.get_by_role("button", name="Mean score").click()
    assert page.get_attribute("#by-cost .curve", "d") != solved
    assert [[cell.replace("\n", "") for cell in row[:5]] for row in rows(page, "#shares")[1:]] == [
        ["small", "990%", "1286%", "150%", "3"],
        ["large", "110%", "214%", "150%", "0"],
    ]

    def names():
        return [row[0] for row in rows(page, "#problems")[1:]]

    page.get_by_role("button", name="Problem").click()
    assert names() == ["p1", "p2", "p4", ODD_NAME]
    page.get_by_role("button", name="Best").click()
    page.get_by_role("button", name="Best").click()
    assert names() == [ODD_NAME, "p1", "p2", "p4"]
    page.reload()
    expect(page.locator("#problems td a")).to_have_text([ODD_NAME, "p1", "p2", "p4"])
    assert "ZeroDivisionError: division by zero" in rows(page, "#problems")[-1][1]
    for query, found in {"unsolved": [ODD_NAME], "large ": ["p1"], "by zero": ["p4"]}.items():
        page.fill("#problem-query", query)
        assert names() == found
    page.fill("#problem-query", "solved")
    assert names() == ["p1", "p2"]
    page.get_by_role("link", name="p2").click()
    expect(page.locator("#state")).to_have_text("scored 1.0")
    page.click("#at0")
    assert page.url.endswith("#problem=p2&node=0&sort=Best")
    page.go_back()
    expect(page.get_by_role("link", name="p2")).to_be_focused()
    page.fill("#problem-query", "")
    page.get_by_role("link", name=ODD_NAME).click()
    page.click("#at2")
    page.reload()
    expect(page.locator("#state")).to_have_text("scored 0.1")
    assert (selected(page), page.inner_text("#problem")) == (2, ODD_NAME)
    page.evaluate("location.hash = 'problem=p9'")
    expect(page.locator("#notices")).to_have_text("There is no problem named “p9” here.")


@pytest.mark.slow
@pytest.mark.needs("browser")
def test_2000_problems_are_listed_a_page_at_a_time(view):
    page = view({f"p{number}": grown((-1, f"answer {number}", number)) for number in range(2000)})
    assert len(rows(page, "#problems")) == 101
    page.locator("#problems tbody tr").last.scroll_into_view_if_needed()
    assert is_inside(page.locator("#problems th").first.bounding_box(), page.locator("#study").bounding_box())
    page.get_by_role("button", name="Best").click()
    page.get_by_role("link", name="p1999").click()
    expect(page.locator("#state")).to_have_text("answer 1999")


@pytest.fixture
def overfitted(tmp_path):
    """Every answer reaches the target, and one of four passes the hidden tests, which lack the last."""
    holdouts = {"crash": tq.Rejected("IndexError"), "right": 1.0, "wrong": 0.0}
    problems = {
        name: tq.Problem(lambda _, name=name: name, lambda _: 1.0, holdout=lambda name: holdouts[name])
        for name in ["lost", *holdouts]
    }
    tq.search_many(problems, budget_each=1, target=1.0, checkpoint=tmp_path / "study.db")
    return tmp_path / "study.db"


def test_the_summary_says_how_many_solved_problems_held(overfitted, capsys):
    assert main(["show", str(overfitted)]) == 0
    assert capsys.readouterr().out.startswith(
        "4 problems · target 1 · 4 solved · 1 solved on the holdout too · mean best score 1 · "
        "mean holdout score 0.5 (of the 2 with one) · 1 rejected by the holdout · the holdout failed on 1"
    )


@pytest.mark.slow
@pytest.mark.needs("browser")
def test_the_holdouts_failures_are_flagged_sorted_together_and_found(view, overfitted):
    page = view(overfitted)
    page.get_by_role("button", name="Holdout").click()
    faults = ["failed", "rejected", "0 · misses the target"]
    assert [row[3] for row in rows(page, "#problems")[1:]] == ["1", "failed\nKeyError: 'lost'", *faults[1:]]
    assert page.locator(".fault").all_inner_texts() == faults
    page.fill("#problem-query", "rejected")
    assert [row[0] for row in rows(page, "#problems")[1:]] == ["crash"]


def test_the_actions_add_up_to_the_study_with_paid_evaluations_starts_and_candidates(tmp_path):
    def evaluate(answer):
        tq.current_call().charge(0.5)
        return float(answer == "right")

    def write(answer):
        return lambda _: tq.current_call().charge(2) or answer

    problems = {
        "by the start": tq.Problem({"good": write("right")}, evaluate, start="right"),
        "by a candidate": tq.Problem({"good": write("right")}, evaluate, start="wrong", candidates=["right"]),
        "by a call": tq.Problem({"good": write("right")}, evaluate, start="wrong"),
        "unsolved": tq.Problem({"bad": write("worse")}, evaluate),
    }
    study = tq.search_many(problems, budget_each=2, target=1.0)
    data = page_data(study, tmp_path)
    assert {it["name"]: it["wins"] for it in data["actions"] if it["wins"]} == {"(the start)": 1, "given": 1, "good": 1}
    for name in ("calls", "cost"):
        assert sum(action[name] for action in data["actions"]) == data["curve"][name][-1] == getattr(study, name)
    assert data["summary"].endswith(f" · {study.calls} calls · cost {study.cost:g}")


def test_a_study_drawn_from_its_result_has_the_figures_of_the_result(tmp_path):
    options = {"target": 0.9, "checkpoint": tmp_path / "study.db"}
    tq.search_many(dict.fromkeys("abc", lambda _: ("no", 0.5)), budget_each=2, **options)
    study = tq.search_many(dict.fromkeys("ab", lambda _: ("no", 0.5)), budget_each=3, **options)
    data = page_data(study, tmp_path)
    assert data["summary"] == "3 problems, 1 from earlier runs · target 0.9 · 0 solved · mean best score 0.5 · 8 calls"
    assert (data["curve"]["calls"][-1], set(data["curve"]["solved"]), data["has_target"]) == (study.calls, {0}, True)
    assert {problem["status"] for problem in data["problems"]} == {"unsolved"}
