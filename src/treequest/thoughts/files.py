"""Reading files of problems, so that a bad row is named by its line."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from treequest.thoughts.run import ProblemT

Row = TypeVar("Row")

LARGEST_FILE = 50_000_000


def text_of(file: str | os.PathLike[str]) -> str:
    if Path(file).stat().st_size > LARGEST_FILE:
        raise ValueError(f"{file} is over {LARGEST_FILE // 10**6} MB, too large for a file of problems. Split it.")
    try:
        return Path(file).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise ValueError(f"{file}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def lines_of(file: str | os.PathLike[str]) -> list[tuple[int, str]]:
    """The lines that are not blank, each with its number."""
    return [(number, line.strip()) for number, line in enumerate(text_of(file).split("\n"), 1) if line.strip()]


def parse_rows(
    file: str | os.PathLike[str], rows: Iterable[tuple[int, Row]], parse: Callable[[Row], ProblemT]
) -> list[ProblemT]:
    problems = []
    for line, row in rows:
        try:
            problems.append(parse(row))
        except ValueError as error:
            raise ValueError(f"{file}, line {line}: {error}") from None
    if not problems:
        raise ValueError(f"{file} holds no problems.")
    return problems
