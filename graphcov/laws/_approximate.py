"""Where no exact law is known: simulated values, and the χ² limit."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from graphcov._arrays import Array


@dataclass(frozen=True, eq=False)
class Simulated:
    """The law that gives equal weight to each of some sorted values of Y."""

    values: Array

    @property
    def is_zero(self) -> bool:
        return bool(self.values[-1] < 1e-14)

    def mean(self) -> float:
        return float(self.values.mean())

    def mean_gamma(self) -> float:
        return float(np.exp(-self.values).mean())

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return rng.choice(self.values, count)

    def evaluate(self, y: Array) -> Array:
        count = len(self.values)
        below = np.searchsorted(self.values, y)
        # The density is the share of values in a window, here the nearest few per cent.
        reach = int(count**0.7) // 2 + 1
        low, high = np.maximum(below - reach, 0), np.minimum(below + reach, count - 1)
        width = self.values[high] - self.values[low]
        inside = (below > 0) & (below < count) & (width > 0)
        density = np.divide(high - low, width, out=np.zeros(len(y)), where=inside)
        return np.array([below, count - below, density]) / count


@dataclass(frozen=True, eq=False)
class ChiSquared:
    """Y = χ²(df) / weight, where the deviance is weight × Y."""

    df: int
    weight: float

    @property
    def is_zero(self) -> bool:
        return self.df == 0

    def mean(self) -> float:
        return self.df / self.weight

    def mean_gamma(self) -> float:
        return float(np.exp(-self.df / 2 * np.log1p(2 / self.weight)))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return rng.gamma(self.df / 2, 2 / self.weight, count)

    def evaluate(self, y: Array) -> Array:
        a, x = self.df / 2, y * self.weight / 2
        density = np.exp(a * np.log(x) - x - special.gammaln(a)) / y
        return np.array([special.gammainc(a, x), special.gammaincc(a, x), density])
