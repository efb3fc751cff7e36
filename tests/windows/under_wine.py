"""The Windows build against a real Linux server. `run.py test-windows` runs this."""

import json
import signal
import textwrap

import psutil
import pytest

from pgcaliper.store.assessments import load_assessment
from tests.support.command import UNTUNED, pdf_text
from tests.support.needs import eventually
from tests.support.recording import collecting
from tests.windows.prefix import PYTHON

PGCALIPER = PYTHON, "-m", "pgcaliper"
OWN_SESSIONS = "SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE 'pgcaliper%%'"


def python(wine, code, *arguments, **options):
    return wine.run(PYTHON, "-c", textwrap.dedent(code), *arguments, **options)[0].strip()


def test_it_observes_writes_a_pdf_and_a_plan_and_keeps_dollars_and_accents(wine, folder, start_server):
    server = start_server()
    server.sql("CREATE ROLE dba SUPERUSER LOGIN PASSWORD 'pa$$word%PATH%'")
    server.sql('CREATE DATABASE "café"')
    server.sql("CREATE EXTENSION pg_buffercache", dbname="café")
    conninfo = server.conninfo(user="dba", password="pa$$word%PATH%", dbname="café")
    work = "--observe", 3, "--name", "Łódź × 2", "-o", "a.pgcal", "--report", "a.pdf"

    printed, _ = wine.run(*PGCALIPER, "assess", conninfo, *work, cwd=folder)
    written, _ = wine.run(*PGCALIPER, "plan", "*.pgcal", "-o", rf"C:\{folder.name}\plan", cwd=folder)

    assert printed.startswith("Łódź × 2, PostgreSQL")
    assert "Łódź × 2" in pdf_text(folder / "a.pdf")
    assessment = load_assessment(folder / "a.pgcal")
    assert (assessment.facts.text("host.access"), bool(assessment.observation.pages.samples)) == ("sql", True)
    assert folder.name in written
    assert not [file for file in (folder / "plan").rglob("*.*") if b"\r" in file.read_bytes()]


def test_its_collector_runs_on_linux_and_the_capture_and_a_ticket_are_read_back(wine, folder, server, tmp_path):
    wine.run(*PGCALIPER, "collector", "-o", "collector.sh", cwd=folder)
    with collecting(server, tmp_path, (folder / "collector.sh").read_bytes()) as process:
        assert process.wait() == 0
    (folder / "capture.gz").write_bytes(next(tmp_path.glob("pgcaliper-*.gz")).read_bytes())
    (folder / "ticket.txt").write_text("shared_buffers = 3GB\r\nwork_mem = 8MB\r\n", encoding="utf-16")

    captured, sent = (
        json.loads(wine.run(*PGCALIPER, "assess", "--from", name, "--json", cwd=folder)[0])["facts"]
        for name in ("capture.gz", "ticket.txt")
    )
    assert captured["host.memory.total"]["value"] == psutil.virtual_memory().total
    assert sent["settings.shared_buffers"]["value"] == "3GB"


def test_with_nul_for_input_a_missing_password_fails_at_once_and_names_the_windows_file(wine, server):
    code = """
        import subprocess, sys
        command = [sys.executable, "-m", "pgcaliper", "assess", sys.argv[1]]
        sys.exit(subprocess.run(command, stdin=subprocess.DEVNULL).returncode)
    """
    _, said = wine.run(PYTHON, "-c", textwrap.dedent(code), server.conninfo(password=None), status=1, timeout=60)
    assert "pgpass.conf" in said


_BREAK_WHEN_TOLD = """
import pathlib, signal, threading, time
from pgcaliper.cli.main import main

def wait():
    while not pathlib.Path("now").exists():
        time.sleep(0.1)
    signal.raise_signal(signal.SIGBREAK)

threading.Thread(target=wait, daemon=True).start()
main()
"""


