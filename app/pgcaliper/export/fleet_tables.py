"""The tables about several servers, which the report and the window share."""

import re
from collections import Counter

from pgcaliper.export.document import Column, Table
from pgcaliper.export.finding_tables import POOLS, finding_tables
from pgcaliper.export.prose import capitalised, shown
from pgcaliper.export.summary import summarise
from pgcaliper.model.activity import Client
from pgcaliper.model.facts import Origin
from pgcaliper.model.findings import CheckCode, Severity
from pgcaliper.model.fleet import Cluster, Failover, Fleet
from pgcaliper.model.plan import Disruption
from pgcaliper.model.units import listed, percent
from pgcaliper.model.vocabulary import term

_COMPARED = re.compile(
    r"settings\.|server\.(version|huge_pages_in_use)$|host\.(vulnerabilities\.|vm\.|thp\.)"
    r"|host\.(kernel|pti|cpu\.(model|count|limit|pcid)|memory\.(total|limit)|huge_pages\.(size|total)|storage\.class)$"
)
# These say which node it is, or follow from other settings.
_OWN_TO_A_NODE = re.compile(
    r"settings\.(port|cluster_name|listen_addresses|in_hot_standby|primary_.*|recovery_.*|shared_memory_size.*"
    r"|(commit_timestamp|subtransaction|transaction)_buffers"
    r"|transaction_read_only|num_os_semaphores|huge_pages_status|.*_(file|directory|directories))$"
)
_SAME_MEMORY = 0.02
_MOST_APPLICATIONS = 3
_HOST_FIGURES = {
    "server.version": "PostgreSQL",
    "host.cpu.count": "CPUs",
    "host.memory.total": "RAM",
    "host.storage.class": "Storage",
    "host.cpu.pcid": "PCID",
    "host.pti": "PTI",
}
_WOULD_CARRY = {
    Severity.CRITICAL: "It would not carry the load",
    Severity.WARNING: "It would carry the load less well",
    Severity.UNKNOWN: "It is not known to carry the load",
    Severity.NOT_APPLICABLE: "It is not meant to take over",
}


def worst_first(fleet: Fleet) -> list[int]:
    def badness(place: int) -> tuple[int, int]:
        server = fleet.servers[place]
        pressing = sum(each.severity.needs_action and not server.dismissed(each) for each in server.findings)
        return verdict_on(fleet, place)[0].rank, -pressing

    return sorted(range(len(fleet.servers)), key=badness)


def verdict_on(fleet: Fleet, place: int) -> tuple[Severity, str]:
    """The worst thing about one server."""
    summary = summarise(fleet.servers[place])
    own = summary.severity, summary.pressing[0].title if summary.pressing else summary.headline
    failovers = (each for cluster in fleet.clusters for each in cluster.failovers if each.server == place)
    failover = next(failovers, None)
    if failover and failover.severity.needs_action and failover.severity.rank <= summary.severity.rank:
        return failover.severity, f"After a failover, {failover_headline(failover).lower()}"
    return own


def failover_headline(failover: Failover) -> str:
    return _WOULD_CARRY.get(failover.severity, "It would carry the load")


def role_of(fleet: Fleet, place: int) -> str:
    facts = fleet.servers[place].facts
    cluster = next((each for each in fleet.clusters if place in each.servers), None)
    if cluster and cluster.has_primary and place != cluster.servers[0]:
        return f"{'Reports' if facts.flag('server.reports_only') else 'Standby'} of {fleet.names[cluster.servers[0]]}"
    return "Standby" if facts.flag("server.standby") else "Primary" if cluster or facts.replicated else "On its own"


def servers_table(fleet: Fleet) -> Table:
    rows = []
    for place in worst_first(fleet):
        severity, text = verdict_on(fleet, place)
        advice = fleet.servers[place].advice
        needs = advice.plan.disruption if advice and advice.plan.all_stages else None
        plan = "None" if needs is None else capitalised((Disruption.NONE if needs is Disruption.RELOAD else needs).word)
        rows.append((fleet.names[place], role_of(fleet, place), severity.word, text, plan))
    columns = Column("Server", 19, "name"), Column("Role", 19), Column("Verdict", 11, "name")
    return Table((*columns, Column("Main finding", 38), Column("Downtime", 13)), tuple(rows))


