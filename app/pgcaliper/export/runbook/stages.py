"""Turns each stage of a plan into steps to apply, verify and roll back."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from pgcaliper.export.runbook import host, pgbouncer, pgbouncer_edits, prewarm, roles, sql_scripts
from pgcaliper.export.runbook.cloud import ParameterList, PerDatabase, Supabase
from pgcaliper.export.runbook.cloudnative_pg import CloudNativePG
from pgcaliper.export.runbook.patroni import Patroni
from pgcaliper.export.runbook.platform import PlatformSteps
from pgcaliper.export.runbook.self_managed import AlterSystem, SelfManaged
from pgcaliper.model.effects import Effect
from pgcaliper.model.errors import Failure
from pgcaliper.model.facts import Facts
from pgcaliper.model.plan import Change, Disruption, Plan, Pooler, Stage
from pgcaliper.model.platforms import ConfiguredBy
from pgcaliper.model.runbook import Runbook, RunbookStage, Step
from pgcaliper.model.settings import SETTINGS
from pgcaliper.model.snapshot import Identity
from pgcaliper.model.units import MB, human_duration

IN_ORDER = Step("Take the stages in order, verifying each before the next. Roll back in the reverse order.")
PREFER_SCRIPTS = Step(
    "Where a step names a script, prefer it. Scripts check that the server is as it was assessed, and take a failed "
    "change back. The commands shown here are the same steps by hand, without those checks."
)
_HUGE_PAGES_STATUS = """SELECT current_setting('huge_pages_status') AS huge_pages_status,
       CASE current_setting('huge_pages_status') WHEN 'on' THEN 'ok'
            ELSE 'WRONG' END AS result"""
_LEAST_SHARE_TAKEN = 0.8
"""The plan's count of huge pages has a margin that the server does not take."""
_ON_KUBERNETES_NODES = Step(
    "Do that on every node that can run an instance, draining it first if it is short of memory, and restart its "
    "kubelet so that it offers the pages."
)
_RESOURCES_BACK = Step("If you patch by hand, use the same edit to put the pods' resources back as recorded.")
_STEPS: dict[ConfiguredBy, type[PlatformSteps]] = {
    ConfiguredBy.FILES: AlterSystem,
    ConfiguredBy.PARAMETERS: ParameterList,
    ConfiguredBy.ALTER_DATABASE: PerDatabase,
    ConfiguredBy.PATRONICTL: Patroni,
    ConfiguredBy.KUBECTL: CloudNativePG,
    ConfiguredBy.SUPABASE_CLI: Supabase,
}


def steps_for_platform(facts: Facts, identity: Identity) -> PlatformSteps:
    steps = _STEPS[facts.platform.configured_by]
    if steps is AlterSystem and ((facts.major_version or 10) < 9.4 or facts.setting("allow_alter_system") == "off"):
        return SelfManaged(facts, identity)
    return steps(facts, identity)


def build_runbook(facts: Facts, plan: Plan, identity: Identity) -> Runbook:
    require_sense(plan)
    platform = steps_for_platform(facts, identity)
    before = [*([PREFER_SCRIPTS] if plan.all_changes else []), *preparation(platform, plan)]
    if plan.changes and facts.replicated:
        before += _other_nodes(platform, plan)
    if len(plan.all_stages) > 1:
        before.append(IN_ORDER)
    return Runbook(tuple(before), tuple(stage_steps(platform, plan, stage, identity) for stage in plan.all_stages))


def require_sense(plan: Plan) -> None:
    try:
        for stage in plan.all_stages:
            _require_sense(stage)
        for edit in plan.pooler.edits if plan.pooler else ():
            if not re.fullmatch(r"[a-z_]+ \d+ \d+", f"{edit.name} {edit.current} {edit.proposed}", re.ASCII):
                raise ValueError(f"the pooler's {edit.name!r}")
    except ValueError as error:
        raise Failure(f"The saved plan holds a value that makes no sense: {error}.", "Advise again.") from error


