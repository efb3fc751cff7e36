"""Says what was read from a text, and asks which reading is right where it has more than one."""

from pgcaliper.gui.theme import SIZES
from pgcaliper.gui.widgets.controls import Choice
from pgcaliper.gui.widgets.dialogs import Dialog
from pgcaliper.gui.widgets.layout import STRETCH, Scroller, column
from pgcaliper.gui.widgets.text import paragraph
from pgcaliper.gui.workspace import Workspace
from pgcaliper.model.facts import Value
from pgcaliper.model.findings import Severity
from pgcaliper.model.vocabulary import term

_UNANSWERED = ""
_MOST_ASKED = 30
_MOST_WITHOUT_SCROLLING = 4
_VALUES_SHOWN = 2


def say_what_was_read(workspace: Workspace) -> None:
    from pgcaliper.workflows.importing import open_readings, recognised

    assessment = workspace.session.current()
    actions = {"Answer…": lambda: ask_about_text(workspace)} if open_readings(assessment) else {}
    incomplete = any(map(assessment.facts.unresolved, assessment.collected.without_default))
    workspace.notify(Severity.WARNING if incomplete else Severity.INFO, *recognised(assessment), actions)


def ask_about_text(workspace: Workspace) -> None:
    """An answer is entered as facts, so it can be changed like any other."""
    from pgcaliper.workflows.assessing import with_entries
    from pgcaliper.workflows.importing import open_readings

    questions = open_readings(workspace.session.current())[:_MOST_ASKED]
    if not questions:
        return
    choices = [
        Choice(
            {_UNANSWERED: "Leave it unknown"} | {name: _described(name, facts) for name, facts in each.readings.items()}
        )
        for each in questions
    ]
    for question, choice in zip(questions, choices, strict=True):
        choice.setAccessibleName(question.cause)

    def answer() -> None:
        entries: dict[str, Value] = {}
        for question, choice in zip(questions, choices, strict=True):
            entries |= question.readings.get(choice.value, {})
        workspace.session.update(lambda assessment: with_entries(assessment, entries))
        say_what_was_read(workspace)

    fields = [column(paragraph(each.cause), choice) for each, choice in zip(questions, choices, strict=True)]
    if len(fields) > _MOST_WITHOUT_SCROLLING:
        scroller = Scroller(column(*fields, STRETCH))
        scroller.setMinimumHeight(2 * SIZES["chart_height"])
        fields = [column(scroller)]
    Dialog(
        workspace.window,
        "The text can be read in more than one way",
        paragraph("Choose what is true of the server now. The plan does not change a value that is unknown.", "muted"),
        *fields,
        actions={"Use these answers": answer},
        leave="Not now",
    ).present(SIZES["dialog_width"] + SIZES["side_width"])


def _described(name: str, facts: dict[str, Value]) -> str:
    """A reading that is named after a column or a server is shown with its first values."""
    values = [f"{found.label} {found.show(value)}" for key, value in facts.items() if (found := term(key))]
    if name[:1].isdigit():
        return name
    return f"{name}: {', '.join(values[:_VALUES_SHOWN])}{'…' if values[_VALUES_SHOWN:] else ''}"
