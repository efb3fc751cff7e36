"""Who runs the server, and on which operating system."""

import re

from pgcaliper.interpret import rows
from pgcaliper.interpret.rows import Rows
from pgcaliper.model.facts import Fact, inferred, unknown
from pgcaliper.model.platforms import CLOUDNATIVE_PG, PATRONI, PLATFORMS, SELF_MANAGED

# Patroni passes all of these on the command line. A container often passes a few.
_PASSED_BY_PATRONI = (
    *("cluster_name", "max_connections", "max_locks_per_transaction", "max_prepared_transactions"),
    *("max_wal_senders", "max_worker_processes", "wal_level"),
)
_SYSTEMS = {
    "linux": "linux",
    "windows": r"windows|visual c\+\+|mingw|msvc|cygwin",
    "bsd": "bsd|dragonfly",
    "macos": "darwin",
    "other": "solaris|illumos|aix|hpux",
}


def platform(answers: Rows, *, host_seen: bool = False) -> Fact:
    markers = rows.decoded(answers, "markers", set[str])
    if markers is None:
        return unknown("The catalogs that would tell could not be read. Inspect again, or type it in.")
    if rows.decoded(answers, "operator", bool):
        markers |= CLOUDNATIVE_PG.markers
    for each in PLATFORMS.values():
        if proof := next((proof for proof in each.proofs if proof <= markers), None):
            return inferred(each.key, "A setting or a file that only this platform has", "\n".join(sorted(proof)))
    settings, session = rows.settings(answers), rows.session(answers)
    if all(name in settings and settings[name].source == "command line" for name in _PASSED_BY_PATRONI):
        return inferred(PATRONI.key, "The settings that Patroni passes on the command line all come from there")
    if not host_seen and not (session and session.superuser):
        for each in PLATFORMS.values():
            if seen := sorted(markers.intersection(each.hints)):
                return inferred(each.key, "A role of this platform, on a server whose host is closed", "\n".join(seen))
    return inferred(SELF_MANAGED.key, "No sign of a managed service, Patroni or CloudNativePG")


def operating_system(banner: str) -> str | None:
    """From the text of version()."""
    return next((name for name, pattern in _SYSTEMS.items() if re.search(pattern, banner, re.IGNORECASE)), None)


def build_bits(banner: str) -> int | None:
    """From the text of version(), which may be cut short before its last words."""
    if match := re.search(r"\b(32|64)-bit", banner):
        return int(match[1])
    return 32 if re.search(r" on (?:i[3-6]86|arm(?:v[5-8]l)?)-", banner) else None
