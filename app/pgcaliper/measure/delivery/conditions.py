"""What, other than a change, could have moved the figures: a cold cache, another load, or the rest of the host."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pgcaliper.interpret.forecast.estimate import MAX_FREE_SHARE
from pgcaliper.measure.delivery.changes import AppliedChange
from pgcaliper.measure.delivery.figures import COUNTS_VARY
from pgcaliper.measure.delivery.intervals import Measured, change_between, ratio_of_sums
from pgcaliper.measure.delivery.visit import ComparedVisit
from pgcaliper.model.difference import Delivered
from pgcaliper.model.series import Series
from pgcaliper.model.settings import BLOCK
from pgcaliper.model.units import Unit, human_duration, human_number, human_size, percent

OTHER_WRITE_SHARE = 0.1
OTHER_LOAD = 1.5
"""The factor by which rows or TPS must differ."""
FEW_ROWS = 0.1
"""For each transaction."""
OTHER_CPU = 0.2
"""Of the host's CPU time."""
WARM_MISS_RATIO = 0.015
"""At this and below, the hit ratio rounds to 99%."""
FEW_MISSES_LEFT = 0.25
"""Of the earlier misses. With no more than these, a fuller cache would not change the result."""


@dataclass(frozen=True)
class Conditions:
    """Each text is empty unless it applies."""

    warming: str = ""
    cold_baseline: str = ""
    other_work: str = ""
    """The transactions were of another kind, which moves the counts as well as the times."""
    other_rate: str = ""
    other_host_load: str = ""
    host_direction: int = 0
    """-1 if the rest of the host became quieter, and 1 if busier."""

    @property
    def notes(self) -> tuple[str, ...]:
        texts = self.warming, self.cold_baseline, self.other_work, self.other_rate, self.other_host_load
        return tuple(filter(None, texts))


def conditions_of(
    before: ComparedVisit,
    after: ComparedVisit,
    changes: Sequence[AppliedChange],
    tps: Delivered | None,
    latency: Delivered | None,
) -> Conditions:
    work = "; ".join(_other_work(before, after, changes))
    old, new = _cpu_of_others(before), _cpu_of_others(after)
    host, direction = "", 0
    if old is not None and new is not None and abs(new - old) > OTHER_CPU:
        direction = 1 if new > old else -1
        host = (
            f"The host was {'busier' if new > old else 'quieter'}: other processes and the hypervisor took "
            f"{percent(old)} of the CPU, then {percent(new)}."
        )
    return Conditions(
        warming=_warming(before, after),
        cold_baseline=_cold_baseline(before, after),
        other_work=work and f"The load was not the same: {work}.",
        other_rate=_other_rate(tps, latency),
        other_host_load=host,
        host_direction=direction,
    )


def _warming(before: ComparedVisit, after: ComparedVisit) -> str:
    size, started = after.facts.setting_size("shared_buffers"), after.assessment.server_started
    restarted = size != before.facts.setting_size("shared_buffers") or (started or 0) > before.period.end
    if not (restarted and _misses_matter(before, after)):
        return ""
    forecast = after.assessment.forecast
    if forecast and forecast.used is not None:
        filling = _not_full(after)
        return filling and f"The cache was still warming after the restart: {filling}."
    # Without a snapshot of the cache, the time since the restart is held against the time that it takes to fill.
    effect = before.assessment.advice.plan.effects.get("shared_buffers") if before.assessment.advice else None
    room, rate = min(size or 0, after.facts.number("server.data_size") or np.inf), _cached_reads(after)
    needed = (effect.seconds_to_settle if effect else 0) or (room / (rate * BLOCK) if rate else 0)
    if started is None or (age := max(after.period.start - started, 0)) >= needed:
        return ""
    return (
        f"The cache may still have been warming: the server had run for {human_duration(age)}, "
        f"and it takes about {human_duration(needed)} to fill."
    )


