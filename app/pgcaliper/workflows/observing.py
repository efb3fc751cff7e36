"""What an observation adds to an assessment: the time range to advise on, its facts, and the forecast."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, time, timedelta

from msgspec.structs import replace

from pgcaliper.interpret.diagnosis.profile import load_profile
from pgcaliper.interpret.diagnosis.timeline import timeline
from pgcaliper.interpret.forecast.estimate import forecast_from
from pgcaliper.interpret.forecast.history import joined
from pgcaliper.interpret.observation.checkpoints import CheckpointCycles
from pgcaliper.interpret.observation.peak_period import Batch, find_batch, peak_period
from pgcaliper.interpret.observation.warm_up import warm_up, without_warm_up
from pgcaliper.interpret.pooler.activity import pooler_activity
from pgcaliper.interpret.workload import observed_facts
from pgcaliper.measure.trends import trends_in
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.errors import Failure
from pgcaliper.model.facts import Fact, Facts, inferred, measured
from pgcaliper.model.forecast import Forecast
from pgcaliper.model.history import SettingChange
from pgcaliper.model.observation import Observation, TimeRange
from pgcaliper.model.series import Series
from pgcaliper.model.trends import Trend
from pgcaliper.model.units import DAY, HOUR, seconds_in, span_of_time

_OF_THE_PROCESSES = (
    "server.page_tables",
    "server.backends_measured",
    "server.private_memory",
    "host.memory.page_tables",
)
_EARLIEST_EPOCH = 10**9
_TIME_OF_DAY = re.compile(r"\d\d?:")
_FEWEST_SAMPLES = 2
LONG_TIME_RANGE = 6 * HOUR


def with_observed(assessment: Assessment, observation: Observation) -> Assessment:
    """Without new advice. A time range that the user chose is kept."""
    chosen = assessment.time_range if assessment.time_range and assessment.time_range.chosen else None
    changes = assessment.history.changes if assessment.history and observation.source else ()
    whole = _since_last_change(observation, changes)
    peak = _peak_outside_warm_up(assessment, whole) or (None if whole is observation else _all_of(whole))
    if chosen:
        chosen, whole = _narrowed(assessment, observation, chosen, changes)
    time_range = chosen or peak
    part = observation.between(time_range.start, time_range.end) if time_range else observation
    batch = find_batch(observation)
    facts = observed_facts(part, assessment.collected, whole) | _other_load(batch, chosen)
    facts |= _buffercache_found(assessment, observation)
    trends = trends_in(observation)
    if not chosen:
        facts |= _connection_growth(trends)
    elif not assessment.snapshot:
        # Beside an inspection, the plan and its rollback have to start from the server's real settings.
        facts |= _settings_at(chosen.bounds[1], changes)
    checkpoints = CheckpointCycles(observation).pattern()
    events = timeline(observation, assessment.collected, peak, batch.time_range if batch else None, checkpoints)
    # More evictions sharpen the curve, so it is not limited to the peak period.
    pages = part.pages if chosen else joined(observation.pages, assessment.earlier_pages)
    if _restarted_since(assessment, observation):
        facts = {key: fact for key, fact in facts.items() if key not in _OF_THE_PROCESSES}
    return replace(
        assessment,
        observation=observation,
        time_range=time_range,
        observed=facts,
        trends=trends,
        observed_pooler=pooler_activity(whole.series, whole.pools),
        profile=load_profile(part, assessment.collected, events, checkpoints),
        forecast=_forecast(assessment, replace(part, pages=pages), assessment.collected.overlaid(facts)),
    )


def _since_last_change(observation: Observation, changes: Sequence[SettingChange]) -> Observation:
    """The load under earlier settings says nothing about the later ones."""
    times = observation.times
    inside = [each.time for each in changes if len(times) > _FEWEST_SAMPLES and times[0] < each.time <= times[-1]]
    return observation.between(min(inside[-1], times[-1 - _FEWEST_SAMPLES]), times[-1]) if inside else observation


def _all_of(observation: Observation) -> TimeRange:
    return TimeRange(observation.times[0] - observation.interval / 2, observation.times[-1])


def _narrowed(
    assessment: Assessment, observation: Observation, chosen: TimeRange, changes: Sequence[SettingChange]
) -> tuple[TimeRange, Observation]:
    """The range for rates, and the samples for peaks. A mean over much of a history would hide its peak."""
    start, end = chosen.bounds
    given = observation.between(start, end)
    whole = _since_last_change(given, changes)
    peak = _peak_outside_warm_up(assessment, whole) if observation.source and end - start > LONG_TIME_RANGE else None
    if not (narrower := peak or (None if whole is given else _all_of(whole))):
        return TimeRange(start, end, chosen=True), whole
    return replace(narrower, chosen=True, within=(start, end)), whole


def _settings_at(moment: float, changes: Sequence[SettingChange]) -> dict[str, Fact]:
    return {
        f"settings.{each.name}": measured(each.before, "the history, at the end of the chosen time range")
        for each in reversed(changes)
        if each.time > moment
    }


def _connection_growth(trends: Sequence[Trend]) -> dict[str, Fact]:
    if not (trend := next((each for each in trends if each.subject == "connections" and each.rising), None)):
        return {}
    return {"workload.connection_growth": inferred(round(trend.per_day, 2), "the trend of each day's most connections")}


def _peak_outside_warm_up(assessment: Assessment, observation: Observation) -> TimeRange | None:
    """A cold cache keeps more sessions active, which would pass for the peak."""
    peak = peak_period(observation)
    warming = peak and warm_up(observation, assessment.server_started)
    if not (peak and warming and peak.start < warming.end and warming.start < peak.end):
        return peak
    rest = without_warm_up(observation, warming)
    return peak_period(observation.between(rest.start, rest.end)) or rest


def _other_load(batch: Batch | None, chosen: TimeRange | None) -> dict[str, Fact]:
    if not batch:
        return {}
    facts = {"workload.other_load": inferred(batch.description, "the rates in each part of the period")}
    if batch.scanning and not chosen:
        facts["workload.kind"] = inferred("mixed", "big scans at one time, and short transactions at another")
    return facts


def _buffercache_found(assessment: Assessment, observation: Observation) -> dict[str, Fact]:
    """The inspection misses an extension that is installed later, or in another database."""
    key = "server.buffercache"
    # A redacted copy has lost the pages.
    was_read = observation.pages.samples or (assessment.redacted and key in assessment.observed)
    if was_read and assessment.collected.flag(key) is False:
        return {key: measured(True, "read while observing")}
    return {}


def _restarted_since(assessment: Assessment, observation: Observation) -> bool:
    """Peaks of memory end with the processes that had them."""
    started = assessment.server_started if assessment.snapshot else None
    return started is not None and bool(observation.times) and started > observation.times[-1]


def _forecast(assessment: Assessment, part: Observation, facts: Facts) -> Forecast | None:
    if not part.pages.checked:
        # A redacted copy has lost the pages, but not what they showed.
        return assessment.forecast if assessment.redacted else None
    return forecast_from(part, facts)


def parse_time_range(observation: Observation | None, start: str, end: str) -> TimeRange:
    """Each end is a date and time, a time of day, or a time from the start such as `90min`. UTC is the default."""
    if not observation or not observation.times:
        raise Failure("There is no observation to take a part of.", "Give a recording with --from, or use --observe.")
    began = observation.started_at.timestamp()
    first = _moment(start, began, began - 60)
    if observation.source and _TIME_OF_DAY.match(start.strip()) and first + DAY < observation.times[-1]:
        raise Failure(
            f"{start.strip()} comes more than once, as the history runs {span_of_time(began, observation.times[-1])}.",
            f"Give the date too, as in {datetime.fromtimestamp(first + DAY, UTC):%Y-%m-%dT%H:%M}.",
        )
    return checked_time_range(observation, first, _moment(end, began, first + 0.001))


def checked_time_range(observation: Observation, start: float, end: float) -> TimeRange:
    earliest, latest = observation.times[0] - observation.interval, observation.times[-1]
    seen = observation.between(start, end).series.get(Series.SECONDS, ())
    if sum(each is not None for each in seen) < 2:
        raise Failure(
            "That time range holds fewer than two samples.", f"The observation runs {span_of_time(earliest, latest)}."
        )
    return TimeRange(max(start, earliest), min(end, latest), chosen=True)


def _moment(text: str, began: float, not_before: float) -> float:
    text = text.strip()
    if match := re.fullmatch(r"\+?(\d{1,11}(?:\.\d+)?) ?(s|m|min|h|d|)", text, re.ASCII):
        seconds = float(match[1]) * seconds_in(match[2] or "s")
        return seconds if seconds >= _EARLIEST_EPOCH else began + seconds
    try:
        if not _TIME_OF_DAY.match(text):
            moment = datetime.fromisoformat(text.removesuffix("UTC").strip())
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        of_day = time.fromisoformat(text if text[2] == ":" else f"0{text}")
    except ValueError:
        raise Failure(f"{text!r} is not a time.", "Write it as 2026-03-02T01:30, as 01:30 or as 90min.") from None
    zone = of_day.tzinfo or UTC
    moment = datetime.combine(datetime.fromtimestamp(not_before, zone).date(), of_day, zone)
    return (moment if moment.timestamp() >= not_before else moment + timedelta(days=1)).timestamp()
