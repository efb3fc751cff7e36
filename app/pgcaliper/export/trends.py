"""Trends in words, a table and charts, for the window, the report and the terminal."""

from collections.abc import Sequence
from datetime import UTC, datetime

from pgcaliper.export.document import Column, Table
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.charts import Line, LineChart
from pgcaliper.model.trends import Trend, TrendLimit
from pgcaliper.model.units import DAY, GB, human_number, human_size, listed, percent

_NOUNS = {"traffic": "traffic", "connections": "connections", "data": "data", "cpu": "CPU use"}
_TITLES = {
    "traffic": "TPS in the busiest hour",
    "connections": "Peak connections",
    "data": "Data size",
    "cpu": "Host CPU in the busiest hour",
}
_AXES = {"traffic": ("TPS", 1), "connections": ("connections", 1), "data": ("GB", 1 / GB), "cpu": ("%", 100)}


def trend_summary(assessment: Assessment) -> str:
    """Empty with less than a week of samples."""
    if not (trends := assessment.trends):
        return ""
    days = f"Over {max(len(each.times) for each in trends)} days"
    moving = [
        f"{_NOUNS[each.subject]} {'grew' if each.rising else 'fell'} by {_weekly(each, abs(each.per_day))} a week"
        for each in trends
        if each.clear
    ]
    if not moving:
        return f"{days}, there is no clear trend in {listed(_NOUNS[each.subject] for each in trends)}."
    if not any(each.rising for each in trends):
        return f"{days}, {listed(moving)}. Nothing shows clear growth."
    if assessment.time_range and assessment.time_range.chosen:
        return f"{days}, {listed(moving)}. No limit is dated, as the advice is not based on the peak period."
    return f"{days}, {listed(moving)}. {_limit_sentence(assessment.trend_limit, trends)}"


def _limit_sentence(limit: TrendLimit | None, trends: Sequence[Trend]) -> str:
    if not limit:
        return "At that pace, none of the limits that are known is reached within a year."
    what = "free disk space" if limit.subject == "data" else limit.resource.noun
    if limit.at <= max(each.times[-1] for each in trends):
        return f"The first limit, {what}, is reached already."
    at, earliest = _date(limit.at), _date(limit.earliest)
    bounds = f"{earliest} to {_date(limit.latest)}" if limit.latest else f"{earliest} at the earliest"
    certain = limit.latest and earliest == _date(limit.latest)
    sentence = f"At that pace, with today's settings, the first limit is {what}, around {at}"
    return f"{sentence}." if certain else f"{sentence} ({bounds})."


def _date(moment: float) -> str:
    day = datetime.fromtimestamp(moment, UTC)
    return f"{day.day} {day:%b %Y}"


def _weekly(trend: Trend, per_day: float) -> str:
    return human_size(7 * per_day) if trend.subject == "data" else percent(7 * per_day / trend.level)


def trend_table(trends: Sequence[Trend]) -> Table:
    def level(trend: Trend) -> str:
        return {"data": human_size, "cpu": percent}.get(trend.subject, human_number)(trend.level)

    def change(trend: Trend) -> str:
        if not trend.clear:
            return "No clear trend"
        value, low, high = (
            f"{'+' if each > 0 else '−'}{_weekly(trend, abs(each))}" for each in (trend.per_day, trend.low, trend.high)
        )
        return value if low == high else f"{value} ({low} to {high})"

    columns = Column("Each day", 40, "name"), Column("Now", 20), Column("Change a week (95% interval)", 40)
    return Table(columns, tuple((_TITLES[each.subject], level(each), change(each)) for each in trends))


def trend_chart(trend: Trend) -> LineChart:
    unit, factor = _AXES[trend.subject]
    days = tuple(round((moment - trend.times[0]) / DAY) + 1.0 for moment in trend.times)
    lines = [Line("Each day", days, tuple(value * factor for value in trend.values), points=True)]
    if trend.clear:
        ends = (trend.level - trend.per_day * (days[-1] - days[0]), trend.level)
        lines.append(Line("Trend", (days[0], days[-1]), tuple(value * factor for value in ends)))
    return LineChart(_TITLES[trend.subject], f"day, from {_date(trend.times[0] - DAY / 2)}", unit, tuple(lines))
