"""Labels. Qt guesses whether text is markup, so every label is made here, and is plain text."""

import html
from functools import partial
from typing import Literal

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QContextMenuEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QLabel, QSizePolicy, QWidget

from pgcaliper.gui.theme import glyph
from pgcaliper.gui.widgets.clipboard import copy_text, show_menu
from pgcaliper.model.findings import Severity

Tone = Literal["", "neutral", "accent", "critical", "warning", "ok", "production"]

SEVERITY_LOOKS: dict[Severity, tuple[str, Tone]] = {
    Severity.CRITICAL: ("warning-octagon-fill", "critical"),
    Severity.WARNING: ("warning-fill", "warning"),
    Severity.INFO: ("info-fill", "accent"),
    Severity.UNKNOWN: ("question-fill", "neutral"),
    Severity.OK: ("check-circle-fill", "ok"),
    Severity.NOT_APPLICABLE: ("minus-circle", "neutral"),
}


def set_tone(widget: QWidget, tone: Tone) -> None:
    if widget.property("tone") != tone:
        widget.setProperty("tone", tone)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


def tooltip(text: str) -> str:
    return f"<p style='white-space: pre-wrap'>{html.escape(text)}</p>" if text else ""


def _dress(widget: QLabel, text: str, role: str, tone: Tone) -> None:
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setText(text)
    widget.setProperty("role", role)
    widget.setProperty("tone", tone)


def label(text: str = "", role: str = "", tone: Tone = "") -> QLabel:
    widget = QLabel()
    _dress(widget, text, role, tone)
    return widget


def paragraph(text: str = "", role: str = "", tone: Tone = "") -> QLabel:
    """Wraps, and never makes its parent wider."""
    widget = label(text, role, tone)
    widget.setWordWrap(True)
    widget.setMinimumWidth(1)
    widget.setAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignTop)
    return widget


def selectable(text: str = "", role: str = "", tone: Tone = "") -> QLabel:
    widget = paragraph(text, role, tone)
    widget.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return widget


def icon(name: str, tone: Tone = "neutral", role: str = "icon") -> QLabel:
    return label(glyph(name), role, tone)


def pill(text: str = "", tone: Tone = "neutral") -> QLabel:
    widget = label(text, "pill", tone)
    widget.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
    return widget


class ElidedLabel(QLabel):
    """One line, cut short when space runs out: at the end of a sentence if it can be. The tooltip has all of it."""

    def __init__(self, text: str = "", role: str = "", tone: Tone = "") -> None:
        super().__init__()
        _dress(self, text, role, tone)

    def setText(self, text: str) -> None:  # noqa: N802
        super().setText(" ".join(text.split("\n")))
        self.setToolTip(tooltip(text))

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        show_menu(self, event.globalPos(), {"Copy": partial(copy_text, self.text())})

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def paintEvent(self, _event: QPaintEvent) -> None:
        metrics, text = self.fontMetrics(), self.text()
        while metrics.horizontalAdvance(text) > self.width() and ". " in text:
            text = text.rpartition(". ")[0] + "."
        shown = metrics.elidedText(text, Qt.TextElideMode.ElideRight, self.width() + 1)
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), shown)
