"""Why AutoSearch would choose what it would."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import exp, inf
from typing import Any, NamedTuple

from treequest.algos.auto_search.rating import Forecast, Ratings
from treequest.algos.auto_search.reader import SHRINK
from treequest.state import ROOT, SearchState
from treequest.types import NodeId


class NodeOption(NamedTuple):
    """A node that may be expanded next. The root, -1, stands for a fresh draft, or for the start."""

    node: NodeId
    score: float | None
    chance: float
    actions: dict[str, float]  # each one's chance, if this node is chosen
    reasons: list[str]  # sentences, about its likeliest action

    def __str__(self) -> str:
        if self.score is None:
            what = "draft a fresh answer"
        else:
            what = f"refine {'the start' if self.node == ROOT else f'node {self.node}'} (score {self.score:.4g})"
        heading = f"{self.chance:4.0%} {what} with {max(self.actions, key=self.actions.__getitem__)!r}"
        return "\n       ".join([heading, *self.reasons])


@dataclass(frozen=True)
class Explanation:
    """The next choice. It prints as the likeliest options, each with its reasons."""

    candidates: list[NodeOption]  # the likeliest first

    def __str__(self) -> str:
        return "\n".join(str(each) for at, each in enumerate(self.candidates) if at < 2 or each.chance >= 0.05)


def explain(state: SearchState[Any], ratings: Ratings) -> Explanation:
    candidates = []
    for node, forecast, chance in zip(ratings.nodes, ratings.of_nodes, ratings.node_chances(), strict=True):
        actions = dict(zip(ratings.actions, ratings.action_chances(node), strict=True))
        reasons = list(_reasons(ratings, node, forecast, max(actions, key=actions.__getitem__)))
        score = None if ratings.evidence.is_draft(node) else state.score_of(node)
        candidates.append(NodeOption(node=node, score=score, chance=chance, actions=actions, reasons=reasons))
    return Explanation(sorted(candidates, key=lambda candidate: -candidate.chance))


def _reasons(ratings: Ratings, node: NodeId, of_node: Forecast, action: str) -> Iterator[str]:
    evidence, is_draft = ratings.evidence, ratings.evidence.is_draft(node)
    of_action = ratings.of_actions[is_draft][ratings.actions.index(action)]
    role, to_beat = ratings.model.roles[action, is_draft], evidence.to_beat(node)
    score = evidence.nodes[to_beat].score
    if score > -inf:
        rival = "the start" if to_beat == ROOT else f"node {to_beat}"
        size = exp(of_node.size + of_action.size) * evidence.unit / SHRINK
        chance = f"The chance that the new answer beats {rival} is {of_node.chance_of_gain(of_action):.0%}"
        yield f"{chance}, typically by {size:.2g}." if evidence.spread else f"{chance}."
        if of_node.gap:
            yield f"{rival.capitalize()} is {evidence.best / SHRINK - score / SHRINK:.3g} behind the best answer."
    if evidence.target < inf:
        yield f"The chance of reaching the target is {of_node.chance_of_target(of_action):.0%}."
    if not role.calls:
        yield f"{action!r} has not been tried at {'drafting' if is_draft else 'refining'} yet."
    elif ratings.model.prices.highest:
        yield f"A call of {action!r} costs about {ratings.model.prices.usual(action, is_draft):.2g}."
    if role.reliability.failures:
        yield f"{action!r} has failed in {role.reliability.failures} of {role.calls} such calls."
    if node in evidence.reliability:
        yield f"Calls on it have failed: {evidence.reliability[node].failures} so far."
    if node in ratings.running:
        yield f"Calls on it are running: {ratings.running[node]} at present."
