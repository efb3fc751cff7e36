"""The forecast's curve on this server's memory, and where it levels off."""

import dataclasses
import functools
import math
from collections.abc import Callable

from msgspec.structs import replace

from pgcaliper.advise.budget import Configuration, Ledger
from pgcaliper.advise.sizing.rounding import round_size
from pgcaliper.model.caches import Edge, os_cache_at, point_at, reads_at, time_at
from pgcaliper.model.forecast import Forecast, SizeEstimate
from pgcaliper.model.settings import BLOCK

NEGLIGIBLE_GAIN = 0.02
"""Two sizes whose database times differ by no more than this share of today's are as good as each other."""
WARM = 0.02
"""A cache is warm once its reads exceed their final level by no more than this share of today's."""

# Sizing asks for the same points many times over.
_point_at = functools.lru_cache(maxsize=4096)(point_at)
_time_at = functools.lru_cache(maxsize=4096)(time_at)


@dataclasses.dataclass(frozen=True)
class CacheCurve:
    forecast: Forecast
    more_memory: int = 0
    """How much more memory the server is supposed to have than it was observed with."""
    more_page_tables: Callable[[int], int] = lambda _size: 0
    """What the page tables grow by at a size. On ordinary pages, they take much from the OS cache."""
    _costs: dict[tuple[int, Edge], float] = dataclasses.field(default_factory=dict, init=False, compare=False)

    def at(self, size: int) -> SizeEstimate:
        return _point_at(self.forecast, size, self._os_cache(size))

    def _os_cache(self, size: int) -> int | None:
        return os_cache_at(self.forecast, size, self.more_memory - self.more_page_tables(size))

    def cost(self, size: int, edge: Edge = "reads") -> float:
        """Database time as a factor of today's. Where that is unknown, reads stand in for it."""
        if (size, edge) not in self._costs:
            time = _time_at(self.forecast, size, self._os_cache(size), edge)
            self._costs[size, edge] = getattr(reads_at(self.forecast, size), edge) if time is None else time
        return self._costs[size, edge]

    def gain(self, size: int, edge: Edge = "reads") -> float:
        """The share of database time that this size saves against today's size."""
        return self.cost(self.forecast.size, edge) - self.cost(size, edge)

    def regret(self, size: int, largest: int, edge: Edge) -> float:
        """How much more database time this size takes than the best one, if misses follow that edge of the band."""
        return self.cost(size, edge) - min(self.cost(each, edge) for each in self.sizes(largest))

    def seconds_to_warm(self, size: int) -> float:
        """How long the observed load takes to fill an empty cache, as far as more pages still save reads."""
        forecast, settled = self.forecast, self.at(size).reads + WARM
        if not forecast.reads_per_second:
            return 0
        seconds, filled = 0.0, 0
        for point in forecast.curve:
            kept_a_second = max(point.reads - point.ring, WARM) * forecast.reads_per_second * BLOCK
            seconds += (min(point.size, size) - filled) / kept_a_second
            filled = point.size
            if filled >= size or point.reads <= settled:
                break
        return seconds

    def sizes(self, largest: int) -> list[int]:
        """Round sizes along the curve up to this one, and today's."""
        return sorted({size for size in self._round_sizes if size < largest} | {self.forecast.size, largest})

    @functools.cached_property
    def _round_sizes(self) -> set[int]:
        return {round_size(point.size, math.ceil) for point in self.forecast.curve}

    def best(self, largest: int) -> int:
        return min(self.sizes(largest), key=self.cost)

    def levels_off_at(self, largest: int) -> int:
        """The smallest size that is as good as the best one up to `largest`."""
        lowest = self.cost(self.best(largest))
        return next(size for size in self.sizes(largest) if self.cost(size) <= lowest + NEGLIGIBLE_GAIN)

    def gains_beyond_measured_range(self, largest: int) -> bool:
        """Whether the best size lies beyond the measured range, where the curve is extrapolated."""
        measured = max(self.forecast.measured_up_to, self.forecast.size)
        return measured < largest and self.cost(self.best(measured)) > self.cost(self.best(largest)) + NEGLIGIBLE_GAIN


def cache_curve(ledger: Ledger, config: Configuration) -> CacheCurve | None:
    """On the kind of page that `config` has, and with its connections.

    None without a curve, or with one that was observed at another size than the server has now.
    """
    server, forecast = ledger.server, ledger.server.forecast
    if forecast is None or not forecast.curve or forecast.size != ledger.now.buffers:
        return None
    memory = server.facts.usable_memory
    more_memory = memory - server.observed_memory if memory and server.observed_memory else 0
    os_cache = forecast.calibration.os_cache
    if server.platform.own_storage:
        os_cache = 0
    elif os_cache is None and server.memory:
        # The host was not read, so the budget's remainder stands in for its cache.
        budget = ledger.budget(ledger.now)
        os_cache = max(budget.memory - more_memory - budget.needed, 1)

    def page_tables(size: int) -> int:
        return ledger.page_tables(dataclasses.replace(config, buffers=size)) if server.memory else 0

    today = page_tables(forecast.size)
    return CacheCurve(
        replace(forecast, calibration=replace(forecast.calibration, os_cache=os_cache)),
        more_memory,
        functools.cache(lambda size: page_tables(size) - today),
    )
