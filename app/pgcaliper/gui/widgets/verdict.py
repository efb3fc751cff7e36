"""The verdict on a server, beside a bar that divides its database time."""

from collections.abc import Mapping

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, qGray
from PySide6.QtWidgets import QFrame, QWidget

from pgcaliper.gui.theme import SIZES, glyph, theme
from pgcaliper.gui.widgets.layout import column, row
from pgcaliper.gui.widgets.text import SEVERITY_LOOKS, ElidedLabel, icon, set_tone, tooltip
from pgcaliper.model.activity import UNDIVIDED, WaitClass
from pgcaliper.model.diagnosis import LoadProfile, Share
from pgcaliper.model.findings import Severity

_LIGHT = 135
_FEWEST_ACTIVE = 0.05


class ShareBar(QWidget):
    """Each wait class has the colour that it has in the charts, and its name where that fits."""

    def __init__(self) -> None:
        super().__init__()
        self._shares: Mapping[WaitClass, Share] = {}
        self.setProperty("role", "small")
        self.setAccessibleName("Active sessions by wait class")
        self.setFixedSize(SIZES["side_width"], SIZES["margin"] + SIZES["tight"])

    def show_shares(self, shares: Mapping[WaitClass, Share]) -> None:
        self._shares = shares
        lines = "\n".join(
            f"{self._label(each)}: {share.with_interval}" for each, share in shares.items() if share.value
        )
        self.setToolTip(tooltip(lines))
        self.setAccessibleDescription(lines)
        self.setVisible(bool(shares))
        self.update()

    def _label(self, wait_class: WaitClass) -> str:
        return UNDIVIDED if wait_class is WaitClass.OTHER and WaitClass.CPU not in self._shares else wait_class.label

    def paintEvent(self, _event: QPaintEvent) -> None:
        left = 0.0
        with QPainter(self) as painter:
            for index, each in enumerate(WaitClass):
                share, colour = self._shares[each].value if each in self._shares else 0, theme.series_colour(index)
                part = QRectF(left, 0, share * self.width(), self.height())
                painter.fillRect(part, colour)
                painter.setPen(QColor(Qt.GlobalColor.black if qGray(colour.rgb()) > _LIGHT else Qt.GlobalColor.white))
                texts = f"{self._label(each)} {share:.0%}", self._label(each)
                fitting = (text for text in texts if self.fontMetrics().horizontalAdvance(text) + 4 <= part.width())
                painter.drawText(part, Qt.AlignmentFlag.AlignCenter, next(fitting, ""))
                left = part.right()


class VerdictBanner(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self._symbol, self._headline, self._detail = icon("info-fill"), ElidedLabel(role="strong"), ElidedLabel()
        self._bar, self._headroom = ShareBar(), ElidedLabel(role="strong")
        self._headroom.setAlignment(Qt.AlignmentFlag.AlignRight)
        self._headroom.hide()
        self.setObjectName("banner")
        self.setLayout(
            row(
                self._symbol,
                (column(self._headline, self._detail, gap=""), 1),
                column(self._bar, self._headroom, gap=""),
                margin="gap",
            )
        )

    def present(
        self, severity: Severity, headline: str, detail: str, profile: LoadProfile | None, headroom: str = ""
    ) -> None:
        symbol, tone = SEVERITY_LOOKS[severity]
        self._symbol.setText(glyph(symbol))
        self._headline.setText(headline)
        self._detail.setText(detail)
        # On a nearly idle server, a full bar of CPU would look like saturation.
        at_work = profile is not None and (profile.active_sessions or 0) >= _FEWEST_ACTIVE
        self._bar.show_shares(profile.shares if profile and at_work else {})
        self._headroom.setText(headroom)
        self._headroom.setVisible(bool(headroom))
        set_tone(self._symbol, tone)
        set_tone(self, "accent" if tone == "neutral" else tone)
