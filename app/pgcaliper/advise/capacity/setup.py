"""One observed load on one machine and configuration: what each resource's limit is worked out from."""

from dataclasses import dataclass
from functools import cached_property

from pgcaliper.advise.budget import Configuration
from pgcaliper.advise.server import Server
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.model.caches import USUAL_CACHED_READ_SECONDS
from pgcaliper.model.capacity import FAR, Resource, ResourceLimit
from pgcaliper.model.facts import Facts
from pgcaliper.model.plan import Plan
from pgcaliper.model.settings import SETTINGS

CACHED_WITH_ROOM = 0.9
"""Data up to this share of a cache is taken to stay in it."""
CPU_SECONDS_FOR_A_DISK_READ = 30e-6


@dataclass(frozen=True)
class CacheEffect:
    """What another amount of memory, or other buffers, do to the observed load."""

    disk_reads: float = 0
    """More requests a second, or fewer if negative."""
    cpus: float = 0
    """More CPU seconds a second."""
    time: float = 1
    """Database time, as a factor of the observed."""


@dataclass(frozen=True)
class Setup:
    observed: Server
    """Where the load was seen."""
    sizing: Sizing
    """Of the machine that is asked about. Only its configurations are used, so its load may be a scaled one."""
    plan: Plan | None = None
    """None for the settings as they are."""
    connections: float | None = None
    """The client connections for each multiple of the traffic, where a scenario fixes their number."""

    @property
    def load(self) -> Facts:
        return self.observed.facts

    @property
    def machine(self) -> Server:
        return self.sizing.server

    @property
    def configuration(self) -> Configuration:
        return self.sizing.planned if self.plan else self.sizing.now

    def amount(self, name: str) -> float:
        planned = self.plan.settings.get(name) if self.plan else None
        return self.machine.amount(name) if planned is None else SETTINGS[name].amount(planned)

    @property
    def open_transactions(self) -> float | None:
        """The mean number at the peak."""
        profile = self.load.profile
        return None if profile is None else profile.open_transactions

    @cached_property
    def cache_effect(self) -> CacheEffect | None:
        """None where there is less cache than was observed, and the forecast cannot tell what that would cost."""
        buffers, buffers_then = self.configuration.buffers, self.observed.amount("shared_buffers")
        memory, memory_then = self.machine.facts.usable_memory or 0, self.load.usable_memory or 0
        if (buffers, memory) == (buffers_then, memory_then):
            return CacheEffect()
        os_cache = 0 if self.machine.platform.own_storage else self.sizing.ledger.budget(self.configuration).os_cache
        data, largest_cache = self.observed.data_size, max(buffers, os_cache)
        all_cached = data is not None and data <= CACHED_WITH_ROOM * largest_cache
        less_cache = memory < memory_then or (buffers < buffers_then and not os_cache)
        curve = self.sizing.cache_curve
        if not curve or not curve.forecast.reads_per_second:
            return CacheEffect() if all_cached or not less_cache else None
        forecast, there = curve.forecast, curve.at(buffers)
        from_disk_then = forecast.calibration.disk_share
        unknown = forecast.calibration.os_cache_warming or largest_cache > forecast.measured_up_to
        if all_cached or there.disk_share is None or from_disk_then is None or unknown:
            if less_cache and not all_cached:
                return None
            more_from_disk = 0.0
        else:
            more_from_disk = (there.disk_share - from_disk_then) * curve.forecast.reads_per_second
        # A gain past the measured range is not counted on.
        reads = there.reads if buffers <= forecast.measured_up_to else there.high
        more_reads = (reads - 1) * curve.forecast.reads_per_second
        cost = forecast.calibration.cached_read_seconds or USUAL_CACHED_READ_SECONDS
        cpus = more_reads * cost + more_from_disk * CPU_SECONDS_FOR_A_DISK_READ
        return CacheEffect(more_from_disk, cpus, there.time or 1)


def limit(
    resource: Resource, multiple: float | None, low: float, high: float | None, basis: str, hint: str = ""
) -> ResourceLimit:
    def rounded(value: float) -> float:
        return round(min(value, FAR), 3)

    return ResourceLimit(
        resource=resource,
        multiple=None if multiple is None else rounded(multiple),
        low=rounded(low if multiple is None else min(low, multiple)),
        high=None if high is None else rounded(max(high, multiple or low)),
        basis=basis,
        hint=hint,
    )


def ratio(supply: float, demand: float) -> float:
    return max(supply, 0) / demand if demand > 0 else FAR * FAR
