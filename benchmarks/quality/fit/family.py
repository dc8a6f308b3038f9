"""The wide random family of worlds that AutoSearch is fitted on.

A world is one of eleven mechanisms, a row of uniform `knobs` that set its constants, and a random choice of
complications: a noisy or coarse judge, crashes, edits that change nothing, dead ends, actions of unequal skill and
price. Everything here draws from `random`'s own generator, which the caller seeds.
"""

import math
import random
from typing import NamedTuple

SHARES = (18, 7, 22, 8, 5, 7, 7, 9, 6, 8, 7)  # of the mechanisms


def sometimes(chance, low, high, otherwise=0.0):
    return scaled(random.random(), low, high) if random.random() < chance else otherwise


class World:
    def __init__(self):
        (self.mechanism,) = random.choices(range(len(SHARES)), SHARES)
        self.knobs = [random.random() for _ in range(10)]
        self.actions = int(sometimes(0.38, 2, 5.5, sometimes(0.02, 6, 20, 1)))
        self.stock = int(sometimes(0.1 + 0.5 * (self.mechanism == 9), 12, 100))  # of different drafts
        self.start = int(sometimes(0.15, 1, 40))  # the calls' worth of work that went into it
        self.marks = int(sometimes(0.22, 6, 100))
        self.noise = sometimes(0.2, 0.015, 0.13)
        self.crash = sometimes(0.3, 0.03, 0.5)
        self.crash_score = random.choice([0.0, 0.0, -math.inf, -sometimes(1, 0.5, 30)])
        self.harm = sometimes(0.12, 0.05, 0.5)
        self.idle = sometimes(0.15, 0.07, 0.85)
        self.dead_end = sometimes(0.08, 0.1, 0.6)
        self.rethink = sometimes(0.08, 0.02, 0.3)
        self.warp = sometimes(0.35, 0.4, 3.5, 1.0)
        self.drafting = self.by_action(0.75, lambda: random.choice([1, 1, 1, 2, 4, 10]))
        self.editing = self.by_action(0.75, lambda: random.choice([0.03, 0.2, 0.5, 1.0, 1.0]))
        self.boldness = self.by_action(0.25, lambda: math.exp(random.uniform(-1, 1)))
        # A more expensive model tends to be a better one.
        premium, scatter, is_priced = 0.6 * random.random(), 2 * random.random() ** 2, random.random() < 0.4
        self.price = [
            is_priced * (self.drafting[action] * self.editing[action]) ** premium * random.lognormvariate(0, scatter)
            for action in range(self.actions)
        ]

    def by_action(self, chance, draw):
        differ = self.actions > 1 and random.random() < chance
        return [draw() if differ else 1 for _ in range(self.actions)]


class Hidden(NamedTuple):
    """What an answer really is. The mechanism decides what `promise` and `pace` mean."""

    value: float
    promise: float
    pace: float
    passed: int


def between(knob, low, high):
    return low + knob * (high - low)


def scaled(knob, low, high):
    return low * (high / low) ** knob


def first_value(knobs):
    return random.betavariate(scaled(knobs[0], 0.9, 6), scaled(knobs[1], 2.5, 12))


def walk(knobs, old, fresh, bold):
    """Edits take random steps, which may shrink with depth, differ by lineage, and have heavy tails."""
    if fresh:
        return Hidden(first_value(knobs), 1.0, math.exp(random.gauss(0, max(0.0, between(knobs[2], -1, 1)))), 0)
    step = random.gauss(between(knobs[3], -1.3, 0.6), 1) * (random.expovariate(1.0) if knobs[4] < 0.3 else 1)
    step *= bold * old.pace * scaled(knobs[5], 0.012, 0.15) * (1 - old.value)
    return Hidden(old.value + step, 1.0, old.pace * min(1.0, between(knobs[6], 0.35, 1.6)), 0)


def spoil(knobs, old, fresh, bold):
    """Edits mostly harm, and at best help a little."""
    if fresh:
        return Hidden(first_value(knobs), 0.0, 0.0, 0)
    factor = between(random.random(), between(knobs[2], 0.3, 0.95), between(knobs[3], 0.99, 1.04))
    return Hidden(old.value * factor, 0.0, 0.0, 0)


