"""Where database time went, who spent it and what happened when, for the window, the report and the terminal."""

from collections.abc import Iterable
from datetime import UTC, datetime

from pgcaliper.export.document import Column, Table
from pgcaliper.export.log_tables import IN_THE_LOGS, log_table, logged_events, logged_text
from pgcaliper.model.activity import Blocker, Client
from pgcaliper.model.diagnosis import Consumer, Event, LoadProfile
from pgcaliper.model.facts import Facts
from pgcaliper.model.units import DAY, HOUR, MB, counted, human_duration, human_number, human_size, percent
from pgcaliper.model.writers import Writers

TIMELINE = "What happened when"
BLOCKERS = "Blocking sessions"
BY_APPLICATION = "Database time by application"
SMALLEST_SHOWN = 0.01
MOST_QUERIES = 5
SMALLEST_WRITTEN = MB
_NOTABLE_EXCESS = 1.25
_SPILLS_NEED = "No session was seen spilling. pg_monitor on version 12 or later, or pg_stat_statements, shows more"
_WAL_NEEDS = "It takes version 18, or pg_stat_statements on 13 or later in the database that is connected to"


def diagnosis_tables(facts: Facts) -> dict[str, Table]:
    """By title."""
    profile = facts.profile
    tables = {BLOCKERS: _blockers(profile.blockers if profile else facts.blockers)}
    if profile:
        tables |= {
            "Active sessions by wait class": _classes(profile),
            BY_APPLICATION: _consumers(profile.clients),
            "Database time by query id": _consumers(profile.queries[:MOST_QUERIES]),
            "Spills by application": _writers(profile.spills, _SPILLS_NEED),
            "WAL by application": _writers(profile.wal, _WAL_NEEDS),
        }
    tables |= {TIMELINE: timeline_table(facts), IN_THE_LOGS: log_table(facts.logs)}
    return {title: table for title, table in tables.items() if table.rows}


def _classes(profile: LoadProfile) -> Table:
    rows = [
        (
            each.label,
            share.with_interval,
            human_number(round(profile.sessions(each), 2)),
            ", ".join([event.name for event in profile.wait_events if event.wait_class is each][:2]),
        )
        for each, share in sorted(profile.shares.items(), key=lambda item: item[1].value, reverse=True)
        if share.value >= SMALLEST_SHOWN
    ]
    if profile.pooler_queue:
        rows.append(("At the pooler", "not database time", human_number(round(profile.pooler_queue, 2)), ""))
    columns = Column("Class", 20, "name"), Column("Share (95% interval)", 24), Column("Sessions", 12, "number")
    return Table((*columns, Column("Wait events", 44)), tuple(rows))


def _names(client: Client) -> tuple[str, str]:
    return client.application or "(unnamed)", client.role or "–"


def _consumers(consumers: tuple[Consumer, ...]) -> Table:
    by_query = any(each.query_id for each in consumers)
    rows = tuple(
        (*[each.query_id] * by_query, *_names(each.client), percent(each.share), each.main_class.label)
        for each in consumers
    )
    names = *[Column("Query id", 34, "code")] * by_query, Column("Application", 28, "name"), Column("Role", 22)
    return Table((*names, Column("Share", 12, "number"), Column("Mostly", 22)), rows)


def _writers(written: Writers, needs: str) -> Table:
    source = f"{written.source}, estimated" if written.estimated else written.source or needs
    if needs == _SPILLS_NEED and 0 < written.total * _NOTABLE_EXCESS < sum(each.size for each in written.writers):
        # pg_stat_statements counts a block each time it is written, and pg_stat_database only the size of each file.
        source += f"; the files came to {human_size(written.total)} in the same period"
    rows = [
        (*_names(each.client), each.query_id or "–", human_size(each.size), percent(each.share), source)
        for each in written.writers
    ]
    if (rest := written.unattributed) >= SMALLEST_SHOWN:
        rows.append(
            ("Not attributed", "–", "–", human_size(rest * written.total), percent(rest), "–" if rows else needs)
        )
    names = Column("Application", 18, "name"), Column("Role", 14), Column("Query id", 26, "code")
    columns = *names, Column("Written", 11, "number"), Column("Share", 9, "number"), Column("Source", 22)
    notable = max(written.total, sum(each.size for each in written.writers)) >= SMALLEST_WRITTEN
    return Table(columns, tuple(rows) if notable else ())


