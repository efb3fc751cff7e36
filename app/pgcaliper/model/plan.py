"""The one plan that all advice comes from, and the budget behind it."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from msgspec import Struct

from pgcaliper.model.activity import quoted
from pgcaliper.model.capacity import Capacity
from pgcaliper.model.diagnosis import Diagnosis
from pgcaliper.model.effects import Effect
from pgcaliper.model.findings import Finding
from pgcaliper.model.forecast import Relation
from pgcaliper.model.outlook import Outlook
from pgcaliper.model.pooler import PoolerEdit


class Disruption(StrEnum):
    """What a change needs before it takes effect, mildest first."""

    NONE = "none"
    RELOAD = "reload"
    RESTART = "restart"
    REBOOT = "reboot"

    @property
    def word(self) -> str:
        return "no downtime" if self is Disruption.NONE else self.value


PoolOrder = Literal["before-restart", "while-stopped", "at-boot", "after-restart"]
"""When the pool of huge pages changes size, relative to the restart that goes with it."""


class Change(Struct, frozen=True, kw_only=True):
    name: str
    scope: Literal["setting", "sysctl", "host", "role"] = "setting"
    """A PostgreSQL setting, a kernel parameter, something else on the host, or a role's own setting."""
    current: str | None
    proposed: str
    disruption: Disruption
    reason: str
    arithmetic: str = ""
    finding: str
    """The code of the finding that calls for it."""
    pinned: bool = False
    effect: Effect | None = None
    """None only in advice given before effects were stated."""
    role: str = ""
    database: str = ""
    """Where the role's setting holds. Empty for every database."""
    inherited: bool = False
    """The role has no value of its own today."""

    @property
    def label(self) -> str:
        where = f" in {quoted(self.database)}" if self.database else ""
        return f"{self.name} for role {quoted(self.role)}{where}" if self.role else self.name


NEW_SESSIONS_ONLY = (
    "Only new sessions get a role's value. A pooler or an application's own pool keeps old ones until they are "
    "recycled, as with PgBouncer's RECONNECT."
)


TRANSACTION_CHECKLIST = (
    "No SET or SET ROLE outside a transaction; it would leak to other clients. SET LOCAL is safe.",
    "No LISTEN, session advisory locks or WITH HOLD cursors.",
    "No temporary table that outlives its transaction.",
    "No SQL PREPARE. A driver's own prepared statements work from PgBouncer 1.21, with max_prepared_statements set.",
    "Migrations, backups and administration keep a direct connection.",
)
"""What the application's owner must confirm before transaction pooling."""


class Pooler(Struct, frozen=True):
    pool_mode: Literal["transaction", "session"]
    default_pool_size: int
    max_client_conn: int
    max_db_connections: int
    reason: str = ""
    arithmetic: str = ""
    effect: Effect | None = None
    existing: bool = False
    edits: tuple[PoolerEdit, ...] = ()
    """For one that exists, what changes. For a new one, the databases that get a pool of another size."""

    @property
    def outline(self) -> str:
        if not self.existing:
            return f"{self.pool_mode} mode, pools of {self.default_pool_size:,}"
        return ", ".join(
            f"{each.name}{f' of {owner}' if (owner := each.database or each.role) else ''} "
            f"{each.current} → {each.proposed}"
            for each in self.edits
            if not each.if_present
        )

    @property
    def multiplexes(self) -> bool:
        """Whether bringing it in makes the backends fewer."""
        return self.pool_mode == "transaction" and not self.existing


class Stage(Struct, frozen=True, kw_only=True):
    """Changes that are made together. A stage is safe once those before it are done."""

    name: str
    title: str
    disruption: Disruption
    reason: str
    changes: tuple[Change, ...] = ()
    independent: bool = False
    """It holds only settings, and waits on neither the host nor a pooler."""
    pool_order: PoolOrder | None = None
    """For a stage that restarts onto a resized pool of huge pages."""
    peak: "Budget | None" = None
    """The budget at the tightest moment of the stage."""
    cached: tuple[Relation, ...] = ()
    """For a stage that restarts: the tables and indexes that took most of the cache, to be loaded again."""


