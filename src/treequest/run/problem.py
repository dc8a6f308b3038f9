"""A problem as users pose it, and its actions as the runner calls them."""

import hashlib
import inspect
import reprlib
from collections.abc import Awaitable, Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from typing import Any, Generic, TypeAlias

from treequest.common import checks
from treequest.common.call import Parent
from treequest.run.budget import Route
from treequest.run.jobs import Gives, Job
from treequest.scoring.examples import by_key
from treequest.state.private_copy import PrivateCopy
from treequest.types import EvaluatorResult, Rejected, Result, StateT

Evaluator: TypeAlias = Callable[[StateT], EvaluatorResult] | Callable[[StateT], Awaitable[EvaluatorResult]]
ExampleEvaluator: TypeAlias = Callable[[StateT, Any], EvaluatorResult | Awaitable[EvaluatorResult]]

# The generator alone gives the state's type: a bare `ABMCTSA()` would make it Any, and a refiner's root is a str.
Scored: TypeAlias = tuple[StateT, float | Rejected] | Result[StateT]
Generator: TypeAlias = Callable[[Any], Scored[StateT]] | Callable[[Any], Awaitable[Scored[StateT]]]


@dataclass(frozen=True, eq=False)
class Problem(Generic[StateT]):
    """How to make answers and, apart from that, how to score them.

    Args:
        generate: a plain or async function of the parent's state, or a dict of them by action. With `evaluate` it
            returns the bare state; without, `(state, score)` or a `Result`.
        evaluate: plain or async, from a state to a score, `(score, feedback)` or `Rejected(feedback)`.
        start: the answer to beat. It is returned unless another is confirmed better.
        minimize: whether lower scores are better.
        holdout: an evaluator that the search never sees, for the start and the returned answer.
        candidates: answers of your own. Each is scored like any other, with no call, and can be refined and returned.
        examples: a sequence, a DataFrame or a Dataset. `evaluate` then takes a state and one example, and a state's
            score is its mean over examples like these. The leader is returned unless those set aside speak against it.
    """

    generate: Callable[[Any], Any] | Mapping[str, Callable[[Any], Any]]
    evaluate: Evaluator[StateT] | ExampleEvaluator[StateT] | None = None
    _: KW_ONLY
    start: StateT | None = None
    minimize: bool = False
    holdout: Evaluator[StateT] | None = None
    candidates: Sequence[StateT] = ()
    examples: Collection[Any] | None = None

    def __post_init__(self) -> None:
        if self.examples_by_key and attribute(self.evaluate, "rubric"):
            raise TypeError(
                "a judge marks one text, and with examples, evaluate takes an answer and an example. Write a function "
                "of those two, which makes the text and returns the judge's mark of it"
            )
        if self.examples_by_key:
            checks.function_of(self.evaluate, "with examples, evaluate", "an answer", "one example")
        elif self.evaluate is not None:
            checks.function_of(self.evaluate, "evaluate", "an answer")
        if self.holdout is not None:
            checks.function_of(self.holdout, "holdout", "an answer")
        generators = _generators(self)
        for name in checks.action_names(generators):
            if not callable(generators[name]):
                raise TypeError(
                    "generate must be a function of the parent state, or a dict of them, "
                    f"not {reprlib.repr(generators[name])}"
                )
        scoring = [name for name, generate in generators.items() if _scores_its_drafts(generate)]
        if self.evaluate is not None and scoring:
            raise ValueError(f"{scoring[0]!r} has an evaluator of its own: give it or the Problem one, not both")
        if self.start is not None and self.evaluate is None and not scoring:
            raise ValueError("a start has to be scored: write Problem(generate, evaluate, start=...)")
        if not isinstance(self.candidates, list | tuple) or any(one is None for one in self.candidates):
            raise TypeError(f"candidates must be a list of answers, not {reprlib.repr(self.candidates)}")
        if self.candidates and self.evaluate is None and not scoring:
            raise ValueError("candidates have to be scored: write Problem(generate, evaluate, candidates=...)")
        if self.evaluate is None and any(getattr(one, "needs_evaluator", False) for one in generators.values()):
            raise ValueError(
                "nothing would score this refiner's answers. Give it an evaluator, as in refiner(chat, task, "
                "evaluate); to have a model mark them, pass treequest.llm.judge(chat, rubric) as that"
            )

    @cached_property
    def examples_by_key(self) -> dict[str, Any]:
        return {} if self.examples is None else by_key(self.examples)


ProblemLike: TypeAlias = Problem[StateT] | Generator[StateT] | Mapping[str, Generator[StateT]]


def as_problem(given: Any) -> Problem[Any]:
    return given if isinstance(given, Problem) else Problem(given)


UNKNOWN_COST = "unknown"  # the `cost_unit` of a generator that spends, and cannot say how much


