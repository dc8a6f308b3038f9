"""Mini crosswords: a 5 × 5 grid with no black squares."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

from treequest.llm.reading import read_text
from treequest.thoughts.files import parse_rows, text_of
from treequest.thoughts.methods import Sampler
from treequest.thoughts.run import ThoughtPath
from treequest.thoughts.tasks.task import ASK_FOR_VERDICT, Settings, Style, Task

SIZE = 5
SLOTS = {f"h{row + 1}": slice(row * SIZE, (row + 1) * SIZE) for row in range(SIZE)} | {
    f"v{column + 1}": slice(column, None, SIZE) for column in range(SIZE)
}
CONFIDENCES = {"certain": 1.0, "high": 0.5, "medium": 0.2, "low": 0.1}

_BLANK = "_"
_SLOT = r"\b[hv][1-5]\b"
_CLUE = r"(?: ?\([^()\n]{1,200}\))?"
_WORD = r"([a-z]{5}|[a-z](?: [a-z]){4})"
# The remark runs to the next slot, since some models put all their words on one line.
_ENTRY = re.compile(
    rf"({_SLOT}){_CLUE}[.:)|=>→–— -]{{1,4}}{_WORD}(?: ?$| ?[-(\[:;,.|}}–—]((?:(?!{_SLOT}).){{0,200}}))", re.M
)
_SURENESS = "|".join(CONFIDENCES)
_BELOW_A_SLOT = re.compile(
    rf"[-•\d.) ]{{0,5}}(?:(?P<before>{_SURENESS}): )?(?P<word>[a-z]{{5}})(?(before)\b|(?=\W{{1,4}}(?:{_SURENESS})\b))"
)
_ROW = re.compile(r"^(?:row \d ?: ?|\d[.)] ?)?[| ]{0,3}((?:[a-z_][ |,]{0,3}){5})$", re.M)
_FORM = 'a puzzle is [clues, letters] or {"clues": ..., "letters": ...}: ten clues, rows first, and the 25 letters'


@dataclass(frozen=True)
class Crossword:
    clues: tuple[str, ...]
    """For the rows h1 to h5, and then the columns v1 to v5."""
    letters: str = field(repr=False)
    """The answer key, row by row, in lower case."""

    def __str__(self) -> str:
        return "\n".join(f"{slot}: {clue}" for slot, clue in zip(SLOTS, self.clues, strict=True))


class Crosswords(Task[Crossword]):
    """A thought is one word in its slot, "h2. motor". A state is judged clue by clue."""

    settings = Settings(search="dfs", n_generate_sample=8, n_evaluate_sample=1, steps=len(SLOTS))

    def problems(self) -> Sequence[Crossword]:
        return list(map(_crossword, json.loads(files(__package__).joinpath("crosswords.json").read_bytes())))

    def describe(self, problem: Crossword) -> str:
        return (
            "Solve this 5 x 5 crossword. Every answer has five letters. "
            f"h1 to h5 are the rows from the top, and v1 to v5 the columns from the left.\n{problem}"
        )

    def check(self, problem: Crossword, output: str) -> bool:
        return _read_grid(output) == problem.letters

    def score(self, problem: Crossword, output: str, chat: Sampler | None = None) -> dict[str, float]:
        """Also the shares of `letters` and of `words` that are right."""
        grid = _read_grid(output)
        return super().score(problem, output) | {
            "letters": sum(given == right for given, right in zip(grid, problem.letters, strict=True)) / len(grid),
            "words": sum(grid[cells] == problem.letters[cells] for cells in SLOTS.values()) / len(SLOTS),
        }

    def verify(self, problem: Crossword, path: ThoughtPath) -> bool:
        """Ten words that fit together: no path can be deeper, so the search has its answer."""
        return len(path) == len(SLOTS)

    def output(self, problem: Crossword, path: ThoughtPath) -> str:
        grid = _grid(path).upper()
        return "\n".join(" ".join(grid[start : start + SIZE]) for start in range(0, len(grid), SIZE))

    def final_answer(self, output: str) -> str | None:
        grid = _read_grid(output)
        return grid if grid.strip(_BLANK) else None

    def parse(self, text: str) -> Crossword:
        try:
            return _crossword(json.loads(text))
        except (json.JSONDecodeError, RecursionError):
            raise ValueError(f"{_FORM}, in JSON.") from None

    def read(self, file: str | os.PathLike[str]) -> Sequence[Crossword]:
        """The puzzles of a JSON list, or of a file with one after another."""
        try:
            return parse_rows(file, _puzzles(text_of(file)), _crossword)
        except json.JSONDecodeError as error:
            raise ValueError(f"{file}, line {error.lineno}: this is not valid JSON ({error.msg}).") from None
        except RecursionError:
            raise ValueError(f"{file} is nested too deeply: {_FORM}.") from None

    def answer_prompt(self, problem: Crossword, style: Style) -> str:
        how = "Work out the clues one by one, and end with" if style == "cot" else "Write only"
        return f"{self.describe(problem)}\n\n{how} the grid: five lines of five letters."

    def sample_prompt(self, problem: Crossword, path: ThoughtPath, style: Style) -> str:
        how = 'Reason briefly, then write "Next:" and' if style == "cot" else "Write only"
        return f'{self._progress(problem, path)}\n\n{how} the open answer that you are surest of, like "h3. plant".'

    def propose_prompt(self, problem: Crossword, path: ThoughtPath) -> str:
        return (
            f"{self._progress(problem, path)}\n\nSuggest answers that fit the open slots, one a line, each with your "
            'confidence (certain, high, medium or low), like "h3. plant (medium)". Keep "certain" for when you are.'
        )

    def value_prompt(self, problem: Crossword, path: ThoughtPath) -> list[str]:
        """One prompt for each clue with two letters or more."""
        grid = _grid(path)
        return [
            f"Crossword clue: {clue}\nLetters: {' '.join(grid[cells])}\n\nIs there a five-letter word, however rare, "
            f"that answers the clue and has these letters, where {_BLANK} is any letter? {ASK_FOR_VERDICT}"
            for clue, cells in zip(problem.clues, SLOTS.values(), strict=True)
            if grid[cells].count(_BLANK) <= SIZE - 2
        ]

    def read_proposals(self, problem: Crossword, path: ThoughtPath, reply: str) -> list[tuple[str, float]]:
        """The words for open slots that keep the letters placed, each with its confidence."""
        grid, filled = _grid(path), _filled(path)
        return [
            (f"{slot}. {word}", _confidence(remark))
            for slot, word, remark in _entries(reply)
            if slot not in filled and re.fullmatch(grid[SLOTS[slot]].replace(_BLANK, "."), word)
        ]

    def _progress(self, problem: Crossword, path: ThoughtPath) -> str:
        grid, filled = _grid(path), _filled(path)
        slots = "\n".join(f"{slot}: {' '.join(grid[cells])}" for slot, cells in SLOTS.items() if slot not in filled)
        return f"{self.describe(problem)}\n\nPlaced: {', '.join(path) or 'nothing'}\n\nOpen slots:\n{slots}"


def _plain(text: str) -> str:
    return "\n".join(line.strip() for line in re.sub(r"[*`\"]", "", text.lower()).splitlines())


def _entries(text: str) -> list[tuple[str, str, str]]:
    """Each word with its slot and the remark on it. A word with a confidence may be listed below its slot."""
    entries, heading = [], None
    for line in _plain(text).splitlines():
        if slots := re.findall(_SLOT, line):
            heading = slots[-1]
            entries += [(slot, word.replace(" ", ""), remark) for slot, word, remark in _ENTRY.findall(line)]
        elif heading and (listed := _BELOW_A_SLOT.match(line)):
            entries.append((heading, listed["word"], listed["before"] or line[listed.end() :]))
    return entries


def _filled(path: ThoughtPath) -> set[str]:
    return {slot for slot, _, _ in _entries("\n".join(path))}


def _confidence(remark: str) -> float:
    return CONFIDENCES[next((word for word in re.findall(r"[a-z]+", remark) if word in CONFIDENCES), "low")]


def _grid(path: Sequence[str]) -> str:
    grid = [_BLANK] * SIZE**2
    for slot, word, _ in _entries("\n".join(path)):
        grid[SLOTS[slot]] = word
    return "".join(grid)


def _read_grid(output: str) -> str:
    """The last five rows of letters in an output; failing that, the grid that its words make."""
    output = read_text(output).text
    rows = _ROW.findall(_plain(output))
    return re.sub(r"[ |,]", "", "".join(rows[-SIZE:])) if len(rows) >= SIZE else _grid([output])


def _crossword(puzzle: Any) -> Crossword:
    if isinstance(puzzle, dict):
        fields = {name.lower(): value for name, value in puzzle.items()}
        puzzle = [fields.get("clues"), fields.get("letters")]
    match puzzle:
        case [list(clues), list() | str() as given] if all(isinstance(text, str) for text in [*clues, *given]):
            clues = [" ".join(clue.split()) for clue in clues if clue.strip()]
            letters = "".join("".join(given).lower().split())
            if len(clues) == len(SLOTS) and re.fullmatch(r"[a-z]{25}", letters):
                return Crossword(tuple(clues), letters)
            raise ValueError(f"{_FORM}, a to z. This one has {len(clues)} clues and the letters {letters!r:.40}.")
    raise ValueError(f"{_FORM}.")


def _puzzles(text: str) -> Iterator[tuple[int, Any]]:
    """Each puzzle with the line on which it starts, which parsing the whole text at once would lose."""
    decoder, next_value = json.JSONDecoder(), re.compile(r"[^\s,]")
    listed = re.match(r"\s*\[(?=\s*(?:\[\s*\[|\{|\]))", text)
    position, counted, line = listed.end() if listed else 0, 0, 1
    end = re.compile(r"[\s,]*\]\s*" if listed else r"[\s,]*")
    while not end.fullmatch(text, position):
        start = next_value.search(text, position)
        position = start.start() if start else len(text)
        line, counted = line + text.count("\n", counted, position), position
        puzzle, position = decoder.raw_decode(text, position)
        yield line, puzzle
