"""What follow-ups claim on real servers: twenty with nothing changed, and two after a real change.

The twenty are the neighbouring pairs of 21 visits to one server, so each visit but two is in two of them.
"""

from collections import Counter
from contextlib import nullcontext
from itertools import pairwise

from msgspec.structs import replace

from pgcaliper.export.delivery import headline
from pgcaliper.export.runbook import plan_files
from pgcaliper.measure.compare import compare
from pgcaliper.model.facts import measured
from pgcaliper.workflows.assessing import with_pin
from tests.benchmarks.figure import Figure
from tests.benchmarks.load import PAUSING, ROWS, assessed, shop, spinning_processes, under_load
from tests.support.pgbouncer import running_bouncer
from tests.support.runbooks import named, psql

SECONDS = 10
VISITS = 21
NOISY_VISITS = (2, 6, 7, 12, 17)
TPS = 100
LOOKUPS = (
    "SELECT sum(abalance) FROM pgbench_accounts "
    f"WHERE aid = ANY (ARRAY(SELECT 1 + (random() * {ROWS - 1})::int FROM generate_series(1, 20)));"
)


def _visits_and_larger_buffers():
    """Direct I/O sends each cache miss to the disk, as where the data is larger than RAM."""
    with shop(shared_buffers="16MB", debug_io_direct="data", track_io_timing="on") as server:
        visits = []
        with under_load(server, LOOKUPS, 4, TPS):
            for number in range(VISITS):
                with spinning_processes(2) if number in NOISY_VISITS else nullcontext():
                    visits.append(assessed(server, SECONDS))
        baseline = with_pin(visits[-1], "shared_buffers", "256MB")
        server.settings["shared_buffers"] = "256MB"
        server.restart()
        psql(server, named(plan_files(baseline.facts, baseline.advice.plan, baseline.identity), "prewarm.sql"))
        with under_load(server, LOOKUPS, 4, TPS):
            return visits, (baseline, assessed(server, SECONDS))


def _larger_pool():
    with shop() as server, running_bouncer(server, default_pool_size=2) as bouncer:
        console = {"port": str(bouncer.port)}
        with under_load(server, f"{PAUSING}\n\\sleep 50 ms", 12, port=bouncer.port):
            before = assessed(server, SECONDS, pooler=console)
            bouncer.ini.write_text(bouncer.ini.read_text().replace("default_pool_size = 2", "default_pool_size = 12"))
            bouncer.admin("RELOAD")
            return before, assessed(server, SECONDS, pooler=console)


def _claims(differences):
    return sum(
        each.verdict.outcome in ("gain", "harm") or any(row.attributed for row in each.delivered)
        for each in differences
    )


def _with_placebo(assessment):
    """As though shared_buffers had been changed to no effect, so that only the measurements prevent a claim."""
    return replace(assessment, facts=assessment.facts.overlaid({"settings.shared_buffers": measured("17MB", "")}))


def _missed(what, before, after):
    difference = compare(before, after)
    return Figure(f"{what}: gains missed", difference.verdict.outcome != "gain", 0, "", headline(difference))


def follow_up():
    visits, larger_buffers = _visits_and_larger_buffers()
    unchanged = [compare(before, after) for before, after in pairwise(visits)]
    outcomes = Counter(each.verdict.outcome for each in unchanged)
    note = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
    yield Figure(f"{len(unchanged)} follow-ups with nothing changed: claims", _claims(unchanged), 1, "", note)
    placebos = [compare(before, _with_placebo(after)) for before, after in pairwise(visits)]
    yield Figure("The same, told that shared_buffers changed: claims", _claims(placebos), 1, "")
    yield _missed("shared_buffers from 16 MB to 256 MB, prewarmed", *larger_buffers)
    yield _missed("A pool from 2 to 12", *_larger_pool())


BENCHMARKS = (follow_up,)
