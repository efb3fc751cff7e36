"""Reading log lines and error messages, pasted or streamed."""

import bz2
import gzip
import io
import json
import lzma
import random
import tracemalloc
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from pgcaliper.collect.logs import files
from pgcaliper.collect.logs.patterns import languages
from pgcaliper.collect.logs.times import time_in
from pgcaliper.export.diagnosis_tables import TIMELINE, diagnosis_tables
from pgcaliper.model.errors import Failure
from pgcaliper.model.logs import LogKind
from pgcaliper.model.task import Task
from pgcaliper.model.units import GB, MB
from pgcaliper.workflows.assessing import new_assessment
from pgcaliper.workflows.importing import piped_text, with_sources
from tests.support.logs import assessed, at, counts, pasted, streamed

REFUSED = "FATAL:  sorry, too many clients already"
KILLED = "Out of memory: Killed process 812 (postgres) total-vm:9100200kB, anon-rss:2097152kB, file-rss:0kB"
MESSAGES = {
    f"[91234.004511] {KILLED}": "oom-kill",
    f"Apr  7 03:10:11 db1 kernel: Memory cgroup {KILLED.lower()}": "oom-kill",
    json.dumps({"__REALTIME_TIMESTAMP": "1775531411000000", "MESSAGE": KILLED}): "oom-kill",
    "kernel: Killed process 77, UID 26, (postmaster) total-vm:100kB, anon-rss:90kB": "oom-kill",
    "[12.000001] Out of memory: Killed process 90 (java) total-vm:100kB": "other-oom-kill",
    "      Reason:       OOMKilled": "oom-report",
    "Apr 07 03:10:11 db1 systemd[1]: postgresql@16-main.service: Failed with result 'oom-kill'.": "oom-report",
    "db-1 exited with code 137": "sigkill",
    'LOG:  background worker "parallel worker" (PID 5) was terminated by signal 9: Killed': "sigkill",
    "running bootstrap script ... Bus error (core dumped)": "bus-error",
    "LOG:  server process (PID 5) was terminated by signal 11: Segmentation fault": "crash",
    "org.postgresql.util.PSQLException: FATAL: sorry, too many clients already": "refused",
    "pq: remaining connection slots are reserved for roles with the SUPERUSER attribute": "refused",
    'We keep getting "Sorry, too many clients already" at noon.': "refused",
    "app=# 53300 FATAL:  53300: sorry, too many clients already": "refused",
    f"<shop%web%10.0.0.9>{REFUSED}": "refused",
    f"db-1  | 2026-04-07 03:10:11.001 UTC [9] {REFUSED}": "refused",
    f"Apr  7 03:10:11 db1 postgres[9]: [4-1] {REFUSED}": "refused",
    json.dumps({"log": f"2026-04-07 03:10:11 UTC [9] {REFUSED}\n", "stream": "stderr"}): "refused",
    json.dumps({"msg": "record", "record": {"error_severity": "FATAL", "message": REFUSED[8:]}}): "refused",
    "2026-04-07 03:10:11 CEST [9] FATAL:  tut mir leid, schon zu viele Verbindungen": "refused",
    "2026-04-07 03:10:11 MSK [9] ВАЖНО:  извините, уже слишком много клиентов": "refused",
    'PG::ConnectionBad: FATAL: too many connections for role "web"': "login-limit",
    'DiskFull: could not resize shared memory segment "/PostgreSQL.81" to 8388608 bytes: No space left': "dev-shm-full",
    "psycopg2.errors.OutOfMemory: out of memory": "out-of-memory",
    "psycopg2.errors.OutOfMemory: out of shared memory": "out-of-shared-memory",
    "LOG:  could not fork new process for connection: Cannot allocate memory": "out-of-memory",
    "FATAL: could not map anonymous shared memory: Cannot allocate memory": "segment-refused",
    'PANIC:  could not write to file "pg_wal/xlogtemp.7": No space left on device': "disk-full",
    "django.db.utils.OperationalError: query_wait_timeout": "pooler-timeout",
    "HikariPool-1 - Connection is not available, request timed out after 30001ms.": "application-pool-timeout",
}
NO_EVENTS = (
    "$ journalctl -k | grep -i 'out of memory'",
    "There was no bus error, and we never saw 'too many clients already'.",
    "max_connections = 300  # raised after: sorry, too many clients already",
    "query_wait_timeout = 120",
    '"OOMKilled": false,',
    "out of memory for query result",
    "[3.000001] pcieport 0000:00:1c.0: PCIe Bus Error: severity=Corrected",
    at("01:00:00", "LOG:  duration: 9.1 ms  statement: SELECT 'deadlock detected'"),
    at("01:00:00", "STATEMENT:  SELECT 'ERROR:  deadlock detected'"),
    at("01:00:00", "ANWEISUNG:  SELECT 'deadlock detected'"),
    at("01:00:00", "LOG:  archive command was terminated by signal 9: Killed"),
    at("01:00:00", "LOG:  replication connection authorized: user=standby"),
)


