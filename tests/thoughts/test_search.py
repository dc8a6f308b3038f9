import math
import pickle
from collections import Counter
from threading import Barrier

import pytest
from hypothesis import given
from hypothesis import strategies as st

import treequest as tq
from treequest.thoughts import SearchStopped, bfs, dfs, value, vote

both = pytest.mark.parametrize("search", [bfs, dfs])


def digits(problem, path):
    return ["1", "2", "3"]


def as_number(problem, paths):
    return [int("".join(path)) for path in paths]


def constant(number):
    return lambda problem, paths: [number] * len(paths)


def spelt(paths):
    return ["".join(path) for path in paths]


def test_bfs_keeps_the_best_and_the_first_of_equals():
    assert spelt(bfs("p", digits, as_number, steps=2, breadth=4).outputs) == ["33", "32", "31", "23"]
    assert spelt(bfs("p", digits, constant(0), steps=2, breadth=4).outputs) == ["11", "12", "13", "21"]


@pytest.mark.parametrize("select", ["greedy", "sample"])
def test_a_beam_wider_than_the_candidates_holds_each_once(select):
    run = bfs("p", lambda problem, path: ["1", "2", "1"], as_number, steps=1, breadth=9, select=select)
    assert spelt(run.outputs) == ["2", "1"]


@pytest.mark.parametrize(("values", "shares"), [([1, 3, 0], [0.25, 0.75, 0]), ([0, 0, 0], [1 / 3] * 3)])
def test_sampling_draws_in_proportion_to_value(values, shares):
    def draw(seed):
        return bfs("p", digits, lambda problem, paths: values, steps=1, breadth=1, select="sample", seed=seed).outputs

    drawn = Counter(draw(seed)[0][0] for seed in range(1000))
    assert [drawn[digit] / 1000 for digit in "123"] == pytest.approx(shares, abs=0.045)
    assert all(draw(seed) == draw(seed) for seed in range(10))


@both
def test_no_proposals(search):
    run = search("p", lambda problem, path: [], as_number)
    assert (run.outputs, len(run.state.tree)) == ([], 1)
    assert spelt(search("p", lambda problem, path: [] if path else ["7"], as_number).outputs) == ["7"]


@both
def test_a_solution_is_returned_at_once_whatever_the_judge_thinks(search):
    asked = []

    def propose(problem, path):
        asked.append(path)
        return ["1", "2", "3", "4", "0"]

    run = search("p", propose, constant(5), verify=lambda problem, path: path == ("1", "0"))
    assert (run.outputs, run.verified, asked) == ([("1", "0")], True, [(), ("1",)])
    assert [node.state for node in run.state.tree.best().path()][-2:] == ["1", "0"]


def test_equal_states_are_merged():
    run = bfs("p", digits, as_number, steps=2, breadth=9, key=lambda problem, path: sum(map(int, path)))
    assert spelt(run.outputs) == ["33", "32", "31", "21", "11"]


def test_dfs_descends_prunes_and_backtracks():
    judged = []

    def evaluate(problem, paths):
        judged.extend(spelt(paths))
        return [0 if judged[-1] in ("11", "12", "22") else 1]

    run = dfs("p", digits, evaluate, steps=3, max_children=2, prune_below=1)
    assert judged == ["1", "11", "12", "2", "21", "211", "212", "22"]
    assert spelt(run.outputs) == ["211", "212", "11", "12", "22"]


def test_dfs_asks_for_nothing_past_its_last_node():
    asked = []
    run = dfs("p", lambda problem, path: asked.append(path) or ["1"], constant(1), steps=9999, max_nodes=1200)
    assert (len(run.outputs[0]), len(asked)) == (1200, 1200)


def test_the_state_is_the_librarys_tree():
    state = pickle.loads(pickle.dumps(bfs("p", digits, as_number, steps=2, breadth=1).state))
    nodes = [(node.parent.state, node.state, node.score, node.action) for node in state.tree.get_nodes()[1:]]
    assert nodes[1:4] == [("p", "2", 2, "dropped"), ("p", "3", 3, "kept"), ("3", "1", 31, "dropped")]


def test_the_best_node_is_the_output_and_not_the_highest_value():
    state = bfs("p", digits, lambda problem, paths: [int(path[-1]) / len(path) for path in paths], steps=2).state
    assert [node.state for node in state.tree.best().path()][-2:] == ["3", "3"]
    assert (state.conclusion.stop_reason, state.conclusion.score) == ("finished", 1.5)


