"""Folds raw samples into series. It reads no clock and does no I/O, and it takes samples at any interval."""

import re
from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime

from msgspec import Struct
from msgspec.structs import replace

from pgcaliper.interpret.diagnosis.activity import ActivityFold, snapshots
from pgcaliper.interpret.diagnosis.written import WrittenFold
from pgcaliper.interpret.forecast.history import PageFold
from pgcaliper.interpret.observation.columns import Columns
from pgcaliper.interpret.observation.host import HostState, host_state, host_values, new_kills
from pgcaliper.interpret.observation.processes import process_levels
from pgcaliper.interpret.observation.server import (
    ServerState,
    changes,
    discontinuity,
    server_state,
    session_values,
)
from pgcaliper.interpret.observation.size_limit import within_size_limit
from pgcaliper.interpret.observation.usage import UsageRates
from pgcaliper.interpret.overrides import own_working_memory
from pgcaliper.interpret.pooler.series import PoolerSeries
from pgcaliper.interpret.rows import decoded, lag
from pgcaliper.model.facts import Facts
from pgcaliper.model.observation import HOST_NOT_READ, Marker, Observation, RawSample, Sample
from pgcaliper.model.pages import PageHistory
from pgcaliper.model.series import Series, declared, from_unit
from pgcaliper.model.settings import BLOCK
from pgcaliper.model.units import Unit

LONGEST_DELAY = 15
"""A sample that is later than this, and than two more intervals, starts afresh."""
USUAL_PAGE_SIZE = 4096


class _State(Struct, frozen=True):
    server: ServerState
    host: HostState


def _latency(values: Mapping[Series, float]) -> dict[Series, float]:
    """Database time per transaction. The counter lacks statements that have not ended, so the sessions stand in."""
    time, sampled = values.get(Series.DATABASE_TIME), values.get(Series.MEAN_ACTIVE)
    unfinished = values.get(Series.LONG_STATEMENTS) or values.get(Series.WAIT_LOCK, 0) >= 1
    if sampled is not None and (time is None or unfinished):
        time = max(time or 0, sampled)
    tps = values.get(Series.COMMITS, 0) + values.get(Series.ROLLBACKS, 0)
    return from_unit(Unit.SECONDS, {Series.TRANSACTION_TIME: time / tps}) if time and tps else {}


