"""The fit. Each round plays new episodes with the numbers so far, and then moves all of them a little.

The priors move towards the maximum likelihood of the round's logs. The rule's constants move by an evolution strategy:
each episode is played twice with the same luck, with a random change of the constants and with its opposite.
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
SHRINKAGE = 0.05  # towards the neutral rule, so that a constant which the episodes say little of does not wander
MAX_DIFFERENCE = 2.0  # of two rewards, so that one lucky episode does not steer a round

# The features and effects that each outcome is predicted from.
USED = {
    "gain": [
        *(name for name in FEATURES if name not in ("children", "action's misses")),
        *("lineage", "action on a problem", "action in a role"),
    ],
    "size": ["answers", "distance to the target", "draft", "edit", "depth", "gap", "lineage", "action in a role"],
    "target": [
        *("answers", "distance to the target", "draft", "edit", "edits of this score"),
        *("action untried", "action's misses", "depth on a problem", "action on a problem", "action"),
    ],
}
# How far each constant is changed to see what it does. Some act on a wider scale than the rest.
WIDE = ("draft_fade", "behind", "target_bonus", "target_by_ease", "running_on_problem")
CHANGES = np.where(np.isin(Rule._fields, WIDE), 0.7, 0.35)


class Numbers(NamedTuple):
    """The defaults are neutral: no feature says anything, and a call is worth its expected gain over its price."""

    mean: np.ndarray = np.zeros((len(OUTCOMES), len(FEATURES)))
    deviations: np.ndarray = 0.3 * np.array([np.isin(FEATURES + EFFECTS, USED[outcome]) for outcome in OUTCOMES])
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


class RecordingRegression(Regression):
    """Keeps what it is shown, and the likelihood that it gave to each outcome."""

    def __init__(self, priors: Priors) -> None:
        super().__init__(priors.mean, priors.variance)
        self.priors, self.log, self.log_likelihood = priors, [], np.zeros(len(OUTCOMES))

    def observe(self, *observation):
        self.log.append(observation)
        update = super().observe(*observation)
        self.log_likelihood[update.outcome] += update.log_likelihood
        return update

    def derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """The marginal likelihood's gradient by the prior means, and minus its Hessian. The posterior gives both."""
        precision = _ratio(1.0, self.priors.variance)
        learnt = self.priors.variance[..., None] * np.eye(len(FEATURES)) - self.covariance
        return (self.mean - self.priors.mean) * precision, learnt * precision[:, None] * precision[..., None]


def play(numbers: Numbers, episode: episodes.Episode) -> tuple[float, RecordingRegression]:
    """The reward, and what the search learnt."""
    model = Model(numbers.priors())
    model.regression = RecordingRegression(model.priors)
    return episodes.play(model, episode), model.regression


def replay(priors: Priors, log: list) -> RecordingRegression:
    """Learn a search's observations again, from other priors."""
    regression, anew = RecordingRegression(priors), {}
    for outcome, row, effects, value in log:
        kinds = zip(effects, EFFECTS, strict=True)
        effects = [anew.get(old) or anew.setdefault(old, priors.effect(kind)) for old, kind in kinds]
        regression.observe(outcome, row, effects, value)
    return regression


def newton_step(gradients: np.ndarray, hessians: np.ndarray) -> np.ndarray:
    """For the prior means, from each episode's derivatives. A ridge holds those that the episodes say little of."""
    return np.linalg.solve(hessians.sum(axis=0) + 10 * np.eye(len(FEATURES)), gradients.sum(axis=0)[..., None])[..., 0]


def matters(constant: str, episode: episodes.Episode) -> bool:
    """An episode says nothing of a constant that it does not use, and would only add noise."""
    is_study = len(episode.problems) > 1
    uses = {
        "running_on_problem": is_study and episode.in_flight > 1,
        "target": is_study and episode.target < np.inf,
        "distance": is_study and episode.target < np.inf,
        "misses": episode.actions > 1 or is_study,
        "optimism": is_study and episode.call_price is None,
        "draft": not episode.problems[0].start,
    }
    return next((is_used for word, is_used in uses.items() if constant.startswith(word)), True)


def gradients(numbers: Numbers, suites: Sequence[str], seed: int) -> tuple[np.ndarray, ...]:
    """What one episode says: the derivatives for the means, and noisy gradients for the deviations and the rule."""
    episode, rng = episodes.episode(seed, suites), np.random.default_rng(seed)
    change = rng.choice([-1, 1], len(numbers.rule)) * [matters(constant, episode) for constant in Rule._fields]
    (reward, _), (opposite, seen) = (
        play(numbers._replace(rule=numbers.rule + sign * CHANGES * change), episode) for sign in (1, -1)
    )
    by_rule = change * np.clip(reward - opposite, -MAX_DIFFERENCE, MAX_DIFFERENCE)

    # The effects' posteriors are too rough to give a gradient, so their deviations are changed at random too.
    change = rng.choice([-1, 1], numbers.deviations.shape) * np.isin(FEATURES + EFFECTS, EFFECTS)
    more, less = (
        replay(numbers._replace(deviations=numbers.deviations * np.exp(sign * 0.1 * change)).priors(), seen.log)
        for sign in (1, -1)
    )
    by_deviations = change * (more.log_likelihood - less.log_likelihood)[:, None]
    gradient, hessian = seen.derivatives()
    by_deviations[:, : len(FEATURES)] = seen.priors.variance * (gradient**2 - np.einsum("oii->oi", hessian))
    return gradient, hessian, by_deviations, by_rule


def fit(rounds: Iterable[int], seed: int, suites: Sequence[str], each: Callable = map) -> Numbers:
    """The mean of the numbers over the later half of the rounds. `each` maps a function over episodes, in order."""
    numbers, history = Numbers(), []
    for at in rounds:
        first, step = (seed * 10_000 + at) * EPISODES, 0.2 / (1 + at / 8) ** 0.5
        played = each(partial(gradients, numbers, suites), range(first, first + EPISODES))
        *by_means, by_deviations, by_rule = map(np.array, zip(*played, strict=True))
        numbers = Numbers(
            mean=numbers.mean + 3 * step * newton_step(*by_means),
            deviations=numbers.deviations * np.exp(0.6 * step * _z_score(by_deviations)),
            rule=numbers.rule + 1.5 * step * (CHANGES * _z_score(by_rule) - SHRINKAGE * (numbers.rule - Rule())),
        )
        history.append(numbers)
    return Numbers(*(np.mean(values, axis=0) for values in zip(*history[len(history) // 2 :], strict=True)))


def _z_score(gradients: np.ndarray) -> np.ndarray:
    """How clearly the episodes point one way."""
    return _ratio(gradients.sum(axis=0), np.linalg.norm(gradients, axis=0))


def _ratio(top, bottom):
    return np.divide(top, bottom, out=np.zeros(np.shape(bottom)), where=bottom > 0)
