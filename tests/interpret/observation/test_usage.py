"""PostgreSQL's CPU and disk use, told from the rest of the host's."""

from msgspec.structs import replace

from pgcaliper.interpret.workload import observed_facts
from pgcaliper.model.facts import Facts
from pgcaliper.model.observation import Marker
from tests.interpret.observation.test_fold import folded, raw


def sample(clock, ended=None, *backends):
    """On a host with one CPU that is 90% busy. The arguments are ticks, and each tick has read 1,000 bytes."""
    files = {"/proc/stat": f"cpu  {90 * clock} 0 0 {10 * clock} 0 0 0 0 0 0\n"}
    for pid, ticks in enumerate(() if ended is None else (ended, *backends), 1):
        times = f"0 0 {ticks} 0" if pid == 1 else f"{ticks} 0 0 0"
        files[f"/proc/{pid}/stat"] = f"{pid} (postgres) S 1 1 1 0 -1 4194560 7 7 0 0 {times} 20 0 1\n"
        files[f"/proc/{pid}/io"] = f"rchar: 9\nread_bytes: {1000 * ticks}\nwrite_bytes: 0\ncancelled_write_bytes: 5\n"
    return replace(raw(clock, commits=clock), files=files)


def test_each_reading_fills_the_samples_since_the_last_and_ended_backends_count():
    observation = folded([sample(0, 0, 500), sample(1), sample(2, 0, 520), sample(3), sample(4, 620)])
    facts = Facts(observed_facts(observation, Facts()))

    assert observation.series["cpu_postgres"] == (10, 10, 50, 50)
    assert observation.series["cpu_others"] == (80, 80, 40, 40)
    assert (facts.number("workload.cpu_postgres"), facts.number("workload.cpu_others")) == (0.3, 0.6)
    assert facts.number("workload.postgres_disk_reads_per_second") == 30_000


def test_a_backend_that_is_missed_as_it_exits_makes_no_spike():
    observation = folded([sample(0, 0, 9000), sample(1, 0), sample(2, 9020)])

    assert observation.series["cpu_postgres"] == (10, 10)
    assert observation.series["postgres_read_bytes"] == (10_000, 10_000)


def test_no_rate_is_taken_across_a_gap():
    samples = [sample(0, 0), sample(1, 10), Marker(2, "Lost."), sample(3, 900), sample(4), sample(5, 940)]

    assert folded(samples).series["cpu_postgres"] == (10, None, 20, 20)


def test_page_faults_include_those_of_ended_backends():
    def faulted(clock, ended, running):
        taken = sample(clock, 0, 0)
        for path, faults in ("/proc/1/stat", f"7 {ended}"), ("/proc/2/stat", f"{running} 0"):
            taken.files[path] = taken.files[path].replace(" 7 7 ", f" {faults} ")
        return taken

    observation = folded([faulted(0, 100, 50), faulted(1, 900, 250)])

    assert Facts(observed_facts(observation, Facts())).number("workload.page_faults_per_second") == 1000
