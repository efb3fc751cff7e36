from datetime import date

import pytest

from pgcaliper.advise.checks import CHECKS
from pgcaliper.advise.checks.end_of_life import last_release
from pgcaliper.advise.mitigations import Cost, active_mitigations
from pgcaliper.model.facts import Facts, SettingDetail, measured
from pgcaliper.model.units import GB, MB
from tests.support.advice import advised, described, finding

NO_PCID = {"host.pti": True, "host.cpu.pcid": False}
IBRS = {"host.vulnerabilities.spectre_v2": "Mitigation: IBRS, IBPB: conditional, STIBP: disabled"}
STRICT = {"host.vm.overcommit_memory": 2, "host.vm.overcommit_ratio": 50}


@pytest.mark.parametrize(
    ("code", "seen", "server", "severity"),
    [
        ("pti-without-pcid", NO_PCID, {}, "warning"),
        ("pti-without-pcid", NO_PCID | {"host.pti": False}, {}, "ok"),
        ("pti-without-pcid", {"host.pti": True, "host.cpu.pcid": True, "host.cpu.invpcid": False}, {}, "info"),
        ("pti-without-pcid", {"host.cpu.pcid": False}, {}, "unknown"),
        ("pti-without-pcid", {"host.pti": True, "host.arch": "arm64"}, {}, "not-applicable"),
        ("mitigation-cost", IBRS, {"data": "2GB"}, "warning"),
        ("mitigation-cost", IBRS | {"probe.system_cpu_share": 0.03}, {"data": "2GB"}, "info"),
        ("mitigation-cost", IBRS | {"workload.io_wait_share": 0.8}, {}, "info"),
        ("mitigation-cost", {}, {}, "unknown"),
        ("mitigation-exposure", {"host.vulnerabilities.brand_new": "Vulnerable"}, {}, "info"),
        ("mitigation-exposure", IBRS, {}, "ok"),
        ("swapping", {"workload.swapped_per_second": 50 * MB}, {}, "critical"),
        ("swapping", {"workload.swapped_per_second": 0, "host.memory.swap_used": 2 * GB}, {}, "ok"),
        ("swapping", {"host.memory.swap_used": 2 * GB}, {}, "info"),
        ("overcommit", STRICT | {"host.memory.committed": 9 * GB}, {}, "critical"),
        ("overcommit", STRICT | {"host.vm.overcommit_ratio": 90}, {}, "unknown"),
        ("overcommit", STRICT | {"host.vm.overcommit_ratio": 90, "host.memory.committed": 6 * GB}, {}, "ok"),
        ("overcommit", {"host.vm.overcommit_memory": 0, "host.memory.committed": 90 * GB}, {}, "ok"),
        ("zone-reclaim", {"host.vm.zone_reclaim_mode": 1, "host.numa_nodes": 2}, {}, "warning"),
        ("zone-reclaim", {"host.vm.zone_reclaim_mode": 1, "host.numa_nodes": 1}, {}, "not-applicable"),
        ("transparent-huge-pages", {"host.thp.enabled": "always", "host.thp.defrag": "always"}, {}, "warning"),
        ("transparent-huge-pages", {"host.thp.enabled": "always", "host.thp.defrag": "madvise"}, {}, "ok"),
        ("dev-shm", {"host.memory.dev_shm": 64 * MB}, {}, "warning"),
        ("dev-shm", {"host.memory.dev_shm": 8 * GB}, {}, "ok"),
        ("end-of-life", {}, {"version": "12.22"}, "warning"),
        ("end-of-life", {}, {"version": "14.1"}, "info"),
        ("end-of-life", {}, {"version": "21.1"}, "info"),
        ("end-of-life", {}, {"version": "18.1"}, "ok"),
    ],
)
def test_severity(code, seen, server, severity):
    assert finding(advised(described(seen, **server)), code).severity == severity


@pytest.mark.parametrize(
    ("file", "line", "costs"),
    [
        ("spectre_v2", "Mitigation: Enhanced / Automatic IBRS; IBPB: conditional", [Cost.LOW]),
        ("spectre_v2", "Mitigation: Retpolines, IBPB: always-on, IBRS_FW", [Cost.HIGH, Cost.LOW]),
        ("spectre_v2", "Mitigation: IBRS (kernel)", [Cost.HIGH]),
        ("spectre_v2", "Vulnerable; IBPB: disabled; BHI: Retpoline", []),
        ("spec_rstack_overflow", "Vulnerable: Safe RET, no microcode", [Cost.MEDIUM]),
        ("spec_rstack_overflow", "Vulnerable: Microcode, no safe RET", []),
        ("spec_rstack_overflow", "Mitigation: IBPB on VMEXIT only", []),
        ("retbleed", "Mitigation: IBPB", [Cost.HIGH]),
        ("mds", "Vulnerable: Clear CPU buffers attempted, no microcode", [Cost.MEDIUM]),
        ("spec_store_bypass", "Mitigation: Speculative Store Bypass disabled via prctl", []),
    ],
)
def test_what_is_paid_for_is_not_what_protects(file, line, costs):
    assert [each.cost for each in active_mitigations(described({f"host.vulnerabilities.{file}": line}))] == costs


