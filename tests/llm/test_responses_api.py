"""Models that only OpenAI's Responses API serves. The replies are checked against the `openai` package's types."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import openai
import pytest
from chat_server import Response, events
from openai.types.responses import Response as Typed

import treequest as tq
from treequest.llm import Chat, ChatError, ChatWarning, judge, refiner

ONLY = "This model is only supported in v1/responses and not in v1/chat/completions."
USAGE = {
    "input_tokens": 1000,
    "input_tokens_details": {"cached_tokens": 800, "cache_write_tokens": 0},
    "output_tokens": 100,
    "output_tokens_details": {"reasoning_tokens": 90},
    "total_tokens": 1100,
}
THOUGHT = {"id": "r", "type": "reasoning", "summary": [{"type": "summary_text", "text": "hm"}]}


def message(text=None, refusal=None, **fields):
    part = {"type": "output_text", "text": text, "annotations": []} if text else {"type": "refusal", "refusal": refusal}
    return {"id": "m", "type": "message", "role": "assistant", "status": "completed", "content": [part], **fields}


def response(*output, **fields):
    body = {"id": "i", "object": "response", "created_at": 0, "model": "m", "output": output, "usage": USAGE}
    body |= {"status": "completed", "error": None, "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    Typed.model_validate(body | fields)
    return body | fields


def incomplete(reason, *output):
    return response(*output, status="incomplete", incomplete_details={"reason": reason})


def stream(*last):
    begun = {"type": "response.created", "response": response(status="in_progress", usage=None)}
    return events(begun, {"type": "response.output_text.delta", "delta": "Y"}, *last)


def serve(server, reply=None, turn_away=None):
    def step(request):
        if not request.path.partition("?")[0].endswith("/responses"):
            return turn_away or Response(ONLY, 404)
        body = reply(request) if callable(reply) else reply or response(message(f"reply {request.number}"))
        if request.body.get("stream") and isinstance(body, dict):
            body = stream({"type": f"response.{body['status']}", "response": body})
        return body if isinstance(body, Response) else Response(raw=body)

    server.reply = step


@pytest.mark.parametrize(
    "turn_away",
    [
        Response(ONLY, 404),
        Response("This model is not supported in the v1/chat/completions endpoint. Use the v1/responses endpoint", 404),
        Response("This is not a chat model and thus not supported in the v1/chat/completions endpoint.", 404),
        Response("The chatCompletion operation does not work with the specified model, gpt-5-pro.", 400),
    ],
)
def test_the_api_is_found_once_and_gives_n_replies_with_their_stop(server, turn_away):
    serve(server, lambda request: response(message(f"{request.number} END more")), turn_away)
    assert Chat("m", base_url=server.url)("hi", n=2, stop=" END") == ["1", "2"]
    assert Chat("m", base_url=server.url)("hi", n=2, stop=" END") == ["3", "4"]
    assert server.requests[-1].body == {"model": "m", "input": [{"role": "user", "content": "hi"}], "store": False}


def test_requests_that_are_turned_away_together_all_go_on(server, chat):
    serve(server)
    server.latency = 0.05
    with ThreadPoolExecutor(8) as pool:
        assert len({text for (text,) in pool.map(chat, ["hi"] * 8)}) == 8


def test_a_model_that_neither_api_serves_is_refused(server, chat):
    server.script(Response(ONLY, 404), Response(ONLY, 404))
    with pytest.raises(tq.Refused):
        chat("hi")
    assert chat("hi") == ["reply 2.0"]


def test_settings_and_images_get_this_apis_names(server):
    serve(server)
    schema = {"name": "tree", "schema": {"type": "object"}}
    parameters = {
        "reasoning_effort": "low",
        "reasoning": {"summary": "auto"},
        "verbosity": "low",
        "response_format": {"type": "json_schema", "json_schema": schema},
    }
    chat = Chat("m", base_url=server.url, max_tokens=50, stream=True, parameters=parameters)
    refiner(chat, ["Look.", {"type": "image_url", "image_url": {"url": "data:,"}}], system="Be brief.")()
    image = {"type": "input_image", "image_url": "data:,", "detail": "auto"}
    assert server.requests[-1].body == {
        "model": "m",
        "input": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": [image, {"type": "input_text", "text": "Look."}]},
        ],
        "max_output_tokens": 50,
        "reasoning": {"effort": "low", "summary": "auto"},
        "text": {"verbosity": "low", "format": {"type": "json_schema", **schema}},
        "stream": True,
        "store": False,
    }


def test_a_refused_temperature_is_left_out(server):
    refusal = Response("Unsupported parameter: 'temperature' is not supported with this model.", 400)
    serve(server, lambda request: refusal if "temperature" in request.body else response(message("Yes")))
    with pytest.warns(ChatWarning, match="refuses this temperature"):
        assert Chat("m", base_url=server.url, temperature=0.7)("hi") == ["Yes"]


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize(
    ("body", "read"),
    [
        (response(THOUGHT, message("Yes")), ("Yes", "hm", None)),
        (response(message("So", phase="commentary"), message("Yes", phase="final_answer")), ("Yes", "So", None)),
        (response(), ("", "", "empty")),
        (response(message(refusal="No.")), ("No.", "", "refused")),
        (incomplete("content_filter", message("It")), ("It", "", "refused")),
        (incomplete("max_output_tokens", message("It")), ("It", "", "cut off")),
        (incomplete("max_output_tokens", THOUGHT), ("", "hm", "cut off")),
        (incomplete("reasoning_deadline_exceeded"), ("", "", "cut off")),
        (
            response(message("It"), status="failed", error={"code": "server_error", "message": "x"}),
            ("It", "", "failed"),
        ),
    ],
)
def test_a_reply_has_its_thinking_flaw_and_cost(server, body, read, is_streamed):
    serve(server, body)
    (reply,) = Chat("m", base_url=server.url, stream=is_streamed, prices=(2e6, 8e6, 0.5e6)).replies("hi")
    assert (reply.text, reply.thinking, reply.flaw) == read
    assert (reply.input_tokens, reply.cached_tokens, reply.output_tokens, reply.cost) == (1000, 800, 100, 1600)


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (response(status="failed", usage=None, error={"code": "rate_limit_exceeded", "message": "x"}), tq.Unavailable),
        (stream({"type": "error", "code": "rate_limit_exceeded", "message": "x"}), tq.Unavailable),
        (stream({"type": "error", "error": {"code": "insufficient_quota", "message": "x"}}), tq.Refused),
    ],
)
def test_an_error_inside_http_200_has_its_kind(server, body, kind):
    serve(server, body)
    chat = Chat("m", base_url=server.url, max_retries=0)
    with pytest.raises(kind):
        chat("hi")
    assert chat.usage.cost == 0


def test_a_stream_that_breaks_off_is_charged(server):
    serve(server, stream())
    chat = Chat("m", base_url=server.url, stream=True, max_tokens=50, max_retries=0)
    with pytest.raises(ChatError, match="ended its response"):
        chat("hi")
    assert (chat.usage.lost, chat.usage.output_tokens) == (1, 50)


@pytest.mark.filterwarnings("ignore:Unless")
def test_listed_prices_and_recorded_replies(server, tmp_path):
    serve(server, response(THOUGHT, message("Yes")))
    new_chat = partial(Chat, "gpt-5-codex", base_url=server.url, prices="auto", cache=tmp_path / "replies")
    (paid,) = new_chat().replies("hi")
    server.stop()
    assert paid.cost == pytest.approx((200 * 1.25 + 800 * 0.125 + 100 * 10) / 1e6)
    assert new_chat().replies("hi") == [replace(paid, replayed=True)]


def test_a_search_with_a_judge_through_an_azure_client(server):
    def reply(request):
        return response(message("Score: 5/10" if "judge" in str(request.body) else f"reply {request.number}"))

    serve(server, reply)
    with openai.AzureOpenAI(azure_endpoint=server.url, api_version="2025-04-01-preview", api_key="key") as client:
        chat = Chat("mine", client=client)
        result = tq.search(refiner(chat, "task", judge(chat, "Good.")), budget=3, rescores=0)
    assert (result.failures, result.best_score, result.cost) == (0, 0.5, 6 * 1100)
    assert server.requests[-1].path.endswith("/openai/responses?api-version=2025-04-01-preview")
