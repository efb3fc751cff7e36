"""Settles the choices that share the budget, in order: the pooler, huge pages with shared_buffers, working memory."""

from dataclasses import replace
from typing import NamedTuple

from pgcaliper.advise.budget import Configuration, Ledger
from pgcaliper.advise.limits import Limit, exceeds_cgroup_limit
from pgcaliper.advise.server import Server
from pgcaliper.advise.sizing.buffers import BufferChoice, BufferSizer
from pgcaliper.advise.sizing.huge_pages import (
    HugePageChoice,
    HugePageObstacle,
    cannot_start,
    find_blocker,
    find_reason,
    planned_mode,
    with_pool,
)
from pgcaliper.advise.sizing.pooling import PoolingChoice, behind_pooler, choose_pooling
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.sizing.rounding import largest_size
from pgcaliper.advise.sizing.working_memory import MINIMUM_SIZES, choose_working_memory, with_working_memory
from pgcaliper.model.findings import CheckCode

# Huge pages that are granted already are kept if they hold this share of the buffers that ordinary pages would.
SMALLEST_SHARE_ON_GRANTED_PAGES = 0.8


class SharedMemory(NamedTuple):
    """A size for the buffers, and whether they are on huge pages."""

    buffers: BufferChoice
    config: Configuration
    blocker: HugePageObstacle | None
    """What keeps the plan from setting up or resizing a pool of huge pages."""


def choose_sizes(server: Server) -> Sizing:
    ledger = Ledger(server)
    page_tables_now = 0 if ledger.now.huge_pages else ledger.measured_page_tables or 0
    sizing = _size_memory(ledger, choose_pooling(ledger, page_tables_now))

    # Larger buffers on ordinary pages can themselves be what calls for a pooler.
    grows_on_ordinary_pages = sizing.planned.buffers > ledger.now.buffers and not sizing.planned.huge_pages
    if grows_on_ordinary_pages and not sizing.pooling.needs:
        pooling = choose_pooling(ledger, ledger.page_tables(sizing.planned))
        if pooling.needs:
            return _size_memory(ledger, pooling)
    return sizing


def _size_memory(ledger: Ledger, pooling: PoolingChoice) -> Sizing:
    """Sizes shared memory and then working memory, for the connections that are left after pooling."""
    server = ledger.server
    start = behind_pooler(server, _with_pins(ledger), pooling)
    blocker = find_blocker(ledger)
    if not server.has_server or not server.memory or server.unresolved("shared_buffers"):
        huge_pages = HugePageChoice(None, blocker, planned_mode(ledger, start, blocker))
        return Sizing(ledger, pooling, None, huge_pages, ideal=start, planned=start)

    sizer = BufferSizer(ledger, start, blocker, _pooler_fixes_page_tables(ledger, pooling))
    buffers, ideal, blocker = _choose_shared_memory(sizer)
    planned = choose_working_memory(ledger, ideal if _may_restart(server) else _without_restart(ledger, start))
    reason = find_reason(ledger, ideal, buffers.target)
    huge_pages = HugePageChoice(reason, blocker, planned_mode(ledger, planned, blocker))
    return Sizing(ledger, pooling, buffers, huge_pages, ideal, planned)


def _with_pins(ledger: Ledger) -> Configuration:
    server, now = ledger.server, ledger.now
    limit = server.pinned("max_connections") or now.max_connections
    return replace(
        now,
        buffers=server.pinned("shared_buffers") or now.buffers,
        work_mem=server.pinned("work_mem") or now.work_mem,
        maintenance_work_mem=server.pinned("maintenance_work_mem") or now.maintenance_work_mem,
        max_connections=limit,
        # A higher limit admits clients that are turned away today.
        connections=max(now.connections, min(server.connections, limit)),
        active=max(now.active, min(server.peak_active, limit)),
    )


def _pooler_fixes_page_tables(ledger: Ledger, pooling: PoolingChoice) -> bool:
    if not pooling.multiplexes:
        return False
    return (ledger.measured_page_tables or 0) * pooling.backends / ledger.now.connections <= ledger.critical_level


def _may_restart(server: Server) -> bool:
    """A pin that needs a restart outranks the rule against one."""
    return not server.no_restart or "shared_buffers" in server.pins or "huge_pages" in server.pins


def _without_restart(ledger: Ledger, start: Configuration) -> Configuration:
    """Idle huge pages can still be given back, unless the server needs them for its next start."""
    return start if cannot_start(ledger) else with_pool(ledger, start, may_grow=False)


