"""From the summaries of logs to facts. What a log shows stands over an assumption, but not over an entry."""

from collections.abc import Iterator, Sequence
from functools import reduce

from msgspec.structs import replace

from pgcaliper.model.facts import Fact, Facts, Origin, inferred, measured, quantity
from pgcaliper.model.logs import Log, LogEvidence, LogFormat, LogKind, Messages, largest_episodes
from pgcaliper.model.units import DAY, MB, Unit

OUTDATED_AFTER = 30 * DAY
"""Before an inspection of the server."""
_SOURCE = "The logs"
_OF_THE_POOLER = (
    LogKind.POOLER_REFUSED,
    LogKind.POOLER_TIMEOUT,
    LogKind.POOLER_FILES,
    LogKind.POOLER_WAIT,
    LogKind.SESSION_POOL_FULL,
)
_CONNECTIONS = (LogKind.CONNECTION, LogKind.CONNECTION_ATTEMPT, LogKind.DISCONNECTION)


def with_log_facts(facts: Facts, logs: Sequence[Log], inspected_at: float | None) -> Facts:
    if not logs:
        return facts
    evidence = combined(logs, inspected_at)
    filling = dict(_build(logs)) | dict(_limits_reached(facts, evidence)) | dict(_segment(facts, evidence))
    if any(LogFormat.PGBOUNCER in log.formats for log in logs) or evidence.current(*_OF_THE_POOLER):
        filling["server.behind_pooler"] = inferred(True, "A pooler's messages are in the logs")
    peaks = _kills(evidence) | _churn(evidence) | _wal(evidence)
    if not facts.known("workload.observed_seconds"):
        peaks |= _spills(evidence)

    def higher(key: str, fact: Fact) -> bool:
        return facts[key].origin is not Origin.ENTERED and float(fact.value or 0) > (facts.number(key) or 0)

    added = {key: fact for key, fact in filling.items() if not facts.known(key)}
    added |= {key: fact for key, fact in peaks.items() if higher(key, fact)}
    if "workload.temp_per_second" in added and (files := evidence.current(LogKind.TEMPORARY_FILE)) and files.mean:
        added |= quantity("workload.temp_file_size", files.mean, Unit.BYTES, _SOURCE)
    return replace(facts.overlaid(added), logs=evidence)


def combined(logs: Sequence[Log], inspected_at: float | None = None) -> LogEvidence:
    by_kind: dict[LogKind, list[Messages]] = {}
    for messages in sorted((each for log in logs for each in log.messages), key=lambda each: each.first or 0):
        by_kind.setdefault(messages.kind, []).append(messages)
    merged = {kind: reduce(_merged, by_kind[kind]) for kind in LogKind if kind in by_kind}
    return LogEvidence(
        tuple(merged.values()),
        tuple(kind for kind, each in merged.items() if _outdated(each, merged, inspected_at)),
        end=max((log.end for log in logs if log.end), default=None),
        zone_assumed=any(log.zone_assumed for log in logs),
    )


def _merged(earlier: Messages, later: Messages) -> Messages:
    """Logs that overlap in time, such as the stderr and the csvlog of one server, report the same events."""
    # One of them may give only whole seconds.
    if earlier.first and earlier.last and later.first and later.first < max(earlier.last - 1, earlier.first + 1):
        return max(earlier, later, key=lambda each: each.count)
    both = earlier, later

    def highest(*values: float | None) -> float | None:
        return max((value for value in values if value is not None), default=None)

    means = [(each.mean, each.count) for each in both if each.mean is not None]
    return Messages(
        kind=earlier.kind,
        count=earlier.count + later.count,
        first=earlier.first or later.first,
        last=later.last or earlier.last,
        mean=sum(mean * count for mean, count in means) / sum(count for _, count in means) if means else None,
        largest=highest(earlier.largest, later.largest),
        peak_rate=highest(earlier.peak_rate, later.peak_rate),
        peak_amount_rate=highest(earlier.peak_amount_rate, later.peak_amount_rate),
        episodes=tuple(largest_episodes((*earlier.episodes, *later.episodes))),
    )


def _outdated(messages: Messages, others: dict[LogKind, Messages], inspected_at: float | None) -> bool:
    def followed_by(kind: LogKind) -> bool:
        later = others[kind].last if kind in others else None
        return bool(later and messages.last and later > messages.last)

    if inspected_at and messages.last and messages.last < inspected_at - OUTDATED_AFTER:
        return True
    if messages.kind in (LogKind.SEGMENT_REFUSED, LogKind.SEGMENT_SIZE, LogKind.STANDBY_SETTING_TOO_LOW):
        return followed_by(LogKind.READY) or bool(inspected_at and (messages.last or 0) < inspected_at)
    early = messages.kind in (LogKind.FREQUENT_CHECKPOINT, LogKind.FORCED_CHECKPOINT)
    return early and followed_by(LogKind.WAL_SIZE_CHANGED)


