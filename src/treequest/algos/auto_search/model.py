"""A Bayesian model of what the next call will bring, shared by all the problems of a study.

It predicts three outcomes: whether an answer will be a gain (beat the best of its lineage), the logarithm of the
gain's size, and whether it will reach the target. Each is a fitted prior, linear in a few features, plus effects
that are learnt during the run.
"""

from collections.abc import Sequence
from math import exp, inf, log, log1p
from operator import mul
from typing import NamedTuple

from treequest.algos.auto_search.evidence import Action, Evidence
from treequest.algos.auto_search.priors import Priors
from treequest.bayes.effects import Effect, observe_event, observe_number

GAIN, SIZE, TARGET, BONUS = range(4)
FAR = 10.0  # in spreads: a target further off than this sets no scale
LEAST_GAIN, MOST_GAIN = 1e-3, 2.0  # in units

NODE_FEATURES = (
    "draft", "edit of the start", "first edit", "later edit", "a start was given", "drafts so far", "children", "depth",
    "lineage's stall", "below its lineage's best", "distance below its lineage's best", "lineage's distance behind",
    "worst score", "same score as its parent", "search's stall", "search's stall, off the lead", "all scores equal",
    "way left to the target", "way left beside other problems",
)  # fmt: skip
ACTION_FEATURES = (
    "action's misses", "action untried here", "action's repeated scores", "action's standing here",
    "action's standing overall", "action's distance behind",
)  # fmt: skip


class Observation(NamedTuple):
    """One answer as the regressions see it. An outcome that it says nothing of is None."""

    features: list[float]
    effects: list[Effect]
    is_gain: bool | None
    log_size: float | None
    reaches_target: bool | None


def dot(weights: Sequence[float], features: Sequence[float]) -> float:
    return float(sum(map(mul, weights, features)))


def learn(priors: Priors, seen: Observation) -> tuple[float, float, float]:
    """Update the effects. Returns the likelihood that each outcome had."""
    features, effects, weights = seen.features, seen.effects, priors.weights
    gain = size = target = 1.0
    if seen.is_gain is not None:
        gain = observe_event(effects, GAIN, dot(weights[GAIN], features), seen.is_gain)
    if seen.log_size is not None:
        size = observe_number(effects, SIZE, dot(weights[SIZE], features), seen.log_size, 1.0)
    if seen.reaches_target is not None:
        target = observe_event(effects, TARGET, dot(weights[TARGET], features), seen.reaches_target)
    return gain, size, target


def unit(evidence: Evidence) -> float:
    """What distances between a problem's scores are measured in, so that their scale does not matter."""
    room, spread = evidence.target - evidence.best, evidence.spread
    if evidence.target == inf or not 0 < room < inf:
        return spread or 1.0
    return spread + min(room, FAR * spread) if spread else room


def distance(high: float, low: float, scale: float) -> float:
    return min((high - low) / scale, MOST_GAIN) if high > low else 0.0


