"""Which answer of a search to evaluate next, and which to return."""

import math
from collections import Counter
from collections.abc import Callable
from time import time
from typing import Any, NamedTuple

from treequest.state import ROOT, Conclusion, SearchState
from treequest.state.entries import Purpose
from treequest.types import NodeId


class Look(NamedTuple):
    node: NodeId
    purpose: Purpose


class Terms(NamedTuple):
    """What a referee is told of its search."""

    has_start: bool
    has_holdout: bool
    can_evaluate: Callable[[NodeId], bool]  # False where the generator gave the score
    target: float | None
    rescores: float | None  # None unless the user gave it
    is_resumed: bool


class Referee:
    def __init__(self, terms: Terms) -> None:
        self.terms = terms

    def estimates(self, state: SearchState[Any]) -> dict[NodeId, float]:
        """The scores to revise, after each change of the state."""
        if self.terms.has_start and not state.has_start and (scores := state.evaluations_of(ROOT)):
            return {ROOT: scores[0]}
        return {}

    def is_checking(self, state: SearchState[Any]) -> bool:
        """Whether calls have to wait for evaluations."""
        return self.terms.has_start and not state.has_start

    def has_reached(self, state: SearchState[Any]) -> bool | None:
        """Whether the target is met. None while that is being verified, and calls wait."""
        target, sign = self.terms.target, -1 if state.ledger.header.minimize else 1
        return target is not None and sign * state.best_score >= sign * target

    def next_look(
        self, state: SearchState[Any], running: Counter[NodeId], is_ending: bool, allowance: float, calls_left: float
    ) -> Look | None:
        """`allowance`: the evaluations that money and time still allow, those held back included."""
        if self.is_checking(state):
            return None if running[ROOT] else Look(ROOT, "start")
        if is_ending and self.terms.has_holdout and state.has_answer:
            for node in (state.best_node, *[ROOT] * state.has_start):
                if not running[node] and not any(
                    e.purpose == "holdout" for e in state.ledger.evaluations.get(node, ())
                ):
                    return Look(node, "holdout")
        return None

    def held_back(self, state: SearchState[Any]) -> int:
        """The evaluations that the ending will need."""
        return self.terms.has_holdout * (1 + self.terms.has_start)

    def conclude(self, state: SearchState[Any], stop_reason: str, error: str | None) -> Conclusion:
        conclusion = Conclusion(stop_reason=stop_reason, error=error, completed=time())
        if not state.has_answer:
            return conclusion
        node, sign = state.best_node, -1 if state.ledger.header.minimize else 1
        held_out = {
            one: evaluation.score
            for one in (node, ROOT)
            for evaluation in state.ledger.evaluations.get(one, ())
            if evaluation.purpose == "holdout" and evaluation.score is not None
        }
        gain = sign * (state.best_score - state.score_of(ROOT)) if state.has_start else None
        return conclusion._replace(
            node=node,
            score=state.best_score,
            gain=0.0 if gain is not None and math.isnan(gain) else gain,
            holdout_score=held_out.get(node),
            holdout_gain=sign * (held_out[node] - held_out[ROOT]) if {node, ROOT} <= held_out.keys() else None,
        )
