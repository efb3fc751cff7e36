"""How much of the temporary files a larger work_mem removes, and the database time that this saves."""

import math
from collections.abc import Callable, Iterator

from pgcaliper.advise.budget import Configuration
from pgcaliper.advise.gains.ranges import Uncertain
from pgcaliper.advise.server import Server
from pgcaliper.advise.sizing.role_memory import IN_MEMORY_FACTOR, MOST_SPILLS
from pgcaliper.model.activity import WaitClass
from pgcaliper.model.effects import Estimate, Quantity
from pgcaliper.model.units import MB

MEMORY_PER_SPILLED_BYTE = Uncertain(1.2, 2.5, IN_MEMORY_FACTOR)
"""From wide rows to narrow ones, whose bookkeeping in memory outweighs their data."""
SPREAD_IN_ONE_QUERY = Uncertain(1, 1, 2)
SPREAD_ABOVE_THE_MEAN = Uncertain(1, 3, 16)
"""Judgement: the largest spills as a multiple of the size that was seen, for one query and for the mean file."""
CPU_SECONDS_PER_SPILLED_MB = Uncertain(-0.002, 0.001, 0.008)
"""Beyond the waits. It can be negative, as a sort in small runs makes better use of the CPU's caches."""
LARGEST_SAVING = 0.9


def spills_left(server: Server, now: Configuration, planned: Configuration) -> Estimate | None:
    """As a factor of today's bytes. None if the size of no spill is known."""
    if not (spills := list(_spills(server))):
        return None
    of_role = {each.role: each.work_mem for each in planned.roles}

    def left(edge: Callable[[Uncertain], float]) -> float:
        removed = sum(
            share * _share_that_fits(size * edge(MEMORY_PER_SPILLED_BYTE), edge(spread), memory)
            for role, size, share, spread in spills
            if (memory := of_role.get(role, planned.work_mem)) > now.work_mem
        )
        return round(max(1 - removed, 0), 2)

    return Estimate(
        Quantity.SPILLS, left(lambda each: each.likely), left(lambda each: each.low), left(lambda each: each.high)
    )


def _spills(server: Server) -> Iterator[tuple[str, float, float, Uncertain]]:
    """Role, size, share of the bytes and spread. What was not measured for a query has the size of the mean file."""
    profile, mean = server.facts.profile, server.facts.number("workload.temp_file_size")
    measured = profile.spill_sizes if profile else ()
    for each in measured:
        # A sample catches files part written.
        size = max(each.size, mean or 0) if each.share >= MOST_SPILLS else each.size
        yield each.role, size, each.share, SPREAD_IN_ONE_QUERY
    if not mean:
        return
    rest = 1 - sum(each.share for each in measured)
    for role in profile.spilling_roles if profile else ():
        share = max(role.share - sum(each.share for each in measured if each.role == role.role), 0)
        rest -= share
        yield role.role, role.spill_size or mean, share, SPREAD_ABOVE_THE_MEAN
    yield "", mean, max(rest, 0), SPREAD_ABOVE_THE_MEAN


def _share_that_fits(needed: float, spread: float, memory: int) -> float:
    """Of bytes that are spread evenly, on a log scale, over needs from `needed` to `spread` times that."""
    if memory >= needed * spread:
        return 1
    return math.log(memory / needed, spread) if memory > needed else 0


def time_left(server: Server, spills: Estimate) -> Estimate | None:
    """Database time as a factor of today's. None unless that time was divided by wait event."""
    facts = server.facts
    waits = facts.profile.shares.get(WaitClass.SPILLS) if facts.profile else None
    database_time, written = facts.number("workload.database_time"), facts.number("workload.temp_per_second")
    if not waits or not database_time or not written:
        return None
    least, likely, most = (
        min(wait + cpu_seconds * written / MB / database_time, LARGEST_SAVING)
        for wait, cpu_seconds in zip((waits.low, waits.value, waits.high), CPU_SECONDS_PER_SPILLED_MB, strict=True)
    )
    removed = 1 - spills.high, 1 - spills.low
    saved = Uncertain(min(least * each for each in removed), likely * (1 - spills.value), most * max(removed))
    return saved.as_factor_left(Quantity.TIME)
