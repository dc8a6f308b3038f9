"""Verdicts, ballots, marks and lists, read as chat models write them. None means that a reply cannot be read.

They take a reply's answer alone: `treequest.llm` has set its thinking apart.
"""

import re
from contextlib import suppress
from fractions import Fraction
from typing import Literal

VerdictWord = Literal["sure", "likely", "impossible"]

# A judgement stands at one end of a reply, so the middle of a very long one is passed over.
_END_LENGTH = 5_000

_WORDS: dict[str, VerdictWord] = {
    "sure": "sure",
    "likely": "likely",
    "maybe": "likely",
    "unsure": "likely",
    "impossible": "impossible",
    "unlikely": "impossible",
    "possible": "likely",
}
_NEGATED: dict[str, VerdictWord] = {"sure": "likely", "likely": "impossible", "impossible": "likely"}
_NEGATION = r"(?:\bnot|n['’]t) (?:\w{2,10}ly |very |so |quite |seem |look )?"
_VERDICT = rf"(?P<negation>{_NEGATION})?\b(?P<word>{'|'.join(_WORDS)})\b"
_DECORATION = r"[^\w\n.!?,:;]{0,12}"
_VERDICT_LABELS = "verdict|answer|judge?ment|evaluation|conclusion|rating"
# From the plainest forms to the loosest. Within a group, the last occurrence counts: a model may change its mind.
_VERDICT_FORMS = [
    [
        rf"\b(?:{_VERDICT_LABELS}){_DECORATION}(?: is:?|:)\s{{0,4}}{_DECORATION}{_VERDICT}",
        rf"^{_DECORATION}{_VERDICT}{_DECORATION}[.!]?{_DECORATION}$",
        rf"\b(?:wait|actually|on second thoughts?|correction)\b[\s\S]{{0,300}}?{_VERDICT}\W{{0,6}}\Z",
    ],
    [rf"(?:\*\*|__|`|\\boxed\{{(?:\\text\{{)?){_VERDICT}[.!]?[*_`}}]"],
    [rf"(?:^|[.!?] ){_VERDICT}(?:[.!:,;]| [-–—(])"],
    # A bare "possible" is more often "the possible sums" than a verdict.
    [rf"{_VERDICT}(?:(?<!\bpossible)|(?<=not possible))"],
]
_NOT_A_VERDICT = re.compile(
    r"\A\W{0,4}sure(?: thing)?(?:[!,](?=\s*[a-z])|(?=\. (?:let|here|i)\b))"
    r"|\b(?:make|making|made|be) sure\b|\bsure (?:that )?you\b"
    r"|\bsure\W{1,6}likely\W{1,6}(?:or\W{1,4})?impossible"
)

_NUMBER = r"(?<![\w.])(-?\d{1,9}(?:\.\d{1,9})?|\.\d{1,9})(?!\d|\.\d)"
_CANDIDATE = r"(?:choice|candidate|option|plan|passage|attempt|number|no\.)"
_NAMED = rf"(?:(?:the )?{_CANDIDATE} ?)?[#{{(\[]{{0,2}}{_NUMBER}"
_BALLOT_LABELS = rf"best(?:[ _]?{_CANDIDATE})?|choice|vote|winner|answer|verdict"
_BALLOT_FORMS = [
    [
        rf"\b(?:best(?: {_CANDIDATE})?|(?:final|my) (?:choice|answer|vote)|winner) ?:\s{{0,4}}{_NAMED}",
        rf"\bthe best {_CANDIDATE} is {_NAMED}\W{{0,3}}\Z",
        rf"\[\[{_NAMED}\]\]",
    ],
    [rf"\bbest(?: {_CANDIDATE}| one)?(?: is| would be)?[\s:]{{1,4}}{_NAMED}"],
    [rf"\b{_CANDIDATE} #?{_NUMBER} (?:is|seems|looks) (?!not )(?:\w+ )?(?:the )?(?:best|most promising|strongest)"],
    [
        rf"(?<!not )(?<!n['’]t )\b(?:vote(?: for)?|choose|pick|select|winner(?: is)?|(?:answer|verdict)(?: is)?"
        rf"|most promising(?: {_CANDIDATE}| one)? is)[\s:]{{1,4}}{_NAMED}"
    ],
    [rf"(?:\A|\n) ?(?:{_CANDIDATE}: ?)?{_NAMED}[.)\]]?\Z"],
]
_RUNNER_UP = re.compile(r"\b(?:second|third|2nd|3rd|next|least)[- ](?:best|most promising|promising|strongest)\b")
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_ORDINAL = re.compile(rf"\b(?:the )?({'|'.join(_ORDINALS)}) (?:{_CANDIDATE}|one)\b")