def _build(logs: Sequence[Log]) -> Iterator[tuple[str, Fact]]:
    latest = max((log for log in logs if log.version), key=lambda log: log.end or 0, default=None)
    if latest:
        yield "server.version", measured(latest.version, "The server's last start in the logs")
    if latest and latest.bits:
        yield "server.bits", measured(latest.bits, "The server's last start in the logs")


def _limits_reached(facts: Facts, evidence: LogEvidence) -> Iterator[tuple[str, Fact]]:
    """A refusal or a kill shows that the peak was at the limit."""
    limit, stated = (
        facts.setting_number("max_connections"),
        facts["settings.max_connections"].origin is not Origin.ASSUMED,
    )
    if evidence.current(LogKind.REFUSED) and limit and stated:
        yield "server.connections.total", inferred(round(limit), "The logs show that max_connections was reached")
    cgroup = evidence.current(LogKind.CGROUP_LIMIT) if evidence.current(LogKind.OOM_KILL) else None
    # Different limits belong to different cgroups. An inspection that found none knows better.
    if cgroup and cgroup.largest and cgroup.largest == cgroup.mean and not facts.known("host.container"):
        yield "host.memory.limit", measured(round(cgroup.largest), "The kernel's report of the OOM kill")
    if evidence.current(LogKind.POOLER_REFUSED) and facts.pooler and (most := facts.pooler.number("max_client_conn")):
        yield "pooler.clients", inferred(most, "The logs show that max_client_conn was reached")


def _segment(facts: Facts, evidence: LogEvidence) -> Iterator[tuple[str, Fact]]:
    asked, buffers = evidence.current(LogKind.SEGMENT_SIZE), facts.setting_size("shared_buffers") or 0
    # Any other size was asked for with other settings.
    if asked and asked.largest and buffers <= asked.largest <= 1.25 * buffers + 256 * MB:
        yield "server.shared_memory", measured(round(asked.largest), "The size in the log of the failed start")
    may_be_granted_none = facts.flag("host.container") is not False and facts.integer("host.huge_pages.total") != 0
    asks = facts.setting("huge_pages") != "off" and facts["server.huge_pages_in_use"].origin is not Origin.MEASURED
    if evidence.current(LogKind.BUS_ERROR, LogKind.BUS_ERROR_EXIT) and may_be_granted_none and asks:
        yield "host.huge_pages.limit", inferred(0, "A bus error in the logs, as when a container is granted none")


def _kills(evidence: LogEvidence) -> dict[str, Fact]:
    """One kill can be reported by the kernel, by PostgreSQL and by whatever runs it."""
    if named := evidence.current(LogKind.OOM_KILL):
        return {"server.oom_kills": measured(named.count, "The kernel's log")}
    if signalled := evidence.current(LogKind.SIGKILL, LogKind.OOM_REPORT, LogKind.OTHER_OOM_KILL):
        count = max(len(signalled.episodes), 1) if signalled.kind is LogKind.OOM_REPORT else signalled.count
        return {"server.oom_kills": inferred(count, _SOURCE)}
    return {}


def _churn(evidence: LogEvidence) -> dict[str, Fact]:
    if not (messages := evidence.current(*_CONNECTIONS)) or not messages.peak_rate:
        return {}
    source = "The busiest minute of the logs"
    return quantity("server.connections.opened_per_second", messages.peak_rate, Unit.PER_SECOND, source)


def _wal(evidence: LogEvidence) -> dict[str, Fact]:
    if not (checkpoints := evidence.current(LogKind.CHECKPOINT)) or not checkpoints.largest:
        return {}
    source = "The busiest checkpoint cycle in the logs"
    return quantity("workload.peak_wal_per_second", checkpoints.largest, Unit.BYTES_PER_SECOND, source)


def _spills(evidence: LogEvidence) -> dict[str, Fact]:
    if not (files := evidence.current(LogKind.TEMPORARY_FILE)) or not files.peak_amount_rate:
        return {}
    source = "The busiest hour of the logs"
    return quantity("workload.temp_per_second", files.peak_amount_rate, Unit.BYTES_PER_SECOND, source)
