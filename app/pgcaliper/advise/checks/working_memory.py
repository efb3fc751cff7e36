"""Do sorts spill to disk, and could they or maintenance use memory that is lying spare?"""

from functools import partial

from msgspec.structs import replace

from pgcaliper.advise import sources
from pgcaliper.advise.check import Check
from pgcaliper.advise.checks import logged_load
from pgcaliper.advise.checks import working_memory_roles as roles
from pgcaliper.advise.effects import on_spills
from pgcaliper.advise.sizing import role_memory
from pgcaliper.advise.sizing import working_memory as rule
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import (
    default_caveat,
    no_memory,
    no_server,
    observation_caveat,
    peak_caveat,
    sentences,
    set_to,
    unknown_finding,
    with_caveats,
)
from pgcaliper.model.effects import NO_MEASURABLE_GAIN, Effect
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.plan import Change
from pgcaliper.model.units import counted, human_size

CODE = CheckCode.WORKING_MEMORY
_finding = partial(Finding, code=CODE)

EXPLANATION = (
    "work_mem is what one sort or hash may use before it spills to disk, and every active session can take it at "
    "once. maintenance_work_mem does the same for vacuum and index builds."
)


def propose(sizing: Sizing) -> list[Change]:
    now, planned, ledger = sizing.now, sizing.planned, sizing.ledger
    changes = []
    if planned.work_mem > now.work_mem:
        arithmetic = (
            f"({planned.active:,} active + {counted(ledger.parallel_workers(planned.active), 'parallel worker')}) × "
            f"{human_size(ledger.per_query(planned.work_mem))} for sorts and hashes = "
            f"{human_size(sizing.budget_planned.working_memory)} at the expected peak."
        )
        reason = "The budget has room for larger sorts and hashes to stay in memory."
        if rule.spills(sizing.server):
            reason = "Sorts or hashes spill to disk, and the budget has room to keep them in memory."
        changes += sizing.setting("work_mem", planned.work_mem, CODE, reason, arithmetic)
    if planned.maintenance_work_mem > now.maintenance_work_mem:
        arithmetic = f"One vacuum and one index build at once take {human_size(sizing.budget_planned.maintenance)}."
        reason = "Vacuum and index builds need fewer passes over large tables."
        changes += sizing.setting("maintenance_work_mem", planned.maintenance_work_mem, CODE, reason, arithmetic)
    return changes


def examine(sizing: Sizing) -> Finding:
    server, now, planned = sizing.server, sizing.now, sizing.planned
    if not server.has_server:
        return no_server(CODE, "The memory for sorts and maintenance was not seen")
    if not sizing.has_budget:
        return no_memory(CODE, "The memory for sorts cannot be sized without the server's RAM")
    seen = (
        f"work_mem is {human_size(now.work_mem)} and maintenance_work_mem is {human_size(now.maintenance_work_mem)}, "
        f"with {counted(now.active, 'active session')} at peak."
    )
    described = partial(_finding, seen=seen, meaning=EXPLANATION, confidence="medium")
    if rule.spills(server):
        return with_caveats(_spilling(sizing, seen), observation_caveat(server), default_caveat(server, "work_mem"))
    if changes := propose(sizing):
        finding = described(
            severity=Severity.WARNING if server.kind == "olap" else Severity.INFO,
            title="There is spare memory for larger sorts and maintenance",
            action=f"Raise {set_to(changes)}" + (", together with shared_buffers." if sizing.buffers_change else "."),
            arithmetic=tuple(change.arithmetic for change in changes),
            confidence_reason="The budget shows that it is safe, and no spills call for it.",
            effect="Fewer sorts spill to disk, and maintenance on large tables finishes sooner.",
        )
        return with_caveats(finding, peak_caveat(server), default_caveat(server, "work_mem"))
    if (planned.work_mem, planned.maintenance_work_mem) != (now.work_mem, now.maintenance_work_mem):
        return described(
            severity=Severity.INFO,
            title="The memory for sorts and maintenance changes with the plan",
            action=f"The plan has work_mem at {human_size(planned.work_mem)} and maintenance_work_mem at "
            f"{human_size(planned.maintenance_work_mem)}. A job that needs more can raise them for its own session.",
            confidence_reason="They were pinned, or lowered to fit the budget.",
        )
    if not sizing.facts.known("workload.temp_per_second") or sizing.facts.flag("workload.idle"):
        title = "Spills to disk are unknown, as temporary files were not counted under load"
        action = "Observe the server at a busy time, or enter the rate of temp_bytes in pg_stat_database."
        return unknown_finding(CODE, title, seen, action, "workload.temp_per_second")
    passed = described(
        severity=Severity.OK,
        title="Sorts and hashes rarely spill to disk",
        action="Nothing to do.",
        confidence="high",
        confidence_reason="The server counts its temporary files.",
    )
    return with_caveats(passed, observation_caveat(server))