_SCALE = rf" ?(?:(%)|(?:/|out of) ?{_NUMBER})"
_SCORE_LABELS = "score|rating|mark|coherence|coherency"
_SCORE_FORMS = [
    [rf"\b(?:{_SCORE_LABELS}) ?[:=]\s{{0,4}}\[{{0,2}}{_NUMBER}(?:{_SCALE})?", rf"\[\[{_NUMBER}(?:{_SCALE})?\]\]"],
    [rf"\b(?:{_SCORE_LABELS})(?: is| of)?[\s:=]{{1,4}}{_NUMBER}(?:{_SCALE})?"],
    [rf"^ ?{_NUMBER}(?:{_SCALE})?\.? ?$"],
    [rf"\A{_NUMBER}(?:{_SCALE})?(?=[,:;]|\. [a-z]| [-–—(]| because)(?! - \d)"],
    [rf"{_NUMBER}{_SCALE}"],
    [rf"{_NUMBER}(?:{_SCALE})?\.?\Z"],
    [rf"\A\D*{_NUMBER}(?:{_SCALE})?\D*\Z"],
]
_NOT_A_SCORE = re.compile(r"\b(?:step|paragraph|sentence|line)s? #?\d{1,3}\b(?!\.\d)")
_RANGE = re.compile(r"\b(?:from|between|of)? ?[01](?:\.0)? ?(?:to|and|-|–) ?(?:10|1)(?:\.0)?\b(?!\.\d)")
_ANSWER_FORMS = [
    [
        r"\\(?:boxed|fbox) ?\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})+)\}",
        # A box that follows a label is the answer, so such a line is left to the form above.
        r"(?i:(?<!if the )(?<!whether the )(?<![a-z])answer[*_]{0,2}(?: is\b[*_]{0,2}:?|:)|^#### (?=\W{0,2}\d\S*$))"
        r"[*_]{0,2}(?:[^\w\n]{0,8}\n){0,4}"
        r"(?!.*\\boxed| (?:correct|right|valid|verified|consistent)\b)((?=.*\w).+?)(?=[.!] [A-Z]|$)",
    ],
    [r"^(?=.*\w)(.+)"],
]
_SIGN_OFF = re.compile(
    r"(?:^|(?<=[.!] ))[^\w\n]{0,8}(?:(?:i )?hope(?:fully)? (?:this|that|it|you)|(?:please )?(?:let me know|feel free)"
    r"|if you (?:have|need|want|would)|(?:would|do) you (?:like|want|need|have)|is there anything"
    r"|(?:happy|glad) to help|good luck|thank(?:s| you) for|have a (?:nice|good|great)|cheers\b).*",
    re.I | re.M,
)
# One number, perhaps with a unit or in a sentence that affirms it. A capital beside it may be a name, as in "March 3".
_AMOUNT = re.compile(
    r"(?!.*(?:\b(?:[Nn]o|never|impossible|unable)|[Nn]ot|n't)\b)"
    r"(?:[a-z] ?= ?|(?:[A-Z][a-z']*,? (?=[a-z])|(?:So|Thus|Hence|Therefore),? |\w+: )?(?:[a-z',:]+ )*)"
    r"(?P<number>[-+]?(?:\d{1,3}(?:,\d{3})+|\d*)(?:\.\d+)?(?: ?/ ?\d+|[eE][-+]?\d{1,3})?)"
    r"(?: (?!(?:thousand|[mb]illion|pi)\b)[a-z]{2,}){0,3}\.?"
)
_SIGNS = {
    r"\\(?:times|cdot|ast)|[×·⋅∗✕✖＊]\ufe0f?|\\\*": "*",
    r"\\div|[÷∕⁄／]": "/",
    r"[−–—－]": "-",
    r"＋": "+",
    r"\\approx|[≈＝]": "=",
}
_BULLET = re.compile(r"(?:[-*•+]|\(?\d{1,3}[.)]|(?:step|option) \d{1,3}[.:])\s+(?!\s|[-+*/×÷−] )", re.I)


def read_verdict(reply: str) -> VerdictWord | None:
    text = _judgement(reply, _VERDICT_LABELS).replace("__", "**").replace("_", " ")
    match = _last_match(_VERDICT_FORMS, _NOT_A_VERDICT.sub("", text))
    if not match:
        return None
    verdict = _WORDS[match["word"]]
    return _NEGATED[verdict] if match["negation"] else verdict


