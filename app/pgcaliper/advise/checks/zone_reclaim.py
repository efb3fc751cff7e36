"""Does the kernel drop cache to keep memory local?"""

from functools import partial

from pgcaliper.advise import sources
from pgcaliper.advise.check import Check
from pgcaliper.advise.sizing.kernel import choose_zone_reclaim_mode
from pgcaliper.advise.sizing.result import Sizing, sysctl
from pgcaliper.advise.wording import unread_host
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.plan import Change

CODE = CheckCode.ZONE_RECLAIM
EXPLANATION = (
    "On a NUMA machine each group of CPUs has memory that is nearer to it. With zone reclaim on, the kernel discards "
    "the local node's OS cache instead of using free memory on another node, which causes more disk reads."
)
_finding = partial(Finding, code=CODE, meaning=EXPLANATION, confidence_reason="It follows from the kernel's setting.")


def propose(sizing: Sizing) -> list[Change]:
    current, mode = sizing.facts.integer("host.vm.zone_reclaim_mode"), choose_zone_reclaim_mode(sizing)
    return sysctl("vm.zone_reclaim_mode", current, mode, CODE, "Lets the OS cache use the memory of every NUMA node.")


def examine(sizing: Sizing) -> Finding:
    nodes, mode = sizing.facts.integer("host.numa_nodes"), sizing.facts.integer("host.vm.zone_reclaim_mode")
    if nodes == 1:
        return Finding(code=CODE, severity=Severity.NOT_APPLICABLE, title="Zone reclaim cannot occur on one NUMA node")
    if mode is None:
        return unread_host(CODE, "vm.zone_reclaim_mode was not seen", "host.vm.zone_reclaim_mode")
    seen = f"vm.zone_reclaim_mode is {mode}" + (f" on a host with {nodes} NUMA nodes." if nodes else ".")
    if mode == 0:
        return _finding(severity=Severity.OK, title="NUMA zone reclaim is off", seen=seen, action="Nothing to do.")
    return _finding(
        severity=Severity.WARNING,
        title="NUMA zone reclaim discards cache while memory is free",
        seen=seen,
        action="Set vm.zone_reclaim_mode to 0; nothing needs to restart.",
        effect="The OS cache grows into all free memory, and allocations stop stalling on reclaim.",
    )


CHECK = Check(
    CODE,
    "NUMA zone reclaim",
    EXPLANATION,
    ("A warning when vm.zone_reclaim_mode is not 0, unless the host has a single node.",),
    (sources.KERNEL_VM,),
    examine,
    propose,
    "own-kernel",
)
