"""Is shared_buffers the right size for this workload, data and memory?"""

from functools import partial

from msgspec.structs import replace

from pgcaliper.advise import sources
from pgcaliper.advise.cache_curve import NEGLIGIBLE_GAIN
from pgcaliper.advise.check import Check
from pgcaliper.advise.checks import shared_buffers_evidence as evidence
from pgcaliper.advise.checks import shared_buffers_forecast as forecast
from pgcaliper.advise.checks.shared_buffers_arithmetic import explain_target
from pgcaliper.advise.effects import on_page_tables
from pgcaliper.advise.limits import BUFFERS_ON_32_BITS, Limit, short_of_memory
from pgcaliper.advise.sizing import buffer_target as rule
from pgcaliper.advise.sizing import forecast_target
from pgcaliper.advise.sizing.buffer_target import Basis
from pgcaliper.advise.sizing.buffers import TOLERANCE, BufferChoice, clearly_below
from pgcaliper.advise.sizing.checkpoints import choose_bgwriter_pages
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import no_memory, no_server, sentences, with_caveats, with_lab_result
from pgcaliper.model.effects import NO_MEASURABLE_GAIN, Effect
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.plan import Change
from pgcaliper.model.platforms import PLATFORMS
from pgcaliper.model.units import human_size, listed, percent

CODE = CheckCode.SHARED_BUFFERS
_finding = partial(Finding, code=CODE)

HALF_OF_MEMORY = (0.4, 0.6)
_LAB_OFFER = "The lab can compare sizes on a throwaway cluster before production is restarted."

_WHY = {
    Basis.SHARE: "A quarter of memory keeps the hot pages inside PostgreSQL and leaves the rest to the OS cache, "
    "which serves whatever the buffers miss.",
    Basis.USUAL_LIMIT: "Transactional workloads gain from more buffers up to about 32 GB. Published tests disagree "
    "beyond that, so a larger cache needs evidence from this server.",
    Basis.EVICTIONS: "Pages that are still in use are being evicted from an already large cache, which is the "
    "evidence that justifies going past 32 GB.",
    Basis.WHOLE_DATA: "The data is mostly read, and the buffers can hold all of it. It is then "
    "read without system calls, and no page needs a second copy in the OS cache.",
    Basis.SMALL_DATA: "The whole database fits in a small part of memory, so the buffers can hold all of it with room "
    "to grow. Anything larger would stay empty.",
    Basis.HOT_SET: "The data is too large to cache completely, so the buffers are sized for the part in frequent use.",
    Basis.ANALYTICS: "Large scans pass through a small ring of buffers and rely on the OS cache, so memory does more "
    "for analytics there and in work_mem than in shared_buffers.",
    Basis.LAB: "The lab's result on this hardware and workload outweighs the rule of thumb.",
    Basis.FORECAST: "The size is where the forecast of this workload levels off, with room to grow.",
    Basis.PROVISIONAL: "The size is provisional: there is not enough evidence yet to say where gains level off.",
    Basis.WHOLE_WORKING_SET: "The buffers can hold every table and index that the workload reads. Then almost nothing "
    "is copied from the OS cache, and no page needs a second copy there.",
    Basis.SMALL_WORKING_SET: "The tables and indexes that the workload reads fit in less than the rule of thumb gives.",
    Basis.FEW_MISSES: "Cache misses take so little database time that a larger cache is not worth a restart.",
    Basis.EARLIER_FORECAST: "The baseline's forecast called for this size, and there is no newer forecast.",
    Basis.DOUBLE_CACHING: "The buffers and the OS cache hold the same pages, and neither holds enough. Smaller buffers "
    "let the OS cache hold what now comes from the disk.",
}
_LIMITS = {
    Limit.BUDGET: "The memory budget has room for {}.",
    Limit.SHORTAGE: "While the kernel reports memory as short, it stays at {}.",
    Limit.PAGE_TABLES: "To keep the ceiling on page tables within a tenth of memory, it is held to {}.",
    Limit.HUGE_PAGE_POOL: "The huge pages available to the server hold {}.",
    Limit.PROVIDER: "The platform's own range holds it to {}.",
    Limit.OVERCOMMIT: "Strict overcommit lets the kernel grant no more than {}.",
    Limit.ADDRESS_SPACE: "A 32-bit build has room for {} in its address space.",
}
_NO_ROOM = {
    Limit.BUDGET: "The memory budget has no room for a worthwhile increase.",
    Limit.SHORTAGE: "The kernel reports that memory has run short, so nothing is raised until that is fixed.",
    Limit.PAGE_TABLES: "With more, the ceiling on page tables would be over a tenth of memory.",
    Limit.HUGE_PAGE_POOL: "The huge pages available to the server hold little more.",
    Limit.PROVIDER: "The platform's own range allows little more.",
    Limit.OVERCOMMIT: "Under strict overcommit, the host is too close to its commit limit to allocate more.",
    Limit.ADDRESS_SPACE: "A 32-bit build cannot safely address more. That takes a 64-bit build.",
}
_CUTS = {
    CheckCode.HUGE_PAGES: "At this size the segment does not fit in the huge pages that the container is granted.",
    CheckCode.MEMORY_BUDGET: "At this size the expected peak does not fit in memory.",
    CheckCode.PAGE_TABLES: "Every connection maps these buffers separately, and those maps have become the "
    "larger problem. Pages that leave the buffers are still served from the OS cache.",
}


