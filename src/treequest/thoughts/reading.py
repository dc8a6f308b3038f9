"""Verdicts, ballots, marks and lists, read as chat models write them. None means that a reply cannot be read."""

import re
from typing import Literal

Verdict = Literal["sure", "likely", "impossible"]

# A judgement stands at one end of a reply, so the middle of a very long one is passed over.
_END_LENGTH = 5_000

_WORDS: dict[str, Verdict] = {
    "sure": "sure",
    "likely": "likely",
    "maybe": "likely",
    "unsure": "likely",
    "impossible": "impossible",
    "unlikely": "impossible",
    "possible": "likely",
}
_NEGATED: dict[str, Verdict] = {"sure": "likely", "likely": "impossible", "impossible": "likely"}
_NEGATION = r"(?:\bnot|n['’]t) (?:\w{2,10}ly |very |so |quite |seem |look )?"
_VERDICT = rf"(?P<negation>{_NEGATION})?\b(?P<word>{'|'.join(_WORDS)})\b"
_DECORATION = r"[ \t*_`\"'“”#>$\[\]()-]{0,12}"
# From the plainest form to the loosest. Within a form, the last occurrence counts.
_VERDICT_FORMS = [
    rf"\b(?:verdict|answer|judge?ment|evaluation|conclusion|rating){_DECORATION}(?: is:?|:)\s{{0,4}}{_DECORATION}"
    rf"{_VERDICT}",
    rf"^{_DECORATION}{_VERDICT}{_DECORATION}[.!]?{_DECORATION}$",
    rf"(?:\*\*|__|`|\\boxed\{{(?:\\text\{{)?){_VERDICT}[.!]?[*_`}}]",
    rf"(?:^|[.!?] ){_VERDICT}(?:[.!:,;]| [-–—(])",
    # A bare "possible" is more often "the possible sums" than a verdict.
    rf"{_VERDICT}(?:(?<!\bpossible)|(?<=not possible))",
]
_NOT_A_VERDICT = re.compile(
    r"\A\W{0,4}sure(?: thing)?(?:[!,](?=\s*[a-z])|(?=\. (?:let|here|i)\b))"
    r"|\b(?:make|making|made|be) sure\b|\bsure (?:that )?you\b"
    r"|\bsure\W{1,6}likely\W{1,6}(?:or\W{1,4})?impossible"
)

_NUMBER = r"(?<![\w.])(-?\d{1,9}(?:\.\d{1,9})?|\.\d{1,9})(?!\d|\.\d)"
_CANDIDATE = r"(?:choice|candidate|option|plan|passage|number|no\.)"
_BALLOT_FORMS = [
    rf"\bbest(?: {_CANDIDATE}| one)?(?: is| would be)?[\s:]{{1,4}}(?:{_CANDIDATE} ?)?#?\{{?{_NUMBER}",
    rf"\b{_CANDIDATE} #?{_NUMBER} (?:is|seems|looks) (?:\w+ )?(?:the )?(?:best|most promising|strongest)",
    rf"\b(?:vote(?: for)?|choose|pick|select|winner(?: is)?|answer(?: is)?|most promising(?: {_CANDIDATE})? is)"
    rf"[\s:]{{1,4}}(?:{_CANDIDATE} ?)?#?{_NUMBER}",
    rf"(?:\A|\n) ?(?:{_CANDIDATE}:? ?)?#?{_NUMBER}\.?\Z",
]
_SCALE = rf" ?(?:(%)|(?:/|out of) ?{_NUMBER})"
_SCORE_FORMS = [
    rf"\b(?:score|rating|mark|coherence|coherency)(?: is| of)?[\s:=]{{1,4}}{_NUMBER}(?:{_SCALE})?",
    rf"^ ?{_NUMBER}(?:{_SCALE})?\.? ?$",
    rf"{_NUMBER}{_SCALE}",
    rf"\A{_NUMBER}(?:{_SCALE})?(?=[,:;]|\. [a-z]| [-–—(]| because)",
    rf"{_NUMBER}(?:{_SCALE})?\.?\Z",
    rf"\A\D*{_NUMBER}(?:{_SCALE})?\D*\Z",
]
_RANGE = re.compile(r"\b(?:from|between|of)? ?[01](?:\.0)? ?(?:to|and|-|–) ?(?:10|1)(?:\.0)?\b(?!\.\d)")
_BULLET = re.compile(r"(?:[-*•+]|\(?\d{1,3}[.)]|(?:step|option) \d{1,3}[.:])\s+(?!\s|[-+*/×÷−] )", re.I)


def without_thinking(reply: str) -> str:
    """The reply without a reasoning model's `<think>` block, whether or not both of its tags are there."""
    return reply.rpartition("</think>")[2].partition("<think>")[0].strip()


def read_verdict(reply: str) -> Verdict | None:
    text = _NOT_A_VERDICT.sub("", _ends(reply).replace("__", "**").replace("_", " "))
    match = _last_match(_VERDICT_FORMS, text)
    if not match:
        return None
    verdict = _WORDS[match["word"]]
    return _NEGATED[verdict] if match["negation"] else verdict


def read_choice(reply: str, count: int) -> int | None:
    """The index, from 0, of the candidate that a ballot names among `count` numbered from 1."""
    match = _last_match(_BALLOT_FORMS, _unmarked(reply))
    return int(match[1]) - 1 if match and match[1].isdecimal() and 1 <= int(match[1]) <= count else None


def read_score(reply: str, out_of: float = 1) -> float | None:
    """A score from 0 to `out_of`, written as such, as a fraction like 8/10, or as a percentage."""
    match = _last_match(_SCORE_FORMS, _RANGE.sub("", _unmarked(reply)).replace(" ()", "").strip())
    if not match:
        return None
    number, scale = float(match[1]), 100 if match[2] else float(match[3] or out_of)
    return number * out_of / scale if 0 <= number <= scale and scale else None


def read_list(reply: str) -> list[str]:
    """One item a line, without numbers, bullets, code fences and the remarks around a list."""
    lines = [line.strip() for line in without_thinking(reply).splitlines()]
    fences = [index for index, line in enumerate(lines) if line.startswith("```")]
    if len(fences) == 2:
        lines = lines[fences[0] : fences[1]]
    lines = [line for line in lines if any(map(str.isalnum, line)) and not line.startswith(("```", "# ", "##"))]
    bulleted = [line[bullet.end() :] for line in lines if (bullet := _BULLET.match(line))]
    items = [item.replace("**", "").strip("` ") for item in bulleted or lines]
    return [item for item in items if item and not item.endswith(":")]


def after_label(reply: str, label: str) -> str:
    """What follows the last line that starts with `label:`, or the whole reply when none does."""
    heading = rf"^[ #*_]{{0,8}}{re.escape(label)}[*_]{{0,2}}(?::[*_]{{0,2}}|$)"
    return re.split(heading, without_thinking(reply), flags=re.I | re.M)[-1].strip()


def last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2].strip()


def _ends(reply: str) -> str:
    text = without_thinking(reply)
    if len(text) > 2 * _END_LENGTH:
        text = f"{text[:_END_LENGTH]}\n{text[-_END_LENGTH:]}"
    return text.lower().replace("\r", "")


def _unmarked(reply: str) -> str:
    return re.sub(r"[*_`$]|\\boxed\{|\}", "", _ends(reply)).strip()


def _last_match(forms: list[str], text: str) -> re.Match[str] | None:
    for form in forms:
        if matches := list(re.finditer(form, text, re.M)):
            return matches[-1]
    return None
