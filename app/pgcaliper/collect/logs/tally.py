"""Counts the messages of one kind in constant memory."""

from dataclasses import dataclass

from pgcaliper.model.logs import Episode, LogKind, Messages, largest_episodes
from pgcaliper.model.units import HOUR, MINUTE

LONGEST_PAUSE = 5 * MINUTE
"""Within one episode."""
FEWEST_FOR_A_RATE = 5
"""Messages, in an excerpt of under a minute."""


@dataclass(slots=True)
class _Peak:
    """The largest sum in any one of a series of windows, each of which opens with a message."""

    length: float
    start: float = 0
    current: float = 0
    largest: float = 0

    def add(self, time: float, value: float) -> None:
        # Processes write their lines slightly out of order.
        if not -MINUTE < time - self.start < self.length:
            self.start, self.current = time, 0
        self.current += value
        if self.current > self.largest:
            self.largest = self.current


class MessageTally:
    def __init__(self, kind: LogKind) -> None:
        self._kind = kind
        self._count = self._dated = self._amounts = 0
        self._total = self._largest = 0.0
        self._busiest_minute, self._busiest_hour = _Peak(MINUTE), _Peak(HOUR)
        self._episodes: list[Episode] = []
        self._first, self._last = float("inf"), 0.0
        # The episode that is still open.
        self._start = self._end = self._episode_total = 0.0
        self._episode_count = 0

    def add(self, time: float | None, amount: float | None, weight: int, *, repeated: bool = False) -> None:
        """A repeated report of an event only adds its amount."""
        if amount is not None:
            self._amounts += weight
            self._total += amount * weight
            if amount > self._largest:
                self._largest = amount
        if repeated:
            return
        self._count += weight
        if time is None:
            return
        if not self._start - LONGEST_PAUSE <= time <= self._end + LONGEST_PAUSE:
            self._close_episode()
            self._start = self._end = time
        elif time > self._end:
            self._end = time
        elif time < self._start:
            self._start = time
        self._episode_count += weight
        self._busiest_minute.add(time, weight)
        if amount:
            self._episode_total += amount * weight
            self._busiest_hour.add(time, amount * weight)

    def _close_episode(self) -> None:
        if self._episode_count:
            self._dated += self._episode_count
            self._first, self._last = min(self._first, self._start), max(self._last, self._end)
            episode = Episode(self._start, self._end, self._episode_count, self._episode_total)
            self._episodes = largest_episodes([*self._episodes, episode])
        self._episode_count, self._episode_total = 0, 0

    def messages(self, log_seconds: float) -> Messages:
        """`log_seconds` is the time that the whole log covers."""
        self._close_episode()
        rate = self._busiest_minute.largest / MINUTE
        if self._dated >= FEWEST_FOR_A_RATE and log_seconds < MINUTE:
            rate = (self._dated - 1) / (self._last - self._first or 1)
        amount_rate = self._busiest_hour.largest / min(max(log_seconds, MINUTE), HOUR)
        return Messages(
            kind=self._kind,
            count=self._count,
            first=self._first if self._dated else None,
            last=self._last if self._dated else None,
            mean=self._total / self._amounts if self._amounts else None,
            largest=self._largest if self._amounts else None,
            peak_rate=rate if self._dated else None,
            peak_amount_rate=amount_rate if self._dated and self._amounts else None,
            episodes=tuple(self._episodes),
        )
