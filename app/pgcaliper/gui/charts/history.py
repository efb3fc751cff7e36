"""Samples as arrays that a chart can draw from, however long the observation."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from pgcaliper.export.delimited import Cell
from pgcaliper.model.observation import Marker, Observation, Sample
from pgcaliper.model.panels import SUMS
from pgcaliper.model.series import Series

Array = NDArray[np.float64]


class Track:
    """One series. A NaN marks a gap; a series that is sampled seldom simply has fewer points."""

    def __init__(self, times: Array, values: Array) -> None:
        self._points = np.array([times, values])
        self._length = len(times)

    def __bool__(self) -> bool:
        return not np.isnan(self._points[1, : self._length]).all()

    def append(self, time: float, value: float) -> None:
        if self._length == self._points.shape[1]:
            self._points = np.concatenate([self._points, np.empty((2, max(self._length // 2, 64)))], axis=1)
        self._points[:, self._length] = time, value
        self._length += 1

    def at(self, time: float) -> float | None:
        """The last value up to that time."""
        times, values = self._points[:, : self._length]
        index = int(np.searchsorted(times, time, side="right")) - 1
        return None if index < 0 or np.isnan(values[index]) else float(values[index])

    def within(self, start: float, end: float) -> Array:
        """A copy of every time and value in that range, as two rows."""
        points = self._points[:, : self._length]
        return points[:, (points[0] >= start) & (points[0] <= end)]

    def between(self, start: float, end: float, most: int, *, mean: bool = False) -> tuple[Array, Array]:
        """Thinned to about `most` points, each a bucket's peak. Peaks do not add up, so a stack asks for the mean."""
        times, values = self._points[:, : self._length]
        first, last = np.searchsorted(times, [start, end])
        window = slice(max(first - 1, 0), last + 1)
        times, values = times[window], values[window]
        if len(times) <= most:
            return times, values
        buckets = np.arange(0, len(times), len(times) // most + 1)
        if mean:
            return times[buckets], np.add.reduceat(values, buckets) / np.diff(buckets, append=len(values))
        return times[buckets], np.maximum.reduceat(values, buckets)


class History:
    """Tracks are made from a stored observation only when first drawn, so that opening a long one is quick."""

    def __init__(self, earlier: Observation | None = None) -> None:
        self._earlier = earlier
        self._tracks: dict[str, Track] = {}
        self._earlier_times = np.array(earlier.times if earlier else (), dtype=float)
        self.span = (earlier.times[0], earlier.times[-1]) if earlier and earlier.times else None

    @property
    def seconds(self) -> float:
        """The time that the samples cover, without the gaps between them."""
        return float(np.nansum(self.track(Series.SECONDS).within(-np.inf, np.inf)[1]))

    def track(self, name: str) -> Track:
        if name not in self._tracks:
            self._tracks[name] = self._stored(name)
        return self._tracks[name]

    def add(self, sample: Sample) -> None:
        self.span = (self.span[0] if self.span else sample.time, sample.time)
        sums = {
            name: sum(sample.values[part] for part in parts)
            for name, parts in SUMS.items()
            if all(part in sample.values for part in parts)
        }
        for name, value in ((sample.values | sums) or dict.fromkeys(self._tracks, np.nan)).items():
            self.track(name).append(sample.time, value)

    def _stored(self, name: str) -> Track:
        parts = [self._earlier.series.get(part, ()) for part in SUMS.get(name, (name,))] if self._earlier else []
        if not self._earlier or any(len(part) != len(self._earlier_times) for part in parts):
            return Track(np.empty(0), np.empty(0))
        values = np.array(parts, dtype=float).sum(axis=0)
        present = ~np.isnan(values)
        gaps = [marker.time for marker in self._earlier.markers if marker.gap]
        times = np.concatenate([self._earlier_times[present], gaps])
        order = np.argsort(times, kind="stable")
        return Track(times[order], np.concatenate([values[present], np.full(len(gaps), np.nan)])[order])


def sample_rows(columns: Mapping[str, Array], markers: Sequence[Marker]) -> Iterator[Sequence[Cell]]:
    """One row for each sample or event, under the headings. Each column is as `Track.within` gives it."""
    values = [dict(points[:, ~np.isnan(points[1])].T.tolist()) for points in columns.values()]
    events = defaultdict(list)
    for marker in markers:
        events[marker.time].append(marker.text)
    yield "Time", *columns, "Event"
    for moment in sorted(set(events).union(*values)):
        when = datetime.fromtimestamp(moment).astimezone().isoformat(timespec="milliseconds")
        yield when, *(column.get(moment) for column in values), " ".join(events.get(moment, ()))
