"""The plan as stages to apply, verify and roll back."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QApplication, QLayout

from pgcaliper.export.runbook import build_runbook
from pgcaliper.export.runbook.by_hand import BY_HAND, steps_by_hand
from pgcaliper.gui.screens.advise.plan import disruption_pill
from pgcaliper.gui.screens.advise.tab import Tab
from pgcaliper.gui.widgets.controls import Choice, button
from pgcaliper.gui.widgets.layout import STRETCH, Item, Scroller, Slot, card, column, row
from pgcaliper.gui.widgets.notices import banner, empty_state
from pgcaliper.gui.widgets.text import label, selectable
from pgcaliper.gui.workspace import Workspace
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.findings import Severity
from pgcaliper.model.runbook import Runbook, Step


def step_views(steps: Sequence[Step]) -> list[Item]:
    """Each step's text, and its code with a button to copy it."""
    parts: list[Item] = []
    for step in steps:
        parts.append(selectable(step.text))
        if step.code:
            copy = button("Copy", partial(QApplication.clipboard().setText, step.code), "link")
            parts.append(row((selectable(step.code.rstrip(), "code"), 1), column(copy, STRETCH)))
    return parts


def _steps(caption: str, steps: Sequence[Step]) -> QLayout:
    return column(*([label(caption, "caption")] if steps else []), *step_views(steps), gap="tight")


class RunbookTab(Tab):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._runbook: Runbook | None = None
        self._by_hand: tuple[Step, ...] = ()
        self._stage = Choice({}, self._show_stage)
        self._stage.setAccessibleName("Stage")
        self._body = Scroller()
        self._warnings = Slot()
        self.setLayout(column(self._warnings, self._stage, (self._body, 1)))

    def present(self, assessment: Assessment) -> None:
        plan = assessment.advice.plan if assessment.advice else None
        runbook = build_runbook(assessment.facts, plan, assessment.identity) if plan else Runbook()
        warnings = [banner(Severity.CRITICAL, "", warning) for warning in plan.warnings] if plan else []
        self._warnings.fill(column(*warnings))
        self._warnings.setVisible(bool(warnings))
        by_hand = steps_by_hand(assessment)
        if (runbook, by_hand) != (self._runbook, self._by_hand):
            self._by_hand = by_hand
            self._runbook, shown, count = runbook, self._stage.value, len(runbook.stages)
            self._stage.offer(
                {str(n): f"Stage {n + 1} of {count}: {stage.title}" for n, stage in enumerate(runbook.stages)}
            )
            self._stage.value = shown
            self._stage.setVisible(count > 0)
            self._show_stage()

    def _show_stage(self) -> None:
        by_hand = [card(_steps(BY_HAND, self._by_hand))] if self._by_hand else []
        if not self._runbook or not self._runbook.stages:
            elsewhere = "Actions outside the plan, and anything that could not be checked, are under Findings."
            empty = partial(empty_state, "list-bullets", "The plan has no steps", elsewhere)
            self._body.fill(column(*by_hand, STRETCH) if by_hand else empty())
            return
        index = int(self._stage.value)
        stage = self._runbook.stages[index]
        self._body.verticalScrollBar().setValue(0)
        steps = card(
            row((selectable(stage.reason), 1), disruption_pill(stage.disruption)),
            selectable("The scripts that these steps name come from “Export the change plan”, below.", "small"),
            _steps("Before you start", () if index else self._runbook.before),
            _steps("Apply", stage.apply),
            _steps("Verify", stage.verify),
            _steps("Roll back", stage.roll_back),
            STRETCH,
            gap="padding",
        )
        self._body.fill(column(*([] if index else by_hand), (steps, 1)))
