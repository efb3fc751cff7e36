"""The forecast in words: what a size gains, where gains level off, and what other memory would do."""

from math import inf

from msgspec.structs import replace

from pgcaliper.advise.cache_curve import NEGLIGIBLE_GAIN, CacheCurve
from pgcaliper.advise.outlook import outlook_for
from pgcaliper.advise.sizing.buffer_target import FORECAST_BASES, Basis
from pgcaliper.advise.sizing.forecast_target import WORTH_A_RESTART
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import sentences
from pgcaliper.model.effects import Effect, Estimate, Quantity
from pgcaliper.model.findings import Finding, Severity
from pgcaliper.model.forecast import Forecast, SizeEstimate, ceiling
from pgcaliper.model.outlook import CHART_CAPTION, Outlook
from pgcaliper.model.units import human_duration, human_size, percent

NOTABLE_RING_SHARE = 0.1
LARGEST_UNCERTAIN_GAIN = 0.1
"""A size does not pass while the band leaves room for a larger gain than this."""
VALLEY_DEPTH = 0.05
"""How much more database time a larger cache must take before the valley is worth a sentence."""
_WARMING = (
    "The OS cache was still warming up, so the figures are for when it is warm, and other amounts of memory cannot "
    "be forecast."
)


def with_forecast(finding: Finding, sizing: Sizing) -> Finding:
    """Adds the forecast and its chart to the finding. Without one, says that the size is a rule of thumb."""
    curve, outlook = sizing.cache_curve, outlook_for(sizing)
    if not curve or not outlook:
        return _without_curve(finding, sizing)
    forecast, moves = curve.forecast, outlook.advised != outlook.today
    severity, title = _headline(finding, sizing, curve, outlook)
    at_advised = f"At {human_size(outlook.advised)}, {gain(curve.at(outlook.advised))}." if moves else ""
    return replace(
        finding,
        severity=severity,
        title=title,
        seen=sentences(finding.seen, _ceiling(sizing), _ring_reads(forecast)),
        meaning=sentences(
            at_advised if title == finding.title else "",
            _where_gains_level_off(sizing, curve, outlook),
            finding.meaning,
            _valley(curve, outlook),
            _WARMING if forecast.calibration.os_cache_warming else "",
            outlook.other_memory,
        ),
        hint=sentences(finding.hint, _observe_longer(forecast, outlook)),
        effect=effect_at(curve, outlook.advised).text if moves else "",
        chart=outlook.chart,
        chart_caption=CHART_CAPTION,
    )


def _headline(finding: Finding, sizing: Sizing, curve: CacheCurve, outlook: Outlook) -> tuple[Severity, str]:
    server, choice, today = sizing.server, sizing.buffers, human_size(outlook.today)
    if server.platform.sizes_buffers and not outlook.pinned:
        doubled = outlook.memory_options[-1].point if outlook.memory_options else None
        if doubled and curve.gain(doubled.size) >= WORTH_A_RESTART:
            return Severity.INFO, f"With twice the memory, {gain(doubled)}"
        return finding.severity, finding.title
    if not choice or choice.target.basis not in FORECAST_BASES or choice.finding != finding.code or outlook.pinned:
        return finding.severity, finding.title
    provisional = outlook.levels_off_at is None
    if outlook.advised != outlook.today:
        if provisional and curve.gain(outlook.advised, "high") < WORTH_A_RESTART:
            advised = human_size(outlook.advised)
            return finding.severity, f"Not enough evidence yet to size shared_buffers: {advised} is provisional"
        if curve.gain(outlook.advised) < WORTH_A_RESTART:
            return finding.severity, finding.title
        action = f"{'Raise' if outlook.advised > outlook.today else 'Lower'} shared_buffers"
        size = human_size(outlook.advised) + (", provisionally" if provisional else "")
        return Severity.WARNING, f"{action} to {size}: {outlook.saving(outlook.advised)}"
    if provisional:
        return Severity.INFO, f"Not enough evidence yet: more than {today} of shared_buffers may help"
    if curve.gain(curve.best(outlook.points[-1].size)) >= WORTH_A_RESTART:
        return Severity.INFO, f"shared_buffers should stay at {today} for now"
    severity = Severity.OK if curve.gain(curve.best(choice.largest)) <= NEGLIGIBLE_GAIN else Severity.INFO
    severity = min(severity, finding.severity, key=lambda each: each.rank)
    most, of_what = _most_to_gain(curve, choice.largest)
    if most > LARGEST_UNCERTAIN_GAIN:
        return Severity.INFO, f"Leave shared_buffers at {today}: a gain is unlikely, and at most {most:.0%} {of_what}"
    return severity, f"Leave shared_buffers at {today}: at most {most:.0%} {of_what} to gain"


