"""The options at one choice, as the rows of features that a network rates."""

from collections.abc import Sequence
from itertools import chain
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from treequest.algos.auto_search import features
from treequest.algos.auto_search.guards import is_second_look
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


def node_options(tracker: Tracker, nodes: Sequence[NodeId], actions: int) -> Options[NodeId]:
    """There must be an answer already."""
    evidence = tracker.evidence
    units = features.measure_units(evidence)
    rows = [features.describe_node(evidence, units, node) for node in nodes]
    return as_options(nodes, features.describe_situation(evidence, units, actions), rows)


def action_options(tracker: Tracker, node: NodeId, actions: Sequence[str]) -> Options[str]:
    """There must be an answer already."""
    evidence = tracker.evidence
    units, numbers = features.measure_units(evidence), list(map(tracker.number, actions))
    dearness = [0.0] * len(actions) if is_second_look(tracker) else features.dearness(evidence, numbers)
    rows = [features.describe_action(evidence, units, node, *pair) for pair in zip(numbers, dearness, strict=True)]
    return as_options(actions, features.describe_job(evidence, node, len(actions), max(dearness)), rows)
