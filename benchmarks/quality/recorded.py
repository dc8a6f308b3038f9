"""Suites of problems resampled from recorded runs of real models. See SOURCES.md beside the runs.

A suite maps a `random.Random` to its problems by name. A problem is a dict of model name to generator.
A generator takes the parent `Answer` (None for a fresh attempt) and returns `(Answer, score, dollars)`.
Scores lie in [0, 1], and a problem is finished at 1.
"""

import functools
import gzip
import hashlib
import json
import math
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from random import Random
from statistics import fmean
from typing import NamedTuple

RUNS = Path(__file__).resolve().parents[3] / "shared" / "data" / "recorded_runs"

# List prices of the time, in dollars for a million input and output tokens.
PRICES = {
    "gpt-4o": (5, 15),
    "claude-3-haiku": (0.25, 1.25),
    "gpt-3.5-turbo": (0.5, 1.5),
    "DeepSeek-V3": (0.27, 1.1),
    "GPT-4-Turbo-2024-04-09": (10, 30),
    "GPT-4O-2024-08-06": (2.5, 10),
    "GPT-4O-mini-2024-07-18": (0.15, 0.6),
    "Claude-3.5-Sonnet-20241022": (3, 15),
    "Claude-3-Haiku": (0.25, 1.25),
}


class Answer(NamedTuple):
    score: float
    depth: int


class Edit(NamedTuple):
    before: float
    after: float
    dollars: float


Generator = Callable[[Answer | None], tuple[Answer, float, float]]
Suite = dict[str, dict[str, Generator]]


