"""The load profile of the time range that the advice rests on."""

from collections.abc import Iterator
from statistics import fmean

import numpy as np

from pgcaliper.interpret.diagnosis.attribution import Attribution
from pgcaliper.interpret.diagnosis.shares import mean_active
from pgcaliper.interpret.diagnosis.timeline import at_connection_limit
from pgcaliper.interpret.diagnosis.writers import WriterAttribution
from pgcaliper.interpret.observation.database_time import divided_time
from pgcaliper.interpret.observation.window import Window
from pgcaliper.model.checkpoints import CheckpointPattern
from pgcaliper.model.diagnosis import Event, LoadProfile, PoolDemand
from pgcaliper.model.facts import Facts
from pgcaliper.model.observation import Observation
from pgcaliper.model.series import PoolSeries, Series


def load_profile(
    observation: Observation,
    facts: Facts,
    timeline: tuple[Event, ...] = (),
    checkpoints: CheckpointPattern | None = None,
) -> LoadProfile | None:
    """None if it holds no whole sample."""
    window = Window(observation)
    if window.seconds <= 0:
        return None
    lengths = np.nan_to_num(window.column(Series.SECONDS))
    start, end = observation.times[0] - float(lengths[0]), observation.times[-1]
    who, written = Attribution(observation.activity, start, end), WriterAttribution(observation, start, end)
    active, queue, at_peak = mean_active(window), window.mean(Series.POOLER_WAITING), who.connection_peak()
    return LoadProfile(
        active_sessions=None if active is None else round(active, 3),
        open_transactions=None if active is None else round(active + (window.mean(Series.IDLE_IN_TRANSACTION) or 0), 3),
        connections=window.mean(Series.CONNECTIONS),
        pools=tuple(_pool_demands(observation, facts)),
        snapshots=round(window.total(Series.SNAPSHOTS) or len(window.values(Series.ACTIVE))),
        shares=divided_time(window),
        wait_events=who.wait_events(),
        clients=who.clients(),
        queries=who.queries(),
        blockers=who.blockers(),
        pooler_queue=None if queue is None else round(queue, 3),
        at_connection_limit=round(float(lengths[at_connection_limit(window, facts)].sum()) / window.seconds, 4),
        most_connections=next(iter(at_peak.connections), None) if at_peak else None,
        timeline=timeline,
        spills=written.spills(),
        wal=written.wal(),
        spilling_roles=written.spilling_roles(),
        spill_sizes=written.spill_sizes(),
        checkpoints=checkpoints,
    )


def _pool_demands(observation: Observation, facts: Facts) -> Iterator[PoolDemand]:
    by_session = {pool.name for pool in (facts.pooler.pools if facts.pooler else ()) if pool.mode == "session"}
    for number, name in enumerate(observation.pools):
        busy, held, waiting = (
            [value for value in observation.series.get(each.of(number), ()) if value is not None]
            for each in (PoolSeries.BUSY, PoolSeries.HELD, PoolSeries.WAITING)
        )
        # The pooler counts the time in transactions exactly, but a session holds its connection between them too.
        used = held if held and sum(held) > 0 and name not in by_session else busy
        if used:
            yield PoolDemand(name, round(fmean(used) + fmean(waiting or [0]), 3))
