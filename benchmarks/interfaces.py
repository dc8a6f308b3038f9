"""One job through every interface, in CPU time: small, ten times the usual size, with large states, with many actions.

python -m benchmarks.interfaces
"""

import asyncio
import io
import pickle
import random
import tempfile
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import treequest as tq
from benchmarks.loops import cpu_seconds
from benchmarks.tables import duration
from treequest.cli import main as command

# nodes, characters in a state, actions
JOBS = [(100, 200, 2), (1000, 200, 2), (10_000, 200, 2), (1000, 100_000, 2), (1000, 200, 50)]


@dataclass
class Draft:
    text: str
    passed: list[bool]


def time_job(folder, nodes, characters, actions):
    rng, algo, checkpoint = random.Random(0), tq.AutoSearch(), folder / "run.db"

    def generate(parent):
        return Draft(f"line {rng.random():.12f}\n" * (characters // 20), [True] * 10), rng.random()

    async def awaited(parent):
        return generate(parent)

    def problem(noise):
        def evaluate(draft):
            return float(draft.text[5:19]) + rng.gauss(0, noise)

        return tq.Problem(dict.fromkeys(names, lambda parent: generate(parent)[0]), evaluate, start=generate(None)[0])

    def ask_and_tell():
        state = algo.init_tree(seed=0)
        for _ in range(nodes):
            state, trial = algo.ask(state, names)
            state = algo.tell(state, trial, generate(trial.parent_state))
        states.append(state)

    def show():
        with redirect_stdout(io.StringIO()):
            command(["show", str(checkpoint)])

    names, states = [f"model {number}" for number in range(actions)], []
    plain, options = dict.fromkeys(names, generate), {"budget": nodes, "seed": 0, "progress": False}
    problems, algos = dict.fromkeys(map(str, range(nodes // 10)), plain), {"best of N": tq.BestOfN(), "auto": algo}
    interfaces = {
        "ask and tell": ask_and_tell,
        "`search`": lambda: tq.search(plain, **options),
        "`search`, 8 threads": lambda: tq.search(plain, concurrency=8, **options),
        "`asearch`, 8 slots": lambda: asyncio.run(tq.asearch(dict.fromkeys(names, awaited), concurrency=8, **options)),
        "`search` with a checkpoint": lambda: tq.search(plain, checkpoint=checkpoint, **options),
        "a `Problem`, exact": lambda: tq.search(problem(0), **options),
        "a `Problem`, noisy": lambda: tq.search(problem(0.1), **options),
        "`search_many`, 10 calls each": lambda: states.append(tq.search_many(problems, **options)),
        "`compare`, and its table": lambda: str(tq.compare(problems, algos, **options | {"budget": nodes // 2})),
        "`save`": lambda: tq.save(states[0], folder / "saved.db"),
        "`load`": lambda: tq.load(checkpoint),
        "pickle round trip": lambda: pickle.loads(pickle.dumps(states[0])),
        **{
            f"`render`, {name}": lambda name=name: tq.render(states[0], folder / "tree", format=name)
            for name in ("html", "json", "yaml", "md", "svg")
        },
        "`render`, a study": lambda: tq.render(states[1], folder / "study.html"),
        "`treequest show`": show,
    }
    return {label: cpu_seconds(run) / nodes for label, run in interfaces.items()}


def main():
    columns = []
    for job in [JOBS[0], *JOBS]:  # the first warms up
        with tempfile.TemporaryDirectory() as folder:
            columns.append(time_job(Path(folder), *job))
    heads = [f"{nodes:,} nodes of {size:,} B, {actions} actions" for nodes, size, actions in JOBS]
    print(f"| a node, through | {' | '.join(heads)} |\n" + "| --- " * (len(JOBS) + 1) + "|")
    for label in columns[0]:
        print(f"| {label} | {' | '.join(duration(column[label]) for column in columns[1:])} |")


if __name__ == "__main__":
    main()
