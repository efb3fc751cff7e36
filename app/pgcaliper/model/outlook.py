"""The forecast as the advice uses it: on this server's memory, with the sizes that matter marked."""

import math

from msgspec import Struct, field

from pgcaliper.model.charts import Line, LineChart, ReferenceLine, Span
from pgcaliper.model.forecast import SizeEstimate
from pgcaliper.model.units import human_size

CHART_CAPTION = (
    "Cache misses and database time for the same work, at each size of shared_buffers. The band shows the "
    "uncertainty in the misses."
)

_LARGEST_FACTOR = 4
"""Sizes are shown up to this many times the largest marked one."""
_MOST_MISSES = 1.5
"""Below the marked sizes, nobody would choose one that has more than this many times today's cache misses."""
_STEPS_IN_A_DOUBLING = 4


class MemoryOption(Struct, frozen=True):
    """The same workload on a machine with other RAM."""

    memory: int
    point: SizeEstimate | None
    """At the `shared_buffers` that would suit that machine. None if the expected peak does not fit in it."""


def _size(point: SizeEstimate) -> int:
    return point.size


class Outlook(Struct, frozen=True, kw_only=True):
    points: tuple[SizeEstimate, ...]
    """By size, up to what memory could hold. They include today's size and the advised one."""
    today: int
    advised: int
    levels_off_at: int | None = field(name="enough")
    """The smallest size that is about as fast as the best one allowed. None while the evidence leaves it open."""
    measured_up_to: int = field(name="reach")
    pinned: bool = False
    memory_options: tuple[MemoryOption, ...] = ()
    """By memory: half of today's, today's and double."""
    other_memory: str = ""
    """Those options in words."""

    def at(self, size: int) -> SizeEstimate:
        """The nearest point."""
        return min(self.points, key=lambda point: abs(point.size - size))

    def estimate(self, size: int) -> SizeEstimate:
        """Interpolated between the two nearest points, on the logarithmic scale of sizes."""
        below = max((each for each in self.points if each.size <= size), key=_size, default=self.points[0])
        above = min((each for each in self.points if each.size >= size), key=_size, default=self.points[-1])
        if below.size == above.size:
            return below
        weight = math.log(size / below.size) / math.log(above.size / below.size)
        figures = {
            name: getattr(below, name) + weight * (getattr(above, name) - getattr(below, name))
            for name in SizeEstimate.__struct_fields__
            if getattr(below, name) is not None and getattr(above, name) is not None
        }
        return SizeEstimate(**figures | {"size": size})

    def saving(self, size: int) -> str:
        """Such as `about 16% less database time`. In cache misses where the time is unknown or hardly changes."""
        point, at_least = self.estimate(size), self.levels_off_at is None and size > self.measured_up_to
        if at_least and point.high > 0.995:
            return "a gain beyond the measured range"
        time, misses = (point.time_high, point.high) if at_least else (point.time, point.reads)
        qualifier = "at least" if at_least else "about"
        if time is not None and (time < 0.995 or (time > 1.005 and not at_least)):
            return f"{qualifier} {abs(1 - time):.0%} {'less' if time < 1 else 'more'} database time"
        # New pages and first reads always miss.
        return f"{qualifier} {abs(1 - max(misses, 0.01)):.0%} {'fewer' if misses <= 1 else 'more'} cache misses"

    @property
    def choices(self) -> tuple[SizeEstimate, ...]:
        """The points at sizes that one might choose. The others would set the scale of a chart."""
        smallest, largest = min(self.today, self.advised), max(self.marked_sizes)
        first = min(smallest // 2, self.levels_off_at or smallest)
        choices = tuple(
            point
            for point in self.points
            if first <= point.size <= _LARGEST_FACTOR * largest
            and (point.size >= smallest or point.reads <= _MOST_MISSES)
        )
        return choices if len(choices) > 1 else self.points

    @property
    def round_sizes(self) -> list[int]:
        """Sizes that one would type, across the choices, with the marked sizes."""
        choices = self.choices
        first, last = choices[0].size, choices[-1].size
        steps = range(_STEPS_IN_A_DOUBLING, 2 * _STEPS_IN_A_DOUBLING)
        powers = range(first.bit_length() - 1, last.bit_length())
        sizes = {2**power * step // _STEPS_IN_A_DOUBLING for power in powers for step in steps}
        return sorted(size for size in {*sizes, *self.marked_sizes} if first <= size <= last)

    @property
    def chart(self) -> LineChart:
        points = self.choices
        sizes = tuple(point.size for point in points)

        def percentages(name: str) -> tuple[float, ...]:
            return tuple(100 * getattr(point, name) for point in points)

        lines = [Line("Cache misses", sizes, percentages("reads"), False, percentages("low"), percentages("high"))]
        if all(point.time is not None for point in points):
            lines.append(Line("Database time", sizes, percentages("time")))
        if all(point.disk_share is not None for point in points) and max(percentages("disk_share")) >= 1:
            lines.append(Line("Disk reads", sizes, percentages("disk_share")))
        marks = tuple(ReferenceLine(size, f"{name}: {human_size(size)}") for size, name in self.marked_sizes.items())
        beyond = (
            (Span(max(self.measured_up_to, self.today), sizes[-1], "Extrapolated"),)
            if self.measured_up_to < sizes[-1]
            else ()
        )
        return LineChart(
            "Forecast for other sizes of shared_buffers",
            "shared_buffers",
            "% of today's",
            tuple(lines),
            marks,
            (),
            beyond,
            True,
        )

    @property
    def marked_sizes(self) -> dict[int, str]:
        """The current size, the one at which gains level off and the advised one, each with its label."""
        names = {self.today: ["today"]}
        if self.levels_off_at:
            timed = all(point.time is not None for point in self.points)
            names.setdefault(self.levels_off_at, []).append("database time levels off" if timed else "gains level off")
        if self.advised != self.today:
            names.setdefault(self.advised, []).append("pinned" if self.pinned else "advised")
        return {size: ", ".join(each).capitalize() for size, each in names.items()}
