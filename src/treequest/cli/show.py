"""Summarise a checkpoint and draw it, print its best answer, or follow it in the browser."""

import argparse
import contextlib
import sys
import threading
import webbrowser
from pathlib import Path
from urllib.parse import urlencode

from treequest.common import checks
from treequest.common.wording import visible_lines
from treequest.vis import build_snapshot, render
from treequest.vis.formats import FORMATS, format_for, output_path
from treequest.vis.sources import find_searches
from treequest.vis.study import StudySnapshot
from treequest.vis.summary import best_text, search_summary, study_summary
from treequest.vis.watch import WatchServer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", type=Path, help="the file given to tq.search or tq.search_many as checkpoint=")
    parser.add_argument("--problem", metavar="NAME", help="one problem of a study")
    parser.add_argument("-f", "--format", type=str.lower, choices=FORMATS, help="default: the output's suffix, or html")
    parser.add_argument("-o", "--output", metavar="PATH", help="a file or a folder (default: beside the checkpoint)")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--best", action="store_true", help="print just the best answer's exact text")
    instead.add_argument("--watch", action="store_true", help="follow a running search in the browser, until Ctrl-C")
    parser.add_argument("--field", metavar="NAME", help="with --best, one field or file of the answer")
    parser.add_argument("--port", type=int, default=0, help="the loopback port for --watch (default: any free one)")
    parser.add_argument("--no-browser", action="store_true", help="with --watch, only print the address")


def run(args: argparse.Namespace) -> int:
    args.checkpoint = args.checkpoint.expanduser()
    if args.field is not None and not args.best:
        raise ValueError("--field names a part of the best answer; add --best")
    if (args.best or args.watch) and (args.output or args.format not in (None, "html")):
        raise ValueError(f"{'--best' if args.best else '--watch'} writes no file; leave out --format and --output")
    (_print_best if args.best else _watch if args.watch else _draw)(args)
    return 0


def _draw(args: argparse.Namespace) -> None:
    searches = find_searches(args.checkpoint)
    chosen = args.format or format_for(args.output or "")
    suffix = FORMATS[chosen].suffix
    path = output_path(args.output or args.checkpoint.with_suffix(suffix), suffix, args.checkpoint)
    if searches.is_study and args.problem is None:
        snapshot, summary = None, study_summary(StudySnapshot(searches))
    else:
        snapshot = build_snapshot(searches, problem=args.problem)
        summary = search_summary(snapshot, searches.scores(args.problem))
    try:  # The picture comes first, since printing ends the command if its reader has gone, as after `| head`.
        summary += f"\n\nWrote {render(snapshot or searches, path, format=chosen)}"
    finally:
        print(summary)


def _print_best(args: argparse.Namespace) -> None:
    text = best_text(build_snapshot(args.checkpoint, include_algo_metrics=False, problem=args.problem), args.field)
    if sys.stdout.isatty():  # a terminal would obey the control characters in a model's text
        print(visible_lines(text.removesuffix("\n")))
    else:
        sys.stdout.buffer.write(text.encode())  # as bytes, so that no line end is translated
        sys.stdout.buffer.flush()


def _watch(args: argparse.Namespace) -> None:
    port = checks.whole_number(args.port, "--port", 0, 65535)
    with WatchServer(args.checkpoint, port) as server, contextlib.suppress(KeyboardInterrupt):
        address = server.url + (f"#{urlencode({'problem': args.problem})}" if args.problem else "")
        print(f"Following {args.checkpoint} at {address} (Ctrl-C stops)")
        if server.is_waiting:
            print("No search has written to it yet; the page will show one as soon as it does.")
        if not args.no_browser:
            # A terminal's browser would block until it quits, with nothing answering it.
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve_forever()
