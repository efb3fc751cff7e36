"""Chooses the snapshots that are fitted, so that the fit takes the same time however long the observation."""

from collections.abc import Sequence

import numpy as np

from pgcaliper.interpret.forecast.packing import Pages, unpack
from pgcaliper.interpret.forecast.sweep import Floats
from pgcaliper.model.pages import PageSample

MAX_PAIRS = 50
MAX_PAGES = 1_200_000
"""In all the chosen snapshots together."""
MIN_EVICTIONS_APART = 20
"""Of sampled pages. The server's count of allocations lags, so it cannot time a shorter interval."""


def spaced_snapshots(samples: Sequence[PageSample]) -> tuple[list[Pages], Floats]:
    """Snapshots spread over all the evictions, and the turnovers from each to the next.

    Each comes with the one that followed it. Where the others lie far apart, only such close pairs show short bursts.
    """
    buffers, one_in = samples[-1].buffers, samples[-1].one_in
    chosen = _spread(samples, min(MAX_PAIRS, max(MAX_PAGES * one_in // buffers // 2, 2)))
    moments: list[tuple[float, bytes]] = []
    for index in chosen:
        moments += [(samples[index].allocated, samples[index].pages), *_next_snapshot(samples, index)]
    apart = moments[:1]
    for allocated, pages in moments[1:]:
        if allocated - apart[-1][0] >= MIN_EVICTIONS_APART * one_in:
            apart.append((allocated, pages))
    return [unpack(pages) for _, pages in apart], np.diff([allocated for allocated, _ in apart]) / buffers


def _spread(samples: Sequence[PageSample], count: int) -> list[int]:
    """Drops the sample whose neighbours are closest until so many are left. Each visit keeps its first and last."""
    allocated, kept = np.array([sample.allocated for sample in samples]), np.arange(len(samples))
    while len(kept) > count:
        kept = np.delete(kept, 1 + np.argmin(allocated[kept[2:]] - allocated[kept[:-2]]))
    return list(kept)


def _next_snapshot(samples: Sequence[PageSample], index: int) -> list[tuple[float, bytes]]:
    """With its count of allocations. A repeated snapshot has none of its own, so that is interpolated in time."""
    if index + 1 == len(samples):
        return []
    sample, following = samples[index : index + 2]
    seconds = following.time - sample.time
    if sample.again and 0 < sample.again_after < seconds:
        return [
            (sample.allocated + (following.allocated - sample.allocated) * sample.again_after / seconds, sample.again)
        ]
    return [(following.allocated, following.pages)]
