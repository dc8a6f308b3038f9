"""One problem during a run: its state, and what is known of it that the state does not hold."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Coroutine, Hashable
from functools import partial
from time import time
from typing import Any, NamedTuple

from treequest.algos.base import Algorithm
from treequest.common.call import Attempt, Parent
from treequest.run.backends import Backend
from treequest.run.budget import Reservation, Route
from treequest.run.health import Breaker
from treequest.run.journal import Journal
from treequest.run.opening import start_of
from treequest.run.options import Options
from treequest.run.pool import Pool
from treequest.run.problem import Action, Problem, Stage, actions_of, evaluation_stage, identity_of
from treequest.run.result import SearchResult
from treequest.scoring.conclusion import is_confirmed, without_verdict
from treequest.scoring.example_looks import ExampleLooks
from treequest.scoring.history import History
from treequest.scoring.second_looks import SecondLooks
from treequest.state import ROOT, Conclusion, Estimate, Evaluation, Record, SearchState
from treequest.state.entries import Purpose, StopReason
from treequest.state.private_copy import copy_of
from treequest.types import NodeId, TrialId

MOST_TRIED = 5  # attempts that a generator is shown
SLOTS_A_RACE = 3


class Shared(NamedTuple):
    """What the problems of one run have in common."""

    algo: Algorithm[Any]
    options: Options
    pool: Pool
    backend: Backend
    journal: Journal
    spawn: Callable[[Coroutine[Any, Any, None]], None]
    trials: set[Reservation]  # in flight
    uncounted: dict[TrialId, tuple["ProblemRun", Route | None]]  # their costs wait for that price, or for the unit


class ProblemRun:
    def __init__(self, name: str, definition: Problem[Any], state: SearchState[Any], shared: Shared) -> None:
        self.name, self.definition, self.state, self.shared = name, definition, state, shared
        options, which = shared.options, f" on {name!r}" if name else ""
        self.actions = actions_of(definition)
        self.holdout = definition.holdout and evaluation_stage(definition.holdout, "holdout")
        self.breakers = {action: Breaker(repr(action) + which, options.patience) for action in self.actions}
        self.trials: set[Reservation] = set()  # in flight
        self.looks_in_flight: Counter[Hashable] = Counter()
        self.to_score_again: list[Record] = []  # answers whose evaluator's server may have been down
        self.stop_reason: StopReason | None = None  # why it gets no more calls
        self.is_concluded = False
        self.error: BaseException | None = None
        self.last_error: BaseException | None = None
        self.failed_looks = 0  # in a row
        self.search_seconds = self.look_seconds = self.look_cost = 0.0
        self.earlier_entries, self.sign = state.length, -1.0 if definition.minimize else 1.0
        self.has_start = start_of(definition, options) is not None
        self._scoring = next((action for action in self.actions.values() if action.evaluate), None)
        self._originals: dict[Hashable, NodeId] = {}  # by text
        self._failed_below: dict[NodeId, tuple[Record, ...]] = {}
        self._unreported: dict[NodeId, TrialId] = {}  # answers whose races go on
        self.looks: SecondLooks | ExampleLooks | None = None  # if there is an evaluator
        self.example_looks: ExampleLooks | None = None
        self.history: History | None = None  # of second looks at the whole answer
        self.evaluator = identity_of([action.evaluate for action in self.actions.values() if action.evaluate])
        if examples := definition.examples_by_key:
            self.looks = self.example_looks = ExampleLooks(
                examples,
                state,
                evaluator=self.evaluator,
                has_start=self.has_start,
                target=options.target,
                has_verdict=options.rescores != 0,
                counts_only_calls=min(options.max_cost, options.max_seconds) == math.inf,
            )
        elif self._scoring:
            self.history = history = History(
                has_start=self.has_start,
                minimize=state.ledger.header.minimize,
                target=options.target,
                has_evaluator=lambda node: self.action_of(node) is not None,
            )
            history.read(state)
            self.looks = SecondLooks(history, options.rescores)
        if self._scoring:
            for node in range(ROOT if self.has_start else 0, state.size):
                self._note_text(node)
        for entry in state.entries():
            self._note(entry)
        self.stored = stored = state.conclusion  # an earlier run's
        is_same = stored and stored.evaluator and (stored.evaluator, stored.answers) == (self.evaluator, state.size)
        wants_more = stored and stored.node == ROOT and stored.rescores != options.rescores
        self.verdict: Conclusion | None = stored if is_same and not (wants_more or examples) else None
        if stored and self.verdict and not self.has_same_holdout:
            self.verdict = stored._replace(holdout_score=None, holdout_gain=None, holdout=None)

    @property
    def has_same_holdout(self) -> bool:
        stored = self.stored and self.stored.holdout
        return stored is not None and self.holdout is not None and stored == identity_of([self.holdout])

    @property
    def has_enough_in_races(self) -> bool:
        """An answer's examples take many slots, and an answer that is asked for later can start from a better one."""
        racing = len(self.trials) + len(self.example_looks.race.challenges) if self.example_looks else 0
        return racing > self.shared.options.concurrency // SLOTS_A_RACE

    def commit(self, state: SearchState[Any], finished: TrialId | None = None) -> None:
        """The one way in which its state changes. `finished` is a trial to report."""
        self.state = state
        if self.looks:
            self.looks.read(state)
        self.shared.journal.note(self.name, state, finished)

    def write(self, record: Record, is_news: bool = False) -> None:
        """Give a trial this record, running or finished."""
        state = self.state
        if record.status == "RUNNING":
            self.commit(state.with_running(record))
            return
        state = self.shared.algo.finish(state, state.find(record.trial_id) or record, record)
        if is_news and record.shown is not None and record.status == "COMPLETE" and record.duplicate_of is None:
            self._unreported[state.size - 1], is_news = record.trial_id, False
        self.commit(state, record.trial_id if is_news else None)
        self._note(record)
        if record.status == "COMPLETE":
            if not (self.is_concluded and self.verdict and self.verdict.rounds):  # else it came too late for that
                self.verdict = None
            if self._scoring:
                self._note_text(state.size - 1)

    def add_evaluation(self, evaluation: Evaluation) -> None:
        self.commit(self.state.extend([evaluation]))
        self._note(evaluation)

    def revise(self, is_pausing: bool = False) -> None:
        """Bring the scores in the tree up to date with the estimates."""
        if self.looks and (revised := self.looks.revisions(self.state, is_pausing)):
            self.commit(self.state.extend([Estimate(node=node, score=score) for node, score in revised.items()]))
        if self._unreported and self.example_looks:
            racing = () if self.is_concluded else self.example_looks.race.challenges
            for node in [node for node in self._unreported if node not in racing]:
                self.shared.journal.note(self.name, self.state, self._unreported.pop(node), self.state.score_of(node))

    def finding(self) -> Conclusion:
        """What it would return now."""
        # On examples the leader is returned unless they speak against it, and those of an earlier run did not.
        was_returned = self.example_looks and self.stored and self.stored.node == self.state.ledger.best[-1]
        trusts_scores = self.shared.options.rescores == 0 or bool(was_returned)
        return self.verdict or without_verdict(self.state, self.history, trusts_scores or not self.looks)

    def conclude(self, stop_reason: StopReason, error: BaseException | None) -> None:
        """A run that changed nothing keeps the conclusion that it found."""
        self.revise(is_pausing=True)
        finding, stored = self.finding(), self.state.conclusion
        is_final = stop_reason in ("max_cost", "target") and self.state.asked > 0
        conclusion = finding._replace(
            stop_reason=stop_reason,
            error=(str(error) or None) if error else None,
            completed=time(),
            confirmed=is_confirmed(finding, self.holdout is not None),
            limit=self.shared.options.limits.get(stop_reason) if is_final else None,
        )
        if stored is None or stored._replace(completed=conclusion.completed) != conclusion:
            self.commit(self.state.extend([conclusion]))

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
        action = self.actions.get(name, self._scoring)  # the start, candidates, and answers of an action that is gone
        return action if action and action.evaluate else None

    def evaluator_for(self, node: NodeId, purpose: Purpose) -> Stage:
        action = self.action_of(node)
        stage = self.holdout if purpose == "holdout" else action and action.evaluate
        assert stage
        return stage

    def original_of(self, answer: Any, action: Action) -> NodeId | None:
        """The node that has this very text already."""
        text = action.text_of(answer)
        return None if text is None else self._originals.get(text)

    def parent(self, node: NodeId, feedback: str | None = None) -> Callable[[], Parent]:
        """Most generators never ask, so it is worked out when one does."""
        return partial(_parent, self.state, node, self._failed_below.get(node, ()), feedback)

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
        elif type(entry) is Evaluation and entry.purpose == "look":
            self.look_seconds += entry.seconds
            self.look_cost += entry.cost


def _parent(state: SearchState[Any], node: NodeId, failed: tuple[Record, ...], feedback: str | None) -> Parent:
    children = state.ledger.children[node]
    count = bisect_left(children, state.size)
    tried = [
        (record, Attempt(score=None, feedback=record.error, borrow=partial(_text, _text(record.payload))))
        for record in failed
        if state.find(record.trial_id) is record  # unless its answer came after all
    ]
    for child in children[max(0, count - MOST_TRIED) : count]:
        attempt = Attempt(
            score=state.score_of(child), feedback=state.feedback_of(child), borrow=copy_of(state, child).open
        )
        tried.append((state.ledger.record[child], attempt))
    tried.sort(key=lambda pair: pair[0].completed or 0.0)
    return Parent(
        score=state.score_of(node) if node != ROOT or state.has_start else None,
        feedback=feedback or state.feedback_of(node),
        tried=[attempt for _, attempt in tried[-MOST_TRIED:]],
    )


def _text(reply: object) -> str | None:
    return reply if isinstance(reply, str) else None
