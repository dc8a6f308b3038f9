"""A recorded reply belongs to the trial that used it."""

import multiprocessing
import shutil
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pytest

import treequest as tq
from treequest.common.call import Call
from treequest.llm import Chat, judge, refiner


def shared(new_chat):
    return partial(ask, new_chat())


def ask(chat, parent):
    return chat("task")[0], 0.5


def built_inside(new_chat):
    return partial(build_and_ask, new_chat)


def build_and_ask(new_chat, parent):
    return ask(new_chat(), parent)


def in_a_refiner(new_chat):
    return refiner(new_chat(), "task", len)


def texts(result):
    return [str(node.state) for node in result.state.tree.get_nodes()[1:]]


@pytest.fixture
def new_chat(server, tmp_path):
    return partial(Chat, "m", base_url=server.url, cache=tmp_path / "replies")


@pytest.fixture
def search(tmp_path):
    return partial(tq.search, max_depth=1, checkpoint=tmp_path / "search")


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
        yield pool


@pytest.mark.parametrize("generator", [shared, built_inside, in_a_refiner])
@pytest.mark.parametrize("where", ["threads", pytest.param("processes", marks=pytest.mark.slow)])
def test_no_repeat_in_a_search_or_its_resume_and_a_rerun_is_free(server, new_chat, search, generator, where, request):
    options = {"concurrency": 4, "executor": request.getfixturevalue(where) if where == "processes" else None}
    new_chat()("task", n=3)
    search(generator(new_chat), budget=10, **options)
    result = search(generator(new_chat), budget=20, **options)
    assert len(set(texts(result))) == 20
    assert (len(server.requests), result.cost) == (18, server.billed)
    server.stop()
    rerun = search(generator(new_chat), budget=20, checkpoint=None, **options)
    assert (sorted(texts(rerun)), rerun.cost) == (sorted(texts(result)), result.cost)


def test_a_reply_that_never_reached_its_trial_is_replayed(server, new_chat, search):
    search(shared(new_chat), budget=2)
    (orphan,) = new_chat().request("task")
    assert texts(search(shared(new_chat), budget=4))[2:] == [orphan.text, "reply 3.0"]


def test_one_chat_gives_a_second_search_other_samples(new_chat, search):
    new_chat()("task", n=6)
    generate = shared(new_chat)
    first, second = (texts(search(generate, budget=3, checkpoint=None)) for _ in range(2))
    assert first + second == [f"reply 0.{number}" for number in range(6)]


def test_problems_with_one_prompt_get_replies_of_their_own(new_chat):
    new_chat()("task", n=4)
    study = tq.search_many({name: built_inside(new_chat) for name in "ab"}, budget_each=3, max_depth=1)
    assert len({text for result in study.values() for text in texts(result)}) == 6


def test_a_resumed_judge_is_not_given_its_old_verdicts_as_second_looks(server, new_chat, search):
    server.reply = lambda request: f"Verdict {request.number}. Score: {request.number * 7 % 10}"
    seen = []

    def evaluate(text):
        seen.append(judge(new_chat(), "Good.")(text))
        return seen[-1]

    for budget in (3, 6):
        search(tq.Problem(lambda parent: f"text {len(seen)}", evaluate, start="draft"), budget=budget)
    assert len(set(seen)) == len(seen) == len(server.requests) > 7


@pytest.mark.parametrize("generator", [shared, built_inside, in_a_refiner])
def test_no_repeat_from_a_checkpoint_of_format_1(tmp_path, new_chat, search, generator):
    for suffix, name in ((".db", "search"), (".sqlite", "replies")):
        shutil.copy(Path(__file__).with_name(f"cached-search-format-1{suffix}"), tmp_path / name)
    generate = refiner(new_chat(), "task", lambda text: 0.5) if generator is in_a_refiner else generator(new_chat)
    old = [f"old {number}" for number in range(4)]
    assert texts(search(generate, tq.ABMCTSA(), budget=6)) == [*old, "reply 0.0", "reply 1.0"]
    assert texts(search(built_inside(new_chat), budget=4, checkpoint=None)) == old


def test_a_chat_for_each_call_leaves_nothing_behind_and_scans_each_reply_once(server, new_chat, search, monkeypatch):
    new_chat()("task", n=50)
    new_chat()("task")
    claims, claim = [], Call.claim
    monkeypatch.setattr(Call, "claim", lambda call, receipt: claims.append(receipt) or claim(call, receipt))
    search(built_inside(new_chat), budget=70, checkpoint=None)
    assert len(claims) <= 2 * 70
    assert server.connections_made == 1
