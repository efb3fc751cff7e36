"""The limits on the planned memory sizes. Sizing stays within them, and the plan warns when a pin does not."""

import math
from enum import Enum, auto

from pgcaliper.advise.budget import BACKEND_PAGE_TABLES, FREE_MEMORY_SHARE, Configuration, Ledger
from pgcaliper.advise.commit_limit import CommitLimit
from pgcaliper.advise.server import Server
from pgcaliper.model.logs import LogKind
from pgcaliper.model.units import MB

CONTAINER_DEV_SHM = 64 * MB
BUFFERS_ON_32_BITS = 1536 * MB
BUFFERS_ON_32_BIT_WINDOWS = 512 * MB
WORKING_MEMORY_ON_32_BITS = 256 * MB
"""A process has 3 GB of addresses, or 2 GB on Windows, and the shared segment needs one unbroken range of them."""


class Limit(Enum):
    BUDGET = auto()
    PAGE_TABLES = auto()
    HUGE_PAGE_POOL = auto()
    PROVIDER = auto()
    OVERCOMMIT = auto()
    DEV_SHM = auto()
    SHORTAGE = auto()
    ADDRESS_SPACE = auto()


def limits_exceeded(ledger: Ledger, config: Configuration) -> list[Limit]:
    """The limits that this configuration's increases go past. What the server does already is not held against it."""
    server, now = ledger.server, ledger.now
    changed = {name: size for name, size in _sizes(config).items() if size != _sizes(now)[name]}
    raised = {name: size for name, size in changed.items() if size > _sizes(now)[name]}
    more_buffers = config.buffers > now.buffers
    more_working_memory = config.work_mem > now.work_mem or config.maintenance_work_mem > now.maintenance_work_mem
    more_working_memory |= ledger.role_memory(config) > 0
    more = more_buffers or more_working_memory
    exceeded = {
        Limit.BUDGET: more and not has_headroom(ledger, config),
        Limit.SHORTAGE: more and short_of_memory(server),
        Limit.ADDRESS_SPACE: not all(fits_address_space(server, name, size) for name, size in raised.items()),
        Limit.PAGE_TABLES: more_buffers and not page_tables_allow(ledger, config),
        Limit.HUGE_PAGE_POOL: more_buffers and config.huge_pages and exceeds_cgroup_limit(ledger, config),
        Limit.PROVIDER: not all(_within_bounds(server, name, size) for name, size in changed.items()),
        Limit.OVERCOMMIT: more and not CommitLimit(ledger).can_grant(config),
        Limit.DEV_SHM: more_working_memory and dev_shm_needed(ledger, config) > dev_shm_room(server),
    }
    return [limit for limit, is_exceeded in exceeded.items() if is_exceeded]


def short_of_memory(server: Server) -> bool:
    """A shortage that the kernel reports overrides the budget, which must have missed something."""
    logs = server.facts.logs
    # With huge_pages = on, a failed start shows a lack of huge pages, and not of memory.
    refused = logs.current(LogKind.OUT_OF_MEMORY) or (
        logs.current(LogKind.SEGMENT_REFUSED) and server.shown("huge_pages") != "on"
    )
    return bool(server.recent_kills or server.stalls_on_memory or server.exhausted or refused)


def fits_address_space(server: Server, name: str, size: int) -> bool:
    if server.facts.integer("server.bits") != 32:
        return True
    if name != "shared_buffers":
        return size <= WORKING_MEMORY_ON_32_BITS
    return size <= (BUFFERS_ON_32_BIT_WINDOWS if server.facts.text("host.os") == "windows" else BUFFERS_ON_32_BITS)


def _sizes(config: Configuration) -> dict[str, int]:
    return {
        "shared_buffers": config.buffers,
        "work_mem": config.work_mem,
        "maintenance_work_mem": config.maintenance_work_mem,
    }


def _within_bounds(server: Server, name: str, size: int) -> bool:
    low, high = server.bounds(name)
    return low <= size <= high


def has_headroom(ledger: Ledger, config: Configuration) -> bool:
    return ledger.fits(config, FREE_MEMORY_SHARE) and ledger.fits_two_sorts(config)


def page_tables_allow(ledger: Ledger, config: Configuration) -> bool:
    return ledger.ceiling(config) + config.connections * BACKEND_PAGE_TABLES <= ledger.critical_level


def exceeds_cgroup_limit(ledger: Ledger, config: Configuration) -> bool:
    """Whether this segment would take more huge pages than the cgroup allows."""
    limit = ledger.page_pool.limit
    if limit is None:
        return False
    as_running = (config.buffers, config.max_connections) == (ledger.now.buffers, ledger.now.max_connections)
    reported = ledger.server.facts.integer("server.shared_memory") if as_running else None
    return limit < (reported or ledger.segment(config))


def dev_shm_room(server: Server) -> float:
    """The size of /dev/shm. Where it was not seen, a container is taken to have its default."""
    if server.facts.logs.current(LogKind.DEV_SHM_FULL):
        return 0
    if (size := server.facts.integer("host.memory.dev_shm")) is not None:
        return size
    # CloudNativePG mounts a memory-backed volume there.
    has_default = server.containerised and not server.platform.on_kubernetes and not server.managed
    return CONTAINER_DEV_SHM if has_default else math.inf


def dev_shm_needed(ledger: Ledger, config: Configuration) -> int:
    return dev_shm_for_joins(ledger, config) + dev_shm_for_maintenance(ledger, config)


def dev_shm_for_joins(ledger: Ledger, config: Configuration) -> int:
    """What parallel hash joins can take at the expected peak."""
    server, workers = ledger.server, ledger.parallel_workers(config.active)
    if not workers or not _uses_dev_shm(server):
        return 0
    leaders = math.ceil(workers / server.amount("max_parallel_workers_per_gather"))
    return (workers + leaders) * ledger.per_query(config.work_mem) + ledger.role_memory(config)


def dev_shm_for_maintenance(ledger: Ledger, config: Configuration) -> int:
    """One parallel VACUUM, or one parallel build of an HNSW index, can take all of maintenance_work_mem there."""
    server = ledger.server
    parallel = server.amount("max_parallel_maintenance_workers") and server.amount("max_parallel_workers")
    return config.maintenance_work_mem if parallel and _uses_dev_shm(server) else 0


def _uses_dev_shm(server: Server) -> bool:
    posix = server.facts.setting("dynamic_shared_memory_type") in (None, "posix")
    return server.linux and server.version >= 11 and posix
