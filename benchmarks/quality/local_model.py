"""AutoSearch beside A and best-of-N on a real chat model: the one named by TREEQUEST_MODEL, at OPENAI_BASE_URL."""

import argparse
import os

import numpy as np

import treequest as tq
from benchmarks.quality.baselines import BASELINES
from treequest.demo.story import Writer
from treequest.llm import Chat

POLICIES = {"AutoSearch": tq.AutoSearch(), "A": BASELINES["A"], "best-of-N": BASELINES["best-of-N"]}


def curve(algo, writer: Writer, calls: int, seed: int) -> list[float]:
    """The best score after each call."""
    best = []

    def note(state, trial):
        best.append(state.tree.best().score if len(state.tree) > 1 else 0.0)

    tq.search(writer, algo, budget=calls, target=1, seed=seed, on_result=note, progress=False)
    return best + best[-1:] * (calls - len(best))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality.local_model", description=__doc__)
    parser.add_argument("--runs", type=int, default=6, help="of each policy (default: 6)")
    parser.add_argument("--calls", type=int, default=24, help="in each run (default: 24)")
    options = parser.parse_args(arguments)
    if options.runs < 2 or options.calls < 4:
        parser.error("--runs must be at least 2, and --calls at least 4")
    if not os.environ.get("TREEQUEST_MODEL"):
        parser.error("set TREEQUEST_MODEL to the model's name, and OPENAI_BASE_URL and OPENAI_API_KEY for its server")

    writer = Writer(Chat(os.environ["TREEQUEST_MODEL"], max_tokens=40))
    budgets = [options.calls // 4, options.calls // 2, options.calls]
    print(f"{writer.task}\nThe share of the words used: mean ± standard error of {options.runs} runs.\n")
    print("| policy |", " | ".join(f"{budget} calls" for budget in budgets), "|\n| --- | --- | --- | --- |")
    for name, algo in POLICIES.items():
        curves = np.array([curve(algo, writer, options.calls, seed) for seed in range(options.runs)])
        means, errors = curves.mean(axis=0), curves.std(axis=0, ddof=1) / options.runs**0.5
        print(f"| {name} |", " | ".join(f"{means[n - 1]:.2f} ± {errors[n - 1]:.2f}" for n in budgets), "|", flush=True)


if __name__ == "__main__":
    main()
