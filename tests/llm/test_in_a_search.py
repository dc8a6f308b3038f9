"""A chat under the runner. What a search reports is compared with what the server billed."""

import asyncio
import itertools
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import openai
import pytest
from chat_server import DROP, HANG, KEEP_ALIVE, ChatServer, Response, Writing

import treequest as tq
from treequest.llm import Answer, Chat, judge, refiner


def half(text):
    return 0.5


def writer(server, evaluate=half, task="task", **settings):
    """Every request is the one word of the task, so every reply costs three tokens."""
    chat = Chat("m", base_url=server.url, **settings)
    return refiner(chat, task, evaluate, refine_prompt=lambda task, parent: task)


def answers(result):
    return [node.state for node in result.state.tree.get_nodes()[1:]]


def test_an_evaluator_that_asks_three_times_counts_in_max_cost(server):
    chat = Chat("m", base_url=server.url, prices=(1e3, 1e3))

    def evaluate(text):
        for _ in range(3):
            chat("judge")
        return 0.5

    generate = refiner(chat, "task", evaluate, refine_prompt=lambda task, parent: task)
    result = tq.search(generate, max_cost=0.5, concurrency=16)
    assert result.cost == pytest.approx(server.billed / 1000) == chat.usage.cost
    assert 0.45 <= result.cost <= 0.5 + 0.012


def test_requests_from_an_evaluators_own_threads_count_in_max_cost(server):
    chat = Chat("m", base_url=server.url, prices=(1e3, 1e3))

    def evaluate(text):
        with ThreadPoolExecutor(3) as pool:
            return len(list(pool.map(chat, ["judge"] * 3))) / 6

    generate = refiner(chat, "task", evaluate, refine_prompt=lambda task, parent: task)
    result = tq.search(generate, max_cost=0.2, concurrency=4)
    assert result.cost == pytest.approx(server.billed / 1000)
    assert result.cost <= 0.2 + 0.024


def test_a_judge_and_its_second_looks_count_in_max_cost(server):
    marks = itertools.cycle([3, 9, 5, 7, 4])
    server.reply = lambda request: f"Score: {next(marks)}" if "judge" in request.prompt else f"text {request.number}"
    chat = Chat("m", base_url=server.url, prices=(100, 100))
    problem = tq.Problem(refiner(chat, "Write."), judge(chat, "Good."), start="A draft.")
    result = tq.search(problem, max_cost=0.5, concurrency=4)
    assert result.cost == pytest.approx(server.billed / 1e4)
    assert 0.35 <= result.cost <= 0.53
    assert sum("judge" in request.prompt for request in server.requests) > result.calls + 4


def test_a_call_that_pays_and_then_raises_is_counted(server):
    chat = Chat("m", base_url=server.url)

    def generate(parent):
        (text,) = chat("task")
        return text, 1 / (len(server.requests) % 2)

    result = tq.search(generate, budget=6)
    assert (result.failures, result.cost) == (3, server.billed)


def test_a_server_that_takes_eight_at_once_gives_the_whole_budget():
    with ChatServer(lambda request: f"reply {request.number}", latency=0.03, capacity=8) as server:
        result = tq.search(writer(server), budget=128, concurrency=64)
    assert (len(answers(result)), result.calls, result.failures, result.cost) == (128, 128, 0, server.billed)
    assert server.turned_away < 128


@pytest.mark.slow
@pytest.mark.parametrize("on_threads", [False, True])
def test_twenty_searches_on_one_rate_limited_key(on_threads):
    with ChatServer(lambda request: f"reply {request.number}", latency=0.02, capacity=8) as server:
        problems = {f"p{number}": writer(server, task=f"task-{number}") for number in range(20)}
        if on_threads:
            with ThreadPoolExecutor(20) as pool:
                results = list(pool.map(partial(tq.search, budget=32, concurrency=4), problems.values()))
        else:
            results = list(tq.search_many(problems, budget_each=32, concurrency=64).values())
    assert [len(answers(result)) for result in results] == [32] * 20
    assert sum(result.cost for result in results) == server.billed