def _spilling(sizing: Sizing, settings: str) -> Finding:
    rate, size = sizing.facts.number("workload.temp_per_second") or 0, sizing.facts.number("workload.temp_file_size")
    changes, wanted = propose(sizing), rule.work_mem_for_spills(sizing.ledger)
    fixed = sizing.planned.work_mem >= (wanted or sizing.now.work_mem + 1)
    needs = f", which takes about {human_size(wanted)}" if wanted else ""
    by_hand = (
        f"Give work_mem only to the statements that spill{needs}: with SET LOCAL, or a role of their own. "
        "log_temp_files = 0 shows which they are. The plan cannot give that much to every connection."
    )
    arithmetic = [change.arithmetic for change in changes]
    if size and wanted:
        arithmetic.insert(
            0,
            f"A mean file of {human_size(size)} × {role_memory.IN_MEMORY_FACTOR} in memory, and at least twice today's "
            f"work_mem, rounds up to {human_size(wanted)}.",
        )
    finding = _finding(
        severity=Severity.WARNING if rate >= rule.HEAVY_SPILLS else Severity.INFO,
        title=f"Sorts and hashes spill {human_size(rate)} a second to disk",
        seen=sentences(
            settings,
            f"The temporary files are {human_size(size)} on average." if size else "",
            roles.who_spills(sizing),
        ),
        meaning=EXPLANATION,
        action=sentences(f"Raise {set_to(changes)}." if changes else "", "" if fixed else by_hand),
        arithmetic=tuple(arithmetic),
        confidence="medium",
        confidence_reason="The spills were counted. Their mean size may hide a few that are far larger.",
        effect=on_spills(sizing).text if sizing.planned.work_mem > sizing.now.work_mem else "",
    )
    if not rule.few_roles_spill(sizing.server):
        return finding
    return replace(
        finding,
        action=sentences(roles.action(sizing), f"Raise {set_to(changes)}." if changes else "") or finding.action,
        arithmetic=(*roles.arithmetic(sizing), *(change.arithmetic for change in changes)),
        confidence_reason="The spills were counted. Their sizes were sampled, and a few may be far larger.",
        effect=on_spills(sizing).text if sizing.planned.roles else finding.effect,
    )


def effect(sizing: Sizing, change: Change) -> Effect:
    raised = change.name == "work_mem" and sizing.planned.work_mem > sizing.now.work_mem
    return on_spills(sizing) if raised and rule.spills(sizing.server) else NO_MEASURABLE_GAIN


CHECK = Check(
    CODE,
    "Memory for sorts and maintenance",
    EXPLANATION,
    (
        f"Spills of {human_size(rule.NOTABLE_SPILLS)} a second are information, and of {human_size(rule.HEAVY_SPILLS)} "
        f"a warning. work_mem then rises to {role_memory.IN_MEMORY_FACTOR} times the mean temporary file, if that "
        "takes no "
        f"more than {rule.SPARE_SHARE_FOR_SPILLS:.0%} of the spare memory. Unknown where spills were not counted.",
        f"Where at most {role_memory.MOST_ROLES} roles cause {role_memory.MOST_SPILLS:.0%} of the spills, they get "
        "that rise "
        f"with ALTER ROLE, up to {human_size(role_memory.LARGEST_WORK_MEM)}, and the server's value is not "
        "raised. Each is sized from its own spills, and counted for the most processes that it had active at once. "
        "A role whose own value would already hold its spills is first asked to reconnect its old sessions.",
        "Otherwise they rise only for analytics, or together with a large rise in shared_buffers, and "
        "only by a factor of "
        f"{rule.SMALLEST_RAISE_FACTOR} or more. work_mem does not rise where a busy server was seen not to spill.",
        f"Sorts get at most {rule.SPARE_SHARE:.0%} of the spare memory. work_mem "
        f"stops at {human_size(rule.USUAL_WORK_MEM_LIMIT)}, {human_size(rule.WORK_MEM_LIMITS['mixed'])} for a mixed "
        f"workload and {human_size(rule.WORK_MEM_LIMITS['olap'])} for analytics. maintenance_work_mem stops at "
        f"{human_size(rule.MAINTENANCE_LIMIT)}, and at the size of the data.",
        "Neither rises past what /dev/shm holds today. A container whose /dev/shm was not seen is taken to have 64 MB.",
        "Temporary files in the logs count by their busiest hour. One of "
        f"{human_size(logged_load.LARGE_TEMPORARY_FILE)} is a warning.",
    ),
    (sources.MANUAL_RESOURCES,),
    examine,
    propose,
    settings=("work_mem", "maintenance_work_mem"),
    effect=effect,
    rests_on=("work_mem", "maintenance_work_mem"),
    evidence=(logged_load.temporary_files,),
)
