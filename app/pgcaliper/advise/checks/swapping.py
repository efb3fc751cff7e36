"""Is the host swapping?"""

from functools import partial

from pgcaliper.advise import sources
from pgcaliper.advise.check import Check
from pgcaliper.advise.sizing.kernel import SWAPPINESS, SWAPPING, choose_swappiness
from pgcaliper.advise.sizing.result import Sizing, sysctl
from pgcaliper.advise.wording import observation_caveat, sentences, unread_host, with_caveats
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.plan import Change
from pgcaliper.model.units import MB, human_size

CODE = CheckCode.SWAPPING
_finding = partial(Finding, code=CODE)

THRASHING = 10 * MB
NOTABLE_SWAP_SHARE = 0.02
EXPLANATION = (
    "Buffers on ordinary pages can be swapped out like any other memory. A query that expects a cached page then "
    "waits for the disk, often while holding a lock that others need."
)


def propose(sizing: Sizing) -> list[Change]:
    current, value = sizing.facts.integer("host.vm.swappiness"), choose_swappiness(sizing)
    return sysctl("vm.swappiness", current, value, CODE, "Makes the kernel prefer dropping the OS cache to swapping.")


def examine(sizing: Sizing) -> Finding:
    facts = sizing.facts
    rate, used = facts.number("workload.swapped_per_second"), facts.integer("host.memory.swap_used")
    in_use = f"{human_size(used)} of swap is in use." if used else ""
    judged = partial(_finding, meaning=EXPLANATION, confidence_reason="It follows from the kernel's counters.")
    if rate is not None and rate >= SWAPPING:
        return judged(
            severity=Severity.CRITICAL if rate >= THRASHING else Severity.WARNING,
            title=f"The host is swapping {human_size(rate)} a second",
            seen=sentences("Pages moved to and from swap while the server was observed.", in_use),
            action=sentences(
                f"Lower vm.swappiness to {SWAPPINESS}." if propose(sizing) else "",
                "Find what is using the memory: the budget shows PostgreSQL's part.",
            ),
            effect="Queries no longer stall on memory that has gone to disk.",
        )
    if facts.integer("host.memory.swap_total") == 0:
        return judged(severity=Severity.OK, title="The host has no swap", action="Nothing to do.")
    if rate is None and used is None:
        return unread_host(CODE, "The host's use of swap was not seen", "host.memory.swap_used")
    # A quiet or short window does not show that memory which is in swap stays there under load.
    if (
        (rate is None or sizing.server.weak_observation)
        and used
        and used > (sizing.server.ram or 0) * NOTABLE_SWAP_SHARE
    ):
        return judged(
            severity=Severity.INFO,
            title=f"{human_size(used)} has been swapped out at some time",
            seen=in_use,
            action="Watch for swapping at busy times: only continuing traffic to and from swap does harm.",
            hint="Observe the server at a busy time.",
            confidence="low",
            confidence_reason="The amount in swap does not show when it was swapped out.",
        )
    seen = "Almost nothing was swapped while the server was observed." if rate is not None else in_use
    passed = judged(severity=Severity.OK, title="The host is not swapping", seen=seen, action="Nothing to do.")
    return with_caveats(passed, observation_caveat(sizing.server) if used is None else None)


CHECK = Check(
    CODE,
    "Swapping",
    EXPLANATION,
    (
        f"A warning from {human_size(SWAPPING)} a second in and out, and critical from {human_size(THRASHING)}. "
        f"A higher vm.swappiness then comes down to {SWAPPINESS}.",
        f"Swap in use past {NOTABLE_SWAP_SHARE:.0%} of RAM, with no rate observed under load, is information.",
    ),
    (sources.KERNEL_VM,),
    examine,
    propose,
    "own-kernel",
)
