"""Replies as real servers and models give them."""

import json

import pytest
from chat_server import Response, events
from hypothesis import given
from hypothesis import strategies as st

from treequest.llm import Chat, ChatError, code_in
from treequest.llm.reading import read_text

USAGE = {"prompt_tokens": 10, "completion_tokens": 90}


def choice(content, finish_reason="stop", **fields):
    return {"message": {"content": content, **fields}, "finish_reason": finish_reason}


def completion(*choices):
    return Response(raw={"choices": choices, "usage": USAGE})


@pytest.mark.parametrize(
    ("text", "thinking", "answer"),
    [
        ("<think>I need river.</think>The cat sat.", "I need river.", "The cat sat."),
        ("\n<think>\nhm\n</think>\n\nYes", "hm", "Yes"),
        ("<think>\n\n</think>\n\nYes", "", "Yes"),
        ("I'll see.\n</think>\n\nIt's done.", "I'll see.", "It's done."),
        ("I'll see.</think>It's done.", "I'll see.", "It's done."),
        ('Say "hi"</think>"Hi"', 'Say "hi"', '"Hi"'),
        ("Try\n```\nx\n```\n</think>\n```\ny\n```", "Try\n```\nx\n```", "```\ny\n```"),
        ("<think>Try\n```\nx\n</think>\n```\ny\n```", "Try\n```\nx", "```\ny\n```"),
        ("<think>a</think><think>b</think>c", "a\n\nb", "c"),
        ("<thought>a</thought>b", "a", "b"),
        ("[THINK]a[/THINK]b", "a", "b"),
        ("<think>Cut at `</think>`.</think>x.split('</think>')", "Cut at `</think>`.", "x.split('</think>')"),
        ("hm\n</think>\n```html\n<think>a</think>\n```", "hm", "```html\n<think>a</think>\n```"),
        ("Is `<think>` a tag?\n</think>\nYes", "Is `<think>` a tag?", "Yes"),
        ("<think>a</think>\ndef f():\n    pass", "a", "def f():\n    pass"),
    ],
)
def test_thinking_in_the_content_is_kept_apart(server, chat, text, thinking, answer):
    server.script(text)
    (reply,) = chat.replies("hi")
    assert (reply.thinking, reply.text, reply.flaw) == (thinking, answer, None)


@pytest.mark.parametrize(
    "answer",
    [
        "```python\nEND = '''\n</think>\n'''\n```",
        'def answer(text):\n    return text.split("</think>")[-1]',
        "def answer(text):\n    return re.sub(r'(?s).*</think>\\s*', '', text)",
        "def answer(text):\n    # Drop all up to </think>\n    return text[9:]",
        'def answer(text):\n    """What follows\n    </think>."""',
        "It ends at `</think>`.",
        "Models write <think>this</think> first.",
        "Start with <think>, then go on.",
        "    indented\n",
    ],
)
def test_a_tag_in_the_answer_itself_stays(server, chat, answer):
    server.script(answer, f"<think>hm</think>{answer}")
    assert (chat("hi"), chat("hi")) == ([answer], [answer.lstrip()])


@given(st.text(), st.text(min_size=1))
def test_plain_thinking_never_reaches_the_answer(thinking, answer):
    assert read_text(f"<think>{thinking}\n</think>\n.{answer}").text == f".{answer}"


@pytest.mark.parametrize(
    "sent",
    [
        choice("\n\nYes", reasoning_content="hm"),
        choice("Yes", reasoning="hm"),
        choice([{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}, {"type": "text", "text": "Yes"}]),
    ],
)
def test_thinking_in_a_field_of_its_own(server, chat, sent):
    server.script(completion(sent))
    (reply,) = chat.replies("hi", stop="\n")
    assert (reply.thinking, reply.text) == ("hm", "Yes")


