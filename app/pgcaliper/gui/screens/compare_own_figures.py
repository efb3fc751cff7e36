"""The client's own figures in a comparison, and the dialog that adds one."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QFrame, QLayout

from pgcaliper.export import delivery
from pgcaliper.gui.widgets.controls import button, line_edit
from pgcaliper.gui.widgets.dialogs import Dialog
from pgcaliper.gui.widgets.layout import card, field, row
from pgcaliper.gui.widgets.text import ElidedLabel, paragraph
from pgcaliper.gui.workspace import Workspace
from pgcaliper.model.difference import OwnFigure
from pgcaliper.workflows.follow_up import parse_own_figure, with_own_figures

_INVITATION = "Add a figure from the client's monitoring, such as p95 latency. It is saved and printed in the report."


def own_figures_card(figures: Sequence[OwnFigure], workspace: Workspace | None) -> QFrame:
    """They can be changed only with the `workspace` whose open assessment holds them."""
    add = [button("Add a figure…", partial(_edit, workspace, None), "link")] if workspace else []
    table = delivery.own_table(figures)
    rows = [_row(*each, workspace) for each in zip(figures, table.rows if table else (), strict=True)]
    note = paragraph(delivery.OWN_NOTE if figures else _INVITATION, "small")
    return card(row((ElidedLabel(delivery.OWN_TITLE, "heading"), 1), *add), *rows, note, gap="tight")


def _row(figure: OwnFigure, cells: Sequence[str], workspace: Workspace | None) -> QLayout:
    name, before, after, change = cells
    buttons = []
    if workspace:
        remove = partial(workspace.session.update, partial(with_own_figures, added=(), removed=figure.label))
        buttons = [button("Edit…", partial(_edit, workspace, figure), "link"), button("Remove", remove, "link")]
    texts = ElidedLabel(name, "strong"), ElidedLabel(f"{before} → {after}"), ElidedLabel(change)
    return row(*((text, 1) for text in texts), *buttons)


def _edit(workspace: Workspace, figure: OwnFigure | None) -> None:
    name = line_edit("p95 latency", figure.label if figure else "")
    before = line_edit("120 ms", delivery.own_value(figure, figure.before) if figure else "")
    after = line_edit("85 ms", delivery.own_value(figure, figure.after) if figure else "")

    def keep() -> None:
        entered = parse_own_figure(name.text(), before.text(), after.text())
        workspace.session.update(partial(with_own_figures, added=[entered], removed=figure.label if figure else ""))

    fields = field("Figure", name), row(field("Before", before), field("After", after))
    Dialog(workspace.window, "The client's own figure", *fields, actions={"Keep": keep}).present()
