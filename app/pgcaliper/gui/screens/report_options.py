"""The report's length, its branding and its sections. The last two are remembered."""

from pathlib import Path
from typing import cast

from msgspec.structs import replace
from PySide6.QtCore import Signal
from PySide6.QtGui import QColor, QIcon, QPixmap
from PySide6.QtWidgets import QColorDialog, QFrame

from pgcaliper.export.pdf import read_logo
from pgcaliper.gui.theme import SIZES
from pgcaliper.gui.widgets.controls import Choice, button, check_box, line_edit
from pgcaliper.gui.widgets.dialogs import choose_file
from pgcaliper.gui.widgets.layout import STRETCH, column, field, grid, panel, row, rule
from pgcaliper.gui.widgets.text import label, paragraph
from pgcaliper.gui.workspace import Workspace
from pgcaliper.model.report import Branding, Paper, ReportOptions, Section


class ReportOptionsForm(QFrame):
    edited = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._session = workspace.session
        remembered = self._session.preferences.report
        branding = remembered.branding
        self._logo, self._accent = branding.logo, branding.accent
        self.client, self.server = line_edit(), line_edit()
        self._author, self._firm = line_edit(text=branding.author), line_edit(text=branding.firm)
        self._confidentiality = line_edit(text=branding.confidentiality)
        self._paper = Choice({"a4": "A4", "letter": "Letter"}, self._remember)
        self._paper.value = remembered.paper
        lengths = {"brief": "Brief: a cover and up to four pages", "full": "Full report, with appendices"}
        self._length = Choice(lengths, self._remember)
        self._logo_button, self._accent_button = button("", self._change_logo), button("Accent…", self._choose_accent)
        self._redact = check_box("Redact names and addresses", clicked=lambda _: self._remember())
        self._sections = {
            section: check_box(section.heading, section in remembered.sections, lambda _: self._remember())
            for section in Section
        }
        appendices = grid([box for section, box in self._sections.items() if section.is_appendix], 2, "tight")
        self._appendices = panel(column(label("Appendices", "caption"), appendices))
        for editor in self._author, self._firm, self._confidentiality:
            editor.textEdited.connect(self._remember)
        self.setLayout(
            column(
                field("Length", self._length),
                row((field("Client", self.client), 1), (field("Server", self.server), 1)),
                grid([field("Author", self._author), field("Firm", self._firm)], 2),
                row((field("Confidentiality line", self._confidentiality), 2), (field("Paper", self._paper), 1)),
                row(self._logo_button, self._accent_button, STRETCH),
                rule(),
                column(self._redact, paragraph("Hosts, databases and roles become pseudonyms.", "small"), gap=""),
                rule(),
                label("Sections", "caption"),
                grid([box for section, box in self._sections.items() if not section.is_appendix], 2, "tight"),
                self._appendices,
                STRETCH,
            )
        )
        self._show_choices()

    def options(self) -> ReportOptions:
        return ReportOptions(
            paper=cast(Paper, self._paper.value),
            sections=frozenset(section for section, box in self._sections.items() if box.isChecked()),
            redact=self._redact.isChecked(),
            brief=self._length.value == "brief",
            branding=Branding(
                logo=self._logo,
                accent=self._accent,
                author=self._author.text().strip(),
                firm=self._firm.text().strip(),
                confidentiality=self._confidentiality.text().strip(),
            ),
        )

    def _remember(self) -> None:
        remembered = replace(self.options(), redact=False, brief=False)
        self._session.remember(replace(self._session.preferences, report=remembered))
        self._show_choices()
        self.edited.emit()

    def _show_choices(self) -> None:
        self._appendices.setVisible(self._length.value == "full")
        swatch = QPixmap(SIZES["padding"], SIZES["padding"])
        swatch.fill(QColor(self._accent))
        self._accent_button.setIcon(QIcon(swatch))
        self._logo_button.setText("Remove the logo" if self._logo else "Logo…")

    def _change_logo(self) -> None:
        def use(logo: bytes) -> None:
            self._logo = logo
            self._remember()

        def read(path: Path) -> None:
            self._session.errands.start("Reading the logo", lambda _task: read_logo(path), use)

        if self._logo:
            use(b"")
        else:
            choose_file(self, "Choose a logo", "Images (*.png *.jpg *.jpeg *.svg)", read)

    def _choose_accent(self) -> None:
        if (colour := QColorDialog.getColor(QColor(self._accent), self)).isValid():
            self._accent = colour.name()
            self._remember()
