"""A search or a study in a few lines, for the terminal."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from treequest.common.wording import amount, counted, printable, visible
from treequest.state import ROOT
from treequest.vis.labels import short_names
from treequest.vis.scale import score_format
from treequest.vis.scores import Scores
from treequest.vis.snapshot import VisualizationSnapshot
from treequest.vis.sources import RunStatus
from treequest.vis.study import StudySnapshot
from treequest.vis.totals import ActionTotals, action_totals, group_errors, short_error

_ANSWER_LINES = 12
_LINE_LENGTH = 200
_NAME_LENGTH = 40
_ERRORS = 3


def search_summary(snapshot: VisualizationSnapshot, scores: Scores) -> str:
    result = snapshot.result
    spec = score_format([score for score in snapshot.scores() if score is not None], result.minimize)
    cost = f" · cost {amount(result.cost)} {snapshot.cost_unit}" if result.cost else ""
    return _paragraphs(
        [printable(snapshot.summary() + cost), *_status_lines(snapshot.status)],
        [] if snapshot.is_thoughts else _action_table(action_totals([scores]), result.minimize, spec),
        _error_lines([scores]),
        result.findings(spec),
        _best(snapshot, spec),
    )


def study_summary(study: StudySnapshot) -> str:
    errors = {name: problem.result.error for name, problem in study.problems.items() if problem.result.error}
    lines = [f"  {printable(name)}: {short_error(error)}" for name, error in errors.items()]
    lines[_ERRORS:] = ["  …"] * (len(errors) > _ERRORS)
    return _paragraphs(
        [study.summary(), *_status_lines(study.searches.status())],
        _action_table(study.actions(), study.minimize, study.score_format, "solved" if study.has_target else "won"),
        _error_lines(study.problems.values()),
        [f"{counted(len(errors), 'problem')} ended with an error:", *lines] if errors else [],
    )


def best_text(snapshot: VisualizationSnapshot, field: str | None = None) -> str:
    """The best answer's exact text, or that of one of its fields or files. Of thoughts, the output's steps."""
    best, texts = snapshot.result.best_node, snapshot.answer_texts()
    if best is None:
        raise ValueError(f"this search has no {'output' if snapshot.is_thoughts else 'accepted answer'}")
    if field is not None:
        fields = {each.name: each.text for each in texts[best + 1].fields or []}
        if field not in fields:
            names = ", ".join(printable(str(name)) for name in fields)
            known = f"its fields are {names}" if fields else "it is one text"
            raise ValueError(f"the best answer has no field {field!r}; {known}")
        return fields[field]
    steps = [best]
    while snapshot.is_thoughts and (parent := snapshot.nodes[steps[-1] + 1].parent_id) not in (None, ROOT):
        steps.append(parent or 0)
    return "\n".join(texts[step + 1].main for step in reversed(steps))


def _paragraphs(*paragraphs: list[str]) -> str:
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _status_lines(status: RunStatus | None) -> list[str]:
    if status is None:
        return []
    when = f", {datetime.fromtimestamp(status.at):%Y-%m-%d %H:%M:%S}" if status.at else ""
    line = " · ".join([status.words[0].upper() + status.words[1:] + when, *status.limits])
    return [line, *([short_error(status.error)] if status.error else [])]


def _error_lines(searches: Iterable[Scores]) -> list[str]:
    errors = [it.error or "" for search in searches for it in search.records if it.status == "FAILED"]
    groups = sorted(group_errors(errors).items(), key=lambda group: -len(group[1]))
    lines = [f"  {len(alike):,} × {kind}" for kind, alike in groups[:_ERRORS]]
    return ["Most frequent errors:", *lines] if lines else []


def _best(snapshot: VisualizationSnapshot, spec: str) -> list[str]:
    result = snapshot.result
    if result.best_node is None:
        return []
    node = snapshot.nodes[result.best_node + 1]
    if snapshot.is_thoughts:
        heading = f"Output: {counted(node.depth, 'step')}" + ", a solution" * (node.action_from_parent == "solution")
    else:
        where = "the start" if node.id == ROOT else f"node #{node.id} at depth {node.depth}"
        heading = f"Best: {result.best_score:{spec}}, {where}"
    answer = best_text(snapshot).splitlines()
    lines = [
        visible(line[:_LINE_LENGTH].expandtabs(4)) + "…" * (len(line) > _LINE_LENGTH) for line in answer[:_ANSWER_LINES]
    ]
    if len(answer) > _ANSWER_LINES:
        lines.append(f"… {len(answer) - _ANSWER_LINES:,} more lines; --best prints them all")
    return [heading, *(f"  {line}" for line in lines)]


def _action_table(actions: Mapping[str, ActionTotals], minimize: bool, spec: str, wins: str = "") -> list[str]:
    totals = actions.values()
    best_of = min if minimize else max
    columns = {
        "action": short_names(list(actions), _NAME_LENGTH),
        "calls": [f"{it.calls:,}" for it in totals],
        "failed": [f"{it.failed:,}" for it in totals],
        "rejected": [f"{it.rejected:,}" for it in totals] if any(it.rejected for it in totals) else [],
        wins: [f"{it.wins:,}" for it in totals] if wins else [],
        "mean": [amount(sum(score / len(it.scores) for score in it.scores)) if it.scores else "-" for it in totals],
        "best": [format(best_of(it.scores), spec) if it.scores else "-" for it in totals],
        "edits better": [it.edits_better or "-" for it in totals] if any(it.gains for it in totals) else [],
        "cost": [amount(it.cost) for it in totals],
    }
    cells = [[title, *column] for title, column in columns.items() if column]
    widths = [max(map(len, column)) for column in cells]
    return [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for name, *rest in zip(*cells, strict=True)
    ]
