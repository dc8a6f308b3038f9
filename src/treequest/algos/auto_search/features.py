"""The evidence as named numbers between -1 and 1 that do not depend on the scores' scale."""

from bisect import bisect_left, bisect_right
from math import inf, sqrt
from typing import NamedTuple

from treequest.algos.auto_search.evidence import FRESH, ROUNDING, Evidence, rank


def soft(value: float, half: float) -> float:
    """Squash `value` so that it reaches one half at `half`, and never 1."""
    return value / (abs(value) + half)


class Units(NamedTuple):
    """The distances, in score, that other distances are measured by. None is zero."""

    spread: float  # from the median draft to the best draft
    gain: float  # the median record
    loss: float  # the median harm of an edit that harms
    tie: float


def measure_units(evidence: Evidence) -> Units:
    drafts, gains, changes = evidence.drafts, evidence.gains, evidence.changes
    # Not a share of the scores' range, which one crash scored as -1e9 would stretch.
    least = max(1e-3 * evidence.totals.finest, 1e-300)
    losses = bisect_left(changes, 0.0)
    return Units(
        spread=least + (drafts[-1] - drafts[(len(drafts) - 1) // 2]),
        gain=least + (gains[len(gains) // 2] if len(gains) else 0.0),
        loss=least - (changes[losses // 2] if losses else 0.0),
        tie=ROUNDING * abs(evidence.totals.best),
    )


class Situation(NamedTuple):
    """What kind of problem this has been so far."""

    drafts: float
    many_drafts: float
    edits: float
    many_edits: float
    actions: float
    running_drafts: float
    running_edits: float
    win_rate: float
    tie_rate: float
    record_rate: float
    first_record_rate: float
    late_record_rate: float
    stalled_record_rate: float
    records: float
    takeovers: float
    gain_to_spread: float
    gain_to_loss: float
    loss_to_spread: float
    gain_per_edit: float
    largest_gain: float
    lead_over_drafts: float
    lead_over_second: float
    draft_tail: float
    draft_skew: float
    best_draft_repeats: float
    at_best: float
    at_worst: float
    all_equal: float
    stall: float
    best_lineage_stall: float
    best_lineage_pace: float
    best_lineage_records: float
    best_lineage_start: float
    best_lineage_climb: float
    best_lineage_share: float
    explored_lineages: float
    good_change: float
    loss_tail: float


def describe_situation(evidence: Evidence, units: Units, actions: int) -> Situation:
    totals, drafts, changes, leaders = evidence.totals, evidence.drafts, evidence.changes, evidence.leaders
    edits, ahead = len(changes), evidence.lineages[totals.best_lineage]
    largest_gain = evidence.gains[-1] if len(evidence.gains) else 0.0
    second = leaders[-2][0] if len(leaders) > 1 else totals.best
    bad_change, good_change = (changes[edits // 10], changes[edits * 4 // 5]) if edits else (0.0, 0.0)
    return Situation(
        drafts=soft(len(drafts), 4),
        many_drafts=soft(len(drafts), 30),
        edits=soft(edits, 4),
        many_edits=soft(edits, 40),
        actions=soft(actions - 1, 3),
        running_drafts=soft(totals.running_drafts, 4),
        running_edits=soft(totals.running_edits, 4),
        win_rate=totals.wins / (edits + 2),
        tie_rate=(bisect_right(changes, 0.0) - bisect_left(changes, 0.0)) / (edits + 2),
        record_rate=soft(totals.records / (edits + 2), 0.2),
        first_record_rate=(totals.first_records + 0.5) / (totals.first_edits + 2),
        late_record_rate=(totals.late_records + 0.5) / (totals.late_edits + 2),
        stalled_record_rate=soft((totals.stalled_records + 0.3) / (totals.stalled_edits + 3), 0.1),
        records=soft(totals.records, 3),
        takeovers=soft(totals.takeovers, 2),
        gain_to_spread=soft(units.gain, 0.3 * units.spread),
        gain_to_loss=soft(units.gain, units.loss),
        loss_to_spread=soft(units.loss, units.spread),
        gain_per_edit=soft(totals.gains / (edits + 1), 0.05 * units.spread),
        largest_gain=soft(largest_gain, units.spread),
        lead_over_drafts=soft(totals.best - drafts[-1], units.spread),
        lead_over_second=soft(totals.best - second, units.spread),
        draft_tail=(drafts[-1] - drafts[(len(drafts) - 1) * 4 // 5]) / units.spread,
        draft_skew=soft(drafts[(len(drafts) - 1) // 2] - drafts[len(drafts) // 6], units.spread),
        best_draft_repeats=soft(len(drafts) - 1 - bisect_left(drafts, drafts[-1] - units.tie), 2),
        at_best=soft(totals.at_best - 1, 4),
        at_worst=(totals.at_worst - 1) / totals.answers,
        all_equal=1.0 * (totals.best == totals.worst),
        stall=soft(totals.stall, 12),
        best_lineage_stall=soft(ahead.stall, 6),
        best_lineage_pace=soft(ahead.pace, 0.05 * units.spread),
        best_lineage_records=soft(ahead.records, 4),
        best_lineage_start=rank(drafts, ahead.draft, units.tie),
        best_lineage_climb=soft(ahead.best - ahead.draft, units.spread),
        best_lineage_share=ahead.edits / (edits + 1),
        explored_lineages=soft(totals.explored, 3),
        good_change=soft(good_change, units.loss),
        loss_tail=soft(-bad_change, 2 * units.loss),
    )


class NodeFeatures(NamedTuple):
    """One answer that might be edited, or a fresh draft."""

    fresh: float
    is_best: float
    behind_in_gains: float
    behind_in_spreads: float
    behind_in_rank: float
    behind_own_lineage: float
    leads_own_lineage: float
    is_worst: float
    depth: float
    change: float
    children: float
    many_children: float
    better_children: float
    equal_children: float
    child_change: float
    running: float
    lineage_running: float
    lineage_edits: float
    lineage_many_edits: float
    lineage_stall: float
    lineage_long_stall: float
    lineage_record_rate: float
    lineage_pace: float
    lineage_catching_up: float
    lineage_last_gain: float
    lineage_climb: float
    lineage_level: float
    lineage_start: float
    lineage_momentum: float
    above_lineage_level: float


FRESH_FEATURES = NodeFeatures(*(1.0 * (name == "fresh") for name in NodeFeatures._fields))


def describe_node(evidence: Evidence, units: Units, node: int) -> NodeFeatures:
    if node == FRESH:
        return FRESH_FEATURES
    totals, answer, ranked = evidence.totals, evidence.answers[node], evidence.ranked
    lineage = evidence.lineages[answer.lineage]
    behind, children = totals.best - answer.score, answer.children
    # Positional, in the order of the fields: this is the hot path, and keywords would double its time.
    return NodeFeatures(
        0.0,
        1.0 * (behind == 0),
        soft(behind, 2 * units.gain),
        soft(behind, units.spread),
        soft(len(ranked) - bisect_left(ranked, (answer.score + units.tie, totals.answers)), 5),
        soft(lineage.best - answer.score, units.gain),
        1.0 * (lineage.leader == node),
        1.0 * (answer.score <= totals.worst + units.tie),
        soft(answer.depth, 3),
        soft(answer.change, units.gain),
        soft(children, 1.5),
        soft(children, 10),
        soft(answer.better_children, 1),
        answer.equal_children / (children + 1),
        soft(answer.child_changes / (children + 1), units.loss),
        soft(answer.running, 2),
        soft(lineage.running, 3),
        soft(lineage.edits, 2),
        soft(lineage.edits, 15),
        soft(lineage.stall, 2),
        soft(lineage.stall, 12),
        lineage.records / (lineage.edits + 1),
        soft(lineage.pace, 0.3 * units.gain),
        soft(lineage.pace, 0.2 * (behind + units.gain)),
        soft(lineage.last_gain, units.gain),
        soft(lineage.best - lineage.draft, units.spread),
        soft(totals.best - lineage.level, units.spread),
        rank(evidence.drafts, lineage.draft, units.tie),
        lineage.last_gain / (lineage.best - lineage.draft + units.gain),
        soft(answer.score - lineage.level, units.loss + units.gain),
    )


class Job(NamedTuple):
    """What an action is wanted for."""

    drafting: float
    editing: float
    actions: float
    drafts: float
    edits: float
    win_rate: float
    node_children: float
    price_gap: float


def describe_job(evidence: Evidence, node: int, actions: int, price_gap: float) -> Job:
    edits = len(evidence.changes)
    return Job(
        drafting=1.0 * (node == FRESH),
        editing=1.0 * (node != FRESH),
        actions=soft(actions - 1, 5),
        drafts=soft(len(evidence.drafts), 12),
        edits=soft(edits, 20),
        win_rate=evidence.totals.wins / (edits + 2),
        node_children=0.0 if node == FRESH else soft(evidence.answers[node].children, 3),
        price_gap=price_gap,
    )


class ActionFeatures(NamedTuple):
    """One action. `tries`, `share`, `running` and `rank` are of the job in hand, drafting or editing."""

    dearness: float
    tries: float
    many_tries: float
    share: float
    running: float
    rank: float
    other_job_rank: float
    draft_mean: float
    best_draft: float
    best_descendant: float
    win_rate: float
    recent_wins: float
    stall: float
    gain_per_edit: float
    made_node: float
    just_tried_node: float


def dearness(evidence: Evidence, actions: list[int]) -> list[float]:
    """What an answer from each action costs, failures included, beside one from the cheapest.

    It is 0 for the cheapest and for an action not yet tried, 0.68 at ten times the price, and nears 1 beyond.
    """
    skills, priced = evidence.skills, False
    for action in actions:
        priced |= skills[action].billed > 0
    prices, cheapest = [0.0] * len(actions), inf
    for at, action in enumerate(actions):
        skill = skills[action]
        answers = skill.drafts + skill.edits
        if answers or skill.billed:
            a_call = skill.spent / max(skill.billed, 1) if priced else 1.0
            prices[at] = a_call * (1 + skill.failures / (answers + 2))
            cheapest = min(cheapest, prices[at])
    return [1 - sqrt(cheapest / price) if price > cheapest else 0.0 for price in prices]


def describe_action(evidence: Evidence, units: Units, node: int, action: int, dear: float) -> ActionFeatures:
    totals, skill = evidence.totals, evidence.skills[action]
    drafts, edits = len(evidence.drafts), len(evidence.changes)
    draft_rank, edit_rank = skill.draft_ranks / (skill.drafts + 2), skill.edit_ranks / (skill.edits + 2)
    draft_mean = best_draft = best_descendant = 0.0
    win_rate = recent_wins = stall = gain_per_edit = made_node = just_tried_node = 0.0
    if node == FRESH:
        tries, of_all, running = skill.drafts, drafts, skill.running_drafts
        job_rank, other_job_rank = draft_rank, edit_rank
        if tries:
            surplus = skill.draft_scores - tries * totals.draft_scores / drafts
            draft_mean = soft(surplus / (tries + 1), 0.3 * units.spread)
            best_draft = soft(evidence.drafts[-1] - skill.best_draft, units.spread)
            best_descendant = soft(totals.best - skill.best_descendant, units.spread)
    else:
        answer, usual_gain = evidence.answers[node], totals.gains / (edits + 1)
        tries, of_all, running = skill.edits, edits + 1, skill.running_edits
        job_rank, other_job_rank = edit_rank, draft_rank
        win_rate = 2 * (skill.wins - tries * totals.wins / of_all) / (tries + 3)
        recent_wins, stall = skill.recent_wins, soft(skill.stall, 5)
        if usual_gain:
            gain_per_edit = soft((skill.gains + usual_gain) / (tries + 1), usual_gain) - 0.5
        made_node = 1.0 * (answer.action == action)
        just_tried_node = 1.0 * (answer.children > 0 and answer.last_action == action)
    return ActionFeatures(
        dear, soft(tries, 1.5), soft(tries, 10), tries / of_all, soft(running, 2), job_rank, other_job_rank,
        draft_mean, best_draft, best_descendant,
        win_rate, recent_wins, stall, gain_per_edit, made_node, just_tried_node,
    )  # fmt: skip
