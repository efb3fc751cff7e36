"""Where does database time go, and does anything queue?"""

from functools import partial

from pgcaliper.advise import diagnosis as rules
from pgcaliper.advise import sources
from pgcaliper.advise.check import Check
from pgcaliper.advise.checks import bottleneck_wording as words
from pgcaliper.advise.checks import logged_load
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import capital, observation_caveat, sentences, unknown_finding, with_caveats
from pgcaliper.model.activity import LONG_BLOCK, WaitClass
from pgcaliper.model.charts import Bar, StackedBars
from pgcaliper.model.diagnosis import Bottleneck, Diagnosis, LoadProfile
from pgcaliper.model.effects import NOTABLE_CHANGE
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.units import counted, human_number, listed, percent

CODE = CheckCode.BOTTLENECK
EXPLANATION = (
    "Database time is the time that sessions spend in statements, working or waiting. A change can save at most the "
    "share of it that the change addresses, so the largest share decides what is worth doing."
)
SMALLEST_NAMED = 0.05
WIDE_INTERVAL = 0.3
MOST_BARS = 4
_MEMORY_CAN_HELP = (WaitClass.READS, WaitClass.WRITES, WaitClass.SPILLS)
_finding = partial(Finding, code=CODE, meaning=EXPLANATION)


def examine(sizing: Sizing) -> Finding:
    diagnosis, profile = rules.diagnose(sizing), sizing.facts.profile
    if diagnosis.bottleneck is Bottleneck.UNKNOWN:
        return _unknown(profile, sizing.facts.cpus)
    severity = Severity.CRITICAL if diagnosis.stalled else Severity.WARNING
    if profile is None:
        return _blocked_at_the_inspection(sizing, severity)
    wait_class = diagnosis.bottleneck.wait_class
    share = profile.shares[wait_class] if wait_class else None
    judged = partial(
        _finding,
        confidence="medium" if share and share.high - share.low > WIDE_INTERVAL else "high",
        confidence_reason=f"It is based on {counted(profile.snapshots, 'snapshot')} of pg_stat_activity.",
        chart=_chart(profile),
    )
    if not diagnosis.found:
        finding = judged(
            severity=Severity.OK,
            title=f"No bottleneck: {_active_sessions(profile)} on average, and nothing queues",
            seen=sentences(_shares(profile), _cpu(sizing, profile)),
            action="Nothing to do.",
        )
        return with_caveats(finding, observation_caveat(sizing.server))
    causes = [cause for cause in (diagnosis.bottleneck, diagnosis.second) if cause]
    first, *second = (words.next_step(cause, sizing, profile) for cause in causes)
    return judged(
        severity=severity,
        title=_title(sizing, diagnosis, profile),
        seen=sentences(*(_cause(each, sizing, profile) for each in causes), _shares(profile), _queue(causes, profile)),
        action=sentences(
            first,
            *(f"Then, for {words.cause_name(causes[1], profile)}: {step[0].lower()}{step[1:]}" for step in second),
            _memory_is_not_the_problem(causes, profile),
        ),
    )


def _unknown(profile: LoadProfile | None, cpus: int | None) -> Finding:
    title = "Where database time goes is unknown, as "
    if profile is None:
        return unknown_finding(CODE, title + "the workload was not observed", "", "Observe the server at a busy time.")
    if profile.active_sessions is None and profile.connections is None:
        return unknown_finding(CODE, title + "the sessions were not observed", "", "Observe the server at a busy time.")
    if profile.active_sessions is None:
        action = "Observe with a role that has pg_monitor, and with track_activities on."
        return unknown_finding(CODE, title + "the sessions' states were hidden", "", action)
    if profile.undivided_sessions >= rules.FEWEST_WAITING:
        action = "Connect and observe during a peak period, or upgrade to an exporter that has wait events."
        seen = f"The server had {_active_sessions(profile)} on average."
        if cpus and (waiting := round(profile.active_sessions - cpus)) >= 1:
            seen += (
                f" With {counted(cpus, 'CPU')}, about {waiting:,} or more were waiting, for a CPU or something else."
            )
            title = f"At least {waiting:,} of {round(profile.active_sessions):,} active sessions had to wait, but "
        return unknown_finding(CODE, title + "the history has no wait events", seen, action)
    return unknown_finding(CODE, title + "too few samples were taken", "", "Observe for 15 seconds or more.")


def _blocked_at_the_inspection(sizing: Sizing, severity: Severity) -> Finding:
    found = sizing.facts.long_blockers
    return _finding(
        severity=severity,
        title=f"Bottleneck: {words.lock_name(found[0].event)}, with {counted(found[0].blocked, 'session')} blocked",
        seen=sentences(*map(words.blocking, found)),
        action=words.unblocking(found[0]),
        confidence="medium",
        confidence_reason="It was seen at the inspection. The workload was not observed over time.",
    )


def _title(sizing: Sizing, diagnosis: Diagnosis, profile: LoadProfile) -> str:
    def measure(cause: Bottleneck) -> str:
        if cause.wait_class:
            return percent(profile.share(cause.wait_class))
        if cause is Bottleneck.POOLER:
            return f"{_mean(profile.pooler_queue or 0, 'client')} waiting"
        return f"reached {percent(profile.at_connection_limit)} of the time"

    first, second = diagnosis.bottleneck, diagnosis.second
    title = f"Bottleneck: {words.cause_name(first, profile)}, {measure(first)}"
    title += " of database time" if first.wait_class else ""
    if first is Bottleneck.CPU and words.neighbours_use_the_cpu(sizing):
        title += ", as other processes use the CPUs"
    if first is Bottleneck.LOCKS and profile.blockers and profile.blockers[0].ended_at:
        title += ", in a block that has ended"
    if second:
        of_what = " of database time" if second.wait_class and not first.wait_class else ""
        title += f"; then {words.cause_name(second, profile)}, {measure(second)}{of_what}"
    return title


