"""What to do about a peak that does not fit in memory."""

from pgcaliper.advise.budget import FREE_MEMORY_SHARE
from pgcaliper.advise.checks import memory_distress, memory_zfs
from pgcaliper.advise.limits import short_of_memory
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.sizing.rounding import power_of_two_below
from pgcaliper.advise.sizing.working_memory import SPARE_SHARE
from pgcaliper.advise.wording import (
    capital,
    sentences,
)
from pgcaliper.model.units import MB, counted, human_size, listed


def remedy(sizing: Sizing) -> str:
    now, planned, ledger = sizing.now, sizing.planned, sizing.ledger
    steps = [
        f"lower {name} to {human_size(after)}"
        for name, before, after in (
            ("shared_buffers", now.buffers, planned.buffers),
            ("work_mem", now.work_mem, planned.work_mem),
            ("maintenance_work_mem", now.maintenance_work_mem, planned.maintenance_work_mem),
        )
        if after < before
    ]
    if planned.huge_pages and not now.huge_pages:
        steps.append("move the buffers onto huge pages")
    elif planned.pool_pages < now.pool_pages:
        steps.append("give back the idle huge pages")
    if sizing.pooling.counted_on:
        steps.append("put a pooler in front of the server")
    done = f"{capital(listed(steps))}." if steps else ""
    if not sizing.budget_now.fits and (cap := memory_zfs.cap_the_arc(sizing)):
        done = sentences(cap, f"With the ARC as it is, {done[:1].lower()}{done[1:]}" if done else "")
    if sizing.server.managed and short_of_memory(sizing.server) and not ledger.bloat(now):
        done = sentences(done, memory_distress.find_the_memory(sizing))
    if ledger.set_by_roles(now):
        done = sentences(lower_for_roles(sizing), done)
    if ledger.bloat(now):
        done = sentences(recycle(sizing), done)
    elif sum(sizing.server.held_by_others.values()) > sizing.server.memory and not sizing.server.limited:
        done = sentences(f"Most of the RAM is held by {listed(sizing.server.held_by_others)}: start there.", done)
    if sizing.budget_planned.fits or ledger.overrun_is_from_bloat_or_roles(planned):
        return done
    if not ledger.surely_overruns(planned):
        return sentences(done, "Measure the page tables: the rest of the shortage is only their worst-case estimate.")
    if sizing.server.no_restart and sizing.ideal.buffers < planned.buffers:
        rest = f"Schedule a restart to lower shared_buffers to {human_size(sizing.ideal.buffers)}; nothing else fits."
        return sentences(done, rest)
    fewer = (
        "bring the connections down with the pooler" if sizing.pooling.awaits_confirmation else "open fewer connections"
    )
    return sentences(done, f"{capital(fewer)}, or add memory: no setting that the plan may change makes this peak fit.")


def lower_for_roles(sizing: Sizing) -> str:
    ledger, budget = sizing.ledger, sizing.budget_planned
    own = ledger.set_by_roles(sizing.planned)
    sessions = sizing.facts.integer("server.own_working_memory_sessions") or 1
    room = (budget.memory * (1 - FREE_MEMORY_SHARE) - budget.needed + own) * SPARE_SHARE
    most = max(power_of_two_below(max(room, 0) / sessions / (ledger.per_query(MB) / MB)), sizing.planned.work_mem)
    return (
        f"Settings made with ALTER ROLE or ALTER DATABASE add {human_size(ledger.set_by_roles(sizing.now))} to the "
        f"peak, and override the server's. Lower them there: with {counted(sessions, 'such session')} active, work_mem "
        f"has room for {human_size(most)}. A single job can take more with SET LOCAL."
    )


def recycle(sizing: Sizing) -> str:
    server, each = sizing.server, sizing.budget_now.backends / sizing.now.connections
    return sentences(
        f"Recycle the connections: each backend has grown to about {human_size(each)}, and gives that back only on "
        "disconnecting. Set a maximum lifetime of half an hour or so in the application's pool, or server_lifetime in "
        "PgBouncer.",
        "Then look for the cause, such as prepared statements, many partitions or an extension.",
        "pg_log_backend_memory_contexts() shows what one backend holds." if server.version >= 14 else "",
        "JIT compilation has leaked memory in older minor releases, so try jit = off."
        if server.facts.setting("jit") == "on"
        else "",
    )
