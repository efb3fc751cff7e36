"""The estimated gains against the truth: pgcaliper observes a load and predicts, and then the change is made.

Two clusters take turns, as in the lab. The huge pages need root, and 1.2 GB that is given back afterwards.
`python -m tests.benchmarks.gains` runs the calibration loads, from which the models' constants were chosen.
"""

import statistics
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from pgcaliper.access.local_shell import LocalShell
from pgcaliper.advise.budget import Ledger
from pgcaliper.advise.effects import on_spills
from pgcaliper.advise.gains import huge_pages
from pgcaliper.advise.gains.pooler import pooler_gain
from pgcaliper.advise.server import Server as AssessedServer
from pgcaliper.advise.sizing.memory import choose_sizes
from pgcaliper.advise.sizing.new_pooler import size_new_pooler
from pgcaliper.advise.sizing.pooling import PoolerNeed, choose_pooling
from pgcaliper.measure.cluster import throwaway_cluster
from pgcaliper.measure.lab.design import Design
from pgcaliper.measure.lab.machine import survey
from pgcaliper.measure.lab.pooler import running_pooler
from pgcaliper.measure.lab.sizing import Demand
from pgcaliper.measure.lab.timing import PgbenchProcess, script_path, time_runs
from pgcaliper.measure.lab.workloads import Workload
from pgcaliper.measure.pgbench import Script
from pgcaliper.model.effects import Estimate, Quantity
from pgcaliper.model.experiments import LabConfiguration
from pgcaliper.model.facts import Facts
from pgcaliper.model.task import Task
from pgcaliper.model.units import show_size
from tests.benchmarks import gain_loads
from tests.benchmarks.figure import Figure
from tests.benchmarks.gain_loads import SCALE, Load
from tests.benchmarks.load import assessed
from tests.support.observing import pgbench
from tests.support.pgbouncer import pgbouncer_program
from tests.support.postgres import QUICK, Server, tools

CALIBRATED_ON, CHECKED_ON = 17, 18
OBSERVED_SECONDS = 6
ROUNDS = 2
ROUND_SECONDS = 2
HUGE_PAGES = 600
SETTINGS = QUICK | {
    "shared_buffers": "1GB",
    "max_connections": "400",
    "max_wal_size": "32GB",
    "max_parallel_workers_per_gather": "0",
    "autovacuum": "off",
    "jit": "off",
}


@contextmanager
def _loaded(major, **settings):
    with throwaway_cluster(LocalShell(), tools(major), "test") as cluster:
        cluster.initialise(Task())
        server = Server(cluster, SETTINGS | settings)
        server.start()
        pgbench(server, "-i", "-q", "-s", SCALE, "-F", 95)
        server.sql("CREATE EXTENSION pg_prewarm")
        server.sql("SELECT pg_prewarm('pgbench_accounts'), pg_prewarm('pgbench_accounts_pkey')")
        yield server


@contextmanager
def _huge_pages_reserved():
    pool = Path("/proc/sys/vm/nr_hugepages")
    before = int(pool.read_text())
    try:
        pool.write_text(str(before + HUGE_PAGES))
        yield
    finally:
        pool.write_text(str(before))


def _design(load, seconds):
    workload = Workload("own-script", load.name, (Script(load.name, load.script),), write_share=0)
    return Design(
        kind="plan",
        machine=survey(LocalShell(), Task()),
        tools=tools(),
        pgbench=tools(),
        demand=Demand(workload=workload, scale=SCALE, clients=load.clients),
        trials=(),
        rounds=ROUNDS,
        run_seconds=seconds,
        own_host=True,
        same_hardware=True,
        assessed=True,
    )


def _clients(server, load, design, port=None):
    server.cluster.shell.write(script_path(server.cluster, 0), load.script + "\n")
    config = LabConfiguration(name=load.name, settings={}, reconnecting=load.reconnecting)
    return PgbenchProcess(server.cluster, design, config, port or server.port)


def observed(server, load):
    design = _design(load, seconds=1)
    # Under the lab's own name, the sessions would be left out as pgcaliper's.
    with ExitStack() as held, mock.patch("pgcaliper.measure.lab.timing.APPLICATION", "storefront"):
        time_runs([_clients(server, load, design)], design, held, Task())
        return assessed(server, OBSERVED_SECONDS)


