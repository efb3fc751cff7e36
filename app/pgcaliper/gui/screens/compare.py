"""A baseline against later assessments."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QLayout, QSizePolicy

from pgcaliper.export import delivery
from pgcaliper.export.figures import difference_chart
from pgcaliper.export.overlays import overlay_charts
from pgcaliper.gui.charts.chart_card import ChartCard
from pgcaliper.gui.loading import in_slices
from pgcaliper.gui.screens.compare_own_figures import own_figures_card
from pgcaliper.gui.screens.compare_parts import BEFORE_AND_AFTER, changes, findings, summary
from pgcaliper.gui.screens.screen import Action, Screen
from pgcaliper.gui.widgets import dialogs
from pgcaliper.gui.widgets.controls import Choice
from pgcaliper.gui.widgets.layout import STRETCH, Scroller, Slot, card, column, grid, row
from pgcaliper.gui.widgets.notices import banner, empty_state
from pgcaliper.gui.widgets.printed_table import table_card
from pgcaliper.gui.widgets.text import label, selectable
from pgcaliper.gui.workspace import Workspace
from pgcaliper.measure.compare import compare
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.charts import LineChart
from pgcaliper.model.difference import Difference
from pgcaliper.model.errors import Failure
from pgcaliper.model.findings import Severity
from pgcaliper.model.task import Task
from pgcaliper.workflows.opening import read_assessment

_CHART_HEIGHT = 190
_NO_OVERLAY = "To overlay the two observations, compare this assessment with the baseline's file again."


@dataclass(frozen=True)
class _Pair:
    name: str
    difference: Difference
    overlays: Sequence[LineChart] = ()


def _details(difference: Difference, differences: Sequence[Difference]) -> QLayout:
    """The probes of all the comparisons share one chart, so that several kernel settings can be read side by side."""
    table, chart = delivery.context_table(difference), difference_chart(differences)
    context = [
        selectable(line, "small") for line in dict.fromkeys(line for each in differences for line in each.context)
    ]
    published = [(card(label("Published figures, for context", "strong"), *context, STRETCH), 1)] if context else []
    measured = [(ChartCard(chart), 2)] if chart.intervals else []
    changed = changes("Changed settings", difference.settings), changes("Changed facts", difference.facts)
    caution = "The conditions were not the same", "\n".join(difference.warnings)
    return column(
        row(*measured, *published),
        *([table_card(delivery.CONTEXT_TITLE, table)] if table else []),
        grid(changed, 2),
        *([banner(Severity.WARNING, *caution)] if difference.warnings else []),
    )


class CompareScreen(Screen):
    title = "Compare"
    purpose = "Shows the effect of a change, before and after. The oldest assessment is the baseline."

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._own: Difference | None = None
        self._pairs: Sequence[_Pair] = ()
        self._which = Choice({}, self._show_chosen)
        self._which.setAccessibleName("Comparison shown")
        self._summary, self._figures, self._findings, self._details = Slot(), Slot(), Slot(), Slot()
        self._charts: list[ChartCard] = []
        self._chart_row, self._note = row(), selectable(role="small")
        parts = self._which, self._summary, self._chart_row, self._note, self._figures, self._findings, self._details
        self._body = Scroller(column(*parts, STRETCH))
        detail = "Observe a server before and after a change, and save each assessment."
        self._empty = empty_state("scales", "Nothing is being compared", detail)
        self.setLayout(column(self._body, self._empty))
        self.session.replaced.connect(partial(self._show, []))
        self._show([])

    def footer_actions(self) -> list[Action]:
        files = Action("Choose assessments…", partial(self._choose, with_open=False))
        if not (assessment := self.session.assessment):
            return [files]
        against = Action("Compare this one with a baseline…", partial(self._choose, with_open=True))
        if assessment.since_baseline:
            leave_out = Action("Leave it out of the report", partial(self.session.follow, None))
            return [leave_out, files, against, self.leading_to("report", "Continue to the report")]
        return [files, against]

    def refresh(self) -> None:
        assessment, baseline = self.session.assessment, self.session.baseline
        difference = assessment.since_baseline if assessment else None
        if assessment and difference and difference is not self._own:

            def show(overlays: Sequence[LineChart]) -> None:
                if difference is self._own:
                    self._show([_Pair("", difference, overlays)])

            self.session.errands.start(
                "", lambda _task: overlay_charts(baseline, assessment, difference) if baseline else (), show
            )
        elif self._own and not difference:
            self._show([])
        self._own = difference

    def _choose(self, *, with_open: bool) -> None:
        if with_open:
            dialogs.choose_file(self, "Choose the baseline", dialogs.ASSESSMENTS, self._compare_open)
        else:
            dialogs.choose_files(self, "Choose two or more assessments", dialogs.ASSESSMENTS, self._compare_files)

    def _compare_open(self, baseline: Path) -> None:
        def loaded(earlier: Assessment) -> None:
            self.session.follow(earlier)
            self.session.errands.after(
                partial(self.workspace.notify, Severity.OK, "The report now opens with what was delivered.")
            )

        self.session.errands.start("Comparing", lambda _task: read_assessment(baseline), loaded)

    def _compare_files(self, paths: list[Path]) -> None:
        def work(_task: Task) -> list[_Pair]:
            if len(paths) < 2:
                raise Failure("A comparison needs two assessments.", "Select both in the same dialog.")
            loaded = {path: read_assessment(path) for path in paths}
            baseline, *later = sorted(loaded, key=lambda path: loaded[path].created_at)
            before = loaded[baseline]
            differences = {path: compare(before, loaded[path]) for path in later}
            return [
                _Pair(f"{baseline.name} → {path.name}", difference, overlay_charts(before, loaded[path], difference))
                for path, difference in differences.items()
            ]

        self.workspace.run("Comparing", work, self._show)

    def _show(self, pairs: Sequence[_Pair]) -> None:
        self._pairs = pairs
        self._body.setVisible(bool(pairs))
        self._empty.setVisible(not pairs)
        self._which.offer({str(index): f"{pair.name}: {pair.difference.label}" for index, pair in enumerate(pairs)})
        self._which.setVisible(any(pair.name for pair in pairs))
        if pairs:
            self._show_chosen()

    def _show_chosen(self) -> None:
        in_slices(self._fill(self._pairs, self._pairs[int(self._which.value)]), self, lambda: None)

    def _fill(self, pairs: Sequence[_Pair], pair: _Pair) -> Iterator[None]:
        """One part at a time, so that the window does not stall."""
        difference = pair.difference
        steps: list[Callable[[], None]] = [
            lambda: self._summary.fill(summary(difference, waiting=self._awaits_samples(pair))),
            partial(self._show_overlays, pair),
            lambda: self._figures.fill(self._figure_cards(pair)),
            lambda: self._findings.fill(findings(difference)),
            lambda: self._details.fill(_details(difference, [each.difference for each in pairs])),
        ]
        for step in steps:
            if pairs is self._pairs:
                step()
                yield None

    def _figure_cards(self, pair: _Pair) -> QLayout:
        table, own = delivery.delivery_table(pair.difference), pair.difference.own_figures
        cards = [table_card(delivery.TITLE, table)] if table else []
        if own or not pair.name:
            cards.append(own_figures_card(own, None if pair.name else self.workspace))
        return column(*cards)

    def _awaits_samples(self, pair: _Pair) -> bool:
        observing = self.session.worker.busy and not self.session.worker.occupied
        return observing and not pair.name and not (self.session.assessment and self.session.assessment.observation)

    def _show_overlays(self, pair: _Pair) -> None:
        """The cards are kept, so that a follow-up's charts grow in place as it is observed."""
        while len(self._charts) < len(pair.overlays):
            self._charts.append(ChartCard(colours=BEFORE_AND_AFTER))
            self._charts[-1].setFixedHeight(_CHART_HEIGHT)
            self._charts[-1].setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            self._chart_row.addWidget(self._charts[-1], 1)
        for index, chart in enumerate(self._charts):
            chart.setVisible(index < len(pair.overlays))
            if index < len(pair.overlays):
                chart.draw(pair.overlays[index])
        before, after = (
            f"{moment.astimezone():%Y-%m-%d %H:%M %Z}"
            for moment in (pair.difference.before_at, pair.difference.after_at)
        )
        hint = "" if pair.name or self.session.baseline else _NO_OVERLAY
        periods = delivery.periods_compared(pair.difference) or f"Before: {before}. After: {after}."
        self._note.setText(f"{periods} {hint}".strip())
