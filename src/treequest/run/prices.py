"""What the calls of one kind have cost, and what that says of one that has not reported."""

from dataclasses import dataclass


@dataclass(slots=True)
class Price:
    """Sums over the finished calls. A call may be for several samples, and costs are for one."""

    samples: int = 0
    _cost: float = 0.0
    _cost_squares: float = 0.0
    _seconds: float = 0.0
    _second_squares: float = 0.0
    _products: float = 0.0

    def add(self, cost: float, seconds: float, samples: int = 1) -> None:
        self.samples += samples
        self._cost += cost
        self._cost_squares += cost * cost / samples
        self._seconds += samples * seconds
        self._second_squares += samples * seconds * seconds
        self._products += cost * seconds

    @property
    def cost(self) -> float:
        """The mean cost of a call that is under way. Expensive calls take longer, so they weigh more."""
        return self._cost_squares / self._cost if self._cost else 0.0

    @property
    def seconds(self) -> float:
        return self._seconds / self.samples

    @property
    def per_second(self) -> float:
        """How much more a call has cost for each further second that it ran. A flat price has 0."""
        variance = self._second_squares - self._seconds * self.seconds
        covariance = self._products - self._cost * self.seconds
        if min(variance - 1e-9 * self._second_squares, covariance - 1e-9 * self._products) <= 0:
            return 0.0
        return min(covariance / variance, self._cost / self._seconds)

    def after(self, seconds: float) -> float:
        """The cost of a call that ran for so long."""
        return max(self.cost, self._cost / self.samples + self.per_second * (seconds - self.seconds))
