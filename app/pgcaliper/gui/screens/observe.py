"""Watching the real workload."""

import time
from functools import partial

from PySide6.QtWidgets import QTabBar

from pgcaliper.access.diagnosis import ConnectFailure
from pgcaliper.export.delivery import period_name
from pgcaliper.export.diagnosis_tables import diagnosis_tables, event_text, timeline_events
from pgcaliper.gui.charts.history import History
from pgcaliper.gui.charts.time_axis import clock, zone
from pgcaliper.gui.charts.timeline import Timeline
from pgcaliper.gui.screens.evidence_meter import EvidenceMeter
from pgcaliper.gui.screens.live_forecast import LiveForecast
from pgcaliper.gui.screens.screen import OFFLINE, READS, Action, Screen
from pgcaliper.gui.screens.trend_view import TrendView
from pgcaliper.gui.screens.workload_figures import workload_figures
from pgcaliper.gui.widgets.controls import Choice, button, line_edit
from pgcaliper.gui.widgets.dialogs import Dialog, ask
from pgcaliper.gui.widgets.figure_tiles import FigureRow
from pgcaliper.gui.widgets.layout import STRETCH, Scroller, Slot, column, field, panel, row
from pgcaliper.gui.widgets.notices import banner, empty_state
from pgcaliper.gui.widgets.printed_table import table_card
from pgcaliper.gui.widgets.text import ElidedLabel, Tone, label, paragraph
from pgcaliper.gui.widgets.verdict import VerdictBanner
from pgcaliper.gui.workspace import Workspace
from pgcaliper.measure.observe import Observer
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.charts import ReferenceLine
from pgcaliper.model.errors import Failure, LinkLost
from pgcaliper.model.findings import CheckCode, Severity
from pgcaliper.model.history import SAR
from pgcaliper.model.observation import Marker, Observation, Sample
from pgcaliper.model.panels import HOST_PANELS, OTHER_PANELS, OVERVIEW_PANELS, POOLER_PANELS, Panel
from pgcaliper.model.task import Task
from pgcaliper.model.units import counted, human_duration
from pgcaliper.workflows.assessing import with_observation, with_time_range
from pgcaliper.workflows.evidence import evidence
from pgcaliper.workflows.observing import checked_time_range

_SPANS = {"": "Whole period", "60": "Last minute", "300": "Last 5 minutes", "3600": "Last hour"}
_TABS = {"Overview": OVERVIEW_PANELS, "Pooler": POOLER_PANELS, "More charts": OTHER_PANELS}
_FORECAST, _TABLES, _TRENDS = "Forecast", "Sessions and events", "Trends"
_ALREADY_MARKED = ("restart", "gap", "reset", "failover")
_COLUMNS = 3
_STRIP_HEIGHT = 140


