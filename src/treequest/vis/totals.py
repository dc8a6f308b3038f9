"""Calls added up: by action, and by kind of error."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from treequest.common.wording import printable
from treequest.vis.scores import Scores

_ERROR_END = 150
# Any word with a digit in it, but for an HTTP status and the names of exceptions.
_VARYING = re.compile(r"(?P<kept>(?:^|(?i:http|status|code|error)\W{0,3})[45]\d\d\b|^\w+:)|\b[\w-]*\d(?:[\w-]|\.\d)*")


def short_error(error: str) -> str:
    """One line. A long error loses its middle, since the cause often comes last."""
    line = printable(error)
    return line if len(line) <= 2 * _ERROR_END + 3 else f"{line[:_ERROR_END]} … {line[-_ERROR_END:]}"


def group_errors(errors: Iterable[str]) -> dict[str, list[str]]:
    """Errors that differ only in numbers and ids, under their text with "…" for those."""
    groups: dict[str, list[str]] = {}
    for error in errors:
        groups.setdefault(short_error(_VARYING.sub(lambda match: match["kept"] or "…", error)), []).append(error)
    # Numbers that never vary are worth showing.
    return {kind if len(set(alike)) > 1 else short_error(alike[0]): alike for kind, alike in groups.items()}


@dataclass(slots=True)
class ActionTotals:
    calls: int = 0
    failed: int = 0
    rejected: int = 0
    wins: int = 0  # in a study, the problems that it solved; with no target, those whose best answer it gave
    cost: float = 0.0
    scores: list[float] = field(default_factory=list)
    gains: list[float] = field(default_factory=list)

    @property
    def edits_better(self) -> str:
        """Not the sum of the gains, which is negative even in a search that went well, as most edits are worse."""
        return f"{sum(gain > 0 for gain in self.gains):,} of {len(self.gains):,}" if self.gains else ""


def action_totals(searches: Iterable[Scores]) -> defaultdict[str, ActionTotals]:
    """The calls and the costs add up to those of the searches."""
    totals: defaultdict[str, ActionTotals] = defaultdict(ActionTotals)
    for search in searches:
        for record in search.records:
            total = totals[record.action]
            total.calls += search.is_call(record)
            total.failed += record.status == "FAILED"
            total.cost += record.cost
        for position, action in enumerate(search.state.ledger.action[: search.state.size], 1):
            total, score, gain = totals[action], search.values[position], search.gains[position]
            total.rejected += search.is_rejected[position]
            total.scores += [] if score is None else [score]
            total.gains += [] if gain is None else [gain]
        if cost := sum(evaluation.cost for evaluation in search.evaluations):
            totals["(further evaluations)"].cost += cost
    return totals
