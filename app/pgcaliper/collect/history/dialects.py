"""The shape of resources/prometheus.toml, which has each exporter's names and units."""

import functools
from typing import Literal

import msgspec
from msgspec import Struct

from pgcaliper.assets import resource
from pgcaliper.model.units import seconds_in

Kind = Literal["server", "host", "pooler"]


class MetricRule(Struct, frozen=True, forbid_unknown_fields=True):
    gives: str
    """A `Series`, or a name that interpret/history/ knows."""
    metrics: tuple[str, ...]
    """They are added up."""
    unit: Literal["", "s", "ms", "us"] = ""
    combine: Literal["sum", "max", "min", "count"] = "sum"
    """Over databases, CPUs or disks."""
    by: tuple[str, ...] = ()
    """Labels whose values are kept apart."""
    over_time: Literal["", "avg", "max", "min"] = ""
    """Of a level's scrapes within one sample. Without it, the last one counts."""
    filter: str = ""
    """A key of the dialect's `filters`."""

    @property
    def factor(self) -> float:
        return seconds_in(self.unit) if self.unit else 1


class Info(Struct, frozen=True, forbid_unknown_fields=True):
    """A metric whose labels describe the target."""

    metric: str
    labels: dict[str, str]
    """Each label, with pgcaliper's name for it."""
    other_labels: tuple[str, ...] = ()
    """Its own as well, but not read."""


class SessionMetric(Struct, frozen=True, forbid_unknown_fields=True):
    """Counts from pg_stat_activity, labelled with the names of its columns."""

    metric: str
    only: str
    """A matcher that leaves out what is no client's work."""


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    prefix: str
    name_label: str = ""
    """Holds the setting's name. Without it, the name follows the prefix."""
    suffixes: dict[str, str] = {}
    """The unit that each ending of a name stands for. Any other value is in the setting's own unit."""


class Dialect(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    kind: Kind
    anchors: tuple[str, ...]
    """Metrics that every scrape has. They find the targets and the times of their scrapes."""
    item_labels: tuple[str, ...] = ()
    """Labels of an anchor that tell databases apart, and not targets."""
    optional_labels: tuple[str, ...] = ()
    """Labels of a target that some of its metrics lack."""
    platform: str = ""
    filters: dict[str, str] = {}
    info: Info | None = None
    sessions: SessionMetric | None = None
    settings: Settings | None = None
    counters: tuple[MetricRule, ...] = ()
    levels: tuple[MetricRule, ...] = ()
    latest: tuple[MetricRule, ...] = ()
    """Read once, at the end of the period."""


@functools.cache
def dialects() -> tuple[Dialect, ...]:
    table = msgspec.toml.decode(resource("prometheus.toml").read_bytes(), type=dict[str, tuple[Dialect, ...]])
    return table["dialects"]
