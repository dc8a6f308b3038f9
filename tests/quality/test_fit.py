"""The command that writes AutoSearch's numbers."""

from statistics import fmean

import pytest

from benchmarks.quality import recorded
from benchmarks.quality.fit import __main__ as command
from benchmarks.quality.fit import ablations, episodes, fitting
from benchmarks.quality.fit.fitting import Numbers
from treequest.algos.auto_search.priors import PATH, Priors

SIMULATED = ["--leave-out", *recorded.SOURCES]


@pytest.mark.slow
def test_a_short_fit_beats_the_neutral_values_on_new_episodes(tmp_path):
    command.main([*SIMULATED, "--rounds", "8", "--jobs", "2", "--output", str(tmp_path / "priors.json")])
    fitted, neutral = Numbers.of_priors(Priors.load(tmp_path / "priors.json")), Numbers()
    rewards, likelihoods = [], []
    for episode in map(episodes.episode, range(10**9, 10**9 + 150)):
        (reward, _), (neutral_reward, seen) = fitting.play(fitted, episode), fitting.play(neutral, episode)
        rewards.append(min(2, max(-2, reward - neutral_reward)))
        likelihoods.append((fitting.replay(fitted.priors(), seen.log).log_likelihood - seen.log_likelihood).sum())
    assert fmean(rewards) > 0.1
    assert fmean(likelihoods) > 1


@pytest.mark.slow
def test_a_fit_depends_on_its_seed_and_not_on_its_jobs(tmp_path, monkeypatch):
    def written(*arguments):
        command.main([*SIMULATED, "--rounds", "2", "--output", str(tmp_path / "priors.json"), *arguments])
        return (tmp_path / "priors.json").read_text(encoding="utf-8")

    monkeypatch.setattr(fitting, "EPISODES", 10)
    assert written("--jobs", "1") == written("--jobs", "2") != written("--seed", "1")


@pytest.mark.parametrize("path", [PATH, *map(recorded.left_out_priors, recorded.SOURCES)], ids=lambda path: path.stem)
def test_committed_priors_are_as_the_fit_writes_them(path):
    tables = Numbers.of_priors(Priors.load(path)).as_tables()
    assert command.as_text(tables) == path.read_text(encoding="utf-8")
    assert [list(table) for table in tables.values()] == [list(table) for table in Numbers().as_tables().values()]


def test_a_source_that_is_left_out_takes_all_its_suites_with_it(monkeypatch, tmp_path):
    given = []
    monkeypatch.setattr(recorded, "RUNS", tmp_path)
    monkeypatch.setattr(command, "fit", lambda rounds, seed, suites, each: given.append(suites) or Numbers())
    command.main(["--leave-out", "verilog", "--output", str(tmp_path / "priors.json")])
    assert given == [["speedups", "contests"]]


def test_without_the_recorded_runs_the_fit_says_how_to_go_on(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(recorded, "RUNS", tmp_path / "absent")
    with pytest.raises(SystemExit):
        command.main([])
    assert "--leave-out verilog speedups contests" in capsys.readouterr().err


@pytest.mark.slow
def test_the_ablations_miss_the_number_of_drafts(capsys):
    ablations.main(["--episodes", "40"])
    (row,) = (line for line in capsys.readouterr().out.splitlines() if line.startswith("| gain | drafts so far |"))
    assert float(row.split("|")[3]) > 0
