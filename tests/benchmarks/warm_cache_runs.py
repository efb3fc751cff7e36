"""Runs the loads on real servers, and keeps each observation and count in a folder so that it is made only once."""

import functools
import json
import time
from unittest import mock

from msgspec.structs import replace

from pgcaliper.measure.observe.cache_reader import Allowance
from pgcaliper.measure.observe.sampler import Sampler
from pgcaliper.model.settings import BLOCK
from pgcaliper.model.task import Task
from pgcaliper.model.units import GB, MB
from pgcaliper.store.assessments import load_assessment, save_assessment
from pgcaliper.workflows.assessing import new_assessment, read_again, with_entries, with_observation, with_snapshot
from tests.benchmarks.warm_cache_loads import LOADS, Client, costs, loaded_server, warmed
from tests.support.observing import HOST
from tests.support.samples import fold_samples
from tests.support.visit import visit

SNAPSHOTS_AT = {512: (0.02, 0.04, 0.06, 0.08, 0.1, 0.2, 0.3, 0.4, 0.5, 1, 1.5, 2), 1024: (0.02, 0.04, 0.06, 0.08, 0.1)}
"""For each observed size in megabytes, the turnovers since the first snapshot."""
KEPT = (0.04, 0.1, 0.5, 2)
"""The lengths of the observations that are saved."""
MAX_TRANSACTIONS_APART = 3000
ALL_CACHED = 4 * GB
COUNTER_LAG = 0.45
"""Seconds until the background writer has published its count of allocations."""


class Runs:
    def __init__(self, folder, major, held):
        self._folder, self._major, self._held = folder, major, held
        self._server = self._all_cached = None

    @functools.cache  # noqa: B019 (there is one instance)
    def assessment(self, name, size, turnovers):
        """Fitted and advised on by today's code."""
        self.costs(name, size)
        return read_again(load_assessment(self._path(name, size, f"-{turnovers}.pgcal")))

    def costs(self, name, size):
        """Blocks read per transaction, and CPU time as a factor of that on a server that caches all the data."""
        path = self._path(name, size, ".json")
        if not path.exists():
            path.write_text(json.dumps(self._run(name, size)))
        (reads, seconds), (_, seconds_all_cached) = json.loads(path.read_text())
        return reads, seconds / seconds_all_cached

    def _path(self, name, size, ending):
        return self._folder / f"{self._major}-{name}-{size}{ending}"

    def _run(self, name, size):
        if not self._server:
            self._server, other = (self._held.enter_context(loaded_server(self._major)) for _ in range(2))
            self._all_cached = self._held.enter_context(warmed(other, [], ALL_CACHED)).connection
        reference = Client(self._all_cached, LOADS[name])
        with warmed(self._server, LOADS[name], size * MB) as client:
            if size not in SNAPSHOTS_AT:
                return costs(client, reference)
            with (
                visit(self._server.conninfo(), host_access="none") as (live_server, facts),
                mock.patch.object(Allowance, "due", new=True),
            ):
                inspected = with_entries(with_snapshot(new_assessment(), live_server.inspect(Task())), HOST)
                counted, samples = _sampled(Sampler(live_server, facts, Task()), client, reference, size)
        for turnovers in set(KEPT) & set(SNAPSHOTS_AT[size]):
            taken = samples[: SNAPSHOTS_AT[size].index(turnovers) + 3]
            observed = with_observation(inspected, fold_samples(taken, facts, 60, samples[0].time))
            save_assessment(observed, self._path(name, size, f"-{turnovers}.pgcal"))
        return counted


def _sampled(sampler, client, reference, size):
    """The costs are counted first, between two samples of which only the second keeps its snapshot."""

    def sample():
        client.counter("1")
        time.sleep(COUNTER_LAG)
        return sampler.read()

    samples, began = [sample()], client.transactions
    counted = costs(client, reference)
    samples.append(sample())
    before, after = (json.loads(each.rows["pages"])["allocated"] for each in samples)
    per_turnover, done = size * MB / BLOCK * (client.transactions - began) / max(after - before, 1), 0
    for turnovers in SNAPSHOTS_AT[size]:
        client.run(min(round(per_turnover * (turnovers - done)), MAX_TRANSACTIONS_APART))
        samples.append(sample())
        done = turnovers
    samples[0] = replace(samples[0], rows={name: row for name, row in samples[0].rows.items() if name != "pages"})
    return counted, samples
