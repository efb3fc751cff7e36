"""Loads for a cache of 512 MB. One row in each page, and many keys in each statement, make each miss cheap.

What changes in a load follows its count of transactions, so a busy machine alters no count.
"""

from contextlib import contextmanager

import psutil

from pgcaliper.model.settings import BLOCK
from tests.support import cache_loads
from tests.support.postgres import running_server

ROWS = 300_000
KEYS_PER_TRANSACTION = 200
SETTINGS = cache_loads.SETTINGS | {
    "wal_level": "minimal",
    "max_wal_senders": "0",
    "max_wal_size": "4GB",
    "jit": "off",
    "max_parallel_workers_per_gather": "0",
    "enable_bitmapscan": "off",
    "random_page_cost": "1",
}
WARM_TURNOVERS = 3
"""One to fill the cache, and two for its usage counts to settle."""
MAX_WARMING = 15_000
COUNTED = 2000
TURN = 50
"""All three in transactions."""


def keys(key, count, rows=ROWS):
    return f"ARRAY(SELECT ({key})::bigint %% {rows} FROM generate_series(1, {count}))"


def reads(key, count=KEYS_PER_TRANSACTION, rows=ROWS):
    return 1, f"SELECT sum(balance) FROM accounts WHERE id = ANY ({keys(key, count, rows)})"


def updates(key, count):
    return 1, f"UPDATE accounts SET balance = balance + 1 WHERE id = ANY ({keys(key, count)})"


def inserts(count):
    return 1, f"INSERT INTO events (body) SELECT repeat('x', 900) FROM generate_series(1, {count})"


def exponential(mean):
    return f"-{mean} * ln(1 - random())"


def mixed(share, first, second):
    return f"CASE WHEN random() < {share} THEN {first} ELSE {second} END"


N = "%(n)s::bigint"
ANY_ROW = f"{ROWS} * random()"
POWER_LAW = f"{ROWS} * random() ^ 5"
RANGES = """SELECT sum(balance)
  FROM (SELECT random_normal(150000, 40000)::int AS low FROM generate_series(1, 5)) AS starts,
  LATERAL (SELECT balance FROM accounts WHERE id BETWEEN low AND low + 19 OFFSET 0) AS found"""
TENANT = f"""(SELECT hashint8(slot + ({N} + slot * 40) / 4000 * 100) & 1048575
  FROM (SELECT floor(100 * random() ^ 2)::int + 0 * generate_series AS slot OFFSET 0) AS chosen) + 900 * random()"""
"""100 ranges of 900 pages. Each moves elsewhere every 4,000 transactions, at its own time."""

# A load is a list of (every so many transactions, statement).
DEVELOPMENT_LOADS = {
    "uniform": [reads("200000 * random()")],
    "power-law": [reads(POWER_LAW)],
    "exponential": [reads(exponential(45_000))],
    "knee": [reads(mixed(0.95, "100000 * random()", ANY_ROW))],
    "moving": [reads(f"{exponential(25_000)} + 12 * {N}")],
    "writes": [reads(exponential(35_000), 140), updates(exponential(35_000), 60), inserts(20)],
    "ranges": [(1, RANGES), reads(POWER_LAW, 100)],
    "scans": [reads(exponential(45_000)), (2000, "SELECT count(*) FROM archive")],
}
HELD_OUT_LOADS = {
    "tenants": [reads(TENANT)],
    "latest": [
        updates(f"{ROWS * 10} + 15 * {N} + 15 * random()", 30),
        reads(f"{ROWS * 10} + 15 * {N} - {exponential(40_000)}", 170),
    ],
    "three-tiers": [
        reads(mixed(0.5, "20000 * random()", mixed(0.7, "20000 + 70000 * random()", ANY_ROW)), 160),
        updates("90000 * random()", 40),
    ],
    "cold-tail": [reads(mixed(0.8, "30000 * random()", ANY_ROW))],
    "log-normal": [
        reads(f"30000 * exp(random_normal(0, 1)) + 4 * {N}", 150),
        updates(f"{exponential(20_000)} + 4 * {N}", 50),
        inserts(10),
    ],
}
LOADS = DEVELOPMENT_LOADS | HELD_OUT_LOADS


@contextmanager
def loaded_server(major, rows=ROWS, archive=40_000, **settings):
    with running_server(major, SETTINGS | settings) as server:
        server.sql("CREATE EXTENSION pg_buffercache")
        server.sql("CREATE EXTENSION pg_prewarm")
        for table, pages in ("accounts", rows), ("archive", archive):
            server.sql(f"CREATE TABLE {table} (id bigint, balance int, filler text) WITH (fillfactor = 10)")
            server.sql(f"INSERT INTO {table} SELECT id, 0, repeat('x', 500) FROM generate_series(0, {pages - 1}) AS id")
        # So that the index is about as large beside its table as an ordinary one.
        server.sql("CREATE UNIQUE INDEX ON accounts (id) WITH (fillfactor = 10)")
        server.sql("CREATE TABLE events (id bigserial PRIMARY KEY, body text)")
        server.sql("VACUUM (FREEZE, ANALYZE)")
        yield server


class Client:
    """Runs one load on one connection, and counts its transactions."""

    def __init__(self, connection, load):
        self.connection, self.load, self.transactions = connection, load, 0
        self.backend = psutil.Process(connection.info.backend_pid)

    def run(self, transactions):
        for number in range(self.transactions + 1, self.transactions + transactions + 1):
            for every, statement in self.load:
                if number % every == 0:
                    self.connection.execute(statement, {"n": number}, prepare=True)
        self.transactions += transactions

    def counter(self, expression):
        self.connection.execute("SELECT pg_stat_force_next_flush()")
        return float(self.connection.execute(f"SELECT {expression}").fetchone()[0])

    def totals(self):
        """Blocks read, and seconds of the backend's CPU."""
        return self.counter("sum(blks_read) FROM pg_stat_database"), sum(self.backend.cpu_times()[:2])


def costs(*clients, transactions=COUNTED):
    """For each client, its `totals` per transaction. They take short turns, so that all meet the same noise."""
    before = [client.totals() for client in clients]
    for _ in range(transactions // TURN):
        for client in clients:
            client.run(TURN)
    return [
        [(last - first) / transactions for first, last in zip(totals, client.totals(), strict=True)]
        for client, totals in zip(clients, before, strict=True)
    ]


@contextmanager
def warmed(server, load, size):
    """A client of a server that was restarted at that size, and has run the load until its cache settled."""
    server.sql("TRUNCATE events")
    cache_loads.restart_with(server, size)
    with server.connect() as connection:
        client = Client(connection, load)
        connection.execute("SET plan_cache_mode = force_generic_plan")
        connection.execute("SELECT setseed(0.5)")
        if size >= client.counter("pg_database_size(current_database())"):
            connection.execute("SELECT pg_prewarm('accounts'), pg_prewarm('accounts_id_idx'), pg_prewarm('archive')")
            yield client
            return
        warm_at = client.counter("pg_stat_get_buf_alloc()") + WARM_TURNOVERS * size / BLOCK
        while client.transactions < MAX_WARMING and client.counter("pg_stat_get_buf_alloc()") < warm_at:
            client.run(500)
        if load is LOADS["tenants"]:
            # Its misses vary by a fifth as its ranges overlap, so every size is counted over the same transactions.
            client.run(MAX_WARMING - client.transactions)
        yield client