def test_a_saved_tree_has_no_made_up_scores_or_times(tmp_path):
    run = bfs("p", digits, constant(0.85), verify=lambda problem, path: path == ("1", "2"))
    tq.save(run.state, tmp_path / "tree")
    state = tq.load(tmp_path / "tree")
    thoughts = [(record.action, record.score, record.completed) for record in state.finished()]
    assert thoughts == [("kept", 0.85, None)] * 3 + [("unjudged", None, None), ("solution", None, None)]
    assert (state.best_node, state.conclusion.stop_reason, state.conclusion.score) == (4, "solved", None)


def test_a_levels_calls_run_at_once():
    together = Barrier(3, timeout=10)

    def propose(problem, path):
        if path:
            together.wait()
        return ["1", "2", "3"]

    def chat(prompt, n, stop):
        together.wait()
        return ["sure"]

    run = bfs("p", propose, value(chat, lambda problem, path: str(path)), steps=2, concurrency=3)
    assert (len(run.outputs), run.errors) == (5, [])


@given(st.integers(0, 99), st.integers(1, 5), st.sampled_from(["greedy", "sample"]))
def test_the_result_does_not_depend_on_concurrency(seed, breadth, select):
    def search(concurrency):
        def evaluate(problem, paths):
            return [number * seed % 7 for number in as_number(problem, paths)]

        return bfs(
            "p", digits, evaluate, 3, breadth, select, seed, concurrency, lambda _, path: path == ("2", "3", "1")
        )

    assert search(4) == search(1)


@pytest.mark.parametrize("concurrency", [1, 4])
def test_a_failed_call_costs_only_its_own_branch(concurrency):
    def propose(problem, path):
        if path == ("2",):
            raise ConnectionError("lost")
        return ["1", "2", "3"]

    def chat(prompt, n, stop):
        return [{"1": "sure", "2": "likely"}[prompt]]

    run = bfs("p", propose, as_number, steps=2, breadth=9, concurrency=concurrency)
    assert spelt(run.outputs) == ["33", "32", "31", "13", "12", "11"]
    assert list(map(str, run.errors)) == ["lost"]

    run = bfs("p", digits, value(chat, lambda problem, path: path[0]), steps=1, concurrency=concurrency)
    assert ([one.value for one in run.candidates.values()], len(run.errors)) == ([20, 1, 10.5], 1)


@both
@pytest.mark.parametrize(("error", "raised"), [(ConnectionError, SearchStopped), (KeyboardInterrupt,) * 2])
def test_whatever_stops_a_search_carries_the_run(search, error, raised):
    def evaluate(problem, paths):
        if len(paths[0]) == 2:
            raise error
        return as_number(problem, paths)

    with pytest.raises(raised) as caught:
        search("p", digits, evaluate)
    run = caught.value.run
    assert len(run.outputs[0]) == 1
    assert ("1", "1") in run.candidates
    assert len(run.state.tree) == len(run.candidates) + 1
    assert run.state.conclusion.stop_reason == ("stopped" if raised is SearchStopped else "interrupted")


def test_a_refusal_for_good_ends_the_search_at_once():
    asked = []

    def chat(prompt, n, stop):
        asked.append(prompt)
        raise tq.Refused("wrong key")

    with pytest.raises(SearchStopped, match="wrong key"):
        bfs("p", digits, value(chat, lambda problem, path: path[0]))
    assert asked == ["1"]


@pytest.mark.parametrize(
    ("propose", "evaluate", "message"),
    [
        (lambda problem, path: "123", as_number, "propose must return a list"),
        (lambda problem, path: [1], as_number, "propose must return a list"),
        (digits, lambda problem, paths: [1], "one finite number for each of 3"),
        (digits, lambda problem, paths: 1, "one finite number"),
        (digits, constant(math.nan), "one finite number"),
        (digits, constant(-1), "values from 0 up"),
    ],
)
def test_names_a_bad_function(propose, evaluate, message):
    with pytest.raises(SearchStopped, match=message):
        bfs("p", propose, evaluate, select="sample")


@pytest.mark.parametrize("setting", [{"steps": 0}, {"breadth": 1.5}, {"select": "best"}, {"concurrency": 0}])
def test_names_a_bad_setting(setting):
    with pytest.raises((ValueError, TypeError), match=next(iter(setting))):
        bfs("p", digits, as_number, **setting)


def test_a_vote_among_more_than_nine():
    ballots = ["The best choice is 12", "**Best choice: 12**", "Choice 1 is the best.", "The best choice is 13"]
    judge = vote(lambda prompt, n, stop: ballots, lambda problem, paths: "?", n=4)
    run = bfs("p", lambda problem, path: list("abcdefghijkl"), judge, steps=1, breadth=2)
    assert (spelt(run.outputs), run.unreadable) == (["l", "a"], ["The best choice is 13"])