def read_ballot(reply: str, count: int) -> int | None:
    """The index, from 0, of the candidate that a ballot names among `count` numbered from 1."""
    text = _RUNNER_UP.sub("runner-up", _unmarked(_judgement(reply, _BALLOT_LABELS)))
    text = _ORDINAL.sub(lambda ordinal: f"choice {_ORDINALS.index(ordinal[1]) + 1}", text)
    match = _last_match(_BALLOT_FORMS, text)
    return int(match[1]) - 1 if match and match[1].isdecimal() and 1 <= int(match[1]) <= count else None


def read_score(reply: str, out_of: float = 1) -> float | None:
    """A score from 0 to `out_of`, written as such, as a fraction like 8/10, or as a percentage."""
    text = _NOT_A_SCORE.sub("", _RANGE.sub("", _unmarked(_judgement(reply, _SCORE_LABELS))))
    match = _last_match(_SCORE_FORMS, re.sub(r"(?<=\d),(?=\d\d?\b)", ".", text).replace(" ()", "").strip())
    if not match:
        return None
    number, scale = float(match[1]), 100 if match[2] else float(match[3] or out_of)
    return number * out_of / scale if 0 <= number <= scale and scale else None


def read_list(reply: str) -> list[str]:
    """One item a line, without numbers, bullets, code fences and the remarks around a list."""
    lines = [re.sub(r"^(?:> ?)+", "", line.strip()).strip() for line in reply.splitlines()]
    fences = [index for index, line in enumerate(lines) if line.startswith("```")]
    if len(fences) == 2:
        lines = lines[fences[0] : fences[1]]
    lines = [line for line in lines if any(map(str.isalnum, line)) and not line.startswith(("```", "# ", "##"))]
    bulleted = [line[bullet.end() :] for line in lines if (bullet := _BULLET.match(line))]
    items = [item.replace("**", "").strip("` ") for item in bulleted or lines]
    return [item for item in items if item and not item.endswith(":")]


def after_label(reply: str, label: str) -> str:
    """What follows the last line that starts with `label:`, or the whole reply when none does."""
    heading = rf"^(?:[^\w\n]|_){{0,8}}{re.escape(label)}[*_]{{0,2}}(?::[*_]{{0,2}}|$)"
    return re.split(heading, reply, flags=re.I | re.M)[-1].strip()


def final_answer(output: str) -> str | None:
    """An output's last boxed or labelled answer, or else its last line before any sign-off, in one spelling."""
    text = output.replace("\r", "")
    match = _last_match(_ANSWER_FORMS, _SIGN_OFF.sub("", text)) or _last_match(_ANSWER_FORMS, text)
    if not match:
        return None
    answer = re.sub(r"\\[dt]?frac\{(-?\d+)\}\{(\d+)\}", r"\1/\2", in_ascii_signs(match[1]))
    answer = re.sub(r"\\(?:text\w*|mathrm)\{([^{}]*)\}|\{(,)\}", r"\1\2", answer)
    answer = re.sub(r"\*\*|__|\\?[`$]|\\[][(),!]|\\(?=[% ])", "", answer)
    answer = re.sub(r"^(\S+|.*[\d)}]) ?[.!]$", r"\1", " ".join(answer.split()))  # A sentence keeps its end.
    if amount := _AMOUNT.fullmatch(answer):
        with suppress(ValueError, ZeroDivisionError):
            return str(Fraction(re.sub("[, ]", "", amount["number"])))
    return answer.replace(" ", "").casefold()


def in_ascii_signs(text: str) -> str:
    """The text with its Unicode and LaTeX signs of arithmetic spelt + - * / =."""
    for pattern, sign in _SIGNS.items():
        text = re.sub(pattern, sign, text)
    return text


def _judgement(reply: str, labels: str) -> str:
    """The part of a reply that holds its judgement, in lower case. In JSON or tags, that is one field's value."""
    text = reply.strip()
    if len(text) > 2 * _END_LENGTH:
        text = f"{text[:_END_LENGTH]}\n{text[-_END_LENGTH:]}"
    text = text.lower().replace("\r", "")
    name = rf"(?:[a-z]{{1,20}}_)?(?:{labels})"
    fields = [rf"""["']{name}["']\s*:\s*["']?([^"'\n,{{}}]{{1,40}})["'\n,}}]""", rf"<{name}>([^<]{{1,40}})</"]
    field = _last_match([fields], text)
    return field[1].strip() if field else text


def _unmarked(text: str) -> str:
    return re.sub(r"[*_`$]|\\boxed\{|\}", "", text).strip()


def _last_match(groups: list[list[str]], text: str) -> re.Match[str] | None:
    """The match that ends last, in the first group of patterns that has any."""
    for forms in groups:
        if matches := [match for form in forms for match in re.finditer(form, text, re.M)]:
            return max(matches, key=re.Match.end)
    return None
