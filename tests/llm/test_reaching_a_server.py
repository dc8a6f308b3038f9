"""Clients, credentials, deadlines, and failures by kind."""

import itertools
import multiprocessing
import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from functools import partial

import openai
import pytest
from chat_server import DROP, HANG, KEEP_ALIVE, ChatServer, Response

import treequest as tq
from treequest.llm import Chat, ChatError, refiner


@pytest.fixture
def new_chat(server):
    return partial(Chat, "m", base_url=server.url)


def test_a_client_brings_azure_headers_and_keys_that_expire(server):
    tokens = (f"token-{number}" for number in itertools.count())
    with openai.AzureOpenAI(
        azure_endpoint=server.url,
        api_version="2024-10-21",
        azure_ad_token_provider=lambda: next(tokens),
        default_headers={"X-Team": "search"},
    ) as client:
        chat = Chat("mine", client=client)
        server.script(500)
        assert (chat("hi"), chat.usage.tokens) == (["reply 1.0"], 3)
    first, second = server.requests
    assert first.path.endswith("/openai/deployments/mine/chat/completions?api-version=2024-10-21")
    assert first.headers["x-team"] == "search"
    assert second.headers["authorization"] == "Bearer token-1"
    with pytest.raises(TypeError, match="inside the generator"):
        pickle.dumps(chat)


def test_refuses_a_client_that_it_cannot_use(server):
    with pytest.raises(TypeError, match=r"not AsyncOpenAI.*a function"):
        Chat("m", client=openai.AsyncOpenAI(base_url=server.url, api_key="key"))
    with pytest.raises(ValueError, match="one or the other"):
        Chat("m", client=object(), api_key="key")


def test_a_query_a_key_function_and_extras_go_where_they_belong(server):
    keys = iter(["first", "second"])
    extras = {"extra_body": {"top_k": 3}, "extra_headers": {"X-Key": "private"}, "extra_query": {"region": "eu"}}
    chat = Chat("m", base_url=f"{server.url}/?api-version=1", api_key=lambda: next(keys), parameters=extras)
    chat("hi")
    server.script(Response("second and private are wrong", 401))
    with pytest.raises(ChatError, match=r"\[key\] and \[key\] are wrong"):
        chat("hi")
    request = server.requests[0]
    assert request.path.endswith("/v1/chat/completions?api-version=1&region=eu")
    assert (set(request.body), request.headers["x-key"]) == ({"model", "messages", "top_k"}, "private")
    assert [request.headers["authorization"] for request in server.requests] == ["Bearer first", "Bearer second"]


def test_chats_share_connections_and_never_keys(server, new_chat):
    keys = ["one", None, "two"] * 7
    for key in keys:
        new_chat(api_key=key)("hi")
    assert [request.headers.get("authorization") for request in server.requests] == [k and f"Bearer {k}" for k in keys]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: new_chat()("hi"), range(40)))
    assert server.connections_made <= 4


@pytest.mark.parametrize("stall", [HANG, KEEP_ALIVE], ids=["silence", "blank lines"])
@pytest.mark.parametrize("has_client", [False, True])
def test_a_timeout_is_for_the_whole_attempt_and_hangs_up(server, stall, has_client):
    with openai.OpenAI(base_url=server.url, api_key="key", timeout=0.3) as client:
        where = {"client": client} if has_client else {"base_url": server.url, "timeout": 0.3}
        chat = Chat("m", max_retries=0, max_tokens=50, **where)
        server.script(stall)
        with pytest.raises(ChatError, match="did not answer in time"):
            chat("hi")
        assert server.requests[0].hung_up.wait(10)
    assert (chat.usage.lost, chat.usage.output_tokens) == (1, 50)


def test_an_async_generator_may_call_a_chat_directly(new_chat):
    async def generate(parent):
        return new_chat(timeout=20, max_retries=0)("hi")[0], 0.5

    assert tq.search(generate, budget=1).best_state == "reply 0.0"


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_has_its_own_connection(server, new_chat):
    chat = new_chat(timeout=20, max_retries=0)
    chat("hi")
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert child.apply(chat, ["hi"]) == ["reply 1.0"]
    assert (chat("hi"), server.connections_made) == (["reply 2.0"], 2)


