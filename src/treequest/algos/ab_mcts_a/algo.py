"""AB-MCTS-A, from Inoue et al., "Wider or Deeper?" (NeurIPS 2025)."""

from collections.abc import Mapping
from dataclasses import asdict
from math import sqrt
from typing import Any

from treequest import checks
from treequest.algos.ab_mcts_a.fans import Fan, Fans
from treequest.algos.ab_mcts_a.prob_state import PriorConfig
from treequest.algos.actions import NO_SCORES, STACK, STRATEGIES, THOMPSON, UCB, ActionScores, ucb_action
from treequest.algos.base import Algorithm, Expansion, Metrics, Search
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
        self.reward_average_priors = means = checks.reward_priors(reward_average_priors, 0.0, 1.0)
        self.model_selection_strategy = checks.one_of(model_selection_strategy, "model_selection_strategy", STRATEGIES)
        self._prior = prior = self.prior_config.resolve()
        self._action_prior = prior.with_mean(means) if isinstance(means, float) else prior
        self._action_priors = {a: prior.with_mean(m) for a, m in means.items()} if isinstance(means, dict) else {}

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
        below = search.index(Fans, prior, stack).below
        node, action = ROOT, None
        while True:
            fans = below.get(node, {})
            if stack:
                action = self._stack_action(search, fans, actions)
            fan = fans.get(action)
            if fan is None or not fan.open:
                break
            can_expand = action is None or action in actions
            if can_expand and draw(rng, posterior(*fan.own)) > draw(rng, posterior(*fan.deeper)):
                break
            node = fan.open[fan.arms.largest_draw(prior, rng)]

        if action is not None:
            return node, action
        if len(actions) == 1:
            return node, actions[0]
        if self.model_selection_strategy == UCB:
            return node, ucb_action(search, actions, sqrt(2), {})
        return node, self._thompson_action(search, actions, search.index(ActionScores).moments)

    def _stack_action(self, search: Search[StateT], fans: dict[str | None, Fan], actions: tuple[str, ...]) -> str:
        moments = {
            action: (fan.own[0] + fan.deeper[0], fan.own[1] + fan.deeper[1], fan.own[2] + fan.deeper[2])
            for action, fan in fans.items()
            if action is not None
        }
        # Given answers, and those of an action that was withdrawn, can still be refined by the other actions.
        retired = tuple([action for action in moments if action not in actions and fans[action].open])
        return self._thompson_action(search, actions + retired, moments)

    def _thompson_action(
        self, search: Search[StateT], actions: tuple[str, ...], moments: Mapping[str, tuple[float, float, float]]
    ) -> str:
        rng, draws = search.rng, []
        for action in actions:
            prior = self._action_priors.get(action, self._action_prior)
            draws.append(prior.draw(rng, prior.posterior(*moments.get(action, NO_SCORES))))
        return actions[draws.index(max(draws))]

    @classmethod
    def node_metrics(cls, search: Search[StateT]) -> Metrics:
        settings = search.settings
        prior = PriorConfig(settings["dist_type"], settings["prior"]).resolve()
        index = search.index(Fans, prior, settings["model_selection_strategy"] == STACK)
        metrics: Metrics = {ROOT: {}}
        for node, moments in enumerate(index.subtree):
            belief = prior.describe(prior.posterior(*moments))
            metrics[node] = {
                "scores": int(moments[0]),
                "posterior_mean": belief["mean"],
                "posterior_scale": belief["scale"],
            }
        for node, fans in index.below.items():
            for action, fan in fans.items():
                suffix = "" if action is None else f" ({action})"
                metrics[node][f"gen_mean{suffix}"] = prior.describe(prior.posterior(*fan.own))["mean"]
                metrics[node][f"cont_mean{suffix}"] = prior.describe(prior.posterior(*fan.deeper))["mean"]
        return metrics