@pytest.mark.slow
def test_an_outage_mid_run_uses_no_budget(server):
    server.script(*[f"early {number}" for number in range(5)], *[503] * 40)
    result = tq.search(writer(server), budget=20, concurrency=4)
    assert (len(answers(result)), result.calls, result.failures, result.cost) == (20, 20, 0, server.billed)


@pytest.mark.slow
def test_retry_after_is_kept_to_by_every_search_and_announced(server, caplog):
    times, numbered = [], server.reply
    server.reply = lambda request: times.append(time.monotonic()) or numbered(request)
    server.script(
        lambda request: times.append(time.monotonic()) or Response("Later", 429, headers={"Retry-After": "3"})
    )
    with pytest.raises(tq.Unavailable):
        writer(server, max_retries=0).chat("hi")
    with caplog.at_level(logging.WARNING, "treequest"):
        result = tq.search(writer(server), budget=3)
    assert (result.calls, result.failures) == (3, 0)
    assert times[1] - times[0] >= 3
    assert "is unavailable. Waiting" in caplog.text


def test_a_call_that_has_paid_waits_out_a_busy_server_itself(server):
    chat = Chat("m", base_url=server.url, max_retries=0)
    server.script("first", *[429] * 10, "second")
    result = tq.search(lambda parent: (" ".join(chat("one") + chat("two")), 0.5), budget=1)
    assert (result.best_state, result.cost) == ("first second", server.billed)


def test_a_call_that_has_paid_waits_no_longer_than_the_searchs_patience(server):
    chat = Chat("m", base_url=server.url, prices=(1e6, 1e6))
    server.script("first", Response("Later", 503, headers={"Retry-After": "600"}))
    with pytest.raises(tq.SearchError, match="HTTP 503") as caught:
        tq.search(lambda parent: (chat("one") + chat("two"), 0.5), budget=5, patience=60)
    assert caught.value.result.cost == server.billed


@pytest.mark.slow
def test_a_server_that_crashes_mid_request_and_comes_back_costs_no_budget(server):
    def crash(request):
        server.stop()
        threading.Timer(1.5, server.start).start()
        return DROP

    server.script("one two", "three four", crash)
    result = tq.search(writer(server, max_tokens=2), budget=6)
    assert (len(answers(result)), result.failures, result.cost) == (6, 0, server.billed + 3)


def test_a_busy_judge_loses_no_answer(server):
    with ChatServer("Score: 5") as judges:
        judges.script(*[429] * 12)
        evaluate = judge(Chat("m", base_url=judges.url), "Good.")
        result = tq.search(writer(server, evaluate), budget=6, concurrency=3, rescores=0)
    assert (len(answers(result)), len(server.requests), result.cost) == (6, 6, server.billed + judges.billed)


def test_a_wrong_key_and_then_the_right_one(server, tmp_path):
    numbered = server.reply
    server.reply = lambda request: numbered(request) if request.headers["authorization"] == "Bearer right" else 401
    search = partial(tq.search, budget=10, concurrency=8, checkpoint=tmp_path / "search")
    with pytest.raises(tq.SearchError, match=r"HTTP 401.*Check the key"):
        search(writer(server, api_key="wrong"))
    result = search(writer(server, api_key="right"))
    assert (len(answers(result)), result.calls, result.cost) == (10, 10, server.billed)


def test_an_unknown_model_is_dropped_and_a_flagged_prompt_is_not(server):
    numbered = server.reply

    def reply(request):
        if request.body["model"] == "typo":
            return 404
        return Response("Your input was flagged", 403) if request.number % 5 == 4 else numbered(request)

    server.reply = reply
    models = {model: refiner(Chat(model, base_url=server.url), "task", half) for model in ("typo", "m")}
    result = tq.search(models, tq.ABMCTSA(), budget=20, seed=0)
    assert [request.body["model"] for request in server.requests].count("typo") == 1
    assert (result.calls, len(server.requests)) == (20, 21)
    assert 3 <= result.failures <= 4


