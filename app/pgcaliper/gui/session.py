"""What the window is working on: one assessment, its file, and the live server behind it, if any."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace
from PySide6.QtCore import QObject, QTimer, Signal

from pgcaliper.access.journal import Journal
from pgcaliper.gui.jobs import Worker
from pgcaliper.gui.undo import UndoHistory
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.errors import Failure
from pgcaliper.model.task import Task
from pgcaliper.store.autosave import Autosave
from pgcaliper.store.backups import digest_of
from pgcaliper.store.error_log import as_failure
from pgcaliper.store.preferences import Preferences, save_preferences
from pgcaliper.workflows.outputs import OpenFile, OutputNotes, write_assessment

if TYPE_CHECKING:
    from pgcaliper.collect.live_server import LiveServer
    from pgcaliper.measure.demo import Demo

AUTOSAVE_DELAY_MS = 2000

AssessmentUpdate = Callable[[Assessment], Assessment]


class Session(QObject):
    changed = Signal()
    replaced = Signal()
    """Another assessment, or none, took the place of the last."""
    preferences_changed = Signal()

    def __init__(self, preferences: Preferences, parent: QObject) -> None:
        super().__init__(parent)
        self.worker = Worker("main work", self)
        """Everything that the user waits for and can stop. Only this thread uses the live server."""
        self.errands = Worker("errands", self)
        """Files and previews, which go on beside it."""
        self.keyring = Worker("keyring", self)
        """Saved connections. A locked keyring can wait for ever on its prompt, so nothing waits for this thread."""
        self.preferences = preferences
        self.assessment: Assessment | None = None
        self.journal = Journal()
        self.live_server: LiveServer | None = None
        self.path: Path | None = None
        self.opened: OpenFile | None = None
        """The file as it was last read or saved. Recovered work has a path but not this."""
        self.baseline: Assessment | None = None
        """While there is one, what was delivered since then is kept up to date."""
        self.history = UndoHistory()
        self.unsaved = False
        self.disposable = False
        """The demo's work is not worth a question on the way out."""
        self.demo: Demo | None = None
        """Set only while the live server is the demo's own."""
        self._held = ExitStack()
        self._autosave = Autosave()
        self._autosave_failed = False
        self._autosave_timer = QTimer(self, singleShot=True, interval=AUTOSAVE_DELAY_MS)
        self._autosave_timer.timeout.connect(self.autosave)

    def begin(
        self,
        assessment: Assessment | None,
        *,
        path: Path | None = None,
        opened: OpenFile | None = None,
        unsaved: bool = False,
        disposable: bool = False,
        live_server: "LiveServer | None" = None,
        journal: Journal | None = None,
        held: ExitStack | None = None,
        baseline: Assessment | None = None,
    ) -> None:
        """Let go of the last assessment for this one. `held` is closed when this one goes in its turn."""
        self.release()
        self._discard_autosave()
        self.assessment, self.path, self.live_server, self.disposable = assessment, path, live_server, disposable
        self.opened, self.baseline = opened, baseline
        self.history.clear()
        self._held = held or ExitStack()
        self.journal = journal or Journal(assessment.journal if assessment else ())
        self._mark(unsaved=unsaved)
        self.replaced.emit()
        self.changed.emit()

    @property
    def can_reconnect(self) -> bool:
        return self.assessment is not None and self.assessment.was_connected and not self.live_server

    def attach(self, live_server: "LiveServer", held: ExitStack) -> None:
        """Go on with this assessment over a new link."""
        self.live_server, self.journal, self._held = live_server, live_server.journal, held
        self.changed.emit()

    def release(self) -> None:
        """Close the link to the server, and stop the demo."""
        self.demo = None
        if self.live_server:
            held, self.live_server = self._held, None
            self.worker.start("Disconnecting", lambda _task: held.close())

    def update(self, change: AssessmentUpdate, *, undoable: bool = True) -> None:
        """For a quick change, on the GUI thread."""
        if self.assessment:
            self._adopt(self._changed(self.assessment, change), undoable=undoable)

    def update_from_job(self, assessment: Assessment, change: AssessmentUpdate) -> None:
        """For a slow change, from within a job, which returns once the change is in place.

        If the user has edited the assessment meanwhile, the job makes the change again. If it is gone, nothing happens.
        """

        def adopt(before: Assessment, after: Assessment) -> bool:
            if unedited := self.assessment is before:
                self._adopt(after)
            return unedited

        while before := self._latest(assessment):
            if self.errands.on_gui_thread(partial(adopt, before, self._changed(before, change))):
                return

    def update_in_background(
        self, change: AssessmentUpdate, failed: Callable[[Exception], object] | None = None
    ) -> None:
        if assessment := self.assessment:
            self.errands.start("Advising", lambda _task: self.update_from_job(assessment, change), failed=failed)

    def _changed(self, before: Assessment, change: AssessmentUpdate) -> Assessment:
        after, baseline = change(before), self.baseline
        if baseline and after.facts is not before.facts:
            from pgcaliper.workflows.follow_up import with_baseline

            return with_baseline(after, baseline)
        return after

    def undo(self) -> None:
        self.update(self.history.undo, undoable=False)

    def redo(self) -> None:
        self.update(self.history.redo, undoable=False)

    def _adopt(self, assessment: Assessment, *, undoable: bool = True) -> None:
        if undoable and self.assessment:
            self.history.record(self.assessment, assessment)
        self.assessment = assessment
        self._mark(unsaved=True)
        self.changed.emit()

    def follow(self, earlier: Assessment | None) -> None:
        """Make this assessment a follow-up of that one, or of none."""

        def follow_up(later: Assessment) -> Assessment:
            from pgcaliper.workflows.follow_up import following

            return following(earlier, later) if earlier else replace(later, since_baseline=None)

        self.baseline = earlier
        self.update_in_background(follow_up)

    def _latest(self, assessment: Assessment) -> Assessment | None:
        latest = self.assessment
        return latest if latest and latest.created_at == assessment.created_at else None

    def current(self) -> Assessment:
        """The assessment with the journal as it stands, for whatever leaves the window."""
        assert self.assessment
        return replace(self.assessment, journal=self.journal.entries())

    def save(
        self,
        path: Path,
        then: Callable[[OutputNotes], object],
        failed: Callable[[Exception], object],
        *,
        force: bool = False,
    ) -> None:
        """Fails with ChangedOnDisk if another program has written to the file. With `force`, that is backed up."""
        saving, whole = self.assessment, self.current()

        def write(_task: Task) -> OutputNotes:
            # Read and set on this thread, as the next save may be queued already.
            opened = None if force else self.opened
            notes = write_assessment(whole, path, opened=opened, always_back_up=force)
            if self._latest(whole):
                self.opened = OpenFile(path, digest_of(path), whole)
            return notes

        def saved(notes: OutputNotes) -> None:
            self.remember(self.preferences.with_recent(path, whole))
            if self._latest(whole):
                self.path, self.disposable = path, False
                if self.assessment is saving:
                    self.unsaved = False
                    self._discard_autosave()
                self.changed.emit()
            then(notes)

        self.errands.start("Saving", write, saved, failed=failed)

    def remember(self, preferences: Preferences) -> None:
        self.preferences = preferences
        # A read-only home costs the convenience, and is not worth a message each time.
        self.errands.start("", lambda _task: save_preferences(preferences), failed=lambda _error: None)
        self.preferences_changed.emit()

    def autosave(
        self, then: Callable[[], object] = lambda: None, failed: Callable[[Exception], object] | None = None
    ) -> None:
        """`then` is called only if a copy was written."""
        self._autosave_timer.stop()
        if self.assessment and self.unsaved and not self.disposable:
            whole, path = self.current(), self.path
            self.errands.start(
                "",
                lambda _task: self._autosave.write(whole, path),
                lambda _: then(),
                failed=failed or self._warn_of_autosave,
            )

    def retire(self) -> None:
        self._autosave_timer.stop()
        self.errands.abandon_gui_calls()
        self.worker.stop()
        self.release()
        self.worker.retire()
        self.errands.retire()
        self.keyring.retire(patience=0.5)

    def _mark(self, *, unsaved: bool) -> None:
        self.unsaved = unsaved
        if unsaved and not self._autosave_timer.isActive():
            self._autosave_timer.start()

    def _discard_autosave(self) -> None:
        self._autosave_timer.stop()
        self.errands.start("", lambda _task: self._autosave.discard())

    def _warn_of_autosave(self, error: Exception) -> None:
        if not self._autosave_failed:
            self._autosave_failed = True
            cause = as_failure(error, "The copy could not be written").cause
            self.errands.failed.emit(
                Failure(f"Autosave is not working. {cause}", "Save the assessment yourself, somewhere else.")
            )
