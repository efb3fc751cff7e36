"""Whether shared_buffers should move, and how far the budget and the page tables let it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from pgcaliper.advise import lab
from pgcaliper.advise.budget import FREE_MEMORY_SHARE, Configuration, Ledger
from pgcaliper.advise.cache_curve import cache_curve
from pgcaliper.advise.commit_limit import CommitLimit
from pgcaliper.advise.limits import Limit, fits_address_space, page_tables_allow, short_of_memory
from pgcaliper.advise.sizing.buffer_target import (
    ANALYTICS_LIMIT,
    LARGEST_SHARE,
    LARGEST_SHARE_ON_ORDINARY_PAGES,
    SMALLEST_USEFUL,
    Basis,
    BufferTarget,
    default_target,
    rule_of_thumb,
)
from pgcaliper.advise.sizing.forecast_target import forecast_target, target_from_counters
from pgcaliper.advise.sizing.huge_pages import HugePageObstacle, with_pool, would_use_existing_pool
from pgcaliper.advise.sizing.rounding import largest_size, round_size
from pgcaliper.advise.sizing.working_memory import (
    DEFAULT_SIZES,
    MINIMUM_SIZES,
    WorkingMemorySizes,
    lowered_to_fit,
    with_working_memory,
)
from pgcaliper.model.findings import CheckCode
from pgcaliper.model.logs import LogKind
from pgcaliper.model.units import MB

TOLERANCE = 0.10
SMALLEST_INCREASE = 32 * MB
LARGEST_SHARE_AFTER_A_KILL = 0.5
"""Of memory. A logged OOM kill outranks the caution against cutting a cache that may be well used."""


@dataclass(frozen=True)
class BufferChoice:
    size: int
    """What it should be, even if a constraint keeps it from changing today."""
    target: BufferTarget
    limit: Limit | None = None
    finding: CheckCode = CheckCode.SHARED_BUFFERS
    """The finding that calls for the change: a cut can be the remedy for another check's fault."""
    lab_result: lab.LabResult | None = None
    largest: int = 0
    """With a forecast: the most that the limits allow, or today's size if that is more."""


def clearly_below(size: float, other: float) -> bool:
    """Whether the gap is wide enough to be worth a restart."""
    return size < other * (1 - TOLERANCE)


