"""Can transparent huge pages stall a backend?"""

from functools import partial

from pgcaliper.advise import sources
from pgcaliper.advise.check import Check
from pgcaliper.advise.sizing.kernel import choose_thp_defrag, thp_is_automatic
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import unread_host
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.plan import Change, Disruption

CODE = CheckCode.TRANSPARENT_HUGE_PAGES
EXPLANATION = (
    "Transparent huge pages are created automatically, and by default do not cover shared_buffers. With defrag set "
    "to always, a backend waits while the kernel compacts memory to create one."
)
_finding = partial(Finding, code=CODE, meaning=EXPLANATION, confidence_reason="It follows from the kernel's settings.")


def propose(sizing: Sizing) -> list[Change]:
    if not (mode := choose_thp_defrag(sizing)):
        return []
    change = Change(
        name="transparent_hugepage/defrag",
        scope="host",
        current="always",
        proposed=mode,
        disruption=Disruption.NONE,
        reason="Stops backends from waiting while the kernel compacts memory.",
        finding=CODE,
    )
    return [change]


def examine(sizing: Sizing) -> Finding:
    enabled, defrag = sizing.facts.text("host.thp.enabled"), sizing.facts.text("host.thp.defrag")
    if enabled is None or (thp_is_automatic(sizing) and defrag is None):
        return unread_host(CODE, "The settings of transparent huge pages were not seen", "host.thp.defrag")
    seen = f"They are set to {enabled}" + (f", with compaction set to {defrag}." if defrag else ".")
    if propose(sizing):
        return _finding(
            severity=Severity.WARNING,
            title="Transparent huge pages can stall backends while the kernel compacts memory",
            seen=seen,
            action="Set their compaction (defrag) to never; nothing needs to restart.",
            confidence="medium",
            confidence_reason="The setting allows stalls; none was measured.",
            effect="One cause of sudden pauses with high system CPU goes away.",
        )
    return _finding(
        severity=Severity.OK, title="Transparent huge pages will not stall backends", seen=seen, action="Nothing to do."
    )


CHECK = Check(
    CODE,
    "Transparent huge pages",
    EXPLANATION,
    ("A warning when they are always on, for private or shared memory, and defrag is always.",),
    (sources.KERNEL_THP, sources.MANUAL_RESOURCES),
    examine,
    propose,
    "own-kernel",
)
