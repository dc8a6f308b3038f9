"""The shortest round trip through 32 European capitals. Random edits stand in for a model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random

import numpy as np

# Degrees north and east.
CAPITALS = {
    "Amsterdam": (52.37, 4.90), "Athens": (37.98, 23.73), "Belgrade": (44.79, 20.45), "Berlin": (52.52, 13.40),
    "Bern": (46.95, 7.45), "Bratislava": (48.15, 17.11), "Brussels": (50.85, 4.35), "Bucharest": (44.43, 26.10),
    "Budapest": (47.50, 19.04), "Copenhagen": (55.68, 12.57), "Dublin": (53.35, -6.26), "Helsinki": (60.17, 24.94),
    "Kyiv": (50.45, 30.52), "Lisbon": (38.72, -9.14), "Ljubljana": (46.06, 14.51), "London": (51.51, -0.13),
    "Madrid": (40.42, -3.70), "Oslo": (59.91, 10.75), "Paris": (48.86, 2.35), "Prague": (50.08, 14.44),
    "Riga": (56.95, 24.11), "Rome": (41.90, 12.50), "Sarajevo": (43.86, 18.41), "Sofia": (42.70, 23.32),
    "Stockholm": (59.33, 18.07), "Tallinn": (59.44, 24.75), "Tirana": (41.33, 19.82), "Valletta": (35.90, 14.51),
    "Vienna": (48.21, 16.37), "Vilnius": (54.69, 25.28), "Warsaw": (52.23, 21.01), "Zagreb": (45.81, 15.98),
}  # fmt: skip
EARTH_RADIUS = 6371.0
EDITS_TRIED = 30  # in one call


def _great_circle_distances() -> dict[str, dict[str, float]]:
    north, east = np.radians(list(CAPITALS.values())).T
    points = np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
    rows = EARTH_RADIUS * np.arccos(np.clip(points @ points.T, -1, 1))
    return {city: dict(zip(CAPITALS, row, strict=True)) for city, row in zip(CAPITALS, rows.tolist(), strict=True)}


KM = _great_circle_distances()
# No trip is shorter than this: at best, each city lies between its two nearest neighbours.
LOWER_BOUND = sum(sum(sorted(row.values())[1:3]) for row in KM.values()) / 2


@dataclass(frozen=True)
class Tour:
    km: int
    route: str


def length(cities: list[str]) -> float:
    return sum(KM[cities[place - 1]][city] for place, city in enumerate(cities))


def draft(rng: Random) -> list[str]:
    """Start anywhere, and always go on to one of the three nearest cities left."""
    left = rng.sample(list(CAPITALS), len(CAPITALS))
    cities = [left.pop()]
    while left:
        left.sort(key=KM[cities[-1]].__getitem__)
        cities.append(left.pop(rng.randrange(min(3, len(left)))))
    return cities


def reverse_a_stretch(cities: list[str], rng: Random) -> list[str]:
    start, end = sorted(rng.sample(range(len(cities) + 1), 2))
    return cities[:start] + cities[start:end][::-1] + cities[end:]


def move_a_city(cities: list[str], rng: Random) -> list[str]:
    moved = cities.copy()
    moved.insert(rng.randrange(len(cities)), moved.pop(rng.randrange(len(cities))))
    return moved


def generate(edit: Callable[[list[str], Random], list[str]], rng: Random, parent: Tour | None) -> tuple[Tour, float]:
    """A draft, or the best of a few edits of the parent, which may be worse than it."""
    if parent is None:
        cities = draft(rng)
    else:
        cities = min((edit(parent.route.split(" > "), rng) for _ in range(EDITS_TRIED)), key=length)
    km = round(length(cities))
    return Tour(km, " > ".join(cities)), LOWER_BOUND / km


def generators(seed: int | None = None) -> dict[str, Callable[[Tour | None], tuple[Tour, float]]]:
    rng = Random(seed)
    return {"reverse": partial(generate, reverse_a_stretch, rng), "move": partial(generate, move_a_city, rng)}
