"""One snapshot of a search, which feeds every format."""

import math
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from typing import Any

from treequest import __version__
from treequest.algos.metrics import node_metrics
from treequest.state import ROOT, SearchState, Tree
from treequest.state.trials import iso_time
from treequest.storage import load_for_viewing
from treequest.types import Result
from treequest.vis.text import describe, encodable, failure_text, plain

FORMAT_VERSION = 1

StateFormatter = Callable[[Any], str]


@dataclass(slots=True)
class NodeSnapshot:
    id: int
    trial_id: str | None
    parent_id: int | None
    depth: int
    score: float
    state_repr: str
    action_from_parent: str | None
    created_at: str | None
    completed_at: str | None
    status: str
    annotations: dict[str, Any]
    algo_metrics: dict[str, float | None]
    cost: float = 0.0
    terminal: bool = False


@dataclass(slots=True)
class EdgeSnapshot:
    source: int
    target: int
    action: str | None


@dataclass(slots=True)
class TrialSnapshot:
    trial_id: str
    node_to_expand: int
    action: str
    score: float | None
    created_at: str
    completed_at: str | None
    trial_status: str
    cost: float = 0.0
    error: str | None = None
    result_repr: str | None = None


@dataclass(slots=True, repr=False)
class VisualizationSnapshot:
    """Plain data. `nodes` has the root first and then every node by id; `trials` is in order of ending."""

    nodes: list[NodeSnapshot]
    edges: list[EdgeSnapshot]
    trials: list[TrialSnapshot]
    metadata: dict[str, Any]
    annotations: dict[str, Any] = field(default_factory=dict)
    formatted: set[int] = field(default_factory=set)
    """The ids of the nodes whose `state_repr` a `state_formatter` wrote, which the page shows as HTML."""

    @property
    def facts(self) -> dict[str, Any]:
        """The metadata without the annotations."""
        return {name: value for name, value in self.metadata.items() if name not in self.annotations}

    def summary(self) -> str:
        statuses = [trial.trial_status for trial in self.trials]
        parts = [self.facts.get("algorithm"), f"{len(self.edges):,} node{'s' * (len(self.edges) != 1)}"]
        shown = ("FAILED", "CANCELLED", "RUNNING")
        parts += [f"{statuses.count(each):,} {each.lower()}" for each in shown if each in statuses]
        return " · ".join(filter(None, parts))

    def __repr__(self) -> str:
        return f"<VisualizationSnapshot: {self.summary()}>"


def build_snapshot(
    search_tree: Any,
    state_formatter: StateFormatter | None = None,
    annotations: Mapping[str, Any] | None = None,
    *,
    include_algo_metrics: bool = True,
) -> VisualizationSnapshot:
    """Read a search state, a runner's result, a checkpoint's path or a bare tree."""
    if not (state_formatter is None or callable(state_formatter)):
        raise TypeError(f"state_formatter must be a function from a state to text, not {state_formatter!r}")
    if not (annotations is None or isinstance(annotations, Mapping)):
        raise TypeError(f"annotations must be a dict, not a {type(annotations).__name__}")
    state = _find_state(search_tree)
    beliefs = node_metrics(state) if include_algo_metrics else {}
    formatted = set()

    def text_of(index: int, node_state: object) -> str:
        if state_formatter is None:
            return describe(node_state)
        try:
            text = describe(state_formatter(node_state))
        except Exception as error:
            return failure_text("state_formatter", error)
        formatted.add(index)
        return text

    root = state.tree.root
    text = "ROOT" if root.state is None else text_of(ROOT, root.state)
    metrics = _finite(beliefs.get(ROOT))
    nodes = [NodeSnapshot(ROOT, None, None, 0, root.score, text, None, None, None, "ROOT", {}, metrics)]
    edges: list[EdgeSnapshot] = []
    trials = []
    # A late answer is a second record of its trial, and counts from when it came.
    finished = state.finished()
    latest = {record.trial_id: record for record in finished}
    for record in [*(each for each in finished if latest[each.trial_id] is each), *state.running.values()]:
        trial_id, parent, action, created, status, completed, payload, score, cost, terminal, error = record
        action, asked, ended = encodable(action), iso_time(created), None if completed is None else iso_time(completed)
        trial = TrialSnapshot(trial_id, parent, action, score, asked, ended, status, cost, error and encodable(error))
        trials.append(trial)
        if status == "COMPLETE" and score is not None:
            index, depth = len(edges), nodes[parent + 1].depth + 1
            text, metrics = text_of(index, payload), _finite(beliefs.get(index))
            node = NodeSnapshot(index, trial_id, parent, depth, score, text, action, asked, ended, status, {}, metrics)
            node.cost, node.terminal = cost, terminal
            nodes.append(node)
            edges.append(EdgeSnapshot(parent, index, action))
        elif payload is not None:
            trial.result_repr = describe(payload.state if isinstance(payload, Result) else payload)

    notes = plain(annotations or {})
    metadata = {
        "format_version": FORMAT_VERSION,
        "created_at": datetime.now(UTC).isoformat(),
        "algorithm": state.algorithm,
        "treequest_version": __version__,
        "num_nodes": len(edges),
        "num_edges": len(edges),
        "num_trials": len(trials),
    }
    return VisualizationSnapshot(nodes, edges, trials, metadata | notes, notes, formatted)


def _find_state(source: object) -> SearchState[Any]:
    if isinstance(source, Tree):
        return source.owner
    if isinstance(source, str | os.PathLike):
        return load_for_viewing(source)
    state = source if isinstance(source, SearchState) else getattr(source, "state", None)
    if not isinstance(state, SearchState):
        raise TypeError(
            f"cannot draw a {type(source).__name__}; pass a search state, tq.search's result or a checkpoint's path"
        )
    return state


def node_fields(include_fields: Collection[str] | None, metrics: bool, annotations: bool) -> list[str]:
    """The node fields that the three `include_` options leave."""
    known = [each.name for each in fields(NodeSnapshot)]
    if isinstance(include_fields, str):
        raise TypeError(f"include_fields must be a list of names, such as [{include_fields!r}]")
    if unknown := set(include_fields or ()).difference(known):
        raise ValueError(f"include_fields names {sorted(unknown)}, but a node's fields are {', '.join(known)}")
    switched_on = {"algo_metrics": metrics, "annotations": annotations}
    return [
        name for name in known if (include_fields is None or name in include_fields) and switched_on.get(name, True)
    ]


def _finite(metrics: Mapping[str, float] | None) -> dict[str, float | None]:
    if not metrics:
        return {}
    return {encodable(name): float(value) if math.isfinite(value) else None for name, value in metrics.items()}
