from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from pgcaliper.measure.compare import compare
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.facts import Facts, Override, measured, unknown
from pgcaliper.model.findings import Decision, Finding, Severity
from pgcaliper.model.probes import ProbeResult
from pgcaliper.model.units import GB
from pgcaliper.model.vocabulary import TERMS

MONDAY = datetime(2026, 3, 2, tzinfo=UTC)
SPECTRE = "host.vulnerabilities.spectre_v2"
RETPOLINES = "Mitigation: Retpolines; IBPB: conditional; IBRS_FW; PBRSB-eIBRS: Not affected"
UNPATCHED = {"host.pti": False, "host.cpu.pcid": True, "host.kernel": "5.15.0", SPECTRE: RETPOLINES}


def assessment(facts=None, probes=(), findings=None, day=0):
    return Assessment(
        created_at=MONDAY + timedelta(days=day),
        tool_version="1",
        facts=Facts(
            {key: unknown("") if value is None else measured(value, "") for key, value in (facts or {}).items()}
        ),
        probes=tuple(probes),
        own_findings=tuple(
            Finding(code=code, severity=Severity(word), title=code) for code, word in (findings or {}).items()
        ),
    )


def probe(runs, name="select-only", **changes):
    usual = {"title": name.title(), "summary": "", "where": "server", "indicative": False, "seconds": 10, "clients": 4}
    return ProbeResult(name=name, finished_at=MONDAY, runs=tuple(runs), **usual | changes)


def test_changes_are_listed_without_the_readings_that_always_drift():
    before = {"settings.shared_buffers": "128MB", "settings.work_mem": "4MB", "server.page_tables": 4 * GB}
    after = {"settings.shared_buffers": "8GB", "settings.work_mem": "4MB", "server.page_tables": GB}
    before |= {"server.uptime": 500, "host.memory.available": 20 * GB, "host.huge_pages.total": 4000}
    after |= {"server.uptime": 90_000, "host.memory.available": 19 * GB, "host.huge_pages.total": 4200}
    difference = compare(assessment(before), assessment(after))
    assert [(each.label, each.before, each.after) for each in difference.settings] == [
        ("shared_buffers", "128MB", "8GB")
    ]
    assert [(each.before, each.after) for each in difference.facts] == [("4 GB", "1 GB"), ("4,000", "4,200")]
    assert difference.label == "shared_buffers 8GB"


def test_losing_sight_of_a_fact_is_not_a_change():
    before = assessment({"host.access": "ssh", "host.pti": True})
    difference = compare(before, assessment({"host.access": "none", "host.pti": None}))
    assert [each.key for each in difference.facts] == ["host.access"]
    assert "different access" in difference.warnings[0]
    assert "PTI" not in difference.label


def test_findings_are_resolved_new_or_unchanged_and_unknown_is_not_resolved():
    before = {"fixed": "critical", "stays": "warning", "appears": "ok", "unseen": "warning", "fine": "ok"}
    after = {"fixed": "ok", "stays": "critical", "appears": "warning", "unseen": "unknown", "fine": "ok"}
    difference = compare(assessment(findings=before), assessment(findings=after))
    groups = difference.resolved, difference.new, difference.unchanged
    assert [[finding.code for finding in group] for group in groups] == [["fixed"], ["appears"], ["stays"]]
    assert difference.warnings == ("“unseen” was not checked the second time, so it is not known to be resolved.",)


def test_probes_become_ratios_in_which_more_is_always_faster():
    before = [probe([100, 101, 99]), probe([1, 1.01, 0.99], "storage", unit="ms"), probe([50, 60, 70], "connect")]
    after = [probe([80, 81, 79]), probe([0.5, 0.51, 0.49], "storage", unit="ms"), probe([55, 66, 60], "connect")]
    difference = compare(assessment(probes=before), assessment(probes=after))
    assert [(each.name, round(each.ratio, 1), each.verdict) for each in difference.comparisons] == [
        ("select-only", 0.8, "slower"),
        ("storage", 2, "faster"),
        ("connect", 1, "no-measurable-difference"),
    ]
    assert difference.warnings == ()


