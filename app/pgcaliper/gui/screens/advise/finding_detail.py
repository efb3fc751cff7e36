"""One finding in full: the action and its SQL, then its picture, then the reasoning, folded."""

from functools import partial

from PySide6.QtWidgets import QFrame

from pgcaliper.export.answers import answers
from pgcaliper.export.figures import budget_chart, page_table_chart
from pgcaliper.export.finding_commands import belongs_to, finding_commands
from pgcaliper.export.finding_tables import finding_tables
from pgcaliper.gui.advice_edits import enter_fact
from pgcaliper.gui.charts.chart_card import ChartCard
from pgcaliper.gui.screens.advise.forecast import ForecastControl
from pgcaliper.gui.screens.advise.runbook import step_views
from pgcaliper.gui.theme import SIZES
from pgcaliper.gui.widgets.controls import Handler, button
from pgcaliper.gui.widgets.fact_editor import FactEditor
from pgcaliper.gui.widgets.layout import STRETCH, Item, Slot, card, column, grid, row
from pgcaliper.gui.widgets.pictures import BarPicture
from pgcaliper.gui.widgets.printed_table import printed_table
from pgcaliper.gui.widgets.text import SEVERITY_LOOKS, Tone, label, pill, selectable
from pgcaliper.gui.workspace import Workspace
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.charts import Chart, StackedBars
from pgcaliper.model.findings import CheckCode, Finding, LabVerdict
from pgcaliper.model.vocabulary import term

_LAB_PILLS: dict[LabVerdict, tuple[str, Tone]] = {
    "confirmed": ("Confirmed in the lab", "ok"),
    "contradicted": ("Contradicted in the lab", "critical"),
    "inconclusive": ("Inconclusive in the lab", "neutral"),
    "outdated": ("Lab result outdated", "neutral"),
}


class FindingDetail(QFrame):
    def __init__(
        self, workspace: Workspace, assessment: Assessment, finding: Finding, *, unfolded: bool, toggled: Handler
    ) -> None:
        super().__init__()
        self._assessment, self._finding, self._toggled = assessment, finding, toggled
        self._reasoning, self._fold = Slot(), button("", self._toggle, "link")
        box = column(
            column(row(*_tags(finding), STRETCH, gap="tight"), selectable(finding.title, "heading"), gap="tight"),
            *_section("What to do", finding.action),
            *_section("For a firmer answer", finding.hint),
            *_section("In the plan", *_planned(assessment, finding), role="strong"),
            *_commands(assessment, finding),
            *_section("Confirm first", *(f"•  {item}" for item in finding.checklist)),
            *_questions(workspace, assessment, finding),
            *_picture(workspace, assessment, finding),
            *([] if _folds_evidence(finding) else _evidence(assessment, finding)),
            self._fold,
            self._reasoning,
            STRETCH,
        )
        box.setContentsMargins(0, 0, SIZES["gap"], 0)
        self.setLayout(box)
        self._show_reasoning(unfolded)

    def _toggle(self) -> None:
        self._show_reasoning(self._reasoning.isHidden())
        self._toggled()

    def _show_reasoning(self, unfolded: bool) -> None:
        self._fold.setText("Hide the reasoning" if unfolded else "Show the reasoning")
        if unfolded:
            self._reasoning.fill(column(*_reasoning(self._assessment, self._finding)))
        self._reasoning.setVisible(unfolded)


def _folds_evidence(finding: Finding) -> bool:
    """Otherwise the action refers to what was seen, such as a blocking session, which must then be in view."""
    return finding.code not in (CheckCode.BOTTLENECK, CheckCode.SAFEGUARDS) and not finding.code.startswith("own-")


def _section(caption: str, *texts: str, role: str = "") -> list[Item]:
    paragraphs = [selectable(text, role) for text in texts if text]
    return [column(label(caption, "caption"), *paragraphs, gap="")] if paragraphs else []


def _tags(finding: Finding) -> list[Item]:
    tags: list[Item] = [pill(finding.severity.word, SEVERITY_LOOKS[finding.severity][1])]
    if finding.confidence_reason:
        tags.append(pill(f"{finding.confidence.capitalize()} confidence"))
    if finding.lab_verdict:
        tags.append(pill(*_LAB_PILLS[finding.lab_verdict]))
    return tags


def _planned(assessment: Assessment, finding: Finding) -> list[str]:
    return [
        f"{change.label}: {change.current or 'not seen'} → {change.proposed} ({change.disruption.word})"
        for change in (assessment.advice.plan.all_changes if assessment.advice else ())
        if belongs_to(change, finding.code)
    ]


def _commands(assessment: Assessment, finding: Finding) -> list[Item]:
    parts: list[Item] = []
    for commands in finding_commands(assessment, finding.code):
        caution = [selectable(commands.caution, "", "warning")] if commands.caution else []
        steps = [step for step in commands.steps if step.code or step.text not in finding.action]
        parts.append(column(*caution, *step_views(steps), gap="tight"))
    return parts


def _picture(workspace: Workspace, assessment: Assessment, finding: Finding) -> list[Item]:
    advice = assessment.advice
    if advice and advice.outlook and finding.code == CheckCode.SHARED_BUFFERS:
        forecast = ForecastControl(workspace, large=True)
        forecast.present(assessment.facts, advice.outlook)
        return [card(forecast)]
    if finding.chart:
        return _chart(finding.chart, finding.chart_caption)
    if advice and advice.budgets and finding.code == CheckCode.MEMORY_BUDGET:
        return _chart(budget_chart(advice.budgets))
    if advice and advice.page_tables and finding.code == CheckCode.PAGE_TABLES:
        return _chart(page_table_chart(advice.page_tables))
    chart = next((each.chart for each in answers(assessment) if each.finding.code == finding.code), None)
    if not isinstance(chart, StackedBars):
        return []
    framed = card(bars := BarPicture())
    bars.draw(chart)
    return [framed]


def _chart(chart: Chart, caption: str = "") -> list[Item]:
    view = ChartCard(chart)
    view.setFixedHeight(SIZES["chart_height"] * 7 // 4)
    return [view, selectable(caption, "small")] if caption else [view]


def _evidence(assessment: Assessment, finding: Finding) -> list[Item]:
    tables = finding_tables(assessment, finding.code).items()
    return [
        *_section("What was seen", finding.seen),
        *(column(label(title, "caption"), printed_table(table), gap="tight") for title, table in tables),
    ]


def _reasoning(assessment: Assessment, finding: Finding) -> list[Item]:
    # The forecast above is a control. Here it is a chart, which can be enlarged and exported.
    forecast = finding.chart if finding.code == CheckCode.SHARED_BUFFERS else None
    return [
        *_section("What it means", finding.meaning),
        *(_evidence(assessment, finding) if _folds_evidence(finding) else []),
        *(_chart(forecast, finding.chart_caption) if forecast else []),
        *_section("Calculation", "\n".join(finding.arithmetic), role="code"),
        *_section("Expected effect", finding.effect),
        *_section("Why this confidence", finding.confidence_reason),
        *_section("Sources", *finding.sources, role="small"),
    ]


def _questions(workspace: Workspace, assessment: Assessment, finding: Finding) -> list[Item]:
    editors = []
    for key in finding.asks_for:
        if (found := term(key)) and found.enterable:
            editors.append(editor := FactEditor(key, partial(enter_fact, workspace)))
            editor.show_value(assessment.entered.get(key), assessment.facts[key].value)
    return [grid(editors, 3)] if editors else []