def test_a_typo_in_evaluate_costs_a_handful_and_loses_none(server, tmp_path):
    search = partial(tq.search, budget=200, concurrency=64, patience=0, checkpoint=tmp_path / "search")
    with pytest.raises(tq.SearchError, match="AttributeError") as caught:
        search(writer(server, lambda text: text.lenght))
    paid = len(server.requests)
    assert paid <= 8
    assert caught.value.result.cost == server.billed
    assert len(answers(search(writer(server), budget=paid))) == len(server.requests) == paid


@pytest.mark.slow
@pytest.mark.parametrize("stall", [HANG, KEEP_ALIVE], ids=["silence", "blank lines"])
@pytest.mark.parametrize("whose", ["search", "chat"])
def test_a_call_that_times_out_hangs_up_is_charged_and_is_not_sent_again(server, stall, whose):
    server.script("one two", stall)
    timeout = {"timeout": 1.0}
    generate = writer(server, max_tokens=2, **(timeout if whose == "chat" else {}))
    generate.chat("warm")  # Loading the client must not be what times out.
    result = tq.search(generate, budget=3, **(timeout if whose == "search" else {}))
    assert server.requests[1].hung_up.wait(10)
    assert (len(server.requests), result.failures, result.cost) == (4, 1, 9)


def test_a_lost_connection_is_retried_and_charged(server):
    server.script(DROP)
    result = tq.search(writer(server, max_tokens=2), budget=1)
    assert (result.failures, result.cost, server.billed) == (0, 6, 3)


@pytest.mark.slow
@pytest.mark.parametrize("whose", ["search", "chat"])
def test_calls_that_run_long_are_charged_for_what_they_wrote(server, whose):
    server.reply = lambda request: Writing(10_000 if request.number % 4 == 3 else 100, tokens_a_second=500)
    timeout = {"timeout": 2.0}
    generate = writer(server, max_tokens=10_000, prices=(100, 100), **(timeout if whose == "chat" else {}))
    generate.chat("warm")
    server.billed = 0
    result = tq.search(generate, max_cost=0.4, **(timeout if whose == "search" else {}))
    assert all(request.hung_up.wait(10) for request in server.requests[3::4])
    # Charged as usual replies, the long calls would make the bill three times the cost.
    assert result.cost == pytest.approx(server.billed / 1e4, rel=0.35)
    assert result.failures >= 3


@pytest.mark.parametrize("whose", ["search", "chat"])
def test_the_last_call_is_charged_by_its_time_and_within_max_tokens(server, whose):
    server.script(Writing(1000, tokens_a_second=1e5), Writing(1000, tokens_a_second=1e5), HANG)
    timeout = {"timeout": 1.0}
    writer(server).chat("warm")
    generate = writer(server, max_tokens=1500, **(timeout if whose == "chat" else {}))
    result = tq.search(generate, budget=2, **(timeout if whose == "search" else {}))
    assert (result.failures, result.cost) == (1, 1001 + 1501)


@pytest.mark.slow
def test_max_tokens_bounds_a_call_that_never_reports(server):
    server.reply = HANG
    generate = writer(server, max_tokens=100, prices=(1e4, 1e4))
    with pytest.raises(tq.SearchError) as caught:
        tq.search(generate, max_cost=3, timeout=0.5)
    assert len(server.requests) <= 3 <= caught.value.result.cost <= 3.5


def test_one_async_client_serves_two_searches(server):
    client = openai.AsyncOpenAI(base_url=server.url, api_key="key")

    async def ask(prompt):
        completion = await client.chat.completions.create(model="m", messages=[{"role": "user", "content": prompt}])
        return completion.choices[0].message.content

    for generate in (refiner(ask, "task", half), tq.Problem(refiner(ask, "task"), half)):
        result = tq.search(generate, budget=8, concurrency=4)
        assert (len(answers(result)), result.failures) == (8, 0)
    assert len(server.requests) == 16


