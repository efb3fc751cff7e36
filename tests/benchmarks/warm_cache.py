"""The forecast and the advice from a warm 512 MB cache, against reads and time measured after real restarts.

    python -m tests.benchmarks.warm_cache FOLDER MAJOR [LOAD...]

Each load takes about a minute of CPU, and all need 10 GB of memory. The folder keeps the observations and the counts,
so a second run only fits them again.
"""

import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean

from pgcaliper.model.caches import point_at
from pgcaliper.model.units import MB, human_size
from tests.benchmarks.warm_cache_loads import HELD_OUT_LOADS, LOADS
from tests.benchmarks.warm_cache_runs import ALL_CACHED, KEPT, Runs

TODAY = 512
LARGER = (640, 768, 1024)
"""In megabytes."""
TURNOVERS = 0.1


def accuracy(runs, name, turnovers):
    """For each larger size: the forecast, and the count."""
    forecast, reads_today = runs.assessment(name, TODAY, turnovers).forecast, runs.costs(name, TODAY)[0]
    return [(point_at(forecast, size * MB), runs.costs(name, size)[0] / reads_today) for size in LARGER]


def advice(runs, name, size, turnovers):
    if not (outlook := runs.assessment(name, size, turnovers).advice.outlook):
        return "no curve"
    return human_size(outlook.advised) + ("" if outlook.levels_off_at else " (provisional)")


def print_time(runs, name):
    assessment = runs.assessment(name, TODAY, TURNOVERS)
    advised, times = assessment.advice.outlook.advised, {ALL_CACHED: 1}
    times |= {size * MB: runs.costs(name, size)[1] for size in (TODAY, *LARGER)}
    times[advised] = 1 if advised >= assessment.forecast.data_size else runs.costs(name, advised // MB)[1]
    point = assessment.advice.outlook.at(advised)
    print(
        f"  time at {human_size(advised)}: {point.time:.2f} ({point.time_low:.2f}-{point.time_high:.2f}), measured "
        f"{times[advised] / times[TODAY * MB]:.2f}, which is {times[advised] / min(times.values()):.2f} times the best"
    )


def summarise(title, cases):
    if cases:
        errors = [abs(point.reads - count) for point, count in cases]
        print(
            f"{title}: mean error {fmean(errors):.3f}, worst {max(errors):.3f}, "
            f"mean band width {fmean(point.high - point.low for point, _ in cases):.3f}; "
            f"the band held {sum(point.low <= count <= point.high for point, count in cases)} of {len(cases)}"
        )


def main(folder, major, *names):
    if strange := set(names) - set(LOADS):
        sys.exit(f"There is no {', '.join(strange)}. Choose from {', '.join(LOADS)}.")
    Path(folder).mkdir(exist_ok=True)
    cases = {(turnovers, held_out): [] for turnovers in KEPT for held_out in (False, True)}
    with ExitStack() as held:
        runs = Runs(Path(folder), int(major), held)
        for name in names or LOADS:
            cells = (
                f"{point.reads:.2f} ({point.low:.2f}–{point.high:.2f}) **{count:.2f}**"
                for point, count in accuracy(runs, name, TURNOVERS)
            )
            print(f"{name} | {' | '.join(cells)}")
            advised = ", ".join(advice(runs, name, TODAY, turnovers) for turnovers in KEPT)
            print(f"  advised after {KEPT} turnovers: {advised}; from 1 GB: {advice(runs, name, 1024, TURNOVERS)}")
            print_time(runs, name)
            for turnovers in KEPT:
                cases[turnovers, name in HELD_OUT_LOADS] += accuracy(runs, name, turnovers)
    for (turnovers, held_out), each in cases.items():
        summarise(f"{turnovers} turnovers, {'held-out' if held_out else 'development'} loads", each)
    for turnovers in KEPT:
        summarise(f"{turnovers} turnovers, all loads", cases[turnovers, False] + cases[turnovers, True])


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    sys.stdout.reconfigure(line_buffering=True)
    main(*sys.argv[1:])
