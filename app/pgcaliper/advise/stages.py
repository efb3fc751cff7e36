"""Puts the changes in an order in which no step takes the server over budget."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from msgspec import structs

from pgcaliper.advise.budget import Configuration
from pgcaliper.advise.limits import limits_exceeded
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import sentences
from pgcaliper.model.findings import CheckCode
from pgcaliper.model.forecast import Relation
from pgcaliper.model.plan import Budget, Change, Disruption, PoolOrder, Stage
from pgcaliper.model.settings import SETTINGS
from pgcaliper.model.units import human_size

NR_HUGEPAGES = "vm.nr_hugepages"
_FOLLOW_BUFFERS = ("effective_cache_size", "bgwriter_lru_maxpages")
_PLANNER_COSTS = ("random_page_cost", "effective_io_concurrency", "effective_cache_size")
"""No other stage depends on these."""
_SPEND_MEMORY = ("work_mem", "maintenance_work_mem")

_POOL_REASONS: dict[PoolOrder, str] = {
    "before-restart": "The pool fits beside the running server, so it is reserved and read back before the restart.",
    "while-stopped": (
        "The pool and the running server's memory do not safely fit together, so the server is stopped first "
        "and started only once the pool has been read back."
    ),
    "at-boot": "Pages this large can be relied on only when the kernel reserves them at boot.",
    "after-restart": "The server restarts into the present pool, and the pages it no longer needs are then given back.",
}


def arrange(sizing: Sizing, changes: Sequence[Change], urgent: Collection[str] = ()) -> tuple[Stage, ...]:
    """What the `urgent` checks call for comes first, as far as it depends on nothing else."""
    stages = _Sequencer(sizing, changes).stages(pooler_first=CheckCode.POOLING in urgent)
    relieving = [index for index, stage in enumerate(stages) if any(each.finding in urgent for each in stage.changes)]
    if not relieving or any(each.name not in _PLANNER_COSTS for each in stages[0].changes) or not stages[0].changes:
        return stages
    last = relieving[-1]
    return (*stages[1 : last + 1], structs.replace(stages[0], peak=stages[last].peak), *stages[last + 1 :])


def role_stage(sizing: Sizing, changes: Sequence[Change]) -> Stage | None:
    if not changes:
        return None
    first = _roles_fit_now(sizing)
    return Stage(
        name="roles",
        title="work_mem for the roles that spill",
        disruption=Disruption.NONE,
        reason=sentences(
            "It is set once, on the primary, and reaches only new sessions.",
            "" if first else "It comes last, because it needs the memory that the earlier stages free.",
        ),
        changes=tuple(changes),
        independent=first,
        peak=sizing.ledger.budget(replace(sizing.now, roles=sizing.planned.roles) if first else sizing.planned),
    )


def _roles_fit_now(sizing: Sizing) -> bool:
    """Also with the further sessions that a larger pool lets in."""
    now, planned = sizing.now, sizing.planned
    connections, active = max(now.connections, planned.connections), max(now.active, planned.active)
    return not limits_exceeded(sizing.ledger, replace(now, roles=planned.roles, connections=connections, active=active))


class _Sequencer:
    """Follows the server's configuration through the stages, so that each can state its tightest moment."""

    def __init__(self, sizing: Sizing, changes: Sequence[Change]) -> None:
        self.sizing = sizing
        self.left = list(changes)
        self.roles = sizing.planned.roles if sizing.planned.roles and _roles_fit_now(sizing) else ()
        self.state = replace(sizing.now, roles=self.roles)
        self.restarts = any(change.disruption is Disruption.RESTART for change in changes)
        self.waits = False
        """Whether an earlier stage frees memory that a later one spends."""

    def stages(self, *, pooler_first: bool) -> tuple[Stage, ...]:
        steps = [self._reload, self._kernel, self._last_settings]
        pooling = self.sizing.pooling
        # A pooler's sizes are chosen to fit the server as it runs today, so that stage waits for no other.
        steps.insert(0 if pooler_first else 1 if pooling.edits else 2 if pooling.counted_on else 3, self._pooler)
        return tuple(stage for step in steps if (stage := step()))

    def _reload(self) -> Stage | None:
        sizing = self.sizing
        freed_later = self.restarts or sizing.pooling.counted_on or sizing.planned.pool_pages < sizing.now.pool_pages
        freed_later |= any(change.finding == CheckCode.OVERCOMMIT for change in self.left)

        def goes_first(change: Change) -> bool:
            follows = self.restarts and sizing.buffers_change and change.name in _FOLLOW_BUFFERS
            later = follows or (freed_later and _spends_memory(change))
            return change.disruption is Disruption.RELOAD and not later

        if not (changes := self._take(goes_first)):
            return None
        for change in changes:
            if change.name == "work_mem":
                self.state = replace(self.state, work_mem=sizing.planned.work_mem)
            elif change.name == "maintenance_work_mem":
                self.state = replace(self.state, maintenance_work_mem=sizing.planned.maintenance_work_mem)
        return Stage(
            name="reload",
            title="Settings that need only a reload",
            disruption=Disruption.RELOAD,
            reason="These take effect without dropping a connection, and depend on nothing else in the plan.",
            changes=changes,
            independent=True,
            peak=self._budget(self.state),
        )

    def _kernel(self) -> Stage | None:
        sizing = self.sizing
        idle_pages = sizing.planned.pool_pages < sizing.now.pool_pages and not (
            self.restarts and (sizing.now.huge_pages or sizing.planned.huge_pages)
        )
        changes = self._take(lambda change: change.scope != "setting" and (change.name != NR_HUGEPAGES or idle_pages))
        if not changes:
            return None
        if idle_pages:
            self.state = replace(self.state, pool_pages=sizing.planned.pool_pages)
        self.waits = idle_pages or any(change.finding == CheckCode.OVERCOMMIT for change in changes)
        return Stage(
            name="kernel",
            title="Kernel settings",
            disruption=Disruption.NONE,
            reason="These are made on the host as root, and PostgreSQL keeps running.",
            changes=changes,
            peak=self._budget(self.state),
        )

    def _pooler(self) -> Stage | None:
        sizing = self.sizing
        if not (sizing.pooling.new_pooler or sizing.pooling.edits):
            return None
        if sizing.pooling.edits:
            self.state = replace(self.state, connections=sizing.planned.connections, active=sizing.planned.active)
            return Stage(
                name="pooler",
                title="Change PgBouncer's configuration",
                disruption=Disruption.RELOAD,
                reason="PgBouncer reloads its file without dropping a client.",
                peak=self._budget(self.state),
            )
        if sizing.pooling.counted_on:
            self.state = replace(self.state, connections=sizing.planned.connections, active=sizing.planned.active)
            self.waits = True
            reason = "The later stages assume fewer backends, so move every client to the pooler before you continue."
        else:
            reason = "Nothing else in the plan depends on this stage, so clients can move one application at a time."
        return Stage(
            name="pooler",
            title="Put PgBouncer in front of the server",
            disruption=Disruption.NONE,
            reason=reason,
            peak=self._budget(self.state),
        )

    def _last_settings(self) -> Stage | None:
        if not (changes := self._take(lambda _: True)):
            return None
        sizing, before = self.sizing, self.state
        self.state = replace(sizing.planned, roles=self.roles)
        if any(change.name == NR_HUGEPAGES for change in changes):
            return self._onto_huge_pages(changes, before)
        spends = any(_spends_memory(change) or change.name == "max_connections" for change in changes)
        waits = self.waits and (spends or not self.restarts)
        reason = "These depend on an earlier stage, which makes room for them." if waits else ""
        if self.restarts:
            title = "Settings that need a restart"
            if sizing.buffers_change:
                title = f"Restart with {human_size(sizing.planned.buffers)} of shared_buffers"
            reason = sentences(reason, "The restart drops every connection and empties the buffers.", _riders(changes))
        else:
            title = "Settings that use the memory freed"
        return Stage(
            name="restart" if self.restarts else CheckCode.WORKING_MEMORY,
            title=title,
            disruption=Disruption.RESTART if self.restarts else Disruption.RELOAD,
            reason=reason,
            changes=changes,
            independent=not waits,
            peak=self._budget(self.state),
            cached=self._cached() if self.restarts else (),
        )

    def _onto_huge_pages(self, changes: tuple[Change, ...], before: Configuration) -> Stage:
        ledger, planned = self.sizing.ledger, self.sizing.planned
        beside = replace(before, pool_pages=planned.pool_pages)
        strict = self.sizing.facts.integer("host.vm.overcommit_memory") == 2
        order: PoolOrder
        if planned.pool_pages < before.pool_pages:
            unshrunk = replace(planned, pool_pages=before.pool_pages)
            order, tightest = ("after-restart", unshrunk) if ledger.fits(unshrunk) else ("while-stopped", planned)
        elif ledger.page_pool.boot_only:
            order, tightest = "at-boot", planned
        elif ledger.fits(beside) and not strict:
            order, tightest = "before-restart", max(beside, planned, key=lambda config: ledger.budget(config).needed)
        else:
            order, tightest = "while-stopped", planned
        buffers = f"{human_size(planned.buffers)} of shared_buffers"
        return Stage(
            name="huge-pages",
            title=f"Restart with {buffers}" + (" on huge pages" if planned.huge_pages else ", and release huge pages"),
            disruption=Disruption.REBOOT if order == "at-boot" else Disruption.RESTART,
            reason=sentences(_POOL_REASONS[order], _riders(changes)),
            changes=changes,
            pool_order=order,
            peak=self._budget(tightest),
            cached=self._cached(),
        )

    def _cached(self) -> tuple[Relation, ...]:
        forecast = self.sizing.server.forecast
        return tuple(each for each in (forecast.relations if forecast else ()) if each.name and each.database)

    def _take(self, wanted: Callable[[Change], bool]) -> tuple[Change, ...]:
        taken = tuple(change for change in self.left if wanted(change))
        self.left = [change for change in self.left if change not in taken]
        return taken

    def _budget(self, config: Configuration) -> Budget | None:
        return self.sizing.ledger.budget(config) if self.sizing.has_budget else None


def _riders(changes: Sequence[Change]) -> str:
    if any(change.disruption is Disruption.RELOAD for change in changes):
        return "Settings that need only a reload are here because they are sized for what follows the restart."
    return ""


def _spends_memory(change: Change) -> bool:
    if change.name not in (*_SPEND_MEMORY, "shared_buffers") or change.current is None:
        return False
    return SETTINGS[change.name].amount(change.proposed) > SETTINGS[change.name].amount(change.current)
