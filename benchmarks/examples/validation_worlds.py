"""Worlds that nothing was tuned on. They have the interface of `shared_worlds.Task`."""

import re

import numpy as np

from benchmarks.examples.shared_worlds import EDIT_COST


class Task:
    """A prompt is a vector of traits. Examples are drawn from a population, on which `truth` is measured."""

    start, size, population = "prompt 0", 200, 4000

    def __init__(self, seed, size=None):
        self.rng, self.spent = np.random.default_rng([seed, 22]), 0
        self.examples = list(range(size or self.size))
        count = len(self.examples) + self.population
        self.topic, self.difficulty = self.rng.integers(0, 5, count), self.rng.normal(0, 0.8, count)
        self._prompts = {self.start: (np.zeros(5), self.rng.normal(0, 1, count))}

    def edit(self, parent, feedback):
        self.spent += EDIT_COST
        traits, quirks = self._prompts[parent]
        named = [self.topic[int(number)] for number in re.findall(r"example (\d+) is wrong", feedback)[:5]]
        quirks = 0.8 * quirks + 0.6 * self.rng.normal(0, 1, len(quirks))
        self._prompts[name := f"prompt {len(self._prompts)}"] = self.change(traits, named), quirks
        return name

    def evaluate(self, prompt, example):
        self.spent += 1
        score = float(self._scores(prompt, example))
        return score, f"example {example} is {'right' if score >= 0.5 else 'wrong'}"

    def truth(self, prompt):
        return float(self._scores(prompt, slice(-self.population, None)).mean())

    def score(self, margin):
        return margin > 0

    def _scores(self, prompt, examples):
        traits, quirks = self._prompts[prompt]
        return self.score(traits[self.topic[examples]] + 0.6 * quirks[examples] - self.difficulty[examples])


class Specialists(Task):
    """Prompts are good in different ways: an edit helps on the topic of one failure, and harms two others."""

    def change(self, traits, named):
        change = np.zeros(5)
        change[self.rng.choice(5, 2, replace=False)] = -self.rng.exponential(0.2, 2)
        topic = self.rng.choice(named or range(5))
        change[topic] = self.rng.exponential(0.45) * (1 - traits[topic] / 1.5)
        return traits + change


class RareLeaps(Task):
    """One edit in eight helps much, and the rest do a little harm."""

    size = 400

    def change(self, traits, named):
        return traits + (0.3 * (1 - traits[0] / 1.2) if self.rng.random() < 1 / 8 else -self.rng.exponential(0.05))


class Graded(Task):
    """Scores lie between 0 and 1, and most are low."""

    size = 120

    def change(self, traits, named):
        return traits + 0.15 * self.rng.normal(-0.2 - traits[0], 1)

    def score(self, margin):
        return 1 / (1 + np.exp(2 - 2.5 * margin))


class LongTail(Graded):
    """Log-normal scores, such as revenue."""

    def score(self, margin):
        return np.exp(margin) / 3


WORLDS = {"specialists": Specialists, "rare_leaps": RareLeaps, "graded": Graded}
