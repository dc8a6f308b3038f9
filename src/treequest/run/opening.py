"""The state that a run starts from: a new one, or its checkpoint's if that holds the same search."""

import hashlib
import logging
from collections.abc import Callable, Mapping
from typing import Any

from treequest.algos.base import Algorithm
from treequest.run.options import Options
from treequest.state import Header, SearchState
from treequest.storage import CheckpointError, codec
from treequest.storage.writer import Writer

logger = logging.getLogger("treequest")


def _labels(generators: Mapping[str, Callable[..., Any]], options: Options) -> dict[str, Any]:
    """What tells one task from another, and the unit of its costs."""
    tasks = {task for generate in generators.values() if isinstance(task := getattr(generate, "task", None), str)}
    units = {action: unit for action, g in generators.items() if isinstance(unit := getattr(g, "cost_unit", None), str)}
    if len(set(units.values())) > 1:
        raise ValueError(
            f"costs in money and in tokens cannot be added up: {units}. "
            "Give prices to every Chat, prices=(0, 0) to a free one, or to none"
        )
    if "tokens" in units.values() and options.max_cost is not None and options.max_cost < 1000:
        logger.warning("max_cost=%g is in tokens. For a limit in money, give the Chat its prices.", options.max_cost)
    digests = sorted(hashlib.sha256(task.encode("utf-8", "surrogatepass")).hexdigest() for task in tasks)
    return {"name": options.name, "tasks": digests, "cost_unit": next(iter(units.values()), None)}


def opening_state(
    algo: Algorithm[Any], generators: Mapping[str, Callable[..., Any]], options: Options, writer: Writer | None
) -> SearchState[Any]:
    """A resumed search takes this run's settings."""
    labels = _labels(generators, options)
    header = algo.init_tree(options.seed, options.root_state).ledger.header
    header = header._replace(max_depth=options.max_depth, labels=labels)
    if writer is None or writer.is_new:
        return SearchState.build(header)

    state = writer.read()
    stored = state.ledger.header
    if difference := _difference(stored, header):
        raise CheckpointError(f"cannot resume {writer.path}: {difference}, or give another path to start anew")
    labels["tasks"] = sorted({*labels["tasks"], *stored.labels.get("tasks", ())})
    labels["cost_unit"] = labels["cost_unit"] or stored.labels.get("cost_unit")
    if header.seed is None:
        header = header._replace(seed=stored.seed)
    state = state.with_header(header)

    cut_off = list(state.running)
    for trial_id in cut_off:
        state = algo.cancel(state, trial_id)
    for action, generate in generators.items():
        if callable(resume := getattr(generate, "resume", None)):
            resume([trial for trial in state.trial_store.finished_trials.values() if trial.action == action])
    at_target = options.target is not None and state.best_score >= options.target
    is_finished = state.size > 0 and (at_target or state.asked >= options.budget)
    logger.warning(
        "Resuming %s: %d of %d calls made, %d answers%s%s.%s",
        writer.path,
        state.asked,
        options.budget,
        state.size,
        f", best score {state.best_score:g}" if state.size else "",
        f"; {len(cut_off)} were cut off" if cut_off else "",
        " It is finished, so this is its stored result; for another problem, give another path." if is_finished else "",
    )
    return state


def _difference(stored: Header, fresh: Header) -> str | None:
    stored_labels, labels = stored.labels, fresh.labels
    if stored.algorithm != fresh.algorithm:
        return f"it holds a search by {stored.algorithm}, not {fresh.algorithm}. Pass that algorithm"
    if stored_labels.get("name") != labels["name"]:
        return f"it holds another task, with name={stored_labels.get('name')!r}, not {labels['name']!r}. Pass that name"
    if not codec.same_data(stored.root_state, fresh.root_state):
        return "it holds another task, with another root_state. Pass the same one"
    if (tasks := stored_labels.get("tasks")) and labels["tasks"] and set(tasks).isdisjoint(labels["tasks"]):
        return "it holds another task: the refiner's task text differs. Use the same text"
    if (unit := stored_labels.get("cost_unit")) and labels["cost_unit"] not in (None, unit):
        return f"its costs are in {unit}, and this run's in {labels['cost_unit']}. Set prices as before"
    return None
