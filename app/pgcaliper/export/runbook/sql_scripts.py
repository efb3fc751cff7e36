"""Builds the plan's psql scripts from the templates in resources/psql."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from pgcaliper.assets import resource
from pgcaliper.export.runbook.scripting import assessed_value, system_digest
from pgcaliper.model.facts import Facts, Origin
from pgcaliper.model.plan import Change
from pgcaliper.model.runbook import Step
from pgcaliper.model.snapshot import Identity

STOP_ON_ERROR = "\\set ON_ERROR_STOP on"
_FIRST_WITH_FILE_SETTINGS = 9.5
_NOT_PLAIN = re.compile(r"[^A-Za-z0-9_ .@-]")
_DIGEST = "left(encode(sha256(system_identifier::text::bytea), 'hex'), 16)"
NOT_SUPERUSER = "SELECT 'This needs a superuser.'::text WHERE current_setting('is_superuser') <> 'on'"


def literal(text: str) -> str:
    """Quoted for SQL or a configuration file. Values are numbers and words, so anything else is dropped."""
    return "'" + "".join(each for each in text if each.isascii() and (each.isalnum() or each in " ._+-")) + "'"


def escaped_name(name: str, mark: str) -> str:
    """Anything unusual is a Unicode escape, so that no name can end a dollar quote, a line or a code block."""
    escaped = _NOT_PLAIN.sub(lambda found: f"\\+{ord(found[0]):06X}", name)
    return f"{'' if escaped == name else 'U&'}{mark}{escaped}{mark}"


def refusals(problems: Iterable[str]) -> tuple[str, ...]:
    """A script's preamble. Each query gives the reason to refuse, if there is one."""
    blocks = (_template("refuse").format(problem="\n" + textwrap.indent(each, "  ")) for each in problems)
    return (STOP_ON_ERROR, *blocks)


def another_server(facts: Facts, identity: Identity) -> list[str]:
    if not (digest := system_digest(facts, identity)):
        return []
    problem = "This is not the server that was assessed: its system identifier differs."
    return [f"SELECT '{problem}'::text\n  FROM pg_control_system() WHERE {_DIGEST} <> '{digest}'"]


def another_role(facts: Facts) -> list[str]:
    """A primary and its standbys share their system identifier."""
    if facts["server.standby"].origin is not Origin.MEASURED:
        return []
    role, test = ("standby", "NOT ") if facts.flag("server.standby") else ("primary", "")
    return [f"SELECT 'This step is for a {role}, and this server is not one.'::text WHERE {test}pg_is_in_recovery()"]


def changed_since(facts: Facts, changes: Sequence[Change]) -> list[str]:
    rows = [(each.name, value, each.proposed) for each in changes if (value := assessed_value(facts, each))]
    return [_template("changed_since").format(rows=_rows(rows))] if rows else []


def unexpected_files(facts: Facts, changes: Sequence[Change]) -> list[str]:
    """Errors that would defeat a reload or a start, and values that the rollback would lose."""
    if not _has_file_settings(facts):
        return []
    details = facts.setting_details
    rows = [
        (each.name, detail.altered_to or "", each.proposed)
        for each in changes
        if (detail := details.get(each.name)) and (detail.altered_to is not None or facts.auto_conf_known)
    ]
    return [_template("file_errors"), *([_template("altered_since").format(rows=_rows(rows))] if rows else [])]


def altered_by_others(facts: Facts, changes: Sequence[Change]) -> list[str]:
    """Values in postgresql.auto.conf that a rollback would erase, whether or not they are in effect yet."""
    altered = {name: detail.altered_to for name, detail in facts.setting_details.items()}
    rows = [(each.name, altered.get(each.name) or each.current or "", each.proposed) for each in changes]
    return [_template("altered_by_others").format(rows=_rows(rows))] if _has_file_settings(facts) else []


def all_or_none(facts: Facts, statements: str, values: Mapping[str, str]) -> str:
    """The ALTER SYSTEM statements, taken back unless they leave these values in postgresql.auto.conf."""
    if not _has_file_settings(facts):
        return statements
    return _template("alter_system").format(statements=statements, rows=_rows(values.items()))


def reload(changes: Sequence[Change]) -> str:
    return _template("reload").format(names=", ".join(literal(each.name) for each in changes))


def pending_values(facts: Facts, changes: Sequence[Change]) -> list[str]:
    """Fails if a value in postgresql.auto.conf is waiting to replace a planned one."""
    rows = _rows((each.name, each.proposed) for each in changes)
    return [_template("pending_values").format(rows=rows)] if _has_file_settings(facts) else []


def verification(text: str, query: str, file: str, problems: Iterable[str] = (), then: Iterable[str] = ()) -> Step:
    """The query has a column named result. The script fails unless that says ok in every row."""
    script = "\n".join([_template("fail_if_wrong").format(query=query), *then])
    return Step(text, f"{query};", "sql", file, script, refusals(problems))


def _has_file_settings(facts: Facts) -> bool:
    return (facts.major_version or 10) >= _FIRST_WITH_FILE_SETTINGS


def _rows(rows: Iterable[Sequence[str]]) -> str:
    return ",\n               ".join(f"({', '.join(map(literal, row))})" for row in rows)


@cache
def _template(name: str) -> str:
    return resource("psql", f"{name}.sql").read_text(encoding="utf-8").strip()
