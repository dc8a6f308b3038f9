import pickle
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest
from chat_server import DROP, ChatServer, Response

from treequest.llm import Chat, ChatError, ChatWarning


def test_sends_only_what_was_set(server):
    assert Chat("m", base_url=server.url)("hello") == ["reply 0.0"]
    Chat("m", base_url=server.url, temperature=0, max_tokens=9, parameters={"top_p": 0.5})("hello", n=2, stop="END")
    plain = {"model": "m", "messages": [{"role": "user", "content": "hello"}]}
    assert server.requests[0].body == plain
    assert server.requests[1].body == plain | {"temperature": 0, "max_tokens": 9, "top_p": 0.5, "n": 2, "stop": ["END"]}


def test_takes_a_list_of_messages(server):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "héllo ✓"}]
    Chat("m", base_url=server.url)(messages)
    assert server.requests[0].body["messages"] == messages


@pytest.mark.parametrize(("prices", "cost", "unit"), [(None, 9, "tokens"), ((2.0, 10.0), 66e-6, "money")])
def test_counts_usage_and_cost(server, prices, cost, unit):
    chat = Chat("m", base_url=server.url, prices=prices)
    replies = chat.replies("one two three", n=3)
    assert (chat.usage.calls, chat.usage.input_tokens, chat.usage.output_tokens, chat.usage.tokens) == (1, 3, 6, 9)
    assert chat.usage.cost == chat.cost_of(replies) == pytest.approx(cost)
    assert chat.cost_unit == unit


@pytest.mark.parametrize(
    ("usage", "tokens", "estimated"),
    [
        (False, 10 + 10, 2),
        ({"prompt_tokens": 0, "completion_tokens": 0}, 10 + 10, 2),
        ({"prompt_tokens": 7, "completion_tokens": None}, 7 + 10, 2),
        ({"prompt_tokens": 7, "completion_tokens": 6}, 7 + 12, 2),  # one choice of two was counted
        ({"prompt_tokens": 7, "completion_tokens": 11, "total_tokens": 50}, 50, 0),  # hidden reasoning
        ({"prompt_tokens": 7, "total_tokens": 10_000}, 10_000, 0),
        ({"total_tokens": 10_000}, 10_000, 0),
        ({"completion_tokens": 900, "total_tokens": 1000}, 1000, 0),
        ({"completion_tokens": 900}, 10 + 900, 2),
        ({"prompt_tokens": "7", "completion_tokens": -1}, 10 + 10, 2),
    ],
)
def test_a_call_is_never_free_for_want_of_usage(server, usage, tokens, estimated):
    server.script(Response("one two six ten four", usage=usage))
    chat = Chat("m", base_url=server.url)
    chat("x" * 40, n=2)
    assert (chat.usage.tokens, chat.usage.estimated) == (tokens, estimated)


def test_n_replies_from_a_server_that_ignores_n(server):
    server.reply = lambda request: [f"only {request.number}"]
    assert Chat("m", base_url=server.url)("hi", n=3) == ["only 0", "only 1", "only 2"]


@pytest.mark.parametrize(
    ("most", "status", "message"),
    [
        (1, 400, "'n' must be 1"),
        (4, 422, "n_cmpl cannot be greater than the number of slots"),
        (1, 400, "'n' : number must be at most 1"),
        (1, 400, "n must be 1 when using greedy sampling, got 4."),
        (1, 500, "One choice only"),
    ],
)
def test_n_replies_from_a_server_that_refuses_n(server, most, status, message):
    numbered = server.reply
    server.reply = lambda request: Response(message, status) if request.n > most else numbered(request)
    chat = Chat("m", base_url=server.url, max_retries=0)
    assert len(set(chat("hi", n=9))) == 9
    server.requests.clear()
    chat("hi", n=9)
    assert max(request.n for request in server.requests) == most


def test_n_replies_from_a_server_that_does_not_say_why_it_refuses(server):
    numbered = server.reply
    server.reply = lambda request: Response("Bad request", 400) if request.n > 2 else numbered(request)
    assert len(set(Chat("m", base_url=server.url)("hi", n=5))) == 5


def test_unrelated_refusals_that_pass_do_not_shrink_n_for_good(server):
    server.script(*[Response("Upstream hiccup.\nTry later", 400)] * 3)
    chat = Chat("m", base_url=server.url)
    chat("hi", n=8)
    chat("hi", n=8)
    assert server.requests[-1].n == 8


