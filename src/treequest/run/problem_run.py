"""One problem during a run: its state, and what is known of it that the state does not hold."""

from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

from treequest.algos.base import Algorithm
from treequest.call import Attempt, Parent
from treequest.run.breaker import Breaker
from treequest.run.opening import start_of
from treequest.run.options import Options
from treequest.run.problem import Action, Problem, Stage, actions_of, evaluation_stage
from treequest.run.referee import Look, Referee, RefereeSettings
from treequest.run.result import SearchResult
from treequest.state import ROOT, Estimate, Evaluation, Record, SearchState
from treequest.state.entries import StopReason
from treequest.state.loans import lend
from treequest.types import NodeId

MOST_TRIED = 5  # attempts that a generator is shown


class ProblemRun:
    """`on_change` hears of each new state."""

    def __init__(
        self,
        name: str,
        problem: Problem[Any],
        algo: Algorithm[Any],
        options: Options,
        state: SearchState[Any],
        referee: type[Referee],
        on_change: Callable[["ProblemRun"], None],
    ) -> None:
        self.name = name
        self.problem = problem
        self.algo = algo
        self.state = state
        self.actions = actions_of(problem)
        self.breakers = {action: Breaker(options.patience) for action in self.actions}
        self.trials_in_flight = 0
        self.looks_in_flight: Counter[NodeId] = Counter()
        self.unscored: deque[Record] = deque()  # answers that were left without a score, and have no slot yet
        self.stop_reason: StopReason | None = None  # why it gets no more calls
        self.error: BaseException | None = None
        self.last_error: BaseException | None = None
        self.failed_looks = 0  # in a row
        self.search_seconds = self.look_seconds = self.look_cost = 0.0
        self._on_change = on_change
        self._scoring = next((action for action in self.actions.values() if action.evaluate), None)
        self._holdout = problem.holdout and evaluation_stage(problem.holdout, "holdout")
        self._originals: dict[Hashable, NodeId] = {}  # by text
        self._failed_below: dict[NodeId, tuple[Record, ...]] = {}
        has_start = start_of(problem, options) is not None
        if has_start:
            self._note_text(ROOT)
        for node in range(state.size if self._scoring else 0):
            self._note_text(node)
        for entry in state.entries():
            self._note(entry)
        settings = RefereeSettings(
            has_start=has_start,
            has_holdout=self._holdout is not None,
            can_evaluate=lambda node: self.action_of(node) is not None,
            target=options.target,
            rescores=options.rescores,
            is_resumed=state.length > 0,
        )
        self.referee = referee(settings)

    @property
    def is_evaluated(self) -> bool:
        """Whether the runner has an evaluator of this problem to call."""
        return self._scoring is not None or self._holdout is not None

    def become(self, state: SearchState[Any]) -> None:
        self.state = state
        self._on_change(self)

    def finish(self, record: Record) -> None:
        before = self.state.find(record.trial_id)
        assert before is not None
        self.become(self.algo.finish(self.state, before, record))
        self._note(record)
        if record.status == "COMPLETE" and self._scoring:
            self._note_text(self.state.size - 1)

    def add_evaluation(self, evaluation: Evaluation) -> None:
        self.become(self.state.extend([evaluation]))
        self._note(evaluation)

    def revise(self, is_pausing: bool = False) -> None:
        if self.is_evaluated and (estimates := self.referee.estimates(self.state, is_pausing)):
            self.become(self.state.extend([Estimate(node=node, score=score) for node, score in estimates.items()]))

    def conclude(self, stop_reason: StopReason, error: BaseException | None) -> None:
        """A run that changed nothing keeps the conclusion that it found."""
        self.revise(is_pausing=True)
        conclusion = self.referee.conclude(self.state, stop_reason, (str(error) or None) if error else None)
        stored = self.state.conclusion
        if stored is None or stored._replace(completed=conclusion.completed) != conclusion:
            self.become(self.state.extend([conclusion]))

    def result(self) -> SearchResult[Any]:
        state, node = self.state, self.state.best_node
        best = state.ledger.record[node].payload if state.has_answer else None
        if node == ROOT and isinstance(best, str) and self._scoring and self._scoring.with_feedback:
            best = self._scoring.with_feedback(best, state.feedback_of(ROOT) or "")
        return SearchResult(state=state, best_state=best, error=self.error)

    def action_of(self, node: NodeId) -> Action | None:
        """The action whose evaluator scores a node."""
        return self.scoring_action(self.state.ledger.action[node])

    def scoring_action(self, name: str) -> Action | None:
        action = self.actions.get(name, self._scoring)  # the start, and answers of an action that is gone
        return action if action and action.evaluate else None

    def stage_for(self, look: Look) -> Stage:
        action = self.action_of(look.node)
        stage = self._holdout if look.purpose == "holdout" else action and action.evaluate
        assert stage
        return stage

    def answer_for(self, look: Look) -> Any:
        """A holdout takes what the user's own evaluator does: a refiner's text, not its `Answer`."""
        answer, action = self.state.ledger.record[look.node].payload, self.action_of(look.node)
        is_wrapped = look.purpose == "holdout" and action is not None and action.with_feedback is not None
        return getattr(answer, "text", answer) if is_wrapped else answer

    def original_of(self, answer: Any, action: Action) -> NodeId | None:
        """The node that has this very text already."""
        text = action.text_of(answer)
        return None if text is None else self._originals.get(text)

    def parent(self, node: NodeId) -> Callable[[], Parent]:
        """Most generators never ask, so it is worked out when one does."""
        return partial(_parent, self.state, node, self._failed_below.get(node, ()))

    def _note_text(self, node: NodeId) -> None:
        action = self.action_of(node)
        text = action and action.text_of(self.state.ledger.record[node].payload)
        if text is not None:
            self._originals.setdefault(text, node)

    def _note(self, entry: object) -> None:
        if type(entry) is Record:
            self.search_seconds += (entry.completed or entry.created) - entry.created
            if entry.status == "FAILED":
                others = [one for one in self._failed_below.get(entry.parent, ()) if one.trial_id != entry.trial_id]
                self._failed_below[entry.parent] = (*others, entry)[-MOST_TRIED:]
        elif type(entry) is Evaluation and entry.purpose in ("look", "confirm"):
            self.look_seconds += entry.seconds
            self.look_cost += entry.cost


def _parent(state: SearchState[Any], node: NodeId, failed: tuple[Record, ...]) -> Parent:
    children = state.ledger.children[node]
    count = bisect_left(children, state.size)
    tried = [
        (record, Attempt(score=None, feedback=record.error, borrow=partial(_text, _text(record.payload))))
        for record in failed
        if state.find(record.trial_id) is record  # unless its answer came after all
    ]
    for child in children[max(0, count - MOST_TRIED) : count]:
        attempt = Attempt(
            score=state.score_of(child), feedback=state.feedback_of(child), borrow=lend(state, child).open
        )
        tried.append((state.ledger.record[child], attempt))
    tried.sort(key=lambda pair: pair[0].completed or 0.0)
    return Parent(
        score=state.score_of(node) if node != ROOT or state.has_start else None,
        feedback=state.feedback_of(node),
        tried=[attempt for _, attempt in tried[-MOST_TRIED:]],
    )


def _text(reply: object) -> str | None:
    return reply if isinstance(reply, str) else None
