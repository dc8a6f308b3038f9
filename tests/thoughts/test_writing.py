import pytest

from treequest.thoughts import CreativeWriting, solve

PROBLEM = 'Mr. Lee isn\'t in. Was it "late"? It cost 2.50 in the U.S. Navy. The end!'
PARAGRAPHS = ["A. Mr. Lee isn’t in.", "B. **Was it “late”?**", "C, and it cost 2.50 in the U.S. Navy.", "D. The end!"]
PASSAGE = "\n\n".join(PARAGRAPHS)


@pytest.mark.parametrize(
    ("output", "right"),
    [
        (PASSAGE, True),
        ("\n".join(PARAGRAPHS), True),
        (f"# A title\n\n{PASSAGE}\n\n---", True),
        (f"Plan:\n1. Begin.\n\n2. End.\n\n**Passage:**\n{PASSAGE}", True),
        (" ".join(PARAGRAPHS), False),
        ("\n\n".join(reversed(PARAGRAPHS)), False),
        (f"{PASSAGE} Really.", False),
        (f"{PASSAGE}\n\nA fifth paragraph.", False),
        (PASSAGE.replace("The end", "Soothe end"), False),
        ("", False),
    ],
)
def test_each_paragraph_must_end_with_its_sentence(output, right):
    assert CreativeWriting().check(PROBLEM, output) is right


def test_coherence_is_the_mean_of_the_readable_marks():
    marks = [
        "Its 4 paragraphs flow.\n**Score:** 10",
        "On a scale of 1 to 10, I give it 7/10.",
        "4",
        "Fine.",
        "Score: 11",
    ]
    assert CreativeWriting().score(PROBLEM, PASSAGE, lambda *_: marks) == {"solved": 1, "coherence": 7}
    assert CreativeWriting().score(PROBLEM, PASSAGE, lambda *_: ["Fine."]) == {"solved": 1}


def test_votes_for_a_plan_and_then_for_a_passage():
    asked = []

    def chat(prompt, n, stop):
        asked.append(n)
        if "Best choice" in prompt:
            return ["Best choice: 2"] * n
        return ["Dull.", f"Passage:\n{PASSAGE}"] if "plan 1" in prompt else [f"plan {number}" for number in range(n)]

    run = solve(CreativeWriting(), PROBLEM, chat)
    assert (run.outputs, asked) == ([("plan 1", PASSAGE)], [5, 5, 5, 5])


def test_shipped_problems_have_four_sentences():
    task = CreativeWriting()
    assert all("of 4 short paragraphs" in task.describe(problem) for problem in task.problems())


@pytest.mark.parametrize(
    ("line", "sentences"),
    [
        ("Prof. Ito met Capt. A. Bell. It rained.", ["Prof. Ito met Capt. A. Bell.", "It rained."]),
        ("1. It rained. We left.", ["It rained.", "We left."]),
        ("1. It rained. 2. We left. 3) Rain fell.", ["It rained.", "We left.", "Rain fell."]),
        (
            "J. K. Ito lives at No. 5 Elm St. He said no. Rain fell.",
            ["J. K. Ito lives at No. 5 Elm St.", "He said no.", "Rain fell."],
        ),
        (
            "We met at 5 p.m. The score was 2. So do I. It rained.",
            ["We met at 5 p.m.", "The score was 2.", "So do I.", "It rained."],
        ),
        ("We met at 5 p.m. | Rain fell.", ["We met at 5 p.m.", "Rain fell."]),
    ],
)
def test_a_problem_is_split_into_whole_sentences(line, sentences):
    task = CreativeWriting()
    assert [row.partition("ends: ")[2] for row in task.describe(task.parse(line)).splitlines()[1:]] == sentences
