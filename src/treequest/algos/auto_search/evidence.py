"""What a search has shown so far, kept up to date one result at a time.

The refit (`python -m benchmarks.quality.fit`) compiles this module and `features` with Numba, with a record array
for each list of dataclasses. So both keep to plain functions over numbers, and every field starts at zero.
"""

from bisect import bisect_left, bisect_right, insort
from dataclasses import dataclass
from typing import NamedTuple

FRESH = -1
"""The root: to expand it is to draft a fresh answer."""
RECENT = 0.3
"""The weight of the latest result in a moving average."""
ROUNDING = 1e-14
"""Scores this close, as a share of their size, differ by rounding error alone."""


@dataclass(slots=True)
class Answer:
    score: float = 0.0
    change: float = 0.0  # over its parent
    depth: int = 0
    lineage: int = 0
    action: int = 0
    children: int = 0
    better_children: int = 0
    equal_children: int = 0
    child_changes: float = 0.0
    last_action: int = 0  # the one that made its latest child
    running: int = 0
    resting: bool = False


@dataclass(slots=True)
class Lineage:
    """A draft and everything refined from it. A record is a score above all earlier ones in the lineage."""

    draft: float = 0.0
    action: int = 0  # the one that drafted it
    best: float = 0.0
    leader: int = 0  # its best open answer, the latest of equals
    edits: int = 0
    records: int = 0
    stall: int = 0  # edits since the last record
    last_gain: float = 0.0  # the size of that record
    pace: float = 0.0  # moving average of the gain an edit
    level: float = 0.0  # moving average of the scores
    running: int = 0


@dataclass(slots=True)
class Skill:
    """One action's results. A rank runs from -1 to 1, among the results of that kind that were known at the time."""

    drafts: int = 0
    draft_scores: float = 0.0  # summed as distances from the search's first score, to keep precision
    draft_ranks: float = 0.0
    best_draft: float = 0.0
    best_descendant: float = 0.0
    running_drafts: int = 0
    edits: int = 0
    edit_ranks: float = 0.0
    wins: int = 0
    recent_wins: float = 0.0
    stall: int = 0
    gains: float = 0.0
    running_edits: int = 0
    spent: float = 0.0
    billed: int = 0  # calls that reported a cost
    failures: int = 0


@dataclass(slots=True)
class Totals:
    answers: int = 0
    best: float = 0.0
    worst: float = 0.0
    finest: float = 0.0  # the least that a score has differed from the best of its time
    at_best: int = 0
    at_worst: int = 0
    best_lineage: int = 0
    newest_open: int = 0
    stall: int = 0  # answers since the best score last rose
    draft_scores: float = 0.0
    wins: int = 0
    gains: float = 0.0
    records: int = 0
    first_edits: int = 0  # edits of a lineage that has no record yet
    first_records: int = 0
    late_edits: int = 0  # edits of a lineage that has three or more
    late_records: int = 0
    stalled_edits: int = 0  # edits of a lineage that has gone four or more without one
    stalled_records: int = 0
    explored: int = 0  # lineages that have had three edits
    takeovers: int = 0  # times that an edit put another lineage ahead
    running_drafts: int = 0
    running_edits: int = 0


class Evidence(NamedTuple):
    totals: Totals
    answers: list[Answer]
    lineages: list[Lineage]
    skills: list[Skill]
    # Ascending.
    drafts: list[float]
    changes: list[float]
    gains: list[float]  # the sizes of lineages' records
    # Open answers as ascending (score, id).
    ranked: list[tuple[float, int]]
    leaders: list[tuple[float, int]]
    unedited: list[tuple[float, int]]
    unedited_drafts: list[tuple[float, int]]


def rank(values: list[float], value: float, tolerance: float) -> float:
    """Where `value` stands among ascending `values`, from -1 (below all) to 1 (above all)."""
    below, above = bisect_left(values, value - tolerance), len(values) - bisect_right(values, value + tolerance)
    return (below - above) / (len(values) + 1)


def discard(entries: list[tuple[float, int]], entry: tuple[float, int]) -> bool:
    at = bisect_left(entries, entry)
    found = at < len(entries) and entries[at] == entry
    if found:
        entries.pop(at)
    return found


def count_running(evidence: Evidence, node: int, action: int, step: int) -> None:
    """Count `step` more running trials, or fewer."""
    totals, skill = evidence.totals, evidence.skills[action]
    if node == FRESH:
        totals.running_drafts += step
        skill.running_drafts += step
    else:
        answer = evidence.answers[node]
        totals.running_edits += step
        skill.running_edits += step
        answer.running += step
        evidence.lineages[answer.lineage].running += step


def bill(skill: Skill, cost: float) -> None:
    skill.spent += cost
    skill.billed += cost > 0


