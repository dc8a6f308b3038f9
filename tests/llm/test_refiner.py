import asyncio
import base64
import math
import pickle
import sys
from pathlib import Path

import pytest
from chat_server import Response

import treequest as tq
from treequest.llm import Answer, Chat, refiner
from treequest.types import FailedCall


def judge(text):
    return 0.5, f"more than {text}"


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
        (Response("<think>so far", finish_reason="length"), "while the model was thinking. Raise max_tokens", 3),
        (Response("It was", finish_reason="error"), r"failed on the server \(error\)", 3),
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


def test_refuses_bad_arguments(chat):
    with pytest.raises(TypeError, match="must be a Chat"):
        refiner("model-name", "task", judge)
    with pytest.raises(ValueError, match="task must be"):
        refiner(chat, "", judge)
    with pytest.raises(TypeError, match="must be a function"):
        refiner(chat, "task", 0.5)
    with pytest.raises(TypeError, match="one argument, the prompt"):
        refiner(lambda prompt, n, stop: [], "task", judge)
    with pytest.raises(TypeError, match="give system="):
        refiner(chat, [{"role": "system", "content": "Be brief."}], judge)
    with pytest.raises(ValueError, match="read_text"):
        refiner(chat, ["Sum up.", Path("notes.txt")], judge)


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


def test_thinking_is_neither_scored_nor_sent_back(server, chat):
    server.reply = "<think>I need river, lamp and winter.</think>The cat sat."
    generate = refiner(chat, "Write.", lambda text: float("river" in text))
    first = generate(None)
    assert (first.state.text, first.score, first.cost) == ("The cat sat.", 0, server.billed)
    assert "river" not in generate.prompt(first.state)


@pytest.mark.parametrize(
    ("verdict", "feedback"),
    [(tq.Rejected("It crashes."), "It crashes."), ((-math.inf, "Slow."), "Slow."), (tq.Rejected(), "It was rejected.")],
)
def test_a_rejected_answer_is_a_node_with_its_feedback(chat, verdict, feedback):
    algo = tq.ABMCTSA()
    state = algo.step(algo.init_tree(), {"m": refiner(chat, "task", lambda text: verdict)})
    node = state.tree.get_node(0)
    assert (node.rejected, node.state) == (True, Answer("reply 0.0", feedback))


async def answer_later(prompt):
    await asyncio.sleep(0)
    return f"<think>hm</think>{len(prompt)}"


async def score_later(text):
    await asyncio.sleep(0)
    return judge(text)


@pytest.mark.parametrize("model", [lambda prompt: f"hm</think>{len(prompt)}", answer_later, lambda p: answer_later(p)])
@pytest.mark.parametrize("evaluate", [judge, score_later])
def test_any_function_may_be_the_model_or_the_evaluator(model, evaluate):
    generate = refiner(model, "task", evaluate)
    assert generate(None) == tq.Result(Answer("4", "more than 4"), 0.5)
    assert generate.cost_unit is generate.server is None


def test_a_function_that_gives_no_text_keeps_what_it_gave():
    with pytest.raises(FailedCall, match="must return the reply's text, not a dict") as caught:
        refiner(lambda prompt: {"content": "paid for"}, "task", judge)(None)
    assert "paid for" in caught.value.result


def test_the_system_prompt_and_images_go_with_every_request(server, chat, tmp_path):
    (tmp_path / "a.png").write_bytes(b"\x89PNG" * 100_000)
    linked = {"type": "image_url", "image_url": {"url": "https://example.org/b.png"}}
    server.reply = Response("ok", usage=False)
    generate = refiner(chat, ["Compare them.", tmp_path / "a.png", linked], judge, system="Be brief.")
    generate(generate(None).state)
    for request in server.requests:
        system, user = request.body["messages"]
        assert system == {"role": "system", "content": "Be brief."}
        header, data = user["content"][0]["image_url"]["url"].split(",")
        assert (header, base64.b64decode(data)) == ("data:image/png;base64", (tmp_path / "a.png").read_bytes())
        assert user["content"][1] == linked
    assert "more than ok" in server.requests[1].prompt
    assert chat.usage.tokens < 10_000  # The images are not counted as text.
    assert generate.task != refiner(chat, ["Compare them.", linked], judge).task
