"""The answers and scores that the first entries of a ledger hold."""

import math
from typing import Generic

from treequest.state.entries import ROOT, Conclusion
from treequest.state.ledger import Ledger
from treequest.types import NodeId, StateT


class LedgerPrefix(Generic[StateT]):
    __slots__ = ("asked", "ledger", "length", "size")

    ledger: Ledger
    length: int  # entries
    size: int  # nodes, without the root
    asked: int  # trials ever asked for

    @property
    def algorithm(self) -> str:
        """The name of the class whose `init_tree` began this search."""
        return self.ledger.header.algorithm

    @property
    def has_start(self) -> bool:
        """Whether the root is a scored answer to beat."""
        return self.ledger.has_start and self.ledger.estimate(ROOT, self.length) is not None

    @property
    def has_answer(self) -> bool:
        return self.size > 0 or self.has_start

    @property
    def conclusion(self) -> Conclusion | None:
        """How the latest run ended, unless the search has gone on since."""
        last = self.ledger.log[self.length - 1] if self.length else None
        return last if type(last) is Conclusion else None

    @property
    def best_node(self) -> NodeId:
        """The conclusion's answer, or else the one with the best score, the earliest of equals; the root if none."""
        conclusion = self.conclusion
        return self.ledger.best[self.length] if conclusion is None or conclusion.node is None else conclusion.node

    @property
    def best_score(self) -> float:
        return self.score_of(self.best_node) if self.has_answer else self.ledger.header.worst_score

    @property
    def start_score(self) -> float:
        """NaN without a start. Where noisy scores confirmed a gain, as measured then, so that all three add up."""
        ending = self.conclusion
        if ending and ending.gain and math.isfinite(ending.gain) and len({*(ending.gain_interval or ())}) > 1:
            return self.best_score + (ending.gain if self.ledger.header.minimize else -ending.gain)
        return self.score_of(ROOT) if self.has_start else math.nan

    @property
    def failures(self) -> int:
        return self.ledger.totals(self.length)[1]

    def score_of(self, node: NodeId) -> float:
        """The node's score in the user's own sign: the confirmed one, the latest estimate, or its one evaluation."""
        ledger = self.ledger
        last = ledger.log[self.length - 1] if self.length else None
        if type(last) is Conclusion and last.node == node and last.score is not None:
            return last.score
        score = ledger.estimate(node, self.length) if ledger.revisions else None
        if score is None:
            score = ledger.record[node].score
        return math.nan if score is None else score

    def pairs(self) -> list[tuple[StateT, float]]:
        """Every answer with its score, in the order told. The start is not among them."""
        ledger = self.ledger
        pairs = ledger.pair[: self.size]
        if ledger.revisions or self.conclusion:
            for node in {*ledger.revised_since(self.length), self.best_node}:
                if 0 <= node < self.size:
                    pairs[node] = pairs[node][0], self.score_of(node)
        return pairs

    def original_of(self, node: NodeId) -> NodeId:
        """The first node with the same text, which holds the evaluations of all."""
        original = self.ledger.record[node].duplicate_of
        return node if original is None else original

    def evaluations_of(self, node: NodeId) -> list[float]:
        """The scores that the present evaluator has given this answer, oldest first. The holdout's are left out."""
        node = self.original_of(node)
        first = self.ledger.record[node]
        scores = [] if node == ROOT or first.score is None or first.shown is not None else [first.score]
        for evaluation in self.ledger.evaluations_before(node, self.length):
            if evaluation.score is not None and evaluation.purpose != "holdout":
                if evaluation.purpose == "anew":
                    scores.clear()
                scores.append(evaluation.score)
        return scores

    def feedback_of(self, node: NodeId) -> str | None:
        node = self.original_of(node)
        for evaluation in reversed(self.ledger.evaluations_before(node, self.length)):
            is_rejection = evaluation.example and evaluation.purpose == "look" and math.isinf(evaluation.score or 0.0)
            if is_rejection or (evaluation.purpose in ("start", "anew") and evaluation.score is not None):
                return evaluation.feedback
        return self.ledger.record[node].feedback

    def set_root_state(self, root_state: StateT) -> None:
        if self.asked:
            raise AttributeError(
                "the root's state can be set only before the first ask; use algo.init_tree(root_state=...)"
            )
        self.ledger = Ledger(self.ledger.header._replace(root_state=root_state), self.ledger.log[: self.length])
