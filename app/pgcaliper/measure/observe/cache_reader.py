"""Takes buffer cache snapshots and names their relations, as often as a fixed share of one core allows."""

import math
import time
from collections import deque
from contextlib import suppress

import msgspec

from pgcaliper.access.database import Answers, Database
from pgcaliper.access.diagnosis import ConnectFailure
from pgcaliper.collect import sample_manifest as manifest
from pgcaliper.collect.live_server import LiveServer
from pgcaliper.interpret.forecast.extension import (
    REFUSED,
    SNAPSHOT_CPU_SHARE,
    CacheAccess,
    cache_access,
    obstacle_to_snapshots,
    snapshot_seconds,
)
from pgcaliper.interpret.rows import decoded
from pgcaliper.measure.observe.other_databases import DatabaseLocked, OtherDatabases
from pgcaliper.model.errors import Failure, LinkLost
from pgcaliper.model.facts import Facts
from pgcaliper.model.task import Task

MOST_DATABASES_TRIED = 20
FREE_SECONDS = 0.01
"""A reading this cheap need not be saved up for."""
SNAPSHOT_TIMEOUT = 30
FAST = 3
LONGEST_PAUSE = 0.4
RECHECK_INTERVAL = 5
"""Seconds between checks of this database's catalog, while pg_buffercache is not usable."""
FIRST_SEARCH_INTERVAL = 30
"""Seconds until the other databases are checked again. It doubles each time, as each login may be logged."""
_LOGIN_REFUSED = '"pg_buffercache is not usable in this database, and the login to another was refused"'


class _Timed(msgspec.Struct):
    seconds: float


class _SnapshotHeader(msgspec.Struct):
    clock: float
    allocated: int
    buffers: int


class Allowance:
    """Saves up time for a costly reading, so that even a short observation stays within its share."""

    def __init__(self, share: float, expected_cost: float, shortest_interval: float = 0) -> None:
        self._share, self._shortest_interval = share, shortest_interval
        self._costs = deque([expected_cost], maxlen=3)
        self._due = time.perf_counter() + max(expected_cost - FREE_SECONDS, 0) / share

    @property
    def due(self) -> bool:
        return time.perf_counter() >= self._due

    def spend(self, answers: Answers, name: str) -> None:
        if timed := decoded(answers.rows, name, _Timed):
            self._costs.append(timed.seconds)
        # On a busy server part of the time is spent waiting for a CPU, so the least is nearest to the cost.
        now = time.perf_counter()
        self._due = max(max(self._due, now - 1) + min(self._costs) / self._share, now + self._shortest_interval)


