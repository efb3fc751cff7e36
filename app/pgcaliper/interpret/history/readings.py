"""What one exporter gave over a period, on a grid of times that all exporters share. NaN stands for no value."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Group = tuple[str, ...]
"""The values of the labels that a figure is kept apart by. Empty for a figure of the whole target."""
SESSION_LABELS = ("state", "backend_type", "wait_event_type", "wait_event")
USAGE_LABELS = ("usename", "application_name", "wait_event_type", "wait_event")


@dataclass(frozen=True)
class Grid:
    """In whole seconds since the epoch. Sample `i` covers the step that ends at `times[i]`."""

    first: int
    step: int
    count: int

    @property
    def times(self) -> Floats:
        return self.first + self.step * np.arange(self.count, dtype=float)

    @property
    def last(self) -> int:
        return self.first + self.step * (self.count - 1)

    def divided(self, parts: int) -> "Grid":
        """With `parts` points in each step."""
        step = self.step // parts
        return Grid(self.first - self.step + step, step, self.count * parts)


@dataclass
class ExporterReadings:
    scraped_at: Floats
    """The time of the last scrape up to each point."""
    elapsed: Floats
    """The seconds between the scrapes that each gain lies between. Zero without a new scrape, and NaN across a gap."""
    gains: dict[str, dict[Group, Floats]] = field(default_factory=dict)
    """Of the counters. Each series was differenced before any were added up."""
    levels: dict[str, dict[Group, Floats]] = field(default_factory=dict)
    latest: dict[str, dict[Group, float]] = field(default_factory=dict)
    reset: NDArray[np.bool_] | None = None
    """Where some series of the anchor fell."""

    def rate(self, name: str, group: Group = ()) -> Floats:
        """A counter that fell was reset, and gives no rate."""
        gain = self.gains.get(name, {}).get(group, self.nothing)
        return ratio(np.where(gain < 0, np.nan, gain), self.elapsed)

    def rates(self, name: str) -> dict[Group, Floats]:
        return {group: self.rate(name, group) for group in self.gains.get(name, {})}

    def level(self, name: str) -> Floats:
        return self.levels.get(name, {}).get((), self.nothing)

    def last_level(self, name: str) -> float | None:
        seen = self.level(name)[~np.isnan(self.level(name))]
        return float(seen[-1]) if len(seen) else None

    @property
    def nothing(self) -> Floats:
        return np.full(len(self.elapsed), np.nan)


def ratio(part: Floats, whole: Floats) -> Floats:
    """NaN where the whole is not above zero."""
    quotient: Floats = np.divide(part, whole, out=np.full(np.shape(part), np.nan), where=whole > 0)
    return quotient
