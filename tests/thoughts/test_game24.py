import pytest
from hypothesis import given
from hypothesis import strategies as st

from treequest.thoughts import Game24, majority, solve

HAND = "4 9 10 13"


@pytest.mark.parametrize(
    "output",
    [
        "(13 - 9) * (10 - 4)",
        "13 - 9 = 4\nAnswer: (13 - 9) * (10 - 4) = 24\n\n",
        "(13−9)×(10–4)=24.",
        "**Answer:** `(13 - 9) x [10 - 4] = 24`",
        "**Answer: (13 - 9) \\* (10 - 4) = 24**",
        "- The answer is **(13 - 9) · (10 - 4)** = 24",
        "24 = (13 - 9) * (10 - 4)",
        "Answer = (13 - 9) * (10 - 4)",
        "```\n(13 - 9) * (10 - 4) = 24\n```",
        "\\[\n\\boxed{\\left(13 - 9\\right) \\times (10 - 4) = 24}\n\\]",
        "$\\text{Answer: } (13 - 9) \\cdot (10 - 4)$",
        "Answer: (13 - 9) * (10 - 4) = 24\n\nThis answer is right, and uses 4, 9, 10 and 13 once each.",
        "Answer: (13 - 9) * (10 - 4) = 24\nNote that 13 + 9 + 10 - 4 = 28 does not work.",
        "Answer: (13 - 9) * (10 - 4) = 24\nCheck: 4 * 6 = 24",
        "Answer: 13 + 9 + 10 - 4 = 24\nWait, no.\nFinal answer: (13 - 9) * (10 - 4)\nEnjoy!",
        "Answer: 13 + 9 + 10 - 4 = 24\nWait, no.\n(13 - 9) * (10 - 4) = 24",
        "### Final Answer\n\\[\n(13 - 9) \\times (10 - 4) = 24\n\\]\nEach number is used once.",
        "$$\\boxed{(13 - 9)(10 - 4)}$$\nDone.",
        "✅ Answer: (13 - 9) * (10 - 4) = 24 🎉",
        "> 4. __Answer__: *(13 - 9) * (10 - 4)* (each number once)",
        "So from 4, 9, 10 and 13 we get (13 - 9) * (10 - 4) = 4 * 6 = 24.",
        '{"answer": "(13 - 9) * (10 - 4)"}',
        "(13 - 9)(10 - 4)",
        "4 (9 + 10 - 13) = 24",
        "<think>1 + 1</think>(13 - 9) * (10 - 4) = 48",
    ],
)
def test_right_answers(output):
    assert Game24().check(HAND, output) is True


@pytest.mark.parametrize("output", ["8 / (3 - 8 / 3)", "8 ÷ (3 − 8 ÷ 3)", r"\(\dfrac{8}{3 - \frac{8}{3}} = 24\)"])
def test_arithmetic_is_exact(output):
    assert Game24().check("3 3 8 8", output)


@pytest.mark.parametrize(
    "output",
    [
        "",
        "24",
        "4 * 6 = 24",
        "13 + 9 + 10 - 4 = 24",
        "(13 - 9) * (10 - 4) * 1",
        "(13 - 9) * (10 - 4) = 24\nOr perhaps not.",
        "Answer: (13 - 9) * (10 - 4) = 24\nSorry.\nAnswer: 13 + 9 + 10 - 4 = 24",
        "Answer: (13 - 9) * (10 - 4) = 24\nSorry.\nAnswer: there is none",
        "<think>Answer: (13 - 9) * (10 - 4) = 24",
        "(13 - 9) * (10 - 4) * sqrt(4)",
        "(13 - 9) * (10 - 4)^2",
        "(13 - 9) * (10 - 4.5)",
        "-(9 - 13) * (10 - 4)",
        "(13 - 9) ** (10 - 4)",
        "abs((13 - 9) * (10 - 4))",
        "(13 - 9) * (10 - 4)!",
        "(13 - 9) * (10 - 4",
        "13 / (4 - 4)",
        "9**9**9**9",
        "(" * 199 + "4" + ")" * 199,
        "(" * 10**6 + "(13 - 9) * (10 - 4)" + ")" * 10**6,
        "9" * 10**6,
        "-" * 399 + "4",
        "\\frac{" * 60,
    ],
    ids=lambda output: repr(output[:40]),
)
def test_wrong_answers(output):
    assert Game24().check(HAND, output) is False


