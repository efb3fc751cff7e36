"""Under strict overcommit, will the kernel grant what the server needs?"""

from functools import partial

from pgcaliper.advise import sources
from pgcaliper.advise.check import Check
from pgcaliper.advise.commit_limit import NEAR_COMMIT_LIMIT, STRICT, CommitLimit
from pgcaliper.advise.sizing.kernel import USUAL_OVERCOMMIT_RATIO, choose_overcommit
from pgcaliper.advise.sizing.result import Sizing, sysctl
from pgcaliper.advise.wording import no_memory, sentences, set_to, unread_host
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.plan import Change
from pgcaliper.model.units import human_size

CODE = CheckCode.OVERCOMMIT
_finding = partial(Finding, code=CODE)

EXPLANATION = (
    "With strict overcommit the kernel refuses memory past a fixed limit instead of killing a process later. "
    "The limit is a share of the RAM outside the huge page pool, plus swap, so reserving huge pages lowers it."
)


def propose(sizing: Sizing) -> list[Change]:
    if not (choice := choose_overcommit(sizing)):
        return []
    ratio, kbytes = choice
    commit = CommitLimit(sizing.ledger)
    ram = commit.ordinary_ram(sizing.planned)
    reason = "Lets the kernel grant the memory that the budget counts on."
    arithmetic = f"{ratio}% of {human_size(ram)} + swap = {human_size(ram * ratio / 100 + commit.swap)}."
    # The kernel zeroes one of these two when the other is written, so the one in use is the one to change.
    if commit.kbytes:
        return sysctl("vm.overcommit_kbytes", commit.kbytes, kbytes, CODE, reason, arithmetic)
    return sysctl("vm.overcommit_ratio", commit.ratio, ratio, CODE, reason, arithmetic)


def examine(sizing: Sizing) -> Finding:
    mode = sizing.facts.integer("host.vm.overcommit_memory")
    if mode is None:
        return unread_host(CODE, "The kernel's overcommit policy was not seen", "host.vm.overcommit_memory")
    if mode != STRICT:
        return _finding(
            severity=Severity.OK,
            title="The kernel's overcommit policy will not refuse the server memory",
            seen=f"vm.overcommit_memory is {mode}, under which vm.overcommit_ratio has no effect.",
            meaning="If memory does run out, the kernel kills a process instead, so the budget is "
            "what protects the server.",
            action="Nothing to do.",
            confidence_reason="It follows from the kernel's setting.",
        )
    if not sizing.server.ram:
        return no_memory(CODE, "Overcommit is strict, and its limit follows from the host's RAM")
    commit, now, planned = CommitLimit(sizing.ledger), sizing.now, sizing.planned
    tight = commit.tight(now) or commit.tight(planned)
    if not tight and commit.committed is None:
        title = "Overcommit is strict, and the committed memory is unknown"
        return unread_host(CODE, title, "host.memory.committed")
    configs = {"Now": now} | ({"As planned": planned} if planned != now else {})
    judged = partial(
        _finding,
        seen=f"Overcommit is strict, with a limit of {human_size(commit.limit(now))}.",
        meaning=EXPLANATION,
        arithmetic=tuple(
            f"{label}: {human_size(commit.demand(config))} needed, against a limit of "
            f"{human_size(commit.limit(config))}."
            for label, config in configs.items()
        ),
        confidence="medium",
        confidence_reason="Processes allocate more memory than they use, so the need is an estimate.",
    )
    if not tight:
        return judged(severity=Severity.OK, title="Strict overcommit leaves enough room", action="Nothing to do.")
    return judged(
        severity=Severity.CRITICAL if commit.demand(now) > commit.limit(now) else Severity.WARNING,
        title="Strict overcommit leaves too little room" + ("" if commit.tight(now) else " for the plan"),
        action=_action(sizing, commit),
        effect="Queries and new connections are not refused memory while RAM is still free.",
    )


def _action(sizing: Sizing, commit: CommitLimit) -> str:
    changes = propose(sizing)
    raise_it = f"Raise {set_to(changes)}." if changes else ""
    if commit.can_grant(sizing.planned):
        return raise_it or "Apply the plan, which makes room."
    short = human_size(commit.demand(sizing.planned) / NEAR_COMMIT_LIMIT - commit.highest_limit(sizing.planned))
    return sentences(raise_it, f"No ratio is enough by itself: add {short} of swap or RAM, or run less on this host.")


CHECK = Check(
    CODE,
    "Overcommit",
    EXPLANATION,
    (
        "Only vm.overcommit_memory = 2 is judged; in the other modes the ratio means nothing.",
        f"A warning when the need, now or as planned, passes {NEAR_COMMIT_LIMIT:.0%} of the limit, and critical "
        f"when it is past the limit now. The ratio rises to between {USUAL_OVERCOMMIT_RATIO} and 100 before any huge "
        "page is "
        "reserved.",
        "No size rises unless a ratio of 100 would leave that much room. A pass needs the committed memory.",
    ),
    (sources.MANUAL_KERNEL, sources.KERNEL_VM),
    examine,
    propose,
    "own-kernel",
)
