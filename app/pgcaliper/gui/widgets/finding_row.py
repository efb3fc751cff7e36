"""A finding as one row of a list."""

from pgcaliper.gui.widgets.controls import Handler, Tile
from pgcaliper.gui.widgets.layout import row
from pgcaliper.gui.widgets.text import SEVERITY_LOOKS, icon, paragraph
from pgcaliper.model.findings import Finding


def finding_row(finding: Finding, pressed: Handler) -> Tile:
    title = paragraph(finding.title)
    return Tile(finding.title, row(icon(*SEVERITY_LOOKS[finding.severity]), (title, 1), margin="tight"), pressed, "row")
