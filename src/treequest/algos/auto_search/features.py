"""A possible call in numbers. Counts go in as logarithms."""

from bisect import bisect_left
from math import log, log1p

from treequest.algos.auto_search.evidence import ActionEvidence, Evidence

OF_PROBLEM = ("answers", "first answer", "all scores equal", "distance to the target")
OF_NODE = (
    "draft", "drafts so far", "draft gap", "edit", "children", "depth", "gap", "below", "lineage's stall", "tie", "start", "edits of this score",
)  # fmt: skip
OF_ACTION = ("action untried", "action's answers", "action's stall", "action's repeats", "action's standing")
NAMES = OF_PROBLEM + OF_NODE + OF_ACTION


def of_problem(evidence: Evidence, log_distance: float) -> tuple[float, ...]:
    return log1p(evidence.size), not evidence.size, not evidence.spread, log_distance


def of_node(evidence: Evidence, node: int, to_beat: float, gap: float) -> tuple[float, ...]:
    answer = evidence.nodes[node]
    children = log1p(len(answer.children))
    if evidence.is_draft(node):
        return 1, children, gap, 0, 0, 0, 0, 0, 0, 0, 0, 0
    below = log1p(5 * evidence.distance(to_beat, answer.score))
    stall = log1p(evidence.stall_of(answer.lineage))
    tie = answer.depth > 1 and answer.score == evidence.nodes[answer.parent].score
    return 0, 0, 0, 1, children, log(answer.depth or 1), log1p(5 * gap), below, stall, tie, evidence.has_start, log1p(evidence.edits[answer.same_score])


def of_action(evidence: Evidence, action: ActionEvidence, is_draft: bool) -> tuple[float, ...]:
    return not action.answers, log1p(len(action.answers)), log1p(len(action.answers) - bisect_left(action.answers, evidence.size - evidence.stall)), log1p(action.repeats), action.standing[is_draft] / (action.tries[is_draft] + 3)