def gain(point: SizeEstimate) -> str:
    """Such as `cache misses fall by 78% (71–83%) and database time by about 24%`."""
    fewer = point.reads <= 1
    low, high = sorted(round(100 * ((1 - edge) if fewer else (edge - 1))) for edge in (point.low, point.high))
    text = f"cache misses {'fall' if fewer else 'rise'} by {abs(1 - point.reads):.0%} ({low}–{high}%)"
    if point.high < 0.005:
        text = "cache misses fall by over 99%"
    if point.time is None:
        return text
    if abs(1 - point.time) < 0.005:
        return f"{text} and database time hardly changes"
    if fewer and point.time >= 2:
        return f"{text}, but database time grows about {point.time:.0f}-fold"
    if (point.time < 1) == fewer:
        return f"{text} and database time by about {abs(1 - point.time):.0%}"
    return f"{text}, but database time {'rises' if fewer else 'falls'} by about {abs(1 - point.time):.0%}"


def effect_at(curve: CacheCurve, size: int) -> Effect:
    point = curve.at(size)
    estimates = [Estimate(Quantity.READS, point.reads, point.low, point.high)]
    text = f"Once the cache is warm, {gain(point)}"
    if point.time is not None and point.time_low is not None and point.time_high is not None:
        estimates.append(Estimate(Quantity.TIME, point.time, point.time_low, point.time_high))
        text += _time_interval(point.time_low, point.time_high)
    return Effect(f"{text}.", tuple(estimates), curve.seconds_to_warm(size))


def _time_interval(low: float, high: float) -> str:
    """As a change, like the figure before it, unless the interval includes both a fall and a rise."""
    if low < 1 < high or high >= 2:
        return f" (between {low:.0%} and {high:.0%} of today's)"
    least, most = sorted(round(100 * abs(1 - edge)) for edge in (low, high))
    return f" ({least}–{most}%)" if least < most else ""


def effect_without_curve(sizing: Sizing) -> Effect:
    """A larger cache can at most save the time that is now spent on cache misses."""
    share = sizing.facts.number("workload.read_time_share")
    if share is None:
        return Effect("The size is a rule of thumb, so the gain was not estimated.")
    forecast = sizing.server.forecast
    evictions = forecast.calibration.eviction_time_share if forecast else 0
    share, what = min(share + evictions, 1), "reads and evictions" if evictions else "reads"
    estimate = Estimate(Quantity.TIME, 1 - share / 2, 1 - share, 1)
    return Effect(f"Database time falls by at most {percent(share)}, the share that is spent on {what}.", (estimate,))


def _most_to_gain(curve: CacheCurve, largest: int) -> tuple[float, str]:
    """The gain at the optimistic end of the band. At least 1%, since no forecast is more precise than that."""
    points = [curve.at(size) for size in curve.sizes(largest)]
    if any(point.time_low is None for point in points):
        return max(1 - min(point.low for point in points), 0.01), "of cache misses"
    return max(1 - min(point.time_low or 0 for point in points), 0.01), "of database time"


