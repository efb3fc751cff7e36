"""Which of a Prometheus's exporters to read. Where the labels leave a doubt, the user chooses."""

from collections.abc import Sequence
from dataclasses import dataclass

from pgcaliper.access.prometheus import Prometheus
from pgcaliper.collect.history.dialects import dialects
from pgcaliper.collect.history.discovery import Exporter, belonging_to, distinguishing, find_exporters
from pgcaliper.model.errors import Failure
from pgcaliper.model.history import Labels, Selection
from pgcaliper.model.units import counted, span_of_time

MOST_LISTED = 20


@dataclass(frozen=True)
class Catalogue:
    servers: list[Exporter]
    hosts: list[Exporter]
    poolers: list[Exporter]


@dataclass(frozen=True)
class Chosen:
    server: Exporter
    host: Exporter | None
    pooler: Exporter | None
    cautions: tuple[str, ...]

    @property
    def selection(self) -> Selection:
        host, pooler = (each.labels if each else None for each in (self.host, self.pooler))
        return Selection(self.server.labels, host, pooler)


def read_catalogue(prometheus: Prometheus, start: float, end: float) -> Catalogue:
    prometheus.task.progress("Looking for PostgreSQL servers in Prometheus")
    if not (servers := find_exporters(prometheus, "server", start, end)):
        exporters = " or ".join(each.name for each in dialects() if each.kind == "server")
        raise Failure(
            f"{prometheus.address.url} has no PostgreSQL metrics {span_of_time(start, end)}.",
            f"Check that it scrapes {exporters}, or read a longer period.",
        )
    hosts, poolers = find_exporters(prometheus, "host", start, end), find_exporters(prometheus, "pooler", start, end)
    return Catalogue(servers, hosts, poolers)


def choose(catalogue: Catalogue, selection: Selection) -> Chosen:
    server = _the_one(catalogue.servers, selection.server, "PostgreSQL server", "--instance")
    host, no_host = _companion(server, catalogue.hosts, selection.host, "host", "--host-instance")
    pooler, no_pooler = _companion(server, catalogue.poolers, selection.pooler, "pooler", "--pooler-instance")
    return Chosen(server, host, pooler, tuple(filter(None, (no_host, no_pooler))))


def paired(server: Exporter, candidates: Sequence[Exporter]) -> Exporter | None:
    own = belonging_to(server, candidates)
    return own[0] if len(own) == 1 else None


def _companion(
    server: Exporter, candidates: Sequence[Exporter], wanted: Labels | None, noun: str, flag: str
) -> tuple[Exporter | None, str]:
    """Also gives what to tell the user if there are some, but none is read."""
    if wanted:
        return _the_one(candidates, wanted, noun, flag), ""
    if wanted is None or not candidates:
        return None, ""
    if found := paired(server, candidates):
        return found, ""
    options = _options(belonging_to(server, candidates) or candidates, candidates, flag)
    return None, f"The labels do not show which {noun} is this server's, so none was read. To read one, add:{options}"


def _the_one(candidates: Sequence[Exporter], wanted: Labels, noun: str, flag: str) -> Exporter:
    # One exporter's labels can be a part of another's.
    matching = [each for each in candidates if wanted and each.labels == wanted]
    matching = matching or [each for each in candidates if each.matches(wanted)]
    if len(matching) == 1:
        return matching[0]
    choices = _options(matching or candidates, candidates, flag)
    next_step = f"Choose one:{choices}" if candidates else f"Leave {flag} out."
    if not matching:
        raise Failure(f"Prometheus has no {noun} with {label_text(wanted)}.", next_step)
    which = f" with {label_text(wanted)}" if wanted else ""
    raise Failure(f"Prometheus has {counted(len(matching), noun)}{which}.", next_step)


def _options(shown: Sequence[Exporter], every: Sequence[Exporter], flag: str) -> str:
    lines = [
        " ".join(f"{flag} {name}={value}" for name, value in distinguishing(each, every).items())
        for each in shown[:MOST_LISTED]
    ]
    more = [f"and {len(shown) - MOST_LISTED:,} more"] if len(shown) > MOST_LISTED else []
    return "".join(f"\n  {line}" for line in (*lines, *more))


def label_text(labels: Labels) -> str:
    return ", ".join(f"{name}={value}" for name, value in labels.items())
