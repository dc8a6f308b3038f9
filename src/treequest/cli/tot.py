"""`treequest tot`: Tree of Thoughts on a task's problems."""

import argparse
import os
import sys
from dataclasses import fields, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from tqdm import tqdm

from treequest.cli import tot_report
from treequest.common.plots import new_figure
from treequest.common.wording import counted
from treequest.llm import Chat
from treequest.llm.prices import Prices
from treequest.thoughts import Budget, CreativeWriting, Crosswords, Experiment, Game24, Outcome, Settings, Task
from treequest.thoughts.outcome import export_states
from treequest.thoughts.sweep import PLOT_SIZE, SIZES, plot, sweep

TASKS: dict[str, type[Task[Any]]] = {"game24": Game24, "text": CreativeWriting, "crosswords": Crosswords}
DEFAULT_MAX_COST = {"tokens": 250_000, "money": 5}
"""For a run that names neither a limit nor its problems, which could otherwise cost hundreds of dollars."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Flags take underscores as well as hyphens. Each defaults to the paper's setting for the task."

    def flag(name: str, description: str, *others: str, **options: Any) -> None:
        group.add_argument(f"--{name}", *others, help=description, **options)
        if "-" in name:
            options.pop("default", None)
            group.add_argument(f"--{name.replace('-', '_')}", help=argparse.SUPPRESS, **options)

    group = parser.add_argument_group("problems")
    flag("task", f"{', '.join(TASKS)}, or your own as module:Class", required=True)
    flag("data", "a file of problems, in place of the task's own", metavar="FILE")
    flag("problem", "one problem, such as '4 9 10 13'", metavar="TEXT")
    flag("task-start-index", "the first problem, counted from 0", type=int, metavar="I")
    flag("task-end-index", "the problem after the last", type=int, metavar="I")
    flag("list", "print the chosen problems, and call no model", action="store_true")

    group = parser.add_argument_group("model")
    flag("backend", "its name (default: TREEQUEST_MODEL)", "--model", metavar="MODEL")
    flag("base-url", "a server that needs no key (default: OPENAI_BASE_URL, with OPENAI_API_KEY)", metavar="URL")
    flag("temperature", "(default: 0.7)", type=float, default=0.7, metavar="T")
    flag("max-tokens", "the longest reply (default: the server's)", type=int, metavar="N")
    flag("prices", "auto, or the money for a million input tokens and a million output tokens", nargs="+", metavar="P")
    flag("concurrency", "calls at once (default: 8)", type=int, default=8, metavar="N")
    flag("max-calls", "start no more than this many calls", type=int, metavar="N")
    flag(
        "max-cost",
        "money with --prices, and otherwise tokens; inf for no limit",
        type=float,
        metavar="C",
    )

    group = parser.add_argument_group("search")
    flag("search", "breadth first or depth first", choices=["bfs", "dfs"])
    flag("naive-run", "sample whole answers, with no search", action="store_true")
    flag("paper", "leave Game of 24's bookkeeping to the model, as the paper does", action="store_true")
    flag("prompt-sample", "whether a sample reasons first", choices=["standard", "cot"])
    flag("method-generate", "one thought a reply, or a list", choices=["sample", "propose"])
    flag("method-evaluate", "judge each state alone, or all together", choices=["value", "vote"])
    flag("method-select", "keep the best, or draw by value", choices=["greedy", "sample"])
    flag("n-generate-sample", "replies to each request for thoughts", type=int, metavar="N")
    flag("n-evaluate-sample", "replies to each request for a judgement", type=int, metavar="N")
    flag("n-select-sample", "the breadth of the beam", type=int, metavar="N")
    flag("steps", "the most thoughts in a path", type=int, metavar="N")
    flag("max-proposals", "the most thoughts to take from the lists for one state", type=int, metavar="N")
    flag("max-children", "DFS: the most thoughts to try below one state", type=int, metavar="N")
    flag("max-nodes", "DFS: the most states to judge", type=int, metavar="N")
    flag("prune-below", "DFS: do not go below a state of lower value", type=float, metavar="V")
    flag("seed", "another seed asks the model afresh (default: 0)", type=int, metavar="N")

    group = parser.add_argument_group("results")
    flag("output", "for replies, results and trees (default: tot-runs/TASK)", type=Path, metavar="FOLDER")
    flag("export", "write the partial states, labelled, as JSON Lines", type=Path, metavar="FILE")
    flag("plot", "run BFS, DFS and voting at many sizes, and plot accuracy against tokens", type=Path, metavar="FILE")


def run(args: argparse.Namespace) -> int:
    task = _load_task(args.task, args.paper)
    problems = _choose_problems(task, args)
    if args.list:
        for index, problem in problems.items():
            tot_report.say(f"{index}: {problem}")
        return 0
    settings = _settings(task, args)
    model = args.backend or os.environ.get("TREEQUEST_MODEL")
    if not model:
        raise ValueError("Name the model, with --backend MODEL or in TREEQUEST_MODEL.")
    prices = _prices(args.prices)
    chat = Chat(model, base_url=args.base_url, temperature=args.temperature, max_tokens=args.max_tokens, prices=prices)
    folder = args.output or Path("tot-runs", args.task.rpartition(":")[2].lower())
    tot_report.say(f"{args.task} on {model}: {counted(len(problems), 'problem')}, saved in {folder}")
    budget = _budget(args, chat)
    if args.plot:
        return _plot(task, problems, chat, settings, folder, budget, args)

    experiment = Experiment(task, chat, settings, folder=folder, budget=budget)
    try:
        with tqdm(total=len(problems), unit="problem", disable=None, leave=False) as bar:

            def show(outcome: Outcome) -> None:
                tot_report.outcome(outcome, in_full=len(problems) == 1)
                bar.set_postfix_str(tot_report.spending(budget, chat), refresh=False)
                bar.update()

            experiment.run(problems, show)
    finally:
        tot_report.summary(experiment, problems)
        if args.export and experiment.results.outcomes:
            written = export_states(experiment.results.outcomes, args.export)
            tot_report.say(f"Wrote {counted(written, 'state')} to {args.export}")
    return int(len(experiment.results.outcomes) < len(problems))


def _plot(
    task: Task[Any],
    problems: dict[int, Any],
    chat: Chat,
    settings: Settings,
    folder: Path,
    budget: Budget,
    args: argparse.Namespace,
) -> int:
    if args.export or args.naive_run:
        raise ValueError("--plot runs every method, so it goes with neither --export nor --naive-run.")
    new_figure(args.plot, PLOT_SIZE)  # It fails now, and not after paying, if it could not be saved.
    wanted, points = sum(map(len, SIZES.values())), []
    try:
        with tqdm(total=wanted * len(problems), unit="problem", disable=None, leave=False) as bar:
            for point in sweep(
                task, problems, chat, settings, folder=folder, budget=budget, on_outcome=lambda _: bar.update()
            ):
                points.append(point)
                tot_report.say(f"{point.series:<20} {point.size:>4} {point.accuracy:>7.1%} {point.tokens:>13,} tokens")
    finally:
        tot_report.say(f"Paid in this run: {tot_report.spending(budget, chat)}")
        if points:
            plot(points, args.plot, f"{args.task} on {chat.model}")
            tot_report.say(f"Wrote {args.plot}")
        if len(points) < wanted and budget.closed:
            tot_report.say(f"Finished {len(points)} of {wanted} points. {tot_report.why_stopped(budget)}")
    return int(len(points) < wanted)


def _prices(words: list[str] | None) -> Prices:
    if words is None:
        return None
    if words == ["auto"]:
        return "auto"
    try:
        for_input, for_output = map(float, words)
    except ValueError:
        raise ValueError(f"--prices takes auto, or two amounts such as 2.5 10, not {' '.join(words)}.") from None
    return for_input, for_output


def _budget(args: argparse.Namespace, chat: Chat) -> Budget:
    max_cost = args.max_cost
    if all(given is None for given in (max_cost, args.max_calls, args.problem, args.task_end_index)):
        max_cost = DEFAULT_MAX_COST[chat.cost_unit]
        amount = f"a cost of {max_cost}" if chat.prices else f"{max_cost:,} tokens"
        tot_report.say(f"It stops at {amount}. Set another limit with --max-cost, or none with --max-cost inf.")
    return Budget(args.max_calls, max_cost, args.concurrency)


def _load_task(name: str, paper: bool) -> Task[Any]:
    if name.lower() in TASKS:
        return Game24(paper) if name.lower() == "game24" else TASKS[name.lower()]()
    if ":" not in name:
        raise ValueError(f"There is no task {name!r}. Use {', '.join(TASKS)}, or module:Class for your own.")
    sys.path.insert(0, str(Path.cwd()))  # As `python -m` does, and an installed command does not.
    module, _, attribute = name.rpartition(":")
    try:
        found = resolve_name(f"{module.removesuffix('.py')}:{attribute}")
        if not (isinstance(found, type) and issubclass(found, Task)):
            raise TypeError("it is not a subclass of treequest.thoughts.Task")
        return found()
    except (AttributeError, TypeError) as error:
        raise ValueError(f"Cannot use {name} as a task: {error}") from error


def _choose_problems(task: Task[Any], args: argparse.Namespace) -> dict[int, Any]:
    start, end = args.task_start_index, args.task_end_index
    if args.problem is not None:
        if (args.data, start, end) != (None, None, None):
            raise ValueError("--problem gives the one problem, so it goes with neither --data nor a range.")
        return {0: task.parse(args.problem)}
    problems = task.read(args.data) if args.data else task.problems()
    # The paper's range suits a list of the paper's length, and would silently skip most of a user's own.
    usual = task.usual_range if task.usual_range and len(problems) == len(task.problems()) else range(len(problems))
    if start is None:
        start = usual.start if end is None or end > usual.start else 0
    if end is None:
        end = usual.stop if start < usual.stop else len(problems)
    if not 0 <= start < end <= len(problems):
        raise ValueError(
            f"There are {len(problems):,} problems, so the range must lie within 0 to {len(problems)} and start "
            f"before it ends. It is {start} to {end}."
        )
    return {index: problems[index] for index in range(start, end)}


def _settings(task: Task[Any], args: argparse.Namespace) -> Settings:
    given = {field.name: value for field in fields(Settings) if (value := getattr(args, field.name)) is not None}
    if args.naive_run:
        given = {"n_generate_sample": task.baseline_samples, **given, "search": "naive"}
    elif given.get("method_generate") == "sample" and task.settings.n_generate_sample == 1:
        given.setdefault("n_generate_sample", 5)  # One list holds many thoughts, but one sample is no search.
    return replace(task.settings, **given)
