"""Our algorithms beside TreeQuest 0.3.3, in CPU time, with a generator that costs nothing.

python -m benchmarks.speed [--seeds 5] [--only TEXT]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from benchmarks.peer import peer_python
from benchmarks.tables import duration

# One thread, and cached bytecode as in any installed package.
ENVIRONMENT = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": ""}
OTHERS = ("StandardMCTS", "BestFirstSearchAlgo", "TreeOfThoughtsBFSAlgo", "MultiArmedBanditUCBAlgo")

# algorithm, loop, nodes, actions, the least ratio that we aim for
CASES = [
    ("ABMCTSA", "ask and tell", 1000, 1, 50),
    ("ABMCTSA", "ask and tell", 300, 4, 50),
    ("ABMCTSA", "ask and tell", 128, 1, 10),
    ("ABMCTSA", "step", 128, 1, 100),
    *[(name, "ask and tell", nodes, 2, aim) for name in OTHERS for nodes, aim in ((128, 1.5), (1000, 4))],
    *[(name, "step", 128, 2, 50) for name in OTHERS],
    *[("ABMCTSA", loop, 320, 1, 1) for loop in ("ask_batch(5)", "ask_batch(64)")],
    *[("StandardMCTS", loop, 320, 2, 1) for loop in ("ask_batch(5)", "ask_batch(64)")],
    ("StandardMCTS", "get_nodes() at every step", 1000, 2, 1),
    ("StandardMCTS", "every node's score at every step", 1000, 2, 1),
    *[("StandardMCTS", loop, 1000, 2, 1) for loop in ("len(state.tree) at every step", "top_k(1)", "top_k(10)")],
    *[("StandardMCTS", loop, 1000, 2, 1) for loop in ("pickle.dumps", "pickle round trip")],
    ("ABMCTSA", "pickle round trip", 300, 1, 1),
]


def environment(python):
    """A PYTHONPATH that leads to this checkout would make the peer time us."""
    return ENVIRONMENT if python == sys.executable else ENVIRONMENT | {"PYTHONPATH": ""}


@contextmanager
def worker(python):
    """A function from a case to its CPU seconds and the process's peak megabytes."""
    command = [python, "-P", "-W", "ignore", Path(__file__).with_name("loops.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, env=environment(python), **pipes) as process:

        def measure(*case):
            print(json.dumps(case), file=process.stdin, flush=True)
            for line in process.stdout:
                if line.startswith("FIGURES"):
                    return json.loads(line.removeprefix("FIGURES"))
            raise RuntimeError(f"{python} failed on {case}")

        yield measure


def print_ratio(label, theirs, ours, aim):
    ratio = theirs / ours
    verdict = f"{aim:,}×" + ("" if ratio >= aim else ", missed")
    print(f"| {label} | {duration(theirs)} | {duration(ours)} | {ratio:,.{1 if ratio < 10 else 0}f}× | {verdict} |")


def compare_loops(cases, seeds):
    with worker(peer_python()) as theirs, worker(sys.executable) as ours:
        for *case, aim in cases:
            for side in (theirs, ours):
                side(*case[:2], 64, case[3], 0)  # warm up
            times = [[side(*case, seed)[0] for side in (theirs, ours)] for seed in range(seeds)]
            label = "`{}`, {}, {:,} nodes, {} action".format(*case) + "s" * (case[3] > 1)
            print_ratio(label, *map(statistics.mean, zip(*times, strict=True)), aim)


def compare_mixed_model(seeds):
    """TreeQuest gets two runs of 6 steps, as it is slow. Its steps only grow dearer after that."""
    with worker(peer_python()) as theirs, worker(sys.executable) as ours:
        for side in (theirs, ours):
            side("ABMCTSM", "step", 3, 1, 0)  # warm up: PyMC compiles
        their_runs = [theirs("ABMCTSM", "step", 6, 1, seed) for seed in range(2)]
        their_step = statistics.mean(seconds for seconds, _ in their_runs) / 6
        for nodes in (6, 128):
            runs = [ours("ABMCTSM", "step", nodes, 1, seed) for seed in range(seeds)]
            label = f"`ABMCTSM`, one step: TreeQuest's first 6, our first {nodes}"
            print_ratio(label, their_step, statistics.mean(seconds for seconds, _ in runs) / nodes, 10_000)
    print(f"| `ABMCTSM`, peak memory | {their_runs[-1][1]:,.0f} MB | {runs[-1][1]:.0f} MB | | under 100 MB |")


def import_seconds(python, statement):
    program = f"import time; t = time.process_time(); {statement}; print(time.process_time() - t)"
    command = [python, "-W", "ignore", "-c", program]
    return float(subprocess.check_output(command, cwd=tempfile.gettempdir(), env=environment(python)))


def compare_imports():
    """Our names load on first use, so the bare import flatters us; the second row does not."""
    statements = ("import treequest", "from treequest import ABMCTSA, top_k")
    theirs = min(import_seconds(peer_python(), statements[0]) for _ in range(3))
    rounds = [[import_seconds(sys.executable, each) for each in ("import numpy", *statements)] for _ in range(21)]
    numpy, *ours = map(statistics.median, zip(*rounds, strict=True))
    for statement, seconds in zip(statements, ours, strict=True):
        ratio = f"{seconds / numpy:.2f}× `import numpy`"
        print(f"| `{statement}` | {duration(theirs)} | {duration(seconds)} | {ratio} | at most 1.3× |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", default="", help="run the rows whose algorithm, loop or nodes hold this text")
    args = parser.parse_args()
    print("| loop | TreeQuest | ours | ratio | aim |\n| --- | --- | --- | --- | --- |")
    if cases := [case for case in CASES if args.only in "{} {} {}".format(*case)]:
        compare_loops(cases, args.seeds)
    if args.only in "ABMCTSM step":
        compare_mixed_model(args.seeds)
    if args.only in "import":
        compare_imports()


if __name__ == "__main__":
    main()
