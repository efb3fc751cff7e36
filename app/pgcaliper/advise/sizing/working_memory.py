"""work_mem and maintenance_work_mem: the part of the budget that a reload can change."""

import math
from collections.abc import Callable
from dataclasses import replace

from pgcaliper.advise.budget import Configuration, Ledger
from pgcaliper.advise.limits import Limit, has_headroom, limits_exceeded
from pgcaliper.advise.server import UNSTATED_ACTIVE_SHARE, Server
from pgcaliper.advise.sizing.buffer_target import LARGEST_SHARE_ON_ORDINARY_PAGES
from pgcaliper.advise.sizing.role_memory import spilling_roles, with_role_memory, work_mem_for
from pgcaliper.advise.sizing.rounding import power_of_two_below
from pgcaliper.model.findings import CheckCode
from pgcaliper.model.units import GB, KB, MB

WorkingMemorySizes = dict[str, int]
DEFAULT_SIZES: WorkingMemorySizes = {"work_mem": 4 * MB, "maintenance_work_mem": 64 * MB}
MINIMUM_SIZES: WorkingMemorySizes = {"work_mem": MB, "maintenance_work_mem": 16 * MB}

WORK_MEM_LIMITS = {"olap": 512 * MB, "mixed": 64 * MB}
USUAL_WORK_MEM_LIMIT = 16 * MB
SPARE_SHARE = 0.25
SPARE_SHARE_FOR_SPILLS = 0.5
NOTABLE_SPILLS = 100 * KB
HEAVY_SPILLS = MB
"""Bytes of temporary files per second."""
MAINTENANCE_SHARE = 1 / 32
MAINTENANCE_LIMIT = GB
SMALLEST_RAISE_FACTOR = 4
# Below this, the defaults for sorts and maintenance are in proportion.
LARGE_BUFFERS_FROM = 4 * GB


def choose_working_memory(ledger: Ledger, config: Configuration) -> Configuration:
    """Lowers both until the budget fits, then hands out spare memory where the workload can use it."""
    server = ledger.server
    buffers_change = config.buffers != ledger.now.buffers and CheckCode.SHARED_BUFFERS not in server.dismissed
    if buffers_change or CheckCode.MEMORY_BUDGET not in server.dismissed:
        config = _lowered_for_every_connection(ledger, lowered_to_fit(ledger, config))
        config = _lowered_for_every_vacuum(ledger, config)
    wants_more = buffers_grow_large(ledger, config) or (server.kind == "olap" and not _seen_not_to_spill(server))
    buffers_take_most = config.buffers > server.memory * LARGEST_SHARE_ON_ORDINARY_PAGES
    if CheckCode.WORKING_MEMORY in server.dismissed:
        return config
    if few_roles_spill(server):
        config = with_role_memory(ledger, config)
    if wants_more and not buffers_take_most:
        config = _raised_into_spare(ledger, config)
    return _raised_for_spills(ledger, config) if config.work_mem >= ledger.now.work_mem else config


def spills(server: Server) -> bool:
    return (server.facts.number("workload.temp_per_second") or 0) >= NOTABLE_SPILLS


def _seen_not_to_spill(server: Server) -> bool:
    counted = server.facts.known("workload.temp_per_second") and not server.facts.flag("workload.idle")
    return counted and not spills(server)


def few_roles_spill(server: Server) -> bool:
    """They then get work_mem of their own, and the server's value is not raised."""
    return spills(server) and bool(spilling_roles(server))


def work_mem_for_spills(ledger: Ledger) -> int | None:
    """What would keep the mean temporary file in memory. None if the size of those files is not known."""
    if not (file_size := ledger.server.facts.number("workload.temp_file_size")):
        return None
    return work_mem_for(file_size, ledger.now.work_mem)


def _raised_for_spills(ledger: Ledger, config: Configuration) -> Configuration:
    """A sort spills all of its rows or none, so where the size that it needs is known, only that size helps."""
    server = ledger.server
    if not spills(server) or few_roles_spill(server) or not server.free_to_change("work_mem"):
        return config
    wanted = work_mem_for_spills(ledger)
    lean = ledger.budget(with_working_memory(server, config, DEFAULT_SIZES, exactly=True))
    queries = (config.active + ledger.parallel_workers(config.active)) * ledger.per_query(MB) / MB
    most = min(lean.os_cache * SPARE_SHARE_FOR_SPILLS / queries, WORK_MEM_LIMITS["olap"])
    if wanted is None:
        return _raised(ledger, config, "work_mem", min(most, WORK_MEM_LIMITS["mixed"]))
    larger = replace(config, work_mem=wanted)
    return larger if config.work_mem < wanted <= most and not limits_exceeded(ledger, larger) else config


def buffers_grow_large(ledger: Ledger, config: Configuration) -> bool:
    return config.buffers > ledger.now.buffers and config.buffers >= LARGE_BUFFERS_FROM