class Plan(Struct, frozen=True):
    changes: tuple[Change, ...] = ()
    """As they stand once every stage is done."""
    pooler: Pooler | None = None
    stages: tuple[Stage, ...] = ()
    warnings: tuple[str, ...] = ()
    """Such as a pinned value that breaks the budget."""
    huge_page_memory: int = 0
    """The bytes of huge pages that the planned server takes, without those that others hold in the same pool."""
    role_stage: Stage | None = None
    """The roles' own settings. It is kept apart from `stages` and `changes`, where older releases could not read it."""

    @property
    def role_changes(self) -> tuple[Change, ...]:
        return self.role_stage.changes if self.role_stage else ()

    @property
    def all_changes(self) -> tuple[Change, ...]:
        return (*self.changes, *self.role_changes)

    @property
    def all_stages(self) -> tuple[Stage, ...]:
        """In order. The roles come first if they wait for no memory to be freed."""
        if not (roles := self.role_stage):
            return self.stages
        return (roles, *self.stages) if roles.independent else (*self.stages, roles)

    @property
    def settings(self) -> dict[str, str]:
        return {change.name: change.proposed for change in self.changes if change.scope == "setting"}

    @property
    def sysctl(self) -> dict[str, int]:
        return {change.name: int(change.proposed) for change in self.changes if change.scope == "sysctl"}

    @property
    def effects(self) -> dict[str, Effect]:
        """By the name of the change, `pooler`, or `role_work_mem`."""
        effects = {change.name: change.effect for change in self.changes}
        effects["role_work_mem"] = next((change.effect for change in self.role_changes), None)
        effects["pooler"] = self.pooler.effect if self.pooler else None
        return {name: effect for name, effect in effects.items() if effect}

    @property
    def disruption(self) -> Disruption:
        return max((stage.disruption for stage in self.stages), key=list(Disruption).index, default=Disruption.NONE)


class Budget(Struct, frozen=True, kw_only=True):
    """Where memory goes, in bytes."""

    memory: int
    """What this server may use: RAM or its cgroup's limit, less what others hold."""
    shared_segment: int
    page_tables: int
    backends: int
    working_memory: int
    maintenance: int
    unused_huge_pages: int
    os_reserve: int

    @property
    def parts(self) -> dict[str, int]:
        return {
            "Shared memory": self.shared_segment,
            "Page tables": self.page_tables,
            "Backends": self.backends,
            "Working memory": self.working_memory,
            "Maintenance": self.maintenance,
            "Unused huge pages": self.unused_huge_pages,
            "OS reserve": self.os_reserve,
        }

    @property
    def needed(self) -> int:
        return sum(self.parts.values())

    @property
    def os_cache(self) -> int:
        return max(self.memory - self.needed, 0)

    @property
    def fits(self) -> bool:
        return self.needed <= self.memory


class Budgets(Struct, frozen=True):
    """At the expected peak of active sessions, and with every connection busy."""

    now: Budget
    planned: Budget
    now_worst: Budget
    planned_worst: Budget


class PageTableModel(Struct, frozen=True, kw_only=True):
    """The ceiling that each long-lived backend's page tables tend to, in bytes."""

    connections: int
    max_connections: int
    measured: int | None
    per_backend_now: int
    per_backend_planned: int
    """With the planned buffers on ordinary pages."""
    per_backend_huge_pages: int
    warning_level: int | None


class Advice(Struct, frozen=True, kw_only=True):
    given_at: datetime
    rules_version: str
    findings: tuple[Finding, ...]
    """One for each check, by priority."""
    plan: Plan
    budgets: Budgets | None = None
    page_tables: PageTableModel | None = None
    outlook: Outlook | None = None
    diagnosis: Diagnosis | None = None
    capacity: Capacity | None = None
    planned_capacity: Capacity | None = None
    """Both are None without an observed workload."""
