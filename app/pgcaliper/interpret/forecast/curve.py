"""The miss-ratio curve of a full cache, with its uncertainty band and its measured range."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pgcaliper.interpret.forecast import mixture
from pgcaliper.interpret.forecast.counts import PageCounts, count_pages
from pgcaliper.interpret.forecast.spacing import spaced_snapshots
from pgcaliper.interpret.forecast.sweep import STEADY, Floats
from pgcaliper.model.pages import PageSample

MIN_SNAPSHOTS = 3
MIN_EVICTIONS = 100
"""Of sampled pages."""
MIN_TURNOVERS_TO_EXTEND = 0.08
"""From here, the pages that return have measured the curve for one cache's size past the pages seen."""
SATURATED_NEW_SHARE = 0.03
"""When no more of the pages that enter the cache are new, the snapshots have seen the whole working set."""
MOVING_CORRECTION = 0.5
"""The sweep gains less from a hot set that moves than from the mixture of bursts and steady pages that imitates it."""
MOVING_TURNOVERS = (1, 3)
"""The correction starts at the first, and is complete from the second. Before that, bursts cannot be told apart."""
STALE_SIZE_FACTOR = 1.1
"""If the pages seen exceed the working set by more than this, files come and go, and its size bounds nothing."""

BAND_QUANTILES = (0.05, 0.95)
BAND_BASE = 0.012
BAND_BASE_DOUBLINGS = 0.25
"""The base margin is zero at the current size, and complete this far from it."""
BAND_PER_DOUBLING = 0.012
BAND_MAX_DOUBLINGS = 2
BAND_SHARE_OF_GAIN = 0.04
SMALLER_CACHE_EXPONENT = 0.25
SMALLER_CACHE_EXPONENT_SHORT = 0.375
SHORT_TURNOVERS = 2
"""With fewer, the second exponent applies."""
UNSEEN_MARGIN = 0.15
"""As a share of the gain past the pages seen."""


@dataclass(frozen=True)
class MissRatioCurve:
    """Both sizes and misses are relative to the current ones."""

    factors: Floats
    likely: Floats
    low: Floats
    high: Floats
    seen: float
    """The distinct pages in the snapshots, in caches."""
    measured_up_to: float

    def at(self, factors: Floats) -> tuple[Floats, Floats, Floats]:
        likely, low, high = (np.interp(factors, self.factors, edge) for edge in (self.likely, self.low, self.high))
        return likely, low, high

    def within(self, working_set: float, floor: float) -> "MissRatioCurve":
        """A cache that holds the working set misses only the `floor`, which is the share of newly extended pages.

        Past the pages seen, the estimate falls at least in a straight line to there. The band's upper edge may bulge.
        """
        if working_set <= 1 or self.seen > working_set * STALE_SIZE_FACTOR:
            return self

        def bounded(edge: Floats, start: float, power: int) -> Floats:
            start = min(start, working_set)
            progress = np.clip((self.factors - start) / max(working_set - start, 1e-9), 0, 1)
            progress[self.factors >= working_set] = 1
            bound = floor + max(np.interp(start, self.factors, edge) - floor, 0) * (1 - progress**power)
            return np.where(progress > 0, np.minimum(edge, bound), edge)

        likely, high = bounded(self.likely, self.seen, 1), bounded(self.high, self.measured_up_to, 2)
        return replace(self, likely=likely, low=np.minimum(self.low, likely), high=high)


def miss_ratio_curve(
    samples: Sequence[PageSample], factors: Floats, data_blocks: float | None
) -> MissRatioCurve | None:
    """None while too few pages have been evicted."""
    snapshots, turnovers = spaced_snapshots(samples)
    if len(snapshots) < MIN_SNAPSHOTS or not all(len(each.codes) for each in snapshots):
        return None
    counts = count_pages(snapshots, turnovers)
    if counts.evicted.sum() < MIN_EVICTIONS:
        return None
    weights = mixture.fit(counts, data_blocks / samples[-1].one_in if data_blocks else None)
    replicates = mixture.misses_by_size(weights, factors)
    bursty = weights[:, ~STEADY].sum(axis=1, keepdims=True) * np.interp(turnovers.sum(), MOVING_TURNOVERS, (0, 1))
    correction = MOVING_CORRECTION * bursty * replicates * np.clip(1 - replicates, 0, 1)
    replicates += correction
    # The correction may be needed twice over.
    low = np.quantile(replicates, BAND_QUANTILES[0], axis=0)
    high = np.quantile(replicates + correction, BAND_QUANTILES[1], axis=0)
    seen = 1 + float(counts.first_seen.sum()) / counts.mean_cached
    extension = 1 if turnovers.sum() >= MIN_TURNOVERS_TO_EXTEND else 0
    measured_up_to = float(factors[-1]) if _saturated(counts) else seen + extension
    curve = MissRatioCurve(factors, np.median(replicates, axis=0), low, high, seen, measured_up_to)
    return _widened(curve, turnovers.sum())


def _saturated(counts: PageCounts) -> bool:
    """Whether hardly any new page appeared in the last quarter of the snapshots."""
    recent = slice(len(counts.turnovers) * 3 // 4, None)
    return bool(counts.first_seen[recent].sum() < SATURATED_NEW_SHARE * counts.evicted[recent].sum())


def _widened(curve: MissRatioCurve, turnovers: float) -> MissRatioCurve:
    """All replicates share one model, so their spread leaves out the model's own error."""
    factors, likely = curve.factors, curve.likely
    doublings, gain = np.abs(np.log2(factors)), np.clip(1 - likely, 0, 1)
    margin = (
        BAND_BASE * np.minimum(doublings / BAND_BASE_DOUBLINGS, 1)
        + BAND_PER_DOUBLING * np.minimum(doublings, BAND_MAX_DOUBLINGS)
        + BAND_SHARE_OF_GAIN * gain
    )
    # A smaller cache depends on the rates of the hottest pages, which a usage count that stops at 5 hardly shows.
    exponent = SMALLER_CACHE_EXPONENT if turnovers >= SHORT_TURNOVERS else SMALLER_CACHE_EXPONENT_SHORT
    spread = np.maximum(likely, 1) ** exponent
    low, high = curve.low / spread - margin, curve.high * spread + margin
    unseen = np.sqrt(1 - np.minimum(curve.seen / factors, 1)) * (curve.measured_up_to < factors[-1])
    unseen *= np.maximum(np.interp(curve.seen, factors, likely) - likely, 0)
    low -= UNSEEN_MARGIN * unseen
    high += UNSEEN_MARGIN * unseen
    # Beyond the measured range the band opens towards no further gain, and towards no misses.
    extrapolated = 1 - np.minimum(curve.measured_up_to / factors, 1)
    high += extrapolated * np.maximum(np.interp(curve.measured_up_to, factors, high) - high, 0)
    low -= extrapolated * low
    # A larger cache never misses more, nor a smaller one less.
    low = np.maximum(low, np.where(factors < 1, 1, 0))
    high = np.where(factors > 1, np.minimum.accumulate(np.where(factors > 1, np.minimum(high, 1), 1)), high)
    return replace(curve, low=low, high=high)