class ObserveScreen(Screen):
    title = "Observe"
    purpose = "Samples the real workload. A few minutes at a peak period give the best advice."

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._watching: Task | None = None
        self._handing_in: Task | None = None
        self._observer: Observer | None = None
        self._markers: list[Marker] = []
        self._events: list[Marker] = []
        self._failure: Failure | None = None
        self.timeline, self._forecast = Timeline(_TABS["Overview"], _COLUMNS, _STRIP_HEIGHT), LiveForecast(workspace)
        self._figures, self._evidence, self._interruption = FigureRow(), EvidenceMeter(), Slot()
        self._verdict, self._tables = VerdictBanner(), Scroller()
        self._trends = TrendView()
        self._loaded: Observation | None = None
        self._overview: tuple[Panel, ...] = OVERVIEW_PANELS
        for widget in self._tables, self._forecast, self._trends, self._interruption:
            widget.hide()
        self._tabs = QTabBar(expanding=False)
        for name in *_TABS, _FORECAST, _TABLES, _TRENDS:
            self._tabs.addTab(name)
        self._tabs.currentChanged.connect(self._show_tab)
        self._choose = button("Choose a time range", lambda: self._select(self._choose.isChecked()))
        self._choose.setCheckable(True)
        self._choose.setToolTip("Drag across a chart to base the advice on that time range.")
        self._busiest = button("Back to the peak period", partial(self._advise_on, None), "link")
        self.timeline.selected.connect(lambda start, end: self._advise_on((start, end)))
        self._status, self._cursor, self._notes = (
            ElidedLabel(role="small"),
            label(role="strong"),
            ElidedLabel(role="small"),
        )
        self._span = Choice(_SPANS, self._follow)
        self._followed = ""
        self._span.setPlaceholderText("Fixed range")
        self._span.setAccessibleName("Time shown")
        self._span.setMinimumContentsLength(12)
        self._span.setToolTip("Drag across a chart to zoom, and double-click to reset. Shift and drag moves in time.")
        self._pause = button("Pause", lambda: self.timeline.pause(self._pause.isChecked()))
        self._pause.setCheckable(True)
        self._pause.setToolTip("Freezes the charts. Sampling continues.")
        self._mark = button("Add marker…", self._ask_for_marker)
        self.timeline.paused_changed.connect(self._show_held)
        self.timeline.pointed.connect(lambda moment: self._cursor.setText(clock(moment) if moment else ""))
        self._chart_tools = panel(row(self._cursor, self._span, self._pause, self._choose, self._mark))
        top = column(row((self._figures, 1), self._evidence), self._verdict, self._interruption)
        charts = row((self.timeline, 1), (self._forecast, 1), (self._tables, 1), (self._trends, 1))
        status = row(self._status, self._busiest, (self._notes, 1))
        self._body = panel(column(top, row((self._tabs, 1), self._chart_tools), (charts, 1), status, gap="tight"))
        self._empty = empty_state(
            "activity",
            "Nothing has been observed",
            "Connect to the server, read its history, or import a recording of it.",
        )
        self._logs = Scroller()
        self.setLayout(column(self._body, self._empty, self._logs))
        self.session.replaced.connect(self._load)
        workspace.observation_wanted.connect(self._start)
        self.session.worker.busy_changed.connect(self.invalidate)
        self.workspace.navigated.connect(lambda _screen: self._hand_in())
        self._load()

    def footer_actions(self) -> list[Action]:
        if not self.session.live_server:
            return (
                [self.leading_to("advise", "Continue to the advice")]
                if self.session.assessment
                else self.without_server()
            )
        onward = Action("Continue to the probes", self._finish)
        if self._watching:
            return [onward]
        if self._shows_history:
            return [Action("Observe live instead…", self._offer_to_observe, not self.session.worker.busy), onward]
        return [Action("Observe more", self._start, not self.session.worker.busy), onward]

    @property
    def _shows_history(self) -> bool:
        assessment = self.session.assessment
        return assessment is not None and assessment.observation is not assessment.own_observation

    def current_contact(self) -> tuple[str, Tone]:
        return OFFLINE if self._shows_history and not self._watching else READS

    def _offer_to_observe(self) -> None:
        detail = "The advice is based on one period, so the new samples take the place of the history."
        ask(self, "Observe the server now?", detail, {"Observe": self._start})

    def refresh(self) -> None:
        assessment = self.session.assessment
        observation = assessment.observation if assessment else None
        if self._shows_history and observation is not self._loaded and not self._observer:
            self._load()
            self.actions_changed.emit()
        if self._fresh and self.session.live_server and not self.session.worker.busy:
            self._start()
        shown = bool(self._watching or observation)
        self._body.setVisible(shown)
        only_logs = assessment is not None and not shown and bool(assessment.facts.logs.messages)
        self._empty.setVisible(not shown and not only_logs)
        self._logs.setVisible(only_logs)
        if assessment and only_logs:
            cards = [table_card(title, table) for title, table in diagnosis_tables(assessment.facts).items()]
            self._logs.fill(column(*cards, STRETCH))
        for live_control in self._pause, self._mark:
            live_control.setVisible(self._watching is not None)
        if assessment:
            self._present(assessment)
        self._show_status()

    def _present(self, assessment: Assessment) -> None:
        gathered, observation = evidence(assessment), assessment.observation
        self._figures.show_figures(workload_figures(assessment), f"Means over\n{period_name(assessment)}")
        self._evidence.present(gathered)
        self._notes.setText(" ".join([gathered.reason, *(observation.notes if observation else ())]))
        if self._forecast.isVisibleTo(self):
            self._forecast.present(assessment)
        cpus = assessment.facts.cpus
        self.timeline.limit = ReferenceLine(cpus, counted(cpus, "CPU")) if cpus else None
        events = timeline_events(assessment.facts)
        self._events = [Marker(each.start, event_text(each)) for each in events if each.kind not in _ALREADY_MARKED]
        self.timeline.markers = [*self._markers, *self._events]
        self._show_diagnosis(assessment)
        pooled = assessment.facts.pooler is not None or assessment.observed_pooler is not None
        self._tabs.setTabVisible(list(_TABS).index("Pooler"), pooled)
        self._tabs.setTabVisible(self._tabs.count() - 1, bool(assessment.trends))
        if self._trends.isVisibleTo(self):
            self._trends.present(assessment)
        time_range = assessment.time_range
        self.timeline.time_range = (time_range.start, time_range.end) if time_range else None
        self._busiest.setVisible(bool(time_range and time_range.chosen))
        self._choose.setEnabled(assessment.observation is not None)
        self.timeline.redraw()

    def _show_diagnosis(self, assessment: Assessment) -> None:
        verdict = next((each for each in assessment.findings if each.code == CheckCode.BOTTLENECK), None)
        if verdict and (assessment.profile or verdict.severity.needs_action):
            self._verdict.present(verdict.severity, verdict.title, verdict.seen or verdict.action, assessment.profile)
        else:
            self._verdict.present(
                Severity.UNKNOWN, "No verdict yet", "The first one needs a few seconds of samples.", None
            )
        if self._tables.isVisibleTo(self):
            cards = [table_card(title, table) for title, table in diagnosis_tables(assessment.facts).items()]
            self._tables.fill(column(*(cards or [paragraph("No active session has been seen.", "muted")]), STRETCH))

    def _show_tab(self, index: int) -> None:
        charts = index < len(_TABS)
        if charts:
            self.timeline.show_panels(list(_TABS.values())[index] if index else self._overview)
        self.timeline.setVisible(charts)
        self._forecast.setVisible(self._tabs.tabText(index) == _FORECAST)
        self._tables.setVisible(self._tabs.tabText(index) == _TABLES)
        self._trends.setVisible(self._tabs.tabText(index) == _TRENDS)
        self._chart_tools.setEnabled(charts)
        self.invalidate()

    def _show_status(self) -> None:
        first, last = self.timeline.history.span or (0, 0)
        state = f"{'Observing' if self._watching else 'Observed'} for {human_duration(self.timeline.history.seconds)}."
        if time_range := self.session.assessment.time_range if self.session.assessment else None:
            pattern = "%a %d %b %H:%M" if last - first > 43_200 else "%H:%M:%S"
            state += f" The advice is based on {time_range.name.replace('the chosen', 'your')}, shaded: "
            state += f"{clock(time_range.start, pattern)} to {clock(time_range.end, pattern)} {zone(time_range.end)}."
        self._status.setText(state)

    def _show_held(self, held: bool) -> None:
        """Zoomed or paused charts show none of the spans on offer."""
        self._pause.setChecked(held)
        self._span.setCurrentIndex(-1 if held else list(_SPANS).index(self._followed))

    def _follow(self) -> None:
        self._followed = self._span.value
        self.timeline.follow(float(self._followed or 0) or None)

    def _select(self, selecting: bool) -> None:
        self._choose.setChecked(selecting)
        self.timeline.selecting = selecting

    def _advise_on(self, times: tuple[float, float] | None) -> None:
        observer = self._observer
        self._select(False)

        def change(latest: Assessment) -> Assessment:
            latest = with_observation(latest, observer.so_far()) if observer else latest
            assert latest.observation
            return with_time_range(latest, times and checked_time_range(latest.observation, *times))

        def failed(error: Exception) -> None:
            self.workspace.explain(error)
            self.invalidate()

        self.session.update_in_background(change, failed)

    def _load(self) -> None:
        observation = self.session.assessment.observation if self.session.assessment else None
        self._show_samples(observation)
        self._fresh, self._observer, self._loaded = observation is None, None, observation

    def _show_samples(self, observation: Observation | None) -> None:
        self._markers = list(observation.markers) if observation else []
        self.timeline.history, self.timeline.markers = History(observation), self._markers
        self._events = []
        overview = HOST_PANELS if observation and observation.source == SAR else OVERVIEW_PANELS
        if overview != self._overview:
            self._overview = overview
            if self._tabs.currentIndex() == 0:
                self.timeline.show_panels(overview)
        self._show_interruption(None)
        self.timeline.pause(False)
        self._select(False)

    def _start(self) -> None:
        live_server, assessment = self.session.live_server, self.session.assessment
        assert live_server
        assert assessment
        if self._shows_history:
            self._show_samples(None)
        self._fresh, self._loaded = False, None
        self._show_interruption(None)
        self._observer = observer = Observer(live_server, assessment.facts, assessment.own_observation)

        def observe(task: Task) -> None:
            self.session.update_from_job(assessment, partial(with_observation, observation=observer.run(task)))

        def ended(_result: None) -> None:
            self._watching = self._observer = None
            self._show_interruption(observer.failure)
            self.actions_changed.emit()

        def failed(error: Exception) -> None:
            self._hand_in()
            self._watching = self._observer = None
            self._show_interruption(None)
            self.workspace.explain(error)

        self._watching = self.workspace.run(
            "Observing", observe, ended, failed=failed, events=self._take, open_ended=True
        )
        self.actions_changed.emit()
        self.invalidate()

    def _take(self, event: object) -> None:
        match event:
            case Sample():
                self.timeline.history.add(event)
                self._show_status()
            case Marker():
                self._markers.append(event)
                self.timeline.markers = [*self._markers, *self._events]
            case Observation():
                self._hand_in()
        if self._observer and self._observer.failure is not self._failure:
            self._show_interruption(self._observer.failure)
        self.timeline.redraw()

    def _show_interruption(self, failure: Failure | None) -> None:
        """The banner takes the verdict's place, so that the charts keep theirs."""
        self._failure = failure
        if failure:
            lost = isinstance(failure, LinkLost | ConnectFailure)
            headline = "The connection to the server was lost" if lost else "The server could not be sampled"
            outcome = "pgcaliper keeps trying." if self._watching else "Observing has ended."
            detail = f"{failure.cause} {outcome} The samples so far are kept."
            self._interruption.fill(banner(Severity.WARNING, headline, detail))
        self._interruption.setVisible(failure is not None)
        self._verdict.setVisible(failure is None)

    def _hand_in(self) -> None:
        """Bring the advice up to the samples so far. On a slow machine, requests merge and do not pile up."""
        observer, assessment = self._observer, self.session.assessment
        if not observer or not assessment:
            return

        def hand_in(task: Task) -> None:
            task.check()
            self.session.update_from_job(assessment, partial(with_observation, observation=observer.so_far()))

        if self._handing_in:
            self._handing_in.cancel()
        self._handing_in = self.session.errands.start("", hand_in)

    def _finish(self) -> None:
        if self._watching:
            self._watching.cancel()
        self.workspace.go("probe")

    def _ask_for_marker(self) -> None:
        moment, text = time.time(), line_edit("such as: the nightly batch starts")

        def add() -> None:
            marker = Marker(moment, text.text().strip() or "Marker")
            if self._observer:
                self._observer.mark(marker)
            self._take(marker)

        Dialog(self, f"Mark {clock(moment)}", field("Note", text), actions={"Add": add}).present()