@pytest.mark.parametrize(
    ("later", "warning"),
    [
        (assessment({"host.cpu.count": 16}), "Logical CPUs: 8, then 16"),
        (assessment({"server.version": "17.2"}), "from version 16 to 17"),
        (assessment({"server.data_size": 200 * GB}), "amount of data"),
        (assessment({"workload.transactions_per_second": 5}), "much busier"),
        (assessment(day=-1), "was made first"),
        (assessment(probes=[replace(probe([100, 99]), name="other")]), "Only one of the two ran these probes"),
        (assessment(probes=[probe([100])]), "too few like runs"),
        (assessment(probes=[probe([100, 0])]), "too few like runs"),
        (assessment(probes=[probe([100, 99], clients=8)]), "number of clients differs"),
        (assessment(probes=[probe([100, 99], where="client")]), "from another machine"),
        (assessment(probes=[probe([100, 99], round_trip_ms=30)]), "round trip"),
        (assessment(probes=[probe([100, 99], indicative=True)]), "only indicative"),
    ],
)
def test_unlike_conditions_are_warned_of(later, warning):
    facts = {"host.cpu.count": 8, "server.version": "16.4", "server.data_size": 100 * GB}
    earlier = assessment(facts | {"workload.transactions_per_second": 900}, [probe([100, 99], round_trip_ms=0.1)])
    assert warning in " ".join(compare(earlier, later).warnings)
    assert compare(earlier, earlier).warnings == ()


@pytest.mark.parametrize(
    ("changes", "label", "source"),
    [
        ({"host.pti": True}, "PTI on, with PCID", "Vondra"),
        ({"host.pti": True, "host.cpu.pcid": False}, "PTI on, no PCID", "Vondra"),
        ({SPECTRE: "Mitigation: IBRS; IBPB: conditional"}, "legacy IBRS", "Nordeus"),
        (
            {SPECTRE: "Mitigation: Enhanced / Automatic IBRS; IBPB: always-on"},
            "enhanced IBRS, IBPB always on",
            "Nordeus",
        ),
        ({SPECTRE: "Vulnerable"}, "spectre_v2 changed", "No figure"),
        ({"host.kernel": "6.8.0"}, "kernel 6.8.0", "Data Egret"),
    ],
)
def test_a_kernel_change_is_labelled_and_given_its_published_range(changes, label, source):
    difference = compare(assessment(UNPATCHED), assessment(UNPATCHED | changes))
    assert difference.label == label
    assert source in difference.context[0]


def test_an_unchanged_kernel_gets_no_published_ranges():
    difference = compare(assessment(UNPATCHED), assessment(UNPATCHED))
    assert (difference.label, difference.context) == ("Same kernel and settings", ())


VALUES = st.none() | st.booleans() | st.integers(-10, 2**60) | st.floats(-1e9, 1e9) | st.text(max_size=8)
FACTS = st.dictionaries(st.sampled_from([*TERMS, SPECTRE, "settings.x", "from.a.newer.version"]), VALUES)
RUNS = st.lists(st.floats(), max_size=4)


@given(st.data(), FACTS, RUNS, RUNS)
def test_any_two_assessments_can_be_compared(data, before, earlier, later):
    after = {key: data.draw(VALUES) for key in before}
    difference = compare(assessment(before, [probe(earlier)]), assessment(after, [probe(later)]))
    assert all(each.before != each.after for each in difference.facts)
    assert all(0 < each.low <= each.ratio <= each.high < float("inf") for each in difference.comparisons)


def test_a_dismissed_finding_is_neither_open_nor_resolved():
    dismissed = {"noise": Decision("dismiss", "Known")}
    before, after = (assessment(findings={"noise": "warning", "stays": "warning"}) for _ in range(2))
    difference = compare(replace(before, decisions=dismissed), replace(after, decisions=dismissed))
    assert [finding.code for finding in (*difference.resolved, *difference.new, *difference.unchanged)] == ["stays"]


def test_a_roles_setting_is_a_change_where_both_were_inspected():
    before = assessment({"server.privileges": "pg_monitor"})
    after = replace(before, facts=replace(before.facts, overrides=(Override("web", "", "work_mem", "8MB"),)))
    (change,) = compare(before, after).settings
    assert (change.label, change.before, change.after) == ("work_mem for role “web”", "not set", "8MB")
    assert compare(assessment(), after).settings == ()
