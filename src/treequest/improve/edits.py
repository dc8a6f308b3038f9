"""Applies a reply's edits to files: all of them or none."""

import posixpath
import re
from collections.abc import Callable, Collection, Mapping

from treequest.improve.lines import Lines
from treequest.improve.matching import WAYS, nearest
from treequest.improve.replies import BLOCK_FORM, EditError, Replacement, read_edits
from treequest.llm.code import CodeBlock, is_fence

_LABEL = re.compile(
    r"^(?:\d+\.\s+)?(?:(?:(?:updated|new|modified) )?(?:file(?: ?name)?|path)?:"
    r"|(?:create|add)(?: a)?(?: new)?(?: file)?:? |new file )[\s*`]*"
    r"|^\d+\.\s+| \((?:new|updated|modified)(?: file)?\)",
    re.I,
)
_PATH = re.compile(r"(?<![\w./\\-])[\w./\\-]*\w\.[A-Za-z]\w*")
_COMMENT = re.compile(r"\s*(?:#|//|--|;|/\*|<!--)\s*(.*?)\s*(?:\*/|-->)?")
_LEFT_OUT = re.compile(
    r"\s*(?:#|//|--|;|/\*|<!--|\.\.\.|…)(?:\W*(?:\.\.\.|…|unchanged|same as before)\W*$|.{0,80}?(?:"
    r"\b(?:rest|remainder) of (?:the |your )?(?:\w+ )?(?:code|file|class|functions?|methods?|module|implementation)"
    r"|\b(?:existing|previous|other|remaining) (?:code|functions|methods|imports)"
    r"|\b(?:code|functions|methods|imports|else) (?:remains? |stays? |is |are )?(?=the same|unchanged|omitted)"
    r")\W*(?:(?:remains?|stays?|is|are|goes|go) )?(?:the same|unchanged|omitted.*|as before|here)?\W*$)",
    re.I,
)
# An ellipsis and such a word, in either order.
_ELIDED = re.compile(
    r"(?=(?:(?:#|//|--|;|/\*|<!--|\{/\*|[\[(])\W*?|)(?:\.\.\.|…)[\s(\[]|(?:#|//|--|;|/\*|<!--).*(?:\.\.\.|…)\W*$).*?"
    r"\b(?:rest|remainder|remaining|existing|unchanged|same|omitted|previous|other|keep|original|as before)\b"
    r"|(?:#|//|--|;|/\*|<!--)\W*keep (?:the )?(?:existing|rest|remaining)(?: \w+){0,3}\W*$",
    re.I,
)
_DEFINITION = re.compile(
    r"\s*(?:[a-z]+ ){0,3}(?:def|class|function|fn|func|module|struct|sub) +(\w+)|\w[\w \t*&:<>,]{0,80}[ *](\w+)\([^;]*$"
)
_NOT_FILES = {
    **dict.fromkeys(("bash", "sh", "shell", "console", "zsh"), (".sh", ".bash", ".zsh", "")),
    **dict.fromkeys(("output", "pycon", "log"), ()),
}
"""Languages of blocks that show how to run something, and the files that they can be all the same."""
_PROSE = (".txt", ".md", ".rst", ".prompt")
_LONG_FILE = 20


def apply_edits(
    reply: str, files: Mapping[str, str], may_add: Callable[[str], bool] = lambda path: False
) -> dict[str, str]:
    """The files after the edits in a model's reply. `files` maps each path that may change to its text.

    The reply may hold search-and-replace blocks, patches or whole files. Line ends are kept. It may write a new
    file if `may_add` allows its path.

    Raises:
        EditError: An edit does not fit, or could mean two things. Its message is written for the model.
    """
    replacements, blocks = read_edits(reply)
    added: dict[str, str] = {}
    while True:
        try:
            return _apply(replacements, blocks, {**files, **added}, added)
        except _UnknownPath as error:
            if error.path in added or not may_add(error.path):
                raise
            added[error.path] = ""


class _UnknownPath(EditError):
    path = ""