def observe(evidence: Evidence, parent: int, action: int, score: float, is_open: bool) -> None:
    """Take in the next answer. Its blank row must be in `answers` already, and a draft's in `lineages`."""
    totals = evidence.totals
    node = totals.answers
    if node == 0:
        totals.best = totals.worst = score
    tolerance = ROUNDING * max(abs(score), abs(totals.best))
    if abs(score - totals.best) <= tolerance:
        score = totals.best
    elif parent != FRESH and abs(score - evidence.answers[parent].score) <= tolerance:
        score = evidence.answers[parent].score

    answer = evidence.answers[node]
    answer.score, answer.action = score, action
    if parent == FRESH:
        observe_draft(evidence, answer, tolerance)
    else:
        observe_edit(evidence, answer, parent, tolerance)
    if is_open:
        offer(evidence, node)

    totals.answers += 1
    totals.stall += 1
    if score != totals.best and not 0 < totals.finest < abs(score - totals.best):
        totals.finest = abs(score - totals.best)
    if score > totals.best:
        totals.takeovers += parent != FRESH and answer.lineage != totals.best_lineage
        totals.best, totals.at_best, totals.stall, totals.best_lineage = score, 0, 0, answer.lineage
    if score < totals.worst - tolerance:
        totals.worst, totals.at_worst = score, 0
    totals.at_best += score == totals.best
    totals.at_worst += score <= totals.worst + tolerance


def observe_draft(evidence: Evidence, answer: Answer, tolerance: float) -> None:
    score, skill = answer.score, evidence.skills[answer.action]
    answer.lineage = len(evidence.drafts)
    lineage = evidence.lineages[answer.lineage]
    lineage.draft = lineage.best = lineage.level = score
    lineage.leader = FRESH

    skill.best_draft = max(skill.best_draft, score) if skill.drafts else score
    skill.best_descendant = max(skill.best_descendant, score) if skill.drafts else score
    skill.drafts += 1
    skill.draft_ranks += rank(evidence.drafts, score, tolerance)
    skill.draft_scores += score - evidence.answers[0].score
    evidence.totals.draft_scores += score - evidence.answers[0].score
    lineage.action = answer.action
    insort(evidence.drafts, score)


def observe_edit(evidence: Evidence, answer: Answer, parent_id: int, tolerance: float) -> None:
    totals, parent, skill = evidence.totals, evidence.answers[parent_id], evidence.skills[answer.action]
    lineage = evidence.lineages[parent.lineage]
    change, gain = answer.score - parent.score, answer.score - lineage.best
    won, record = change > 0, gain > tolerance
    gain = gain if record else 0.0
    answer.change, answer.depth, answer.lineage = change, parent.depth + 1, parent.lineage

    if parent.children == 0:
        discard(evidence.unedited if parent.depth else evidence.unedited_drafts, (parent.score, parent_id))
    parent.children += 1
    parent.last_action = answer.action
    parent.better_children += won
    parent.equal_children += change == 0
    parent.child_changes += change

    skill.edits += 1
    skill.edit_ranks += rank(evidence.changes, change, tolerance)
    skill.wins += won
    skill.recent_wins += RECENT * (won - skill.recent_wins)
    skill.stall = 0 if won else skill.stall + 1
    skill.gains += gain
    insort(evidence.changes, change)

    totals.wins += won
    totals.gains += gain
    totals.records += record
    if lineage.records == 0:
        totals.first_edits += 1
        totals.first_records += record
    if lineage.records >= 3:
        totals.late_edits += 1
        totals.late_records += record
    if lineage.stall >= 4:
        totals.stalled_edits += 1
        totals.stalled_records += record

    lineage.edits += 1
    totals.explored += lineage.edits == 3
    lineage.stall += 1
    lineage.pace += RECENT * (gain - lineage.pace)
    lineage.level += RECENT * (answer.score - lineage.level)
    if record:
        lineage.records += 1
        lineage.best, lineage.last_gain, lineage.stall = answer.score, gain, 0
        insort(evidence.gains, gain)
        drafter = evidence.skills[lineage.action]
        drafter.best_descendant = max(drafter.best_descendant, answer.score)


def offer(evidence: Evidence, node: int) -> None:
    """Enter an open answer in the lists that the shortlist is drawn from."""
    answer = evidence.answers[node]
    entry, lineage = (answer.score, node), evidence.lineages[answer.lineage]
    evidence.totals.newest_open = node
    insort(evidence.ranked, entry)
    insort(evidence.unedited if answer.depth else evidence.unedited_drafts, entry)
    if lineage.leader != FRESH:
        leading = (evidence.answers[lineage.leader].score, lineage.leader)
        if leading > entry:
            return
        discard(evidence.leaders, leading)
    lineage.leader = node
    insort(evidence.leaders, entry)


def shortlist(evidence: Evidence) -> list[int]:
    """A fresh draft and at most twelve answers worth editing, so that a choice costs the same in any tree."""
    nodes = [FRESH]
    take_best(evidence, evidence.ranked, 3, nodes)
    take_best(evidence, evidence.leaders, 4, nodes)
    take_best(evidence, evidence.unedited_drafts, 3, nodes)
    take_best(evidence, evidence.unedited, 1, nodes)
    newest = evidence.totals.newest_open
    if evidence.answers[newest].depth and not evidence.answers[newest].resting and newest not in nodes:
        nodes.append(newest)
    return nodes


def take_best(evidence: Evidence, entries: list[tuple[float, int]], count: int, nodes: list[int]) -> None:
    at = len(entries)
    while at and count:
        at -= 1
        node = entries[at][1]
        if not evidence.answers[node].resting:
            count -= 1
            if node not in nodes:
                nodes.append(node)
