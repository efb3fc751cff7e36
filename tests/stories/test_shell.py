"""What surrounds the screens: the Connect form, Undo, light and dark, help, and files."""

import re

from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit

from pgcaliper.assets import manual_folder
from pgcaliper.gui.manual import Manual
from pgcaliper.gui.runbook_export import export_runbook
from pgcaliper.gui.screens.catalogue import SCREENS
from pgcaliper.gui.theme import theme
from pgcaliper.model.findings import Decision
from pgcaliper.store.assessments import save_assessment
from pgcaliper.store.preferences import load_preferences
from pgcaliper.workflows.assessing import with_decision, with_entries, with_pin
from tests.support.assessments import CROWDED, described


def saved(folder):
    save_assessment(described(CROWDED), folder / "a.pgcal")
    return folder / "a.pgcal"


def test_connect_shows_five_fields_with_the_real_defaults_and_focus_in_the_first(open_window, monkeypatch):
    monkeypatch.setenv("PGPORT", "6543")
    monkeypatch.setenv("PGUSER", "dba")
    monkeypatch.delenv("PGDATABASE", raising=False)
    user = open_window()
    user.press("New assessment")

    host, port, database, login, _password = user.visible(QLineEdit)
    assert user.visible(QComboBox) + user.visible(QCheckBox) == []
    assert [each.placeholderText() for each in (port, database, login)] == ["6543", "dba", "dba"]
    assert user.window.focusWidget() is host
    user.sees("Production")


def test_a_new_assessment_starts_from_an_empty_form_and_offers_to_keep_the_open_one(user, tmp_path):
    user.open(saved(tmp_path))
    user.go("Connect")
    host = user.type("Host", "db1")
    user.shortcut("New assessment")
    assert host.text() == ""

    user.press("Keep it open, and add a server")
    user.until(lambda: user.screen.title == "Connect")
    assert [desk.session.assessment is None for desk in user.window.desks] == [False, True]


def test_opening_a_file_can_leave_unsaved_work_in_its_tab(user, untuned, tmp_path):
    user.describe(untuned)
    with user.picking(path := saved(tmp_path)):
        user.shortcut("Open…")
    user.press("Open in a new tab")

    user.until(lambda: [desk.session.path for desk in user.window.desks] == [None, path])
    assert user.window.desks[0].session.unsaved


def test_undo_and_redo_take_back_choices_and_leave_facts(user, tmp_path):
    user.open(saved(tmp_path))
    advised = user.assessment.advice.plan.settings
    user.session.update(lambda each: with_pin(each, "shared_buffers", "3GB"))
    user.session.update(lambda each: with_decision(each, "pooling", Decision("dismiss", "No")))
    user.session.update(lambda each: with_entries(each, {"server.data_size": 301 * 2**30}))

    user.shortcut("Undo decision", menu="&Edit")
    assert user.assessment.advice.plan.pooler
    user.shortcut("Undo pin", menu="&Edit")
    assert user.assessment.advice.plan.settings == advised
    assert user.assessment.entered["server.data_size"] == 301 * 2**30
    user.shortcut("Redo pin", menu="&Edit")
    assert user.assessment.advice.plan.settings["shared_buffers"] == "3GB"

    user.shortcut("Close")
    user.press("Discard")
    user.until(lambda: not user.assessment)
    assert (user.session.history.next_undo, user.session.history.next_redo) == ("", "")


def test_dark_is_remembered(user):
    user.press("Switch between light and dark")
    user.settle()
    assert (theme.scheme, load_preferences().appearance) == ("dark", "dark")
    user.shortcut("Same as the system", menu="&View")
    assert theme.scheme == "light"


def test_f1_opens_the_page_for_the_screen(user):
    user.go("Report")
    user.shortcut("Help for this screen", menu="&Help")
    view = user.window.findChild(Manual).view
    assert view.textCursor().block().text() == "Report"
    assert view.viewport().rect().contains(view.cursorRect().center())
    for entry in SCREENS.values():
        page, _, anchor = entry.manual.partition("#")
        assert re.search(f"^#+ {anchor}", (manual_folder() / page).read_text(encoding="utf-8"), re.I | re.M), entry


def test_links_in_the_manual_take_the_colour_of_the_scheme(user):
    user.shortcut("Help for this screen", menu="&Help")
    view = user.window.findChild(Manual).view
    for scheme in "dark", "light":
        theme.apply(scheme)
        assert f"color:{theme.colour('accent').name()}" in view.toHtml()


def test_dropped_files_are_taken_together(user, tmp_path):
    (tmp_path / "postgresql.conf").write_text("shared_buffers = 3GB\nwork_mem = 8MB\n")
    (tmp_path / "host.toml").write_text('host.memory.total = "48GB"\n')
    data = QMimeData()
    paths = tmp_path / "postgresql.conf", saved(tmp_path), tmp_path / "host.toml"
    data.setUrls([QUrl.fromLocalFile(path) for path in paths])
    keys = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    user.window.dropEvent(QDropEvent(QPointF(9, 9), Qt.DropAction.CopyAction, data, *keys))

    user.until(lambda: all(desk.session.assessment for desk in user.window.desks))
    opened, imported = (desk.session for desk in user.window.desks)
    assert opened.path == tmp_path / "a.pgcal"
    facts = imported.assessment.facts
    assert (facts.setting("shared_buffers"), facts["host.memory.total"].value) == ("3GB", 48 * 2**30)


def test_the_runbook_gets_a_folder_of_its_own(user, tmp_path):
    user.open(saved(tmp_path))
    (documents := tmp_path / "documents").mkdir()
    with user.picking(documents):
        export_runbook(user.window.desk.workspace)
    user.sees("Wrote the runbook")
    (folder,) = documents.iterdir()
    assert (folder / "RUNBOOK.md").is_file()
