"""`treequest demo`: a real search, its best answer and its page."""

import argparse
from typing import Any

from treequest.common.wording import printable
from treequest.run import SearchError, SearchResult, search
from treequest.vis import render


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", help="write a story with this chat model, on OPENAI_BASE_URL with OPENAI_API_KEY, not plan a trip"
    )
    parser.add_argument("--budget", type=int, help="calls to make (default: 300, or 24 with --model)")
    parser.add_argument("--seed", type=int, help="repeat the same trip search")
    parser.add_argument("--output", default="out/demo.html", help="the page to write (default: %(default)s)")


def run(args: argparse.Namespace) -> int:
    try:
        result = _write_story(args) if args.model else _plan_trip(args)
    except SearchError as error:
        raise ValueError(error) from error  # which `main` prints as one line
    first = result.state.tree.get_node(0).score
    print(f"Score {result.best_score:.3f} after {result.calls} calls; the first answer's was {first:.3f}.")
    print(f"The page: {render(result, args.output)}")
    return 0


def _plan_trip(args: argparse.Namespace) -> SearchResult[Any]:
    from treequest.demo import tour

    print(f"Searching for the shortest round trip through {len(tour.CAPITALS)} European capitals.")
    result = search(tour.generators(args.seed), budget=300 if args.budget is None else args.budget, seed=args.seed)
    print(f"Best answer, {result.best_state.km:,} km: {result.best_state.route}")
    return result


def _write_story(args: argparse.Namespace) -> SearchResult[Any]:
    from treequest.demo.story import Writer
    from treequest.llm import Chat

    writer = Writer(Chat(args.model, max_tokens=40))
    print(writer.task)
    result = search(writer, budget=24 if args.budget is None else args.budget, concurrency=4, target=1, seed=args.seed)
    print(f"Best answer: {printable(str(result.best_state))}")
    return result
