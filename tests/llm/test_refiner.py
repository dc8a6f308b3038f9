import math
import pickle
import sys
from functools import partial

import pytest
from chat_server import Response

import treequest as tq
from treequest.llm import Answer, Chat, refiner
from treequest.types import FailedCall


def judge(text):
    return 0.5, f"more than {text}"


@pytest.fixture
def chat(server):
    return Chat("m", base_url=server.url)


def test_asks_afresh_at_the_root_and_with_feedback_elsewhere(server, chat):
    generate = refiner(chat, "Name a tree.", judge)
    first = generate(None)
    assert (first.state, first.score, first.cost) == (Answer("reply 0.0", "more than reply 0.0"), 0.5, 5)
    assert str(first.state) == "reply 0.0"
    generate(first.state)
    assert server.requests[0].prompt == "Name a tree."
    assert all(part in server.requests[1].prompt for part in ("Name a tree.", "\nreply 0.0\n", "more than reply 0.0"))
    assert (generate.task, generate.cost_unit) == ("Name a tree.", "tokens")


def test_a_bare_score_becomes_the_feedback(chat):
    assert "0.25" in refiner(chat, "task", lambda text: 0.25)(None).state.feedback


def test_cost_is_money_with_prices(server):
    generate = refiner(Chat("m", base_url=server.url, prices=(1e6, 1e7)), "task", judge)
    assert (generate(None).cost, generate.cost_unit) == (21, "money")


def test_prompts_can_be_replaced_and_braces_stay_text(chat):
    templates = refiner(chat, "{answer}", judge, fresh_prompt='{task} as {"a": 1}', refine_prompt="{answer}|{feedback}")
    assert templates.prompt() == '{answer} as {"a": 1}'
    assert templates.prompt(Answer("{task}", r"\1")) == r"{task}|\1"
    assert templates.prompt("a draft").startswith("a draft|")
    functions = refiner(chat, "task", judge, fresh_prompt=str.upper, refine_prompt=lambda task, old: task + old.text)
    assert (functions.prompt(), functions.prompt(Answer("!"))) == ("TASK", "task!")


@pytest.mark.parametrize("evaluate", [float, lambda text: None, lambda text: (math.nan, "?"), lambda text: "0.5"])
def test_a_reply_that_cannot_be_scored_is_kept_with_its_cost(chat, evaluate):
    with pytest.raises(FailedCall, match="could not be scored") as caught:
        refiner(chat, "task", evaluate)(None)
    assert (caught.value.result, caught.value.cost) == (Answer("reply 0.0"), 3)


@pytest.mark.parametrize(
    ("response", "message", "cost"),
    [
        (Response(None), "was empty", 1),
        (Response(None, refusal="No."), "was refused", 1),
        (Response("", finish_reason="length"), "Raise max_tokens", 1),
        (401, "HTTP 401", 0),
    ],
)
def test_no_answer_is_a_failed_call(server, chat, response, message, cost):
    server.script(response)
    with pytest.raises(FailedCall, match=message) as caught:
        refiner(chat, "task", judge)(None)
    assert caught.value.cost == cost


def test_a_cut_off_answer_is_scored_and_says_so(server, chat):
    server.script(Response("It was", finish_reason="length"))
    result = refiner(chat, "task", judge)(None)
    assert result.score == 0.5
    assert "cut off" in result.state.feedback


def test_pickles(chat):
    generate = refiner(chat, "task", judge)
    generate(None)
    assert pickle.loads(pickle.dumps(generate))(None).state.text == "reply 1.0"


def test_resumes_past_the_replies_that_trials_used(server, tmp_path):
    new_chat = partial(Chat, "m", base_url=server.url, cache=tmp_path / "replies")
    generate = refiner(new_chat(), "task", judge)
    killed, told, unscored = (generate(None) for _ in range(3))
    algo = tq.ABMCTSA()
    state, trials = algo.ask_batch(algo.init_tree(), 3, ["m"])
    state = algo.tell(state, trials[0], told)
    state = algo.fail(state, trials[1].trial_id, "no score", result=unscored.state)
    state = algo.fail(state, trials[2].trial_id, "no reply")

    resumed = refiner(new_chat(), "task", judge)
    resumed.resume(state.trial_store.finished_trials.values())
    assert resumed(None) == killed
    assert resumed(None).state.text == "reply 3.0"


def test_a_checkpointed_search_resumes_with_fresh_samples(server, tmp_path):
    def search(budget):
        generate = refiner(Chat("m", base_url=server.url, cache=tmp_path / "replies"), "task", judge)
        return tq.search(generate, budget=budget, checkpoint=tmp_path / "search", concurrency=2)

    search(6)
    result = search(12)
    answers = [answer for answer, _ in tq.load(tmp_path / "search").tree.get_state_score_pairs()]
    assert set(answers) == {Answer(f"reply {number}.0", f"more than reply {number}.0") for number in range(12)}
    assert result.cost == sum(len(request.prompt.split()) + 2 for request in server.requests)


def test_refuses_bad_arguments(chat):
    async def later(text):
        return 1.0

    with pytest.raises(TypeError, match="must be a Chat"):
        refiner("model-name", "task", judge)
    with pytest.raises(ValueError, match="task must be"):
        refiner(chat, "", judge)
    with pytest.raises(TypeError, match="plain function"):
        refiner(chat, "task", later)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"evaluate": lambda text, tests: 0.5}, "one argument"),
        ({"refine_prompt": "{answer} {feedbak}"}, r"Write \{feedback\}"),
        ({"refine_prompt": "{task} Fix: {code}"}, "would not see the parent"),
    ],
)
def test_a_mistake_that_would_waste_every_call_is_refused_at_once(chat, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        refiner(**{"chat": chat, "task": "Name a tree.", "evaluate": judge} | arguments)


def test_code_under_test_that_exits_keeps_the_reply_and_its_cost(chat):
    with pytest.raises(FailedCall, match="SystemExit") as raised:
        refiner(chat, "Name a tree.", sys.exit)(None)
    assert (raised.value.result.text, raised.value.cost) == ("reply 0.0", 5)
