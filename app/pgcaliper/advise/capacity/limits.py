"""Every resource's limit for one set-up, and whether that carries a given traffic."""

from collections.abc import Collection

from pgcaliper.advise.capacity.cpu import cpu_limit
from pgcaliper.advise.capacity.sessions import connection_limit, lock_limit, memory_limit, pool_limit
from pgcaliper.advise.capacity.setup import Setup
from pgcaliper.advise.capacity.storage import storage_limit, wal_limit
from pgcaliper.advise.diagnosis import held_up
from pgcaliper.advise.wording import capital
from pgcaliper.model.capacity import Capacity, Resource, ResourceLimit, ScenarioOutcome, times
from pgcaliper.model.units import listed

_LIMITS = (cpu_limit, memory_limit, storage_limit, wal_limit, connection_limit, pool_limit, lock_limit)
_NEED_A_LOAD = (Resource.CPU, Resource.STORAGE, Resource.WAL, Resource.POOL, Resource.LOCKS)


def headroom_of(setup: Setup) -> Capacity:
    if not held_up(setup.observed):
        return capacity_of(setup)
    basis = "Nearly all sessions were blocked. Remove that cause, and observe it again."
    limits = capacity_of(setup).limits
    return Capacity(tuple(ResourceLimit(resource=each.resource, basis=basis, applies=each.applies) for each in limits))


def capacity_of(setup: Setup) -> Capacity:
    limits = [work_out(setup) for work_out in _LIMITS]
    profile = setup.load.profile
    if setup.load.flag("workload.idle") and not (profile and profile.pools):
        basis = "The server was idle. Observe it at a busy time."
        limits = [
            ResourceLimit(resource=each.resource, basis=basis)
            if each.applies and each.resource in _NEED_A_LOAD
            else each
            for each in limits
        ]
    return Capacity(tuple(limits))


def outcome(capacity: Capacity, traffic: float, as_observed: Collection[Resource] = ()) -> ScenarioOutcome:
    """It holds only if every lower bound is above the traffic. What is `as_observed` was seen to carry today's."""

    def surely_carries(limit: ResourceLimit) -> bool:
        proven = (
            limit.resource in as_observed and traffic <= 1 and (limit.multiple is None or limit.multiple >= traffic)
        )
        return not limit.applies or proven or (limit.low or 0) >= traffic

    in_doubt = sorted(
        (each for each in capacity.limits if not surely_carries(each)),
        key=lambda each: (each.multiple is None, each.low is None, each.multiple or each.low),
    )
    if failing := [each for each in in_doubt if each.high is not None and each.high < traffic]:
        reason = f"{capital(failing[0].resource.noun)} would run out, at {failing[0].shown} the observed traffic."
        deciding = tuple(each.resource for each in failing)
        return ScenarioOutcome(verdict="fails", reason=reason, capacity=capacity, deciding=deciding)
    if in_doubt:
        deciding = tuple(each.resource for each in in_doubt)
        return ScenarioOutcome(verdict="uncertain", reason=_doubts(in_doubt), capacity=capacity, deciding=deciding)
    first = capacity.first
    reason = f"The first limit is {first.resource.noun}, at {first.shown} the observed traffic." if first else ""
    if sooner := capacity.possibly_sooner:
        reason = (
            f"Nothing runs out below {times(sooner.low or 0)} the observed traffic, where {sooner.resource.noun} might."
        )
    return ScenarioOutcome(verdict="holds", reason=reason or f"No limit is near {times(traffic)}.", capacity=capacity)


def _doubts(limits: list[ResourceLimit]) -> str:
    close = [f"{each.resource.noun} may run out, at {each.shown}" for each in limits if not each.unknown][:2]
    unknown = [each.resource.noun for each in limits if each.unknown]
    return (
        capital("; ".join([*close, *([f"there is no evidence for the limit of {listed(unknown)}"] if unknown else [])]))
        + "."
    )
