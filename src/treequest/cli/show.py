"""Summarise a checkpoint and draw its search."""

import argparse
import contextlib
import threading
import webbrowser
from collections import Counter, defaultdict
from pathlib import Path

from treequest.vis import VisualizationSnapshot, build_snapshot, render
from treequest.vis.formats import FORMATS, format_for, picture_path
from treequest.vis.labels import printable, visible
from treequest.vis.story import Story
from treequest.vis.watch import WatchServer

_ANSWER_LINES = 12
_LINE_LENGTH = 200


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", type=Path, help="the file given to tq.search as checkpoint=")
    parser.add_argument("-f", "--format", type=str.lower, choices=FORMATS, help="default: the output's suffix, or html")
    parser.add_argument("-o", "--output", metavar="PATH", help="a file or a folder (default: beside the checkpoint)")
    parser.add_argument("--watch", action="store_true", help="follow a running search in the browser, until Ctrl-C")
    parser.add_argument("--port", type=int, default=0, help="the loopback port for --watch (default: any free one)")
    parser.add_argument("--no-browser", action="store_true", help="with --watch, only print the address")


def run(args: argparse.Namespace) -> int:
    args.checkpoint = args.checkpoint.expanduser()
    if args.watch:
        return _watch(args)
    snapshot = build_snapshot(args.checkpoint)
    chosen = args.format or format_for(args.output or "")
    path = picture_path(args.output or args.checkpoint.with_suffix(FORMATS[chosen].suffix), chosen, args.checkpoint)
    print(_summary(snapshot))
    print(f"\nWrote {render(snapshot, path, format=chosen)}")
    return 0


def _watch(args: argparse.Namespace) -> int:
    if args.output or args.format not in (None, "html"):
        raise ValueError("--watch serves the html page and writes no file; leave out --format and --output")
    if not 0 <= args.port <= 65535:
        raise ValueError(f"--port is {args.port}; it must be from 0 to 65535")
    with WatchServer(args.checkpoint, args.port) as server, contextlib.suppress(KeyboardInterrupt):
        print(f"Following {args.checkpoint} at {server.url} (Ctrl-C stops)")
        if not args.no_browser:
            # A terminal's browser would block until it quits, with nothing answering it.
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.serve_forever()
    return 0


def _summary(snapshot: VisualizationSnapshot) -> str:
    cost = sum(trial.cost for trial in snapshot.trials)
    lines = [printable(snapshot.summary()) + (f" · cost {_amount(cost)}" if cost else "")]
    if snapshot.trials:
        lines += ["", *_action_table(snapshot)]
    errors = Counter(trial.error for trial in snapshot.trials if trial.trial_status == "FAILED")
    for error, times in errors.most_common(1):
        lines += ["", f"Most frequent error ({times:,} of {errors.total():,}): {printable(error or '')[:_LINE_LENGTH]}"]
    if position := Story(snapshot.nodes).best:
        best = snapshot.nodes[position]
        lines += ["", f"Best: {best.score:.6g}, node #{best.id} at depth {best.depth}"]
        answer = best.state_repr.splitlines()
        for line in answer[:_ANSWER_LINES]:
            lines.append("  " + visible(line[:_LINE_LENGTH].expandtabs(4)) + "…" * (len(line) > _LINE_LENGTH))
        if len(answer) > _ANSWER_LINES:
            lines.append(f"  … {len(answer) - _ANSWER_LINES:,} more lines")
    return "\n".join(lines)


def _action_table(snapshot: VisualizationSnapshot) -> list[str]:
    by_action = defaultdict(list)
    for trial in snapshot.trials:
        by_action[printable(trial.action)[:40]].append(trial)
    rows = [("action", "calls", "failed", "mean", "best", "cost")]
    for action, trials in by_action.items():
        scores = [trial.score for trial in trials if trial.trial_status == "COMPLETE" and trial.score is not None]
        failed = sum(trial.trial_status == "FAILED" for trial in trials)
        mean, best = (f"{sum(s / len(scores) for s in scores):.4g}", f"{max(scores):.4g}") if scores else ("-", "-")
        cost = _amount(sum(trial.cost for trial in trials))
        rows.append((action, f"{len(scores) + failed:,}", f"{failed:,}", mean, best, cost))
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows]


def _amount(cost: float) -> str:
    return f"{cost:,.0f}" if cost >= 1000 else f"{cost:.4g}"