@dataclass(frozen=True)
class BufferSizer:
    """Chooses shared_buffers on one kind of page: takes the target's size, limits it, and weighs it against today's."""

    ledger: Ledger
    start: Configuration
    """The server with its pins, and behind the pooler if the plan counts on one."""
    blocker: HugePageObstacle | None
    pooler_fixes_page_tables: bool
    huge_pages: bool = False
    largest_segment: int | None = None
    """For a pool of huge pages that cannot grow, the most that it holds."""

    def choose(self) -> BufferChoice:
        curve = cache_curve(self.ledger, replace(self.start, huge_pages=self.huge_pages))
        fallback = self._rule_of_thumb()
        if curve is None:
            return self._choose_for(target_from_counters(self.ledger.server, fallback))
        largest = self._largest_allowed(fallback)
        return replace(self._choose_for(forecast_target(curve, fallback, largest)), largest=largest)

    def _choose_for(self, target: BufferTarget) -> BufferChoice:
        server = self.ledger.server
        left_alone = CheckCode.SHARED_BUFFERS in server.dismissed or server.platform.sizes_buffers
        if left_alone or not server.free_to_change("shared_buffers"):
            return BufferChoice(self.start.buffers, target, lab_result=lab.on_buffers(server, self.start.buffers))
        choice = self._decide(target)
        result = lab.on_buffers(server, choice.size)
        if result and result.overrules and (size := result.better_size):
            choice = self._decide(BufferTarget(Basis.LAB, size, size))
        return replace(choice, lab_result=result)

    def configuration(self, buffers: int) -> Configuration:
        """The server with these buffers, and with the pool of huge pages that would go with them."""
        config = replace(self.start, buffers=buffers, huge_pages=self.huge_pages)
        config = with_pool(self.ledger, config, may_grow=self.blocker is None)
        return replace(config, huge_pages=self.huge_pages or would_use_existing_pool(self.ledger, config))

    # Step 1: the size that the workload calls for.

    def _rule_of_thumb(self) -> BufferTarget:
        server, current = self.ledger.server, self.ledger.now.buffers
        target = rule_of_thumb(server, huge_pages=self.huge_pages)
        if target.basis is Basis.WHOLE_DATA:
            most_possible = max(current, self._within_limits(target).size)
            if clearly_below(most_possible, target.sufficient):
                # Most of the data in buffers, with no OS cache left for the rest, is the worst of both.
                return default_target(server)
        return target

    # Step 2: the limits on it.

    def _within_limits(self, target: BufferTarget) -> BufferChoice:
        """The target's size within every limit, but never so small that it would cripple the server."""
        server = self.ledger.server
        choice = BufferChoice(target.size, target)
        for limit, allows in self._limits().items():
            if (size := largest_size(choice.size, allows)) < choice.size:
                choice = BufferChoice(size, target, limit)
        floor = min(SMALLEST_USEFUL, round_size(server.memory / 8), target.size)
        lowest, _ = server.bounds("shared_buffers")
        return replace(choice, size=max(choice.size, floor, round_size(lowest, math.ceil)))

    def _largest_allowed(self, target: BufferTarget) -> int:
        most = replace(target, size=round_size(self.ledger.server.memory * LARGEST_SHARE))
        return max(self._within_limits(most).size, self.ledger.now.buffers)

    def _limits(self) -> dict[Limit, Callable[[int], bool]]:
        return {
            Limit.BUDGET: self._budget_allows,
            Limit.SHORTAGE: self._shortage_allows,
            Limit.PAGE_TABLES: self._page_tables_allow,
            Limit.HUGE_PAGE_POOL: self._huge_page_pool_allows,
            Limit.PROVIDER: self._provider_allows,
            Limit.OVERCOMMIT: self._overcommit_allows,
            Limit.ADDRESS_SPACE: lambda size: fits_address_space(self.ledger.server, "shared_buffers", size),
        }

    def _budget_allows(self, size: int) -> bool:
        # Page tables are priced at their ceiling: today's low measurement says nothing about a larger cache.
        config = with_working_memory(self.ledger.server, self.configuration(size), DEFAULT_SIZES, exactly=True)
        budget = self.ledger.budget(config)
        unpriced = max(min(self.ledger.ceiling(config), self.ledger.critical_level) - budget.page_tables, 0)
        return budget.needed + unpriced <= budget.memory * (1 - FREE_MEMORY_SHARE) and self.ledger.fits_two_sorts(
            config
        )

    def _shortage_allows(self, size: int) -> bool:
        return size <= self.ledger.now.buffers or not short_of_memory(self.ledger.server)

    def _page_tables_allow(self, size: int) -> bool:
        return page_tables_allow(self.ledger, self.configuration(size))

    def _overcommit_allows(self, size: int) -> bool:
        commit = CommitLimit(self.ledger)
        if not commit.strict or size <= self.ledger.now.buffers:
            return True
        return commit.can_grant(lowered_to_fit(self.ledger, self.configuration(size)))

    def _huge_page_pool_allows(self, size: int) -> bool:
        return self.largest_segment is None or self.ledger.segment(self.configuration(size)) < self.largest_segment

    def _provider_allows(self, size: int) -> bool:
        _, highest = self.ledger.server.bounds("shared_buffers")
        return size <= highest

    # Step 3: whether to move there from today's size.

    def _decide(self, target: BufferTarget) -> BufferChoice:
        choice = self._within_limits(target)
        if self._page_tables_need_cut(choice):
            return replace(choice, finding=CheckCode.PAGE_TABLES)
        if cut := self._cut_for_budget(choice):
            return replace(cut, finding=CheckCode.MEMORY_BUDGET)
        if self._worth_growing(choice) or self._worth_shrinking(choice):
            return choice
        return replace(choice, size=self.ledger.now.buffers)

    def _page_tables_need_cut(self, choice: BufferChoice) -> bool:
        """A cut is the last remedy, after huge pages and a pooler, and is made only on a measurement."""
        ledger, current = self.ledger, self.ledger.now.buffers
        if self.huge_pages or self.pooler_fixes_page_tables or CheckCode.PAGE_TABLES in ledger.server.dismissed:
            return False
        measured = ledger.measured_page_tables is not None
        critical = measured and ledger.page_tables(self.configuration(current)) > ledger.critical_level
        return critical and clearly_below(choice.size, current) and not self._page_tables_allow(current)

    def _cut_for_budget(self, choice: BufferChoice) -> BufferChoice | None:
        """The smaller size that the memory budget calls for, if any."""
        if not self._budget_needs_cut(choice):
            return None
        server, current = self.ledger.server, self.ledger.now.buffers
        large_for_analytics = choice.target.basis is Basis.ANALYTICS and clearly_below(ANALYTICS_LIMIT, current)
        if large_for_analytics or not self._overruns(choice.size, MINIMUM_SIZES):
            return choice
        # No size fits, but buffers that take most of memory still come down to the usual size.
        usual = default_target(server)
        takes_most = current > max(server.memory * LARGEST_SHARE_ON_ORDINARY_PAGES, usual.size)
        return BufferChoice(usual.size, usual) if takes_most else None

    def _budget_needs_cut(self, choice: BufferChoice) -> bool:
        """Whether today's buffers exceed the budget even with less working memory, which needs only a reload."""
        server, current = self.ledger.server, self.ledger.now.buffers
        if CheckCode.MEMORY_BUDGET in server.dismissed or choice.size >= current:
            return False
        if self.ledger.overrun_is_from_bloat_or_roles(self.configuration(current)):
            return False
        killed = server.recent_kills and server.facts.logs.current(LogKind.OOM_KILL, LogKind.OOM_REPORT)
        if killed and current > server.memory * LARGEST_SHARE_AFTER_A_KILL:
            return True
        # Working memory does not go below its defaults to keep buffers that are too large anyway.
        oversized = current > max(choice.target.size, default_target(server).size) * (1 + TOLERANCE)
        return self._overruns(current, DEFAULT_SIZES if oversized else MINIMUM_SIZES)

    def _overruns(self, size: int, working_memory: WorkingMemorySizes) -> bool:
        return self.ledger.surely_overruns(
            with_working_memory(self.ledger.server, self.configuration(size), working_memory)
        )

    def _worth_growing(self, choice: BufferChoice) -> bool:
        current = self.ledger.now.buffers
        # The floor can lift a target past a limit.
        allowed = all(allows(choice.size) for allows in self._limits().values())
        too_small = clearly_below(current, min(choice.target.sufficient, choice.size))
        return allowed and too_small and choice.size - current > SMALLEST_INCREASE

    def _worth_shrinking(self, choice: BufferChoice) -> bool:
        """A rule of thumb alone never cuts the cache: it takes the lab, double caching, or confirmed analytics."""
        server, current, target = self.ledger.server, self.ledger.now.buffers, choice.target
        if target.basis in (Basis.LAB, Basis.DOUBLE_CACHING):
            return clearly_below(max(target.size, choice.size), current)
        if not fits_address_space(server, "shared_buffers", int(current * 0.75)):
            return True  # Well past what a 32-bit build can map, so it may not start again.
        confirmed_analytics = target.basis is Basis.ANALYTICS and server.entered("workload.kind")
        holds_all_data = server.data_size is not None and server.data_size <= current
        return confirmed_analytics and not holds_all_data and clearly_below(max(ANALYTICS_LIMIT, choice.size), current)
