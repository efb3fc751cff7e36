"""Whether buffer cache snapshots can be taken, and the statement that would allow it."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct

from pgcaliper.interpret.rows import decoded
from pgcaliper.model.facts import Facts
from pgcaliper.model.settings import BLOCK
from pgcaliper.model.units import GB, human_duration, human_size

SECONDS_PER_BUFFER = 0.055 / (GB // BLOCK)
MOST_LISTED_PAGES = 32_768
"""As in observe/pages.sql. Listing a page costs about as much as scanning a buffer."""
BYTES_PER_BUFFER = 160
"""What pg_buffercache allocates for a snapshot, whatever the filter."""
SNAPSHOT_CPU_SHARE = 0.011
"""The share of one core that snapshots may take."""
MAX_SAMPLED_CACHE = 128 * GB
SNAPSHOT_MEMORY_FACTOR = 4
REFUSED = "pages_refused"
"""The row that says why a snapshot failed."""


class Extension(Struct, frozen=True):
    schema: str
    visible: bool
    readable: bool
    counts_itself: bool


class CacheAccess(Struct, frozen=True):
    """The answer of observe/buffercache.sql in one database."""

    role: str
    monitors: bool
    buffers: int
    extension: Extension | None
    other_databases: tuple[str, ...]
    busiest_database: str | None
    """None if that is this one."""

    @property
    def usable(self) -> bool:
        return self.extension is not None and self.extension.visible and self.extension.readable


class MissingRequirement(NamedTuple):
    reason: str
    statement: str = ""


def cache_access(rows: Mapping[str, str]) -> CacheAccess | None:
    return decoded(rows, "buffercache", CacheAccess)


def obstacle_to_snapshots(access: CacheAccess, facts: Facts) -> MissingRequirement | None:
    extension = access.extension
    where = " A standby gets it from its primary, so run the statement there." if facts.flag("server.standby") else ""
    if not extension:
        role = "" if access.monitors else " This role also needs pg_monitor."
        return MissingRequirement(
            f"pg_buffercache is in no database that this role can reach, and pgcaliper never installs it.{role}{where}",
            "CREATE EXTENSION pg_buffercache;",
        )
    if not extension.readable and not access.monitors:
        return MissingRequirement(
            f"This role may not read pg_buffercache.{where}", f"GRANT pg_monitor TO {access.role};"
        )
    if not extension.readable:
        return MissingRequirement(
            f"pg_buffercache is closed to pg_monitor here.{where}", "ALTER EXTENSION pg_buffercache UPDATE;"
        )
    if not extension.visible:
        return MissingRequirement(
            f"This role may not use the schema of pg_buffercache.{where}",
            f"GRANT USAGE ON SCHEMA {extension.schema} TO pg_monitor;",
        )
    return _too_costly(access.buffers, facts)


def snapshot_seconds(buffers: int) -> float:
    """The server's CPU time for one snapshot."""
    return (buffers + min(buffers, MOST_LISTED_PAGES)) * SECONDS_PER_BUFFER


def _too_costly(buffers: int, facts: Facts) -> MissingRequirement | None:
    memory, available = buffers * BYTES_PER_BUFFER, facts.number("host.memory.available")
    if buffers * BLOCK > MAX_SAMPLED_CACHE:
        return MissingRequirement(
            f"A cache over {human_size(MAX_SAMPLED_CACHE)} is too large to sample safely: each snapshot would take "
            f"about {human_duration(snapshot_seconds(buffers))} and {human_size(memory)} of memory."
        )
    if available is not None and available < memory * SNAPSHOT_MEMORY_FACTOR:
        return MissingRequirement(
            f"A cache snapshot takes {human_size(memory)}, and the host has only {human_size(available)} available."
        )
    if (
        under_limit := _available_under_limit(buffers, facts)
    ) is not None and under_limit < memory * SNAPSHOT_MEMORY_FACTOR:
        return MissingRequirement(
            f"A cache snapshot takes {human_size(memory)}, and only {human_size(under_limit)} is available under the "
            "server's memory limit."
        )
    return None


def _available_under_limit(buffers: int, facts: Facts) -> float | None:
    """A container sees the whole host's MemAvailable. Where its usage is unknown, at least the buffers count."""
    if (available := facts.number("host.memory.available_under_limit")) is not None:
        return available
    limit = facts.number("host.memory.limit")
    return max(limit - buffers * BLOCK, 0) if limit else None
