"""Capping ZFS's cache, the ARC, as a remedy for a shortage of memory."""

from pgcaliper.advise.budget import FREE_MEMORY_SHARE
from pgcaliper.advise.server import LARGEST_ZFS_SHARE, Server
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.sizing.zfs import choose_arc_limit
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.units import human_size

_HOW = "in /sys/module/zfs/parameters, and in /etc/modprobe.d to survive a reboot"


def cap_the_arc(sizing: Sizing) -> str:
    """Empty where the server is not on ZFS, or the ARC is small already."""
    if not (limit := choose_arc_limit(sizing.ledger)):
        return ""
    size, enough = limit
    gain = "Today's settings then fit" if enough else "ZFS gives memory back too slowly for a sudden peak"
    return f"Cap the ARC at {human_size(size)}: set zfs_arc_max to {size} {_HOW}. {gain}."


def arc_may_not_fit(sizing: Sizing) -> Finding | None:
    """For a peak that fits only if the ARC, whose limit is unknown or above half of RAM, gives memory back."""
    server, budget = sizing.server, max(sizing.budget_now, sizing.budget_planned, key=lambda each: each.needed)
    if not (ram := server.ram) or server.limited or not (remedy := cap_the_arc(sizing)):
        return None
    arc = _largest_arc(server, ram)
    if arc <= server.held_by_others.get("the ZFS cache", 0) or budget.needed + arc <= ram * (1 - FREE_MEMORY_SHARE):
        return None
    known = server.facts.known("host.memory.zfs_cache")
    return Finding(
        code=CheckCode.MEMORY_BUDGET,
        severity=Severity.WARNING,
        title=f"The expected peak does not fit beside a ZFS cache of {human_size(arc)}",
        seen=f"{'The' if budget is sizing.budget_now else 'With the plan, the'} peak needs {human_size(budget.needed)} "
        f"of {human_size(ram)} of RAM. ZFS may grow its cache, the "
        f"ARC, to {human_size(arc)}{'' if known else ' or more by default'}.",
        meaning="The kernel does not count the ARC as cache, and may kill a process before ZFS has shrunk it.",
        action=remedy,
        confidence="medium" if known else "low",
        confidence_reason="ZFS does give memory back, given time." if known else "zfs_arc_max was not seen.",
        asks_for=() if known else ("host.memory.zfs_cache",),
    )


def arc_warning(sizing: Sizing) -> str:
    """The budget allows the ARC half of RAM at most, so a plan that takes more memory needs a larger one capped."""
    server = sizing.server
    arc, allowed = server.facts.integer("host.memory.zfs_cache") or 0, server.held_by_others.get("the ZFS cache", 0)
    if arc <= allowed or sizing.budget_planned.needed <= sizing.budget_now.needed or not (cap := cap_the_arc(sizing)):
        return ""
    return f"ZFS may grow its ARC to {human_size(arc)}, and the plan allows for {human_size(allowed)}. {cap}"


def _largest_arc(server: Server, ram: int) -> int:
    return server.facts.integer("host.memory.zfs_cache") or int(ram * LARGEST_ZFS_SHARE)
