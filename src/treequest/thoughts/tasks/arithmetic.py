"""Exact arithmetic on what a model wrote: a whole expression, or one step. Nothing here is evaluated as code."""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

LONGEST_LINE = 400

OPERATIONS: dict[str, Callable[[Fraction, Fraction], Fraction]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}
_SIGN_OF_NODE = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}

_SPELLINGS = {
    r"\\(?:times|cdot|ast)|[×·⋅∗✕✖＊]|\\\*|(?<=[\d) ])[xX](?=[\d( ])": "*",
    r"\\div|[÷∕⁄／]": "/",
    r"[−–—－]": "-",
    r"＋": "+",
    r"\\approx|[≈＝]": "=",
    r"\\(?:left|right|[bB]igg?[lr]?|q?quad|displaystyle|[][(),;:! ])|[$`~&]|\s": " ",
    r"[\[（]": "(",
    r"[\]）]": ")",
}
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}")
_LATEX_WRAPPER = re.compile(r"\\(?:boxed|text|textbf|mathbf|mathrm)\{([^{}]*)\}")

_OPERAND = r"(?:\( ?)*(-?\d+(?:\.\d+)?(?:\)?/\(?\d+)?)(?: ?\))*"
_STEP = re.compile(rf"(?:[A-Za-z][^:=]*: *)?{_OPERAND} *([-+*/]) *{_OPERAND}(?![\d./])(?! *[-+*/] *[(\d])")


def in_ascii(line: str) -> str:
    """A line with its Unicode and LaTeX signs spelt + - * / ( ) =."""
    for pattern, sign in _SPELLINGS.items():
        line = re.sub(pattern, sign, line)
    while (plainer := _LATEX_WRAPPER.sub(r"\1", _LATEX_FRACTION.sub(r"((\1)/(\2))", line))) != line:
        line = plainer
    return line.replace("{", "(").replace("}", ")").strip()


def work_out(expression: str) -> tuple[Fraction, list[int]] | None:
    """The value of an expression of whole numbers, + - * / and brackets, and its numbers. None for anything else."""
    if len(expression) > LONGEST_LINE or not re.fullmatch(r"[-+*/()0-9 ]+", expression):
        return None
    numbers = []

    def value(node: ast.expr) -> Fraction:
        match node:
            case ast.Constant(value=int(number)):
                numbers.append(number)
                return Fraction(number)
            case ast.BinOp(left, sign, right) if type(sign) in _SIGN_OF_NODE:
                return OPERATIONS[_SIGN_OF_NODE[type(sign)]](value(left), value(right))
        raise SyntaxError

    try:
        return value(ast.parse(expression.strip(), mode="eval").body), numbers
    except (SyntaxError, ZeroDivisionError, RecursionError, MemoryError):
        return None


@dataclass(frozen=True, order=True)
class Term:
    """A number in hand, and the expression that made it."""

    value: Fraction
    expression: str


Hand = tuple[Term, ...]


def take_step(hand: Hand, line: str) -> tuple[str, Hand] | None:
    """The step that a line begins, written out correctly, and the hand after it. None if the step is not legal.

    Only the two numbers and the sign are the model's: the result and what is left are worked out here.
    """
    match = len(line) <= LONGEST_LINE and _STEP.match(in_ascii(line))
    if not match:
        return None
    rest = list(hand)
    first, sign, second = _remove(rest, match[1]), match[2], _remove(rest, match[3])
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
