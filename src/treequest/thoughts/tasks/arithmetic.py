"""Exact arithmetic on what a model wrote: its answer, or its steps. Nothing here is evaluated as code."""

import ast
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from treequest.thoughts.reading import in_ascii_signs

_LONGEST_LINE, _LONGEST_EXPRESSION = 4_000, 400

OPERATIONS: dict[str, Callable[[Fraction, Fraction], Fraction]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}
_SIGN_OF_NODE = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}

_SPELLINGS = {
    r"\\(?:left|right|[bB]igg?[lr]?|q?quad|displaystyle|[][(),;:! ])|[$`~&]|\s": " ",
    r"(?<=[\d) ])[xX](?=[\d( ])|\b(?:times|multiplied by)\b": "*",
    r"\bdivided by\b": "/",
    r"\bplus\b": "+",
    r"\bminus\b": "-",
    r"\\(?:overline|bar|dot)\{(\d+)\}": r"\1\1",  # a recurring decimal
    r"(\d)[\u0305\u0307]": r"\1\1",
    r"(?<=\d)(?:\.{2,}|…| ?\\l?dots)": "",
    r"\| *([-+*/]) *\|": r" \1 ",  # a sign in a table's cell of its own
    r"(?<![\d)] )(?<![\d)])\*\*|\*\*(?! ?[\d(])|(?<!\w)_+|_+(?!\w)": "",  # emphasis, but not a power
    r"[\[（]": "(",
    r"[\]）]": ")",
    r" +": " ",
}
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}")
_LATEX_WRAPPER = re.compile(r"\\(?:boxed|text|textbf|mathbf|mathrm)\{([^{}]*)\}")
_NUMBERING = re.compile(r"^[^\w(]*\d{1,2}[.)] |\b(?:step|option|move) #?\d{1,2}\b(?: -(?= ))?", re.I)

_NUMBER = r"-?\d{1,30}(?:\.\d{1,30})?(?:\)?/\(?\d{1,30})?"
_OPERAND = rf"(?:\( ?){{0,4}}({_NUMBER})(?!\.?\d)(?: ?\)){{0,4}}"
_STEP = re.compile(rf"(?<![\d.]){_OPERAND} ?([-+*/]) ?{_OPERAND}")
_PAIR_IN_BRACKETS = re.compile(r"\(+ ?\d+ ?[-+*/] ?\d+ ?\)+")
_RESULT = re.compile(rf" ?= ?{_OPERAND}")
LEFT = re.compile(r"\b(?:left|remaining|leaving|leaves)\b[a-z ]{0,10}[:*]{0,3}\s*\(?([-\d./, ]*)", re.I)
"""A model's list of the numbers left, where "4 -5" and "8/3" are no steps."""

_ANSWER_LABEL = re.compile(r"\b(?:answer|solution|expression|equation)\b\W{0,3}(?:is\b|[:=]|$)", re.I)
# With whatever would change its meaning, such as a function or a power, so that those fail to parse.
_ARITHMETIC = re.compile(r"(?:\b[A-Za-z]+(?=\())?(?:-(?! )|[(\d√])(?:[-+*/()\d ^!%√]|\.(?=\d))*")
_IMPLIED_PRODUCT = re.compile(r"(?<=[\d)]) ?(?=\()|(?<=\)) ?(?=\d)")


def plain_lines(text: str) -> list[str]:
    """The lines that say something, in ASCII arithmetic, without LaTeX, emphasis and a list's numbers."""
    lines = []
    for line in text.splitlines():
        if re.search(r"\w", line) and not line.lstrip().startswith("```"):
            lines.append(_plain(line) if len(line) <= _LONGEST_LINE else "")
    return lines


@lru_cache(maxsize=4096)  # A step is read again for every path through it, and an answer for every score.
def _plain(line: str) -> str:
    line = in_ascii_signs(line).replace("\\boxed", " Answer: \\boxed")
    for pattern, plainer in _SPELLINGS.items():
        line = re.sub(pattern, plainer, line)
    while (plainer := _LATEX_WRAPPER.sub(r"\1", _LATEX_FRACTION.sub(r"((\1)/(\2))", line))) != line:
        line = plainer
    return _NUMBERING.sub("", line.replace("{", "(").replace("}", ")")).strip()


@dataclass(frozen=True, order=True)
class Expression:
    """Whole numbers, + - * / and brackets. Two that differ only in spelling and in the order of terms are equal."""

    value: Fraction
    numbers: tuple[int, ...]
    """In rising order."""
    parts: tuple[tuple[str, "Expression"], ...] = ()
    """The terms of a sum or the factors of a product, each with its sign, however they were bracketed."""

    def parts_under(self, direct: str, inverse: str) -> list[tuple[str, "Expression"]]:
        """What it adds to a longer sum (+ and -) or product (* and /)."""
        return list(self.parts) if self.parts and self.parts[0][0] in (direct, inverse) else [(direct, self)]


