"""The size of checkpoints, and the CPU time and memory of writing and reading them.

python -m benchmarks.checkpoints [--quick]
"""

import argparse
import random
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import treequest as tq
from treequest.storage import Follower
from treequest.storage.writer import CheckpointWriter

CHAIN = tq.BestFirstSearchAlgo(num_samples=1)
rng = random.Random(0)


def text(length):
    return rng.randbytes(length // 2).hex()


def edited(old):
    at = rng.randrange(len(old))
    return old[:at] + text(40) + old[at + 10 :]


def messages(parent, count=2):
    return [*(parent or []), *({"role": "user", "content": text(2048 // count)} for _ in range(count))]


def files(parent):
    if parent is None:
        return {f"src/{number}.py": text(20_000) for number in range(50)}
    name = rng.choice(list(parent))
    return parent | {name: edited(parent[name])}


@dataclass
class Draft:
    text: str
    parent: "Draft | None"


class Plain:
    def __init__(self, messages):
        self.messages = messages


WORKLOADS: dict[str, tuple[int, Callable]] = {
    "a fresh 2 KB text": (1000, lambda parent: text(2048)),
    "the parent's messages, plus two of 1 KB": (1000, messages),
    "the parent's messages, plus 16 of 128 bytes": (200, partial(messages, count=16)),
    "those two messages in a plain class": (300, lambda parent: Plain(messages(parent and parent.messages))),
    "1 MB in 50 files, one small edit": (50, files),
    "a text of 1 MB, one small edit": (50, lambda parent: edited(parent) if parent else text(1_000_000)),
    "the parent's text, plus 2 KB": (300, lambda parent: (parent or "") + text(2048)),
    "a dataclass with 2 KB and its parent": (1000, lambda parent: Draft(text(2048), parent)),
}


def cpu(function):
    start = time.process_time()
    value = function()
    return time.process_time() - start, value


def growing_states(folder, scale):
    print("| each answer is | calls | file | search, a call | load | memory on loading |\n|" + " --- |" * 6)
    for number, (name, (calls, make)) in enumerate(WORKLOADS.items()):
        path, calls = folder / f"{number}.db", max(50, int(calls * scale))
        options = {"budget": calls, "checkpoint": path, "allow_pickle": True, "progress": False}
        searching, _ = cpu(partial(tq.search, lambda parent, make=make: (make(parent), 0.5), CHAIN, **options))
        loading, _ = cpu(partial(tq.load, path, allow_pickle=True))
        tracemalloc.start()
        state = tq.load(path, allow_pickle=True)
        memory = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        print(
            f"| {name} | {state.size:,} | {path.stat().st_size / 1e6:.1f} MB | {searching / calls * 1e3:.2f} ms "
            f"| {loading * 1e3:.0f} ms | {memory / 1e6:.1f} MB |",
            flush=True,
        )


def many_problems(folder, counts, calls_each=4):
    print("\n| problems | a call, two writes | in batches of 64 | resume | first view | refresh |\n|" + " --- |" * 6)
    for count in counts:
        times = []
        for batch in (1, 64):
            path = folder / f"study-{count}-{batch}.db"
            times.append(write_study(path, count, calls_each, batch) / (count * calls_each))
        with CheckpointWriter(path, False) as writer:
            resuming, states = cpu(lambda: {name: writer.read(name) for name in writer.problems()})
            follower = Follower(path)
            viewing, _ = cpu(follower.refresh)
            writer.write({"0": CHAIN.add(states["0"], ("one more", 0.5))})
            refreshing, changed = cpu(follower.refresh)
        assert changed == {"0"}
        print(
            f"| {count:,} | {times[0] * 1e6:.0f} µs | {times[1] * 1e6:.0f} µs | {resuming * 1e3:.0f} ms "
            f"| {viewing * 1e3:.0f} ms | {refreshing * 1e3:.1f} ms |",
            flush=True,
        )


def write_study(path, count, calls_each, batch):
    """The time in the writer alone: each call is written when it starts and when it ends."""
    states = {str(number): CHAIN.init_tree(seed=0) for number in range(count)}
    names, total = list(states), 0.0
    with CheckpointWriter(path, False) as writer:
        writer.write(states)
        writer.start_logging()
        for start in list(range(0, count, batch)) * calls_each:
            asked = {name: CHAIN.ask(states[name], ["a"]) for name in names[start : start + batch]}
            total += cpu(partial(writer.write, {name: state for name, (state, _) in asked.items()}))[0]
            told = {name: CHAIN.tell(state, trial, (text(200), 0.5)) for name, (state, trial) in asked.items()}
            total += cpu(partial(writer.write, told))[0]
            states |= told
    return total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a fifth of the calls, and at most 1,000 problems")
    is_quick = parser.parse_args().quick
    with tempfile.TemporaryDirectory() as folder:
        many_problems(Path(folder), [100, 1000] if is_quick else [100, 1000, 10_000])
        print()
        growing_states(Path(folder), 0.2 if is_quick else 1)


if __name__ == "__main__":
    main()
