"""The tables that go with a finding, in the window and the report. They hold the names that its prose leaves out."""

from collections.abc import Sequence

from pgcaliper.export.cache_tables import cache_tables
from pgcaliper.export.diagnosis_tables import diagnosis_tables
from pgcaliper.export.document import Column, Table
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.facts import Facts
from pgcaliper.model.findings import CheckCode
from pgcaliper.model.pooler import ConnectionGroup, ExistingPooler, PoolerActivity
from pgcaliper.model.units import counted, human_duration, human_number

MOST_ROWS = 10
POOLS = "PgBouncer's pools"
CONNECTIONS = "Connections by application"


def finding_tables(assessment: Assessment, code: str) -> dict[str, Table]:
    """By title."""
    facts = assessment.facts
    if code == CheckCode.BOTTLENECK:
        return diagnosis_tables(facts)
    if code == CheckCode.SHARED_BUFFERS:
        return cache_tables(assessment)
    if code == CheckCode.MEMORY_BUDGET and any(each.is_memory for each in facts.overrides):
        return {"Set for a role or a database": _overrides(facts)}
    if code != CheckCode.POOLING:
        return {}
    tables = {}
    if facts.pooler and facts.pooler.pools:
        tables[POOLS] = _pools(facts.pooler)
    if facts.pooler and facts.pooler.clients:
        tables["Pooler clients by application"] = _connection_groups(facts.pooler.clients, "Waiting")
    if facts.connection_groups:
        tables[CONNECTIONS] = _connection_groups(facts.connection_groups, "In transaction")
    return tables


def _overrides(facts: Facts) -> Table:
    columns = Column("Setting", 32, "name"), Column("Role", 26), Column("Database", 26), Column("Value", 16, "number")
    memory = (each for each in facts.overrides if each.is_memory)
    rows = ((each.name, each.role or "(all)", each.database or "(all)", each.value) for each in memory)
    return Table(columns, tuple(rows)[: 2 * MOST_ROWS])


def _pools(pooler: ExistingPooler) -> Table:
    activity, rows = pooler.activity or PoolerActivity(seconds=0), []
    loads = [(pool, activity.load(pool.name)) for pool in pooler.pools]
    for pool, load in sorted(
        loads, key=lambda pair: (pair[1].waiting, pair[1].busy) if pair[1] else (0, 0), reverse=True
    ):
        figures = ("–",) * 4
        if load:
            timed, whose = (load.shared, " (database)") if load.shared else (load, "")
            rate = human_number(timed.rate) + whose if timed.rate else "–"
            hold = human_duration(timed.hold) + whose if timed.hold else "–"
            figures = f"{load.peak_busy:,}", f"{load.peak_waiting:,}", rate, hold
        rows.append((f"{pool.name.database} / {pool.name.role}".rstrip("/ "), pool.mode, f"{pool.size:,}", *figures))
    widths = {"Size": 8, "In use": 11, "Waiting": 10, "TPS": 17, "Latency": 17}
    numbers = (Column(title, width, "number") for title, width in widths.items())
    return Table((Column("Database / role", 25, "name"), Column("Mode", 14), *numbers), tuple(rows[:MOST_ROWS]))


def _connection_groups(groups: Sequence[ConnectionGroup], third_state: str) -> Table:
    def row(names: tuple[str, str, str], members: Sequence[ConnectionGroup]) -> tuple[str, ...]:
        counts = (
            (each.connections, each.active, each.idle, each.idle_in_transaction + each.waiting) for each in members
        )
        oldest = max((each.oldest for each in members if each.oldest is not None), default=None)
        age = "–" if oldest is None else human_duration(oldest)
        return (*names, *(f"{sum(column):,}" for column in zip(*counts, strict=True)), age)

    rows = [
        row((each.application or "(unnamed)", f"{each.database} / {each.role}", each.address or "local"), [each])
        for each in groups[:MOST_ROWS]
    ]
    if rest := groups[MOST_ROWS:]:
        rows.append(row((counted(len(rest), "other"), "", ""), rest))
    names = Column("Application", 18, "name"), Column("Database / role", 22), Column("From", 15)
    numbers = (Column(title, max(len(title), 8), "number") for title in ("All", "Active", "Idle", third_state))
    return Table((*names, *numbers, Column("Oldest", 14, "number")), tuple(rows))
