"""Runs the real command, and looks for what it leaves behind."""

import contextlib
import json
import subprocess
import sys

import psutil

from tests.support.needs import program

PGCALIPER = [sys.executable, "-m", "pgcaliper"]

UNTUNED = """
[host]
memory.total = "64GB"
cpu.count = 16
storage.class = "ssd"
huge_pages.size = "2MB"
huge_pages.total = 0
[server]
version = "17.2"
data_size = "900GB"
connections.total = 800
connections.active = 20
[settings]
shared_buffers = "1GB"
max_connections = 1000
[workload]
kind = "oltp"
"""


def pgcaliper(*arguments, status=0, command=PGCALIPER, **options):
    result = subprocess.run(
        [*command, *map(str, arguments)], capture_output=True, text=True, stdin=subprocess.DEVNULL, **options
    )
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result


def pgcaliper_json(*arguments, **options):
    return json.loads(pgcaliper(*arguments, "--json", **options).stdout)


def pdf_text(path):
    """In the order in which it was typeset."""
    run = subprocess.run([program("pdftotext"), "-raw", path, "-"], capture_output=True, check=True)
    return " ".join(run.stdout.decode().split())


def descendants(name, pid=None):
    """The running programs of that name under a process; by default, under this one."""
    found = []
    for process in psutil.Process(pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if process.name() == name and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def ended(processes):
    def running(process):
        with contextlib.suppress(psutil.Error):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return not any(map(running, processes))


def scratch_databases(server):
    return [name for (name,) in server.sql("SELECT datname FROM pg_database WHERE datname LIKE 'pgcaliper%%'")]
