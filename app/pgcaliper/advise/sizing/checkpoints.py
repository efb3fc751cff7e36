"""max_wal_size, checkpoint_timeout, and the settings that pace the writing of dirty buffers."""

from dataclasses import dataclass
from enum import Enum, auto

from pgcaliper.advise.server import Server
from pgcaliper.advise.sizing import checkpoints_images as images
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.sizing.rounding import power_of_two_below
from pgcaliper.model.logs import LogKind
from pgcaliper.model.units import GB, MINUTE

COMPLETION_TARGET = 0.9
MARGIN = 1.25
FREE_DISK_SHARE = 0.25
LIMIT_WITH_DISK_UNKNOWN = 8 * GB
WITH_LARGE_BUFFERS = 4 * GB
LOW_COMPLETION_TARGET = 0.8
DEFAULT_BGWRITER_PAGES = 100
BGWRITER_PAGES = 500
TIMEOUTS = (15 * MINUTE, 10 * MINUTE, 5 * MINUTE)
"""The longest that the disk has room for is chosen."""
SMALLEST_GAIN = 0.1
"""Of the WAL."""


class WalReason(Enum):
    OBSERVED_RATE = auto()
    LARGER_BUFFERS = auto()


@dataclass(frozen=True)
class WalChoice:
    size: int
    reason: WalReason


def choose_max_wal_size(sizing: Sizing) -> WalChoice | None:
    server, needed = sizing.server, wal_needed(sizing, planned_timeout(sizing))
    if server.platform.own_storage:
        return None
    current = server.amount("max_wal_size")
    limit = _disk_limit(sizing)
    if needed is not None:
        size = min(2 * power_of_two_below(needed * MARGIN), limit)
        return WalChoice(size, WalReason.OBSERVED_RATE) if min(needed, size) > current else None
    if _more_dirty_buffers(sizing) and current <= GB < limit:
        return WalChoice(min(WITH_LARGE_BUFFERS, limit), WalReason.LARGER_BUFFERS)
    return None


def _disk_limit(sizing: Sizing) -> int:
    free = free_disk(sizing)
    return limit_with_disk_unknown(sizing) if free is None else power_of_two_below(free * FREE_DISK_SHARE)


def choose_timeout(sizing: Sizing) -> float | None:
    """Only one that max_wal_size can match at today's rate of WAL, or checkpoints would come early all the same."""
    server = sizing.server
    if not (images.images_dominate(sizing) and server.free_to_change("checkpoint_timeout")):
        return None
    room = server.pinned("max_wal_size") or server.amount("max_wal_size")
    if server.free_to_change("max_wal_size"):
        room = max(room, min(_disk_limit(sizing), server.bounds("max_wal_size")[1]))
    longest = server.bounds("checkpoint_timeout")[1]
    longer = (each for each in TIMEOUTS if server.amount("checkpoint_timeout") < each <= longest)
    timeout = next((each for each in longer if (wal_needed(sizing, each) or 0) <= room), None)
    return timeout if timeout and longer_timeout_helps(sizing, timeout) else None


def longer_timeout_helps(sizing: Sizing, timeout: float = max(TIMEOUTS)) -> bool:
    fewer = images.images_after_longer_cycle(sizing, max(timeout / cycle_now(sizing), 1))
    return images.wal_after(sizing, fewer).value <= 1 - SMALLEST_GAIN


def planned_timeout(sizing: Sizing) -> float:
    server = sizing.server
    return server.pinned("checkpoint_timeout") or choose_timeout(sizing) or server.amount("checkpoint_timeout")


def cycle_now(sizing: Sizing) -> float:
    """The seconds between two checkpoints."""
    return _cycle(sizing, sizing.server.amount("checkpoint_timeout"), sizing.server.amount("max_wal_size"))


def cycle_planned(sizing: Sizing) -> float:
    server, choice = sizing.server, choose_max_wal_size(sizing)
    size = server.pinned("max_wal_size") or server.amount("max_wal_size")
    if choice and server.free_to_change("max_wal_size"):
        size = min(choice.size, server.bounds("max_wal_size")[1])
    return _cycle(sizing, planned_timeout(sizing), size)


def _cycle(sizing: Sizing, timeout: float, max_wal_size: float) -> float:
    rate = images.wal_rate(sizing)
    return max(min(timeout, max_wal_size / intervals_kept(sizing) / rate) if rate else timeout, 1)


def choose_completion_target(sizing: Sizing, *, wal_size_changes: bool) -> float | None:
    low = sizing.server.amount("checkpoint_completion_target") < LOW_COMPLETION_TARGET
    return COMPLETION_TARGET if low and (wal_size_changes or _more_dirty_buffers(sizing)) else None


def choose_bgwriter_pages(sizing: Sizing) -> int | None:
    low = 0 < sizing.server.amount("bgwriter_lru_maxpages") <= DEFAULT_BGWRITER_PAGES
    return BGWRITER_PAGES if low and _more_dirty_buffers(sizing) else None


def _more_dirty_buffers(sizing: Sizing) -> bool:
    server = sizing.server
    return sizing.buffers_grow_large and server.kind != "olap" and not server.platform.own_storage


def intervals_kept(sizing: Sizing) -> float:
    """How many checkpoint intervals of WAL the server keeps."""
    return (2 if sizing.server.version < 11 else 1) + COMPLETION_TARGET


def wal_needed(sizing: Sizing, timeout: float | None = None) -> float | None:
    """With today's checkpoint_timeout, unless another is given."""
    timeout = timeout or sizing.server.amount("checkpoint_timeout")
    rate = peak_wal_rate(sizing)
    return None if rate is None else rate * timeout * intervals_kept(sizing)


def peak_wal_rate(sizing: Sizing) -> float | None:
    """The observed rate, or that of the logs' checkpoints where that is higher."""
    server, facts = sizing.server, sizing.facts
    logged = facts.number("workload.peak_wal_per_second")
    rates = [rate for rate in (facts.number("workload.wal_per_second"), logged) if rate is not None]
    if logged is None and (apart := logged_interval(server)) and not server.unresolved("max_wal_size"):
        rates.append(server.amount("max_wal_size") / intervals_kept(sizing) / apart)
    return max(rates, default=None)


def logged_interval(server: Server) -> float | None:
    """The mean time between the checkpoints that WAL forced."""
    logs = server.facts.logs
    if (frequent := logs.current(LogKind.FREQUENT_CHECKPOINT)) and frequent.mean is not None:
        return max(frequent.mean, 1)
    forced = logs.current(LogKind.FORCED_CHECKPOINT)
    runs = [each for each in forced.episodes if each.count > 1] if forced else []
    return min((max((each.end - each.start) / (each.count - 1), 1) for each in runs), default=None)


def free_disk(sizing: Sizing) -> int | None:
    wal = sizing.facts.integer("host.storage.wal_free")
    return sizing.facts.integer("host.storage.free") if wal is None else wal


def limit_with_disk_unknown(sizing: Sizing) -> int:
    """A pod's volume is often a few GB, and the operator refuses a max_wal_size as large as the one for WAL."""
    return 0 if sizing.server.platform.on_kubernetes else LIMIT_WITH_DISK_UNKNOWN