def _apply(
    replacements: list[Replacement], blocks: list[CodeBlock], files: Mapping[str, str], added: Collection[str]
) -> dict[str, str]:
    opened = _Opened(files)
    edited: list[str] = []
    for number, replacement in enumerate(replacements, 1):
        edited.append(_replace(replacement, number, opened, edited[-1:]))
    for path, lines in _whole_files(blocks, opened, are_names_needed=bool(edited)).items():
        if path in edited:
            raise EditError(f"The reply has both blocks for {path} and the whole of it. Give one or the other.")
        opened[path].replace(0, len(opened[path].lines), lines)
        edited.append(path)
    if not edited:
        raise EditError(
            f"The reply has no edit. Write a file's path, and then the whole file in a code block, or:\n{BLOCK_FORM}"
        )
    return {
        path: str(opened[path]) if path in edited else text
        for path, text in files.items()
        if path in edited or path not in added
    }


class _Opened(dict[str, Lines]):
    """Splits only the files that a reply touches."""

    def __init__(self, files: Mapping[str, str]) -> None:
        self.files = files

    def __missing__(self, path: str) -> Lines:
        self[path] = Lines.of(self.files[path])
        return self[path]


def _replace(edit: Replacement, number: int, opened: _Opened, previous: list[str]) -> str:
    named = _named(edit.intro, opened.files)
    paths = [named] if named else list(opened.files)
    # A path is often written once above several blocks, or only in a sentence.
    hinted = _mentioned(edit.intro, opened.files) or previous
    for way in WAYS:
        found = [(path, match) for path in paths for match in way(opened[path].lines, edit.old, edit.new)]
        found = [(path, match) for path, match in found if path in hinted] or found
        if len(found) > 1:
            places = ", ".join(f"{path} line {match.start + 1}" for path, match in found[:5])
            raise EditError(
                f"The SEARCH lines of block {number} match {len(found)} places ({places}). "
                "Write the file's path above the block, and add lines around them until they match only one."
            )
        for path, match in found:
            _refuse_gaps(match.new, opened[path].lines, match.stop - match.start)
            opened[path].replace(match.start, match.stop, match.new)
            return path
    if not any(map(str.strip, edit.old)):
        raise EditError(
            f"Block {number} has no SEARCH lines. To add lines, search for a line next to them and keep it."
        )
    difference = nearest([line for path in paths for line in opened[path].lines], edit.old)
    raise EditError(
        f"The SEARCH lines of block {number} are not in {paths[0] if len(paths) == 1 else 'any of the files'}. "
        f"{difference}\nCopy them exactly. Blocks apply in order, so they must not overlap."
    )


def _whole_files(blocks: list[CodeBlock], opened: _Opened, are_names_needed: bool) -> dict[str, list[str]]:
    named: dict[str, list[CodeBlock]] = {}
    unnamed: dict[str, list[CodeBlock]] = {}
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        path = _heading(block, opened.files)
        target = path or (None if are_names_needed else _likely_file(block, opened))
        if target is None:
            continue
        # A block within it has ended it early, and that block's end has begun another, with no language.
        is_prose = not _definitions(block.lines) and following is not None and not following.info
        may_hold_fences = is_prose or target.endswith(".md") or any(map(is_fence, opened[target].lines))
        is_same_fence = following is not None and following.fence == block.fence and len(block.fence) == 3
        if may_hold_fences and following and is_same_fence and not _heading(following, opened.files):
            raise EditError(f"It is not clear where {target} ends. Put it in a code block with four backticks.")
        (named if path else unnamed).setdefault(target, []).append(block)
    return {path: _whole_file(path, found, opened) for path, found in (unnamed | named).items()}


def _heading(block: CodeBlock, files: Mapping[str, str]) -> str | None:
    in_fence = re.sub(r"^[\w+#-]+[: ]\s*(?:\w+=)?", "", block.info)
    return _named(in_fence, files) or _named(block.intro, files) or _named_in_comment(block, files)


def _named_in_comment(block: CodeBlock, files: Mapping[str, str]) -> str | None:
    """A comment that a file already begins with is no label."""
    comment = _COMMENT.fullmatch(block.lines[0][:300]) if block.lines else None
    if comment is None or any(comment[0] in text[:300] for text in files.values()):
        return None
    return _named(comment[1], files)


