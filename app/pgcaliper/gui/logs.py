"""Adding logs to the assessment that is open, whether it came from a connection, a capture or a description."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pgcaliper.gui.theme import SIZES
from pgcaliper.gui.widgets.controls import text_edit
from pgcaliper.gui.widgets.dialogs import Dialog, choose_files
from pgcaliper.gui.widgets.layout import field
from pgcaliper.gui.widgets.text import paragraph
from pgcaliper.gui.workspace import Workspace
from pgcaliper.model.findings import Severity
from pgcaliper.model.task import Task

if TYPE_CHECKING:
    from pgcaliper.collect.ticket.text import SourceText

_KINDS = "All files (*);;Logs (*.log *.log.* *.csv *.json *.gz)"


def offer_to_add_logs(workspace: Workspace) -> None:
    editor = text_edit("Lines from the log of PostgreSQL, PgBouncer or the kernel, or an error from the application")
    editor.setProperty("role", "code")
    editor.setMinimumHeight(SIZES["chart_height"])

    def add_pasted() -> None:
        from pgcaliper.collect.ticket.text import SourceText

        _add(workspace, [SourceText("the pasted text", editor.toPlainText())])

    def choose() -> None:
        choose_files(workspace.window, "Add logs", _KINDS, lambda paths: _add(workspace, paths))

    Dialog(
        workspace.window,
        "Add logs to this assessment",
        paragraph("Only counts, times and sizes are kept: no statement, parameter or name."),
        (field("Log lines", editor), 1),
        actions={"Choose files…": choose, "Add the lines": add_pasted},
    ).present(SIZES["dialog_width"] + SIZES["side_width"])


def _add(workspace: Workspace, sources: Sequence["Path | SourceText"]) -> None:
    session = workspace.session
    assessment = session.current()

    def read(task: Task) -> tuple[bool, list[str]]:
        from pgcaliper.workflows.logs import read_logs, with_logs

        logs, cautions = read_logs(sources, task)
        session.update_from_job(assessment, lambda latest: with_logs(latest, logs))
        return any(log.messages for log in logs), cautions

    def done(result: tuple[bool, list[str]]) -> None:
        known, cautions = result
        headline = "The findings now allow for the logs." if known else "The logs hold none of the known messages."
        workspace.notify(Severity.OK if known else Severity.INFO, headline, " ".join(cautions))

    if session.worker.busy:
        # An observation keeps the main worker for as long as it runs.
        session.errands.start("Reading the logs", read, done)
    else:
        workspace.run("Reading the logs", read, done)
