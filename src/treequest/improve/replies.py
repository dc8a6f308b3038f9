"""Reads the edits that a reply holds: search-and-replace blocks, unified diffs and whole files."""

import re
from dataclasses import dataclass

from treequest.llm.code import CodeBlock, code_blocks, is_fence
from treequest.llm.thinking import split_thinking

_SEARCH = re.compile(r"\s*(<{5,9}) ?SEARCH>?\s*")
_DIVIDER = re.compile(r"\s*(={5,9})\s*")
_REPLACE = re.compile(r"\s*>{5,9} ?REPLACE\s*")
_TAG = re.compile(r"\s*</?\w+>\w*\s*")

_BEGIN_PATCH, _END_PATCH = "*** Begin Patch", "*** End Patch"
_PATCHED_FILE = re.compile(r"\*\*\* (Update|Add) File: (.+)")

BLOCK_FORM = "<<<<<<< SEARCH\nthe lines to change, exactly as they are\n=======\nthe new lines\n>>>>>>> REPLACE"


class EditError(ValueError):
    """A reply's edits cannot be applied. The message tells the model what to do differently."""


@dataclass(frozen=True)
class Replacement:
    old: list[str]
    new: list[str]
    intro: str
    """The last line of words before it, which may name its file."""


def read_edits(reply: str) -> tuple[list[Replacement], list[CodeBlock]]:
    """The reply's replacements in order, and its other code blocks."""
    split = split_thinking(reply)
    lines = re.split(r"\r?\n", reply if split.is_unopened else split.answer)  # a lone closing tag may be a file's own
    if _BEGIN_PATCH in map(str.strip, lines):
        return _patch_hunks(lines), []
    replacements, rest = _take_replacements(lines)
    others = []
    for block in code_blocks(rest):
        if any(map(_SEARCH.fullmatch, block.lines)):
            continue
        if _is_diff(block):
            # A diff beside blocks only illustrates them.
            replacements += [] if len(rest) < len(lines) else _hunks(block)
        else:
            others.append(block)
    return replacements, others


def _take_replacements(lines: list[str]) -> tuple[list[Replacement], list[str]]:
    """The search-and-replace blocks, and the reply with only the first line of each."""
    replacements: list[Replacement] = []
    rest, intro = [], ""
    remaining = iter(lines)
    for line in remaining:
        rest.append(line)
        if opening := _SEARCH.fullmatch(line):
            body = []
            for inner in remaining:
                if _REPLACE.fullmatch(inner) or _SEARCH.fullmatch(inner):
                    break
                body.append(inner)
            else:
                inner = ""
            if not _REPLACE.fullmatch(inner):
                raise EditError(f"Block {len(replacements) + 1} has no >>>>>>> REPLACE line. Write:\n{BLOCK_FORM}")
            divider = _divider(body, len(opening[1]), len(replacements) + 1)
            replacements.append(Replacement(old=body[:divider], new=body[divider + 1 :], intro=intro))
            intro = ""
        elif _REPLACE.fullmatch(line):
            raise EditError(f"A >>>>>>> REPLACE line has no <<<<<<< SEARCH line before it. Write:\n{BLOCK_FORM}")
        elif is_fence(line):
            intro = line.strip("`~ ") if re.search(r"[./]", line) else intro
        elif line.strip() and not _TAG.fullmatch(line):
            intro = line.strip()
    return replacements, rest


def _divider(body: list[str], width: int, number: int) -> int:
    found = [position for position, line in enumerate(body) if _DIVIDER.fullmatch(line)]
    if len(found) > 1:  # The others may underline headings.
        found = [position for position in found if body[position].rstrip() == "=" * width]
    if len(found) != 1:
        raise EditError(f"Block {number} must have exactly one ======= line. Give the whole file, or:\n{BLOCK_FORM}")
    return found[0]


def _is_diff(block: CodeBlock) -> bool:
    return block.info in ("diff", "patch", "udiff") or any(re.match(r"@@ -\d+.* @@", line) for line in block.lines[:6])


def _patch_hunks(lines: list[str]) -> list[Replacement]:
    """The form that OpenAI's coding models write is a unified diff with other headings."""
    diff, is_inside = list[str](), False
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if line.strip() in (_BEGIN_PATCH, _END_PATCH):
            is_inside = line.strip() == _BEGIN_PATCH
        elif not is_inside or line.strip() == "*** End of File":
            continue
        elif heading := _PATCHED_FILE.fullmatch(line.strip()):
            diff += ["--- /dev/null", f"+++ b/{heading[2]}"]
        elif line.startswith("***"):
            raise EditError(f"Files may not be moved or removed, as in: {line[:80]}")
        elif line.startswith("@@ ") and following.startswith("+"):  # the line that it names is all that places it
            diff += ["@@", line[2:]]
        else:
            diff.append(line)
    return _hunks(CodeBlock(lines=diff, fence="```", info="diff", intro="", is_closed=not is_inside))


def _hunks(block: CodeBlock) -> list[Replacement]:
    """Models miscount lines, so a hunk is placed by its text alone."""
    if not block.is_closed:
        raise EditError("The diff is not closed, so part of it may be missing. Write a shorter reply.")
    hunks = [Replacement(old=[], new=[], intro=block.intro)]
    for line, following in zip(block.lines, [*block.lines[1:], ""], strict=False):
        hunk = hunks[-1]
        if line.startswith("--- ") and following.startswith("+++ "):
            hunks.append(Replacement(old=[], new=[], intro=re.sub(r"^b/|\t.*", "", following[4:])))
        elif line.startswith("@@"):
            hunks.append(Replacement(old=[], new=[], intro=hunk.intro))
        elif line.startswith(("diff ", "index ", "new file mode ", "\\")) or (
            line.startswith("+++ ") and not hunk.old + hunk.new
        ):
            continue
        elif line[:1] not in " +-":
            raise EditError(f"This line of the diff starts with none of '+', '-' and ' ': {line.strip()[:80]}")
        else:
            if not line.startswith("+"):
                hunk.old.append(line[1:])
            if not line.startswith("-"):
                hunk.new.append(line[1:])
    return [hunk for hunk in hunks if hunk.old != hunk.new]
