"""Fits a mixture of page classes to the cache snapshots, by EM with bootstrap."""

import numpy as np

from pgcaliper.interpret.forecast import sweep
from pgcaliper.interpret.forecast.counts import PageCounts, observed_and_expected
from pgcaliper.interpret.forecast.sweep import Floats

PILOT_REPLICATES = 4
REPLICATES = 40
ITERATIONS = 300
MOMENTUM = 0.9
MODEL_ERROR = 0.02
"""The relative error that remains in a count, however large it is."""
START_SIGMA = 2.0
"""Of the log-normal starting weights. It is drawn once for each pattern, and again for each class."""
BURSTS_START = 0.01
ONE_OFF_START = 0.001
"""The starting weights of these patterns, against steady ones. They grow only where the counts call for them."""
DATA_SIZE_PENALTY = 100
"""Against a mixture that needs more pages than the data has."""
EVICTED_SHARE_OF_UNUSED = 0.85
MIN_EVICTED_SHARE = 0.02
"""These two give the pilot fit its guess at the share of the cache that one revolution evicts."""
_EPSILON = 1e-9
_MIN_WEIGHT = 1e-12
_START_WEIGHTS = np.where(sweep.STEADY, 1, np.where(sweep.RECURRING, BURSTS_START, ONE_OFF_START))


def fit(counts: PageCounts, data_pages: float | None) -> Floats:
    """One row for each bootstrap replicate, with the share of the current cache that each page class holds."""
    data_in_caches = data_pages / counts.mean_cached if data_pages else np.inf
    # The hand's speed depends on the mixture, and the fit on the hand's speed. A pilot fit corrects a first guess.
    unused_share = (counts.stayed[:, 0].sum() + counts.evicted[:, 0].sum()) / (
        counts.stayed.sum() + counts.evicted.sum()
    )
    turnovers_per_revolution = max(EVICTED_SHARE_OF_UNUSED * unused_share, MIN_EVICTED_SHARE)
    for replicates in PILOT_REPLICATES, REPLICATES:
        observed, expected = observed_and_expected(counts, turnovers_per_revolution)
        weights = _bootstrap_em(observed, expected, data_in_caches, replicates)
        turnovers_per_revolution = float(np.median(weights @ sweep.by_cache_size().misses[:, sweep.CURRENT]))
    return weights


def _bootstrap_em(observed: Floats, expected: Floats, data_in_caches: float, replicates: int) -> Floats:
    """EM for Poisson counts (Richardson-Lucy). Each replicate has its own resampled counts and starting weights.

    With y the resampled counts, A `expected` and w `reliability`, each iteration is

        ratio[k]    = sum_i(A[i,k] y[i] / (A weights)[i]) / (sum_i(A[i,k] w[i]) + penalty[k])
        step[k]     = clip(MOMENTUM step[k] + log ratio[k], -1, 1)
        weights[k] *= exp(step[k])
    """
    # A fixed seed, so that the same snapshots always give the same forecast.
    random = np.random.default_rng(0)
    reliability = 1 / (1 + MODEL_ERROR**2 * observed)
    resampled = random.gamma(np.tile(observed * reliability, (replicates, 1)) + _EPSILON)
    exposure = reliability @ expected
    # In the largest modelled cache nearly every page is cached, so that column counts a class's pages.
    share_of_data = sweep.by_cache_size().buffers[:, -1] * sweep.RECURRING / data_in_caches

    by_pattern = np.repeat(random.normal(0, START_SIGMA, (replicates, len(sweep.PATTERNS))), len(sweep.RATES), axis=1)
    weights = _normalised(
        _START_WEIGHTS * np.exp(by_pattern + random.normal(0, START_SIGMA, (replicates, sweep.CLASSES)))
    )
    weights /= np.maximum(share_of_data, 1)
    step = np.zeros_like(weights)
    for _ in range(ITERATIONS):
        excess = np.clip(weights @ share_of_data - 1, 0, 1)[:, None]
        penalty = DATA_SIZE_PENALTY * excess * share_of_data
        ratio = (resampled / (weights @ expected.T + _EPSILON)) @ expected / (exposure + penalty)
        step = np.clip(MOMENTUM * step + np.log(ratio + _EPSILON), -1, 1)
        weights = np.maximum(weights * np.exp(step), _MIN_WEIGHT)
    return _normalised(weights)


def _normalised(weights: Floats) -> Floats:
    result: Floats = weights / weights.sum(axis=1, keepdims=True)
    return result


def misses_by_size(weights: Floats, factors: Floats) -> Floats:
    """For each replicate, the misses at those multiples of the current size, relative to the current misses."""
    curves = zip(*(weights @ table for table in sweep.by_cache_size()), strict=True)
    return np.array([np.interp(factors, buffers, misses) / misses[sweep.CURRENT] for buffers, misses in curves])
