"""Memory settings that roles and databases have of their own, which the server's settings do not show."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from pgcaliper.interpret.rows import Backend, Rows, decoded
from pgcaliper.model.facts import Fact, Facts, Override, inferred, measured
from pgcaliper.model.settings import BLOCK
from pgcaliper.model.units import KB, parse_size, show_size

RoleAndDatabase = tuple[str, str]
"""A role and a database."""
_UNITS = {"work_mem": KB, "maintenance_work_mem": KB, "temp_buffers": BLOCK}


def overrides(rows: Rows) -> tuple[Override, ...]:
    """With each size in a unit, as SHOW would print it."""
    found = []
    for each in decoded(rows, "overrides", list[Override]) or ():
        try:
            if not each.is_memory:
                found.append(each)
            elif each.name not in _UNITS:
                found.append(replace(each, value=f"{float(each.value):g}"))
            else:
                size = int(each.value) * _UNITS[each.name] if each.value.isdecimal() else parse_size(each.value)
                found.append(replace(each, value=show_size(size)))
        except ValueError:
            continue
    return tuple(found)


def own_settings(facts: Facts, login: RoleAndDatabase) -> dict[str, str]:
    """What a session of this role in this database starts with, where that is not the server's value."""
    role, database = login
    weakest_first = ("", ""), ("", database), (role, ""), (role, database)
    return {
        each.name: each.value
        for scope in weakest_first
        for each in facts.overrides
        if (each.role, each.database) == scope
    }


def query_memory(facts: Facts, login: RoleAndDatabase) -> int:
    """What one busy session of it may take, or zero if that is no more than any other session may."""
    own = own_settings(facts, login)
    work_mem, multiplier = facts.setting_size("work_mem") or 0, facts.setting_number("hash_mem_multiplier") or 1
    size = parse_size(own["work_mem"]) if "work_mem" in own else work_mem
    memory = size * float(own.get("hash_mem_multiplier", multiplier)) + parse_size(own.get("temp_buffers", "0"))
    return round(memory) if memory > work_mem * multiplier else 0


def own_working_memory(facts: Facts, busy: Mapping[RoleAndDatabase, int]) -> tuple[int, int]:
    """How many of the busy sessions have more working memory than the server gives, and how much they have in all."""
    sizes = [(count, size) for login, count in busy.items() if (size := query_memory(facts, login))]
    return sum(count for count, _ in sizes), sum(count * size for count, size in sizes)


def override_facts(facts: Facts, backends: Sequence[Backend]) -> dict[str, Fact]:
    found = {}
    source = "pg_db_role_setting"
    maintenance = [parse_size(each.value) for each in facts.overrides if each.name == "maintenance_work_mem"]
    if max(maintenance, default=0) > (facts.setting_size("maintenance_work_mem") or 0):
        found["server.own_maintenance_memory"] = measured(max(maintenance), f"The largest in {source}")
    busy = _logins(each for each in backends if each.activity in ("active", "hidden"))
    sessions, memory = own_working_memory(facts, busy)
    if any(each.activity == "hidden" for each in backends) and sessions:
        # Who is busy cannot be seen, so one of them is counted at the mean.
        sessions, memory = 1, memory // sessions
    largest = max((query_memory(facts, (each.role, each.database)) for each in facts.overrides), default=0)
    if memory >= largest and sessions:
        origin, source = measured, f"{source}, for the sessions that were busy"
    elif largest:
        origin, source, sessions, memory = inferred, f"{source}, for one session of the largest", 1, largest
    else:
        return found
    return found | {
        "server.own_working_memory": origin(memory, source),
        "server.own_working_memory_sessions": origin(sessions, source),
    }


def _logins(backends: Iterable[Backend]) -> Counter[RoleAndDatabase]:
    return Counter((each.role, each.database) for each in backends)
