"""The code blocks of a reply."""

import re
from dataclasses import dataclass

_FENCE = re.compile(r"(?P<indent> *)(?P<marks>`{3,}|~{3,})[ \t]*(?P<info>[^`]*)")
# Some models open a block at the end of a sentence.
_AFTER_WORDS = re.compile(r"(?P<words>[^`]*[:.])[ \t]*(?P<fence>`{3,}[\w+#-]+)")
# The name of a function, a class or the like: after a keyword, given a lambda, or as in C and Java.
_DEFINITION = re.compile(
    r"^[ \t]*(?:(?:\w+ ){0,3}(?:def|class|function|fn|func|fun|module|struct) +(\w+)"
    r"|(?:\w+ ){0,2}(\w+) *= *(?:lambda\b|function\b|(?:async )?\(?[\w, ]*\)? *=>)"
    r"|(?:[\w:<>,\[\]*&]+ ){1,6}[*&]*(?!(?:if|for|while|switch|catch)\b)(\w+) ?\([^;()\n]*\)\s*\{)",
    re.M,
)
_SHOWS_A_RESULT = re.compile(r"print|assert|expect|console\.|cout|display|>>>|(?:#|//) *(?:=>|->|output|returns)", re.I)
_DRIVER = re.compile(r"main$|test|example|demo", re.I)
_NOT_CODE = ("text", "txt", "plaintext", "output", "console", "pycon")


@dataclass(frozen=True)
class CodeBlock:
    lines: list[str]
    fence: str
    info: str
    """What follows the opening fence: usually the language."""
    intro: str
    """The last line of words before it, since the block before."""
    is_closed: bool


def code_in(reply: str) -> str:
    """The code in a model's reply: its code block, or else the whole reply.

    Of several blocks, it is the longest that defines something, and not an example of another's use or its output.
    """
    lines = re.split(r"\r?\n", reply)
    ranked, defined = [], set[str]()
    for position, block in enumerate(code_blocks(lines)):
        if (code := "\n".join(block.lines)).strip():
            own = {"".join(names) for names in _DEFINITION.findall(code)}
            is_driver = bool(own) and all(map(_DRIVER.match, own))
            is_example = (is_driver or _SHOWS_A_RESULT.search(code)) and (defined - own) & set(re.findall(r"\w+", code))
            ranked.append((not is_example, bool(own), block.info.lower() not in _NOT_CODE, len(code), position, code))
            defined |= own
    code = max(ranked)[-1] if ranked else "\n".join(line for line in lines if not is_fence(line))
    code = code.strip("\n").rstrip()
    return code and code + "\n"


def is_fence(line: str) -> bool:
    return _FENCE.fullmatch(line) is not None


def code_blocks(lines: list[str]) -> list[CodeBlock]:
    blocks, intro, position = [], "", 0
    while position < len(lines):
        line = lines[position].rstrip()
        position += 1
        if "```" in line and (joined := _AFTER_WORDS.fullmatch(line)):
            intro, line = joined["words"], joined["fence"]
        if opening := _FENCE.fullmatch(line):
            end = _closing_line(lines, position, opening)
            code = [inner.removeprefix(opening["indent"]) for inner in lines[position:end]]
            blocks.append(
                CodeBlock(
                    lines=code, fence=opening["marks"], info=opening["info"], intro=intro, is_closed=end < len(lines)
                )
            )
            intro, position = "", end + 1
        elif line:
            intro = line.strip()
    return blocks


def _closing_line(lines: list[str], start: int, opening: re.Match[str]) -> int:
    """Unlike Markdown, this lets blocks nest, as a model does when it writes a README or a docstring."""
    depth = 1
    for position in range(start, len(lines)):
        fence = _FENCE.fullmatch(lines[position].rstrip())
        if fence and fence["marks"].startswith(opening["marks"]) and len(fence["indent"]) < len(opening["indent"]) + 4:
            depth += 1 if fence["info"] else -1
            if not depth:
                return position
    return len(lines)
