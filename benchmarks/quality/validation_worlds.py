"""Worlds that nothing is fitted or tuned on. Changing one after seeing a result on it spoils the set."""

import functools
import json
import math
from collections import defaultdict
from random import Random

from benchmarks.quality.shared_worlds import LOGS, Answer, Problem, World, scored


def tour(rng: Random) -> Problem:
    """A round trip through 25 cities: a draft is a careless nearest-neighbour tour, an edit reverses a stretch."""
    cities = [(rng.random(), rng.random()) for _ in range(25)]
    apart = [[math.dist(a, b) for b in cities] for a in cities]
    nearest = [sorted(range(25), key=row.__getitem__) for row in apart]

    def generate(parent: Answer | None) -> tuple[Answer, float]:
        if parent is None:
            order = [rng.randrange(25)]
            while len(order) < 25:
                left = [city for city in nearest[order[-1]] if city not in order]
                order.append(rng.choice(left[:4]) if rng.random() < 0.4 else left[0])
        else:
            order = list(parent.hidden)
            at = rng.randrange(25)
            low, high = sorted((at, order.index(rng.choice(nearest[order[at]][1:5]))))
            order[low + 1 : high + 1] = order[high:low:-1]
        return scored(3 / sum(apart[order[i - 1]][order[i]] for i in range(25)), order)

    return {"model": generate}


def knapsack(rng: Random) -> Problem:
    """Pack 40 items; an edit adds one and may drop one, and an overweight pack scores 0."""
    weights = [rng.uniform(1, 10) for _ in range(40)]
    values = [weight * rng.uniform(0.3, 1.7) for weight in weights]
    limit = 0.35 * sum(weights)

    def generate(parent: Answer | None) -> tuple[Answer, float]:
        if parent is None:
            packed = {item for item in range(40) if rng.random() < 0.28}
        else:
            packed = set(parent.hidden)
            if packed and rng.random() < 0.7:
                packed.remove(rng.choice(sorted(packed)))
            if rng.random() < 0.85:
                packed.add(rng.randrange(40))
        fits = sum(weights[item] for item in packed) <= limit
        return scored(fits * sum(values[item] for item in packed) / (1.7 * limit), packed)

    return {"model": generate}


def max_sat(rng: Random) -> Problem:
    """Satisfy 120 clauses over 28 variables; an edit flips one to three variables."""
    clauses = []
    for _ in range(120):
        mask = sum(1 << variable for variable in rng.sample(range(28), 3))
        clauses.append((mask, rng.getrandbits(28) & mask))

    def generate(parent: Answer | None) -> tuple[Answer, float]:
        if parent is None:
            bits = rng.getrandbits(28)
        else:
            bits = parent.hidden ^ sum(1 << variable for variable in rng.sample(range(28), rng.randint(1, 3)))
        return scored(sum(bits & mask != forbidden for mask, forbidden in clauses) / 120, bits)

    return {"model": generate}


def rugged(rng: Random) -> Problem:
    """Kauffman's NK landscape with N = 16 and K = 4; an edit flips one bit."""
    tables = [[rng.random() for _ in range(32)] for _ in range(16)]

    def generate(parent: Answer | None) -> tuple[Answer, float]:
        bits = rng.getrandbits(16) if parent is None else parent.hidden ^ 1 << rng.randrange(16)
        ring = bits | bits << 16
        return scored(sum(table[ring >> i & 31] for i, table in enumerate(tables)) / 16, bits)

    return {"model": generate}


def rastrigin(rng: Random) -> Problem:
    """Rastrigin's function in four dimensions, with one action that edits finely and one that edits boldly."""

    def generate(parent: Answer | None, step: float) -> tuple[Answer, float]:
        if parent is None:
            point = [rng.uniform(-4, 4) for _ in range(4)]
        else:
            point = [x + rng.gauss(0, step) for x in parent.hidden]
        return scored(math.exp(-sum(x * x + 10 - 10 * math.cos(math.tau * x) for x in point) / 30), point)

    steps = rng.sample([0.07, 0.7], 2)
    return {name: functools.partial(generate, step=step) for name, step in zip("ab", steps, strict=True)}


@functools.cache
def hard_problems(name: str) -> list[dict[float | None, list[float]]]:
    """Per problem that few first attempts solve: the recorded scores by their parent's score, None for no parent."""
    problems, scores = defaultdict(lambda: defaultdict(list)), {}
    for line in (LOGS / f"{name}.jsonl").read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        scores[row["run"], row["id"]] = row["score"]
        problems[row["problem"]][scores.get((row["run"], row["parent"]))].append(row["score"])
    return [dict(rows) for rows in problems.values() if rows[None].count(1) <= 0.1 * len(rows[None])]


