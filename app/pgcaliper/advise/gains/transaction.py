"""What the mean observed transaction costs, which the estimates for huge pages and a pooler both start from."""

from dataclasses import dataclass

from pgcaliper.advise.budget import Ledger
from pgcaliper.advise.gains.ranges import Uncertain
from pgcaliper.model.activity import WaitClass
from pgcaliper.model.units import KB

FAULT_AROUND = 64 * KB
"""Linux maps this much of the shared segment in one read fault."""
FAULTS_PER_LOGIN = 750
"""Calibrated: those that a new backend has on either kind of page."""
SHARED_FAULT_SECONDS = Uncertain(2e-6, 7e-6, 14e-6)
"""Calibrated: one fault on the shared segment, with the unmapping of its pages when the backend ends."""


@dataclass(frozen=True)
class MeanTransaction:
    """Each figure but the rate is for one transaction."""

    rate: float
    cpu_seconds: float | None
    """Of all of PostgreSQL's processes, logins included. None if the host was not read."""
    database_seconds: float
    open_seconds: float
    """With the time spent idle in the transaction."""
    cpu_share: float
    storage_share: float
    """Both are of database time."""
    logins: float
    blocks: float
    shared_faults: float | None
    """None if page faults were not counted."""


def mean_transaction(ledger: Ledger) -> MeanTransaction | None:
    """None unless the server was observed at work, with its sessions' states."""
    facts = ledger.server.facts
    profile, rate = facts.profile, facts.number("workload.transactions_per_second")
    database_time, logins, blocks = (
        facts.number(f"workload.{name}") for name in ("database_time", "logins_per_second", "blocks_per_second")
    )
    if not (profile and profile.shares and rate and database_time) or facts.flag("workload.idle"):
        return None
    if logins is None or blocks is None:
        return None
    cores = (facts.number("workload.cpu_postgres") or 0) * (facts.number("host.cpu.count") or 0)
    idle_in_transaction = (profile.open_transactions or 0) - (profile.active_sessions or 0)
    faults = _shared_faults(ledger, logins, blocks)
    return MeanTransaction(
        rate=rate,
        cpu_seconds=cores / rate or None,
        database_seconds=database_time / rate,
        open_seconds=(database_time + idle_in_transaction) / rate,
        cpu_share=profile.share(WaitClass.CPU),
        storage_share=sum(map(profile.share, (WaitClass.READS, WaitClass.WRITES, WaitClass.COMMITS))),
        logins=logins / rate,
        blocks=blocks / rate,
        shared_faults=None if faults is None else faults / rate,
    )


def _shared_faults(ledger: Ledger, logins: float, blocks: float) -> float | None:
    """Per second. The kernel counts faults on private memory with them, so they are bounded in two ways.

    A block access causes one at most, and a backend maps each part of the segment only once in its life.
    """
    facts = ledger.server.facts
    if (faults := facts.number("workload.page_faults_per_second")) is None:
        return None
    if ledger.now.huge_pages:
        return 0
    age = max(facts.number("server.uptime") or 0, 1)
    new_backends = logins + ledger.now.connections / age
    first_touches = new_backends * ledger.touched(ledger.now) / FAULT_AROUND
    return max(min(faults - logins * FAULTS_PER_LOGIN, blocks, first_touches), 0)