def _where_gains_level_off(sizing: Sizing, curve: CacheCurve, outlook: Outlook) -> str:
    forecast = curve.forecast
    if outlook.levels_off_at is None:
        seen = max(forecast.measured_up_to, forecast.size)
        at_end = f"At {human_size(seen)}, {gain(curve.at(seen))}." if seen > forecast.size else ""
        # A provisional size gives the same reason.
        said = sizing.buffers and sizing.buffers.target.basis is Basis.PROVISIONAL and outlook.advised != outlook.today
        return sentences(at_end, "" if said else "There is not enough evidence yet to say where gains level off.")
    unlimited = outlook.points[-1].size
    if curve.cost(curve.best(unlimited)) < curve.cost(outlook.levels_off_at) - 2 * NEGLIGIBLE_GAIN and sizing.buffers:
        return f"More would gain more, but this server has safe room for {human_size(sizing.buffers.largest)} at most."
    if outlook.levels_off_at < forecast.size <= outlook.advised:
        return f"For the workload observed, {human_size(outlook.levels_off_at)} would already be enough."
    text = f"Beyond {human_size(outlook.levels_off_at)} there is almost nothing more to gain"
    if curve.at(outlook.levels_off_at).time is None:
        return f"{text}."
    return f"{text} in database time, even if cache misses still fall."


def _observe_longer(forecast: Forecast, outlook: Outlook) -> str:
    if outlook.levels_off_at is not None or not forecast.further_seconds or not forecast.further_up_to:
        return ""
    longer, size = human_duration(forecast.further_seconds), human_size(forecast.further_up_to)
    return f"Observe for about {longer} more to measure up to {size}, or observe again later, before any restart."


def _valley(curve: CacheCurve, outlook: Outlook) -> str:
    """The sizes at which a better hit ratio makes the server slower."""
    worst, fastest_below = None, inf
    for point in outlook.points:
        if point.time is not None:
            if point.time > fastest_below + VALLEY_DEPTH and (worst is None or point.time > curve.cost(worst.size)):
                worst = point
            fastest_below = min(fastest_below, point.time)
    if worst is None:
        return ""
    return (
        f"Around {human_size(worst.size)} the buffers and the OS cache hold the same pages and neither holds enough, "
        "so more reads reach the disk in spite of a better hit ratio."
    )


def _ring_reads(forecast: Forecast) -> str:
    if forecast.ring_share < NOTABLE_RING_SHARE:
        return ""
    return (
        f"{percent(forecast.ring_share)} of the reads come from big scans or vacuum, which reuse a small ring of "
        "buffers until the table is under a quarter of the cache."
    )


def _ceiling(sizing: Sizing) -> str:
    share = sizing.facts.number("workload.read_time_share")
    if share is None:
        return ""
    if sizing.facts.known("workload.counted_seconds") and not sizing.facts.known("workload.observed_seconds"):
        return f"Since the statistics were reset, reads took at most {percent(share)} of database time on average."
    forecast = sizing.server.forecast
    return ceiling(share, forecast.calibration.eviction_time_share if forecast else 0)


def _without_curve(finding: Finding, sizing: Sizing) -> Finding:
    """Gives the ceiling, and says why the size is a rule of thumb and what would replace that with a forecast."""
    server, forecast = sizing.server, sizing.server.forecast
    limit = forecast.working_set_limit if forecast else None
    accessed = f"The tables and indexes that were accessed take {human_size(limit)}." if limit else ""
    finding = replace(finding, seen=sentences(finding.seen, _ceiling(sizing), accessed))
    holds_all_data = (server.data_size or inf) <= sizing.now.buffers
    cut_by_another_check = sizing.buffers is not None and sizing.buffers.finding != finding.code
    if holds_all_data or cut_by_another_check:
        return finding
    if forecast is None:
        hint = "For a forecast in place of the rule of thumb, observe the workload with pg_buffercache installed."
    elif forecast.curve:
        hint = f"The forecast was made at {human_size(forecast.size)}; observe again for one at today's size."
    else:
        statement = forecast.enabling_statement
        hint = sentences(forecast.reason, statement and f"For a forecast, run this and observe again: {statement}")
    if sizing.buffers and sizing.buffers.target.basis in (Basis.FEW_MISSES, Basis.EARLIER_FORECAST):
        why = ""
    elif forecast and forecast.state == "early":
        why = "There is not enough evidence yet for a forecast, so the size is provisional."
    else:
        why = "There is no forecast, so the size is a rule of thumb."
    return replace(
        finding,
        confidence_reason=sentences(finding.confidence_reason, why),
        hint=sentences(finding.hint, hint),
    )
