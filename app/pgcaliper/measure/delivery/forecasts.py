"""What the earlier assessment promised, and whether a measurement bears it out."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from pgcaliper.measure.delivery.changes import was_applied
from pgcaliper.measure.delivery.conditions import Conditions
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.caches import point_at
from pgcaliper.model.difference import Delivered, Kept
from pgcaliper.model.effects import Estimate, Quantity
from pgcaliper.model.plan import Plan

AS_FORECAST = 0.25
"""The change must be within this share of the forecast's likely change. A wide band confirms nothing."""
_FACTORS = (Quantity.READS, Quantity.TIME, Quantity.SPILLS, Quantity.WAL, Quantity.CPU)
_MULTIPLIED = (Quantity.TIME, Quantity.WAL)
"""Several changes of one plan can each promise a factor of these."""

Promises = dict[str, tuple[Estimate, bool]]
"""By the figure's key, which is the name of the quantity. Each with whether its change was made."""


def with_forecasts(
    rows: Sequence[Delivered], before: Assessment, after: Assessment, conditions: Conditions
) -> list[Delivered]:
    promises = _promises(before, after)

    def judged(row: Delivered) -> Delivered:
        if row.key not in promises:
            return row
        estimate, applied = promises[row.key]
        promised = _in_units(estimate, row.before)
        kept: Kept | None = None
        if not applied:
            kept = "not applied"
        elif (conditions.warming and estimate.quantity in (Quantity.READS, Quantity.TIME)) or (
            estimate.quantity is Quantity.WAL and row.after > promised.high and _part_of_a_cycle(before, after)
        ):
            kept = "too early to tell"
        elif row.attributed or not (row.direction or conditions.notes):
            kept = _against(promised, row)
        return replace(row, promised=promised, kept=kept)

    return list(map(judged, rows))


def _against(promised: Estimate, row: Delivered) -> Kept | None:
    """Less is better for every figure."""
    if not row.interval:
        return None
    low, high = row.before + row.interval.low, row.before + row.interval.high
    tolerance = AS_FORECAST * abs(row.before - promised.value)
    if low > promised.high or (promised.value < row.before and low > promised.value + tolerance):
        return "short of the forecast"
    if row.direction and abs(row.after - promised.value) <= tolerance:
        return "as forecast"
    return "better than forecast" if row.direction and high < promised.value - tolerance else None


def _promises(before: Assessment, after: Assessment) -> Promises:
    plan = before.advice.plan if before.advice else Plan()
    made = {name: (effect.estimates, was_applied(name, before, after)) for name, effect in plan.effects.items()}
    if on_curve := tuple(_on_the_curve(before, after)):
        made["shared_buffers"] = on_curve, True
    promises: Promises = {}
    # Changes that only work together, such as huge_pages and its pool, share one effect.
    for estimates, applied in dict.fromkeys(made.values()):
        for estimate in estimates:
            earlier, earlier_applied = promises.get(estimate.quantity, (None, False))
            if earlier and estimate.quantity in _MULTIPLIED and applied == earlier_applied:
                promises[estimate.quantity] = _product(earlier, estimate), applied
            elif applied or not earlier:
                promises[estimate.quantity] = estimate, applied
    return promises


def _product(one: Estimate, other: Estimate) -> Estimate:
    return Estimate(one.quantity, one.value * other.value, one.low * other.low, one.high * other.high)


def _part_of_a_cycle(before: Assessment, after: Assessment) -> bool:
    """WAL is at its highest just after a checkpoint, so less than a whole cycle can overstate it."""
    effects = before.advice.plan.effects.values() if before.advice else ()
    cycles = [each.seconds_to_settle for each in effects if any(e.quantity is Quantity.WAL for e in each.estimates)]
    return (after.facts.number("workload.observed_seconds") or 0) < max(cycles, default=0)


def _on_the_curve(before: Assessment, after: Assessment) -> Iterator[Estimate]:
    """The forecast for the size that was really set, which need not be the advised one."""
    outlook, size = before.advice.outlook if before.advice else None, after.facts.setting_size("shared_buffers")
    if not outlook or not size or size == outlook.today or not (before.forecast and before.forecast.curve):
        return
    point = outlook.at(size) if outlook.at(size).size == size else point_at(before.forecast, size)
    yield Estimate(Quantity.READS, point.reads, point.low, point.high)
    if point.time is not None and point.time_low is not None and point.time_high is not None:
        yield Estimate(Quantity.TIME, point.time, point.time_low, point.time_high)


def _in_units(estimate: Estimate, before: float) -> Estimate:
    unit = before if estimate.quantity in _FACTORS else 1
    return Estimate(estimate.quantity, estimate.value * unit, estimate.low * unit, estimate.high * unit)