class Fold:
    """Each method that takes something in gives back the samples and markers that it added, for live charts."""

    def __init__(
        self,
        facts: Facts,
        interval: float,
        started: float,
        earlier: Observation | None = None,
        *,
        recorded: bool = False,
    ) -> None:
        self._facts = facts
        self._page_size = facts.integer("host.page_size") or USUAL_PAGE_SIZE
        self._block_size = facts.setting_number("block_size") or BLOCK
        self._data_devices = frozenset(re.findall(r"[\w-]+", facts.text("host.storage.devices") or ""))
        self._longest_interval = max(LONGEST_DELAY, 3 * interval)
        self._columns = Columns(
            earlier or Observation(datetime.fromtimestamp(started, UTC), interval=interval, recorded=recorded)
        )
        self._pooler = PoolerSeries(earlier.pools if earlier else (), facts.pooler.elsewhere if facts.pooler else ())
        self._pages = PageFold(facts, earlier.pages if earlier else PageHistory())
        self._activity = ActivityFold(earlier.activity if earlier else ())
        # ZFS reads and writes in its own threads, so the kernel's counts by process are not those of the disks.
        self._usage = UsageRates(with_io=not facts.number("host.memory.zfs_cache"))
        self._written = WrittenFold(earlier.written if earlier else ())
        self._started_at = ""
        self._notes: dict[str, None] = {}
        self._last: _State | None = None
        self._gap_reason = ""
        self._own_work: dict[Series, float] = defaultdict(float)
        self._slow_levels: dict[Series, float] = {}
        self._kills_counted_at: _State | None = None

    def __len__(self) -> int:
        return len(self._columns)

    def add(self, raw: RawSample) -> list[Sample | Marker]:
        """The first raw sample, and the first after a gap, adds nothing: a rate needs two."""
        if not (server := server_state(raw.rows)):
            return self.gap(raw.time, "The server's statistics could not be understood.")
        before, now = self._last, _State(server, host_state(raw.files, self._page_size))
        self._note_blind_spots(now)
        counts = changes(before.server, server) if before else {}
        reason = discontinuity(before.server, server, counts, self._longest_interval) if before else ""
        # A restart usually breaks the connection first, and is then known only by its new start time.
        restart = self._started_at not in ("", server.counters.started_at)
        reason = "The server restarted." if restart else reason
        self._started_at = server.counters.started_at
        added = self.gap(raw.time, reason, restart=restart) if reason else []
        usage_since = self._usage.since
        usage = self._usage.add(raw, now.host.cpu, server.counters.clock, len(self) + bool(before and not reason))
        # The last rates stand in until the next reading of the processes replaces them.
        self._slow_levels |= usage
        levels = self._levels(raw) | declared(lag(raw.rows)) | self._own_working_memory(raw)
        self._activity.add_blockers(raw)
        self._written.add(raw)
        at_pooler = self._pooler.add(raw.time, raw.rows)
        if self._kills_counted_at is None and (now.host.cgroup_kills, now.host.host_kills) != (None, None):
            self._kills_counted_at = now
        if before and not reason:
            levels |= self._new_kills(now)
            self._own_work[Series.COMMITS] += raw.own_transactions
            self._own_work[Series.DATABASE_TIME] += sum(each.own_seconds for each in snapshots(raw.polls))
            values = self._rates(before, now, counts) | levels
            values |= session_values(server, self._activity.add(raw, values[Series.SECONDS], server.sessions))
            values |= _latency(values)
            if Series.POOLER_TRANSACTIONS in at_pooler and self._facts.flag("server.behind_pooler"):
                own = raw.own_transactions / values[Series.SECONDS]
                at_pooler[Series.POOLER_TRANSACTIONS] = max(at_pooler[Series.POOLER_TRANSACTIONS] - own, 0)
            added.append(self._columns.add(raw.time, {series.value: values[series] for series in values} | at_pooler))
            if usage:
                self._columns.fill_since(usage_since, {series.value: usage[series] for series in usage})
            self._gap_reason = ""
        self._own_work[Series.DATABASE_TIME] += (decoded(raw.rows, "own_time", float) or 0) + self._pages.own_seconds
        # Each login also commits one transaction.
        for series in Series.OPENED, Series.BACKENDS_STARTED, Series.COMMITS:
            self._own_work[series] += decoded(raw.rows, "own_logins", int) or 0
        self._last = now
        return added

    def gap(self, time: float, reason: str, *, restart: bool = False) -> list[Sample | Marker]:
        """One empty sample breaks the curves, however long the gap lasts; each new reason gets a marker."""
        self._last, self._own_work, self._slow_levels = None, defaultdict(float), {}
        self._activity.close_interval()
        self._usage.restart()
        self._written.gap()
        added: list[Sample | Marker] = [] if self._gap_reason else [self._columns.add(time, {})]
        if reason != self._gap_reason:
            added.append(self._columns.mark(Marker(time, reason, gap=True, restart=restart)))
        self._gap_reason = reason
        return added

    def mark(self, marker: Marker) -> None:
        self._columns.mark(marker)

    def note(self, text: str) -> None:
        """Say once what could not be watched."""
        self._notes[text] = None

    def observation(self) -> Observation:
        """Everything so far."""
        folded = self._columns.observation()
        notes = tuple(self._notes) or folded.notes
        whole = replace(
            folded,
            notes=notes,
            pools=tuple(self._pooler.numbers),
            pages=self._pages.history(),
            activity=self._activity.history(),
            written=self._written.history(),
        )
        return within_size_limit(whole)

    def _rates(self, before: _State, now: _State, counts: dict[Series, float]) -> dict[Series, float]:
        seconds = now.server.counters.clock - before.server.counters.clock
        # The reader's own work reaches the statistics a little late, so what cannot be taken off yet is carried over.
        for name in self._own_work.keys() & counts.keys():
            taken = min(self._own_work[name], counts[name])
            counts[name] -= taken
            self._own_work[name] -= taken
        rates = {name: count if name.unit is Unit.COUNT else count / seconds for name, count in counts.items()}
        hits, reads = counts.get(Series.BUFFER_HITS), counts.get(Series.BUFFER_READS)
        if hits is not None and reads is not None and hits + reads:
            rates |= from_unit(Unit.SHARE, {Series.HIT_RATIO: hits / (hits + reads)})
        return {Series.SECONDS: seconds} | rates | host_values(before.host, now.host, seconds, self._data_devices)

    def _levels(self, raw: RawSample) -> dict[Series, float]:
        """Levels that are costly to read keep their last value in between."""
        earlier_tables = self._slow_levels.get(Series.PAGE_TABLES)
        usage = declared(self._pages.add(raw))
        self._slow_levels |= process_levels(raw) | {name: count * self._block_size for name, count in usage.items()}
        if earlier_tables is None:
            return self._slow_levels
        return self._slow_levels | {Series.PAGE_TABLE_CHANGE: self._slow_levels[Series.PAGE_TABLES] - earlier_tables}

    def _new_kills(self, now: _State) -> dict[Series, float]:
        """Counted across gaps, since killing a backend makes one."""
        if not (before := self._kills_counted_at):
            return {}
        restarted = before.server.counters.started_at != now.server.counters.started_at
        if (new := new_kills(before.host, now.host, restarted=restarted)) is None:
            return {}
        self._kills_counted_at = now
        return {Series.OOM_KILLS: new}

    def _own_working_memory(self, raw: RawSample) -> dict[Series, float]:
        if not self._facts.overrides:
            return {}
        busy = decoded(raw.rows, "busy_logins", list[tuple[str, str, int]]) or ()
        sessions, memory = own_working_memory(self._facts, {(role, database): count for role, database, count in busy})
        return {Series.OWN_WORKING_MEMORY: memory, Series.OWN_WORKING_MEMORY_SESSIONS: sessions}

    def _note_blind_spots(self, now: _State) -> None:
        if now.server.sessions["hidden"]:
            self.note("The state of some sessions is hidden. It takes the pg_monitor role, and track_activities on.")
        if now.host.cpu is None:
            self.note(HOST_NOT_READ)
        if now.server.counters.version < 100000:
            self.note("Before version 10, a wait for I/O counts as CPU.")
