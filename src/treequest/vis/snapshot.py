"""One snapshot of a search, which feeds every format."""

import math
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from typing import Any

from treequest import __version__
from treequest.algos.base import node_metrics
from treequest.state import SearchState, Tree, Trial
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
        parts += [f"{statuses.count(each):,} {each.lower()}" for each in ("FAILED", "RUNNING") if each in statuses]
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
    state = None if isinstance(search_tree, Tree) else find_state(search_tree)
    tree = search_tree if state is None else state.tree
    trials = _trials_in_order(state) if state else []
    by_id = {trial.trial_id: trial for trial in trials}
    metrics = node_metrics(state) if state and include_algo_metrics else {}

    nodes, formatted = [], set()
    for node in tree.get_nodes():
        index, parent, trial = node.expand_idx, node.parent, by_id.get(node.trial_id or "")
        if parent is None and node.state is None:
            text = "ROOT"
        elif state_formatter is None:
            text = describe(node.state)
        else:
            try:
                text = describe(state_formatter(node.state))
                formatted.add(index)
            except Exception as error:
                text = failure_text("state_formatter", error)
        nodes.append(
            NodeSnapshot(
                id=index,
                trial_id=node.trial_id,
                parent_id=None if parent is None else parent.expand_idx,
                depth=node.depth,
                score=node.score,
                state_repr=text,
                action_from_parent=node.action and encodable(node.action),
                created_at=trial.created_at if trial else None,
                completed_at=trial.completed_at if trial else None,
                status="ROOT" if parent is None else "COMPLETE",
                annotations={},
                algo_metrics=_finite(metrics.get(index, {})),
                cost=trial.cost if trial else 0.0,
                terminal=bool(trial and trial.result.terminal),
            )
        )
    edges = [
        EdgeSnapshot(node.parent_id, node.id, node.action_from_parent) for node in nodes if node.parent_id is not None
    ]
    notes = plain(annotations or {})
    metadata = {
        "format_version": FORMAT_VERSION,
        "created_at": datetime.now(UTC).isoformat(),
        "algorithm": state and state.algorithm,
        "treequest_version": __version__,
        "num_nodes": len(nodes) - 1,
        "num_edges": len(edges),
        "num_trials": len(trials),
    }
    return VisualizationSnapshot(nodes, edges, list(map(_trial, trials)), metadata | notes, notes, formatted)


def find_state(source: object) -> SearchState[Any]:
    if isinstance(source, str | os.PathLike):
        from treequest.storage import load_for_viewing

        source = load_for_viewing(source)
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


def _trials_in_order(state: SearchState[Any]) -> list[Trial[Any]]:
    """As they ended, a late answer counting from when it came; then those still running."""
    store = state.trial_store
    latest_first = dict.fromkeys(record.trial_id for record in reversed(state.finished()))
    return [*map(store.finished_trials.__getitem__, reversed(latest_first)), *store.running_trials.values()]


def _finite(metrics: Mapping[str, float]) -> dict[str, float | None]:
    return {encodable(name): float(value) if math.isfinite(value) else None for name, value in metrics.items()}


def _trial(trial: Trial[Any]) -> TrialSnapshot:
    reply = None if trial.trial_status == "COMPLETE" else trial.result
    return TrialSnapshot(
        trial_id=trial.trial_id,
        node_to_expand=trial.node_to_expand,
        action=encodable(trial.action),
        score=trial.score,
        created_at=trial.created_at,
        completed_at=trial.completed_at,
        trial_status=trial.trial_status,
        cost=trial.cost,
        error=None if trial.error is None else describe(trial.error),
        result_repr=None if reply is None else describe(reply.state if isinstance(reply, Result) else reply),
    )
