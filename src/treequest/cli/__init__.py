"""The `treequest` command. Each subcommand is a module with `add_arguments(parser)` and `run(args)`."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from treequest.common.wording import visible_lines
from treequest.version import __version__

COMMANDS = {
    "demo": "run a real search, print the best answer and write its page",
    "improve": "improve files against a command that scores them, and write the patch",
    "show": "summarise a checkpoint and draw it",
    "tot": "run Tree of Thoughts on a task",
}


class _StoreOnce(argparse.Action):
    """By default the last of a repeated flag wins, and the others are silently lost."""

    def __call__(
        self, parser: argparse.ArgumentParser, args: argparse.Namespace, value: object, flag: str | None = None
    ) -> None:
        given = vars(args).setdefault("given", set())
        if self.dest in given:
            parser.error(f"{flag} can be given only once")
        given.add(self.dest)
        setattr(args, self.dest, value)


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A model's text may hold characters that the console's encoding lacks. Python does this for stderr itself.
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    parser = argparse.ArgumentParser(prog="treequest", description="Spend a budget of LLM calls well, by tree search.")
    parser.add_argument("--version", action="version", version=f"treequest {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary, description=summary).register("action", None, _StoreOnce)
    try:
        # Only the command that was named is imported: some are slow to load.
        if argv and argv[0] in COMMANDS:
            import_module(f"treequest.cli.{argv[0]}").add_arguments(commands.choices[argv[0]])
        args = parser.parse_args(argv)
        return int(import_module(f"treequest.cli.{args.command}").run(args))
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit would fail too
        return 1
    except (ValueError, OSError, ImportError) as error:
        print(visible_lines(f"treequest: {error}"), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
