import pickle
from dataclasses import replace

import pytest
from chat_server import Response

import treequest as tq
from treequest.llm import Chat, ChatError, ChatWarning, Reply

USAGE = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 800}}


@pytest.mark.filterwarnings("ignore:Unless")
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


def listed_cost(model, url="https://api.openai.com/v1", **parameters):
    """It makes no request."""
    chat = Chat(model, base_url=url, prices="auto", parameters=parameters)
    return chat.cost_of([Reply("", input_tokens=1000, output_tokens=1000)])


def test_a_service_tier_has_its_own_price_or_none():
    usual = listed_cost("gpt-5")
    assert listed_cost("gpt-5", service_tier="auto") == usual
    assert listed_cost("gpt-5", service_tier="flex") == pytest.approx(usual / 2)
    assert listed_cost("gpt-5", service_tier="priority") == pytest.approx(usual * 2)
    assert listed_cost("gpt-5", extra_body={"service_tier": "priority"}) == pytest.approx(usual * 2)
    with pytest.raises(ValueError, match="no price for 'gpt-5' at openai in the service tier 'scale'"):
        listed_cost("gpt-5", service_tier="scale")
    at_groq = "openai/gpt-oss-120b", "https://api.groq.com/openai/v1"
    assert listed_cost(*at_groq, service_tier="flex") == listed_cost(*at_groq)


@pytest.mark.filterwarnings("ignore:Unless")
def test_the_tier_that_the_server_used_sets_the_price(server):
    def ask(asked, used):
        choices = [{"message": {"content": "ok"}}]
        server.script(Response(raw={"choices": choices, "usage": USAGE, "service_tier": used}))
        return Chat("gpt-5", base_url=server.url, prices="auto", parameters={"service_tier": asked}).replies("hi")[0]

    usual = ask("auto", "default").cost
    assert ask("priority", "default").cost == usual
    assert ask("auto", "priority").cost == ask("priority", None).cost == pytest.approx(usual * 2)
    with pytest.raises(tq.Refused, match="service tier 'scale'"):
        ask("auto", "scale")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("path", ["models/", "google/"])
def test_a_model_named_by_its_path_is_priced(path):
    google = "https://generativelanguage.googleapis.com/v1beta/openai/"
    assert listed_cost(f"{path}gemini-2.5-pro", google) == listed_cost("gemini-2.5-pro", google) > 0


def test_an_unknown_server_says_whose_price_it_took(server):
    with pytest.warns(ChatWarning, match=r"(?i)given DeepSeek's price for deepseek-.*\(0, 0\) if it is free"):
        Chat("deepseek-r1", base_url=server.url, prices="auto")
