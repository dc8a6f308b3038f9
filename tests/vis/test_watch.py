"""`treequest show --watch`: its server, and the page that follows a running search."""

import json
import queue
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import pytest
from vis.chromium import expect, rows, selected
from vis.searches import grown, run_until_killed

import treequest as tq
from treequest.vis.watch import WatchServer


def in_browser(test):
    return pytest.mark.slow(pytest.mark.needs("browser")(test))


@contextmanager
def watching(checkpoint, port=0):
    with WatchServer(checkpoint, port) as server, ThreadPoolExecutor(1) as thread:
        thread.submit(server.serve_forever, 0.01)
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def steered(checkpoint, budget):
    """A real search, each of whose calls gives the next thing put in the queue, or raises it."""
    replies, asked = queue.Queue(), threading.Event()

    def generate(_):
        asked.set()
        reply = replies.get(timeout=60)
        if isinstance(reply, Exception):
            raise reply
        return reply

    with ThreadPoolExecutor(1) as thread:
        search = thread.submit(tq.search, generate, tq.ABMCTSA(), budget=budget, checkpoint=checkpoint, seed=0)
        assert asked.wait(60)
        try:
            yield replies
        finally:
            for _ in range(budget):
                replies.put(("the rest", 0.0))
        search.result()


def visit(tab, server):
    tab.allowed.append(server.url)
    tab.goto(server.url)


def fetch(address, path):
    connection = HTTPConnection(urlsplit(address).netloc, timeout=20)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


