"""`treequest improve`: files and a command in, a confirmed patch out."""

import argparse
import logging
import os
import sys
from dataclasses import fields
from pathlib import Path
from typing import Any

from treequest.cli.improve_report import STOPS, FinalReport, progress_line
from treequest.common.wording import visible_lines
from treequest.improve import Setup
from treequest.improve.folder import OutputFolder
from treequest.improve.metrics import Printed, show
from treequest.improve.numbers import other_names
from treequest.llm import Chat
from treequest.run import SearchError, search
from treequest.run.options import Keywords, Options
from treequest.run.problem import digest
from treequest.state import SearchState

DEFAULT_BUDGET = 20

logger = logging.getLogger("treequest")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", help="what may change: files, folders, patterns, big.py::function or big.c:120-180"
    )

    flag = parser.add_argument_group("the score").add_argument
    flag(
        "--run",
        required=True,
        metavar="COMMAND",
        help="a shell command; with no score named, the goal is that it passes",
    )
    flag("--minimize", metavar="NAME", help="the score that it prints as NAME: 1.5, NAME=1.5 or a JSON key")
    flag("--maximize", metavar="NAME", help="the same, where higher is better")
    flag("--fastest", action="store_true", help="the score is the time that it takes")
    flag("--check", action="append", default=[], metavar="COMMAND", help="must pass first, untimed; may repeat")
    flag("--require", action="append", default=[], metavar="BOUND", help='such as "memory<=200"; may repeat')
    flag("--holdout", metavar="COMMAND", help="is run only on the original and the winner")

    flag = parser.add_argument_group("who edits").add_argument
    flag("--model", action="append", default=[], help="a model on OPENAI_BASE_URL, with OPENAI_API_KEY; may repeat")
    flag("--agent", action="append", default=[], metavar="COMMAND", help="edits files, given {prompt}; may repeat")
    flag("--candidate", action="append", default=[], metavar="PATCH", help="an attempt of your own; may repeat")
    flag("--goal", help="words for the model")
    flag("--context", action="extend", nargs="+", default=[], metavar="FILE", help="files that it may only read")
    flag(
        "--prices",
        action="append",
        nargs=2,
        type=float,
        default=[],
        metavar=("IN", "OUT"),
        help="dollars for a million input and output tokens; once, or once for each --model (default: looked up)",
    )
    flag("--max-tokens", type=int, metavar="N", help="the longest reply")

    flag = parser.add_argument_group("limits").add_argument
    flag("--budget", type=int, metavar="N", help=f"the most calls (with no other limit: {DEFAULT_BUDGET})")
    flag("--max-cost", type=float, metavar="DOLLARS", help="start no call once this is spent")
    flag("--max-seconds", type=float, metavar="S", help="a deadline for the search")
    flag("--target", type=float, metavar="SCORE", help="stop at a score this good")
    flag("--timeout", type=float, metavar="S", help="for each command on an answer (default: from the original's time)")
    flag(
        "--call-timeout",
        type=float,
        default=Setup.call_timeout,
        metavar="S",
        help="for a model or an agent (default: an hour)",
    )
    flag("--concurrency", type=int, default=1, metavar="N", help="calls at once (default: 1)")
    flag("--eval-jobs", type=int, default=1, metavar="N", help="answers scored at once (default: 1)")
    flag("--rescores", type=float, metavar="N", help="further runs for each call, on average (default: up to 3)")
    flag("--seed", type=int, help="for the search's own choices")

    flag = parser.add_argument_group("the sandbox").add_argument
    flag("--allow-network", action="store_true", help="let the commands use the network")
    flag("--keep-env", action="append", default=[], metavar="NAME", help="let them have this key; may repeat")
    flag("--read", action="append", default=[], metavar="PATH", help="let them read this too; may repeat")
    flag("--no-sandbox", action="store_true", help="run the model's code in a copy, with all your rights")

    flag = parser.add_argument_group("results").add_argument
    flag(
        "--output", type=Path, default="out/improve", metavar="DIR", help="the same one resumes (default: %(default)s)"
    )
    flag("--apply", action="store_true", help="write the winner into your files")


