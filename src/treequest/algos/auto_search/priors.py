"""The fitted numbers, which `python -m benchmarks.quality.fit` writes."""

import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from treequest.bayes.regression import Effect


class Choosing(NamedTuple):
    """How predictions become a rating."""

    size_power: float  # how much the size of a gain counts beside its chance
    target_worth: float  # the logarithm of what reaching the target is worth, in units of score
    target_draft: float  # more for a draft, which leaves something to repair if it misses
    target_by_way: float
    target_by_ease: float  # where first answers often reach the target, it is likely to be all that counts
    price_power: float
    draft_reach: float  # the logarithm of how many gains' distance a lineage can make up
    edit_reach: float
    reach_by_chance: float
    reach_by_calls: float
    reach_by_ending: float
    draft_discount: float  # the power by which being further behind than that lowers a gain's worth
    edit_discount: float
    most_discount: float  # as a logarithm, so that a low answer gets its turn in a long stall
    draft_by_ending: float
    draft_by_calls: float
    optimism: float  # about an action that has had few tries
    optimism_by_problems: float  # what a try shows is worth more where more problems can use it
    running_drafts: float  # for the logarithm of the calls in flight
    running_on_node: float
    running_on_action: float
    running_on_problem: float
    log_temperature: float


class Priors:
    """A feature's row has its weight's mean for each of the three outcomes, its bonus, and each weight's standard
    deviation. An effect's has its standard deviation for each outcome, and its drift.
    """

    def __init__(self, numbers: dict[str, Any]) -> None:
        features = np.array(list(numbers["features"].values()), dtype=float).T
        self.mean, self.variance = features[:4], features[4:] ** 2
        self.variances = {kind: [sd * sd for sd in row[:3]] for kind, row in numbers["effects"].items()}
        self._drifts = {kind: row[3] for kind, row in numbers["effects"].items()}
        self.choosing = Choosing(**numbers["choosing"])

    def effect(self, kind: str) -> Effect:
        return Effect(self.variances[kind], self._drifts[kind])


def path(is_study: bool) -> Path:
    """A lone search and a study of many problems each have their own priors."""
    return Path(__file__).with_name("study.json" if is_study else "alone.json")


@cache
def shipped(is_study: bool) -> Priors:
    return Priors(json.loads(path(is_study).read_text(encoding="utf-8")))
