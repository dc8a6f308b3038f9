"""A simulated player of Game of 24, whose mistakes and token counts are fitted to the paper's GPT-4 logs.

It reads the task's real prompts and writes text, so the whole product runs on it. What is fitted:

- proposing: the chance that a legal step is listed, by how many numbers are left, the sign, the kind of result and
  whether 24 stays within reach; and the rates of repeats, wrong lists of numbers left, and illegal steps;
- judging: the log's triples of verdicts, unreadable ones included, by how many numbers are left and whether they
  can make 24. A state always gets the same triple, since GPT-4's mistakes repeat;
- the final answer: how often it is written correctly, and how it is judged;
- tokens: the paper's prompts and GPT-4's replies, by regression on each puzzle's bill;
- whole answers: drawn from the puzzle's own 100 chain-of-thought samples.
"""

import json
import random
import re
from collections import Counter, defaultdict
from fractions import Fraction
from functools import cache
from itertools import combinations, product
from math import ceil
from pathlib import Path

import numpy as np

from treequest.llm import Chat, Reply
from treequest.thoughts import Game24
from treequest.thoughts.tasks.arithmetic import OPERATIONS, Term, legal_steps

LOGS = Path(__file__).resolve().parents[2] / "shared" / "data" / "thoughts"
TRIPLES = {
    round(20 * triple.count("sure") + triple.count("likely") + 0.001 * triple.count("impossible"), 3): triple
    for triple in product(("sure", "likely", "impossible", "(no verdict)"), repeat=3)
}


def numbers_in(text):
    """The sorted numbers of a list such as "4 8/3 1.5", or () if it is not one."""
    try:
        return tuple(sorted(map(Fraction, text.split())))
    except (ValueError, ZeroDivisionError):
        return ()


def stated_left(line):
    return numbers_in(line.rpartition("left:")[2].partition(")")[0])


def as_hand(numbers):
    return tuple(Term(number, str(number)) for number in numbers)


@cache
def moves(numbers):
    """Each different legal step, as (a, sign, b, result, numbers left)."""
    found = {}
    for i, j in combinations(range(len(numbers)), 2):
        small, large = numbers[i], numbers[j]
        rest = numbers[:i] + numbers[i + 1 : j] + numbers[j + 1 :]
        for a, sign, b in [(large, sign, small) for sign in "+-*/"] + [(small, sign, large) for sign in "-/"]:
            if b or sign != "/":
                result = OPERATIONS[sign](a, b)
                found[a, sign, b, result, tuple(sorted((*rest, result)))] = None
    return list(found)


@cache
def reaches_24(numbers):
    return numbers == (24,) or any(reaches_24(move[-1]) for move in moves(numbers))


def kind_of(move):
    a, sign, b, result, left = move
    shape = "negative" if result < 0 else "whole" if result.denominator == 1 else "above 1" if a > b else "below 1"
    return len(left), sign, shape, reaches_24(left)


class Fit:
    def __init__(self, logs=LOGS):
        self.puzzles = Game24().read(logs / "24.csv")
        self.log = json.loads((logs / "game24_bfs.json").read_bytes())
        self.offered, self.listed = Counter(), Counter()
        self.lines = defaultdict(Counter)
        self.verdicts = defaultdict(list)
        self.answers_right, self.stray_lines = [], []
        for entry in self.log:
            for step in entry["steps"]:
                self._fit_step(self.puzzles[entry["idx"]], step)
        self._fit_tokens()
        samples = json.loads((logs / "game24_cot.json").read_bytes())
        self.samples = {self.puzzles[entry["idx"]]: entry["ys"] for entry in samples}
        bill = samples[-1]["usage_so_far"]
        self.tokens["samples"] = (bill["prompt_tokens"] / 100, bill["completion_tokens"] / 10_000)

    def _fit_step(self, puzzle, step):
        children, seen = defaultdict(list), set()
        for text, value in zip(step["new_ys"], step["values"], strict=True):
            *parent, line = text.splitlines()
            children[tuple(parent)].append(line)
            if text in seen or (step["step"] == 3 and "answer" not in line.lower()):
                continue  # The original sets these values to 0 itself.
            seen.add(text)
            self.verdicts[self.judged_as(puzzle, line)].append(TRIPLES[round(value, 3)])
        for parent, lines in children.items():
            numbers = stated_left(parent[-1]) if parent else numbers_in(puzzle)
            if numbers == (24,):
                if Game24().verify(puzzle, parent):
                    self.answers_right.append(Game24().check(puzzle, lines[0]))
            elif len(numbers) > 1:
                self._fit_proposals(numbers, lines)
            else:
                self.stray_lines.append(len(lines))

    def _fit_proposals(self, numbers, lines):
        tally, taken = self.lines[len(numbers)], set()
        tally["calls"] += 1
        for line in lines:
            step = next(legal_steps(as_hand(numbers), line), None)
            if not step:
                tally["illegal"] += 1
                continue
            left = tuple(term.value for term in step[1])
            stated = stated_left(line)
            move = (step[0].split()[1], left)
            tally["legal"] += 1
            tally["repeated"] += move in taken
            tally["legal", reaches_24(left)] += 1
            tally["wrong list", reaches_24(left)] += len(stated) != len(left) or any(
                abs(a - b) > 0.05 for a, b in zip(stated, left, strict=True)
            )
            taken.add(move)
        for move in moves(numbers):
            self.offered[kind_of(move)] += 1
            self.listed[kind_of(move)] += (move[1], move[-1]) in taken

    def _fit_tokens(self):
        """The log has only a running bill, so regress each puzzle's part on its calls and proposed lines."""
        judged, calls, lines = set(), [], []
        for entry in self.log:
            texts = [text.splitlines()[-1] for step in entry["steps"] for text in step["new_ys"]]
            # The original pays for a judgement once in a whole run.
            states = {text.rpartition("left:")[2].partition(")")[0] for text in texts}
            calls.append((sum(len(step["ys"]) for step in entry["steps"]), len(states - judged)))
            lines.append((len(texts), 3 * len(states - judged)))
            judged |= states
        bills = [
            (entry["usage_so_far"]["prompt_tokens"], entry["usage_so_far"]["completion_tokens"]) for entry in self.log
        ]
        paid = np.diff(bills, axis=0, prepend=0)
        proposing, judging = np.linalg.lstsq(calls, paid[:, 0], rcond=None)[0]
        line, verdict = np.linalg.lstsq(lines, paid[:, 1], rcond=None)[0]
        self.tokens = {"propose": (proposing, line), "value": (judging, verdict)}

    @staticmethod
    def judged_as(puzzle, line):
        if "answer" in line.lower():
            return "answer", Game24().check(puzzle, line)
        numbers = stated_left(line)
        return min(len(numbers), 3), reaches_24(numbers[:4])