def _cause(cause: Bottleneck, sizing: Sizing, profile: LoadProfile) -> str:
    """Who is behind it."""
    if cause is Bottleneck.LOCKS and profile.blockers:
        worst, *others = profile.blockers
        return sentences(words.blocking(worst), *(words.blocking(each) for each in others[:2] if each.blocks_for_long))
    if cause is Bottleneck.CONNECTIONS:
        most, limit = profile.most_connections, sizing.server.connection_limit
        holder = f"{capital(most.client.label)} held {most.count:,} of them." if most else ""
        return sentences(f"All connections that max_connections = {limit:,} allows were in use.", holder)
    if not (wait_class := cause.wait_class):
        pool = max(profile.pools, key=lambda each: each.demand, default=None)
        busiest = f" The busiest pool is {pool.name.label}." if pool else ""
        return f"Clients wait at the pooler for a free server connection.{busiest}"
    client = max(profile.clients, key=lambda each: each.shares.get(wait_class, 0), default=None)
    whole = sum(each.shares.get(wait_class, 0) for each in profile.clients)
    part = client.shares.get(wait_class, 0) / max(whole, profile.share(wait_class)) if client else 0
    whose = ""
    if client and part:
        name = words.cause_name(cause, profile)
        whose = f"{capital(client.client.label)} accounts for {percent(part)} of the time on {name}."
    return sentences(whose, _cpu(sizing, profile) if cause is Bottleneck.CPU else "")


def _cpu(sizing: Sizing, profile: LoadProfile) -> str:
    own, others = (sizing.facts.number(f"workload.cpu_{who}") for who in ("postgres", "others"))
    if own is not None and others is not None:
        return f"PostgreSQL uses {percent(own)} of the host's CPU, and other processes {percent(others)}."
    if sizing.facts.known("workload.cpu_busy") or profile.sessions(WaitClass.CPU) < rules.FEWEST_WAITING:
        return ""
    return "The host was not read, so time on a CPU may include time spent waiting for one."


def _shares(profile: LoadProfile) -> str:
    named = sorted(profile.shares.items(), key=lambda item: item[1].value, reverse=True)
    parts = [
        f"{each.label if each is WaitClass.CPU else each.label.lower()} {share.with_interval}"
        for each, share in named
        if share.value >= SMALLEST_NAMED
    ]
    return f"With {_active_sessions(profile)} on average, database time went to {listed(parts)}." if parts else ""


def _queue(causes: list[Bottleneck], profile: LoadProfile) -> str:
    if (profile.pooler_queue or 0) < rules.FEWEST_WAITING:
        return ""
    if Bottleneck.POOLER in causes:
        return "The wait at the pooler comes on top of that time."
    return f"In addition, {_mean(profile.pooler_queue or 0, 'client')} waited at the pooler on average, as a result."


def _memory_is_not_the_problem(causes: list[Bottleneck], profile: LoadProfile) -> str:
    if any(cause.wait_class in (*_MEMORY_CAN_HELP, None) for cause in causes) or WaitClass.READS not in profile.shares:
        return ""
    share = sum(map(profile.share, _MEMORY_CAN_HELP))
    # A spill costs CPU time too, so its waits do not bound what work_mem saves.
    if share >= rules.SECOND_SHARE or profile.share(WaitClass.SPILLS) >= NOTABLE_CHANGE:
        return ""
    return f"More memory would {f'save at most {percent(share)} of database time' if share else 'not help'}."


def _mean(count: float, noun: str) -> str:
    figure = human_number(round(count, 1 if count >= 1 else 2))
    return f"{figure} {noun}{'' if figure == '1' else 's'}"


def _active_sessions(profile: LoadProfile) -> str:
    return _mean(profile.active_sessions or 0, "active session")


def _chart(profile: LoadProfile) -> StackedBars | None:
    if not profile.shares:
        return None
    bars = [Bar("All sessions", tuple(100 * profile.share(each) for each in WaitClass))]
    for consumer in profile.clients[:MOST_BARS] if len(profile.clients) > 1 else ():
        bars.append(Bar(consumer.client.short_label, tuple(100 * consumer.shares.get(each, 0) for each in WaitClass)))
    return StackedBars("Database time", "% of database time", tuple(each.label for each in WaitClass), tuple(bars))


CHECK = Check(
    CODE,
    "Bottleneck",
    EXPLANATION,
    (
        f"A wait class is the bottleneck when it takes {rules.LEADING_SHARE:.0%} of database time and holds "
        f"{rules.FEWEST_WAITING:g} sessions on average; a second cause is named from {rules.SECOND_SHARE:.0%}. CPU "
        "counts only where the CPUs are saturated or, if their number is unknown, from "
        f"{rules.FEWEST_RUNNING_UNSEEN:g} running sessions.",
        f"Connections at their limit for {rules.OFTEN_AT_LIMIT:.0%} of the time, or a queue at the pooler, come first, "
        "unless blocked sessions cause them.",
        f"Critical when connections are refused, or {rules.NEARLY_ALL:.0%} of database time is blocked. Without an "
        f"observation, a lock wait of {LONG_BLOCK} seconds at the inspection is reported.",
        f"A warning also when the logs show a deadlock, {logged_load.MANY_LOCK_WAITS} waits for locks, or one of "
        f"{LONG_BLOCK} seconds.",
    ),
    (sources.MANUAL_STATISTICS,),
    examine,
    evidence=(logged_load.lock_waits,),
)
