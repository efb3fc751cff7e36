"""Tells the kind of a workload from its rates. The thresholds are judgement, and the user can overrule the result."""

from dataclasses import dataclass

from pgcaliper.model.facts import Fact, inferred, unknown
from pgcaliper.model.units import MB, human_number, percent

IDLE_TRANSACTIONS = 2
IDLE_ACTIVE = 0.5
IDLE_TEMP_BYTES = MB
SCAN_ROWS_PER_SECOND = 200_000
SCAN_ROWS_PER_TRANSACTION = 2_000
SCAN_LONG_STATEMENTS = 0.5
ANALYTIC_ROWS_PER_TRANSACTION = 50_000
ANALYTIC_MOST_TRANSACTIONS = 50
ANALYTIC_MOST_WRITES = 5
READ_MOSTLY_WRITE_SHARE = 0.05


@dataclass(frozen=True)
class Rates:
    """Per second, but for the two mean counts of sessions, which a plain role cannot see."""

    transactions: float
    transaction_ids: float
    rows_read: float
    rows_written: float
    active: float | None
    long_statements: float | None
    queued: float = 0
    """The mean number of clients that waited at a pooler."""
    temp_bytes: float = 0

    @property
    def writes(self) -> float:
        """Transactions that wrote. A standby sees the primary's ids go by, but writes no rows."""
        return min(self.transaction_ids, self.rows_written)

    @property
    def write_share(self) -> float:
        return min(self.writes / self.transactions, 1) if self.transactions else 0

    @property
    def rows_per_transaction(self) -> float:
        return self.rows_read / max(self.transactions, 1)

    @property
    def scanning(self) -> bool:
        """A statement's rows are counted only when it ends, so long ones are a sign in themselves."""
        many_rows = self.rows_read >= SCAN_ROWS_PER_SECOND and self.rows_per_transaction >= SCAN_ROWS_PER_TRANSACTION
        return many_rows or (self.long_statements or 0) >= SCAN_LONG_STATEMENTS

    @property
    def idle(self) -> bool:
        return (
            self.transactions < IDLE_TRANSACTIONS
            and (self.active or 0) + self.queued < IDLE_ACTIVE
            and self.temp_bytes < IDLE_TEMP_BYTES
            and not self.scanning
        )

    @property
    def evidence(self) -> str:
        return (
            f"{human_number(self.transactions)} TPS, {percent(self.write_share)} of them writing; "
            f"{human_number(self.rows_read)} rows read and {human_number(self.rows_written)} written a second"
        )


def classify(rates: Rates, source: str) -> Fact:
    if rates.scanning:
        few_short_transactions = (
            rates.transactions < ANALYTIC_MOST_TRANSACTIONS
            or rates.rows_per_transaction >= ANALYTIC_ROWS_PER_TRANSACTION
        )
        if few_short_transactions and rates.writes < ANALYTIC_MOST_WRITES:
            return inferred("olap", f"big scans and little else, {source}", rates.evidence)
        return inferred("mixed", f"big scans beside short transactions, {source}", rates.evidence)
    if rates.transactions < IDLE_TRANSACTIONS:
        return unknown("too little ran to tell; observe at a busy time, or enter it", rates.evidence)
    if rates.write_share < READ_MOSTLY_WRITE_SHARE:
        return inferred("read-mostly", f"short transactions that seldom write, {source}", rates.evidence)
    return inferred("oltp", f"short transactions that often write, {source}", rates.evidence)
