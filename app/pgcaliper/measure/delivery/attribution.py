"""The verdict. A gain or harm is claimed only if a change was applied and the count that it acts on moved with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pgcaliper.advise.diagnosis import NEARLY_ALL
from pgcaliper.measure.delivery.changes import AppliedChange
from pgcaliper.measure.delivery.conditions import Conditions
from pgcaliper.measure.delivery.figures import TIMES_VARY, wait_key
from pgcaliper.measure.delivery.intervals import FEWEST_SAMPLES
from pgcaliper.model.activity import WaitClass
from pgcaliper.model.difference import Delivered, Verdict
from pgcaliper.model.facts import Facts
from pgcaliper.model.units import counted, listed, milliseconds

EXPLAINS = 0.5
"""The share of the latency's change that the causes must be able to account for."""
_WAITS_OF_COUNTS = {
    "reads": (wait_key(WaitClass.READS),),
    "wal": (wait_key(WaitClass.COMMITS), wait_key(WaitClass.WRITES)),
    "pooler-wait": ("pooler-wait",),
}
"""The waits in which a count's cost shows. The other counts cost mostly CPU time, which cannot be told apart."""
_PART_OF_THE_COST = {"logins": ("cpu",), "backends": ("cpu",), "spills": (wait_key(WaitClass.SPILLS),)}
"""Figures that move with those other counts, but do not bound what they cost in latency."""
_MOVED_BY_WARMING = ("reads",)


@dataclass(frozen=True)
class Cause:
    """A count that moved, and the applied changes that act on it."""

    count: Delivered
    changes: tuple[str, ...]

    @property
    def sentence(self) -> str:
        return f"{self.count.label} {self.count.movement} with the change to {listed(self.changes)}."

    @property
    def waits(self) -> tuple[str, ...]:
        return _WAITS_OF_COUNTS.get(self.count.key, ())


def causes_of(rows: Sequence[Delivered], changes: Sequence[AppliedChange], conditions: Conditions) -> list[Cause]:
    if conditions.other_work:
        return []
    cold = conditions.warming or conditions.cold_baseline
    return [
        Cause(row, names)
        for row in rows
        if row.direction and not (cold and row.key in _MOVED_BY_WARMING)
        if (names := tuple(change.name for change in changes if row.key in change.counts))
    ]


def verdict_on(
    latency: Delivered | None,
    rows: Mapping[str, Delivered],
    changes: Sequence[AppliedChange],
    causes: Sequence[Cause],
    conditions: Conditions,
    other_machine: str,
) -> Verdict:
    shown = tuple(cause.sentence for cause in causes)
    if conditions.warming:
        return Verdict("too-early", latency.key if latency else "", (conditions.warming, *shown))
    if not latency or not (latency.before or latency.after):
        reason = "In at least one period, too little ran to time it, or the server did not count that time."
        return Verdict("not-compared", "", (reason, *shown))
    if not latency.interval:
        return Verdict("too-early", latency.key, (f"An interval takes at least {FEWEST_SAMPLES} samples each time.",))
    if not latency.direction:
        limit = f"A change in latency of under about {TIMES_VARY:.0%} cannot be told from the variation between visits."
        small = abs(latency.after - latency.before) <= TIMES_VARY * latency.before
        return Verdict("no-clear-change", latency.key, (*shown, limit) if shown and small else shown)
    agreeing = [cause for cause in causes if cause.count.direction == latency.direction]
    doubt = (
        other_machine
        or conditions.other_work
        or conditions.other_rate
        or (_too_small(latency, rows, agreeing, conditions) if agreeing else _no_cause(changes, conditions))
    )
    if doubt:
        return Verdict("cannot-be-attributed", latency.key, (doubt, *shown))
    return Verdict("gain" if latency.direction < 0 else "harm", latency.key, shown)


def verdict_on_blocking(latency: Delivered | None, before: Facts, after: Facts) -> Verdict | None:
    """If the baseline's time went to waiting for one long blocker, and no session blocks for long any more."""
    # While every session is blocked, no transaction ends, and there is no latency to compare.
    if (latency and latency.direction > 0) or not (before.profile and after.profile):
        return None
    was, now = before.profile.long_blocker, after.profile.long_blocker
    if not was or now or before.profile.share(WaitClass.LOCKS) < NEARLY_ALL:
        return None
    reason = (
        f"Before, {was.client.label} blocked {counted(was.blocked, 'session')}. That accounts for the change, "
        "so the effect of any other change cannot be judged from these two periods."
    )
    reasons = (
        reason,
        "" if latency else "Too little ran during the block, or after it, to compare the latency.",
        f"If the statement of {was.queued_behind.label} was cancelled, it has yet to run." if was.queued_behind else "",
    )
    return Verdict("unblocked", latency.key if latency and latency.direction else "", tuple(filter(None, reasons)))


def _no_cause(changes: Sequence[AppliedChange], conditions: Conditions) -> str:
    if not changes:
        return "No setting or pool was changed."
    if conditions.cold_baseline:
        return conditions.cold_baseline
    names = listed(change.name for change in changes) if len(changes) <= 3 else "the settings"
    return f"No count that the change to {names} acts on moved with it."


def _too_small(
    latency: Delivered, rows: Mapping[str, Delivered], causes: Sequence[Cause], conditions: Conditions
) -> str:
    """Why the causes do not account for the latency's change. Empty if they can."""
    assert latency.interval
    costs = [_cost(cause, rows) for cause in causes]
    likely, most = (sum(cost[end] for cost in costs if cost) for end in (0, 1))
    if likely >= EXPLAINS * abs(latency.after - latency.before):
        return ""
    if conditions.host_direction == latency.direction:
        return conditions.other_host_load
    if all(costs) and most < EXPLAINS * min(abs(latency.interval.low), abs(latency.interval.high)):
        return f"What was changed accounts for only about {latency.show(likely)} of it."
    return ""


def _cost(cause: Cause, rows: Mapping[str, Delivered]) -> tuple[float, float] | None:
    """The milliseconds that the count's change saved or cost: likely, and at most. None if its waits are unknown.

    It is the count's relative change times the wait, so that a disk which merely became faster adds nothing.
    """
    waits = [rows[key] for key in cause.waits if key in rows]
    if not waits:
        return None
    count = cause.count
    share = abs(count.after - count.before) / max(count.after, count.before)
    likely = most = 0.0
    for wait in waits:
        factor = share * (milliseconds(1) if wait.unit == "seconds" else 1)
        level = wait.before if count.direction < 0 else wait.after
        likely += factor * level
        most += factor * (level + ((wait.interval.high - wait.interval.low) / 2 if wait.interval else 0))
    return likely, most


def attributed_keys(verdict: Verdict, causes: Sequence[Cause], rows: Mapping[str, Delivered]) -> set[str]:
    """The figures whose movement is put down to a change."""

    def moving(direction: int, *keys: str) -> set[str]:
        return {key for key in keys if key in rows and rows[key].direction == direction}

    keys = {cause.count.key for cause in causes}
    if "reads" in keys:
        keys |= moving(-rows["reads"].direction, "hit-ratio")
    if verdict.outcome != "cannot-be-attributed":
        for cause in causes:
            keys |= moving(cause.count.direction, *cause.waits, *_PART_OF_THE_COST.get(cause.count.key, ()))
    if verdict.outcome == "unblocked":
        keys |= moving(-1, wait_key(WaitClass.LOCKS))
    if verdict.outcome in ("gain", "harm", "unblocked"):
        direction = 1 if verdict.outcome == "harm" else -1
        keys |= moving(direction, verdict.figure, "time") | moving(-direction, "tps")
    return keys