@given(st.text("0134689 +-*/()=.,:{}\\\nx", max_size=30))
def test_no_reply_crashes_it(reply):
    task = Game24()
    assert not task.check("1 1 1 1", reply)
    assert all(len(task.key(HAND, (step,)).split()) == 3 for step in task.read_proposals(HAND, (), reply))


@pytest.mark.parametrize(
    ("path", "line", "step"),
    [
        ((), "13 - 9 = 4 (left: 4 10)", "13 - 9 = 4 (left: 4 4 10)"),
        ((), "4 × 9 = 24", "4 * 9 = 36 (left: 10 13 36)"),
        ((), "Next: 10/4 = 2.5", "10 / 4 = 5/2 (left: 5/2 9 13)"),
        (("10 / 9",), "1.11 * 4 ≈ 4.44", "(10/9) * 4 = 40/9 (left: 40/9 13)"),
        (("10 / 9",), "4 / 10/9", "4 / (10/9) = 18/5 (left: 18/5 13)"),
        (("10 / 9",), "$\\frac{10}{9} + 4$", "(10/9) + 4 = 46/9 (left: 46/9 13)"),
        (("4 - 9",), "10 - (-5) = 15", "10 - (-5) = 15 (left: 13 15)"),
        (("10 / 9",), "4 * 1.111... = 4.444...", "4 * (10/9) = 40/9 (left: 40/9 13)"),
        (("10 / 9",), "1.11… * 4", "(10/9) * 4 = 40/9 (left: 40/9 13)"),
        (("10 / 9",), "$4 \\times 1.\\overline{1}$", "4 * (10/9) = 40/9 (left: 40/9 13)"),
        (("4 - 9",), "10 + 13 = 23 (left: 10 -5 13)", "10 + 13 = 23 (left: -5 23)"),
        ((), "4 + 9 * 10 = 94", None),
        ((), "113 - 9 = 104", None),
        ((), "Numbers left: 10/4 9 13", None),
        ((), "4 + 4 = 8 (left: 8 9 10)", None),
        ((), "5 + 9 = 14", None),
        ((), "4 + 9 + 10 = 23", None),
        (("13 - 9", "4 - 4"), "10 / 0 = 24", None),
    ],
)
def test_steps_are_repaired_or_dropped(path, line, step):
    assert Game24().read_proposals(HAND, path, line) == ([step] if step else [])


@pytest.mark.parametrize(
    "reply",
    [
        "Try 13 - 9 = 4 (left: 4 4 10)\nOr try 10 - 4.",
        "> 13 - 9 = 4 (left: 4 4 10)\n> 10 - 4 = 6 (left: 6 9 13)",
        "| # | step | left |\n| --- | --- | --- |\n| 1 | 13 - 9 = 4 | 4 4 10 |\n| 2 | 10 - 4 = 6 | 6 9 13 |",
        "| 13 | - | 9 | 4 |\n| 10 | - | 4 | 6 |",
        "1. Subtraction\n13 - 9 = 4\n\n### 2. Another\n10 - 4 = 6",
        "13 - 9 = 4\n- left: 4 4 10\n10 - 4 = 6\n- left: 6 9 13",
        "Step 1 - **13** − **9** → 4\nStep 2 - 10 minus 4",
        '["13 - 9 = 4", "10 - 4 = 6"]',
        "I would take 13-9=4, leaving 4, 4, 10; or else 10-4=6.",
        "```\n13 - 9 = 4\n```\nand\n```\n10 - 4 = 6\n```",
        "(13 - 9) * (10 - 4) = 24",
    ],
)
def test_steps_are_found_wherever_they_stand(reply):
    assert Game24().read_proposals(HAND, (), reply) == ["13 - 9 = 4 (left: 4 4 10)", "10 - 4 = 6 (left: 6 9 13)"]


