"""The brief on several servers. Its plan is written as for one."""

from collections.abc import Iterator

from msgspec.structs import replace

from pgcaliper.export import fleet_tables
from pgcaliper.export.answers import answers
from pgcaliper.export.brief import summary as one_server
from pgcaliper.export.brief.evidence import load
from pgcaliper.export.document import Block, Bullets, Column, Conclusion, Heading, Outcome, Paragraph, Table, details
from pgcaliper.export.headroom import headroom
from pgcaliper.export.prose import opening, sentence
from pgcaliper.export.repeats import condensed
from pgcaliper.export.sections import fleet as appendix
from pgcaliper.export.sections.scope import COVERED
from pgcaliper.export.summary import summarise
from pgcaliper.model.findings import Severity
from pgcaliper.model.fleet import Fleet
from pgcaliper.model.plan import Disruption, Plan
from pgcaliper.model.units import counted, listed

_MOST_ROWS = (10, 8, 6, 4, 3, 2)
"""For each number of cuts."""
_MOST_NAMES = 4
_ACTION_LENGTH = 320
_VERDICTS = {
    Severity.CRITICAL: ("is at risk of an outage", "are at risk of an outage"),
    Severity.WARNING: ("needs attention", "need attention"),
    Severity.UNKNOWN: ("could not be judged", "could not be judged"),
}


def summary(fleet: Fleet, cuts: int) -> Iterator[Block]:
    order, names = fleet_tables.worst_first(fleet), fleet.names
    followed_up = [place for place in order if fleet.servers[place].since_baseline]
    for place in followed_up[:1]:
        yield Paragraph("The full report compares the others." if followed_up[1:] else "", f"On {names[place]}:")
        yield from one_server.delivered(fleet.servers[place], cuts)
        yield Heading("The servers today", listed=False)
    yield _conclusion(fleet)
    yield from _first_rows(fleet_tables.servers_table(fleet), cuts)
    for text, servers in list(appendix.own_texts(fleet, "summary").items())[: 1 if cuts else 3]:
        yield from one_server.own_summary(f"The consultant's summary: {_some(servers)}", text, cuts)
    yield Heading("Cache, huge pages and pooling", listed=False)
    yield from _first_rows(_answers(fleet), cuts)
    yield from one_server.actions(_other_findings(fleet), cuts)
    yield details(("Downtime", _downtime(fleet)), ("Headroom", _headroom(fleet)))


def evidence(fleet: Fleet, cuts: int) -> Iterator[Block]:
    worst = fleet_tables.worst_first(fleet)
    observed = [place for place in worst if fleet.servers[place].profile]
    for place in observed[: 0 if cuts > 2 else 1]:
        yield from load(fleet.servers[place], fleet.names[place])
    for table in fleet_tables.applications_table(fleet), fleet_tables.pools_table(fleet):
        yield from _first_rows(table, cuts)
    yield from _first_rows(fleet_tables.failovers_table(fleet), cuts)
    for cluster in fleet.clusters[: 0 if cuts else 1]:
        if differences := fleet_tables.differences_table(fleet, cluster):
            yield from _first_rows(replace(differences, title="Where the nodes differ"), cuts)


def scope(fleet: Fleet, cuts: int) -> Iterator[Block]:
    yield from map(condensed, _first_rows(fleet_tables.hosts_table(fleet), cuts))
    yield Heading("Scope and method", listed=False)
    standbys = (
        " A standby is planned for the primary's load, which it would take after a failover. One that only serves "
        "reports, or is busier than the primary, is planned for its own load."
    )
    has_standbys = any(cluster.failovers for cluster in fleet.clusters)
    yield details(
        ("Covered", COVERED), ("Method", f"Each server was assessed on its own.{standbys if has_standbys else ''}")
    )
    gaps: dict[str, list[str]] = {}
    for name, server in zip(fleet.names, fleet.servers, strict=True):
        if text := " ".join(summarise(server).unchecked):
            gaps.setdefault(text, []).append(name)
    if gaps:
        yield Heading("Not checked", listed=False)
        lines = [f"{_some(servers)}: {text}" for text, servers in gaps.items()]
        most = _MOST_ROWS[cuts] // 2
        yield Bullets(tuple(lines[:most]))
        if lines[most:]:
            yield Paragraph(one_server.REST_IN_FULL_REPORT, quiet=True)


