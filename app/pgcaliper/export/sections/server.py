"""The facts about the server and its host."""

from collections import Counter
from collections.abc import Iterator, Sequence

from pgcaliper.export.document import Block, Column, Heading, KeyFigure, Paragraph, Readings, Table, details
from pgcaliper.export.prose import shown
from pgcaliper.export.sections.scope import method
from pgcaliper.export.summary import summarise
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.facts import Facts, Origin
from pgcaliper.model.units import counted
from pgcaliper.model.vocabulary import TERMS, Group, Term

_GROUPS = {
    "PostgreSQL and its clients": (Group.SERVER, Group.CONNECTIONS),
    "Memory": (Group.MEMORY,),
    "Huge pages": (Group.HUGE_PAGES,),
    "CPU, kernel and storage": (Group.CPU, Group.STORAGE),
}
# These say how the server was reached, which is the business of "Scope and method".
_METHOD = {"host.access", "server.privileges", "server.can_create_database", "server.backends_measured"}
_ORIGINS = {Origin.MEASURED: "were measured", Origin.ENTERED: "were entered by hand"}


def server(assessment: Assessment) -> Iterator[Block]:
    facts = assessment.facts
    yield method(assessment)
    yield details(("Not checked", " ".join(summarise(assessment).unchecked)))
    groups = {title: known_terms(facts, *members) for title, members in _GROUPS.items()}
    if not assessment.observation:
        groups["PostgreSQL and its clients"] += known_terms(facts, Group.WORKLOAD)
    origins = Counter(facts[each.key].origin for terms in groups.values() for each in terms)
    if origins:
        usual = max(_ORIGINS, key=lambda origin: origins[origin])
        exceptions = ", except where they are marked otherwise" if set(origins) != {usual} else ""
        yield Paragraph(f"These values {_ORIGINS[usual]}{exceptions}.", introduces=True)
        for title, terms in groups.items():
            # What was only assumed is listed under "Scope and method".
            if any(facts[each.key].origin is not Origin.ASSUMED for each in terms):
                yield Heading(title, listed=False)
                yield readings(facts, terms, usual)
    yield from _mitigations(facts)


def known_terms(facts: Facts, *groups: Group) -> list[Term]:
    return [
        each
        for group in groups
        for each in TERMS.values()
        if each.group is group and each.key not in _METHOD and (facts.text(each.key) or _no_limit(facts, each))
    ]


def _no_limit(facts: Facts, known_as: Term) -> bool:
    return known_as.key.endswith(".limit") and facts[known_as.key].origin is Origin.MEASURED


def readings(facts: Facts, terms: Sequence[Term], usual: Origin) -> Readings:
    """Each value, with its origin where that is not the usual one."""
    return Readings(
        tuple(
            KeyFigure(
                each.label, shown(facts, each.key), "" if facts[each.key].origin is usual else facts[each.key].origin
            )
            for each in terms
        )
    )


def _mitigations(facts: Facts) -> Iterator[Block]:
    lines = {name: str(fact.value) for name, fact in facts.under("host.vulnerabilities").items() if fact.value}
    if not lines:
        return
    affected = tuple((name, line) for name, line in sorted(lines.items()) if line != "Not affected")
    yield Heading("CPU vulnerabilities", listed=False)
    clear = len(lines) - len(affected)
    if not affected:
        yield Paragraph(f"The kernel knows of {counted(clear, 'kind')}, and none affects this CPU.")
        return
    yield Table((Column("Vulnerability", 26, "name"), Column("What the kernel reports", 74)), affected)
    if clear:
        yield Paragraph(f"The CPU is not affected by {counted(clear, 'other')} that the kernel knows of.", quiet=True)
