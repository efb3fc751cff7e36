"""What happens to a page of each class between two snapshots, for any time between them."""

import functools
from typing import NamedTuple

import numpy as np

from pgcaliper.interpret.forecast import sweep
from pgcaliper.interpret.forecast.sweep import CACHED, USAGE_COUNTS, Floats

STEPS = 6
"""The hand makes one revolution in this many equal steps."""
SHORT_TIMES = (1 / 4096, 1 / 64, 1 / 16, 1 / 8, 1 / 4, 3 / 8, 1 / 2, 3 / 4)
"""In steps. Longer times are tabulated at whole steps, two in each doubling."""
DOUBLINGS = 11
_SMALLEST = 1e-30

# A cached page's state also has its phase: the steps since the hand passed it. One more phase comes before the first.
# Half of the pages that are loaded start there, so that the hand returns after one revolution on average.
_PHASES = STEPS + 1
_INSIDE = _PHASES * CACHED.size
_STATES = _INSIDE + len(sweep.UNCACHED)
_LOADED_IN_PHASE = np.array([0.5, 0.5, *[0] * (STEPS - 1)])
_VISIBLE = np.eye(USAGE_COUNTS + 2)[[*np.arange(_INSIDE) % USAGE_COUNTS, USAGE_COUNTS, USAGE_COUNTS + 1]]
"""For each state, a 1 at its usage count. The last two columns are the uncached states."""


class Transitions(NamedTuple):
    """The axes are the interval, the page class, the state before and the state after."""

    stayed: Floats
    """From each usage count to each, per cached page."""
    evicted: Floats
    """From each usage count to each uncached state, per cached page."""
    entered: Floats
    """The probability of going from each uncached state to each usage count."""
    still_uncached: Floats
    """The probability of going from each uncached state to each."""


class _TransitionTable(NamedTuple):
    log_revolutions: Floats
    log_transitions: Floats
    uncached: Floats


def transitions(revolutions: Floats) -> Transitions:
    """Interpolated between logarithms, since over a short time each entry is a power of the time."""
    table = _table()
    places = np.interp(np.log(revolutions), table.log_revolutions, np.arange(len(table.log_revolutions)))
    below = np.minimum(places.astype(int), len(table.log_revolutions) - 2)
    fraction = (places - below)[:, None, None, None]
    matrices = np.exp(table.log_transitions[below] * (1 - fraction) + table.log_transitions[below + 1] * fraction)
    from_cached, from_uncached = np.split(matrices, [USAGE_COUNTS], axis=2)
    return Transitions(*np.split(from_cached, [USAGE_COUNTS], axis=3), *np.split(from_uncached, [USAGE_COUNTS], axis=3))


def uncached_pages() -> Floats:
    """For each class, the pages in each uncached state per cached page."""
    return _table().uncached


@functools.cache
def _table() -> _TransitionTable:
    steps = [*SHORT_TIMES, 1, *(2**doubling * each for doubling in range(1, DOUBLINGS) for each in (1, 1.5))]
    tables, uncached = zip(*map(_table_for, sweep.PATTERNS), strict=True)
    log_transitions = np.log(np.maximum(np.concatenate(tables, axis=1), _SMALLEST))
    return _TransitionTable(np.log(np.array(steps) / STEPS), log_transitions, np.vstack(uncached))


def _table_for(pattern: sweep.AccessPattern) -> tuple[Floats, Floats]:
    workload = sweep.RATES[:, None, None] * sweep.workload(pattern)
    step = _part_of_step(np.eye(_STATES), workload, 1)
    pages = _stationary(step)
    pages /= pages[:, :_INSIDE].sum(axis=1, keepdims=True)
    before = _VISIBLE.T * np.where(np.arange(_STATES) < _INSIDE, pages, 1)[:, None, :]
    after = [_part_of_step(before, workload, time) for time in SHORT_TIMES]
    after.append(before @ step)
    for _ in range(1, DOUBLINGS):
        half, step = step, step @ step
        after += [before @ step, before @ step @ half]
    return np.array(after) @ _VISIBLE, pages[:, _INSIDE:]


def _part_of_step(before: Floats, workload: Floats, time: float) -> Floats:
    """Half of the accesses, then the hand's step with a probability of `time`, then the other half."""
    half = sweep.exponential(workload * time / STEPS / 2)
    inside = CACHED.size
    accesses = np.zeros((len(workload), _STATES, _STATES))
    for phase, share in enumerate(_LOADED_IN_PHASE):
        states = slice(phase * inside, (phase + 1) * inside)
        accesses[:, states, states] = half[:, :inside, :inside]
        accesses[:, _INSIDE:, states] = share * half[:, inside:, :inside]
    accesses[:, _INSIDE:, _INSIDE:] = half[:, inside:, inside:]
    after: Floats = before @ accesses @ ((1 - time) * np.eye(_STATES) + time * _hand_steps()) @ accesses
    return after


def _hand_steps() -> Floats:
    """Each page goes on to its next phase. From the last, the hand passes it."""
    inside, passes = CACHED.size, sweep.hand_passes()
    matrix = np.eye(_STATES, k=inside)
    matrix[_INSIDE - inside :] = 0
    matrix[_INSIDE - inside :, inside : 2 * inside] = passes[:, :inside]
    matrix[_INSIDE - inside :, _INSIDE:] = passes[:, inside:]
    return matrix


def _stationary(steps: Floats) -> Floats:
    """Solves pi S = pi. One balance equation is redundant, and is replaced by sum(pi) = 1."""
    equations = steps.mT - np.eye(_STATES)
    equations[:, -1] = 1
    return np.abs(np.linalg.solve(equations, np.eye(_STATES)[-1]))
