"""What every brief promises: four pages, the answers first, nothing for the operator, and nothing lost."""

import re
import subprocess
from random import Random

import pytest
from msgspec.structs import replace

from pgcaliper.export.attachments import attachments, written_plans
from pgcaliper.export.brief import MOST_CUTS
from pgcaliper.export.brief.plan import plan as plan_page
from pgcaliper.export.compose import Draft
from pgcaliper.export.document import Charts, Column, Paragraph, Table
from pgcaliper.export.markdown import render_markdown
from pgcaliper.export.pdf import BRIEF_PAGES, render_pdf
from pgcaliper.export.repeats import Printed
from pgcaliper.export.runbook import plan_files
from pgcaliper.export.sections.before_after import what_was_delivered
from pgcaliper.model.findings import Finding, Severity
from pgcaliper.model.pooler import ConnectionGroup, ExistingPooler, Pool, PoolName
from pgcaliper.model.report import ReportOptions
from pgcaliper.workflows.assessing import with_entries
from pgcaliper.workflows.fleet import fleet_of
from pgcaliper.workflows.follow_up import with_baseline
from tests.advise.record import SERVERS
from tests.advise.test_cluster import PATRONI, UNTUNED, node, standby
from tests.advise.test_properties import EXAMPLES, random_server
from tests.support.advice import advised
from tests.support.assessments import CROWDED, HEALTHY, IDENTITY, complete, described, empty
from tests.support.needs import program
from tests.support.pdfs import pages_of, reader_of, text_of
from tests.support.recorded import recorded_assessment
from tests.support.tickets import RAM, pasted

BRIEF, FULL = ReportOptions(brief=True), ReportOptions()
FOR_THE_OPERATOR = re.compile(
    r"\b([Oo]bserve|[Aa]ssess|Enter|Type|Inspect)\b|\b(enter|type) (it|its|the|that|them)\b|Try SSH|The lab can"
    r"|pgcaliper (plan|gives|never)|--(observe|pooler|between|describe)|[Rr]un the (\w+ )?probe|collector script"
)


def assessed(facts):
    return replace(empty(), facts=facts, advice=advised(facts))


def generated(count):
    return [assessed(random_server(Random(seed))) for seed in range(count)]


def untuned_cluster(standbys, facts=UNTUNED):
    return fleet_of([node("primary", facts), *(standby(f"standby-{n}", facts) for n in range(standbys))])


@pytest.fixture(scope="module")
def recorded():
    return {name: recorded_assessment(name) for name in ("demo-before", "demo-after", "writes")}


def overfull():
    own = tuple(
        Finding(code=f"own-{n}", severity=Severity.CRITICAL, title=f"Own finding {n} " * 9, action="Do this now. " * 90)
        for n in range(30)
    )
    summary = "\n\n".join(f"Paragraph {n} of the summary. " + "It goes on. " * 20 for n in range(40))
    return replace(complete(), own_findings=own, summary=summary, notes="A note. " * 900)


def brief_pages(subject, paper="a4"):
    return readable_pages(render_pdf(subject, replace(BRIEF, paper=paper)).pdf)


