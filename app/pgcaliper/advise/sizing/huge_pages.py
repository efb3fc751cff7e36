"""Whether the server should run on huge pages, and how large their pool must be."""

from dataclasses import dataclass, replace
from enum import Enum, auto

from pgcaliper.advise import lab
from pgcaliper.advise.budget import Configuration, Ledger
from pgcaliper.advise.huge_page_pool import on_system_v
from pgcaliper.advise.limits import exceeds_cgroup_limit, short_of_memory
from pgcaliper.advise.sizing.buffer_target import GROWTH_FACTOR, LARGEST_SHARE_ON_ORDINARY_PAGES, Basis, BufferTarget
from pgcaliper.model.findings import CheckCode
from pgcaliper.model.units import GB, MB, Unit

LARGE_BUFFERS = 7.5 * GB
SURPLUS_SHARE = 0.05
SURPLUS_SIZE = 256 * MB
LARGEST_ROUNDING_SHARE = 0.10
# A pool of at least this share of the segment was evidently meant for it.
INTENDED_POOL_SHARE = 0.5
GROWTH_HORIZON_HOURS = 24


class HugePageObstacle(Enum):
    """Why the plan cannot set up or resize a pool."""

    SYSTEM = auto()
    VERSION = auto()
    PROVIDER = auto()
    SYSTEM_V = auto()
    CGROUP = auto()
    OVERRUN = auto()
    CONSTRAINT = auto()
    DECLINED = auto()
    LAB = auto()
    PAGE_SIZE = auto()


class HugePageReason(Enum):
    """Why the server should run on huge pages."""

    PAGE_TABLES = auto()
    WHOLE_DATA = auto()
    LARGE_BUFFERS = auto()
    POOL_RESERVED = auto()
    IN_USE = auto()
    DEMANDED = auto()


@dataclass(frozen=True)
class HugePageChoice:
    reason: HugePageReason | None
    """Why they are called for, even if something stands in the way."""
    blocker: HugePageObstacle | None
    mode: str | None
    """The planned value of the setting."""


def find_blocker(ledger: Ledger) -> HugePageObstacle | None:
    server, pool = ledger.server, ledger.page_pool
    result = lab.on_huge_pages(server)
    critical = (ledger.measured_page_tables or 0) > ledger.critical_level
    too_coarse = pool.page_size > server.memory * LARGEST_ROUNDING_SHARE
    tests = {
        HugePageObstacle.SYSTEM: not server.linux,
        HugePageObstacle.VERSION: not server.exists("huge_pages"),
        HugePageObstacle.PROVIDER: server.managed,
        HugePageObstacle.SYSTEM_V: on_system_v(server),
        HugePageObstacle.CGROUP: pool.limit == 0 or (pool.in_use and exceeds_cgroup_limit(ledger, ledger.now)),
        HugePageObstacle.CONSTRAINT: server.facts.flag("constraints.no_huge_pages"),
        HugePageObstacle.DECLINED: CheckCode.HUGE_PAGES in server.dismissed or server.pins.get("huge_pages") == "off",
        HugePageObstacle.LAB: result and result.overrules and not critical and not pool.in_use,
        HugePageObstacle.OVERRUN: short_of_memory(server) and not critical and not pool.in_use and not pool.available,
        HugePageObstacle.PAGE_SIZE: pool.other_size or not pool.size_known or too_coarse,
    }
    return next((blocker for blocker, applies in tests.items() if applies), None)


def find_reason(ledger: Ledger, config: Configuration, target: BufferTarget) -> HugePageReason | None:
    server, pool = ledger.server, ledger.page_pool
    ordinary = replace(config, huge_pages=False)
    growth = (server.facts.number("workload.page_table_growth", Unit.BYTES_PER_HOUR) or 0) * GROWTH_HORIZON_HOURS
    page_tables = ledger.ceiling(ordinary)
    if ledger.measured_page_tables is not None and not pool.in_use and config.buffers == ledger.now.buffers:
        page_tables = min(page_tables, int(ledger.page_tables(ordinary) + max(growth, 0)))
    whole_data = target.basis is Basis.WHOLE_DATA
    intended_for_server = owns_pool(ledger) and pool.available > max(
        ledger.segment(ledger.now) * INTENDED_POOL_SHARE, SURPLUS_SIZE
    )
    taken_at_restart = config.buffers != ledger.now.buffers and pool.available >= ledger.segment(config)
    # Buffers that the data will never fill cost nothing on ordinary pages, while a pool takes all of their memory.
    filled = min(config.buffers, (server.data_size or config.buffers) * GROWTH_FACTOR)
    tests = {
        HugePageReason.PAGE_TABLES: page_tables > ledger.notable_ceiling,
        HugePageReason.WHOLE_DATA: whole_data and config.buffers > server.memory * LARGEST_SHARE_ON_ORDINARY_PAGES,
        HugePageReason.LARGE_BUFFERS: filled >= LARGE_BUFFERS,
        HugePageReason.IN_USE: pool.in_use,
        HugePageReason.POOL_RESERVED: server.shown("huge_pages") == "try" and (intended_for_server or taken_at_restart),
        HugePageReason.DEMANDED: server.pins.get("huge_pages") in ("on", "try") or server.shown("huge_pages") == "on",
    }
    return next((reason for reason, applies in tests.items() if applies), None)


