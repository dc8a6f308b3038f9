"""The model of `mixed`, fitted by MCMC: the exact posterior's cross-check, and a start for another model."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from treequest.bayes.arrays import Floats
from treequest.bayes.mixed import NOISE_FLOOR, MixedPriors
from treequest.common.extras import require

CHAINS, DRAWS = 4, 1000
MAX_R_HAT, MIN_EFFECTIVE_DRAWS = 1.05, 100


def build_model(groups: Sequence[Sequence[float]], priors: MixedPriors) -> Any:
    """A PyMC model with `mu`, `sigma_alpha`, `sigma_y`, and an `alpha` for each group."""
    pm = require("pymc", "abmcts-m")
    sizes = np.array([len(scores) for scores in groups])
    means = np.array([np.mean(scores) for scores in groups])
    with pm.Model() as model:
        mu = pm.Normal("mu", priors.mean, priors.mean_sd)
        sigma_alpha = pm.HalfNormal("sigma_alpha", priors.group_sd)
        sigma_y = pm.TruncatedNormal("sigma_y", 0.0, priors.noise_sd, lower=NOISE_FLOOR)
        # NUTS meets a funnel in α when either scale is small, so α is moved and scaled to be about standard.
        scale = (1 / sigma_alpha**2 + sizes / sigma_y**2) ** -0.5
        centre = scale**2 * (mu / sigma_alpha**2 + sizes * means / sigma_y**2)
        alpha = pm.Deterministic("alpha", centre + scale * pm.Flat("standard", shape=len(groups)))
        pm.Potential("alpha_prior", pm.logp(pm.Normal.dist(mu, sigma_alpha), alpha) + pm.math.log(scale))
        pm.Normal("scores", alpha[np.repeat(np.arange(len(groups)), sizes)], sigma_y, observed=np.concatenate(groups))
    return model


class SampledPosterior:
    """The posterior given each group's scores. A group with none is a new one."""

    def __init__(self, groups: Sequence[Sequence[float]], priors: MixedPriors, processes: int | None) -> None:
        pm, arviz = require("pymc", "abmcts-m"), require("arviz", "abmcts-m")
        self._is_known = np.array([len(scores) > 0 for scores in groups])
        trace = pm.sample(
            DRAWS,
            model=build_model([scores for scores in groups if scores], priors),
            chains=CHAINS,
            cores=min(CHAINS, processes or os.cpu_count() or 1),
            target_accept=0.9,
            random_seed=0,  # the fit is a function of the scores; a search's randomness enters in `draw`
            progressbar=False,
            compute_convergence_checks=False,
        )
        samples = {name: trace.posterior[name].to_numpy() for name in ("mu", "sigma_alpha", "sigma_y", "alpha")}
        scalars = [samples[name] for name in ("mu", "sigma_alpha", "sigma_y")]
        r_hat = max(float(arviz.rhat(chains)) for chains in scalars)
        effective = min(float(arviz.ess(chains)) for chains in scalars)
        if not (r_hat <= MAX_R_HAT and effective >= MIN_EFFECTIVE_DRAWS):
            warnings.warn(
                f"the MCMC chains did not mix (R-hat {r_hat:.2f}, {effective:.0f} effective draws); "
                'backend="exact" has no such error',
                RuntimeWarning,
                stacklevel=2,
            )
        self._mu, self._sigma_alpha, self._sigma_y = (chains.ravel() for chains in scalars)
        self._alpha = samples["alpha"].reshape(CHAINS * DRAWS, -1)

    def draw(self, rng: np.random.Generator) -> Floats:
        sample = rng.integers(CHAINS * DRAWS, size=len(self._is_known))
        alpha = rng.normal(self._mu[sample], self._sigma_alpha[sample])
        alpha[self._is_known] = self._alpha[sample[self._is_known], np.arange(self._alpha.shape[1])]
        draws: Floats = rng.normal(alpha, self._sigma_y[sample])
        return draws
