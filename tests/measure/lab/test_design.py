import re
import socket
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pgcaliper.access.journal import Journal
from pgcaliper.access.local_shell import LocalShell
from pgcaliper.measure.lab import LabRequest, ProductionHost, design_experiment, parse_sizes
from pgcaliper.measure.lab.machine import linux_machine, survey
from pgcaliper.model.errors import Failure
from pgcaliper.model.plan import Pooler
from pgcaliper.model.snapshot import Identity, Snapshot
from pgcaliper.model.target import Target
from pgcaliper.model.task import Task
from pgcaliper.model.units import GB, MB, parse_size
from pgcaliper.store.connections import SavedConnection, save_connection
from tests.support.forecasts import forecast_of
from tests.support.lab import assessed
from tests.support.needs import program
from tests.support.postgres import tools

HOSTNAME = "/proc/sys/kernel/hostname"
ALIKE = {"host.cpu.model": "Test CPU", "host.cpu.count": 4, "host.memory.total": 16 * GB}


def host_files(pool=0, free=0, promised=0):
    return {
        "/proc/meminfo": f"MemTotal: {16 * MB} kB\nMemFree: 1 kB\nMemAvailable: {12 * MB} kB\n"
        f"HugePages_Free: {free}\nHugePages_Rsvd: {promised}\nHugepagesize: 2048 kB\n",
        "/proc/cpuinfo": "processor\t: 0\nmodel name\t: Test  CPU\n" * 4,
        "/proc/sys/vm/nr_hugepages": f"{pool}\n",
        HOSTNAME: "bench1\n",
    }


class Bench1(LocalShell):
    """Real programs on a machine of known size: 4 CPUs, 12 of 16 GB free, and 100 GB of disk."""

    def __init__(self, files=None, journal=None):
        super().__init__(journal)
        self.files = files or host_files()

    def read(self, patterns):
        return self.files

    def free_disk(self, path):
        return 100 * GB


def design(kind, assessment=None, shell=None, **options):
    tools()
    return design_experiment(shell or Bench1(), LabRequest(kind, **options), assessment, Task())


def sizes(design):
    return [parse_size(config.settings["shared_buffers"]) for config in design.trials]


def test_buffers_span_the_data_with_no_assessment_and_nothing_starts():
    journal = Journal()
    buffers = design("buffers", shell=Bench1(journal=journal))
    assert buffers.configurations[0] == "128MB"
    assert len(buffers.configurations) == 5
    assert max(sizes(buffers)) > buffers.demand.data > GB
    assert buffers.memory > max(sizes(buffers))
    assert buffers.disk > buffers.demand.data
    assert buffers.seconds > buffers.rounds * 5 * buffers.run_seconds
    assert all(re.search("--version|--describe-config|sleep 0.01", entry.text) for entry in journal.entries())


def test_defaults_come_from_the_assessment():
    tools(14)
    facts = {"server.version": "14.9", "server.data_size": 3000 * MB, "server.connections.active": 30}
    facts |= {"workload.kind": "oltp", "settings.shared_buffers": "1GB", "settings.work_mem": "9MB"}
    buffers = design("buffers", assessed(facts, {"shared_buffers": "4GB"}))
    assert (buffers.tools.major, buffers.scale, buffers.clients, buffers.workload.name) == (
        14,
        200,
        32,
        "simple-update",
    )
    assert buffers.configurations[0] == "1GB (current)"
    assert "4GB (planned)" in buffers.configurations
    assert {config.settings["work_mem"] for config in buffers.trials} == {"9MB"}


def test_cautions_say_how_the_lab_falls_short():
    facts = {"server.version": "99.1", "server.data_size": 900 * GB, "settings.shared_buffers": "64GB"}
    cautions = " ".join(design("buffers", assessed(facts)).cautions)
    for words in "PostgreSQL 99 is not on", "64 GB, would not fit", "and the server 900 GB", "not known to be like":
        assert words in cautions


@pytest.mark.parametrize(("data", "size"), [("fit-buffers", 768 * MB), ("fit-ram", 6 * GB), ("exceed-ram", 24 * GB)])
def test_data_is_sized_as_asked(data, size):
    buffers = design("buffers", assessed({"settings.shared_buffers": "1GB"}), data=data)
    assert buffers.demand.data == pytest.approx(size, rel=0.02)


@pytest.mark.parametrize(
    ("kind", "assessment", "options", "words"),
    [
        ("plan", None, {}, "needs an assessment"),
        ("plan", assessed(), {}, "changes nothing"),
        ("plan", assessed({}, {"shared_buffers": "32GB"}), {}, "“recommended” needs 3.* GB of memory"),
        ("buffers", None, {"clients": 5000}, "of memory"),
        ("buffers", None, {"scale": 10_000}, "of disk"),
        ("buffers", None, {"rounds": 1}, "at least 2 rounds"),
        ("buffers", None, {"seconds": -1}, "cannot be -1"),
        ("buffers", None, {"data": "huge"}, "fit-buffers"),
        ("buffers", None, {"workload": "selectonly"}, "select-only"),
        ("nonsense", None, {}, "no experiment called"),
    ],
)
def test_refusals_give_their_reason(kind, assessment, options, words):
    with pytest.raises(Failure, match=words):
        design(kind, assessment, **options)


