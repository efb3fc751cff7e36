"""The pooler's facts, and the signs of one that cannot be read."""

import math
import re
from collections.abc import Sequence
from ipaddress import ip_address

from msgspec.structs import replace

from pgcaliper.interpret.pooler.state import UNREADABLE
from pgcaliper.interpret.rows import Backend
from pgcaliper.model.facts import Fact, Facts, inferred, measured, quantity, unknown
from pgcaliper.model.platforms import PLATFORMS
from pgcaliper.model.pooler import ExistingPooler, PoolerActivity
from pgcaliper.model.snapshot import Snapshot
from pgcaliper.model.units import Unit, human_duration

OUTWEIGHS_INSPECTION = 10
"""Seconds of observing."""
PROGRAMS = {
    "pgbouncer": "PgBouncer",
    "pgpool": "Pgpool",
    "odyssey": "Odyssey",
    "pgcat": "PgCat",
    "pgdog": "PgDog",
    "pgagroal": "pgagroal",
}
_OWN_LOGINS = {login: name for each in PLATFORMS.values() for login, name in each.pooler_logins.items()} | PROGRAMS


def pooler_facts(snapshot: Snapshot, pooler: ExistingPooler | None, backends: Sequence[Backend]) -> dict[str, Fact]:
    """Only those that there is something to say about."""
    facts = _sign(snapshot, backends) | _open_files(snapshot)
    if reason := snapshot.unreadable.get(UNREADABLE):
        facts["pooler.clients_waiting"] = unknown(reason)
    if pooler and pooler.version:
        facts["pooler.version"] = measured("{}.{}".format(*pooler.version), "The pooler's console")
    if pooler and pooler.number("so_reuseport"):
        facts["pooler.processes"] = _processes(snapshot, pooler)
    if pooler and pooler.activity:
        facts |= _queue_facts(pooler.activity, "at the inspection")
    return facts


def with_pooler_activity(facts: Facts, observed: PoolerActivity | None) -> Facts:
    """An observation replaces the inspection's few samples, unless only those found a queue."""
    if not observed:
        return facts
    at_inspection = facts.pooler.activity if facts.pooler else None
    if (
        at_inspection
        and at_inspection.peak_waiting
        and not observed.peak_waiting
        and observed.seconds < OUTWEIGHS_INSPECTION
    ):
        return facts
    facts = facts.overlaid(_queue_facts(observed, f"observed for {human_duration(observed.seconds)}"))
    return replace(facts, pooler=facts.pooler and replace(facts.pooler, activity=observed))


def _queue_facts(activity: PoolerActivity, when: str) -> dict[str, Fact]:
    source = f"the peak in SHOW POOLS, {when}"
    longest = max((load.longest_wait for load in activity.loads), default=0)
    waits = (
        {}
        if activity.mean_wait is None
        else quantity("pooler.mean_wait", activity.mean_wait, Unit.SECONDS, f"SHOW STATS, {when}")
    )
    return waits | {
        "pooler.clients": measured(activity.peak_clients, source),
        "pooler.clients_waiting": measured(activity.peak_waiting, source),
        "pooler.longest_wait": measured(round(longest, 3), source),
    }


def _processes(snapshot: Snapshot, pooler: ExistingPooler) -> Fact:
    """The console shows one process. The larger of two counts is taken, since too few would overfill the server."""
    on_host = sum(path.endswith("/comm") and text.strip() == "pgbouncer" for path, text in snapshot.files.items())
    by_backends = 1 + math.ceil(pooler.sibling_backends / pooler.backends) if pooler.backends else 0
    if on_host > 1 and on_host >= by_backends:
        return inferred(on_host, "The names of the host's processes")
    if by_backends:
        return inferred(by_backends, "The pooler's connections in pg_stat_activity, against those in SHOW SERVERS")
    return unknown("so_reuseport is on, and the console shows only one process.")


def _sign(snapshot: Snapshot, backends: Sequence[Backend]) -> dict[str, Fact]:
    for backend in backends:
        if name := _OWN_LOGINS.get(backend.role) or _OWN_LOGINS.get((backend.application or "").lower()):
            return {"pooler.sign": inferred(f"{name} is connected to the server", "pg_stat_activity")}
    running = [text.strip() for path, text in snapshot.files.items() if path.endswith("/comm")]
    # One on this host serves this server only through local connections.
    if (name := next(filter(None, map(PROGRAMS.get, running)), None)) and any(map(_may_be_local, backends)):
        return {"pooler.sign": inferred(f"{name} runs on the host", "The names of the host's processes")}
    return {}


def _may_be_local(backend: Backend) -> bool:
    try:
        return backend.same_host or ip_address(backend.address or "::1").is_loopback
    except ValueError:
        return False


def _open_files(snapshot: Snapshot) -> dict[str, Fact]:
    limits = {
        match[1]
        for path, text in snapshot.files.items()
        if path.endswith("/comm") and text.strip() == "pgbouncer"
        if (match := re.search(r"Max open files +(\d{1,12})", snapshot.files.get(f"{path[:-4]}limits", "")))
    }
    # With several that differ, which is the one in question cannot be told.
    return {"pooler.open_files": measured(int(*limits), "/proc/PID/limits")} if len(limits) == 1 else {}
