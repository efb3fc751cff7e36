"""One memory budget, which every recommended value has to fit."""

import functools
from dataclasses import dataclass, replace

from pgcaliper.advise.huge_page_pool import PAGE_TABLE_ENTRY, USUAL_HUGE_PAGE_SIZE, read_huge_page_pool
from pgcaliper.advise.segment import segment_size
from pgcaliper.advise.server import Server
from pgcaliper.model.plan import Budget
from pgcaliper.model.units import GB, KB, MB

BACKEND_MEMORY = 3 * MB
BACKEND_PAGE_TABLES = 128 * KB
PAGE_TABLES_WARNING_SHARE = 0.02
PAGE_TABLES_WARNING_SIZE = 256 * MB
PAGE_TABLES_CRITICAL_SHARE = 0.10
OS_RESERVE_SHARE = 0.05
SMALL_OS_RESERVE = 256 * MB
LARGEST_OS_RESERVE = 16 * GB
VACUUM_LIMIT_BEFORE_17 = GB
# A measurement stands as it is for a number of connections this close to the one it was taken with.
SIMILAR_CONNECTIONS = 0.1
# The host's other processes, and PostgreSQL's background ones, have page tables too.
HOST_PAGE_TABLES_MARGIN = 1.25
# Backends with large caches of plans and catalogs reach this size in ordinary use.
GROWN_BACKEND = 20 * MB
BLOAT_SHARE = 0.25
FREE_MEMORY_SHARE = 0.05
"""The share of memory that an increase must leave unclaimed, so that an ordinary day does not undo it."""


@dataclass(frozen=True)
class RoleMemory:
    """A planned work_mem for one role."""

    role: str
    work_mem: int
    processes: int
    """The most that it has active at once."""
    hash_factor: float = 1
    """How much larger its own hash_mem_multiplier is than the server's."""


@dataclass(frozen=True)
class Configuration:
    """Everything that a plan can change and the budget depends on."""

    buffers: int
    work_mem: int
    maintenance_work_mem: int
    max_connections: int
    connections: int
    active: int
    huge_pages: bool
    pool_pages: int
    roles: tuple[RoleMemory, ...] = ()


