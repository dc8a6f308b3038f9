"""Why AutoSearch would choose what it would."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from treequest.algos.auto_search import guards, options
from treequest.algos.auto_search.evidence import FRESH
from treequest.algos.auto_search.features import NodeFeatures, Situation
from treequest.algos.auto_search.network import Array, Policy
from treequest.algos.auto_search.tracker import Tracker
from treequest.algos.search import Search
from treequest.types import NodeId


class Reason(NamedTuple):
    """A feature whose being `value`, and not `usual`, adds `effect` to an option's log-odds."""

    feature: str
    value: float
    usual: float
    effect: float

    def __str__(self) -> str:
        return f"{self.effect:+.1f} {self.feature} is {self.value:.2f} (usually {self.usual:.2f})"


class Candidate(NamedTuple):
    """A node that may be expanded next: the root, -1, stands for a fresh draft."""

    node: NodeId
    score: float | None
    chance: float
    actions: dict[str, float]  # each one's chance, if this node is chosen
    reasons: list[Reason]  # the strongest first

    def __str__(self) -> str:
        what = "draft a fresh answer" if self.score is None else f"refine node {self.node} (score {self.score:.4g})"
        lines = [f"{self.chance:4.0%} {what} with {max(self.actions, key=self.actions.__getitem__)!r}"]
        return "\n       ".join(lines + [str(reason) for reason in self.reasons[:3]])


@dataclass(frozen=True)
class Explanation:
    """The next choice. It prints as the likeliest options, each with its three strongest reasons."""

    candidates: list[Candidate]  # the likeliest first
    rule: str = ""  # the fixed rule, if any, that left only these

    def __str__(self) -> str:
        lines = [str(each) for at, each in enumerate(self.candidates) if at < 2 or each.chance >= 0.05]
        return "\n".join([*lines, f"By rule: {self.rule}."] if self.rule else lines)


def explain(search: Search[Any], actions: Sequence[str], policy: Policy) -> Explanation:
    tracker = Tracker.of(search)
    if not search.columns.size:
        turns = guards.allowed_actions(tracker, FRESH, actions)
        return Explanation([Candidate(FRESH, None, 1.0, dict.fromkeys(turns, 1 / len(turns)), [])])
    nodes, rule = guards.allowed_nodes(tracker, actions)
    listed, candidates = options.node_options(tracker, nodes, len(actions)), []
    for at, (node, chance) in enumerate(zip(listed.names, listed.chances(policy.nodes), strict=True)):
        usable = options.action_options(tracker, node, guards.allowed_actions(tracker, node, actions))
        by_action = dict(zip(usable.names, usable.chances(policy.actions), strict=True))
        if len(listed.names) == 1:
            reasons = []
        else:
            reasons = _reasons_to_draft(listed, policy) if node == FRESH else _reasons_to_refine(listed, at, policy)
        score = None if node == FRESH else search.columns.score[node]
        candidates.append(Candidate(node, score, chance, by_action, reasons))
    return Explanation(sorted(candidates, key=lambda candidate: -candidate.chance), rule)


def _reasons_to_draft(listed: options.Options[NodeId], policy: Policy) -> list[Reason]:
    """How the odds of drafting against refining would differ, were one feature of the situation typical."""
    odds = [
        listed._replace(context=context).log_odds(policy.nodes)
        for context in _one_at_a_time(listed.context, policy.typical_situation)
    ]
    margins = np.array([each[0] - np.logaddexp.reduce(each[1:]) for each in odds])
    return _strongest_first(Situation._fields, listed.context, policy.typical_situation, margins)


def _reasons_to_refine(listed: options.Options[NodeId], at: int, policy: Policy) -> list[Reason]:
    """How an answer's odds would differ, were one of its features the mean of the shortlisted answers'."""
    usual = listed.rows[np.array(listed.names) != FRESH].mean(axis=0)
    odds = listed._replace(rows=_one_at_a_time(listed.rows[at], usual)).log_odds(policy.nodes)
    return _strongest_first(NodeFeatures._fields, listed.rows[at], usual, odds)


def _one_at_a_time(values: Array, usual: Array) -> Array:
    """`values`, then a copy for each feature in which that one is `usual`."""
    return np.where(np.eye(len(values) + 1, len(values), -1, dtype=bool), usual, values)


def _strongest_first(names: Sequence[str], values: Array, usual: Array, odds: Array) -> list[Reason]:
    reasons = map(Reason, names, values.tolist(), usual.tolist(), (odds[0] - odds[1:]).tolist())
    return sorted((reason for reason in reasons if abs(reason.effect) > 0.01), key=lambda reason: -abs(reason.effect))
