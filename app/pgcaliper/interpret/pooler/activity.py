"""What the pooler's series amount to. A pool that queued is judged by the samples in which it did."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from msgspec.structs import replace

from pgcaliper.interpret.observation.host import host_state, host_values
from pgcaliper.interpret.pooler.series import PoolerSeries
from pgcaliper.interpret.rows import Rows, decoded
from pgcaliper.model.observation import RawSample
from pgcaliper.model.pooler import BackendActivity, DatabaseLoad, PoolerActivity, PoolLoad, PoolName
from pgcaliper.model.series import PoolSeries, Series

INSPECTION_SAMPLES = "pooler_looks"
"""The inspection's few samples, in `Snapshot.rows`."""
SeriesByName = Mapping[str, Sequence[float | None]]


def activity_at_inspection(rows: Rows, elsewhere: Sequence[str]) -> PoolerActivity | None:
    raw_samples = decoded(rows, INSPECTION_SAMPLES, list[RawSample]) or [RawSample(0, dict(rows))]
    pooler, samples = PoolerSeries(elsewhere=elsewhere), []
    for before, raw in zip([raw_samples[0], *raw_samples], raw_samples, strict=False):
        seconds = raw.time - before.time
        values: dict[str, float] = {Series.SECONDS.value: seconds} | pooler.add(raw.time, raw.rows)
        sessions = decoded(raw.rows, "sessions", dict[str, float]) or {}
        values |= {} if sessions.get("hidden") else sessions
        if seconds > 0:
            values.update(
                host_values(host_state(before.files, 0), host_state(raw.files, 0), seconds, frozenset()).items()
            )
        samples.append(values)
    series = {name: [sample.get(name) for sample in samples] for name in set().union(*samples)}
    return pooler_activity(series, list(pooler.numbers))


def pooler_activity(series: SeriesByName, names: Sequence[PoolName]) -> PoolerActivity | None:
    """None if the console was never read."""
    if not (seen := _where(series, Series.POOLER_WAITING)):
        return None
    relevant = _where(series, Series.POOLER_WAITING, above=0) or seen
    loads = {number: load for number, name in enumerate(names) if (load := _load(series, number, name))}
    clients = zip(
        _values(series, Series.POOLER_ACTIVE, seen), _values(series, Series.POOLER_WAITING, seen), strict=False
    )
    cpu = [_values(series, kind, relevant) for kind in (Series.CPU_USER, Series.CPU_SYSTEM, Series.CPU_STEAL)]
    others = _values(series, Series.CPU_OTHERS, relevant)
    return PoolerActivity(
        seconds=round(sum(_values(series, Series.SECONDS, seen)), 1),
        loads=tuple(_with_shared_figures(series, loads, len(seen))),
        peak_clients=round(max(map(sum, clients), default=0)),
        peak_waiting=round(max(_values(series, Series.POOLER_WAITING, seen))),
        backends=_backend_activity(series, relevant),
        cpu_busy=round(sum(map(fmean, cpu)) / 100, 3) if all(cpu) else None,
        cpu_others=round(fmean(others) / 100, 3) if others else None,
    )


def _where(series: SeriesByName, name: str, above: float = -1) -> list[int]:
    return [index for index, value in enumerate(series.get(name, ())) if value is not None and value > above]


def _values(series: SeriesByName, name: str, indexes: Sequence[int]) -> list[float]:
    column = series.get(name, ())
    return [value for index in indexes if index < len(column) and (value := column[index]) is not None]


def _mean(series: SeriesByName, name: str, indexes: Sequence[int]) -> float:
    return fmean(_values(series, name, indexes) or [0])


def _load(series: SeriesByName, number: int, name: PoolName) -> PoolLoad | None:
    if not (seen := _where(series, PoolSeries.WAITING.of(number))):
        return None
    queued = _where(series, PoolSeries.WAITING.of(number), above=0)
    relevant = queued or seen
    rate, held, waited, busy = (
        _mean(series, figure.of(number), relevant)
        for figure in (PoolSeries.RATE, PoolSeries.HELD, PoolSeries.WAITED, PoolSeries.BUSY)
    )
    # Waits for a login are among the waits but in no transaction, and can leave nothing of the time held.
    hold = (held if held > 0 else busy) / rate if rate else None
    return PoolLoad(
        name=name,
        clients=_mean(series, PoolSeries.CLIENTS.of(number), relevant),
        waiting=_mean(series, PoolSeries.WAITING.of(number), relevant),
        busy=busy,
        peak_busy=round(max(_values(series, PoolSeries.BUSY.of(number), seen), default=0)),
        peak_waiting=round(max(_values(series, PoolSeries.WAITING.of(number), seen))),
        longest_wait=max(_values(series, PoolSeries.LONGEST_WAIT.of(number), seen), default=0),
        queued_share=len(queued) / len(seen),
        rate=rate or None,
        hold=hold or None,
        wait=waited / rate if rate else None,
    )


def _with_shared_figures(series: SeriesByName, loads: Mapping[int, PoolLoad], samples: int) -> Iterator[PoolLoad]:
    for load in loads.values():
        siblings = [number for number, each in loads.items() if each.name.database == load.name.database and each.rate]
        if len(siblings) < 2:
            yield load
            continue
        rate, held, waited = (
            sum(sum(filter(None, series.get(figure.of(number), ()))) for number in siblings)
            for figure in (PoolSeries.RATE, PoolSeries.HELD, PoolSeries.WAITED)
        )
        counted = len(_where(series, Series.POOLER_TRANSACTIONS)) or samples
        yield replace(load, shared=DatabaseLoad(rate=rate / counted, hold=max(held, 0) / rate, wait=waited / rate))


def _backend_activity(series: SeriesByName, indexes: Sequence[int]) -> BackendActivity | None:
    if Series.WAIT_CPU not in series or not (active := _values(series, Series.ACTIVE, indexes)):
        return None
    return BackendActivity(
        in_transaction=fmean(active) + _mean(series, Series.IDLE_IN_TRANSACTION, indexes),
        running=_mean(series, Series.WAIT_CPU, indexes),
        on_io=_mean(series, Series.WAIT_IO, indexes) + _mean(series, Series.WAIT_LWLOCK, indexes),
        on_locks=_mean(series, Series.WAIT_LOCK, indexes),
        samples=len(active),
    )
