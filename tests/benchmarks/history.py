"""What two weeks of Prometheus cost to read, and how its figures compare with a live observation."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from pgcaliper.model.task import Task
from pgcaliper.model.units import DAY
from tests.benchmarks.figure import Figure, seconds
from tests.benchmarks.recording import PEAK_MEMORY
from tests.support import exporter_samples as samples
from tests.support.command import PGCALIPER, pgcaliper_json
from tests.support.observing import pgbench
from tests.support.postgres import running_server
from tests.support.prometheus import await_scrapes, monitored, running_prometheus

DATABASES = 2
QUIET, BUSY = 40, 60
"""Seconds before and after the peak, and of it."""
RATES = ("transactions_per_second", "rows_written_per_second", "buffer_reads_per_second", "hit_ratio", "cpu_busy")


def two_weeks_of_history():
    """At 15 s, of a server and its host. The time includes Prometheus's own, on the same machine."""
    took, cpu, peak = _cost(DATABASES)
    what = f"14 days of Prometheus, {DATABASES} databases"
    yield Figure(f"{what}: to a plan and a PDF", took, 30, " s", f"{cpu:.1f} s of pgcaliper's CPU")
    yield Figure(f"{what}: peak memory", peak, 400, " MB")
    longer, more_cpu, higher = _cost(10 * DATABASES)
    yield Figure("Ten times the databases: time", longer / took, 10, "×", f"{more_cpu / cpu:.1f}× pgcaliper's CPU")
    yield Figure("Ten times the databases: memory", higher / peak, 10, "×")


def _cost(databases):
    times = samples.scrape_times(14 * DAY, 15)
    tps, peaks = samples.daily_load(times, growth=0.01), []
    server = samples.postgres_exporter(samples.Target(times, {"instance": "db1:9187"}), tps, databases)
    host = samples.node_exporter(samples.Target(times, {"instance": "db1:9100"}), tps)
    with tempfile.TemporaryDirectory() as name:
        samples.backfill(folder := Path(name), [server, host])
        with running_prometheus(folder) as url:
            options = "--prometheus", url, "--report", folder / "report.pdf"
            command, before = [sys.executable, "-c", PEAK_MEMORY, *PGCALIPER, "assess", *options], sum(os.times()[2:4])
            took = seconds(lambda: peaks.append(float(subprocess.check_output(command))))
            return took, sum(os.times()[2:4]) - before, peaks[0]


def history_against_live():
    """pgbench at a low, a high and a low rate, observed live while Prometheus scrapes the server."""
    with running_server(settings={"shared_buffers": "16MB"}) as server, tempfile.TemporaryDirectory() as name:
        saved = Path(name, "live.pgcal")
        pgbench(server, "-i", "-s", 5)
        with monitored(server, Path(name)) as url:
            observing = ["assess", server.conninfo(), "--observe", str(2 * QUIET + BUSY), "-o", saved, "--json"]
            with subprocess.Popen([*PGCALIPER, *observing], stdout=subprocess.PIPE) as observer:
                for length, rate in (QUIET, 30), (BUSY, 400), (QUIET + 15, 30):
                    server.cluster.run("pgbench", ["-n", "-c", "4", "-T", str(length), "-R", str(rate)], Task())
                live = json.loads(observer.communicate()[0])
            await_scrapes(url, 2)
            past = pgcaliper_json("assess", "--prometheus", url)
            peak = live["stretch"] or sys.exit("The live observation found no peak period.")
            between = (str(round(peak[end])) for end in ("start", "end"))
            same = pgcaliper_json("assess", "--prometheus", url, "--between", *between)
    for rate in RATES:
        ours, theirs = (each["facts"][f"workload.{rate}"]["value"] for each in (same, live))
        yield Figure(f"History against live: {rate}", 100 * abs(ours / theirs - 1), 3, "%")
    apart = max(abs(past["stretch"][end] - peak[end]) for end in ("start", "end"))
    yield Figure("History against live: ends of the peak period", apart, 5, " s")
    ours, theirs = ({each["code"]: each["severity"] for each in result["findings"]} for result in (past, live))
    both = [code for code in ours if code in theirs and "unknown" not in (ours[code], theirs[code])]
    planned = past["plan"]["settings"].keys() & live["plan"]["settings"].keys()
    differing = [code for code in both if ours[code] != theirs[code]]
    differing += [name for name in planned if past["plan"]["settings"][name] != live["plan"]["settings"][name]]
    note = f"of {len(both)} findings and {len(planned)} settings {' '.join(differing)}".strip()
    yield Figure("History against live: advice that differs", len(differing), 0, "", note)


BENCHMARKS = (two_weeks_of_history, history_against_live)
