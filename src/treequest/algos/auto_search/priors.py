"""The fitted numbers. `python -m benchmarks.quality.fit` writes priors.json, and nothing else does."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from treequest.bayes.regression import Effect

PATH = Path(__file__).with_name("priors.json")


class Rule(NamedTuple):
    """How predictions become a rating, which is the logarithm of a call's worth. The defaults are neutral."""

    size_power: float = 1.0  # how much the size of a gain counts beside its chance
    draft_bonus: float = 0.0  # a draft also opens a lineage
    draft_by_calls: float = 0.0
    behind: float = 0.0
    behind_start: float = 0.0
    gap_cost: float = 0.0
    gap_power: float = 1.0  # how fast a gain loses worth with the gap that it leaves to the best answer
    draft_gap_power: float = 1.0
    reach: float = 0.0  # the logarithm of how many gains' worth of that gap costs little
    draft_reach: float = 0.0
    reach_by_chance: float = 0.0
    reach_by_calls: float = 0.0
    target_bonus: float = 0.0  # the logarithm of what reaching the target is worth, in units of score
    target_by_ease: float = 0.0
    distance_power: float = 0.0  # how much more a gain is worth on a problem that is far from the target
    optimism: float = 0.0  # about an action that has had few tries
    optimism_by_problems: float = 0.0
    running_on_node: float = 0.0  # for the logarithm of the calls in flight
    running_on_action: float = 0.0
    running_on_problem: float = 0.0
    log_temperature: float = -1.0


class Priors:
    """A feature has its weight's mean for each outcome, and one standard deviation. An effect has one for each."""

    def __init__(self, numbers: dict[str, Any]) -> None:
        features = np.array(list(numbers["features"].values()), dtype=float).T
        self.mean, self.variance = features[:3], features[3:] ** 2
        self.effect_variances = {kind: [sd * sd for sd in row] for kind, row in numbers["effects"].items()}
        self.rule = Rule(**numbers["rule"])

    @classmethod
    def load(cls, path: Path = PATH) -> "Priors":
        return cls(json.loads(path.read_text(encoding="utf-8")))

    def effect(self, kind: str) -> Effect:
        return Effect(self.effect_variances[kind])