def rows(folder: Path, name: str) -> list[dict]:
    with gzip.open(folder / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def dollars(model: str, input_tokens: float, output_tokens: float) -> float:
    return (input_tokens * PRICES[model][0] + output_tokens * PRICES[model][1]) / 1e6


def edit_like(rng: Random, edits: list[Edit], score: float) -> tuple[float, float]:
    """As one of the eight recorded edits whose parents scored nearest. One that changed nothing still does."""
    reach = sorted(abs(edit.before - score) for edit in edits)[:8][-1]
    edit = rng.choice([edit for edit in edits if abs(edit.before - score) <= reach])
    return score if edit.after == edit.before else edit.after, edit.dollars


@functools.cache
def read_verilog(folder: Path) -> tuple[list[dict], dict[tuple[str, str, int], list[Edit]]]:
    edits, nodes = defaultdict(list), {}
    for row in rows(folder, "verilog_trees"):
        parent = nodes.get((row["run"], row["parent"]))
        nodes[row["run"], row["id"]] = Answer(row["score"], parent.depth + 1 if parent else 0)
        if parent:
            paid = dollars(row["model"], row["chars_in"] / 4, row["chars_out"] / 4)
            edits[row["problem"], row["model"], min(parent.depth + 1, 2)].append(Edit(parent.score, row["score"], paid))
    return rows(folder, "verilog_drafts"), dict(edits)


def verilog(rng: Random, folder: Path = RUNS) -> Suite:
    """Circuits against a test bench, with three models. The first repair often pays, and later ones seldom do."""
    drafts, edits = read_verilog(folder)

    def generate(row: dict, parent: Answer | None) -> tuple[Answer, float, float]:
        key, depth = (row["problem"], row["model"]), parent.depth + 1 if parent else 0
        if parent and (known := edits.get((*key, min(depth, 2))) or edits.get((*key, 1))):
            score, paid = edit_like(rng, known, parent.score)
        else:  # A model that never needed a repair here has none on record.
            score, paid = (
                rng.choice(row["score"]),
                dollars(row["model"], row["chars_in"] / 4, row["mean_chars_out"] / 4),
            )
        return Answer(score, depth), score, paid

    suite: Suite = defaultdict(dict)
    for row in drafts:
        suite[row["problem"]][row["model"]] = functools.partial(generate, row)
    return dict(suite)


def verilog_one_model(rng: Random, folder: Path = RUNS) -> Suite:
    return {name: {"gpt-4o": models["gpt-4o"]} for name, models in verilog(rng, folder).items()}


@functools.cache
def read_speedups(folder: Path) -> dict[str, dict[str, list[Edit]]]:
    """A score is the logarithm of the speed-up, as a share of the best on record. Slower or broken code scores 0."""
    recorded, best = [row for row in rows(folder, "speedups") if row["score"] is not None], defaultdict(float)
    for row in recorded:
        best[row["problem"]] = max(best[row["problem"]], row["score"])
    edits, scores = defaultdict(lambda: defaultdict(list)), {}
    for row in recorded:
        if best[row["problem"]] >= 1.2:
            scores[row["run"], row["id"]] = score = math.log(max(1, row["score"])) / math.log(best[row["problem"]])
            edits[row["problem"]][row["model"]].append(
                Edit(scores.get((row["run"], row["parent"]), 0), score, row["cost"])
            )
    return {problem: dict(models) for problem, models in edits.items() if len(models) == 4}


def speedups(rng: Random, folder: Path = RUNS) -> Suite:
    """Making numerical code faster, with four models whose edits cost from 1.5 to 21 cents."""

    def generate(edits: list[Edit], parent: Answer | None) -> tuple[Answer, float, float]:
        score, paid = edit_like(rng, edits, parent.score if parent else 0)
        return Answer(score, parent.depth + 1 if parent else 0), score, paid

    return {
        problem: {model: functools.partial(generate, edits) for model, edits in models.items()}
        for problem, models in read_speedups(folder).items()
    }


def contests(rng: Random, folder: Path = RUNS) -> Suite:
    """Contest programs that pass or fail, with many models. No repair is on record, so one is a fresh sample."""

    def generate(row: dict, parent: Answer | None) -> tuple[Answer, float, float]:
        score = float(rng.randrange(row["samples"]) < row["passed"])
        return (
            Answer(score, parent.depth + 1 if parent else 0),
            score,
            dollars(row["model"], 1200 if parent else 700, 500),
        )

    suite: Suite = defaultdict(dict)
    for row in rows(folder, "contests"):
        suite[row["problem"]][row["model"]] = functools.partial(generate, row)
    return dict(suite)


def solved(score: float) -> float:
    return float(score == 1)


# Each suite, and what a problem's best score is worth to its user.
SUITES = {
    "verilog": (verilog, solved),
    "verilog_one_model": (verilog_one_model, solved),
    "speedups": (speedups, float),
    "contests": (contests, solved),
}

# The suites that share recorded runs, and so are left out of a fit together.
SOURCES = {"verilog": ("verilog", "verilog_one_model"), "speedups": ("speedups",), "contests": ("contests",)}


def left_out_priors(source: str) -> Path:
    return Path(__file__).with_name("left_out") / f"{source}.json"


def part(suite: Suite, which: str) -> Suite:
    """The problems "held-out" (every third, by a hash of the name), those left for "fitting", or "all"."""
    held_out = set(sorted(suite, key=lambda name: hashlib.sha256(name.encode()).digest())[::3])
    return {name: suite[name] for name in suite if which == "all" or (name in held_out) == (which == "held-out")}


def repriced(suite: Suite, rng: Random) -> Suite:
    """The models with one another's mean prices, nearer together or further apart, in a currency of another size."""
    models = list(next(iter(suite.values())))
    mean = {model: fmean(problem[model](None)[2] for problem in suite.values()) for model in models}
    currency, stretch = 10 ** rng.uniform(-3, 3), rng.uniform(0.6, 1.4)
    others = rng.sample(models, len(models))
    factor = {model: currency * mean[others[at]] ** stretch / mean[model] for at, model in enumerate(models)}

    def generate(original: Generator, factor: float, parent: Answer | None) -> tuple[Answer, float, float]:
        answer, score, paid = original(parent)
        return answer, score, paid * factor

    return {
        name: {model: functools.partial(generate, problem[model], factor[model]) for model in models}
        for name, problem in suite.items()
    }


def with_fewer_models(suite: Suite, rng: Random) -> Suite:
    """A random half of the models, rounded up."""
    models = list(next(iter(suite.values())))
    kept = rng.sample(models, (len(models) + 1) // 2)
    return {name: {model: problem[model] for model in kept} for name, problem in suite.items()}
