"""Tree of Thoughts: tokens at the same accuracy, wall time with concurrent calls, and what limits cost.

    python -m benchmarks.thoughts tokens [--seeds 10] [--plot docs/images/accuracy-against-tokens.png]
    python -m benchmarks.thoughts concurrency [--puzzles 8]
    python -m benchmarks.thoughts limits [--puzzles 24]

All run on the simulated model of `thoughts_model`, which needs the paper's logs. Each exits with 1 if it misses.
"""

import argparse
import json
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev

from benchmarks.thoughts_model import LOGS, Fit, SimulatedModel
from tests.chat_server import ChatServer
from treequest.llm import Chat
from treequest.thoughts import Budget, Experiment, Game24, majority, solve
from treequest.thoughts.sweep import BFS, SIZES, Point, plot, sweep

PAPER = "The paper's configuration, by breadth"
LATENCY, SLOTS = 0.1, 16


def logged_points(fit, logs):
    """GPT-4's real results, scored by our check."""

    def point(name, file, choose):
        log = json.loads((logs / file).read_bytes())
        right = fmean(Game24().check(fit.puzzles[entry["idx"]], choose(entry["ys"])) for entry in log)
        bill = log[-1]["usage_so_far"]
        return Point(f"Real GPT-4: {name}", 0, right, bill["prompt_tokens"] + bill["completion_tokens"], len(log))

    return [
        point("the paper's configuration, breadth 5", "game24_bfs.json", lambda outputs: outputs[0]),
        point("100 chains of thought with a vote", "game24_cot.json", majority),
        point("100 direct answers with a vote", "game24_io.json", majority),
    ]


def simulate(fit, seeds, sizes, own_prompts):
    """For each series and size, a point for each seed."""
    puzzles = {index: fit.puzzles[index] for index in Game24.usual_range}
    runs = {}
    for seed in range(seeds):
        model = SimulatedModel(fit, seed, own_prompts)
        paper = sweep(Game24(paper=True), puzzles, model, sizes={BFS: sorted({5, *sizes[BFS]})})
        for point in [*sweep(Game24(), puzzles, model, sizes=sizes), *(replace(one, series=PAPER) for one in paper)]:
            runs.setdefault((point.series, point.size), []).append(point)
    return runs


def mean_point(points):
    accuracy, tokens = fmean(point.accuracy for point in points), round(fmean(point.tokens for point in points))
    return replace(points[0], accuracy=accuracy, tokens=tokens)


def tokens(fit, args):
    real = logged_points(fit, args.logs)
    for point in real:
        print(f"{point.series}: {point.accuracy:.0%} for {point.tokens:,} tokens")
    met = True
    for own_prompts in (False, True):
        whole = args.plot and not own_prompts
        runs = simulate(fit, args.seeds, SIZES if whole else {BFS: (1, 2, 3, 4, 5)}, own_prompts)
        means = {key: mean_point(points) for key, points in runs.items()}
        paper = means[PAPER, 5]
        print(f"\nSimulated, {args.seeds} seeds, prompts as long as {'ours' if own_prompts else 'the paper had'}")
        for key, point in means.items():
            error = stdev(one.accuracy for one in runs[key]) / args.seeds**0.5
            share = point.tokens / paper.tokens
            print(
                f"{point.series:<38}{point.size:>4}{point.accuracy:>8.1%} ± {error:.1%}{point.tokens:>12,}{share:>6.2f}"
            )
        as_good = [point for point in means.values() if point.series == BFS and point.accuracy >= paper.accuracy]
        share = min((point.tokens / paper.tokens for point in as_good), default=float("inf"))
        print(f"Tokens at the accuracy of the paper's configuration, or better: {share:.2f} of its own (target: 0.50)")
        met &= share <= 0.5
        if whole:
            title = "Game of 24: curves from a SIMULATED model fitted to GPT-4's log; black points are real"
            plot(list(means.values()), args.plot, title, marks=real)
    return met


