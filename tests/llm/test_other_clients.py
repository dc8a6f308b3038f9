"""A function as the model, whose client raises its own exceptions."""

import json
import ssl
import urllib.request
from types import SimpleNamespace

import httpx2
import openai
import pytest
from chat_server import Response

import treequest as tq
from treequest.llm import judge, refiner

TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Loading certificates for each request is slow.
SPENT = {"message": "No.", "type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}


def post(url, prompt):
    return httpx2.post(f"{url}?key=private", json={"messages": [{"content": prompt}]}, verify=TLS)


def with_httpx(url, prompt):
    return post(url, prompt).raise_for_status().json()["choices"][0]["message"]["content"]


def with_openai(url, prompt):
    with openai.OpenAI(base_url=url, api_key="key", max_retries=0, http_client=httpx2.Client(verify=TLS)) as client:
        completion = client.chat.completions.create(model="m", messages=[{"role": "user", "content": prompt}])
    return completion.choices[0].message.content


def with_urllib(url, prompt):
    with urllib.request.urlopen(url, json.dumps({"messages": [{"content": prompt}]}).encode()) as response:
        return json.load(response)["choices"][0]["message"]["content"]


def raising(attributes):
    def ask(url, prompt):
        if (response := post(url, prompt)).is_success:
            return response.json()["choices"][0]["message"]["content"]
        error = Exception("failed")
        vars(error).update(attributes(response))
        raise error

    return ask


def wrapped(url, prompt):
    try:
        return with_httpx(url, prompt)
    except httpx2.HTTPError as error:
        raise RuntimeError("a framework's own error") from error


CLIENTS = {
    "httpx": with_httpx,
    "openai": with_openai,
    "wrapped": wrapped,
    # These have the attributes of those packages' exceptions.
    "anthropic": raising(lambda got: {"status_code": got.status_code, "body": got.json(), "response": got}),
    "google": raising(
        lambda got: {
            "code": got.status_code,
            "status": "RESOURCE_EXHAUSTED",
            "details": got.json(),
            "response": SimpleNamespace(headers=got.headers),
        }
    ),
    "mistral": raising(lambda got: {"status_code": got.status_code, "body": got.text, "headers": got.headers}),
}


def model(server, client):
    return lambda prompt: client(server.url, prompt)


@pytest.mark.parametrize("client", [*CLIENTS.values(), with_urllib], ids=[*CLIENTS, "urllib"])
def test_six_rate_limits_use_no_budget(server, client):
    server.script(*[429] * 6)
    result = tq.search(refiner(model(server, client), "task", lambda text: 0.5), budget=5)
    assert (result.calls, result.failures, result.state.size, len(server.requests)) == (5, 0, 5, 11)


@pytest.mark.parametrize("client", CLIENTS.values(), ids=CLIENTS)
def test_a_wait_is_passed_on_and_a_spend_limit_stops_at_once(server, client):
    server.script(Response("Later", 429, headers={"Retry-After": "7"}))
    with pytest.raises(tq.Unavailable, match=r"HTTP 429: Later\.$") as caught:
        judge(model(server, client), "Good.")("answer")
    assert caught.value.retry_after == 7

    server.reply = Response(status=429, raw={"error": SPENT})
    with pytest.raises(tq.SearchError, match="spend limit") as caught:
        tq.search(refiner(model(server, client), "task", lambda text: 0.5), budget=5)
    assert (len(server.requests), caught.value.result.calls) == (2, 0)
    assert "private" not in str(caught.value)


def test_an_async_function_is_waited_for_too(server):
    async def ask(prompt):
        return with_httpx(server.url, prompt)

    server.script(*[529] * 6)
    result = tq.search(refiner(ask, "task", lambda text: 0.5), budget=5)
    assert (result.failures, result.state.size) == (0, 5)


def test_any_other_error_is_the_functions_own(server):
    server.script(400)
    with pytest.raises(openai.BadRequestError):
        refiner(model(server, with_openai), "task")()


@pytest.mark.parametrize("client", [with_httpx, with_openai])
def test_a_server_that_is_not_there_is_unreachable(server, client):
    server.stop()
    with pytest.raises(tq.Unavailable) as caught:
        refiner(model(server, client), "task")()
    assert caught.value.is_unreachable
