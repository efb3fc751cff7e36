"""The third page: the stages in order, each with its commands and its way back."""

import re
from collections.abc import Iterator, Sequence

from pgcaliper.export.attachments import WrittenPlan, is_short, written_plans
from pgcaliper.export.brief.summary import TITLE_LENGTH
from pgcaliper.export.document import (
    AttachedFiles,
    Block,
    Bullets,
    Column,
    CommandPair,
    Heading,
    Paragraph,
    Steps,
    Table,
    paragraphs,
)
from pgcaliper.export.prose import opening
from pgcaliper.export.runbook.by_hand import TITLES, steps_by_finding
from pgcaliper.export.runbook.folder import RUNBOOK
from pgcaliper.export.sections.plan import NEEDS, stage_changes, stage_title
from pgcaliper.export.summary import outside_plan
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.fleet import Fleet
from pgcaliper.model.plan import TRANSACTION_CHECKLIST, Disruption, Plan, Stage
from pgcaliper.model.runbook import RunbookStage, Step
from pgcaliper.model.units import counted, listed

# For each number of cuts: how many stages are printed with their commands, and how many more get a line.
_STAGES_IN_FULL = (6, 4, 3, 2, 1, 0)
_STAGES_LISTED = (12, 12, 12, 10, 8, 6)
_STEPS_BY_HAND_UNTIL = 4
_NOTES_LENGTH = 600
_MOST_WARNINGS = 4
_SETTING_FILES = ("apply.sql", "configure.sh", "parameters.txt", "postgresql.conf.fragment")
_UNDOING_FILES = ("rollback.sql", "unconfigure.sh", "parameters-before.txt")
_READ_THE_RUNBOOK = (
    "Read the runbook before you start. It has every step and its verification, and names the other attached "
    "scripts. Those that change a setting check the server first."
)
_IN_ORDER = "Take the stages in this order, and roll back in reverse."


def plan(subject: Assessment | Fleet, cuts: int) -> Iterator[Block]:
    plans = written_plans(subject)
    if isinstance(subject, Assessment) and subject.advice and subject.advice.plan.all_stages:
        yield from _outside_the_stages(subject)
    if isinstance(subject, Assessment) and cuts < _STEPS_BY_HAND_UNTIL:
        yield from (Steps(TITLES[code], steps) for code, steps in steps_by_finding(subject).items())
    warnings = [warning for each in plans for warning in each.plan.warnings]
    yield from (Paragraph(warning, "Take note.") for warning in warnings[:_MOST_WARNINGS])
    if len(warnings) > _MOST_WARNINGS:
        yield Paragraph(f"The runbook has {counted(len(warnings) - _MOST_WARNINGS, 'more warning')}.", quiet=True)
    stages = [(each, number) for each in plans for number in range(len(each.plan.all_stages))]
    if stages:
        order = _IN_ORDER if any(len(each.plan.all_stages) > 1 for each in plans) else ""
        yield Paragraph(f"Nothing here has been run. {order}".strip(), introduces=True)
        in_full = _STAGES_IN_FULL[cuts]
        printed: dict[object, str] = {}
        for each, number in stages[:in_full]:
            yield from _stage(each, number, printed)
        yield from _listing(stages[in_full:], _STAGES_LISTED[cuts], "The remaining stages" if in_full else "")
        yield AttachedFiles(_READ_THE_RUNBOOK, (RUNBOOK,))
    if isinstance(subject, Assessment) and not cuts and 0 < len(subject.notes.strip()) <= _NOTES_LENGTH:
        yield Heading("The consultant's notes", listed=False)
        yield from paragraphs(subject.notes)


def _outside_the_stages(assessment: Assessment) -> Iterator[Block]:
    if findings := outside_plan(assessment):
        yield Paragraph("These problems need other action, which the summary gives:", introduces=True)
        yield Bullets(tuple(opening(each.title, TITLE_LENGTH) for each in findings[:_MOST_WARNINGS]))
        if rest := len(findings[_MOST_WARNINGS:]):
            yield Paragraph(f"The full report has {counted(rest, 'more finding')} of this kind.", quiet=True)


def _title(written: WrittenPlan, number: int) -> str:
    title = stage_title(written, number)
    # A cluster's stages name their nodes already.
    return f"{written.title}: {title}" if written.title and not written.is_cluster else title


