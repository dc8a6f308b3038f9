"""The one ask/tell engine."""

import math
import reprlib
import warnings
from collections.abc import Iterable, Mapping
from time import time
from typing import Any, Generic, TypeAlias

from treequest.algos.allocation import Allocator, Expansion
from treequest.algos.generators import call_generator
from treequest.algos.search import Search
from treequest.algos.treequest_hooks import check_overrides
from treequest.common import checks
from treequest.common.wording import error_text
from treequest.state import ROOT, Estimate, Evaluation, Header, Node, Record, SearchState, Trial
from treequest.state.entries import GIVEN
from treequest.state.private_copy import PrivateCopy, copy_of
from treequest.state.trials import as_trial, new_trial_id
from treequest.types import ANY_SCORE, GenerateFnType, NodeId, Rejected, Result, StateScoreType, StateT, TrialId

__all__ = ["ANY_SCORE", "BY_NAME", "Algorithm", "Expansion", "Metrics", "Search"]

Metrics: TypeAlias = dict[NodeId, dict[str, float]]

MAX_BATCH = 100_000

BY_NAME: dict[str, type["Algorithm[Any]"]] = {}


class Algorithm(Generic[StateT]):
    """A rule for choosing the next expansion. It holds settings only, so any number of searches may share it.

    A subclass writes `select`, and gets the rest.
    """

    score_range: tuple[float, float] = (0.0, 1.0)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        check_overrides(cls)
        BY_NAME[cls.__name__] = cls

    def select(self, search: Search[StateT], actions: tuple[str, ...]) -> Expansion:
        """Choose a node's id and one of `actions`. A node that is not open stands for its nearest open ancestor."""
        raise NotImplementedError(f"{type(self).__name__} must define select(self, search, actions)")

    def settings(self) -> dict[str, Any]:
        """The constructor's arguments as plain data, to be kept with each state."""
        return {}

    @classmethod
    def node_metrics(cls, search: Search[StateT]) -> Metrics:
        """What the algorithm believes about each node, as named numbers, for pictures."""
        return {}

    def has_free_slot(self, state: SearchState[StateT], actions: Iterable[str]) -> bool:
        """Whether one more ask now would be of use, however the running trials end."""
        return True

    def allocator(self, seed: int | None) -> Allocator:
        """What chooses among the problems of one run. By default they take turns, and share nothing."""
        return Allocator()

    def init_tree(
        self, seed: int | None = None, root_state: StateT | None = None, *, minimize: bool = False
    ) -> SearchState[StateT]:
        """Begin a search. Without a `seed`, choices follow NumPy's global generator."""
        if seed is not None:
            seed = checks.whole_number(seed, "seed", 0)
        header = Header(
            algorithm=type(self).__name__,
            settings=self.settings(),
            seed=seed,
            root_state=root_state,
            minimize=bool(minimize),
            score_range=(float(self.score_range[0]), float(self.score_range[1])),
        )
        return SearchState.build(header)

    def step(
        self, state: SearchState[StateT], generate_fn: Mapping[str, GenerateFnType[StateT]], inplace: bool = False
    ) -> SearchState[StateT]:
        """Ask, call the chosen action's generator on the chosen node's state, and tell."""
        if not hasattr(generate_fn, "keys"):
            raise TypeError(f"step takes generators by action, {{'name': generate}}, not {reprlib.repr(generate_fn)}")
        asked, (trial,) = self._start(state, 1, generate_fn)
        parent = copy_of(asked, trial.parent)
        result = call_generator(generate_fn[trial.action], parent.open())
        try:
            told = self._answer(asked, trial, result, parent)
        except (TypeError, ValueError) as error:
            # The caller never saw what was paid for, so it leaves with the error.
            error.result = result  # type: ignore[union-attr]
            raise
        if inplace:
            state.become(told)
            return state
        return told

    def ask(self, state: SearchState[StateT], actions: Iterable[str]) -> tuple[SearchState[StateT], Trial[StateT]]:
        """Start one trial."""
        state, (record,) = self._start(state, 1, actions)
        return state, as_trial(record, state.ledger)

    def ask_batch(
        self, state: SearchState[StateT], batch_size: int, actions: Iterable[str]
    ) -> tuple[SearchState[StateT], list[Trial[StateT]]]:
        """Start exactly `batch_size` trials."""
        state, records = self._start(state, checks.whole_number(batch_size, "batch_size", 1, MAX_BATCH), actions)
        return state, [as_trial(record, state.ledger) for record in records]

    def ask_at_root(self, state: SearchState[StateT], action: str) -> tuple[SearchState[StateT], Trial[StateT]]:
        """Start a fresh attempt, whatever the algorithm would choose."""
        return self.ask_at(state, ROOT, action)

    def ask_at(
        self, state: SearchState[StateT], node: NodeId | Node[StateT], action: str
    ) -> tuple[SearchState[StateT], Trial[StateT]]:
        """Start a trial on this node, or on its nearest open ancestor, whatever the algorithm would choose."""
        self._check_state(state)
        checks.action_names([action])
        state, record = self.begin(state, (action,), (_node_id(state, node, "node"), action))
        return state, as_trial(record, state.ledger)

    def begin(
        self, state: SearchState[StateT], actions: tuple[str, ...], expansion: Expansion | None
    ) -> tuple[SearchState[StateT], Record]:
        """For the runner, whose arguments are sound: start this expansion, or else the one that `select` gives."""
        with Search(state) as search:
            record = _begin(search, *(expansion or self._choose(search, actions)))
            return search.state(), record

    def tell(
        self,
        state: SearchState[StateT],
        trial_id: TrialId | Trial[StateT],
        result: StateScoreType[StateT] | Result[StateT],
    ) -> SearchState[StateT]:
        """Give a trial its result, in any order. A trial's first result stands, and a late one is taken."""
        trial = self._find(state, trial_id)
        if trial.score is not None:
            return state
        told = self._answer(state, trial, result)
        state.watch(told)
        return told

    def fail(
        self,
        state: SearchState[StateT],
        trial_id: TrialId | Trial[StateT],
        error: BaseException | str,
        cost: float = 0.0,
        result: Any = None,
    ) -> SearchState[StateT]:
        """End a trial with no node and no score. `result` keeps a reply that could not be scored."""
        trial = self._find(state, trial_id)
        cost = checks.number(cost, "cost", 0.0)
        has_news = trial.status == "RUNNING" or cost > trial.cost or (result is not None and trial.payload is None)
        if trial.score is not None or not has_news:
            return state
        failed = trial._replace(
            status="INVALID" if trial.status == "INVALID" else "FAILED",
            completed=time(),
            payload=trial.payload if result is None else result,
            cost=max(cost, trial.cost),
            error=error_text(error) if isinstance(error, BaseException) else str(error),
        )
        return self.finish(state, trial, failed)

    def cancel(self, state: SearchState[StateT], trial_id: TrialId | Trial[StateT]) -> SearchState[StateT]:
        """Withdraw a running trial. It counts against neither its node nor its action."""
        trial = self._find(state, trial_id)
        if trial.status != "RUNNING":
            return state
        return self.finish(state, trial, trial._replace(status="CANCELLED", completed=time()))

    def add(
        self,
        state: SearchState[StateT],
        result: StateScoreType[StateT] | Result[StateT],
        parent: NodeId | Node[StateT] = ROOT,
        action: str = GIVEN,
    ) -> SearchState[StateT]:
        """Put in an answer that you already have."""
        self._check_state(state)
        checks.action_names([action])
        parent = _node_id(state, parent, "parent")
        given = Record(trial_id=new_trial_id(), parent=parent, action=action, created=time(), status="COMPLETE")
        return self._answer(state, given, result)

    def rescore(
        self, state: SearchState[StateT], node: NodeId | Node[StateT], score: float | Rejected, cost: float = 0.0
    ) -> SearchState[StateT]:
        """Record another evaluation of an answer. Its score becomes the mean of all; one rejection rejects it.

        To evaluate the root is to make its state the start, the answer to beat.
        """
        self._check_state(state)
        node = state.original_of(_node_id(state, node, "node"))
        if state.ledger.record[node].payload is None:
            raise ValueError("the root has no state to score: give one with algo.init_tree(root_state=...)")
        value, feedback = checks.evaluation(score, self.score_range, state.ledger.header.minimize)
        scores = [*state.evaluations_of(node), value]
        evaluation = Evaluation(
            node=node,
            score=value,
            purpose="look" if len(scores) > 1 else "start",
            completed=time(),
            cost=checks.number(cost, "cost", 0.0),
            feedback=feedback,
        )
        return state.extend([evaluation, Estimate(node=node, score=math.fsum(one / len(scores) for one in scores))])

    def finish(self, state: SearchState[StateT], before: Record, record: Record) -> SearchState[StateT]:
        """Replace a trial's record with a finished one. Every way to end a trial comes here."""
        return state.extend((record,))

    def get_state_score_pairs(self, state: SearchState[StateT]) -> list[StateScoreType[StateT]]:
        """Every answer with its score, in the order told."""
        _check_is_state(state)
        state.mark_used()
        return state.pairs()

    def _start(
        self, state: SearchState[StateT], count: int, actions: Iterable[str]
    ) -> tuple[SearchState[StateT], list[Record]]:
        self._check_state(state)
        if state.has_discarded_tell():
            raise checks.DiscardedTellError
        names = checks.action_names(actions)
        with Search(state) as search:
            records = [_begin(search, *self._choose(search, names)) for _ in range(count)]
            return search.state(), records

    def _choose(self, search: Search[StateT], actions: tuple[str, ...]) -> Expansion:
        node, action = self.select(search, actions)
        if type(node) is not int or not ROOT <= node < search.columns.size:
            node = checks.whole_number(node, "the node id that select returns", ROOT, search.columns.size - 1)
        if action not in actions:
            raise ValueError(f"select chose the action {action!r}, which is not among {actions}")
        return node, action

    def _answer(
        self, state: SearchState[StateT], trial: Record, result: object, parent: PrivateCopy | None = None
    ) -> SearchState[StateT]:
        answer, score, cost, terminal = checks.result_parts(result)
        record = Record(
            trial_id=trial.trial_id,
            parent=trial.parent,
            action=trial.action,
            created=trial.created,
            status="INVALID" if trial.status == "INVALID" else "COMPLETE",
            completed=time(),
            payload=answer if parent is None else parent.unpack(parent.pack(answer)),
            score=checks.score(score, self.score_range, state.ledger.header.minimize),
            cost=cost if cost > trial.cost else trial.cost,  # a late answer and the failure before it are one call
            terminal=terminal,
            feedback=score.feedback if type(score) is Rejected else None,
        )
        if parent is None and answer is state.ledger.record[trial.parent].payload and trial.parent != ROOT:
            _warn_if_changed_in_place(record, state.ledger.record[trial.parent])
        return self.finish(state, trial, record)

    def _find(self, state: SearchState[StateT], trial_id: TrialId | Trial[StateT]) -> Record:
        self._check_state(state)
        if not isinstance(trial_id, str):
            if not isinstance(trial_id, Trial):
                raise TypeError(f"expected a Trial or its trial_id, not {reprlib.repr(trial_id)}")
            trial_id = trial_id.trial_id
        record = state.find(trial_id)
        if record is None:
            raise ValueError(
                f"unknown trial {trial_id!r}: pass the state that ask returned with it, or a later one, "
                "as in `state, trial = algo.ask(state, actions)`"
            )
        return record

    def _check_state(self, state: SearchState[StateT]) -> None:
        if type(state) is not SearchState:
            _check_is_state(state)
        state.mark_used()
        if state.ledger.header.algorithm != type(self).__name__:
            raise ValueError(
                f"this state was made by {state.algorithm}, and {type(self).__name__} cannot continue it: "
                f"use {state.algorithm}, or call init_tree() and carry the answers over with add()"
            )

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.settings().items())
        return f"{type(self).__name__}({arguments})"


def _check_is_state(state: object) -> None:
    if not isinstance(state, SearchState):
        raise TypeError(
            f"expected a state from init_tree, step, ask or tell, not {reprlib.repr(state)}; "
            "ask returns a pair: `state, trial = algo.ask(state, actions)`"
        )


def _warn_if_changed_in_place(record: Record, parent: Record) -> None:
    """For an answer that is its parent's own object. A noisy judge can explain it, so it is no error."""
    if record.score != parent.score and type(record.payload).__hash__ is None:
        warnings.warn(
            f"this answer is its parent's own {type(record.payload).__name__}, with another score. A trial's "
            "parent_state is the stored answer, which a change to it changes too: start from copy.deepcopy of it",
            RuntimeWarning,
            stacklevel=4,
        )


def _node_id(state: SearchState[Any], node: NodeId | Node[Any], what: str) -> NodeId:
    number = node.expand_idx if isinstance(node, Node) else node
    return checks.whole_number(number, f"{what}, a node's expand_idx,", ROOT, state.size - 1)


def _begin(search: Search[Any], node: NodeId, action: str) -> Record:
    columns = search.columns
    while not columns.is_open[node]:
        node = columns.parent[node]
    record = Record(new_trial_id(), node, action, time())
    search.start(record)
    return record
