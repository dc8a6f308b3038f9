"""Keeps the evidence in step with a search's trials."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

from treequest.algos.auto_search import evidence as ev
from treequest.algos.search import Search
from treequest.state import Ledger, Record
from treequest.types import NodeId

# A power of two, so it is exact; it keeps sums and differences of the largest finite scores finite.
SHRINK = 2.0**-32

# What a failure may be blamed on: a node, an action at one job as (name, whether it is drafting), or all refining.
Suspect: TypeAlias = NodeId | tuple[str, bool] | str
REFINING = "refining"


class Tracker:
    """The evidence of one search, and what is resting after failures.

    A node or an action that fails twice running rests for the next 4 finished trials, then 16, 64 and so on, until
    it succeeds. So a prompt that always fails costs a few calls, and a short outage rules nothing out for good.
    """

    def __init__(self) -> None:
        self.evidence = ev.Evidence(ev.Totals(), [], [], [], [], [], [], [], [], [], [])
        self.resting: dict[Suspect, int] = {}  # until this many trials have finished
        self.names: list[str] = []  # of the actions, by number
        self.asked = 0
        self.drafts_in_a_row = self.edits_in_a_row = 0  # of the latest finished trials
        self._streaks: dict[Suspect, int] = {}
        self._numbers: dict[str, int] = {}
        self._running: dict[tuple[NodeId, str], int] = {}
        self._records_read = 0
        self._finished = 0

    @classmethod
    def of(cls, search: Search[Any]) -> Tracker:
        """The search's tracker, up to date. It depends on the state alone, however that state was reached."""
        columns = search.columns
        tracker: Tracker | None = columns.caches.get(cls)
        if tracker is None:
            tracker = columns.caches[cls] = cls()
        for position in range(tracker._records_read, len(columns.log)):
            tracker._read(columns.log[position], columns)
        tracker._records_read, tracker.asked = len(columns.log), search.asked
        if search.running or tracker._running:
            tracker._set_running(search.in_flight)
        return tracker

    def number(self, action: str) -> int:
        """The action's place in `evidence.skills`."""
        number = self._numbers.get(action)
        if number is None:
            number = self._numbers[action] = len(self.names)
            self.names.append(action)
            self.evidence.skills.append(ev.Skill())
        return number

    def _read(self, record: object, columns: Ledger) -> None:
        if type(record) is not Record or record.status not in ("COMPLETE", "FAILED"):
            return
        evidence, action = self.evidence, self.number(record.action)
        suspects: list[Suspect] = [record.parent, (record.action, record.parent == ev.FRESH)]
        # A node that fails again says nothing about the others.
        if record.parent != ev.FRESH and (record.score is not None or record.parent not in self._streaks):
            suspects.append(REFINING)
        self._finished += 1
        self.drafts_in_a_row = self.drafts_in_a_row + 1 if record.parent == ev.FRESH else 0
        self.edits_in_a_row = 0 if record.parent == ev.FRESH else self.edits_in_a_row + 1
        ev.bill(evidence.skills[action], record.cost)
        if record.score is None:
            evidence.skills[action].failures += 1
            for suspect in suspects:
                self._blame(suspect)
        else:
            is_open = columns.is_open[len(evidence.answers)]
            evidence.answers.append(ev.Answer())
            if record.parent == ev.FRESH:
                evidence.lineages.append(ev.Lineage())
            ev.observe(evidence, record.parent, action, record.score * SHRINK, is_open)
            for suspect in suspects:
                if self._streaks.pop(suspect, 0):
                    self._rest(suspect, 0)
        if self.resting:
            for suspect in [suspect for suspect, until in self.resting.items() if until <= self._finished]:
                self._rest(suspect, 0)

    def _blame(self, suspect: Suspect) -> None:
        # Calls that were in flight when a rest began tell nothing new.
        if suspect not in self.resting:
            streak = self._streaks[suspect] = self._streaks.get(suspect, 0) + 1
            if streak > 1:
                self._rest(suspect, 4 ** min(streak - 1, 12))

    def _rest(self, suspect: Suspect, trials: int) -> None:
        if trials:
            self.resting[suspect] = self._finished + trials
        else:
            self.resting.pop(suspect, None)
        if isinstance(suspect, int) and suspect != ev.FRESH:
            self.evidence.answers[suspect].resting = trials > 0

    def _set_running(self, running: Mapping[tuple[NodeId, str], int]) -> None:
        before = self._running
        for (node, action), count in before.items() - running.items():
            ev.count_running(self.evidence, node, self.number(action), -count)
        for (node, action), count in running.items() - before.items():
            ev.count_running(self.evidence, node, self.number(action), count)
        self._running = dict(running)
