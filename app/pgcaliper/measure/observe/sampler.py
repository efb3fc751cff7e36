"""Carries out the sample manifest on a live server. It only reads: the fold makes sense of the answers."""

import random
import time
from collections import deque

from pgcaliper.collect import sample_manifest
from pgcaliper.collect.live_server import LiveServer
from pgcaliper.collect.sample_manifest import Reading
from pgcaliper.interpret.diagnosis.activity import snapshots
from pgcaliper.measure.observe.cache_reader import CacheReader
from pgcaliper.measure.observe.usage_reader import UsageReader
from pgcaliper.measure.observe.writer_reader import WriterReader
from pgcaliper.model.errors import Failure
from pgcaliper.model.facts import Facts
from pgcaliper.model.observation import RawSample
from pgcaliper.model.task import Task

COLLECTOR_DELAY = 0.55
"""Before version 15, backends hand in their counts at most twice a second."""
SHORTEST_POLL_INTERVAL = 0.1
POLLING_SHARE = 0.005
"""Of one core, for running the query. Planning it and its transaction cost about as much again."""


def _may_poll(facts: Facts) -> bool:
    """Not where each poll would take a place in a pool, or add lines to the server's log."""
    logged = facts.setting("log_statement") == "all" or facts.setting("log_duration") == "on"
    return not (logged or facts.setting("log_min_duration_statement") == "0" or facts.flag("server.behind_pooler"))


class Sampler:
    """Serves one connection. After a failure, make a new one."""

    def __init__(self, live_server: LiveServer, facts: Facts, task: Task) -> None:
        self._live_server = live_server
        self._database = live_server.database
        self._task = task
        self._refused: set[str] = set()
        self._processes_due = self._blocking_due = 0.0
        self._may_poll = _may_poll(facts)
        self._polls: list[str] = []
        self._poll_costs: deque[float] = deque(maxlen=20)
        self._paths = list(sample_manifest.HOST_FILES)
        if cgroup := live_server.memory_cgroup:
            self._paths += [f"{cgroup}/{name}" for name in sample_manifest.CGROUP_FILES]
        self._cache = CacheReader(live_server, facts, task)
        self._usage = UsageReader(live_server, task)
        self._writers = WriterReader(self._database, task)
        self._settle()
        self._transactions = self._own_transactions

    @property
    def notes(self) -> list[str]:
        pooler = self._live_server.pooler
        return [f"The pooler is not shown. {pooler.failure.cause}"] if pooler and pooler.failure else []

    @property
    def _own_transactions(self) -> int:
        return self._database.transactions + self._cache.transactions_elsewhere

    def read(self) -> RawSample:
        moment, now = time.time(), time.monotonic()
        with_processes = now >= self._processes_due
        queries = self._texts(
            *sample_manifest.EVERY_SAMPLE,
            *self._writers.every_sample,
            *(sample_manifest.WITH_PROCESSES if with_processes else ()),
        )
        if self._usage.due:
            queries |= self._texts(sample_manifest.SERVER_PIDS)
        transactions_before, self._transactions = self._transactions, self._own_transactions
        # First, since our own query may have to queue at the pooler, and would be counted there.
        at_pooler = self._live_server.pooler.sample(self._task) if self._live_server.pooler else {}
        rows = self._ask(queries | self._live_server.node_queries | self._texts(sample_manifest.LAST))
        # A pooler or a floating address can lead to another node without the connection ever breaking.
        self._live_server.require_same_server(rows)
        polls, self._polls = tuple(self._polls), []
        if now >= self._blocking_due and any('"Lock:' in text for text in (*polls[-1:], rows.get("waits", ""))):
            new = now >= self._blocking_due + sample_manifest.BLOCKING_INTERVAL
            self._blocking_due = now + (
                sample_manifest.SECOND_LOOK_AT_BLOCKING if new else sample_manifest.BLOCKING_INTERVAL
            )
            rows |= self._ask(self._texts(sample_manifest.BLOCKING))
        files = self._live_server.read_host(self._paths, self._task, processes=with_processes)
        if with_processes:
            self._processes_due = now + sample_manifest.process_interval(len(files))
        files |= self._usage.read(rows)
        rows |= at_pooler | self._writers.read() | self._cache.read()
        return RawSample(moment, rows, files, self._transactions - transactions_before, polls)

    def poll_until(self, moment: float) -> None:
        """Takes snapshots of the active sessions for the next sample, until that moment of `time.monotonic`."""
        while self._may_poll and (queries := self._texts(sample_manifest.WAITS)):
            # On a busy server part of a snapshot's time is spent waiting for a CPU, so the least is nearest its cost.
            interval = max(SHORTEST_POLL_INTERVAL, min(self._poll_costs, default=0) / POLLING_SHARE)
            # At random, so that a periodic workload cannot keep step with it.
            pause = interval * random.uniform(0.5, 1.5)
            if time.monotonic() + pause + SHORTEST_POLL_INTERVAL / 2 > moment:
                return
            self._task.sleep(pause)
            answers = list(self._ask(queries).values())
            self._polls += answers
            self._poll_costs += [snapshot.own_seconds for snapshot in snapshots(answers)]

    def _settle(self) -> None:
        """Get the inspection, the probes and the first planning of these queries out of the counts to come."""
        self._ask(self._texts(*sample_manifest.EVERY_SAMPLE, *sample_manifest.WITH_PROCESSES))
        if self._database.version_number < 150000:
            self._task.sleep(COLLECTOR_DELAY)
            self._ask(self._texts(sample_manifest.WAITS))

    def _texts(self, *readings: Reading) -> dict[str, str]:
        version = self._database.version_number
        return {
            each.name: each.text(version)
            for each in readings
            if version >= each.since and each.name not in self._refused
        }

    def _ask(self, queries: dict[str, str]) -> dict[str, str]:
        answers = self._database.batch(queries, self._task)
        for reading in sample_manifest.EVERY_SAMPLE:
            if reading.essential and reading.name in answers.errors:
                raise Failure(f"The server's statistics could not be read: {answers.errors[reading.name]}.")
        # Asking again would write an error to the server's log every second.
        self._refused |= answers.errors.keys() - answers.transient
        return answers.rows
