"""Usage, where gepa==0.1.4 is installed too: python -m benchmarks.examples.live REPLIES SET.jsonl... [--seeds N]

Improves a classifier's prompt on the model that TREEQUEST_MODEL names, beside GEPA. A set has lines with a `text` and a
`label`. Both get one scripted generator and the same examples, and we get as many model calls as GEPA made. Replies
are kept in the file REPLIES, so that a run can be stopped; a kept reply still counts as a call.
"""

import argparse
import json
import os
import re
import shelve
from pathlib import Path
from random import Random
from statistics import fmean, stdev

from scipy.special import stdtrit

import treequest as tq
from benchmarks.examples import gepa_curves
from benchmarks.tables import print_heading, print_row
from treequest.llm import Chat

EXAMPLES, PASSES, UNSEEN = 150, 3, 200
MOST_DEMONSTRATIONS = 12


class Classifier:
    """A prompt is an instruction, and then a line for each demonstration. `spent` counts the model's calls."""

    def __init__(self, path, seed, replies):
        rows = [(" ".join(row["text"].split()), row["label"]) for row in map(json.loads, path.open(encoding="utf-8"))]
        Random(0).shuffle(rows)
        self.rng, self.replies, self.spent = Random(seed), replies, 0
        self.unseen, self.examples = rows[:UNSEEN], self.rng.sample(rows[UNSEEN:], EXAMPLES)
        labels = ", ".join(sorted({label for _, label in rows}))
        self.start = f"Classify the message. Reply with one of these words and nothing else: {labels}."
        self.chat = Chat(os.environ["TREEQUEST_MODEL"], max_tokens=4, temperature=0, prices=(0, 0))

    def evaluate(self, prompt, example):
        (text, label), self.spent = example, self.spent + 1
        key = f"{prompt}\n\n{text}"
        if key not in self.replies:
            (reply,) = self.chat([{"role": "system", "content": prompt}, {"role": "user", "content": text}])
            self.replies[key] = str(reply)
        is_right = re.findall(r"\w+", self.replies[key].lower())[:1] == [label]
        return float(is_right), f"{'Right' if is_right else 'Wrong'}: <{text} -> {label}>"

    def edit(self, parent, feedback):
        """Add the examples that went wrong, put one in place of a demonstration, or drop a demonstration."""
        instruction, *shown = parent.splitlines()
        wrong = [line for line in re.findall(r"Wrong: <(.+? -> \w+)>", feedback) if line not in shown]
        move = self.rng.choices(["add", "swap", "drop"], [6, 3, 1])[0] if shown else "add"
        if shown and (move != "add" or not wrong):
            del shown[self.rng.randrange(len(shown))]
        shown += {"add": wrong, "swap": wrong[:1], "drop": []}[move]
        return "\n".join([instruction, *shown[-MOST_DEMONSTRATIONS:]])

    def truth(self, prompt):
        return fmean(self.evaluate(prompt, example)[0] for example in self.unseen)


def search(task, calls, seed):
    def generate(parent):
        return task.edit(parent, tq.current_call().parent.feedback or "")

    def evaluate(prompt, example):
        tq.current_call().charge(1)
        return task.evaluate(prompt, example)

    problem = tq.Problem(generate, evaluate, start=task.start, examples=task.examples)
    return tq.search(problem, max_cost=calls, seed=seed, progress=False)


def compare(path, seed, replies):
    """The share of unseen examples that the start, GEPA's prompt and ours get right."""
    theirs, ours = Classifier(path, seed, replies), Classifier(path, seed, replies)
    found = gepa_curves.optimize(gepa_curves.Adapter(theirs), seed, max_metric_calls=PASSES * EXAMPLES)
    result = search(ours, theirs.spent, seed)
    calls = f"{theirs.spent} / {ours.spent}"
    scores = [ours.truth(prompt) for prompt in (ours.start, found.best_candidate["prompt"], result.best_state)]
    claim = "{:.2f} to {:.2f}".format(*result.gain_interval) if result.gain_interval else "none"
    print_row(path.stem, seed, calls, *(f"{score:.3f}" for score in scores), claim)
    return scores


def with_interval(values):
    half = stdtrit(len(values) - 1, 0.975) * stdev(values) / len(values) ** 0.5
    return f"{fmean(values):+.3f} ({fmean(values) - half:+.3f} to {fmean(values) + half:+.3f})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replies")
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    print_heading("set", "seed", "calls: GEPA's / ours", "start", "GEPA", "ours", "the gain that we reported")
    with shelve.open(args.replies) as replies:
        runs = [compare(path, seed, replies) for seed in range(args.seeds) for path in args.sets]
    print("\nMeans, with 95% intervals over the runs:")
    for name, better, worse in ("GEPA's gain", 1, 0), ("our gain", 2, 0), ("ours less GEPA's", 2, 1):
        print(f"{name}: {with_interval([run[better] - run[worse] for run in runs])}")