@pytest.mark.slow
def test_a_thread_may_go_on_asking_after_the_main_one_has_ended(server):
    program = f"""
import threading
from treequest.llm import Chat
chat = Chat("m", base_url={server.url.replace("127.0.0.1", "localhost")!r})
threading.Thread(target=lambda: threading.main_thread().join() or print(*chat("hi"))).start()
"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert (ran.stdout, ran.stderr) == ("reply 0.0\n", "")


def test_the_environments_proxy_is_used(server, monkeypatch):
    with ChatServer("from the proxy") as proxy:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.port}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert Chat("m", base_url=server.url)("hi") == ["from the proxy"]


def test_a_reasoning_model_has_an_hour(server, new_chat):
    new_chat()("hi")
    assert float(server.requests[0].headers["x-stainless-read-timeout"]) == 3600


@pytest.mark.parametrize("loss", [DROP, 504, Response(raw=b'\n\n{"choices": [')], ids=["dropped", "gateway", "half"])
def test_every_attempt_that_may_be_billed_is_counted(server, new_chat, loss):
    server.script(loss, 503, Response(usage={"prompt_tokens": 100, "completion_tokens": 200}))
    chat = new_chat(prices=(1000, 1000), max_tokens=200)
    assert (chat.replies("hi")[0].cost, chat.usage.cost, chat.usage.lost) == pytest.approx((0.3, 0.6, 1))


def error(status, message, headers=None, **fields):
    return Response(status=status, raw={"error": {"message": message, **fields}}, headers=headers or {})


OWN = type(None)
QUOTA = "You exceeded your current quota, please check your plan and billing details."


@pytest.mark.parametrize(
    ("response", "kind"),
    [
        *((error(status, "Busy"), tq.Unavailable) for status in (429, 498, 502, 503, 529)),
        (Response(status=429, raw=[{"error": {"message": QUOTA, "status": "RESOURCE_EXHAUSTED"}}]), tq.Unavailable),
        (error(402, "Too much is in flight", {"retry-after": "1"}), tq.Unavailable),
        (Response(status=503, raw=b"<html>Down</html>"), tq.Unavailable),
        *((error(status, "No"), tq.Refused) for status in (401, 402, 403, 404)),
        (error(429, QUOTA, code="insufficient_quota"), tq.Refused),
        (error(400, "Your credit balance is too low to access the Anthropic API."), tq.Refused),
        (error(429, f"{QUOTA}\n* Quota exceeded for metric: requests, limit: 20, model: m"), tq.Unavailable),
        (error(429, "Service tier capacity exceeded for this model."), tq.Unavailable),
        (error(429, "Rate limit exceeded", {"x-ratelimit-limit-req-minute": "30"}), tq.Unavailable),
        (Response(status=400, raw={"object": "error", "message": "Invalid model: m", "code": "1500"}), tq.Refused),
        (error(400, "The model `m` has been decommissioned", code="model_decommissioned"), tq.Refused),
        (error(413, "Request too large for model m on tokens per minute (TPM)", code="rate_limit_exceeded"), OWN),
        (error(400, "API key not valid. Please pass a valid API key."), tq.Refused),
        (error(400, "gpt-typo is not a valid model ID"), tq.Refused),
        (error(400, "Model Not Exist"), tq.Refused),
        (error(403, "The model requires moderation", metadata={"flagged_input": "..."}), OWN),
        (error(429, "Request too large for m on tokens per min (TPM): Limit 30000, Requested 50000"), OWN),
        (error(400, "This model's maximum context length is 4096 tokens."), OWN),
        (error(400, "Failed to make JSON", failed_generation="raise Error('insufficient funds')"), OWN),
        (error(500, "Oops"), OWN),
    ],
)
def test_a_failure_has_its_kind_also_in_another_process(server, new_chat, response, kind):
    server.script(response)
    chat = new_chat(max_retries=0)
    with pytest.raises(ChatError) as caught:
        chat("hi")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert next((known for known in (tq.Unavailable, tq.Refused) if isinstance(copy, known)), OWN) is kind
    assert (copy.status, str(copy), chat.usage.cost) == (response.status, str(caught.value), 0)


@pytest.mark.parametrize(
    "response",
    [
        error(400, "You have reached your specified API usage limits. You will regain access on 2026-04-01."),
        error(400, "You have reached your specified workspace API usage limits."),
        error(429, "No.", type="rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}),
        error(429, "No.", code="enforced_spend_limit_reached"),
        *(error(429, "No.", code=f"{whose}_spend_limit_exceeded") for whose in ("project", "organization", "api_key")),
        error(429, "No.", code="organization_usage_limit_exceeded"),
        error(429, "No.", code="credit_balance_exhausted"),
        error(429, f"{QUOTA}\n* Quota exceeded for metric: x, limit: 0, model: m", details=[{"retryDelay": "25s"}]),
        error(429, "Your project has exceeded its monthly spending cap."),
        error(429, "Your prepayment credits are depleted."),
        error(400, "No.", code="blocked_api_access"),
        error(429, "Rate limit exceeded", {"x-ratelimit-limit-req-minute": "0"}),
        error(400, "Budget has been exceeded! Current cost: 9.8, Max budget: 9.0", type="budget_exceeded"),
    ],
)
def test_a_spend_limit_ends_a_search_at_the_first_request(server, new_chat, response):
    server.reply = response
    with pytest.raises(tq.SearchError, match="spend limit") as caught:
        tq.search(refiner(new_chat(), "task", lambda text: 0.5), budget=10, patience=1)
    assert (len(server.requests), caught.value.result.calls) == (1, 0)


def test_a_server_that_is_not_there_is_unreachable_and_free(server, new_chat):
    server.stop()
    chat = new_chat(max_retries=0)
    with pytest.raises(tq.Unavailable, match="could not be reached") as caught:
        chat("hi")
    assert (pickle.loads(pickle.dumps(caught.value)).is_unreachable, chat.usage.cost) == (True, 0)


@pytest.mark.parametrize(
    "busy",
    [
        lambda request: error(503, "Later", {"Retry-After": "300"}),
        lambda request: error(429, "Later", {"Retry-After": formatdate(time.time() + 300, usegmt=True)}),
        lambda request: error(429, "Later", details=[{"retryDelay": "300s"}]),
    ],
    ids=["seconds", "date", "Gemini"],
)
def test_retry_after_holds_for_every_chat_on_that_model_and_key(server, new_chat, busy):
    server.script(busy)
    for _ in range(2):
        with pytest.raises(tq.Unavailable) as caught:
            new_chat()("hi")
        assert caught.value.retry_after == pytest.approx(300, abs=20)
    assert len(server.requests) == 1
    assert Chat("other", base_url=server.url)("hi") + new_chat(api_key="other")("hi") == ["reply 1.0", "reply 2.0"]
