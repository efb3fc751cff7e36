"""How the window feels. Each measurement that needs one runs in a process of its own, started cold."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from msgspec.structs import replace

from pgcaliper.store.assessments import load_assessment, save_assessment
from tests.benchmarks.documents import observed_demo
from tests.benchmarks.figure import Figure, medians, seconds
from tests.benchmarks.load import ROWS, shop, spinning_processes, under_load
from tests.support.cache_loads import lookups
from tests.support.postgres import running_server

DAY = 86_400
LEAVE_ONCE_PAINTED = """
import os
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QMainWindow
QMainWindow.paintEvent = lambda self, event: QTimer.singleShot(0, lambda: os._exit(0))
"""
EMPTY = LEAVE_ONCE_PAINTED + "app = QApplication([]); w = QMainWindow(); w.resize(1280, 720); w.show(); app.exec()"
OURS = LEAVE_ONCE_PAINTED + "from pgcaliper.cli.main import main; main()"
FIT = """
import pathlib, sys, time
from pgcaliper.interpret.forecast.estimate import forecast_from
from pgcaliper.store.assessments import load_assessment
assessment = load_assessment(pathlib.Path(sys.argv[1]))
started = time.process_time()
forecast_from(assessment.observation, assessment.facts)
print(time.process_time() - started)
"""


def in_window(*arguments):
    command = [sys.executable, "-m", "tests.benchmarks.in_window", *map(str, arguments)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def start_up():
    starts = [lambda code=code: subprocess.run([sys.executable, "-c", code], check=True) for code in (OURS, EMPTY)]
    ours, empty = medians(11, *starts)
    note = f"{ours * 1000:.0f} against {empty * 1000:.0f} ms"
    yield Figure("The window on screen, against an empty one", ours / empty, 3, "×", note)


def guided_flow():
    with running_server(settings={"fsync": "on"}) as server:
        result = in_window("guided_flow", server.conninfo())
    yield Figure("Longest stall of the window in the guided flow", result["stall"] * 1000, 100, " ms", result["where"])
    yield Figure("Connect to PDF with the quick probes", result["seconds"], 90, " s")


def demo_verdict():
    result = in_window("first_verdict")
    yield Figure("From pressing Demo to its bottleneck", result["seconds"], 20, " s", result["verdict"])


def busy_machine():
    assessment = observed_demo(30)
    assert assessment.forecast.state == "curve"
    with tempfile.TemporaryDirectory() as folder, spinning_processes(os.cpu_count()):
        save_assessment(assessment, Path(folder, "demo.pgcal"))
        fit = subprocess.run(
            [sys.executable, "-c", FIT, Path(folder, "demo.pgcal")], stdout=subprocess.PIPE, check=True
        )
        beside_demo = in_window("demo", folder)
    with (
        tempfile.TemporaryDirectory() as folder,
        shop(shared_buffers="32MB") as server,
        under_load(server, lookups(f"random(1, {ROWS})", 30), clients=2, rate=50),
        spinning_processes(os.cpu_count()),
    ):
        alone = in_window("visit", folder, server.conninfo())
    yield Figure("Every core busy: CPU time of the forecast's fit", float(fit.stdout), 2, " s")
    for what, result in ("a lightly loaded server", alone), ("the demo's load as well", beside_demo):
        yield Figure(
            f"Every core busy, with {what}: longest stall", result["stall"] * 1000, 250, " ms", result["where"]
        )


def day_of_samples():
    assessment = observed_demo()
    seen = assessment.observation
    # The real samples over and over, each nudged so that the file cannot shrink by repetition alone.
    series = {
        name: tuple(
            value and value * (1 + index % 997 / 9973)
            for index in range(DAY)
            for value in [column[index % len(column)]]
        )
        for name, column in seen.series.items()
    }
    day = replace(seen, times=tuple(seen.times[0] + second for second in range(DAY)), series=series)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "day.pgcal")
        saving = seconds(lambda: save_assessment(replace(assessment, observation=day), path))
        yield Figure("24 hours of samples: saving", saving, 3, " s", f"{len(series)} series")
        yield Figure("24 hours of samples: opening", seconds(lambda: load_assessment(path)), 3, " s")
        result = in_window("day_of_samples", path)
    yield Figure("24 hours of samples: updating the charts in sight", result["update"] * 1000, 100, " ms")
    yield Figure("24 hours of samples: peak memory of the window", result["memory"] / 2**20, 400, " MB")


BENCHMARKS = start_up, guided_flow, demo_verdict, busy_machine, day_of_samples
