"""Means, totals and peaks over an observation's series."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pgcaliper.model.facts import Fact, quantity, unknown
from pgcaliper.model.observation import Observation
from pgcaliper.model.series import Series
from pgcaliper.model.units import Unit, human_duration, listed

SERIES_MISSING = "the observation does not include it"


class Window:
    """Means weigh each sample by its length, and leave out the gaps. What was never seen is None, not zero.

    A series that is not stored in its base unit, such as milliseconds, can be read only by naming the `unit` wanted.
    """

    def __init__(self, observation: Observation) -> None:
        self._series, self._length = observation.series, len(observation.times)
        self.seconds = self.total(Series.SECONDS) or 0
        self.source = f"observed for {human_duration(self.seconds)}"
        if observation.source:
            self.source += f" by {observation.source}, with samples {human_duration(observation.interval)} apart"

    def has(self, *series: Series) -> bool:
        return all(any(value is not None for value in self._series.get(each, ())) for each in series)

    def values(self, series: Series, unit: Unit | None = None) -> list[float]:
        factor = _factor(series, unit)
        return [value * factor for value in self._series.get(series, ()) if value is not None]

    def column(self, series: Series, unit: Unit | None = None) -> NDArray[np.float64]:
        """One value for each sample, and NaN where it has none."""
        column: NDArray[np.float64] = np.array(self._series.get(series) or (None,) * self._length, dtype=float)
        return column * _factor(series, unit)

    def together(self, first: Series, second: Series, unit: Unit | None = None) -> Iterator[tuple[float, float]]:
        """The samples that have both. `unit` is for the first."""
        factor, other_factor = _factor(first, unit), _factor(second, None)
        pairs = zip(self._series.get(first, ()), self._series.get(second, ()), strict=False)
        return ((one * factor, other * other_factor) for one, other in pairs if one is not None and other is not None)

    def total(self, series: Series, unit: Unit | None = None) -> float | None:
        values = self.values(series, unit)
        return sum(values) if values else None

    def mean(self, *summed: Series, unit: Unit | None = None) -> float | None:
        """Of the sum of the series; None unless all of them were seen."""
        if len({series.unit.dimension for series in summed}) > 1:
            raise TypeError(f"{listed(summed)} have different units, and cannot be added")
        means = [self.weighted_mean(series, Series.SECONDS, unit) for series in summed]
        return None if None in means else sum(filter(None, means), 0.0)

    def weighted_mean(self, series: Series, weights: Series, unit: Unit | None = None) -> float | None:
        area = total = 0.0
        for value, weight in self.together(series, weights, unit):
            area += value * weight
            total += weight
        return area / total if total > 0 else None

    def at_peak_of(self, series: Series) -> dict[str, float]:
        """Every series in the last of the samples where this one was highest. Empty if it was never seen."""
        seen = ((value, index) for index, value in enumerate(self._series.get(series, ())) if value is not None)
        if not (peak := max(seen, default=None)):
            return {}
        return {each: value for each, column in self._series.items() if (value := column[peak[1]]) is not None}

    def fact(self, key: str, value: float | None, unit: Unit, why_not: str) -> dict[str, Fact]:
        """`unit` is the one that `value` is in."""
        return {key: unknown(why_not)} if value is None else quantity(key, value, unit, self.source)

    def mean_fact(self, key: str, *summed: Series, why_not: str) -> dict[str, Fact]:
        unit = summed[0].unit
        return self.fact(key, self.mean(*summed, unit=unit), unit, why_not)

    def why_missing(self, reason: str, *needed: Series) -> str:
        """`reason` explains a missing figure only if the series behind it were observed."""
        return reason if self.has(*needed) else SERIES_MISSING


def _factor(series: Series, unit: Unit | None) -> float:
    return series.unit.read_as(1, unit) or 1


def share(part: float | None, whole: float | None) -> float | None:
    return None if part is None or not whole else part / whole
