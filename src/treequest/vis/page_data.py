"""What the page's scripts read, as plain data. Nodes are positions in lists, and long texts are numbers."""

import html
import re
from collections.abc import Collection, Iterable
from datetime import datetime
from operator import attrgetter
from typing import Any

from treequest.vis.answers import AnswerText
from treequest.vis.bundles import TextTable
from treequest.vis.labels import short_labels, short_names
from treequest.vis.outline import Outline
from treequest.vis.scale import ColorMap, ScoreScale
from treequest.vis.snapshot import TrialSnapshot, VisualizationSnapshot
from treequest.vis.study import StudySnapshot, found_by
from treequest.vis.text import encodable, plain
from treequest.vis.totals import group_errors, short_error

MAX_NODES = 500_000
MAX_CHARACTERS = 250_000_000  # of one search, since finding a word loads all its texts
_LABEL_LENGTH = 24
_THOUGHT_LENGTH = 32
_ACTION_LENGTH = 18
_TAG = re.compile(r"<style\b[^<]*|<[a-zA-Z/!][^<>]*>")


def study_data(study: StudySnapshot) -> dict[str, Any]:
    problems = [
        {
            "name": encodable(name),
            "status": study.status_of(problem),
            "action": (action := found_by(problem)) and encodable(action),
            "holdout_fault": study.holdout_fault(problem.result),
        }
        | _fields(problem.result, "error best_score gain holdout_score holdout_error calls failures cost")
        for name, problem in study.problems.items()
    ]
    actions = study.actions().items()
    return {
        "summary": study.summary(),
        "status": study.searches.status(),
        "problems": problems,
        "actions": [
            {"name": encodable(name)} | _fields(it, "calls failed wins cost edits_better") for name, it in actions
        ],
        "curve": study.curve(),
        **_fields(study, "has_target minimize cost score_format"),
    }


def _fields(record: object, names: str) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names.split()}


def search_data(
    snapshot: VisualizationSnapshot,
    table: TextTable,
    color_map: ColorMap,
    included: Collection[str],
    include_annotations: bool,
) -> dict[str, Any]:
    """`included` has the node fields to show. The texts go into `table`."""
    nodes, result = snapshot.nodes, snapshot.result
    if len(nodes) - 1 > MAX_NODES:
        raise ValueError(f'a page holds {MAX_NODES:,} nodes, and this search has {len(nodes) - 1:,}; use format="json"')

    def column(name: str, blank: object = None) -> list[Any]:
        return list(map(attrgetter(name), nodes)) if name in included else [blank] * len(nodes)

    def positions(flags: Iterable[object]) -> list[int]:
        return [position for position, flag in enumerate(flags) if flag]

    texts = snapshot.answer_texts() if "state_repr" in included else [AnswerText("")] * len(nodes)
    characters_before = table.characters
    if result.best_node is not None:  # the page opens on it, so its texts go first
        _state(texts[result.best_node + 1], table)
    states = [_state(text, table) for text in texts]
    if (characters := table.characters - characters_before) > MAX_CHARACTERS:
        raise ValueError(
            f"a page holds {MAX_CHARACTERS:,} characters, and this search has {characters:,}; shorten the states "
            'with a state_formatter, leave them out with include_fields, or use format="json"'
        )
    outline = Outline(snapshot)
    scale = ScoreScale(outline.scores, color_map, result.minimize)
    words = [_without_tags(text.whole) if text.is_formatted else text.main for text in texts]
    labels = short_labels(words, outline.parents, _THOUGHT_LENGTH if snapshot.is_thoughts else _LABEL_LENGTH)
    actions = {name: number for number, name in enumerate(dict.fromkeys(trial.action for trial in snapshot.trials))}
    calls = [0, *(call for call, trial in enumerate(snapshot.trials, 1) if trial.trial_status == "COMPLETE")]
    metric_names: dict[tuple[str, ...], int] = {}
    feedback = column("feedback")
    for each in snapshot.evaluations if "feedback" in included else ():  # it may have passed at first
        if each.rejected and each.purpose != "holdout" and nodes[each.node_id + 1].rejected:
            feedback[each.node_id + 1] = each.feedback
    rejected = positions(node.rejected for node in nodes)
    return {
        "nodes": {
            "parent": outline.parents,
            "score": outline.scores,
            "gain": [node.gain for node in nodes],
            "color": [None if score is None else scale.color(score) for score in outline.scores],
            "state": states,
            "feedback": [table.number(text or None) for text in feedback],
            "label": labels,
            "action": [actions.get(name, -1) for name in column("action_from_parent")],
            "call": calls,
            "trial": column("trial_id"),
            "start": list(map(_milliseconds, column("created_at"))),
            "end": list(map(_milliseconds, column("completed_at"))),
            "cost": column("cost", 0),
            "metrics": [
                [metric_names.setdefault(tuple(metrics), len(metric_names)), _numbers(metrics.values())]
                if metrics
                else None
                for metrics in column("algo_metrics")
            ],
        },
        **_other_trials(snapshot, table, actions, "state_repr" in included),
        **_evaluations(snapshot, table, calls, "feedback" in included),
        "actions": list(actions),
        "shortActions": short_names(list(actions), _ACTION_LENGTH),
        "metricNames": list(metric_names),
        "markup": positions(text.is_formatted for text in texts),
        "terminal": positions(column("terminal")),
        "rejected": rejected,
        "reasons": {at: short_error((feedback[at] or "").strip().rpartition("\n")[2]) for at in rejected},
        "duplicateOf": {position: node + 1 for position, node in enumerate(column("same_as")) if node is not None},
        "nodeAnnotations": {position: plain(notes) for position, notes in enumerate(column("annotations")) if notes},
        "order": outline.order(),
        "best": outline.best,
        "leader": outline.leader,
        "hasEstimates": result.has_estimates,
        "calls": max(result.calls, len(snapshot.trials)),
        "added": snapshot.added,
        "minimize": result.minimize,
        "hasStart": result.has_start,
        "isThoughts": snapshot.is_thoughts,
        "isFiles": result.has_start and {field.is_exact for field in texts[0].fields or []} == {True},
        "findings": result.findings(scale.format, snapshot.score_unit),
        "status": snapshot.status,
        "labelLength": max(map(len, labels)),
        "scoreUnit": snapshot.score_unit,
        "costUnit": snapshot.cost_unit,
        "low": scale.low,
        "high": scale.high,
        "scoreFormat": scale.format,
        "ramp": scale.legend(16),
        "facts": snapshot.facts,
        "annotations": snapshot.annotations if include_annotations else {},
    }


