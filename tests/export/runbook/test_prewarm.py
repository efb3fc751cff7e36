"""The runbook's prewarm.sql, run as written."""

import os
import subprocess

import pytest
from msgspec.structs import replace

from pgcaliper.export.runbook import plan_files
from pgcaliper.model.forecast import Relation
from pgcaliper.model.snapshot import Identity
from pgcaliper.model.units import MB
from tests.support.advice import described
from tests.support.postgres import PASSWORD, running_server, tools
from tests.support.recorded import recorded_assessment
from tests.support.runbooks import restart_plan

ODD = '"it\'s $$ \\odd\n:x"'
BUFFERS = 2048


@pytest.fixture(scope="module")
def shop():
    with running_server(settings={"shared_buffers": "16MB", "autovacuum": "off"}) as server:
        for table, rows in (ODD, 200), ("orders", 300), ("archive", 2500):
            # One row fills a page.
            server.sql(
                f"CREATE TABLE {table} WITH (fillfactor = 10) AS "
                f"SELECT repeat('x', 900) AS note FROM generate_series(1, {rows})"
            )
        server.sql(f"CREATE ROLE clerk LOGIN PASSWORD '{PASSWORD}'; GRANT SELECT ON orders TO clerk")
        server.sql("CREATE EXTENSION pg_buffercache; ANALYZE")
        yield server


def size(server, table):
    return server.value("SELECT pg_relation_size(%s) / 8192", [table])


def cached_in(database, *names):
    return [Relation(name=f"public.{name}", database=database, kind="table", cached=MB, read_share=0) for name in names]


def prewarmed(server, relations, user="postgres"):
    """What the script said after a restart, and the blocks of each table that are then in the cache."""
    plan = restart_plan(shared_buffers=("8MB", "16MB"))
    plan = replace(plan, stages=(replace(plan.stages[0], cached=tuple(relations)),))
    script = plan_files(described(), plan, Identity())["prewarm.sql"]
    server.restart()
    environment = os.environ | server.cluster.environment | {"PGUSER": user, "PGPASSWORD": PASSWORD}
    command = [tools()["psql"], "-X", "-h", "127.0.0.1"]
    done = subprocess.run(command, input=script, env=environment, text=True, capture_output=True, check=True)
    blocks = server.sql(
        "SELECT c.oid::regclass::text, count(*) FROM pg_buffercache b JOIN pg_class c USING (relfilenode) "
        "WHERE relnamespace = 'public'::regnamespace AND relforknumber = 0 GROUP BY 1"
    )
    return done.stderr, dict(blocks)


def test_what_was_cached_is_loaded_and_no_extension_is_left(shop):
    _, blocks = prewarmed(shop, cached_in("postgres", ODD, "orders", "dropped_since"))
    assert blocks == {ODD: size(shop, ODD), "orders": size(shop, "orders")}
    assert not shop.sql("SELECT 1 FROM pg_extension WHERE extname = 'pg_prewarm'")


def test_it_stops_at_this_databases_share_of_the_buffers(shop):
    _, blocks = prewarmed(shop, cached_in("postgres", "archive", "orders") + cached_in("other", "a", "b"))
    assert blocks == {"orders": size(shop, "orders"), "archive": int(0.45 * BUFFERS) - size(shop, "orders")}


def test_without_a_cache_snapshot_the_statistics_choose(shop):
    for _ in range(20):
        shop.sql("SELECT count(*) FROM orders")
    _, blocks = prewarmed(shop, [])
    assert blocks["orders"] > size(shop, "orders") / 2
    assert BUFFERS / 2 < sum(blocks.values()) <= 0.9 * BUFFERS


def test_a_plain_role_loads_nothing_without_the_extension_and_only_its_own_tables_with_it(shop):
    relations = cached_in("postgres", "archive", "orders")
    said, blocks = prewarmed(shop, relations, "clerk")
    assert ("pg_prewarm could not be installed: permission denied" in said, blocks) == (True, {})

    shop.sql("CREATE EXTENSION pg_prewarm")
    try:
        said, blocks = prewarmed(shop, relations, "clerk")
    finally:
        shop.sql("DROP EXTENSION pg_prewarm")
    assert ("Skipped public.archive: permission denied" in said, blocks) == (True, {"orders": size(shop, "orders")})


def test_the_plan_names_the_relations_that_the_observation_found_in_the_cache():
    assessment = recorded_assessment("demo-before")
    files = plan_files(assessment.facts, assessment.advice.plan, assessment.identity)
    assert "('shop', 'public.pgbench_accounts_pkey'," in files["prewarm.sql"]
    assert "or sooner if prewarm.sql was run" in files["RUNBOOK.md"]
