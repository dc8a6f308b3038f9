"""Why AutoSearch would choose what it would."""

from dataclasses import dataclass
from math import exp
from statistics import fmean
from typing import Any, NamedTuple

from treequest.algos.auto_search.rating import Ratings
from treequest.state import ROOT, SearchState
from treequest.types import NodeId


class Reason(NamedTuple):
    """A factor of an option's worth. By being `value`, and not `usual`, it adds `effect` to the worth's logarithm."""

    feature: str
    value: float
    usual: float
    effect: float

    def __str__(self) -> str:
        return f"{self.effect:+.1f} {self.feature} is {self.value:.2g} (usually {self.usual:.2g})"


class NodeOption(NamedTuple):
    """A node that may be expanded next. The root, -1, stands for a fresh draft, or for the start."""

    node: NodeId
    score: float | None
    chance: float
    actions: dict[str, float]  # each one's chance, if this node is chosen
    reasons: list[Reason]  # the strongest first

    def __str__(self) -> str:
        if self.score is None:
            what = "draft a fresh answer"
        else:
            what = f"refine {'the start' if self.node == ROOT else f'node {self.node}'} (score {self.score:.4g})"
        lines = [f"{self.chance:4.0%} {what} with {max(self.actions, key=self.actions.__getitem__)!r}"]
        return "\n       ".join(lines + [str(reason) for reason in self.reasons[:3]])


@dataclass(frozen=True)
class Explanation:
    """The next choice. It prints as the likeliest options, each with its three strongest reasons."""

    candidates: list[NodeOption]  # the likeliest first

    def __str__(self) -> str:
        return "\n".join(str(each) for at, each in enumerate(self.candidates) if at < 2 or each.chance >= 0.05)


def explain(state: SearchState[Any], ratings: Ratings) -> Explanation:
    actions, terms = [], []
    for node, of_node in zip(ratings.nodes, ratings.forecast_nodes(), strict=True):
        chances = dict(zip(ratings.actions, ratings.action_chances(node), strict=True))
        likeliest = ratings.actions.index(max(chances, key=chances.__getitem__))
        actions.append(chances)
        terms.append(ratings.terms(node, of_node, ratings.forecast_actions(ratings.evidence.is_draft(node))[likeliest]))
    usual = [fmean(column) for column in zip(*terms, strict=True)]
    candidates = []
    for node, chance, by_action, own in zip(ratings.nodes, ratings.node_chances(), actions, terms, strict=True):
        reasons = [
            Reason(feature=name, value=exp(term), usual=exp(mean), effect=term - mean)
            for name, term, mean in zip(TERMS, own, usual, strict=True)
            if abs(term - mean) > 0.01
        ]
        reasons.sort(key=lambda reason: -abs(reason.effect))
        score = None if ratings.evidence.is_draft(node) else state.score_of(node)
        candidates.append(NodeOption(node=node, score=score, chance=chance, actions=by_action, reasons=reasons))
    return Explanation(sorted(candidates, key=lambda candidate: -candidate.chance))