_CUT_GROUNDS = {
    CheckCode.HUGE_PAGES: "The size follows from the cgroup's limit on huge pages.",
    CheckCode.MEMORY_BUDGET: "The size follows from the memory budget.",
    CheckCode.PAGE_TABLES: "The page tables were measured, and they shrink in proportion to the buffers.",
}


def propose(sizing: Sizing) -> list[Change]:
    choice = sizing.buffers
    if choice is None or not sizing.buffers_change:
        return []
    reason = _CUTS.get(choice.finding, _WHY[choice.target.basis]).partition(". ")[0].rstrip(".") + "."
    if choice.finding == CODE and _held_down(choice):
        reason = f"The workload could use {human_size(choice.target.size)}; this is as far as it can safely go."
    changes = sizing.setting(
        "shared_buffers", sizing.planned.buffers, choice.finding, reason, " ".join(_steps(sizing, choice))
    )
    if pages := choose_bgwriter_pages(sizing):
        reason = "Lets the background writer keep a larger cache clean, so that queries seldom write pages themselves."
        arithmetic = f"{pages} pages every 200 ms is about 20 MB a second, against 4 MB by default."
        changes += sizing.setting("bgwriter_lru_maxpages", pages, CODE, reason, arithmetic)
    return changes


def effect(sizing: Sizing, change: Change) -> Effect:
    if change.name != "shared_buffers":
        return NO_MEASURABLE_GAIN
    if change.finding == CheckCode.PAGE_TABLES:
        return on_page_tables(sizing)
    if sizing.cache_curve:
        return forecast.effect_at(sizing.cache_curve, sizing.planned.buffers)
    if sizing.planned.buffers > sizing.now.buffers:
        return forecast.effect_without_curve(sizing)
    freed = human_size(sizing.now.buffers - sizing.planned.buffers)
    return Effect(f"Frees {freed} of memory. {NO_MEASURABLE_GAIN.text}")


def examine(sizing: Sizing) -> Finding:
    if not sizing.server.has_server:
        return no_server(CODE, "shared_buffers was not seen")
    return forecast.with_forecast(_judge(sizing), sizing)


def _judge(sizing: Sizing) -> Finding:
    server, choice = sizing.server, sizing.buffers
    if server.platform.sizes_buffers and "shared_buffers" not in server.pins:
        return _left_to_provider(sizing)
    if choice is None:
        return no_memory(CODE, "shared_buffers cannot be sized without the server's RAM")
    if "shared_buffers" in server.pins:
        finding = _pinned(sizing, choice)
    elif choice.size != sizing.now.buffers:
        finding = _to_change(sizing, choice)
    else:
        finding = _questioned(sizing, choice) or _left_alone(sizing, choice)
    missing = tuple(key for key in ("workload.kind", "server.data_size") if not sizing.facts.known(key))
    finding = replace(finding, seen=evidence.seen(sizing), asks_for=finding.asks_for or missing)
    return with_lab_result(with_caveats(finding, *evidence.caveats(sizing)), choice.lab_result)


def _left_to_provider(sizing: Sizing) -> Finding:
    server = sizing.server
    return _finding(
        severity=Severity.OK,
        title=f"{server.platform_name} sizes shared_buffers itself",
        seen=evidence.seen(sizing),
        meaning=server.platform.why_buffers_are_left,
        action="Leave it. For a larger cache, choose a larger instance.",
        confidence_reason="This is how the service is designed.",
    )


