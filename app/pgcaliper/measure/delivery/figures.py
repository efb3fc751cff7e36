"""The figures that a follow-up compares, each with the interval of its change."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from pgcaliper.measure.delivery.intervals import Measured, change_between, ratio_of_sums
from pgcaliper.measure.delivery.visit import ComparedVisit
from pgcaliper.model.activity import WaitClass
from pgcaliper.model.difference import ChangeInterval, Delivered, FigureGroup, FigureUnit
from pgcaliper.model.facts import Facts
from pgcaliper.model.series import Series
from pgcaliper.model.settings import BLOCK
from pgcaliper.model.units import HOUR, Unit, milliseconds

# How far two visits to an unchanged server differ, beyond what the samples within each show. One pair of visits
# cannot measure this, so these are allowances. Times depend on the machine's speed, and counts only on the load.
TIMES_VARY = 0.2
COUNTS_VARY = 0.1
LEVELS_VARY = 0.25


@dataclass(frozen=True)
class _Figure:
    key: str
    label: str
    unit: FigureUnit
    group: FigureGroup
    measure: Callable[[ComparedVisit], Measured | None]

    def compared(self, old: Measured | None, new: Measured | None) -> Iterator[Delivered]:
        """Nothing unless it is known both times."""
        if old and new:
            interval = change_between(old, new, TIMES_VARY if self.unit in ("ms", "seconds") else COUNTS_VARY)
            yield Delivered(
                key=self.key,
                label=self.label,
                unit=self.unit,
                group=self.group,
                before=old.value,
                after=new.value,
                interval=interval,
            )


def wait_key(wait_class: WaitClass) -> str:
    return f"wait-{wait_class}"


def _each(series: Series, factor: float = 1) -> Callable[[ComparedVisit], Measured | None]:
    return lambda visit: visit.per_transaction(series, factor)


def _wait(wait_class: WaitClass) -> _Figure:
    return _Figure(wait_key(wait_class), wait_class.label, "ms", "wait", lambda visit: visit.waits.get(wait_class))


def _latency_with_pooler(visit: ComparedVisit) -> Measured | None:
    # The pooler can count a few more transactions than the server, whose statistics come late.
    pooled = visit.per_transaction(Series.POOLER_TRANSACTIONS)
    excess = max(pooled.value, 1) if pooled else 1
    return ratio_of_sums(visit.database_ms + visit.pooler_wait_ms / excess, visit.transactions)


def _active_sessions(visit: ComparedVisit) -> Measured | None:
    return visit.per_second(visit.database_ms / milliseconds(1))


def _pooler_wait(visit: ComparedVisit) -> Measured | None:
    return ratio_of_sums(visit.pooler_wait_ms / milliseconds(1), visit.amounts(Series.POOLER_TRANSACTIONS))


def _blocks(visit: ComparedVisit) -> Measured | None:
    return ratio_of_sums(visit.amounts(Series.BUFFER_HITS) + visit.amounts(Series.BUFFER_READS), visit.transactions)


def _postgres_cpu(visit: ComparedVisit) -> Measured | None:
    if not (cpus := visit.facts.number("host.cpu.count")):
        return None
    return ratio_of_sums(visit.amounts(Series.CPU_POSTGRES, Unit.SHARE) * milliseconds(cpus), visit.transactions)


def _early_checkpoints(visit: ComparedVisit) -> Measured | None:
    return visit.per_second(visit.window.column(Series.CHECKPOINTS_REQUESTED) * HOUR)


def _io_share(visit: ComparedVisit) -> Measured | None:
    return ratio_of_sums(visit.amounts(Series.WAIT_IO), visit.sampled_time)


_TPS = _Figure("tps", "TPS", "count", "lead", lambda visit: visit.per_second(visit.transactions))
_LATENCY = _Figure("time", "Average latency", "ms", "lead", lambda visit: visit.latency)
_WITH_POOLER = _Figure("time-with-pooler", "Latency with the pooler's wait", "ms", "lead", _latency_with_pooler)
_MISS_RATIO = _Figure("hit-ratio", "Hit ratio", "share", "lead", lambda visit: visit.miss_ratio)
_COUNTED_READS = _Figure(
    wait_key(WaitClass.READS), WaitClass.READS.label, "ms", "wait", lambda visit: visit.counted_read_time
)
_POOLER_WAIT = _Figure("pooler-wait", "Wait at the pooler", "seconds", "wait", _pooler_wait)
# fmt: off
_OTHERS = (
    _Figure("reads", "Cache misses per transaction", "count", "count", _each(Series.BUFFER_READS)),
    _Figure("blocks", "Blocks accessed per transaction", "count", "count", _blocks),
    _Figure("spills", "Temporary files per transaction", "bytes", "count", _each(Series.TEMP_BYTES)),
    _Figure("wal", "WAL per transaction", "bytes", "count", _each(Series.WAL)),
    _Figure("early-checkpoints", "Early checkpoints per hour", "count", "count", _early_checkpoints),
    _Figure("logins", "Logins per transaction", "count", "count", _each(Series.OPENED)),
    _Figure("cpu", "CPU time per transaction, with background work", "ms", "count", _postgres_cpu),
    _Figure("active", "Active sessions", "count", "context", _active_sessions),
    _Figure("postgres-disk-reads", "PostgreSQL's disk reads per transaction", "count", "context",
            _each(Series.POSTGRES_READ_BYTES, 1 / BLOCK)),
    _Figure("disk-reads", "Disk reads per transaction, by all processes", "count", "context",
            _each(Series.DISK_READ_BYTES, 1 / BLOCK)),
    _Figure("io-waits", "Share of active sessions waiting for I/O", "share", "context", _io_share),
)
_LEVELS: dict[str, tuple[str, str, FigureUnit, FigureGroup]] = {
    "pooler.clients_waiting": ("pooler-queue", "Most clients queueing at the pooler", "count", "context"),
    "server.page_tables": ("page-tables", "Page tables", "bytes", "count"),
    "server.connections.total": ("backends", "Connections to the server", "count", "count"),
}
# fmt: on


def workload_figures(before: ComparedVisit, after: ComparedVisit, *, new_pooler: bool) -> list[Delivered]:
    def rows(*figures: _Figure) -> list[Delivered]:
        return [row for each in figures for row in each.compared(each.measure(before), each.measure(after))]

    with_pooler, pooler_wait = rows(_WITH_POOLER), rows(_POOLER_WAIT)
    if new_pooler and not pooler_wait:
        # Nobody waited at a pooler that was not there.
        with_pooler = [*_WITH_POOLER.compared(before.latency, _latency_with_pooler(after))]
        pooler_wait = [*_POOLER_WAIT.compared(Measured(0, (0, 0)), _pooler_wait(after))]
    # A handful of sampled sessions in each visit cannot divide the time.
    waits = map(_wait, WaitClass) if before.well_sampled or after.well_sampled else [_COUNTED_READS]
    hit_ratio = map(_as_hit_ratio, rows(_MISS_RATIO))
    lead = [*rows(_TPS), *(with_pooler if pooler_wait else ()), *rows(_LATENCY), *hit_ratio]
    return [*lead, *pooler_wait, *rows(*waits, *_OTHERS)]


def _as_hit_ratio(misses: Delivered) -> Delivered:
    """The interval is worked out on the miss ratio, whose errors multiply."""
    change = misses.interval
    interval = change and ChangeInterval(max(-change.high, misses.before - 1), -change.low)
    return replace(misses, before=1 - misses.before, after=1 - misses.after, interval=interval)


def levels(before: Facts, after: Facts) -> Iterator[Delivered]:
    """Peaks or single readings. Their interval is only the allowance between visits, and one unit for a count."""
    for fact, (key, label, unit, group) in _LEVELS.items():
        old, new = before.number(fact), after.number(fact)
        if old is not None and new is not None:
            earlier, later = (Measured(value, (max(value - 1, 0), value + 1)) for value in (old, new))
            interval = change_between(earlier, later, LEVELS_VARY)
            yield Delivered(key=key, label=label, unit=unit, group=group, before=old, after=new, interval=interval)


def pooler_wait_at_inspection(before: Facts, after: Facts) -> Iterator[Delivered]:
    """From the few samples of the inspection, which give no interval."""
    old, new = (facts.number("pooler.mean_wait", Unit.SECONDS) for facts in (before, after))
    if old is not None and new is not None:
        yield from _POOLER_WAIT.compared(Measured(old), Measured(new))
