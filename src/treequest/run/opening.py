"""The states that a run starts from: new ones, or its checkpoint's if that holds the same problems."""

from collections.abc import Mapping
from typing import Any

from treequest.algos.base import Algorithm
from treequest.run.budget import MIXED_UNITS
from treequest.run.options import Options
from treequest.run.problem import UNKNOWN_COST, Problem, actions_of, attribute, digest, functions_of, tasks_of
from treequest.state import Header, SearchState
from treequest.storage import CheckpointError
from treequest.storage.equality import states_equal
from treequest.storage.rows import SINGLE_SEARCH
from treequest.storage.writer import CheckpointWriter


def cost_unit(problems: Mapping[str, Problem[Any]]) -> str | None:
    """The unit that the problems' functions declare, if any does."""
    units = {
        unit: name
        for problem in problems.values()
        for name, function in functions_of(problem).items()
        if (unit := attribute(function, "cost_unit")) and unit != UNKNOWN_COST
    }
    if len(units) > 1:
        raise ValueError(f"{MIXED_UNITS}. Here they are {units}")
    return next(iter(units), None)


def start_of(problem: Problem[Any], options: Options) -> Any:
    """The answer to beat, or None. A text given to refiners as `root_state` is a draft, and so is one."""
    if problem.start is not None and options.root_state is not None:
        raise ValueError("the start is the parent of fresh attempts already: leave out root_state")
    if isinstance(options.root_state, str) and all(action.with_feedback for action in actions_of(problem).values()):
        return options.root_state
    return problem.start


def fresh_header(name: str, problem: Problem[Any], algo: Algorithm[Any], options: Options, unit: str | None) -> Header:
    seed = options.seed
    if seed is not None and name != SINGLE_SEARCH:
        seed = int(digest(f"{seed}/{name}")[:15], 16)
    start = start_of(problem, options)
    header = algo.init_tree(seed, options.root_state if start is None else start).ledger.header
    labels: dict[str, Any] = {"name": options.name, "tasks": sorted(map(digest, tasks_of(problem))), "cost_unit": unit}
    labels |= {"has_examples": True} if problem.examples_by_key else {}
    return header._replace(max_depth=options.max_depth, labels=labels, minimize=bool(problem.minimize))


def opening_states(headers: Mapping[str, Header], writer: CheckpointWriter | None) -> dict[str, SearchState[Any]]:
    """A state for each header and each other problem of the checkpoint. Resumed ones take this run's settings."""
    states = {} if writer is None else {name: writer.read(name) for name in writer.problems()}
    if writer is not None and states and (SINGLE_SEARCH in states) != (SINGLE_SEARCH in headers):
        holds = "one search. Use tq.search" if SINGLE_SEARCH in states else "many problems. Use tq.search_many"
        raise CheckpointError(f"cannot resume {writer.path}: it holds {holds}, or give another path to start anew")
    first = next(iter(headers.values()))
    for name, state in states.items():
        stored = state.ledger.header
        # One that is left out must still be of the same study.
        fresh = headers.get(name) or stored._replace(
            algorithm=first.algorithm,
            labels={**stored.labels, **{one: first.labels[one] for one in ("name", "cost_unit")}},
        )
        if difference := _difference(stored, fresh):
            assert writer is not None
            which = "" if name == SINGLE_SEARCH else f" for {name!r}"
            raise CheckpointError(
                f"cannot resume {writer.path}{which}: {difference}, or give another path to start anew"
            )
        if name in headers:
            states[name] = _under(state, fresh)
    return states | {name: SearchState.build(header) for name, header in headers.items() if name not in states}


def _under(state: SearchState[Any], fresh: Header) -> SearchState[Any]:
    stored = state.ledger.header
    labels = {
        **fresh.labels,
        "tasks": sorted({*fresh.labels["tasks"], *stored.labels.get("tasks", ())}),
        "cost_unit": fresh.labels["cost_unit"] or stored.labels.get("cost_unit"),
    }
    header = fresh._replace(labels=labels, seed=stored.seed if fresh.seed is None else fresh.seed)
    return state if isinstance(header.root_state, str | None) and header == stored else state.with_header(header)


def _difference(stored: Header, fresh: Header) -> str | None:
    stored_labels, labels = stored.labels, fresh.labels
    if stored.algorithm != fresh.algorithm:
        return f"it holds a search by {stored.algorithm}, not {fresh.algorithm}. Pass that algorithm"
    if stored_labels.get("name") != labels["name"]:
        return f"it holds another task, with name={stored_labels.get('name')!r}, not {labels['name']!r}. Pass that name"
    if not states_equal(stored.root_state, fresh.root_state):
        return "it holds another task, with another start or root_state. Pass the same one"
    if stored.minimize != fresh.minimize:
        return f"it holds a search with minimize={stored.minimize}. Pass the same"
    if stored_labels.get("has_examples") != labels.get("has_examples"):
        return f"it holds a search {'with' if 'has_examples' in stored_labels else 'without'} examples. Pose the same"
    tasks = stored_labels.get("tasks")
    if labels["name"] is None and tasks and labels["tasks"] and set(tasks).isdisjoint(labels["tasks"]):
        return "it holds another task: the refiner's task text differs. Use the same text"
    if (unit := stored_labels.get("cost_unit")) and labels["cost_unit"] not in (None, unit):
        return f"its costs are in {unit}, and this run's in {labels['cost_unit']}. Set prices as before"
    return None
