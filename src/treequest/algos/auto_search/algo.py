"""The default algorithm."""

from collections.abc import Iterable

from treequest import checks
from treequest.algos.auto_search import guards, options
from treequest.algos.auto_search.explanation import Explanation, explain
from treequest.algos.auto_search.network import shipped_policy
from treequest.algos.auto_search.tracker import Tracker
from treequest.algos.base import ANY_SCORE, Algorithm, Expansion, Metrics, Search
from treequest.state import ROOT, SearchState
from treequest.types import StateT


class AutoSearch(Algorithm[StateT]):
    """Learns during the run whether width or depth pays, which lineage is worth more, and which action is best.

    It has nothing to tune. It takes any finite score, higher being better, and its choices are the same on any
    scale. Each choice rates a shortlist of answers and a fresh draft by named features of the search so far, with
    weights fitted on simulated problems; `explain` shows the ratings and their reasons.
    """

    score_range = ANY_SCORE

    def select(self, search: Search[StateT], actions: tuple[str, ...]) -> Expansion:
        tracker, policy = Tracker.of(search), shipped_policy()
        if not search.columns.size:
            turns = guards.allowed_actions(tracker, ROOT, actions)
            return ROOT, turns[int(search.rng.integers(len(turns)))]
        nodes, _ = guards.allowed_nodes(tracker, actions)
        node = options.node_options(tracker, nodes, len(actions)).draw(policy.nodes, search.rng)
        usable = guards.allowed_actions(tracker, node, actions)
        if len(usable) == 1:
            return node, usable[0]
        return node, options.action_options(tracker, node, usable).draw(policy.actions, search.rng)

    def explain(self, state: SearchState[StateT], actions: Iterable[str]) -> Explanation:
        """The chance of each option at the next ask from `state`, and the reasons. Print it."""
        self._check_state(state)
        with Search(state) as search:
            return explain(search, checks.action_names(actions), shipped_policy())

    @classmethod
    def node_metrics(cls, search: Search[StateT]) -> Metrics:
        """Each node's chance of being expanded next, and how its lineage has fared."""
        if not search.columns.size:
            return {}
        tracker = Tracker.of(search)
        evidence, actions = tracker.evidence, set(search.columns.action[:-1])
        listed = options.node_options(tracker, guards.allowed_nodes(tracker, actions)[0], len(actions))
        chances = dict(zip(listed.names, listed.chances(shipped_policy().nodes), strict=True))
        metrics = {ROOT: {"chance_next": chances.get(ROOT, 0.0)}}
        for node, answer in enumerate(evidence.answers):
            lineage = evidence.lineages[answer.lineage]
            metrics[node] = {
                "chance_next": chances.get(node, 0.0),
                "lineage_edits": float(lineage.edits),
                "lineage_records": float(lineage.records),
                "lineage_stall": float(lineage.stall),
            }
        return metrics