def would_use_existing_pool(ledger: Ledger, config: Configuration) -> bool:
    """Whether a restart with `try` would take a pool that is there anyway, wanted or not."""
    server, pool = ledger.server, ledger.page_pool
    tries = (
        server.linux and not on_system_v(server) and server.pins.get("huge_pages", server.shown("huge_pages")) == "try"
    )
    room = (config.pool_pages - pool.foreign) * pool.page_size
    restarts = config.buffers != ledger.now.buffers
    return tries and restarts and room > ledger.segment(config) and not exceeds_cgroup_limit(ledger, config)


def owns_pool(ledger: Ledger) -> bool:
    """Whether idle pages in the pool can be taken to be this server's to give back."""
    server = ledger.server
    shared = server.facts.flag("host.dedicated") is False or server.facts.flag("host.container") or server.limited
    elsewhere = server.managed or server.platform.on_kubernetes or ledger.page_pool.limit is not None
    return server.has_server and server.linux and not shared and not elsewhere


def surplus(ledger: Ledger, config: Configuration) -> int:
    """Idle pages in the pool, when they are enough to matter."""
    pool = ledger.page_pool
    own = pool.pages(ledger.segment(config)) if config.huge_pages else 0
    idle = config.pool_pages - pool.foreign - own
    return idle if idle * pool.page_size > own * pool.page_size * SURPLUS_SHARE + SURPLUS_SIZE else 0


def with_pool(ledger: Ledger, config: Configuration, *, may_grow: bool) -> Configuration:
    """Sizes the pool to hold the segment, if that is to be on huge pages, with no pages to spare."""
    pool, now = ledger.page_pool, ledger.now
    if CheckCode.HUGE_PAGES in ledger.server.dismissed or pool.other_size:
        return config
    running = now.huge_pages and config.buffers <= now.buffers and config.max_connections <= now.max_connections
    if config.huge_pages and may_grow and not running:
        needed = pool.foreign + pool.pages(ledger.segment(config))
        config = replace(config, pool_pages=max(config.pool_pages, needed))
    if owns_pool(ledger) and config.huge_pages and config.buffers < now.buffers:
        return replace(config, pool_pages=min(config.pool_pages, pool.foreign + pool.pages(ledger.segment(config))))
    if owns_pool(ledger):
        return replace(config, pool_pages=config.pool_pages - surplus(ledger, config))
    return config


def planned_mode(ledger: Ledger, planned: Configuration, blocker: HugePageObstacle | None) -> str | None:
    server, now = ledger.server, ledger.now
    mode = server.shown("huge_pages")
    if "huge_pages" in server.pins:
        return server.pins["huge_pages"]
    if mode is None or server.no_restart or CheckCode.HUGE_PAGES in server.dismissed:
        return mode
    if not planned.huge_pages and (
        crashes_on_cgroup_limit(ledger, planned) or (blocker is HugePageObstacle.CGROUP and now.huge_pages)
    ):
        return "off"
    if blocker is None and planned.huge_pages and (not now.huge_pages or planned.buffers != now.buffers):
        # Standbys get the setting but not the pool, and with `on` a server without a pool refuses to start.
        return "try" if server.facts.replicated else "on"
    # Without a budget the pool cannot be enlarged, but `off` would leave all of it reserved and idle.
    strands_a_pool = not server.memory and ledger.page_pool.available > SURPLUS_SIZE
    return "off" if cannot_start(ledger) and not planned.huge_pages and not strands_a_pool else mode


def crashes_on_cgroup_limit(ledger: Ledger, config: Configuration) -> bool:
    """Whether the segment is past the cgroup's limit, and the server cannot be relied on to do without huge pages."""
    server = ledger.server
    falls_back = server.pins.get("huge_pages", server.shown("huge_pages")) == "try" and (
        ledger.page_pool.falls_back_safely or on_system_v(server)
    )
    return exceeds_cgroup_limit(ledger, config) and not falls_back and not server.managed


def cannot_start(ledger: Ledger) -> bool:
    """Whether the server insists on huge pages, and the pool is too small to give them."""
    return ledger.server.linux and ledger.server.shown("huge_pages") == "on" and not ledger.page_pool.in_use
