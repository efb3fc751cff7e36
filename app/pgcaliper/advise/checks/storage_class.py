"""Do the planner's costs match the storage?"""

from functools import partial

from msgspec.structs import replace

from pgcaliper.advise import sources
from pgcaliper.advise.check import Check
from pgcaliper.advise.sizing import planner_costs as rule
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import (
    default_caveat,
    held_in_place,
    no_server,
    sentences,
    set_to,
    unknown_finding,
    with_caveats,
)
from pgcaliper.model.facts import Origin
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.plan import Change
from pgcaliper.model.units import Unit, human_number

CODE = CheckCode.STORAGE_CLASS
_finding = partial(Finding, code=CODE)

SLOW_COMMIT_MS = 5
_NAMES = {"hdd": "spinning disks", "ssd": "SSD", "nvme": "NVMe", "network": "network storage"}


def propose(sizing: Sizing) -> list[Change]:
    cost, concurrency = rule.choose_random_page_cost(sizing), rule.choose_io_concurrency(sizing)
    reason = "On spinning disks, a random read costs several sequential ones."
    if rule.is_flash(sizing):
        reason = "On flash, a random read costs little more than a sequential one."
    return [
        *sizing.setting("random_page_cost", cost, CODE, reason),
        *sizing.setting(
            "effective_io_concurrency",
            concurrency,
            CODE,
            "Flash storage handles many concurrent reads, so prefetching helps.",
        ),
    ]


def examine(sizing: Sizing) -> Finding:
    server, flash = sizing.server, rule.is_flash(sizing)
    if not server.has_server:
        return no_server(CODE, "The planner's storage costs were not seen")
    if server.platform.own_storage:
        title = f"{server.platform_name} has its own storage layer, and planner costs to match"
        return _finding(severity=Severity.NOT_APPLICABLE, title=title, seen=_probes(sizing))
    if flash is None:
        network = sizing.facts.text("host.storage.class") == "network"
        how = "Run the storage probe on the server or over SSH, or enter the class of storage."
        if server.managed:
            how = "Look up the instance's type of volume in the provider's console, and enter SSD if it is flash."
        elif sizing.facts.known("probe.random_read_time") or sizing.facts.known("probe.commit_time"):
            how = "Ask the host's owner for the class of storage and enter it, as the probe could not determine it."
        finding = unknown_finding(
            CODE,
            "The storage class is unknown, so random_page_cost was not checked",
            "Network storage can be flash or spinning disks."
            if network
            else "The storage was not seen, or is a virtual or RAID disk that does not reveal what lies behind it.",
            f"{how} Flash values on spinning disks make queries slower.",
            "host.storage.class",
        )
        return replace(finding, seen=sentences(finding.seen, _probes(sizing)))
    return with_caveats(_judged(sizing, flash), default_caveat(server, "random_page_cost"))


def _judged(sizing: Sizing, flash: bool) -> Finding:
    server, changes = sizing.server, propose(sizing)
    storage = _NAMES[sizing.facts.text("host.storage.class") or ""]
    seen = sentences(
        f"The data is on {storage}.",
        _probes(sizing),
        f"random_page_cost is {server.shown('random_page_cost')} and effective_io_concurrency is "
        f"{server.shown('effective_io_concurrency')}.",
    )
    probed = rule.read_time(sizing) is not None
    sure = probed or sizing.facts["host.storage.class"].origin in (Origin.ENTERED, Origin.MEASURED)
    judged = partial(
        _finding,
        seen=seen,
        confidence="high" if sure else "medium",
        confidence_reason="Random reads were timed." if probed else "The class of storage was not tested by a probe.",
    )
    if flash and rule.has_slow_tablespace(sizing):
        return judged(
            severity=Severity.INFO,
            title="The data is spread over flash and spinning disks",
            meaning="A tablespace is on spinning disks, so no single value of random_page_cost suits every table.",
            action=f"Use ALTER TABLESPACE to give those on flash a random_page_cost of {rule.FLASH_COST}, and the rest "
            f"{rule.DISK_COST}.",
        )
    cost = server.amount("random_page_cost")
    if flash and cost >= 3 and not server.free_to_change("random_page_cost") and not changes:
        return held_in_place(CODE, server, "random_page_cost", seen)
    if not flash and cost < 2 and not (server.data_size and server.memory):
        title = "random_page_cost is set for flash, and whether the data outgrows the cache on these disks is unknown"
        asks_for = "server.data_size", "host.memory.total"
        return unknown_finding(CODE, title, seen, "Enter the size of the data and the server's RAM.", *asks_for)
    if not changes:
        return judged(
            severity=Severity.OK, title="The planner's cost settings match the storage", action="Nothing to do."
        )
    if not flash:
        return judged(
            severity=Severity.WARNING,
            title="random_page_cost is set for flash, but the data is on spinning disks",
            meaning="The planner underestimates the cost of random reads, "
            "and so chooses index scans that cause many seeks.",
            action=f"Set {set_to(changes)}; a reload is enough.",
            effect="Queries that read much of a table go back to sequential scans.",
        )
    costs = any(change.name == "random_page_cost" for change in changes)
    return judged(
        severity=Severity.WARNING,
        title="random_page_cost is set for spinning disks, but the data is on flash"
        if costs
        else "effective_io_concurrency is too low for flash storage",
        meaning="The planner overestimates the cost of random reads, "
        "and so scans whole tables where an index would be quicker."
        if costs
        else "Bitmap scans wait for each page in turn instead of prefetching.",
        action=f"Set {set_to(changes)}; a reload is enough.",
        effect="Some queries change plan, mostly towards indexes. Watch the slowest ones for a few days."
        if costs
        else "Bitmap scans of uncached data finish sooner.",
    )


def _probes(sizing: Sizing) -> str:
    read, commit = (
        sizing.facts.number("probe.random_read_time", Unit.MILLISECONDS),
        sizing.facts.number("probe.commit_time", Unit.MILLISECONDS),
    )
    slow = ", which is slow and limits every writing client" if commit and commit > SLOW_COMMIT_MS else ""
    observed = sizing.facts.number("workload.disk_read_time", Unit.MILLISECONDS)
    queued = ", which includes waiting on a busy host" if read and observed and read > 2 * observed else ""
    return sentences(
        f"Under the real load a read took {human_number(observed)} ms." if observed is not None else "",
        f"The probe timed a random read at {human_number(read)} ms{queued}." if read is not None else "",
        f"A commit took {human_number(commit)} ms in the probe{slow}." if commit is not None else "",
    )


CHECK = Check(
    CODE,
    "Storage and planner costs",
    "The planner's defaults assume spinning disks. On flash they make indexes look more costly than they are, and "
    "flash values on spinning disks are worse still, so nothing changes without evidence about the storage.",
    (
        f"SSD and NVMe are flash. Network storage is flash when a probed random read takes under {rule.FLASH_READ_MS} "
        f"ms, and spinning from {rule.DISK_READ_MS} ms. Unprobed network storage and virtual disks are unknown.",
        "Fast reads under the real load take precedence over a slower probe.",
        f"On flash, a random_page_cost of 3 or more becomes {rule.FLASH_COST}, and on Linux an "
        "effective_io_concurrency of 1 "
        f"becomes {rule.FLASH_CONCURRENCY} (50 before version 13) unless the data is easily cached.",
        f"On spinning disks with more data than memory, a random_page_cost under 2 becomes {rule.DISK_COST}.",
    ),
    (sources.MANUAL_PLANNER,),
    examine,
    propose,
    settings=("random_page_cost", "effective_io_concurrency"),
    rests_on=("random_page_cost",),
)