def differences_table(fleet: Fleet, cluster: Cluster) -> Table | None:
    """Against the first node. What either side does not know is no difference."""
    first, *others = cluster.servers
    facts, names, rows = fleet.servers[first].facts, fleet.names, []
    for key in sorted(facts.by_key, key=lambda key: (key.startswith("settings."), key)):
        about = term(key)
        if not about or not _COMPARED.match(key) or _OWN_TO_A_NODE.match(key) or not facts.known(key):
            continue
        values: dict[str, list[str]] = {}
        for place in others:
            theirs = fleet.servers[place].facts
            if (
                theirs.known(key)
                and shown(theirs, key) != shown(facts, key)
                and not (key == "host.memory.total" and _nearly(facts.number(key), theirs.number(key)))
            ):
                values.setdefault(shown(theirs, key), []).append(names[place])
        if values:
            elsewhere = (
                value if len(others) == 1 else f"{value} on {listed(nodes)}" for value, nodes in values.items()
            )
            rows.append((about.label, shown(facts, key), "; ".join(elsewhere)))
    columns = (
        Column("", 30, "name"),
        Column(names[first], 32),
        Column(names[others[0]] if len(others) == 1 else "Elsewhere", 38),
    )
    return Table(columns, tuple(rows)) if rows else None


def _nearly(one: float | None, other: float | None) -> bool:
    """Each kernel keeps a little more or less of the same RAM for itself."""
    return bool(one and other and abs(one - other) <= _SAME_MEMORY * one)


def applications_table(fleet: Fleet) -> Table:
    """Each server's largest applications, by database time and by connections."""
    rows = []
    for place in worst_first(fleet):
        facts = fleet.servers[place].facts
        consumers = {each.client: each for each in (facts.profile.clients if facts.profile else ())}
        connections: Counter[Client] = Counter()
        for group in facts.connection_groups:
            connections[Client(group.role, group.application)] += group.connections
        # Behind a pooler, an application's connections are those to the pooler.
        pooled: Counter[Client] = Counter()
        for group in facts.pooler.clients if facts.pooler else ():
            pooled[Client(group.role, group.application)] += group.connections
        connections |= pooled
        most_connected = [client for client, _ in connections.most_common(_MOST_APPLICATIONS)]
        for client in dict.fromkeys([*list(consumers)[:_MOST_APPLICATIONS], *most_connected]):
            used = consumers.get(client)
            time = percent(used.share) if used else "–"
            count = f"{connections[client]:,}" if client in connections else "–"
            rows.append((fleet.names[place], client.application or "(unnamed)", client.role or "–", count, time))
    columns = Column("Server", 19, "name"), Column("Application", 24, "name"), Column("Role", 17)
    figures = Column("Connections", 14, "number"), Column("Share of database time", 26, "number")
    return Table((*columns, *figures), tuple(rows), title="Applications")


def pools_table(fleet: Fleet) -> Table:
    tables = {
        fleet.names[place]: table
        for place in worst_first(fleet)
        if (table := finding_tables(fleet.servers[place], CheckCode.POOLING).get(POOLS))
    }
    columns = next((table.columns for table in tables.values()), ())
    rows = tuple((name, *row) for name, table in tables.items() for row in table.rows)
    return Table((Column("Server", 19, "name"), *columns), rows, title=POOLS)


def failovers_table(fleet: Fleet) -> Table:
    failovers = sorted(
        (each for cluster in fleet.clusters for each in cluster.failovers), key=lambda each: each.severity.rank
    )
    rows = tuple(
        (fleet.names[each.server], failover_headline(each), " ".join((*each.reasons, each.with_plan)).strip())
        for each in failovers
    )
    columns = Column("Standby", 19, "name"), Column("Verdict", 24, "name"), Column("Why", 57)
    return Table(columns, rows, title="After a failover")


def hosts_table(fleet: Fleet) -> Table:
    rows = []
    for place in worst_first(fleet):
        facts = fleet.servers[place].facts
        known = (facts.known(key) and facts[key].origin is not Origin.ASSUMED for key in _HOST_FIGURES)
        cells = (shown(facts, key) if is_known else "–" for key, is_known in zip(_HOST_FIGURES, known, strict=True))
        rows.append((fleet.names[place], *cells))
    columns = (Column(title, 12) for title in _HOST_FIGURES.values())
    return Table((Column("Server", 19, "name"), *columns), tuple(rows), title="The hosts")