def test_async_functions_run_on_the_loop_of_asearch():
    loops, numbers = set(), itertools.count()

    async def ask(prompt):
        loops.add(asyncio.get_running_loop())
        return f"reply {next(numbers)}"

    async def evaluate(text):
        loops.add(asyncio.get_running_loop())
        return tq.Rejected("No.") if text.endswith("0") else (0.5, "Fine.")

    async def main():
        return await tq.asearch(refiner(ask, "task", evaluate), budget=4, concurrency=2), asyncio.get_running_loop()

    result, loop = asyncio.run(main())
    assert loops == {loop}
    assert Answer("reply 0", "No.") in answers(result)
    assert result.best_state.feedback == "Fine."


@pytest.mark.parametrize("wrap", [partial, lambda generate: partial(generate.__call__)])
def test_a_wrapped_refiner_refuses_another_tasks_checkpoint(server, tmp_path, wrap):
    tq.search(wrap(writer(server, task="one")), budget=1, checkpoint=tmp_path / "search")
    with pytest.raises(ValueError, match="another task"):
        tq.search(wrap(writer(server, task="two")), budget=2, checkpoint=tmp_path / "search")
    assert len(server.requests) == 1


def test_a_refiner_with_no_evaluator_is_told_the_feedback_and_what_was_tried(server):
    problem = tq.Problem(
        refiner(Chat("m", base_url=server.url), "Shorten it."),
        lambda text: (1.0, "Too long.") if text == "The draft." else 2.0,
        start="The draft.",
        minimize=True,
    )
    result = tq.search(problem, budget=6, max_depth=1)
    first, *_, last = (request.prompt for request in server.requests)
    assert "The draft.\n\nFeedback on it:\n\nToo long.\n\nWrite a better" in first
    assert "reply 4.0\nIt scored 2, where lower is better." in last
    assert "reply 0.0" not in last  # Only the latest are shown.
    assert (result.best_state, answers(result)[0]) == ("The draft.", "reply 0.0")


def test_a_refiner_with_an_evaluator_is_told_what_was_tried_too(server):
    generate = refiner(Chat("m", base_url=server.url), "Shorten it.", lambda text: (0.5, f"{text} is long."))
    tq.search(tq.Problem(generate, start="The draft."), budget=2, max_depth=1)
    assert "Tried:\nreply 0.0\nIt scored 0.5, where higher is better. reply 0.0 is long." in server.requests[1].prompt


def test_a_long_attempt_is_shown_by_what_it_changed(server):
    start = "".join(f"line {number}\n" for number in range(500))
    server.reply = start.replace("line 400\n", "a new line\n")
    tq.search(tq.Problem(refiner(Chat("m", base_url=server.url), "Edit."), half, start=start), budget=2, max_depth=1)
    assert "Tried these changes:\n-line 400\n+a new line\nIt scored 0.5" in server.requests[1].prompt


def test_a_refiner_scores_its_start_and_tells_of_a_cut_off_answer(server):
    server.reply = Response("It was", finish_reason="length")
    generate = refiner(Chat("m", base_url=server.url), "task", lambda text: (len(text) / 10, f"Mend {text}."))
    result = tq.search(tq.Problem(generate, start="A"), budget=1)
    assert "Mend A." in server.requests[0].prompt
    assert result.best_state == Answer("It was", "Mend It was.\nThe answer was cut off at the length limit.")
    assert result.gain == pytest.approx(0.5)


def test_after_the_evaluator_has_changed_the_model_gets_its_new_feedback(server, tmp_path):
    for budget, feedback in ((1, "Too long."), (2, "Too short.")):
        generate = refiner(Chat("m", base_url=server.url), "task", lambda text, verdict=(budget / 4, feedback): verdict)
        tq.search(generate, tq.BestFirstSearchAlgo(num_samples=1), budget=budget, checkpoint=tmp_path / "search")
    assert "Too short." in server.requests[-1].prompt and "Too long." not in server.requests[-1].prompt


def test_a_refused_key_is_said_to_be_where_it_came_from(monkeypatch):
    with ChatServer(401) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        for arguments, ending in [
            ({}, "in OPENAI_API_KEY"),
            ({"api_key": "wrong"}, "in the api_key argument"),
            ({"base_url": server.url}, "OPENAI_API_KEY is never sent"),
        ]:
            with pytest.raises(tq.Refused, match=rf"{ending}\.$"):
                Chat("m", **arguments)("Hello")
