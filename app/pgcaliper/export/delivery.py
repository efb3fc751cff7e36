"""What a change delivered, in the words, tables and chart that the report, the window and the terminal share."""

from collections.abc import Sequence

from pgcaliper.export.document import Column, Table
from pgcaliper.export.lab_tables import signed
from pgcaliper.export.prose import capitalised
from pgcaliper.model.activity import WaitClass
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.charts import Bar, StackedBars
from pgcaliper.model.difference import Delivered, Difference, FigureGroup, OwnFigure, Period
from pgcaliper.model.findings import Severity
from pgcaliper.model.units import HOUR, counted, human_duration, listed, milliseconds, span_of_time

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
_MOST_CHANGES = 4
_MOST_RESOLVED = 2
_WAIT_ROWS = {WaitClass.CPU.label: "Time on CPU", WaitClass.OTHER.label: "Time in other waits"}


def headline(difference: Difference) -> str:
    if not (verdict := difference.verdict):
        return "No verdict on the workload"
    latency = difference.figure(verdict.figure)
    if verdict.outcome == "too-early":
        few_samples = latency and not latency.interval
        return f"Too early: {'there are too few samples' if few_samples else 'the cache is still warming'}"
    if not latency:
        return "The blocking has ended" if verdict.outcome == "unblocked" else "Latency could not be compared"
    name = latency.label.lower()
    if verdict.outcome == "no-clear-change":
        return f"No clear change in {name}: {change_with_interval(latency)}"
    if verdict.outcome == "unblocked":
        return f"The blocking has ended: {name} {latency.movement}"
    if verdict.outcome == "cannot-be-attributed":
        return f"Cannot be attributed: {name} {latency.movement}"
    return f"{latency.label} {latency.movement}: {change_with_interval(latency)}"


def cure(difference: Difference) -> tuple[str, str] | None:
    """A headline and its detail, to stand before a verdict that shows nothing: not every cure moves the latency."""
    if not difference.resolved or severity(difference) is not Severity.INFO:
        return None
    return f"{counted(len(difference.resolved), 'finding')} resolved", no_longer_true(difference)


def no_longer_true(difference: Difference) -> str:
    """The titles are in the present tense, so they are quoted."""
    titles = [f"“{each.title}”" for each in difference.resolved[:_MOST_RESOLVED]]
    more = [f"{rest} more"] if (rest := len(difference.resolved[_MOST_RESOLVED:])) else []
    return f"No longer true: {listed([*titles, *more])}." if titles else ""


def explanation(difference: Difference) -> str:
    """The reasons for the verdict, and then whatever else was not alike."""
    reasons = difference.verdict.reasons if difference.verdict else (_NO_VERDICT,)
    return " ".join(dict.fromkeys((*reasons, *difference.load_notes)))


def what_changed(difference: Difference) -> str:
    made = [f"{each.label} from {each.before} to {each.after}" for each in difference.settings if not each.incidental]
    if len(made) > _MOST_CHANGES:
        made[_MOST_CHANGES - 1 :] = [counted(len(made) - _MOST_CHANGES + 1, "other setting")]
    text = f"Changed since the baseline: {listed(made)}." if made else "No server-wide setting was changed."
    unapplied = any(each.kept == "not applied" for each in difference.delivered)
    applied = made or any(each.attributed for each in difference.delivered)
    return f"{text} The plan was not applied{' in full' if applied else ''}." if unapplied else text


def severity(difference: Difference) -> Severity:
    outcome = difference.verdict.outcome if difference.verdict else ""
    return {"gain": Severity.OK, "unblocked": Severity.OK, "harm": Severity.WARNING}.get(outcome, Severity.INFO)


def period_name(assessment: Assessment) -> str:
    """The part of the observation that the figures of the workload come from."""
    if not assessment.time_range:
        return "the whole period"
    return assessment.time_range.name.replace("the chosen", "your").replace("period of your time", "of your")


def periods_compared(difference: Difference) -> str:
    """Empty unless both were observed under load."""
    if not difference.periods:
        return ""
    before, after = map(_period, difference.periods)
    return f"Before: {before}. After: {after}."


def _period(period: Period) -> str:
    seconds = period.end - period.start
    length = f"{round(seconds / HOUR, 1):g} hours" if 2 * HOUR <= seconds < 10 * HOUR else human_duration(seconds)
    return f"{_PERIODS[period.kind]}, {length} {span_of_time(period.start, period.end)}"


def is_shown(figure: Delivered) -> bool:
    """A share of waits rises whenever the rest shrinks, so it is kept only for the scripts that read the JSON.

    So is a change between two counts that both round to zero.
    """
    negligible = figure.group == "count" and figure.show(figure.before) == figure.show(figure.after) == figure.show(0)
    return figure.key != "io-waits" and not (negligible and figure.before != figure.after)


