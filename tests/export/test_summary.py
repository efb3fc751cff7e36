from msgspec.structs import replace

from pgcaliper.export.summary import outside_plan, summarise
from pgcaliper.model.facts import measured
from pgcaliper.model.findings import Decision, Finding, Severity
from pgcaliper.workflows.assessing import with_decision, with_entries
from tests.support.assessments import CROWDED, HEALTHY, described, empty


def with_only(*severities):
    assessment = described(HEALTHY)
    findings = tuple(Finding(code=str(n), severity=each, title="Title") for n, each in enumerate(severities))
    return replace(assessment, advice=replace(assessment.advice, findings=findings))


def test_leads_with_the_worst_and_names_the_downtime():
    summary = summarise(described(CROWDED))
    assert summary.severity is Severity.CRITICAL
    assert "Page tables hold 9 GB" in summary.verdict
    assert "restart of PostgreSQL" in summary.downtime
    assert "described, not inspected" in summary.unchecked[0]


def test_one_change_is_not_given_as_two_actions():
    summary = summarise(described(f"{CROWDED}constraints = {{ no_pooler = true, no_huge_pages = true }}"))
    assert sum("shared_buffers" in each.action for each in summary.pressing[:3]) == 1


def test_follows_the_consultant():
    assessment = with_decision(described(CROWDED), "page-tables", Decision("dismiss", "Measured wrongly"))
    assert "page-tables" not in [finding.code for finding in summarise(assessment).pressing]
    own = Finding(code="own-1", severity=Severity.CRITICAL, title="No backups", action="Take one.")
    summary = summarise(replace(with_only(Severity.OK), own_findings=(own,)))
    assert (summary.severity, summary.pressing) == (Severity.CRITICAL, (own,))
    assert "no change is planned" not in summary.downtime


def test_what_is_unknown_never_reads_as_good_health():
    ok, unknown = Severity.OK, Severity.UNKNOWN
    assert summarise(with_only(ok, ok)).headline == "This server is in good health"
    assert summarise(with_only(ok, ok, unknown)).headline == "Nothing is wrong in what could be checked"
    assert summarise(with_only(ok, unknown, unknown)).severity is unknown
    assert summarise(described('server.version = "18.1"')).severity is not ok
    assert summarise(empty()).severity is unknown


def test_page_tables_mended_by_huge_pages_are_one_action_and_inside_the_plan():
    assessment = described(CROWDED)
    assert outside_plan(assessment) == []
    assert [finding.code for finding in summarise(assessment).pressing][:2] == ["page-tables", "pooling"]


def test_a_safeguard_that_is_off_is_not_passed_over():
    unsafe = with_entries(described(HEALTHY), {"settings.fsync": "off"})
    assert "fsync is off" in summarise(unsafe).verdict
    assert "fsync" not in summarise(with_entries(unsafe, {"server.platform": "neon"})).verdict


def test_a_short_watch_counts_among_what_was_not_checked():
    watched = described(HEALTHY)
    watched = replace(watched, facts=watched.facts.overlaid({"workload.observed_seconds": measured(35, "a test")}))
    assert "observed for 35 seconds" in summarise(watched).unchecked[-1]
