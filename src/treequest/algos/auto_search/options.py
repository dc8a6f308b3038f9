"""The options at one choice, as the rows of features that a network rates."""

from collections.abc import Collection, Sequence
from itertools import chain
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from treequest.algos.auto_search import features
from treequest.algos.auto_search.evidence import FRESH, shortlist
from treequest.algos.auto_search.network import Array, Network, rate
from treequest.algos.auto_search.tracker import Tracker
from treequest.types import NodeId

SHARPNESS = np.float32(2)
"""The fit explores more than a search needs to, so its log-odds are multiplied by this."""

OptionT = TypeVar("OptionT")


class Options(NamedTuple, Generic[OptionT]):
    names: Sequence[OptionT]
    context: Array
    rows: Array

    def log_odds(self, network: Network) -> Array:
        return SHARPNESS * rate(network, self.context, self.rows)

    def chances(self, network: Network) -> list[float]:
        log_odds = self.log_odds(network).astype(float)
        odds = np.exp(log_odds - log_odds.max())
        return list(map(float, odds / odds.sum()))

    def draw(self, network: Network, rng: np.random.Generator) -> OptionT:
        """One option, with those chances."""
        return self.names[int((self.log_odds(network) + rng.gumbel(size=len(self.names))).argmax())]


def as_options(names: Sequence[OptionT], context: Sequence[float], rows: Sequence[Sequence[float]]) -> Options[OptionT]:
    flat = np.fromiter(chain(context, *rows), np.float32, len(context) + len(rows) * len(rows[0]))
    return Options(names, flat[: len(context)], flat[len(context) :].reshape(len(rows), -1))


def node_options(tracker: Tracker, actions: Collection[str]) -> Options[NodeId]:
    """The shortlist. There must be an answer already."""
    evidence = tracker.evidence
    units, nodes = features.measure_units(evidence), shortlist(evidence)
    if len(nodes) > 1 and _is_waiting(tracker, nodes[1], actions):
        nodes = nodes[1:2]
    elif FRESH in tracker.resting and len(nodes) > 1:
        nodes.remove(FRESH)
    rows = [features.describe_node(evidence, units, node) for node in nodes]
    return as_options(nodes, features.describe_situation(evidence, units, len(actions)), rows)


def _is_waiting(tracker: Tracker, best: NodeId, actions: Collection[str]) -> bool:
    """Whether the best open answer was given, and never yet refined. Whoever gives one wants it tried."""
    answer = tracker.evidence.answers[best]
    return not answer.children and not answer.running and tracker.names[answer.action] not in actions


def action_options(tracker: Tracker, node: NodeId, actions: Sequence[str]) -> Options[str]:
    """The actions that may expand `node`. There must be an answer already."""
    evidence = tracker.evidence
    units, numbers = features.measure_units(evidence), list(map(tracker.number, actions))
    dearness = features.dearness(evidence, numbers)
    rows = [features.describe_action(evidence, units, node, *pair) for pair in zip(numbers, dearness, strict=True)]
    return as_options(actions, features.describe_job(evidence, node, len(actions), max(dearness)), rows)


def usable_actions(tracker: Tracker, node: NodeId, actions: Sequence[str]) -> Sequence[str]:
    """Those that are not resting or, when all are, the one whose rest ends first."""
    resting, drafting = tracker.resting, node == FRESH
    if not resting:
        return actions
    awake = [action for action in actions if (action, drafting) not in resting]
    return awake or [min(actions, key=lambda action: resting[action, drafting])]


def opening_actions(tracker: Tracker, actions: Sequence[str]) -> list[str]:
    """Before the first answer there is nothing to rate: the actions that have been called least take turns."""
    skills = [tracker.evidence.skills[tracker.number(action)] for action in actions]
    calls = [skill.running_drafts + skill.failures for skill in skills]
    fewest = min(calls)
    return [action for action, count in zip(actions, calls, strict=True) if count == fewest]
