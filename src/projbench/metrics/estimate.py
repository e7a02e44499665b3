"""A score with its 95% interval, and the ways of getting that interval from a sample."""

import math
from dataclasses import dataclass

import numpy as np

_Z = 1.959964


@dataclass(frozen=True)
class Estimate:
    """A score with its 95% interval.

    Attributes
    ----------
    value : float
        NaN if the score is undefined.
    low, high : float
        The interval's bounds, which equal ``value`` when it is exact.
    reason : str
        Why it is undefined, or empty.
    unlabelled : int
        The rows that a label metric left out.
    """

    value: float
    low: float
    high: float
    reason: str = ""
    unlabelled: int = 0

    @classmethod
    def exact(cls, value: float) -> "Estimate":
        """A score with no sampling error."""
        return cls(float(value), float(value), float(value))

    @classmethod
    def undefined(cls, reason: str) -> "Estimate":
        """No score, for this reason."""
        return cls(math.nan, math.nan, math.nan, reason)

    def to_json(self) -> dict[str, float | str | None]:
        """As ``projbench score --json`` prints it."""
        if self.reason:
            return {"value": None, "low": None, "high": None, "reason": self.reason}
        left_out = {"unlabelled": self.unlabelled} if self.unlabelled else {}
        return {"value": self.value, "low": self.low, "high": self.high, **left_out}


def mean_of_rows(values: np.ndarray, population: int) -> Estimate:
    """The mean of a score in [0, 1] over ``population`` rows, from those drawn of them."""
    count, mean = len(values), float(values.mean())
    if count == population:
        return Estimate.exact(mean)
    unseen = 1 - count / population
    deviation = float(values.std(ddof=1))
    if deviation < 1e-12:
        # No sampled row differed, which says only that few rows do: the rule of three.
        share = min(1.0, 3 / count) * unseen
        return Estimate(mean, mean * (1 - share), mean + (1 - mean) * share)
    # A few badly placed rows carry most of the loss, so the interval must lean their way.
    # This inverts Hall's (1992) transformation, which removes the skew of a studentised mean.
    lean = float(np.mean(((values - mean) / deviation) ** 3)) / math.sqrt(count) * unseen
    error = deviation * math.sqrt(unseen / count)

    def bound(quantile: float) -> float:
        if abs(lean) > 1e-6:
            quantile = 3 / lean * (math.cbrt(1 + lean * (quantile - lean / 6)) - 1)
        return min(1.0, max(0.0, mean - quantile * error))

    quantile = _Z + 2.5 / (count - 1)  # Student's t, near enough
    return Estimate(mean, bound(quantile), bound(-quantile))


def corrected_mean(rough: np.ndarray, errors: np.ndarray, population: int) -> Estimate:
    """Two-phase sampling: the mean of many rough scores, plus their mean error on some of them."""
    first, shift = mean_of_rows(rough, population), float(errors.mean())
    margin = _Z * float(errors.std(ddof=1)) * math.sqrt(1 / len(errors) - 1 / population)
    value = first.value + shift
    low = value - math.hypot(first.value - first.low, margin)
    high = value + math.hypot(first.high - first.value, margin)
    value, low, high = (min(1.0, max(0.0, bound)) for bound in (value, low, high))
    return Estimate(value, low, high)


def from_influence(value: float, influence: np.ndarray, lowest: float, highest: float) -> Estimate:
    """A statistic of independent draws, from each draw's first-order effect on it."""
    margin = _Z * float(influence.std()) / math.sqrt(len(influence))
    return Estimate(value, max(lowest, value - margin), min(highest, value + margin))
