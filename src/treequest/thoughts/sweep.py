"""Accuracy against tokens: what a wider beam, a longer DFS and more samples each buy."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path
from statistics import fmean

import numpy as np

from treequest.common.extras import require
from treequest.common.plots import COLOURS, new_figure, save_figure
from treequest.llm import Chat
from treequest.thoughts.budget import Budget
from treequest.thoughts.experiment import Experiment
from treequest.thoughts.outcome import Outcome, total_tokens
from treequest.thoughts.run import ProblemT
from treequest.thoughts.tasks.task import Settings, Task

BFS, DFS, VOTE = "BFS, by breadth", "DFS, by nodes", "Samples with a vote"
SIZES = {BFS: tuple(range(1, 11)), DFS: (5, 10, 20, 40, 100), VOTE: (1, 3, 10, 30, 100)}
PLOT_SIZE = (9, 5.6)


@dataclass(frozen=True)
class Point:
    series: str
    size: int
    accuracy: float
    tokens: int
    """For all the problems."""
    problems: int


def sweep(
    task: Task[ProblemT],
    problems: Mapping[int, ProblemT],
    chat: Chat,
    settings: Settings | None = None,
    *,
    sizes: Mapping[str, Sequence[int]] = SIZES,
    folder: str | os.PathLike[str] | None = None,
    budget: Budget | None = None,
    on_outcome: Callable[[Outcome], object] | None = None,
) -> Iterator[Point]:
    """A point for each size of each method, until one cannot be finished, when `budget.closed` says why.

    With a `folder`, points share the replies to equal prompts. Each still counts the tokens it would cost alone.
    """
    base, budget = settings or task.settings, budget or Budget()
    for series, series_sizes in sizes.items():
        for size in series_sizes:
            sized = {
                BFS: replace(base, search="bfs", n_select_sample=size),
                DFS: replace(base, search="dfs", max_nodes=size, method_evaluate="value"),
                VOTE: replace(base, search="naive", n_generate_sample=size),
            }[series]
            results = Experiment(task, chat, sized, folder=folder, budget=budget).run(problems, on_outcome)
            if len(results.outcomes) < len(problems):
                for index, failure in results.failures.items():
                    budget.close(f"problem {index} failed: {failure}")
                return
            accuracy = fmean(one.scores["majority" if series == VOTE else "solved"] for one in results.outcomes)
            tokens = sum(total_tokens(results.outcomes, scoring=False))
            yield Point(series, size, accuracy, tokens, len(problems))


def plot(points: Sequence[Point], path: str | os.PathLike[str], title: str, marks: Sequence[Point] = ()) -> None:
    """Draw a curve for each series, in a band of one standard error, and `marks` as single points."""
    path = Path(path).expanduser()
    figure = new_figure(path, PLOT_SIZE)
    axes, ticker = figure.subplots(), require("matplotlib.ticker", "plot")
    for series, colour in zip(dict.fromkeys(point.series for point in points), cycle(COLOURS)):
        curve = [point for point in points if point.series == series]
        tokens, accuracy = [point.tokens for point in curve], np.array([point.accuracy for point in curve])
        error = np.sqrt(accuracy * (1 - accuracy) / [point.problems for point in curve])
        axes.plot(tokens, accuracy, "o-", color=colour, markersize=4, label=series)
        axes.fill_between(tokens, accuracy - error, accuracy + error, color=colour, alpha=0.12, linewidth=0)
        labelled = 0.0
        for point in curve:
            if point.tokens > 1.13 * labelled:  # Closer labels would overlap.
                labelled = point.tokens
                place = (point.tokens, point.accuracy)
                axes.annotate(point.size, place, (-3, 5), textcoords="offset points", color=colour, size=8, ha="right")
    for point, marker in zip(marks, cycle("*DsP^")):
        size = 13 if marker == "*" else 6
        axes.plot(point.tokens, point.accuracy, marker, color="black", markersize=size, label=point.series)
    axes.set(xscale="log", ylim=(-0.02, 1.04), ylabel="Solved")
    axes.set_xlabel(f"Total tokens for {points[0].problems:,} problems")
    axes.set_title(title, parse_math=False)
    axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    axes.yaxis.set_major_formatter("{x:.0%}")
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper left", framealpha=1, fontsize=9)
    save_figure(figure, path)
