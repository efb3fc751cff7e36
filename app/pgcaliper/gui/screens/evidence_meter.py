"""A bar that fills as the observation gathers enough evidence."""

from PySide6.QtWidgets import QFrame, QProgressBar

from pgcaliper.gui.theme import SIZES
from pgcaliper.gui.widgets.layout import STRETCH, column, row
from pgcaliper.gui.widgets.text import ElidedLabel, label, set_tone, tooltip
from pgcaliper.model.units import MINUTE, human_duration
from pgcaliper.workflows.evidence import Evidence


class EvidenceMeter(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self._state, self._bar = ElidedLabel(role="strong"), QProgressBar(textVisible=False)
        self._bar.setAccessibleName("Evidence")
        box = column(STRETCH, row(label("Evidence", "caption"), (self._state, 1)), self._bar, STRETCH, gap="tight")
        box.setContentsMargins(SIZES["padding"], 0, SIZES["padding"], 0)
        self.setObjectName("card")
        self.setFixedWidth(SIZES["side_width"] - SIZES["margin"])
        self.setLayout(box)

    def present(self, evidence: Evidence) -> None:
        if evidence.enough:
            state = "Enough for this load"
        elif evidence.needed is None:
            state = "Not enough"
        elif (remaining := evidence.needed - evidence.seconds) < MINUTE:
            state = "Under a minute more needed"
        else:
            # The estimate is revised with each sample, and finer steps would jump.
            state = f"About {human_duration(round(remaining / MINUTE) * MINUTE)} more needed"
        self._state.setText(state)
        set_tone(self._state, "ok" if evidence.enough else "")
        self._bar.setValue(round(100 * evidence.share))
        for widget in self, self._state:
            widget.setToolTip(tooltip(evidence.reason))
