"""Shaping, previewing and saving the report."""

from functools import partial
from pathlib import Path

from msgspec.structs import replace
from PySide6.QtCore import Qt, QTimer, QUrl
from PySide6.QtGui import QDesktopServices, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QSizePolicy

from pgcaliper.export.pdf import render_pages
from pgcaliper.export.redaction import redacted
from pgcaliper.gui.documents import save, suggested_path
from pgcaliper.gui.screens.report_options import ReportOptionsForm
from pgcaliper.gui.screens.screen import Action, Screen
from pgcaliper.gui.theme import SIZES
from pgcaliper.gui.widgets.controls import Choice
from pgcaliper.gui.widgets.dialogs import choose_destination
from pgcaliper.gui.widgets.layout import STRETCH, Scroller, card, column, grid, panel, row
from pgcaliper.gui.widgets.notices import empty_state
from pgcaliper.gui.widgets.text import label
from pgcaliper.gui.workspace import Workspace
from pgcaliper.model.findings import Severity
from pgcaliper.model.task import Task
from pgcaliper.workflows.files import write_report
from pgcaliper.workflows.outputs import same_file, write_assessment

_ZOOMS = {"Two pages across": (2, 90), "Page width": (1, 150), "Four pages across": (4, 60)}
"""The pages in a row, and their pixels to an inch."""
_PREVIEW_DELAY_MS = 300


class Sheet(QFrame):
    """One page, as wide as its place."""

    def __init__(self, image: QImage) -> None:
        super().__init__()
        self._image = image
        self._scaled = QImage()
        self.setObjectName("sheet")
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)

    def heightForWidth(self, width: int) -> int:
        return width * self._image.height() // self._image.width()

    def paintEvent(self, _event: QPaintEvent) -> None:
        size = self.contentsRect().size() * self.devicePixelRatio()
        if self._scaled.size() != size:
            self._scaled = self._image.scaled(size, mode=Qt.TransformationMode.SmoothTransformation)
        with QPainter(self) as painter:
            painter.drawImage(self.contentsRect(), self._scaled)


class ReportScreen(Screen):
    title = "Report"
    purpose = "Preview and save the brief, or the full report. Your branding is remembered."

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._form = ReportOptionsForm(workspace)
        self._form.client.textEdited.connect(lambda name: self.session.update(partial(replace, client=name)))
        self._form.server.textEdited.connect(lambda name: self.session.update(partial(replace, name=name)))
        self._form.edited.connect(self.invalidate)
        self._form.edited.connect(self.actions_changed)
        self._preview = Scroller(empty_state("file-text", "Preparing the preview", ""))
        self._rendering: Task | None = None
        self._timer = QTimer(self, singleShot=True, interval=_PREVIEW_DELAY_MS)
        self._timer.timeout.connect(self._render)
        self._zoom = Choice({name: name for name in _ZOOMS}, self._render)
        self._zoom.setAccessibleName("Zoom")
        self._zoom.setMinimumContentsLength(14)
        preview = column(row(STRETCH, label("Zoom", "caption"), self._zoom), self._preview, gap="tight")
        options = card(Scroller(self._form))
        options.setMinimumWidth(SIZES["side_width"])
        self.setFocusProxy(self._form.client)
        self._body = panel(row((options, 1), (preview, 3)))
        self._empty = empty_state(
            "file-text", "There is nothing to report yet", "Assess a server, or open an assessment."
        )
        self.setLayout(column(self._body, self._empty))
        self.session.replaced.connect(lambda: self._preview.fill(empty_state("file-text", "Preparing the preview", "")))

    def footer_actions(self) -> list[Action]:
        if not self.session.assessment:
            return self.without_server()
        return [
            Action("Save the assessment", partial(save, self.workspace, self._say_saved), self.session.unsaved),
            Action("Save a redacted assessment…", partial(self._choose, ".pgcal")),
            Action("Save as Markdown…", partial(self._choose, ".md")),
            Action("Save the PDF…", partial(self._choose, ".pdf")),
        ]

    def _say_saved(self) -> None:
        self.workspace.notify(Severity.OK, f"Saved the assessment as {self.session.path}")

    def refresh(self) -> None:
        assessment = self.session.assessment
        self._body.setVisible(assessment is not None)
        self._empty.setVisible(assessment is None)
        if assessment:
            self._form.server.setPlaceholderText(assessment.default_name)
            for editor, text in (self._form.client, assessment.client), (self._form.server, assessment.name):
                if editor.text() != text:
                    editor.setText(text)
            self._timer.start()

    def _render(self) -> None:
        if not self.session.assessment:
            return
        assessment, options = self.session.current(), self._form.options()
        across, ppi = _ZOOMS[self._zoom.value]

        def pages(task: Task) -> list[QImage]:
            task.check()
            images = []
            for page in render_pages(assessment, options, ppi):
                images.append(QImage.fromData(page))
                # Decoding holds the interpreter's lock, which the window needs in between.
                task.sleep(0.015)
            return images

        def show(images: list[QImage]) -> None:
            self._preview.fill(column(grid(map(Sheet, images), across, "padding"), STRETCH))

        if self._rendering:
            self._rendering.cancel()
        self._rendering = self.session.errands.start("Preparing the preview", pages, show)

    def _choose(self, suffix: str) -> None:
        anonymous = suffix == ".pgcal" or self._form.options().redact
        choose_destination(self, "Save", suggested_path(self.workspace, suffix, anonymous=anonymous), self._write)

    def _write(self, path: Path) -> None:
        assessment, options = self.session.current(), self._form.options()
        if self.session.path and same_file(path, self.session.path):
            self.workspace.notify(Severity.WARNING, "That is the assessment's own file.", "Give the copy another name.")
            return

        def write(_task: Task) -> tuple[str, ...]:
            if path.suffix.lower() != ".pgcal":
                return write_report(assessment, path, options)
            return write_assessment(redacted(assessment), path)

        def written(warnings: tuple[str, ...]) -> None:
            show = partial(QDesktopServices.openUrl, QUrl.fromLocalFile(path.absolute()))
            actions = {"Open": show} if path.suffix.lower() == ".pdf" else {}
            self.workspace.notify(
                Severity.WARNING if warnings else Severity.OK, f"Wrote {path}", " ".join(warnings), actions
            )

        self.session.errands.start(f"Writing {path.name}", write, written)
