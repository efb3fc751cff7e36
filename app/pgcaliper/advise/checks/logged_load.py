"""What the logs show about the load: early checkpoints, temporary files and lock waits."""

from functools import partial

from pgcaliper.advise.evidence import FROM_THE_LOGS, logged
from pgcaliper.advise.sizing import checkpoints as checkpoint_rule
from pgcaliper.advise.sizing import working_memory as spill_rule
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import sentences
from pgcaliper.model.activity import LONG_BLOCK
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.logs import LogKind
from pgcaliper.model.units import MB, counted, human_duration, human_size

LARGE_TEMPORARY_FILE = 100 * MB
MANY_LOCK_WAITS = 3
_finding = partial(Finding, confidence_reason=FROM_THE_LOGS)


def early_checkpoints(sizing: Sizing) -> Finding | None:
    server = sizing.server
    early = sizing.facts.logs.current(LogKind.FREQUENT_CHECKPOINT, LogKind.FORCED_CHECKPOINT)
    if not early or server.platform.own_storage:
        return None
    apart = checkpoint_rule.logged_interval(server)
    sized = server.has_server and (checkpoint_rule.wal_needed(sizing) or 0) > server.amount("max_wal_size")
    once = early.kind is LogKind.FORCED_CHECKPOINT and early.count == 1
    return _finding(
        code=CheckCode.CHECKPOINTS,
        severity=Severity.INFO if (sized and not apart) or once else Severity.WARNING,
        title=f"WAL forces a checkpoint about every {human_duration(apart)}"
        if apart
        else "WAL forces checkpoints ahead of their schedule",
        seen=logged(server, early, "checkpoint that WAL forced", "checkpoints that WAL forced"),
        meaning="When WAL reaches max_wal_size, the next checkpoint starts early, which produces still more WAL.",
        action=""
        if sized and apart
        else "Raise max_wal_size, as far as the disk has room, until checkpoints start on time; a reload is enough.",
        asks_for=() if server.has_server else ("settings.max_wal_size",),
    )


def temporary_files(sizing: Sizing) -> Finding | None:
    server, logs = sizing.server, sizing.facts.logs
    files, cancelled = logs.current(LogKind.TEMPORARY_FILE), logs.current(LogKind.TEMPORARY_FILE_LIMIT)
    if not (files or cancelled):
        return None
    largest, rate = (files.largest or 0, files.peak_amount_rate or 0) if files else (0, 0)
    total = (files.mean or 0) * files.count if files else 0
    heavy = cancelled or largest >= LARGE_TEMPORARY_FILE or rate >= spill_rule.HEAVY_SPILLS
    return _finding(
        code=CheckCode.WORKING_MEMORY,
        severity=Severity.WARNING if heavy else Severity.INFO,
        title="Statements fail, as their temporary files exceed temp_file_limit"
        if cancelled
        else "Sorts and hashes spill to disk" + (f", in files of up to {human_size(largest)}" if largest else ""),
        seen=sentences(
            logged(server, files, "temporary file", detail=f"{human_size(total)} in all"),
            logged(server, cancelled, "statement", detail="cancelled at temp_file_limit"),
        ),
        meaning="A sort or hash that does not fit in work_mem goes to a temporary file.",
        action=sentences(
            "Check those statements' plans for a runaway join. If they are sound, raise temp_file_limit for their "
            "role, as far as the disk has room: work_mem can seldom hold that much."
            if cancelled
            else "",
            "The log names each statement below its file. Check their plans, and give only them more work_mem, with "
            "SET LOCAL or a role of their own."
            if files and not (sizing.has_budget and spill_rule.spills(server))
            else "",
        ),
    )


def lock_waits(sizing: Sizing) -> Finding | None:
    server, logs = sizing.server, sizing.facts.logs
    waits = logs.current(LogKind.LOCK_WAIT, LogKind.LOCK_ACQUIRED)
    timeouts, deadlocks = logs.current(LogKind.LOCK_TIMEOUT), logs.current(LogKind.DEADLOCK)
    if not (waits or timeouts or deadlocks):
        return None
    longest = max((each.largest or 0 for each in (waits, logs.current(LogKind.LOCK_ACQUIRED)) if each), default=0)
    count = sum(each.count for each in (waits, timeouts) if each)
    # A wait is logged when it reaches deadlock_timeout, and its whole length only when it ends.
    ended = logs.current(LogKind.LOCK_ACQUIRED)
    bound = "up to" if ended and ended.largest == longest else "at least"
    title = "Statements wait for locks" + (f", for {bound} {human_duration(longest)}" if longest else "")
    return _finding(
        code=CheckCode.BOTTLENECK,
        severity=Severity.WARNING if deadlocks or count >= MANY_LOCK_WAITS or longest >= LONG_BLOCK else Severity.INFO,
        title=f"Transactions have deadlocked {counted(deadlocks.count, 'time')}" if deadlocks and not count else title,
        seen=sentences(
            logged(server, waits, "long wait for a lock", "long waits for a lock"),
            logged(server, timeouts, "statement", detail="cancelled at lock_timeout"),
            logged(server, deadlocks, "deadlock"),
        ),
        meaning="A statement that waits for a lock keeps its connection. More memory or more connections do not help.",
        action=sentences(
            "The DETAIL line of each wait names the process that held the lock. Shorten those transactions, and run "
            "DDL with a lock_timeout."
            if count
            else "",
            "Have the application take its locks in one order." if deadlocks else "",
        ),
        confidence="medium",
        confidence_reason="The logs show the waits, but not their share of database time.",
    )
