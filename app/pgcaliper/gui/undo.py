"""Undo and Redo for decisions, pins, constraints and added logs. What was measured in between stays."""

from typing import NamedTuple

from msgspec.structs import replace

from pgcaliper.model.assessment import Assessment
from pgcaliper.model.facts import Value
from pgcaliper.model.findings import Decision
from pgcaliper.model.logs import Log

_CONSTRAINT = "constraints."


class _Choices(NamedTuple):
    decisions: dict[str, Decision]
    pins: dict[str, str]
    constraints: dict[str, Value]
    logs: tuple[Log, ...]

    @classmethod
    def of(cls, assessment: Assessment) -> "_Choices":
        constraints = {key: value for key, value in assessment.entered.items() if key.startswith(_CONSTRAINT)}
        return cls(assessment.decisions, assessment.pins, constraints, assessment.logs)

    def applied_to(self, assessment: Assessment) -> Assessment:
        from pgcaliper.workflows.assessing import with_current_advice

        facts = {key: value for key, value in assessment.entered.items() if not key.startswith(_CONSTRAINT)}
        return with_current_advice(
            replace(
                assessment, decisions=self.decisions, pins=self.pins, entered=facts | self.constraints, logs=self.logs
            )
        )


class _Edit(NamedTuple):
    before: _Choices
    after: _Choices

    @property
    def name(self) -> str:
        if self.before.logs != self.after.logs:
            return "added logs"
        if self.before.constraints != self.after.constraints:
            return "constraint"
        # A new pin can shorten an override, and a new override can remove a pin.
        pinned = self.after.pins.items() - self.before.pins.items()
        return "pin" if pinned or self.before.decisions == self.after.decisions else "decision"


class UndoHistory:
    def __init__(self) -> None:
        self._done: list[_Edit] = []
        self._undone: list[_Edit] = []

    @property
    def next_undo(self) -> str:
        """The kind of edit that Undo would take back. Empty if there is none."""
        return self._done[-1].name if self._done else ""

    @property
    def next_redo(self) -> str:
        return self._undone[-1].name if self._undone else ""

    def record(self, before: Assessment, after: Assessment) -> None:
        edit = _Edit(_Choices.of(before), _Choices.of(after))
        if edit.before != edit.after:
            self._done.append(edit)
            self._undone.clear()

    def undo(self, assessment: Assessment) -> Assessment:
        restored = self._done[-1].before.applied_to(assessment)
        self._undone.append(self._done.pop())
        return restored

    def redo(self, assessment: Assessment) -> Assessment:
        restored = self._undone[-1].after.applied_to(assessment)
        self._done.append(self._undone.pop())
        return restored

    def clear(self) -> None:
        self._done.clear()
        self._undone.clear()
