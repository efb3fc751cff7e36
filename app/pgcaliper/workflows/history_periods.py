"""Which periods of a history the advice rests on: the whole, or those before and after a change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from pgcaliper.collect.history.prometheus import TooFewSamples
from pgcaliper.collect.history.settings import TRACKED
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.errors import Failure
from pgcaliper.model.history import NEED_A_RESTART, MonitoringHistory, SettingChange
from pgcaliper.model.observation import Marker, Observation
from pgcaliper.model.plan import Plan
from pgcaliper.model.snapshot import Identity
from pgcaliper.model.units import HOUR, listed, span_of_time
from pgcaliper.workflows.assessing import new_assessment, with_history

LAST_CHANGE = "last"
ONE_CHANGE = HOUR
"""Settings that change within this time of each other belong to one change, as a reload and a restart do."""

Reading = tuple[MonitoringHistory, Observation]
Reader = Callable[[float, float], Reading]


@dataclass(frozen=True)
class Periods:
    latest: Reading
    before: Reading | None = None

    def added_to(self, assessment: Assessment) -> Assessment:
        return with_history(assessment, *self.latest)

    def baseline_for(self, later: Assessment) -> Assessment | None:
        """The assessment that could have been made just before the change."""
        if not self.before:
            return None
        blank = replace(new_assessment(), created_at=self.before[0].ends_at, entered=later.entered)
        earlier = with_history(blank, *self.before)
        # Nobody was given this plan, so the result is not held against its forecasts.
        advice = earlier.advice and replace(earlier.advice, plan=Plan())
        # Both sides are of one server, whichever address it was inspected at.
        return replace(earlier, name=earlier.server_name, identity=Identity(), advice=advice)


def periods_of(read: Reader, start: float, end: float, changed_at: str, baseline: Assessment | None) -> Periods:
    if changed_at == LAST_CHANGE:
        return _around_last_change(read, start, end)
    if changed_at:
        moment = _moment(changed_at, start, end)
        return _compared(read(start, moment), read(moment, end))
    if not baseline:
        return Periods(read(start, end))
    # What came before the baseline, or before the change that followed it, is no part of the result.
    chosen = baseline.time_range if baseline.time_range and baseline.time_range.chosen else None
    start = max(start, chosen.bounds[1] if chosen else baseline.created_at.timestamp())
    try:
        since = read(start, end)
    except TooFewSamples as failure:
        step = "A follow-up uses only the history since the earlier assessment. Wait for a peak period to pass."
        raise Failure(failure.cause, step) from None
    if not since[0].changes:
        return Periods(since)
    return Periods(_after_restart(read(since[0].changes[-1].time, end), since[0].changes))


def _around_last_change(read: Reader, start: float, end: float) -> Periods:
    history, observation = read(start, end)
    if not (changes := list(history.changes)):
        raise Failure(
            f"None of {listed(TRACKED)} changed {span_of_time(start, end)}.",
            "Give the time of the change, or read a longer period.",
        )
    last = first = changes.pop().time
    while changes and first - changes[-1].time <= ONE_CHANGE:
        first = changes.pop().time
    return _compared(read(changes[-1].time if changes else start, first - observation.interval), read(last, end))


def _compared(before: Reading, after: Reading) -> Periods:
    old, new, moment = before[0].facts, after[0].facts, after[1].started_at.timestamp()
    changes = [SettingChange(moment, name, old.setting(name) or "", new.setting(name) or "") for name in NEED_A_RESTART]
    return Periods(_after_restart(after, [each for each in changes if each.before != each.after]), before)


def _after_restart(reading: Reading, changes: Sequence[SettingChange]) -> Reading:
    """Marks the restart that the changes needed, so that the cache's warm-up is not taken for the peak."""
    history, observation = reading
    restarts: list[Marker] = [each.marker for each in changes if each.marker.restart][-1:]
    return history, replace(observation, markers=(*restarts, *observation.markers))


def _moment(text: str, start: float, end: float) -> float:
    try:
        given = datetime.fromisoformat(text.strip().removesuffix("UTC").strip())
        moment = given.replace(tzinfo=given.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        raise Failure(f"{text!r} is not a date and time.", "Write it as 2026-03-02T01:30, in UTC.") from None
    if not start < moment < end:
        cause = f"The change is outside the period, which runs {span_of_time(start, end)}."
        raise Failure(cause, "Check the time, or read a longer period.")
    return moment
