"""The forecast against what real servers do after a restart. All of it takes about 35 minutes and 6 GB of disk.

    python -m tests.benchmarks.forecast_evidence [accuracy] [real-size] [time]

Only `time` needs a quiet machine.
"""

import sys
import time
from statistics import fmean, geometric_mean

import psutil

from pgcaliper.access.local_shell import LocalShell
from pgcaliper.measure.lab import LabRequest, design_experiment, run_experiment
from pgcaliper.measure.observe import observe
from pgcaliper.model.caches import point_at
from pgcaliper.model.task import Task
from pgcaliper.model.units import GB, MB, human_size
from pgcaliper.workflows.assessing import new_assessment, with_entries, with_observation, with_snapshot
from tests.support import cache_loads
from tests.support.cache_loads import LOADS, counted_reads, counter, restart_with, run, running
from tests.support.postgres import running_server
from tests.support.visit import visit

SCALE = 30
JUDGED = ("uniform", "zipf", "exponential", "hot-fifth", "moving", "writes", "ranges", "scans")
FOR_EVER = ("-T", 100_000)


def bare_server():
    return running_server(
        settings=cache_loads.SETTINGS | {"fsync": "off", "wal_level": "minimal", "max_wal_senders": "0"}
    )


def observed(server, seconds):
    """With the share of one core that observing took on the server."""
    with visit(server.conninfo()) as (live_server, facts):
        assessment = with_entries(
            with_snapshot(new_assessment(environment="test"), live_server.inspect(Task())), {"host.dedicated": True}
        )
        own = server.sql("SELECT pid FROM pg_stat_activity WHERE application_name LIKE 'pgcaliper%%'")
        backends = [psutil.Process(pid) for (pid,) in own]
        before = sum(sum(each.cpu_times()[:2]) for each in backends)
        observation = observe(live_server, facts, Task(), seconds)
        cost = (sum(sum(each.cpu_times()[:2]) for each in backends) - before) / seconds
    return with_observation(assessment, observation), cost


def judge(point, truth):
    held = point.low <= truth <= point.high
    print(
        f"  {human_size(point.size):>7}: {point.reads:.3f} ({point.low:.3f} to {point.high:.3f}), counted {truth:.3f}"
    )
    return abs(point.reads - truth), held


def lab_factor(assessment):
    request = LabRequest("buffers", "observed", rounds=2, seconds=1, sizes=(32 * MB, 128 * MB))
    design = design_experiment(LocalShell(), request, assessment, Task())
    today, larger = run_experiment(LocalShell(), design, Task()).configurations
    return fmean(larger.reads_per_transaction) / fmean(today.reads_per_transaction)


def accuracy():
    """60 s at 32 MB, for 2, 4 and 8 times that. Also the lab's imitation of each load, at 4 times."""
    cases, lab_errors, costs = [], [], []
    with bare_server() as server:
        cache_loads.create_tables(server, SCALE)
        for name in JUDGED:
            counts = {
                size: counted_reads(server, LOADS[name], SCALE, size * MB, 200 * size, 15_000)
                for size in (256, 128, 64, 32)
            }
            with running(server, LOADS[name], SCALE, *FOR_EVER, "-R", 1500):
                time.sleep(2)
                assessment, cost = observed(server, 60)
            print(f"{name}: {assessment.forecast.turnovers:.0f} turnovers, {cost:.2%} of a core")
            cases += [
                judge(point_at(assessment.forecast, size * MB), counts[size] / counts[32]) for size in (64, 128, 256)
            ]
            imitated = lab_factor(assessment)
            print(f"  the lab at 128 MB: {imitated:.3f}")
            lab_errors.append(abs(imitated - counts[128] / counts[32]))
            costs.append(cost)
    errors, held = zip(*cases, strict=True)
    print(f"Mean error {fmean(errors):.3f}, worst {max(errors):.3f}; the band held {sum(held)} of {len(held)}")
    print(f"The lab: mean error {fmean(lab_errors):.3f}, worst {max(lab_errors):.3f}. Cost at most {max(costs):.2%}")


def real_size():
    """2 GB of buffers under 4.5 GB of data, watched for less than two turnovers."""
    scale, script = 300, cache_loads.lookups(f"random_exponential(1, {cache_loads.KEYS}, 3)")
    with bare_server() as server:
        cache_loads.create_tables(server, scale)
        larger = counted_reads(server, script, scale, 3 * GB, 200_000, 30_000)
        restart_with(server, 2 * GB)
        print("Idle:", observed(server, 5)[0].forecast.state)
        with running(server, script, scale, *FOR_EVER, "-R", 500):
            print("Cold:", observed(server, 10)[0].forecast.state)
        today = counted_reads(server, script, scale, 2 * GB, 120_000, 30_000)
        with running(server, script, scale, *FOR_EVER, "-R", 1500):
            assessment, cost = observed(server, 60)
        print(f"Full: {assessment.forecast.turnovers:.2f} turnovers, {cost:.2%} of a core")
        judge(point_at(assessment.forecast, 3 * GB), larger / today)


def seconds_each(server, script, size, transactions):
    restart_with(server, size)
    run(server, script, SCALE, 15_000)
    before = counter(server, "active_time")
    run(server, script, SCALE, transactions)
    return (counter(server, "active_time") - before) / transactions


def forecast_time():
    """From 32 MB to 256 MB, in four turns of each."""
    reading = cache_loads.lookups(cache_loads.HOT_FIFTH, 30)
    computing = cache_loads.lookups(cache_loads.HOT_FIFTH, 2) + "SELECT count(*) FROM generate_series(1, 1000);\n"
    with bare_server() as server:
        cache_loads.create_tables(server, SCALE)
        for name, script in ("bound by reads", reading), ("bound by the CPU", computing):
            turns = [[seconds_each(server, script, size * MB, 8000) for size in (256, 32)] for _ in range(4)]
            with running(server, script, SCALE, *FOR_EVER):
                assessment, _ = observed(server, 15)
            point, ratios = point_at(assessment.forecast, 256 * MB), [larger / today for larger, today in turns]
            print(
                f"{name}: reads are {assessment.facts.number('workload.read_time_share'):.0%} of database time; "
                f"forecast {point.time:.2f} ({point.time_low:.2f} to {point.time_high:.2f}), "
                f"measured {geometric_mean(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            )


EVIDENCE = {"accuracy": accuracy, "real-size": real_size, "time": forecast_time}

if __name__ == "__main__":
    if strange := set(sys.argv[1:]) - set(EVIDENCE):
        sys.exit(f"There is no {', '.join(strange)}. Choose from {', '.join(EVIDENCE)}.")
    sys.stdout.reconfigure(line_buffering=True)
    for chosen in sys.argv[1:] or EVIDENCE:
        print("==", chosen)
        EVIDENCE[chosen]()
