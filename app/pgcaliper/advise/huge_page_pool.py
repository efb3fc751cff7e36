"""The host's pool of huge pages as it stands, and this server's part in it."""

import math
from dataclasses import dataclass

from pgcaliper.advise.segment import BACKGROUND_PROCESS_SLOTS, segment_size
from pgcaliper.advise.server import Server
from pgcaliper.model.facts import Origin
from pgcaliper.model.logs import LogKind
from pgcaliper.model.units import MB

USUAL_HUGE_PAGE_SIZE = 2 * MB
PAGE_TABLE_ENTRY = 8
# A running kernel rarely finds contiguous memory for pages this large.
BOOT_ONLY_PAGE_SIZE = 512 * MB
# The segment's estimate errs high by about this much, so a pool that falls short by less probably serves.
ESTIMATE_MARGIN = 0.99
# On huge pages, page tables stay far below this much for each connection.
MOST_PAGE_TABLES_ON_HUGE_PAGES = 2 * MB


@dataclass(frozen=True)
class HugePagePool:
    page_size: int
    size_known: bool
    other_size: bool
    """The server asks for a size that is not the kernel's default, so vm.nr_hugepages is not its pool."""
    total: int | None
    foreign: int
    """Pages that other processes hold."""
    in_use: bool | None
    limit: int | None
    """What the cgroup allows, in bytes of whole pages."""
    falls_back_safely: bool
    """Whether a segment past the limit is refused at the start, rather than killed when it is touched."""

    @property
    def known_pages(self) -> int:
        """Where the host's pool was not seen, a container's grant shows that it holds at least that much."""
        return (self.limit or 0) // self.page_size if self.total is None else self.total

    def pages(self, size: int) -> int:
        # PostgreSQL adds a page even to a segment that fills its last one exactly.
        return size // self.page_size + 1

    @property
    def boot_only(self) -> bool:
        return self.page_size >= BOOT_ONLY_PAGE_SIZE

    @property
    def available(self) -> int:
        """Bytes of the pool that this server holds or could take."""
        return max(self.known_pages - self.foreign, 0) * self.page_size


def read_huge_page_pool(server: Server) -> HugePagePool:
    facts = server.facts
    default_size = facts.integer("host.huge_pages.size")
    asked_size = int(server.amount("huge_page_size"))
    page_size = asked_size or default_size or USUAL_HUGE_PAGE_SIZE
    other_size = page_size != (default_size or USUAL_HUGE_PAGE_SIZE)
    total = None if other_size or server.managed else facts.integer("host.huge_pages.total")
    free = facts.integer("host.huge_pages.free")
    limit = facts.integer("host.huge_pages.limit")
    limit = limit and limit // page_size * page_size

    reported = facts.integer("server.shared_memory")
    estimate = segment_size(server, int(server.amount("shared_buffers")), int(server.amount("max_connections")))
    in_use = _in_use(server, reported or estimate * ESTIMATE_MARGIN, None if total is None else total * page_size)
    own = math.ceil((reported or estimate) / page_size) if in_use else 0
    foreign = 0 if total is None or free is None else max(total - free - own, 0)
    # Only a refusal at the start explains a server that tried, and did without, beside a pool with room for it.
    had_room = ((total or 0) - foreign) * page_size >= (reported or estimate)
    refused = had_room and server.shown("huge_pages") == "try" and runs_on_ordinary_pages(server)
    return HugePagePool(
        page_size=page_size,
        size_known=bool(asked_size or default_size) or facts.text("host.arch") == "x86",
        other_size=other_size,
        total=total,
        foreign=foreign,
        in_use=in_use,
        limit=limit,
        falls_back_safely=(bool(facts.flag("host.huge_pages.limit_on_reservation")) or refused)
        and not facts.logs.current(LogKind.BUS_ERROR, LogKind.BUS_ERROR_EXIT),
    )


def runs_on_ordinary_pages(server: Server) -> bool:
    """A pool that is all free shows this only if the server is running. One that never starts leaves it free too."""
    facts = server.facts
    running = facts.known("server.uptime") or facts.integer("server.connections.total")
    only_inferred = facts["server.huge_pages_in_use"].origin is Origin.INFERRED and not running
    crashes = facts.logs.current(LogKind.BUS_ERROR, LogKind.BUS_ERROR_EXIT)
    return facts.flag("server.huge_pages_in_use") is False and not only_inferred and not crashes


def on_system_v(server: Server) -> bool:
    """PostgreSQL cannot put a System V segment on huge pages."""
    return server.shown("shared_memory_type") == "sysv"


def _in_use(server: Server, segment: float, pool: int | None) -> bool | None:
    facts, mode = server.facts, server.shown("huge_pages")
    if not server.has_server or not server.linux or mode in (None, "off") or on_system_v(server):
        return False
    seen = facts.flag("server.huge_pages_in_use")
    if mode == "on":
        if facts.logs.current(LogKind.SEGMENT_REFUSED):
            return False
        # A text's huge_pages = on may come from a server that does not start.
        started = seen and (
            facts.known("server.uptime") or facts["server.huge_pages_in_use"].origin is not Origin.INFERRED
        )
        return bool(started) or pool is None or pool >= segment
    if seen is not None:
        return seen
    if server.platform.sizes_buffers:
        return None
    limit = facts.integer("host.huge_pages.limit")
    if limit is not None and limit < segment:
        return False
    if _mapped_on_ordinary_pages(server, segment):
        return False
    if pool is None:
        # A container is scheduled only where its grant can be met.
        return True if limit else None
    untouched = facts.integer("host.huge_pages.free") == facts.integer("host.huge_pages.total")
    return pool >= segment and not untouched


def _mapped_on_ordinary_pages(server: Server, segment: float) -> bool:
    """Whether the measured page tables are more than a server on huge pages could have built."""
    if not server.facts.known("server.connections.total"):
        return False
    on_huge_pages = MOST_PAGE_TABLES_ON_HUGE_PAGES + segment * PAGE_TABLE_ENTRY / USUAL_HUGE_PAGE_SIZE
    processes = max(server.open_connections, server.facts.integer("server.backends_measured") or 0)
    measured = server.facts.integer("server.page_tables")
    if measured is None and server.alone_on_host:
        measured = server.facts.integer("host.memory.page_tables")
    return (measured or 0) > (processes + BACKGROUND_PROCESS_SLOTS) * on_huge_pages
