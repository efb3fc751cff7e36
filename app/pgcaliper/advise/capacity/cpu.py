"""The traffic at which the CPUs run out: the utilisation law, corrected for the higher cost of work at a light load."""

from ipaddress import ip_address

from pgcaliper.advise.capacity.setup import Setup, limit, ratio
from pgcaliper.model.capacity import Resource, ResourceLimit
from pgcaliper.model.facts import Facts
from pgcaliper.model.units import counted, human_number, percent

WAKE_UP_COST = 1.6
"""How much more CPU a very short transaction takes on an idle machine, whose cores and caches are cold, than on a busy
one. Fitted on two vCPUs."""
LARGEST_WAKE_UP_COST = 4.0
SHORT_TRANSACTION = 0.002
"""Seconds of CPU. At this length half of that cost remains."""
CLIENTS_SHARE = 0.4
"""The most of PostgreSQL's own CPU time that local clients are taken to add to it."""
SIBLING_SHARE = 0.8
"""Logical CPUs that share a core deliver less than their number suggests."""
UNSEEN_RANGE = (0.5, 3.0)
"""Sampled sessions leave out every other process, and include time spent waiting for a CPU."""
_CPU = Resource.CPU


def cpu_limit(setup: Setup) -> ResourceLimit:
    load, cpus = setup.load, setup.machine.facts.cpus
    busy, host_cpus = load.number("workload.cpu_busy"), load.number("host.cpu.count")
    extra = setup.cache_effect.cpus if setup.cache_effect else 0
    if busy is None or not host_cpus or not cpus:
        return _from_sessions(setup, extra)
    stolen, own = load.number("workload.cpu_steal") or 0, load.number("workload.cpu_postgres")
    supply = cpus * (1 - stolen)
    in_quota = load.known("host.cpu.limit") and own is not None
    others = 0 if own is None or in_quota else max(busy - own, 0) * host_cpus
    used = (busy if own is None else own) * host_cpus
    used = max(used + extra, used / 2)
    # The load's own clients, or its pooler, grow with it. Other programs on the host do not.
    clients = min(others, CLIENTS_SHARE * used) if _clients_are_local(load) else 0
    seconds_each = ratio(used, load.number("workload.transactions_per_second") or 0)
    coldness = max(1 - busy - stolen, 0) ** 1.5 / (1 + seconds_each / SHORT_TRANSACTION)
    multiple = ratio(supply - (others - clients), used + clients) * (1 + WAKE_UP_COST * coldness)
    # At worst all the other processes grow too, and at best they give way.
    low = min(ratio(supply, used + others), ratio(supply - others, used)) * SIBLING_SHARE
    high = ratio(supply - others / 2, used) * (1 / SIBLING_SHARE + LARGEST_WAKE_UP_COST * coldness)
    whose = f"PostgreSQL used {human_number(round(used, 2))} CPUs and other processes {human_number(round(others, 2))}"
    who = "The host's processes together" if own is None else "The load"
    basis = f"{whose if others else f'{who} kept {human_number(round(used, 2))} CPUs busy'}, of {cpus:,}."
    if stolen >= 0.02:
        basis += f" CPU steal was {percent(stolen)}."
    return limit(_CPU, multiple, low, high, basis)


def _from_sessions(setup: Setup, extra: float) -> ResourceLimit:
    load, cpus = setup.load, setup.machine.facts.cpus
    running, knee = load.number("workload.running"), load.number("probe.knee")
    # The client ramp flattens where the CPUs are full, unless the network held it back.
    supply = cpus or (None if load.flag("probe.network_bound") else knee)
    if running is None or not supply:
        step = "Observe it with pg_monitor at a busy time." if running is None else "Enter its CPUs, or run the probes."
        return ResourceLimit(resource=_CPU, basis=step)
    used = max(running + extra, running / 2)
    multiple, (low, high) = ratio(supply, used), UNSEEN_RANGE
    against = counted(cpus, "CPU") if cpus else f"the probe's knee at {counted(round(supply), 'client')}"
    basis = f"{human_number(round(used, 2))} sessions were on a CPU, against {against}. The host was not read."
    # A load too light to be sampled may still have used a little.
    return limit(_CPU, multiple, ratio(supply, used + 0.05) * low, multiple * high, basis)


def _clients_are_local(load: Facts) -> bool:
    local = sum(group.connections for group in load.connection_groups if _is_local(group.address))
    return 2 * local >= sum(group.connections for group in load.connection_groups)


def _is_local(address: str) -> bool:
    try:
        return ip_address(address or "::1").is_loopback
    except ValueError:
        return False
