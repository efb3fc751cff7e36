"""The output of pg_gather: COPY blocks, which are parsed and never run. Its query texts are not kept."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from pgcaliper.collect.ticket.activity import connection_facts
from pgcaliper.collect.ticket.text import Given, Part, SourceLine
from pgcaliper.model.facts import Fact, measured

_COPY = re.compile(r"\s*COPY (pg_\w+) ?(?:\(([^)]*)\))? FROM stdin;", re.IGNORECASE)
_END = "\\."
_NULL = "\\N"
# The blocks that are read, with their columns in the versions that do not name them.
_COLUMNS = {
    "pg_gather": "collect_ts usr db ver pg_start_ts recovery",
    "pg_get_confs": "name setting unit source",
    "pg_get_file_confs": "sourcefile name setting applied error",
    "pg_get_db": "",
    "pg_get_activity": "",
}
_SOURCE = "pg_gather"
_Rows = list[tuple[SourceLine, dict[str, str]]]


def is_gather(start: str) -> bool:
    return re.search(r"^COPY pg_(?:srvr|gather|get_\w+)\b", start, re.MULTILINE | re.IGNORECASE) is not None


def without_unread_blocks(lines: Iterable[str]) -> Iterator[str]:
    """Most of a large output is about single tables. A line of those is left empty, so that the numbering holds."""
    passing = False
    for line in lines:
        if start := _COPY.match(line):
            passing = start[1].lower() not in _COLUMNS
        elif line.strip() == _END:
            passing = False
        yield "\n" if passing and not start else line


def recognise_gather(lines: Sequence[SourceLine]) -> Iterator[Part]:
    used, blocks = _blocks(lines)
    if not blocks:
        return
    running = [_setting(line, row) for line, row in blocks["pg_get_confs"] if "setting" in row]
    # A line that was not applied has been overridden by a later one, or is waiting for a restart.
    in_files = [
        Given(line, row["name"].lower(), row["setting"], origin="file")
        for line, row in blocks["pg_get_file_confs"]
        if {"name", "setting"} <= row.keys() and (row.get("applied") == "t" or "error" in row)
    ]
    facts = _server(blocks["pg_gather"]) | _data_size(blocks["pg_get_db"]) | _connections(blocks["pg_get_activity"])
    # A row whose tabs were lost on the way is left for the accounting.
    damaged = [line for line, row in blocks["pg_get_confs"] if "setting" not in row]
    yield Part("pg_gather's output", used, facts=facts, settings=(*running, *in_files), partly_read=damaged)


def _blocks(lines: Sequence[SourceLine]) -> tuple[list[SourceLine], dict[str, _Rows]]:
    used: list[SourceLine] = []
    blocks: dict[str, _Rows] = defaultdict(list)
    table, source, columns = "", "", [""]
    for line in lines:
        if (start := _COPY.match(line.text)) and (used or is_gather(line.text.strip())):
            table, source = start[1].lower(), line.source
            columns = (start[2] or _COLUMNS.get(table, "")).replace(",", " ").split()
            # Of several runs in one file, the last is read.
            blocks[table] = []
        elif not table or line.source != source:
            continue
        elif line.text.strip() == _END:
            table = ""
        elif table in _COLUMNS and line.text:
            text = (line.text + line.overflow).strip(" ")
            cells = text.split("\t") if "\t" in text or not table.endswith("confs") else text.split(None, 3)
            row = {name: cell for name, cell in zip(columns, cells, strict=False) if cell != _NULL}
            blocks[table].append((line, row))
        used.append(line)
    return used, blocks


def _setting(line: SourceLine, row: dict[str, str]) -> Given:
    """Its source column holds the file's path, where a file sets the value."""
    source = row.get("source", "")
    in_file = {"source": "configuration file", "sourcefile": source} if source.endswith(".conf") else {}
    return Given(line, row.get("name", "").lower(), row["setting"], row | in_file, origin="running")


def _server(rows: _Rows) -> dict[str, Fact]:
    row = rows[0][1] if rows else {}
    facts = {}
    if version := re.match(r"PostgreSQL (9\.[0-6](?:\.\d{1,2})?|[1-9]\d(?:\.\d{1,2})?)", row.get("ver", "")):
        facts["server.version"] = measured(version[1], _SOURCE)
    if row.get("recovery") in ("t", "f"):
        facts["server.standby"] = measured(row["recovery"] == "t", _SOURCE)
    return facts


def _data_size(rows: _Rows) -> dict[str, Fact]:
    sizes = [row.get("db_size", "") for _, row in rows if "datname" in row]
    if not sizes or not all(re.fullmatch(r"[0-9]{1,16}", size) for size in sizes):
        return {}
    return {"server.data_size": measured(sum(map(int, sizes)), _SOURCE)}


def _connections(rows: _Rows) -> dict[str, Fact]:
    """Without pg_monitor the kind of each process is hidden, and then nothing is counted."""
    if not rows or any("backend_type" not in row for _, row in rows if "pid" in row):
        return {}
    clients = [row for _, row in rows if row.get("backend_type") == "client backend"]
    return connection_facts(Counter(row.get("state", "") for row in clients), _SOURCE)
