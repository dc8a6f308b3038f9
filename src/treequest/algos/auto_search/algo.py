"""The default algorithm."""

from collections.abc import Iterable
from itertools import accumulate
from math import inf
from typing import Any

from treequest.algos.allocation import Allocator, Choice, Outlook, Usable
from treequest.algos.auto_search.explanation import Explanation, explain
from treequest.algos.auto_search.model import Model
from treequest.algos.auto_search.prices import Remaining
from treequest.algos.auto_search.priors import Priors
from treequest.algos.auto_search.problem_queue import ProblemQueue
from treequest.algos.auto_search.rating import Ratings
from treequest.algos.auto_search.reader import Reader
from treequest.algos.base import ANY_SCORE, Algorithm, Expansion, Metrics, Search
from treequest.common import checks
from treequest.state import ROOT, Ledger, SearchState
from treequest.types import StateT


class AutoSearch(Algorithm[StateT]):
    """Learns during the run which action is worth its price, and whether a new draft or a refinement pays.

    It has nothing to tune, and takes scores on any scale. In `search_many` it learns from all the problems at once,
    and gives each call to the problem where it is worth the most. `explain` shows a choice and its reasons.
    """

    score_range = ANY_SCORE
    priors = Priors.load()

    def select(self, search: Search[StateT], actions: tuple[str, ...]) -> Expansion:
        return self._ratings(search, actions).draw(search.rng.random)

    def allocator(self, seed: int | None) -> Allocator:
        # A subclass's own rule must not be bypassed.
        return LearningAllocator(self.priors) if type(self).select is AutoSearch.select else Allocator()

    def explain(
        self, state: SearchState[StateT], actions: Iterable[str], *, target: float | None = None
    ) -> Explanation:
        """The chance of each option at the next ask from `state`, and the reasons. Print it."""
        self._check_state(state)
        target = None if target is None else checks.number(target, "target")
        with Search(state) as search:
            return explain(state, self._ratings(search, checks.action_names(actions), target))

    @classmethod
    def node_metrics(cls, search: Search[StateT]) -> Metrics:
        """Each node's chance of being expanded next, and how its lineage has fared."""
        if not search.columns.size:
            return {}
        ratings = cls._ratings(search, tuple(dict.fromkeys(search.columns.action[:-1])))
        chances = dict(zip(ratings.nodes, ratings.node_chances(), strict=True))
        return {ROOT: {"chance_next": chances.get(ROOT, 0.0)}} | {
            node: {"chance_next": chances.get(node, 0.0)} | history
            for node, history in enumerate(_lineage_histories(search.columns))
        }

    @classmethod
    def _ratings(cls, search: Search[Any], actions: tuple[str, ...], target: float | None = None) -> Ratings:
        reader = Reader.alone(search, cls.priors, target)
        return Ratings(reader.model, reader.evidence, actions, Remaining())


def _lineage_histories(columns: Ledger) -> list[dict[str, float]]:
    """For each node, its lineage's edits, those that beat all before them, and the edits since the last of those."""
    drafts: list[int] = []  # each node's
    scores: dict[int, list[float]] = {}  # by draft
    for node, parent in enumerate(columns.parent[:-1]):
        drafts.append(node if parent == ROOT else drafts[parent])
        scores.setdefault(drafts[node], []).append(columns.score[node])
    histories = {
        draft: {
            "lineage_edits": len(own) - 1.0,
            "lineage_records": len(set(accumulate(own, max))) - 1.0,
            "lineage_stall": len(own) - 1.0 - own.index(max(own)),
        }
        for draft, own in scores.items()
    }
    return [histories[draft] for draft in drafts]


class LearningAllocator(Allocator):
    """One model for all the problems. Each gets a first call, and then the best-rated call goes next."""

    def __init__(self, priors: Priors) -> None:
        super().__init__()
        self._queue = ProblemQueue()
        self._model = Model(priors)
        self._readers: dict[str, Reader] = {}
        self._unread: dict[str, None] = {}

    def update(self, problem: str, state: SearchState[Any]) -> None:
        self.states[problem] = state
        self._unread[problem] = None

    def offer(self, problem: str) -> None:
        if problem not in self.offered:
            self.offered.add(problem)
            self._unread[problem] = None

    def withhold(self, problem: str) -> None:
        self.offered.discard(problem)
        self._queue.remove(problem)

    def choose(self, usable: Usable, outlook: Outlook) -> Choice | None:
        for problem in self._unread:
            self._read(problem, outlook.target)
        self._unread.clear()

        def rate(problem: str) -> Ratings | None:
            actions = usable(problem)
            own_calls = (inf if outlook.budget_each is None else outlook.budget_each) - self.states[problem].asked
            sharers = len(self.offered)
            left = Remaining(calls=min(own_calls, outlook.calls_left / sharers), cost=outlook.cost_left / sharers)
            return Ratings(self._model, self._readers[problem].evidence, actions, left) if actions else None

        chosen = self._queue.choose(rate)
        if chosen is None:
            return None
        problem, ratings = chosen
        with Search(self.states[problem]) as search:
            return Choice(problem, ratings.draw(search.rng.random))

    def _read(self, problem: str, target: float | None) -> None:
        state = self.states[problem]
        with Search(state) as search:
            if problem not in self._readers:
                self._readers[problem] = Reader(self._model, search.columns.header.minimize, target)
            self._readers[problem].read(search)
        if problem in self.offered:
            self._queue.put(problem, is_opened=state.asked > 0)
