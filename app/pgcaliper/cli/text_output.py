"""Results for a person at a terminal."""

import textwrap
from collections.abc import Iterable, Iterator

import click

from pgcaliper.cli.terminal import printable
from pgcaliper.export import delivery, headroom
from pgcaliper.export.document import Table
from pgcaliper.export.finding_tables import finding_tables
from pgcaliper.export.lab_tables import lab_tables
from pgcaliper.export.trends import trend_summary, trend_table
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.capacity import Capacity
from pgcaliper.model.difference import Difference
from pgcaliper.model.experiments import Comparison, Experiment
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.plan import Change, Plan, Pooler
from pgcaliper.model.scenario import ScenarioResult
from pgcaliper.model.units import counted, human_number, span_of_time

_WIDTH = 100


def print_lines(lines: Iterable[str]) -> None:
    click.echo(printable("\n".join(lines)))


def indented(text: str, depth: int) -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=" " * depth, subsequent_indent=" " * depth)


def section(title: str, lines: Iterable[str]) -> list[str]:
    body = list(lines)
    return ["", title, *body] if body else []


def heading_line(assessment: Assessment) -> str:
    version = assessment.facts.text("server.version")
    return assessment.server_name + (f", PostgreSQL {version}" if version else "")


def detail_lines(assessment: Assessment) -> Iterator[str]:
    from pgcaliper.export.summary import summarise

    yield heading_line(assessment)
    yield indented(summarise(assessment).verdict, 0)
    from_text = assessment.facts.text("server.from_text")
    if from_text:
        yield indented(f"Recognised in the text: {from_text}.", 0)
    elif assessment.snapshot:
        yield indented(assessment.snapshot.host_note, 0)
    if time_range := assessment.time_range:
        which = time_range.name
        yield indented(f"The advice is based on {which}, {span_of_time(time_range.start, time_range.end)}.", 0)
    yield from (indented(note, 0) for note in (assessment.observation.notes if assessment.observation else ()))
    if assessment.since_baseline:
        yield from delivery_lines(assessment.since_baseline)
    yield from section("Findings", _findings(assessment))
    yield from _evidence(assessment)
    yield from _headroom_and_scenarios(assessment)
    if from_text:
        from pgcaliper.workflows.importing import still_needed

        yield from section("Still needed", (f"  {need}" for need in still_needed(assessment.facts)))
    yield from section("Probes", (indented(f"{probe.title}: {probe.summary}", 2) for probe in assessment.probes))
    yield from section(
        "Probes left out", (indented(f"{probe.title}: {probe.reason}", 2) for probe in assessment.skipped_probes)
    )
    if assessment.advice:
        nothing = "No setting is to change." if assessment.advice.budgets else "Too little is known to size anything."
        yield from section("Plan", list(_plan(assessment.advice.plan)) or [f"  {nothing}"])
        stages = enumerate(assessment.advice.plan.all_stages, 1)
        yield from section("In this order", (f"  {number}. {stage.title}" for number, stage in stages))


def headroom_listing(assessment: Assessment) -> Iterator[str]:
    yield assessment.server_name
    if not (assessment.advice and assessment.advice.capacity):
        yield headroom.NOT_OBSERVED
    yield from _headroom_and_scenarios(assessment)
    if not assessment.scenarios:
        yield from ("", "No scenario is saved. Try one with --traffic, --memory or --cpus, and save it with -o.")


def _headroom_and_scenarios(assessment: Assessment) -> Iterator[str]:
    if (advice := assessment.advice) and advice.capacity:
        title = f"Headroom: {headroom.today_and_planned(advice.capacity, advice.planned_capacity)}"
        yield from section(title, _limits(advice.capacity, advice.planned_capacity))
    if trends := assessment.trends:
        yield from section("Trends", [indented(trend_summary(assessment), 2), *_table_lines(trend_table(trends))])
    if results := assessment.scenario_results:
        yield from section("Scenarios", _table_lines(headroom.scenario_table(results)))


def _limits(today: Capacity, planned: Capacity | None) -> Iterator[str]:
    for name, now, *later, basis in headroom.headroom_table(today, planned).rows:
        yield f"  {name}: {now}" + "".join(f"; with the plan, {each}" for each in later if each != now)
        if basis:
            yield indented(basis, 6)


def scenario_lines(result: ScenarioResult) -> Iterator[str]:
    yield f"Scenario: {result.scenario.title}"
    yield indented(f"Supposed, not observed: {headroom.supposed(result.scenario)}.", 0)
    yield ""
    yield indented(f"With today's settings: {headroom.verdict_text(result.as_configured)}", 0)
    yield indented(f"With its own plan: {headroom.verdict_text(result.with_plan)}", 0)
    limits = _limits(result.as_configured.capacity, result.with_plan.capacity)
    yield from section("Limits, as multiples of the observed peak", limits)
    yield from section("Its plan", list(_plan(result.plan)) or ["  No change."])


