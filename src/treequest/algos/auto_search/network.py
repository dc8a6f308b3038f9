"""The small network that rates options: the nodes of the shortlist, or the actions."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]

WEIGHTS = Path(__file__).with_name("weights.json")


class Network(NamedTuple):
    context_in: Array
    context_bias: Array
    context_out: Array
    option_in: Array
    option_bias: Array
    option_out: Array


def read_context(network: Network, context: Array) -> Array:
    return np.maximum(context @ network.context_in + network.context_bias, np.float32(0))


def read_options(network: Network, options: Array, shift: Array) -> Array:
    return np.maximum(options @ network.option_in + shift, np.float32(0))


def rate(network: Network, context: Array, options: Array) -> Array:
    """The log-odds of choosing each row of `options`. The context decides which of their features count."""
    shift = read_context(network, context) @ network.context_out + network.option_bias
    return read_options(network, options, shift) @ network.option_out


class Policy(NamedTuple):
    nodes: Network
    actions: Network
    typical_situation: Array  # the mean over the fit's searches, which explanations compare with


@cache
def shipped_policy() -> Policy:
    return read_policy(WEIGHTS)


def read_policy(path: Path) -> Policy:
    """Weights that `python -m benchmarks.quality.fit` wrote."""
    stored = json.loads(path.read_text(encoding="utf-8"))
    nodes, actions = (
        Network(**{name: np.array(values, np.float32) for name, values in stored[part].items()})
        for part in ("nodes", "actions")
    )
    return Policy(nodes, actions, np.array(stored["typical_situation"], np.float32))
