"""Does the planner know how much is cached?"""

from functools import partial

from pgcaliper.advise import sources
from pgcaliper.advise.check import Check
from pgcaliper.advise.sizing import planner_costs as rule
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import default_caveat, held_in_place, no_memory, no_server, unknown_finding, with_caveats
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.plan import Change
from pgcaliper.model.units import human_size

CODE = CheckCode.CACHE_ESTIMATE
_finding = partial(Finding, code=CODE, confidence_reason="The cache is what the memory budget leaves over.")

EXPLANATION = (
    "effective_cache_size allocates nothing. It tells the planner how much of the data is likely to be cached, "
    "which decides how cheap a repeated index lookup looks."
)


def _arithmetic(sizing: Sizing) -> str:
    return (
        f"{human_size(sizing.planned.buffers)} of buffers + {human_size(sizing.budget_planned.os_cache)} of OS cache, "
        f"or {human_size(rule.expected_cache(sizing))} in round figures."
    )


def propose(sizing: Sizing) -> list[Change]:
    if (size := rule.choose_effective_cache_size(sizing)) is None:
        return []
    reason = "Tells the planner how much is really cached."
    return sizing.setting("effective_cache_size", size, CODE, reason, _arithmetic(sizing))


def examine(sizing: Sizing) -> Finding:
    server = sizing.server
    if not server.has_server:
        return no_server(CODE, "The planner's estimate of the cache was not seen")
    if server.platform.sizes_buffers:
        return _finding(
            severity=Severity.NOT_APPLICABLE, title=f"{server.platform_name} sets effective_cache_size itself"
        )
    if not sizing.has_budget:
        return no_memory(CODE, "effective_cache_size cannot be checked without the server's RAM")
    current, cache = server.amount("effective_cache_size"), rule.expected_cache(sizing)
    seen = (
        f"effective_cache_size is {human_size(current)}; the buffers and the OS cache will hold "
        f"about {human_size(cache)}."
    )
    if not sizing.budget_planned.fits:
        title = "effective_cache_size cannot be checked while the peak does not fit in memory"
        return unknown_finding(CODE, title, seen, "Fix the memory budget, then assess again.")
    if rule.cache_size_is_far_off(sizing) and not propose(sizing):
        return held_in_place(CODE, server, "effective_cache_size", seen)
    if not propose(sizing):
        passed = _finding(
            severity=Severity.OK,
            title="effective_cache_size needs no change",
            seen=seen,
            meaning=f"{EXPLANATION} For this amount of data, a rough figure is enough.",
            action="Nothing to do.",
        )
        return with_caveats(passed, default_caveat(server, "effective_cache_size"))
    assumed = " if at its default" if server.assumed("settings.effective_cache_size") else ""
    direction = "low" if current < cache else "high"
    finding = _finding(
        severity=Severity.WARNING,
        title=f"effective_cache_size is too {direction}{assumed}: {human_size(current)}, "
        f"recommended {human_size(cache)}",
        seen=seen,
        meaning=EXPLANATION,
        action=f"Set effective_cache_size to {human_size(cache)}"
        + (", together with shared_buffers." if sizing.buffers_change else "; a reload is enough."),
        arithmetic=(_arithmetic(sizing),),
        effect=f"Index scans on large tables become {'more' if cache > current else 'less'} attractive to the planner.",
    )
    return with_caveats(finding, default_caveat(server, "effective_cache_size"))


CHECK = Check(
    CODE,
    "The planner's cache estimate",
    EXPLANATION,
    (
        "The target is the planned buffers plus the OS cache that the budget leaves.",
        f"It changes when it is out by a factor of {rule.FAR_OFF}, or {rule.OFF_WHEN_BUFFERS_CHANGE} when "
        f"shared_buffers changes anyway, or is {rule.TIMES_MEMORY} times memory or more, and the data is large enough "
        "for that to matter.",
    ),
    (sources.MANUAL_PLANNER,),
    examine,
    propose,
    settings=("effective_cache_size",),
    rests_on=("effective_cache_size",),
)
