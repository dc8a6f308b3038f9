"""The demo, the examples and every Python block of the docs, as users run them."""

import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from chat_server import ChatServer, Response

import treequest as tq
from treequest.cli import main
from treequest.demo import tour

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def python(*arguments, folder):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, encoding="utf-8", timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def on_the_model(test):
    return pytest.mark.slow(pytest.mark.needs("model")(test))


def test_the_demo_finds_a_real_tour_and_writes_its_page(tmp_path, capsys):
    assert main(["demo", "--seed", "0", "--output", str(tmp_path / "demo")]) == 0
    km, route = re.search(r"Best answer, ([\d,]+) km: (.*)", capsys.readouterr().out).groups()
    cities = route.split(" > ")
    assert sorted(cities) == sorted(tour.CAPITALS)
    assert int(km.replace(",", "")) == round(tour.length(cities)) < 21_000
    assert tour.KM["London"]["Paris"] == pytest.approx(343, abs=3)
    assert "Amsterdam" in (tmp_path / "demo.html").read_text(encoding="utf-8")


def test_the_demo_on_a_server_that_refuses_says_why_in_a_line(tmp_path, monkeypatch, capsys, caplog):
    with ChatServer(Response("Not\nhere\x1b[2J", status=404)) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "key")
        assert main(["demo", "--model", "nobody", "--budget", "2", "--output", str(tmp_path / "demo")]) == 1
    assert re.fullmatch(r"treequest: .*404: Not here␛.*\n", capsys.readouterr().err)
    assert "Not here" in caplog.text and "\x1b[2J" not in caplog.text


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_tutorial_prints_what_it_shows(tmp_path):
    page = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8").partition("## 7. A real model")[0]
    printed = subprocess.check_output([sys.executable, "-c", "\n".join(BLOCK.findall(page))], cwd=tmp_path, text=True)
    assert printed == "".join(re.findall(r"^```text\n(.*?)^```", page, re.MULTILINE | re.DOTALL))


@on_the_model
@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda page: page.name)
def test_the_python_blocks_of_a_page_run_in_order(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(BLOCK.findall(page.read_text("utf-8"))), encoding="utf-8")
    python("page.py", folder=tmp_path)


@on_the_model
@pytest.mark.parametrize(
    ("command", "page"),
    [
        ([ROOT / "examples/ask_and_tell.py"], "out/ask_and_tell.html"),
        ([ROOT / "examples/one_model.py"], None),
        ([ROOT / "examples/several_models.py", "{model}:0.1:0.4", "{model}:2:8"], None),
        (["-m", "treequest", "demo", "--model", "{model}", "--budget", "8"], "out/demo.html"),
    ],
    ids=["ask and tell", "one model", "several models", "demo"],
)
def test_an_example_on_a_real_model(command, page, tmp_path):
    arguments = [str(part).replace("{model}", os.environ["TREEQUEST_MODEL"]) for part in command]
    assert re.search(r"Best answer.*: \S+", python(*arguments, folder=tmp_path))
    assert page is None or (tmp_path / page).stat().st_size > 50_000


@on_the_model
def test_ten_problems_under_one_limit_are_killed_resume_and_finish(tmp_path):
    program, checkpoint, before = ROOT / "examples/many_problems.py", tmp_path / "out/many.db", []
    assert len(program.read_text(encoding="utf-8").splitlines()) <= 15
    with subprocess.Popen([sys.executable, program], cwd=tmp_path) as process:
        while not before and process.poll() is None:
            time.sleep(0.05)
            with suppress(OSError, ValueError):  # not there yet
                before = [node.trial_id for node in tq.load(checkpoint, problem="garden").tree.get_nodes()[1:]]
        process.kill()
    output = python(program, folder=tmp_path)
    costs = [float(cost) for cost in re.findall(r"^\w+: \S+ after [1-9]\d* calls, \$([\d.]+): ", output, re.MULTILINE)]
    assert "cut off" in output and len(costs) == 10
    assert 0.002 < sum(costs) < 0.0115
    assert tq.load(checkpoint, problem="garden").tree.get_node(0).trial_id == before[0]