def _pinned(sizing: Sizing, choice: BufferChoice) -> Finding:
    size = human_size(choice.size)
    changes = choice.size != sizing.now.buffers
    return _finding(
        severity=Severity.WARNING if changes else Severity.INFO,
        title=f"shared_buffers is pinned at {size}",
        action=f"Set shared_buffers to {size}, which needs a restart." if changes else "Leave it.",
        arithmetic=(explain_target(sizing.server, choice.target),),
        confidence="medium",
        confidence_reason="The size is the consultant's judgement; the rest of the plan is computed around it.",
    )


def _to_change(sizing: Sizing, choice: BufferChoice) -> Finding:
    current, size, basis = human_size(sizing.now.buffers), human_size(choice.size), choice.target.basis
    grows = choice.size > sizing.now.buffers
    action = f"{'Raise' if grows else 'Lower'} shared_buffers from {current} to {size}"
    if sizing.ideal.huge_pages and not sizing.now.huge_pages:
        action += ", on huge pages"
    if sizing.server.no_restart:
        action += ", when a restart is allowed. Until then the plan leaves it as it is."
    else:
        action += ". This needs a restart."
    by_rule = choice.finding == CODE
    thin = by_rule and basis in (Basis.ANALYTICS, Basis.WHOLE_DATA, Basis.EVICTIONS, Basis.HOT_SET)
    title = f"shared_buffers is too {'small' if grows else 'large'}: {current}, recommended {size}"
    if grows and _held_down(choice):
        title = f"shared_buffers is too small: {current}, and there is safe room for {size}"
    return _finding(
        severity=Severity.INFO if grows and evidence.little_to_gain(sizing, choice) else Severity.WARNING,
        title=title,
        meaning=sentences(_CUTS.get(choice.finding, _WHY[basis]), evidence.value_of_buffers(sizing) if grows else ""),
        action=sentences(action, _way_to_more(sizing, choice)),
        hint=_LAB_OFFER if thin and choice.lab_result is None else "",
        arithmetic=_steps(sizing, choice),
        confidence="medium" if by_rule and basis not in (Basis.SMALL_DATA, Basis.LAB, Basis.FORECAST) else "high",
        confidence_reason=evidence.GROUNDS[basis] if by_rule else _CUT_GROUNDS[choice.finding],
        effect=evidence.effect(sizing, choice),
        sources=(sources.ROUHAUD,) if choice.finding == CheckCode.PAGE_TABLES else (),
    )


def _held_down(choice: BufferChoice) -> bool:
    return choice.limit is not None and clearly_below(choice.size, choice.target.size)


def _way_to_more(sizing: Sizing, choice: BufferChoice) -> str:
    if choice.limit is Limit.ADDRESS_SPACE and _held_down(choice):
        return "To use more of the memory, move from the 32-bit build to a 64-bit one, by dump and restore."
    if choice.limit is not Limit.PAGE_TABLES or not _held_down(choice) or choice.size < sizing.now.buffers:
        return ""
    if sizing.server.managed and sizing.ledger.page_pool.in_use is None:
        return "First ask the provider whether the instance runs on huge pages; if so, it can go higher."
    if sizing.pooling.awaits_confirmation and sizing.pooling.backends < sizing.now.connections:
        return "It can go higher once clients have moved to the pooler."
    return ""