@pytest.mark.parametrize("key", ["Ctrl-C", "Ctrl-Break"])
def test_a_stop_keeps_what_was_observed(wine, folder, start_server, key):
    server = start_server()
    arguments = "assess", server.conninfo(), "--observe", 600, "-o", "a.pgcal"
    commits = (
        "SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE 'pgcaliper%%' AND state_change > "
        "backend_start + '6s'"
    )
    with wine.start(PYTHON, "-c", _BREAK_WHEN_TOLD, *arguments, cwd=folder) as process:
        try:
            eventually(lambda: server.value(commits), 60)
            process.send_signal(signal.SIGINT) if key == "Ctrl-C" else (folder / "now").touch()
            said = process.communicate(timeout=60)[1].decode()
        finally:
            process.kill()
    assert (process.returncode, "Stopped on request" in said) == (1, True)
    assert load_assessment(folder / "a.pgcal").observation.times
    assert eventually(lambda: not server.value(OWN_SESSIONS))


def test_the_window_goes_from_connect_to_a_saved_pdf(wine, folder, server):
    wine.run(PYTHON, "-m", "tests.windows.window_story", server.conninfo(), cwd=folder, timeout=170)
    assert "Observed for" in pdf_text(folder / "report.pdf")


def test_a_killed_pgcaliper_takes_its_children_and_theirs_along(wine):
    code = """
        import psutil, subprocess, sys
        grandchild = "import os, time; print(os.getpid(), flush=True); time.sleep(90)"
        child = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {grandchild!r}], stdout=sys.stdout)"
        owner = (
            "import sys, time; from pgcaliper.access.local_shell import LocalShell; "
            f"print(LocalShell().start([sys.executable, '-c', {child!r}]).read_line(30), flush=True); time.sleep(90)"
        )
        running = subprocess.Popen([sys.executable, "-c", owner], stdout=subprocess.PIPE)
        last = psutil.Process(int(running.stdout.readline()))
        running.kill()
        last.wait(20)
        print("ended")
    """
    assert python(wine, code) == "ended"


def test_a_crash_a_local_server_a_short_round_trip_and_libpqs_verbosity(wine, server):
    code = """
        import json, os, sys, psutil, types
        from psycopg import pq
        from pgcaliper import system
        from pgcaliper.access.local_shell import LocalShell
        from pgcaliper.collect.this_machine import machine_under
        from pgcaliper.measure.pgbench.output import aborted
        from pgcaliper.measure.probes.placement import _round_trip
        from pgcaliper.model.task import Task

        crash = "import ctypes; ctypes.windll.kernel32.ExitProcess(0xC0000005)"
        as_c_sees_it = "import ctypes; get = ctypes.cdll.msvcrt.getenv; get.restype = ctypes.c_char_p; "
        as_c_sees_it += "print(get(b'PGPASSWORD').hex())"
        password = {"PGPASSWORD": "caf\\xe9"}
        own = types.SimpleNamespace(backend_pid=os.getpid(), backend_started=psutil.Process().create_time())
        instant = types.SimpleNamespace(database=types.SimpleNamespace(batch=lambda *_: sum(range(1000))))
        print(json.dumps({
            "crash": aborted([], LocalShell().run([sys.executable, "-c", crash], Task()).status).cause,
            "password": LocalShell().run([sys.executable, "-c", as_c_sees_it], Task(), password).output,
            "machine": json.loads(machine_under(own)),
            "trip": min(_round_trip(instant, Task()) for _ in range(3)),
            "verbosity": bool(system.loaded_libpq(sys.modules[pq.PGconn.__module__].__file__).PQsetErrorVerbosity),
        }))
    """
    seen = json.loads(python(wine, code))
    assert seen["crash"] == "pgbench crashed with the Windows status 0xC0000005."
    assert bytes.fromhex(seen["password"]).decode() == "café"
    assert seen["machine"]["memory"] == pytest.approx(psutil.virtual_memory().total, rel=0.01)
    assert seen["trip"] > 0
    assert seen["verbosity"]


def test_the_launcher_outlives_ctrl_c_until_its_child_has_cleaned_up(wine):
    code = """
        import signal, sys, threading
        sys.path.insert(0, r"C:\\source\\packaging")
        import run
        threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()
        run.run(sys.executable, "-c", "import time; time.sleep(2)")
        print("waited")
    """
    assert python(wine, code) == "waited"


def test_a_described_server_prints_every_sign_to_a_pipe(wine, folder):
    (folder / "a.toml").write_text(UNTUNED)
    assert "×" in wine.run(*PGCALIPER, "assess", "--describe", "a.toml", "--details", cwd=folder)[0]
