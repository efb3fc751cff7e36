"""What is known about a server, and how it came to be known."""

import re
from collections.abc import Mapping
from enum import StrEnum

from msgspec import Struct, field
from msgspec.structs import replace

from pgcaliper.model.activity import LONG_BLOCK, Blocker
from pgcaliper.model.diagnosis import LoadProfile
from pgcaliper.model.hazards import ABANDONED_AFTER, HazardSources
from pgcaliper.model.logs import LogEvidence
from pgcaliper.model.platforms import Platform, platform_of
from pgcaliper.model.pooler import ConnectionGroup, ExistingPooler
from pgcaliper.model.units import Unit, parse_size
from pgcaliper.model.vocabulary import FAMILIES, TERMS, term
from pgcaliper.model.vocabulary.term import Value as Value


class Origin(StrEnum):
    MEASURED = "measured"
    INFERRED = "inferred"
    ENTERED = "entered"
    ASSUMED = "assumed"
    UNKNOWN = "unknown"


class Fact(Struct, frozen=True):
    value: Value | None
    origin: Origin
    source: str
    """Where it came from; for an unknown fact, why it is unknown and how to find out."""
    evidence: str = ""
    """The raw text behind the value."""


def measured(value: Value, source: str, evidence: str = "") -> Fact:
    return Fact(value, Origin.MEASURED, source, evidence)


def inferred(value: Value, source: str, evidence: str = "") -> Fact:
    return Fact(value, Origin.INFERRED, source, evidence)


def quantity(
    key: str, value: float, unit: Unit, source: str, evidence: str = "", origin: Origin = Origin.MEASURED
) -> dict[str, Fact]:
    """The fact for a `value` that is in `unit`, converted to the unit that `key` declares."""
    declared = TERMS[key].unit
    return {key: Fact(declared.rounded(unit.convert(value, declared)), origin, source, evidence)}


def unknown(reason: str, evidence: str = "") -> Fact:
    return Fact(None, Origin.UNKNOWN, reason, evidence)


_NOT_COLLECTED = unknown("not collected")


class SettingDetail(Struct, frozen=True):
    """What the server says about a setting besides its value, which is the fact `settings.NAME`."""

    context: str
    source: str
    unit: str | None = None
    minimum: float | None = None
    maximum: float | None = None
    source_file: str | None = None
    """None when no file sets it, or when the role may not see which does."""
    pending_restart: bool = False
    altered_to: str | None = None
    """Its value in postgresql.auto.conf, where that is known to be there."""


class Override(Struct, frozen=True):
    """A setting made with ALTER ROLE or ALTER DATABASE. An empty role or database stands for every one."""

    role: str
    database: str
    name: str
    value: str

    @property
    def is_memory(self) -> bool:
        """A timeout is read only so that a follow-up can show it as changed."""
        return not self.name.endswith("_timeout")


