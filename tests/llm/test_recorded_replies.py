import hashlib
import json
import multiprocessing
import shutil
import sqlite3
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from chat_server import Response

from treequest.llm import Chat, ChatWarning, Reply


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "new folder" / "replies.sqlite"


@pytest.fixture
def new_chat(server, cache):
    return partial(Chat, model="m", base_url=server.url, cache=cache)


def test_a_rerun_replays_in_order_with_no_server(server, cache, new_chat):
    def run(chat):
        return chat("a") + chat("b", n=2) + chat("a")

    first = run(new_chat())
    assert len(set(first)) == 4
    server.stop()
    recorded = cache.read_bytes()
    again = new_chat()
    assert run(again) == first
    assert (again.usage.calls, again.usage.cost, again.usage.replayed) == (0, 0, 4)
    assert cache.read_bytes() == recorded


def test_pays_only_for_what_is_missing(server, new_chat):
    new_chat()("a", n=2)
    chat = new_chat()
    assert chat("a", n=3) + chat("a") == ["reply 0.0", "reply 0.1", "reply 1.0", "reply 2.0"]


@pytest.mark.parametrize("change", [{"model": "other"}, {"temperature": 0.1}, {"max_tokens": 5}])
def test_other_settings_get_other_replies(new_chat, change):
    assert new_chat()("a") != new_chat(**change)("a")


def test_scopes_keep_replies_apart(new_chat):
    chat = new_chat()
    texts = {scope: chat.request("a", scope=scope)[0].text for scope in "xy"}
    assert [reply.text for reply in new_chat().replay("a", 2, scope="y")] == [texts["y"]]
    assert new_chat().replay("a") == []


def test_two_chats_of_one_run_do_not_repeat_each_other(new_chat):
    one, other = new_chat(), new_chat()
    assert one("a") != other("a")


@pytest.mark.parametrize(
    "pool",
    [
        partial(ThreadPoolExecutor, 6),
        pytest.param(partial(ProcessPoolExecutor, 2, multiprocessing.get_context("spawn")), marks=pytest.mark.slow),
    ],
)
def test_workers_share_one_replay(server, new_chat, pool):
    recorded = new_chat()("a", n=8)
    with pool() as workers:
        replies = [reply for (reply,) in workers.map(new_chat(), ["a"] * 12)]
    assert len(set(replies)) == 12
    assert set(recorded) < set(replies)
    assert sorted(new_chat()("a", n=12)) == sorted(replies)
    assert len(server.requests) == 5


def test_threads_record_every_reply(new_chat):
    prompts = [f"prompt {number % 5}" for number in range(60)]
    with ThreadPoolExecutor(12) as pool:
        paid = sorted(zip(prompts, pool.map(new_chat(), prompts), strict=True))
    again = new_chat()
    assert sorted((prompt, again(prompt)) for prompt in prompts) == paid


def test_a_reply_that_cannot_be_recorded_is_still_returned(cache, new_chat):
    chat = new_chat()
    shutil.rmtree(cache.parent)
    with pytest.warns(ChatWarning, match="not recorded"):
        assert chat("a") == ["reply 0.0"]


@pytest.mark.parametrize(
    ("statement", "message"),
    [("PRAGMA user_version = 3", "newer treequest"), ("PRAGMA application_id = 0", "not a file of recorded replies")],
)
def test_refuses_another_database_and_leaves_it(cache, new_chat, statement, message):
    new_chat()
    with closing(sqlite3.connect(cache)) as file:
        file.execute(statement)
    before = cache.read_bytes()
    with pytest.raises(ValueError, match=message):
        new_chat()
    assert cache.read_bytes() == before


def test_refuses_a_text_file_and_a_folder(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("my notes\n" * 50, "utf-8")
    with pytest.raises(ValueError, match="not a file of recorded replies"):
        Chat("m", cache=notes)
    assert notes.read_text("utf-8") == "my notes\n" * 50
    with pytest.raises(OSError, match="Cannot use"):
        Chat("m", cache=tmp_path)


def test_replays_format_1(server):
    server.reply = Response("not recorded", 400)
    chat = Chat("m", base_url=server.url, temperature=1, cache=Path(__file__).with_name("replies-format-1.sqlite"))
    assert chat.replies("Name a tree.", n=2, stop="\n") == [
        Reply("Chêne", None, 3, 1, replayed=True, cost=4),
        Reply("Silver", "cut off", 3, 1, replayed=True, cost=4),
    ]


def test_replays_format_2(server):
    server.reply = Response("not recorded", 400)
    chat = Chat("m", base_url=server.url, prices="auto", cache=Path(__file__).with_name("replies-format-2.sqlite"))
    shared = {"input_tokens": 4, "output_tokens": 6, "cached_tokens": 1, "cost": 0.25, "replayed": True}
    assert chat.replies("Name a tree.", n=2) == [
        Reply("Chêne", thinking="In French?", **shared),
        Reply("Silver", "refused", reason="content_filter: RECITATION", **shared),
    ]


@pytest.fixture
def record_in_format_1(cache):
    def record(rows, **fields):
        cache.parent.mkdir(exist_ok=True)
        shutil.copy(Path(__file__).with_name("replies-format-1.sqlite"), cache)
        question = {"model": "m", "messages": [{"role": "user", "content": "a"}], **fields}
        key = hashlib.sha256(json.dumps(question, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
        with closing(sqlite3.connect(cache)) as file, file:
            file.executemany("INSERT INTO replies VALUES (NULL, ?, ?, ?, 1, 9, 0)", [(key, *row) for row in rows])

    return record


def test_format_1_is_read_by_todays_rules_and_upgraded_only_by_a_new_reply(cache, new_chat, record_in_format_1):
    record_in_format_1([("<think>river</think>The cat.", None), ("<think>river, and", "cut off"), ("hm</think>", None)])
    before = cache.read_bytes()
    old = new_chat().replies("a", n=3)
    assert [(reply.thinking, reply.text, reply.flaw, reply.cost) for reply in old] == [
        ("river", "The cat.", None, 10),
        ("river, and", "", "cut off", 10),
        ("hm", "", "empty", 10),
    ]
    assert cache.read_bytes() == before
    new_chat()("b")
    chat = new_chat()
    assert (chat.replies("a", n=3), chat("b"), chat.usage.calls) == (old, ["reply 0.0"], 0)


def test_format_1_filed_extra_headers_which_are_now_kept_out(cache, new_chat, record_in_format_1):
    parameters = {"extra_headers": {"X-Key": "private"}, "extra_body": {"top_k": 3}}
    record_in_format_1([("old", None)], **parameters)
    assert (
        new_chat(parameters=parameters)("a", n=2) == new_chat(parameters=parameters)("a", n=2) == ["old", "reply 0.0"]
    )
    assert b"private" not in cache.read_bytes()


def test_a_servers_own_failure_is_not_replayed(server, new_chat):
    server.script(Response("Half a", finish_reason="error"), Response("No", finish_reason="content_filter"))
    chat = new_chat()
    assert [chat.replies("a")[0].flaw for _ in range(2)] == ["failed", "refused"]
    assert [(reply.text, reply.replayed) for reply in new_chat().replies("a", n=2)] == [
        ("No", True),
        ("reply 2.0", False),
    ]


def test_an_answer_that_has_a_tag_replays_as_it_was_read(server, new_chat):
    server.script("<think>a</think>It ends in </think> always.")
    assert new_chat()("a") == new_chat()("a") == ["It ends in </think> always."]
