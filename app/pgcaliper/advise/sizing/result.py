"""The sizes that were settled for one server, which every check reads."""

from dataclasses import dataclass
from functools import cached_property

from pgcaliper.advise.budget import Configuration, Ledger
from pgcaliper.advise.cache_curve import CacheCurve, cache_curve
from pgcaliper.advise.server import Server
from pgcaliper.advise.sizing.buffers import BufferChoice
from pgcaliper.advise.sizing.huge_pages import HugePageChoice
from pgcaliper.advise.sizing.pooling import PoolingChoice
from pgcaliper.advise.sizing.working_memory import buffers_grow_large
from pgcaliper.model.facts import Facts
from pgcaliper.model.findings import CheckCode
from pgcaliper.model.plan import Budget, Change, Disruption
from pgcaliper.model.settings import SETTINGS


@dataclass(frozen=True)
class Sizing:
    """Everything that shares the memory budget, decided together before any check runs.

    A check explains these sizes and turns them into changes. It never alters them, so no two checks can spend the
    same memory.
    """

    ledger: Ledger
    pooling: PoolingChoice
    buffers: BufferChoice | None
    """None when the memory or the server is unknown."""
    huge_pages: HugePageChoice
    ideal: Configuration
    """What the plan would be if a restart were allowed."""
    planned: Configuration

    @property
    def server(self) -> Server:
        return self.ledger.server

    @property
    def facts(self) -> Facts:
        return self.server.facts

    @property
    def now(self) -> Configuration:
        return self.ledger.now

    @property
    def has_budget(self) -> bool:
        return self.buffers is not None

    @cached_property
    def cache_curve(self) -> CacheCurve | None:
        return cache_curve(self.ledger, self.ideal)

    @cached_property
    def budget_now(self) -> Budget:
        return self.ledger.budget(self.now)

    @cached_property
    def budget_planned(self) -> Budget:
        return self.ledger.budget(self.planned)

    @property
    def buffers_change(self) -> bool:
        return self.planned.buffers != self.now.buffers

    @property
    def buffers_grow_large(self) -> bool:
        return buffers_grow_large(self.ledger, self.planned)

    def setting(
        self, name: str, value: float | str | None, finding: CheckCode, reason: str, arithmetic: str = ""
    ) -> list[Change]:
        """The change to a chosen value, capped to the range that PostgreSQL and the platform accept.

        Empty if no value was chosen, the setting cannot be changed, or it has that value already.
        """
        if value is None or not self.server.free_to_change(name):
            return []
        if not isinstance(value, str):
            low, high = self.server.bounds(name)
            value = SETTINGS[name].show(min(max(value, low), high))
        return self.change(name, value, finding, reason, arithmetic)

    def change(self, name: str, value: str, finding: CheckCode, reason: str, arithmetic: str = "") -> list[Change]:
        current = self.server.shown(name)
        if current in (None, value):
            return []
        detail = self.facts.setting_details.get(name)
        # A reload does not read the command line again.
        needs_restart = SETTINGS[name].restart or (detail is not None and detail.source == "command line")
        change = Change(
            name=name,
            current=current,
            proposed=value,
            disruption=Disruption.RESTART if needs_restart else Disruption.RELOAD,
            reason=reason,
            arithmetic=arithmetic,
            finding=finding,
            pinned=name in self.server.pins,
        )
        return [change]


def sysctl(
    name: str, current: int | None, proposed: int | None, finding: CheckCode, reason: str, arithmetic: str = ""
) -> list[Change]:
    if proposed is None:
        return []
    change = Change(
        name=name,
        scope="sysctl",
        current=None if current is None else str(current),
        proposed=str(proposed),
        disruption=Disruption.NONE,
        reason=reason,
        arithmetic=arithmetic,
        finding=finding,
    )
    return [change]
