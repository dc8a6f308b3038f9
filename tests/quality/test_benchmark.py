import json
from random import Random

import numpy as np
import pytest

import treequest as tq
from benchmarks.quality import __main__ as command
from benchmarks.quality import cases, local_model, recorded, shared_worlds, simulated, step_time
from benchmarks.quality.baselines import BASELINES, EqualMoney
from benchmarks.quality.curves import curve_of_rounds, geometric_mean
from benchmarks.quality.measure import run_suite, run_world
from treequest.comparison.curves import saving

REFERENCE = simulated.REFERENCE
RESAMPLED = ("photonics", "bbob", "bash", "self_repair")


@pytest.mark.parametrize(
    "world",
    [pytest.param(name, marks=[pytest.mark.needs("shared")] * (name in RESAMPLED)) for name in simulated.WORLDS],
)
def test_a_world_repeats_and_scores_within_the_range_that_the_baselines_take(world):
    first, second = (run_world(BASELINES["A"], simulated.WORLDS[world], problems=6, calls=24) for _ in range(2))
    assert np.array_equal(first, second)
    assert 0 < first.max() <= 1


def test_calls_in_flight_do_not_see_one_anothers_results():
    def ladder(rng: Random):
        return {"model": lambda parent: shared_worlds.scored(0.01 + (parent.quality if parent else 0))}

    algo = BASELINES["5-drafts-then-best"]
    assert run_world(algo, ladder, 1, calls=32)[0, -1] == pytest.approx(0.28)
    assert run_world(algo, ladder, 1, in_flight=8, calls=32)[0, -1] == pytest.approx(0.04)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in BASELINES if name in REFERENCE["lottery"]])
@pytest.mark.parametrize("world", ["lottery", "three_models"])
def test_a_baseline_follows_its_stored_curve(world, name):
    ends = run_world(BASELINES[name], shared_worlds.WORLDS[world], problems=100, calls=48)[:, -1]
    assert ends.mean() == pytest.approx(REFERENCE[world][name][47], abs=3.5 * ends.std() * (1 / 100 + 1 / 400) ** 0.5)


@pytest.mark.slow
def test_auto_search_keeps_its_lead_over_ab_mcts_where_refining_pays():
    found = []
    for world in ("climb", "ceilings", "three_models", "unit_tests"):
        ours = curve_of_rounds(run_world(tq.AutoSearch(), shared_worlds.WORLDS[world], 30, calls=64))
        found.append(saving(ours, curve_of_rounds([REFERENCE[world]["A"]] * 30), at=128))
    assert geometric_mean(found).value > 2.5


def test_a_world_whose_log_is_absent_is_skipped_with_a_word(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(shared_worlds, "LOGS", tmp_path)
    shared_worlds.read_log.cache_clear()
    simulated.main(["--worlds", "bbob"])
    assert "Skipping bbob" in capsys.readouterr().out


def test_a_baseline_that_leaves_its_stored_curve_stops_the_benchmark():
    with pytest.raises(SystemExit, match="should have"):
        simulated.check_baseline("climb", "A", np.full((50, 128), 0.9))


def never_solved(price, parents):
    def generate(parent):
        parents.append(parent)
        return len(parents), 1 / (1 + len(parents)), price

    return generate


@pytest.mark.parametrize("in_flight", [1, 4])
def test_equal_money_gives_every_problem_and_model_the_same_money(in_flight):
    calls = {(problem, price): [] for problem in "pq" for price in (1, 10)}
    suite = {name: {str(price): never_solved(price, calls[name, price]) for price in (1, 10)} for name in "pq"}
    run_suite(EqualMoney(), suite, float, 0, in_flight=in_flight, budget=88)
    assert [len(parents) for parents in calls.values()] == [40, 4, 40, 4]


def test_equal_money_alternates_drafts_with_refining_the_best():
    parents = []
    run_suite(EqualMoney(), {"p": {"model": never_solved(1, parents)}}, float, 0, budget=6)
    assert parents == [None, 1, None, 1, None, 1]


def test_a_third_of_a_suite_is_held_out_whatever_its_order():
    suite = {f"problem {number}": {} for number in range(30)}
    held_out, fitting = recorded.part(suite, "held-out"), recorded.part(suite, "fitting")
    assert (len(held_out), held_out | fitting) == (10, suite)
    assert held_out.keys().isdisjoint(fitting)
    assert recorded.part(dict(reversed(suite.items())), "held-out") == held_out


@pytest.mark.slow
@pytest.mark.needs("shared")
def test_plain_follows_its_stored_curve_on_a_recorded_suite(shared):
    stored = json.loads((shared / "reference" / "recorded.json").read_text(encoding="utf-8"))["speedups"]["plain"]
    runs = [run_suite(BASELINES["plain"], recorded.speedups(Random(n)), float, n, budget_each=32) for n in range(3)]
    curve = command.as_curve(runs, len(recorded.speedups(Random(0))))
    assert curve.score[-1] == pytest.approx(stored["worth"][31], abs=0.04)
    assert curve.cost[-1] == pytest.approx(stored["dollars"][31], rel=0.12)


def first_figure(output, row):
    return float(next(line for line in output.splitlines() if line.startswith(f"| {row} ")).split("|")[2].split()[0])


@pytest.mark.slow
@pytest.mark.needs("shared")
@pytest.mark.parametrize(("change", "least"), [("none", 2), ("prices", 1)])
def test_auto_search_saves_money_on_a_recorded_suite(change, least, capsys):
    arguments = [
        "--suites",
        "speedups",
        "--part",
        "fitting",
        "--baselines",
        "A",
        "--by",
        "cost",
        "--repeats",
        "1",
        "--left-out",
    ]
    command.main([*arguments, "--change", change])
    assert first_figure(capsys.readouterr().out, "speedups") > least


@pytest.mark.slow
def test_from_a_start_it_keeps_up_with_always_editing_the_best(capsys):
    cases.main(["--runs", "12"])
    assert first_figure(capsys.readouterr().out, "25") > 0.8


def test_of_two_equal_actions_the_expensive_one_gets_only_a_few_tries():
    assert all(1 <= cases.expensive_calls_beside_an_equal(seed, max_cost=20) <= 4 for seed in range(4))
    assert sum(map(cases.expensive_calls_beside_an_equal, range(10))) / 10 < 12


def test_an_expensive_action_that_alone_can_solve_a_problem_gets_its_turn():
    assert all(cases.dollars_to_solve(seed) < 20 for seed in range(3))


@pytest.mark.slow
def test_the_timing_of_choices_runs(capsys):
    step_time.main(["--nodes", "200", "--problems", "120"])
    assert first_figure(capsys.readouterr().out, "120 problems") == 3


@pytest.mark.slow
def test_the_command_prints_savings_and_keeps_the_baselines_runs(tmp_path, capsys):
    simulated.main(["--worlds", "climb", "--problems", "20", "--baselines", "A", "--cache", str(tmp_path)])
    assert first_figure(capsys.readouterr().out, "climb") > 2
    assert [np.load(file).shape for file in tmp_path.iterdir()] == [(20, 128)]


@pytest.mark.slow
@pytest.mark.needs("model")
def test_the_comparison_runs_on_a_real_model(capsys):
    local_model.main(["--runs", "2", "--calls", "4"])
    assert capsys.readouterr().out.count(" ± ") == 10
