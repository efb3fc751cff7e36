"""Would this standby carry the primary's load?"""

from collections.abc import Iterator

from pgcaliper.advise.capacity.limits import capacity_of, outcome
from pgcaliper.advise.capacity.setup import Setup
from pgcaliper.advise.cluster.node import Node
from pgcaliper.advise.sizing.memory import choose_sizes
from pgcaliper.advise.wording import capital
from pgcaliper.model.caches import os_cache_at, point_at
from pgcaliper.model.capacity import Resource
from pgcaliper.model.findings import CheckCode, Severity
from pgcaliper.model.fleet import Failover
from pgcaliper.model.plan import Advice
from pgcaliper.model.units import counted, human_size

SLOWER = 1.1
MORE_READS = 1.25
SMALLER = 0.75
_MUST_BE_KNOWN = (Resource.CPU, Resource.MEMORY)
_CAUSE_AN_OUTAGE = (Resource.CONNECTIONS, Resource.MEMORY)
"""Any other resource counts against the standby only where it has less of it than the primary."""
_STORAGE_BY_SPEED = ("hdd", "network", "ssd", "nvme")

Shortfall = tuple[Severity, str]


def failover(standby: Node, primary: Node, under_load: Advice) -> Failover:
    """`under_load` is the advice for the standby with the primary's load."""
    if standby.reports_only:
        return Failover(standby.place, Severity.NOT_APPLICABLE, ("It only serves reports, and is planned for those.",))
    shortfalls = [
        *_resources(standby, primary, standby.after_failover(primary)),
        *_page_tables(under_load),
        *_cache(standby, primary),
        *_machine(standby, primary),
    ]
    if not primary.facts.known("workload.observed_seconds") and not primary.server.entered("server.connections.total"):
        shortfalls.append((Severity.UNKNOWN, "The primary's peak was not seen."))
    if not shortfalls:
        reason = "It has the connections, memory and CPUs for the primary's load, though its cache may start cold."
        return Failover(standby.place, Severity.OK, (reason,))
    shortfalls.sort(key=lambda each: each[0].rank)
    return Failover(standby.place, shortfalls[0][0], tuple(text for _, text in shortfalls))


def outcome_of_plan(today: Advice, planned: Advice) -> str:
    """Both are for the standby under the primary's load."""
    if not planned.budgets or not today.budgets:
        return ""
    if not planned.budgets.planned.fits:
        return "No setting makes it fit. It needs more memory, or fewer connections."
    changed = "shared_buffers" in planned.plan.settings or "vm.nr_hugepages" in planned.plan.sysctl
    return "The plan sizes its memory for that load." if changed or not today.budgets.now.fits else ""


def _resources(standby: Node, primary: Node, under_load: Node) -> Iterator[Shortfall]:
    """A failover is the scenario of the primary's peak on the standby's machine, with the standby's settings."""
    capacity = capacity_of(Setup(primary.server, choose_sizes(under_load.server)))
    at_home = capacity_of(Setup(primary.server, choose_sizes(primary.server)))
    for resource in outcome(capacity, 1).deciding:
        limit, today = capacity[resource], at_home[resource]
        if limit.unknown:
            if resource in _MUST_BE_KNOWN and not _known(resource, standby):
                yield Severity.UNKNOWN, f"Its limit on {resource.noun} is not known."
        elif limit.multiple is not None and (resource in _CAUSE_AN_OUTAGE or limit.multiple < (today.multiple or 0)):
            runs_out = limit.multiple <= 1 and resource is not Resource.WAL
            what = f"{capital(resource.noun)} {'would' if limit.multiple <= 1 else 'may'} run out"
            reason = f"{what}, at {limit.shown} the primary's traffic. {limit.basis}"
            yield Severity.CRITICAL if runs_out else Severity.WARNING, reason
    has, theirs = standby.facts.cpus, primary.facts.cpus
    if capacity[Resource.CPU].unknown and has and theirs and has < SMALLER * theirs:
        yield Severity.WARNING, f"It has {counted(has, 'CPU')} against the primary's {theirs:,}."


def _known(resource: Resource, node: Node) -> bool:
    return bool(node.facts.cpus if resource is Resource.CPU else node.facts.usable_memory)


def _page_tables(under_load: Advice) -> Iterator[Shortfall]:
    for finding in under_load.findings:
        if finding.code == CheckCode.PAGE_TABLES and finding.severity.needs_action:
            yield Severity.WARNING, f"{finding.title}."


def _cache(standby: Node, primary: Node) -> Iterator[Shortfall]:
    size, theirs = (node.facts.setting_size("shared_buffers") for node in (standby, primary))
    if not size or not theirs:
        return
    sizes = f"With {human_size(size)} of shared_buffers against the primary's {human_size(theirs)}"
    if (forecast := primary.forecast) and forecast.curve:
        point = point_at(forecast, size, os_cache_at(forecast, size, standby.more_memory_than(primary)))
        if point.reads > MORE_READS if point.time is None else point.time > SLOWER:
            time = f", and take {point.time:.2f} times the database time" if point.time else ""
            reads = f"{point.reads:.1f} times as much ({point.low:.1f} to {point.high:.1f})"
            yield Severity.WARNING, f"{sizes}, and its own memory, the same work would read {reads}{time}."
        return
    data = primary.facts.number("server.data_size") or float("inf")
    if size < SMALLER * min(theirs, data):
        yield Severity.WARNING, f"{sizes}, it would have more cache misses."
    memory, their_memory = standby.facts.usable_memory, primary.facts.usable_memory
    if memory and their_memory and memory < SMALLER * min(their_memory, data):
        yield (
            Severity.WARNING,
            f"With {human_size(memory)} of memory against {human_size(their_memory)}, it caches less.",
        )


def _machine(standby: Node, primary: Node) -> Iterator[Shortfall]:
    own, theirs = standby.facts, primary.facts
    if theirs.flag("server.huge_pages_in_use") and own.flag("server.huge_pages_in_use") is False:
        yield Severity.WARNING, "The primary runs on huge pages, and this node does not."
    kinds = [facts.text("host.storage.class") or "" for facts in (own, theirs)]
    if set(kinds) <= set(_STORAGE_BY_SPEED) and _STORAGE_BY_SPEED.index(kinds[0]) < _STORAGE_BY_SPEED.index(kinds[1]):
        yield Severity.INFO, f"Its storage is {kinds[0]}, and the primary's is {kinds[1]}."