def run(args: argparse.Namespace) -> int:
    if os.name != "posix":
        raise OSError("treequest improve runs on Linux and macOS. On Windows, use WSL.")
    folder = OutputFolder(args.output.expanduser())
    flags: dict[str, Any] = vars(args) | {"model": _chats(args), "sandbox": not args.no_sandbox}
    flags |= {"output": folder.path, "first": folder.first_files}
    setup = Setup(**{field.name: flags[field.name] for field in fields(Setup) if field.name in flags})
    keywords = _keywords(args, setup)
    Options(**keywords)  # A mistake in them is told before the user's commands take their time.
    is_applied = folder.is_applied(setup)
    earlier = [*folder.earlier, *filter(None, [folder.latest if is_applied else None])]
    if limit := _limit_reached(keywords, earlier):
        print(f"Your files hold this job's answer already, and no call was made. {STOPS[limit]}")
        return 0
    stored = None if is_applied or folder.latest is None else folder.latest.conclusion
    if stored is None or stored.evaluator != digest(setup.evaluator.task):
        _try_commands(setup)
    if is_applied:
        folder.set_aside()
    folder.create()

    def show_progress(state: Any, trial: Any) -> None:
        print(progress_line(state, trial, keywords["budget"]), file=sys.stderr)

    keywords.update({"checkpoint": folder.checkpoint, "on_result": show_progress, "progress": False})
    try:
        result = search(setup.problem, **keywords)
    except (SearchError, KeyboardInterrupt) as error:
        if hasattr(error, "result"):
            report = FinalReport(setup, error.result, folder)
            report.write()
            print(report.summary(is_applied=False))
        if isinstance(error, SearchError):
            raise ValueError(error) from error  # which `main` prints as one line
        raise
    report, is_applied = FinalReport(setup, result, folder), False
    report.write()
    try:
        if args.apply and report.patch and not report.is_for_another_goal:
            setup.project.write(setup.original, result.best_state)
            is_applied = True
    finally:
        print(report.summary(is_applied))
    return 0


def _limit_reached(keywords: Keywords, earlier: list[SearchState[Any]]) -> str | None:
    """Take what the searches before an applied answer spent from the limits, and name one that leaves nothing."""
    if not earlier:
        return None
    if (budget := keywords["budget"]) is not None:
        keywords["budget"] = budget = budget - sum(state.asked for state in earlier)
    if (money := keywords["max_cost"]) is not None:
        keywords["max_cost"] = money = money - sum(state.cost for state in earlier)
    ending, target = earlier[-1].conclusion, keywords["target"]
    if ending and ending.stop_reason == "target" and ending.limit == target:
        return "target"
    return "budget" if budget is not None and budget <= 0 else "max_cost" if money is not None and money <= 0 else None


def _try_commands(setup: Setup) -> None:
    print("Running the commands on your files as they are.", file=sys.stderr)
    setup.try_commands()
    if isinstance(metric := setup.evaluator.metric, Printed):
        said = f"The score is {show(metric.first.value, metric.unit)}, from the line: {metric.first.line}"
        if names := other_names(metric.name, setup.evaluator.first_output):
            said += f"\nThat is the last line with `{metric.name}`. To choose another, name it: {', '.join(names)}."
        print(visible_lines(said), file=sys.stderr)


def _chats(args: argparse.Namespace) -> list[Chat]:
    """Costs are in dollars if every model has a price, and otherwise in tokens."""
    if len(args.prices) not in (0, 1, len(args.model)):
        raise ValueError("Give --prices once, or once for each --model.")
    if args.max_cost is not None and args.agent:
        raise ValueError("--max-cost cannot be kept, since an agent's cost is unknown. Use --budget or --max-seconds.")

    def chat(model: str, prices: Any) -> Chat:
        return Chat(model, prices=prices, max_tokens=args.max_tokens, timeout=args.call_timeout)

    if args.prices:
        return [chat(model, tuple(args.prices[at % len(args.prices)])) for at, model in enumerate(args.model)]
    in_tokens, in_dollars = [chat(model, None) for model in args.model], []
    for model in args.model:
        try:
            priced = chat(model, "auto")
        except ValueError:  # Its provider's list lacks it.
            priced = None
        if priced and priced.is_priced:
            in_dollars.append(priced)
        elif args.max_cost is not None:
            raise ValueError(
                f"--max-cost cannot be kept, since the price of {model!r} is unknown. Give --prices IN OUT, in dollars "
                "for a million input and output tokens, or use --budget."
            )
    return in_dollars if len(in_dollars) == len(in_tokens) else in_tokens


def _keywords(args: argparse.Namespace, setup: Setup) -> Keywords:
    has_limit = any(limit is not None for limit in (args.budget, args.max_cost, args.max_seconds))
    if args.budget is None and args.max_seconds is None and args.prices and not any(map(any, args.prices)):
        has_limit = False  # A free model never reaches --max-cost.
    if args.fastest and args.eval_jobs > 1:
        logger.warning("--eval-jobs is left at 1: timed runs go one at a time.")
    return Keywords(
        budget=args.budget if has_limit else DEFAULT_BUDGET,
        max_cost=args.max_cost,
        max_seconds=args.max_seconds,
        target=0 if args.target is None and setup.is_about_passing else args.target,
        concurrency=args.concurrency,
        eval_concurrency=min(args.eval_jobs, 1) if args.fastest else args.eval_jobs,
        rescores=args.rescores,
        seed=args.seed,
    )
