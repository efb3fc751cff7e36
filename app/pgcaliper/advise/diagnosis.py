"""Decides what the bottleneck is. The `bottleneck` check words it."""

from pgcaliper.advise.server import Server
from pgcaliper.advise.sizing.existing_pools import QUEUING_STATES, PoolState
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.model.activity import WaitClass
from pgcaliper.model.diagnosis import Bottleneck, Diagnosis, LoadProfile
from pgcaliper.model.findings import CheckCode

LEADING_SHARE = 0.3
SECOND_SHARE = 0.2
FEWEST_WAITING = 0.5
"""Sessions on average. With fewer in a class, it is only the largest share of a light load."""
FEWEST_RUNNING_UNSEEN = 1.5
"""Sessions on a CPU, where nothing tells how many CPUs there are or how busy."""
NEARLY_ALL = 0.8
OFTEN_AT_LIMIT = 0.1
FEWEST_SNAPSHOTS = 3

_REMEDIES = {
    Bottleneck.CPU: (CheckCode.CPU, CheckCode.PTI_WITHOUT_PCID, CheckCode.MITIGATION_COST, CheckCode.HUGE_PAGES),
    Bottleneck.READS: (CheckCode.SHARED_BUFFERS, CheckCode.HUGE_PAGES, CheckCode.SWAPPING),
    Bottleneck.WRITES: (CheckCode.CHECKPOINTS, CheckCode.SHARED_BUFFERS),
    Bottleneck.COMMITS: (CheckCode.CHECKPOINTS,),
    Bottleneck.CONTENTION: (CheckCode.POOLING,),
    Bottleneck.SPILLS: (CheckCode.WORKING_MEMORY,),
    Bottleneck.POOLER: (CheckCode.POOLING,),
    Bottleneck.CONNECTIONS: (CheckCode.POOLING,),
}
_QUEUE_IS_A_SYMPTOM = {PoolState.LOCK_WAITS, PoolState.CPU_SATURATED}


def diagnose(sizing: Sizing) -> Diagnosis:
    server, profile = sizing.server, sizing.facts.profile
    if profile is None:
        blocked = sum(blocker.blocked for blocker in server.facts.long_blockers)
        stalled = blocked >= max(2, NEARLY_ALL * server.active)
        return Diagnosis(bottleneck=Bottleneck.LOCKS if blocked else Bottleneck.UNKNOWN, stalled=stalled)
    causes = _causes(sizing, profile)
    if not causes:
        seen = profile.active_sessions is not None and profile.snapshots >= FEWEST_SNAPSHOTS
        seen = seen and profile.undivided_sessions < FEWEST_WAITING
        return Diagnosis(bottleneck=Bottleneck.NONE if seen else Bottleneck.UNKNOWN)
    first, *others = causes
    remedies = [code for cause in causes[:2] for code in _remedies(cause, profile)]
    return Diagnosis(
        bottleneck=first,
        second=next(iter(others), None),
        stalled=_stalled(server, first, profile),
        remedies=tuple(dict.fromkeys(remedies)),
    )


def held_up(server: Server) -> bool:
    """One session, or an absent standby, kept the load from running, so what was measured is not that load."""
    if not (profile := server.facts.profile):
        return False
    blocked = profile.share(WaitClass.LOCKS) >= NEARLY_ALL and profile.sessions(WaitClass.LOCKS) >= FEWEST_WAITING
    if blocked and profile.blockers and profile.blockers[0].blocks_for_long:
        return True
    return _stalled(server, Bottleneck.COMMITS, profile)


def waits_for_standby(profile: LoadProfile) -> bool:
    return profile.main_event(WaitClass.COMMITS) == "IPC:SyncRep"


def _causes(sizing: Sizing, profile: LoadProfile) -> list[Bottleneck]:
    """The main one first."""
    by_share = sorted(profile.shares, key=profile.share, reverse=True)
    queueing = [
        each for each in by_share if profile.share(each) >= SECOND_SHARE and _queues(sizing.server, profile, each)
    ]
    leads = bool(queueing) and profile.share(queueing[0]) >= LEADING_SHARE
    inside = [Bottleneck(each.value) for each in queueing] if leads else []
    outside = [Bottleneck.CONNECTIONS] if profile.at_connection_limit >= OFTEN_AT_LIMIT else []
    states = {pool.state for pool in sizing.pooling.diagnoses} & QUEUING_STATES
    # A history can show the queue without describing the pools.
    pool_queues = (bool(states) or not sizing.facts.pooler) and (profile.pooler_queue or 0) >= FEWEST_WAITING
    # Sessions that are blocked use up the connections and the pool, and so does a saturated CPU the pool.
    blocked = inside[:1] == [Bottleneck.LOCKS] or (inside[:1] == [Bottleneck.COMMITS] and waits_for_standby(profile))
    if pool_queues and not (inside and states <= _QUEUE_IS_A_SYMPTOM):
        outside.append(Bottleneck.POOLER)
    return inside + outside if blocked else outside + inside


def _queues(server: Server, profile: LoadProfile, wait_class: WaitClass) -> bool:
    sessions = profile.sessions(wait_class)
    if wait_class is WaitClass.OTHER and profile.undivided_sessions:
        return False
    if wait_class is not WaitClass.CPU or sessions < FEWEST_WAITING:
        return sessions >= FEWEST_WAITING
    # A running session waits for nothing as long as there is a CPU for it.
    if server.cpu_saturated is None and not server.facts.cpus:
        return sessions >= FEWEST_RUNNING_UNSEEN
    return bool(server.cpu_saturated)


def _remedies(cause: Bottleneck, profile: LoadProfile) -> tuple[CheckCode, ...]:
    return () if cause is Bottleneck.COMMITS and waits_for_standby(profile) else _REMEDIES.get(cause, ())


def _stalled(server: Server, cause: Bottleneck, profile: LoadProfile) -> bool:
    if cause is Bottleneck.COMMITS:
        tps = server.facts.number("workload.transactions_per_second")
        return tps is not None and tps < 1 and profile.share(WaitClass.COMMITS) >= NEARLY_ALL
    if cause is Bottleneck.LOCKS:
        return profile.share(WaitClass.LOCKS) >= NEARLY_ALL and profile.sessions(WaitClass.LOCKS) >= 2
    return cause is Bottleneck.CONNECTIONS
