"""Divides database time among the wait classes, each share with its 95% interval."""

import math

import numpy as np
from numpy.typing import NDArray

from pgcaliper.interpret.observation.window import Window
from pgcaliper.model.activity import WaitClass
from pgcaliper.model.diagnosis import Share
from pgcaliper.model.series import Series

Floats = NDArray[np.float64]

BATCHES = 10
_NORMAL_QUANTILE = 1.96
_STUDENT_QUANTILES = (12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26)
"""At 97.5%, for 2 to 10 batches."""


def active_column(window: Window) -> Floats:
    """The active sessions in each sample. Observations of format 1 have one snapshot there, and no mean."""
    polled = window.column(Series.MEAN_ACTIVE)
    return np.where(np.isnan(polled), window.column(Series.ACTIVE), polled)


def mean_active(window: Window) -> float | None:
    active, lengths = active_column(window), window.column(Series.SECONDS)
    seen = ~np.isnan(active * lengths)
    return float(np.average(active[seen], weights=lengths[seen])) if lengths[seen].sum() > 0 else None


def sessions_sampled(window: Window) -> float:
    """How many times an active session was seen, over all snapshots."""
    return float(np.nansum(active_column(window) * _snapshots(window)))


def _snapshots(window: Window) -> Floats:
    return np.nan_to_num(window.column(Series.SNAPSHOTS), nan=1)


def time_shares(window: Window) -> dict[WaitClass, Share]:
    """Empty if no active session was seen."""
    active, snapshots = active_column(window), _snapshots(window)
    lengths = window.column(Series.SECONDS)
    seen = ~np.isnan(active * lengths * snapshots)
    whole = (active * lengths)[seen]
    if not whole.sum() > 0:
        return {}
    columns = {each: (window.column(each.series) * lengths)[seen] for each in WaitClass if each is not WaitClass.OTHER}
    parts: dict[WaitClass, Floats] = {
        each: np.nan_to_num(column) for each, column in columns.items() if not np.isnan(column).all()
    }
    parts[WaitClass.OTHER] = np.maximum(whole - sum(parts.values()), 0)
    # Sessions in one snapshot wait for the same things, so each snapshot that saw any counts as one trial at most.
    trials = float(np.minimum(active * snapshots, snapshots)[seen].sum())
    return {each: _share(part, whole, trials) for each, part in parts.items()}


def _share(part: Floats, whole: Floats, trials: float) -> Share:
    """The wider of two intervals: Wilson's for the number of trials, and batch means for correlated samples."""
    value = min(float(part.sum() / whole.sum()), 1)
    spread = _NORMAL_QUANTILE**2 / max(trials, 1)
    centre = (value + spread / 2) / (1 + spread)
    wilson = math.sqrt(spread * value * (1 - value) + spread**2 / 4) / (1 + spread)
    batched = _batch_margin(part, whole, value)
    low, high = min(centre - wilson, value - batched), max(centre + wilson, value + batched)
    return Share(round(value, 4), round(max(low, 0), 4), round(min(high, 1), 4))


def _batch_margin(part: Floats, whole: Floats, ratio: float) -> float:
    if (count := min(len(whole), BATCHES)) < 2:
        return 0
    residuals = np.array([batch.sum() for batch in np.array_split(part - ratio * whole, count)])
    return float(_STUDENT_QUANTILES[count - 2] * residuals.std(ddof=1) * math.sqrt(count) / whole.sum())


def with_exact_reads(shares: dict[WaitClass, Share], counted: float) -> dict[WaitClass, Share]:
    """The counted share of reads replaces the sampled one, and the other classes share the rest."""
    others = {each: share.value for each, share in shares.items() if each is not WaitClass.READS}
    if not any(others.values()):
        others[WaitClass.CPU] = 1
    factor = (1 - counted) / sum(others.values())
    values = {each: round(value * factor, 4) for each, value in others.items()} | {WaitClass.READS: counted}
    return {
        each: Share(values[each], min(share.low, values[each]), max(share.high, values[each]))
        for each, share in shares.items()
    }