@pytest.mark.parametrize(("line", "kind"), MESSAGES.items())
def test_a_message_is_recognised_in_any_wrapping(line, kind):
    assert counts(pasted(line)) == counts(streamed(line.encode())) == {kind: 1}


@pytest.mark.parametrize("line", NO_EVENTS)
def test_a_line_that_only_mentions_a_message_is_no_event(line):
    assert counts(pasted(line)) == {}


def test_every_kind_has_an_english_pattern_and_every_pattern_compiles():
    assert {each.kind for each in languages()["en"].messages} == set(LogKind)
    assert all(each.expression and each.keyword for language in languages().values() for each in language.messages)


def test_the_kernels_several_lines_about_one_kill_count_once_and_give_the_limit():
    lines = (
        "postgres invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0",
        "memory: usage 4194304kB, limit 4194304kB, failcnt 31",
        "oom-kill:constraint=CONSTRAINT_MEMCG,task_memcg=/kubepods,task=postgres,pid=812,uid=26",
        KILLED,
        "oom_reaper: reaped process 812 (postgres), now anon-rss:0kB",
    )
    facts = assessed("".join(f"[5.000001] {line}\n" for line in lines)).facts
    assert facts.integer("server.oom_kills") == 1
    assert facts.integer("host.memory.limit") == 4 * GB
    assert facts.logs.current(LogKind.OOM_KILL).largest == 2 * GB


@pytest.mark.parametrize(
    ("prefix", "zone_assumed"),
    [
        ("2026-04-07 03:10:11 UTC:10.0.0.1(5):u@d:[9]:", False),
        ("[9] 2026-04-07 05:10:11.000 CEST ", False),
        ("2026-04-07 08:40:11 +0530 ", False),
        ("2026-04-06T23:10:11,000000-04:00 ", False),
        ("1775531411.000 [9] ", False),
        ("2026-04-07 03:10:11 IST ", True),
        ("[Tue Apr  7 03:10:11 2026] ", True),
    ],
)
def test_times(prefix, zone_assumed):
    assert time_in(prefix)[:2] == (datetime(2026, 4, 7, 3, 10, 11, tzinfo=UTC).timestamp(), zone_assumed)


def test_a_statement_in_a_log_is_not_taken_for_a_setting_and_the_text_after_it_is_read():
    log = at("01:00:00", "ERROR:  syntax error") + at("01:00:00", "STATEMENT:  SET\n\twork_mem = '9GB'\n\n\tmore")
    cut_csv = '2026-04-07 01:00:01.000 UTC,"u","d",9,"",69d45713.9,1,"",,,0,FATAL,53300,"sorry, too many clients alr\n'
    assessment = assessed(log + cut_csv + "shared_buffers = 2GB\n")
    assert (assessment.facts.setting("work_mem"), assessment.facts.setting("shared_buffers")) == ("4MB", "2GB")
    assert "Not read: 1 other error in the log, on line 1 of ticket.txt." in assessment.snapshot.cautions


def test_a_sentence_with_an_error_and_a_setting_leaves_that_setting_to_be_accounted_for():
    assessment = assessed("We see too many clients already although max_connections is 700 now.\nshared_buffers = 2GB")
    assert assessment.facts.logs.current(LogKind.REFUSED)
    assert assessment.facts.setting("max_connections") != "100"


def test_the_timeline_has_an_episode_for_each_burst():
    log = at("01:00:00", REFUSED) + at("01:02:30", REFUSED) + at("09:00:00", REFUSED)
    assert diagnosis_tables(assessed(log).facts)[TIMELINE].rows == (
        ("2026-04-07 01:00:00 to 01:02:30", "Logged: 2 connections refused at max_connections"),
        ("2026-04-07 09:00:00", "Logged: 1 connection refused at max_connections"),
    )