@dataclass(frozen=True)
class Stage:
    """A user's function, and where its calls go."""

    function: Callable[..., Any]
    route: Route
    task: str | None = None  # what an evaluator says that it is

    @cached_property
    def _is_async(self) -> bool:
        return inspect.iscoroutinefunction(self.function)

    def job(self, argument: PrivateCopy, gives: Gives, parent: Callable[[], Parent], minimize: bool) -> Job:
        return Job(self.function, self.route, self._is_async, argument, gives, parent, minimize)


@dataclass(frozen=True)
class Action:
    generate: Stage
    evaluate: Stage | None  # None if `generate` gives the score too
    with_feedback: Callable[[Any, str], Any] | None  # for states that hold a text and its feedback

    @cached_property
    def routes(self) -> tuple[Route, ...]:
        return tuple(stage.route for stage in (self.generate, self.evaluate) if stage)

    @cached_property
    def is_cost_unknown(self) -> bool:
        return attribute(self.generate.function, "cost_unit") == UNKNOWN_COST

    def text_of(self, answer: Any) -> Hashable | None:
        """What makes two answers the same one; None if they are never taken to be."""
        if self.with_feedback is not None:
            answer = getattr(answer, "text", answer)
        if isinstance(answer, dict) and all(type(text) is str for text in answer.values()):
            return tuple(answer.items())
        return answer if isinstance(answer, str) else None


def actions_of(problem: Problem[Any]) -> dict[str, Action]:
    actions = {}
    for name, generate in _generators(problem).items():
        route = Route(action=name, server=attribute(generate, "server") or name)
        if _scores_its_drafts(generate):
            evaluate = Stage(
                generate.evaluate,
                Route("evaluate", attribute(generate, "evaluate_server") or "evaluate", is_evaluation=True),
                _own_text(generate, "evaluate_task"),
            )
            actions[name] = Action(Stage(generate.draft, route), evaluate, generate.with_feedback)
        else:
            scoring = None if problem.evaluate is None else evaluation_stage(problem.evaluate, "evaluate")
            actions[name] = Action(Stage(generate, route), scoring, None)
    return actions


def evaluation_stage(evaluate: Callable[..., Any], role: str) -> Stage:
    server = attribute(evaluate, "server") or role
    return Stage(evaluate, Route(action=role, server=server, is_evaluation=True), _own_text(evaluate, "task"))


def _own_text(function: Any, name: str) -> str | None:
    """Not that of something which it wraps or belongs to, since that may stay the same while it changes."""
    text = getattr(function, name, None)
    return text if isinstance(text, str) else None


def identity_of(evaluators: Sequence[Stage]) -> str | None:
    """What tells these evaluators from any others, if each has a `task`."""
    tasks = {stage.task for stage in evaluators}
    return digest("\0".join(sorted(map(str, tasks)))) if tasks and all(tasks) else None


def digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()


def functions_of(problem: Problem[Any]) -> dict[str, Any]:
    """Each function that may spend, by a name for messages."""
    return {"evaluate": problem.evaluate, "holdout": problem.holdout} | _generators(problem)


def attribute(function: Any, name: str) -> str | None:
    """One of the texts by which a generator describes itself, even if it is wrapped."""
    return next((text for layer in _layers(function) if isinstance(text := getattr(layer, name, None), str)), None)


def tasks_of(problem: Problem[Any]) -> set[str]:
    """The texts that tell this problem from another, found also in `lambda parent: generate(parent)`."""
    tasks: set[str] = set()
    for generate in _generators(problem).values():
        wrapped = [generate]
        if inspect.isfunction(generate):
            with suppress(ValueError):  # a variable that is not set yet
                names = inspect.getclosurevars(generate)
                wrapped += filter(callable, [*names.nonlocals.values(), *names.globals.values()])
        is_judge = partial(attribute, name="rubric")
        tasks.update(
            filter(None, [attribute(one, "task") for one in wrapped if not (inspect.isclass(one) or is_judge(one))])
        )
    return tasks


def _layers(function: Any) -> Iterator[Any]:
    yield function
    if isinstance(function, partial):
        for inner in (function.func, *filter(callable, [*function.args, *function.keywords.values()])):
            yield from _layers(inner)
    elif inspect.ismethod(function):
        yield function.__self__


def _generators(problem: Problem[Any]) -> dict[str, Any]:
    given = problem.generate if isinstance(problem.generate, Mapping) else {"generate": problem.generate}
    return {
        name: one.func if isinstance(one, partial) and not (one.args or one.keywords) else one
        for name, one in given.items()
    }


def _scores_its_drafts(generate: Any) -> bool:
    has_stages = all(callable(getattr(generate, name, None)) for name in ("draft", "evaluate", "with_feedback"))
    return has_stages and not inspect.isfunction(generate)  # `functools.wraps` copies attributes to its wrapper
