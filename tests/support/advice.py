"""Described servers, and what they look like once a plan is carried out."""

from datetime import UTC, datetime

from pgcaliper.advise.advisor import advise
from pgcaliper.advise.commit_limit import CommitLimit
from pgcaliper.advise.server import Server
from pgcaliper.advise.sizing.memory import choose_sizes
from pgcaliper.interpret.assumptions import with_entered
from pgcaliper.interpret.entry import parse_entry
from pgcaliper.model.facts import Facts, inferred, measured
from pgcaliper.model.units import parse_size

NOW = datetime(2026, 6, 1, tzinfo=UTC)

_KEYS = {
    "ram": "host.memory.total",
    "limit": "host.memory.limit",
    "cpus": "host.cpu.count",
    "storage": "host.storage.class",
    "dedicated": "host.dedicated",
    "pool": "host.huge_pages.total",
    "free_pages": "host.huge_pages.free",
    "page": "host.huge_pages.size",
    "pool_limit": "host.huge_pages.limit",
    "system": "host.os",
    "version": "server.version",
    "platform": "server.platform",
    "standbys": "server.standbys",
    "data": "server.data_size",
    "page_tables": "server.page_tables",
    "connections": "server.connections.total",
    "active": "server.connections.active",
    "in_transaction": "server.connections.idle_in_transaction",
    "churn": "server.connections.opened_per_second",
    "kind": "workload.kind",
    "pooling_safe": "workload.transaction_pooling_safe",
    "no_pooler": "constraints.no_pooler",
    "no_huge_pages": "constraints.no_huge_pages",
    "no_restart": "constraints.no_restart",
}
_HEALTHY = {
    "ram": "16GB",
    "cpus": 8,
    "pool": 0,
    "version": "17.2",
    "data": "100GB",
    "connections": 20,
    "active": 4,
    "kind": "oltp",
    "shared_buffers": "4GB",
    "effective_cache_size": "12GB",
}

# On a managed service, what a description leaves out is unknown.
STATED_DEFAULTS = {
    "max_wal_size": "1GB",
    "checkpoint_timeout": "5min",
    "wal_compression": "off",
    "random_page_cost": "4",
}


def described(seen=None, **entered):
    """A healthy 16 GB server, but for these entered values (None leaves one out) and the measured facts in `seen`."""
    keyed = {_KEYS.get(name, f"settings.{name}"): value for name, value in (_HEALTHY | entered).items()}
    facts = with_entered(Facts(), {key: parse_entry(key, value) for key, value in keyed.items() if value is not None})
    return facts.overlaid({key: measured(value, "a test") for key, value in (seen or {}).items()})


def advised(facts, **choices):
    return advise(facts, now=NOW, **choices)


def finding(advice, code):
    return next(each for each in advice.findings if each.code == code)


def prose(found):
    parts = [found.title, found.seen, found.meaning, found.action, found.confidence_reason, found.effect]
    return " ".join([*parts, *found.arithmetic, *found.checklist])


def final_buffers(facts, advice):
    return parse_size(advice.plan.settings.get("shared_buffers") or facts.setting("shared_buffers"))


def after(facts, advice):
    """What a second assessment would find once every stage is done, but for a pooler still to be confirmed."""
    plan = advice.plan
    values = {f"settings.{name}": value for name, value in plan.settings.items()}
    for name, value in plan.sysctl.items():
        values["host.huge_pages.total" if name == "vm.nr_hugepages" else f"host.{name}"] = value
    if facts.known("server.page_tables") and advice.budgets:
        values["server.page_tables"] = advice.budgets.planned.page_tables
    if facts.known("server.private_memory") and advice.budgets:
        values["server.private_memory"] = advice.budgets.planned.backends
    if facts.known("host.memory.committed") and advice.budgets:
        sizing = choose_sizes(Server(facts))
        values["host.memory.committed"] = CommitLimit(sizing.ledger).demand(sizing.planned)
    if plan.pooler and facts.flag("workload.transaction_pooling_safe"):
        values["server.behind_pooler"] = True
        for key in "server.connections.total", "server.connections.active":
            values[key] = min(facts.integer(key), plan.pooler.default_pool_size)
    return facts.overlaid({key: inferred(value, "the plan") for key, value in values.items()})