def _findings(assessment: Assessment) -> Iterator[str]:
    """Unknown checks that the same step would settle share its line."""
    groups: dict[str, list[Finding]] = {}
    for finding in assessment.findings:
        if finding.severity is not Severity.NOT_APPLICABLE:
            key = finding.action if finding.severity is Severity.UNKNOWN else finding.code
            groups.setdefault(key, []).append(finding)
    for first, *others in groups.values():
        yield from (f"  {each.severity.word:<9} {each.title}" for each in (first, *others))
        if first.action and (first.severity.needs_action or first.severity is Severity.UNKNOWN):
            yield indented(first.action, 12)
        if first.hint:
            yield indented(first.hint, 12)


def _plan(plan: Plan) -> Iterator[str]:
    for change in plan.all_changes:
        yield f"  {change.label}: {change.current or 'not seen'} -> {change.proposed} ({change.disruption.word})"
        yield from _grounds(change)
    if pooler := plan.pooler:
        yield f"  PgBouncer: {pooler.outline.replace('→', '->')}"
        yield from _grounds(pooler)
    yield from (indented(f"Warning: {warning}", 2) for warning in plan.warnings)


def _grounds(change: Change | Pooler) -> Iterator[str]:
    yield indented(f"{change.reason} {change.arithmetic}", 6)
    if change.effect:
        yield indented(change.effect.text, 6)


def _table_lines(table: Table) -> Iterator[str]:
    rows = [tuple(column.title for column in table.columns), *table.rows]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    for row in rows:
        yield "  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def _evidence(assessment: Assessment) -> Iterator[str]:
    """The forecast, and the names behind a finding that calls for action."""
    for finding in assessment.findings:
        if finding.severity.needs_action or finding.chart or finding.code == CheckCode.BOTTLENECK:
            for title, table in finding_tables(assessment, finding.code).items():
                yield from section(title, _table_lines(table))
    if (forecast := assessment.forecast) and not forecast.curve:
        yield from section("No forecast", [indented(f"{forecast.reason} {forecast.enabling_statement}", 2)])


def _comparison(comparison: Comparison) -> str:
    interval = f"95% interval {comparison.low:.2f} to {comparison.high:.2f}"
    return f"  {comparison.title or comparison.name}: {comparison.ratio:.2f}x ({interval}), {comparison.outcome}"


def experiment_lines(experiment: Experiment) -> Iterator[str]:
    yield indented(experiment.summary, 0)
    yield from section(
        "TPS, by round",
        (f"  {config.name}: {'  '.join(map(human_number, config.tps))}" for config in experiment.configurations),
    )
    for title, table in lab_tables(experiment).items():
        yield from section(title, _table_lines(table))
    yield from section("Method", (indented(text, 2) for text in (experiment.method, *experiment.limits)))


def delivery_lines(difference: Difference) -> Iterator[str]:
    texts = f"{delivery.headline(difference)}.", delivery.explanation(difference), delivery.periods_compared(difference)
    lines = [indented(text, 2) for text in texts if text]
    if table := delivery.delivery_table(difference):
        lines += ["", *_table_lines(table)]
    yield from section(delivery.TITLE, lines)
    if own := delivery.own_table(difference.own_figures):
        yield from section(delivery.OWN_TITLE, (*_table_lines(own), indented(delivery.OWN_NOTE, 2)))


def difference_lines(difference: Difference) -> Iterator[str]:
    yield f"{difference.before_at:%Y-%m-%d %H:%M} against {difference.after_at:%Y-%m-%d %H:%M}: {difference.label}"
    yield from delivery_lines(difference)
    if table := delivery.context_table(difference):
        yield from section(delivery.CONTEXT_TITLE, _table_lines(table))
    yield from section("Read the comparison with care", (indented(warning, 2) for warning in difference.warnings))
    for title, changes in ("Settings", difference.settings), ("Facts", difference.facts):
        lines = (f"  {each.label}: {each.before} -> {each.after}" for each in changes if not each.incidental)
        yield from section(title, lines)
    if folded := sum(each.incidental for each in (*difference.settings, *difference.facts)):
        yield from ("", f"{counted(folded, 'derived or incidental value')} also changed. --json lists them.")
    for title, findings in (
        ("Resolved", difference.resolved),
        ("New", difference.new),
        ("Unchanged", difference.unchanged),
    ):
        yield from section(title, (f"  {finding.title}" for finding in findings))
    yield from section("Probes", map(_comparison, difference.comparisons))
    yield from section("Published figures, as context", (indented(line, 2) for line in difference.context))