def test_another_refusal_teaches_nothing_about_n(server):
    server.script(*[Response("The prompt exceeds the context size.", 400)] * 3)
    chat = Chat("m", base_url=server.url)
    with pytest.raises(ChatError, match="HTTP 400: The prompt exceeds the context size"):
        chat("long", n=4)
    chat("short", n=4)
    assert server.requests[-1].n == 4


def test_works_around_refused_parameters(server):
    refusals = {
        "max_tokens": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        "stop": "'stop' is not supported with this model.",
        "temperature": "Unsupported value: 'temperature' does not support 0.7 with this model.",
    }

    def reasoning_model(request):
        refused = [message for name, message in refusals.items() if name in request.body]
        return Response(refused[0], 400) if refused else "kept END dropped"

    server.reply = reasoning_model
    chat = Chat("m", base_url=server.url, temperature=0.7, max_tokens=50)
    with pytest.warns(ChatWarning, match="refuses this temperature"):
        assert chat("hi", stop=["END"]) == ["kept "]
    assert chat("hi", stop=["END"]) == ["kept "]
    assert len(server.requests) == 5
    assert server.requests[-1].body["max_completion_tokens"] == 50


@pytest.mark.parametrize(
    "message",
    [
        "invalid temperature: only 1 is allowed for this model",
        "`temperature` may only be set to 1 when thinking is enabled.",
        "`temperature` is deprecated for this model.",
    ],
)
def test_a_model_with_one_temperature(server, message):
    server.reply = lambda request: Response(message, 400) if "temperature" in request.body else "ok"
    with pytest.warns(ChatWarning, match="refuses this temperature"):
        assert Chat("m", base_url=server.url, temperature=0.7)("hi") == ["ok"]


def test_a_temperature_out_of_range_is_not_dropped(server):
    server.script(Response("Invalid 'temperature': decimal above maximum value. Expected a value <= 2", 400))
    with pytest.raises(ChatError, match="above maximum"):
        Chat("m", base_url=server.url, temperature=7)("hi")


def test_a_stop_of_white_space_that_is_refused(server):
    refusal = Response("stop_sequences: each stop sequence must contain non-whitespace", 400)
    server.reply = lambda request: refusal if "\n" in request.body.get("stop", ()) else "one\ntwo"
    chat = Chat("m", base_url=server.url)
    assert [chat("hi", stop="\n") for _ in range(3)] == [["one"]] * 3
    chat("hi", stop="END")
    assert [request.body.get("stop") for request in server.requests] == [None, ["\n"], None, None, ["END"]]


def test_a_limit_that_is_too_large_is_not_dropped(server):
    server.script(Response("'max_tokens' or 'max_completion_tokens' is too large", 400))
    with pytest.raises(ChatError, match="too large"):
        Chat("m", base_url=server.url, max_tokens=10**9)("hi")


def test_more_stops_than_a_server_takes(server):
    server.reply = "one e two a"
    chat = Chat("m", base_url=server.url)
    chat("hi")
    assert chat("hi", stop=["a", "b", "c", "d", " e"]) == ["one"]
    assert len(server.requests[1].body["stop"]) == 4


@pytest.mark.parametrize(
    ("response", "text", "flaw"),
    [
        (Response(None), "", "empty"),
        (Response(" \n"), " \n", "empty"),
        (Response(None, refusal="I cannot."), "I cannot.", "refused"),
        (Response("So", finish_reason="content_filter"), "So", "refused"),
        (Response("It was", finish_reason="length"), "It was", "cut off"),
        (Response(None, finish_reason="length"), "", "cut off"),
    ],
)
def test_reports_a_flawed_reply(server, response, text, flaw):
    server.reply = response
    chat = Chat("m", base_url=server.url)
    with pytest.warns(ChatWarning, match=flaw):
        assert chat("hi") == [text]
    assert chat.replies("hi")[0].flaw == flaw
    assert getattr(chat.usage, flaw.replace(" ", "_")) == 2


def test_reads_content_in_parts_and_broken_unicode(server, tmp_path):
    server.script([[{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "half \ud83d"}]])
    assert Chat("m", base_url=server.url, cache=tmp_path / "replies")("hi") == ["half ?"]


@pytest.mark.parametrize("raw", [b"<html>Sign in</html>", b"", b"[]", b'{"choices": []}', b'{"error": "busy"}'])
def test_a_body_that_is_no_reply_is_an_error(server, raw):
    server.script(Response(raw=raw))
    with pytest.raises(ChatError, match=f"m at {server.url} .*(JSON|other than a chat reply)"):
        Chat("m", base_url=server.url, max_retries=0)("hi")


def test_retries_what_may_pass(server):
    server.script(429, 500, "third time", DROP, "after a lost connection")
    chat = Chat("m", base_url=server.url)
    assert chat("hi") + chat("hi") == ["third time", "after a lost connection"]
    assert (chat.usage.calls, chat.usage.lost) == (2, 1)


