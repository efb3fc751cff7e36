"""The facts as the rules need them, together with what the consultant has decided."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

from pgcaliper.model.experiments import Experiment
from pgcaliper.model.facts import Facts, Origin
from pgcaliper.model.forecast import Forecast
from pgcaliper.model.platforms import Platform
from pgcaliper.model.settings import BLOCK, SETTINGS
from pgcaliper.model.units import GB, KB, MB

# When the version is not given: recent enough to have every planned setting, and cautious about idle connections.
UNSTATED_VERSION = 13
UNSTATED_CONNECTIONS = 50
UNSTATED_ACTIVE_SHARE = 0.2
# What other services are taken to hold on a shared host where they were not measured.
UNMEASURED_SERVICES_SHARE = 0.5
# ZFS may be allowed nearly all of RAM, but gives memory back under pressure.
LARGEST_ZFS_SHARE = 0.5
SMALLEST_OWN_SHARE = 0.1
SHORT_WINDOW = 300
RECENT = 30 * 86_400
STALLED_SHARE = 0.1
ROOMY_SHARE = 0.25
NEARLY_EXHAUSTED = 0.05
SATURATED = 0.85

_OVERRIDING_SOURCES = ("database", "user", "database user", "client", "session")
_UNIT_BYTES = {"B": 1, "kB": KB, "8kB": BLOCK, "MB": MB, "16MB": 16 * MB}
_WINDOWS_KB_MAX = 2 * GB - KB


@dataclass(frozen=True)
class Server:
    """One assessed server as the rules see it: its facts with the gaps filled, and the consultant's decisions."""

    facts: Facts
    today: date = date.min
    pins: Mapping[str, str] = field(default_factory=dict)
    dismissed: frozenset[str] = frozenset()
    experiments: Sequence[Experiment] = ()
    forecast: Forecast | None = None
    observed_memory: int | None = None
    """The usable memory that the forecast was observed with, where the facts may suppose another."""
    pins_from_cluster: bool = False
    """The pins are values that a cluster's nodes share, and none is the consultant's."""

    @cached_property
    def has_server(self) -> bool:
        """False for a capture of a host alone."""
        return bool(self.facts.setting_size("shared_buffers")) or self.unresolved("shared_buffers")

    def unresolved(self, name: str) -> bool:
        """Whether a setting is unknown and need not be at its default. The plan leaves such a setting alone."""
        return self.facts.unresolved(f"settings.{name}")

    @cached_property
    def version(self) -> float:
        return self.facts.major_version or UNSTATED_VERSION

    @cached_property
    def platform(self) -> Platform:
        return self.facts.platform

    @property
    def platform_name(self) -> str:
        return self.platform.name

    @property
    def managed(self) -> bool:
        return self.platform.managed

    @property
    def containerised(self) -> bool:
        """A memory limit is taken for a container's, unless the host was seen not to be one."""
        container = self.facts.flag("host.container")
        return self.limited if container is None else container

    @cached_property
    def linux(self) -> bool:
        return self.facts.text("host.os") in (None, "linux")

    @property
    def no_restart(self) -> bool:
        return bool(self.facts.flag("constraints.no_restart"))

    def exists(self, name: str) -> bool:
        return SETTINGS[name].default(self.version) is not None

    def shown(self, name: str) -> str | None:
        """A setting as `SHOW` prints it, or its default where it was not collected."""
        return (self.facts.setting(name) or SETTINGS[name].default(self.version)) if self.exists(name) else None

    def amount(self, name: str) -> float:
        """A setting in bytes, seconds or plain numbers; zero in a version that lacks it."""
        return self._amounts[name]

    @cached_property
    def _amounts(self) -> dict[str, float]:
        amounts = {}
        for name, setting in SETTINGS.items():
            try:
                amounts[name] = setting.amount(self.shown(name) or "")
            except ValueError:
                default = setting.default(self.version)
                amounts[name] = setting.amount(default) if default and setting.kind != "choice" else 0
        return amounts

    def pinned(self, name: str) -> int | None:
        return round(SETTINGS[name].amount(self.pins[name])) if name in self.pins else None

    def free_to_change(self, name: str) -> bool:
        """Offered by the platform, not pinned, and not hidden by a value set for this role or database."""
        detail = self.facts.setting_details.get(name)
        hidden = detail is not None and detail.source in _OVERRIDING_SOURCES
        offered = self.has_server and self.exists(name) and self.platform.takes(name)
        return offered and name not in self.pins and not hidden and not self.unresolved(name)

    def bounds(self, name: str) -> tuple[float, float]:
        """The lowest and the highest value that both PostgreSQL and the platform accept."""
        ranges = [self._postgres_bounds(name), self.platform.ranges.get(name, (-math.inf, math.inf))]
        if self.memory and name in self.platform.shares:
            low, high = (self.memory * share / MB for share in self.platform.shares[name])
            ranges.append((math.ceil(low) * MB, math.floor(high) * MB))
        if name == "max_wal_size" and self.platform.on_kubernetes:
            # The operator's webhook wants it above min_wal_size.
            ranges.append((self.amount("min_wal_size") + MB, math.inf))
        lows, highs = zip(*ranges, strict=True)
        return max(lows), max(min(highs), *lows)

    def _postgres_bounds(self, name: str) -> tuple[float, float]:
        """The server's own limits where it gave them, else those of its version and system."""
        setting, detail = SETTINGS[name], self.facts.setting_details.get(name)
        if detail and detail.minimum is not None and detail.maximum is not None:
            unit = _UNIT_BYTES.get(detail.unit or "", setting.unit)
            return detail.minimum * unit, detail.maximum * unit
        system = self.facts.text("host.os")
        if name == "effective_io_concurrency" and system in ("windows", "macos") and self.version < 18:
            return 0, 0
        if setting.unit == KB and system == "windows" and self.version < 18:
            return setting.minimum, _WINDOWS_KB_MAX
        if name == "bgwriter_lru_maxpages" and self.version < 10:
            return 0, 1000
        return setting.minimum, setting.maximum

    @property
    def wal_compression_methods(self) -> list[str]:
        """Those known to be accepted. Every build has pglz, which is called `on` before version 15."""
        built = (self.facts.text("server.wal_compression_methods") or "pglz").split(", ")
        offered = self.platform.choices.get("wal_compression", built)
        return [name for name in built if name in offered and self.version >= 15] or ["on"]

    def assumed(self, key: str) -> bool:
        """Whether the figure that the rules work with was not given."""
        return self.facts[key].origin is Origin.ASSUMED or self.facts.unresolved(key)

    def entered(self, key: str) -> bool:
        return self.facts[key].origin is Origin.ENTERED

    @cached_property
    def ram(self) -> int | None:
        return self.facts.integer("host.memory.total") or None

    @cached_property
    def held_by_others(self) -> dict[str, int]:
        """Memory that this server cannot plan on, by a description of what uses it."""
        facts, ram = self.facts, self.ram or 0
        clusters = facts.integer("host.memory.other_clusters") or 0
        services = facts.integer("host.memory.other_services")
        dedicated = facts.flag("host.dedicated")
        held = {
            "the ZFS cache": min(facts.integer("host.memory.zfs_cache") or 0, int(ram * LARGEST_ZFS_SHARE)),
            "other clusters": clusters,
        }
        if services is not None and not (dedicated and self.entered("host.dedicated")):
            held["other services"] = services
        elif dedicated is False and not clusters and not facts.known("host.memory.limit"):
            held["other services (assumed)"] = int(ram * UNMEASURED_SERVICES_SHARE)
        return {user: size for user, size in held.items() if size > 0}

    @cached_property
    def host_memory(self) -> int:
        """RAM less what others hold, or zero when RAM is unknown."""
        ram = self.ram or 0
        return max(ram - sum(self.held_by_others.values()), int(ram * SMALLEST_OWN_SHARE))

    @cached_property
    def memory(self) -> int:
        """What the budget has to fit into, or zero when that is unknown."""
        if self.facts.unresolved("host.memory.limit") or self.facts.unresolved("host.memory.zfs_cache"):
            return 0
        known = [size for size in (self.host_memory, self.facts.integer("host.memory.limit")) if size]
        return min(known, default=0)

    @property
    def limited(self) -> bool:
        """Whether a cgroup, not the machine, bounds the memory."""
        return self.memory == self.facts.integer("host.memory.limit")

    @property
    def alone_on_host(self) -> bool:
        """Whether a figure for the whole host can be taken for this server's."""
        shared = self.facts.flag("host.dedicated") is False or self.facts.integer("host.memory.other_clusters")
        return not (shared or self.limited or self.containerised)

    @cached_property
    def data_size(self) -> int | None:
        return self.facts.integer("server.data_size")

    @cached_property
    def kind(self) -> str | None:
        return self.facts.text("workload.kind")

    @cached_property
    def connections(self) -> int:
        """At the expected peak."""
        total = self.facts.integer("server.connections.total")
        if total is None:
            pooled = self.facts.pooler or self.facts.flag("server.behind_pooler")
            countable = not pooled and not self.facts.unresolved("application.instances")
            guess = min(
                int(self.amount("max_connections")),
                (countable and self.application_connections) or UNSTATED_CONNECTIONS,
            )
            total = max(guess, self.facts.integer("server.connections.active") or 0)
        return max(total, 1)

    @property
    def application_instances(self) -> int:
        return self.facts.integer("application.instances") or 1

    @property
    def application_connections(self) -> int:
        """What the application's own pools can open together; zero if that is unknown."""
        return self.application_instances * (self.facts.integer("application.pool_size") or 0)

    @cached_property
    def active(self) -> int:
        active = self.facts.integer("server.connections.active")
        if active is None:
            active = round(self.connections * UNSTATED_ACTIVE_SHARE)
        return min(max(active, 1), self.connections)

    @cached_property
    def peak_active(self) -> int:
        """The most sessions that were active at once. `active` is taken at the peak of open transactions."""
        observed = None if self.entered("server.connections.active") else self.facts.integer("workload.peak_active")
        return min(max(self.active, observed or 0), self.connections)

    @property
    def open_transactions(self) -> int:
        return min(self.active + (self.facts.integer("server.connections.idle_in_transaction") or 0), self.connections)

    @cached_property
    def max_connections(self) -> int:
        """Never fewer than the connections that are expected, whatever the setting says."""
        return max(int(self.amount("max_connections")), self.connections)

    @property
    def connection_limit(self) -> int:
        """The setting itself, which more clients than it admits do not raise. If it was not given, they all fit."""
        return self.max_connections if self.assumed("settings.max_connections") else int(self.amount("max_connections"))

    @property
    def open_connections(self) -> int:
        """Those of the expected connections that max_connections admits. Only they have a backend."""
        return max(min(self.connections, self.connection_limit), 1)

    @property
    def reserved_connections(self) -> int:
        return int(self.amount("superuser_reserved_connections") + self.amount("reserved_connections"))

    @cached_property
    def recent_kills(self) -> int:
        """By the OOM killer. The counts have no dates, but one that hit this server restarted all of its processes."""
        kills, facts = self.facts.integer("server.oom_kills") or 0, self.facts
        long_ago = (facts.number("server.undisturbed") or 0) > RECENT and not self.entered("server.oom_kills")
        return 0 if long_ago and not facts.integer("workload.oom_kills") else kills

    @cached_property
    def stalls_on_memory(self) -> bool:
        """Files that are read again just after they were evicted count as stalls too, and are no shortage."""
        available = self.facts.number("host.memory.available")
        if available is not None and self.limited:
            available = min(available, self.facts.number("host.memory.available_under_limit") or 0)
        roomy = available is not None and available >= ROOMY_SHARE * self.memory
        return (self.facts.number("host.memory.pressure") or 0) >= STALLED_SHARE and not roomy

    @cached_property
    def exhausted(self) -> bool:
        """The kernel counts neither the ZFS cache nor idle huge pages as available, though both can be had back."""
        facts, available = self.facts, self.facts.integer("host.memory.available")
        if available is None or facts.integer("host.memory.zfs_cache"):
            return False
        idle = (facts.integer("host.huge_pages.free") or 0) * (facts.integer("host.huge_pages.size") or 0)
        return available + idle < (self.ram or 0) * NEARLY_EXHAUSTED

    @cached_property
    def cpu_saturated(self) -> bool | None:
        """Without the host's figures, or under a quota that they do not show, it goes by the sessions on a CPU."""
        busy, running, cpus = (
            self.facts.number("workload.cpu_busy"),
            self.facts.number("workload.running"),
            self.facts.cpus,
        )
        sessions_fill_cpus = None if running is None or not cpus else running >= cpus * SATURATED
        if busy is None:
            return sessions_fill_cpus
        busy += self.facts.number("workload.cpu_steal") or 0
        return busy >= SATURATED or bool(sessions_fill_cpus and self.facts.known("host.cpu.limit"))

    @property
    def weak_observation(self) -> bool:
        """Whether the workload is known only from counters, or from a window too brief or too quiet to lean on."""
        seconds = self.facts.number("workload.observed_seconds")
        if seconds is None:
            return self.facts.known("workload.counted_seconds")
        return seconds < SHORT_WINDOW or bool(self.facts.flag("workload.idle"))
