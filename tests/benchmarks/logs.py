"""What reading a gigabyte of log costs."""

import gzip
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from pgcaliper.model.units import GB
from tests.benchmarks.figure import Figure, seconds
from tests.benchmarks.recording import PEAK_MEMORY
from tests.support.logs import troubled_logs

_FORMATS = {"log": "stderr log", "csv": "csvlog, gzipped", "json": "jsonlog"}


def gigabyte_of_log():
    """A real server's logs, repeated. About half of their lines are known messages, which are the slow ones."""
    for suffix, data in troubled_logs().items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "server.log")
            with gzip.open(path, "wb", compresslevel=1) if suffix == "csv" else path.open("wb") as file:
                file.writelines([data] * (GB // len(data) + 1))
            before = os.times()
            took, peak = _assess(path)
            cpu = sum(os.times()[2:4]) - sum(before[2:4])
        yield Figure(f"1 GB of {_FORMATS[suffix]}: reading and advising", took, 60, " s", f"{cpu:.1f} s of CPU")
        yield Figure(f"1 GB of {_FORMATS[suffix]}: peak memory", peak, 300, " MB")


def _assess(path):
    command, peaks = (
        [sys.executable, "-c", PEAK_MEMORY, sys.executable, "-m", "pgcaliper", "assess", "--from", path],
        [],
    )
    return seconds(lambda: peaks.append(float(subprocess.check_output(command)))), peaks[0]


BENCHMARKS = (gigabyte_of_log,)
