import os

import pytest

import treequest as tq
from treequest.llm import Chat, ChatError, judge, refiner

pytestmark = [pytest.mark.slow, pytest.mark.needs("model")]


def new_chat(**settings):
    return Chat(os.environ["TREEQUEST_MODEL"], **settings)


def test_more_replies_than_the_server_has_slots():
    chat = new_chat(max_tokens=6, temperature=0)
    replies = chat.replies("Tell a long story about a fox.", n=6)
    assert [reply.flaw for reply in replies] == ["cut off"] * 6
    assert chat.usage.output_tokens == 36


def test_a_prompt_over_the_context_size():
    with pytest.raises(ChatError, match=r"HTTP 400.*context"):
        new_chat(max_tokens=1)("word " * 9000)


def test_a_search_replays_without_paying(tmp_path):
    def search():
        chat = new_chat(max_tokens=10, cache=tmp_path / "replies")
        generate = refiner(chat, "Describe an oak.", lambda text: (min(len(text) / 100, 1), "Say more."))
        algo = tq.ABMCTSA()
        state = algo.init_tree(seed=0)
        for _ in range(3):
            state = algo.step(state, {"model": generate})
        return algo.get_state_score_pairs(state), chat.usage.calls

    answers, calls = search()
    assert (len(answers), calls) == (3, 3)
    assert search() == (answers, 0)


def test_a_stream_gives_the_same_reply_and_tokens():
    whole, streamed = (
        new_chat(max_tokens=4, temperature=0, stream=on).replies("Count to ten.") for on in (False, True)
    )
    assert [(reply.text, reply.flaw, reply.tokens, reply.estimated) for reply in streamed] == [
        (whole[0].text, whole[0].flaw, whole[0].tokens, False)
    ]


def test_even_a_tiny_judge_gives_a_readable_mark():
    mark, reasons = judge(new_chat(max_tokens=12, temperature=0), "It is vivid.")("Rain drums on the tin roof.")
    assert 0 <= mark <= 1
    assert reasons
