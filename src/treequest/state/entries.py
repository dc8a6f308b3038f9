"""What a search's log is made of. Times are seconds since the epoch, and scores are in the user's own sign."""

import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

from treequest.types import ANY_SCORE, NodeId, TrialId

ROOT = -1
GIVEN = "given"  # the action of an answer that the user had already
THOUGHTS = "TreeOfThoughts"  # the algorithm in the header of a tree whose nodes are thoughts, and not calls

TrialStatus: TypeAlias = Literal["RUNNING", "COMPLETE", "INVALID", "FAILED", "CANCELLED"]
Purpose: TypeAlias = Literal["start", "look", "confirm", "holdout", "check", "anew"]
StopReason: TypeAlias = Literal["budget", "target", "max_cost", "max_seconds", "interrupted", "error"]
Interval: TypeAlias = tuple[float, float]


class Header(NamedTuple):
    """What is fixed for a whole search."""

    algorithm: str
    settings: dict[str, Any]  # plain data
    seed: int | None
    root_state: Any
    max_depth: int | None = None
    labels: Mapping[str, Any] = {}  # what tells its task from another's
    minimize: bool = False
    score_range: Interval = ANY_SCORE  # the algorithm's

    @property
    def worst_score(self) -> float:
        """The score of a rejected answer."""
        return math.inf if self.minimize else -math.inf


class Record(NamedTuple):
    """A trial as stored."""

    trial_id: TrialId
    parent: NodeId
    action: str
    created: float
    status: TrialStatus = "RUNNING"
    completed: float | None = None
    payload: Any = None  # the answer, or a reply that could not be scored
    score: float | None = None  # its first evaluation
    cost: float = 0.0
    terminal: bool = False
    error: str | None = None
    feedback: str | None = None
    is_cost_presumed: bool = False  # the call did not report all that it cost
    is_unscored: bool = False  # the payload is a whole answer that waits for its score
    duplicate_of: NodeId | None = None  # the earlier node with the same text, whose evaluations it shares
    receipts: tuple[str, ...] = ()  # the recorded replies that it used
    evaluation_cost: float = 0.0  # the evaluator's part of `cost`
    tokens: float = 0.0  # charged before the search had a unit of cost: they are its cost unless that is money
    # For an answer that is scored on examples, those whose feedback it was made from. `score` is then only expected.
    shown: tuple[str, ...] | None = None

    @property
    def has_answer(self) -> bool:
        """Whether the payload is an answer, and not the reply of a call that failed."""
        return self.status == "COMPLETE" or self.is_unscored


class Evaluation(NamedTuple):
    """Any evaluation but a trial's first. The root's are the start's. One made "anew" voids its node's earlier ones."""

    node: NodeId
    score: float | None  # None if it failed
    purpose: Purpose
    completed: float
    seconds: float = 0.0
    cost: float = 0.0
    feedback: str | None = None
    error: str | None = None
    receipts: tuple[str, ...] = ()
    example: str | None = None  # its key
    example_text: str | None = None  # shortened


class Estimate(NamedTuple):
    """From here on this is the node's score, and its duplicates'."""

    node: NodeId
    score: float


class Conclusion(NamedTuple):
    """How a run of a search ended, and what it returned."""

    stop_reason: str  # a StopReason, or one of Tree of Thoughts
    error: str | None
    completed: float
    node: NodeId | None = None  # None with no answer, the root for the start
    score: float | None = None
    interval: Interval | None = None
    gain: float | None = None
    gain_interval: Interval | None = None
    holdout_score: float | None = None
    holdout_gain: float | None = None
    confirmed: bool = False
    leader: NodeId | None = None
    leader_gain: float | None = None
    leader_interval: Interval | None = None
    rounds: int = 0  # of the verdict; 0 if there was none
    # What tells a later run whether all this still stands:
    answers: int = 0  # that the search had then
    evaluator: str | None = None  # a digest of its `task`
    holdout: str | None = None
    rescores: float | None = None
    limit: float | None = None  # the `max_cost` or `target` that stopped it
    is_on_examples: bool = False  # then each round of the verdict is one example


Entry: TypeAlias = Record | Evaluation | Estimate | Conclusion