def concurrency(fit, args):
    puzzles = {index: fit.puzzles[index] for index in Game24.usual_range[: args.puzzles or 8]}
    model = SimulatedModel(fit)

    def in_turn(task, chat, slots, breadth=5):
        settings = replace(task.settings, n_select_sample=breadth)
        runs = [solve(task, puzzle, chat, settings, slots) for puzzle in puzzles.values()]
        return [(run.outputs, run.candidates) for run in runs]

    def in_turn_at_breadth_10(task, chat, slots):
        return in_turn(task, chat, slots, breadth=10)

    def as_the_command_does(task, chat, slots):
        with tempfile.TemporaryDirectory() as folder:
            results = Experiment(task, chat, folder=folder, budget=Budget(concurrency=slots)).run(puzzles)
        return [(outcome.output, outcome.states) for outcome in results.outcomes]

    met = True
    with ChatServer(lambda request: model.write(request.prompt, request.n)[1], latency=LATENCY) as server:
        chat = Chat("simulated", base_url=server.url)
        for name, task in (("paper", Game24(paper=True)), ("default", Game24())):
            for way in (in_turn, in_turn_at_breadth_10, as_the_command_does):
                # Fills the simulated model's tables, which are no part of what is timed.
                server.latency = 0
                way(task, chat, 1)
                server.latency = LATENCY
                seconds, results = [], []
                for slots in (1, SLOTS):
                    server.requests.clear()
                    server.most_at_once, start = 0, time.perf_counter()
                    results.append(way(task, chat, slots))
                    seconds.append(time.perf_counter() - start)
                ratio, same = seconds[0] / seconds[1], results[0] == results[1]
                print(
                    f"{name:<8}{way.__name__.replace('_', ' '):<23}{len(server.requests):>5} calls{seconds[0]:>7.1f} s"
                    f"{seconds[1]:>6.2f} s{ratio:>6.1f}x  at most {server.most_at_once} at once  same result: {same}"
                )
                # A single search is shown but not held to 8: half of its rounds are no wider than its beam.
                met &= same and (ratio >= 8 or way is not as_the_command_does)
    return met


def limits(fit, args):
    """The pace under a limit against that under none, and the share of the calls that finished problems needed."""
    puzzles = {index: fit.puzzles[index] for index in Game24.usual_range[: args.puzzles or 24]}
    model = SimulatedModel(fit)

    def run(**limit):
        budget, start = Budget(concurrency=SLOTS, **limit), time.perf_counter()
        server.most_at_once = 0
        with tempfile.TemporaryDirectory() as folder:
            outcomes = Experiment(Game24(), chat, folder=folder, budget=budget).run(puzzles).outcomes
        needed = len({question for outcome in outcomes for question in outcome.search_tokens})
        return budget, time.perf_counter() - start, len(outcomes), needed

    met = True
    with ChatServer(lambda request: model.write(request.prompt, request.n)[1]) as server:
        chat = Chat("simulated", base_url=server.url)
        whole, *_ = run()  # This also fills the simulated model's tables.
        server.latency = LATENCY
        rows, paces = [("no limit", 0, {})], []
        rows += [("max_calls", share, {"max_calls": round(share * whole.calls)}) for share in (10, 0.5, 0.2)]
        rows += [("max_cost", share, {"max_cost": share * whole.cost}) for share in (10, 1.1, 0.5, 0.2)]
        for name, share, limit in rows:
            budget, seconds, finished, needed = run(**limit)
            paces.append(budget.calls / seconds)
            pace = paces[-1] / paces[0]
            print(
                f"{name:<10}{f'{share:g} of the need' if limit else '':<17}{budget.calls:>5} calls{seconds:>6.1f} s  "
                f"pace {pace:.2f}  at most {server.most_at_once} at once  {finished} finished, with "
                f"{needed / budget.calls:.0%} of the calls  spent {budget.cost / whole.cost:.3f} of the need"
            )
            met &= needed >= budget.calls / 2 and (share < 10 or pace >= 0.9)
    return met


MEASURES = {"tokens": tokens, "concurrency": concurrency, "limits": limits}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=MEASURES)
    parser.add_argument("--logs", type=Path, default=LOGS, help="the folder of the paper's puzzles and logs")
    parser.add_argument("--seeds", type=int, default=10, help="2 or more")
    parser.add_argument("--puzzles", type=int, help="8 for concurrency and 24 for limits")
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    return int(not MEASURES[args.measure](Fit(args.logs), args))


if __name__ == "__main__":
    sys.exit(main())
