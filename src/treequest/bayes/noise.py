"""How noisy scores are, and what a few fresh ones say when some may be outliers."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import lru_cache
from statistics import fmean, median
from typing import NamedTuple

WINDOW = 96
"""Noise is measured on this many of the latest repeats, as it may shrink or grow with the scores."""
FAR = 4.5
"""An outlier is this many times further out than the median difference between scores that differ."""
MOST_DEGREES = 8
"""Other answers' noise counts for at most this many scores of one answer's own, which may be unlike them."""


class Noise(NamedTuple):
    deviation: float = 0.0  # standard, without outliers; 0 until two scores have differed
    far: float = 0.0  # a score further than this from its fellows is an outlier
    degrees: float = 0.0  # of freedom

    @classmethod
    def of(cls, differences: Iterable[float]) -> Noise:
        """From the differences between successive scores of an answer, which slow drift hardly touches."""
        sizes = list(map(abs, differences))
        if not any(sizes):
            return cls()
        # Without the ties, so that a judge's rare change of mark is noise and not an outlier.
        far = FAR * median(filter(None, sizes))
        ordinary = [size for size in sizes if size <= far]
        deviation = math.hypot(*ordinary) / math.sqrt(2 * len(ordinary))
        return cls(deviation=deviation, far=far, degrees=min(len(ordinary) * 2 / 3, MOST_DEGREES))

    def of_difference(self) -> Noise:
        return self._replace(deviation=self.deviation * math.sqrt(2), far=self.far * math.sqrt(2))


class NoiseMeter:
    """The noise of the latest repeats."""

    def __init__(self) -> None:
        self.noise = Noise()
        self.repeats = 0
        self._differences: deque[float] = deque(maxlen=WINDOW)

    def add(self, earlier: float, later: float) -> None:
        difference = 0.0 if is_same(earlier, later) else later - earlier
        self._differences.append(difference)
        self.repeats += 1
        is_due = (self.repeats <= 32 or self.repeats % 12 == 0) if self.noise.deviation else difference
        if is_due and any(self._differences):
            self.noise = Noise.of(self._differences)


class Mean(NamedTuple):
    value: float
    error: float  # standard
    degrees: float
    tail: float  # of Student's t, on each side of the interval

    @classmethod
    def of(cls, scores: Sequence[float], noise: Noise) -> Mean:
        """Of two or more scores. Where they happen to agree, `noise`, measured elsewhere, keeps the error honest."""
        value, own_degrees = fmean(scores), len(scores) - 1
        own = math.hypot(*[score - value for score in scores])
        pooled = math.hypot(own, noise.deviation * math.sqrt(noise.degrees)) / math.sqrt(own_degrees + noise.degrees)
        deviation = max(own / math.sqrt(own_degrees), pooled)
        # Noise that is far smaller than these scores' own was measured on something else, and lends no certainty.
        variance_ratio = min(1.0, noise.deviation / deviation) ** 2 if deviation else 1.0
        degrees = own_degrees + variance_ratio * noise.degrees
        # Left to themselves, a few skewed scores, as timings are, tend to understate their spread.
        tail = 0.005 + 0.02 * variance_ratio
        return cls(value=value, error=deviation / math.sqrt(len(scores)), degrees=degrees, tail=tail)

    @classmethod
    def without_outliers(cls, scores: Sequence[float], noise: Noise) -> Mean:
        return cls.of(ordinary(scores, noise), noise)

    def interval(self, drift: float = 0.0) -> tuple[float, float]:
        """95%. `drift` is the standard deviation of an error that all the scores share."""
        from scipy.special import stdtrit  # slow to load

        half = math.hypot(float(stdtrit(self.degrees, 1 - self.tail)) * self.error, 2 * drift)
        return self.value - half, self.value + half


def is_same(one: float, other: float) -> bool:
    """Whether two scores differ by no more than rounding, as a sum in another order does."""
    return math.isclose(one, other, rel_tol=1e-13)


@lru_cache(maxsize=1024)
def is_coarse(score: float) -> bool:
    """Whether a score looks like a mark, a count or a share of a few cases, which noise may well repeat exactly."""
    if float(f"{score:.3g}") == score:
        return True
    return abs(score) <= 100 and is_same(float(Fraction(score).limit_denominator(200)), score)


def ordinary(scores: Sequence[float], noise: Noise) -> Sequence[float]:
    """The scores but for outliers."""
    if len(scores) < 3:
        return scores
    centre = median(scores)
    # Two scores differ by √2 times what one does from the centre.
    distances = [abs(score - centre) for score in scores if score != centre]
    far = FAR * math.sqrt(2) * median(distances or [0.0])
    # If these scores are noisier than others, only they can say what is far, and being few they may say too little.
    far = noise.far if far < 1.5 * noise.far else far * (1 + 6 / len(scores))
    kept = [score for score in scores if abs(score - centre) <= far]
    return kept if len(kept) > len(scores) / 2 else scores


def is_too_often(events: int, trials: int, rate: float) -> bool:
    """Whether so many events would hardly happen at this rate."""
    from scipy.special import bdtrc  # slow to load

    return bool(bdtrc(events - 1, trials, rate) < 0.005)
