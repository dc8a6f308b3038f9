"""Fixed rules that narrow the options before a network rates them.

A fitted policy can starve an option for ever on a problem unlike any that it has seen, and it has seen no failures.
"""

from collections.abc import Collection, Sequence

from treequest.algos.auto_search.evidence import FRESH, shortlist
from treequest.algos.auto_search.tracker import REFINING, Tracker
from treequest.types import NodeId

STALL = 8
"""The search has stalled when this many answers have not raised the best score."""
MOST_DRAFTS, MOST_EDITS = 8, 24
"""In a row, while it has stalled."""
PLATEAU = 3
"""When this many drafts tie for the best score, the scores give no lead to follow."""
GOLDEN = (5**0.5 - 1) / 2
SECOND_LOOK = 4
"""While it has stalled, one ask in this many takes a second look at the actions."""


def allowed_nodes(tracker: Tracker, actions: Collection[str]) -> tuple[list[NodeId], str]:
    """The shortlist, or what a rule leaves of it, and that rule in words."""
    evidence, resting = tracker.evidence, tracker.resting
    totals, nodes = evidence.totals, shortlist(evidence)
    if len(nodes) == 1:
        return nodes, "no answer can be refined now"
    if FRESH in resting:
        return nodes[1:], "drafts keep failing"
    if REFINING in resting:
        return nodes[:1], "refinements keep failing"
    best = evidence.answers[nodes[1]]
    if not best.children and not best.running and tracker.names[best.action] not in actions:
        return nodes[1:2], "the best answer was given, and has not been refined yet"
    if tracker.asked % 2 and len(evidence.drafts) >= PLATEAU and evidence.drafts[-PLATEAU] == totals.best:
        # Multiples of the golden ratio spread evenly over the answers, from the worst to the best.
        _, node = evidence.ranked[int(tracker.asked // 2 * GOLDEN % 1 * len(evidence.ranked))]
        if node not in resting:
            return [node], "nothing has beaten a score that drafts keep making, so any answer may be the way up"
    if totals.stall >= STALL:
        if tracker.drafts_in_a_row >= MOST_DRAFTS and not totals.running_edits:
            return nodes[1:], "drafting has stalled, so refining gets a turn"
        if min(tracker.edits_in_a_row, totals.stall) >= MOST_EDITS and not totals.running_drafts:
            return nodes[:1], "refining has stalled, so drafting gets a turn"
    return nodes, ""


def is_second_look(tracker: Tracker) -> bool:
    """Whether this ask ignores prices and favours neglected actions. What gains nothing is no bargain."""
    return tracker.evidence.totals.stall >= STALL and tracker.asked % SECOND_LOOK == 0


def allowed_actions(tracker: Tracker, node: NodeId, actions: Sequence[str]) -> Sequence[str]:
    """The actions that may expand `node`: at least one."""
    if len(actions) == 1:
        return actions
    resting, drafting, totals = tracker.resting, node == FRESH, tracker.evidence.totals
    if resting:
        awake = [action for action in actions if (action, drafting) not in resting]
        actions = awake or [min(actions, key=lambda action: resting[action, drafting])]
    if totals.answers and not is_second_look(tracker):
        return actions
    skills = [tracker.evidence.skills[tracker.number(action)] for action in actions]
    calls = [
        skill.failures + (skill.drafts + skill.running_drafts if drafting else skill.edits + skill.running_edits)
        for skill in skills
    ]
    # Before the first answer the actions take turns. In a stall each is owed 2 calls, and one more as it doubles.
    fewest = min(calls)
    if totals.answers and fewest >= totals.stall.bit_length() - 2:
        return actions
    return [action for action, count in zip(actions, calls, strict=True) if count == fewest]
