import pickle
from dataclasses import replace

import pytest
from chat_server import Response

import treequest as tq
from treequest.llm import Chat, ChatError, Reply

USAGE = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 800}}


@pytest.mark.parametrize(
    ("model", "prices", "stated", "millionths"),
    [
        ("m", None, {"cost": 9}, 1100e6),
        ("m", (2, 8), {"cost": 9}, 2000 + 800),
        ("m", (2, 8, 0.5), {}, 400 + 400 + 800),
        ("gpt-4.1", "auto", {}, 400 + 400 + 800),  # listed at 2, 8, and 0.5 for cached input
        ("openai/gpt-4.1", "auto", {}, 400 + 400 + 800),
        ("gpt-4.1", "auto", {"cost": 0.5}, 0.5e6),
        ("m", "auto", {"cost": 0.5}, 0.5e6),
        ("m", "auto", {"cost": 0}, 0),
        ("m", "auto", {"cost": 0.5, "is_byok": True, "cost_details": {"upstream_inference_cost": 10}}, 10.5e6),
    ],
)
def test_a_reply_has_its_cost_and_replays_at_it(server, tmp_path, model, prices, stated, millionths):
    server.script(Response(usage=USAGE | stated))
    first = Chat(model, base_url=server.url, prices=prices, cache=tmp_path / "replies")
    paid = first.replies("hi", n=2)
    again = pickle.loads(pickle.dumps(first.with_cache(tmp_path / "replies")))
    assert again.replies("hi", n=2) == [replace(reply, replayed=True) for reply in paid]
    assert sum(reply.cost for reply in paid) == first.usage.cost == pytest.approx(millionths / 1e6)
    assert again.usage.cost == 0


def test_an_unknown_model_of_a_known_provider_is_refused_before_any_request(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    assert Chat("gpt-4.1", prices="auto").is_priced
    with pytest.raises(ValueError, match=r"no price for 'gpt-typo' at openai.*prices=\("):
        Chat("gpt-typo", prices="auto")


@pytest.mark.parametrize("model", ["mine", "gemma-3"])  # The second is listed, with no price.
def test_an_unknown_model_whose_server_states_no_cost_is_never_free(server, tmp_path, model):
    chat = Chat(model, base_url=server.url, prices="auto", cache=tmp_path / "replies")
    assert not chat.is_priced
    for _ in range(2):
        with pytest.raises(ChatError, match="states no cost") as caught:
            chat("hi")
        assert isinstance(caught.value, tq.Refused)
    priced = Chat(model, base_url=server.url, prices=(1e6, 1e6), cache=tmp_path / "replies")
    assert [(reply.text, reply.cost) for reply in priced.replies("hi")] == [("reply 0.0", 3)]
    assert len(server.requests) == 1


def test_the_most_that_a_request_may_cost(server):
    assert Chat("m", base_url=server.url).most_cost("hi") is None
    chat = Chat("m", base_url=server.url, max_tokens=100, prices=(1e6, 2e6))
    prompt = "word " * 300
    whole = chat.cost_of([Reply("", input_tokens=300, output_tokens=300)])
    assert whole <= chat.most_cost(prompt, n=3) <= 1.3 * whole
