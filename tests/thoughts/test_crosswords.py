from dataclasses import replace

import pytest

from treequest.thoughts import Crosswords, solve

TASK = Crosswords()
PUZZLE = TASK.problems()[0]
ROWS, COLUMNS = ["feast", "lance", "organ", "alert", "tyres"], ["float", "early", "anger", "scare", "tents"]
WORDS = [
    f"{side}{number}. {word}" for side, words in (("h", ROWS), ("v", COLUMNS)) for number, word in enumerate(words, 1)
]


@pytest.mark.parametrize(
    "output",
    [
        "\n".join(ROWS),
        "h1 is maybe BEAST\nGuess\n```\n" + "\n".join(" ".join(row.upper()) for row in ROWS) + "\n```\nEnjoy it!",
        "\n".join(f"| {' | '.join(row)} |" for row in ROWS),
        "\n".join(f"Row {number}: **{row}**" for number, row in enumerate(ROWS, 1)),
        "\n".join(WORDS[5:]),
    ],
)
def test_reads_a_grid(output):
    assert TASK.score(PUZZLE, output) == {"solved": 1, "letters": 1, "words": 1}


def test_scores_letters_and_words():
    assert TASK.score(PUZZLE, "\n".join(["beast", *ROWS[1:]])) == {"solved": 0, "letters": 24 / 25, "words": 0.8}
    assert TASK.score(PUZZLE, "No idea. " * 50_000) == {"solved": 0, "letters": 0, "words": 0}


def test_proposals_keep_the_letters_placed_and_rank_by_summed_confidence():
    replies = [
        "1. **h2. LANCE** (medium)\n2. v1. float (high)\n3. v2. later (certain)\n4. h1. feast (certain)",
        "h2: lance - high\nh3. organs (certain)\nh4. alert (low)\nh5. tyres (certain)\nh6. tyres (certain)",
    ]
    propose = TASK.generator(lambda prompt, n, stop: replies, TASK.settings)
    assert propose(PUZZLE, ("h1. feast",)) == ["h5. tyres", "h2. lance", "v1. float", "h4. alert"]


@pytest.mark.parametrize(
    "reply",
    [
        "| slot | word | confidence |\n| h1 | FEAST | high |\n| h2 | LANCE | medium |",
        "> h1 (A lavish meal): feast (high)\n> Try h2 → L A N C E (medium)",
        '1. h1: _ _ _ _ _\n   - High: "feast"\n   - Low: "hat"\n2. h2: _ _ _ _ _\n   - Medium: "lance"\nThese fit.',
        "**h1**\n- feast (high)\n\nFor h2:\n1. lance - medium\nHappy solving!",
        "h1. feast (high), h2. lance (medium)",
    ],
)
def test_words_are_found_wherever_they_stand(reply):
    assert TASK.read_proposals(PUZZLE, (), reply) == [("h1. feast", 0.5), ("h2. lance", 0.2)]


def player(prompts):
    def chat(prompt, n, stop):
        prompts.append(prompt)
        if prompt.startswith("Crossword clue"):
            return ["impossible" if "Letters: b l" in prompt else "sure"] * n
        return ["\n".join(["h1. beast (certain)", *(f"{word} (high)" for word in WORDS)])] * n

    return chat


def test_one_impossible_clue_prunes_and_the_search_backtracks():
    run = solve(TASK, PUZZLE, player([]), replace(TASK.settings, max_children=2, max_nodes=500))
    assert run.candidates["h1. beast", "h2. lance"].fate == "dropped"
    assert TASK.check(PUZZLE, TASK.output(PUZZLE, run.outputs[0]))


def test_the_answer_key_never_steers_the_search():
    with_key, without_key = [], []
    solve(TASK, PUZZLE, player(with_key))
    solve(TASK, replace(PUZZLE, letters="x" * 25), player(without_key))
    assert with_key == without_key
