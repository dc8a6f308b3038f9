"""Noisy problems that were written down before the statistics. No constant was fitted to them.

They are not untouched: `outliers` and `flaky_test` each showed a fault, which was then fixed.

The truth is in the evaluator's own units and sign. It is the mean score, leaving out runs that were disturbed.
"""

import itertools
import math
from collections.abc import Callable
from random import Random
from typing import Any, NamedTuple

import treequest as tq
from benchmarks.noise.shared_worlds import Draft


class World(NamedTuple):
    start: Draft | None
    generate: Callable[[Draft | None], Draft]
    evaluate: Callable[[Draft], Any]
    minimize: bool = False


def chain(start, edit, evaluate, minimize=False):
    serial = itertools.count(1)
    return World(
        Draft(0, start),
        lambda parent: Draft(next(serial), edit(parent.truth if parent else start)),
        lambda draft: evaluate(draft.truth),
        minimize,
    )


def outliers(rng: Random) -> World:
    """One score in twelve is wild, in either direction."""
    return chain(
        50.0,
        lambda truth: truth + rng.gauss(-1, 1.5),
        lambda truth: truth + rng.gauss(0, 1) + (rng.random() < 1 / 12) * rng.gauss(0, 20),
    )


def skew(rng: Random) -> World:
    """The noise has a long tail on the good side, and a mean of zero."""
    return chain(
        0.0,
        lambda truth: truth + (rng.expovariate(1) if rng.random() < 0.2 else -rng.expovariate(1.5)),
        lambda truth: truth + rng.expovariate(1) - 1,
    )


def drift(rng: Random) -> World:
    """Another job comes and goes, and shifts every score for about sixty runs at a time."""
    shift = rng.gauss(0, 3)

    def evaluate(truth):
        nonlocal shift
        if rng.random() < 1 / 60:
            shift = rng.gauss(0, 3)
        return truth + shift + rng.gauss(0, 1)

    return chain(100.0, lambda truth: truth + rng.gauss(-1, 1.5), evaluate)


def marks(rng: Random) -> World:
    """Whole marks out of ten. Gains get rarer towards the top."""
    return chain(
        4.0,
        lambda truth: min(9.8, max(0.2, truth + rng.gauss(-0.08 * truth, 0.6))),
        lambda truth: float(sum(rng.random() < truth / 10 for _ in range(10))),
    )


def steady_judge(rng: Random) -> World:
    """A judge that repeats its mark nine times in ten, and is otherwise off by one or two."""
    return chain(
        4.0,
        lambda truth: min(8.0, max(2.0, truth + rng.choices((-2, -1, 0, 1), (20, 35, 41, 4))[0])),
        lambda truth: truth + (rng.random() < 0.1) * rng.choice((-2, -1, 1, 2)),
    )


def flaky_test(rng: Random) -> World:
    """Scores are exact, but one run in seven fails for no reason. One edit in five really breaks the code."""
    serial = itertools.count(1)

    def generate(parent):
        base = parent.truth if parent and parent.truth > -math.inf else 10.0
        return Draft(next(serial), -math.inf if rng.random() < 0.2 else base + rng.gauss(-1, 1))

    def evaluate(draft):
        return tq.Rejected("a test failed") if draft.truth == -math.inf or rng.random() < 1 / 7 else draft.truth

    return World(Draft(0, 10.0), generate, evaluate)


def nanoseconds(rng: Random) -> World:
    """A time to minimize, with noise in proportion. Most edits do little; a few halve it, or make it far slower."""

    def edit(truth):
        roll = rng.random()
        spread = -0.4 if roll < 0.05 else 2.0 if roll < 0.2 else 0.0
        return truth * math.exp(spread * rng.random() * 2 + rng.gauss(0.01, 0.03))

    return chain(3e9, edit, lambda truth: truth * rng.gauss(1, 0.06), minimize=True)


def small_loss(rng: Random) -> World:
    """A loss near 2.3, of which only the fourth decimal moves."""
    return chain(
        2.3, lambda truth: truth + rng.gauss(1e-4, 2e-4), lambda truth: truth + rng.gauss(0, 2e-4), minimize=True
    )


def drafts(rng: Random) -> World:
    """No start, and an answer owes nothing to its parent."""
    serial = itertools.count()
    return World(None, lambda _: Draft(next(serial), rng.gauss(0.6, 0.1)), lambda draft: rng.gauss(draft.truth, 0.1))


def all_the_same(rng: Random) -> World:
    """No edit changes anything, and the noise is skewed. The right answer is the start."""
    return chain(1.0, lambda truth: truth, lambda truth: truth + 0.1 * (rng.gammavariate(2, 0.5) - 1), minimize=True)


WORLDS = {
    world.__name__: world
    for world in (
        outliers,
        skew,
        drift,
        marks,
        steady_judge,
        flaky_test,
        nanoseconds,
        small_loss,
        drafts,
        all_the_same,
    )
}
