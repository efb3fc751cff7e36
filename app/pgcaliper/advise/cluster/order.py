"""Putting the nodes' stages in one order that works, with one restart of each node at most and no switchover."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from pgcaliper.model.fleet import ClusterStage
from pgcaliper.model.plan import Change, Disruption, Plan, Stage
from pgcaliper.model.units import parse_size

_NEEDS_A_STOP = ("while-stopped", "at-boot")


def in_order(plans: Mapping[int, Plan], *, shares_settings: bool) -> tuple[ClusterStage, ...]:
    """`plans` are by the server's place, the primary's first."""
    primary, *standbys = plans
    # Standbys go first, so that a mistake shows where it costs least.
    # But none may run with a lower max_connections than its primary.
    lowered = any(_lowers_the_limit(change) for change in plans[primary].changes)
    usual, for_restarts = [*standbys, primary], [primary, *standbys] if lowered else [*standbys, primary]

    def stages(order: Sequence[int], *names: str) -> list[ClusterStage]:
        return [ClusterStage((node,), stage) for node in order for stage in plans[node].stages if stage.name in names]

    named = {stage.name for plan in plans.values() for stage in plan.stages} - {"reload", "kernel", "pooler"}
    reloads, last = stages(usual, "reload"), stages(for_restarts, *named)
    if shares_settings:
        reloads, last = _for_all(reloads, for_restarts, primary), _shared_restart(last, for_restarts, primary)
    poolers = stages(usual, "pooler")
    early = [each for each in poolers if _comes_early(plans[each.servers[0]])]
    late = [each for each in poolers if each not in early]
    return (*reloads, *stages(usual, "kernel"), *early, *last, *_roles(plans, primary), *late)


def _roles(plans: Mapping[int, Plan], primary: int) -> list[ClusterStage]:
    """Roles replicate, so they change once, after every node has made room. Of two values the smaller fits both."""
    stages = [plan.role_stage for plan in plans.values() if plan.role_stage]
    if not stages:
        return []
    changes: dict[tuple[str, str], Change] = {}
    for change in sorted(
        (each for stage in stages for each in stage.changes), key=lambda each: parse_size(each.proposed)
    ):
        changes.setdefault((change.role, change.database), change)
    reason = (
        "It is set once, on the primary, and reaches new sessions on every node. Its memory is budgeted only on the "
        "nodes where the role was seen to spill."
    )
    return [ClusterStage((primary,), replace(stages[0], changes=tuple(changes.values()), reason=reason))]


def _lowers_the_limit(change: Change) -> bool:
    return change.name == "max_connections" and int(change.proposed) < int(change.current or 0)


def _comes_early(plan: Plan) -> bool:
    """Whether the pooler is one that later stages, on any node, may count on."""
    return bool(plan.pooler and plan.pooler.existing) or plan.stages[-1].name != "pooler"


def _for_all(stages: Sequence[ClusterStage], nodes: Sequence[int], primary: int) -> list[ClusterStage]:
    """One stage with every setting that any of these changes, in the primary's words where it has some."""
    if not stages:
        return []
    ordered = sorted(stages, key=lambda each: each.servers != (primary,))
    settings: dict[str, Change] = {}
    for change in (change for each in ordered for change in each.stage.changes if change.scope == "setting"):
        settings.setdefault(change.name, change)
    disruption = max((each.stage.disruption for each in ordered), key=list(Disruption).index)
    stage = replace(ordered[0].stage, changes=tuple(settings.values()), disruption=disruption, pool_order=None)
    return [ClusterStage(tuple(node for node in nodes if any(node in each.servers for each in stages)), stage)]


def _shared_restart(stages: Sequence[ClusterStage], nodes: Sequence[int], primary: int) -> list[ClusterStage]:
    """The settings change once for all. Each node's pool changes before that, after it, or while it is stopped."""
    if not stages:
        return []
    (shared,) = _for_all(stages, nodes, primary)
    stopped = tuple(_pool(each) for each in stages if each.stage.pool_order in _NEEDS_A_STOP)
    if any(each.stage.pool_order for each in stages):
        reason = "Each node restarts once, with no switchover. That drops its connections and empties its buffers."
        shared = ClusterStage(shared.servers, replace(shared.stage, reason=reason), stopped)
    return [
        *(_pool(each) for each in stages if each.stage.pool_order == "before-restart"),
        shared,
        *(_pool(each) for each in stages if each.stage.pool_order == "after-restart"),
    ]


def _pool(node: ClusterStage) -> ClusterStage:
    after = node.stage.pool_order == "after-restart"
    stage = Stage(
        name="pool",
        title="Release the unused huge pages" if after else "Reserve the huge pages",
        disruption=node.stage.disruption if node.stage.pool_order in _NEEDS_A_STOP else Disruption.NONE,
        reason="Every node gets the configuration, but each needs its own huge page pool.",
        changes=tuple(change for change in node.stage.changes if change.scope != "setting"),
    )
    return ClusterStage(node.servers, stage)
