"""Finds the servers, hosts and poolers that a Prometheus holds, and which belong together."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from ipaddress import ip_address

from pgcaliper.access.prometheus import Prometheus
from pgcaliper.collect.history.dialects import Dialect, Kind, dialects
from pgcaliper.model.history import Labels

_CHANGING_LABELS = re.compile(
    r"__name__|role|.*_?instance_?role|uid|container|endpoint|.*_hash|pod_ip|node|kubernetes_node", re.IGNORECASE
)
"""These change at a failover or when a pod is replaced, while the server stays the same."""
_HOST_LABELS = ("instance", "node_name", "nodename", "hostname", "host")
_NAMING_LABELS = ("service_name", "pod", "instance")
_LASTING_DATABASES = ("postgres", "template1", "pgbouncer")


@dataclass(frozen=True)
class Exporter:
    """One target: a PostgreSQL server, a host or a pooler."""

    dialect: Dialect
    labels: Labels
    anchor: str
    item: Labels
    """With `labels`, these pick one series of the anchor."""
    info: Labels

    def selector(self, metric: str, *matchers: str) -> str:
        own = (
            f"{name}=~{_string(re.escape(value) + '|')}" if name in self.dialect.optional_labels else _is(name, value)
            for name, value in self.labels.items()
        )
        return f"{metric}{{{','.join((*own, *filter(None, matchers)))}}}"

    @property
    def one_series(self) -> str:
        return self.selector(self.anchor, *(_is(name, value) for name, value in self.item.items()))

    def matches(self, wanted: Labels) -> bool:
        return all(self.labels.get(name, "") == value for name, value in wanted.items())

    @property
    def remote_host(self) -> str:
        """The server's host, where the exporter says that it connects to another machine."""
        host = _host_in(self.labels.get("server") or self.info.get("address", ""))
        return "" if host == "localhost" or host.startswith("/") else host

    @property
    def host_names(self) -> set[str]:
        if self.remote_host:
            return {self.remote_host}
        given = [self.labels.get(name, "") for name in _HOST_LABELS] + [self.info.get("name", "")]
        return {_host_in(each) for each in given if each}

    @property
    def name(self) -> str:
        label = next((name for name in _NAMING_LABELS if name in self.labels), "")
        if label == "instance":
            return self.remote_host or _host_in(self.labels[label])
        return self.labels.get(label, self.remote_host)


def _string(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)


def _is(name: str, value: str) -> str:
    return f"{name if re.fullmatch(r'[A-Za-z_][A-Za-z0-9_]*', name) else _string(name)}={_string(value)}"


def _host_in(address: str) -> str:
    """Every loopback address is `localhost`."""
    host = re.sub(r":\d+$", "", address.partition("://")[2] or address)
    host = host if host.startswith("/") else re.sub(r"(:\d+)?/.*", "", host).rpartition("@")[2].strip("[]").lower()
    try:
        return "localhost" if ip_address(host).is_loopback else host
    except ValueError:
        return host


def find_exporters(prometheus: Prometheus, kind: Kind, start: float, end: float) -> list[Exporter]:
    found: list[Exporter] = []
    for dialect in (each for each in dialects() if each.kind == kind):
        items: dict[tuple[tuple[str, str], ...], list[tuple[str, Labels]]] = defaultdict(list)
        for anchor in dialect.anchors:
            for labels in prometheus.series(anchor, start, end):
                item = {name: labels.get(name, "") for name in dialect.item_labels}
                items[tuple(sorted(_identity(labels, dialect).items()))].append((anchor, item))
        described = _descriptions(prometheus, dialect, start, end) if items else {}
        for identity, series in sorted(items.items()):
            anchor, item = min(series, key=lambda each: not set(each[1].values()) & set(_LASTING_DATABASES))
            info = described.get(_without_optional(dict(identity), dialect), {})
            # A database that is restored gets another id.
            found.append(Exporter(dialect, dict(identity), anchor, _without(item, "datid"), info))
    return found


def _without(labels: Labels, *names: str) -> Labels:
    return {name: value for name, value in labels.items() if name not in names}


def _without_optional(labels: Labels, dialect: Dialect) -> frozenset[tuple[str, str]]:
    return frozenset(_without(labels, *dialect.optional_labels).items())


def _identity(labels: Labels, dialect: Dialect) -> Labels:
    # A pod's address changes when it is replaced. PMM scrapes one exporter with a job for each resolution.
    changing = (*(["instance"] if "pod" in labels else []), *(["job"] if "agent_id" in labels else []))
    kept = _without(labels, *dialect.item_labels, *changing)
    return {name: value for name, value in kept.items() if not _CHANGING_LABELS.fullmatch(name)}


def _descriptions(
    prometheus: Prometheus, dialect: Dialect, start: float, end: float
) -> dict[frozenset[tuple[str, str]], Labels]:
    if not (info := dialect.info):
        return {}
    return {
        _without_optional(_without(_identity(labels, dialect), *info.labels, *info.other_labels), dialect): {
            ours: labels[theirs] for theirs, ours in info.labels.items() if theirs in labels
        }
        for labels in prometheus.series(info.metric, start, end)
    }


def belonging_to(server: Exporter, others: Iterable[Exporter]) -> list[Exporter]:
    """Those that the labels show to be the server's. Being the only one shows nothing."""
    if "pod" in server.labels:
        # A node's memory and CPUs are not a pod's, so only a pooler can belong to it.
        return [each for each in others if each.dialect.kind == "pooler" and _of_one_cluster(server, each)]
    return [each for each in others if any(_same_host(a, b) for a in server.host_names for b in each.host_names)]


def _of_one_cluster(server: Exporter, pooler: Exporter) -> bool:
    cluster = re.sub(r"\d+$", "", server.labels["pod"])
    same_namespace = server.labels.get("namespace") == pooler.labels.get("namespace")
    return same_namespace and pooler.labels.get("pod", "").startswith(cluster)


def _same_host(one: str, other: str) -> bool:
    """A name without a domain stands for the same name with one."""
    return one == other or (not one.isdigit() and (one.partition(".")[0] == other or other.partition(".")[0] == one))


def distinguishing(exporter: Exporter, others: Sequence[Exporter]) -> Labels:
    """Few labels that pick this one among the others."""
    names = {name for each in others for name in each.labels} | exporter.labels.keys()
    order = sorted(names, key=lambda name: (name not in exporter.labels, (*_NAMING_LABELS, name).index(name), name))
    chosen: Labels = {}
    rest = [each for each in others if each is not exporter]
    for name in order:
        value = exporter.labels.get(name, "")
        remaining = [each for each in rest if each.matches({name: value})]
        if len(remaining) < len(rest) or (value and not chosen):
            chosen[name], rest = value, remaining
    return chosen
