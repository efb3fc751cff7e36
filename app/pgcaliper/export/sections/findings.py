"""The findings, each with its evidence."""

from collections.abc import Iterator

from msgspec.structs import replace

from pgcaliper.export.document import Block, Charts, Column, Detail, Details, Heading, Paragraph, Steps, Table
from pgcaliper.export.figures import budget_chart, page_table_chart
from pgcaliper.export.finding_tables import finding_tables
from pgcaliper.export.prose import capitalised, sentence
from pgcaliper.export.runbook.by_hand import TITLES, steps_by_finding
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.charts import StackedBars
from pgcaliper.model.findings import CheckCode, Decision, Finding, Severity
from pgcaliper.model.plan import Budget, Budgets, PageTableModel
from pgcaliper.model.units import human_size, listed

_LAB = {
    "confirmed": "Confirmed under synthetic load.",
    "contradicted": "Contradicted under synthetic load.",
    "inconclusive": "Tested under synthetic load, with no clear result.",
    "outdated": "Outdated: the experiment tried other values or other data.",
}


def reported(assessment: Assessment) -> list[Finding]:
    """Those that are written out in full. The rest go to an appendix."""
    return [
        finding
        for finding in assessment.findings
        if not assessment.dismissed(finding)
        and (
            finding.severity.rank <= Severity.INFO.rank
            or finding in assessment.own_findings
            or assessment.overridden(finding)
            # A forecast which says to leave the cache alone is as much an answer as any.
            or finding.chart is not None
        )
    ]


def findings(assessment: Assessment) -> Iterator[Block]:
    written = reported(assessment)
    budgets = assessment.advice.budgets if assessment.advice else None
    page_tables = assessment.advice.page_tables if assessment.advice else None
    caches_files = not assessment.facts.platform.own_storage
    pressing = [finding.code for finding in written if finding.severity.needs_action]
    illustrated = next((code for code in (CheckCode.PAGE_TABLES, CheckCode.HUGE_PAGES) if code in pressing), None)
    by_hand = steps_by_finding(assessment)
    for finding in written:
        own = finding in assessment.own_findings
        yield Heading(finding.title, finding.severity, "The consultant's own finding" if own else finding.topic)
        yield finding_details(finding, assessment.decisions.get(finding.code), own=own)
        if steps := by_hand.get(finding.code):
            yield Steps(TITLES[finding.code], steps)
        if finding.chart:
            yield Charts((finding.chart,), finding.chart_caption)
        for title, table in finding_tables(assessment, finding.code).items():
            yield replace(table, title=title)
        if page_tables and finding.code == illustrated:
            yield _page_tables(page_tables)
        if budgets and finding.code == CheckCode.MEMORY_BUDGET:
            yield from _budget(budgets, caches_files)
    if budgets and all(finding.code != CheckCode.MEMORY_BUDGET for finding in written):
        yield Heading("Where the memory goes")
        yield Paragraph(memory_fit(budgets, caches_files), introduces=True)
        yield from _budget(budgets, caches_files)


def decision_text(decision: Decision) -> str:
    values = listed([f"{name} = {value}" for name, value in decision.values.items()])
    verb = {"accept": "Accepted", "override": "Overridden", "dismiss": "Dismissed"}[decision.kind]
    return f"{verb}{f' with {values}' if values else ''}. {sentence(decision.reason)}".strip()


def finding_details(finding: Finding, decision: Decision | None, *, own: bool) -> Details:
    pressing = finding.severity.needs_action
    confidence = f"{finding.confidence.title()}. {capitalised(sentence(finding.confidence_reason))}".strip()
    parts = (
        Detail("Observed", (finding.seen,)),
        Detail("Why it matters", (finding.meaning,)),
        Detail("What to do", (finding.for_client,), "key" if pressing else "text"),
        Detail("Consultant", (decision_text(decision) if decision else "",), "key"),
        Detail("Confirm first", finding.checklist, "checklist"),
        Detail("Arithmetic", finding.arithmetic if pressing else (), "working"),
        Detail("Expected effect", (finding.effect,)),
        Detail("In the lab", (_LAB[finding.lab_verdict] if finding.lab_verdict else "",)),
        Detail("Confidence", ("" if own and not finding.confidence_reason else confidence,)),
    )
    return Details(tuple(part for part in parts if any(part.lines)))


def _page_tables(model: PageTableModel) -> Charts:
    return Charts(
        (page_table_chart(model),),
        f"With today's buffers, each long-lived connection can come to hold {human_size(model.per_backend_now)} of "
        "page tables. Connections that are short-lived, or touch little data, stay below the lines.",
    )


def memory_fit(budgets: Budgets, caches_files: bool) -> str:
    now, planned = budgets.now, budgets.planned
    text = f"At its expected peak the server needs {human_size(now.needed)} of the {human_size(now.memory)} it may use"
    use = "for the operating system's cache" if caches_files else "spare"
    text += f", which leaves {human_size(now.os_cache)} {use}." if now.fits else "."
    return text if planned == now else f"{text} With the plan it needs {human_size(planned.needed)}."


def memory_chart(budgets: Budgets, caches_files: bool) -> StackedBars:
    chart = budget_chart(budgets)
    if not caches_files:
        chart = replace(chart, parts=(*chart.parts[:-1], "Spare"))
    return replace(chart, bars=chart.bars[:1]) if budgets.now == budgets.planned else chart


def _budget(budgets: Budgets, caches_files: bool) -> Iterator[Block]:
    cases = {"Now": budgets.now, "Planned": budgets.planned}
    worst = {"Now, all busy": budgets.now_worst, "Planned, all busy": budgets.planned_worst}
    if budgets.now == budgets.planned:
        del cases["Planned"], worst["Planned, all busy"]
    cases |= worst
    yield Charts((memory_chart(budgets, caches_files),))
    rows = [
        (part, *(_size(budget.parts[part]) for budget in cases.values()))
        for part in budgets.now.parts
        if any(budget.parts[part] for budget in cases.values())
    ]
    rows.append(("Needed in all", *(human_size(budget.needed) for budget in cases.values())))
    rows.append(("Left over", *map(_left, cases.values())))
    yield Table((Column("Memory for", 28), *(Column(title, 18, "number") for title in cases)), tuple(rows), totals=2)
    yield Paragraph(
        "The expected peak is the case that must fit. “All busy” has every connection working at once, and is given "
        "for information. Page tables that were not measured count for a tenth of memory at most.",
        quiet=True,
    )


def _size(size: int) -> str:
    return human_size(size) if size else "–"


def _left(budget: Budget) -> str:
    return human_size(budget.os_cache) if budget.fits else f"{human_size(budget.needed - budget.memory)} short"
