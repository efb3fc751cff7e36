"""One of the report's short tables, shown whole in a page that scrolls."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtWidgets import QFrame, QGridLayout

from pgcaliper.export.document import Table
from pgcaliper.gui.theme import SIZES
from pgcaliper.gui.widgets.clipboard import copy_rows, copy_text, show_menu
from pgcaliper.gui.widgets.controls import button
from pgcaliper.gui.widgets.layout import card, row
from pgcaliper.gui.widgets.text import ElidedLabel


def _copy_table(table: Table) -> None:
    copy_rows([[column.title for column in table.columns], *table.rows])


class _Cell(ElidedLabel):
    def __init__(self, text: str, role: str, table: Table) -> None:
        super().__init__(text, role)
        self._copies = {"Copy value": partial(copy_text, text), "Copy table": partial(_copy_table, table)}

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        show_menu(self, event.globalPos(), self._copies)


def printed_table(table: Table) -> QGridLayout:
    cells = QGridLayout()
    cells.setContentsMargins(0, 0, 0, 0)
    cells.setHorizontalSpacing(SIZES["margin"])
    cells.setVerticalSpacing(SIZES["tight"] // 2)
    for across, column in enumerate(table.columns):
        cells.setColumnStretch(across, round(column.width))
        role = "strong" if column.style == "name" else ""
        for down, cell in enumerate(
            [_Cell(column.title, "small", table), *(_Cell(each[across], role, table) for each in table.rows)]
        ):
            if column.style == "number":
                cell.setAlignment(Qt.AlignmentFlag.AlignRight)
                cell.setContentsMargins(0, 0, SIZES["margin"], 0)
            cells.addWidget(cell, down, across)
    return cells


def table_card(title: str, table: Table) -> QFrame:
    heading = row((ElidedLabel(title, "heading"), 1), button("Copy", partial(_copy_table, table), "link"))
    return card(heading, printed_table(table), gap="tight")
