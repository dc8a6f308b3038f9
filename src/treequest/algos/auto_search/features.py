"""A possible call in numbers. Counts go in as logarithms."""

from math import log, log1p

from treequest.algos.auto_search.evidence import ActionEvidence, Evidence

OF_PROBLEM = ("answers", "first answer", "all scores equal", "distance to the target")
OF_DRAFT = ("draft", "drafts so far", "gap of the drafts")
OF_EDIT = ("edit", "depth", "children", "edits of this score", "gap", "below the score to beat")
OF_ACTION = ("action untried", "action's misses", "action's repeated scores")
FEATURES = OF_PROBLEM + OF_DRAFT + OF_EDIT + OF_ACTION

EFFECTS = ("depth on a problem", "lineage", "action on a problem", "action", "action in a role")

_NO_DRAFT, _NO_EDIT = (0.0,) * len(OF_DRAFT), (0.0,) * len(OF_EDIT)


def of_problem(evidence: Evidence, log_distance: float) -> tuple[float, ...]:
    return log1p(evidence.size), 0.0 if evidence.size else 1.0, 0.0 if evidence.spread else 1.0, log_distance


def of_node(evidence: Evidence, node: int, to_beat: float, gap: float) -> tuple[float, ...]:
    """`gap` is the distance from the score to beat up to the best."""
    answer = evidence.nodes[node]
    children = log1p(len(answer.children))
    if evidence.is_draft(node):
        return 1.0, children, gap, *_NO_EDIT
    below = evidence.distance(to_beat, answer.score)
    return *_NO_DRAFT, 1.0, log(answer.depth or 1), children, log1p(answer.same_score.edits), gap, below


def of_action(action: ActionEvidence) -> tuple[float, ...]:
    return 0.0 if action.answers else 1.0, log1p(action.answers - action.records), log1p(action.repeats)