def _require_sense(stage: Stage) -> None:
    """A plan can come from a file that was edited, and its words go into scripts unquoted."""
    if not re.fullmatch(r"[a-z-]+", stage.name) or (stage.pool_order and not _has(stage.changes, host.POOL)):
        raise ValueError(f"the stage {stage.name!r}")
    for change in stage.changes:
        words = change.name, change.proposed, change.current or "0"
        plain = all(re.fullmatch(r"[\w./+-]+", word, re.ASCII) for word in words)
        if not plain or (change.scope == "setting" and change.name not in SETTINGS):
            raise ValueError(f"{change.name!r}, from {change.current!r} to {change.proposed!r}")
        if change.name == host.POOL and not (change.proposed + (change.current or "")).isdigit():
            raise ValueError(f"the pool, from {change.current!r} to {change.proposed!r}")
        if (change.scope == "role") != (stage.name == "roles") or (
            change.scope == "role" and not (change.role and change.name == "work_mem")
        ):
            raise ValueError(f"{change.name!r} in the stage {stage.name!r}")
        if change.scope in ("setting", "role"):
            SETTINGS[change.name].normalise(change.proposed)
            if change.current and SETTINGS[change.name].kind != "choice":
                SETTINGS[change.name].amount(change.current)


def preparation(platform: PlatformSteps, plan: Plan) -> list[Step]:
    settings = _settings(plan.changes)
    restarts = isinstance(platform, Patroni) and plan.disruption is Disruption.RESTART
    return [*(platform.before(settings) if settings or restarts else []), *host.record(plan.changes)]


def _other_nodes(platform: PlatformSteps, plan: Plan) -> list[Step]:
    whole = "The other nodes need an assessment of their own."
    if isinstance(platform, SelfManaged):
        but = ", except those to roles" if plan.role_stage else ""
        return [Step(f"This plan is for this node alone: none of its changes is replicated{but}. {whole}")]
    if any(change.scope != "setting" for change in plan.changes):
        return [
            Step(f"The settings reach every node, but kernel parameters do not. Repeat those steps on each. {whole}")
        ]
    return []


def stage_steps(platform: PlatformSteps, plan: Plan, stage: Stage, identity: Identity) -> RunbookStage:
    facts, settings = platform.facts, _settings(stage.changes)
    kernel = [change for change in stage.changes if change.scope != "setting"]
    effects = [change.effect for change in stage.changes]
    if stage.name == "pooler" and plan.pooler:
        apply, verify, roll_back = _pooler_steps(facts, plan.pooler, identity)
        effects.append(plan.pooler.effect)
    elif stage.name == "roles":
        apply, verify, roll_back = roles.steps(stage.changes, platform.another_server())
    elif stage.pool_order:
        apply, roll_back = _apply_with_pool(platform, plan, stage), _roll_back_with_pool(platform, stage, kernel)
        verify = [
            *(platform.verify(settings) if settings else []),
            *host.verify(kernel),
            *prove_huge_pages(facts, plan),
        ]
    elif kernel:
        apply, verify, roll_back = (
            [*host.apply_now(facts, kernel), *host.persist(facts, kernel)],
            host.verify(kernel),
            host.roll_back(kernel),
        )
    else:
        configure, restore = platform.apply(settings, stage.name), platform.roll_back(settings, stage.name)
        if isinstance(platform, CloudNativePG) and plan.huge_page_memory and stage.disruption is Disruption.RESTART:
            configure = platform.apply(settings, stage.name, plan.huge_page_memory)
            restore.append(_RESOURCES_BACK)
        apply = _effective(platform, configure, stage, undoing=False)
        roll_back = _effective(platform, restore, stage, undoing=True)
        verify = [*platform.verify(settings), *(prove_huge_pages(facts, plan) if _has(settings, "huge_pages") else [])]
    warming = prewarm.steps(platform, stage)
    apply += warming
    verify += _what_to_expect([effect for effect in effects if effect and effect.estimates], prewarmed=bool(warming))
    return RunbookStage(stage.title, stage.disruption, stage.reason, tuple(apply), tuple(verify), tuple(roll_back))


def _pooler_steps(facts: Facts, pooler: Pooler, identity: Identity) -> tuple[list[Step], list[Step], list[Step]]:
    if pooler.existing and (existing := facts.pooler):
        return (
            pgbouncer_edits.apply(facts, existing, pooler.edits),
            pgbouncer_edits.verify(facts, existing, pooler.edits),
            pgbouncer_edits.roll_back(facts, existing, pooler.edits),
        )
    return pgbouncer.apply(facts, pooler, identity), pgbouncer.verify(facts), pgbouncer.roll_back()


