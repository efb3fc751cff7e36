"""What was changed between two assessments, and the counts that each change acts on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pgcaliper.model.assessment import Assessment
from pgcaliper.model.facts import Facts
from pgcaliper.model.plan import Plan

_POOL_SETTINGS = re.compile(r"pool_(size|mode)$|^max_(db|user)_connections$")
_PLANNER = (
    r"\w+_cost|enable_\w+|effective_cache_size|work_mem|hash_mem_multiplier|max_parallel_workers\w*|plan_cache_mode"
)
_COUNTS_OF_SETTINGS = {
    "shared_buffers": ("reads",),
    "work_mem|hash_mem_multiplier": ("spills",),
    "max_wal_size|checkpoint_timeout": ("wal", "early-checkpoints"),
    "wal_compression|full_page_writes": ("wal",),
    _PLANNER: ("blocks",),
}
FEWER_BEHIND_A_POOLER = 0.5


@dataclass(frozen=True)
class AppliedChange:
    name: str
    """As a sentence names it."""
    counts: tuple[str, ...] = ()
    """The keys of the figures through which it can change the latency."""
    changes_rows_read: bool = False


NEW_POOLER = AppliedChange("connection pooling", ("logins", "backends", "pooler-wait"), changes_rows_read=True)
POOL_SIZES = AppliedChange("the pool's settings", ("pooler-wait",))
HUGE_PAGES = AppliedChange("huge pages", ("page-tables",))
ROLE_WORK_MEM = AppliedChange("the roles' work_mem", ("spills", "blocks"), changes_rows_read=True)


def applied_changes(before: Assessment, after: Assessment, settings: Sequence[str]) -> list[AppliedChange]:
    """Whether the plan called for them or not. `settings` are the names of those that differ."""
    old, new = before.facts, after.facts
    others = {
        NEW_POOLER: _pooler_came(before, after),
        POOL_SIZES: _pools_differ(old, new),
        HUGE_PAGES: {old.flag("server.huge_pages_in_use"), new.flag("server.huge_pages_in_use")} == {True, False},
        ROLE_WORK_MEM: _role_work_mem(old) != _role_work_mem(new),
    }
    return [*map(_of_setting, settings), *(change for change, made in others.items() if made)]


def _of_setting(name: str) -> AppliedChange:
    counts = (key for names, keys in _COUNTS_OF_SETTINGS.items() if re.fullmatch(names, name) for key in keys)
    return AppliedChange(name, tuple(counts), changes_rows_read=bool(re.fullmatch(_PLANNER, name)))


def was_applied(name: str, before: Assessment, after: Assessment) -> bool:
    """Whether a change of the earlier plan was made. `name` is its key in `Plan.effects`."""
    plan, facts = before.advice.plan if before.advice else Plan(), after.facts
    if name == "pooler":
        existing = plan.pooler and plan.pooler.existing
        return _pools_differ(before.facts, facts) if existing else _pooler_came(before, after)
    if name == "role_work_mem":
        return all(_work_mem_of(facts, each.role, each.database) == each.proposed for each in plan.role_changes)
    if name in ("huge_pages", "vm.nr_hugepages"):
        return bool(facts.flag("server.huge_pages_in_use"))
    if name == "wal_compression" and plan.settings.get(name) != "off":
        # Any method counts, and from version 15 the server shows `on` as pglz.
        return facts.setting(name) not in (None, "off")
    return name in plan.settings and facts.setting(name) == plan.settings[name]


def _role_work_mem(facts: Facts) -> set[tuple[str, str, str]]:
    return {(each.role, each.database, each.value) for each in facts.overrides if each.name == "work_mem"}


def _work_mem_of(facts: Facts, role: str, database: str) -> str | None:
    """The value in effect, wherever it was set."""
    values = {(each_role, each_database): value for each_role, each_database, value in _role_work_mem(facts)}
    scopes = (role, database), (role, ""), ("", database), ("", "")
    return next((values[scope] for scope in scopes if scope in values), facts.setting("work_mem"))


def _pooler_came(before: Assessment, after: Assessment) -> bool:
    """A pooler that merely runs on the host may serve another server, or nobody yet."""
    old, new = before.facts, after.facts
    if _carries_load(old):
        return False
    was, now = old.number("server.connections.total"), new.number("server.connections.total")
    fewer = was is not None and now is not None and now <= FEWER_BEHIND_A_POOLER * was
    if old.pooler or old.text("pooler.sign"):
        # It may have been in use all along, and only not read.
        return _carries_load(new) and fewer
    return _carries_load(new) or (fewer and bool(new.pooler or new.text("pooler.sign")))


def _carries_load(facts: Facts) -> bool:
    activity = facts.pooler.activity if facts.pooler else None
    return bool(facts.flag("server.behind_pooler") or (activity and any(load.rate for load in activity.loads)))


def _pools_differ(before: Facts, after: Facts) -> bool:
    """Pools come and go with their clients, so only those that both saw are compared."""
    if not (before.pooler and after.pooler):
        return False
    old, new = (
        {
            **{name: value for name, value in pooler.settings.items() if _POOL_SETTINGS.search(name)},
            **{
                pool.name: (pool.size, pool.mode, pool.reserve, pool.database_limit, pool.role_limit)
                for pool in pooler.pools
            },
        }
        for pooler in (before.pooler, after.pooler)
    )
    return any(old[key] != new[key] for key in old.keys() & new.keys())
