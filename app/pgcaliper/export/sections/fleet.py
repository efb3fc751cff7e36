"""The appendices of a report on several servers."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import takewhile
from typing import Literal

from msgspec.structs import replace

from pgcaliper.export import fleet_tables
from pgcaliper.export.attachments import cluster_title
from pgcaliper.export.document import (
    Block,
    Charts,
    Column,
    Heading,
    Paragraph,
    Table,
    details,
    paragraphs,
)
from pgcaliper.export.finding_tables import POOLS, finding_tables
from pgcaliper.export.sections.findings import decision_text, finding_details, reported
from pgcaliper.export.sections.server import server as server_details
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.findings import Finding
from pgcaliper.model.fleet import Fleet
from pgcaliper.model.units import listed

_FIGURE = re.compile(r"\d[\d.,]*( [kMGT]B)?")


def own_texts(fleet: Fleet, which: Literal["summary", "notes"]) -> dict[str, list[str]]:
    """What the consultant wrote, with the servers that it was written for."""
    texts: dict[str, list[str]] = {}
    for name, server in zip(fleet.names, fleet.servers, strict=True):
        if text := getattr(server, which).strip():
            texts.setdefault(text, []).append(name)
    return texts


def notes(fleet: Fleet) -> Iterator[Block]:
    for heading, texts in ("Summary", own_texts(fleet, "summary")), ("Notes", own_texts(fleet, "notes")):
        for text, names in texts.items():
            yield Heading(f"{heading}: {listed(names)}", listed=False)
            yield from paragraphs(text)


def servers(fleet: Fleet) -> Iterator[Block]:
    yield replace(fleet_tables.servers_table(fleet), title="The servers")
    yield fleet_tables.failovers_table(fleet)
    yield fleet_tables.applications_table(fleet)
    yield fleet_tables.pools_table(fleet)
    for cluster in fleet.clusters:
        if differences := fleet_tables.differences_table(fleet, cluster):
            yield replace(differences, title=f"Where the nodes differ: {cluster_title(fleet, cluster)}")
    yield from for_each(server_details, fleet)


def findings(fleet: Fleet) -> Iterator[Block]:
    """A finding that several servers share is explained once, with each one's figures under it."""
    groups: dict[tuple[int, str, str], dict[int, Finding]] = {}
    for place in fleet_tables.worst_first(fleet):
        server = fleet.servers[place]
        for finding in reported(server):
            which = finding.title if finding in server.own_findings else finding.code
            # One check can find different faults. The opening of its explanation, less the figures, tells them apart.
            fault = _FIGURE.sub("", finding.meaning.partition(". ")[0])
            groups.setdefault((finding.severity.rank, which, fault), {})[place] = finding
    for _, found in sorted(groups.items(), key=lambda group: (group[0][0], -len(group[1]))):
        yield from _finding(fleet, found)
        for place, finding in found.items():
            for title, table in finding_tables(fleet.servers[place], finding.code).items():
                if finding.severity.needs_action and title != POOLS:
                    yield replace(table, title=f"{title}: {fleet.names[place]}")


def _finding(fleet: Fleet, found: dict[int, Finding]) -> Iterator[Block]:
    names, (place, first) = fleet.names, next(iter(found.items()))
    same = {field: len({getattr(each, field) for each in found.values()}) == 1 for field in ("title", "seen", "action")}
    where = "every server" if len(found) == len(names) else listed([names[each] for each in found])
    yield Heading(first.title if same["title"] else first.topic, first.severity)
    yield Paragraph(f"{where}.", "On", introduces=True)
    if len(found) == 1:
        server = fleet.servers[place]
        yield finding_details(first, server.decisions.get(first.code), own=first in server.own_findings)
        if first.chart:
            yield Charts((first.chart,), first.chart_caption)
        return
    meaning = _common_opening([each.meaning for each in found.values()])
    yield details(
        ("Observed", first.seen if same["seen"] else ""),
        ("Why it matters", meaning),
        ("What to do", first.for_client if same["action"] else ""),
    )
    if first.chart:
        yield Charts((first.chart,), f"For {names[place]}. {first.chart_caption}")
    rows: dict[str, list[str]] = {}
    for place, finding in found.items():
        decision = fleet.servers[place].decisions.get(finding.code)
        parts = (
            "" if same["title"] else f"{finding.title}.",
            "" if same["seen"] else finding.seen,
            finding.meaning.removeprefix(meaning).strip(),
            "" if same["action"] else finding.for_client,
            f"Consultant: {decision_text(decision)}" if decision else "",
        )
        if text := " ".join(filter(None, parts)):
            rows.setdefault(text, []).append(names[place])
    if rows:
        yield Table(
            (Column("Server", 22, "name"), Column("", 78)), tuple((listed(on), text) for text, on in rows.items())
        )


def _common_opening(texts: Sequence[str]) -> str:
    """The whole sentences that all of them begin with."""
    in_step = zip(*(re.split(r"(?<=\.) ", text) for text in texts), strict=False)
    return " ".join(alike[0] for alike in takewhile(lambda each: len(set(each)) == 1, in_step))


def for_each(writer: Callable[[Assessment], Iterable[Block]], fleet: Fleet) -> Iterator[Block]:
    for place in fleet_tables.worst_first(fleet):
        yield from _under(fleet.names[place], writer(fleet.servers[place]))


def _under(name: str, blocks: Iterable[Block]) -> Iterator[Block]:
    """The contents page then lists the name, and not the headings below it."""
    for index, block in enumerate(blocks):
        if not index:
            yield Heading(name)
        yield replace(block, listed=False) if isinstance(block, Heading) else block
