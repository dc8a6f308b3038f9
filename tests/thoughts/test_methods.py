"""Generators and evaluators, on replies as models write them."""

import pytest
from chat_server import Response

from treequest.llm import Chat
from treequest.thoughts import (
    Game24,
    Thought,
    TreeOfThoughtsAgent,
    chain_of_thought,
    input_output,
    majority,
    propose,
    sample,
    solve,
    value,
    vote,
)


def saying(*replies):
    return lambda prompt, n, stop: list(replies)


def prompt(problem, path):
    return str(path)


SURE, LIKELY, IMPOSSIBLE = 20, 1, 0.001


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("sure", SURE),
        ("4 * 6 = 24\r\n**Sure**", SURE),
        ("Sure!", SURE),
        ("Sure! 4 * 6 = 24", SURE),
        ("_sure_", SURE),
        ("```\nsure\n```", SURE),
        ("Impossible.", IMPOSSIBLE),
        ("not likely", IMPOSSIBLE),
        ("That isn't very likely to work", IMPOSSIBLE),
        ("It is not possible to reach 24.", IMPOSSIBLE),
        ("Highly unlikely.", IMPOSSIBLE),
        ("I am not sure.", LIKELY),
        ("It is not impossible", LIKELY),
        ("Maybe", LIKELY),
        ("impossible\n\nTell me if you want to be sure, or would like a likely hand!", IMPOSSIBLE),
        ("Impossible. I'm sure another hand would do.", IMPOSSIBLE),
        ("So it is **impossible**, though a near miss is likely.", IMPOSSIBLE),
        ("So it is impossible. I'm sure you will find another.", IMPOSSIBLE),
        ("Sure, let me see. 1 + 1 = 2, so this is impossible", IMPOSSIBLE),
        ("Sure!\n\nThe numbers are too small, so it is impossible", IMPOSSIBLE),
        ("At first it looks impossible, but 3 * 8 = 24, so I am sure", SURE),
        ("**Verdict:** Likely\nNo sum is sure to work.", LIKELY),
        ("$\\boxed{\\text{sure}}$ which was not likely", SURE),
        ("impossible, but wait… 3 * 8 = 24\nsure", SURE),
        ("Verdict: impossible, but wait… 3 * 8 = 24\n\n✅ **Sure**", SURE),
        ("impossible\nWait, 3 * 8 = 24, so it is sure.", SURE),
        ("sure\nNo, I used 3 twice.\nFinal verdict: impossible", IMPOSSIBLE),
        ('{"verdict": "likely", "reason": "The first answer: impossible"}', LIKELY),
        ("<verdict>impossible</verdict> I am sure.", IMPOSSIBLE),
        ("[[sure]]", SURE),
        ("<think>sure\nsure</think>Impossible", IMPOSSIBLE),
        ("x " * 100_000 + "\nlikely", LIKELY),
        ("<think>It must be impossible", None),
        ("Sure, here are the possible sums:", None),
        ("I will answer sure, likely or impossible.", None),
        ("Make sure to measure it.", None),
        ("", None),
    ],
    ids=lambda parameter: repr(parameter)[:40],
)
def test_verdicts(reply, expected):
    judge = value(saying(reply), prompt, n=1)
    (mark,) = judge("p", [("a",)])
    assert (None if judge.unreadable else mark) == expected


def test_value_is_the_mean_of_the_readable_replies_or_the_levels_median():
    replies = {"a": ["sure", "likely", "?"], "b": ["impossible"] * 3, "c": ["?"] * 3, "d": ["sure"] * 3}
    judge = value(lambda prompt, n, stop: replies.pop(prompt), lambda problem, path: path[-1])
    assert judge("p", [("a",), ("b",), ("c",), ("d",), ("x", "d")]) == pytest.approx([10.5, 0.001, 15.25, 20, 20])
    assert judge("p", [("c",)]) == [LIKELY]
    assert judge.unreadable == 4


@pytest.mark.parametrize(
    ("reply", "choice"),
    [
        ("The best choice is 12", 12),
        ("Choice 1 is weak.\n\n**Best choice:** 10\n\nChoice 3 came close.", 10),
        ("The best choice is Choice #2.", 2),
        ("The best choice is {4}", 4),
        ("Choice 11 is clearly the most promising, ahead of 2.", 11),
        ("<think>The best choice is 1</think>I vote for 7", 7),
        ("Best choice: 2\nThe second best is 3", 2),
        ("The best is 2. The next-best choice is 3.", 2),
        ("Choice 2 is the best, and choice 3 is the second best.", 2),
        ("I pick 2, and would not pick 3.", 2),
        ("Best choice: 2\nFor style alone, the best is 3.", 2),
        ("Best choice: 3\nOn reflection:\nBest choice: (2)", 2),
        ("[[2]]", 2),
        ("Choice 1 is short. Verdict: [[2]]", 2),
        ('{"best_choice": 2, "reason": "the best is 3 only for style"}', 2),
        ("The best choice is the second one.", 2),
        ("3", 3),
        ("The best choice is 0", None),
        ("The best choice is 2.5", None),
        ("The best choice is " + "9" * 5000, None),
        ("Choice 1 and choice 2 are both fine.", None),
    ],
    ids=lambda parameter: repr(parameter)[:40],
)
def test_ballots(reply, choice):
    judge = vote(saying(reply), prompt, n=1)
    assert judge("p", [(letter,) for letter in "abcdefghijkl"]) == [number == choice for number in range(1, 13)]
    assert judge.unreadable == (choice is None)


