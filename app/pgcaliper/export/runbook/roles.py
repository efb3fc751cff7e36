"""Steps for a role's own work_mem. They are plain SQL on the primary, and so the same on every platform."""

from collections.abc import Iterable, Sequence

from pgcaliper.assets import resource
from pgcaliper.export.runbook import sql_scripts
from pgcaliper.export.runbook.sql_scripts import escaped_name, literal
from pgcaliper.model.plan import NEW_SESSIONS_ONLY, Change
from pgcaliper.model.runbook import Step
from pgcaliper.model.units import KB, parse_size

_WHERE = "On the primary, as a role that may alter these roles. The standbys receive it through replication."
_ON_A_STANDBY = "SELECT 'Roles are changed on the primary, and this is a standby.'::text WHERE pg_is_in_recovery()"
_CHANGED = """SELECT string_agg(CASE WHEN role_exists
         THEN format('work_mem of role %I is %s, which is neither the assessed nor the planned value.', role, actual)
         ELSE format('Role %I does not exist.', role) END, ' ')
  FROM ({settings}) AS settings
 WHERE NOT role_exists OR kilobytes NOT IN (assessed, planned)"""
_SESSIONS = """SELECT usename, application_name, count(*), min(backend_start) AS oldest
FROM pg_stat_activity WHERE usename IN ({roles}) GROUP BY 1, 2;"""
_VERIFY = """SELECT role, database, actual, CASE WHEN kilobytes = planned THEN 'ok' ELSE 'WRONG' END AS result
FROM ({settings}) AS settings"""


def steps(changes: Sequence[Change], another_server: Sequence[str]) -> tuple[list[Step], list[Step], list[Step]]:
    """To apply, verify and roll back."""
    settings = _settings(changes)
    checks = sql_scripts.refusals([*another_server, _ON_A_STANDBY, _CHANGED.format(settings=settings)])

    def transaction(text: str, file: str, statements: Iterable[str]) -> Step:
        return Step(text, "\n".join(["BEGIN;", *statements, "COMMIT;"]), "sql", file, preamble=checks)

    apply = (f"{_alter(each)} SET work_mem = {literal(each.proposed)};" for each in changes)
    restore = (
        f"{_alter(each)} RESET work_mem;"
        if each.inherited
        else f"{_alter(each)} SET work_mem = {literal(each.current or '')};"
        for each in changes
    )
    verify = _VERIFY.format(settings=settings)
    return (
        [transaction(f"Set each role's work_mem. {_WHERE}", "apply.sql", apply), _old_sessions(changes)],
        [sql_scripts.verification("Every row must say ok.", verify, "verify.sql", another_server)],
        [transaction(f"Restore each role's work_mem. {_WHERE}", "rollback.sql", restore), Step(NEW_SESSIONS_ONLY)],
    )


def _old_sessions(changes: Sequence[Change]) -> Step:
    roles = ", ".join(dict.fromkeys(escaped_name(each.role, "'") for each in changes))
    return Step(f"{NEW_SESSIONS_ONLY} This shows how old they are:", _SESSIONS.format(roles=roles), "sql")


def _alter(change: Change) -> str:
    role, database = (escaped_name(name, '"') for name in (change.role, change.database))
    return f"ALTER ROLE {role} IN DATABASE {database}" if change.database else f"ALTER ROLE {role}"


def _settings(changes: Sequence[Change]) -> str:
    def row(change: Change) -> str:
        assessed = 0 if change.inherited else parse_size(change.current or "0") // KB
        names = ", ".join(escaped_name(name, "'") for name in (change.role, change.database))
        return f"({names}, {assessed}, {parse_size(change.proposed) // KB})"

    template = resource("psql", "role_work_mem.sql").read_text(encoding="utf-8").strip()
    return template.format(rows=", ".join(map(row, changes)))
