"""The consultant's word on a finding, and findings of their own."""

import secrets
from collections.abc import Callable

from msgspec.structs import replace

from pgcaliper.advise.pins import overridable, parse_pin
from pgcaliper.gui.advice_edits import change_advice
from pgcaliper.gui.theme import SIZES
from pgcaliper.gui.widgets.controls import Choice, line_edit, text_edit
from pgcaliper.gui.widgets.dialogs import Dialog, ask
from pgcaliper.gui.widgets.layout import field, grid, row
from pgcaliper.gui.widgets.text import paragraph
from pgcaliper.gui.workspace import Workspace
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.errors import Failure
from pgcaliper.model.findings import Decision, Finding, Severity
from pgcaliper.workflows.assessing import with_decision


def decide(workspace: Workspace, finding: Finding, decision: Decision | None) -> None:
    change_advice(workspace, lambda assessment: with_decision(assessment, finding.code, decision))


def accept(workspace: Workspace, finding: Finding) -> None:
    decide(workspace, finding, Decision("accept"))


def _earlier(workspace: Workspace, finding: Finding) -> Decision:
    return workspace.session.current().decisions.get(finding.code, Decision("accept"))


def _required(text: str, what: str) -> str:
    if not text.strip():
        raise Failure(f"Give {what}.", "The report prints it.")
    return text.strip()


def dismiss(workspace: Workspace, finding: Finding) -> None:
    reason = line_edit(text=_earlier(workspace, finding).reason)
    Dialog(
        workspace.window,
        f"Dismiss: {finding.title}",
        paragraph(
            "This covers the whole finding. Its changes leave the plan, and the report lists it in an appendix with "
            "your reason."
        ),
        field("Reason", reason),
        actions={
            "Dismiss": lambda: decide(workspace, finding, Decision("dismiss", _required(reason.text(), "a reason")))
        },
    ).present()


def override(workspace: Workspace, finding: Finding) -> None:
    assessment = workspace.session.current()
    earlier = _earlier(workspace, finding)
    assert assessment.advice
    advised = overridable(finding.code, assessment.advice.plan, assessment.facts) | earlier.values
    editors = {name: line_edit(text=value) for name, value in advised.items()}
    reason = line_edit(text=earlier.reason)

    def keep() -> None:
        typed = {name: editor.text().strip() for name, editor in editors.items()}
        values = {
            name: parse_pin(name, text, assessment.facts) for name, text in typed.items() if text != advised[name]
        }
        decide(workspace, finding, Decision("override", _required(reason.text(), "a reason"), earlier.values | values))

    Dialog(
        workspace.window,
        f"Override: {finding.title}",
        paragraph(
            "The plan is worked out again around your values." if editors else "The report prints your view beside it."
        ),
        grid([field(name, editor) for name, editor in editors.items()], 2),
        field("Reason", reason),
        actions={"Override": keep},
    ).present()


def edit_own_finding(workspace: Workspace, finding: Finding | None, then: Callable[[str], object]) -> None:
    finding = finding or Finding(code=f"own-{secrets.token_hex(4)}", severity=Severity.WARNING, title="")
    title, seen, action = line_edit(text=finding.title), text_edit(text=finding.seen), text_edit(text=finding.action)
    severity = Choice({each.value: each.word for each in (Severity.CRITICAL, Severity.WARNING, Severity.INFO)})
    severity.value = finding.severity.value
    for editor in seen, action:
        editor.setFixedHeight(SIZES["chart_height"] // 2)

    def keep() -> None:
        edited = replace(
            finding,
            title=_required(title.text(), "a title"),
            severity=Severity(severity.value),
            seen=seen.toPlainText().strip(),
            action=action.toPlainText().strip(),
        )
        workspace.session.update(
            lambda assessment: replace(assessment, own_findings=(*_others(assessment, finding), edited))
        )
        then(edited.code)

    Dialog(
        workspace.window,
        "Your own finding",
        row((field("Title", title), 3), (field("Severity", severity), 1)),
        field("What was seen", seen),
        field("What to do", action),
        actions={"Keep": keep},
    ).present()


def remove_own_finding(workspace: Workspace, finding: Finding) -> None:
    def remove() -> None:
        workspace.session.update(lambda assessment: replace(assessment, own_findings=_others(assessment, finding)))

    ask(workspace.window, "Remove your finding?", finding.title, {"Remove": remove})


def _others(assessment: Assessment, finding: Finding) -> tuple[Finding, ...]:
    return tuple(each for each in assessment.own_findings if each.code != finding.code)
