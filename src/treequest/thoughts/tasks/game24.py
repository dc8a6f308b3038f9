"""Game of 24: make 24 from four numbers with + - * /."""

import csv
import os
import re
import zlib
from collections.abc import Hashable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache, lru_cache
from itertools import combinations, combinations_with_replacement

from treequest.llm.reading import read_text
from treequest.thoughts.files import lines_of, parse_rows
from treequest.thoughts.methods import VERDICT_VALUES, Sampler
from treequest.thoughts.reading import read_list
from treequest.thoughts.run import ThoughtPath
from treequest.thoughts.search import Evaluate, Propose
from treequest.thoughts.tasks.arithmetic import LEFT, Expression, Hand, Term, has_step, legal_steps, read_answer, spell
from treequest.thoughts.tasks.task import ASK_FOR_VERDICT, Settings, Style, Task

TARGET, HAND_SIZE = 24, 4

_RULES = "with + - * / and brackets, using each number exactly once"
_STEP_FORM = """\
A step joins two of the numbers with + - * or /, and lists the numbers left. From 3 5 8 12, three of the steps are:
3 + 5 = 8 (left: 8 8 12)
12 / 3 = 4 (left: 4 5 8)
8 - 5 = 3 (left: 3 3 12)"""
_JUDGED_EXAMPLES = """\
Numbers: 3 8
3 * 8 = 24
sure

Numbers: 5 7 10
5 + 7 + 10 = 22 and (7 - 5) * 10 = 20. Neither is 24, but it is within reach.
likely

Numbers: 1 2 2
(1 + 2) * 2 = 6 is the most that they make.
impossible"""

_HEADINGS = {"puzzles", "puzzle", "numbers", "hand", "problem", "problems"}


class Game24(Task[str]):
    """A problem is a text such as "4 9 10 13", and a thought is one step, "13 - 9 = 4 (left: 4 4 10)".

    The model proposes every step and judges every open state. Code does the bookkeeping: it repairs a step's result
    and list of numbers, drops illegal steps, merges equal states, sees whether a last step made 24, and writes the
    answer. With `paper=True` all of that is left to the model, as in the paper.
    """

    baseline_samples = 100
    usual_range = range(900, 1000)

    def __init__(self, paper: bool = False) -> None:
        self.paper = paper
        # Proposals come in no order of merit, so DFS has to try them all.
        self.settings = replace(Settings(), steps=4 if paper else 3, max_children=20)

    def problems(self) -> Sequence[str]:
        """The 1,362 hands from 1 to 13 that can be solved, in a fixed order that mixes easy and hard ones."""
        return _solvable_hands()

    def describe(self, problem: str) -> str:
        return f"Make {TARGET} from the numbers {problem} {_RULES}."

    def check(self, problem: str, output: str) -> bool:
        """Whether the answer's expression uses each number once and is exactly 24, whatever it claims to be."""
        answer = self.final_answer(output)
        return answer is not None and answer.value == TARGET and list(answer.numbers) == sorted(_numbers(problem))

    def final_answer(self, output: str) -> Expression | None:
        return read_answer(read_text(output).text, HAND_SIZE)

    def verify(self, problem: str, path: ThoughtPath) -> bool:
        return not self.paper and [term.value for term in _hand(problem, path)] == [TARGET]

    def output(self, problem: str, path: ThoughtPath) -> str:
        if self.verify(problem, path):
            path = (*path, f"Answer: {_hand(problem, path)[0].expression[1:-1]} = {TARGET}")
        return super().output(problem, path)

    def key(self, problem: str, path: ThoughtPath) -> Hashable:
        return path if self.paper else self._left(problem, path)

    def parse(self, text: str) -> str:
        return " ".join(map(str, _numbers(text)))

    def read(self, file: str | os.PathLike[str]) -> Sequence[str]:
        """The hands in a table's column "Puzzles", or in a file of one hand a line."""
        lines = [(number, line) for number, line in lines_of(file) if re.search(r"\w", line) and line[0] != "#"]
        for position, (_, line) in enumerate(lines[:20]):
            # The separator that splits the header into the most cells is the table's.
            separator = max(",;\t|", key=line.count)
            names = [name.strip().lower() for name in _cells(line, separator)]
            if column := next((index + 1 for index, name in enumerate(names) if name in _HEADINGS), None):
                cells = ((number, _cells(row, separator)) for number, row in lines[position + 1 :] if row != line)
                rows = (
                    (number, "".join(row[column - 1 : column] if names[1:] else " ".join(row))) for number, row in cells
                )
                return parse_rows(file, rows, self.parse)
        return parse_rows(file, lines, self.parse)

    def answer_prompt(self, problem: str, style: Style) -> str:
        how = f"{_STEP_FORM}\n\nWrite your three steps, and then" if style == "cot" else "Write only"
        return f"{self.describe(problem)}\n\n{how} {_ANSWER_FORM}"

    def sample_prompt(self, problem: str, path: ThoughtPath, style: Style) -> str:
        how = 'Reason briefly, then write "Next:" and one step' if style == "cot" else "Write just one step"
        return self._step_prompt(problem, path, how)

    def propose_prompt(self, problem: str, path: ThoughtPath) -> str:
        return self._step_prompt(problem, path, "List, one a line and with nothing else, up to ten promising steps")

    def value_prompt(self, problem: str, path: ThoughtPath) -> str:
        if self.paper and "answer" in path[-1].lower():
            return (
                f"{self.describe(problem)}\n\n{path[-1]}\n\n"
                "Does this answer keep to the rules and make 24? Reply sure if it does, and impossible if not."
            )
        return (
            f"Can the numbers make {TARGET} {_RULES}? {ASK_FOR_VERDICT}\n\n"
            f"{_JUDGED_EXAMPLES}\n\nNumbers: {self._left(problem, path)}"
        )

    def read_proposals(self, problem: str, path: ThoughtPath, reply: str) -> list[str]:
        if self.paper:
            return _steps_as_written(reply)
        return list(dict.fromkeys(step for step, _ in legal_steps(_hand(problem, path), reply)))

    def generator(self, chat: Sampler, settings: Settings) -> Propose[str]:
        ask = super().generator(chat, settings)
        return lambda problem, path: ask(problem, path) if self.paper or len(_hand(problem, path)) > 1 else []

    def evaluator(self, chat: Sampler, settings: Settings) -> Evaluate[str]:
        judge = super().evaluator(chat, settings)

        def evaluate(problem: str, paths: list[ThoughtPath]) -> list[float]:
            known = {path: self._known_value(problem, path) for path in paths}
            open_paths = [path for path in paths if known[path] is None]
            judged = iter(judge(problem, open_paths))
            return [next(judged) if (value := known[path]) is None else value for path in paths]

        return evaluate

    def _known_value(self, problem: str, path: ThoughtPath) -> float | None:
        if self.paper:
            return 0.0 if len(path) == 4 and "answer" not in path[-1].lower() else None
        if len(_hand(problem, path)) > 1:
            return None
        return VERDICT_VALUES["sure"] if self.verify(problem, path) else 0.0

    def _left(self, problem: str, path: ThoughtPath) -> str:
        if not (self.paper and path):
            return spell(_hand(problem, path))
        listed = LEFT.findall(path[-1])
        return " ".join(listed[-1].replace(",", " ").split()).rstrip(".") if listed else path[-1]

    def _step_prompt(self, problem: str, path: ThoughtPath, request: str) -> str:
        left = self._left(problem, path)
        if self.paper and left == str(TARGET):
            return f"{self._progress(problem, path)}\n\nPut these steps together. Write only {_ANSWER_FORM}"
        # Code keeps the history, so the prompt needs none, and every puzzle that reaches this state shares the reply.
        opening = self._progress(problem, path) if self.paper else f"The aim is to make {TARGET} {_RULES}."
        return f"{opening}\n\n{_STEP_FORM}\n\n{request} from: {left}"