class Facts(Struct, frozen=True):
    """Facts by key. Each accessor gives None for what is unknown, so unknown never passes for zero."""

    by_key: dict[str, Fact] = {}
    setting_details: dict[str, SettingDetail] = {}
    auto_conf_known: bool = False
    """Whether a detail without `altered_to` proves that ALTER SYSTEM has not set it."""
    overrides: tuple[Override, ...] = ()
    connection_groups: tuple[ConnectionGroup, ...] = field(default=(), name="holders")
    pooler: ExistingPooler | None = None
    blockers: tuple[Blocker, ...] = ()
    """At the inspection."""
    profile: LoadProfile | None = None
    hazard_sources: HazardSources = HazardSources()
    logs: LogEvidence = LogEvidence()
    without_default: tuple[str, ...] = ()
    """The keys of facts that no default may stand for: a line about them was not read, or a provider sets them."""

    def __getitem__(self, key: str) -> Fact:
        """Raises KeyError for a key outside the vocabulary, so that a misspelt one cannot pass for unknown."""
        if fact := self.by_key.get(key):
            return fact
        if term(key) is None:
            raise KeyError(f"{key!r} is not in the vocabulary of facts")
        return _NOT_COLLECTED

    @property
    def abandoned_transaction(self) -> bool:
        """Whether a session has long been idle in a transaction, and is not already reported as a blocker."""
        sources = self.hazard_sources
        return sources.idle_seconds >= ABANDONED_AFTER and all(
            each.pid != sources.idle_pid for each in self.long_blockers
        )

    @property
    def long_blockers(self) -> tuple[Blocker, ...]:
        return tuple(blocker for blocker in self.blockers if blocker.longest_wait >= LONG_BLOCK)

    def known(self, key: str) -> bool:
        return self[key].value is not None

    def unresolved(self, key: str) -> bool:
        """Whether it is unknown, and may not be taken to be absent or at its default."""
        return key in self.without_default and not self.known(key)

    def number(self, key: str, unit: Unit | None = None) -> float | None:
        """In `unit`, which must be named for a fact that is not stored in its base unit, such as milliseconds."""
        value = self[key].value
        number = None if isinstance(value, str | bool) else value
        return TERMS[key].unit.read_as(number, unit) if key in TERMS else number

    def integer(self, key: str) -> int | None:
        value = self.number(key)
        return None if value is None else round(value)

    def flag(self, key: str) -> bool | None:
        value = self[key].value
        return value if isinstance(value, bool) else None

    def text(self, key: str) -> str | None:
        value = self[key].value
        return None if value is None else str(value)

    def per_transaction(self, key: str) -> float | None:
        """A rate for each second, as one for each transaction."""
        rate, transactions = self.number(key), self.number("workload.transactions_per_second")
        return rate / transactions if rate is not None and transactions else None

    def setting(self, name: str) -> str | None:
        return self.text(f"settings.{name}")

    def setting_size(self, name: str) -> int | None:
        try:
            return parse_size(self.setting(name) or "")
        except ValueError:
            return None

    def setting_number(self, name: str) -> float | None:
        try:
            return float(self.setting(name) or "")
        except ValueError:
            return None

    def under(self, prefix: str) -> dict[str, Fact]:
        """The facts of one family, such as `host.vulnerabilities`, by their last name."""
        if prefix not in FAMILIES:
            raise KeyError(f"{prefix!r} is not a family of facts")
        return {key[len(prefix) + 1 :]: fact for key, fact in self.by_key.items() if key.startswith(f"{prefix}.")}

    @property
    def major_version(self) -> float | None:
        """9.6, 10, 17 and so on."""
        return major_version(self.text("server.version") or "")

    @property
    def cpus(self) -> int | None:
        """How many CPUs the server may use: the machine's, or its cgroup's quota where that is less."""
        known = [count for key in ("host.cpu.count", "host.cpu.limit") if (count := self.number(key))]
        return max(round(min(known)), 1) if known else None

    @property
    def usable_memory(self) -> int | None:
        """The machine's RAM, or the cgroup's limit where that is less."""
        known = [size for key in ("host.memory.total", "host.memory.limit") if (size := self.integer(key))]
        return min(known, default=None)

    @property
    def platform(self) -> Platform:
        return platform_of(self.text("server.platform"))

    @property
    def replicated(self) -> bool:
        """Whether other nodes share this server's settings."""
        return bool(self.platform.shares_settings or self.flag("server.standby") or self.integer("server.standbys"))

    def overlaid(self, facts: Mapping[str, Fact]) -> "Facts":
        """A copy in which `facts` win, except that an unknown never hides a known value."""
        newer = {
            key: fact
            for key, fact in facts.items()
            if fact.value is not None or self.by_key.get(key, fact).value is None
        }
        return replace(self, by_key=self.by_key | newer)


def major_version(version: str) -> float | None:
    match = re.match(r"(\d{1,3})(?:\.(\d))?", version, re.ASCII)
    if not match:
        return None
    return int(match[1]) if int(match[1]) >= 10 else float(f"{match[1]}.{match[2] or 0}")
