"""Logs for tests: read as a client's files are, or written by a server that was put into a bad state."""

import io
import os
import signal
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psycopg

from pgcaliper.collect.logs.excerpts import read_excerpt
from pgcaliper.collect.logs.files import read_log
from pgcaliper.interpret.entry import parse_entry
from pgcaliper.model.task import Task
from pgcaliper.workflows.assessing import new_assessment, with_entries
from pgcaliper.workflows.importing import SourceText, with_sources
from tests.support.needs import eventually
from tests.support.postgres import running_server

SECRET = "hunter2-in-a-statement"
TROUBLED = {
    "logging_collector": "on",
    "log_destination": "stderr,csvlog,jsonlog",
    "log_filename": "server.log",
    "log_timezone": "UTC",
    "log_line_prefix": "%t:%r:%u@%d:[%p]:",
    "log_statement": "all",
    "log_connections": "on",
    "log_disconnections": "on",
    "log_lock_waits": "on",
    "log_temp_files": "0",
    "deadlock_timeout": "20ms",
    "max_connections": "8",
    "max_wal_senders": "0",
    "max_locks_per_transaction": "10",
    "max_wal_size": "32MB",
    "min_wal_size": "32MB",
    "work_mem": "64kB",
}


def at(clock, text, day="2026-04-07"):
    """A line with PostgreSQL's default prefix."""
    return f"{day} {clock}.250 UTC [4711] {text}\n"


def assessed(text, **entered):
    """`entered` has keys with two underscores for each dot."""
    keys = {name.replace("__", "."): value for name, value in entered.items()}
    start = with_entries(new_assessment(), {key: parse_entry(key, value) for key, value in keys.items()})
    return with_sources(start, [SourceText("ticket.txt", text)], Task()) if text else start


def counts(log):
    return {each.kind.value: each.count for each in log.messages} if log else {}


def pasted(text):
    excerpt = read_excerpt(text.split("\n"))
    return excerpt and excerpt.log


def streamed(data):
    return read_log(io.BufferedReader(io.BytesIO(data)), "a.log", Task())[0]


def troubled_logs():
    """The stderr log, the csvlog and the jsonlog of one server that meets each kind of trouble."""
    with running_server(settings=TROUBLED) as server:
        folder = Path(server.cluster.data_directory, "log")

        def logged(words, times=1):
            files = [folder / f"server.{suffix}" for suffix in ("log", "csv", "json")]
            eventually(lambda: all(file.read_text().count(words) >= times for file in files))

        _quote_messages(server)
        _exhaust_resources(server)
        _wait_for_a_lock(server, logged)
        with server.connect() as writer:
            for _ in range(6):
                writer.execute("INSERT INTO t VALUES (1); SELECT pg_switch_wal()")
        logged("checkpoints are occurring too frequently")
        _fill_connections(server)
        with eventually(lambda: _connection(server)) as victim, suppress(psycopg.OperationalError):
            os.kill(victim.info.backend_pid, signal.SIGKILL)
            victim.execute("SELECT 1")
        logged("ready to accept", 2)
        return {suffix: (folder / f"server.{suffix}").read_bytes() for suffix in ("log", "csv", "json")}


def _connection(server):
    with suppress(psycopg.OperationalError):
        return server.connect()


def _quote_messages(server):
    """None of these is an event, or a setting of the server."""
    server.sql(f"SELECT '{SECRET}', '\nFATAL:  too many connections for role \"x\"\nshared_buffers = 7GB\n'")
    server.sql("SELECT %s::text", ["ERROR:  deadlock detected"])
    with suppress(psycopg.DataError):
        server.sql("SELECT 'Bus error, deadlock detected'::int")


def _exhaust_resources(server):
    server.sql("CREATE TABLE t AS SELECT generate_series(1, 30000) AS n")
    server.sql("SELECT count(*) FROM (SELECT n FROM t ORDER BY -n OFFSET 0) sorted")
    with suppress(psycopg.errors.OutOfMemory):
        server.sql("SELECT count(pg_advisory_xact_lock(n)) FROM t")
    # The limits of one backend stand in for a small /dev/shm and for strict overcommit.
    parallel = "SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0; SELECT count(*) FROM t"
    for limit, statement in ("--fsize=4096", parallel), ("--data=100000000", "SELECT repeat('x', 500000000)"):
        with server.connect() as limited, suppress(psycopg.OperationalError, psycopg.InternalError):
            limited.execute(f"COPY (SELECT WHERE false) TO PROGRAM 'prlimit --pid {limited.info.backend_pid} {limit}'")
            limited.execute(statement)


def _wait_for_a_lock(server, logged):
    with server.connect() as holder, server.connect() as waiter:
        holder.execute("SELECT pg_advisory_lock(1)")
        waiter.pgconn.send_query(b"SELECT pg_advisory_lock(1)")
        logged("still waiting for")
        holder.execute("SELECT pg_advisory_unlock(1)")
        while waiter.pgconn.get_result():
            pass


def _fill_connections(server):
    with ExitStack() as held:
        while connection := _connection(server):
            held.enter_context(closing(connection))
