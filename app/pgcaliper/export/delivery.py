"""What a change delivered, in the words, tables and chart that the report, the window and the terminal share."""

from collections.abc import Sequence

from pgcaliper.export.document import Column, Table
from pgcaliper.export.lab_tables import signed
from pgcaliper.export.prose import capitalised
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.charts import Bar, StackedBars
from pgcaliper.model.difference import Delivered, Difference, OwnFigure, Period
from pgcaliper.model.findings import Severity
from pgcaliper.model.units import human_duration, milliseconds, span_of_time

TITLE = "The workload before and after"
CONTEXT_TITLE = "Other figures, for context"
OWN_TITLE = "The client's own figures"
OWN_NOTE = "These were entered by the consultant. pgcaliper did not measure them, and they have no interval."
METHOD = (
    "Each interval is a 95% interval. It combines the variation within each period with an allowance for the "
    "variation between two visits. A gain or harm is claimed only where a change was applied and the count that it "
    "acts on moved too."
)
_NO_VERDICT = "This comparison was made without intervals. Compare the two assessments again to get a verdict."
_PERIODS = {
    "whole": "the whole period",
    "peak": "the peak period",
    "chosen": "the chosen time range",
    "after-warm-up": "the period after the warm-up",
}
_LARGEST_RATIO = 10
_NOTABLE_REMAINDER = 0.1


def headline(difference: Difference) -> str:
    if not (verdict := difference.verdict):
        return "No verdict on the workload"
    latency = difference.figure(verdict.figure)
    if verdict.outcome == "too-early":
        few_samples = latency and not latency.interval
        return f"Too early: {'there are too few samples' if few_samples else 'the cache is still warming'}"
    if not latency:
        return "Latency could not be compared"
    name = latency.label.lower()
    if verdict.outcome == "no-clear-change":
        return f"No clear change in {name}: {change_with_interval(latency)}"
    if verdict.outcome == "cannot-be-attributed":
        return f"Cannot be attributed: {name} {latency.movement}"
    return f"{latency.label} {latency.movement}: {change_with_interval(latency)}"


def explanation(difference: Difference) -> str:
    """The reasons for the verdict, and then whatever else was not alike."""
    reasons = difference.verdict.reasons if difference.verdict else (_NO_VERDICT,)
    return " ".join(dict.fromkeys((*reasons, *difference.load_notes)))


def severity(difference: Difference) -> Severity:
    outcome = difference.verdict.outcome if difference.verdict else ""
    return {"gain": Severity.OK, "harm": Severity.WARNING}.get(outcome, Severity.INFO)


def period_name(assessment: Assessment) -> str:
    """The part of the observation that the figures of the workload come from."""
    if not assessment.time_range:
        return "the whole period"
    return "your time range" if assessment.time_range.chosen else "the peak period"


def periods_compared(difference: Difference) -> str:
    """Empty unless both were seen at work."""
    if not difference.periods:
        return ""
    before, after = map(_period, difference.periods)
    return f"Before: {before}. After: {after}."


def _period(period: Period) -> str:
    return (
        f"{_PERIODS[period.kind]}, {human_duration(period.end - period.start)} {span_of_time(period.start, period.end)}"
    )


def is_shown(figure: Delivered) -> bool:
    """A share of waits rises whenever the rest shrinks, so it is kept only for the scripts that read the JSON."""
    return figure.key != "io-waits"


def delivery_table(difference: Difference) -> Table | None:
    """The lead figures, with the parts of the latency under it, and then the counts."""
    rows = [each for each in difference.delivered if each.group != "context" and is_shown(each)]
    order = ("lead", "wait", "count")
    return _table(sorted(rows, key=lambda each: order.index(each.group)), difference)


def context_table(difference: Difference) -> Table | None:
    rows = [each for each in difference.delivered if each.group == "context" and is_shown(each)]
    table = _table(rows, difference)
    return table and Table(table.columns[:4], tuple(row[:4] for row in table.rows))