@pytest.mark.parametrize("opening", ["<think>\n", ""])
def test_a_stop_ends_the_answer_and_never_the_thinking(server, chat, opening):
    def obey_stop(request):
        text = f"{opening}First.\nSecond.\n</think>\n\nYes\nand more"
        return text.partition(request.body["stop"][0])[0] if "stop" in request.body else text

    server.reply = obey_stop
    assert [chat("hi", stop="\n") for _ in range(3)] == [["Yes"]] * 3


def test_a_model_that_does_not_think_is_sent_its_stop(server, chat):
    for _ in range(2):
        chat("hi", stop="\n")
    assert server.requests[1].body["stop"] == ["\n"]


@pytest.mark.parametrize(
    "cut_off",
    [
        choice("<think>I am sure", "length"),
        choice(None, "length", reasoning="I am sure"),
        choice("I am sure", "length"),
    ],
)
def test_a_reply_cut_off_while_thinking_has_no_answer_and_has_its_cost(server, chat, cut_off):
    server.script(completion(cut_off, choice("hm</think>Yes")))
    reply, _ = chat.replies("hi", n=2, stop=" ")
    assert (reply.text, reply.thinking, reply.flaw, reply.has_answer) == ("", "I am sure", "cut off", False)
    assert reply.cost == 50


def test_thinking_counts_when_usage_is_estimated(server, chat):
    server.script(Response(raw={"choices": [choice("Yes", reasoning_content="x" * 3996)]}))
    assert chat.replies("hi")[0].output_tokens == 1000


@pytest.mark.parametrize(
    ("flaw", "reasons"),
    [
        (None, ["stop", "STOP", "eos", "end_turn", "stop_sequence", "tool_calls", None]),
        ("cut off", ["length", "model_length", "MAX_TOKENS", "model_context_window_exceeded", "repetition"]),
        ("refused", ["content_filter: RECITATION", "SAFETY", "PROHIBITED_CONTENT", "refusal", "sensitive"]),
        ("failed", ["error", "abort", "insufficient_system_resource", "MALFORMED_FUNCTION_CALL", "OTHER"]),
    ],
)
def test_a_finish_reason_is_a_flaw_in_the_servers_words(server, chat, flaw, reasons):
    server.script(completion(*(choice("It was", reason) for reason in reasons)))
    replies = chat.replies("hi", n=len(reasons))
    assert [(reply.flaw, reply.reason) for reply in replies] == [(flaw, flaw and reason) for reason in reasons]


def test_a_choice_with_no_message_is_one_flawed_reply(server, chat):
    server.script(completion(choice("good"), {"finish_reason": "content_filter: RECITATION"}, {"message": None}))
    replies = chat.replies("hi", n=3)
    assert [(reply.text, reply.flaw) for reply in replies] == [("good", None), ("", "refused"), ("", "empty")]
    assert sum(reply.cost for reply in replies) == chat.usage.cost == 100


def test_no_choice_at_all_is_still_billed(server, chat):
    server.script(completion())
    assert [(reply.flaw, reply.cost) for reply in chat.replies("hi")] == [("empty", 100)]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"error": {"code": 429, "message": "busy"}}, 429),
        ({"error": {"code": "502", "message": "busy"}}, 502),
        ({"error": {"code": None, "type": "overloaded_error", "message": "busy"}}, 529),
        ({"choices": [choice("", "error") | {"error": {"code": 502, "message": "busy"}}]}, 502),
        (events({"error": {"code": 429, "message": "busy"}}), 429),
    ],
)
def test_an_error_inside_http_200_has_its_real_status(server, chat, body, status):
    busy = Response(raw=body, headers={"retry-after-ms": "1"})
    server.script(busy, "second time", busy, busy, busy)
    assert chat("hi") == ["second time"]
    with pytest.raises(ChatError, match=f"HTTP {status}: busy"):
        chat("hi")
    assert chat.usage.cost == server.billed


def test_an_error_after_the_model_began_is_a_billed_reply(server, chat):
    server.script(completion(choice("It was", "error") | {"error": {"code": 502, "message": "Provider went away"}}))
    (reply,) = chat.replies("hi")
    assert (reply.flaw, reply.reason, reply.has_answer, reply.cost) == ("failed", "Provider went away", False, 100)