def _state(text: AnswerText, table: TextTable) -> object:
    """A string's number, or [name, number, is it exact] for each field."""
    if text.fields:
        return [(field.name, table.number(field.text), field.is_exact) for field in text.fields]
    if text.is_exact:
        return table.number(text.whole)
    return [(None, table.number(text.whole), False)] if text.whole else None


def _without_tags(markup: str) -> str:
    return html.unescape(_TAG.sub(" ", markup)).strip()


def _reply(snapshot: VisualizationSnapshot, trial: TrialSnapshot) -> str | None:
    """The page shows a reply as text."""
    reply = trial.result_repr
    return reply and _without_tags(reply) if trial.trial_id in snapshot.formatted_replies else reply


def _other_trials(
    snapshot: VisualizationSnapshot, table: TextTable, actions: dict[str, int], include_replies: bool
) -> dict[str, Any]:
    """Those that made no node."""
    groups = group_errors(trial.error or "" for trial in snapshot.trials if trial.trial_status == "FAILED")
    kind_of = {error: number for number, alike in enumerate(groups.values()) for error in alike}
    trials = [
        {
            "parent": trial.node_to_expand + 1,
            "action": actions[trial.action],
            "status": snapshot.shown_status(trial),
            "start": _milliseconds(trial.created_at),
            "call": call,
            "errorKind": kind_of.get(trial.error or ""),
            "reply": table.number(_reply(snapshot, trial)) if include_replies else None,
        }
        | _fields(trial, "trial_id cost cost_presumed unscored error")
        for call, trial in enumerate(snapshot.trials, 1)
        if trial.trial_status != "COMPLETE"
    ]
    return {"trials": trials, "errorKinds": list(groups)}


def _evaluations(
    snapshot: VisualizationSnapshot, table: TextTable, calls: list[int], include_feedback: bool
) -> dict[str, Any]:
    evaluations = [
        {
            "node": each.node_id + 1,
            "feedback": table.number(each.feedback or None) if include_feedback else None,
            "call": each.after_trials,
            "text": each.example_text if include_feedback else None,
        }
        | _fields(each, "purpose score rejected seconds cost error example")
        for each in snapshot.evaluations
    ]
    evaluated = {each.node_id + 1 for each in snapshot.evaluations} - {0}
    return {"evaluations": evaluations, "firstScores": {at: snapshot.trials[calls[at] - 1].score for at in evaluated}}


def _milliseconds(time: str | None) -> float | None:
    return None if time is None else round(datetime.fromisoformat(time).timestamp() * 1000)


def _numbers(values: Iterable[float | None]) -> str:
    return " ".join(["" if value is None else f"{value:.6g}" for value in values])
