"""What do the CPU mitigations cost this workload?"""

from functools import partial

from msgspec.structs import replace

from pgcaliper.advise import sources
from pgcaliper.advise.check import Check
from pgcaliper.advise.mitigations import (
    LEGACY_IBRS,
    PTI_WITHOUT_PCID,
    Cost,
    Mitigation,
    active_mitigations,
    kernel_lines,
)
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import capital, sentences, unread_host
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.units import Unit, human_number, listed, percent

CODE = CheckCode.MITIGATION_COST
_finding = partial(Finding, code=CODE)

IO_BOUND = 0.5
CACHED = 0.1
# Below this share of CPU time in the kernel, even a dear mitigation has little to act on.
SMALL_KERNEL_SHARE = 0.1


def examine(sizing: Sizing) -> Finding:
    active, probed = active_mitigations(sizing.facts), _probes(sizing)
    # The costliest mitigations are named on this line, so nothing passes without it.
    spectre = kernel_lines(sizing.facts).get("spectre_v2", "unknown")
    if not active and spectre.lower().startswith("unknown"):
        finding = unread_host(CODE, "The kernel's CPU mitigations were not seen")
        return replace(finding, seen=sentences(finding.seen, probed))
    if not active:
        return _finding(
            severity=Severity.OK,
            title="No CPU mitigation with a known cost is active",
            seen=sentences("None of the kernel's mitigations here adds work to ordinary system calls.", probed),
            action="Nothing to do.",
            confidence_reason="It follows from the kernel's own report.",
        )
    costly = [mitigation for mitigation in active if mitigation.cost is Cost.HIGH]
    cached = _cached(sizing)
    kernel_share = sizing.facts.number("probe.system_cpu_share")
    hurts = bool(costly and cached and (kernel_share is None or kernel_share >= SMALL_KERNEL_SHARE))
    names = capital(listed(mitigation.name for mitigation in costly))
    verb = "are" if len(costly) > 1 else "is"
    if costly:
        title = (
            f"{names} {verb} costly for this cached workload" if hurts else f"{names} {verb} active, and can be costly"
        )
    else:
        title = f"The active CPU mitigations are {'moderate in cost' if active[0].cost is Cost.MEDIUM else 'cheap'}"
    return _finding(
        severity=Severity.WARNING if hurts else Severity.INFO,
        title=title,
        seen=sentences(f"Active, costliest first: {listed(mitigation.name for mitigation in active)}.", probed),
        meaning=sentences(
            "Mitigations are the kernel's defences against CPU flaws such as Spectre.", _WORKLOAD[cached]
        ),
        action=_action(sizing, costly) if costly else "Nothing to do. Keep them on.",
        arithmetic=tuple(
            f"{capital(each.name)}: {each.cost.name.lower()} cost, on {each.falls_on}." for each in active
        ),
        confidence="medium",
        confidence_reason="The costs are relative. Only a comparison before and after a change measures them here.",
        effect=_context(costly),
        asks_for=("server.data_size",) if costly and cached is None else (),
    )


_WORKLOAD = {
    True: "This server's data is cached, and short queries on cached data are affected most.",
    False: "This workload waits on storage or runs long queries, so it is hardly affected.",
    None: "Short queries on cached data are affected most, and work that waits on storage hardly at all.",
}


def _cached(sizing: Sizing) -> bool | None:
    server, waiting = sizing.server, sizing.facts.number("workload.io_wait_share")
    if server.kind == "olap":
        return False
    if server.data_size is not None and server.data_size <= server.memory:
        return waiting is None or waiting < IO_BOUND
    if waiting is not None and not server.weak_observation and not CACHED <= waiting < IO_BOUND:
        return waiting < CACHED
    return None


def _probes(sizing: Sizing) -> str:
    call, share = (
        sizing.facts.number("probe.syscall_time", Unit.MICROSECONDS),
        sizing.facts.number("probe.system_cpu_share"),
    )
    return sentences(
        f"The probe measured {human_number(call)} µs per system call." if call else "",
        f"Under load the kernel took {percent(share)} of CPU time, of which mitigations can only be a part."
        if share is not None
        else "",
    )


def _action(sizing: Sizing, costly: list[Mitigation]) -> str:
    facts = sizing.facts
    steps = []
    if PTI_WITHOUT_PCID in costly:
        steps.append("Enable PCID, which removes most of the cost of page-table isolation.")
    if LEGACY_IBRS in costly:
        steps.append(
            "Move to a CPU or instance type with enhanced IBRS. On Linux 6.2 or later, retbleed=stuff is a cheaper "
            "defence than legacy IBRS for the security owner to consider."
        )
    if set(costly) - {PTI_WITHOUT_PCID, LEGACY_IBRS}:
        steps.append("Ask why a mode stricter than the kernel's default was chosen, and update kernel and microcode.")
    physical = facts.flag("host.virtual") is False and facts.flag("host.container") is not True
    if (
        physical
        and facts.flag("host.dedicated")
        and not sizing.server.limited
        and not sizing.server.assumed("host.dedicated")
    ):
        steps.append(
            "On a dedicated physical machine the owner could weigh turning a protection off, at the risk that any code "
            "run there could read all of its memory. The plan never does so."
        )
    return sentences(*steps)


def _context(costly: list[Mitigation]) -> str:
    if not costly:
        return ""
    published = (
        "Vondra measured a loss of 10–15% on OLTP from isolation without PCID"
        if costly == [PTI_WITHOUT_PCID]
        else "On early 2018 microcode, Kustudic measured cached reads 20% slower with IBRS and 23% with IBPB"
    )
    return f"{published}, and little on I/O-bound work. That is context, not a forecast."


CHECK = Check(
    CODE,
    "Cost of mitigations",
    "The kernel's defences against CPU flaws add work to system calls and to switches between processes. Short "
    "queries on cached data are affected most, and work that waits on storage hardly at all.",
    (
        "Active mechanisms are ranked by where their cost falls. One that several vulnerabilities share counts once, "
        "and one that costs time without protecting still counts.",
        "The costly ones are isolation without PCID, legacy IBRS, and IBPB that is always on or runs on kernel entry.",
        f"A warning when a costly one is active and the workload is cached, unless a probe found the kernel under "
        f"{SMALL_KERNEL_SHARE:.0%} of CPU time. Otherwise information.",
        "No plan or script turns a protection off.",
    ),
    (sources.VONDRA, sources.KUSTUDIC, sources.KERNEL_VULNERABILITIES),
    examine,
    scope="own-kernel",
)