class Model:
    def __init__(self, priors: Priors) -> None:
        self.priors = priors
        self.calls = 0
        self.lowest_price, self.highest_price = inf, 0.0  # of the actions' mean costs
        self._actions: dict[str, Action] = {}
        self._untried = self._new_action("problem_action", "problem_job")  # stands for any, until it is tried
        self._step_effects = [priors.effect("step") for _ in range(3)]
        self._stall_effects = [priors.effect("stall") for _ in range(8)]
        self._miss_effects = [priors.effect("misses") for _ in range(8)]
        self._log_rooms, self._rooms = 0.0, 0  # of the way from each problem's first answer to the target

    def new_problem(self) -> Evidence:
        return Evidence(self.priors.effect)

    def observe(
        self, evidence: Evidence, parent: int, action: str, score: float, cost: float | None, is_open: bool = True
    ) -> Observation:
        """Take in an answer."""
        here, overall = self._count(evidence, parent, action, cost, has_answered=True)
        is_draft = evidence.is_draft(parent)
        features, effects = self.describe_node(evidence, parent, self.describe_problem(evidence))
        action_features, action_effects = self.describe_action(evidence, action, is_draft)
        above, room = evidence.node(parent), evidence.target - score
        bar, is_first = above.lineage.best, not above.lineage.ranking

        usual = evidence.median_draft() if is_draft else above.score
        for job in () if is_first else (here.jobs[is_draft], overall.jobs[is_draft]):
            job.standing += (score > usual) - (score < usual)
        here.jobs[is_draft].repeats += evidence.has_seen(score)
        here.jobs[is_draft].reliability.count(True, evidence.calls)
        overall.jobs[is_draft].reliability.count(True, self.calls)
        here.best, here.misses = max(here.best, score), 0 if score > evidence.best and not is_first else here.misses + 1
        evidence.add(parent, score, is_open)

        is_gain = None if is_first else score > bar
        log_size = log(max(LEAST_GAIN, distance(score, bar, unit(evidence)))) if is_gain else None
        if is_first and evidence.target < inf:
            # With nothing of its own to beat, a first answer is compared with the other problems' first answers.
            is_gain = room < exp(self._log_rooms / self._rooms) * (1 - 1e-9) if self._rooms else None
        if len(evidence.nodes) == 1 and 0 < room < inf:
            self._log_rooms, self._rooms = self._log_rooms + log(room), self._rooms + 1
        seen = Observation(
            features=features + action_features,
            effects=effects + action_effects,
            is_gain=is_gain,
            log_size=log_size,
            reaches_target=room <= 0 if evidence.target < inf else None,
        )
        learn(self.priors, seen)
        return seen

    def observe_failure(self, evidence: Evidence, parent: int, action: str, cost: float | None) -> None:
        here, overall = self._count(evidence, parent, action, cost, has_answered=False)
        is_draft = evidence.is_draft(parent)
        here.jobs[is_draft].reliability.count(False, evidence.calls)
        overall.jobs[is_draft].reliability.count(False, self.calls)

    def describe_problem(self, evidence: Evidence) -> list[float]:
        """The last of `NODE_FEATURES`, which are the same for all of a problem's nodes."""
        room, own, beside_others = evidence.target - evidence.best, 0.0, 0.0
        if 0 < room < inf:
            own = log(max(room / (room + evidence.spread), 0.02))
            if self._rooms:
                beside_others = min(1.0, max(-3.0, log(room) - self._log_rooms / self._rooms))
        return [float(not evidence.spread), own, beside_others]

    def describe_node(self, evidence: Evidence, node: int, problem: list[float]) -> tuple[list[float], list[Effect]]:
        """`NODE_FEATURES`, and the effects that apply to a call on `node` whatever its action."""
        answer, scale, has_start = evidence.node(node), unit(evidence), evidence.has_start
        lineage, depth, stall = answer.lineage, answer.depth, log1p(evidence.stall)
        is_draft = not (depth or has_start)
        below = 0.0 if is_draft else distance(lineage.best, answer.score, scale)
        behind = distance(evidence.best, lineage.best, scale)
        children = log1p(answer.children)
        features = [
            float(is_draft),
            float(has_start and not depth),
            float(depth == 1),
            float(depth > 1),
            float(has_start),
            children if is_draft else 0.0,
            0.0 if is_draft else children,
            log(depth) if depth else 0.0,
            0.0 if is_draft else log1p(lineage.stall),
            float(below > 0),
            log1p(10 * below),
            log1p(3 * behind),
            float(not is_draft and bool(evidence.ranking) and answer.score == evidence.ranking[0][0]),
            float(depth > 1 and answer.score == evidence.node(answer.parent).score),
            stall,
            stall if is_draft or answer.score < evidence.best else 0.0,
            *problem,
        ]
        step = min(depth, 2)
        effects = [lineage.effect, answer.effect, evidence.effect, evidence.step_effects[step]]
        return features, [*effects, self._step_effects[step], self._stall_effects[min(evidence.stall.bit_length(), 7)]]

    def describe_action(self, evidence: Evidence, action: str, is_draft: bool) -> tuple[list[float], list[Effect]]:
        """`ACTION_FEATURES`, and the effects that apply to a call of `action` whatever its node."""
        here, overall = evidence.actions.get(action, self._untried), self._overall(action)
        job, job_overall = here.jobs[is_draft], overall.jobs[is_draft]
        is_untried = not (here.jobs[0].reliability.answers or here.jobs[1].reliability.answers)
        features = [
            log1p(here.misses),
            float(is_untried),
            log1p(job.repeats),
            job.standing / (job.reliability.answers + 3),
            job_overall.standing / (job_overall.reliability.answers + 8),
            0.0 if is_untried else log1p(3 * distance(evidence.best, here.best, unit(evidence))),
        ]
        misses = self._miss_effects[min(here.misses.bit_length(), 7)]
        return features, [here.effect, job.effect, overall.effect, job_overall.effect, misses]

    def log_reliability(self, evidence: Evidence, action: str, is_draft: bool) -> float:
        here, overall = evidence.actions.get(action, self._untried).jobs[is_draft], self._overall(action).jobs[is_draft]
        return here.reliability.log_chance(evidence.calls) + overall.reliability.log_chance(self.calls)

    def price(self, evidence: Evidence, action: str, is_draft: bool) -> float:
        """What a call is expected to cost. An action that was never paid for is hoped to be among the cheapest."""
        usual = self._usual_price(action, is_draft)
        return (
            (min(self.lowest_price, self.highest_price) if usual is None else usual)
            * evidence.relative_cost
            / evidence.priced
        )

    def _usual_price(self, action: str, is_draft: bool) -> float | None:
        jobs = self._overall(action).jobs
        job = jobs[is_draft] if jobs[is_draft].priced else jobs[not is_draft]
        return job.cost / job.priced if job.priced else None

    def _count(
        self, evidence: Evidence, parent: int, action: str, cost: float | None, has_answered: bool
    ) -> tuple[Action, Action]:
        """Count a call, and its cost if that is known. Returns the action's record on this problem, and on all."""
        self.calls, evidence.calls = self.calls + 1, evidence.calls + 1
        evidence.node(parent).reliability.count(has_answered, evidence.calls)
        if action not in evidence.actions:
            evidence.actions[action] = self._new_action("problem_action", "problem_job")
        overall, is_draft = self._overall(action), evidence.is_draft(parent)
        if cost is not None:
            job, usual = overall.jobs[is_draft], self._usual_price(action, is_draft)
            if usual:
                evidence.relative_cost, evidence.priced = (
                    evidence.relative_cost + min(cost / usual, FAR),
                    evidence.priced + 1,
                )
            job.cost, job.priced = job.cost + cost, job.priced + 1
            self.lowest_price, self.highest_price = (
                min(self.lowest_price, job.cost / job.priced),
                max(self.highest_price, job.cost / job.priced),
            )
        return evidence.actions[action], overall

    def _overall(self, action: str) -> Action:
        if action not in self._actions:
            self._actions[action] = self._new_action("action", "job")
        return self._actions[action]

    def _new_action(self, action: str, job: str) -> Action:
        return Action(self.priors.effect(action), self.priors.effect(job), self.priors.effect(job))
