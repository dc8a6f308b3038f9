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
from treequest.algos.auto_search.features import EFFECTS, FEATURES
from treequest.algos.auto_search.model import Model
from treequest.algos.auto_search.priors import OUTCOMES, Priors, Rule
from treequest.bayes.regression import Regression

EPISODES = 100  # in a round
MAX_DIFFERENCE = 2.0  # of two rewards, so that one lucky episode does not steer a round

# The features and effects that each outcome is predicted from.
TERMS = {
    "gain": [*(name for name in FEATURES if name != "children"), "lineage", *EFFECTS[2::2]],
    "size": [
        *("answers", "distance to the target", "draft", "edit", "depth", "gap"),
        *("lineage", "action in a role"),
    ],
    "target": [
        *("answers", "distance to the target", "draft", "edit", "edits of this score", "action untried", "action's misses"),
        *("depth on a problem", "action on a problem", "action"),
    ],
}
# How far each constant is changed to see what it does. Some act on a wider scale than the rest.
WIDE = ("behind", "behind_start", "behind_by_stagnation", "reach_by_stagnation", "target_bonus", "target_by_ease", "optimism", "running_on_problem")
CHANGES = np.where(np.isin(Rule._fields, WIDE), 0.7, 0.35)


class Numbers(NamedTuple):
    """The defaults are neutral: no feature says anything, and a call is worth its expected gain over its price."""

    mean: np.ndarray = np.zeros((len(OUTCOMES), len(FEATURES)))
    deviations: np.ndarray = 0.3 * np.array([np.isin(FEATURES + EFFECTS, TERMS[outcome]) for outcome in OUTCOMES])
    rule: np.ndarray = np.array(Rule())

    @classmethod
    def of_priors(cls, priors: Priors) -> "Numbers":
        variances = np.hstack([priors.variance, np.transpose([priors.effect(kind).variance for kind in EFFECTS])])
        return cls(priors.mean, variances**0.5, np.array(priors.rule))

    def as_tables(self) -> dict:
        mean, deviations, rule = ((np.round(values, 3) + 0.0).tolist() for values in self)
        tables = {
            outcome: {
                name: [mean[row][at], deviations[row][at]] if name in FEATURES else deviations[row][at]
                for at, name in enumerate(FEATURES + EFFECTS)
                if self.deviations[row, at]
            }
            for row, outcome in enumerate(OUTCOMES)
        }
        return tables | {"rule": dict(zip(Rule._fields, rule, strict=True))}

    def priors(self) -> Priors:
        return Priors(self.as_tables())

    def without(self, names: Sequence[str]) -> "Numbers":
        """With these features and effects left out, and these constants neutral."""
        kept, rule = ~np.isin(FEATURES + EFFECTS, names), np.where(np.isin(Rule._fields, names), Rule(), self.rule)
        return Numbers(self.mean * kept[: len(FEATURES)], self.deviations * kept, rule)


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
        "misses": episode.actions > 1 or is_study,
        "draft": not episode.problems[0].start,
        "behind_start": bool(episode.problems[0].start),
    }
    return next((is_used for word, is_used in uses.items() if constant.startswith(word)), True)


def play_twice(numbers: Numbers, suites: Sequence[str], seed: int) -> Statistics:
    episode, rng, rewards = episodes.episode(seed, suites), np.random.default_rng(seed), []
    change = rng.choice([-1, 1], len(numbers.rule)) * [matters(constant, episode) for constant in Rule._fields]
    for sign in (1, -1):
        priors = numbers._replace(rule=numbers.rule + sign * CHANGES * change).priors()
        model = Model(priors)
        model.regression = posterior = RecordingRegression(priors)
        rewards.append(episodes.play(model, episode))
    by_rule = change * np.clip(rewards[0] - rewards[1], -MAX_DIFFERENCE, MAX_DIFFERENCE)

    change = rng.choice([-1, 1], numbers.deviations.shape)
    more, less = (numbers._replace(deviations=numbers.deviations * np.exp(sign * 0.1 * change)) for sign in (1, -1))
    difference = log_likelihoods(more.priors(), posterior.log) - log_likelihoods(less.priors(), posterior.log)

    precision = _ratio(1.0, priors.variance)
    learnt = priors.variance[..., None] * np.eye(len(FEATURES)) - posterior.covariance
    information = learnt * precision[:, None] * precision[..., None]
    return Statistics((posterior.mean - priors.mean) * precision, information, change * difference[:, None], by_rule)


def moved(numbers: Numbers, seen: Statistics, step: float) -> Numbers:
    """By a Newton step for the means, and for the rest by how clearly the episodes point one way."""
    information = seen.information.sum(axis=0) + 10 * np.eye(len(FEATURES))
    newton = np.linalg.solve(information, seen.score.sum(axis=0)[..., None])[..., 0]

    def clearness(gradients):
        return _ratio(gradients.sum(axis=0), np.linalg.norm(gradients, axis=0))

    return Numbers(
        mean=numbers.mean + 3 * step * newton,
        deviations=numbers.deviations * np.exp(step * clearness(seen.by_deviations)),
        rule=numbers.rule + 2.5 * step * CHANGES * clearness(seen.by_rule),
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
