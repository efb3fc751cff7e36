"""Logs that real servers wrote after they were put into a bad state."""

import gzip
import shutil
from contextlib import suppress
from pathlib import Path

import msgspec
import psycopg
import pytest

from pgcaliper.model.errors import Failure
from pgcaliper.model.task import Task
from pgcaliper.workflows.assessing import new_assessment
from pgcaliper.workflows.importing import with_sources
from pgcaliper.workflows.opening import read_assessment
from tests.support.advice import finding
from tests.support.command import pgcaliper_json
from tests.support.logs import SECRET, assessed, counts, pasted, streamed, troubled_logs
from tests.support.needs import eventually, missing
from tests.support.pgbouncer import bouncer_folder, running_bouncer
from tests.support.postgres import running_server

FORMATS = ("log", "csv", "json")


@pytest.fixture(scope="module")
def logs():
    return troubled_logs() if shutil.which("prlimit") else missing("prlimit")


@pytest.mark.parametrize("suffix", FORMATS)
def test_each_format_gives_each_event_once_and_nothing_that_a_statement_quotes(logs, suffix):
    found = counts(streamed(gzip.compress(logs[suffix])))
    once = ("sigkill", "out-of-memory", "dev-shm-full", "lock-table-hint", "lock-wait", "lock-acquired")
    assert {kind: found.get(kind) for kind in once} == dict.fromkeys(once, 1)
    assert found.keys() >= {"refused", "frequent-checkpoint", "forced-checkpoint", "temporary-file", "connection"}
    assert not found.keys() & {"login-limit", "deadlock", "bus-error"}
    assert counts(pasted(logs[suffix].decode())) == found


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_log_alone_gives_findings_and_keeps_no_statement(logs, suffix, tmp_path):
    path = tmp_path / f"server.{suffix}.gz"
    path.write_bytes(gzip.compress(logs[suffix]))
    assessment = with_sources(new_assessment(), [path], Task())
    critical = {each.code for each in assessment.findings if each.severity == "critical"}
    assert critical == {"memory-budget", "pooling", "dev-shm", "safeguards"}
    assert finding(assessment.advice, "checkpoints").severity == "warning"
    assert assessment.facts.known("server.version")
    assert "settings.shared_buffers" not in assessment.facts.without_default
    assert assessment.facts.setting("shared_buffers") is None
    stored = msgspec.json.encode(assessment).decode()
    assert SECRET not in stored
    assert "SELECT count" not in stored


def test_logs_of_one_period_beside_a_live_connection_are_counted_once_and_saved(logs, server, tmp_path):
    (folder := tmp_path / "log").mkdir()
    for suffix, data in logs.items():
        (folder / f"server.{suffix}").write_bytes(data)
    result = pgcaliper_json("assess", server.conninfo(), "--from", folder, "-o", tmp_path / "a.pgcal")
    assert result["facts"]["server.privileges"]["value"] == "superuser"
    assert next(each["count"] for each in result["logs"] if each["kind"] == "sigkill") == 1
    assert "shared_buffers" not in result["plan"]["settings"]
    assert finding(read_assessment(tmp_path / "a.pgcal").advice, "pooling").severity == "critical"


def test_a_start_that_fails_for_lack_of_huge_pages():
    with pytest.raises(Failure) as failure, running_server(settings={"huge_pages": "on", "shared_buffers": "900GB"}):
        pass
    assessment = assessed(failure.value.next_step.replace(". 20", ".\n20"), settings__huge_pages="on")
    found = finding(assessment.advice, "huge-pages")
    assert found.severity == "critical"
    assert "cannot start" in found.title


def test_pgbouncers_refusals_and_timeouts_are_counted_once_each(server):
    limits = {"default_pool_size": 1, "max_client_conn": 2, "query_wait_timeout": 0.2}
    with bouncer_folder() as place:
        path, errors = Path(place.folder, "pgbouncer.log"), []
        with running_bouncer(server, logfile=path, **limits) as bouncer, bouncer.connect() as holder:
            holder.execute("BEGIN")
            with suppress(psycopg.OperationalError), bouncer.connect() as waiter:
                for attempt in bouncer.connect, bouncer.connect, lambda: waiter.execute("SELECT 1"):
                    with pytest.raises(psycopg.OperationalError) as error:
                        attempt()
                    errors.append(str(error.value))
            eventually(lambda: "pooler error: query_wait_timeout" in path.read_text())
        text = path.read_text()
    assert counts(streamed(text.encode())) == {"pooler-refused": 2, "pooler-timeout": 1}
    assert finding(assessed(text).advice, "pooling").severity == "critical"
    assert [list(counts(pasted(each))) for each in errors[1:]] == [["pooler-refused"], ["pooler-timeout"]]