def test_a_shared_mechanism_is_counted_once():
    assert len(active_mitigations(described(IBRS | {"host.vulnerabilities.retbleed": "Mitigation: IBRS"}))) == 1


@pytest.mark.parametrize(
    ("seen", "words"),
    [
        ({"host.hypervisor": "VMware"}, "EVC"),
        ({"host.hypervisor": "KVM (OpenStack)"}, "host-passthrough"),
        ({"host.boot_parameters": "quiet nopcid"}, "Remove nopcid"),
    ],
)
def test_the_way_to_get_pcid_back_fits_the_host(seen, words):
    assert words in finding(advised(described(NO_PCID | seen)), "pti-without-pcid").action


@pytest.mark.parametrize(
    ("host", "mentioned"),
    [
        ({"host.virtual": False}, True),
        ({"host.virtual": True}, False),
        ({"host.virtual": False, "host.container": True}, False),
    ],
)
def test_turning_a_protection_off_is_mentioned_only_for_a_dedicated_physical_machine(host, mentioned):
    advice = advised(described(IBRS | host, dedicated=True, data="2GB"))
    assert ("turning a protection off" in finding(advice, "mitigation-cost").action) == mentioned
    assert advice.plan.changes == ()


@pytest.mark.parametrize(
    ("seen", "server", "settings"),
    [
        ({}, {"storage": "ssd"}, {"random_page_cost": "1.1", "effective_io_concurrency": "200"}),
        ({}, {"storage": "ssd", "system": "windows"}, {"random_page_cost": "1.1"}),
        ({}, {"storage": "hdd"}, {}),
        ({}, {"storage": "hdd", "random_page_cost": 1.1}, {"random_page_cost": "4"}),
        ({}, {"storage": "network"}, {}),
        ({"probe.random_read_time": 0.7}, {"storage": "network", "version": 18}, {"random_page_cost": "1.1"}),
        ({"host.storage.tablespace_class": "hdd"}, {"storage": "ssd"}, {}),
        ({"workload.wal_per_second": 10 * MB, "host.storage.free": 500 * GB}, {}, {"max_wal_size": "8GB"}),
        ({"workload.wal_per_second": 10 * MB, "host.storage.free": 10 * GB}, {}, {"max_wal_size": "2GB"}),
        ({"workload.wal_per_second": MB}, {}, {}),
    ],
)
def test_storage_and_wal_settings_change_only_on_evidence(seen, server, settings):
    assert advised(described(seen, **server)).plan.settings == settings


def test_work_mem_is_not_raised_past_what_dev_shm_holds():
    assert advised(described(kind="olap")).plan.settings["work_mem"] == "32MB"
    assert "work_mem" not in advised(described({"host.memory.dev_shm": 64 * MB}, kind="olap")).plan.settings


def test_values_stay_within_the_servers_own_limits_and_role_settings_are_left():
    details = {
        "effective_io_concurrency": SettingDetail("user", "default", minimum=0, maximum=32),
        "random_page_cost": SettingDetail("user", "database"),
    }
    assert advised(Facts(described(storage="ssd").by_key, details)).plan.settings == {"effective_io_concurrency": "32"}


def test_a_waiting_setting_is_named_and_the_restart_warns_of_it():
    details = {"wal_level": SettingDetail("postmaster", "default", pending_restart=True)}
    advice = advised(Facts(described(shared_buffers="128MB").by_key, details))
    assert "wal_level" in finding(advice, "pending-restart").seen
    assert "still waiting" in advice.plan.warnings[0]


def test_linux_checks_do_not_apply_elsewhere():
    advice = advised(described(system="bsd", ram="128GB"))
    assert {finding(advice, check.code).severity for check in CHECKS if check.scope != "any"} == {"not-applicable"}
    assert advice.plan.settings["shared_buffers"] == "32GB"


def test_a_host_alone_gets_every_finding_and_passes_nothing_unseen():
    advice = advised(Facts({key: measured(value, "a test") for key, value in NO_PCID.items()}))
    assert len(advice.findings) == len(CHECKS)
    assert finding(advice, "pti-without-pcid").severity == "warning"
    assert "ok" not in {each.severity for each in advice.findings}


@pytest.mark.parametrize(
    ("version", "day"), [(10, date(2022, 11, 10)), (12, date(2024, 11, 14)), (17, date(2029, 11, 8))]
)
def test_last_releases(version, day):
    assert last_release(version) == day
