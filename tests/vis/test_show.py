"""`treequest show`, and following a running search."""

import json
import os
import queue
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from vis.chromium import expect
from vis.searches import grown, searched

import treequest as tq
from treequest.cli import main


@dataclass
class Answer:
    code: str


def saved(state, path):
    tq.save(state, path)
    return str(path)


@contextmanager
def watching(checkpoint):
    command = [sys.executable, "-m", "treequest", "show", str(checkpoint), "--watch", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.terminate()


def fetch(address, path):
    connection = HTTPConnection(urlsplit(address).netloc, timeout=20)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


def test_it_prints_a_summary_and_writes_the_page_beside_the_checkpoint(tmp_path, capsys):
    algo = tq.ABMCTSA()
    state = algo.add(algo.init_tree(), tq.Result("draft", 0.25, cost=1.5), action="small")
    state = algo.add(state, tq.Result("if a<b:\n    go()", 0.75, cost=2), parent=0, action="small")
    state, (failed, _) = algo.ask_batch(state, 2, ["large"])
    checkpoint = saved(algo.fail(state, failed, TimeoutError("60 s"), cost=0.5), tmp_path / "run.db")
    assert main(["show", checkpoint]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "ABMCTSA · 2 nodes · 1 failed · 1 running · cost 4",
        "",
        "action  calls  failed  mean  best  cost",
        "small       2       0   0.5  0.75   3.5",
        "large       1       1     -     -   0.5",
        "",
        "Most frequent error (1 of 1): TimeoutError: 60 s",
        "",
        "Best: 0.75, node #1 at depth 2",
        "  if a<b:",
        "      go()",
        "",
        f"Wrote {tmp_path / 'run.html'}",
    ]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["run.db", "run.html"]


@pytest.mark.parametrize(
    ("arguments", "written"),
    [(["--format", "JSON"], "run.json"), (["--output", "a/b.json"], "a/b.json"), (["-f", "json", "-o", "c"], "c.json")],
)
def test_the_format_comes_from_the_option_or_the_suffix(tmp_path, monkeypatch, arguments, written):
    monkeypatch.chdir(tmp_path)
    assert main(["show", saved(searched(5), "run.db"), *arguments]) == 0
    assert json.loads((tmp_path / written).read_bytes())["metadata"]["num_nodes"] == 5


def test_it_needs_neither_the_users_classes_nor_a_unicode_terminal_and_prints_no_escape_code(tmp_path):
    checkpoint = saved(grown((-1, Answer("🎉 \x1b[2J"), 0.5)), tmp_path / "run.db")
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    printed = subprocess.check_output([sys.executable, "-m", "treequest", "show", checkpoint], env=environment)
    assert b"code: \\U0001f389 \\u241b[2J" in printed


def test_a_picture_never_replaces_its_checkpoint(tmp_path, capsys):
    checkpoint = saved(searched(3), tmp_path / "run.json")
    assert main(["show", checkpoint, "--format", "json"]) == 1
    assert "is the checkpoint itself" in capsys.readouterr().err
    with pytest.raises(ValueError, match="is the checkpoint itself"):
        tq.render(checkpoint, tmp_path / "run", format="json")
    assert len(tq.load(checkpoint).tree) == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.db"], "no checkpoint file at missing.db"),
        (["missing.db", "--watch"], "no checkpoint file at missing.db"),
        (["notes.txt"], "notes.txt"),
        (["notes.txt", "--watch", "--format", "pdf"], "leave out --format"),
        (["notes.txt", "--watch", "--port", "70000"], "from 0 to 65535"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("not a checkpoint " * 20)
    assert main(["show", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_the_server_is_on_loopback_and_serves_only_the_page(tmp_path):
    checkpoint = tmp_path / "run.db"
    with watching(saved(searched(3), checkpoint)) as address:
        assert urlsplit(address).hostname == "127.0.0.1"
        secret = urlsplit(address).path
        assert fetch(address, secret)[1].startswith(b"<!DOCTYPE html>")
        for path in ("/", "/data", "/run.db", f"{secret}run.db", f"{secret}../run.db"):
            assert fetch(address, path)[0] == 404
        assert json.loads(fetch(address, f"{secret}data?after=0")[1]) == {"revision": 0, "problem": None, "data": None}
        checkpoint.unlink()
        assert "no checkpoint file" in json.loads(fetch(address, f"{secret}data?after=0")[1])["problem"]


@pytest.mark.slow
@pytest.mark.needs("browser")
def test_the_page_follows_a_running_search_and_keeps_the_view_and_the_selection(tab, tmp_path):
    checkpoint, scores, asked = tmp_path / "run.db", queue.Queue(), queue.Queue()

    def generate(_):
        asked.put(None)
        score = scores.get(timeout=60)
        return f"scored {score}\n" * 200, score

    with ThreadPoolExecutor(1) as thread:
        search = thread.submit(tq.search, generate, tq.ABMCTSA(), budget=5, checkpoint=checkpoint, seed=0)
        asked.get(timeout=60)
        with watching(checkpoint) as address:
            tab.allowed.append(address)
            tab.goto(address)
            expect(tab.locator("#summary")).to_have_text("no answer yet · 0 nodes · 1 running")
            scores.put(0.2)
            scores.put(0.4)
            expect(tab.locator("#state")).to_contain_text("scored 0.4", timeout=20_000)

            tab.click("#at0")
            tab.click("#zoom-out")
            tab.eval_on_selector("#state", "state => state.scrollTop = 300")
            place = tab.locator("#at0 .card").bounding_box()
            for score in (0.9, 0.1, 0.6):
                scores.put(score)
            expect(tab.locator("#summary")).to_have_text("best 0.90 at call 3 · 5 nodes", timeout=20_000)
            assert tab.get_attribute(".node.selected", "id") == "at0"
            assert tab.locator("#at0 .card").bounding_box() == pytest.approx(place, abs=0.1)
            assert tab.eval_on_selector("#state", "state => state.scrollTop") == 300
            assert "Rank 4 of 5" in tab.inner_text(".heading")
            assert tab.faults == []
        expect(tab.locator("#live")).to_have_text("no longer following", timeout=20_000)
        tab.faults.clear()  # the one request that found the server gone
    assert search.result().calls == 5