def _choose_shared_memory(sizer: BufferSizer) -> SharedMemory:
    if _stays_on_huge_pages(sizer):
        return _size_buffers(replace(sizer, huge_pages=True, largest_segment=_room_in_present_pool(sizer)))
    ordinary = _size_buffers(sizer)
    if shrunk := _shrunk_to_cgroup_limit(sizer, ordinary):
        return shrunk
    return ordinary if sizer.blocker else _weigh_huge_pages(sizer, ordinary)


def _size_buffers(sizer: BufferSizer) -> SharedMemory:
    choice = sizer.choose()
    return SharedMemory(choice, sizer.configuration(choice.size), sizer.blocker)


def _stays_on_huge_pages(sizer: BufferSizer) -> bool:
    server = sizer.ledger.server
    forced_off = sizer.blocker is HugePageObstacle.CGROUP and CheckCode.HUGE_PAGES not in server.dismissed
    return sizer.ledger.now.huge_pages and not forced_off and server.pins.get("huge_pages") != "off"


def _room_in_present_pool(sizer: BufferSizer) -> int | None:
    """The largest segment that a server already on huge pages can have; None when nothing limits it."""
    ledger, pool = sizer.ledger, sizer.ledger.page_pool
    limits = [pool.limit] if pool.limit else []
    # A provider resizes the pool by itself.
    if sizer.blocker not in (None, HugePageObstacle.PROVIDER):
        limits.append(pool.available or ledger.segment(ledger.now))
    return min(limits, default=None)


def _shrunk_to_cgroup_limit(sizer: BufferSizer, ordinary: SharedMemory) -> SharedMemory | None:
    """If the segment is just over a container's huge page limit, shrinks the buffers to stay on huge pages."""
    ledger, server, pool = sizer.ledger, sizer.ledger.server, sizer.ledger.page_pool
    asks_for_them = server.pins.get("huge_pages", server.shown("huge_pages")) in ("on", "try")
    ruled_out = server.facts.flag("constraints.no_huge_pages") or sizer.blocker not in (None, HugePageObstacle.CGROUP)
    if not pool.limit or not exceeds_cgroup_limit(ledger, ledger.now) or not asks_for_them or ruled_out:
        return None
    if not server.free_to_change("shared_buffers") or server.dismissed & {
        CheckCode.SHARED_BUFFERS,
        CheckCode.HUGE_PAGES,
    }:
        return None

    def on_huge_pages(size: int) -> Configuration:
        return replace(sizer.start, buffers=size, huge_pages=True)

    room = min(pool.limit, pool.available)
    size = largest_size(ledger.now.buffers, lambda size: ledger.segment(on_huge_pages(size)) < room)
    if size < ordinary.buffers.size * SMALLEST_SHARE_ON_GRANTED_PAGES or _overrun(ledger, on_huge_pages(size)):
        return None
    choice = BufferChoice(size, ordinary.buffers.target, Limit.HUGE_PAGE_POOL, CheckCode.HUGE_PAGES)
    return SharedMemory(choice, on_huge_pages(size), HugePageObstacle.CGROUP)


def _weigh_huge_pages(sizer: BufferSizer, ordinary: SharedMemory) -> SharedMemory:
    """Moves to huge pages if they fit, and the size chosen for either kind of page calls for them."""
    ledger = sizer.ledger
    same_size = replace(ordinary.config, huge_pages=True)
    wanted_at_same_size = find_reason(ledger, same_size, ordinary.buffers.target) is not None

    huge = _size_buffers(replace(sizer, huge_pages=True))
    if exceeds_cgroup_limit(ledger, huge.config):
        if not wanted_at_same_size or exceeds_cgroup_limit(ledger, same_size):
            return ordinary._replace(blocker=HugePageObstacle.CGROUP)
        huge = _size_buffers(replace(sizer, huge_pages=True, largest_segment=ledger.page_pool.limit))
    if not wanted_at_same_size and not find_reason(ledger, huge.config, huge.buffers.target):
        return ordinary

    for candidate in huge, ordinary._replace(config=with_pool(ledger, same_size, may_grow=True)):
        no_worse = _overrun(ledger, candidate.config) <= _overrun(ledger, ordinary.config)
        if no_worse and not exceeds_cgroup_limit(ledger, candidate.config):
            return candidate
    return ordinary._replace(blocker=HugePageObstacle.OVERRUN)


def _overrun(ledger: Ledger, config: Configuration) -> int:
    """The bytes by which the peak exceeds memory, even with working memory at its least."""
    budget = ledger.budget(with_working_memory(ledger.server, config, MINIMUM_SIZES, exactly=True))
    return max(budget.needed - budget.memory, 0)
