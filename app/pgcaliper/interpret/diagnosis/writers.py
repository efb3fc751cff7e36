"""Who wrote the temporary files and the WAL in one time range, from the best source that the server offers."""

from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from pgcaliper.interpret.diagnosis.attribution import MOST_LISTED, SMALLEST_LISTED
from pgcaliper.interpret.diagnosis.wait_events import wait_class
from pgcaliper.interpret.diagnosis.written import MOST_WRITER_ROWS, summed
from pgcaliper.interpret.observation.window import Window
from pgcaliper.model.activity import Client, WaitClass
from pgcaliper.model.observation import Observation
from pgcaliper.model.series import Series
from pgcaliper.model.writers import Counter, Source, SpillingRole, SpillSize, Writer, Writers, Written

ENOUGH_COUNTED = 0.5
"""pg_stat_statements is used if it explains this share. It misses statements that fail or are still running."""
ENOUGH_WAITS = 1
"""Seconds of sampled waits. Fewer are too few to correct what the listed files show."""
MOST_SPILLS = 0.8
"""The share of a role's spilled bytes that its spill size covers, so that one rare large sort does not set it."""


class WriterAttribution:
    def __init__(self, observation: Observation, start: float, end: float) -> None:
        self._observation, self._start, self._end = observation, start, end
        self._window = Window(observation.between(start, end))

    def spills(self) -> Writers:
        return self._writers(Series.TEMP_BYTES, *self._spills)

    def wal(self) -> Writers:
        statements, backends = self._counted("statement-wal", Series.WAL), self._counted("backend-wal", Series.WAL)
        if statements and _size(statements) >= ENOUGH_COUNTED * _size(backends):
            return self._writers(Series.WAL, "pg_stat_statements", self._with_applications(statements))
        return self._writers(Series.WAL, "backend statistics", backends)

    def spilling_roles(self) -> tuple[SpillingRole, ...]:
        _, rows = self._spills
        whole = max(self._total(Series.TEMP_BYTES), _size(rows))
        measured = [*rows, *self._rows("temporary-files")]
        sizes: Tally[str] = Tally()
        for row in rows:
            sizes[row.client.role] += row.size
        return tuple(
            SpillingRole(role, round(size / whole, 4), _spill_size(role, measured), self._most_active(role))
            for role, size in sizes.most_common(MOST_LISTED)
            if role and size / whole >= SMALLEST_LISTED
        )

    def spill_sizes(self) -> tuple[SpillSize, ...]:
        """Of the queries for which the size of one execution was measured."""
        _, rows = self._spills
        whole = max(self._total(Series.TEMP_BYTES), _size(rows))
        largest = {(row.client, row.query_id): row.largest for row in self._rows("temporary-files")}
        return tuple(
            SpillSize(row.client.role, size, round(row.size / whole, 4))
            for row in rows
            if (size := max(row.largest, largest.get((row.client, row.query_id), 0)))
        )[:MOST_WRITER_ROWS]

    @cached_property
    def _spills(self) -> tuple[Source, list[Written]]:
        files, total = self._rows("temporary-files"), self._total(Series.TEMP_BYTES)
        statements = self._counted("statement-spills", Series.TEMP_BYTES)
        whole = max(total, _size(files))
        if statements and _size(statements) >= ENOUGH_COUNTED * whole:
            return "pg_stat_statements", self._with_applications(statements)
        # Sampling misses the files that come and go between two samples, which the more frequent waits still show.
        weights = {(row.client, row.query_id): float(row.size) for row in files}
        waits = self._spill_waits()
        if (seconds := sum(waits.values())) and (seconds >= ENOUGH_WAITS or not files):
            for key, waited in waits.items():
                weights[key] = max(weights.get(key, 0), whole * waited / seconds)
        if not (weight := sum(weights.values())):
            return "pg_stat_statements", self._with_applications(statements)
        rows = summed(Written(*key, round(whole * each / weight)) for key, each in weights.items())
        return "pg_ls_tmpdir" if files else "wait events", rows

    def _writers(self, series: Series, source: Source, rows: Sequence[Written]) -> Writers:
        total = self._total(series)
        whole = max(total, _size(rows))
        found = [
            Writer(row.client, row.query_id, row.size, round(row.size / whole, 4))
            for row in rows
            if row.client != Client() and row.size / whole >= SMALLEST_LISTED
        ]
        return Writers(total, source if found else None, tuple(found[:MOST_LISTED]))

    def _total(self, series: Series, until: float = np.inf) -> int:
        window = self._window if until >= self._end else Window(self._observation.between(self._start, until))
        return round(float(np.nansum(window.column(series) * window.column(Series.SECONDS))))

    def _inside(self, start: float, end: float) -> float:
        """The share of that interval which lies in the time range."""
        return max(min(end, self._end) - max(start, self._start), 0) / (end - start) if end > start else 0

    def _rows(self, counter: Counter) -> list[Written]:
        return summed(
            replace(row, size=round(row.size * inside))
            for each in self._observation.written
            if each.counter == counter and (inside := self._inside(each.start, each.end))
            for row in each.rows
        )

    def _counted(self, counter: Counter, series: Series) -> list[Written]:
        """These are read seldom. What the server wrote after the last reading is divided like what came before."""
        last = max((each.end for each in self._observation.written if each.counter == counter), default=self._start)
        rows, total, covered = self._rows(counter), self._total(series), self._total(series, until=last + 0.001)
        if not rows or covered < ENOUGH_COUNTED * total or not covered:
            return rows
        return [replace(row, size=round(row.size * total / covered)) for row in rows]

    def _spill_waits(self) -> dict[tuple[Client, str], float]:
        waits: dict[tuple[Client, str], float] = defaultdict(float)
        for each in self._observation.activity:
            for row in each.usage if (inside := self._inside(each.start, each.end)) else ():
                if wait_class(row.event) is WaitClass.SPILLS:
                    waits[row.client, row.query_id] += row.seconds * inside
        return waits

    def _with_applications(self, rows: Sequence[Written]) -> list[Written]:
        """pg_stat_statements knows no applications, so a query's bytes are divided like its sampled time."""
        sampled: dict[str, dict[Client, float]] = defaultdict(lambda: defaultdict(float))
        for each in self._observation.activity:
            for usage in each.usage if (inside := self._inside(each.start, each.end)) else ():
                if usage.query_id and usage.seconds:
                    sampled[usage.query_id][usage.client] += usage.seconds * inside

        def divided(row: Written) -> Iterator[Written]:
            clients = sampled.get(row.query_id, {})
            # After SET ROLE it names a role that did not log in, and whose settings the session does not have.
            if self._most_active(row.client.role):
                clients = {client: time for client, time in clients.items() if client.role == row.client.role}
            for client, time in (clients or {row.client: 1}).items():
                yield replace(row, client=client, size=round(row.size * time / (sum(clients.values()) or 1)))

        return summed(part for row in rows for part in divided(row))

    def _most_active(self, role: str) -> int:
        return self._peaks.get(role, 0)

    @cached_property
    def _peaks(self) -> dict[str, int]:
        """Over the whole observation, since a role's setting holds at every hour."""
        peaks: dict[str, int] = {}
        for each in self._observation.activity:
            for held in each.connections:
                peaks.setdefault(held.client.role, 1)
            for active in each.most_active:
                peaks[active.client.role] = max(peaks.get(active.client.role, 0), active.count)
        return peaks


def _size(rows: Sequence[Written]) -> int:
    return sum(row.size for row in rows)


def _spill_size(role: str, rows: Sequence[Written]) -> int:
    measured = sorted(
        (row for row in summed(rows) if row.client.role == role and row.largest), key=lambda row: row.largest
    )
    left = MOST_SPILLS * _size(measured)
    for row in measured:
        if (left := left - row.size) <= 0:
            return row.largest
    return 0