class SimulatedModel(Chat):
    """Its replies are a function of the seed and the question, so a run repeats at any concurrency.

    With `own_prompts`, a prompt costs a token for each four of its characters, and not what the paper's did.
    """

    def __init__(self, fit, seed=0, own_prompts=False):
        super().__init__("simulated GPT-4")
        self.fit, self.seed, self.own_prompts = fit, seed, own_prompts

    def request(self, prompt, n=1, stop=None, *, scope=None):
        kind, texts = self.write(prompt, n)
        asked, said = self.fit.tokens[kind]
        asked = ceil(len(prompt) / 4) if self.own_prompts else round(asked)
        lines = [text.count("\n") + 1 if kind == "propose" else 1 for text in texts]
        return [
            Reply(text, input_tokens=(asked + index) // n, output_tokens=round(said * lines[index]))
            for index, text in enumerate(texts)
        ]

    def write(self, prompt, n):
        """The kind of question, and `n` replies to it."""
        puzzle = re.match(r"(?:Make 24 from the numbers ([\d ]+) with)?", prompt)[1]
        last_line = prompt.rpartition("\n")[2]
        if last_line.startswith(("Numbers:", "Does this answer")):
            judged = last_line.removeprefix("Numbers:") if puzzle is None else prompt.split("\n\n")[1]
            verdicts = self.fit.verdicts[self.fit.judged_as(puzzle, judged)]
            triple = self._luck("value", puzzle, numbers_in(judged) or judged).choice(verdicts)
            return "value", [triple[index % 3] for index in range(n)]
        if last_line.startswith("List"):
            numbers = numbers_in(last_line.rpartition("from:")[2])
            return "propose", [self._proposals(numbers, self._luck(prompt, index)) for index in range(n)]
        if last_line.startswith("Put these steps"):
            return "propose", [self._answer(puzzle, re.findall(r"^.*left:.*$", prompt, re.M))] * n
        return "samples", self._luck("samples", puzzle).sample(self.fit.samples[puzzle], 100)[:n]

    def _luck(self, *about):
        return random.Random(repr((self.seed, *about)))

    def _proposals(self, numbers, luck):
        if not 2 <= len(numbers) <= 4:
            return "\n".join(
                f"{line} + 1 = {line + 1} (left: {line + 1})" for line in range(luck.choice(self.fit.stray_lines))
            )
        fit, tally, lines = self.fit, self.fit.lines[len(numbers)], []
        for move in luck.sample(moves(numbers), len(moves(numbers))):
            if luck.random() * max(fit.offered[kind_of(move)], 1) >= fit.listed[kind_of(move)]:
                continue
            a, sign, b, result, left = move
            if luck.random() < tally["wrong list", reaches_24(left)] / tally["legal", reaches_24(left)]:
                left = (*left, luck.choice((a, b)))  # The usual slip: a number that was used stays in the list.
            lines.append(f"({a}) {sign} ({b}) = {result} (left: {' '.join(map(str, left))})")
            if luck.random() < tally["repeated"] / tally["legal"]:
                lines.append(lines[-1])
            if luck.random() < tally["illegal"] / tally["legal"]:
                lines.append(f"({a}) + 97 = {a + 97} (left: {a + 97})")
        return "\n".join(lines) or "None."

    def _answer(self, puzzle, steps):
        if Game24().verify(puzzle, tuple(steps)) and self._luck("answer", puzzle, steps).choice(self.fit.answers_right):
            return Game24().output(puzzle, tuple(steps)).rpartition("\n")[2]
        return f"Answer: {puzzle.replace(' ', ' * ')} * 0 = 24"