_ANSWER_FORM = 'a last line with the whole expression, in the form "Answer: (12 - 8) * (1 + 5) = 24".'


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True))


def _numbers(problem: str) -> list[int]:
    numbers = re.split(r"[\s,;]+", problem.strip().strip("\"'[](),;").strip())
    if len(numbers) != HAND_SIZE or not all(re.fullmatch(r"[0-9]{1,6}", number) for number in numbers):
        raise ValueError(
            f"{problem!r:.60} is not a hand. Write four whole numbers, like 4 9 10 13; "
            'in a table, put them in one column named "Puzzles".'
        )
    return list(map(int, numbers))


@lru_cache(maxsize=4096)
def _hand(problem: str, path: ThoughtPath) -> Hand:
    """The numbers in hand after the steps, or none at all after an illegal one."""
    if not path:
        return tuple(Term(Fraction(number), str(number)) for number in sorted(_numbers(problem)))
    return next((hand for _, hand in legal_steps(_hand(problem, path[:-1]), path[-1])), ())


def _steps_as_written(reply: str) -> list[str]:
    """The lines that hold a step or an answer, legal or not, each with the list of numbers left from the line below."""
    steps: list[str] = []
    for line in reply.splitlines():
        for item in read_list(line):
            if has_step(item):
                steps.append(item)
            elif steps and LEFT.search(item) and not LEFT.search(steps[-1]):
                steps[-1] += f" ({item.strip('()')})"
    return steps


@cache
def _solvable_hands() -> tuple[str, ...]:
    """Only for the list of problems: no search uses this."""

    @cache
    def reachable(numbers: tuple[int, ...]) -> set[float]:
        if len(numbers) == 1:
            return {numbers[0]}
        made = set()
        for size in range(1, len(numbers)):
            for some in set(combinations(numbers, size)):
                others = list(numbers)
                for number in some:
                    others.remove(number)
                for a in reachable(some):
                    for b in reachable(tuple(others)):
                        made |= {a + b, a - b, a * b, a / b if b else a}
        return made

    hands = combinations_with_replacement(range(1, 14), 4)
    solvable = [hand for hand in hands if any(abs(made - TARGET) < 1e-9 for made in reachable.__wrapped__(hand))]
    return tuple(sorted((" ".join(map(str, hand)) for hand in solvable), key=lambda text: zlib.crc32(text.encode())))