def replayed(name: str, rng: Random) -> Problem:
    """Real scores: a refinement gets a recorded child, on that problem, of a parent with the same score."""
    children = rng.choice(hard_problems(name))

    def generate(parent: Answer | None) -> tuple[Answer, float]:
        if parent is None:
            return scored(rng.choice(children[None]))
        return scored(rng.choice(children.get(parent.quality, [parent.quality])))

    return {"model": generate}


def narrow_band(rng: Random) -> Problem:
    """Accuracies near 0.9 that differ in the third decimal place, and now and then a run at chance level."""
    centre, drift = rng.uniform(0.88, 0.92), rng.uniform(-0.002, 0)

    def generate(parent: Answer | None) -> tuple[Answer, float]:
        if parent is None:
            skill = rng.gauss(centre, 0.004)
        else:
            skill = parent.hidden + 0.05 * (centre - parent.hidden) + rng.gauss(drift, 0.002)
        return scored(0.5 if rng.random() < 0.05 else skill, skill)

    return {"model": generate}


def ties_and_zeros(rng: Random) -> Problem:
    """Five stages, each harder than the last: most drafts score 0 and most edits change nothing."""
    ease = rng.uniform(0.08, 0.25)

    def generate(parent: Answer | None) -> tuple[Answer, float]:
        if parent is None:
            stage = 0
            while stage < 5 and rng.random() < ease:
                stage += 1
        else:
            stage, roll = parent.hidden, rng.random()
            stage = stage + 1 if roll < ease * 0.6 ** (stage + 1) else 0 if roll > 0.85 else stage
        return scored(stage / 5, stage)

    return {"model": generate}


def crashes(rng: Random) -> Problem:
    """Some programs are brittle, so that most edits crash them; a crashed program can be mended."""

    def generate(parent: Answer | None) -> tuple[Answer, float]:
        if parent is None:
            worth, brittle = rng.triangular(0.1, 0.6), rng.uniform(0.1, 0.8)
        else:
            worth, brittle = parent.hidden
            worth += rng.expovariate(30) - rng.expovariate(25)
        return scored(0.0 if rng.random() < brittle else worth, (worth, brittle))

    return {"model": generate}


def decay(rng: Random) -> Problem:
    """The first edits of an answer help much, and each later one less."""
    fade = rng.uniform(0.4, 0.8)

    def generate(parent: Answer | None) -> tuple[Answer, float]:
        if parent is None:
            return scored(rng.gauss(0.35, 0.09), 0.08)
        return scored(parent.quality + parent.hidden * rng.gauss(0.6, 1) - rng.uniform(0, 0.02), parent.hidden * fade)

    return {"model": generate}


def false_start(rng: Random) -> Problem:
    """Shortcuts score well at once and lead nowhere; sound approaches start low and go far."""

    def generate(parent: Answer | None) -> tuple[Answer, float]:
        if parent is None:
            if rng.random() < 0.35:
                return scored(rng.uniform(0.15, 0.4), rng.uniform(0.6, 0.95))
            return scored(rng.uniform(0.3, 0.5), rng.uniform(0.45, 0.55))
        return scored(parent.quality + (parent.hidden - parent.quality) * rng.gauss(0.12, 0.15), parent.hidden)

    return {"model": generate}


def specialists(rng: Random) -> Problem:
    """An answer has three parts and four models each improve at most one, so the best model keeps changing."""

    def generate(parent: Answer | None, part: int) -> tuple[Answer, float]:
        if parent is None:
            parts = [rng.betavariate(3 if i == part else 2, 5) for i in range(3)]
        else:
            parts = [
                x + (1 - x) * rng.uniform(-0.1, 0.25) if i == part else x * rng.uniform(0.93, 1.02)
                for i, x in enumerate(parent.hidden)
            ]
        return scored(sum(parts) / 3, parts)

    return {name: functools.partial(generate, part=i) for name, i in zip("abcd", rng.sample(range(4), 4), strict=True)}


def swayed_judge(rng: Random) -> Problem:
    """A judge marks out of 20 and is swayed by a style that edits inherit."""

    def generate(parent: Answer | None) -> tuple[Answer, float]:
        if parent is None:
            quality, style = rng.betavariate(4, 7), rng.gauss(0, 0.05)
        else:
            quality = parent.quality + rng.gauss(0.08 * (0.6 - parent.quality), 0.04)
            style = 0.8 * parent.hidden + rng.gauss(0, 0.03)
        answer, _ = scored(quality, style)
        return answer, min(20, max(0, round(20 * (quality + style + rng.gauss(0, 0.04))))) / 20

    return {"model": generate}


WORLDS: dict[str, World] = {
    **{world.__name__: world for world in (tour, knapsack, max_sat, rugged, rastrigin)},
    **{
        world.__name__: world
        for world in (narrow_band, ties_and_zeros, crashes, decay, false_start, specialists, swayed_judge)
    },
    "bash": functools.partial(replayed, "intercode_bash"),
    "self_repair": functools.partial(replayed, "selfrepair_binary"),
}