@pytest.mark.parametrize(
    "pack", [bytes, gzip.compress, bz2.compress, lzma.compress, lambda d: d.decode().encode("utf-16")]
)
def test_messages_across_blocks_and_after_an_endless_line(pack, monkeypatch):
    monkeypatch.setattr(files, "BLOCK", 1000)
    text = at("01:00:00", REFUSED) * 40 + at("01:00:01", "LOG:  statement: " + "deadlock detected " * 500)
    assert counts(streamed(pack((text * 2).encode()))) == {"refused": 80}


def test_a_flood_of_one_message_is_counted_exactly_and_hides_no_other():
    flood = [at(f"01:{n // 60:02}:{n % 60:02}", "ERROR:  out of shared memory") for n in range(1000)]
    flood[501] = at("01:08:21", "ERROR:  could not resize shared memory segment")
    flood[502] = at("01:08:22", "STATEMENT:  SELECT 'out of shared memory'")
    for shift in range(4):
        log = streamed((" " * shift + "".join(flood)).encode())
        assert counts(log) == {"out-of-shared-memory": 998, "dev-shm-full": 1}
        assert log.messages[0].last - log.messages[0].first == 999


def test_a_long_log_is_read_in_bounded_memory_from_a_file_or_a_pipe(tmp_path):
    data = (at("01:00:00", "LOG:  statement: " + "x" * 2000) * 500 + at("01:00:00", REFUSED)).encode() * 24
    (path := tmp_path / "a.log").write_bytes(data)
    piped = with_sources(new_assessment(), [piped_text(io.BytesIO(data))], Task())
    tracemalloc.start()
    from_file = with_sources(new_assessment(), [path], Task())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert counts(from_file.logs[0]) == counts(piped.logs[0]) == {"refused": 24}
    assert peak < 12 * MB


def test_a_compressed_log_that_was_cut_short_gives_what_it_has(tmp_path):
    packed = gzip.compress("".join(at("01:00:00", f"{REFUSED} {number}") for number in range(3000)).encode())
    (path := tmp_path / "a.log.gz").write_bytes(packed[: len(packed) // 2])
    assessment = with_sources(new_assessment(), [path], Task())
    assert 1000 < counts(assessment.logs[0])["refused"] < 3000
    assert any("cut short" in caution for caution in assessment.snapshot.cautions)


def test_rotated_logs_add_up_in_any_order(tmp_path):
    paths = [tmp_path / "b.log", tmp_path / "a.log.gz"]
    paths[0].write_text(at("01:00:00", REFUSED, "2026-04-08"))
    paths[1].write_bytes(gzip.compress(at("01:00:00", REFUSED).encode() * 2))
    assert with_sources(new_assessment(), paths, Task()).facts.logs.current(LogKind.REFUSED).count == 3


@pytest.mark.parametrize("seed", range(4))
def test_mangled_logs_are_read_or_refused_in_words(seed):
    chance = random.Random(seed)
    lines = [
        *MESSAGES,
        *NO_EVENTS,
        at("01:00:00", 'LOG:  temporary file: path "base/pgsql_tmp/pgsql_tmp1.0", size 1000'),
        at("01:00:01", "LOG:  checkpoints are occurring too frequently (0 seconds apart)"),
        at("01:00:02", "LOG:  checkpoint complete: wrote 1 buffers; total=0.001 s; distance=100 kB"),
        at("01:00:03", "LOG:  disconnection: session time: 0:00:00.004 user=u"),
        '2026-04-07 01:00:01.000 UTC,"u","d",9,"",69d45713.9,1,"",,,0,ERROR,40P01,"deadlock detected",,,,"a\nb",,',
    ]
    pieces = ('"', "\0", "\n", "\r", "\t", "9" * 30, "0", "-99", "{", "[" * 2000, ":  ", "٣", "é")
    read = 0
    for _ in range(25):
        text = "\n".join(chance.choices(lines, k=12))
        for _ in range(chance.randrange(15)):
            place = chance.randrange(len(text))
            text = text[:place] + chance.choice(pieces) + text[place + chance.randrange(4) :]
        with suppress(Failure):
            streamed(text.encode())
            facts = assessed(text, host__memory__total="8GB", server__version="17").facts
            assert all(each.count > 0 for each in facts.logs.messages)
            assert all(table.rows for table in diagnosis_tables(facts).values())
            read += 1
    assert read > 20