def _table(figures: Sequence[Delivered], difference: Difference) -> Table | None:
    columns = {
        Column("Figure", 29, "name"): [_label(each) for each in figures],
        Column("Before", 10, "number"): [each.show(each.before) for each in figures],
        Column("After", 10, "number"): [each.show(each.after) for each in figures],
        Column("Change (95% interval)", 27, "number"): [change_with_interval(each) for each in figures],
        Column("Forecast", 11, "number"): [_forecast(each) for each in figures],
        Column("Outcome", 20): [outcome(each, difference) for each in figures],
    }
    filled = {column: cells for column, cells in columns.items() if any(cells)}
    return Table(tuple(filled), tuple(zip(*filled.values(), strict=True))) if figures else None


def _forecast(figure: Delivered) -> str:
    return _amount(figure, figure.promised.value - figure.before) if figure.promised else ""


def _label(figure: Delivered) -> str:
    if figure.group != "wait" or figure.key == "pooler-wait":
        return figure.label
    return f"Time in {figure.label if figure.label.isupper() else figure.label.lower()}".replace("in CPU", "on CPU")


def outcome(figure: Delivered, difference: Difference) -> str:
    if not difference.verdict:
        return ""
    if figure.kept and (figure.kept != "not applied" or not figure.direction):
        return capitalised(figure.kept)
    if not figure.interval:
        return "Too few samples"
    if not figure.direction:
        return "No clear change"
    if figure.attributed:
        return "Better" if is_better(figure) else "Worse"
    return "Too early to tell" if difference.verdict.outcome == "too-early" else "Not attributed"


def is_better(figure: Delivered) -> bool:
    return (figure.after > figure.before) == (figure.key in ("tps", "hit-ratio"))


def change(figure: Delivered) -> str:
    return _amount(figure, figure.after - figure.before)


def interval(figure: Delivered) -> str:
    if not figure.interval:
        return ""
    ends = (_amount(figure, end) for end in (figure.interval.low, figure.interval.high))
    return " to ".join(ends).replace(" points", "")


def change_with_interval(figure: Delivered) -> str:
    return f"{change(figure)} ({interval(figure)})" if figure.interval else change(figure)


def _amount(figure: Delivered, amount: float) -> str:
    """As a percentage, unless the figure is a share already, or rose from next to nothing."""
    sign = "−" if amount < 0 else "+"
    if figure.unit == "share":
        return f"{sign}{100 * abs(amount):.1f} points"
    highest = figure.before + figure.interval.high if figure.interval else figure.after
    if highest >= _LARGEST_RATIO * figure.before:
        return sign + figure.show(abs(amount))
    ratio = 1 + amount / figure.before
    # Only a fall to nothing is one of 100%.
    return f"−{min(1 - ratio, 0.999):.1%}" if 0 < ratio < 0.01 else signed(ratio)


def time_chart(difference: Difference) -> StackedBars | None:
    """Where the time of a transaction went."""
    latency = difference.figure(difference.verdict.figure) if difference.verdict else None
    parts = {
        each.label: [milliseconds(value) if each.unit == "seconds" else value for value in (each.before, each.after)]
        for each in difference.delivered
        if each.group == "wait" and each.interval
    }
    if not (latency and parts):
        return None
    totals = latency.before, latency.after
    rest = [max(total - sum(values[side] for values in parts.values()), 0) for side, total in enumerate(totals)]
    if any(left > _NOTABLE_REMAINDER * total for left, total in zip(rest, totals, strict=True)):
        parts["Other database time"] = rest
    bars = (
        Bar(name, tuple(values[side] for values in parts.values())) for side, name in enumerate(("Before", "After"))
    )
    return StackedBars("Where the time went", "ms per transaction", tuple(parts), tuple(bars))


def own_table(figures: Sequence[OwnFigure]) -> Table | None:
    columns = (Column("Figure", 46, "name"), *(Column(title, 18, "number") for title in ("Before", "After", "Change")))
    rows = tuple(
        (
            each.label,
            own_value(each, each.before),
            own_value(each, each.after),
            signed(each.after / each.before) if each.before else "",
        )
        for each in figures
    )
    return Table(columns, rows) if rows else None


def own_value(figure: OwnFigure, value: float) -> str:
    """With the digits that were entered."""
    number = f"{value:,.9f}".rstrip("0").removesuffix(".")
    return number + (figure.unit if figure.unit in ("", "%") else f" {figure.unit}")
