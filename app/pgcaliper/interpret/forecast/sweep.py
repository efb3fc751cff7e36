"""PostgreSQL's clock sweep as a Markov chain for one page, for each page class.

Time is measured in revolutions of the clock hand. Given the hand's speed, pages are taken to be independent (as in
Che's approximation). A larger cache only slows the hand, which multiplies every page's accesses per revolution.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

USAGE_COUNTS = 6
"""From 0 to PostgreSQL's BM_MAX_USAGE_COUNT."""
ONE_OFF = 0.001
"""The duty cycle of a page that is used in one burst and practically never again."""


class AccessPattern(NamedTuple):
    """An on-off source: Poisson accesses during a burst, and none between bursts."""

    pins: int
    """How far one access raises the usage count. An UPDATE pins its page several times."""
    burst_length: float = math.inf
    """The mean number of accesses in a burst."""
    duty_cycle: float = 1
    """The share of the time that is spent in bursts."""


PATTERNS = (
    *(AccessPattern(pins) for pins in (1, 2, 4)),
    *(AccessPattern(1, length, duty_cycle) for length in (3, 12, 100) for duty_cycle in (ONE_OFF, 0.03, 0.2)),
    AccessPattern(3, 6, ONE_OFF),
)
RATE_RATIO = 1.6
_RATE_EXPONENTS = np.arange(-16.0, 9)
_SLOWDOWN_EXPONENTS = np.arange(-12, 26.1, 0.5)
RATES: Floats = RATE_RATIO**_RATE_EXPONENTS
"""Accesses per revolution during a burst, at the current cache size. A page class is a pattern at a rate."""
CLASSES = len(PATTERNS) * len(RATES)
CURRENT = list(_SLOWDOWN_EXPONENTS).index(0)
"""The column of the current cache size in `ByCacheSize`."""
STEADY = np.repeat([pattern.duty_cycle == 1 for pattern in PATTERNS], len(RATES))
RECURRING = np.repeat([pattern.duty_cycle > ONE_OFF for pattern in PATTERNS], len(RATES))
"""Which classes count towards the size of the data. One-off pages include those that are not yet written."""

# A cached page's state is (on or off, usage count). An uncached page is only on or off.
ON, OFF = 0, 1
CACHED = np.arange(2 * USAGE_COUNTS).reshape(2, USAGE_COUNTS)
UNCACHED = CACHED.size + np.array([ON, OFF])
STATES = CACHED.size + len(UNCACHED)
_NEVER = 1e-13
"""Added to the chance of an eviction, so that the hottest pages have a finite time in the cache."""


class ByCacheSize(NamedTuple):
    """Rows are page classes and columns are slowdowns of the hand. Values are per page that is cached now."""

    buffers: Floats
    misses: Floats
    """During one revolution at the current speed."""


@functools.cache
def by_cache_size() -> ByCacheSize:
    # Many pairs of a rate and a slowdown have the same product, so each product is solved only once.
    exponents, places = np.unique(np.add.outer(_RATE_EXPONENTS, _SLOWDOWN_EXPONENTS), return_inverse=True)
    places = places.reshape(len(RATES), -1)
    buffers, misses = [], []
    for pattern in PATTERNS:
        cached, uncached = (times[places] for times in _cycle(pattern, RATE_RATIO**exponents))
        share = cached / (cached + uncached)
        buffers.append(share / share[:, [CURRENT]])
        misses.append(1 / (cached + uncached) / RATE_RATIO**_SLOWDOWN_EXPONENTS / share[:, [CURRENT]])
    return ByCacheSize(np.vstack(buffers), np.vstack(misses))


def cached_share(rates: Floats) -> Floats:
    """The probability that a page is cached, if it is read steadily at so many accesses per revolution."""
    cached, uncached = _cycle(AccessPattern(1), rates)
    return cached / (cached + uncached)


def _cycle(pattern: AccessPattern, rates: Floats) -> tuple[Floats, Floats]:
    """The mean revolutions from a page's miss to its eviction, and from then to its next miss."""
    inside, generator = CACHED.size, workload(pattern)
    revolution = exponential(rates[:, None, None] * generator[:inside, :inside]) @ hand_passes()[:inside]
    # A page is loaded just behind the hand, so it stays for a whole number of revolutions.
    not_repeated = (1 + _NEVER) * np.eye(inside) - revolution[:, :, :inside]
    visits = np.abs(np.linalg.solve(not_repeated.mT, np.eye(inside)[CACHED[ON, pattern.pins]]))
    evicted_to = (visits[:, None, :] @ revolution[:, :, inside:])[:, 0]
    until_accessed = np.linalg.solve(-generator[inside:, inside:], np.ones(len(UNCACHED)))
    return visits.sum(axis=1), evicted_to @ until_accessed / rates


def workload(pattern: AccessPattern) -> Floats:
    """The generator W of a page's accesses and bursts, at a rate of 1."""
    generator = np.zeros((STATES, STATES))
    for count in range(USAGE_COUNTS):
        generator[CACHED[ON, count], CACHED[ON, min(count + pattern.pins, USAGE_COUNTS - 1)]] = 1  # A hit.
    generator[UNCACHED[ON], CACHED[ON, pattern.pins]] = 1  # A miss.
    on, off = (np.append(CACHED[mode], UNCACHED[mode]) for mode in (ON, OFF))
    duty_cycle = pattern.duty_cycle
    generator[on, off] = 1 / pattern.burst_length
    generator[off, on] = duty_cycle / (1 - duty_cycle) / pattern.burst_length if duty_cycle < 1 else 1
    np.fill_diagonal(generator, generator.diagonal() - generator.sum(axis=1))
    return generator


def hand_passes() -> Floats:
    """The transition matrix H: the hand takes one off the usage count, and evicts a page whose count is 0."""
    after = np.append(np.column_stack([UNCACHED, CACHED[:, :-1]]), UNCACHED)
    matrix: Floats = np.eye(STATES)[after]
    return matrix


def exponential(generators: Floats) -> Floats:
    """The transition matrices exp(Q), by scaling and squaring."""
    squarings = max(int(np.log2(np.abs(generators).max())) + 6, 0)
    scaled = generators / 2**squarings
    result: Floats = np.eye(scaled.shape[-1]) + scaled + scaled @ scaled / 2
    for _ in range(squarings):
        result = result @ result
        # Squaring would also double the rounding error in each row's sum.
        result /= result.sum(axis=-1, keepdims=True)
    return result
