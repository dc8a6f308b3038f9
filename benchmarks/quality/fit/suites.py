"""Simulated suites: many problems of unequal difficulty, and models of unequal skill and price.

A problem's chance with a model follows item response theory. Everything draws from `random`'s own generator.
"""

import math
import random
from typing import NamedTuple

from benchmarks.quality.fit.family import between, scaled, sometimes


class Attempt(NamedTuple):
    score: float
    depth: int
    promise: float  # what its draft adds to the odds of every repair


class Suite:
    """Either only a solved problem counts, or any score does and few reach the target of 1."""

    def __init__(self):
        self.is_graded = random.random() < 0.35
        self.actions = int(sometimes(0.8, 2, 8, 1))
        self.ease, self.problems_differ = random.uniform(-3, 3), random.uniform(2, 7)
        self.models_specialise = self.problems_differ * random.uniform(0.25, 0.8)
        self.first_repair, self.later_repair = random.uniform(-1, 2), -sometimes(0.7, 0.3, 2)
        self.repairs_differ = self.problems_differ * random.uniform(0.1, 0.5)
        self.drafts_differ = sometimes(0.4, 0.3, 1.5)
        self.has_partial_scores = self.is_graded or random.random() < 0.6
        self.repeats, self.crashes = random.uniform(0, 0.7), random.uniform(0, 0.5)
        self.inherits = random.uniform(0.2, 1)
        skills_differ, premium, scatter = scaled(random.random(), 0.4, 2), random.random(), random.uniform(0.4, 1.5)
        self.skill = [random.gauss(0, skills_differ) for _ in range(self.actions)]
        self.repair_skill = [random.gauss(0, skills_differ / 2) for _ in range(self.actions)]
        self.price = [math.exp(premium * skill / skills_differ + random.gauss(0, scatter)) for skill in self.skill]

    def problem(self):
        """A function from a parent and an action to an answer, its score, its worth and its cost."""
        ease, length = random.gauss(self.ease, self.problems_differ), random.lognormvariate(0, 0.4)
        odds = [ease + skill + random.gauss(0, self.models_specialise) for skill in self.skill]
        partial, repair = random.gauss(0, 1.5), [random.gauss(0, self.repairs_differ) for _ in range(2)]

        def call(parent, action):
            depth, promise = (parent.depth + 1, parent.promise) if parent else (0, random.gauss(0, self.drafts_differ))
            logit = odds[action]
            if parent:
                logit += self.first_repair + self.later_repair * (depth > 1) + self.repair_skill[action]
                logit += promise + repair[depth > 1]
            score = self._graded(parent, logit) if self.is_graded else self._tested(parent, logit, partial)
            worth = score if self.is_graded else float(score == 1)
            return Attempt(score, depth, promise), score, worth, self.price[action] * length

        return call

    def _tested(self, parent, logit, partial):
        if parent and self.has_partial_scores:
            logit += 6 * self.inherits * (parent.score - 0.5)
        if random.random() < _logistic(logit):
            return 1.0
        if parent and random.random() < self.repeats:
            return parent.score
        if not self.has_partial_scores or random.random() < self.crashes:
            return 0.0
        score = _logistic(partial + logit / 5 + random.gauss(0.5, 1.2))
        if parent:
            score = between(self.inherits * random.random(), score, parent.score + 0.1)
        return min(19, math.floor(20 * score)) / 20

    def _graded(self, parent, logit):
        if random.random() < self.crashes:
            return 0.0
        if parent and random.random() < self.repeats / 2:
            return parent.score
        score = 1.15 * _logistic(1.2 * (logit - self.ease) / self.problems_differ + random.gauss(-0.3, 1.3)) - 0.1
        if parent:
            score = between(self.inherits * random.random(), score, parent.score + 0.1)
        return min(1.0, max(0.0, score))


def _logistic(logit):
    return 1 / (1 + math.exp(-logit))
