"""A search's calls added up: by action, and by kind of error."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from treequest.state import SearchState
from treequest.vis.scores import Scores
from treequest.words import printable

_ERROR_LENGTH = 200
# Any word with a digit in it, but for an HTTP status and the names of exceptions.
_VARYING = re.compile(r"(?P<kept>(?:^|(?i:http|status|code|error)\W{0,3})[45]\d\d\b|^\w+:)|\b[\w-]*\d(?:[\w-]|\.\d)*")


def group_errors(errors: Iterable[str]) -> dict[str, list[str]]:
    """Errors that differ only in numbers and ids, under their text with "…" for those."""
    groups: dict[str, list[str]] = {}
    for error in errors:
        groups.setdefault(_VARYING.sub(lambda match: match["kept"] or "…", _opening(error)), []).append(error)
    # Numbers that never vary are worth showing.
    return {kind if len(set(map(_opening, alike))) > 1 else _opening(alike[0]): alike for kind, alike in groups.items()}


def _opening(error: str) -> str:
    return printable(error[: 4 * _ERROR_LENGTH])[:_ERROR_LENGTH]


@dataclass(slots=True)
class ActionTotals:
    calls: int = 0
    failed: int = 0
    rejected: int = 0
    wins: int = 0  # searches whose best answer it gave
    cost: float = 0.0
    scores: list[float] = field(default_factory=list)
    gains: list[float] = field(default_factory=list)


def action_totals(state: SearchState[Any], scores: Scores) -> dict[str, ActionTotals]:
    records = state.latest_records()
    totals = {action: ActionTotals() for action in dict.fromkeys(record.action for record in records)}
    for record in records:
        total = totals[record.action]
        total.calls += 1
        total.failed += record.status == "FAILED"
        total.cost += record.cost
    gains, best = scores.gains(), scores.best_node()
    for node, action in enumerate(state.ledger.action[: state.size]):
        total, score, gain = totals[action], scores.values[node + 1], gains[node + 1]
        total.rejected += scores.is_rejected[node + 1]
        total.wins += node == best
        total.scores += [] if score is None else [score]
        total.gains += [] if gain is None else [gain]
    return totals


def merge_totals(of_searches: Iterable[Mapping[str, ActionTotals]]) -> dict[str, ActionTotals]:
    merged: dict[str, ActionTotals] = {}
    for totals in of_searches:
        for action, part in totals.items():
            total = merged.setdefault(action, ActionTotals())
            total.calls += part.calls
            total.failed += part.failed
            total.rejected += part.rejected
            total.wins += part.wins
            total.cost += part.cost
            total.scores += part.scores
            total.gains += part.gains
    return merged