def _stage(written: WrittenPlan, number: int, printed: dict[object, str]) -> Iterator[Block]:
    """`printed` has the title of the stage that first showed each set of changes, and gains this one's."""
    stage, steps, title = written.plan.all_stages[number], written.runbook.stages[number], _title(written, number)
    yield Heading(title, note=NEEDS[stage.disruption], listed=False)
    changes = tuple(stage_changes(written.plan, stage))
    apply, roll_back = _code(stage, steps.apply, _SETTING_FILES), _code(stage, steps.roll_back, _UNDOING_FILES)
    commands = [CommandPair(apply, roll_back)] if apply and roll_back else []
    first = printed.setdefault((changes, apply and apply.code, roll_back and roll_back.code), title)
    if first == title or not changes:
        yield from (*changes, *commands)
    else:
        yield Paragraph(f"The same changes as under “{first.partition(': ')[0]}”.")
    files = tuple(dict.fromkeys(step.file for step in (*steps.apply, *steps.roll_back) if step.file))
    left_out = _left_out(stage, apply) if commands and apply else ""
    if how := f"{left_out} {_how(written.plan, stage, steps, has_commands=bool(commands))}".strip():
        yield AttachedFiles(how, files if stage.pool_order or not commands else ())


def _code(stage: Stage, steps: Sequence[Step], files: Sequence[str]) -> Step | None:
    """The step that changes the settings, if it is short enough to print."""
    if stage.name.endswith("pooler"):
        return None
    kernel = stage.name.endswith(("kernel", "pool"))
    step = next((each for each in steps if each.code and (kernel or each.file.endswith(tuple(files)))), None)
    return step if step and is_short(step.code) else None


def _left_out(stage: Stage, apply: Step) -> str:
    """Such as a setting on the server's command line. A pool of huge pages has a sentence of its own."""
    changes = [each for each in stage.changes if each.scope == "setting" or not stage.pool_order]
    names = [each.name for each in changes if not re.search(_as_a_word(each.name), apply.code)]
    return f"These commands do not change {listed(names)}: take that step from the runbook too." if names else ""


def _as_a_word(name: str) -> str:
    """A kernel setting may be printed as a path."""
    return rf"(?<!\w){'[./]'.join(map(re.escape, name.split('.')))}(?!\w)"


def _how(plan: Plan, stage: Stage, steps: RunbookStage, *, has_commands: bool) -> str:
    """What has to happen besides the commands."""
    if stage.pool_order:
        alone = "Do not run these alone: the" if has_commands else "The"
        return f"{alone} huge pages and the restart must follow the runbook's order, in both directions."
    if plan.pooler and stage.name.endswith("pooler"):
        if plan.pooler.existing:
            return "To roll back, restore the earlier values and reload PgBouncer."
        unconfirmed = any(TRANSACTION_CHECKLIST[0] in step.text for step in steps.apply)
        first = "First confirm that the application keeps no session state; the runbook has the checklist. "
        return f"{first if unconfirmed else ''}To roll back, point the applications at the server's own port again."
    if not has_commands:
        return "The runbook has the steps, and the way back."
    if stage.name.endswith(("kernel", "pool")):
        return "Run these as root. The runbook shows how to make the change survive a reboot."
    return "Restart PostgreSQL afterwards, also after rolling back." if stage.disruption is Disruption.RESTART else ""


def _listing(stages: Sequence[tuple[WrittenPlan, int]], most: int, heading: str) -> Iterator[Block]:
    def row(written: WrittenPlan, number: int) -> tuple[str, ...]:
        stage, pooler = written.plan.all_stages[number], written.plan.pooler
        changes = [f"{each.label} {each.current or 'unknown'} → {each.proposed}" for each in stage.changes]
        changes += [pooler.outline] if pooler and stage.name.endswith("pooler") else []
        return _title(written, number), opening(listed(changes), 240), NEEDS[stage.disruption]

    if not stages:
        return
    if heading:
        yield Heading(heading, listed=False)
    columns = Column("Stage", 38, "name"), Column("Changes", 44), Column("Downtime", 18)
    yield Table(columns, tuple(row(*each) for each in stages[:most]))
    if rest := len(stages[most:]):
        yield Paragraph(f"The runbook has {counted(rest, 'more stage')}.", quiet=True)
