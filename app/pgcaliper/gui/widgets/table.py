"""A read-only table of text."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QKeyEvent, QKeySequence, QResizeEvent
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from pgcaliper.gui.theme import SIZES
from pgcaliper.gui.widgets.clipboard import copy_rows, copy_text, show_menu
from pgcaliper.gui.widgets.text import tooltip

Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()


class _Rows(QAbstractTableModel):
    def __init__(self, headings: Sequence[str]) -> None:
        super().__init__()
        self.headings = headings
        self.rows: Sequence[Sequence[str]] = ()

    def rowCount(self, _parent: Index = _ROOT) -> int:  # noqa: N802
        return len(self.rows)

    def columnCount(self, _parent: Index = _ROOT) -> int:  # noqa: N802
        return len(self.headings)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role == Qt.ItemDataRole.DisplayRole:
            return " ".join(self.rows[index.row()][index.column()].split())
        return tooltip(self.rows[index.row()][index.column()]) if role == Qt.ItemDataRole.ToolTipRole else None

    def headerData(self, section: int, _side: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:  # noqa: N802
        return self.headings[section] if role == Qt.ItemDataRole.DisplayRole and section < len(self.headings) else None


class TableView(QTableView):
    row_chosen = Signal(int)

    def __init__(self, columns: dict[str, int]) -> None:
        """Each heading with its width; 0 takes the room that is left."""
        super().__init__()
        self._rows = _Rows(list(columns))
        self.setModel(self._rows)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(2 * SIZES["text_body"])
        header = self.horizontalHeader()
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        header.setHighlightSections(False)
        for index, width in enumerate(columns.values()):
            header.setSectionResizeMode(
                index, QHeaderView.ResizeMode.Fixed if width else QHeaderView.ResizeMode.Stretch
            )
            header.resizeSection(index, width)
        self.selectionModel().currentRowChanged.connect(lambda current, _earlier: self.row_chosen.emit(current.row()))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy) and self.currentIndex().isValid():
            copy_rows([self._rows.rows[self.currentIndex().row()]])
        else:
            super().keyPressEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        actions = {}
        if (index := self.indexAt(event.pos())).isValid():
            cells = self._rows.rows[index.row()]
            actions = {"Copy value": partial(copy_text, cells[index.column()]), "Copy row": partial(copy_rows, [cells])}
        actions["Copy table"] = partial(copy_rows, [self._rows.headings, *self._rows.rows])
        show_menu(self, event.globalPos(), actions)

    def show_rows(self, rows: Sequence[Sequence[str]]) -> None:
        self._rows.beginResetModel()
        self._rows.rows = rows
        self._rows.endResetModel()


class FittedTable(TableView):
    """For a few rows: it wraps their text, and is as tall as they are."""

    def __init__(self, columns: dict[str, int]) -> None:
        super().__init__(columns)
        self.setWordWrap(True)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.verticalHeader().setMinimumSectionSize(self.verticalHeader().defaultSectionSize())

    def show_rows(self, rows: Sequence[Sequence[str]]) -> None:
        super().show_rows(rows)
        self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def sizeHintForRow(self, row: int) -> int:  # noqa: N802
        """With room between wrapped text and the rules."""
        return super().sizeHintForRow(row) + SIZES["gap"]

    def _fit(self) -> None:
        self.resizeRowsToContents()
        header = self.horizontalHeader().sizeHint().height()
        self.setFixedHeight(header + self.verticalHeader().length() + SIZES["tight"])
