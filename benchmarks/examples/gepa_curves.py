"""Usage, where gepa==0.1.4 and NumPy are installed: python -m benchmarks.examples.gepa_curves WORLD...

Prints GEPA's mean true gain by passes spent, with its defaults, as a line of `gepa.json`.
"""

import json
import sys
from statistics import fmean
from types import SimpleNamespace

import gepa

from benchmarks.examples.worlds import PASSES, TASKS

SEEDS = 100


class Adapter:
    def __init__(self, task):
        self.task, self.validated = task, []

    def evaluate(self, batch, candidate, capture_traces=False):
        scores, feedback = zip(*(self.task.evaluate(candidate["prompt"], example) for example in batch), strict=True)
        if len(batch) == len(self.task.examples):
            # In GEPA's favour, a prompt counts from before its own pass was paid for, as on the shared worlds.
            self.validated.append((self.task.spent - len(batch), fmean(scores), candidate["prompt"]))
        return gepa.EvaluationBatch(list(feedback), list(scores), list(feedback) if capture_traces else None)

    def make_reflective_dataset(self, candidate, evaluated, components):
        return {"prompt": [{"Feedback": feedback} for feedback in evaluated.trajectories]}

    def propose_new_texts(self, candidate, reflective_dataset, components):
        feedback = " ".join(one["Feedback"] for one in reflective_dataset["prompt"])
        return {"prompt": self.task.edit(candidate["prompt"], feedback)}


def optimize(adapter, seed, **limit):
    quiet, task = SimpleNamespace(log=lambda message: None), adapter.task
    return gepa.optimize({"prompt": task.start}, task.examples, adapter=adapter, logger=quiet, seed=seed, **limit)


def curve(task, seed):
    adapter, size = Adapter(task), len(task.examples)
    optimize(adapter, seed, stop_callbacks=lambda _: task.spent > PASSES[-1] * size)
    best = (max((one for one in adapter.validated if one[0] <= n * size), key=lambda one: one[1]) for n in PASSES)
    return [task.truth(prompt) - task.truth(task.start) for _, _, prompt in best]


if __name__ == "__main__":
    for name in sys.argv[1:]:
        curves = [curve(TASKS[name](seed), seed) for seed in range(SEEDS)]
        print(f'"{name}": {json.dumps([round(fmean(gains), 4) for gains in zip(*curves, strict=True)])},', flush=True)
