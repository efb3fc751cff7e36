"""The shapes of the inspection's answers. An answer that is missing or malformed gives None."""

import functools
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from pgcaliper.model.facts import Fact, unknown
from pgcaliper.model.snapshot import Snapshot

_T = TypeVar("_T")
Rows = Mapping[str, str]
STATED = "stated"
"""The row with the facts that a text states outright, such as a container's limits in a manifest."""
Count = Annotated[int, Meta(ge=0, le=2**56)]
Seconds = Annotated[int, Meta(ge=-(2**31), le=2**31)]
_ACTIVITIES = {
    "fastpath function call": "active",
    "idle in transaction": "idle_in_transaction",
    "idle in transaction (aborted)": "idle_in_transaction",
}


class SessionRow(Struct, frozen=True):
    banner: str
    version_number: Count
    standby: bool
    uptime: Annotated[float, Meta(ge=-1e10, le=1e10)]
    backend_pid: Count
    backend_started: float | None
    database: str
    role: str
    superuser: bool
    creates_databases: bool
    member_of: tuple[str, ...]
    may_call: tuple[str, ...]


class SettingRow(Struct, frozen=True):
    name: str
    shown: str
    context: str
    source: str
    unit: str | None = None
    source_file: str | None = None
    minimum: str | None = None
    maximum: str | None = None
    reset_value: str | None = None
    boot_value: str | None = None
    pending_restart: bool | None = None


class Backend(Struct, frozen=True):
    pid: Count
    state: str | None
    role: str
    database: str
    age: Seconds | None
    application: str | None = None
    address: str | None = None
    same_host: bool = False
    in_state: Seconds | None = None

    @property
    def activity(self) -> str:
        """`active`, `idle`, `idle_in_transaction`, or else `hidden` or `disabled`."""
        return _ACTIVITIES.get(self.state or "", self.state or "hidden")


class DatabaseSize(Struct, frozen=True):
    name: str
    size: Count | None


class Standby(Struct, frozen=True):
    address: str | None
    hostname: str | None
    role: str | None


class Upstream(Struct, frozen=True):
    host: str | None
    port: int | None


class SessionState(Struct, frozen=True):
    advisory_locks: Count
    temporary_tables: Count


# Making a decoder takes longer than decoding a sample with it.
_decoder: Callable[[Any], msgspec.json.Decoder[Any]] = functools.cache(msgspec.json.Decoder)


def decoded(rows: Rows, name: str, shape: type[_T]) -> _T | None:
    try:
        return _decoder(shape).decode(rows[name]) if name in rows else None
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return None


def session(rows: Rows) -> SessionRow | None:
    return decoded(rows, "session", SessionRow)


def settings(rows: Rows) -> dict[str, SettingRow]:
    return {setting.name: setting for setting in decoded(rows, "settings", list[SettingRow]) or ()}


def backends(rows: Rows) -> list[Backend] | None:
    return decoded(rows, "connections", list[Backend])


def sizes(rows: Rows) -> list[DatabaseSize] | None:
    return decoded(rows, "sizes", list[DatabaseSize])


def upstream(rows: Rows) -> Upstream | None:
    return next(iter(decoded(rows, "upstream", list[Upstream]) or ()), None)


def standbys(rows: Rows) -> list[Standby] | None:
    return decoded(rows, "standbys", list[Standby])


def tablespaces(rows: Rows) -> list[str] | None:
    return decoded(rows, "tablespaces", list[str])


def lag(rows: Rows) -> dict[str, float]:
    """`replay_lag` in seconds and `replay_backlog` in bytes, where there is a standby and they can be seen."""
    given = decoded(rows, "lag", dict[str, float | None]) or {}
    return {name: max(value, 0) for name in ("replay_lag", "replay_backlog") if (value := given.get(name)) is not None}


def unanswered(snapshot: Snapshot, name: str) -> Fact:
    reason = snapshot.unreadable.get(name, "its answer could not be understood")
    return unknown(f"The {name.replace('_', ' ')} query failed: {reason}. Inspect again, or type it in.")