def delivery_table(difference: Difference) -> Table | None:
    """The lead figures, then the parts of the latency, and then the counts."""
    return _table(_in_groups(difference, "lead", "wait", "count"), difference)


def short_table(difference: Difference) -> Table | None:
    """For the report's first page, whose chart shows the waits."""
    return _table(list(filter(_is_leading, _in_groups(difference, "lead", "wait", "count"))), difference)


def rest_of_table(difference: Difference) -> Table | None:
    """What `short_table` leaves out."""
    return _table([each for each in _in_groups(difference, "wait", "count") if not _is_leading(each)], difference)


def context_table(difference: Difference) -> Table | None:
    table = _table(_in_groups(difference, "context"), difference)
    return table and Table(table.columns[:4], tuple(row[:4] for row in table.rows))


def _in_groups(difference: Difference, *groups: FigureGroup) -> list[Delivered]:
    return [each for group in groups for each in difference.delivered if each.group == group and is_shown(each)]


def _is_leading(figure: Delivered) -> bool:
    forecast_judged = figure.kept not in (None, "not applied")
    return figure.group == "lead" or forecast_judged or (figure.group == "count" and figure.attributed)


def _table(figures: Sequence[Delivered], difference: Difference) -> Table | None:
    columns = {
        Column("Figure", 28, "name"): [_label(each, difference) for each in figures],
        Column("Before", 12, "number"): [each.show(each.before) for each in figures],
        Column("After", 12, "number"): [each.show(each.after) for each in figures],
        Column("Change (95% interval)", 29, "number"): [change_with_interval(each) for each in figures],
        Column("Forecast", 13, "number"): [_forecast(each) for each in figures],
        Column("Outcome", 20): [outcome(each, difference) for each in figures],
    }
    filled = {column: cells for column, cells in columns.items() if any(cells)}
    return Table(tuple(filled), tuple(zip(*filled.values(), strict=True))) if figures else None


def _forecast(figure: Delivered) -> str:
    if not (promised := figure.promised):
        return ""
    # A range that ends at no change was given to the client as a ceiling.
    if promised.low < promised.value < promised.high == figure.before:
        return f"up to {_amount(figure, promised.low - figure.before)}"
    return _amount(figure, promised.value - figure.before)


def _label(figure: Delivered, difference: Difference) -> str:
    if figure.group != "wait" or figure.key == "pooler-wait":
        return figure.label
    divided = any(each.label == WaitClass.CPU.label for each in difference.delivered)
    if figure.label == WaitClass.OTHER.label and not divided:
        return "Time on CPU or waiting"
    return _WAIT_ROWS.get(figure.label, f"Time in {figure.label.lower()}")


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
    if figure.group == "count" and figure.before == figure.after:
        return "unchanged"
    return f"{change(figure)} ({interval(figure)})" if figure.interval else change(figure)


def _amount(figure: Delivered, amount: float) -> str:
    """As a percentage, unless the figure is a share already, or rose from next to nothing."""
    sign = "−" if amount < 0 else "+"
    if figure.unit == "share":
        points = round(100 * abs(amount), 1)
        return f"{sign if points else '+'}{points:.1f} points"
    highest = figure.before + figure.interval.high if figure.interval else figure.after
    if highest >= _LARGEST_RATIO * figure.before:
        return sign + figure.show(abs(amount))
    ratio = 1 + amount / figure.before
    # Only a fall to nothing is one of 100%.
    return f"−{min(1 - ratio, 0.999):.1%}" if 0 < ratio < 0.01 else signed(ratio)


def time_chart(difference: Difference) -> StackedBars | None:
    """Where the time of a transaction went. Every class keeps its usual place, and so its colour."""
    latency, pooler = difference.figure("time"), difference.figure("pooler-wait")
    waits = {each.label: each for each in difference.delivered if each.group == "wait" and each.interval}
    if not (latency and waits):
        return None
    parts = [each.label for each in WaitClass]
    times = {label: (each.before, each.after) for label, each in waits.items() if label in parts}
    named = [ends for label, ends in times.items() if label != WaitClass.OTHER.label]
    times[WaitClass.OTHER.label] = (
        max(latency.before - sum(before for before, _ in named), 0),
        max(latency.after - sum(after for _, after in named), 0),
    )
    if pooler and pooler.label in waits:
        # There are only as many colours as classes, so it takes the place of one that has no time.
        place = next((index for index, label in enumerate(parts) if index and label not in times), len(parts))
        parts[place : place + 1] = [pooler.label]
        times[pooler.label] = milliseconds(pooler.before), milliseconds(pooler.after)
    before, after = zip(*(times.get(label, (0, 0)) for label in parts), strict=True)
    bars = Bar("Before", before), Bar("After", after)
    return StackedBars("Where the time went", "ms per transaction", tuple(parts), bars)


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
