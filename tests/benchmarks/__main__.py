"""Measures each speed target, and prints a Markdown table. Arguments choose benchmarks by name."""

import os
import sys
import tempfile

from tests.benchmarks import (
    accuracy,
    diagnosis,
    documents,
    follow_up,
    gains,
    headroom,
    history,
    inspection,
    logs,
    recording,
    window,
)

BENCHMARKS = {
    measure.__name__.replace("_", "-"): measure
    for module in (
        inspection,
        window,
        documents,
        recording,
        logs,
        accuracy,
        diagnosis,
        headroom,
        history,
        follow_up,
        gains,
    )
    for measure in module.BENCHMARKS
}

if strange := set(sys.argv[1:]) - set(BENCHMARKS):
    sys.exit(f"No such benchmark: {', '.join(strange)}. Choose from {', '.join(BENCHMARKS)}.")

with tempfile.TemporaryDirectory() as home:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.update(XDG_CONFIG_HOME=home, XDG_STATE_HOME=home)
    print("| What | Target | Measured | |\n|---|---|---|---|")
    for name in sys.argv[1:] or BENCHMARKS:
        for figure in BENCHMARKS[name]():
            print(figure, flush=True)
