"""AB-MCTS-M, from Inoue et al., "Wider or Deeper?" (NeurIPS 2025)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf, sqrt
from typing import Any

import numpy as np

from treequest import checks
from treequest.algos.ab_mcts_m.groups import Group, Groups
from treequest.algos.actions import STACK, STRATEGIES, THOMPSON, UCB, ucb_action
from treequest.algos.base import ANY_SCORE, Algorithm, Expansion, Metrics, Search
from treequest.bayes.mixed import ExactPosterior, MixedPriors, Predictive, PriorPredictive
from treequest.extras import require
from treequest.state import ROOT
from treequest.types import NodeId, StateT

NEW = Group()
MAX_KEPT_FITS = 512


@dataclass(frozen=True)
class ABMCTSMAdvancedConfig:
    """The scales of the model's priors. Without `validate_reward_range`, any finite score is taken."""

    validate_reward_range: bool = True
    prior_mu_alpha_sigma: float = 0.2
    prior_sigma_alpha_sigma: float = 0.2
    prior_sigma_y_sigma: float = 0.3


class ABMCTSM(Algorithm[StateT]):
    """At each node, a mixed model of the children's subtrees draws a next score for each, and for a new child.

    Args:
        enable_pruning: avoid a child whose subtree has `min_subtree_size_for_pruning` scores or more, of which a share
            of `same_score_proportion_threshold` or more are the same to two places.
        reward_average_priors: the expected score of every action, or of some in a dict.
        model_selection_strategy: "multiarm_bandit_thompson", "multiarm_bandit_ucb" or "stack".
        backend: "exact", or "pymc" for MCMC on at most `max_process_workers` processes.
    """

    def __init__(
        self,
        *,
        enable_pruning: bool = True,
        reward_average_priors: float | Mapping[str, float] | None = None,
        model_selection_strategy: str = THOMPSON,
        min_subtree_size_for_pruning: int = 4,
        same_score_proportion_threshold: float = 0.75,
        max_process_workers: int | None = None,
        _advanced_config: ABMCTSMAdvancedConfig | None = None,
        backend: str = "exact",
    ) -> None:
        if not isinstance(_advanced_config, ABMCTSMAdvancedConfig | None):
            raise TypeError(f"_advanced_config must be an ABMCTSMAdvancedConfig, not {_advanced_config!r}")
        config = _advanced_config or ABMCTSMAdvancedConfig()
        self.score_range = (0.0, 1.0) if config.validate_reward_range else ANY_SCORE
        self.enable_pruning = bool(enable_pruning)
        self.reward_average_priors = means = checks.reward_priors(reward_average_priors, *self.score_range)
        self.model_selection_strategy = checks.one_of(model_selection_strategy, "model_selection_strategy", STRATEGIES)
        self.min_subtree_size_for_pruning = checks.whole_number(
            min_subtree_size_for_pruning, "min_subtree_size_for_pruning"
        )
        self.same_score_proportion_threshold = checks.number(
            same_score_proportion_threshold, "same_score_proportion_threshold", 0.0, 1.0
        )
        self.max_process_workers = (
            None if max_process_workers is None else checks.whole_number(max_process_workers, "max_process_workers")
        )
        self.backend = checks.one_of(backend, "backend", ("exact", "pymc"))
        if backend == "pymc":
            require("pymc", "abmcts-m")
        self._action_means = means if isinstance(means, dict) else {}
        self._priors = MixedPriors(
            means if isinstance(means, float) else 0.5,
            checks.number(config.prior_mu_alpha_sigma, "prior_mu_alpha_sigma", positive=True),
            checks.number(config.prior_sigma_alpha_sigma, "prior_sigma_alpha_sigma", positive=True),
            checks.number(config.prior_sigma_y_sigma, "prior_sigma_y_sigma", positive=True),
        )

    def settings(self) -> dict[str, Any]:
        return {
            "enable_pruning": self.enable_pruning,
            "reward_average_priors": self.reward_average_priors,
            "model_selection_strategy": self.model_selection_strategy,
            "min_subtree_size_for_pruning": self.min_subtree_size_for_pruning,
            "same_score_proportion_threshold": self.same_score_proportion_threshold,
            "priors": self._priors._asdict(),
            "backend": self.backend,
        }

    def select(self, search: Search[StateT], actions: tuple[str, ...]) -> Expansion:
        stack = self.model_selection_strategy == STACK
        index = search.index(Groups, stack, self.backend == "pymc")
        node = ROOT
        if stack:
            while (choice := self._stack_choice(search, index, node, actions))[0] != node:
                node = choice[0]
            return choice
        while (child := self._choice(search, index, node)) != node:
            node = child
        if len(actions) == 1:
            return node, actions[0]
        if self.model_selection_strategy == UCB:
            return node, ucb_action(search, actions, sqrt(2), {})
        return node, self._thompson_action(search, index, actions)

    def _choice(self, search: Search[StateT], index: Groups, node: NodeId) -> NodeId:
        """The child to move to, or `node` itself to expand it."""
        groups = index.below.get(None, {}).get(node)
        if not groups:
            return node
        is_open = search.columns.is_open
        allowed = [is_open[child] and not self._is_pruned(group) for child, group in groups.items()]
        if not any(allowed):
            return node
        *draws, new = self._fit(index, node, [*groups.values(), NEW], self._priors).draw(search.rng).tolist()
        # A pruned child is never taken, but its draw still keeps the search from widening here.
        if new > max(draw for draw, child in zip(draws, groups, strict=True) if is_open[child]):
            return node
        return max((draw, child) for draw, child, ok in zip(draws, groups, allowed, strict=True) if ok)[1]

    def _stack_choice(self, search: Search[StateT], index: Groups, node: NodeId, actions: tuple[str, ...]) -> Expansion:
        """The largest draw over one fit per action. An action that is not offered lends its children, not its GEN."""
        is_open = search.columns.is_open
        best, best_draw = (node, actions[0]), -inf
        for action in dict.fromkeys((*actions, *index.of_action)):
            groups = index.below.get(action, {}).get(node, {})
            priors = self._priors._replace(mean=self._action_means.get(action, self._priors.mean))
            *draws, new = self._fit(index, (node, action), [*groups.values(), NEW], priors).draw(search.rng).tolist()
            if new > best_draw and action in actions:
                best, best_draw = (node, action), new
            for draw, (child, group) in zip(draws, groups.items(), strict=True):
                if draw > best_draw and is_open[child] and not self._is_pruned(group):
                    best, best_draw = (child, action), draw
        return best

    def _thompson_action(self, search: Search[StateT], index: Groups, actions: tuple[str, ...]) -> str:
        names = tuple(dict.fromkeys((*actions, *index.of_action)))
        shifts = tuple([self._action_means.get(name, 0.5) - 0.5 for name in names])
        groups = [index.of_action.get(name, NEW) for name in names]
        draws = self._fit(index, (names, shifts), groups, self._priors, shifts).draw(search.rng) + shifts
        return actions[int(draws[: len(actions)].argmax())]

    def _is_pruned(self, group: Group) -> bool:
        return (
            group.size >= self.min_subtree_size_for_pruning
            and group.commonest / group.size >= self.same_score_proportion_threshold
            and self.enable_pruning
        )

    def _fit(
        self, index: Groups, key: object, groups: Sequence[Group], priors: MixedPriors, shifts: Sequence[float] = ()
    ) -> Predictive:
        """The model of `groups`, each lowered by its shift. `key` names them among the fits of one tree."""
        fit = index.fits.get((key, priors))
        if fit is None:
            if not any(group.size for group in groups):
                fit = PriorPredictive(len(groups), priors)
            elif self.backend == "exact":
                fit = _exact_fit(groups, priors, shifts)
            else:
                from treequest.bayes.mixed_pymc import SampledPosterior

                lowered = zip(groups, shifts or [0.0] * len(groups), strict=True)
                scores = [[score - shift for score in group.scores or ()] for group, shift in lowered]
                fit = SampledPosterior(scores, priors, self.max_process_workers)
            if len(index.fits) < MAX_KEPT_FITS:
                index.fits[key, priors] = fit
        return fit

    @classmethod
    def node_metrics(cls, search: Search[StateT]) -> Metrics:
        priors = MixedPriors(**search.settings["priors"])
        metrics: Metrics = {}
        for node, groups in search.index(Groups, False, False).below.get(None, {}).items():
            means, spreads = (values.tolist() for values in _exact_fit([*groups.values(), NEW], priors).moments())
            metrics.setdefault(node, {}).update(gen_mean=means.pop(), gen_sd=spreads.pop())
            for (child, group), mean, spread in zip(groups.items(), means, spreads, strict=True):
                metrics.setdefault(child, {}).update(scores=group.size, predicted_mean=mean, predicted_sd=spread)
        return metrics


def _exact_fit(groups: Sequence[Group], priors: MixedPriors, shifts: Sequence[float] = ()) -> ExactPosterior:
    sizes = np.array([group.size for group in groups], dtype=float)
    means = np.array([group.mean for group in groups])
    return ExactPosterior(sizes, means - shifts if shifts else means, sum([group.scatter for group in groups]), priors)
