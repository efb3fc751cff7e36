"""The size of PostgreSQL's main shared memory segment, which is more than shared_buffers."""

from pgcaliper.advise.server import Server
from pgcaliper.advise.sizing.lock_tables import LOCK_TABLES, planned_locks
from pgcaliper.model.units import KB, MB

# Fitted to stay just above shared_memory_size on PostgreSQL 15 to 18.
BUFFER_OVERHEAD = 1.022
PER_CONNECTION = 52 * KB
PER_CONNECTION_FROM_18 = 87 * KB
PER_EXTRA_LOCK = 420
PER_EXTRA_PREDICATE_LOCK = 260
DEFAULT_LOCKS = 64
SMALLEST_FIXED_PART = 20 * MB
LARGEST_FIXED_PART = 100 * MB
AUTOMATIC_WAL_BUFFERS = 16 * MB
# Autovacuum workers, WAL senders and the like have lock slots too.
BACKGROUND_PROCESS_SLOTS = 40


def segment_size(server: Server, buffers: int, max_connections: int) -> int:
    """The estimate, plus whatever the running server holds beyond it, as preloaded extensions do.

    It has room for the planned lock tables, so that a pool of huge pages that is sized from it holds them.
    """
    extra = 0
    if reported := server.facts.integer("server.shared_memory"):
        locks = {name: server.amount(name) for name in LOCK_TABLES.values()}
        running = _estimate(server, int(server.amount("shared_buffers")), int(server.amount("max_connections")), locks)
        if reported > running:
            extra = reported - running + SMALLEST_FIXED_PART
    return _estimate(server, buffers, max_connections, planned_locks(server)) + extra


def _estimate(server: Server, buffers: int, max_connections: int, lock_settings: dict[str, float]) -> int:
    per_connection = PER_CONNECTION_FROM_18 if server.version >= 18 else PER_CONNECTION
    locks = max(lock_settings["max_locks_per_transaction"] - DEFAULT_LOCKS, 0) * PER_EXTRA_LOCK
    locks += max(lock_settings["max_pred_locks_per_transaction"] - DEFAULT_LOCKS, 0) * PER_EXTRA_PREDICATE_LOCK
    # WAL buffers and the transaction caches grow with shared_buffers, up to a limit.
    fixed = min(SMALLEST_FIXED_PART + buffers / 32, LARGEST_FIXED_PART)
    fixed += max(server.amount("wal_buffers") - AUTOMATIC_WAL_BUFFERS, 0) + server.amount("min_dynamic_shared_memory")
    slots = max_connections * per_connection + (max_connections + BACKGROUND_PROCESS_SLOTS) * locks
    return int(buffers * BUFFER_OVERHEAD + slots + fixed)
