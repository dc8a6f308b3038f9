"""The page that `treequest improve` writes, from real commands and a model on a mock server."""

import json
import sys

import pytest
from chat_server import ChatServer
from vis.chromium import expect, rows

from treequest.cli import main

pytestmark = [pytest.mark.slow, pytest.mark.needs("browser")]

KEY = "sk-0123456789abcdefghij"
RUN = f"sh score.sh {KEY}"


@pytest.fixture
def improve(tab, tmp_path, monkeypatch):
    """Runs the command on a project whose latency is the number in value.txt, and opens its page."""
    project, folder = tmp_path / "project", tmp_path / "results"
    project.mkdir()
    (project / "value.txt").write_text("100\n")
    (project / "score.sh").write_text('read value <value.txt; [ "$value" != x ] || exit 3; echo "latency: $value ms"\n')
    monkeypatch.chdir(project)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    def run(*flags):
        job = ["value.txt", "--run", RUN, "--minimize", "latency", "--no-sandbox", "--output", str(folder)]
        assert main(["improve", *job, *flags]) == 0
        tab.allowed.append(folder.as_uri())
        tab.goto((folder / "search.html").as_uri())
        tab.wait_for_selector("body[data-ready]")
        assert KEY not in (folder / "search.html").read_text("utf-8")
        return json.loads((folder / "result.json").read_bytes())

    return run


def test_a_models_run_says_what_it_is_about_what_it_cost_and_why_edits_failed(improve, tab, monkeypatch):
    with ChatServer("value.txt\n```\n90\n```") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        server.script("value.txt\n```\n80\n```", "No idea.", "value.txt\n```\nx\n```")
        result = improve("--model", "scripted", "--prices", "1000", "2000", "--budget", "4", "--goal", "Be <b>quick")
    assert tab.title() == "Improving value.txt"
    assert tab.inner_text("#subtitle").startswith("The score is latency in ms, from `sh score.sh ")
    heading, cost = tab.inner_text("#summary").split(" · cost ")
    assert heading == "best 80 ms at call 1 · lower is better · 4 calls · 1 rejected · 1 failed"
    assert float(cost.removesuffix(" dollars")) == pytest.approx(result["cost"], rel=1e-3) and result["cost"] > 0.1
    assert "Gain +20 ms, confirmed" in tab.inner_text("#findings")
    assert (tab.inner_text("del mark"), tab.inner_text("ins mark")) == ("100", "80")
    tab.click("[data-tab=actions]")
    assert rows(tab, "#content")[1] == ["scripted", "4", "1", "1", cost.split()[0]]
    tab.click("[data-tab=trials]")
    assert "exit code 3" in tab.inner_text(".reason")
    tab.get_by_text("Its reply").click()
    expect(tab.locator(".trial details pre")).to_have_text("No idea.")
    tab.click("[data-tab=about]")
    assert {"value.txt", "Be <b>quick"} <= set(tab.locator("dd").all_inner_texts())


def test_an_agents_cost_is_said_to_be_unknown(improve, tab):
    improve("--agent", f"{sys.executable} -c \"open('value.txt', 'w').write('70')\" {{prompt}}", "--budget", "1")
    assert "What an agent spends is unknown" in tab.inner_text("#subtitle")
    tab.click("[data-tab=actions]")
    assert "cost" not in (tab.inner_text("#summary") + tab.inner_text("#content")).lower()
