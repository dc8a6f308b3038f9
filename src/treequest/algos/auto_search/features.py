"""A possible call in numbers. The names are those of the priors' files, in their order. Counts go in as logarithms."""

from math import log, log1p

from treequest.algos.auto_search.evidence import ActionEvidence, Evidence

MOST_TIES = 12  # so that the answers below a tied lead never take all its calls
HORIZON = 16  # unless it is told otherwise, a search is taken to go on for as long again, and this many calls


def of_node(evidence: Evidence, node: int, way_beside_others: float) -> dict[str, float]:
    answer, is_draft, distance = evidence.node(node), evidence.is_draft(node), evidence.distance
    lineage, depth, is_edit = answer.lineage, answer.depth, not is_draft
    children, stall = log1p(answer.children), log1p(evidence.stall)
    below = distance(lineage.best, answer.score) if is_edit else 0.0
    behind = log1p(3 * distance(evidence.best, lineage.best))
    is_off_lead = is_edit and behind > 0
    ties = is_edit and answer.score < evidence.best and log1p(min(evidence.ties, MOST_TIES))
    return {
        "draft": is_draft,
        "edit of the start": is_edit and not depth,
        "first edit": depth == 1,
        "later edit": depth > 1,
        "a start was given": evidence.has_start,
        "drafts so far": is_draft and children,
        "children": is_edit and children,
        "depth": depth and log(depth),
        "lineage's stall": is_edit and log1p(lineage.stall),
        "below its lineage's best": below > 0,
        "distance below its lineage's best": log1p(10 * below),
        "lineage's distance behind": behind,
        "worst score": answer.is_open and answer.score == evidence.ranking[0][0],
        "same score as its parent": depth > 1 and answer.score == evidence.nodes[answer.parent].score,
        "search's stall": stall,
        "search's stall, off the lead": (is_draft or answer.score < evidence.best) and stall,
        "few drafts": is_draft and 1 / (1 + answer.children),
        "drafts' distance behind": is_draft and behind,
        "lineage behind": is_off_lead,
        "lineage's climb": depth and distance(lineage.best, evidence.nodes[lineage.draft].score),
        "search's climb, off the lead": is_off_lead and distance(evidence.best, evidence.drafts.best),
        "search's age, off the lead": is_off_lead and log1p(evidence.calls / HORIZON),
        "draft, all scores equal": is_draft and not evidence.spread,
        "calls so far": log1p(evidence.calls),
        "first call": not evidence.calls,
        "calls on this score": is_edit and log1p(answer.level.children),
        "ties for the lead, below it": ties,
        "ties for the lead, by distance behind": ties * behind,
        "ties for the lead, by way left": ties and evidence.way and ties * distance(evidence.target, evidence.best),
        "all scores equal": not evidence.spread,
        "way left to the target": evidence.way and log(max(evidence.way / (evidence.way + evidence.spread), 0.02)),
        "way left beside other problems": way_beside_others,
    }


def of_action(evidence: Evidence, action: ActionEvidence, is_draft: bool) -> dict[str, float]:
    role = action.roles[is_draft]
    answers = role.reliability.answers
    is_tried = answers or action.roles[not is_draft].reliability.answers
    return {
        "action's misses": log1p(action.misses),
        "action untried here": not is_tried,
        "action's repeated scores": log1p(role.repeats),
        "action's standing here": role.standing / (answers + 3),
        "action untried at this job": not answers,
        "action's distance behind": is_tried and log1p(3 * evidence.distance(evidence.best, action.best)),
        "action's tries at this job": log1p(answers),
    }
