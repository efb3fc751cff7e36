"""What every chart's card can do: be enlarged, copied, and saved as PNG or CSV."""

import re
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QBuffer, QPoint, QRect, Qt
from PySide6.QtGui import QContextMenuEvent, QImage, QImageWriter, QPainter
from PySide6.QtWidgets import QApplication, QFrame, QLayout, QPushButton, QWidget
from shiboken6 import isValid

from pgcaliper.export.delimited import Rows, delimited
from pgcaliper.export.prose import day
from pgcaliper.gui.theme import SIZES, glyph, theme
from pgcaliper.gui.widgets.clipboard import show_menu
from pgcaliper.gui.widgets.controls import Handler, button
from pgcaliper.gui.widgets.dialogs import Dialog, choose_destination
from pgcaliper.gui.widgets.layout import row
from pgcaliper.gui.widgets.text import label
from pgcaliper.gui.workspace import Workspace
from pgcaliper.model.findings import Severity
from pgcaliper.workflows.outputs import write_document

_ENLARGED_SHARE = 0.9
"""Of the window."""
_HELP = "Point to read values, drag to zoom, and double-click to reset."


class ChartFrame(QFrame):
    """Its accessible name is the chart's title. A right click opens its menu, as do the `tools` where there is room."""

    picture_note = ""
    """Ends the caption of its picture."""

    def __init__(self, *, card: bool = True) -> None:
        super().__init__()
        self.setObjectName("card" if card else "")
        self._tools: list[QPushButton] = []

    def tools(self) -> QLayout:
        """Makes the buttons for the chart's heading."""
        self._tools = [
            _tool("arrows-out-simple", "Enlarge", self.enlarge),
            _tool("dots-three-bold", "Copy or save", self._show_menu_at_button),
        ]
        return row(*self._tools, gap="")

    def rows(self) -> Rows:
        """The values for CSV. They are read on another thread, so they must not depend on a widget."""
        raise NotImplementedError

    def twin(self) -> QWidget:
        """The same chart again, for a dialog."""
        raise NotImplementedError

    def view_actions(self) -> dict[str, Handler]:
        """For the menu of a chart that zooms."""
        return {}

    def enlarge(self) -> None:
        size = self.window().size() * _ENLARGED_SHARE
        content = (self.twin(), 1), label(_HELP, "small")
        dialog = Dialog(self, self.accessibleName(), *content, actions={}, leave="Close")
        dialog.present(size.width()).resize(size)
        dialog.move(self.window().geometry().center() - dialog.rect().center())

    def showEvent(self, _event: object) -> None:
        if self._tools:
            self._tools[0].setVisible(not self._in_dialog)

    @property
    def _in_dialog(self) -> bool:
        return isinstance(self.window(), Dialog)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self._show_menu(event.globalPos())

    def _show_menu_at_button(self) -> None:
        self._show_menu(self._tools[-1].mapToGlobal(self._tools[-1].rect().bottomLeft()))

    def _show_menu(self, position: QPoint) -> None:
        def while_shown(handler: Handler) -> Handler:
            """A live screen may replace the chart while its menu is open."""
            return lambda: handler() if isValid(self) else None

        actions: dict[str, Handler] = {} if self._in_dialog else {"Enlarge": self.enlarge}
        actions |= self.view_actions() | {
            "Copy as a picture": lambda: QApplication.clipboard().setImage(self._picture()),
            "Save as PNG…": self._save_png,
            "Save as CSV…": self._save_csv,
        }
        show_menu(self, position, {text: while_shown(handler) for text, handler in actions.items()})

    def _picture(self) -> QImage:
        shown = [tool for tool in self._tools if tool.isVisible()]
        for tool in shown:
            tool.hide()
        picture = self.grab().toImage()
        for tool in shown:
            tool.show()
        assessment = _workspace_of(self).session.assessment
        if not assessment:
            return picture
        return self._captioned(picture, f"{assessment.server_name}, {day(assessment.created_at)}{self.picture_note}")

    def _captioned(self, picture: QImage, caption: str) -> QImage:
        """Outside the window, a picture must say which server and day it shows."""
        ratio, line = picture.devicePixelRatio(), self.fontMetrics().height() + SIZES["tight"]
        whole = QImage(picture.width(), picture.height() + round(line * ratio), QImage.Format.Format_RGB32)
        whole.setDevicePixelRatio(ratio)
        whole.fill(theme.colour("surface"))
        with QPainter(whole) as painter:
            painter.drawImage(0, 0, picture)
            painter.setFont(self.font())
            painter.setPen(theme.colour("muted"))
            painter.drawText(QRect(SIZES["gap"], self.height(), self.width(), line), caption)
        return whole

    def _save_png(self) -> None:
        picture = self._picture()
        self._save(".png", lambda: _png(picture))

    def _save_csv(self) -> None:
        rows = self.rows()
        # Without the byte order mark, Excel misreads names that are not ASCII.
        self._save(".csv", lambda: delimited(rows).encode("utf-8-sig"))

    def _save(self, suffix: str, content: Callable[[], bytes]) -> None:
        workspace = _workspace_of(self)

        def write(path: Path) -> None:
            workspace.session.errands.start(
                "Saving the chart",
                lambda _task: write_document(path, content()),
                lambda notes: workspace.notify(Severity.OK, f"Wrote {path}", " ".join(notes)),
            )

        name = "-".join(re.findall(r"\w+", self.accessibleName().lower()))[:60] or "chart"
        choose_destination(self.window(), "Save the chart", Path(name + suffix), write)


def _tool(symbol: str, name: str, pressed: Handler) -> QPushButton:
    tool = button(glyph(symbol), pressed, "chart-tool")
    tool.setAccessibleName(name)
    tool.setToolTip(name)
    tool.setAttribute(Qt.WidgetAttribute.WA_LayoutUsesWidgetRect)
    policy = tool.sizePolicy()
    policy.setRetainSizeWhenHidden(True)
    tool.setSizePolicy(policy)
    return tool


def _png(picture: QImage) -> bytes:
    buffer = QBuffer()
    QImageWriter(buffer, b"png").write(picture)
    return bytes(buffer.data().data())


def _workspace_of(widget: QWidget) -> Workspace:
    """That of the server in view. A chart may be in a dialog, so this starts from the main window."""
    while parent := widget.parentWidget():
        widget = parent
    workspace: Workspace = widget.desk.workspace  # type: ignore[attr-defined]
    return workspace
