"""The limit to put on ZFS's cache, the ARC, when memory is short."""

import math

from pgcaliper.advise.budget import FREE_MEMORY_SHARE, Ledger
from pgcaliper.advise.server import LARGEST_ZFS_SHARE
from pgcaliper.advise.sizing.rounding import round_size

SMALLEST_ARC_SHARE = 1 / 16
"""Of RAM. ZFS needs room for its metadata."""
LARGEST_CAPPED_SHARE = 0.25


def choose_arc_limit(ledger: Ledger) -> tuple[int, bool] | None:
    """The limit, and whether today's settings fit beside it. None if there is no ARC that is larger."""
    server, facts, ram = ledger.server, ledger.server.facts, ledger.server.ram
    on_zfs = facts.text("host.storage.filesystem") == "zfs"
    if not ram or server.managed or server.limited:
        return None
    arc = facts.integer("host.memory.zfs_cache") or (ram * LARGEST_ZFS_SHARE if on_zfs else 0)
    room: float = ram * LARGEST_CAPPED_SHARE
    if server.has_server:
        others = sum(size for user, size in server.held_by_others.items() if user != "the ZFS cache")
        room = (ram - others) * (1 - FREE_MEMORY_SHARE) - ledger.budget(ledger.now).needed
    size = round_size(min(max(room, ram * SMALLEST_ARC_SHARE), ram * LARGEST_CAPPED_SHARE), math.floor)
    fits_today = server.has_server and ledger.fits(ledger.now)
    return (size, server.has_server and size <= room and not fits_today) if size < arc else None
