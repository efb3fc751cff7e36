"""Debian's Prometheus, postgres_exporter and node_exporter on a real server. Rates are in the `history` benchmark."""

import pytest

from pgcaliper.workflows.opening import read_assessment
from tests.support.command import pgcaliper_json
from tests.support.observing import pgbench, total
from tests.support.prometheus import await_scrapes, monitored

TRANSACTIONS = 2000
SAME_FACTS = (
    *("server.version", "host.memory.total", "host.cpu.count", "host.kernel", "host.huge_pages.size"),
    *(f"settings.{name}" for name in ("shared_buffers", "work_mem", "max_wal_size", "checkpoint_timeout", "fsync")),
)


def test_history_gives_the_counts_the_facts_and_the_advice_of_an_inspection(start_server, tmp_path):
    server = start_server(settings={"shared_buffers": "16MB", "work_mem": "6MB"})
    pgbench(server, "-i", "-s", 2)
    with monitored(server, tmp_path) as url:
        pgbench(server, "-t", TRANSACTIONS, script="UPDATE pgbench_branches SET bbalance = 1 WHERE bid = 1")
        await_scrapes(url, 3)
        past = pgcaliper_json("assess", "--prometheus", url, "-o", tmp_path / "past.pgcal")
        # An OOM kill that this machine has had would hold the buffers back.
        (tmp_path / "host.toml").write_text("server.oom_kills = 0")
        live = server.conninfo(), "--host-access", "local", "--describe", tmp_path / "host.toml"
        both = pgcaliper_json("assess", *live, "--prometheus", url)
    # Autovacuum may write a few rows of statistics.
    written = total(read_assessment(tmp_path / "past.pgcal").observation, "rows_written")
    assert written == pytest.approx(TRANSACTIONS, rel=0.03)
    for key in SAME_FACTS:
        assert "Prometheus" in past["facts"][key]["source"]
        assert "Prometheus" not in both["facts"][key]["source"]
        assert past["facts"][key]["value"] == both["facts"][key]["value"], key
    assert past["plan"]["settings"]["shared_buffers"] == both["plan"]["settings"]["shared_buffers"]
    assert "settings.huge_pages" not in past["facts"]
    assert both["facts"]["settings.huge_pages"]["value"] == "off"
    assert "Prometheus" in both["facts"]["workload.transactions_per_second"]["source"]
