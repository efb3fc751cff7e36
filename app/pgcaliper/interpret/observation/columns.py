"""Collects samples into columns, cheaply enough to run for days."""

import math
from array import array
from itertools import repeat

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from pgcaliper.model.observation import Marker, Observation, Sample

_MOST_WAITING = 4000
"""Samples wait as rows of numbers, and are then filed together, which is far quicker than one by one."""


class Columns:
    def __init__(self, earlier: Observation) -> None:
        self._outline = replace(earlier, times=(), series={}, markers=(), activity=())
        self._times = list(earlier.times)
        self._series = {name: list(values) for name, values in earlier.series.items()}
        self._filed = len(self._times)
        self._waiting = array("d")
        self._corrections: list[tuple[int, int, dict[str, float]]] = []
        self.markers = list(earlier.markers)

    def __len__(self) -> int:
        return len(self._times)

    def add(self, time: float, values: dict[str, float]) -> Sample:
        if self._times:
            # Time on the axis never runs backwards, whatever the reader's clock does.
            time = max(time, self._times[-1] + 0.001)
        if new := values.keys() - self._series.keys():
            self._file_waiting()
            self._series |= {name: [None] * self._filed for name in new}
        sample = Sample(round(time, 3), values)
        self._times.append(sample.time)
        self._waiting.fromlist([*map(values.get, self._series, repeat(math.nan))])
        if len(self._times) - self._filed >= _MOST_WAITING:
            self._file_waiting()
        return sample

    def fill_since(self, first: int, values: dict[str, float]) -> None:
        """Gives the samples from this index on these values, which the last of them already has."""
        self._corrections.append((first, len(self._times), values))

    def mark(self, marker: Marker) -> Marker:
        if marker.gap and self._times:
            marker = replace(marker, time=max(marker.time, self._times[-1]))
        self.markers.append(marker)
        return marker

    def observation(self) -> Observation:
        self._file_waiting()
        return replace(
            self._outline,
            times=tuple(self._times),
            series={name: tuple(self._series[name]) for name in sorted(self._series)},
            markers=tuple(sorted(self.markers, key=lambda marker: marker.time)),
        )

    def _file_waiting(self) -> None:
        rows = np.array(self._waiting).reshape(len(self._times) - self._filed, len(self._series))
        for series, column in zip(self._series.values(), rows.T, strict=True):
            series += rounded(column)
        for first, end, values in self._corrections:
            for name, value in values.items():
                self._series[name][first:end] = [round(value, 3)] * (end - first)
        self._filed, self._waiting, self._corrections = len(self._times), array("d"), []


def rounded(exact: NDArray[np.float64]) -> list[float | None]:
    """Short in a file, yet a millisecond of reading in each second does not become zero.

    Most levels repeat, so equal values share one object.
    """
    # Past this size no digit is left to drop, and scaling would lose some.
    with np.errstate(over="ignore"):
        shortened = np.select([abs(exact) < 1, abs(exact) < 1e12], [exact.round(6), exact.round(3)], exact)
    distinct, places = np.unique(shortened, return_inverse=True)
    shared = distinct.astype(object)
    shared[np.isnan(distinct)] = None
    return list(shared[places])
