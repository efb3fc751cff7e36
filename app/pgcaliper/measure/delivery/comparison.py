"""Puts the comparison of two workloads together: figures, conditions, verdict and forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from pgcaliper.interpret.observation.database_time import stalled
from pgcaliper.measure.delivery import figures
from pgcaliper.measure.delivery.attribution import attributed_keys, causes_of, verdict_on, verdict_on_blocking
from pgcaliper.measure.delivery.changes import NEW_POOLER, applied_changes
from pgcaliper.measure.delivery.conditions import Conditions, conditions_of
from pgcaliper.measure.delivery.forecasts import with_forecasts
from pgcaliper.measure.delivery.visit import ComparedVisit
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.difference import Delivered, Period, Verdict

_NOT_PER_TRANSACTION = ("tps", "hit-ratio", "active")
NOTABLE_WAIT = 0.02
"""A wait that is a smaller share of the latency both times gets no row."""


@dataclass(frozen=True)
class Delivery:
    verdict: Verdict
    rows: tuple[Delivered, ...]
    notes: tuple[str, ...]
    periods: tuple[Period, Period] | None
    changes: tuple[str, ...]
    """The names of what was changed: settings, the pooler and others."""


def compare_workloads(before: Assessment, after: Assessment, settings: Sequence[str], other_machine: str) -> Delivery:
    """`settings` names those that were changed. `other_machine` says how the hardware or version differs, if so."""
    changes = applied_changes(before, after, settings)
    old, new = ComparedVisit.at_work(before), ComparedVisit.at_work(after)
    measured = figures.workload_figures(old, new, new_pooler=NEW_POOLER in changes) if old and new else []
    if old and stalled(old.window):
        measured = [row for row in measured if row.key in _NOT_PER_TRANSACTION]
    rows = {row.key: row for row in (*measured, *figures.levels(before.facts, after.facts))}
    for row in figures.pooler_wait_at_inspection(before.facts, after.facts):
        rows.setdefault(row.key, row)
    latency = rows.get("time-with-pooler") or rows.get("time")

    conditions = conditions_of(old, new, changes, rows.get("tps"), latency) if old and new else Conditions()
    causes = causes_of(list(rows.values()), changes, conditions)
    if old and new:
        verdict, notes = verdict_on(latency, rows, changes, causes, conditions, other_machine), conditions.notes
    else:
        visits = ("before", before, old), ("afterwards", after, new)
        states = {
            when: "nearly idle" if each.observation else "not observed" for when, each, seen in visits if not seen
        }
        reason = f"The server was {' and '.join(f'{state} {when}' for when, state in states.items())}."
        verdict = Verdict("not-compared", "", (reason, *(cause.sentence for cause in causes)))
        notes = (reason,) if before.observation or after.observation else ()
    if new and (unblocked := verdict_on_blocking(latency, before.facts, after.facts)):
        # The load differs only because it was held up.
        verdict, notes = unblocked, ()

    attributed = attributed_keys(verdict, causes, rows)
    marked = [replace(row, attributed=key in attributed) for key, row in rows.items() if _is_notable(row, latency)]
    judged = tuple(map(_placed, with_forecasts(marked, before, after, conditions)))
    periods = (old.period, new.period) if old and new else None
    return Delivery(verdict, judged, notes, periods, tuple(change.name for change in changes))


def _is_notable(row: Delivered, latency: Delivered | None) -> bool:
    if row.group == "wait" and latency and row.unit == latency.unit:
        return row.before > NOTABLE_WAIT * latency.before or row.after > NOTABLE_WAIT * latency.after
    return max(row.before, row.after) >= 1 if row.unit == "bytes" else bool(row.before or row.after)


def _placed(row: Delivered) -> Delivered:
    """A count that no change moved, and that has no forecast, only informs."""
    informs = row.group == "count" and row.key != "reads" and not (row.attributed or row.promised)
    return replace(row, group="context") if informs else row