@pytest.mark.parametrize("before", [b"", b"\n\n \n", b"\xef\xbb\xbf"])
def test_json_is_read_whatever_it_is_called(server, chat, before):
    body = json.dumps({"choices": [choice("Chêne")]}, ensure_ascii=False).encode()
    server.script(Response(raw=before + body, headers={"Content-Type": "text/plain; charset=latin-1"}))
    assert chat("hi") == ["Chêne"]


@pytest.mark.parametrize("finish_reason", ["stop", "length", "content_filter"])
def test_a_stream_reads_as_the_same_replies(server, chat, finish_reason):
    server.reply = Response(["<think>hm</think>héllo\u2028 ✓\n\ndata: x", "two", ""], finish_reason=finish_reason)
    assert Chat("m", base_url=server.url, stream=True).replies("hi", n=3) == chat.replies("hi", n=3)
    assert [request.body.get("stream") for request in server.requests] == [True, None]


def test_a_stream_with_thinking_from_a_server_that_refuses_to_count(server):
    deltas = [{"role": "assistant"}, {"reasoning_content": "h"}, {"reasoning_content": "m"}, {"content": "Yes"}]
    stream = events(*({"choices": [{"delta": delta}]} for delta in deltas), "[DONE]").replace(b"\n", b"\r\n")
    server.script(Response("Extra inputs are not permitted: stream_options", 422), Response(raw=stream))
    (reply,) = Chat("m", base_url=server.url, stream=True).replies("hi")
    assert (reply.thinking, reply.text, reply.flaw, reply.estimated) == ("hm", "Yes", None, True)


@pytest.mark.parametrize("end", [[], [{"error": {"code": 502, "message": "gone"}}, "[DONE]"]])
def test_a_stream_that_breaks_off_is_not_a_whole_reply(server, end):
    server.script(Response(raw=events({"choices": [{"delta": {"content": "It was"}}]}, *end)))
    (reply,) = Chat("m", base_url=server.url, stream=True).replies("hi")
    assert (reply.flaw, reply.has_answer, reply.cost > 0) == ("failed", False, True)


LONG_PROMPT = "".join(f"value_{number} = compute({number}, scale)\n" for number in range(2700))


def test_a_truncated_prompt_fails_is_paid_for_and_is_not_recorded(server, tmp_path):
    server.script(Response("What file?", usage={"prompt_tokens": 2050, "completion_tokens": 2}))
    chat = Chat("m", base_url=server.url, cache=tmp_path / "replies")
    with pytest.raises(ChatError, match=r"prompt was truncated.* 2,050 tokens.*OLLAMA_CONTEXT_LENGTH=32768"):
        chat(LONG_PROMPT)
    assert chat.usage.tokens == 2052
    assert chat.with_cache(tmp_path / "replies")(LONG_PROMPT) == ["reply 1.0"]


@pytest.mark.parametrize(
    ("prompt", "usage"),
    [
        (LONG_PROMPT, {"prompt_tokens": 25_000}),
        (LONG_PROMPT, {"prompt_tokens": 12}),
        (LONG_PROMPT, {"prompt_tokens": 2050, "prompt_tokens_details": {"cached_tokens": 23_000}}),
        ((" " * 200 + "x\n") * 1000, {"prompt_tokens": 3000}),
    ],
    ids=["whole", "a false count", "cached tokens apart", "white space"],
)
def test_a_low_count_alone_is_no_truncation(server, chat, prompt, usage):
    server.script(Response(usage=usage | {"completion_tokens": 1}))
    assert chat(prompt) == ["ok"]


def test_code_in_passes_over_a_usage_example_inside_a_main():
    usage = "def main():\n    for number in range(10):\n        check(double(number))\n"
    reply = f"```python\ndef double(x):\n    return 2 * x\n```\nUse it so:\n```python\n{usage}```"
    assert "def double" in code_in(reply)