def read_answer(output: str, size: int) -> Expression | None:
    """The expression that an output gives as its answer, which should have `size` numbers.

    It is on or below the last line that is labelled as the answer, unless the very last line gives a whole one.
    """
    lines = plain_lines(output)
    last = _expression_in(lines[-1]) if lines else None
    if last and len(last.numbers) == size and not re.search(r"[A-Za-z]{2}", lines[-1]):
        return last
    for line, below in reversed(list(zip(lines, [*lines[1:], ""], strict=False))):
        if label := _ANSWER_LABEL.search(line):
            said = line[label.end() :]
            if expression := _expression_in(said if re.search(r"\w", said) else below):
                return expression
            if label[0].lower().startswith("answer") and ":" in label[0] and not re.search(r"\d", said):
                break  # as in "Answer: none", which takes back an earlier one
    return last


@lru_cache(maxsize=4096)
def _expression_in(line: str) -> Expression | None:
    """The longest piece of arithmetic in a line, so that "24 = ..." and "... = 4 * 6 = 24" both give the whole."""
    text = max(_ARITHMETIC.findall(line), key=lambda piece: len(re.findall(r"\d+", piece)), default="")
    # What follows it may be a remark's bracket or dash, or the end of emphasis.
    text = _IMPLIED_PRODUCT.sub("*", re.sub(r"(?:(?<! )\*)?(?: \(| - | )?$", "", text).strip())
    if len(text) > _LONGEST_EXPRESSION:
        return None
    try:
        expression = _work_out(ast.parse(text, mode="eval").body)
    except (SyntaxError, ZeroDivisionError, RecursionError, MemoryError):
        return None
    return expression if len(expression.numbers) > 1 else None


def _work_out(node: ast.expr) -> Expression:
    match node:
        case ast.Constant(value=int(number)):
            return Expression(value=Fraction(number), numbers=(number,))
        case ast.BinOp(one, operation, other) if type(operation) in _SIGN_OF_NODE:
            left, sign, right = _work_out(one), _SIGN_OF_NODE[type(operation)], _work_out(other)
            direct, inverse = "+-" if sign in "+-" else "*/"
            parts = left.parts_under(direct, inverse)
            parts += [(direct if own == sign else inverse, part) for own, part in right.parts_under(direct, inverse)]
            return Expression(
                value=OPERATIONS[sign](left.value, right.value),
                numbers=tuple(sorted(left.numbers + right.numbers)),
                parts=tuple(sorted(parts)),
            )
    raise SyntaxError


@dataclass(frozen=True, order=True)
class Term:
    """A number in hand, and the expression that made it."""

    value: Fraction
    expression: str


Hand = tuple[Term, ...]


def legal_steps(hand: Hand, text: str) -> Iterator[tuple[str, Hand]]:
    """Each step in a text that joins two numbers of the hand, written out correctly, and the hand after it.

    Only the two numbers and the sign are the model's: the result and what is left are worked out here.
    """
    for line in plain_lines(text):
        line, position = LEFT.sub(",", line), 0
        while match := _STEP.search(line, position):
            position = match.start() + 1
            if _stands_alone(match) and (step := _take_step(hand, *match.groups())):
                yield step
                result = _RESULT.match(line, match.end())  # A result of 5/2 is not a step too.
                position = (result or match).end()


def has_step(line: str) -> bool:
    """Whether a line joins two numbers, legally or not."""
    return any(_STEP.search(LEFT.sub(",", plain)) for plain in plain_lines(line))


def _stands_alone(step: re.Match[str]) -> bool:
    """Whether it is not a piece of a longer sum, such as the 4 + 9 of 4 + 9 * 10."""
    before, after = step.string[max(0, step.start() - 8) : step.start()], step.string[step.end() :]
    is_piece = re.search(r"[\d)] ?[-+*/^] ?\(*-?$", before) or re.match(r" ?[-+*/^] ?-?[\d(]", after)
    return not is_piece or bool(_PAIR_IN_BRACKETS.fullmatch(step[0]))


def _take_step(hand: Hand, one: str, sign: str, other: str) -> tuple[str, Hand] | None:
    rest = list(hand)
    first, second = _remove(rest, one), _remove(rest, other)
    if first is None or second is None or (sign == "/" and not second.value):
        return None
    made = Term(OPERATIONS[sign](first.value, second.value), f"({first.expression} {sign} {second.expression})")
    after = tuple(sorted([*rest, made]))
    return f"{_bracketed(first)} {sign} {_bracketed(second)} = {made.value} (left: {spell(after)})", after


def spell(hand: Hand) -> str:
    return " ".join(str(term.value) for term in hand)


def _bracketed(term: Term) -> str:
    return str(term.value) if term.value >= 0 and term.value.denominator == 1 else f"({term.value})"


def _remove(terms: list[Term], written: str) -> Term | None:
    """Take out the term that a number stands for: exactly, or as a decimal that was rounded, like 2.67 for 8/3."""
    try:
        number = Fraction(written.replace("(", "").replace(")", ""))
    except (ValueError, ZeroDivisionError):
        return None
    nearest = min(terms, key=lambda term: abs(term.value - number), default=None)
    decimals = len(written.partition(".")[2])
    if nearest is None or (
        nearest.value != number and not (decimals and abs(nearest.value - number) * 10**decimals < 1)
    ):
        return None
    terms.remove(nearest)
    return nearest
