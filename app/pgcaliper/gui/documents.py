"""Opening, importing, saving and recovering assessments."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QTimer

from pgcaliper.gui.text_questions import ask_about_text, say_what_was_read
from pgcaliper.gui.widgets import dialogs
from pgcaliper.gui.widgets.controls import Handler
from pgcaliper.gui.workspace import Workspace
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.findings import Severity
from pgcaliper.model.task import Task
from pgcaliper.store.autosave import Recovery
from pgcaliper.workflows.opening import read_assessment
from pgcaliper.workflows.outputs import ChangedOnDisk, OpenFile, OutputNotes, with_changes_on_disk

_ARCHIVE_SUFFIXES = (".gz", ".tgz", ".tar", ".xz", ".txz", ".bz2")
_LOADING_POLL_MS = 50


def suggested_path(workspace: Workspace, suffix: str, *, anonymous: bool = False) -> Path:
    """A follow-up goes beside its baseline, under a name of its own even on the same day."""
    assessment, before = workspace.session.current(), workspace.before
    saved = workspace.session.path or (before.session.path if before else None)
    name = "assessment" if anonymous else re.sub(r"[^\w.]+", "-", assessment.server_name).strip("-.")[:60]
    started = assessment.created_at.astimezone()
    after = f"-after-{started:%H%M%S}" if assessment.since_baseline else ""
    return (saved.parent if saved else Path()) / f"{name}-{started:%Y-%m-%d}{after}{suffix}"


def put_aside(workspace: Workspace, then: Handler, in_new_tab: Handler | None = None) -> None:
    """Stop what runs and go on, once the user has had the chance to save, or to keep it open."""
    session = workspace.session

    def once_stopped(action: Handler) -> None:
        session.worker.stop()
        session.worker.after(action)

    if not session.assessment or session.disposable or not (session.unsaved or session.worker.busy):
        once_stopped(then)
        return
    detail = f"The assessment of {session.assessment.server_name} has unsaved changes."
    actions: dict[str, Handler] = {
        "Discard": lambda: once_stopped(then),
        "Save": lambda: once_stopped(lambda: save(workspace, then)),
    }
    if in_new_tab:
        detail += " The other assessment would take its place in this tab."
        actions["Open in a new tab"] = in_new_tab
    dialogs.ask(workspace.window, "Save this assessment first?", detail, actions)


def save(workspace: Workspace, then: Handler = lambda: None) -> None:
    if workspace.session.path:
        _save_to(workspace, workspace.session.path, then)
    else:
        save_as(workspace, then)


def save_as(workspace: Workspace, then: Handler = lambda: None) -> None:
    dialogs.choose_destination(
        workspace.window,
        "Save the assessment",
        workspace.session.path or suggested_path(workspace, ".pgcal"),
        lambda path: _save_to(workspace, path, then),
    )


def _save_to(workspace: Workspace, path: Path, then: Handler, *, force: bool = False) -> None:
    def saved(notes: OutputNotes) -> None:
        if notes:
            workspace.notify(Severity.OK, f"Wrote {path}", " ".join(notes))
        then()

    def failed(error: Exception) -> None:
        if isinstance(error, ChangedOnDisk):
            _settle_change_on_disk(workspace, path, then)
        else:
            # A second failure would replace the message about this one.
            workspace.session.autosave(failed=lambda _error: None)
            workspace.explain(error)

    workspace.session.save(path, saved, failed, force=force)


def _settle_change_on_disk(workspace: Workspace, path: Path, then: Handler) -> None:
    session, opened = workspace.session, workspace.session.opened
    if not opened:
        return

    def keep_both(latest: OpenFile) -> None:
        from pgcaliper.workflows.merging import merged

        # Joined afresh, as observing goes on behind the dialog.
        if both := merged(opened.assessment, session.current(), latest.assessment):
            session.opened = latest
            session.journal.adopt(both.journal)
            session.history.clear()
            session.update(lambda _: both, undoable=False)
        _save_to(workspace, path, then)

    def ask(joined: tuple[Assessment, OpenFile] | None) -> None:
        if session.opened is not opened:
            return
        actions: dict[str, Handler] = {
            "Replace it": lambda: _save_to(workspace, path, then, force=True),
            "Save as…": lambda: save_as(workspace, then),
        }
        detail = "Its changes cannot be merged with yours."
        if joined:
            actions["Keep both"] = lambda: keep_both(joined[1])
            detail = "Its changes and yours can both be kept."
        dialogs.ask(
            workspace.window,
            f"{path.name} has changed on disk",
            f"Another window or a command saved it after you opened it. {detail} Replacing it leaves a backup.",
            actions,
        )

    ours = session.current()
    session.errands.start(f"Reading {path.name}", lambda _task: with_changes_on_disk(ours, opened), ask)


def close(workspace: Workspace) -> None:
    def go_home() -> None:
        workspace.session.begin(None)
        workspace.go("home")
        if len(workspace.servers.all) > 1:
            workspace.servers.remove(workspace)

    put_aside(workspace, go_home)


def choose_and_open(workspace: Workspace) -> None:
    dialogs.choose_files(workspace.window, "Open", dialogs.ASSESSMENTS, partial(open_any, workspace))


def choose_and_import(workspace: Workspace) -> None:
    kinds = "All files (*);;Captures, recordings and sosreports (*.gz *.tar *.tar.* *.tgz *.txz)"
    dialogs.choose_files(workspace.window, "Import", kinds, partial(open_any, workspace))


def choose_and_import_folder(workspace: Workspace) -> None:
    dialogs.choose_folder(workspace.window, "Import a folder", lambda path: import_sources(workspace, [path]))


def open_any(workspace: Workspace, paths: Sequence[Path]) -> None:
    """Each assessment gets a tab. The other files make one assessment, unless they hold several captures."""
    if paths[1:] and not workspace.loaded.is_set():
        # A second tab would import the screens on a second thread, which can deadlock.
        QTimer.singleShot(_LOADING_POLL_MS, workspace, partial(open_any, workspace, paths))
        return
    assessments = [path for path in paths if path.suffix.lower() == ".pgcal"]
    others = [path for path in paths if path not in assessments]
    captures = [path for path in others if path.suffix.lower() in _ARCHIVE_SUFFIXES]
    if captures[1:]:
        from pgcaliper.workflows.logs import is_log_file

        captures = [path for path in captures if not is_log_file(path)]
    groups = [others]
    if captures[1:]:
        groups = [*([path] for path in captures), [path for path in others if path not in captures]]
    screen = "servers" if assessments[1:] else "advise"
    openers = [partial(open_assessment, path=path, screen=screen) for path in assessments]
    importers = [partial(import_sources, paths=group) for group in groups if group]
    for index, start in enumerate((*openers, *importers)):
        start(workspace.servers.add() if index else workspace)


def open_assessment(workspace: Workspace, path: Path, screen: str = "advise") -> None:
    def opened(file: OpenFile) -> None:
        session = workspace.session
        session.begin(file.assessment, path=path, opened=file)
        session.remember(session.preferences.with_recent(path, file.assessment))
        workspace.go(screen)

    put_aside(
        workspace,
        lambda: workspace.run(f"Opening {path.name}", lambda _task: OpenFile.read(path), opened),
        lambda: open_assessment(workspace.servers.add(), path, screen),
    )


def import_sources(workspace: Workspace, paths: Sequence[Path]) -> None:
    def read(task: Task) -> Assessment:
        from pgcaliper.workflows.assessing import new_assessment
        from pgcaliper.workflows.importing import with_sources

        return with_sources(new_assessment(), paths, task)

    put_aside(workspace, lambda: workspace.run(f"Reading {paths[0].name}", read, partial(show_imported, workspace)))


def show_imported(workspace: Workspace, assessment: Assessment) -> None:
    workspace.session.begin(assessment, unsaved=True)
    workspace.go("observe" if assessment.observation else "inspect" if assessment.snapshot else "advise")
    if assessment.snapshot and assessment.snapshot.texts:
        say_what_was_read(workspace)
        ask_about_text(workspace)


def recover(workspace: Workspace, recovery: Recovery, then: Handler) -> None:
    def recovered(assessment: Assessment) -> None:
        session = workspace.session
        session.begin(assessment, path=recovery.original_path, unsaved=True)
        # The old copy goes only once this process has one of its own.
        session.autosave(then)
        workspace.go("advise")
        workspace.notify(Severity.OK, "Your work is back.", "Save it to keep it.")

    put_aside(workspace, lambda: workspace.run("Recovering", lambda _task: read_assessment(recovery.path), recovered))
