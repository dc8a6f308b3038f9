"""Finds where a replacement belongs. Each way of matching is looser than the one before, and none guesses."""

import re
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Match:
    start: int
    stop: int
    new: list[str]


def _exactly(lines: list[str], old: list[str], new: list[str]) -> list[Match]:
    return [Match(start=start, stop=start + len(old), new=new) for start in _starts(lines, old)]


def _despite_spacing(lines: list[str], old: list[str], new: list[str]) -> list[Match]:
    """Blank lines and trailing spaces may differ, and the indentation too if it differs in the same way throughout."""
    filled = [position for position, line in enumerate(lines) if line.strip()]
    wanted = [line for line in old if line.strip()]
    # Blank lines around the old text are not matched, so the same ones around the new text are not written.
    first = min(_blanks(old), _blanks(new))
    new = new[first : len(new) - min(_blanks(old[::-1]), _blanks(new[::-1]))]
    matches = []
    for start in _starts([lines[position].strip() for position in filled], [line.strip() for line in wanted]):
        positions = filled[start : start + len(wanted)]
        indented = _indent_as([lines[position] for position in positions], wanted, new)
        if indented is not None:
            matches.append(Match(start=positions[0], stop=positions[-1] + 1, new=indented))
    return matches


def _within_a_line(lines: list[str], old: list[str], new: list[str]) -> list[Match]:
    if len(old) != 1 or len(new) != 1 or not old[0].strip():
        return []
    part = re.compile(rf"(?<![\w.])(?=({re.escape(old[0].strip())})(?!\.?\w))")
    return [
        Match(start=at, stop=at + 1, new=[line[: found.start()] + new[0].strip() + line[found.end(1) :]])
        for at, line in enumerate(lines)
        for found in part.finditer(line)
    ]


WAYS: tuple[Callable[[list[str], list[str], list[str]], list[Match]], ...] = (
    _exactly,
    _despite_spacing,
    _within_a_line,
)


def nearest(lines: list[str], old: list[str]) -> str:
    """Words on how `old` differs from the file, for the model."""
    present = {line.strip() for line in lines}
    if missing := [line.strip() for line in old if line.strip() and line.strip() not in present]:
        return f"There is no such line as: {missing[0][:200]}"
    return "Each line is there, but not in this order with this indentation."


def _starts(lines: list[str], wanted: list[str]) -> list[int]:
    """Where `wanted` begins in `lines`. An empty search fits only an empty file."""
    if not wanted:
        return [] if lines else [0]
    return [at for at, line in enumerate(lines) if line == wanted[0] and lines[at : at + len(wanted)] == wanted]


def _blanks(lines: list[str]) -> int:
    return next((count for count, line in enumerate(lines) if line.strip()), len(lines))


def _indent_as(found: list[str], old: list[str], new: list[str]) -> list[str] | None:
    """`new`, moved as `old` must be moved to give `found`; None if no one move does it."""
    if not old:
        return new
    theirs, ours = _indentation(old[0]), _indentation(found[0])
    moves: list[Callable[[str], str | None]] = [
        lambda indent: ours.removesuffix(theirs) + indent,
        lambda indent: indent[len(theirs) - len(ours) :] if len(indent) >= len(theirs) - len(ours) >= 0 else None,
        *(lambda indent, width=width: indent.replace(" " * width, "\t") for width in (4, 2, 8)),
    ]
    for move in moves:
        if all(move(_indentation(line)) == _indentation(there) for line, there in zip(old, found, strict=True)):
            indents = [move(_indentation(line)) if line.strip() else "" for line in new]
            if None not in indents:
                return [f"{indent}{line.lstrip()}" for indent, line in zip(indents, new, strict=True)]
    return None


def _indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]
