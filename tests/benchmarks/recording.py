"""What a recording costs to make and to import."""

import gzip
import re
import subprocess
import sys
import tempfile
import time
from itertools import combinations
from pathlib import Path

import psutil

from pgcaliper.collect.script import Schedule, collector_script
from pgcaliper.measure import demo
from pgcaliper.model.task import Task
from tests.benchmarks.figure import Figure, seconds
from tests.support.postgres import Server, tools
from tests.support.recording import collecting

WEEK = 7 * 8640
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def _cpu_seconds(script, backend):
    """A process's figures take in those of its children that have ended."""
    shell = psutil.Process(script.pid)
    return sum(sum(each.cpu_times()[:4]) for each in (shell, *shell.children(recursive=True), psutil.Process(backend)))


def _record(folder):
    """The demo for a minute at 10 s. Gives the share of a core that the script, psql and its backend took."""
    with demo.demo_cluster(tools(), Task()) as cluster, demo.demo_workload(cluster, Task()):
        server = Server(cluster, {})
        with collecting(
            server, folder, collector_script(Schedule(WEEK * 10, 10)), "dash", "-d", demo.DATABASE
        ) as script:
            time.sleep(5)
            backend = server.value("SELECT pid FROM pg_stat_activity WHERE application_name = 'pgcaliper collector'")
            before = _cpu_seconds(script, backend)
            time.sleep(60)
            cost = (_cpu_seconds(script, backend) - before) / 60
            script.terminate()
            script.wait()
    return cost


def _stretched(text):
    """A week of the last plain sample, with its clocks and counters going on as they did.

    Every second one also has the processes' figures, as it did when recorded.
    """
    opening, *samples = text.partition("\n@@ end")[0].split("\n@@ sample\n")
    number = re.compile(r"(\d+(?:\.\d+)?)")
    plain = {place: number.split(each) for place, each in enumerate(samples) if "@@ process_totals" not in each}
    first, second = next(pair for pair in combinations(plain, 2) if plain[pair[0]][::2] == plain[pair[1]][::2])
    before, after = plain[first], plain[second]
    moving = [
        (place, float(after[place]), (float(after[place]) - float(before[place])) / (second - first))
        for place in range(1, len(after), 2)
    ]
    counters = [(place, last, step, "." in after[place]) for place, last, step in moving if 0 < step < last / 4]
    processes = "".join(re.findall(r"\n@@ (?:client_pids|process_totals)\n.*", samples[0]))
    yield opening
    for count in range(WEEK):
        for place, last, step, fractional in counters:
            after[place] = f"{last + count * step:.{3 if fractional else 0}f}"
        yield "\n@@ sample\n" + "".join(after) + (processes if count % 2 else "")


def week_of_recording():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield Figure("One core of the server while recording 180 connections", 100 * _record(folder), 2, "%")
        text = gzip.decompress(next(folder.glob("pgcaliper-*.gz")).read_bytes()).decode()
        with gzip.open(folder / "week.gz", "wt", compresslevel=1) as week:
            week.writelines(_stretched(text))
        command = [
            sys.executable,
            "-c",
            PEAK_MEMORY,
            sys.executable,
            "-m",
            "pgcaliper",
            "assess",
            "--from",
            folder / "week.gz",
        ]
        peaks = []
        took = seconds(lambda: peaks.append(float(subprocess.check_output(command))))
    yield Figure("A week at 10 s: importing and advising", took, 10, " s")
    yield Figure("A week at 10 s: peak memory", peaks[0], 400, " MB")


BENCHMARKS = (week_of_recording,)
