"""Lays the settled sizes over the forecast's curve, and tries the workload on less and more memory."""

from dataclasses import replace

from pgcaliper.advise.budget import FREE_MEMORY_SHARE
from pgcaliper.advise.cache_curve import NEGLIGIBLE_GAIN, CacheCurve
from pgcaliper.advise.sizing.buffer_target import LARGEST_SHARE, SMALLEST_USEFUL
from pgcaliper.advise.sizing.forecast_target import enough_evidence
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import sentences
from pgcaliper.model.outlook import MemoryOption, Outlook
from pgcaliper.model.units import human_number, human_size

WIDE_RANGE = 10
"""A time whose range spans more than this factor is not given as a figure."""
MEMORY_FACTORS = (0.5, 1, 2)
PAST_THE_DATA = 2
"""The curve is shown to this many times the data's size, which is far enough to see it level."""


def outlook_for(sizing: Sizing) -> Outlook | None:
    if not (curve := sizing.cache_curve):
        return None
    server, forecast = sizing.server, curve.forecast
    advised = advised_size(sizing, curve)
    whole_curve = forecast.curve[-1].size
    largest = sizing.buffers.largest if sizing.buffers else whole_curve
    if server.platform.sizes_buffers:
        largest = whole_curve
    level = curve.levels_off_at(largest) if enough_evidence(curve, largest) else None
    shown = min(server.memory or whole_curve, PAST_THE_DATA * (server.data_size or whole_curve))
    shown = max(shown, 2 * forecast.size if not server.memory else forecast.size, advised, level or 0)
    sizes = {point.size for point in forecast.curve if point.size <= shown} | {advised, level or advised}
    # Disk reads that are still falling say nothing about another machine's.
    known = sizing.has_budget and not forecast.calibration.os_cache_warming
    options = _memory_options(sizing, curve, advised) if known else ()
    return Outlook(
        points=tuple(map(curve.at, sorted(sizes))),
        today=forecast.size,
        advised=advised,
        levels_off_at=level,
        measured_up_to=forecast.measured_up_to,
        pinned="shared_buffers" in server.pins,
        memory_options=options,
        other_memory=_other_memory(options, limited=server.limited),
    )


def advised_size(sizing: Sizing, curve: CacheCurve) -> int:
    """What the buffers should be. A service that sizes them itself keeps their share of a supposed memory."""
    server = sizing.server
    if server.platform.sizes_buffers and "shared_buffers" not in server.pins and server.observed_memory:
        return round(curve.forecast.size * (1 + curve.more_memory / server.observed_memory))
    return sizing.ideal.buffers


def _memory_options(sizing: Sizing, curve: CacheCurve, advised: int) -> tuple[MemoryOption, ...]:
    server, budget = sizing.server, sizing.budget_planned
    memory = server.facts.usable_memory or server.memory
    options = []
    for factor in MEMORY_FACTORS:
        change = round(memory * (factor - 1))
        resized = replace(curve, more_memory=curve.more_memory + change)
        usable = budget.memory + change
        room = round(
            min(usable * LARGEST_SHARE, usable * (1 - FREE_MEMORY_SHARE) - (budget.needed - budget.shared_segment))
        )
        if server.platform.sizes_buffers or (factor == 1 and room < advised):
            point = resized.at(round(advised * factor))
        elif room < min(SMALLEST_USEFUL, advised):
            point = None
        else:
            point = resized.at(_suited(resized, advised, room))
        options.append(MemoryOption(memory + change, point))
    return tuple(options)


def _suited(curve: CacheCurve, advised: int, room: int) -> int:
    """The advised size again, unless that machine has no room for it or does better with another."""
    level = min(curve.levels_off_at(room), room)
    return advised if advised <= room and curve.cost(advised) <= curve.cost(level) else level


def _other_memory(options: tuple[MemoryOption, ...], *, limited: bool) -> str:
    """Would the next instance size help, and would a smaller one do?"""
    if not options:
        return ""
    half, same, double = options
    size = human_size(same.memory)
    today = f"The memory limit is {size}." if limited else f"The whole host has {size} of memory."
    return sentences(today, _against(double, same, "Twice"), _against(half, same, "Half"))


def _against(option: MemoryOption, same: MemoryOption, how_much: str) -> str:
    subject = f"{how_much} the memory, {human_size(option.memory)},"
    if option.point is None or same.point is None:
        return f"{subject} would not hold the expected peak."
    timed = option.point.time is not None and same.point.time is not None
    there, here = (option.point.time or 0, same.point.time or 0) if timed else (option.point.reads, same.point.reads)
    what = "today's database time" if timed else "today's reads"
    if abs(there - here) <= NEGLIGIBLE_GAIN:
        return f"{subject} would {'add nothing' if option.memory > same.memory else 'do as well'} for reads."
    if there - here >= 1 and timed and (option.point.time_high or 0) > WIDE_RANGE * (option.point.time_low or 0):
        return f"{subject} could take several times {what}, depending on the speed of the disks."
    if there - here >= 1:
        return f"{subject} would take about {human_number(round(there, 1))} times {what}."
    return f"{subject} would {'save a further' if there < here else 'add'} {abs(there - here):.0%} of {what}."
