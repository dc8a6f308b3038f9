"""AB-MCTS-A, from Inoue et al., "Wider or Deeper?" (NeurIPS 2025)."""

from collections.abc import Mapping
from dataclasses import asdict
from math import sqrt
from typing import Any

from treequest.algos.ab_mcts_a.posteriors import Posteriors, Siblings
from treequest.algos.ab_mcts_a.prob_state import PriorConfig
from treequest.algos.actions import STACK, STRATEGIES, THOMPSON, UCB, ActionScores, ucb_action
from treequest.algos.base import Algorithm, Expansion, Metrics, Search
from treequest.algos.sums import Sums, moments
from treequest.bayes.conjugate import Prior
from treequest.common import checks
from treequest.state import ROOT
from treequest.types import StateT


class ABMCTSA(Algorithm[StateT]):
    """At each node, Thompson sampling chooses between a new child (GEN) and going on below (CONT).

    Args:
        dist_type: "gaussian" or "beta".
        reward_average_priors: the expected score of every action, or of some in a dict.
        prior_config: a prior of your own; it overrides `dist_type`.
        model_selection_strategy: "multiarm_bandit_thompson", "multiarm_bandit_ucb" or "stack".
    """

    def __init__(
        self,
        dist_type: str = "gaussian",
        reward_average_priors: float | Mapping[str, float] | None = None,
        prior_config: PriorConfig | None = None,
        model_selection_strategy: str = THOMPSON,
    ) -> None:
        if not isinstance(prior_config, PriorConfig | None):
            raise TypeError(f"prior_config must be a PriorConfig(dist_type, prior), not {prior_config!r}")
        self.prior_config = prior_config or PriorConfig(dist_type)
        self.dist_type = self.prior_config.dist_type
        self.reward_average_priors = checks.reward_priors(reward_average_priors, 0.0, 1.0)
        self.model_selection_strategy = checks.one_of(model_selection_strategy, "model_selection_strategy", STRATEGIES)
        self._prior = self.prior_config.resolve()
        self._action_priors: dict[tuple[str, bool], Prior] = {}  # by action, and whether lower scores are better

    def settings(self) -> dict[str, Any]:
        return {
            "dist_type": self.dist_type,
            "prior": {name: float(value) for name, value in asdict(self._prior).items()},
            "reward_average_priors": self.reward_average_priors,
            "model_selection_strategy": self.model_selection_strategy,
        }

    def select(self, search: Search[StateT], actions: tuple[str, ...]) -> Expansion:
        prior, rng, stack = self._prior, search.rng, self.model_selection_strategy == STACK
        draw, posterior = prior.draw, prior.posterior
        below = search.index(Posteriors, prior, stack).below
        node, action = ROOT, None
        while True:
            by_action = below.get(node, {})
            if stack:
                action = self._stack_action(search, by_action, actions)
            children = by_action.get(action)
            if children is None or not children.open:
                break
            if action is None or action in actions:
                gen = draw(rng, posterior(*moments(children.own)))
                if gen > draw(rng, posterior(*moments(children.deeper))):
                    break
            node = children.open[children.arms.largest_draw(prior, rng)]

        if action is not None:
            return node, action
        if len(actions) == 1:
            return node, actions[0]
        if self.model_selection_strategy == UCB:
            return node, ucb_action(search, actions, sqrt(2), {})
        return node, self._thompson_action(search, actions, search.index(ActionScores).of_action)

    def _stack_action(
        self, search: Search[StateT], by_action: dict[str | None, Siblings], actions: tuple[str, ...]
    ) -> str:
        scores = {action: each.own + each.deeper for action, each in by_action.items() if action is not None}
        # Given answers, and those of an action that was withdrawn, can still be refined by the other actions.
        retired = tuple([action for action in scores if action not in actions and by_action[action].open])
        return self._thompson_action(search, actions + retired, scores)

    def _thompson_action(self, search: Search[StateT], actions: tuple[str, ...], scores: Mapping[str, Sums]) -> str:
        rng, minimize, draws = search.rng, search.columns.header.minimize, []
        for action in actions:
            prior = self._action_priors.get((action, minimize)) or self._action_prior(action, minimize)
            draws.append(prior.draw(rng, prior.posterior(*moments(scores.get(action, 0)))))
        return actions[draws.index(max(draws))]

    def _action_prior(self, action: str, minimize: bool) -> Prior:
        means = self.reward_average_priors
        mean = means.get(action) if isinstance(means, dict) else means
        prior = self._prior if mean is None else self._prior.with_mean(1 - mean if minimize else mean)
        return self._action_priors.setdefault((action, minimize), prior)

    @classmethod
    def node_metrics(cls, search: Search[StateT]) -> Metrics:
        settings, as_score = search.settings, search.columns.as_reward
        prior = PriorConfig(settings["dist_type"], settings["prior"]).resolve()
        index = search.index(Posteriors, prior, settings["model_selection_strategy"] == STACK)

        def belief(sums: Sums) -> dict[str, float]:
            return prior.describe(prior.posterior(*moments(sums)))

        metrics: Metrics = {ROOT: {}}
        for node, sums in enumerate(index.subtree):
            own = belief(sums)
            metrics[node] = {
                "scores": moments(sums)[0],
                "posterior_mean": as_score(own["mean"]),
                "posterior_scale": own["scale"],
            }
        for node, by_action in index.below.items():
            for action, children in by_action.items():
                suffix = "" if action is None else f" ({action})"
                metrics[node][f"gen_mean{suffix}"] = as_score(belief(children.own)["mean"])
                metrics[node][f"cont_mean{suffix}"] = as_score(belief(children.deeper)["mean"])
        return metrics