def test_the_papers_configuration_keeps_a_step_with_the_list_below_it():
    reply = "1. Subtract\n13 - 9 = 4\n- Left: 4, 4, 10\n2. Add\n> 4 + 9 = 14 (left: 10 13 14)"
    task = Game24(paper=True)
    steps = task.read_proposals(HAND, (), reply)
    assert [task.value_prompt(HAND, (step,)).rpartition(": ")[2] for step in steps] == ["4 4 10", "10 13 14"]


def test_a_recurring_decimal_leads_to_the_solution():
    steps = {"3 3 8 8": "8 / 3 = 2.666...", "8/3 3 8": "3 - 2.666... = 0.333...", "1/3 8": "8 / 0.333... = 24"}
    run = solve(Game24(), "3 3 8 8", lambda prompt, n, stop: [steps.get(prompt.rpartition("from: ")[2], "sure")] * n)
    assert Game24().output("3 3 8 8", run.outputs[0]).endswith("Answer: 8 / (3 - (8 / 3)) = 24")


def test_spellings_of_one_equation_vote_together():
    wrong = ["Answer: 13 + 9 + 10 - 4 = 24"] * 2
    spellings = ["Answer: (13 - 9) * (10 - 4) = 24", "**Answer:** (13−9)×(10−4)=24.", "$(13-9) \\cdot (10-4) = 24$"]
    assert majority(wrong + spellings) == spellings[0]
    orders = ["4 * (10 - (13 - 9))", "Answer: (9 + 10 - 13) * 4\nDone.", "((10 - 13) + 9)(4) = 24"]
    assert majority([*["No solution."] * 4, *wrong, *orders], Game24().final_answer) == orders[0]
    assert Game24().final_answer("13 - 9 - 4 + 10") != Game24().final_answer("13 - (9 - 4) + 10")


class Player:
    """Knows one way to 24, among mistakes."""

    def __init__(self):
        self.judged = []

    def __call__(self, prompt, n, stop):
        question = prompt.rpartition("\n")[2]
        if question.startswith(("Numbers", "Does this")):
            self.judged.append(question.removeprefix("Numbers: "))
            return ["sure" if self.judged[-1] in ("4 4 10", "4 6", "24") or "Does" in question else "impossible"] * n
        steps = {
            HAND: "4 + 9 = 13 (left: 10 13 13)\n9 + 4 = 13 (left: 13 10 13)\n13 - 9 = 4 (left: 4 4 10)\n1 + 1 = 2",
            "4 4 10": "10 - 4 = 6 (left: 4 6)",
            "4 6": "4 + 6 = 24 (left: 24)\n4 * 6 = 24 (left: 24)",
        }
        answer = "Answer: (13 - 9) * (10 - 4) = 24" if question.startswith("Put") else "No idea."
        return [steps.get(question.rpartition("from: ")[2], answer)]


def test_the_model_judges_only_what_arithmetic_cannot():
    task, player = Game24(), Player()
    run = solve(task, HAND, player)
    assert task.output(HAND, run.outputs[0]).endswith("4 * 6 = 24 (left: 24)\nAnswer: 4 * (10 - (13 - 9)) = 24")
    assert player.judged == ["10 13 13", "4 4 10", "4 6"]


def test_the_papers_configuration_leaves_everything_to_the_model():
    task, player = Game24(paper=True), Player()
    run = solve(task, HAND, player)
    assert task.check(HAND, task.output(HAND, run.outputs[0]))
    assert run.outputs[0][2] == "4 + 6 = 24 (left: 24)"
    assert {"13 10 13", "1 + 1 = 2", "24"} < set(player.judged)


def test_code_does_not_solve_it():
    run = solve(Game24(), HAND, lambda prompt, n, stop: ["13 - 9\n10 - 4\n4 + 6\nsure"] * n)
    assert (len(run.outputs[0]), run.verified) == (3, False)


def test_ships_every_solvable_hand():
    hands = set(Game24().problems())
    assert (len(hands), "3 3 8 8" in hands, "1 1 1 1" in hands) == (1362, True, False)
