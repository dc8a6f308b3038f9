"""Which answer to evaluate again during a search."""

import math
from collections import Counter

from treequest.run.referee.history import History
from treequest.state import ROOT
from treequest.types import NodeId

CALLS_PER_PROBE, LAST_PROBES = 10, 2
"""While scores seem exact an answer is probed at first, once in so many calls, and so many times at the end."""
FEWEST_REPEATS = 4
"""Until there are this many, too little is known of the noise to say which look is worth its cost."""
WORTHWHILE, WORTHLESS, SAVED_LOOKS = 0.004, 0.0001, 20
"""The least worth for which a look is taken falls from the first to the second as unused looks pile up."""
FLAKY_LOOKS = 6
"""How often a leader is evaluated, and twice that at the end, once some answer has both passed and been rejected."""


def probes_left(history: History, is_last: bool) -> int:
    return 1 + history.calls // CALLS_PER_PROBE + LAST_PROBES * is_last - history.looks


def next_probe(history: History, running: Counter[NodeId], is_ending: bool) -> NodeId | None:
    """Luck gathers at the top, so that is where rare noise shows soonest."""
    if probes_left(history, is_ending) < 1 or running.total():
        return None
    standings, node = history.standings, history.leader()
    if standings.count(ROOT) == 1 and standings.is_rejected(ROOT):
        node = ROOT  # a gain over a start that was unlucky would be infinite
    elif node is not None and standings.count(node) > 1 and not is_ending:
        # A judge may never waver on a very good answer, and still do so on the rest.
        newest = next(reversed(standings.scores))
        node = newest if history.can_evaluate(newest) else node
    return node if node is not None and history.can_evaluate(node) else None


def next_for_flakiness(history: History, running: Counter[NodeId], is_ending: bool) -> NodeId | None:
    standings, flakiness, newest = history.standings, history.standings.flakiness, history.size - 1
    wanted = []
    if not flakiness.blames_answers and standings.is_rejected(newest) and standings.count(newest) == 1:
        wanted.append(newest)  # the tests may have been at fault
    leader = history.leader()
    if leader is not None and standings.count(leader) < FLAKY_LOOKS * (1 + is_ending):
        wanted.append(leader)
    if flakiness.wants_start or (standings.is_rejected(ROOT) and 0 < standings.count(ROOT) < FLAKY_LOOKS):
        wanted.append(ROOT)
    return next((node for node in wanted if not running[node] and history.can_evaluate(node)), None)


def next_for_noise(history: History, running: Counter[NodeId], spare: float, calls_left: float) -> NodeId | None:
    """A look that is not taken now is saved for a closer race, while there are calls to come."""
    standings, leader = history.standings, history.leader()
    if standings.belief is None or leader is None or spare < 1:
        return None
    is_doubtful = standings.meter.repeats < FEWEST_REPEATS or standings.belief.may_be_wild(leader)
    if is_doubtful and history.can_evaluate(leader):
        return None if running[leader] else leader
    node, worth = standings.belief.best_look(leader, standings.contenders(), running)
    least = WORTHWHILE * math.exp(-spare / min(SAVED_LOOKS, calls_left)) if calls_left else 0.0
    return node if worth > max(least, WORTHLESS) and history.can_evaluate(node) else None
