"""What happened when in an observed period, and who held the connections and the time at each event."""

from collections.abc import Callable, Iterator

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from pgcaliper.interpret.diagnosis.attribution import Attribution
from pgcaliper.interpret.diagnosis.shares import Floats
from pgcaliper.interpret.diagnosis.writers import WriterAttribution
from pgcaliper.interpret.history import gaps
from pgcaliper.interpret.observation.window import Window
from pgcaliper.model.checkpoints import CheckpointPattern
from pgcaliper.model.diagnosis import Event, EventKind
from pgcaliper.model.facts import Facts
from pgcaliper.model.observation import Observation, TimeRange
from pgcaliper.model.series import Series
from pgcaliper.model.units import MB, MINUTE

MOST_OF_A_KIND = 3
SHORTEST_QUEUE = 3
"""Seconds, and two samples at least."""
SURGE = 2
FEWEST_IN_A_SURGE = 10
SPILL_EVENT_RATE = MB
"""A second."""
SMALLEST_SPILL = 16 * MB
LONGEST_PAUSE_IN_EVENT = 5 * MINUTE
"""Within one event. In a short observation it is a tenth of the period."""

_GAP_KINDS: dict[str, EventKind] = {gaps.NO_SAMPLES: "gap", gaps.RESET: "reset"}
_GAP_KINDS |= dict.fromkeys(gaps.FAILOVERS, "failover")

Mask = NDArray[np.bool_]


def at_connection_limit(window: Window, facts: Facts) -> Mask:
    """The samples in which an ordinary role would have been refused. pgcaliper's own sessions count."""
    reserved = (facts.setting_number(name) or 0 for name in ("superuser_reserved_connections", "reserved_connections"))
    limit = (facts.setting_number("max_connections") or np.inf) - sum(reserved)
    return window.column(Series.CONNECTIONS) + np.nan_to_num(window.column(Series.OWN_CONNECTIONS)) >= limit


def timeline(
    observation: Observation,
    facts: Facts,
    peak: TimeRange | None,
    batch: TimeRange | None,
    checkpoints: CheckpointPattern | None = None,
) -> tuple[Event, ...]:
    window = Window(observation)
    events = [*_from_series(_Periods(observation, window), window, facts)]
    if peak:
        active = Window(observation.between(peak.start, peak.end)).values(Series.ACTIVE)
        events.append(Event(kind="peak", start=peak.start, end=peak.end, size=max(active, default=0)))
    if batch:
        events.append(Event(kind="batch", start=batch.start, end=batch.end))
    spikes = sorted(checkpoints.spikes if checkpoints else (), key=lambda spike: spike.wal_rise, reverse=True)
    events += [
        Event(kind="checkpoint-spike", start=each.start, end=each.end, spike=each) for each in spikes[:MOST_OF_A_KIND]
    ]
    restarts = [marker.time for marker in observation.markers if marker.restart]
    events = [_attributed(event, observation) for event in events]
    events += [Event(kind="restart", start=time, end=time) for time in restarts[:MOST_OF_A_KIND]]
    for kind in dict.fromkeys(_GAP_KINDS.values()):
        times = [marker.time for marker in observation.markers if _GAP_KINDS.get(marker.text) == kind]
        events += [Event(kind=kind, start=time, end=time) for time in times[-MOST_OF_A_KIND:]]
    return tuple(sorted(events, key=lambda event: event.start))


class _Periods:
    def __init__(self, observation: Observation, window: Window) -> None:
        self._ends = np.array(observation.times)
        self._lengths = np.nan_to_num(window.column(Series.SECONDS))
        self._longest_pause = max(min(window.seconds / 10, LONGEST_PAUSE_IN_EVENT), 2 * observation.interval)

    def events(
        self,
        kind: EventKind,
        mask: Mask,
        values: Floats,
        size: Callable[[Floats], float] = np.max,
        *,
        sustained: bool = False,
    ) -> list[Event]:
        """The runs of samples in `mask`, across short pauses. Of many, those with the most of `values` are kept."""
        places = np.flatnonzero(mask)
        pauses = np.flatnonzero(np.diff(self._ends[places]) > self._longest_pause) + 1
        runs = [run for run in np.split(places, pauses) if len(run)]
        if sustained:
            runs = [run for run in runs if len(run) >= 2 and self._lengths[run].sum() >= SHORTEST_QUEUE]
        runs.sort(key=lambda run: values[run].sum(), reverse=True)
        return [
            Event(
                kind=kind,
                start=round(float(self._ends[run[0]] - self._lengths[run[0]]), 3),
                end=float(self._ends[run[-1]]),
                size=round(float(size(values[run])), 1),
            )
            for run in runs[:MOST_OF_A_KIND]
        ]


def _from_series(periods: _Periods, window: Window, facts: Facts) -> Iterator[Event]:
    connections, blocked = window.column(Series.CONNECTIONS), window.column(Series.WAIT_LOCK)
    refusing = periods.events("connection-limit", at_connection_limit(window, facts), connections)
    yield from refusing
    if counts := window.values(Series.CONNECTIONS):
        usual = float(np.median(counts))
        surging = connections >= max(SURGE * usual, usual + FEWEST_IN_A_SURGE)
        for surge in periods.events("connection-peak", surging, connections):
            if not any(surge.start <= each.end and each.start <= surge.end for each in refusing):
                yield surge
    yield from periods.events("blocking", blocked >= 1, blocked, sustained=True)
    queued = window.column(Series.POOLER_WAITING)
    yield from periods.events("pool-queue", queued >= 1, queued, sustained=True)
    spilling = window.column(Series.TEMP_BYTES)
    spills = periods.events("spills", spilling >= SPILL_EVENT_RATE, spilling * window.column(Series.SECONDS), np.sum)
    yield from (event for event in spills if event.size >= SMALLEST_SPILL)
    forced = window.column(Series.CHECKPOINTS_REQUESTED)
    yield from periods.events("checkpoints", forced > 0, forced, np.sum)


def _attributed(event: Event, observation: Observation) -> Event:
    during = Attribution(observation.activity, event.start, event.end)
    at_peak = during.connection_peak()
    spillers = WriterAttribution(observation, event.start, event.end).spills().writers if event.kind == "spills" else ()
    return replace(
        event,
        connections=at_peak.peak_connections if at_peak else 0,
        most_connections=next(iter(at_peak.connections), None) if at_peak else None,
        most_spilled=next(iter(spillers), None),
        most_time=next(iter(during.clients()), None),
        blocker=next(iter(during.blockers()), None) if event.kind == "blocking" else None,
    )
