"""How a later assessment differs from an earlier one."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from pgcaliper.model.effects import Estimate
from pgcaliper.model.experiments import Comparison
from pgcaliper.model.findings import Finding
from pgcaliper.model.units import human_number, human_size, milliseconds, percent


class ChangedFact(Struct, frozen=True):
    key: str
    label: str
    before: str
    after: str
    incidental: bool = False
    """It follows from another change, or moves by itself."""


Kept = Literal["as forecast", "better than forecast", "short of the forecast", "not applied", "too early to tell"]
FigureUnit = Literal["ms", "count", "bytes", "share", "seconds"]
FigureGroup = Literal["lead", "wait", "count", "context"]
"""The figures that come first; a part of the latency; a count that a change acts on; or one that only informs."""
Outcome = Literal["gain", "harm", "unblocked", "no-clear-change", "cannot-be-attributed", "too-early", "not-compared"]


class ChangeInterval(Struct, frozen=True):
    """The 95% interval of after minus before, in the figure's unit."""

    low: float
    high: float


class Delivered(Struct, frozen=True, kw_only=True):
    """What became of one figure of the real workload, beside what the earlier assessment forecast for it."""

    key: str
    label: str
    unit: FigureUnit
    before: float
    after: float
    promised: Estimate | None = None
    """In the same unit."""
    kept: Kept | None = None
    """None also where the measurement neither confirms nor refutes the forecast."""
    interval: ChangeInterval | None = None
    """None if there were too few samples, and in files of the first release."""
    group: FigureGroup = "count"
    attributed: bool = False
    """It moved, and a change that was applied accounts for that."""

    @property
    def direction(self) -> int:
        """-1 if it clearly fell, 1 if it clearly rose, and otherwise 0."""
        if not self.interval:
            return 0
        return 1 if self.interval.low > 0 else -1 if self.interval.high < 0 else 0

    def show(self, value: float) -> str:
        match self.unit:
            case "bytes":
                return human_size(value) if value >= 1 else "0 B"
            case "share":
                return f"{min(value, 0.999):.1%}" if 0 < value < 1 else percent(value)
            case "count":
                return human_number(value)
        return f"{human_number(milliseconds(value) if self.unit == 'seconds' else value)} ms"

    @property
    def movement(self) -> str:
        """`fell from 8 ms to 2 ms`."""
        way = "fell" if self.after < self.before else "rose"
        return f"{way} from {self.show(self.before)} to {self.show(self.after)}"


class Verdict(Struct, frozen=True):
    outcome: Outcome
    figure: str = ""
    """The key of the latency that it is about. Empty if none was measured both times."""
    reasons: tuple[str, ...] = ()


class Period(Struct, frozen=True):
    """The samples of one visit that were compared. Times are in seconds since the epoch."""

    start: float
    end: float
    kind: Literal["whole", "peak", "chosen", "after-warm-up"]


class OwnFigure(Struct, frozen=True):
    """A figure from elsewhere that the consultant entered, such as the application's p95 latency."""

    label: str
    before: float
    after: float
    unit: str = ""


class Difference(Struct, frozen=True, kw_only=True):
    label: str
    """What sets the later one apart, such as `PTI on, no PCID`."""
    before_at: datetime
    after_at: datetime
    facts: tuple[ChangedFact, ...]
    settings: tuple[ChangedFact, ...]
    resolved: tuple[Finding, ...]
    new: tuple[Finding, ...]
    unchanged: tuple[Finding, ...]
    comparisons: tuple[Comparison, ...]
    warnings: tuple[str, ...]
    """Ways in which the conditions were not alike."""
    context: tuple[str, ...] = ()
    """Published ranges for the mitigations that differ, each with its source."""
    delivered: tuple[Delivered, ...] = ()
    load_notes: tuple[str, ...] = ()
    """Why those figures may mislead: a cache that is still warming, another load, or a busier host."""
    wait_in_seconds: bool = False
    """False in files that stored the wait at the pooler in milliseconds, under the unit `seconds`."""
    verdict: Verdict | None = None
    """None in files of the first release."""
    periods: tuple[Period, Period] | None = None
    own_figures: tuple[OwnFigure, ...] = ()

    def figure(self, key: str) -> Delivered | None:
        return next((each for each in self.delivered if each.key == key), None)
