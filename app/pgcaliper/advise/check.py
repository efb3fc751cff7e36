"""What every check consists of."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from pgcaliper.advise.evidence import with_evidence
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.unresolved import allowing_for_unresolved
from pgcaliper.model.effects import NO_MEASURABLE_GAIN, Effect
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.plan import Change
from pgcaliper.model.settings import SETTINGS
from pgcaliper.model.units import listed
from pgcaliper.model.vocabulary.host import SYSTEMS

Scope = Literal["any", "linux", "own-kernel"]


@dataclass(frozen=True)
class Check:
    """One question about a server. It gives exactly one finding, and proposes the changes that fix it."""

    code: CheckCode
    topic: str
    explanation: str
    """What the subject is and why it matters. It opens the check's section in the manual."""
    rules: tuple[str, ...]
    sources: tuple[str, ...]
    examine: Callable[[Sizing], Finding]
    propose: Callable[[Sizing], list[Change]] = lambda _: []
    scope: Scope = "any"
    """`own-kernel` is for what only the owner of a Linux host can see or change."""
    settings: tuple[str, ...] = ()
    """The PostgreSQL settings that it owns. Only these can be planned or pinned, and a pin is listed under it."""
    effect: Callable[[Sizing, Change], Effect] = lambda _sizing, _change: NO_MEASURABLE_GAIN
    """What one of its changes, or a pin on one of its settings, is expected to do."""
    evidence: tuple[Callable[[Sizing], Finding | None], ...] = ()
    """What else speaks to its question, such as the logs. It outranks what `examine` works out."""
    rests_on: tuple[str, ...] = ()
    """The settings without which it cannot pass, where no default may stand for them."""

    def __post_init__(self) -> None:
        if missing := [name for name in self.settings if name not in SETTINGS]:
            raise ValueError(f"The {self.code} check owns {listed(missing)}: describe it in model/settings.py.")

    def changes(self, sizing: Sizing) -> list[Change]:
        """What it proposes, and what was pinned among its settings, each with its expected effect."""
        server = sizing.server
        proposed = [] if self._out_of_scope(sizing) else self.propose(sizing)
        changes = [change for change in proposed if change.finding not in server.dismissed]
        if server.has_server:
            reason = "Pinned; the rest of the plan allows for it."
            for name in self.settings:
                if name in server.pins:
                    changes += sizing.change(name, server.pins[name], self.code, reason)
        return [replace(change, effect=change.effect or self.effect(sizing, change)) for change in changes]

    def finding(self, sizing: Sizing) -> Finding:
        if title := self._out_of_scope(sizing):
            found = Finding(code=self.code, severity=Severity.NOT_APPLICABLE, title=title)
        else:
            found = allowing_for_unresolved(self.examine(sizing), sizing.server, self.topic, self.rests_on)
            found = replace(found, sources=found.sources or self.sources)
        for find in self.evidence:
            found = with_evidence(found, find(sizing))
        return replace(found, topic=self.topic)

    def has_pressing_evidence(self, sizing: Sizing) -> bool:
        return any((found := find(sizing)) and found.severity.needs_action for find in self.evidence)

    def _out_of_scope(self, sizing: Sizing) -> str:
        server = sizing.server
        if self.scope != "any" and not server.linux:
            system = SYSTEMS.get(sizing.facts.text("host.os") or "", "another system")
            return f"{self.topic}: a Linux check, and this server runs on {system}"
        if self.scope == "own-kernel" and server.managed:
            return f"{self.topic}: managed by the provider on {server.platform_name}"
        return ""
