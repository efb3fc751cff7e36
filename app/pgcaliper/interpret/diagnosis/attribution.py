"""Who spent the database time and held the connections in one time range."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from pgcaliper.interpret.diagnosis.blocking import worst
from pgcaliper.interpret.diagnosis.wait_events import wait_class
from pgcaliper.model.activity import ActivityInterval, Blocker, Client, Usage, WaitClass
from pgcaliper.model.diagnosis import Consumer, WaitEvent

MOST_LISTED = 8
SMALLEST_LISTED = 0.01
CLEAR_FOR = 5
"""Seconds without a long block, after which it counts as ended."""


class Attribution:
    def __init__(self, history: Sequence[ActivityInterval], start: float, end: float) -> None:
        self._history = history
        overlaps = [(each, min(each.end, end) - max(each.start, start)) for each in history]
        self._intervals = [each for each, overlap in overlaps if overlap > 0]
        weighted = [
            (row, row.seconds * overlap / (each.end - each.start))
            for each, overlap in overlaps
            if overlap > 0
            for row in each.usage
        ]
        total = sum(seconds for _, seconds in weighted)
        self._shares = [(row, seconds / total) for row, seconds in weighted if total]

    def clients(self) -> tuple[Consumer, ...]:
        return self._consumers(lambda row: (row.client, "") if row.client != Client() else None)

    def queries(self) -> tuple[Consumer, ...]:
        return self._consumers(lambda row: (row.client, row.query_id) if row.query_id else None)

    def wait_events(self) -> tuple[WaitEvent, ...]:
        shares: dict[str, float] = defaultdict(float)
        for row, share in self._shares:
            shares[row.event] += share
        events = [WaitEvent(name, wait_class(name), round(share, 4)) for name, share in shares.items() if name]
        events.sort(key=lambda event: event.share, reverse=True)
        return tuple(event for event in events[:MOST_LISTED] if event.share >= SMALLEST_LISTED)

    def blockers(self) -> tuple[Blocker, ...]:
        found = worst(blocker for interval in self._intervals for blocker in interval.blockers)
        ended_at = _end_of_blocking(self._history)
        return tuple(replace(each, ended_at=ended_at) if each.blocks_for_long else each for each in found)

    def connection_peak(self) -> ActivityInterval | None:
        """The interval with the most connections."""
        return max(self._intervals, key=lambda each: each.peak_connections, default=None)

    def _consumers(self, key: Callable[[Usage], tuple[Client, str] | None]) -> tuple[Consumer, ...]:
        groups: dict[tuple[Client, str], dict[WaitClass, float]] = defaultdict(lambda: defaultdict(float))
        for row, share in self._shares:
            if group := key(row):
                groups[group][wait_class(row.event)] += share
        found = [
            Consumer(client, {each: round(share, 4) for each, share in shares.items()}, query_id)
            for (client, query_id), shares in groups.items()
        ]
        found.sort(key=lambda consumer: consumer.share, reverse=True)
        return tuple(consumer for consumer in found[:MOST_LISTED] if consumer.share >= SMALLEST_LISTED)


def _end_of_blocking(history: Sequence[ActivityInterval]) -> float | None:
    clear = 0.0
    for interval in reversed(history):
        # The blockers' query can be skipped or time out, so the waits themselves must have gone too.
        waited = sum(row.seconds for row in interval.usage if wait_class(row.event) is WaitClass.LOCKS)
        if waited >= (interval.end - interval.start) / 2 or any(each.blocks_for_long for each in interval.blockers):
            return interval.end if clear >= CLEAR_FOR else None
        clear += interval.end - interval.start
    return None
