"""The fitted numbers, which `python -m benchmarks.quality.fit` writes to priors.json."""

import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from treequest.bayes.effects import Effect

PATH = Path(__file__).with_name("priors.json")


class Choosing(NamedTuple):
    """How predictions become a rating."""

    size_power: float  # how much the size of a gain counts beside its chance
    target_worth: float  # the logarithm of what reaching the target is worth, in units of score
    room_power: float  # how much less a gain is worth on a problem that is nearer to the target than the others
    price_power: float
    draft_reach: float  # the logarithm of how many gains' distance a lineage can make up
    edit_reach: float
    reach_by_chance: float
    reach_by_calls: float
    reach_by_ending: float
    draft_discount: float  # the power by which being further behind than that lowers a gain's worth
    edit_discount: float
    draft_by_ending: float
    draft_by_calls: float
    lineage_optimism: float  # for each standard deviation of what is unknown
    action_optimism: float
    overall_optimism: float
    running_drafts: float  # for the logarithm of the calls in flight
    running_on_node: float
    running_on_action: float
    running_on_problem: float
    log_temperature: float


class Priors:
    def __init__(self, numbers: dict[str, Any]) -> None:
        # By outcome, and then the bonus; each in the order of the node's features and then the action's.
        rows = [*numbers["nodes"].values(), *numbers["actions"].values()]
        self.weights: list[list[float]] = [[row[column] for row in rows] for column in range(4)]
        self.action_weights = [column[len(numbers["nodes"]) :] for column in self.weights]
        self.choosing = Choosing(**numbers["choosing"])
        self._effects = {name: ([sd * sd for sd in row[:3]], row[3]) for name, row in numbers["effects"].items()}

    def effect(self, kind: str) -> Effect:
        variances, drift = self._effects[kind]
        return Effect(variances, drift)


@cache
def shipped() -> Priors:
    return Priors(json.loads(PATH.read_text(encoding="utf-8")))