def _questioned(sizing: Sizing, choice: BufferChoice) -> Finding | None:
    """Sizes that are reported as doubtful, but not cut on a rule of thumb."""
    server, current = sizing.server, sizing.now.buffers
    share, data = current / server.memory, server.data_size
    # A grant of huge pages can lie on top of the memory limit.
    share = min(share, current / sizing.budget_now.memory)
    if choice.target.basis in (Basis.WHOLE_DATA, Basis.WHOLE_WORKING_SET, Basis.LAB, Basis.FORECAST) or (
        data is not None and data <= current
    ):
        return None
    if choice.lab_result and choice.lab_result.trusted and choice.lab_result.verdict == "confirmed":
        return None
    question = partial(_finding, arithmetic=(explain_target(sizing.server, choice.target),), confidence="low")
    if server.kind == "olap" and not server.entered("workload.kind") and current > rule.ANALYTICS_LIMIT * 1.1:
        return question(
            severity=Severity.INFO,
            title="The workload looks like analytics, which may do better with smaller buffers",
            meaning=_WHY[Basis.ANALYTICS],
            action="Confirm that the workload is analytics with few writes; only then does the plan cut the cache.",
            confidence_reason="The kind of workload was inferred, not confirmed.",
            asks_for=("workload.kind",),
        )
    if current > rule.LIMIT_WITH_EVICTIONS * (1 + TOLERANCE) or share > HALF_OF_MEMORY[1]:
        return question(
            severity=Severity.WARNING,
            title=f"shared_buffers, at {human_size(current)}, is larger than published tests support",
            meaning=f"The rule of thumb gives {human_size(choice.target.size)}. "
            "In published tests, throughput levelled off or "
            "fell at sizes like this one, but a large cache that is well used can be worth keeping.",
            action="Test smaller sizes before cutting it.",
            hint=_LAB_OFFER,
            confidence_reason="A rule of thumb is no reason to cut a cache that may be well used.",
        )
    if short_of_memory(server) and current > choice.target.size * (1 + TOLERANCE):
        return question(
            severity=Severity.INFO,
            title=f"shared_buffers takes {percent(share)} of memory, on a server that is short of it",
            meaning=f"The rule of thumb gives {human_size(choice.target.size)}.",
            action="First find what holds the rest of the memory. If that cannot be freed, lower shared_buffers.",
            confidence_reason="The budget does not explain the shortage.",
        )
    if share > HALF_OF_MEMORY[0] and data is not None and data > sizing.budget_now.os_cache:
        return question(
            severity=Severity.INFO,
            title=f"At {percent(share)} of memory, the buffers and the OS cache hold many of the same pages",
            meaning="Neither cache can hold the data, and pages read through one into the other are kept twice.",
            action="Leave it unless a test shows otherwise.",
            hint=_LAB_OFFER,
            confidence_reason="Two published benchmarks advise against this size, on thin evidence.",
            sources=(sources.DATA_EGRET, sources.THOMAS),
        )
    return None


def _left_alone(sizing: Sizing, choice: BufferChoice) -> Finding:
    current, data = sizing.now.buffers, sizing.server.data_size
    if reservation := _reservation(sizing, choice):
        title, meaning = f"shared_buffers should stay at {human_size(current)} for now", reservation
    else:
        title = f"shared_buffers is a good size at {human_size(current)}"
        if data is not None and data <= current:
            meaning = "The buffers can hold all of the data."
        elif current > choice.target.size * (1 + TOLERANCE) and choice.target.basis is not Basis.FORECAST:
            meaning = f"That is more than the rule of thumb, {human_size(choice.target.size)}, but it does no harm."
        else:
            meaning = _WHY[choice.target.basis]
    beyond_memory = sizing.server.kind == "read-mostly" and choice.target.basis in (Basis.SHARE, Basis.USUAL_LIMIT)
    return _finding(
        severity=Severity.INFO if reservation else Severity.OK,
        title=title,
        meaning=meaning,
        action=sentences("Leave it.", _way_to_more(sizing, choice)),
        hint=_LAB_OFFER if beyond_memory else "",
        arithmetic=(explain_target(sizing.server, choice.target),),
        confidence="high" if (data and data <= current) or choice.target.basis is Basis.FORECAST else "medium",
        confidence_reason=evidence.GROUNDS[Basis.SMALL_DATA if data and data <= current else choice.target.basis],
    )


def _reservation(sizing: Sizing, choice: BufferChoice) -> str:
    """Why a size that is left alone is still not a good one."""
    server, ledger, current = sizing.server, sizing.ledger, sizing.now.buffers
    ceiling, measured = ledger.ceiling(sizing.ideal), ledger.measured_page_tables
    on_ordinary_pages = not sizing.ideal.huge_pages and not (server.managed and ledger.page_pool.in_use is None)
    if on_ordinary_pages and ceiling > ledger.critical_level and (measured is None or measured > ledger.warning_level):
        return (
            f"At this size page tables can reach {human_size(ceiling)}, so it must not grow. A cut is the last remedy: "
            "it takes page tables measured at over a tenth of memory, and a pooler that cannot bring them down."
        )
    if choice.limit is not None and clearly_below(current, choice.target.sufficient):
        return f"The workload could use {human_size(choice.target.size)}. {_NO_ROOM[choice.limit]}"
    whole = rule.rule_of_thumb(server, huge_pages=True)
    if on_ordinary_pages and whole.basis is Basis.WHOLE_DATA and clearly_below(current, whole.sufficient):
        return (
            f"The data is mostly read, and {human_size(whole.size)} would hold it. Buffers that take so much of memory "
            "are safe only on huge pages, which the plan cannot use."
        )
    return ""