def ceiling(knobs, old, fresh, bold):
    """Edits approach the ceiling of the draft's idea, which the draft's score may hide or belie."""
    if fresh:
        top = random.betavariate(scaled(knobs[0], 1, 5), scaled(knobs[1], 2, 6))
        middle = between(knobs[2], 0.3, 0.85)
        start = top * (middle + (2 * random.random() - 1) * min(middle, 1 - middle) * between(knobs[3], 0.2, 1))
        if knobs[4] < 0.33:
            start = min(top, first_value(knobs) * (1 - 0.5 * top))
        return Hidden(start, top, 0.0, 0)
    pace = bold * scaled(knobs[5], 0.15, 0.95)
    value = old.value + (old.promise - old.value) * between(random.random(), -pace * between(knobs[6], 0, 0.9), pace)
    value += random.gauss(0, scaled(knobs[7], 0.003, 0.04))
    return Hidden(min(value, old.promise) if knobs[8] < 0.7 else value, old.promise, 0.0, 0)


def tests(knobs, old, fresh, bold):
    """Each edit fixes some tests and breaks others; the later tests are the harder."""
    count, passed, total = int(scaled(knobs[0], 6, 40)), 0, 0
    talent = math.exp(random.gauss(0, max(0.0, between(knobs[1], -0.6, 0.6)))) if fresh else old.promise
    fix, breaks = bold * scaled(knobs[2], 0.05, 0.5), bold * scaled(knobs[3], 0.015, 0.25)
    ease, harder = talent * between(knobs[4], 0.4, 0.95), math.exp(-between(knobs[5], 1.5, 6) / count)
    for test in range(count):
        if random.random() < (ease if fresh else 1 - breaks if old.passed >> test & 1 else fix * ease):
            passed, total = passed | 1 << test, total + 1
        ease *= harder
    return Hidden(total / count, talent, 0.0, passed)


def rare(knobs, old, fresh, bold):
    """An answer passes or fails, and only some failures are near enough to mend."""
    chance = scaled(knobs[0], 0.003, 0.05)
    if fresh:
        return Hidden(1.0 * (random.random() < chance), 1.0 * (random.random() < between(knobs[1], 0.08, 0.6)), 0.0, 0)
    chance *= old.pace + 1
    chance *= scaled(knobs[2], 1, 10) if old.promise else scaled(knobs[3], 0.02, 0.6)
    return Hidden(1.0 * (random.random() < chance), old.promise, (old.pace + 1) * min(1.0, 0.4 + knobs[4]) - 1, 0)


def jumps(knobs, old, fresh, bold):
    """A few edits make a jump; the rest change nothing or harm."""
    if fresh:
        return Hidden(first_value(knobs), 1.0 if knobs[2] < 0.7 else 2 * random.random(), 0.0, 0)
    value = old.value
    if random.random() < old.promise * scaled(knobs[3], 0.02, 0.25):
        value += (1 - value) * bold * scaled(knobs[4], 0.06, 0.45) * random.random()
    elif random.random() < between(knobs[5], 0.2, 1.1):
        value *= 1 - random.random() * min(1.0, between(knobs[6], 0.1, 1.5))
    return Hidden(value, old.promise, 0.0, 0)


def regress(knobs, old, fresh, bold):
    """An edit keeps a share of its parent's luck, and falls back towards its lineage's mean."""
    own = max(0.0, between(knobs[0], -0.8, 0.8))
    if fresh:
        mean = random.gauss(0, own)
        luck = mean + random.gauss(0, math.sqrt(1 - own * own))
    else:
        mean, kept = old.promise, (1 - scaled(knobs[1], 0.02, 0.9)) ** bold
        step = (
            math.sqrt(1 - kept * kept)
            * between(knobs[2], 0.6, 1.4)
            * (random.expovariate(1.2) if knobs[3] < 0.4 else 1)
        )
        luck = mean + kept * (old.pace - mean) + step * random.gauss(between(knobs[4], -0.6, 0.4), 1)
    return Hidden(1 / (1 + math.exp(between(knobs[5], -1.5, 1.5) - scaled(knobs[6], 0.25, 1.2) * luck)), mean, luck, 0)


def basin(knobs, old, fresh, bold):
    """Random steps in a bowl of many dimensions, whose depth varies by draft: gains get rarer near the bottom."""
    dimensions = scaled(knobs[0], 2, 40)
    if fresh:
        floor, distance = (
            random.random() * max(0.0, between(knobs[1], -0.3, 1.2)),
            math.exp(random.gauss(0, dimensions**-0.5)),
        )
    else:
        step = bold * scaled(knobs[2], 0.3, 3.5) / dimensions * (random.expovariate(1.0) if knobs[3] < 0.4 else 1)
        across = step * math.sqrt((dimensions - 1) * 2 * random.random())
        floor, distance = old.promise, math.hypot(old.pace + random.gauss(0, step), across)
    return Hidden(math.exp(-floor - scaled(knobs[4], 0.3, 1.5) * distance**2), floor, distance, 0)


