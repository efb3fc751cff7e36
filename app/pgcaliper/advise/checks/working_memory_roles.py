"""The working memory check's changes and words where a few roles cause the spills."""

from pgcaliper.advise.budget import RoleMemory
from pgcaliper.advise.effects import on_spills
from pgcaliper.advise.sizing import role_memory as rule
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import sentences
from pgcaliper.model.activity import quoted
from pgcaliper.model.findings import CheckCode
from pgcaliper.model.plan import NEW_SESSIONS_ONLY, Change, Disruption
from pgcaliper.model.settings import SETTINGS
from pgcaliper.model.units import counted, human_size, listed, parse_size, percent


def role_changes(sizing: Sizing) -> list[Change]:
    return [change for memory in sizing.planned.roles for change in _changes(sizing, memory)]


def _changes(sizing: Sizing, memory: RoleMemory) -> list[Change]:
    """A role's value for one database outranks its general one, so a smaller one of those is raised too."""
    show, pinned = SETTINGS["work_mem"].show, rule.PIN in sizing.server.pins
    own = {each.database: parse_size(each.value) for each in rule.own_work_mem(sizing.server, memory.role)}
    present = {"": rule.present_work_mem(sizing.ledger, memory.role)}
    present |= {database: size for database, size in own.items() if database and size < memory.work_mem}
    reason = "This role's sorts and hashes spill to disk, and the budget has room to keep them in memory."
    return [
        Change(
            name="work_mem",
            scope="role",
            role=memory.role,
            database=database,
            inherited=database not in own,
            current=show(size),
            proposed=show(memory.work_mem),
            disruption=Disruption.NONE,
            reason="Pinned, for each role that spills to disk." if pinned else reason,
            arithmetic=f"{counted(memory.processes, 'process', 'processes')} of the role active at once × "
            f"{human_size(sizing.ledger.per_role_query(memory))} for the sorts and hashes of one query = "
            f"{human_size(memory.processes * sizing.ledger.per_role_query(memory))} at the expected peak.",
            finding=CheckCode.WORKING_MEMORY,
            pinned=pinned,
            effect=on_spills(sizing),
        )
        for database, size in present.items()
        if size != memory.work_mem
    ]


def who_spills(sizing: Sizing) -> str:
    roles = sizing.facts.profile.spilling_roles[: rule.MOST_ROLES] if sizing.facts.profile else ()
    shares = [f"{percent(each.share)} from role {quoted(each.role)}" for each in roles]
    return f"Of the spills, {listed(shares)}.".replace(" from ", " come from ", 1) if shares else ""


def planned_step(sizing: Sizing) -> str:
    """Empty if the plan changes no role."""
    values = dict.fromkeys(f"{each.proposed} for role {quoted(each.role)}" for each in role_changes(sizing))
    return f"Set work_mem to {listed(list(values))} with ALTER ROLE, as in the plan." if values else ""


def action(sizing: Sizing) -> str:
    planned = {each.role: each.work_mem for each in sizing.planned.roles}
    step = planned_step(sizing)
    by_hand = [
        f"Role {quoted(role.role)} already has {human_size(rule.present_work_mem(sizing.ledger, role.role))}, enough "
        "for these spills, but only new sessions get it. Have its sessions reconnect. If they still spill, "
        f"try {human_size(wanted)}."
        if rule.awaits_reconnection(sizing.ledger, role)
        else f"Role {quoted(role.role)} needs about {human_size(wanted)}, which the plan cannot give to all of its "
        "sessions. Give it only to the statements that spill, with SET LOCAL, or make them sort less."
        for role in rule.spilling_roles(sizing.server)
        if (wanted := rule.wanted_work_mem(sizing.ledger, role)) > planned.get(role.role, sizing.planned.work_mem)
    ]
    return sentences(step, NEW_SESSIONS_ONLY if step else "", *by_hand)


def arithmetic(sizing: Sizing) -> list[str]:
    needs = [
        f"Role {quoted(role.role)}: a spill of {human_size(rule.spill_size(sizing.server, role))} × "
        f"{rule.IN_MEMORY_FACTOR} in memory, and at least twice today's work_mem, rounds up to "
        f"{human_size(rule.wanted_work_mem(sizing.ledger, role))}."
        for role in rule.spilling_roles(sizing.server)
        if not rule.awaits_reconnection(sizing.ledger, role)
    ]
    return [*needs, *dict.fromkeys(change.arithmetic for change in role_changes(sizing))]
