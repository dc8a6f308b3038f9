"""Gives the model a search's log, in order, so that what it learns depends on the state alone."""

from math import inf
from typing import Any

from treequest.algos.auto_search.model import Model
from treequest.algos.auto_search.priors import Priors
from treequest.algos.search import Search
from treequest.state import Estimate, Ledger, Record
from treequest.types import NodeId, TrialId

# A power of two, so it is exact; it keeps sums and differences of the largest finite scores finite.
SHRINK = 2.0**-8


class Reader:
    def __init__(self, model: Model, minimize: bool, target: float | None) -> None:
        self.model = model
        self._factor = -SHRINK if minimize else SHRINK
        self._position = 0
        self._duplicates: dict[NodeId, list[NodeId]] = {}
        self._failed: set[TrialId] = set()  # a failure is logged again when its cost comes in
        self.evidence = model.new_problem(inf if target is None else self._factor * target)

    @classmethod
    def alone(cls, search: Search[Any], priors: Priors, target: float | None) -> "Reader":
        """Of a search that learns from no other, up to date. It is kept between asks."""
        caches = search.columns.caches
        if (priors, target) not in caches:
            caches[priors, target] = cls(Model(priors), search.columns.header.minimize, target)
        reader: Reader = caches[priors, target]
        reader.read(search)
        return reader

    def read(self, search: Search[Any]) -> None:
        """Take in what is new."""
        for entry in search.columns.log[self._position :]:
            if type(entry) is Record:
                self._read_trial(entry, search.columns)
            elif type(entry) is Estimate:
                for node in (entry.node, *self._duplicates.get(entry.node, ())):
                    self.model.revise(self.evidence, node, self._factor * entry.score)
        self._position = len(search.columns.log)
        self.evidence.running = search.in_flight if search.running else {}

    def _read_trial(self, trial: Record, columns: Ledger) -> None:
        cost = None if trial.is_cost_presumed else trial.cost
        if trial.status == "COMPLETE":
            node = self.evidence.size
            if trial.duplicate_of is not None:
                self._duplicates.setdefault(trial.duplicate_of, []).append(node)
            score = -inf if trial.score is None else self._factor * trial.score
            self.model.count(self.evidence, trial.parent, trial.action, cost, has_answered=True)
            self.model.observe(self.evidence, trial.parent, trial.action, score, columns.is_open[node])
        elif trial.status == "FAILED" and trial.trial_id not in self._failed:
            self._failed.add(trial.trial_id)
            self.model.count(self.evidence, trial.parent, trial.action, cost or None, has_answered=False)