def ladder(knobs, old, fresh, bold):
    """Progress is hidden until it clears a rung, so equal scores are not equal answers."""
    if fresh:
        progress, talent = first_value(knobs), 1.0 if knobs[2] < 0.5 else 2 * random.random()
    else:
        step, talent = bold * scaled(knobs[3], 0.02, 0.15), old.promise
        progress = old.pace + step * (talent * (1 - old.pace) * between(knobs[4], -0.3, 1.2) + random.gauss(-0.3, 1))
    rungs = int(scaled(knobs[5], 2, 9))
    return Hidden(math.floor(progress * rungs) / rungs, talent, progress, 0)


def tinker(knobs, old, fresh, bold):
    """As in recorded runs: drafts bunch below a limit, few edits win, and their sizes span orders of magnitude."""
    if fresh:
        value = between(knobs[0], 0.4, 0.9) * random.betavariate(scaled(knobs[1], 1.2, 8), scaled(knobs[2], 0.7, 2.5))
        return Hidden(value, 0.0, 0.0, 0)
    size = bold * scaled(knobs[3], 0.008, 0.06) * math.exp(random.gauss(0, between(knobs[4], 0.7, 1.5)))
    if random.random() < scaled(knobs[5], 0.06, 0.3):
        return Hidden(old.value + min(size, 0.7) * (1 - old.value), 0.0, 0.0, 0)
    return Hidden(old.value * (1 - size * scaled(knobs[6], 0.5, 4)), 0.0, 0.0, 0)


def doors(knobs, old, fresh, bold):
    """There are only a few scores, and the way up is from some of them, not always the highest."""
    levels = int(scaled(knobs[0], 3, 9))
    if fresh or random.random() < between(knobs[1], 0, 0.4):
        level = math.floor(random.random() ** scaled(knobs[3], 0.5, 2) * levels)
        return Hidden(1.0 if random.random() < scaled(knobs[2], 0.0005, 0.01) else level / (levels + 1), 0.0, 0.0, 0)
    luck = (knobs[4] * 97 + old.value * (knobs[5] * 89 + 11)) % 1
    if random.random() < scaled(knobs[6], 0.02, 0.3) * luck**4 * (0.5 + old.value):
        return Hidden(1.0 if random.random() < knobs[7] else (1 + old.value) / 2, 0.0, 0.0, 0)
    return old


MECHANISMS = (walk, spoil, ceiling, tests, rare, jumps, regress, basin, ladder, tinker, doors)


def attempt(world, old, fresh, bold):
    new = MECHANISMS[world.mechanism](world.knobs, old, fresh, bold)
    return Hidden(min(1.0, max(0.0, new.value)), new.promise, new.pace, new.passed)


def draft(world, action):
    """A better drafter takes the best of more attempts."""
    best = attempt(world, Hidden(0.0, 0.0, 0.0, 0), True, 1.0)
    for _ in range(1, int(world.drafting[action])):
        other = attempt(world, best, True, 1.0)
        if other.value > best.value:
            best = other
    return best


def edit(world, action, old, dead_end):
    """A worse editor, and any editor at a dead end, has its improvements drawn again or taken away."""
    if random.random() < world.idle:
        return old
    if random.random() < world.rethink:
        return draft(world, action)
    new = attempt(world, old, False, world.boldness[action])
    if new.value > old.value and (dead_end or random.random() > world.editing[action]):
        if world.mechanism in (0, 2, 5) and not dead_end and world.knobs[9] < 0.6:
            value = between(world.editing[action], old.value, new.value)
            return Hidden(value, new.promise, new.pace, new.passed)
        for _ in range(4):
            new = attempt(world, old, False, world.boldness[action])
            if new.value <= old.value:
                return new
        return old
    return new


def start(world):
    """An answer that has had work put into it."""
    best = draft(world, 0)
    for call in range(world.start - 1):
        other = draft(world, 0) if call < 10 else edit(world, 0, best, False)
        if other.value > best.value:
            best = other
    return best


def judge(world, hidden, fresh):
    """The true quality of an answer, and the score that the search sees."""
    if random.random() < world.crash:
        return 0.0, world.crash_score
    quality = hidden.value
    if world.warp != 1:
        quality = 1 - (1 - quality) ** world.warp
    if not fresh and random.random() < world.harm:
        quality *= random.random()
    score = quality
    if world.noise and world.mechanism != 4:
        score = min(1.0, max(0.0, score + random.gauss(0, world.noise)))
    if world.marks:
        score = math.floor(score * world.marks + 0.5) / world.marks
    return (quality if world.noise else score), score
