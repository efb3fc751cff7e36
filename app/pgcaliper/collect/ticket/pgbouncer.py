"""A pgbouncer.ini or a part of one, and what PgBouncer's console prints."""

import re
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from pgcaliper.collect.ticket.markup import plain
from pgcaliper.collect.ticket.tables import PrintedTable, tables_with
from pgcaliper.collect.ticket.text import Part, SourceLine, without
from pgcaliper.collect.ticket.values import definitions
from pgcaliper.interpret.pooler import ini
from pgcaliper.interpret.pooler.series import MICROSECOND
from pgcaliper.interpret.pooler.tables import CONSOLE_DATABASE, KEPT_SETTINGS, POOLER_SETTINGS, count
from pgcaliper.model.facts import Fact, inferred, measured, quantity
from pgcaliper.model.units import Unit

_SECTION = re.compile(r"\s*\[(databases|pgbouncer|users|peers)\]\s*")
_BELONGS = re.compile(r"""\s*(?:$|[;#]|%include\s|("[^"]+"|[\w.*-]+)\s*=)""")
_IN_BOTH_PROGRAMS = {"log_connections", "log_disconnections", "syslog_facility", "syslog_ident", "tcp_user_timeout"}
_IN_BOTH_PROGRAMS |= {"transaction_timeout", "scram_iterations"}
_ALONE = re.compile(
    rf"""(?i)\s*(?:pgbouncer[._])?({"|".join(POOLER_SETTINGS)})\s*[=:]\s*['"]?(\w+)['"]?\s*(?:[;#].*)?"""
)
_VALID = re.compile(r"(?i)(?:\d{1,9}(?:\.\d{1,2})?|session|transaction|statement)")
_POOL_COLUMNS = re.compile(r"database|user|pool_mode|maxwait(?:_us)?|(?:cl|sv)_\w{1,30}")
_DATABASE_COLUMNS = re.compile(r"name|pool_\w+|reserve_pool\w*|max_(?:db_)?connections|paused|disabled")
_Rows = Sequence[Mapping[str, str]]


def recognise_pgbouncer(lines: Sequence[SourceLine]) -> Iterator[Part]:
    unmarked = list(map(plain, lines)) if any("_wait" in line.text for line in lines) else []
    shown = {
        "pools": list(tables_with(unmarked, "cl_waiting", "database")),
        "stats": list(tables_with(unmarked, "total_wait_time", "database")),
        "databases": list(tables_with(lines, "pool_size", "name", "current_connections")),
        "config": list(tables_with(lines, "changeable", "key", "value")),
    }
    used = [line for tables in shown.values() for table in tables for line in table.lines]
    file, parts = _file(without(lines, used))
    yield from parts
    config = {row["key"]: row.get("value", "") for table in shown["config"] for row in table.rows}
    if config:
        kept = {name: value for name, value in config.items() if name in KEPT_SETTINGS}
        databases = {row["name"]: _only(row, _DATABASE_COLUMNS) for each in shown["databases"] for row in each.rows}
        databases.pop(CONSOLE_DATABASE, None)
        file = ini.Ini(kept, databases or (file.databases if file else {}), file.users if file else {})
        lines_read = [line for table in (*shown["config"], *shown["databases"]) for line in table.lines]
        yield Part("SHOW CONFIG", lines_read, rows={ini.ROW: msgspec.json.encode(file).decode()})
    if shown["pools"]:
        yield _pools(shown["pools"], file)
    if shown["stats"]:
        yield Part("SHOW STATS", [line for each in shown["stats"] for line in each.lines], facts=_stats(shown["stats"]))


def is_pooler_setting(line: SourceLine) -> bool:
    return "_" in line.text and _ALONE.fullmatch(plain(line).text) is not None


def _file(lines: Sequence[SourceLine]) -> tuple[ini.Ini | None, list[Part]]:
    used = _sections(lines)
    text, title = "\n".join(line.text for line in used), "pgbouncer.ini"
    cautions = []
    if not ini.is_ini(text):
        alone = [(line, match) for line in lines if "_" in line.text and (match := _ALONE.fullmatch(plain(line).text))]
        if not any(match[1].lower() in ("pool_mode", "default_pool_size") for _, match in alone):
            return None, []
        used += [line for line, _ in alone]
        text += "\n[pgbouncer]\n" + "\n".join(f"{match[1].lower()} = {match[2]}" for _, match in alone)
        title = "some of PgBouncer's settings"
        cautions.append("Only some of PgBouncer's settings were sent. The rest are taken to have their defaults.")
    parsed = ini.parse_ini(text)
    settings = {name: re.sub(r"\s+[;#].*", "", value) for name, value in parsed.settings.items()}
    if invalid := [name for name in POOLER_SETTINGS if name in settings and not _VALID.fullmatch(settings[name])]:
        return None, [Part("", used, cautions=(f"Not read: pgbouncer.ini, whose {invalid[0]} has no valid value.",))]
    parsed = msgspec.structs.replace(parsed, settings=settings)
    cautions += ["pgbouncer.ini includes further files, which may override it."] if parsed.includes else []
    return parsed, [Part(title, used, rows={ini.ROW: msgspec.json.encode(parsed).decode()}, cautions=tuple(cautions))]


