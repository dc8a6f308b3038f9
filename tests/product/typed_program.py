"""A user's program, for `mypy --strict`, which also reports each `type: ignore` that hides no error."""

import asyncio
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import assert_type

import treequest as tq
from treequest.llm import Answer, Chat, refiner


@dataclass(frozen=True)
class Draft:
    text: str


def plain(parent: Draft | None) -> tuple[Draft, float]:
    return Draft("a" if parent is None else parent.text + "a"), 0.5


def costed(parent: Draft | None) -> tq.Result[Draft]:
    return tq.Result(Draft("b"), 0.5, cost=2)


async def awaited(parent: Draft | None) -> tuple[Draft, float]:
    return plain(parent)


async def awaited_and_costed(parent: Draft | None) -> tq.Result[Draft]:
    return costed(parent)


def prompted(parent: Draft | None, prompt: str) -> tuple[Draft, float]:
    return Draft(prompt), 0.5


def rooted(parent: Draft) -> tuple[Draft, float]:
    return parent, 0.5


class Greedy(tq.Algorithm[Draft]):
    def select(self, search: tq.Search[Draft], actions: tuple[str, ...]) -> tuple[int, str]:
        if len(search.tree) == 1:
            return -1, actions[search.rng.integers(len(actions))]
        assert_type(search.tree.best().state, Draft)
        return search.tree.best().expand_idx, actions[0]


def note(state: tq.SearchState[Draft], trial: tq.Trial[Draft]) -> None:
    print(trial.action)


algo = tq.ABMCTSA[Draft]()
state = algo.init_tree()
state, trial = algo.ask(state, ["a"])
assert_type(trial.parent_state, Draft | None)
state = algo.tell(state, trial.trial_id, plain(trial.parent_state))
state, trials = algo.ask_batch(state, 2, ["a"])
state = algo.tell(state, trials[0], costed(trials[0].parent_state))
state = algo.step(state, {"a": plain, "b": costed})
assert_type(tq.top_k(state, algo, 1), list[tuple[Draft, float]])
assert_type(tq.render(state, "tree", state_formatter=lambda draft: draft.text), Path)
untyped = tq.StandardMCTS()
untyped.step(untyped.init_tree(), {"a": plain})

assert_type(tq.search(plain, budget=2).best_state, Draft)
assert_type(tq.search(costed, budget=2).best_state, Draft)
assert_type(tq.search(awaited, budget=2).best_state, Draft)
assert_type(tq.search(awaited_and_costed, budget=2).best_state, Draft)
assert_type(tq.search({"a": plain, "b": plain}, budget=2).best_state, Draft)
assert_type(tq.search(plain, Greedy(), budget=2, on_result=note).path[0].state, Draft)
assert_type(tq.search(plain, tq.ABMCTSA(), budget=2).best_state, Draft)
assert_type(tq.search(plain, tq.AutoSearch(), budget=2).best_state, Draft)
assert_type(tq.search(rooted, root_state=Draft(""), budget=2).best_state, Draft)
assert_type(asyncio.run(tq.asearch(awaited, budget=2)).best_state, Draft)
by_name = {"a": plain, "b": plain}
result = tq.search(by_name, budget=2)
assert_type(result, tq.SearchResult[Draft])
assert_type(tq.top_k(result.state, tq.AutoSearch[Draft](), 1), list[tuple[Draft, float]])
tq.render(result, Path("tree"), format="json")
tq.save(result.state, "run.db")
loaded: tq.SearchState[Draft] = tq.load("run.db")
assert_type(tq.search(partial(prompted, prompt="p"), budget=2).best_state, Draft)
assert_type(tq.search({name: partial(prompted, prompt=name) for name in "ab"}, budget=2).best_state, Draft)
assert_type(tq.search(lambda parent: ("x", 0.5), budget=2).best_state, str)
assert_type(tq.search(lambda parent: prompted(parent, "p"), budget=2).best_state, Draft)


def with_a_model() -> None:
    write = refiner(Chat("model"), "Write.", lambda text: (len(text) / 100, "Longer."))
    assert_type(tq.search(write, budget=2).best_state, Answer)
    assert_type(tq.search(write, budget=2, root_state="A draft.").best_state, Answer)
    assert_type(tq.search({"a": write}, budget=2).best_state, Answer)


def mistakes() -> None:
    def numbers(parent: int | None) -> tuple[int, float]:
        return 1, 0.5

    algo.tell(state, trial, ("text", 0.5))  # type: ignore[arg-type]
    algo.tell(state, trial, tq.Result(1, 0.5))  # type: ignore[arg-type]
    algo.step(state, {"a": numbers})  # type: ignore[dict-item]
    print(tq.search(plain, tq.ABMCTSA(), budget=2).best_state.txt)  # type: ignore[attr-defined]
    tq.search(lambda parent: Draft(""), budget=2)  # type: ignore[arg-type]
    tq.Result(Draft(""), "high")  # type: ignore[arg-type]
    tq.serach(plain)  # type: ignore[attr-defined]
    refiner(Chat("model"), "Write.", str.upper)  # type: ignore[arg-type]
    tq.search(plain, budget=2, root_state=1)  # type: ignore[arg-type]
