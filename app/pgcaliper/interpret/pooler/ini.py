"""pgbouncer.ini, cut down to the values that advice needs. Passwords and everything else are dropped at once."""

import re

from msgspec import Struct

from pgcaliper.interpret.pooler.tables import KEPT_SETTINGS

ROW = "pooler_ini"
"""Its name in `Snapshot.rows`."""
DEFAULTS = {
    "pool_mode": "session",
    "default_pool_size": "20",
    "max_client_conn": "100",
    "max_db_connections": "0",
    "max_user_connections": "0",
    "server_lifetime": "3600",
    "server_idle_timeout": "600",
}
_KEPT_OPTIONS = frozenset({
    "host", "port", "dbname", "user", "pool_size", "pool_mode", "reserve_pool", "reserve_pool_size",
    "max_db_connections", "max_user_connections",
})  # fmt: skip
_ENTRY = re.compile(r"('[^']+'|[\w.*-]+)\s*=\s*(.*)")
_OPTION = re.compile(r"(\w+)\s*=\s*('(?:[^']|'')*'?|\S*)")


class Ini(Struct, frozen=True):
    settings: dict[str, str] = {}
    databases: dict[str, dict[str, str]] = {}
    users: dict[str, dict[str, str]] = {}
    includes: bool = False
    """It names further files, which may override any of this."""


def is_ini(text: str) -> bool:
    return re.search(r"^\s*\[pgbouncer\]\s*$", text, re.MULTILINE) is not None


def parse_ini(text: str) -> Ini:
    settings: dict[str, str] = {}
    entries: dict[str, dict[str, dict[str, str]]] = {"databases": {}, "users": {}}
    section, includes = "", False
    for line in map(str.strip, text.splitlines()):
        includes |= line.startswith("%include")
        if line.startswith("["):
            section = line[1:].partition("]")[0]
            if section == "pgbouncer":
                # PgBouncer goes back to its defaults each time that this section starts.
                settings.clear()
        elif entry := _ENTRY.fullmatch(line):
            name, value = _unquoted(entry[1], "'"), entry[2]
            if section == "pgbouncer" and name in KEPT_SETTINGS:
                settings[name] = value
            elif section in entries:
                options = ((key, _unquoted(given, "'")) for key, given in _OPTION.findall(value))
                entries[section][name] = {key: given for key, given in options if key in _KEPT_OPTIONS}
    return Ini(settings, entries["databases"], entries["users"], includes)


def _unquoted(text: str, quote: str) -> str:
    return text[1:-1].replace(quote * 2, quote) if text.startswith(quote) else text
