"""The changes of each stage, and the runbook that carries them out."""

from collections.abc import Iterator

from pgcaliper.export.attachments import WrittenPlan, written_plans
from pgcaliper.export.document import Block, Column, Heading, Paragraph, Steps, Table
from pgcaliper.export.prose import sentence
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.effects import NO_MEASURABLE_GAIN
from pgcaliper.model.fleet import Fleet
from pgcaliper.model.plan import Change, Disruption, Plan, Pooler, Stage

NEEDS = {
    Disruption.NONE: "No downtime",
    Disruption.RELOAD: "Reload, no downtime",
    Disruption.RESTART: "Restart of PostgreSQL",
    Disruption.REBOOT: "Reboot of the host",
}
_CHANGE_COLUMNS = (
    Column("Setting", 25, "name"),
    Column("Now", 10),
    Column("Proposed", 12, "name"),
    Column("Why, and what to expect", 53),
)


def stage_title(written: WrittenPlan, index: int) -> str:
    stages = written.plan.all_stages
    # The title of a cluster's stage starts with its nodes.
    number = f"Stage {index + 1} on " if written.is_cluster else f"Stage {index + 1}: "
    return (number if len(stages) > 1 else "") + stages[index].title


def stage_changes(plan: Plan, stage: Stage) -> Iterator[Block]:
    if stage.changes:
        effects = [_effect(each) for each in stage.changes]
        # Changes that work together, such as huge pages and their pool, share one effect.
        rows = (
            _change_row(each, "" if effects[index] in effects[:index] else effects[index])
            for index, each in enumerate(stage.changes)
        )
        yield Table(_CHANGE_COLUMNS, tuple(rows))
    if plan.pooler and stage.name.endswith("pooler"):
        yield from _pooler(plan.pooler)


def runbook(subject: Assessment | Fleet) -> Iterator[Block]:
    for written in written_plans(subject):
        if written.title and (written.plan.all_stages or written.plan.warnings):
            yield Heading(written.title)
        yield from (Paragraph(warning, "Take note.") for warning in written.plan.warnings)
        if written.plan.all_stages:
            yield from _stages(written)


def _stages(written: WrittenPlan) -> Iterator[Block]:
    plan, book = written.plan, written.runbook
    if book.before:
        yield Steps("Before you start", book.before)
    titles = [stage_title(written, index) for index in range(len(book.stages))]
    for title, stage, steps in zip(titles, plan.all_stages, book.stages, strict=True):
        yield Heading(title, note=NEEDS[stage.disruption], listed=not written.title)
        if stage.reason:
            yield Paragraph(stage.reason, introduces=True)
        yield from stage_changes(plan, stage)
        for label, part in ("Apply", steps.apply), ("Verify", steps.verify), ("Roll back", steps.roll_back):
            if part:
                yield Steps(label, part)
    yield Heading("Sign-off", listed=False)
    columns = (Column("Stage", 40), Column("Approved by", 20), Column("Done by", 20), Column("Verified on", 20))
    yield Table(columns, tuple((title, "", "", "") for title in titles), to_fill_in=True)


def _effect(change: Change) -> str:
    """The summary has the gain from shared_buffers, and the runbook's verification has it in detail."""
    effect = change.effect
    in_summary = effect and effect.estimates and change.name == "shared_buffers"
    return effect.text if effect and effect != NO_MEASURABLE_GAIN and not in_summary else ""


def _change_row(change: Change, effect: str) -> tuple[str, ...]:
    proposed = f"{change.proposed} (consultant's)" if change.pinned else change.proposed
    return change.label, change.current or "unknown", proposed, f"{sentence(change.reason)} {effect}".strip()


def _pooler(pooler: Pooler) -> Iterator[Block]:
    if reasons := f"{pooler.reason} {pooler.arithmetic}".strip():
        yield Paragraph(reasons, introduces=True)
    if not pooler.existing:
        settings = (
            f"pool_mode = {pooler.pool_mode}, default_pool_size = {pooler.default_pool_size}, "
            f"max_db_connections = {pooler.max_db_connections}, max_client_conn = {pooler.max_client_conn}."
        )
        yield Paragraph(settings, "PgBouncer:")
    if edits := [each for each in pooler.edits if not each.if_present]:
        columns = (
            Column("PgBouncer setting", 32, "name"),
            Column("For", 38),
            Column("Now" if pooler.existing else "Others", 15),
            Column("Proposed", 15, "name"),
        )
        rows = ((each.name, each.database or each.role or "all pools", each.current, each.proposed) for each in edits)
        yield Table(columns, tuple(rows))
