"""95% intervals for a figure of one visit, and for its change between two."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgcaliper.measure.statistics import CONFIDENCE, t_quantile
from pgcaliper.model.difference import ChangeInterval

Floats = NDArray[np.float64]

BATCHES = 10
FEWEST_SAMPLES = 5
_HIGHEST_CORRELATION = 0.8
_WIDEST_MARGIN = math.log(1000)


class Measured(NamedTuple):
    value: float
    bounds: tuple[float, float] | None = None
    """None if there were too few samples."""

    def times(self, other: "Measured") -> "Measured":
        """The product, with the errors of the two taken as independent."""
        value = self.value * other.value
        if not (self.bounds and other.bounds):
            return Measured(value)
        below, above = (
            math.hypot((own - self.value) * other.value, (others - other.value) * self.value)
            for own, others in zip(self.bounds, other.bounds, strict=True)
        )
        return Measured(value, (max(value - below, 0), value + above))


def ratio_of_sums(amounts: Floats, per: Floats) -> Measured | None:
    """Over the samples that have both. Successive samples are not independent, so the interval is from batch means."""
    seen = ~np.isnan(amounts + per)
    amounts, per = amounts[seen], per[seen]
    if not per.sum() > 0:
        return None
    value = max(float(amounts.sum() / per.sum()), 0)
    if len(per) < FEWEST_SAMPLES:
        return Measured(value)
    count = min(len(per), BATCHES)
    residuals = np.array([batch.sum() for batch in np.array_split(amounts - value * per, count)])
    error = float(residuals.std(ddof=1) * math.sqrt(count * _variance_inflation(residuals)) / per.sum())
    margin = t_quantile((1 + CONFIDENCE) / 2, count - 1) * error
    # These figures are skewed to the right: a burst that the period missed could only have added to them.
    high = value * math.exp(min(margin / value, _WIDEST_MARGIN)) if value else 0
    return Measured(value, (max(value - margin, 0), high))


def _variance_inflation(residuals: Floats) -> float:
    """For a drift slower than a batch, which leaves neighbouring batches alike. They are taken as AR(1)."""
    if not (squares := float(residuals @ residuals)):
        return 1
    correlation = float(residuals[1:] @ residuals[:-1]) / squares
    # The estimate from a short series is too low by about this much.
    correlation += (1 + 3 * correlation) / len(residuals)
    correlation = min(max(correlation, 0), _HIGHEST_CORRELATION)
    return (1 + correlation) / (1 - correlation)


def change_between(before: Measured, after: Measured, between_visits: float) -> ChangeInterval | None:
    """Combines the two intervals with `between_visits`: how far two visits differ by themselves, as a share."""
    if not (before.bounds and after.bounds):
        return None
    old, (old_low, old_high), new, (new_low, new_high) = before.value, before.bounds, after.value, after.bounds
    if old_low > 0 and new_low > 0:
        allowance = math.log1p(between_visits)
        below = math.hypot(math.log(new / new_low), math.log(old_high / old), allowance)
        above = math.hypot(math.log(new_high / new), math.log(old / old_low), allowance)
        return ChangeInterval(new * math.exp(-below) - old, new * math.exp(above) - old)
    # One of them may be zero, which has no ratio.
    below = math.hypot(new - new_low, old_high - old, between_visits * new)
    above = math.hypot(new_high - new, old - old_low, between_visits * new)
    return ChangeInterval(max(new - old - below, -old), new - old + above)
