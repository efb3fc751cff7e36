"""Observations of real servers under load, recorded once so that their figures are the same on every machine.

`python -m tests.benchmarks.accuracy` records them again.
"""

import functools
import json
from pathlib import Path

from pgcaliper.store.assessments import load_assessment
from pgcaliper.workflows.assessing import read_again

SAMPLES = Path(__file__).parents[1] / "samples"


@functools.cache
def recorded_assessment(name):
    """Its samples are put through today's forecast and rules."""
    return read_again(load_assessment(SAMPLES / f"{name}.pgcal"))


def counted_share(load):
    """The reads counted after a restart at 24 MB, as a share of those at 6 MB."""
    return json.loads((SAMPLES / "counted.json").read_text())[load]
