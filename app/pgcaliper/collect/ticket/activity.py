"""Connections counted by state, as `SELECT state, count(*) FROM pg_stat_activity GROUP BY 1` prints them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from pgcaliper.collect.ticket.tables import PrintedTable, tables_with
from pgcaliper.collect.ticket.text import Part, SourceLine
from pgcaliper.model.facts import Fact, measured

_STATES = {"active": "active", "fastpath function call": "active", "idle": "idle"}
_STATES |= dict.fromkeys(("idle in transaction", "idle in transaction (aborted)"), "idle_in_transaction")
_SOURCE = "pg_stat_activity"


def recognise_activity(lines: Sequence[SourceLine]) -> Iterator[Part]:
    """Of several samples, the one with the most connections is read."""
    tables = [each for each in tables_with(lines, "state", "count") if _by_state(each)]
    if tables:
        peak = max(map(_by_state, tables), key=Counter.total)
        yield Part(_SOURCE, [line for each in tables for line in each.lines], facts=connection_facts(peak, _SOURCE))


def connection_facts(by_state: Mapping[str, int], source: str) -> dict[str, Fact]:
    counts = {"total": sum(by_state.values())} | dict.fromkeys(_STATES.values(), 0)
    for state, name in _STATES.items():
        counts[name] += by_state.get(state, 0)
    return {f"server.connections.{name}": measured(count, source) for name, count in counts.items()}


def _by_state(table: PrintedTable) -> Counter[str]:
    """A row without a state counts background processes."""
    counts = Counter[str]()
    for row in table.rows:
        count = row.get("count", "")
        if row.get("state") in _STATES and count.isascii() and count.isdigit() and len(count) < 7:
            counts[row["state"]] += int(count)
    return counts
