"""The plan beside the forecast, the budget and the page tables, all following the constraints and pins."""

from functools import partial

from PySide6.QtWidgets import QLayout, QWidget

from pgcaliper.advise.sizing import role_memory
from pgcaliper.export.figures import budget_chart
from pgcaliper.export.summary import summarise
from pgcaliper.gui.charts.chart_card import ChartCard
from pgcaliper.gui.screens.advise.constraints import Constraints, pin
from pgcaliper.gui.screens.advise.tab import Tab
from pgcaliper.gui.theme import SIZES
from pgcaliper.gui.widgets.controls import button, check_box, line_edit
from pgcaliper.gui.widgets.dialogs import Dialog
from pgcaliper.gui.widgets.layout import STRETCH, Scroller, Slot, card, column, divided, field, row
from pgcaliper.gui.widgets.notices import banner
from pgcaliper.gui.widgets.text import Tone, label, paragraph, pill, selectable
from pgcaliper.gui.workspace import Workspace
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.findings import Severity
from pgcaliper.model.plan import Change, Disruption, Pooler

DISRUPTION_TONES: dict[Disruption, Tone] = {
    Disruption.NONE: "ok",
    Disruption.RELOAD: "ok",
    Disruption.RESTART: "warning",
    Disruption.REBOOT: "critical",
}


def disruption_pill(disruption: Disruption) -> QWidget:
    return pill(disruption.word, DISRUPTION_TONES[disruption])


class PlanTab(Tab):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._constraints = Constraints(workspace)
        self._warnings, self._changes = Slot(), Slot()
        self._budget = ChartCard()
        self._budget.setFixedHeight(SIZES["chart_height"] * 7 // 4)
        self._worst = check_box("Show the worst case, with every connection active", clicked=lambda _: self.refresh())
        self._unconfirmed = paragraph("The pooler's saving counts once transaction pooling is confirmed safe.", "small")
        self._other_memory = paragraph(role="small")
        self._shown: object = None
        charts = column(self._budget, self._worst, self._unconfirmed, self._other_memory, STRETCH)
        plan = column(self._warnings, self._changes, STRETCH)
        self.setLayout(column(self._constraints, (row((Scroller(charts), 1), (Scroller(plan), 1)), 1)))

    def present(self, assessment: Assessment) -> None:
        self._constraints.present(assessment)
        if not (advice := assessment.advice):
            return
        self._other_memory.setText(advice.outlook.other_memory if advice.outlook else "")
        self._other_memory.setVisible(bool(self._other_memory.text()))
        self._budget.setVisible(advice.budgets is not None)
        self._worst.setVisible(advice.budgets is not None)
        pooled = advice.plan.pooler is not None and advice.plan.pooler.multiplexes
        self._unconfirmed.setVisible(pooled and not assessment.facts.flag("workload.transaction_pooling_safe"))
        if advice.budgets:
            self._budget.draw(budget_chart(advice.budgets, worst=self._worst.isChecked()))
        if (state := (advice.plan, assessment.pins, advice.budgets is None)) == self._shown:
            return
        self._shown = state
        warnings = [banner(Severity.WARNING, "", warning) for warning in advice.plan.warnings]
        if not advice.budgets:
            warnings.append(
                banner(Severity.UNKNOWN, "", "Nothing is sized until the memory and PostgreSQL's settings are known.")
            )
        self._warnings.fill(column(*warnings))
        self._warnings.setVisible(bool(warnings))
        rows = self._rows(assessment)
        heading = row(
            label("The plan" if rows or not advice.budgets else "The plan changes no setting", "heading"), STRETCH
        )
        self._changes.fill(
            card(heading, paragraph(f"Downtime: {summarise(assessment).downtime}", "muted"), *divided(rows))
        )

    def _rows(self, assessment: Assessment) -> list[QLayout]:
        assert assessment.advice
        plan, rows = assessment.advice.plan, []
        for change in plan.all_changes:
            values = f"{change.current or 'not seen'}  →  {change.proposed}"
            pin_name = {"setting": change.name, "role": role_memory.PIN}.get(change.scope)
            pinnable = (pin_name, change.proposed) if pin_name else None
            rows.append(self._row(change.label, values, change.disruption, change, pinnable))
        if pooler := plan.pooler:
            size = ("default_pool_size", str(pooler.default_pool_size))
            rows.append(self._row("PgBouncer", pooler.outline, Disruption.NONE, pooler, size))
        planned = {*plan.settings, *(["default_pool_size"] if plan.pooler else [])}
        planned |= {role_memory.PIN} if plan.role_changes else set()
        for name, value in assessment.pins.items():
            if name not in planned:
                rows.append(self._row(name, f"stays at {value}", Disruption.NONE, None, (name, value)))
        return rows

    def _row(
        self,
        name: str,
        values: str,
        disruption: Disruption,
        grounds: Change | Pooler | None,
        pinnable: tuple[str, str] | None,
    ) -> QLayout:
        heading = row(label(name, "strong"), (selectable(values, "", "accent"), 1), disruption_pill(disruption))
        if pinnable and pinnable[0] in self.session.current().pins:
            heading.addWidget(button("Unpin", partial(pin, self.workspace, pinnable[0], ""), "link"))
        elif pinnable:
            heading.addWidget(button("Pin…", partial(self._ask_for_pin, *pinnable), "link"))
        if grounds is None:
            return column(heading, selectable("You pinned it.", "small"), gap="")
        effect = grounds.effect.text if grounds.effect else ""
        texts = (effect, ""), (f"{grounds.reason} {grounds.arithmetic}".strip(), "small")
        return column(heading, *(selectable(text, role) for text, role in texts if text), gap="")

    def _ask_for_pin(self, name: str, value: str) -> None:
        editor = line_edit(text=value)
        editor.selectAll()
        Dialog(
            self,
            "Pin the roles' work_mem" if name == "role_work_mem" else f"Pin {name}",
            paragraph("Everything else in the plan is worked out around your value."),
            field("Value", editor),
            actions={"Pin": lambda: pin(self.workspace, name, editor.text().strip())},
        ).present()