def readable_pages(pdf):
    """Without the cover. The text must still be of a size that can be read."""
    boxes = subprocess.run([program("pdftotext"), "-bbox", "-", "-"], input=pdf, capture_output=True, check=True)
    for page in boxes.stdout.decode().split("<page ")[2:]:
        heights = sorted(
            float(end) - float(top) for top, end in re.findall(r'yMin="(.*?)" xMax=".*?" yMax="(.*?)"', page)
        )
        assert heights[len(heights) // 2] >= 7.5
    pages = [" ".join(page.split()) for page in pages_of(pdf)[1:]]
    assert 1 <= len(pages) <= BRIEF_PAGES
    assert all(answer in pages[0] for answer in ("shared_buffers", "Huge pages", "Pooling", "Downtime"))
    return pages


def test_any_generated_server_fits_four_pages():
    for number, assessment in enumerate(generated(max(EXAMPLES // 25, 2))):
        brief_pages(assessment, ("a4", "letter")[number % 2])


def test_a_recorded_server_leads_with_its_verdict_and_the_gain_in_time(recorded):
    first, *_ = brief_pages(recorded["demo-before"], "letter")
    assert first.index("No bottleneck") < first.index("less database time") < first.index("Hit ratio 8")
    assert "cache misses fall" not in first
    brief_pages(recorded["writes"])


def test_a_follow_up_leads_with_what_was_delivered(recorded):
    follow_up = with_baseline(recorded["demo-after"], recorded["demo-before"])
    opening = next(what_was_delivered(follow_up.since_baseline))
    assert Draft(follow_up, BRIEF).document().brief[0].blocks[0] == opening
    first, *_ = brief_pages(follow_up, "letter")
    assert "Average latency" in first.partition("The server today")[0]
    assert "shared_buffers from 32MB to 144MB" in first
    unchanged = render_markdown(with_baseline(recorded["demo-before"], recorded["demo-before"]), BRIEF)
    assert "No server-wide setting was changed. The plan was not applied." in unchanged


def test_a_long_summary_is_cut_with_a_warning_and_continues_in_the_full_report():
    assessment = overfull()
    brief = render_pdf(assessment, replace(BRIEF, paper="letter"))
    assert "Paragraph 39" not in " ".join(readable_pages(brief.pdf))
    assert "too long for the brief" in brief.warnings[0]
    full = text_of(render_pdf(assessment, FULL).pdf)
    assert [full.count(f"Paragraph {n} of") for n in (0, 39)] == [1, 1]
    assert "Own finding 29" in full


def test_a_brief_that_no_cut_can_save_is_set_smaller():
    assessment = complete()
    findings = tuple(replace(each, title="A title that goes on. " * 150) for each in assessment.advice.findings)
    plan = replace(assessment.advice.plan, warnings=("A warning that goes on. " * 200,) * 4)
    advice = replace(assessment.advice, findings=findings, plan=plan)
    pages = pages_of(render_pdf(replace(assessment, advice=advice), BRIEF).pdf)
    assert len(pages) <= 1 + BRIEF_PAGES
    assert "Pooling" in pages[1]


def test_many_servers_fit_four_pages():
    others = [replace(each, name=f"other-{number}") for number, each in enumerate(generated(12))]
    brief_pages(fleet_of([*untuned_cluster(4).servers, *others]), "letter")


def test_nodes_with_the_same_changes_have_them_printed_once():
    text = render_markdown(untuned_cluster(1), BRIEF)
    assert text.count("ALTER SYSTEM SET shared_buffers = '16GB';") == 1
    assert "The same changes as under “Stage 3 on standby-0”." in text
    assert "| PCID |" not in text
    assert "Raise shared_buffers from 128 MB to 16 GB" in text.partition("Action plan")[0]


def test_a_brief_on_several_servers_names_their_applications_and_pools(recorded):
    shop = recorded["demo-before"]
    pooler = ExistingPooler(source="console", pools=(Pool(name=PoolName("orders", "clerk"), mode="session", size=7),))
    shop = replace(shop, facts=replace(shop.facts, pooler=pooler))
    text = render_markdown(fleet_of([shop, node("other")]), BRIEF)
    assert f"| {shop.server_name} | storefront | postgres | 180 |" in text
    assert f"| {shop.server_name} | orders / clerk | session | 7 |" in text


def test_no_report_addresses_the_operator(recorded):
    blind = [described('server.version = "17.2"'), described('host.memory.total = "8GB"'), empty()]
    queued = with_entries(described(HEALTHY), {"pooler.clients_waiting": 12})
    servers = [*generated(EXAMPLES // 4), *map(assessed, SERVERS.values()), *recorded.values(), *blind, queued]
    hints = [each.for_operator for server in servers for each in server.findings]
    assert sum(bool(FOR_THE_OPERATOR.search(hint)) for hint in hints) > len(servers)
    unseen = fleet_of([node("a", {"host.cpu.count": None}), standby("b", {"host.cpu.count": None})])
    for subject in *servers, untuned_cluster(1), unseen, fleet_of([recorded["writes"], queued, *blind[:2]]):
        lines = render_markdown(subject, FULL).splitlines()
        assert [line for line in lines if FOR_THE_OPERATOR.search(line)] == []


def test_checks_that_could_not_be_made_take_one_line():
    assessment = described('server.version = "17.2"')
    unknown = sum(each.severity is Severity.UNKNOWN for each in assessment.findings)
    (line,) = (line for line in render_markdown(assessment, BRIEF).splitlines() if "could not be made" in line)
    assert f"{unknown} checks on " in line


@pytest.mark.parametrize("cuts", [0, 2, MOST_CUTS])
def test_however_short_the_brief_the_full_report_has_every_action_change_and_chart_once(recorded, cuts):
    for assessment in recorded["demo-before"], complete():
        draft = Draft(assessment, FULL)
        for chapter in list(range(4)) * cuts:
            draft.shorten(chapter)
        report = draft.document()
        blocks = [block for chapter in (*report.brief, *report.appendices) for block in chapter.blocks]
        charts = [chart for block in blocks if isinstance(block, Charts) for chart in block.charts]
        rows = [(block.columns, row) for block in blocks if isinstance(block, Table) for row in block.rows]
        assert len(charts) == len(set(charts))
        assert len(rows) == len(set(rows))
        for finding in assessment.findings:
            if finding.severity.needs_action and not assessment.dismissed(finding):
                assert repr(blocks).count(repr(finding.action)[1:-1]) == 1
                assert finding.chart in (None, *charts)
        for change in assessment.advice.plan.changes:
            assert sum(row[:2] == (change.label, change.current) and len(row) > 3 for _, row in rows) == 1


def test_a_table_of_equal_rows_becomes_a_sentence():
    table = Table(tuple(Column(title, 1) for title in ("RAM", "Size", "Time")), (("8", "2", "9"), ("16", "2", "9")))
    assert Printed(()).left_of([table]) == [Paragraph("8 and 16 are alike. Size: 2; Time: 9.")]


def test_long_scripts_are_attached_and_named_and_short_sql_is_printed():
    assessment = described(CROWDED)
    pdf = render_pdf(assessment, FULL).pdf
    attached, text = reader_of(pdf).attachments, text_of(pdf)
    files = plan_files(assessment.facts, assessment.advice.plan, assessment.identity)
    ini = next(path for path in files if path.endswith("/pgbouncer.ini"))
    assert attached[ini.replace("/", "-")] == [files[ini].encode()]
    assert "auth_type" not in text
    assert "ALTER SYSTEM SET huge_pages = 'on';" in text
    named = set(re.findall(r"Attached to this PDF: ([\w.-]+)", text))
    assert {"RUNBOOK.md", ini.replace("/", "-")} <= named <= set(attached)


def test_the_attachments_of_several_plans_find_each_other():
    fleet = fleet_of([*untuned_cluster(1, UNTUNED | PATRONI).servers, described(CROWDED)])
    files = attachments(fleet)
    used = {name for text in files.values() for name in re.findall(r"}/([\w.-]*patroni\.sh)|\(in `(.*?)`\)", text)}
    steps = (step for each in written_plans(fleet) for stage in each.runbook.stages for step in stage.apply)
    assert ("1-primary-patroni.sh", "") in used
    assert {"".join(each) for each in used} | {step.file for step in steps if step.file} <= set(files)


def test_a_stage_names_its_own_attached_scripts_and_never_those_of_another_stage():
    fleet = untuned_cluster(1)
    files, (written,) = attachments(fleet), written_plans(fleet)
    last = written.runbook.stages[-1]
    printed = " ".join(f"{step.text} {step.code}" for step in (*last.apply, *last.verify, *last.roll_back))
    in_runbook = files["RUNBOOK.md"].rpartition("## Stage ")[2]
    for text in printed, in_runbook, files["4-primary-huge-pages-restart.sh"]:
        named = set(re.findall(r"[\w-]+\.(?:sh|sql)\b", text))
        assert named
        assert {name for name in named if name not in files or not name.startswith("4-primary-")} == set()


def test_attachments_are_redacted_with_the_report():
    def attached(subject, **options):
        files = reader_of(render_pdf(subject, ReportOptions(brief=True, **options)).pdf).attachments
        return " ".join(f"{name} {contents[0].decode()}" for name, contents in files.items()).lower()

    remote = with_entries(replace(described(CROWDED), identity=IDENTITY), {"server.platform": "rds"})
    assert "quillfeather" in attached(remote)
    assert not re.search("quillfeather|ledger|osprey", attached(remote, redact=True))
    cluster = fleet_of([node("heron", UNTUNED), standby("osprey", UNTUNED)])
    assert "osprey" in attached(cluster)
    assert not re.search("acme|osprey|heron", attached(cluster, redact=True))


def test_no_name_is_broken_in_a_table_cell():
    assessment = described(CROWDED)
    names = {"application": "order-history-exporter-eu-west", "role": "reporting_readonly_analytics"}
    group = ConnectionGroup(**names, database="warehouse_production", address="2001:db8:85a3::8a2e:370", connections=9)
    pdf = render_pdf(replace(assessment, facts=replace(assessment.facts, connection_groups=(group,))), BRIEF).pdf
    assert {*names.values(), group.database, group.address} <= set(text_of(pdf).split())


def test_the_brief_names_a_change_that_its_commands_leave_out():
    run = "docker run -m 8g postgres:16 -c shared_buffers=8GB"
    texts = [getattr(block, "text", "") for block in plan_page(pasted(f"{RAM}{run}\neffective_cache_size = 30GB\n"), 0)]
    assert any("These commands do not change shared_buffers" in text for text in texts)