def test_the_plan_takes_only_plain_tuning_settings_from_an_assessment():
    facts = {"settings.archive_command": "false", "settings.work_mem": "4MB\ninclude 'x'", "settings.jit": "off"}
    planned = {"shared_buffers": "1GB", "shared_preload_libraries": "x", "huge_pages": "on"}
    plan = design("plan", assessed(facts, planned))
    own = {"jit": "off", "max_connections": "52", "huge_pages": "off"}
    assert [config.settings for config in plan.trials] == [own, own | {"shared_buffers": "1GB"}]
    assert "not tried: shared_preload_libraries" in " ".join(plan.cautions)
    assert "Both configurations run without huge pages" in plan.cautions[0]


def test_the_plan_uses_huge_pages_that_are_free():
    plan = design("plan", assessed({}, {"huge_pages": "try"}), Bench1(host_files(pool=500, free=500)))
    assert [config.settings["huge_pages"] for config in plan.trials] == ["off", "on"]


def test_too_few_huge_pages_gives_both_commands_and_counts_promised_pages_as_taken():
    with pytest.raises(Failure, match="needs 820 free huge pages of 2 MB, and its machine has 10") as refusal:
        design("huge-pages", shell=Bench1(host_files(pool=3000, free=2000, promised=1990)), clients=4)
    assert refusal.value.next_step.split("`")[1::2] == [
        "sudo sysctl -w vm.nr_hugepages=3810",
        "sudo sysctl -w vm.nr_hugepages=3000",
    ]


def test_a_smaller_pool_of_huge_pages_is_used_as_far_as_it_goes():
    pages = design("huge-pages", shell=Bench1(host_files(pool=600, free=600)))
    assert (pages.configurations, pages.clients) == (("off", "on"), 200)
    assert 950 * MB < sizes(pages)[0] == sizes(pages)[1] < 1100 * MB
    assert "vm.nr_hugepages=600" in pages.cautions[0]


def test_pooling_tries_the_planned_pool():
    program("pgbouncer")
    pooling = design("pooling", assessed({"server.connections.total": 300}, pooler=Pooler("transaction", 20, 500, 30)))
    assert [(config.pool_size, config.reconnecting) for config in pooling.trials] == [
        *((size, False) for size in (None, 8, 20, 64)),
        *((size, True) for size in (None, 8, 20)),
    ]


def test_missing_pgbouncer_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr("pgcaliper.measure.lab.pooler.shell_script", lambda _: "command -v no-such-pgbouncer")
    with pytest.raises(Failure, match="apt install pgbouncer"):
        design("pooling")


def seen(host, access="ssh", hostname="", facts=None, **fields):
    snapshot = Snapshot(datetime.now(UTC), access, files={HOSTNAME: hostname}, rows={"session": "{}"})
    return assessed(facts, identity=Identity(host, other_hosts=(hostname,)), snapshot=snapshot, **fields)


@pytest.mark.parametrize(
    "assessment",
    [seen("db.example.com", hostname="bench1"), seen("BENCH1.example.com", "none"), seen("127.0.0.1", "none")],
)
def test_a_production_host_is_refused_until_its_name_is_typed(assessment):
    for typed in "", "yes":
        with pytest.raises(ProductionHost) as refusal:
            design("buffers", assessment, production_host_override=typed)
        assert refusal.value.name == "bench1"
    assert "production" in design("buffers", assessment, production_host_override="bench1").cautions[0]


def test_a_host_saved_as_production_is_refused_without_an_assessment():
    save_connection(SavedConnection("staging", environment="test", target=Target({"host": "bench1"})))
    design("buffers")
    save_connection(SavedConnection("live", target=Target({"host": "localhost"}, ssh_destination="dba@bench1")))
    with pytest.raises(ProductionHost):
        design("buffers")


def test_other_hosts_need_no_override_and_hardware_is_matched():
    own = design("buffers", seen("localhost", "local", "bench1", ALIKE, environment="test"))
    twin_behind_a_tunnel = design("buffers", seen("localhost", "sql", "db1", ALIKE))
    other = design("buffers", seen("db1", "ssh", "db1", ALIKE | {"host.cpu.count": 64}))
    assert [(each.own_host, each.same_hardware) for each in (own, twin_behind_a_tunnel, other)] == [
        (True, True),
        (False, True),
        (False, False),
    ]


def test_this_machine_is_surveyed():
    machine = survey(LocalShell(), Task())
    assert machine.name == socket.gethostname()
    assert 0 < machine.free_memory < machine.memory <= machine.ram


