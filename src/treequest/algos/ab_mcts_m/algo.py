"""AB-MCTS-M, from Inoue et al., "Wider or Deeper?" (NeurIPS 2025)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf, sqrt
from typing import Any

import numpy as np

from treequest.algos.ab_mcts_m.groups import Group, Groups
from treequest.algos.actions import STACK, STRATEGIES, THOMPSON, UCB, ucb_action
from treequest.algos.base import ANY_SCORE, Algorithm, Expansion, Metrics, Search
from treequest.algos.sums import bounded
from treequest.bayes.mixed import ExactPosterior, MixedPriors, Predictive, PriorPredictive
from treequest.common import checks
from treequest.common.extras import require
from treequest.state import ROOT, Ledger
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
        index = search.index(Groups, stack)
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
            rejected_as = _rejected_as(search.columns, index, self._priors)
            return node, ucb_action(search, actions, sqrt(2), {}, rejected_as or 0.0)
        return node, self._thompson_action(search, index, actions)

    def _choice(self, search: Search[StateT], index: Groups, node: NodeId) -> NodeId:
        """The child to move to, or `node` itself to expand it."""
        columns = search.columns
        groups, is_open = index.children(columns, node), columns.is_open
        allowed = [is_open[group.top] and not self._is_pruned(columns, index, group) for group in groups]
        if not any(allowed):
            return node
        *draws, new = self._fit(columns, index, node, [*groups, NEW], self._priors).draw(search.rng).tolist()
        # A pruned child is never taken, but its draw still keeps the search from widening here.
        if new > max(draw for draw, group in zip(draws, groups, strict=True) if is_open[group.top]):
            return node
        return max((draw, group.top) for draw, group, ok in zip(draws, groups, allowed, strict=True) if ok)[1]

    def _stack_choice(self, search: Search[StateT], index: Groups, node: NodeId, actions: tuple[str, ...]) -> Expansion:
        """The largest draw over one fit per action. An action that is not offered lends its children, not its GEN."""
        columns = search.columns
        best, best_draw = (node, actions[0]), -inf
        for action in dict.fromkeys((*actions, *index.of_action)):
            groups = index.children(columns, node, action)
            priors = self._priors._replace(mean=self._action_means.get(action, self._priors.mean))
            *draws, new = self._fit(columns, index, (node, action), [*groups, NEW], priors).draw(search.rng).tolist()
            if new > best_draw and action in actions:
                best, best_draw = (node, action), new
            for draw, group in zip(draws, groups, strict=True):
                if draw > best_draw and columns.is_open[group.top] and not self._is_pruned(columns, index, group):
                    best, best_draw = (group.top, action), draw
        return best

    def _thompson_action(self, search: Search[StateT], index: Groups, actions: tuple[str, ...]) -> str:
        names = tuple(dict.fromkeys((*actions, *index.of_action)))
        sign = -1 if search.columns.header.minimize else 1
        shifts = tuple([sign * (self._action_means.get(name, 0.5) - 0.5) for name in names])
        groups = [index.of_action.get(name, NEW) for name in names]
        fit = self._fit(search.columns, index, (names, shifts), groups, self._priors, shifts)
        return actions[int((fit.draw(search.rng) + shifts)[: len(actions)].argmax())]

    def _is_pruned(self, columns: Ledger, index: Groups, group: Group) -> bool:
        return (
            group.size >= self.min_subtree_size_for_pruning
            and self.enable_pruning
            and index.commonest(columns, group) / group.size >= self.same_score_proportion_threshold
        )

    def _fit(
        self,
        columns: Ledger,
        index: Groups,
        name: object,
        groups: Sequence[Group],
        priors: MixedPriors,
        shifts: Sequence[float] = (),
    ) -> Predictive:
        """The model of `groups`, each lowered by its shift. `name` tells them from the other fits of one tree."""
        key = name, priors
        fit = index.fits.get(key)
        if fit is None:
            rejected_as, priors = _rejected_as(columns, index, self._priors), _for_rewards(columns, priors)
            if not any(group.size for group in groups):
                fit = PriorPredictive(len(groups), priors)
            elif self.backend == "exact":
                fit = _exact_fit(groups, priors, rejected_as, shifts)
            else:
                from treequest.bayes.mixed_pymc import SampledPosterior

                least = -inf if rejected_as is None else rejected_as
                lowered = zip(groups, shifts or [0.0] * len(groups), strict=True)
                scores = [[bounded(max(least, s)) - shift for s in group.scores(columns)] for group, shift in lowered]
                fit = SampledPosterior(scores, priors, self.max_process_workers)
            if len(index.fits) < MAX_KEPT_FITS:
                index.fits[key] = fit
        return fit

    @classmethod
    def node_metrics(cls, search: Search[StateT]) -> Metrics:
        columns, index, given = search.columns, search.index(Groups, False), MixedPriors(**search.settings["priors"])
        rejected_as, priors = _rejected_as(columns, index, given), _for_rewards(columns, given)
        metrics: Metrics = {}
        for node in range(ROOT, columns.size):
            if groups := index.children(columns, node):
                rewards, spreads = (each.tolist() for each in _exact_fit([*groups, NEW], priors, rejected_as).moments())
                means = list(map(columns.as_reward, rewards))
                metrics.setdefault(node, {}).update(gen_mean=means.pop(), gen_sd=spreads.pop())
                for group, mean, spread in zip(groups, means, spreads, strict=True):
                    metrics[group.top] = {"scores": group.size, "predicted_mean": mean, "predicted_sd": spread}
        return metrics


def _for_rewards(columns: Ledger, priors: MixedPriors) -> MixedPriors:
    """Priors are given in the user's sign, and the model is of scores that are higher when better."""
    return priors._replace(mean=columns.as_reward(priors.mean)) if columns.header.minimize else priors


def _rejected_as(columns: Ledger, index: Groups, priors: MixedPriors) -> float | None:
    """Where scores have no range, a rejected answer counts as a little below the lowest. None if there is none."""
    if not index.rejected:
        return None
    lowest = index.lowest(columns)
    return (_for_rewards(columns, priors).mean if lowest == inf else bounded(lowest)) - priors.noise_sd


def _exact_fit(
    groups: Sequence[Group], priors: MixedPriors, rejected_as: float | None, shifts: Sequence[float] = ()
) -> ExactPosterior:
    sizes = np.array([group.size for group in groups], dtype=float)
    means = np.array([group.mean for group in groups])
    within = sum([group.scatter for group in groups])
    if rejected_as is not None:
        share = np.array([group.rejected for group in groups]) / np.maximum(sizes, 1)
        within += float(sizes * share * (1 - share) @ (rejected_as - means) ** 2)
        means += share * (rejected_as - means)
    return ExactPosterior(sizes, means - shifts if shifts else means, within, priors)