def _blockers(blockers: Iterable[Blocker]) -> Table:
    rows = tuple(
        (
            *_names(each.client),
            each.state,
            str(each.pid or "–"),
            human_duration(each.seconds) if each.seconds else "–",
            f"{each.blocked:,}",
        )
        for each in blockers
    )
    names = Column("Application", 21, "name"), Column("Role", 17), Column("State", 22)
    numbers = Column("Pid", 11, "number"), Column("Transaction age", 18, "number"), Column("Blocks", 11, "number")
    return Table((*names, *numbers), rows)


def timeline_events(facts: Facts) -> list[Event]:
    """Of the observation and the logs together."""
    observed = facts.profile.timeline if facts.profile else ()
    return sorted((*observed, *logged_events(facts.logs)), key=lambda event: event.start)


def timeline_table(facts: Facts) -> Table:
    events = timeline_events(facts)
    span = max(each.end for each in events) - events[0].start if events else 0
    pattern = "%a %H:%M" if span > DAY / 2 else "%H:%M" if span > 2 * HOUR else "%H:%M:%S"
    pattern = "%d %b %H:%M" if span > 2 * DAY else pattern

    def when(event: Event) -> str:
        start, end = (datetime.fromtimestamp(time, UTC) for time in (event.start, event.end))
        if not facts.logs.messages:
            return " to ".join(dict.fromkeys(f"{time:{pattern}}" for time in (start, end)))
        # A log can be of any date.
        until = f"{end:%H:%M:%S}" if end.date() == start.date() else f"{end:%Y-%m-%d %H:%M:%S}"
        return f"{start:%Y-%m-%d %H:%M:%S}" + (f" to {until}" if int(event.end) > int(event.start) else "")

    heading = "When" if facts.logs.zone_assumed else "When (UTC)"
    if not facts.profile:
        rows = ((when(each), event_text(each)) for each in events)
        return Table((Column(heading, 40, "name"), Column("What", 60)), tuple(rows))
    return Table(
        (
            Column(heading, 18, "name"),
            Column("What", 44),
            Column("Most connections", 19),
            Column("Most database time", 19),
        ),
        tuple((when(each), event_text(each), _held_connections(each), _held_time(each)) for each in events),
    )


def event_text(event: Event) -> str:
    count = round(event.size)
    if event.logged:
        return f"Logged: {logged_text(event.logged, count)}"
    if most := event.most_spilled:
        return f"{human_size(event.size)} written to temporary files, {percent(most.share)} by {most.client.label}"
    if spike := event.spike:
        latency = f", and latency {spike.latency_rise:g} times" if spike.latency_rise else ""
        return f"Checkpoint: WAL rose {spike.wal_rise:g} times{latency}"
    if event.blocker:
        return f"{counted(count, 'session')} blocked by {event.blocker.client.label}, {event.blocker.state}"
    return {
        "peak": f"Peak period, with up to {counted(count, 'active session')}" if count else "Peak period",
        "connection-limit": "Connection limit reached: new connections refused",
        "connection-peak": f"Connections rose to {count:,}",
        "blocking": f"{counted(count, 'session')} waited for locks",
        "pool-queue": f"Up to {counted(count, 'client')} queued at the pooler",
        "batch": "Batch of big scans or bulk writes",
        "spills": f"{human_size(event.size)} written to temporary files",
        "checkpoints": f"{counted(count, 'checkpoint')} forced or requested",
        "restart": "PostgreSQL restarted",
        "gap": "The samples stop: a restart, or an outage of the server or its monitoring",
        "reset": "The statistics were reset, or another server answered",
        "failover": "Failover",
    }[event.kind]


def _held_connections(event: Event) -> str:
    most = event.most_connections
    return f"{most.client.short_label}, {most.count:,} of {event.connections:,}" if most else "–"


def _held_time(event: Event) -> str:
    return f"{event.most_time.client.short_label}, {percent(event.most_time.share)}" if event.most_time else "–"
