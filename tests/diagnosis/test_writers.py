"""Who spills and who writes WAL, against the counts of real servers."""

import json
from contextlib import closing

import pytest

from pgcaliper.cli.json_output import assessment_json
from pgcaliper.cli.text_output import detail_lines
from pgcaliper.export.markdown import render_markdown
from pgcaliper.export.redaction import redacted
from pgcaliper.interpret.diagnosis.written import MOST_INTERVALS, MOST_WRITER_ROWS, WrittenFold
from pgcaliper.model.activity import Client
from pgcaliper.model.observation import RawSample
from pgcaliper.model.report import ReportOptions
from pgcaliper.store.assessments import load_assessment, save_assessment
from tests.support import states
from tests.support.observing import observed_around
from tests.support.postgres import PASSWORD, running_server
from tests.support.recording import imported, recording, samples_in

SORT = "SELECT n FROM generate_series(1, 300000) AS n ORDER BY -n"
INSERT = "INSERT INTO stock SELECT n, 0 FROM generate_series(1, 30000) AS n"


def monitored(server):
    server.sql(f"CREATE ROLE watcher LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_monitor")
    return states.with_shop(server)


@pytest.fixture(scope="module")
def shop():
    with running_server(18, settings={"compute_query_id": "on", "autovacuum": "off"}) as server:
        yield monitored(server)


def test_an_open_sort_is_attributed_without_an_extension(shop, tmp_path):
    with closing(shop.connect(user="analyst", application_name="billing")) as session:

        def sort():
            session.execute(f"BEGIN; DECLARE sorted CURSOR FOR {SORT}; FETCH 1 FROM sorted")

        assessment = observed_around(shop, sort, user="watcher")
        held = shop.value("SELECT sum(size) FROM pg_ls_tmpdir()")

    (writer,) = assessment.profile.spills.writers
    assert (writer.client, writer.size, writer.share) == (Client("analyst", "billing"), held, 1)
    (role,) = assessment.profile.spilling_roles
    assert (role.role, role.spill_size, role.processes) == ("analyst", held, 1)
    assert assessment_json(assessment)["diagnosis"]["spills"]["source"] == "pg_ls_tmpdir"
    assert "Spills by application" in "\n".join(detail_lines(assessment))
    save_assessment(assessment, tmp_path / "a.pgcal")
    assert load_assessment(tmp_path / "a.pgcal") == assessment
    copy = redacted(assessment)
    shared = repr(copy) + render_markdown(copy, ReportOptions())
    assert "analyst" not in shared
    assert "billing" not in shared


def test_wal_is_attributed_from_the_backends_statistics(shop):
    with closing(shop.connect(user="clerk", application_name="storefront")) as session:

        def write():
            session.execute(f"{INSERT}; SELECT pg_stat_force_next_flush()")

        wal = observed_around(shop, write, user="watcher").profile.wal
        counted = shop.value("SELECT wal_bytes FROM pg_stat_get_backend_wal(%s)", [session.info.backend_pid])

    assert wal.source == "backend statistics"
    assert [(each.client, each.size) for each in wal.writers] == [(Client("clerk", "storefront"), counted)]


def test_pg_stat_statements_gives_each_querys_exact_bytes():
    with running_server(settings={"shared_preload_libraries": "pg_stat_statements"}) as server:
        monitored(server).sql('CREATE SCHEMA "Stats"; GRANT USAGE ON SCHEMA "Stats" TO watcher')
        server.sql('CREATE EXTENSION pg_stat_statements SCHEMA "Stats"')

        def work():
            server.sql(SORT + " OFFSET 299999", user="analyst")
            server.sql(INSERT, user="clerk")

        profile = observed_around(server, work, user="watcher").profile
        largest = 'SELECT userid::regrole::text, queryid::text, {} FROM "Stats".pg_stat_statements ORDER BY 3 DESC'
        for found, column in (profile.spills, "temp_blks_written * 8192"), (profile.wal, "wal_bytes"):
            first = found.writers[0]
            assert found.source == "pg_stat_statements"
            assert (first.client.role, first.query_id, first.size) == server.sql(largest.format(column))[0]


def listing(time, rows, complete=True):
    rows = [[key, "analyst", key, calls, spilled, 0] for key, calls, spilled in rows]
    return RawSample(time, {"statements": json.dumps({"complete": complete, "rows": rows})}, {})


def spilled(*samples):
    fold = WrittenFold(())
    for sample in samples:
        fold.add(sample)
    return [each for each in fold.history() if each.counter == "statement-spills"]


@pytest.mark.parametrize(("complete", "new"), [(True, {"new": 7}), (False, {})])
def test_a_reset_entry_counts_from_zero_and_an_unknown_past_does_not_count(complete, new):
    before = listing(1, [("kept", 5, 500), ("reset", 9, 900), ("evicted", 1, 100)], complete)
    (interval,) = spilled(before, listing(2, [("kept", 7, 700), ("reset", 1, 100), ("new", 1, 7)]))
    assert {row.query_id: row.size for row in interval.rows} == {"kept": 200, "reset": 100} | new


def test_a_long_history_is_bounded_and_keeps_its_total():
    history = spilled(*(listing(time, [(str(key), time, time * 10) for key in range(30)]) for time in range(400)))
    assert len(history) == MOST_INTERVALS
    assert max(len(each.rows) for each in history) <= MOST_WRITER_ROWS + 1
    assert sum(row.size for each in history for row in each.rows) == 399 * 10 * 30


def test_a_recording_attributes_spills_and_reads_the_counters(tmp_path):
    with running_server(18, settings={"shared_preload_libraries": "pg_stat_statements"}) as server:
        states.with_shop(server).sql("CREATE EXTENSION pg_stat_statements")
        with recording(server, tmp_path, 60), closing(server.connect(user="analyst")) as session:
            states.eventually(lambda: samples_in(tmp_path))
            session.execute(f"BEGIN; DECLARE sorted CURSOR FOR {SORT}; FETCH 1 FROM sorted")
            states.eventually(lambda: len({each.counter for each in imported(tmp_path).observation.written}) == 4)
            written = imported(tmp_path).observation.written
        assert not [line for line in server.cluster.log() if "ERROR" in line]
    assert {row.client.role for each in written if each.counter == "temporary-files" for row in each.rows} == {
        "analyst"
    }
