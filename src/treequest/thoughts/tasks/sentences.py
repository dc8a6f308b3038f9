"""Splitting a line of English into whole sentences."""

import re

_GAP = re.compile(r"(?:(?<=[.!?])|(?<=[.!?][\"”’')\]])) (?=[^a-z])|(?<=[。！？]) ?")
_LIST_MARK = re.compile(r"\A(?:\(?\d{1,4}[.):]|[-*•])(?: |\Z)")

_TITLES = (
    "Mr|Mrs|Ms|Mx|Messrs|Mme|Mlle|Prof|Rev|Fr|Hon|Pres|Gov|Sen|Rep|Gen|Col|Maj|Capt|Cmdr|Lt|Sgt|Cpl|Pvt|Adm|Det|Insp"
    "|Supt|Mt|Ft|vs|v|cf|e\\.g|i\\.e"
)
_NEVER_ENDS = re.compile(rf"\b(?:{_TITLES})\.\Z")
_BEFORE_A_NUMBER = re.compile(
    r"\b(?:no|nos|fig|vol|ch|p|pp|apt|approx|jan|feb|mar|apr|aug|sept?|oct|nov|dec)\.\Z", re.I
)
# An initial, "U.S.", "p.m." and these may end a sentence or not, so the next word decides.
_MAY_END = re.compile(
    r"(?:(?<![\w'’-])[A-Z]|\b[A-Za-z]{1,2}\.[A-Za-z]|\b(?:Dr|St|Jr|Sr|Ave|Rd|Inc|Ltd|Co|Corp|Bros|etc))\.\Z"
)
_OPENERS = re.compile(
    r"\W?(?:A|An|The|This|That|These|Those|There|Here|I|You|He|She|It|We|They|My|Your|His|Her|Its|Our|Their|Nobody"
    r"|Nothing|Every\w*|Some\w*|All|And|But|So|Then|If|When|While|After|Before|As|At|By|For|In|On|With|What|Why|How"
    r"|Who|Where)\b(?!\.)"
)


def split_sentences(line: str) -> list[str]:
    """The sentences, without a list's numbers. Where a line has bars, those separate them."""
    line = " ".join(line.split())
    pieces = line.split("|") if "|" in line else _pieces(line)
    return [sentence for piece in pieces if (sentence := _LIST_MARK.sub("", piece.strip()))]


def _pieces(line: str) -> list[str]:
    pieces, start = [], 0
    for gap in _GAP.finditer(line):
        if _is_an_end(line[max(0, gap.start() - 12) : gap.start()], line[gap.end() : gap.end() + 12]):
            pieces.append(line[start : gap.start()])
            start = gap.end()
    return [*pieces, line[start:]]


def _is_an_end(before: str, after: str) -> bool:
    if _NEVER_ENDS.search(before) or (_BEFORE_A_NUMBER.search(before) and after[:1].isdigit()):
        return False
    return not _MAY_END.search(before) or bool(_OPENERS.match(after) or _LIST_MARK.match(after))
