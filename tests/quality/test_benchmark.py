import json
import subprocess
import sys
from pathlib import Path
from random import Random

import numpy as np
import pytest

import treequest as tq
from benchmarks.quality import __main__ as command
from benchmarks.quality import local_model, shared_worlds
from benchmarks.quality.baselines import BASELINES
from benchmarks.quality.measure import run, saving, savings
from treequest.algos.auto_search.network import read_policy, shipped_policy

ROOT = Path(__file__).parents[2]
REFERENCE = json.loads((ROOT / "benchmarks" / "quality" / "reference.json").read_text(encoding="utf-8"))
RESAMPLED = ("photonics", "bbob", "bash", "self_repair")


def line(slope, price=1.0):
    calls = np.arange(1, 129)
    return np.array([slope * calls, price * calls])


def test_a_saving_is_the_ratio_of_what_each_spends_to_reach_one_quality():
    assert saving(line(4), line(1), 128) == 4
    assert saving(line(1), line(1), 32) == 1
    assert saving(line(1), line(4), 128) == 0.25
    assert saving(line(2, price=0.1), line(1), 128) == pytest.approx(20)


def test_savings_are_over_the_best_rival_and_vary_with_the_problems():
    ours = np.array([line(slope) for slope in np.linspace(4, 12, 41)])
    found = savings(ours, [np.array([line(slope)] * 41) for slope in (1, 2)], 128)
    assert found[0] == 4
    assert 3.3 < np.quantile(found[1:], 0.025) < 4 < np.quantile(found[1:], 0.975) < 4.7


@pytest.mark.parametrize(
    "world",
    [pytest.param(name, marks=[pytest.mark.needs("shared")] * (name in RESAMPLED)) for name in command.WORLDS],
)
def test_a_world_repeats_and_scores_within_the_range_that_the_baselines_take(world):
    first, second = (run(BASELINES["A"], command.WORLDS[world], problems=8, calls=24) for _ in range(2))
    assert np.array_equal(first, second)
    assert 0 < first[:, 0].max() <= 1


def test_calls_in_flight_do_not_see_one_anothers_results():
    def ladder(rng: Random):
        return {"model": lambda parent: shared_worlds.scored(0.01 + (parent.quality if parent else 0))}

    algo = BASELINES["5-drafts-then-best"]
    assert run(algo, ladder, 1, calls=32)[0, 0, -1] == pytest.approx(0.28)
    assert run(algo, ladder, 1, in_flight=8, calls=32)[0, 0, -1] == pytest.approx(0.04)


@pytest.mark.slow
@pytest.mark.parametrize("name", BASELINES)
@pytest.mark.parametrize("world", ["lottery", "three_models"])
def test_a_baseline_follows_its_stored_curve(world, name):
    ends = run(BASELINES[name], shared_worlds.WORLDS[world], problems=200, calls=48)[:, 0, -1]
    assert ends.mean() == pytest.approx(REFERENCE[world][name][47], abs=3.5 * ends.std() * (1 / 200 + 1 / 400) ** 0.5)


@pytest.mark.slow
def test_auto_search_keeps_its_lead_on_the_simulated_shared_worlds():
    found = [
        saving(run(tq.AutoSearch(), make, 120).mean(axis=0), np.array([REFERENCE[world]["A"], range(1, 129)]), 128)
        for world, make in shared_worlds.WORLDS.items()
        if world not in RESAMPLED
    ]
    assert np.exp(np.log(found).mean()) > 2.3


def test_a_world_whose_log_is_absent_is_skipped_with_a_word(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(shared_worlds, "LOGS", tmp_path)
    shared_worlds.read_log.cache_clear()
    assert command.jobs_for("bbob") == []
    assert "Skipping bbob" in capsys.readouterr().out


@pytest.mark.slow
def test_the_command_prints_savings_and_draws_the_curves(tmp_path, capsys):
    assert command.main(["--worlds", "climb", "--problems", "20", "--plot", str(tmp_path / "curves.png")]) == 0
    row = next(line for line in capsys.readouterr().out.splitlines() if line.startswith("| climb"))
    assert float(row.split("|")[2].split()[0]) > 2
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_a_short_refit_writes_weights_that_the_package_reads(tmp_path):
    path = tmp_path / "weights.json"
    arguments = ["--rounds", "10", "--worlds", "300", "--output", str(path)]
    subprocess.run([sys.executable, "-m", "benchmarks.quality.fit", *arguments], cwd=ROOT, check=True)
    fitted, shipped = read_policy(path), shipped_policy()
    for ours, theirs in zip([*fitted.nodes, *fitted.actions], [*shipped.nodes, *shipped.actions], strict=True):
        assert ours.shape == theirs.shape
        assert np.isfinite(ours).all()
    assert fitted.nodes.option_bias.any()


@pytest.mark.slow
@pytest.mark.needs("model")
def test_the_comparison_runs_on_a_real_model(capsys):
    local_model.main(["--runs", "2", "--calls", "4"])
    assert capsys.readouterr().out.count(" ± ") == 10