def _steps(sizing: Sizing, choice: BufferChoice) -> tuple[str, ...]:
    if choice.finding == CheckCode.HUGE_PAGES:
        return (_LIMITS[Limit.HUGE_PAGE_POOL].format(human_size(choice.size)),)
    if choice.size > choice.target.size:
        return explain_target(
            sizing.server, choice.target
        ), f"The platform accepts no less than about {human_size(choice.size)}."
    limit = (_LIMITS[choice.limit].format(human_size(choice.size)),) if choice.limit else ()
    return (explain_target(sizing.server, choice.target), *(limit if choice.size < choice.target.size else ()))


CHECK = Check(
    CODE,
    "shared_buffers",
    "shared_buffers is PostgreSQL's own cache of table and index pages. What it misses comes from the OS cache or "
    "from storage. The best size depends on the workload and the data as much as on RAM.",
    (
        "With a [forecast](forecast.md), gains level off at the smallest size whose database time is within "
        f"{NEGLIGIBLE_GAIN:.0%} of the best that the limits allow. The advice is that × {rule.GROWTH_FACTOR}, unless "
        f"the margin would raise disk reads. A gain under {forecast_target.WORTH_A_RESTART:.0%} of database time is no "
        f"reason for a restart, but a cache under 1/{1 / forecast_target.FAR_BELOW:.0f} of the rule of thumb is still "
        "raised. A forecast cuts the cache only where it shows both caches holding the same pages.",
        f"There is not enough evidence while some curve within the forecast's band has a size that saves over "
        f"{forecast_target.MAX_REGRET:.0%} more, or while gains continue beyond the measured range. The size is then "
        "provisional, and comes from the rules of thumb below. It is the whole working set instead, if that fits and "
        f"is {forecast_target.WORTH_A_RESTART:.0%} faster throughout the band.",
        "Without a curve, five minutes of observing still bound the rules of thumb: by the tables and indexes that "
        f"were accessed × {rule.GROWTH_FACTOR}, and by the share of database time in cache misses.",
        f"OLTP, mixed or unknown: {rule.USUAL_SHARE:.0%} of memory, up to {human_size(rule.USUAL_LIMIT)}. Up to "
        f"{human_size(rule.LIMIT_WITH_EVICTIONS)} when a cache of about that size is mostly hot and turns over within "
        f"{rule.FAST_TURNOVER // 60} minutes. More only on a lab result.",
        f"Read-mostly on a dedicated host, with data up to {rule.LARGEST_CACHEABLE_DATA_SHARE:.0%} of memory: "
        f"enough to hold the data, up to about {rule.LARGEST_SHARE:.0%}. "
        f"Past {rule.LARGEST_SHARE_ON_ORDINARY_PAGES:.0%} this needs huge "
        "pages. With more data: the hot set where it can be measured, otherwise as OLTP.",
        f"Analytics: {human_size(rule.SMALLEST_USEFUL)} to {human_size(rule.ANALYTICS_LIMIT)}. A larger cache is cut "
        f"only when the workload was entered and WAL stays under {human_size(rule.LOW_WAL_RATE)} a second.",
        f"A 32-bit build gets {human_size(BUFFERS_ON_32_BITS)} at most, and less on Windows.",
        f"Little data: the data × {rule.GROWTH_FACTOR}. A cache that already holds the data is left alone.",
        f"A size within {TOLERANCE:.0%} of the target, or a larger one that does no harm, is left alone. About half "
        f"of memory, or more than {human_size(rule.LIMIT_WITH_EVICTIONS)}, is questioned but not cut.",
        f"{listed([each.name for each in PLATFORMS.values() if each.sizes_buffers])} size it themselves.",
    ),
    (sources.THOMAS, sources.DATA_EGRET, sources.MANUAL_RESOURCES),
    examine,
    propose,
    settings=("shared_buffers", "bgwriter_lru_maxpages"),
    effect=effect,
    rests_on=("shared_buffers",),
)
