"""Which CPU flaws does the kernel say are left open?"""

from functools import partial

from pgcaliper.advise import sources
from pgcaliper.advise.check import Check
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import sentences, unread_host
from pgcaliper.model.cpu_flaws import FlawState, cpu_flaws, flaw_name
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.units import counted, listed

CODE = CheckCode.MITIGATION_EXPOSURE
_finding = partial(Finding, code=CODE, confidence_reason="The kernel reports only the flaws that it knows of.")

FEWEST_LISTED = 3
"""The first kernels that had the list had this many."""


def examine(sizing: Sizing) -> Finding:
    flaws = cpu_flaws(sizing.facts)
    if not flaws:
        return unread_host(CODE, "The host's exposure to CPU flaws was not seen")
    exposed, partly, unsure = (
        [name for name, found in flaws.items() if found is state]
        for state in (FlawState.OPEN, FlawState.PARTLY_MITIGATED, FlawState.UNKNOWN)
    )
    if not (exposed or partly or unsure) and len(flaws) < FEWEST_LISTED and sizing.facts.known("server.from_text"):
        return unread_host(CODE, "Only part of the kernel's list of CPU flaws was seen")
    if not (exposed or partly or unsure):
        return _finding(
            severity=Severity.OK,
            title="The kernel reports no open CPU flaw",
            seen=f"It lists {counted(len(flaws), 'flaw')}, and the CPU is either unaffected or protected.",
            action="Nothing to do.",
            confidence="high" if flaw_name("retbleed") in flaws else "medium",
        )
    switched_off = "mitigations=off" in (sizing.facts.text("host.boot_parameters") or "")
    title = f"The kernel reports {counted(len(exposed), 'CPU flaw')} as open"
    return _finding(
        severity=Severity.INFO,
        title=title if exposed else "Some CPU flaws may be only partly mitigated",
        seen=sentences(
            f"Open: {listed(exposed)}." if exposed else "",
            f"Mitigated, with some exposure left: {listed(partly)}." if partly else "",
            f"The kernel cannot tell for {listed(unsure)}." if unsure else "",
            "Mitigations are switched off at boot." if switched_off else "",
        ),
        meaning=sentences(
            "Code running on this machine might read memory that is not its own. This is a matter of "
            "security, not speed.",
            "A guest cannot always see protections that its host provides."
            if sizing.facts.flag("host.virtual")
            else "",
        ),
        action="Pass this to whoever owns the host's security; newer microcode or a newer kernel usually closes it.",
        confidence="medium",
    )


CHECK = Check(
    CODE,
    "Exposure to CPU flaws",
    "The kernel lists each CPU flaw that it knows of, and whether this machine is protected. "
    "Exposure is reported apart "
    "from cost, because a mitigation can cost time and still leave the flaw open.",
    (
        "Information when a flaw is open, only partly mitigated or unknown. Flaws with new names are listed too, "
        "and a line in unfamiliar words counts as unknown.",
    ),
    (sources.KERNEL_VULNERABILITIES,),
    examine,
    scope="own-kernel",
)
