"""Reading a search into a snapshot."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from datetime import UTC, datetime
from itertools import chain
from operator import attrgetter
from typing import Any, TypeVar

from treequest.algos.base import Metrics
from treequest.algos.metrics import node_metrics
from treequest.state import ROOT, Evaluation, Record, SearchState
from treequest.state.entries import THOUGHTS
from treequest.state.trials import iso_time
from treequest.storage.rows import LONE
from treequest.types import NodeId
from treequest.version import __version__
from treequest.vis.answers import AnswerText, AnswerTexts, StateFormatter
from treequest.vis.scores import Scores
from treequest.vis.snapshot import EdgeSnapshot, EvaluationSnapshot, NodeSnapshot, TrialSnapshot, VisualizationSnapshot
from treequest.vis.sources import Searches, find_searches
from treequest.vis.text import encodable, plain
from treequest.words import finite

FORMAT_VERSION = 2

RecordT = TypeVar("RecordT")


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
    notes: dict[str, Any] = plain(annotations or {})
    return notes


def export_facts() -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "created_at": datetime.now(UTC).isoformat(),
        "treequest_version": __version__,
    }


def snapshot_of(
    searches: Searches, problem: str | None, texts: AnswerTexts, notes: dict[str, Any], include_algo_metrics: bool
) -> VisualizationSnapshot:
    state = searches.state(problem)
    scores, answer_texts = Scores(state), texts.of_nodes(state)
    is_thoughts = state.algorithm == THOUGHTS
    records = state.latest_records()
    replies = {
        record.trial_id: texts.of_reply(record.payload)
        for record in records
        if record.status != "COMPLETE" and record.payload is not None
    }
    trials = _trials(records, {trial_id: reply.whole for trial_id, reply in replies.items()})
    if is_thoughts:  # they were not made by a call each
        for trial, score in zip(trials, scores.values[1:], strict=True):
            trial.score, trial.created_at, trial.completed_at = score, None, None
    nodes = _nodes(state, scores, answer_texts, trials)
    if include_algo_metrics and not is_thoughts:
        for node, metrics in _plain_metrics(node_metrics(state)).items():
            nodes[node + 1].algo_metrics = metrics
    actions = _column(nodes[1:], "action_from_parent")
    edges = _records(EdgeSnapshot, source=state.ledger.parent, target=range(state.size), action=actions)
    counts = {"algorithm": state.algorithm, "num_nodes": len(edges), "num_edges": len(edges), "num_trials": len(trials)}
    result = scores.result()
    result.error = _text(result.error)
    return VisualizationSnapshot(
        nodes=nodes,
        edges=edges,
        trials=trials,
        metadata=export_facts() | counts | notes,
        annotations=notes,
        evaluations=_evaluations(state),
        result=result,
        texts=list(answer_texts),
        formatted_replies={trial_id for trial_id, reply in replies.items() if reply.is_formatted},
        status=searches.status(problem or LONE),
        is_thoughts=is_thoughts,
        is_abandoned=searches.is_abandoned,
    )


def _records(record_class: type[RecordT], **columns: Iterable[Any]) -> list[RecordT]:
    """A record for each row of the columns, which are named after its fields."""
    return list(map(record_class, *(columns[each.name] for each in fields(record_class))))  # type: ignore[arg-type]


def _column(items: Iterable[object], name: str) -> Iterator[Any]:
    return map(attrgetter(name), items)


def _trials(records: list[Record], replies: Mapping[str, str]) -> list[TrialSnapshot]:
    return _records(
        TrialSnapshot,
        trial_id=_column(records, "trial_id"),
        node_to_expand=_column(records, "parent"),
        action=map(encodable, _column(records, "action")),
        score=map(finite, _column(records, "score")),
        created_at=map(iso_time, _column(records, "created")),
        completed_at=(None if time is None else iso_time(time) for time in _column(records, "completed")),
        trial_status=_column(records, "status"),
        cost=_column(records, "cost"),
        error=(error and encodable(error) for error in _column(records, "error")),
        result_repr=map(replies.get, _column(records, "trial_id")),
        cost_presumed=_column(records, "is_cost_presumed"),
        unscored=_column(records, "is_unscored"),
    )


def _nodes(
    state: SearchState[Any], scores: Scores, texts: list[AnswerText], trials: list[TrialSnapshot]
) -> list[NodeSnapshot]:
    ledger, ids = state.ledger, range(state.size)
    records, told = ledger.record[: state.size], [trial for trial in trials if trial.trial_status == "COMPLETE"]
    feedbacks = (
        state.feedback_of(node) if ledger.evaluations or it.twin is not None else it.feedback
        for node, it in enumerate(records)
    )
    root = NodeSnapshot(
        id=ROOT,
        trial_id=None,
        parent_id=None,
        depth=0,
        score=scores.values[0] if state.has_start else state.score_of(ROOT),
        state_repr="ROOT" if ledger.header.root_state is None else texts[0].whole,
        action_from_parent=None,
        created_at=None,
        completed_at=None,
        status="ROOT",
        annotations={},
        algo_metrics={},
        rejected=scores.is_rejected[0],
        feedback=_text(state.feedback_of(ROOT)),
    )
    answers = _records(
        NodeSnapshot,
        id=ids,
        trial_id=_column(records, "trial_id"),
        parent_id=ledger.parent,
        depth=ledger.depth,
        score=scores.values[1:],
        state_repr=_column(texts[1:], "whole"),
        action_from_parent=_column(told, "action"),
        created_at=_column(told, "created_at"),
        completed_at=_column(told, "completed_at"),
        status=_column(records, "status"),
        annotations=({} for _ in ids),
        algo_metrics=({} for _ in ids),
        cost=_column(records, "cost"),
        terminal=_column(records, "terminal"),
        rejected=scores.is_rejected[1:],
        gain=scores.gains()[1:],
        feedback=(feedback and encodable(feedback) for feedback in feedbacks),
        same_as=_column(records, "twin"),
    )
    return [root, *answers]


def _evaluations(state: SearchState[Any]) -> list[EvaluationSnapshot]:
    return [
        EvaluationSnapshot(
            node_id=entry.node,
            purpose=entry.purpose,
            score=finite(entry.score),
            rejected=math.isinf(entry.score or 0.0),
            after_trials=state.ledger.trial_count(position),
            completed_at=iso_time(entry.completed),
            seconds=entry.seconds,
            cost=entry.cost,
            feedback=_text(entry.feedback),
            error=_text(entry.error),
            example=entry.example,
            example_text=_text(entry.example_text),
        )
        for position, entry in enumerate(state.entries())
        if type(entry) is Evaluation
    ]


def _text(text: str | None) -> str | None:
    return text and encodable(text)


def _plain_metrics(metrics: Metrics) -> Mapping[NodeId, dict[str, Any]]:
    """With None for a number that is not finite."""
    numbers = list(chain.from_iterable(map(dict.values, metrics.values())))
    names = "".join(set(chain.from_iterable(metrics.values())))
    if set(map(type, numbers)) <= {float, int} and math.isfinite(sum(numbers)) and names.isascii():
        return metrics
    return {node: {encodable(name): finite(float(it)) for name, it in named.items()} for node, named in metrics.items()}
