import json

import pytest

from treequest.thoughts import CreativeWriting, Crosswords, Game24

PUZZLE = Crosswords().problems()[0]
AS_PAIR = [list(PUZZLE.clues), list(PUZZLE.letters.upper())]
AS_OBJECT = {"Clues": PUZZLE.clues, "letters": ["feast", "lance", "organ", "alert", "tyres"]}


@pytest.fixture
def read(tmp_path):
    def read(task, content):
        file = tmp_path / "problems"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return task.read(file)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "Rank,Puzzles,Solved\n1,1 1 4 6,99%\n2,4 9 10 13,50%",
        '\ufeffMy hands;;\r\n;;\r\n"Rank";" PUZZLES ";"Solved"\r\n1;1  1 4 6;99,2\r\n;;\r\n2;"4, 9, 10, 13";5\r\n',
        "puzzle\tnote\n1 1 4 6\teasy\npuzzle\tnote\n4 9 10 13\n",
        "Puzzles\n1,1,4,6\n4 9 10 13\n",
        "1 1 4 6\n\n# a harder one\n4\u00a09 10 13 \n",
        "1,1,4,6\r[4, 9, 10, 13]",
    ],
)
def test_hands(read, text):
    assert read(Game24(), text) == ["1 1 4 6", "4 9 10 13"]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([AS_PAIR] * 2, indent=2),
        "\ufeff" + json.dumps([AS_OBJECT, AS_PAIR]) + "\r\n",
        f"{json.dumps(AS_PAIR)}\n\n{json.dumps(AS_OBJECT)}\n",
    ],
)
def test_crosswords(read, text):
    assert read(Crosswords(), text) == [PUZZLE] * 2


def test_sentences(read):
    assert read(CreativeWriting(), "\ufeffOne.  Two.\tThree. Café. \r\n\r\nFive? Six!") == [
        "One. Two. Three. Café.",
        "Five? Six!",
    ]


@pytest.mark.parametrize(
    ("task", "content", "message"),
    [
        (Game24(), "Rank,Puzzles\n1,1 1 4 6\n\n2,4 9 10\n", "line 4: '4 9 10' is not a hand"),
        (Game24(), "Rank,Puzzles\n1,1 1 4 6\n2\n", "line 3: '' is not a hand"),
        (Game24(), "Rank,Cards\n1,1 1 4 6\n", 'line 1: .* named "Puzzles"'),
        (Game24(), "1 1 4 6.5", "line 1"),
        (Game24(), "Puzzles\n", "holds no problems"),
        (Game24(), "1 1 4 6".encode("utf-16"), "Save the file as UTF-8"),
        (CreativeWriting(), "One. Two.\nOnly one.", "line 2: .* has 1"),
        (CreativeWriting(), "One. Two.\nCafé. Tea.".encode("cp1252"), "line 2: this is not UTF-8"),
        (Crosswords(), f"[\n{json.dumps(AS_PAIR)},\n{json.dumps([['clue'], 'abc'])}]", "line 3: .* has 1 clues"),
        (Crosswords(), f"[\n{json.dumps(AS_PAIR)},\n", "line 3: this is not valid JSON"),
        (Crosswords(), "[]", "holds no problems"),
        (Crosswords(), "7", "line 1: a puzzle is"),
        (Crosswords(), "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda parameter: parameter[:30] if isinstance(parameter, str) else "",
)
def test_a_bad_row_is_named_by_its_line(read, task, content, message):
    with pytest.raises(ValueError, match=message):
        read(task, content)
