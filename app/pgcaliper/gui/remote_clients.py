"""For clients who allow no connection: the script to send them, and the text that they send."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from PySide6.QtCore import QTimer

from pgcaliper.gui import documents
from pgcaliper.gui.theme import SIZES
from pgcaliper.gui.widgets.controls import Choice, line_edit, text_edit
from pgcaliper.gui.widgets.dialogs import Dialog, choose_destination
from pgcaliper.gui.widgets.layout import field
from pgcaliper.gui.widgets.text import paragraph, selectable
from pgcaliper.gui.workspace import Workspace
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.errors import Failure
from pgcaliper.model.facts import Value
from pgcaliper.model.findings import Severity
from pgcaliper.model.task import Task
from pgcaliper.workflows.outputs import OutputNotes, write_document

_LENGTHS = {
    "86400": "A day",
    "604800": "A week",
    "3600": "An hour",
    "900": "15 minutes",
    "": "Do not record: a single snapshot",
}
_TYPING_PAUSE_MS = 300


def offer_collector(workspace: Workspace) -> None:
    length, console = Choice(_LENGTHS), line_edit("optional, such as: host=/var/run/postgresql user=stats")

    def write(seconds: str, conninfo: str, path: Path, _task: Task) -> OutputNotes:
        from pgcaliper.collect.script import Schedule, collector_script

        return write_document(path, collector_script(Schedule.of(int(seconds)) if seconds else None, conninfo).encode())

    def save(seconds: str, conninfo: str, path: Path) -> None:
        advice = "The client runs it on the server's host and sends back one file, which you import."
        workspace.session.errands.start(
            "Saving",
            partial(write, seconds, conninfo, path),
            lambda notes: workspace.notify(Severity.OK, f"Wrote {path}", " ".join((advice, *notes))),
        )

    def choose() -> None:
        chosen = partial(save, length.value, console.text())
        choose_destination(workspace.window, "Save the collector script", Path("pgcaliper-collector.sh"), chosen)

    Dialog(
        workspace.window,
        "A script for the client to run",
        paragraph("It needs only sh and psql, changes nothing, and can run unattended through the peak period."),
        field("Record the workload for", length),
        field("PgBouncer's console", console),
        actions={"Save…": choose},
    ).present()


def paste_text(workspace: Workspace, entered: Mapping[str, Value | None] | None = None) -> None:
    """`entered` holds facts that were typed in already, which stand over the text."""
    editor = text_edit("postgresql.conf, SHOW ALL, a manifest, free, top, lscpu, pgbouncer.ini, SHOW POOLS, or several")
    editor.setProperty("role", "code")
    editor.setMinimumHeight(2 * SIZES["chart_height"])
    found, needed = selectable("Nothing is pasted yet.", "strong"), selectable(role="muted")
    needed.setMinimumHeight(3 * SIZES["margin"])

    def read() -> Assessment:
        from pgcaliper.workflows.assessing import new_assessment, with_entries
        from pgcaliper.workflows.importing import SourceText, with_sources

        described = with_entries(new_assessment(), entered or {})
        return with_sources(described, [SourceText("the pasted text", editor.toPlainText())], Task())

    def preview() -> None:
        from pgcaliper.workflows.importing import recognised

        try:
            assessment = read()
            other = f"Recognised: {'the output of sar' if assessment.history else 'a description'}.", ""
            headline, detail = recognised(assessment) if assessment.snapshot else other
        except Failure as failure:
            headline, detail = failure.cause, failure.next_step
        found.setText(headline)
        needed.setText(detail)

    def use() -> None:
        documents.put_aside(workspace, partial(documents.show_imported, workspace, read()))

    pause = QTimer(editor, singleShot=True, interval=_TYPING_PAUSE_MS)
    pause.timeout.connect(lambda: preview() if workspace.loaded.is_set() else pause.start())
    editor.textChanged.connect(pause.start)
    Dialog(
        workspace.window,
        "Paste settings or command output",
        (field("The text, with or without prompts and e-mail quoting. No secret in it is kept.", editor), 1),
        found,
        needed,
        actions={"Use it": use},
    ).present(SIZES["dialog_width"] + SIZES["side_width"])
