"""The observation model: what is counted in the cache snapshots, and the counts that each page class would give."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgcaliper.interpret.forecast import sweep
from pgcaliper.interpret.forecast.packing import Integers, Pages
from pgcaliper.interpret.forecast.sweep import USAGE_COUNTS, Floats
from pgcaliper.interpret.forecast.transitions import transitions, uncached_pages

INTERVAL_BIN_RATIO = 4
"""Intervals between snapshots are counted together while their lengths are within about this factor."""
ABSENCE_BIN_RATIO = 1.6
"""The same for the time for which a page was not seen."""


class PageCounts(NamedTuple):
    """What happened to the sampled pages in each interval between two snapshots, which is the first axis."""

    turnovers: Floats
    """The length of each interval."""
    mean_cached: float
    stayed: Floats
    """By the usage counts before and after."""
    evicted: Floats
    """By the usage count before."""
    entered: Floats
    """By the first snapshot of the page's absence, and its usage count on entering. Absent from 0 is never seen."""

    @property
    def first_seen(self) -> Floats:
        pages: Floats = self.entered[:, 0].sum(axis=1)
        return pages


def count_pages(snapshots: Sequence[Pages], turnovers: Floats) -> PageCounts:
    intervals = len(snapshots) - 1
    # One row for each page in each snapshot, sorted by page and then by time.
    page = np.concatenate([each.ids for each in snapshots])
    order = np.argsort(page, kind="stable")
    page, usage = page[order], np.concatenate([each.usage_counts for each in snapshots])[order]
    snapshot = np.repeat(np.arange(intervals + 1), [len(each.codes) for each in snapshots])[order]
    absent_from = np.where(np.append(False, page[1:] == page[:-1]), np.roll(snapshot, 1) + 1, 0)
    stayed = (absent_from == snapshot) & (snapshot > 0)
    entered = absent_from < snapshot
    evicted = ~np.roll(stayed, -1) & (snapshot < intervals)

    def table(indices: tuple[Integers, ...], *shape: int) -> Floats:
        cells = np.bincount(np.ravel_multi_index(indices, shape), minlength=np.prod(shape))
        return cells.reshape(shape).astype(float)

    counts = USAGE_COUNTS
    return PageCounts(
        turnovers=turnovers,
        mean_cached=len(page) / len(snapshots),
        stayed=table((snapshot[stayed] - 1, np.roll(usage, 1)[stayed], usage[stayed]), intervals, counts, counts),
        evicted=table((snapshot[evicted], usage[evicted]), intervals, counts),
        entered=table((snapshot[entered] - 1, absent_from[entered], usage[entered]), intervals, intervals, counts),
    )


def observed_and_expected(counts: PageCounts, turnovers_per_revolution: float) -> tuple[Floats, Floats]:
    """The counts as a vector y, and the matrix A whose column k is what a cache full of class k would give."""
    model = transitions(counts.turnovers / turnovers_per_revolution)
    unit = np.median(counts.turnovers)
    interval_bins = _bins(counts.turnovers / unit, INTERVAL_BIN_RATIO)
    members = np.equal.outer(np.unique(interval_bins), interval_bins).astype(float)
    observed = [np.tensordot(members, table, 1).ravel() for table in (counts.stayed, counts.evicted)]
    expected = [
        np.moveaxis(np.tensordot(members, table, 1), 1, -1).reshape(-1, sweep.CLASSES)
        for table in (model.stayed, model.evicted.sum(axis=3))
    ]

    # Each bin holds the pages that entered in similar intervals, after a similar absence or for the first time.
    entered: dict[tuple[int, bool, int], tuple[Floats, Floats]] = {}
    starts = np.append(0, counts.turnovers.cumsum())
    absent = uncached_pages()[:, None, :]
    for interval, interval_bin in enumerate(interval_bins):
        last_seen = np.append(0, starts[:interval])
        absence_bins = _bins((starts[interval + 1] - last_seen) / unit, ABSENCE_BIN_RATIO)
        # Absences shorten along the row, so each bin's are adjacent. The pages never seen have their own.
        firsts = np.union1d(np.flatnonzero(np.diff(absence_bins)) + 1, [0, min(interval, 1)])
        seen = np.add.reduceat(counts.entered[interval, : interval + 1], firsts)
        modelled = np.add.reduceat(absent, firsts, axis=1) @ model.entered[interval]
        for index, first in enumerate(firsts):
            key = interval_bin, first == 0, absence_bins[first]
            seen_so_far, modelled_so_far = entered.get(key, (0, 0))
            entered[key] = seen_so_far + seen[index], modelled_so_far + modelled[:, index].T
        newly_absent = model.evicted[interval].sum(axis=1, keepdims=True)
        absent = np.concatenate([absent @ model.still_uncached[interval], newly_absent], axis=1)
    observed += [seen for seen, _ in entered.values()]
    expected += [modelled for _, modelled in entered.values()]
    return np.concatenate(observed), np.concatenate(expected) * counts.mean_cached


def _bins(lengths: Floats, ratio: float) -> Integers:
    bins: Integers = np.round(np.log(lengths) / np.log(ratio)).astype(np.int64)
    return bins
