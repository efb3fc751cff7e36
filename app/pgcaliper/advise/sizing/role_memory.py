"""work_mem for the few roles that cause the spills, in place of a rise for every connection."""

from dataclasses import replace

from pgcaliper.advise.budget import Configuration, Ledger, RoleMemory
from pgcaliper.advise.limits import limits_exceeded
from pgcaliper.advise.server import Server
from pgcaliper.advise.sizing.rounding import power_of_two_below
from pgcaliper.model.facts import Override
from pgcaliper.model.units import GB, parse_size
from pgcaliper.model.writers import SpillingRole

PIN = "role_work_mem"
"""One pin serves all of these roles, so that no role's name becomes a key."""
MOST_ROLES = 3
MOST_SPILLS = 0.8
NOTABLE_SPILL_SHARE = 0.1
LARGEST_WORK_MEM = GB
SPARE_SHARE_FOR_ROLES = 0.5
OLD_SESSION = 30
"""Seconds. Where no session is this old, they are replaced so often that all have the role's present value."""
IN_MEMORY_FACTOR = 4
"""Narrow rows take up to this many times their size on disk when they are sorted in memory."""


def spilling_roles(server: Server) -> tuple[SpillingRole, ...]:
    """Empty unless a few roles that log in cause most of the spills."""
    seen = server.facts.profile.spilling_roles if server.facts.profile else ()
    roles = tuple(each for each in seen if each.processes and each.share >= NOTABLE_SPILL_SHARE)[:MOST_ROLES]
    return roles if sum(each.share for each in roles) >= MOST_SPILLS else ()


def work_mem_for(spill_size: float, work_mem: int) -> int:
    # A hash spills in many small batches, so the size can understate the need: at least double work_mem.
    return 2 * power_of_two_below(max(spill_size * IN_MEMORY_FACTOR, work_mem * 2) - 1)


def spill_size(server: Server, role: SpillingRole) -> int:
    """A sample catches files part written, so a role that causes most spills gets at least their counted mean."""
    mean = server.facts.integer("workload.temp_file_size") or 0
    return max(role.spill_size, mean) if role.share >= MOST_SPILLS else role.spill_size or mean


def own_work_mem(server: Server, role: str) -> list[Override]:
    """What ALTER ROLE has set for it, everywhere or in one database."""
    return [each for each in server.facts.overrides if (each.role, each.name) == (role, "work_mem")]


def present_work_mem(ledger: Ledger, role: str) -> int:
    """Without a value of its own it is the largest that the role may inherit, which the plan must not lower."""
    own = [each for each in own_work_mem(ledger.server, role) if not each.database]
    inherited = (parse_size(each.value) for each in own_work_mem(ledger.server, ""))
    return parse_size(own[0].value) if own else max([ledger.now.work_mem, *inherited])


def wanted_work_mem(ledger: Ledger, role: SpillingRole) -> int:
    return work_mem_for(spill_size(ledger.server, role), present_work_mem(ledger, role.role))


def awaits_reconnection(ledger: Ledger, role: SpillingRole) -> bool:
    """Whether the role's own value would hold its spills, so that its old sessions probably do not have it yet."""
    server, present = ledger.server, present_work_mem(ledger, role.role)
    ages = (group.oldest or 0 for group in server.facts.connection_groups if group.role == role.role)
    is_enough = present > ledger.now.work_mem and 0 < spill_size(server, role) * IN_MEMORY_FACTOR <= present
    return is_enough and max(ages, default=0) >= OLD_SESSION


def with_role_memory(ledger: Ledger, config: Configuration) -> Configuration:
    """A sort spills all of its rows or none, so a role gets what it needs or nothing. The worst is served first."""
    server, spare = ledger.server, ledger.budget(config).os_cache * SPARE_SHARE_FOR_ROLES
    for role in spilling_roles(server):
        size = parse_size(server.pins[PIN]) if PIN in server.pins else wanted_work_mem(ledger, role)
        memory = RoleMemory(role.role, size, role.processes, _hash_factor(server, role.role))
        larger = replace(config, roles=(*config.roles, memory))
        if PIN in server.pins:
            config = larger
        elif awaits_reconnection(ledger, role):
            continue
        elif config.work_mem < size <= min(LARGEST_WORK_MEM, server.bounds("work_mem")[1]):
            fits = ledger.role_memory(larger) <= spare and not limits_exceeded(ledger, larger)
            config = larger if fits else config
    return config


def _hash_factor(server: Server, role: str) -> float:
    overrides = (each for each in server.facts.overrides if each.name == "hash_mem_multiplier")
    largest = max((float(each.value) for each in overrides if each.role in (role, "")), default=0)
    return max(largest / max(server.amount("hash_mem_multiplier"), 1), 1)
