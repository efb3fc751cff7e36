"""One runbook for a whole cluster, in which every step names its node."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from pgcaliper.export.runbook import host, prewarm, scripting, sql_scripts
from pgcaliper.export.runbook.cloudnative_pg import CloudNativePG
from pgcaliper.export.runbook.platform import PlatformSteps, lowers_max_connections
from pgcaliper.export.runbook.self_managed import SelfManaged
from pgcaliper.export.runbook.stages import (
    IN_ORDER,
    PREFER_SCRIPTS,
    preparation,
    prove_huge_pages,
    require_sense,
    stage_steps,
    steps_for_platform,
)
from pgcaliper.model.fleet import Cluster, ClusterStage, Fleet
from pgcaliper.model.plan import Disruption, Plan, Stage
from pgcaliper.model.runbook import Runbook, RunbookStage, Step
from pgcaliper.model.units import counted, listed

_FOLLOWING = """SELECT count(*) AS streaming,
       CASE WHEN count(*) >= {expected} THEN 'ok' ELSE 'WRONG' END AS result
FROM pg_stat_replication WHERE state = 'streaming'"""
_RESTART_KUBELETS = Step(
    "Restart the kubelet of each Kubernetes node whose pool has changed, so that it offers the pages."
)
_THEN_ON = Step(
    "Once every node is shown to use its huge pages, huge_pages may go from try to on, so that a missing pool stops "
    "a start instead of passing unnoticed. That needs no restart of its own. Give any new node its pool first."
)


def slug(name: str, place: int) -> str:
    """For the name of a folder."""
    return "-".join(re.findall(r"[a-z0-9]+", name.lower()))[:40].strip("-") or f"server-{place + 1}"


def cluster_plan(fleet: Fleet, cluster: Cluster) -> Plan:
    """The nodes' plans as one, with the node in each stage's title and each warning."""
    names = fleet.names
    stages = tuple(
        replace(
            each.stage,
            name=f"{_folder(fleet, each)}-{each.stage.name}",
            title=f"{_whom(fleet, each)}: {each.stage.title}",
            changes=(*each.stage.changes, *(change for pool in each.pools for change in pool.stage.changes)),
            independent=False,
        )
        for each in cluster.stages
    )
    warnings = [f"{names[node]}: {warning}" for node in cluster.servers for warning in _plan(fleet, node).warnings]
    if not cluster.has_primary:
        warnings.append("The primary is not among these servers, so no standby could be tried with its load.")
    if cluster.unseen_standbys:
        reached = "Shared settings will reach them too" if cluster.shares_settings else "They may need changes too"
        warnings.append(
            f"The primary has {counted(cluster.unseen_standbys, 'further standby')}. {reached}: assess them first."
        )
    poolers = (_plan(fleet, node).pooler for node in cluster.servers)
    changes = tuple(change for stage in stages for change in stage.changes)
    return Plan(changes, next(filter(None, poolers), None), stages, tuple(warnings))


def cluster_runbook(fleet: Fleet, cluster: Cluster) -> Runbook:
    for node in cluster.servers:
        require_sense(_plan(fleet, node))
    titles = [stage.title for stage in cluster_plan(fleet, cluster).stages]
    stages = [
        replace(_steps(fleet, cluster, each), title=title) for each, title in zip(cluster.stages, titles, strict=True)
    ]
    if any(
        _plan(fleet, node).settings.get("huge_pages") == "try" or _plan(fleet, node).huge_page_memory
        for node in cluster.servers
    ):
        restarts = [
            index for index, stage in enumerate(stages) if stage.disruption in (Disruption.RESTART, Disruption.REBOOT)
        ]
        for last in restarts[-1:]:
            stages[last] = replace(stages[last], verify=(*stages[last].verify, _THEN_ON))
    return Runbook(tuple(_before(fleet, cluster)) if stages else (), tuple(stages))


def _plan(fleet: Fleet, node: int) -> Plan:
    advice = fleet.servers[node].advice
    return advice.plan if advice else Plan()


def _platform(fleet: Fleet, node: int) -> PlatformSteps:
    return steps_for_platform(fleet.servers[node].facts, fleet.servers[node].identity)


def _whom(fleet: Fleet, stage: ClusterStage) -> str:
    return listed([fleet.names[node] for node in stage.servers])


def _folder(fleet: Fleet, stage: ClusterStage) -> str:
    node, *others = stage.servers
    return "all" if others else slug(fleet.names[node], node)


def _on(name: str, steps: Iterable[Step], folder: str = "") -> list[Step]:
    return [replace(step, text=f"On {name}: {step.text}", file=step.file and folder + step.file) for step in steps]


def _before(fleet: Fleet, cluster: Cluster) -> list[Step]:
    steps, names = [PREFER_SCRIPTS], fleet.names
    if cluster.shares_settings:
        settings = [change for each in cluster.stages for change in each.stage.changes if change.scope == "setting"]
        steps += _platform(fleet, cluster.servers[0]).before(settings)
    for node in cluster.servers:
        plan = _plan(fleet, node)
        own = host.record(plan.changes) if cluster.shares_settings else preparation(_platform(fleet, node), plan)
        steps += _on(names[node], own, f"before-{node + 1}-{slug(names[node], node)}/")
    if idle := [names[node] for node in cluster.servers if not any(node in each.servers for each in cluster.stages)]:
        steps.append(Step(f"Nothing changes on {listed(idle)}."))
    return [*steps, IN_ORDER]


def _steps(fleet: Fleet, cluster: Cluster, each: ClusterStage) -> RunbookStage:
    if each.stage.name == "roles":
        (node,) = each.servers
        return stage_steps(_platform(fleet, node), _plan(fleet, node), each.stage, fleet.servers[node].identity)
    if cluster.shares_settings and each.stage.name not in ("kernel", "pool", "pooler"):
        return _on_every_node(fleet, cluster, each)
    (node,), stage, names = each.servers, each.stage, fleet.names
    platform = _platform(fleet, node)
    written = stage_steps(platform, _plan(fleet, node), stage, fleet.servers[node].identity)
    apply, verify, roll_back = (_on(names[node], steps) for steps in (written.apply, written.verify, written.roll_back))
    primary = cluster.servers[0]
    if (
        cluster.has_primary
        and isinstance(platform, SelfManaged)
        and stage.disruption in (Disruption.RESTART, Disruption.REBOOT)
    ):
        for steps, undoing in (apply, False), (roll_back, True):
            if node != primary and lowers_max_connections(stage, undoing=undoing):
                steps.insert(0, _await_replay(fleet, primary, node, stage, undoing=undoing))
        expected = fleet.servers[primary].facts.integer("server.standbys") or 1
        following = _FOLLOWING.format(expected=expected)
        check = sql_scripts.verification("Within a minute, this must say ok.", following, "replication.sql")
        verify += _on(names[primary], [check])
    return replace(written, apply=tuple(apply), verify=tuple(verify), roll_back=tuple(roll_back))


def _await_replay(fleet: Fleet, primary: int, standby: int, stage: Stage, *, undoing: bool) -> Step:
    names, leader = fleet.names, fleet.servers[primary]
    written, replayed = "pg_current_wal_lsn", "pg_last_wal_replay_lsn"
    if (leader.facts.major_version or 10) < 10:
        written, replayed = "pg_current_xlog_location", "pg_last_xlog_replay_location"
    limit = next(each.current if undoing else each.proposed for each in stage.changes if each.name == "max_connections")
    text = (
        f"With PRIMARY set to a superuser's connection string for {names[primary]}, and STANDBY to one for "
        f"{names[standby]}, wait until the standby has replayed the primary's lower max_connections: the second "
        "position must have reached the first."
    )
    code = f'psql -d "$PRIMARY" -c "SELECT {written}()"\npsql -d "$STANDBY" -c "SELECT {replayed}()"'
    preamble = (*scripting.functions("await-replay"), scripting.system_variable(leader.facts, leader.identity))
    return Step(text, code, "sh", "await-replay.sh", f"await_replay {limit} {written} {replayed}", preamble)


def _on_every_node(fleet: Fleet, cluster: Cluster, each: ClusterStage) -> RunbookStage:
    primary, stage = cluster.servers[0], each.stage
    platform, plan, assessment = _platform(fleet, primary), _plan(fleet, primary), fleet.servers[primary]
    written = stage_steps(platform, plan, stage, assessment.identity)
    pooled = [node for node in cluster.servers if _plan(fleet, node).huge_page_memory]
    if (
        pooled
        and stage.disruption is not Disruption.RELOAD
        and not any(change.name == "huge_pages" for change in stage.changes)
    ):
        written = replace(
            written, verify=(*written.verify, *prove_huge_pages(assessment.facts, _plan(fleet, pooled[0])))
        )
    if isinstance(platform, CloudNativePG) and pooled and stage.disruption is not Disruption.RELOAD:
        memory = max(_plan(fleet, node).huge_page_memory for node in pooled)
        reserve = [step for pool in each.pools for step in _for_pool(fleet, pool, undoing=False)]
        configure = platform.apply(stage.changes, stage.name, memory)
        restart = platform.restart(stage, undoing=False)
        release = [step for pool in each.pools for step in _for_pool(fleet, pool, undoing=True)]
        return replace(
            written,
            apply=(*reserve, _RESTART_KUBELETS, *configure, *restart, *prewarm.steps(platform, stage)),
            roll_back=(*written.roll_back, *release),
        )
    return _with_stops(fleet, platform, written, stage, each.pools) if each.pools else written


def _for_pool(fleet: Fleet, pool: ClusterStage, *, undoing: bool) -> list[Step]:
    (node,), changes = pool.servers, pool.stage.changes
    facts = fleet.servers[node].facts
    steps = host.roll_back(changes) if undoing else [*host.apply_now(facts, changes), *host.persist(facts, changes)]
    if pool.stage.disruption is Disruption.REBOOT:
        pages = changes[0].current if undoing else changes[0].proposed
        boot = Step(f"Set hugepages={pages} in the kernel's boot parameters, and reboot the host.")
        steps = [*(steps if undoing else host.persist(facts, changes)), boot]
    return _on(f"{fleet.names[node]} only", steps, f"{node + 1}-{slug(fleet.names[node], node)}/")


def _with_stops(
    fleet: Fleet, platform: PlatformSteps, written: RunbookStage, stage: Stage, pools: Sequence[ClusterStage]
) -> RunbookStage:
    def stopping(*, undoing: bool) -> list[Step]:
        steps = [step for pool in pools for step in _for_pool(fleet, pool, undoing=undoing)]
        return platform.while_stopped(steps, stage, undoing=undoing)

    settings = stage.changes
    configure = platform.apply(settings, stage.name) if settings else []
    restore = platform.roll_back(settings, stage.name) if settings else []
    return replace(
        written,
        apply=(
            *configure,
            *stopping(undoing=False),
            platform.if_the_pool_falls_short(settings),
            *prewarm.steps(platform, stage),
        ),
        roll_back=(*restore, *stopping(undoing=True)),
    )