def _sections(lines: Sequence[SourceLine]) -> list[SourceLine]:
    used: list[SourceLine] = []
    inside = ""
    for line in lines:
        if _SECTION.fullmatch(line.text):
            inside = line.source
        elif line.source != inside or not (entry := _BELONGS.match(line.text)) or _is_postgresqls(entry[1] or ""):
            inside = ""
        if inside:
            used.append(line)
    # A comment at the end may name the file that follows.
    while used and used[-1].text.lstrip()[:1] in ("", "#"):
        used.pop()
    return used


def _is_postgresqls(name: str) -> bool:
    """Such a line opens a postgresql.conf that was pasted after the file."""
    return name.lower() in definitions() and name.lower() not in _IN_BOTH_PROGRAMS


def _only(row: Mapping[str, str], columns: re.Pattern[str]) -> dict[str, str]:
    return {name: value for name, value in row.items() if columns.fullmatch(name)}


def _own(table: PrintedTable) -> list[dict[str, str]]:
    return [row for row in table.rows if row.get("database") != CONSOLE_DATABASE]


def _pools(tables: Sequence[PrintedTable], file: ini.Ini | None) -> Part:
    """Of several samples, the one with the longest queue is read."""
    used = [line for table in tables for line in table.lines]
    pools = max(map(_own, tables), key=lambda rows: sum(count(row, "cl_waiting") for row in rows))
    if not all(re.fullmatch(r"[0-9]{1,9}", row.get("cl_waiting", "")) for row in pools):
        return Part("", used, cautions=(f"Not read: SHOW POOLS, from {used[0].place}, whose cl_waiting is no number.",))
    if file:
        entries = {row["database"]: file.databases.get(row["database"], file.databases.get("*", {})) for row in pools}
        answers = {
            "pools": [_only(row, _POOL_COLUMNS) for row in pools],
            "config": [{"key": name, "value": value} for name, value in (ini.DEFAULTS | file.settings).items()],
            "databases": [_only(entry | {"name": name}, _DATABASE_COLUMNS) for name, entry in entries.items()],
            "users": [entry | {"name": name} for name, entry in file.users.items()],
        }
        return Part("SHOW POOLS", used, rows={f"pooler_{name}": _as_stored(rows) for name, rows in answers.items()})
    waiting = sum(count(row, "cl_waiting") for row in pools)
    longest = max((count(row, "maxwait") + count(row, "maxwait_us") * MICROSECOND for row in pools), default=0)
    facts = {
        "pooler.sign": inferred("PgBouncer's console was sent", "SHOW POOLS"),
        "pooler.clients": measured(waiting + sum(count(row, "cl_active") for row in pools), "SHOW POOLS"),
        "pooler.clients_waiting": measured(waiting, "SHOW POOLS"),
        "pooler.longest_wait": measured(round(longest, 3), "SHOW POOLS"),
    }
    caution = "SHOW POOLS does not give the pools' sizes. Ask for pgbouncer.ini, or SHOW CONFIG and SHOW DATABASES."
    return Part("SHOW POOLS", used, facts=facts, cautions=(caution,))


def _as_stored(rows: _Rows) -> str:
    names = list(dict.fromkeys(name for row in rows for name in row))
    table = [names, *([row.get(name, "") for name in names] for row in rows)]
    return "\n".join("\t".join(cell.replace("\t", " ") for cell in cells) for cells in table)


def _stats(tables: Sequence[PrintedTable]) -> dict[str, Fact]:
    rows = _own(tables[-1])
    if not (transactions := sum(count(row, "total_xact_count") for row in rows)):
        return {}
    wait = sum(count(row, "total_wait_time") for row in rows) / transactions
    return quantity("pooler.mean_wait", wait, Unit.MICROSECONDS, "SHOW STATS, since PgBouncer started")
