"""A pooler's series and its pools, from an exporter's readings."""

import re
from collections.abc import Iterable, Mapping
from typing import cast, get_args

import numpy as np

from pgcaliper.interpret.history.readings import ExporterReadings, Floats, Group, ratio
from pgcaliper.interpret.history.series import in_unit
from pgcaliper.model.pooler import ExistingPooler, Pool, PoolMode, PoolName
from pgcaliper.model.series import PoolSeries, Series
from pgcaliper.model.units import Unit

MOST_POOLS = 12
"""With series of their own. The others count in the totals."""
SMALLEST_QUEUE = 0.05
"""Clients on average. Logins alone make a smaller one."""
SHARING_FACTOR = 1.5
"""With this many clients for each server connection in use, the connections cannot belong to sessions."""


def pooler_series(readings: ExporterReadings) -> tuple[dict[str, Floats], tuple[PoolName, ...]]:
    pools = {group: _figures(readings, group) for group in readings.levels.get("active", {})}
    if not pools:
        return {}, ()
    seen = ~np.isnan(readings.elapsed)

    def total(columns: Iterable[Floats]) -> Floats:
        return np.where(seen, np.nansum([readings.nothing, *columns], axis=0), np.nan)

    clients, waiting, busy = (
        total(pool[figure] for pool in pools.values())
        for figure in (PoolSeries.CLIENTS, PoolSeries.WAITING, PoolSeries.BUSY)
    )
    rate, lasted, waited = (
        np.where(_counted(readings), total(readings.rates(name).values()), np.nan)
        for name in ("transactions", "transaction_time", "wait_time")
    )
    times = {
        Series.POOLER_WAIT: ratio(waited, rate),
        Series.POOLER_HOLD: ratio(np.maximum(lasted - waited, 0), rate),
        Series.POOLER_LONGEST_WAIT: np.fmax.reduce([pool[PoolSeries.LONGEST_WAIT] for pool in pools.values()]),
    }
    whole = {
        Series.POOLER_ACTIVE: np.maximum(clients - waiting, 0),
        Series.POOLER_WAITING: waiting,
        Series.POOLER_BUSY: busy,
        Series.POOLER_TRANSACTIONS: rate,
    } | in_unit(Unit.SECONDS, times)
    values = {series.value: column for series, column in whole.items()}
    working = [group for group in pools if np.nansum(pools[group][PoolSeries.CLIENTS]) > 0]
    working.sort(key=lambda group: -np.nansum(pools[group][PoolSeries.WAITING] + pools[group][PoolSeries.BUSY]))
    for number, group in enumerate(working[:MOST_POOLS]):
        values |= {figure.of(number): column for figure, column in pools[group].items()}
    return values, tuple(PoolName(*group) for group in working[:MOST_POOLS])


def _counted(readings: ExporterReadings) -> np.typing.NDArray[np.bool_]:
    counted = readings.elapsed > 0
    return counted if readings.reset is None else counted & ~readings.reset


def _figures(readings: ExporterReadings, group: Group) -> dict[PoolSeries, Floats]:
    nothing = readings.nothing
    active, queue, busy, longest = (
        readings.levels.get(name, {}).get(group, nothing) for name in ("active", "waiting", "busy", "longest_wait")
    )
    rate, lasted, waited = (
        readings.rate(name, group[:1]) for name in ("transactions", "transaction_time", "wait_time")
    )
    # The counters are by database, so its pools share them out.
    working = _share(readings, group, "busy", "active")
    own_wait = waited * _share(readings, group, "waiting", "busy", "active")
    # The time waited sees every queue, and the gauge only those at a scrape. A wait is counted only when it ends.
    waiting = np.where(own_wait >= SMALLEST_QUEUE, own_wait, queue)
    return {
        PoolSeries.CLIENTS: active + queue,
        PoolSeries.WAITING: waiting,
        PoolSeries.BUSY: busy,
        PoolSeries.LONGEST_WAIT: longest,
        PoolSeries.RATE: rate * working,
        # PgBouncer starts a transaction's clock before the client joins the queue.
        PoolSeries.HELD: (lasted - waited) * working,
        PoolSeries.WAITED: own_wait,
    }


def _share(readings: ExporterReadings, group: Group, *levels: str) -> Floats:
    """The pool's share of its database, by the first of the levels that is not zero."""
    siblings = [each for each in readings.levels["active"] if each[0] == group[0]]
    share = np.full(len(readings.elapsed), 1 / len(siblings))
    for name in reversed(levels) if siblings[1:] else ():
        columns = readings.levels.get(name, {})
        whole = np.nansum([columns.get(each, readings.nothing) for each in siblings], axis=0)
        share = np.where(whole > 0, ratio(np.nan_to_num(columns.get(group, readings.nothing)), whole), share)
    return share


def existing_pooler(readings: ExporterReadings, names: Iterable[PoolName]) -> ExistingPooler | None:
    """None unless the size and the mode of every pool at work are known."""
    latest = readings.latest
    entries = {name: (mode, size) for (name, mode), size in latest.get("pool_size", {}).items()}
    pools = []
    for name in (each for each in names if each.database in entries):
        stated, size = entries[name.database]
        group = name.database, name.role
        if not (mode := _mode(stated, readings.levels, group)):
            return None
        limit, opened = latest.get("database_limit", {}).get(group[:1], 0), latest.get("opened", {}).get(group, 0)
        pools.append(Pool(name=name, mode=mode, size=round(size), database_limit=round(limit), opened=round(opened)))
    if not pools:
        return None
    version = re.search(r"(\d{1,3})\.(\d{1,3})", " ".join(text for (text,) in latest.get("version", {})))
    most_clients = latest.get("max_client_conn", {}).get(())
    return ExistingPooler(
        source="console",
        version=(int(version[1]), int(version[2])) if version else None,
        settings={} if most_clients is None else {"max_client_conn": str(round(most_clients))},
        pools=tuple(pools),
    )


def _mode(stated: str, levels: Mapping[str, Mapping[Group, Floats]], group: Group) -> PoolMode | None:
    """The exporter gives a mode only where a database overrides the pooler's."""
    if stated in get_args(PoolMode):
        return cast(PoolMode, stated)
    active, busy = (np.nansum(levels.get(name, {}).get(group, 0)) for name in ("active", "busy"))
    return "transaction" if active > SHARING_FACTOR * busy else None
