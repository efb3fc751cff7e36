"""Will parallel work run out of /dev/shm?"""

import math
from functools import partial

from pgcaliper.advise import sources
from pgcaliper.advise.check import Check
from pgcaliper.advise.checks import logged_memory
from pgcaliper.advise.limits import CONTAINER_DEV_SHM, dev_shm_for_joins, dev_shm_for_maintenance, dev_shm_needed
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.sizing.rounding import round_size
from pgcaliper.advise.wording import no_server, peak_caveat, sentences, unread_host, with_caveats
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.units import human_size

CODE = CheckCode.DEV_SHM
MARGIN = 1.25
EXPLANATION = (
    "Parallel joins, a parallel VACUUM and some parallel index builds share their memory through /dev/shm, which a "
    "container limits to 64 MB unless told otherwise. When it fills, the statement fails with “could not resize "
    "shared memory segment”."
)
_finding = partial(Finding, code=CODE, meaning=EXPLANATION)


def examine(sizing: Sizing) -> Finding:
    if not sizing.server.has_server:
        return no_server(CODE, "The room for parallel queries depends on PostgreSQL's settings")
    # The plan may lower working memory, but today's is what fills /dev/shm until then.
    configs = sizing.now, sizing.planned
    joins = max(dev_shm_for_joins(sizing.ledger, config) for config in configs)
    maintenance = max(dev_shm_for_maintenance(sizing.ledger, config) for config in configs)
    needed, size = joins + maintenance, sizing.facts.integer("host.memory.dev_shm")
    if not needed:
        return Finding(code=CODE, severity=Severity.NOT_APPLICABLE, title="No parallel work uses /dev/shm here")
    if size is None:
        return unread_host(CODE, "The size of /dev/shm was not seen", "host.memory.dev_shm")
    judged = partial(
        _finding,
        seen=sentences(
            f"/dev/shm holds {human_size(size)}.",
            f"Parallel hash joins can take {human_size(joins)} at the expected peak." if joins else "",
            f"A parallel VACUUM or index build can take maintenance_work_mem, {human_size(maintenance)}."
            if maintenance
            else "",
        ),
        confidence="medium",
        confidence_reason="Whether such statements are run was not seen.",
    )
    # One busy moment is enough to fill a container's default, however quiet the server was when it was seen.
    if needed <= size and size > CONTAINER_DEV_SHM:
        finding = judged(severity=Severity.OK, title="Parallel work has room in /dev/shm", action="Nothing to do.")
        return with_caveats(finding, peak_caveat(sizing.server))
    plan_fits = size > CONTAINER_DEV_SHM and dev_shm_needed(sizing.ledger, sizing.planned) <= size
    sized_for = sizing.now if plan_fits else sizing.planned
    wanted = (
        2 * dev_shm_for_joins(sizing.ledger, sized_for) + dev_shm_for_maintenance(sizing.ledger, sized_for) * MARGIN
    )
    enough = human_size(round_size(max(wanted, 4 * CONTAINER_DEV_SHM), math.ceil))
    how = "--shm-size in Docker, a memory-backed volume in Kubernetes, or the size option of its mount"
    return judged(
        severity=Severity.WARNING,
        title=f"Parallel work can run out of {human_size(size)} of /dev/shm",
        action=sentences(
            f"Give /dev/shm at least {enough}: {how}.",
            f"What it holds counts against the memory limit of {human_size(sizing.server.memory)}, so a larger one "
            "adds no memory."
            if sizing.server.limited and sizing.server.memory
            else "",
            "Lowering working memory, as the plan does, is enough too." if plan_fits else "",
            "Until then, run VACUUM and index builds with max_parallel_maintenance_workers at 0."
            if maintenance >= size
            else "",
        ),
        effect="Parallel statements stop failing for lack of shared memory.",
    )


CHECK = Check(
    CODE,
    "Room for parallel work",
    EXPLANATION,
    (
        f"A warning when /dev/shm is {human_size(CONTAINER_DEV_SHM)} or less, or smaller than maintenance_work_mem "
        "plus the hash memory of the parallel workers and their leaders at the expected peak, today or as "
        "planned.",
        "Critical when the logs show a failure to resize shared memory. No working memory rises then.",
    ),
    (sources.MANUAL_RESOURCES,),
    examine,
    scope="own-kernel",
    rests_on=("work_mem", "maintenance_work_mem"),
    evidence=(logged_memory.full_dev_shm,),
)
