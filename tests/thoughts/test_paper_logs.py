"""The paper's GPT-4 logs, replayed through our searches and scored by our checks."""

import json
from collections import defaultdict
from statistics import fmean

import pytest

from treequest.thoughts import CreativeWriting, Crosswords, Game24, best_of, bfs, dfs, majority, vote

pytestmark = pytest.mark.needs("shared")


@pytest.fixture(scope="module")
def data(shared):
    return shared / "data" / "thoughts"


@pytest.fixture(scope="module")
def puzzles(data):
    return Game24().read(data / "24.csv")


def read_log(data, name):
    return json.loads((data / f"{name}.json").read_bytes())


def as_path(text):
    return tuple(text.splitlines())


def test_game24_beams(data, puzzles):
    holds_a_solution = ranks_it_first = 0
    for entry in read_log(data, "game24_bfs"):
        proposals, values = defaultdict(list), {}
        for step in entry["steps"]:
            for path, value in zip(map(as_path, step["new_ys"]), step["values"], strict=True):
                proposals[path[:-1]].append(path[-1])
                values.setdefault(path, value)
        run = bfs(
            puzzles[entry["idx"]],
            lambda problem, path, proposals=proposals: proposals[path],
            lambda problem, paths, values=values: [values[path] for path in paths],
            steps=4,
            breadth=5,
        )
        assert run.outputs == list(map(as_path, entry["ys"])), entry["idx"]
        right = [Game24().check(run.problem, "\n".join(path)) for path in run.outputs]
        holds_a_solution += any(right)
        ranks_it_first += right[0]
    assert (holds_a_solution, ranks_it_first) == (69, 62)


@pytest.mark.parametrize(("name", "samples_right", "best_of_100"), [("game24_io", 734, 33), ("game24_cot", 403, 49)])
@pytest.mark.slow
def test_game24_samples(data, puzzles, name, samples_right, best_of_100):
    right = best = 0
    for entry in read_log(data, name):
        checked = {output: Game24().check(puzzles[entry["idx"]], output) for output in set(entry["ys"])}
        right += sum(checked[output] for output in entry["ys"])
        best += checked[best_of(entry["ys"], checked.get)]
    assert (right, best) == (samples_right, best_of_100)


def test_game24_majority(data, puzzles):
    log = read_log(data, "game24_cot")
    assert sum(Game24().check(puzzles[entry["idx"]], majority(entry["ys"])) for entry in log) == 9


def test_crosswords(data):
    task, scores = Crosswords(), []
    for puzzle, log in zip(task.read(data / "mini0505.json")[:100:5], read_log(data, "crosswords_dfs"), strict=True):
        values = {tuple(node["actions"]): float(not node["count"]["impossible"]) for node in log}
        run = dfs(
            puzzle,
            lambda problem, path, values=values: [child[-1] for child in values if child[:-1] == path],
            lambda problem, paths, values=values: [values[path] for path in paths],
            prune_below=0.5,
        )
        assert [path for path, one in run.candidates.items() if one.value is None] == []
        assert set(run.candidates) == set(values)
        scores.append(task.score(puzzle, task.output(puzzle, run.outputs[0])))
    letters, words, games = (fmean(score[name] for score in scores) for name in ("letters", "words", "solved"))
    assert (round(letters, 2), round(words, 2), games) == (0.78, 0.60, 4 / 20)


def test_text_choices(data):
    task = CreativeWriting()
    problems, log = task.read(data / "data_100_random_text.txt"), read_log(data, "text_bfs")
    assert len(problems) == len(log) == 100
    for entry in log:
        ballots = [
            [f"The best choice is {number}" for number, votes in enumerate(step["values"], 1) for _ in range(votes)]
            for step in entry["steps"]
        ]
        run = bfs(
            problems[entry["idx"]],
            lambda problem, path, steps=entry["steps"]: steps[len(path)]["new_ys"],
            vote(lambda prompt, n, stop, ballots=ballots: ballots.pop(0), task.vote_prompt),
            steps=2,
            breadth=1,
        )
        assert run.outputs == [tuple(step["select_new_ys"][0] for step in entry["steps"])]


def test_our_hands_are_the_papers(puzzles):
    assert sorted(Game24().problems()) == sorted(puzzles)
