"""One snapshot of a search, which feeds every format."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, fields, replace
from typing import Any

from treequest.common.wording import counted
from treequest.vis.answers import AnswerText
from treequest.vis.scores import ResultSnapshot
from treequest.vis.sources import RunStatus


@dataclass(slots=True)
class NodeSnapshot:
    id: int
    trial_id: str | None
    parent_id: int | None
    depth: int
    score: float | None  # None for a rejected answer and an unjudged thought; -1 for a root that is no start
    state_repr: str
    action_from_parent: str | None
    created_at: str | None
    completed_at: str | None
    status: str
    annotations: dict[str, Any]
    algo_metrics: dict[str, float | None]
    cost: float = 0.0
    terminal: bool = False
    rejected: bool = False
    gain: float | None = None
    feedback: str | None = None
    same_as: int | None = None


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
    created_at: str | None
    completed_at: str | None
    trial_status: str
    cost: float = 0.0
    error: str | None = None
    result_repr: str | None = None
    cost_presumed: bool = False
    unscored: bool = False


@dataclass(slots=True)
class EvaluationSnapshot:
    """Any evaluation but a trial's first."""

    node_id: int
    purpose: str
    score: float | None
    rejected: bool
    after_trials: int
    completed_at: str
    seconds: float
    cost: float
    feedback: str | None
    error: str | None
    example: str | None = None  # a key, which is the same for equal examples
    example_text: str | None = None


@dataclass(slots=True, repr=False)
class VisualizationSnapshot:
    """Plain data. `nodes` has the root first and then every node by id; `trials` is in order of ending."""

    nodes: list[NodeSnapshot]
    edges: list[EdgeSnapshot]
    trials: list[TrialSnapshot]
    metadata: dict[str, Any]
    annotations: dict[str, Any] = field(default_factory=dict)
    evaluations: list[EvaluationSnapshot] = field(default_factory=list)
    result: ResultSnapshot = field(default_factory=ResultSnapshot)
    # The rest is for drawing, and is not exported.
    texts: list[AnswerText] = field(default_factory=list)
    formatted_replies: set[str] = field(default_factory=set)  # the trials whose reply a `state_formatter` wrote
    status: RunStatus | None = None
    is_thoughts: bool = False
    is_stopped: bool = False
    score_unit: str = ""
    cost_unit: str = ""

    @property
    def facts(self) -> dict[str, Any]:
        """The metadata without the annotations."""
        return {name: value for name, value in self.metadata.items() if name not in self.annotations}

    @property
    def added(self) -> int:
        """How many answers were given to the search, beside its calls."""
        return max(0, len(self.trials) - self.result.calls)

    def scores(self) -> list[float | None]:
        """The nodes' scores, with None for a root that has none."""
        return [self.result.start_score, *(node.score for node in self.nodes[1:])]

    def answer_texts(self) -> list[AnswerText]:
        """The nodes' texts. A `state_repr` that its user has rewritten, to hide something, replaces the fields too."""
        texts = [
            text if text.whole == node.state_repr else replace(text, whole=node.state_repr, fields=None)
            for node, text in zip(self.nodes, self.texts, strict=True)
        ]
        return [AnswerText(""), *texts[1:]] if texts[0].whole == "ROOT" else texts

    def shown_status(self, trial: TrialSnapshot) -> str:
        return "UNFINISHED" if self.is_stopped and trial.trial_status == "RUNNING" else trial.trial_status

    def summary(self) -> str:
        if self.is_thoughts:
            amounts = counted(len(self.edges), "thought")
            tallies = Counter(edge.action or "" for edge in self.edges)
        else:
            amounts = counted(self.result.calls, "call")
            tallies = Counter(self.shown_status(trial).lower() for trial in self.trials)
            tallies["rejected"] = sum(node.rejected for node in self.nodes[1:])
            tallies["added"] = self.added
        shown = ("kept", "dropped", "added", "rejected", "failed", "cancelled", "running", "unfinished")
        parts = [self.facts.get("algorithm"), amounts, *(f"{tallies[it]:,} {it}" for it in shown if tallies[it])]
        parts += [
            tallies["solution"] and counted(tallies["solution"], "solution"),
            self.result.minimize and "lower is better",
        ]
        return " · ".join(str(part) for part in parts if part)

    def __repr__(self) -> str:
        return f"<VisualizationSnapshot: {self.summary()}>"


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
