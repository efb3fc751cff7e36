"""The size of shared_buffers that the forecast calls for. It takes the place of the rule of thumb where it can."""

import math

from pgcaliper.advise.cache_curve import NEGLIGIBLE_GAIN, CacheCurve
from pgcaliper.advise.server import Server
from pgcaliper.advise.sizing.buffer_target import GROWTH_FACTOR, SMALLEST_USEFUL, Basis, BufferTarget
from pgcaliper.advise.sizing.rounding import largest_size, round_size
from pgcaliper.model.caches import EDGES
from pgcaliper.model.forecast import Forecast

WORTH_A_RESTART = 0.05
"""A smaller share of database time is no reason for a restart of its own."""
MAX_REGRET = WORTH_A_RESTART + NEGLIGIBLE_GAIN
"""A size is settled once no curve within the band has another that saves more database time than this."""
FAR_BELOW = 1 / 8
"""A cache below this share of the rule of thumb is raised even if the forecast shows no gain."""
SAFE_MINIMUM = 1 / 4
"""The smallest target, as a share of the rule of thumb, since an observation does not show every future workload."""
MORE_DISK_READS = 0.005
"""The rise in disk reads that is tolerated, as a share of today's cache misses."""


def forecast_target(curve: CacheCurve, fallback: BufferTarget, largest: int) -> BufferTarget:
    """`fallback` is the rule of thumb. `largest` is the most that the limits allow."""
    if not enough_evidence(curve, largest):
        return _provisional(curve, fallback, largest)
    level = curve.levels_off_at(largest)
    worthwhile = curve.gain(level) >= WORTH_A_RESTART
    if fallback.basis is Basis.ANALYTICS and not worthwhile:
        return fallback
    with_growth = _with_growth(curve, level, largest)
    size = _without_more_disk_reads(curve, with_growth, min(_minimum(fallback), largest))
    if level < curve.forecast.size and _surely_gains(curve, size):
        basis, sufficient = Basis.DOUBLE_CACHING, level
    elif curve.forecast.size < fallback.size * FAR_BELOW:
        basis, sufficient = Basis.FORECAST, size
    else:
        basis, sufficient = Basis.FORECAST, level if worthwhile else 0
    return BufferTarget(basis, size, sufficient, levels_off_at=level, with_growth=with_growth)


def enough_evidence(curve: CacheCurve, largest: int) -> bool:
    """Whether every curve within the band leads to much the same advice, so that observing longer would not undo it."""
    if curve.forecast.measured_up_to >= largest:
        return True
    level = curve.levels_off_at(largest)
    if curve.gain(level) < WORTH_A_RESTART:
        size = curve.forecast.size
    elif curve.gains_beyond_measured_range(largest) or curve.gain(level, "high") < NEGLIGIBLE_GAIN:
        return False
    else:
        size = _with_growth(curve, level, largest)
    return all(curve.regret(size, largest, edge) <= MAX_REGRET for edge in EDGES)


def target_from_counters(server: Server, fallback: BufferTarget) -> BufferTarget:
    """Without a curve, the time in cache misses still bounds the gain, and the relations being read bound the size."""
    forecast, advised = server.forecast, server.facts.integer("workload.advised_buffers")
    if advised and advised == server.amount("shared_buffers") < fallback.size:
        return BufferTarget(Basis.EARLIER_FORECAST, advised, 0, derived_from=fallback)
    usable = forecast and forecast.state in ("unavailable", "early") and not server.weak_observation
    if not forecast or not usable or forecast.size != server.amount("shared_buffers"):
        return fallback
    share = forecast.calibration.miss_time_share
    few_misses = share is not None and share < WORTH_A_RESTART
    if few_misses and fallback.basis is not Basis.ANALYTICS and FAR_BELOW <= forecast.size / fallback.size < 1:
        return BufferTarget(Basis.FEW_MISSES, forecast.size, 0, derived_from=fallback)
    return _within_working_set(forecast, fallback)


def _provisional(curve: CacheCurve, fallback: BufferTarget, largest: int) -> BufferTarget:
    """What the counters alone would give, unless the forecast already shows that it is too small or does harm."""
    forecast = curve.forecast
    rule = _within_working_set(forecast, fallback)
    measured = curve.levels_off_at(min(max(forecast.measured_up_to, forecast.size), largest))
    if measured > rule.size and curve.gain(measured) >= WORTH_A_RESTART:
        target = BufferTarget(Basis.PROVISIONAL, measured, measured)
    else:
        size = _without_more_disk_reads(curve, min(measured, rule.size), rule.size)
        target = BufferTarget(Basis.PROVISIONAL, size, min(rule.sufficient, size), derived_from=rule)
    # Past the sizes at which both caches hold the same pages, the buffers may hold everything.
    if forecast.largest_useful and forecast.largest_useful <= largest:
        whole = _with_growth(curve, min(round_size(forecast.largest_useful, math.ceil), largest), largest)
        if all(curve.cost(target.size, edge) - curve.cost(whole, edge) >= WORTH_A_RESTART for edge in EDGES):
            return BufferTarget(Basis.WHOLE_WORKING_SET, whole, forecast.largest_useful)
    return target


def _within_working_set(forecast: Forecast, fallback: BufferTarget) -> BufferTarget:
    if not (limit := forecast.working_set_limit):
        return fallback
    size = max(round_size(limit * GROWTH_FACTOR, math.ceil), _minimum(fallback))
    if size >= fallback.size:
        return fallback
    sufficient = size if forecast.size < fallback.size * FAR_BELOW else min(limit, fallback.sufficient)
    return BufferTarget(Basis.SMALL_WORKING_SET, size, sufficient, derived_from=fallback)


def _minimum(fallback: BufferTarget) -> int:
    return max(round_size(fallback.size * SAFE_MINIMUM), min(SMALLEST_USEFUL, fallback.size))


def _with_growth(curve: CacheCurve, size: int, largest: int) -> int:
    return _without_more_disk_reads(curve, size, min(round_size(size * GROWTH_FACTOR, math.ceil), largest))


def _without_more_disk_reads(curve: CacheCurve, start: int, wanted: int) -> int:
    """The largest size from `start` to `wanted` at which the shrinking OS cache causes no more disk reads."""
    allowed = (curve.at(start).disk_share or 0) + MORE_DISK_READS

    def harmless(size: int) -> bool:
        return size <= start or (curve.at(size).disk_share or 0) <= allowed

    return max(start, largest_size(wanted, harmless))


def _surely_gains(curve: CacheCurve, size: int) -> bool:
    slowest = curve.at(size).time_high
    return curve.gain(size) >= WORTH_A_RESTART and slowest is not None and slowest < curve.cost(curve.forecast.size)
