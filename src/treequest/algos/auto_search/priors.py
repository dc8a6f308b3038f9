"""The fitted numbers. `python -m benchmarks.quality.fit` writes priors.json, and nothing else does."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from treequest.algos.auto_search.features import EFFECTS, FEATURES
from treequest.bayes.regression import Effect

PATH = Path(__file__).with_name("priors.json")
OUTCOMES = ("gain", "size", "target")


class Rule(NamedTuple):
    """How predictions become a rating, the logarithm of a call's worth over its price. The defaults are neutral."""

    draft_bonus: float = 0.0  # a draft also opens a lineage
    draft_fade: float = 0.0  # how fast that bonus falls with the drafts so far, so that an opening of drafts ends
    behind: float = 0.0  # against editing any answer but the best
    draft_gap_power: float = 1.0  # how fast a draft's gain loses worth with the gap that it leaves to the best answer
    target_bonus: float = 0.0  # the logarithm of what reaching the target is worth, in units of score
    target_by_ease: float = 0.0  # where first answers often reach the target, it is likely to be all that counts
    distance_power: float = 0.0  # how much more a gain is worth on a problem that is far from the target
    misses_power: float = 0.0  # against an action, for its answers on this problem that did not beat the best
    optimism: float = 0.0  # about an action with few tries, where many problems can use what it shows
    running_on_problem: float = 0.0  # against a problem, for the logarithm of its calls in flight


class Priors:
    """Each outcome has a mean and a standard deviation for the weight of each feature that it uses, and a standard
    deviation for each kind of effect.
    """

    def __init__(self, tables: dict[str, Any]) -> None:
        weights = np.array([[tables[outcome].get(name, (0.0, 0.0)) for name in FEATURES] for outcome in OUTCOMES])
        self.mean, self.variance = weights[..., 0], weights[..., 1] ** 2
        self._variances = {kind: [tables[outcome].get(kind, 0.0) ** 2 for outcome in OUTCOMES] for kind in EFFECTS}
        self.rule = Rule(**tables["rule"])

    @classmethod
    def load(cls, path: Path = PATH) -> "Priors":
        return cls(json.loads(path.read_text(encoding="utf-8")))

    def effect(self, kind: str) -> Effect:
        return Effect(self._variances[kind])
