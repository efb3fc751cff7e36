"""The comparison with an earlier assessment."""

from collections.abc import Iterator, Sequence

from pgcaliper.export import delivery
from pgcaliper.export.document import Block, Bullets, Charts, Column, Conclusion, Heading, Paragraph, Table
from pgcaliper.export.figures import difference_chart
from pgcaliper.export.lab_tables import change_with_interval
from pgcaliper.export.prose import capitalised, day_and_time
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.difference import ChangedFact, Difference


def what_was_delivered(difference: Difference) -> Iterator[Block]:
    """About half a page, which opens the report: the verdict, the lead figures and where the time went."""
    headline, explanation = delivery.headline(difference), delivery.explanation(difference)
    if cure := delivery.cure(difference):
        yield Conclusion(delivery.severity(difference), f"{cure[0]}. {headline}", f"{cure[1]} {explanation}")
    else:
        yield Conclusion(delivery.severity(difference), headline, explanation)
    if periods := delivery.periods_compared(difference):
        yield Paragraph(periods, quiet=True, introduces=True)
    if table := delivery.short_table(difference):
        yield table
    if chart := delivery.time_chart(difference):
        yield Charts((chart,))
    if own := delivery.own_table(difference.own_figures):
        yield Paragraph(delivery.OWN_NOTE, f"{delivery.OWN_TITLE}.", quiet=True, introduces=True)
        yield own


def findings_since(difference: Difference) -> str:
    named = "" if delivery.cure(difference) else delivery.no_longer_true(difference)
    return (
        f"Findings since {day_and_time(difference.before_at)}: {len(difference.resolved)} resolved, "
        f"{len(difference.unchanged)} still open and {len(difference.new)} new. {named}"
    ).rstrip()


def before_and_after(assessment: Assessment) -> Iterator[Block]:
    if difference := assessment.since_baseline:
        yield from what_was_delivered(difference)
        yield Paragraph(findings_since(difference))
        yield from details(assessment)


def details(assessment: Assessment) -> Iterator[Block]:
    """For the appendix: the method, the other figures, and the findings, settings, facts and probes."""
    if not (difference := assessment.since_baseline):
        return
    if difference.periods:
        yield Paragraph(delivery.METHOD, "Method.")
    if table := delivery.rest_of_table(difference):
        yield Heading("Waits and counts", listed=False)
        yield table
    if table := delivery.context_table(difference):
        yield Heading(delivery.CONTEXT_TITLE, listed=False)
        yield table
    states = ("Resolved", difference.resolved), ("New", difference.new), ("Remains", difference.unchanged)
    if rows := tuple((state, each.severity.word, each.title) for state, findings in states for each in findings):
        yield Heading("Findings", listed=False)
        yield Table((Column("State", 13, "name"), Column("Priority", 13), Column("Finding", 74)), rows)
    yield from _changes("Settings that changed", "Setting", difference.settings)
    yield from _changes("Facts that changed", "Fact", difference.facts)
    if folded := [each.label for each in difference.settings if each.incidental]:
        yield Paragraph(f"The server worked out new values for {', '.join(folded)}.", quiet=True)
    if difference.warnings:
        yield Paragraph("", "The conditions were not alike", introduces=True)
        yield Bullets(difference.warnings)
    yield from _probes(difference)


def _probes(difference: Difference) -> Iterator[Block]:
    if difference.comparisons:
        yield Heading("Probes, against the earlier run", listed=False)
        yield Paragraph("Probes are synthetic. They describe the machine, not the application.", introduces=True)
        yield Table(
            (Column("Probe", 36, "name"), Column("Change in speed (95% interval)", 36), Column("Verdict", 28)),
            tuple(
                (each.title or each.name, change_with_interval(each), capitalised(each.outcome))
                for each in difference.comparisons
            ),
        )
        if (chart := difference_chart([difference])).intervals and not difference.delivered:
            yield Charts((chart,))
    if difference.context:
        yield Paragraph("Measured elsewhere, and no prediction for this server.", "Context.", introduces=True)
        yield Bullets(difference.context)


def _changes(heading: str, subject: str, changes: Sequence[ChangedFact]) -> Iterator[Block]:
    if rows := tuple((change.label, change.before, change.after) for change in changes if not change.incidental):
        yield Heading(heading, listed=False)
        yield Table((Column(subject, 36, "name"), Column("Before", 32), Column("After", 32)), rows)
