"""The parts of a comparison: its verdict, its tiles, its findings and its changes."""

from collections.abc import Sequence

from msgspec.structs import replace
from PySide6.QtWidgets import QFrame, QLayout

from pgcaliper.export import delivery
from pgcaliper.gui.widgets.controls import button
from pgcaliper.gui.widgets.layout import STRETCH, Item, add, card, column, grid, panel, row
from pgcaliper.gui.widgets.notices import banner
from pgcaliper.gui.widgets.pictures import BarPicture
from pgcaliper.gui.widgets.text import SEVERITY_LOOKS, ElidedLabel, Tone, icon, label, paragraph, pill, selectable
from pgcaliper.model.difference import ChangedFact, Delivered, Difference
from pgcaliper.model.findings import Finding, Severity
from pgcaliper.model.units import counted

BEFORE_AND_AFTER = (6, 0)
"""Their places in the theme's colours: grey, then blue."""
_MOST_TILES = 4


def summary(difference: Difference, *, waiting: bool) -> QLayout:
    """The verdict, the tiles and where the time went. A follow-up that is `waiting` for samples has none yet."""
    if waiting:
        return column(banner(Severity.INFO, "Observing the workload", "The comparison appears in a few seconds."))
    verdict = banner(delivery.severity(difference), delivery.headline(difference), delivery.explanation(difference))
    parts: list[Item] = [verdict]
    if cure := delivery.cure(difference):
        parts.insert(0, banner(Severity.OK, *cure))
    if figures := _tile_figures(difference):
        parts.append(grid((_tile(each, difference) for each in figures), len(figures)))
    if chart := delivery.time_chart(difference):
        picture = BarPicture()
        parts.append(card(picture, margin="gap"))
        picture.draw(replace(chart, title=f"{chart.title}, in {chart.unit}"))
    return column(*parts)


def _tile_figures(difference: Difference) -> list[Delivered]:
    """TPS, the latency and the hit ratio, and then what a change moved."""
    latency = difference.verdict.figure if difference.verdict else "time"
    lead = [each for key in ("tps", latency, "hit-ratio") if (each := difference.figure(key))]
    others = [each for each in difference.delivered if each.group == "count" or each.key == "pooler-wait"]
    others.sort(key=lambda each: not each.attributed)
    return [*lead, *(each for each in others if each not in lead and delivery.is_shown(each))][:_MOST_TILES]


def _tile(figure: Delivered, difference: Difference) -> QFrame:
    """Only a change that is attributed has a colour."""
    tone: Tone = "neutral" if not figure.attributed else "ok" if delivery.is_better(figure) else "critical"
    return card(
        ElidedLabel(figure.label, "caption"),
        ElidedLabel(f"{figure.show(figure.before)} → {figure.show(figure.after)}", "figure"),
        row(pill(delivery.change(figure), tone), (ElidedLabel(delivery.interval(figure), "small"), 1)),
        ElidedLabel(delivery.outcome(figure, difference), "small"),
        gap="tight",
        margin="gap",
    )


def findings(difference: Difference) -> QLayout:
    cards = [
        _findings("Resolved", difference.resolved, resolved=True),
        _findings("New", difference.new),
        _findings("Still open", difference.unchanged),
    ]
    return grid(cards, len(cards))


def _findings(state: str, found: Sequence[Finding], *, resolved: bool = False) -> QFrame:
    rows = [
        row(
            column(icon(*SEVERITY_LOOKS[Severity.OK if resolved else each.severity]), STRETCH),
            (paragraph(each.title, "resolved" if resolved else ""), 1),
        )
        for each in found
    ]
    heading = label(f"{state}: {len(found) or 'none'}", "strong", "ok" if resolved and found else "")
    return card(heading, *rows, STRETCH, gap="tight", margin="gap")


def changes(heading: str, changed: Sequence[ChangedFact]) -> QFrame:
    def lines(incidental: bool) -> list[Item]:
        return [
            row((selectable(each.label, "strong"), 1), (selectable(f"{each.before}  →  {each.after}"), 1))
            for each in changed
            if each.incidental == incidental
        ]

    def toggle() -> None:
        if not box.count():
            add(box, *lines(True))
        folded.setVisible(folded.isHidden())

    rows, box = lines(False), column(gap="tight")
    if others := sum(each.incidental for each in changed):
        folded = panel(box)
        folded.hide()
        rows += [button(counted(others, "derived or incidental value"), toggle, "link"), folded]
    return card(label(heading if changed else f"{heading}: none", "heading"), *rows, STRETCH, gap="tight")
