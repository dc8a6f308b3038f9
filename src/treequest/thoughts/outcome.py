"""The result of one problem, as it is saved. docs/formats.md gives the format."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, Self

from treequest.common.atomic_write import write_atomically
from treequest.llm import Chat, Reply

FORMAT_VERSION = 2

TokensByQuestion = dict[str, list[int]]
"""The input and output tokens of each question, by its digest, so that one that problems share is counted once."""


@dataclass(frozen=True)
class Outcome:
    """Tokens count every reply that the result rests on, whichever run paid for it."""

    index: int
    problem: str
    output: str
    scores: dict[str, float]
    search_tokens: TokensByQuestion
    scoring_tokens: TokensByQuestion
    """What went on marking the output, and not on finding it."""
    replies: int
    unreadable: int
    cut_off: int
    failed_calls: int
    states: list[dict[str, Any]]
    """Each candidate's `path`, `value`, whether it was `expanded`, and whether it `led_to_solution`."""
    task_digest: str
    costs: dict[str, float] | None = None
    """The money for each question, where prices were "auto": a server's own figure cannot be worked out again."""

    @property
    def tokens(self) -> int:
        return sum(total_tokens([self]))

    def save(self, path: Path) -> None:
        write_atomically(path, json.dumps({"format": FORMAT_VERSION, **vars(self)}).encode("ascii"))

    @classmethod
    def load(cls, path: Path) -> Self | None:
        """None for a file that is missing or damaged, since the recorded replies can make it again."""
        try:
            fields = json.loads(path.read_bytes())
            if fields.pop("format") <= FORMAT_VERSION:
                return cls(**fields)
        except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
            return None
        raise ValueError(f"{path} is from a newer treequest. Upgrade, or use another folder.")


def total_tokens(outcomes: Iterable[Outcome], scoring: bool = True) -> tuple[int, int]:
    """The input and output tokens that these outcomes took together."""
    by_question: TokensByQuestion = {}
    for outcome in outcomes:
        by_question |= outcome.search_tokens | (outcome.scoring_tokens if scoring else {})
    return sum(tokens[0] for tokens in by_question.values()), sum(tokens[1] for tokens in by_question.values())


def total_cost(outcomes: Iterable[Outcome], chat: Chat) -> float | None:
    """The money that these outcomes took together, at the chat's prices. None if it has none."""
    costs: dict[str, float] = {}
    for outcome in outcomes:
        if chat.prices == "auto" and outcome.costs is not None:
            costs |= outcome.costs
        elif not chat.is_priced:
            return None
        else:
            for question, (asked, said) in (outcome.search_tokens | outcome.scoring_tokens).items():
                costs[question] = chat.cost_of([Reply("", input_tokens=asked, output_tokens=said)])
    return sum(costs.values())


def mean_scores(outcomes: Sequence[Outcome]) -> dict[str, float]:
    """Each measure's mean over the outcomes that have it."""
    names = dict.fromkeys(name for outcome in outcomes for name in outcome.scores)
    return {name: fmean(outcome.scores[name] for outcome in outcomes if name in outcome.scores) for name in names}


def export_states(outcomes: Iterable[Outcome], path: str | os.PathLike[str]) -> int:
    """Write every partial state with its label as JSON Lines, for training an evaluator. Returns how many."""
    rows = [{"index": one.index, "problem": one.problem, **state} for one in outcomes for state in one.states]
    write_atomically(Path(path).expanduser(), "".join(f"{json.dumps(row)}\n" for row in rows).encode("ascii"))
    return len(rows)
