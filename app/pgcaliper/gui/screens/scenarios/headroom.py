"""Today's headroom, with the provisioned limits that it depends on."""

from functools import partial

from PySide6.QtWidgets import QFrame

from pgcaliper.export import headroom
from pgcaliper.gui.advice_edits import change_advice, enter_fact
from pgcaliper.gui.charts.chart_card import ChartCard
from pgcaliper.gui.widgets.controls import button
from pgcaliper.gui.widgets.fact_editor import FactEditor
from pgcaliper.gui.widgets.layout import STRETCH, Item, Slot, card, column, grid, row
from pgcaliper.gui.widgets.text import label, paragraph, selectable
from pgcaliper.gui.workspace import Workspace
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.capacity import Capacity
from pgcaliper.workflows.assessing import advised_by_other_rules

_PROVISIONED = {
    "host.storage.iops_limit": "Provisioned IOPS",
    "host.storage.throughput_limit": "Provisioned throughput a second",
}


class Headroom(QFrame):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._chart, self._words, self._bases = ChartCard(), Slot(), Slot()
        self._shown: object = None
        self._bases.hide()
        self._editors = {
            key: FactEditor(key, partial(enter_fact, workspace), text) for key, text in _PROVISIONED.items()
        }
        note = paragraph("These limits are facts about the real storage, and count in the advice.", "small")
        beside = card(self._words, STRETCH, grid(self._editors.values(), 2), note, gap="tight")
        self.setLayout(column(row((self._chart, 4), (beside, 3)), self._bases))
        for editor in self._editors.values():
            workspace.session.replaced.connect(editor.revert)

    def present(self, assessment: Assessment) -> None:
        for key, editor in self._editors.items():
            editor.show_value(
                assessment.entered.get(key), None if key in assessment.entered else assessment.facts[key].value
            )
        advice, older = assessment.advice, advised_by_other_rules(assessment)
        today, planned = (advice.capacity, advice.planned_capacity) if advice else (None, None)
        if (state := (today, planned, older)) == self._shown:
            return
        self._shown = state
        self._chart.setVisible(today is not None)
        if today is None:
            self._bases.hide()
            self._words.fill(
                column(label("Headroom is not known yet", "heading"), *self._next_step(older), gap="tight")
            )
            return
        self._chart.draw(headroom.headroom_chart(today, planned))
        self._words.fill(column(*self._summary(today, planned), gap="tight"))
        rows = headroom.headroom_table(today, planned).rows
        lines = [row((selectable(name, "strong"), 1), (selectable(basis), 5)) for name, *_, basis in rows]
        self._bases.fill(card(*lines, gap="tight"))

    def _summary(self, today: Capacity, planned: Capacity | None) -> list[Item]:
        unknown = [f"{each.resource.label} is unknown. {each.basis}" for each in today.limits if each.unknown]
        return [
            selectable(f"Headroom: {headroom.headroom(today)}", "heading"),
            *([selectable(today.first.basis, "muted")] if today.first else []),
            selectable(f"After the plan: {headroom.headroom(planned or today)}"),
            *(selectable(text, "small") for text in unknown),
            button("Basis of each figure", lambda: self._bases.setVisible(self._bases.isHidden()), "link"),
        ]

    def _next_step(self, older: bool) -> list[Item]:
        workspace = self._workspace
        if older:
            again = button("Advise again", lambda: change_advice(workspace, lambda assessment: assessment), "link")
            return [paragraph("Another version of the rules gave this advice, with no headroom.", "muted"), again]
        return [
            paragraph(headroom.NOT_OBSERVED, "muted"),
            button("Go to Observe", partial(workspace.go, "observe"), "link"),
        ]