def test_the_command_waits_for_the_file_and_serves_only_its_page_on_loopback(tmp_path):
    command = [sys.executable, "-m", "treequest", "show", tmp_path / "run.db", "--watch", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http://\S+", process.stdout.readline())[0]
            assert "No search has written to it yet" in process.stdout.readline()
            assert urlsplit(address).hostname == "127.0.0.1"
            secret = urlsplit(address).path
            assert fetch(address, secret)[1].startswith(b"<!DOCTYPE html>")
            assert json.loads(fetch(address, f"{secret}data")[1])["notice"] == "Waiting for a search to write run.db."
            for path in ("/", "/data", "/run.db", f"{secret}run.db", f"{secret}../run.db", f"{secret}texts?id=x"):
                status, body = fetch(address, path)
                assert (status, b"Open the one that it printed" in body, secret.encode() in body) == (404, True, False)
        finally:
            process.terminate()
    assert not list(tmp_path.iterdir())


def test_an_update_holds_no_text_and_nothing_at_all_when_nothing_is_new(tmp_path):
    tq.save(grown((-1, "word " * 20_000, 0.5)), tmp_path / "run.db")
    with watching(tmp_path / "run.db") as server:

        def ask(path, **query):
            return fetch(server.url, f"{server.secret_path}{path}?{urlencode(query)}")

        _, body = ask("data")
        update = json.loads(body)
        assert len(body) < 3000
        assert json.loads(ask("data", version=update["version"])[1])["content"] is None
        assert json.loads(ask("texts", identity=update["identity"], id=0)[1])["texts"] == ["word " * 20_000]
        assert ask("texts", identity="another file's", id=0)[0] == 410


@in_browser
def test_the_page_follows_a_search_to_its_end_and_keeps_the_view_and_the_selection(tab, tmp_path):
    with watching(tmp_path / "run.db") as server:
        visit(tab, server)
        expect(tab.locator("#notices")).to_have_text("Waiting for a search to write run.db.")
        with steered(tmp_path / "run.db", budget=5) as replies:
            expect(tab.locator("#summary")).to_have_text("no answer · 1 call · 1 running")
            assert [tab.inner_text(it) for it in ("#status", "#limits", "#notices")] == ["live", "1 of 5 calls", ""]
            for score in (0.2, 0.4):
                replies.put((f"scored {score}\n" * 200, score))
            expect(tab.locator("#state")).to_contain_text("scored 0.4")
            tab.click("#at0")
            tab.click("#zoom-out")
            expect(tab.locator("#state")).to_contain_text("scored 0.2")
            tab.eval_on_selector("#state", "state => state.scrollTop = 300")
            place = tab.locator("#at0 .card").bounding_box()
            for score in (0.9, 0.1, 0.6):
                replies.put((f"scored {score}", score))
        expect(tab.locator("#status")).to_have_text(re.compile(r"finished: the budget is spent, \d{4}-.* \d\d:\d\d"))
        expect(tab.locator("#summary")).to_have_text("best 0.90 at call 3 · 5 calls")
        assert (selected(tab), tab.inner_text("#limits")) == (0, "5 of 5 calls")
        assert tab.locator("#at0 .card").bounding_box() == pytest.approx(place, abs=0.1)
        assert tab.eval_on_selector("#state", "state => state.scrollTop") == 300
        assert "Rank 4 of 5" in tab.inner_text(".heading")
        tab.goto("about:blank")


@in_browser
def test_updates_reach_a_scrolled_tab_and_keep_an_open_reply_the_focus_and_a_click(tab, tmp_path):
    def fail(times):
        for _ in range(times):
            replies.put(("an answer", 0.5))
            replies.put(tq.FailedCall("unreadable", result="the reply"))

    tab.set_viewport_size({"width": 1400, "height": 500})
    with steered(tmp_path / "run.db", budget=30) as replies, watching(tmp_path / "run.db") as server:
        fail(8)
        visit(tab, server)
        tab.click("[data-tab=trials]")
        expect(tab.locator(".error > summary")).to_have_text("8 × FailedCall: unreadable")
        opener = tab.locator(".trial summary").nth(6)
        opener.click()
        place = opener.bounding_box()
        assert tab.eval_on_selector("#content", "content => content.scrollTop") > 0
        fail(1)
        expect(tab.locator(".error > summary")).to_have_text("9 × FailedCall: unreadable")
        expect(opener).to_be_focused()
        expect(tab.locator(".trial details[open] .text")).to_have_text("the reply")
        assert opener.bounding_box() == place

        tab.hover("#at-1")
        tab.mouse.down()
        fail(1)
        with tab.expect_response(lambda response: bool(response.json().get("content"))):
            pass
        tab.mouse.up()
        expect(tab.locator("#summary")).to_contain_text("10 failed")
        assert selected(tab) == -1
        tab.goto("about:blank")


@in_browser
def test_a_killed_search_says_so_and_a_new_one_in_its_place_is_shown_afresh(tab, tmp_path):
    checkpoint = tmp_path / "run.db"
    run_until_killed(checkpoint)
    with watching(checkpoint) as server:
        visit(tab, server)
        expect(tab.locator("#status")).to_contain_text("killed; last seen working, 20")
        expect(tab.locator("#summary")).to_have_text("best 0.50 at call 1 · 7 calls · 4 unfinished")
        tab.click("#at0")
        expect(tab.locator("#state")).to_contain_text("answer")
        for file in tmp_path.iterdir():
            file.unlink()
        tq.search(lambda _: ("another search", 0.75), budget=1, checkpoint=checkpoint)
        expect(tab.locator(".heading .pill")).to_have_text("0.75")
        expect(tab.locator("#state")).to_have_text("another search")
        assert ("replaced" in tab.inner_text("#notices"), "#" in tab.url) == (True, False)
        tab.goto("about:blank")


@in_browser
def test_the_page_outlives_a_failed_request_and_a_hung_watcher_and_explains_a_restart(tab, tmp_path):
    status, notices = tab.locator("#status"), tab.locator("#notices")
    with steered(tmp_path / "run.db", budget=1):
        with watching(tmp_path / "run.db") as server:
            visit(tab, server)
            expect(status).to_have_text("live")
            for trouble, words in (
                (lambda route: route.abort(), "cannot be reached"),
                (lambda _: None, "not answering"),
            ):
                tab.route("**/data?*", trouble, times=1)
                tab.wait_for_selector(f"body:has(#status.lost) #notices:has-text('{words}')")
                expect(status).to_have_text("live")
                expect(notices).to_be_empty()
        with watching(tmp_path / "run.db", server.server_port):
            expect(notices).to_contain_text("restarted at a new address")
            expect(status).to_have_text("not connected")
            tab.reload()
            assert "Open the one that it printed" in tab.inner_text("body")
    tab.faults[:] = [fault for fault in tab.faults if not fault.startswith("Failed to load resource")]


@in_browser
def test_a_study_is_followed_and_so_is_the_problem_that_is_open(tab, tmp_path):
    go = threading.Event()
    problems = {"easy": lambda _: ("done", 1.0), "slow": lambda _: go.wait(60) and ("at last", 1.0)}
    with watching(tmp_path / "study.db") as server, ThreadPoolExecutor(1) as thread:
        options = {"budget_each": 1, "target": 1.0, "concurrency": 2, "checkpoint": tmp_path / "study.db"}
        study = thread.submit(tq.search_many, problems, **options)
        try:
            visit(tab, server)
            expect(tab.locator("#problems tbody tr")).to_have_text(
                [re.compile("^easysolved"), re.compile("^slowrunning")]
            )
            tab.get_by_role("link", name="slow").click()
            expect(tab.locator("#summary")).to_have_text("no answer · 1 call · 1 running")
        finally:
            go.set()
        expect(tab.locator("#state")).to_have_text("at last")
        study.result()
        tab.click("#back")
        expect(tab.locator("#summary")).to_contain_text("2 problems · target 1 · 2 solved")
        assert rows(tab, "#problems")[2][:2] == ["slow", "solved"]
        tab.goto("about:blank")
