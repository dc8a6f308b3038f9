"""A player of Game of 24 for the loopback server, and readers of what `treequest tot` leaves."""

import re
from itertools import combinations
from pathlib import Path

from treequest.thoughts import Outcome

HANDS = ["1 2 3 4", "1 1 1 1", "2 2 2 3", "1 1 4 6"]


def multiplier(request):
    """It only ever multiplies, which solves all the hands but one."""
    question = request.prompt.rpartition("\n")[2]
    if question.startswith("Numbers:"):
        return "likely"
    if "from: " not in question:
        return ["Answer: 1 + 1 = 24", *["Answer: 1 * 2 * 3 * 4 = 24"] * (request.n - 1)]
    return "\n".join(f"{a} * {b}" for a, b in combinations(question.rpartition("from: ")[2].split(), 2))


def row(report, name):
    return re.search(rf"^{name}  +(.*)", report, re.M)[1]


def saved(folder="tot-runs/game24"):
    return [Outcome.load(path) for path in sorted(Path(folder).glob("*/[0-9]*.json"))]
