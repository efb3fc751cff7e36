"""The loads of the gains benchmark. No load that chose a constant is among those that are reported."""

from typing import NamedTuple

SCALE = 40
ROWS = SCALE * 100_000
_BLOCKS = ROWS // 58
# One row in every 64 kB maps the whole table, as a long life would.
_AGEING = f"""\\if :aged = 0
SELECT sum(abalance) FROM pgbench_accounts
WHERE ctid = ANY (ARRAY(SELECT format('(%s,1)', block)::tid FROM generate_series(0, {_BLOCKS}, 7) AS block));
\\set aged 1
\\endif
"""


class Load(NamedTuple):
    name: str
    script: str
    clients: int
    reconnecting: bool = False
    """Each run of the script has a new connection."""


def lookups(count=1, rows=ROWS):
    """Each is a transaction."""
    return f"\\set id random(1, {rows})\nSELECT abalance FROM pgbench_accounts WHERE aid = :id;\n" * count


def keys(count):
    chosen = f"ARRAY(SELECT 1 + (random() * {ROWS - 1})::int FROM generate_series(1, {count}))"
    return f"SELECT sum(abalance) FROM pgbench_accounts WHERE aid = ANY ({chosen});\n"


def range_sum(rows):
    query = f"SELECT sum(abalance) FROM pgbench_accounts WHERE aid BETWEEN :id AND :id + {rows};"
    return f"\\set id random(1, {ROWS - rows})\n{query}\n"


def sort(rows):
    query = f"SELECT aid, filler FROM pgbench_accounts WHERE aid BETWEEN :id AND :id + {rows} ORDER BY hashint4(aid)"
    return f"\\set id random(1, {ROWS - rows})\n{query} OFFSET {rows};\n"


def distinct(rows):
    query = f"SELECT DISTINCT hashint4(aid) FROM pgbench_accounts WHERE aid BETWEEN :id AND :id + {rows}"
    return f"\\set id random(1, {ROWS - rows})\n{query} OFFSET {rows};\n"


def in_transaction(script):
    return f"BEGIN;\n{script}COMMIT;\n"


def aged(script):
    return _AGEING + script


UPDATE = f"\\set id random(1, {ROWS})\nUPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid = :id;\n"

HUGE_PAGE_CALIBRATION = (
    Load("Lookups, 8 old connections", aged(lookups()), 8),
    Load("50 keys, 12 old connections", aged(keys(50)), 12),
    Load("Lookups, 150 new connections", lookups(), 150),
    Load("100 lookups a connection", lookups(100), 8, reconnecting=True),
    Load("One lookup a connection", lookups(), 8, reconnecting=True),
    Load("Lookups, 24 old connections", aged(lookups()), 24),
    Load("Ranges of 2,000 rows, 8 old connections", aged(range_sum(2000)), 8),
    Load("Sorts of 10,000 rows, 8 old connections", aged(sort(10_000)), 8),
    Load("Lookups in 1,000 rows, 16 connections", lookups(rows=1000), 16),
    Load("Lookups, 250 new connections", lookups(), 250),
    Load("Updates, 100 new connections", UPDATE, 100),
    Load("10 lookups a connection", lookups(10), 8, reconnecting=True),
    Load("20 times 20 keys a connection", keys(20) * 20, 8, reconnecting=True),
)
HUGE_PAGE_LOADS = (
    Load("5 keys, 16 old connections", aged(keys(5)), 16),
    Load("Ranges of 300 rows, 10 old connections", aged(range_sum(300)), 10),
    Load("Hashes of 5,000 rows, 8 old connections", aged(distinct(5000)), 8),
    Load("Lookups in 5,000 rows, 12 connections", lookups(rows=5000), 12),
    Load("3 keys, 120 new connections", keys(3), 120),
    Load("An update and a lookup a transaction, 50 new connections", in_transaction(UPDATE + lookups()), 50),
    Load("40 lookups a connection", lookups(40), 8, reconnecting=True),
    Load("5 times 100 keys a connection", keys(100) * 5, 8, reconnecting=True),
)
POOLER_CALIBRATION = (
    Load("Lookups, 8 clients", lookups(rows=100_000), 8),
    Load("5 lookups a transaction, 12 clients", in_transaction(lookups(5, 100_000)), 12),
    Load("Lookups, 200 clients", lookups(), 200),
    Load("Lookups in 1,000 rows, 100 clients", lookups(rows=1000), 100),
    Load("One lookup a connection", lookups(), 8, reconnecting=True),
    Load("100 lookups a connection", lookups(100, 100_000), 8, reconnecting=True),
    Load("Lookups, 24 clients", lookups(rows=20_000), 24),
    Load("An update and 2 lookups a transaction, 10 clients", aged(in_transaction(UPDATE + lookups(2))), 10),
    Load("Ranges of 5,000 rows, 16 clients", aged(range_sum(5000)), 16),
    Load("Lookups in 50,000 rows, 60 clients", lookups(rows=50_000), 60),
    Load("Lookups, 300 clients", lookups(), 300),
    Load("One update a connection", UPDATE, 12, reconnecting=True),
    Load("10 lookups a connection", lookups(10), 8, reconnecting=True),
    Load("5 ranges of 10,000 rows a connection", range_sum(10_000) * 5, 8, reconnecting=True),
)
POOLER_LOADS = (
    Load("Lookups in 200,000 rows, 12 clients", lookups(rows=200_000), 12),
    Load("10 lookups a transaction, 16 clients", in_transaction(lookups(10, 300_000)), 16),
    Load("Updates, 20 clients", UPDATE, 20),
    Load("Ranges of 500 rows, 30 clients", range_sum(500), 30),
    Load("10 keys, 250 clients", keys(10), 250),
    Load("3 lookups a connection", lookups(3), 10, reconnecting=True),
    Load("30 ranges of 200 rows a connection", range_sum(200) * 30, 6, reconnecting=True),
    Load("A sort of 20,000 rows a connection", sort(20_000), 8, reconnecting=True),
)
SPILL_LOADS = (
    Load("Sorts of 50,000 rows", sort(50_000), 2),
    Load("Sorts of 200,000 rows", sort(200_000), 2),
    Load("Hashes of 300,000 rows", distinct(300_000), 2),
    Load("A sort of 60,000 rows and 100 ranges", sort(60_000) + range_sum(2000) * 100, 2),
)