def _what_to_expect(effects: Sequence[Effect], *, prewarmed: bool) -> list[Step]:
    if not effects:
        return []
    seconds = max(effect.seconds_to_settle for effect in effects)
    when = f"after about {human_duration(max(seconds, 10))} of the same load" if seconds else "under the same load"
    if seconds and prewarmed:
        when += f", or sooner if {prewarm.FILE} was run"
    texts = " ".join(dict.fromkeys(effect.text for effect in effects))
    return [Step(f"What to expect {when}: {texts}")]


def _effective(platform: PlatformSteps, steps: list[Step], stage: Stage, *, undoing: bool) -> list[Step]:
    """The steps, followed by the reload or restart that puts them into effect."""
    if stage.disruption is not Disruption.RELOAD:
        return [*steps, *platform.restart(stage, undoing=undoing)]
    for reload in platform.reload(stage.changes):
        scripted = next((step for step in steps if step.language == "sql"), None)
        if scripted is None:
            return [*steps, reload]
        script = f"{scripted.script or scripted.code}\n{reload.script}"
        joined = replace(scripted, code=f"{scripted.code}\n{reload.code}", script=script)
        return [joined if step is scripted else step for step in steps]
    return steps


def _apply_with_pool(platform: PlatformSteps, plan: Plan, stage: Stage) -> list[Step]:
    settings, pool = _settings(stage.changes), [change for change in stage.changes if change.scope != "setting"]
    reserve, restart = (
        [*host.apply_now(platform.facts, pool), *host.persist(platform.facts, pool)],
        platform.restart(stage, undoing=False),
    )
    if isinstance(platform, CloudNativePG):
        return [*reserve, _ON_KUBERNETES_NODES, *platform.apply(settings, stage.name, plan.huge_page_memory), *restart]
    configure = platform.apply(settings, stage.name) if settings else []
    if stage.pool_order == "before-restart":
        return [*reserve, *configure, *restart]
    if stage.pool_order == "after-restart":
        return [*configure, *restart, *reserve]
    escape = platform.if_the_pool_falls_short(settings)
    if stage.pool_order == "at-boot":
        boot = Step(f"Set hugepages={pool[0].proposed} in the kernel's boot parameters, after the default page size.")
        reboot = [*host.persist(platform.facts, pool), boot, Step("Reboot the host.")]
        if isinstance(platform, Patroni):
            return [*configure, *platform.while_stopped(reboot, stage, undoing=False), escape]
        order = platform.other_nodes(stage, undoing=False)
        check = platform.before_stop(stage, undoing=False)
        return [*reboot[:-1], *configure, *check, Step(f"Reboot the host. {order}".strip()), escape]
    return [*configure, *platform.while_stopped(reserve, stage, undoing=False), escape]


def _roll_back_with_pool(platform: PlatformSteps, stage: Stage, pool: list[Change]) -> list[Step]:
    """The old buffers may not fit beside the new pool, so the pool goes back while the server is down."""
    settings = _settings(stage.changes)
    restore = platform.roll_back(settings, stage.name) if settings or isinstance(platform, CloudNativePG) else []
    release = host.roll_back(pool)
    if isinstance(platform, CloudNativePG):
        return [*restore, _RESOURCES_BACK, *platform.restart(stage, undoing=True), *release]
    boot = [Step("Put the kernel's boot parameters back.")] if stage.pool_order == "at-boot" else []
    return [*restore, *platform.while_stopped([*release, *boot], stage, undoing=True)]


def prove_huge_pages(facts: Facts, plan: Plan) -> list[Step]:
    if not plan.huge_page_memory:
        return []
    if (facts.major_version or 0) >= 17:
        return [sql_scripts.verification("This must say on, on every node.", _HUGE_PAGES_STATUS, "verify.sql")]
    pages = plan.huge_page_memory // (facts.integer("host.huge_pages.size") or 2 * MB)
    return [host.verify_pages_taken(max(int(pages * _LEAST_SHARE_TAKEN), 1))]


def _settings(changes: Sequence[Change]) -> list[Change]:
    return [change for change in changes if change.scope == "setting"]


def _has(changes: Sequence[Change], name: str) -> bool:
    return any(change.name == name for change in changes)
