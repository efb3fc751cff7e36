"""The probes' results, each as a figure with its explanation."""

from collections.abc import Sequence

from PySide6.QtWidgets import QFrame, QLayout

from pgcaliper.gui.widgets.layout import STRETCH, card, column, grid, row
from pgcaliper.gui.widgets.text import ElidedLabel, label, paragraph, selectable
from pgcaliper.model.probes import ProbeResult, SkippedProbe
from pgcaliper.model.units import counted, human_number, percent
from pgcaliper.model.vocabulary import TERMS

_COLUMNS = 3
_FIGURES = {
    "probe.round_trip": "median latency",
    "probe.connect_time": "per connection",
    "probe.syscall_time": "per system call",
    "probe.commit_time": "per commit",
    "probe.random_read_time": "per random read",
}


def result_cards(results: Sequence[ProbeResult], skipped: Sequence[SkippedProbe]) -> QLayout:
    """The client ramp comes first, under its curve."""
    cards = [_card(result) for result in sorted(results, key=lambda result: not result.curve)]
    notes = [paragraph(f"{each.title} was skipped. {each.reason}", "muted") for each in skipped]
    return column(grid(cards, _COLUMNS), *notes)


def headline_figures(result: ProbeResult) -> list[tuple[str, str]]:
    """Each value with what it measures. They are the values that the result's summary gives."""
    figures = [
        (TERMS[key].show(result.figures[key]), meaning) for key, meaning in _FIGURES.items() if key in result.figures
    ]
    if knee := result.figures.get("probe.knee"):
        return [(counted(round(knee), "client"), "until TPS levels off")]
    if not figures and result.tps and result.clients:
        return [(f"{human_number(result.tps)} TPS", f"with {counted(result.clients, 'client')}")]
    if not figures and (share := result.figures.get("probe.system_cpu_share")) is not None:
        return [(percent(share), "of busy host CPU in the kernel")]
    return figures


def _card(result: ProbeResult) -> QFrame:
    place = "Run on the server" if result.where == "server" else "Run from this computer"
    figures = [
        row(ElidedLabel(value, "figure"), (ElidedLabel(meaning, "muted"), 1))
        for value, meaning in headline_figures(result)
    ]
    conditions = ElidedLabel(place + (", indicative only" if result.indicative else ""), "small")
    summary = selectable(result.summary, "small")
    return card(label(result.title, "strong"), *figures, summary, STRETCH, conditions, gap="", margin="gap")
