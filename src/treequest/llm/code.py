"""The code blocks of a reply."""

import re
from dataclasses import dataclass

_FENCE = re.compile(r"(?P<indent> *)(?P<marks>`{3,}|~{3,})[ \t]*(?P<info>[^`]*)")
# Some models open a block at the end of a sentence.
_AFTER_WORDS = re.compile(r"(?P<words>[^`]*[:.])[ \t]*(?P<fence>`{3,}[\w+#-]+)")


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
    """The code in a model's reply: its code block, the longest if there are several, or else the whole reply."""
    lines = re.split(r"\r?\n", reply)
    codes = ["\n".join(block.lines) for block in code_blocks(lines)]
    if not any(map(str.strip, codes)):
        codes = ["\n".join(line for line in lines if not _FENCE.fullmatch(line))]
    code = max(reversed(codes), key=len).strip("\n").rstrip()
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
