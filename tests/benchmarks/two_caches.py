"""Data of three quarters of memory, read evenly: disk reads and advice from two starting sizes, against restarts.

    python -m tests.benchmarks.two_caches FOLDER MAJOR MEMORY

MEMORY, such as 6GB, is what the server has to itself: the machine's, or the limit of a cgroup that this runs in.
The folder keeps the observations and the counts, so a second run only fits them again, as far as the first one got.
"""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path

from pgcaliper.measure.observe import Observer
from pgcaliper.model.caches import point_at
from pgcaliper.model.settings import BLOCK
from pgcaliper.model.task import Task
from pgcaliper.model.units import MB, human_size, parse_size
from pgcaliper.store.assessments import load_assessment, save_assessment
from pgcaliper.workflows.assessing import new_assessment, read_again, with_entries, with_observation, with_snapshot
from tests.benchmarks.warm_cache_loads import loaded_server, reads, warmed
from tests.support.advice import final_buffers, finding
from tests.support.visit import visit

DATA_SHARE = 0.765
PAGES_PER_ROW = 1.03
"""With the index."""
SHARES = (1 / 24, 1 / 4, 1 / 2, 0.8)
"""Of memory, as shared_buffers. The first two are observed."""
SECONDS = (30, 130)
"""Of observing at each of those. A larger cache is sampled less often."""
HOST = {"host.dedicated": True, "server.oom_kills": 0}
"""Whatever else has run on this machine."""
COUNTED = 1000
"""Transactions."""


def observed(server, client, seconds):
    with visit(server.conninfo()) as (live_server, facts), ThreadPoolExecutor(1) as thread:
        inspected = with_snapshot(new_assessment(environment="test"), live_server.inspect(Task()))
        observing = thread.submit(Observer(live_server, facts).run, Task(), seconds)
        while not observing.done():
            client.run(20)
    return with_observation(inspected, observing.result())


def counted(client):
    """Cache misses, disk reads and seconds, for each transaction."""

    def totals():
        return client.totals()[0], client.backend.io_counters().read_bytes / BLOCK, time.perf_counter()

    before = totals()
    client.run(COUNTED)
    return [(last - first) / COUNTED for first, last in zip(before, totals(), strict=True)]


def measure(folder, major, memory, sizes):
    rows, counts = round(DATA_SHARE * memory / BLOCK / PAGES_PER_ROW), []
    with loaded_server(major, rows, 0) as server:
        subprocess.run(["sync", "-f", server.cluster.data_directory], check=True)
        for size, seconds in zip_longest(sizes, SECONDS):
            # Twice, so that the kernel prefers these pages to what else it has cached.
            for _ in range(2 if seconds else 0):
                server.sql("SELECT pg_prewarm('accounts', 'read'), pg_prewarm('accounts_id_idx', 'read')")
            with warmed(server, [reads(f"{rows} * random()", rows=rows)], size) as client:
                if seconds:
                    save_assessment(observed(server, client, seconds), folder / f"{size // MB}.pgcal")
                counts.append(counted(client))
                print(human_size(size), counts[-1])
            (folder / "counts.json").write_text(json.dumps(counts))


def judge(assessment, today, counts):
    forecast, (misses, _, seconds) = assessment.forecast, counts[today]
    advised, found = final_buffers(assessment.facts, assessment.advice), finding(assessment.advice, "shared-buffers")
    print(f"From {human_size(today)}, {forecast.turnovers} turnovers: advised {human_size(advised)}. {found.title}")
    for size, (_, from_disk, seconds_there) in counts.items() if forecast.curve else ():
        point = point_at(forecast, size)
        print(
            f"  {human_size(size)}: disk reads {point.disk_share * misses:.1f}, counted {from_disk:.1f}; time "
            f"{point.time:.2f} ({point.time_low:.2f} to {point.time_high:.2f}), measured {seconds_there / seconds:.2f}"
        )


def main(folder, major, memory):
    folder, memory = Path(folder), parse_size(memory)
    sizes = [round(share * memory / MB) * MB for share in SHARES]
    if not (folder / "counts.json").exists():
        folder.mkdir(exist_ok=True)
        measure(folder, int(major), memory, sizes)
    counts = dict(zip(sizes, json.loads((folder / "counts.json").read_text()), strict=False))
    for size in sizes[:2]:
        judge(with_entries(read_again(load_assessment(folder / f"{size // MB}.pgcal")), HOST), size, counts)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    sys.stdout.reconfigure(line_buffering=True)
    main(*sys.argv[1:])
