"""The database time that huge pages save: in page faults, in TLB misses, and in reads that the freed memory caches."""

from dataclasses import replace

from pgcaliper.advise.budget import Ledger
from pgcaliper.advise.gains.ranges import Uncertain
from pgcaliper.advise.gains.transaction import SHARED_FAULT_SECONDS, MeanTransaction, mean_transaction
from pgcaliper.advise.server import Server
from pgcaliper.model.activity import WaitClass
from pgcaliper.model.effects import Estimate, Quantity

TLB_SECONDS_PER_BLOCK = Uncertain(0, 1e-6, 3e-6)
"""Calibrated. It is zero where the hot blocks fit in the TLB, which cannot be seen from outside."""
LARGEST_TLB_SHARE = Uncertain(0, 0.06, 0.12)
"""Of CPU time. n0derunner measured 7.5% more TPS on cached lookups, and the calibration loads up to 10%."""
LARGEST_FAULT_SHARE = 0.5
"""Judgement: of CPU time."""
SKEW = Uncertain(0, 1, 3)
"""Judgement: the disk reads that more OS cache saves, as a multiple of what it saves on data that is read evenly."""


def time_left(ledger: Ledger) -> Estimate | None:
    """Database time on huge pages, as a factor of today's on ordinary ones, with shared_buffers as it is.

    None unless PostgreSQL's CPU time and page faults were observed.
    """
    mean = mean_transaction(ledger)
    if ledger.now.huge_pages or not mean or not mean.cpu_seconds or mean.shared_faults is None:
        return None
    cpu = cpu_saved(mean.cpu_seconds, mean.shared_faults, mean.blocks)
    share = _share_bound_by_cpu(ledger.server, mean)
    saved = (share * on_cpu + in_reads for on_cpu, in_reads in zip(cpu, _reads_saved(ledger), strict=True))
    return Uncertain(*saved).as_factor_left(Quantity.TIME)


def _share_bound_by_cpu(server: Server, mean: MeanTransaction) -> float:
    """Of database time. On saturated CPUs, waits for internal locks and for other processes are waits for a CPU."""
    if not (server.cpu_saturated and (profile := server.facts.profile)):
        return mean.cpu_share
    return mean.cpu_share + profile.share(WaitClass.CONTENTION) + profile.share(WaitClass.OTHER)


def cpu_saved(cpu_seconds: float, shared_faults: float, blocks: float) -> Uncertain:
    """The share of that CPU time, in which there were so many faults and block accesses."""
    edges = zip(SHARED_FAULT_SECONDS, TLB_SECONDS_PER_BLOCK, LARGEST_TLB_SHARE, strict=True)
    return Uncertain(
        *(
            min(shared_faults * fault / cpu_seconds, LARGEST_FAULT_SHARE) + min(blocks * tlb / cpu_seconds, most_tlb)
            for fault, tlb, most_tlb in edges
        )
    )


def _reads_saved(ledger: Ledger) -> Uncertain:
    """The share of database time. The measured page tables become OS cache, and hold some of the uncached data."""
    server, facts = ledger.server, ledger.server.facts
    from_disk = facts.number("workload.postgres_disk_reads_per_second")
    if not (facts.profile and from_disk and ledger.measured_page_tables and server.data_size and server.memory):
        return Uncertain(0, 0, 0)
    freed = ledger.measured_page_tables - ledger.page_tables(replace(ledger.now, huge_pages=True))
    uncached = server.data_size - max(ledger.budget(ledger.now).os_cache, ledger.now.buffers)
    if uncached <= 0:
        return Uncertain(0, 0, 0)
    in_reads = facts.profile.share(WaitClass.READS)
    return Uncertain(*(in_reads * min(skew * freed / uncached, 1) for skew in SKEW))