CONTAINER = {
    "/proc/self/cgroup": "0::/pod/lab\n",
    "/proc/self/mountinfo": "1 0 0:1 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n2 0 0:2 / /tmp rw - tmpfs tmpfs rw\n",
    "/sys/fs/cgroup/pod/lab/memory.max": "max\n",
    "/sys/fs/cgroup/pod/memory.max": f"{4 * GB}\n",
    "/sys/fs/cgroup/pod/memory.stat": f"anon {GB}\nfile {2 * GB}\nshmem 0\n",
    "/sys/fs/cgroup/pod/hugetlb.2MB.max": "0\n",
}


def test_a_cgroup_limits_memory_and_huge_pages():
    files = host_files(pool=2000, free=2000) | CONTAINER
    machine = linux_machine(files, frozenset(), "/tmp", None)
    assert (machine.memory, machine.free_memory, machine.scratch_in_memory) == (4 * GB, 3 * GB, True)
    with pytest.raises(Failure, match="its cgroup allows 0 MB"):
        design("huge-pages", shell=Bench1(files))


def test_a_processor_without_a_model_name_is_named_as_an_inspection_names_it():
    arm = "processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd0c\n" * 4
    machine = linux_machine(host_files() | {"/proc/cpuinfo": arm}, frozenset(), "/tmp", None)
    assert (machine.cpu_model, machine.cpus) == ("Arm Neoverse N1", 4)


def test_data_in_a_memory_file_system_counts_as_memory():
    buffers = design("buffers", data="fit-ram")
    with pytest.raises(Failure, match="of memory"):
        buffers.check_room(replace(buffers.machine, scratch_in_memory=True))


@given(st.data())
def test_damaged_host_files_give_a_machine_or_a_refusal(data):
    files = host_files() | CONTAINER
    path = data.draw(st.sampled_from(sorted(files)))
    cut = data.draw(st.integers(0, len(files[path])))
    files[path] = (
        files[path][:cut] + data.draw(st.text(max_size=20)) + files[path][cut + data.draw(st.integers(0, 9)) :]
    )
    try:
        machine = linux_machine(files, frozenset(), "/tmp", None)
    except Failure:
        assert path == "/proc/meminfo"
    else:
        assert machine.cpus >= 1
        assert machine.free_memory >= 0


OBSERVED = {
    "workload.observed_seconds": 600,
    "workload.transactions_per_second": 1000,
    "workload.write_share": 0.06,
    "workload.rows_per_transaction": 20,
    "workload.buffer_reads_per_second": 24 * MB,
    "workload.typical_active": 16,
    "server.connections.total": 300,
    "host.cpu.count": 32,
    "server.data_size": 300 * GB,
    "settings.shared_buffers": "20GB",
}


def test_an_observed_server_is_imitated_to_scale():
    forecast = forecast_of("20GB", "120GB", data="300GB")
    model = design("buffers", assessed(OBSERVED, forecast=forecast), sizes=parse_sizes("20GB, 80GB"))

    assert (model.workload.name, model.configurations) == ("observed", ("20GB (as 100MB)", "80GB (as 400MB)"))
    assert (model.clients, model.demand.idle, model.workload.weights) == (2, 298, (940_000, 60_000))
    assert model.lab_load.data_to_buffers == pytest.approx(15, rel=0.02)
    assert model.lab_load.reads_at_four_times == pytest.approx(model.real_load.reads_at_four_times, abs=0.05)
    with pytest.raises(Failure, match="observed under load"):
        design("buffers", assessed(), workload="observed")


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({}, ""),
        ({"workload": "tpc-b"}, "background writing"),
        ({"workload": "analytic"}, "longer than a turn"),
        ({"data": "fit-ram"}, "do not fit"),
    ],
)
def test_configurations_alternate_only_where_they_cannot_disturb_each_other(options, why):
    chosen = design("buffers", sizes=parse_sizes("1GB,128MB"), **options)
    assert (chosen.configurations, chosen.alternating, chosen.clusters) == (("1GB", "128MB"), not why, 1 if why else 2)
    assert why in chosen.method


@pytest.mark.parametrize("text", ["1GB", "1GB,1024MB", "1GB,4096", "1GB,64kB", "big,small"])
def test_sizes_that_cannot_be_compared_are_refused(text):
    with pytest.raises(Failure, match="such as 1GB,4GB"):
        parse_sizes(text)


def test_the_plan_includes_its_pooler():
    program("pgbouncer")
    plan = design("plan", assessed({"server.connections.total": 300}, pooler=Pooler("transaction", 20, 500, 30)))
    assert ([config.pool_size for config in plan.trials], plan.demand.connections) == ([None, 20], 300)


def test_what_the_labs_server_refuses_is_left_out_and_its_commands_stay_out_of_the_report():
    tools(14)
    facts = {"server.version": "14.1", "settings.wal_compression": "zstd", "settings.effective_io_concurrency": "5000"}
    plan = design("plan", assessed(facts, {"work_mem": "8MB", "huge_pages": "on"}))

    assert not plan.trials[0].settings.keys() & {"wal_compression", "effective_io_concurrency"}
    assert "does not accept wal_compression = zstd and effective_io_concurrency = 5000" in plan.limits[0]
    assert ("sysctl" in " ".join(plan.cautions), "`" in " ".join(plan.limits)) == (True, False)