class Ledger:
    """Prices any configuration of one server: says how much memory it would need at the expected peak."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self._segment_size = functools.cache(functools.partial(segment_size, server))
        self.page_pool = read_huge_page_pool(server)
        self.page_size = server.facts.integer("host.page_size") or 4 * KB
        self.now = Configuration(
            buffers=int(server.amount("shared_buffers")),
            work_mem=int(server.amount("work_mem")),
            maintenance_work_mem=int(server.amount("maintenance_work_mem")),
            max_connections=server.connection_limit,
            connections=server.open_connections,
            active=min(server.peak_active, server.open_connections),
            huge_pages=bool(self.page_pool.in_use),
            pool_pages=self.page_pool.known_pages,
        )
        per_backend = self.ceiling_per_backend(self.now) + BACKEND_PAGE_TABLES
        self.critical_level = int(server.memory * PAGE_TABLES_CRITICAL_SHARE)
        warning_level = max(int(server.memory * PAGE_TABLES_WARNING_SHARE), PAGE_TABLES_WARNING_SIZE)
        self.warning_level = min(warning_level, self.critical_level)
        own_page_tables = self._at_peak("server.page_tables", per_backend)
        self.measured_page_tables = self._hosts_page_tables() if own_page_tables is None else own_page_tables
        self.private_memory = self._at_peak("server.private_memory", BACKEND_MEMORY)

    def _hosts_page_tables(self) -> int | None:
        """The whole host's figure, if this server can have built it. A small one may be from a quiet moment."""
        server, size = self.server, self.server.facts.integer("host.memory.page_tables") or 0
        if server.facts.known("server.page_tables") or not server.alone_on_host or size <= self.warning_level:
            return None
        most = self.now.max_connections * (self.ceiling_per_backend(self.now) + BACKEND_PAGE_TABLES)
        return size if size <= most * HOST_PAGE_TABLES_MARGIN else None

    def _at_peak(self, key: str, per_backend: int) -> int | None:
        """A sum over the backends that were measured, scaled to the number expected at peak."""
        total = self.server.facts.integer(key)
        counted = self.server.facts.integer("server.backends_measured")
        # An entered sum stands for the peak, unless the backends behind it were entered too.
        at_peak = self.server.entered(key) and not self.server.entered("server.backends_measured")
        if total is None or counted is None or at_peak:
            return total
        more = self.now.connections - counted
        if abs(more) <= max(counted * SIMILAR_CONNECTIONS, 1):
            return total
        if counted == 0:
            return None
        if more <= 0:
            return total * self.now.connections // counted
        return total + more * min(per_backend, total // counted)

    @property
    def notable_ceiling(self) -> int:
        """From here, page tables call for a change. A guess at the connections justifies none short of critical."""
        guessed = not (self.server.facts.known("server.connections.total") or self.server.application_connections)
        return self.critical_level if guessed and self.measured_page_tables is None else self.warning_level

    def segment(self, config: Configuration) -> int:
        return self._segment_size(config.buffers, config.max_connections)

    def touched(self, config: Configuration) -> int:
        """The most shared memory that one backend can come to map."""
        segment = self.segment(config)
        return min(segment, self.server.data_size or segment)

    def ceiling_per_backend(self, config: Configuration) -> int:
        page_size = self.page_pool.page_size if config.huge_pages else self.page_size
        return self.touched(config) * PAGE_TABLE_ENTRY // page_size if self.server.linux else 0

    def ceiling(self, config: Configuration) -> int:
        """The page tables that all backends would hold if each lived long and touched all that it could."""
        return config.connections * self.ceiling_per_backend(config)

    def page_tables(self, config: Configuration) -> int:
        """The page tables to budget for: the measurement scaled to this configuration, or else the capped ceiling."""
        own = config.connections * BACKEND_PAGE_TABLES
        most = self.ceiling(config) + own
        if self.measured_page_tables is None and self.server.platform.sizes_buffers:
            return own
        if self.measured_page_tables is None or (self.now.huge_pages and not config.huge_pages):
            return min(most, self.critical_level)
        carried = self.measured_page_tables * config.connections // self.now.connections
        if config.connections > self.now.connections:
            carried = min(carried, max(most, self.measured_page_tables))
        if config.buffers < self.now.buffers or config.huge_pages != self.now.huge_pages:
            return min(carried, most)
        return carried if config.buffers == self.now.buffers else max(carried, min(most, self.critical_level))

    def per_query(self, work_mem: int) -> int:
        """The working memory of one active process: one hash at its limit, or two at once for analytics."""
        operations = 2 if self.server.kind == "olap" else 1
        return int(work_mem * max(self.server.amount("hash_mem_multiplier"), 1) * operations)

    def per_role_query(self, role: RoleMemory) -> int:
        return int(self.per_query(role.work_mem) * role.hash_factor)

    def role_memory(self, config: Configuration) -> int:
        """What the planned values of roles add to the peak."""
        usual = self.per_query(config.work_mem)
        return sum(role.processes * max(self.per_role_query(role) - usual, 0) for role in config.roles)

    def parallel_workers(self, active: int) -> int:
        wanted = int(active * self.server.amount("max_parallel_workers_per_gather"))
        return min(wanted, int(self.server.amount("max_parallel_workers"))) if self.server.version >= 10 else wanted

    def budget(self, config: Configuration, *, every_vacuum: bool = False) -> Budget:
        server = self.server
        as_running = (config.buffers, config.max_connections) == (self.now.buffers, self.now.max_connections)
        segment = (as_running and server.facts.integer("server.shared_memory")) or self.segment(config)
        memory = self._memory(segment if config.huge_pages else 0)
        unused = self._unused_huge_pages(config, segment, memory)
        if config.huge_pages and unused <= USUAL_HUGE_PAGE_SIZE:
            # The rest of the segment's last page is not worth a line of its own.
            segment, unused = segment + unused, 0
        vacuum = int(server.amount("autovacuum_work_mem")) or config.maintenance_work_mem
        if server.version < 17:
            vacuum = min(vacuum, VACUUM_LIMIT_BEFORE_17)
        vacuums = int(server.amount("autovacuum_max_workers")) if every_vacuum else 1
        return Budget(
            memory=memory,
            shared_segment=segment,
            page_tables=self.page_tables(config),
            backends=self._backends(config.connections),
            working_memory=self._working_memory(config),
            maintenance=config.maintenance_work_mem + self._own_maintenance(config) + vacuums * vacuum,
            unused_huge_pages=unused,
            os_reserve=os_reserve(server.memory),
        )

    def worst_case(self, config: Configuration) -> Budget:
        everyone = max(config.max_connections, config.connections)
        return self.budget(replace(config, connections=everyone, active=everyone), every_vacuum=True)

    def fits(self, config: Configuration, headroom: float = 0) -> bool:
        budget = self.budget(config)
        return budget.needed <= budget.memory * (1 - headroom)

    def surely_overruns(self, config: Configuration) -> bool:
        """Whether it is over budget even if page tables that were never measured come to nothing."""
        budget = self.budget(config)
        guessed = budget.page_tables if self.measured_page_tables is None else 0
        return budget.needed - guessed > budget.memory

    def second_sorts(self, config: Configuration) -> int:
        """Room for a second sort or hash in each active process of a mixed load. Analytics has it in the budget."""
        return self._usual_working_memory(config) if self.server.kind == "mixed" else 0

    def fits_two_sorts(self, config: Configuration) -> bool:
        budget = self.budget(config)
        return budget.needed + self.second_sorts(config) <= budget.memory

    def bloat(self, config: Configuration) -> int:
        """What overgrown backends hold beyond their sorts and would give back on reconnecting; zero if it is little."""
        held = (self.private_memory or 0) - self._usual_working_memory(self.now)
        if held < max(self.now.connections * GROWN_BACKEND, self.server.memory * BLOAT_SHARE):
            return 0
        backends = min(config.connections, self.now.connections)
        return held * backends // self.now.connections - backends * BACKEND_MEMORY

    def set_by_roles(self, config: Configuration) -> int:
        """What ALTER ROLE and ALTER DATABASE add to the peak. No server-wide setting takes it back."""
        return self._own_working_memory(config) + self._own_maintenance(config)

    def bloat_and_role_memory(self, config: Configuration) -> int:
        """Freed by reconnecting or by ALTER ROLE, so no server-wide setting is lowered to make room for it."""
        return self.bloat(config) + self.set_by_roles(config)

    def overrun_is_from_bloat_or_roles(self, config: Configuration) -> bool:
        budget = self.budget(config)
        return 0 < budget.needed - budget.memory <= self.bloat_and_role_memory(config)

    def _own_working_memory(self, config: Configuration) -> int:
        if not (memory := self.server.facts.integer("server.own_working_memory")):
            return 0
        sessions = self.server.facts.integer("server.own_working_memory_sessions") or 1
        still_busy = min(sessions, config.active)
        return still_busy * max(memory // sessions - self.per_query(config.work_mem), 0)

    def _own_maintenance(self, config: Configuration) -> int:
        return max((self.server.facts.integer("server.own_maintenance_memory") or 0) - config.maintenance_work_mem, 0)

    def _working_memory(self, config: Configuration) -> int:
        return self._usual_working_memory(config) + self._own_working_memory(config) + self.role_memory(config)

    def _usual_working_memory(self, config: Configuration) -> int:
        return (config.active + self.parallel_workers(config.active)) * self.per_query(config.work_mem)

    def _backends(self, connections: int) -> int:
        if self.private_memory is None:
            return connections * BACKEND_MEMORY
        more = connections - self.now.connections
        if more > 0:
            return self.private_memory + more * BACKEND_MEMORY
        return self.private_memory * connections // self.now.connections

    def _memory(self, on_huge_pages: int) -> int:
        server = self.server
        counted = server.facts.flag("host.huge_pages.count_towards_limit")
        outside_limit = counted is False or (counted is None and bool(self.page_pool.limit))
        if not server.limited or not outside_limit:
            return server.memory
        together = server.memory + min(on_huge_pages, self.page_pool.limit or on_huge_pages)
        return min(together, server.host_memory or together)

    def _unused_huge_pages(self, config: Configuration, segment: int, memory: int) -> int:
        server, pool = self.server, self.page_pool
        if server.managed:
            return 0
        unused = (config.pool_pages - pool.foreign) * pool.page_size
        other_pools = server.facts.integer("host.huge_pages.other_pools") or 0
        unused = max(unused + (other_pools if pool.other_size else 0) - (segment if config.huge_pages else 0), 0)
        unused += 0 if pool.other_size else other_pools
        # Pages in use by others count here unless they were already taken off as another cluster's.
        unused += max(pool.foreign * pool.page_size - server.held_by_others.get("other clusters", 0), 0)
        # Under a cgroup's limit, the pool comes first out of the part of the host that lies beyond that limit.
        beyond_limit = server.host_memory - memory if server.ram else unused
        return max(unused - beyond_limit, 0)


def os_reserve(memory: int) -> int:
    return min(max(int(memory * OS_RESERVE_SHARE), min(memory // 8, SMALL_OS_RESERVE)), LARGEST_OS_RESERVE)
