"""Headroom, and the scenarios."""

from collections.abc import Iterator

from pgcaliper.export import headroom
from pgcaliper.export.document import Block, Charts, Heading, Paragraph, details
from pgcaliper.export.trends import trend_chart, trend_summary, trend_table
from pgcaliper.model.assessment import Assessment


def headroom_and_scenarios(assessment: Assessment) -> Iterator[Block]:
    advice = assessment.advice
    if advice and (today := advice.capacity):
        planned = advice.planned_capacity
        yield Paragraph(
            f"{headroom.today_and_planned(today, planned)} Each figure is an estimate of the traffic, as a multiple of "
            "the observed peak, at which a resource runs out if the mix of work stays the same.",
            "Headroom:",
            introduces=True,
        )
        if (table := headroom.headroom_table(today, planned, for_client=True)).rows:
            yield table
        if unseen := headroom.not_seen(today):
            yield Paragraph(unseen)
    if trends := assessment.trends:
        yield Heading("Trends")
        yield Paragraph(
            f"{trend_summary(assessment)} This extends a straight line, and ignores seasons.", introduces=True
        )
        yield trend_table(trends)
        yield Charts(tuple(map(trend_chart, trends)))
    if results := assessment.scenario_results:
        yield Heading("Scenarios")
        yield Paragraph(headroom.SUPPOSITION, introduces=True)
        yield headroom.scenario_table(results)
    for result in results:
        yield Heading(result.scenario.title, note="Supposed", listed=False)
        yield details(
            ("Supposes", f"{headroom.supposed(result.scenario)}."),
            ("Today's settings", headroom.verdict_text(result.as_configured)),
            ("With its plan", headroom.verdict_text(result.with_plan)),
            ("Its plan", f"{'; '.join(headroom.plan_changes(result.plan)) or 'No change'}."),
            ("Warnings", " ".join(result.plan.warnings)),
        )
