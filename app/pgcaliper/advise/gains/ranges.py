"""Uncertain inputs, and the range of a result that depends on several."""

import math
from collections.abc import Callable
from typing import NamedTuple

from pgcaliper.model.effects import Estimate, Quantity


class Uncertain(NamedTuple):
    """A value with its range."""

    low: float
    likely: float
    high: float

    def as_factor(self, quantity: Quantity) -> Estimate:
        """Rounded to whole per cent, and outwards at the ends."""
        low, high = math.floor(round(100 * self.low, 6)) / 100, math.ceil(round(100 * self.high, 6)) / 100
        return Estimate(quantity, round(self.likely, 2), low, high)

    def as_factor_left(self, quantity: Quantity) -> Estimate:
        """What remains of today's figure if this share of it is saved."""
        return Uncertain(1 - self.high, 1 - self.likely, 1 - self.low).as_factor(quantity)


def propagated(formula: Callable[..., float], *inputs: Uncertain) -> Uncertain:
    """The range of a positive result. Each input is moved to its ends in turn, and the errors add in quadrature.

    The inputs are independent, so all of them at their worst together would overstate the range.
    """
    likely = [each.likely for each in inputs]
    centre, below, above = formula(*likely), [], []
    for place, each in enumerate(inputs):
        ends = (formula(*likely[:place], end, *likely[place + 1 :]) for end in (each.low, each.high))
        errors = [0, *(math.log(result / centre) for result in ends)]
        below.append(min(errors))
        above.append(max(errors))
    return Uncertain(centre / math.exp(math.hypot(*below)), centre, centre * math.exp(math.hypot(*above)))