@pytest.mark.parametrize(
    "reply",
    [
        "1.5 + 2\n\n-3 * 4\n",
        "Here are some steps:\n1.5 + 2\n-3 * 4",
        "Certainly.\n1. 1.5 + 2\n2) -3 * 4\nI hope that helps.",
        "### Steps\n- **1.5 + 2**\n* `-3 * 4`\n---",
        "Try these.\n```text\n1.5 + 2\n-3 * 4\n```\nGood luck.",
        "<think>\n- 9 + 9\n</think>\nStep 1: 1.5 + 2\nStep 2: -3 * 4",
    ],
)
def test_lists(reply):
    assert propose(saying(reply), prompt)("p", ()) == ["1.5 + 2", "-3 * 4"]


def test_propose_ranks_by_agreement_and_keeps_to_its_limit():
    generate = propose(saying("a\nb\na\nc", "c\nd", " "), prompt, limit=2, n=3)
    assert (generate("p", ()), generate.unreadable) == (["c", "a"], 1)


@pytest.mark.parametrize("opening", ["", "<think>"])
def test_a_judge_that_was_cut_off_has_given_no_judgement(server, opening):
    server.reply = Response(f"{opening}Score: 0.9\nBest choice: 2\nsure\nOr rather", finish_reason="length")
    chat, paths = Chat("m", base_url=server.url), [("a",), ("b",)]
    judge, voter, agent = value(chat, prompt, n=1), vote(chat, prompt, n=1), TreeOfThoughtsAgent(chat)
    assert (judge("p", paths), voter("p", paths), agent.evaluate(Thought(), "p")) == ([LIKELY] * 2, [0, 0], 0.5)
    assert (judge.unreadable, voter.unreadable, agent.unreadable) == (2, 1, 1)


def test_thinking_and_a_line_that_was_cut_off_propose_nothing(server):
    server.script(Response("Maybe 4 + 9.</think>10 - 4\n13 - 1", finish_reason="length"))
    server.reply = Response("<think>I am sure that 6 * 1", finish_reason="length")
    run = solve(Game24(), "1 4 10 13", Chat("m", base_url=server.url))
    assert (list(run.candidates), len(run.unreadable)) == ([("10 - 4 = 6 (left: 1 6 13)",)], 4)


def test_sample_takes_each_reply_whole():
    generate = sample(saying("one\ntwo", "<think>hm</think> three", ""), prompt, n=3)
    assert (generate("p", ()), generate.unreadable) == (["one\ntwo", "three"], 1)


def test_baselines_differ_in_their_prompt():
    def echo(prompt, n, stop):
        return [prompt] * n

    direct, reasoned = (baseline(echo, Game24(), "1 2 3 4", n=2) for baseline in (input_output, chain_of_thought))
    assert (len(direct), "steps" in direct[0], "steps" in reasoned[0]) == (2, False, True)


@pytest.mark.parametrize(
    "ending", ["", " Hope this helps!", "\n\nHope this helps!", "\nLet me know if 3 is unclear. 😊"]
)
@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        (r"So \boxed{41}.", [r"We get \boxed{42}.", r"Thus $\boxed{42}$ is it.", "\\[\n\\boxed{42}\n\\]\nChecked."]),
        ("41.", ["42.", "So the answer is 42. It fits.", "**Final Answer:**\n\n42.", "#### 42\n"]),
        ("That is 41.", ["That leaves 42 apples.", "Therefore, 42.", "x = 42.", r"\boxed{42 \text{ apples}}."]),
        ("Answer: 100.", ["Answer: 1,000.", "Answer: 1000.0.", r"Answer: \$1{,}000.", "Answer: 1e3.", "+1000."]),
        ("Answer: -1/2.", ["Answer: 0.5.", r"The answer is \(\boxed{\dfrac{1}{2}}\).", "Answer: 2/4.", ".50."]),
        ("Answer: Rome.", ["Answer: Paris.", "I ask if the answer is Rome.\nparis.", r"\boxed{\text{Paris}}."]),
        (r"\boxed{7}.", [r"\boxed{7}? No." + "\nAnswer: 8.", "Answer: 7\nNo, " + r"\boxed{8}.", "8\n"]),
    ],
)
def test_spellings_of_one_answer_vote_together(wrong, right, ending):
    outputs = [output + ending for output in [wrong] * (len(right) - 1) + right]
    assert majority(outputs) == right[0] + ending


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("March 3", "April 3"),
        ("x > 3", "x < 3"),
        ("2x", "2y"),
        ("5 million", "5"),
        ("1, 2", "12"),
        ("You cannot make 24.", "24"),
        ("1/0", "0"),
    ],
)
def test_different_answers_vote_apart(one, other):
    assert majority([one, other, other]) == other


def test_majority_compares_last_lines():
    assert majority(["", "", "", "x\n1", "y\n2", "z\n2\n"]) == "y\n2"
