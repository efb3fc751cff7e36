"""The SQL for safeguards and login limits. It is no stage of the plan, as each needs a decision by its owner."""

from collections.abc import Iterator

from pgcaliper.export.runbook.locks import end_idle_transaction
from pgcaliper.export.runbook.self_managed import AlterSystem
from pgcaliper.export.runbook.sql_scripts import escaped_name
from pgcaliper.export.runbook.stages import steps_for_platform
from pgcaliper.model.activity import quoted
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.login_limit import login_limit
from pgcaliper.model.runbook import Step

_SWITCHES = ("fsync", "full_page_writes", "autovacuum")


def safeguard_steps(assessment: Assessment) -> Iterator[Step]:
    facts = assessment.facts
    if isinstance(steps_for_platform(facts, assessment.identity), AlterSystem):
        for name in _SWITCHES:
            if facts.setting(name) == "off":
                text = f"To turn {name} on, run this as a superuser. Then check it with SHOW {name}."
                yield Step(text, f"ALTER SYSTEM SET {name} = on;\nSELECT pg_reload_conf();", "sql")
    sources = facts.hazard_sources
    if facts.abandoned_transaction and sources.idle_client:
        yield end_idle_transaction(sources.idle_pid, sources.idle_client, sources.idle_seconds)
    if facts.integer("server.inactive_slots") and (slot := sources.slot):
        name = escaped_name(slot, "'")
        yield Step(
            f"Only if the consumer of {quoted(slot)} is gone for good, drop the slot. This cannot be undone.",
            "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots\n"
            f"WHERE slot_name = {name} AND NOT active;",
            "sql",
        )


def login_limit_steps(assessment: Assessment) -> Iterator[Step]:
    limit = login_limit(assessment.facts)
    if limit and limit.near and limit.raised > limit.allowed:
        name = escaped_name(limit.name, '"')
        yield Step(
            f"Unless its limit of {limit.allowed:,} is intended, let the {limit.label} open more connections.",
            f"ALTER {limit.kind.upper()} {name} CONNECTION LIMIT {limit.raised};",
            "sql",
        )