def _some(names: list[str]) -> str:
    return listed(names if len(names) <= _MOST_NAMES else [*names[:2], counted(len(names) - 2, "other")])


def _first_rows(table: Table, cuts: int) -> Iterator[Block]:
    most = _MOST_ROWS[cuts]
    if table.rows:
        yield replace(table, rows=table.rows[:most])
    if rest := len(table.rows[most:]):
        yield Paragraph(f"The full report has {counted(rest, 'more row')}.", quiet=True)


def _conclusion(fleet: Fleet) -> Conclusion:
    severities = [fleet_tables.verdict_on(fleet, place)[0] for place in range(len(fleet.servers))]
    place = fleet_tables.worst_first(fleet)[0]
    worst, server = severities[place], fleet.servers[place]
    if worst not in _VERDICTS:
        return Conclusion(worst, "No server needs a change", "")
    count, (one, many) = severities.count(worst), _VERDICTS[worst]
    subject = f"{count} of {len(severities)} servers"
    if count == len(severities):
        subject = "Both servers" if count == 2 else f"All {count} servers"
    summed_up = summarise(server)
    own = one_server.conclusion(summed_up, ())
    text, action = own.text, own.action
    if not action and summed_up.pressing:
        # The table of servers gives this finding's title alone.
        text, action = sentence(summed_up.pressing[0].title), opening(summed_up.pressing[0].action, _ACTION_LENGTH)
    text = f"On {fleet.names[place]}: {text}" if action else ""
    return Conclusion(worst, f"{subject} {one if count == 1 else many}", text, action)


def _other_findings(fleet: Fleet) -> list[Outcome]:
    """Those that neither the table of servers nor an answer shows. Servers with the same one share it."""
    groups: dict[Outcome, list[str]] = {}
    for place in fleet_tables.worst_first(fleet):
        server, (_, main) = fleet.servers[place], fleet_tables.verdict_on(fleet, place)
        for each in one_server.other_findings(summarise(server), answers(server)):
            if each.title != main:
                groups.setdefault(Outcome(each.severity, each.title, each.action), []).append(fleet.names[place])
    found = (replace(each, title=f"{_some(names)}: {each.title}") for each, names in groups.items())
    return sorted(found, key=lambda each: each.severity.rank)


def _headroom(fleet: Fleet) -> str:
    capacities = [
        (fleet.names[place], advice.capacity)
        for place in fleet_tables.worst_first(fleet)
        if (advice := fleet.servers[place].advice) and advice.capacity and advice.capacity.first
    ]
    figures = "; ".join(f"{name} {headroom(capacity)}" for name, capacity in capacities[:_MOST_NAMES])
    return f"As a multiple of the observed peak traffic: {figures}." if figures else ""


def _answers(fleet: Fleet) -> Table:
    """Servers with the same answers share a row."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for place in fleet_tables.worst_first(fleet):
        rows = map(one_server.answer_row, answers(fleet.servers[place]))
        cells = tuple(f"{each.headline}\n{opening(each.gain, one_server.TITLE_LENGTH)}".strip() for each in rows)
        if len(cells) == 3:
            groups.setdefault(cells, []).append(fleet.names[place])
    columns = (
        Column("Server", 19, "name"),
        *(Column(title, 27) for title in ("shared_buffers", "Huge pages", "Pooling")),
    )
    return Table(columns, tuple((_some(names), *cells) for cells, names in groups.items()))


def _downtime(fleet: Fleet) -> str:
    stops = (Disruption.RESTART, Disruption.REBOOT)
    plans = zip(fleet.names, (each.advice.plan if each.advice else Plan() for each in fleet.servers), strict=True)
    if not (names := [name for name, plan in plans if plan.disruption in stops]):
        return "No server has to be restarted."
    needs = "needs one restart" if len(names) == 1 else "need one restart each"
    return f"{_some(names)} {needs}. Agree a maintenance window."
