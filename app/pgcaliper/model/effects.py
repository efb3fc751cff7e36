"""What a change is expected to do, kept in figures so that a later assessment can check it."""

from enum import StrEnum

from msgspec import Struct

NOTABLE_CHANGE = 0.05
"""Of today's figure."""
PROBABLE_GAIN = 0.1
"""A smaller likely fall is not stated while the range allows a rise: one of 8% was measured as a rise of 20%."""


class Quantity(StrEnum):
    """What an estimate is of. The values are stored, so they never change."""

    READS = "reads"
    """Cache misses for each transaction, as a factor of today's."""
    TIME = "time"
    """Database time for each transaction, as a factor of today's."""
    SPILLS = "spills"
    """Bytes of temporary files for each transaction, as a factor of today's."""
    PAGE_TABLES = "page-tables"
    """Bytes, at the peak."""
    EARLY_CHECKPOINTS = "early-checkpoints"
    """Requested checkpoints an hour."""
    WAL = "wal"
    """Bytes of WAL for each transaction, as a factor. The factors of a plan's changes multiply."""
    POOLER_WAIT = "pooler-wait"
    """The seconds that a transaction waits at the pooler."""
    BACKENDS = "backends"
    """Client connections to the server, at the peak."""
    LATENCY = "latency"
    """For each transaction as the application sees it, with logins and any pooler, as a factor of today's."""
    CPU = "cpu"
    """PostgreSQL's CPU time for each transaction, as a factor of today's."""


class Estimate(Struct, frozen=True):
    quantity: Quantity
    value: float
    low: float
    high: float

    @property
    def direction(self) -> int:
        """Of a factor: -1 for a fall and 1 for a rise. 0 if little change is likely and the range allows both."""
        if self.low < 1 < self.high and -PROBABLE_GAIN < round(self.value - 1, 2) < NOTABLE_CHANGE:
            return 0
        return (self.value > 1) - (self.value < 1)

    def in_words(self, what: str) -> str:
        """Of a factor, such as `About 16% less database time (5–21%)`."""
        low, high = (round(100 * (end - 1)) for end in (self.low, self.high))
        signed = " to ".join(f"{end:+}%" if end else "0%" for end in (low, high)).replace("-", "−")
        if not self.direction:
            return f"No clear change in {what}" + (f" ({signed})" if low < high else "")
        likely = f"{abs(self.value - 1):.0%} {'less' if self.direction < 0 else 'more'} {what}"
        if low < 0 < high:
            span = f"from {-low}% less to {high}% more"
            return f"Probably {likely} ({span})"
        least, most = sorted((abs(low), abs(high)))
        return f"{'About' if self.value else 'Up to'} {likely}" + (f" ({least}–{most}%)" if least < most else "")


class Effect(Struct, frozen=True):
    text: str
    estimates: tuple[Estimate, ...] = ()
    """Empty where no later assessment could measure it."""
    seconds_to_settle: float = 0
    """How long the observed load must run after the change before the estimates hold."""

    def estimate(self, quantity: Quantity) -> Estimate | None:
        return next((each for each in self.estimates if each.quantity is quantity), None)


NO_MEASURABLE_GAIN = Effect("No measurable gain expected.")
