"""Reading a search into a snapshot."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from treequest.algos.metrics import node_metrics
from treequest.common.wording import finite
from treequest.state import ROOT, Evaluation, Record
from treequest.state.trials import iso_time
from treequest.storage.rows import SINGLE_SEARCH
from treequest.version import __version__
from treequest.vis.answers import AnswerText, AnswerTexts, StateFormatter
from treequest.vis.scores import Scores
from treequest.vis.snapshot import EdgeSnapshot, EvaluationSnapshot, NodeSnapshot, TrialSnapshot, VisualizationSnapshot
from treequest.vis.sources import Searches, find_searches
from treequest.vis.text import encodable, plain

FORMAT_VERSION = 2


def build_snapshot(
    search_tree: Any,
    state_formatter: StateFormatter | None = None,
    annotations: Mapping[str, Any] | None = None,
    *,
    include_algo_metrics: bool = True,
    problem: str | None = None,
) -> VisualizationSnapshot:
    """Read a search state, a runner's result, a checkpoint's path or a bare tree; of a study, one `problem`."""
    texts, notes = AnswerTexts(state_formatter), plain_annotations(annotations)
    return snapshot_of(find_searches(search_tree), problem, texts, notes, include_algo_metrics)


def plain_annotations(annotations: Mapping[str, Any] | None) -> dict[str, Any]:
    if not (annotations is None or isinstance(annotations, Mapping)):
        raise TypeError(f"annotations must be a dict, not a {type(annotations).__name__}")
    return dict(plain(annotations or {}))


def export_facts() -> dict[str, Any]:
    created = datetime.now(UTC).isoformat()
    return {"format_version": FORMAT_VERSION, "created_at": created, "treequest_version": __version__}


def snapshot_of(
    searches: Searches, problem: str | None, texts: AnswerTexts, notes: dict[str, Any], include_algo_metrics: bool
) -> VisualizationSnapshot:
    scores = searches.scores(problem)
    state, answer_texts = scores.state, texts.of_nodes(scores.state)
    unused = (record for record in scores.records if record.status != "COMPLETE" and record.payload is not None)
    replies = {record.trial_id: texts.of_reply(record.payload) for record in unused}
    trials = [_trial(record, replies.get(record.trial_id)) for record in scores.records]
    if scores.is_thoughts:  # they were not made by a call each
        for trial, score in zip(trials, scores.values[1:], strict=True):
            trial.score, trial.created_at, trial.completed_at = score, None, None
    told = [None, *(trial for trial in trials if trial.trial_status == "COMPLETE")]
    nodes = [_node(scores, position, trial, answer_texts[position]) for position, trial in enumerate(told)]
    if include_algo_metrics and not scores.is_thoughts:
        for node, metrics in node_metrics(state).items():
            nodes[node + 1].algo_metrics = {encodable(name): _number(it) for name, it in metrics.items()}
    counts = {"num_nodes": state.size, "num_edges": state.size, "num_trials": len(trials)}
    return VisualizationSnapshot(
        nodes=nodes,
        edges=[EdgeSnapshot(state.ledger.parent[node.id], node.id, node.action_from_parent) for node in nodes[1:]],
        trials=trials,
        metadata=export_facts() | {"algorithm": state.algorithm} | counts | notes,
        annotations=notes,
        evaluations=[
            _evaluation(entry, state.ledger.trial_count(position))
            for position, entry in enumerate(state.entries())
            if type(entry) is Evaluation
        ],
        result=scores.result,
        texts=list(answer_texts),
        formatted_replies={trial_id for trial_id, reply in replies.items() if reply.is_formatted},
        status=searches.status(problem or SINGLE_SEARCH),
        is_thoughts=scores.is_thoughts,
        is_stopped=searches.is_stopped,
        cost_unit="tokens" if state.ledger.header.labels.get("cost_unit") == "tokens" else "",
    )


def _trial(record: Record, reply: AnswerText | None) -> TrialSnapshot:
    return TrialSnapshot(
        trial_id=record.trial_id,
        node_to_expand=record.parent,
        action=encodable(record.action),
        score=finite(record.score),
        created_at=iso_time(record.created),
        completed_at=None if record.completed is None else iso_time(record.completed),
        trial_status=record.status,
        cost=record.cost,
        error=_text(record.error),
        result_repr=reply.whole if reply else None,
        cost_presumed=record.is_cost_presumed,
        unscored=record.is_unscored,
    )


def _node(scores: Scores, position: int, trial: TrialSnapshot | None, text: AnswerText) -> NodeSnapshot:
    """The root has no `trial`."""
    state, node = scores.state, position - 1
    record = state.ledger.record[node]
    return NodeSnapshot(
        id=node,
        trial_id=trial.trial_id if trial else None,
        parent_id=trial.node_to_expand if trial else None,
        depth=state.ledger.depth[node],
        score=scores.values[position] if trial or state.has_start else state.score_of(ROOT),
        state_repr="ROOT" if not trial and record.payload is None else text.whole,
        action_from_parent=trial.action if trial else None,
        created_at=trial.created_at if trial else None,
        completed_at=trial.completed_at if trial else None,
        status=record.status if trial else "ROOT",
        annotations={},
        algo_metrics={},
        cost=record.cost,
        terminal=record.terminal,
        rejected=scores.is_rejected[position],
        gain=scores.gains[position],
        feedback=_text(
            state.feedback_of(node) if scores.evaluations or record.duplicate_of is not None else record.feedback
        ),
        same_as=record.duplicate_of,
    )


def _evaluation(entry: Evaluation, after_trials: int) -> EvaluationSnapshot:
    return EvaluationSnapshot(
        node_id=entry.node,
        purpose=entry.purpose,
        score=finite(entry.score),
        rejected=math.isinf(entry.score or 0.0),
        after_trials=after_trials,
        completed_at=iso_time(entry.completed),
        seconds=entry.seconds,
        cost=entry.cost,
        feedback=_text(entry.feedback),
        error=_text(entry.error),
        example=entry.example,
        example_text=_text(entry.example_text),
    )


def _number(number: float) -> float | None:
    """An algorithm may give NumPy's numbers, or ones that are not finite."""
    return number if type(number) is int else finite(float(number))


def _text(text: str | None) -> str | None:
    return text and encodable(text)