def _likely_file(block: CodeBlock, opened: _Opened) -> str | None:
    """The file that a block with no path above it is a new version of; None for an example or a command."""
    mentioned = _mentioned(block.intro, opened.files)
    paths = [
        path
        for path in mentioned or opened.files
        if block.info not in _NOT_FILES or posixpath.splitext(path)[1] in _NOT_FILES[block.info]
    ]
    defined = _definitions(block.lines)
    alike = [path for path in paths if defined & _definitions(opened[path].lines)]
    if len(alike) > 1:
        raise EditError(f"A code block could be {alike[0]} or {alike[1]}. Write the file's path on the line above it.")
    if alike:
        return alike[0]
    is_about_another = not mentioned and _PATH.search(block.intro)
    if len(paths) == 1 and not is_about_another and not _definitions(opened[paths[0]].lines):
        is_short = 4 * len(block.lines) < len(opened[paths[0]].lines) > _LONG_FILE
        is_within_prose = paths[0].endswith(_PROSE) and block.info not in (
            "",
            "text",
            "txt",
            "plaintext",
            "markdown",
            "md",
        )
        return None if is_short or is_within_prose else paths[0]
    return None


def _whole_file(path: str, blocks: list[CodeBlock], opened: _Opened) -> list[str]:
    old = opened[path].lines
    if not all(block.is_closed for block in blocks):
        raise EditError(f"The code block of {path} is not closed, so part of it may be missing. Write a shorter reply.")
    # A reply may quote the file before it changes it.
    versions = {tuple(block.lines): block for block in blocks if block.lines != old}
    if len(versions) > 1:
        raise EditError(f"The reply has {len(versions)} code blocks for {path}. Give the whole file once.")
    block = next(iter(versions.values()), blocks[0])
    new = block.lines[1:] if _named_in_comment(block, opened.files) else block.lines
    _refuse_gaps(new, old, len(old))
    had = _definitions(old)
    lost = sorted(had - _definitions(new))
    if 2 * len(lost) >= len(had) > 0 and 3 * len(new) < 2 * len(old):
        raise EditError(
            f"The code block for {path} lacks {', '.join(lost[:5])}, so it does not look like the whole file. "
            f"Give all of it, or change a part with:\n{BLOCK_FORM}"
        )
    if not any(map(str.strip, new)) and any(map(str.strip, old)):
        raise EditError(f"The code block for {path} is empty. Give the whole file.")
    return new


def _refuse_gaps(new: list[str], old: list[str], replaced: int) -> None:
    for line in (line.strip()[:200] for line in set(new).difference(old)):
        # Where the code has grown, "keep the existing order" is only a comment, and "...   x" is a doctest.
        may_be_gap = len(new) <= replaced or re.search(r"\.\.\.(?!  )|…|unchanged|omitted|same", line, re.I)
        if may_be_gap and (_LEFT_OUT.match(line) or _ELIDED.match(line)):
            raise EditError(f"This line stands for code that is left out: {line}\nWrite the code itself.")


def _definitions(lines: list[str]) -> set[str]:
    return {found[1] or found[2] for line in lines if (found := _DEFINITION.match(line))}


def _named(line: str, paths: Collection[str]) -> str | None:
    """The file, if the line is only a path."""
    if line in paths:
        return line
    name = _LABEL.sub("", line.lstrip("#*-=> ")).strip("`*\"'[]=:- ").replace("\\", "/")
    name = name and posixpath.normpath(name)
    if name in paths:
        return name
    endings = [path for path in paths if path.endswith("/" + name)]
    if len(endings) == 1:
        return endings[0]
    if _PATH.fullmatch(name) or re.fullmatch(r"[.~]{0,2}(/[\w.-]+)+|\.\w+|Makefile|Dockerfile", name):
        error = _UnknownPath(f"{name} is not one of the files that may change: {', '.join(list(paths)[:20])}.")
        error.path = name
        raise error
    return None


def _mentioned(words: str, paths: Collection[str]) -> list[str]:
    names = _PATH.findall(words[:500])
    return [path for path in paths if any(f"/{path}".endswith(f"/{name}") for name in names)]