@pytest.mark.parametrize(("status", "attempts"), [(429, 3), (503, 3), (400, 1), (401, 1), (404, 1)])
def test_an_error_names_its_status_and_pickles(server, status, attempts):
    server.reply = status
    with pytest.raises(ChatError, match=f"HTTP {status}: scripted status") as caught:
        Chat("m", base_url=server.url)("hi")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.status, str(copy), len(server.requests)) == (status, str(caught.value), attempts)


def test_an_error_carries_the_replies_before_it(server):
    server.script(["paid"], 401)
    with pytest.raises(ChatError) as caught:
        Chat("m", base_url=server.url)("hi", n=2)
    assert [reply.text for reply in caught.value.replies] == ["paid"]


def test_outlives_a_restart(server):
    chat = Chat("m", base_url=server.url, max_retries=0)
    chat("hi")
    server.stop()
    with pytest.raises(ChatError, match="could not be reached"):
        chat("hi")
    server.start()
    assert chat("hi") == ["reply 1.0"]


def test_threads_lose_no_usage(server):
    chat = Chat("m", base_url=server.url)
    with ThreadPoolExecutor(8) as pool:
        replies = [reply for (reply,) in pool.map(chat, ["hi"] * 64)]
    assert (len(set(replies)), chat.usage.calls, chat.usage.tokens) == (64, 64, 64 * 3)


@pytest.fixture
def environment(monkeypatch):
    """The server that the environment names, with every credential that the client reads set."""
    with ChatServer() as own:
        monkeypatch.setenv("OPENAI_BASE_URL", own.url)
        for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"OPENAI_{name}", f"private-{name}")
        yield own


def test_the_environments_server_gets_its_key(environment):
    chat = Chat("m")
    chat("hi")
    headers = environment.requests[0].headers
    assert (headers["authorization"], headers["openai-organization"]) == ("Bearer private-API_KEY", "private-ORG_ID")
    assert b"private" not in pickle.dumps(chat)


@pytest.mark.parametrize("custom", ["", "X-Team: private-1\nauthorization: private-2\nUser-Agent: private-3"])
@pytest.mark.parametrize(("key", "sent"), [(None, None), ("", None), ("given\n", "Bearer given")])
def test_a_base_url_gets_nothing_from_the_environment(environment, server, monkeypatch, custom, key, sent):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", custom)
    Chat("m", base_url=server.url, api_key=key)("hi")
    assert server.requests[0].headers.get("authorization") == sent
    assert "private" not in str(server.requests[0])


def test_no_key_is_shown_or_recorded(server, tmp_path):
    key = "sk-" + "secret"
    chat = Chat("m", base_url=server.url, api_key=key, cache=tmp_path / "replies")
    chat("hi")
    server.script(Response(f"Incorrect API key provided: {key}.", 401))
    with pytest.raises(ChatError, match=r"provided: \[key\]") as caught:
        chat("hi")
    assert caught.value.__context__ is None
    shown = [*traceback.format_exception(caught.value), repr(chat), repr(vars(chat))]
    assert key not in "".join(shown) + (tmp_path / "replies").read_text("latin-1")
    assert key not in repr(Chat("m", base_url=f"http://me:{key}@127.0.0.1:{server.port}/v1?key={key}"))


def test_says_when_no_server_is_set(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with pytest.raises(ChatError, match="Set OPENAI_API_KEY or OPENAI_BASE_URL"):
        Chat("m")("hi")


@pytest.mark.parametrize(
    "setting",
    [
        {"model": None},
        {"base_url": "localhost:8000"},
        {"base_url": ""},
        {"prices": 3},
        {"prices": (1, -1)},
        {"temperature": "0.7"},
        {"max_tokens": 0},
        {"parameters": {"stream": True}},
        {"parameters": {"extra_body": {"max_tokens": 5}}},
        {"prices": "cheap"},
        {"timeout": 0},
        {"max_retries": -1},
        {"api_key": b"key"},
        {"client": "openai"},
    ],
)
def test_refuses_a_bad_setting_by_name(setting):
    with pytest.raises((TypeError, ValueError), match=next(iter(setting))):
        Chat(**{"model": "m"} | setting)


def test_refuses_a_bad_question_before_paying(server):
    chat = Chat("m", base_url=server.url)
    with pytest.raises(ValueError, match="n must be"):
        chat("hi", n=0)
    with pytest.raises(TypeError, match="prompt must be"):
        chat(["hi", "there"])
    assert not server.requests
