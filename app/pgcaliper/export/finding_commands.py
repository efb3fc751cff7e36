"""The SQL or other commands that carry out one finding, taken from the runbook."""

from msgspec import Struct
from msgspec.structs import replace

from pgcaliper.export.runbook.by_hand import steps_by_finding
from pgcaliper.export.runbook.platform import PlatformSteps
from pgcaliper.export.runbook.stages import require_sense, stage_steps, steps_for_platform
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.errors import Failure
from pgcaliper.model.findings import CheckCode
from pgcaliper.model.plan import Change, Disruption, Plan, Stage
from pgcaliper.model.runbook import Step
from pgcaliper.model.units import listed


class Commands(Struct, frozen=True):
    steps: tuple[Step, ...]
    caution: str
    """What else must happen, where the steps are not safe or complete alone."""


def belongs_to(change: Change, code: str) -> bool:
    """Another check may call for a size of shared_buffers, and the finding on that setting shows it too."""
    return change.finding == code or (change.name, code) == ("shared_buffers", CheckCode.SHARED_BUFFERS)


def finding_commands(assessment: Assessment, code: str) -> list[Commands]:
    """One for each stage in which the finding changes something."""
    commands = [Commands(steps, "")] if (steps := steps_by_finding(assessment).get(code)) else []
    if code == CheckCode.BOTTLENECK:
        return commands
    plan = assessment.advice.plan if assessment.advice else Plan()
    try:
        require_sense(plan)
    except Failure as failure:
        return [Commands((), str(failure))]
    platform = steps_for_platform(assessment.facts, assessment.identity)
    for number, stage in enumerate(plan.all_stages, 1):
        own = tuple(change for change in stage.changes if belongs_to(change, code))
        if own or (stage.name == "pooler" and code == CheckCode.POOLING):
            steps = tuple(_steps(assessment, platform, plan, replace(stage, changes=own)))
            commands.append(Commands(steps, _caution(stage, number, own)))
    return commands


def _steps(assessment: Assessment, platform: PlatformSteps, plan: Plan, stage: Stage) -> list[Step]:
    if stage.disruption in (Disruption.RESTART, Disruption.REBOOT) or stage.pool_order:
        # The restart and the pool of huge pages are safe only in the runbook's order, so they are left to it.
        settings = [change for change in stage.changes if change.scope == "setting"]
        needs_resources = plan.huge_page_memory and assessment.facts.platform.on_kubernetes
        return platform.apply(settings, stage.name) if settings and not needs_resources else []
    steps = list(stage_steps(platform, plan, stage, assessment.identity).apply)
    if stage.name == "pooler":
        return [step for step in steps if step.code and step.language in ("ini", "yaml")][:1]
    return steps


def _caution(stage: Stage, number: int, own: tuple[Change, ...]) -> str:
    runbook = f"stage {number} of the runbook"
    if stage.pool_order:
        return f"Do not run this alone: the pool of huge pages must change with it. Follow {runbook}."
    if stage.name == "pooler":
        return f"The full steps are in {runbook}."
    first = "" if stage.independent or number == 1 else " Finish the earlier stages first."
    if stage.disruption in (Disruption.RESTART, Disruption.REBOOT):
        others = [change.name for change in stage.changes if change not in own]
        together = f", together with {listed(others)}" if others else ""
        return f"It takes effect at a {stage.disruption.word}{together}: see {runbook}.{first}"
    return f"This is part of {runbook}.{first}" if first else ""