def latency_factors(today, changed, load, pool_size=0):
    """One for each round. The clients never pause, so latency is the inverse of throughput."""
    design, factors = _design(load, ROUND_SECONDS), []
    for _ in range(ROUNDS):
        with ExitStack() as held:
            pooler = running_pooler(changed.cluster, pgbouncer_program(), pool_size, load.clients, Task())
            port = held.enter_context(pooler) if pool_size else None
            runs = [_clients(today, load, design), _clients(changed, load, design, port)]
            before, after = time_runs(runs, design, held, Task())
        factors.append(before["tps"] / after["tps"])
    return factors


class Result(NamedTuple):
    load: Load
    estimate: Estimate
    factors: list[float]
    facts: Facts

    @property
    def measured(self):
        return statistics.geometric_mean(self.factors)

    @property
    def held(self):
        return self.estimate.low <= round(self.measured, 2) <= self.estimate.high

    @property
    def wrong_direction(self):
        return self.estimate.direction * (round(self.measured, 2) - 1) < 0

    def __str__(self):
        estimate, rounds = self.estimate, f"{min(self.factors):.2f} to {max(self.factors):.2f}"
        return (
            f"{self.load.name}: estimated {estimate.value:.2f} ({estimate.low:.2f} to {estimate.high:.2f}), "
            f"measured {self.measured:.2f} (rounds from {rounds})"
        )


def with_huge_pages(loads, major=CALIBRATED_ON):
    with _loaded(major) as today, _huge_pages_reserved(), _loaded(major, huge_pages="on") as changed:
        for load in loads:
            facts = observed(today, load).facts
            estimate = huge_pages.time_left(Ledger(AssessedServer(facts)))
            yield Result(load, estimate, latency_factors(today, changed, load), facts)


def with_pooler(loads, major=CALIBRATED_ON):
    """The pool has the size that the plan would give it."""
    with _loaded(major) as today, _loaded(major) as changed:
        for load in loads:
            facts = observed(today, load).facts
            ledger = Ledger(AssessedServer(facts))
            oversubscribed = PoolerNeed.OVERSUBSCRIBED in choose_pooling(ledger, 0).needs
            pool = size_new_pooler(ledger.server, oversubscribed=oversubscribed)
            factors = latency_factors(today, changed, load, pool.default_pool_size)
            yield Result(load, pooler_gain(ledger, pool).latency, factors, facts)


def with_work_mem(loads, major=CALIBRATED_ON):
    """work_mem is what the plan advises for the server, or for the role that spills."""
    with _loaded(major) as today, _loaded(major) as changed:
        for load in loads:
            facts = observed(today, load).facts
            sizing = choose_sizes(AssessedServer(facts))
            size = max([sizing.planned.work_mem, *(role.work_mem for role in sizing.planned.roles)])
            changed.sql(f"ALTER ROLE postgres SET work_mem = '{show_size(size)}'")
            estimate = on_spills(sizing).estimate(Quantity.TIME)
            yield Result(load, estimate, latency_factors(today, changed, load), facts)


def _judged(change, trials, allowed_misses):
    results = []
    for result in trials:
        results.append(result)
        yield Figure(f"{change}: outside the range", not result.held, 1, "", str(result))
    widths = [each.estimate.high - each.estimate.low for each in results]
    claims = sum(bool(each.estimate.direction) for each in results)
    wrong, missed = sum(each.wrong_direction for each in results), sum(not each.held for each in results)
    yield Figure(f"{change}: wrong directions", wrong, 0, "", f"of {claims} that were stated")
    yield Figure(f"{change}: ranges that miss", missed, allowed_misses, "", f"of {len(results)}")
    yield Figure(f"{change}: median width of a range", statistics.median(widths), 0.5, "", f"at most {max(widths):.2f}")


def huge_page_gain():
    yield from _judged("Huge pages", with_huge_pages(gain_loads.HUGE_PAGE_LOADS, CHECKED_ON), 2)


def pooler_latency():
    yield from _judged("A pooler", with_pooler(gain_loads.POOLER_LOADS, CHECKED_ON), 2)


def work_mem_gain():
    yield from _judged("work_mem", with_work_mem(gain_loads.SPILL_LOADS, CHECKED_ON), 1)


BENCHMARKS = (huge_page_gain, pooler_latency, work_mem_gain)

if __name__ == "__main__":
    for each in chain(with_huge_pages(gain_loads.HUGE_PAGE_CALIBRATION), with_pooler(gain_loads.POOLER_CALIBRATION)):
        print(each, flush=True)
