"""What each of the shipped numbers is worth, on episodes that the fit has not played."""

import argparse

import numpy as np

from benchmarks.quality import recorded
from benchmarks.quality.fit import episodes, fitting
from benchmarks.quality.fit.fitting import Numbers
from benchmarks.tables import print_heading, print_row
from treequest.algos.auto_search.features import EFFECTS, FEATURES
from treequest.algos.auto_search.priors import OUTCOMES, Priors, Rule

FIRST_SEED = 10**12


def log_likelihood(numbers: Numbers, logs: list[list]) -> float:
    """With the prior means fitted again, so that the other features can stand in for a missing one."""
    for _ in range(2):
        priors = numbers.priors()
        derivatives = zip(*(fitting.replay(priors, log).derivatives() for log in logs), strict=True)
        numbers = numbers._replace(mean=numbers.mean + fitting.newton_step(*map(np.array, derivatives)))
    priors = numbers.priors()
    return sum(fitting.replay(priors, log).log_likelihood.sum() for log in logs)


def print_terms(numbers: Numbers, logs: list[list]) -> None:
    print_heading("outcome", "without", "loss of log likelihood")
    for row, outcome in enumerate(OUTCOMES):
        own = [[observation for observation in log if observation[0] == row] for log in logs]
        whole = log_likelihood(numbers, own)
        for at in np.flatnonzero(numbers.deviations[row]):
            kept = np.ones_like(numbers.deviations)
            kept[row, at] = 0
            fewer = Numbers(numbers.mean * kept[:, : len(FEATURES)], numbers.deviations * kept, numbers.rule)
            print_row(outcome, (FEATURES + EFFECTS)[at], f"{whole - log_likelihood(fewer, own):.0f}")


def print_constants(numbers: Numbers, played: list[tuple[episodes.Episode, float]]) -> None:
    print_heading("neutral", "loss of reward, where it is used", "episodes")
    for constant in Rule._fields:
        neutral = numbers._replace(rule=np.where(np.array(Rule._fields) == constant, Rule(), numbers.rule))
        losses = [
            reward - fitting.play(neutral, episode)[0]
            for episode, reward in played
            if fitting.matters(constant, episode)
        ]
        losses = np.clip(losses, -fitting.MAX_DIFFERENCE, fitting.MAX_DIFFERENCE)
        print_row(constant, f"{losses.mean():.2f} ± {1.96 * losses.std() / len(losses) ** 0.5:.2f}", len(losses))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality.fit.ablations", description=__doc__)
    parser.add_argument("--episodes", type=int, default=500, help="(default: 500)")
    count = parser.parse_args(arguments).episodes
    if count < 30:
        parser.error("--episodes must be at least 30")
    numbers, suites = Numbers.of_priors(Priors.load()), list(recorded.SUITES) if recorded.RUNS.is_dir() else []
    chosen = [episodes.episode(FIRST_SEED + at, suites) for at in range(count)]
    rewards, regressions = zip(*(fitting.play(numbers, episode) for episode in chosen), strict=True)
    print_terms(numbers, [regression.log for regression in regressions])
    print_constants(numbers, list(zip(chosen, rewards, strict=True)))


if __name__ == "__main__":
    main()