class CacheReader:
    """Logs in to another database for a moment where that has pg_buffercache, or most of the workload.

    A snapshot that fails is skipped. The wait doubles with each failure in a row, as each is an error in the log.
    """

    def __init__(self, live_server: LiveServer, facts: Facts, task: Task) -> None:
        self._live_server, self._facts, self._task = live_server, facts, task
        self._version = live_server.database.version_number
        self._others = OtherDatabases(live_server, task)
        self._pending: dict[str, str] = {}
        self._reading: manifest.Reading | None = None
        self._schema = ""
        self._extension_database: str | None = None
        """None for the database of the main connection. The same goes for the busiest."""
        self._busiest_database: str | None = None
        self._last_header: _SnapshotHeader | None = None
        self._pages = Allowance(SNAPSHOT_CPU_SHARE, 0)
        self._relations = Allowance(manifest.RELATIONS_SHARE, 0, manifest.SHORTEST_RELATIONS_INTERVAL)
        self._retry_at = 0.0
        self._retry_interval = 1.0
        self._recheck_at = self._search_at = math.inf
        self._search_interval: float = FIRST_SEARCH_INTERVAL
        self._login_refused = False
        self._must_search = self._version >= manifest.CACHE_ACCESS.since
        if self._must_search:
            self._find_extension()
        # These come before the first sample, and so are in no rate.
        self._others.logins = 0

    @property
    def transactions_elsewhere(self) -> int:
        return self._others.transactions

    def read(self) -> dict[str, str]:
        """The rows that are due, to be added to a sample."""
        if self._must_search and time.monotonic() >= self._retry_at:
            self._find_extension()
        elif time.monotonic() >= self._recheck_at and not self._must_search:
            self._recheck()
        if self._reading and self._pages.due and time.monotonic() >= self._retry_at:
            if self._extension_database is None:
                self._snapshot_here(self._reading)
            elif self._others.due:
                self._snapshot_elsewhere(self._reading, self._extension_database)
        # Where no snapshot can be taken, the relations that are being read still bound the working set.
        if self._reading is not manifest.PAGES and self._version >= manifest.RELATIONS.since and self._relations.due:
            self._read_all_names()
        rows, self._pending = self._pending, {}
        logins, self._others.logins = self._others.logins, 0
        return rows | ({"own_logins": str(logins)} if logins else {})

    def _snapshot_here(self, reading: manifest.Reading) -> None:
        if self._snapshot(reading, self._live_server.database) and self._names_due:
            self._read_all_names()

    def _read_all_names(self) -> None:
        self._read_names(self._live_server.database, "relations")
        if self._busiest_database and self._others.due:
            self._others.postpone()
            with suppress(Failure), self._others.connected(self._busiest_database) as database:
                self._read_names(database, "relations_elsewhere")

    def _snapshot_elsewhere(self, reading: manifest.Reading, name: str) -> None:
        self._others.postpone()
        try:
            with self._others.connected(name) as database:
                if self._snapshot(reading, database) and self._names_due:
                    self._read_names(database, "relations_elsewhere")
                    self._read_names(self._live_server.database, "relations")
        except Failure:
            # It may have been dropped, and another database may have the extension too.
            self._reading, self._must_search = None, True
            self._skip("the database with pg_buffercache could not be reached")

    def _snapshot(self, reading: manifest.Reading, database: Database) -> bool:
        began = time.monotonic()
        answers = self._query(reading, database, reading.name)
        if answers.errors:
            if time.monotonic() - began >= SNAPSHOT_TIMEOUT:
                self._retry_interval = max(self._retry_interval, SNAPSHOT_TIMEOUT / SNAPSHOT_CPU_SHARE)
            self._skip(answers.errors[reading.name])
            return False
        self._retry_interval = 1
        self._pending |= answers.rows
        if pause := self._pause_before_again(decoded(answers.rows, "pages", _SnapshotHeader)):
            self._task.sleep(pause)
            self._pending |= self._query(reading, database, "pages_again").rows
        return True

    def _skip(self, reason: str) -> None:
        self._pending[REFUSED] = msgspec.json.encode(reason).decode()
        self._postpone_retry()

    def _postpone_retry(self) -> None:
        self._retry_at = time.monotonic() + self._retry_interval
        self._retry_interval = min(2 * self._retry_interval, manifest.LONGEST_RETRY_INTERVAL)

    def _query(self, reading: manifest.Reading, database: Database, row: str) -> Answers:
        answers = database.batch({row: reading.text(self._version, self._schema)}, self._task, SNAPSHOT_TIMEOUT)
        self._pages.spend(answers, row)
        return answers

    def _pause_before_again(self, header: _SnapshotHeader | None) -> float:
        """A cache that turns over many times between samples gets two snapshots, about a turnover apart."""
        before, self._last_header = self._last_header, header
        if not before or not header or (turnovers := (header.allocated - before.allocated) / header.buffers) < FAST:
            return 0
        pause = (header.clock - before.clock) / turnovers
        return pause if 0 < pause <= LONGEST_PAUSE else 0

    @property
    def _names_due(self) -> bool:
        return self._reading is manifest.PAGES and self._relations.due

    def _read_names(self, database: Database, row: str) -> None:
        answers = database.batch({row: manifest.RELATIONS.text(self._version)}, self._task)
        self._relations.spend(answers, row)
        self._pending |= answers.rows

    def _recheck(self) -> None:
        """Notices the extension being installed, or access to it being granted, during the observation."""
        self._recheck_at = time.monotonic() + RECHECK_INTERVAL
        reading = manifest.CACHE_ACCESS
        here = cache_access(
            self._live_server.database.batch({reading.name: reading.text(self._version)}, self._task).rows
        )
        if here and (here.usable or (time.monotonic() >= self._search_at and not self._login_refused)):
            self._find_extension()

    def _find_extension(self) -> None:
        if not (access := self._ask(self._live_server.database)):
            self._skip("the catalog could not be read")
            return
        self._must_search, self._extension_database = False, None
        self._busiest_database = access.busiest_database
        if not access.usable:
            access = self._search(access)
        if not access.usable or not access.extension:
            now = time.monotonic()
            self._recheck_at, self._search_at = now + RECHECK_INTERVAL, now + self._search_interval
            self._search_interval = min(2 * self._search_interval, manifest.LONGEST_RETRY_INTERVAL)
            return
        self._recheck_at = math.inf
        self._must_search, self._schema = False, access.extension.schema
        if not obstacle_to_snapshots(access, self._facts):
            self._reading = manifest.PAGES
            self._pages = Allowance(SNAPSHOT_CPU_SHARE, snapshot_seconds(access.buffers))
        elif access.extension.counts_itself:
            self._reading = manifest.USAGE_COUNTS_READING
            self._pages = Allowance(SNAPSHOT_CPU_SHARE, 0, manifest.USAGE_COUNTS_INTERVAL)

    def _search(self, here: CacheAccess) -> CacheAccess:
        """The first other database in which it can be read. Failing that, the answer that says most."""
        best, answer = here, dict(self._pending)
        for name in here.other_databases[:MOST_DATABASES_TRIED]:
            try:
                with self._others.connected(name) as database:
                    there = self._ask(database)
            except Failure as failure:
                if isinstance(failure, ConnectFailure) and failure.needs_user:
                    self._pending, self._must_search = answer | {REFUSED: _LOGIN_REFUSED}, False
                    self._login_refused = True
                    return best
                self._must_search |= _may_pass(failure)
                continue
            self._must_search |= there is None
            if there and there.usable:
                self._extension_database = name
                return there
            if there and there.extension and not best.extension:
                best, answer = there, dict(self._pending)
        self._pending = answer
        if self._must_search:
            self._postpone_retry()
        return best

    def _ask(self, database: Database) -> CacheAccess | None:
        reading = manifest.CACHE_ACCESS
        rows = database.batch({reading.name: reading.text(self._version)}, self._task).rows
        self._pending |= rows
        return cache_access(rows)


def _may_pass(failure: Failure) -> bool:
    """Whether a login that failed this way is worth another try later, as on a server that is full."""
    if isinstance(failure, ConnectFailure):
        return failure.stage != "database" and "pg_hba.conf" not in failure.cause
    return isinstance(failure, DatabaseLocked | LinkLost)
