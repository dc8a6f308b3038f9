"""The fit. Each round plays new episodes with the numbers so far, and moves all of them.

The priors move towards their maximum marginal likelihood (empirical Bayes), which takes only the posteriors that the
searches end with. The rule's constants move by an evolution strategy: each episode is played twice with the same luck,
with a random change of them and with its opposite.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.quality.fit import episodes
from treequest.algos.auto_search import features
from treequest.algos.auto_search.model import EFFECTS, Model
from treequest.algos.auto_search.priors import Priors, Rule
from treequest.bayes.regression import Regression

TERMS = features.NAMES + EFFECTS
EPISODES = 100  # in a round
CHANGE = 0.35  # the standard deviation of the random change of a constant
MAX_DIFFERENCE = 1.5  # of two rewards, so that one lucky episode does not steer a round


class Numbers(NamedTuple):
    """The defaults are neutral: no feature says anything, and a call is worth its expected gain over its price."""

    mean: np.ndarray = np.zeros((3, len(features.NAMES)))
    deviations: np.ndarray = np.full((3, len(TERMS)), 0.3)
    rule: np.ndarray = np.array(Rule())

    @classmethod
    def of_tables(cls, tables: dict) -> "Numbers":
        priors = Priors(tables)
        variances = np.hstack([priors.variance, np.transpose([*priors.effect_variances.values()])])
        return cls(priors.mean, variances**0.5, np.array(priors.rule))

    def as_tables(self) -> dict:
        def table(names, rows):
            return dict(zip(names, (np.round(rows, 3) + 0.0).tolist(), strict=True))

        of_features, of_effects = np.hsplit(self.deviations, [len(features.NAMES)])
        return {
            "features": table(features.NAMES, np.vstack([self.mean, of_features]).T),
            "effects": table(EFFECTS, of_effects.T),
            "rule": table(Rule._fields, self.rule),
        }

    def priors(self) -> Priors:
        return Priors(self.as_tables())

    def without(self, names: Sequence[str]) -> "Numbers":
        """With these features and effects left out, and these constants neutral."""
        kept, rule = ~np.isin(TERMS, names), np.where(np.isin(Rule._fields, names), Rule(), self.rule)
        return Numbers(self.mean * kept[: len(features.NAMES)], self.deviations * kept, rule)


class RecordingRegression(Regression):
    """Keeps what it is shown."""

    def __init__(self, priors: Priors) -> None:
        super().__init__(priors.mean, priors.variance)
        self.log = []

    def observe(self, *observation):
        self.log.append(observation)
        return super().observe(*observation)


def log_likelihoods(priors: Priors, log: list) -> np.ndarray:
    """For each outcome, of predicting every observation from those before it."""
    regression, anew, total = Regression(priors.mean, priors.variance), {}, [0.0] * 3
    for outcome, row, effects, value in log:
        effects = [anew.get(old) or anew.setdefault(old, priors.effect(kind)) for old, kind in zip(effects, EFFECTS)]
        total[outcome] += regression.observe(outcome, row, effects, value).log_likelihood
    return np.array(total)


class Statistics(NamedTuple):
    """What one episode says."""

    score: np.ndarray  # the marginal likelihood's gradient by the weights' means
    information: np.ndarray  # minus its second derivative
    by_deviations: np.ndarray  # a noisy gradient of the likelihood
    by_rule: np.ndarray  # a noisy gradient of the reward


def reward(priors: Priors, seed: int) -> float:
    return episodes.play(Model(priors), episodes.episode(seed))


def matters(constant: str, episode: episodes.Episode) -> bool:
    """An episode says nothing of a constant that it does not use, and would only add noise."""
    is_study = len(episode.problems) > 1
    uses = {
        "running_on_problem": is_study and episode.in_flight > 1,
        "running": episode.in_flight > 1,
        "target": is_study and episode.target < np.inf,
        "distance": is_study and episode.target < np.inf,
        "price": episode.is_priced and episode.actions > 1,
        "optimism_by": is_study and episode.actions > 1,
        "action_size": episode.actions > 1,
        "draft": not episode.problems[0].start,
        "behind_start": bool(episode.problems[0].start),
    }
    return next((is_used for word, is_used in uses.items() if constant.startswith(word)), True)


def play_twice(numbers: Numbers, suites: Sequence[str], seed: int) -> Statistics:
    episode, rng, rewards = episodes.episode(seed, suites), np.random.default_rng(seed), []
    change = rng.choice([-1, 1], len(numbers.rule)) * [matters(constant, episode) for constant in Rule._fields]
    for sign in (1, -1):
        priors = numbers._replace(rule=numbers.rule + sign * CHANGE * change).priors()
        model = Model(priors)
        model.regression = posterior = RecordingRegression(priors)
        rewards.append(episodes.play(model, episode))
    by_rule = change * np.clip(rewards[0] - rewards[1], -MAX_DIFFERENCE, MAX_DIFFERENCE)

    change = rng.choice([-1, 1], numbers.deviations.shape)
    more, less = (numbers._replace(deviations=numbers.deviations * np.exp(sign * 0.1 * change)) for sign in (1, -1))
    difference = log_likelihoods(more.priors(), posterior.log) - log_likelihoods(less.priors(), posterior.log)

    precision = _ratio(1.0, priors.variance)
    learnt = priors.variance[..., None] * np.eye(len(features.NAMES)) - posterior.covariance
    information = learnt * precision[:, None] * precision[..., None]
    return Statistics((posterior.mean - priors.mean) * precision, information, change * difference[:, None], by_rule)


def moved(numbers: Numbers, seen: Statistics, step: float) -> Numbers:
    """By a Newton step for the means, and for the rest by how clearly the episodes point one way."""
    information = seen.information.sum(axis=0) + 10 * np.eye(len(features.NAMES))
    newton = np.linalg.solve(information, seen.score.sum(axis=0)[..., None])[..., 0]

    def clearness(gradients):
        return _ratio(gradients.sum(axis=0), np.linalg.norm(gradients, axis=0))

    return Numbers(
        mean=numbers.mean + 3 * step * newton,
        deviations=numbers.deviations * np.exp(step * clearness(seen.by_deviations)),
        rule=numbers.rule + step * clearness(seen.by_rule),
    )


def fit(rounds: Iterable[int], seed: int, suites: Sequence[str], numbers: Numbers = Numbers(), without=(), each: Callable = map) -> Numbers:
    """The mean of the numbers over the later half of the rounds. `each` maps a function over episodes, in order."""
    history = []
    for at in rounds:
        first = (seed * 10_000 + at) * EPISODES
        played = list(each(partial(play_twice, numbers.without(without), suites), range(first, first + EPISODES)))
        seen = Statistics(*map(np.array, zip(*played, strict=True)))
        numbers = moved(numbers, seen, 0.2 / (1 + at / 8) ** 0.5).without(without)
        history.append(numbers)
    return Numbers(*(np.mean(values, axis=0) for values in zip(*history[len(history) // 2 :], strict=True)))


def _ratio(top, bottom):
    return np.divide(top, bottom, out=np.zeros(np.shape(bottom)), where=bottom > 0)