def _cached_reads(visit: ComparedVisit) -> float:
    """Blocks a second, without those that big scans read through a ring of buffers."""
    forecast = visit.assessment.forecast
    return (visit.window.mean(Series.BUFFER_READS) or 0) * (1 - (forecast.ring_share if forecast else 0))


def _misses_often(visit: ComparedVisit) -> bool:
    accesses = visit.window.mean(Series.BUFFER_HITS, Series.BUFFER_READS)
    return accesses is not None and _cached_reads(visit) > WARM_MISS_RATIO * accesses


def _misses_matter(before: ComparedVisit, after: ComparedVisit) -> bool:
    old, new = before.miss_ratio, after.miss_ratio
    if not (old and new):
        return True
    if _misses_often(after):
        return new.value > FEW_MISSES_LEFT * old.value
    # A hit ratio of 99% is still a cold one where it used to be 99.9%.
    return new.value > max(2 * old.value, WARM_MISS_RATIO / 3)


def _not_full(visit: ComparedVisit) -> str:
    forecast = visit.assessment.forecast
    if not forecast or forecast.used is None or forecast.used >= (1 - MAX_FREE_SHARE) * forecast.size:
        return ""
    return f"{human_size(forecast.used)} of {human_size(forecast.size)} was in use"


def _cold_baseline(before: ComparedVisit, after: ComparedVisit) -> str:
    """Misses in a cache with free buffers fall with time, whatever its size."""
    fewer = before.miss_ratio and after.miss_ratio and after.miss_ratio.value < before.miss_ratio.value
    filling = _not_full(before) if fewer and _misses_often(before) else ""
    return filling and f"The cache was not yet warm in the earlier assessment: {filling}."


def _other_work(before: ComparedVisit, after: ComparedVisit, changes: Sequence[AppliedChange]) -> Iterator[str]:
    """Only by what no applied change can alter. Another query plan reads other rows for the same work."""
    old, new = _write_share(before), _write_share(after)
    if old and new and _clearly_differ(old, new) and abs(new.value - old.value) > OTHER_WRITE_SHARE:
        yield f"{percent(min(old.value, 1))} of transactions wrote, then {percent(min(new.value, 1))}"
        return
    rows = {Series.ROWS_WRITTEN: "written"}
    if not any(change.changes_rows_read for change in changes):
        rows[Series.ROWS_READ] = "read"
    for series, verb in rows.items():
        old, new = before.per_transaction(series), after.per_transaction(series)
        if old and new and _clearly_differ(old, new):
            fewer, more = sorted((old.value, new.value))
            if more > OTHER_LOAD * fewer + FEW_ROWS:
                yield f"{human_number(old.value)} rows {verb} per transaction, then {human_number(new.value)}"


def _write_share(visit: ComparedVisit) -> Measured | None:
    """A standby sees the primary's transaction IDs go by, but writes no rows."""
    ids, rows = (visit.per_transaction(series) for series in (Series.TRANSACTION_IDS, Series.ROWS_WRITTEN))
    return min(ids, rows, key=lambda each: each.value) if ids and rows else None


def _clearly_differ(old: Measured, new: Measured) -> bool:
    change = change_between(old, new, COUNTS_VARY)
    return change is not None and not change.low <= 0 <= change.high


def _other_rate(tps: Delivered | None, latency: Delivered | None) -> str:
    """Clients that wait for each answer send more when the server is faster, and that is not another load."""
    if not tps or not tps.direction or max(tps.before, tps.after) < OTHER_LOAD * min(tps.before, tps.after):
        return ""
    if latency and latency.direction == -tps.direction:
        return ""
    return f"The load was {'heavier' if tps.direction > 0 else 'lighter'}: TPS {tps.movement}."


def _cpu_of_others(visit: ComparedVisit) -> float | None:
    others, stolen = (visit.amounts(series, Unit.SHARE) for series in (Series.CPU_OTHERS, Series.CPU_STEAL))
    share = visit.per_second(others + np.nan_to_num(stolen)) or ratio_of_sums(stolen, visit.seconds)
    return share.value if share and share.bounds else None
