"""Problems whose answers carry their own truth, for tests of scoring."""

import itertools
import random
from collections import Counter

import treequest as tq


class Climb:
    """An answer is (serial number, true score). Every evaluation is noted in `seen`."""

    start = (0, 0.0)

    def __init__(self, noise=0.0, change=0.0, spread=1.0, seed=0):
        self.noise, self.change, self.spread = noise, change, spread
        self.edits, self.errors = random.Random(seed), random.Random(f"noise {seed}")
        self.serials = itertools.count(1)
        self.made, self.seen = [], []

    def generate(self, parent):
        answer = next(self.serials), (parent or self.start)[1] + self.edits.gauss(self.change, self.spread)
        self.made.append(answer)
        return answer

    def score(self, answer):
        return answer[1] + self.errors.gauss(0, self.noise)

    def evaluate(self, answer):
        self.seen.append(answer)
        return self.score(answer)

    def problem(self, **settings):
        return tq.Problem(self.generate, self.evaluate, **{"start": self.start} | settings)


def evaluations(state, *purposes):
    return [entry for entry in state.entries() if getattr(entry, "purpose", None) in purposes]


def purposes(state):
    return Counter(entry.purpose for entry in state.entries() if hasattr(entry, "purpose"))


def holds(interval, truth):
    return interval[0] <= truth <= interval[1]


# These pickle, for other processes.


def edit_share(parent):
    return random.getrandbits(60), min(0.9, parent[1] + random.uniform(-0.02, 0.2))


def noisy_share(answer):
    return min(1.0, max(0.0, answer[1] + random.gauss(0, 0.02)))