def with_working_memory(
    server: Server, config: Configuration, floors: WorkingMemorySizes, *, exactly: bool = False
) -> Configuration:
    """Lowers work_mem and maintenance_work_mem to `floors`, where they may change. `exactly` also raises them."""

    def trimmed(name: str, size: int) -> int:
        if not server.free_to_change(name):
            return size
        lowest, _ = server.bounds(name)
        floor = max(floors[name], int(lowest))
        return floor if exactly else min(size, floor)

    return replace(
        config,
        work_mem=trimmed("work_mem", config.work_mem),
        maintenance_work_mem=trimmed("maintenance_work_mem", config.maintenance_work_mem),
    )


def lowered_to_fit(ledger: Ledger, config: Configuration) -> Configuration:
    """Halves whichever takes more memory until the budget fits. Goes below the defaults only if that makes it fit."""
    if ledger.overrun_is_from_bloat_or_roles(config):
        return config
    if ledger.fits_two_sorts(config) and Limit.BUDGET not in limits_exceeded(ledger, config):
        return config
    config = _halved(ledger, config, DEFAULT_SIZES, has_headroom)
    if not ledger.fits(config) and ledger.fits(with_working_memory(ledger.server, config, MINIMUM_SIZES)):
        return _halved(ledger, config, MINIMUM_SIZES, Ledger.fits)
    return config


def _lowered_for_every_connection(ledger: Ledger, config: Configuration) -> Configuration:
    """Where an overrun kills and sessions were not counted, the cut leaves room for all of max_connections."""
    server = ledger.server
    counted = any(server.facts.known(f"server.connections.{name}") for name in ("total", "active"))
    pooled = server.facts.pooler or server.facts.flag("server.behind_pooler")
    overruns = server.recent_kills or (server.limited and ledger.surely_overruns(ledger.now))
    if counted or pooled or not overruns:
        return config
    active = max(round(config.max_connections * UNSTATED_ACTIVE_SHARE), config.active)
    busiest = _halved(ledger, replace(config, active=active), DEFAULT_SIZES, has_headroom)
    return replace(config, work_mem=busiest.work_mem)


def _lowered_for_every_vacuum(ledger: Ledger, config: Configuration) -> Configuration:
    """After a kill, the cut leaves room for all of autovacuum's workers, where they inherit maintenance_work_mem."""
    server = ledger.server
    if not server.recent_kills or server.amount("autovacuum_work_mem") or not ledger.fits(config):
        return config
    lowest = with_working_memory(server, config, DEFAULT_SIZES).maintenance_work_mem
    while config.maintenance_work_mem > lowest and not ledger.budget(config, every_vacuum=True).fits:
        config = replace(config, maintenance_work_mem=max(power_of_two_below(config.maintenance_work_mem - 1), lowest))
    return config


def _halved(
    ledger: Ledger, config: Configuration, floors: WorkingMemorySizes, enough: Callable[[Ledger, Configuration], bool]
) -> Configuration:
    lowest = with_working_memory(ledger.server, config, floors)
    while config != lowest and not enough(ledger, config):
        budget = ledger.budget(config)
        work_is_larger = budget.working_memory >= budget.maintenance and config.work_mem > lowest.work_mem
        if work_is_larger or config.maintenance_work_mem == lowest.maintenance_work_mem:
            config = replace(config, work_mem=max(power_of_two_below(config.work_mem - 1), lowest.work_mem))
        else:
            # Autovacuum's workers each inherit it, and little is gained past a GB or two.
            half = min(power_of_two_below(config.maintenance_work_mem - 1), 2 * MAINTENANCE_LIMIT)
            config = replace(config, maintenance_work_mem=max(half, lowest.maintenance_work_mem))
    return config


def _raised_into_spare(ledger: Ledger, config: Configuration) -> Configuration:
    """Gives part of the spare memory to sorts and maintenance, where that is a large step up."""
    server = ledger.server
    lean = ledger.budget(with_working_memory(server, config, DEFAULT_SIZES, exactly=True))
    allowance = lean.os_cache * SPARE_SHARE
    queries = (config.active + ledger.parallel_workers(config.active)) * ledger.per_query(MB) / MB
    work_mem = min(allowance / queries, WORK_MEM_LIMITS.get(server.kind or "", USUAL_WORK_MEM_LIMIT))
    maintenance = min(server.memory * MAINTENANCE_SHARE, allowance / 2, MAINTENANCE_LIMIT, server.data_size or math.inf)
    if not few_roles_spill(server) and not _seen_not_to_spill(server):
        config = _raised(ledger, config, "work_mem", work_mem)
    return _raised(ledger, config, "maintenance_work_mem", maintenance)


def _raised(ledger: Ledger, config: Configuration, name: str, most: float) -> Configuration:
    """Raises one of the two to the largest power of two that exceeds no limit, if that is still worthwhile."""
    size = power_of_two_below(most)
    worthwhile = max(getattr(config, name), DEFAULT_SIZES[name]) * SMALLEST_RAISE_FACTOR
    while ledger.server.free_to_change(name) and size >= worthwhile:
        larger = replace(config, work_mem=size) if name == "work_mem" else replace(config, maintenance_work_mem=size)
        if not limits_exceeded(ledger, larger):
            return larger
        size //= 2
    return config
