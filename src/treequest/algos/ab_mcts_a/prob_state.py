"""AB-MCTS-A's choice of prior."""

from collections.abc import Mapping
from dataclasses import dataclass

from treequest.bayes.conjugate import BetaPrior, GaussianPrior, Prior
from treequest.common import checks

__all__ = ["BetaPrior", "GaussianPrior", "PriorConfig"]

FAMILIES: dict[str, type[Prior]] = {"gaussian": GaussianPrior, "beta": BetaPrior}


@dataclass
class PriorConfig:
    """A family and its prior: a `GaussianPrior`, a `BetaPrior`, a dict of its fields, or None for the default."""

    dist_type: str = "gaussian"
    prior: Prior | Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        self.prior = self.resolve()

    def resolve(self) -> Prior:
        family = FAMILIES[checks.one_of(self.dist_type, "dist_type", FAMILIES)]
        if self.prior is None or isinstance(self.prior, Mapping):
            return family(**(self.prior or {}))
        if not isinstance(self.prior, family):
            raise ValueError(f"dist_type={self.dist_type!r} takes a {family.__name__} or a dict, not {self.prior!r}")
        return self.prior
