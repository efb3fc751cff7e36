"""Several servers: which form a cluster, what a failover would do, and their one plan."""

import re

import pytest
from msgspec.structs import replace

from pgcaliper.advise.cluster.node import Node
from pgcaliper.export.fleet_tables import differences_table, servers_table
from pgcaliper.export.markdown import render_markdown
from pgcaliper.export.runbook import fleet_files
from pgcaliper.export.runbook.cluster import cluster_plan, cluster_runbook
from pgcaliper.model.errors import Failure
from pgcaliper.model.findings import Severity
from pgcaliper.model.report import ReportOptions
from pgcaliper.model.snapshot import Identity
from pgcaliper.model.units import GB
from pgcaliper.store.assessments import save_assessment
from pgcaliper.workflows.assessing import new_assessment, with_current_advice, with_entries, with_pin
from pgcaliper.workflows.fleet import fleet_of
from tests.support.command import pdf_text, pgcaliper
from tests.support.forecasts import forecast_of

RIGHT = {
    "server.version": "17.2",
    "host.memory.total": 64 * GB,
    "host.cpu.count": 16,
    "server.data_size": 500 * GB,
    "workload.kind": "oltp",
    "settings.shared_buffers": "16GB",
    "settings.effective_cache_size": "44GB",
    "settings.max_connections": "200",
    "host.huge_pages.total": 8500,
    "server.huge_pages_in_use": True,
    "server.connections.total": 60,
    "server.connections.active": 20,
    "workload.cpu_busy": 0.5,
}
UNTUNED = {"settings.shared_buffers": "128MB", "host.huge_pages.total": 0, "server.huge_pages_in_use": False}
QUIET = {
    "server.standby": True,
    "server.connections.total": 2,
    "server.connections.active": 1,
    "workload.cpu_busy": 0.02,
}
PATRONI = {"server.platform": "patroni"}


def node(name, facts=None, system="a"):
    assessment = replace(
        new_assessment("Acme Bank", name=name), identity=Identity(f"{name}.acme.example", system=system)
    )
    return with_entries(assessment, RIGHT | {"server.standby": False} | (facts or {}))


def standby(name, facts=None, system="a"):
    return node(name, QUIET | (facts or {}), system)


def titles(fleet):
    return [stage.title for stage in cluster_plan(fleet, fleet.clusters[0]).stages]


def test_nodes_group_by_identifier_or_by_name_and_a_restored_copy_stays_apart():
    named = {"server.cluster": "Shop"}
    servers = [
        standby("b"),
        node("a"),
        node("copy"),
        node("x", system="z"),
        node("c", named, ""),
        standby("d", named, ""),
    ]
    fleet = fleet_of(servers)
    assert ([each.servers for each in fleet.clusters], fleet.loners) == ([(1, 0), (4, 5)], [2, 3])
    with pytest.raises(Failure, match="same node"):
        fleet_of([node("a"), standby("b"), standby("b")])


@pytest.mark.parametrize(
    ("facts", "severity", "says"),
    [
        ({}, Severity.OK, "It has the connections"),
        ({"host.cpu.count": 4}, Severity.CRITICAL, "kept 8 CPUs busy, of 4"),
        ({"host.memory.total": 17 * GB}, Severity.CRITICAL, "Memory would run out"),
        (UNTUNED, Severity.WARNING, "more cache misses"),
        ({"host.huge_pages.total": 0, "server.huge_pages_in_use": False}, Severity.WARNING, "runs on huge pages"),
        ({"host.cpu.count": 2, "server.reports_only": True}, Severity.NOT_APPLICABLE, "only serves reports"),
    ],
)
def test_a_standby_is_judged_by_the_primarys_load(facts, severity, says):
    (failover,) = fleet_of([node("a"), standby("b", facts)]).clusters[0].failovers
    assert failover.severity is severity
    assert says in " ".join(failover.reasons)


def test_the_primarys_forecast_says_what_a_smaller_standby_would_read():
    primary = with_current_advice(replace(node("a"), forecast=forecast_of("16GB", "20GB")))
    fleet = fleet_of([primary, standby("b", {"settings.shared_buffers": "4GB"})])
    assert "would read 4.0 times as much" in fleet.clusters[0].failovers[0].reasons[0]
    assert fleet.servers[1].advice.outlook.at(16 * GB).reads == pytest.approx(0.25)


def test_only_the_node_that_is_wrong_restarts_and_it_gets_the_primarys_size():
    fleet = fleet_of([node("a"), standby("b", UNTUNED), standby("c")])
    assert [title for title in titles(fleet) if "Restart" in title] == [
        "b: Restart with 16 GB of shared_buffers on huge pages"
    ]
    assert not any(change.pinned or change.proposed == "on" for change in fleet.servers[1].advice.plan.changes)
    book = cluster_runbook(fleet, fleet.clusters[0])
    assert all(step.text.startswith("On b: ") for step in book.stages[-1].apply)
    rows = differences_table(fleet, fleet.clusters[0]).rows
    assert {("shared_buffers", "16GB", "128MB on b"), ("Huge pages in use", "yes", "no on b")} <= set(rows)


@pytest.mark.parametrize(("limit", "order"), [(None, "ba"), ("300", "ba"), ("100", "ab")])
def test_standbys_restart_first_unless_the_limit_falls(limit, order):
    fleet = fleet_of([with_pin(node("a", UNTUNED), "max_connections", limit), standby("b", UNTUNED)])
    assert "".join(title[0] for title in titles(fleet) if "Restart" in title) == order


def test_a_name_given_to_one_node_covers_those_with_its_identifier():
    named = {"server.cluster": "Shop"}
    fleet = fleet_of([node("a", named), standby("b"), standby("c", named, "")])
    assert [each.servers for each in fleet.clusters] == [(0, 1, 2)]


def test_a_finding_that_only_the_primarys_load_would_bring_says_so_and_a_new_pooler_is_planned_once():
    crowd = {"settings.max_connections": "2000", "server.connections.total": 1900}
    primary, follower = fleet_of([node("a", crowd), standby("b", {"settings.max_connections": "2000"})]).servers
    supposed = [each.code for each in follower.findings if each.seen.startswith("With the primary's load")]
    assert "pooling" in supposed
    assert "shared-buffers" not in supposed
    assert (bool(primary.advice.plan.pooler), follower.advice.plan.pooler) == (True, None)


@pytest.mark.parametrize(("memory", "size"), [(63 * GB, "12GB"), (96 * GB, "24GB")])
def test_only_a_standby_with_the_primarys_memory_takes_its_size(memory, size):
    primary = with_pin(node("a", UNTUNED), "shared_buffers", "12GB")
    fleet = fleet_of([primary, standby("b", UNTUNED | {"host.memory.total": memory})])
    assert fleet.servers[1].advice.plan.settings["shared_buffers"] == size


def test_a_standby_inherits_the_primarys_load_but_not_its_hosts_troubles():
    troubled = node("a", {"workload.oom_kills": 3, "server.page_tables": 20 * GB, "server.connections.total": 150})
    facts = Node.of(1, standby("b", UNTUNED)).after_failover(Node.of(0, troubled)).facts
    assert facts.integer("server.connections.total") == 150
    assert not facts.known("workload.oom_kills")
    assert not facts.known("server.page_tables")


def test_under_patroni_the_smallest_node_decides_and_every_pool_is_there_before_the_one_restart():
    small = UNTUNED | PATRONI | {"host.memory.total": 32 * GB}
    primary = with_pin(with_pin(node("a", UNTUNED | PATRONI), "max_connections", "100"), "huge_pages", "on")
    fleet = fleet_of([primary, standby("b", small)])
    plans = [each.advice.plan for each in fleet.servers]

    assert plans[0].settings == plans[1].settings
    assert (plans[0].settings["shared_buffers"], plans[0].settings.get("huge_pages", "try")) == ("8GB", "try")
    assert titles(fleet)[-3:] == [
        "a: Reserve the huge pages",
        "b: Reserve the huge pages",
        "a and b: Restart with 8 GB of shared_buffers on huge pages",
    ]
    assert "switchover --" not in fleet_files(fleet)["RUNBOOK.md"]


def test_a_small_patroni_member_does_not_cut_the_primary_down_and_nothing_is_called_pinned():
    disks = PATRONI | {"host.storage.class": "ssd"}
    small = PATRONI | UNTUNED | {"host.memory.total": 8 * GB, "settings.shared_buffers": "2GB"}
    fleet = fleet_of([node("a", disks), standby("b", PATRONI), standby("c", small)])

    assert "shared_buffers" not in fleet.servers[0].advice.plan.settings
    assert "LEAVE_ALONE" in cluster_plan(fleet, fleet.clusters[0]).warnings[0]
    assert "pinned" not in render_markdown(fleet, ReportOptions())


@pytest.mark.parametrize(
    ("primary_limit", "facts", "pin", "limit"),
    [
        ("100", {}, None, "100"),
        ("100", {"server.connections.total": 150}, None, None),
        ("100", {"server.connections.total": None}, None, None),
        ("100", {"constraints.no_restart": True}, None, None),
        ("100", {"server.reports_only": True}, None, None),
        ("300", {"settings.max_connections": "500"}, None, None),
        ("300", {}, "250", "300"),
        (None, {}, "300", "300"),
    ],
)
def test_a_standbys_limit_is_never_under_the_primarys_and_falls_only_where_harmless(primary_limit, facts, pin, limit):
    nodes = with_pin(node("a"), "max_connections", primary_limit), with_pin(standby("b", facts), "max_connections", pin)
    assert fleet_of(nodes).servers[1].advice.plan.settings.get("max_connections") == limit


def test_patroni_seen_on_one_node_holds_for_all_and_unknown_ram_holds_a_rise_back_with_a_warning():
    blind = with_entries(standby("b", UNTUNED | PATRONI), {"host.memory.total": None})
    fleet = fleet_of([node("a", UNTUNED), blind])
    assert "shared_buffers" not in fleet.servers[0].advice.plan.settings
    assert "a: Alone it would get 16GB" in " ".join(cluster_plan(fleet, fleet.clusters[0]).warnings)
    assert "ALTER SYSTEM" not in fleet_files(fleet)["RUNBOOK.md"]


def test_under_patroni_a_pool_for_one_member_restarts_that_member_alone():
    without = PATRONI | {"host.huge_pages.total": 0, "server.huge_pages_in_use": False}
    files = fleet_files(fleet_of([node("a", PATRONI), standby("b", without)]))
    assert "restart_members named" in next(text for name, text in files.items() if name.endswith("/restart.sh"))


def test_a_pool_that_needs_its_node_stopped_is_reserved_then():
    tight = PATRONI | UNTUNED | {"settings.shared_buffers": "40GB"}
    fleet = fleet_of([with_pin(node("a", tight), "shared_buffers", "36GB"), standby("b", tight)])
    texts = [step.text for step in cluster_runbook(fleet, fleet.clusters[0]).stages[-1].apply]
    stop, start = (
        next(n for n, text in enumerate(texts) if words in text) for words in ("one member at a time", "Start it")
    )
    assert {text.partition(":")[0] for text in texts[stop + 1 : start]} == {"On a only", "On b only"}


def test_one_report_puts_the_worst_first_says_a_shared_finding_once_and_has_one_pseudonym_for_each_name():
    servers = [node("north", {"server.cluster": "Quokkashop"}, "n"), node("east", UNTUNED), standby("west", UNTUNED)]
    servers.append(node("south", {"host.memory.total": 16 * GB}, "s"))
    servers[0] = replace(servers[0], summary="Of Quokkashop, west.acme.example is the one to watch.")
    fleet = fleet_of(servers)
    assert servers_table(fleet).rows[0][:3] == ("south", "On its own", "Critical")

    text = render_markdown(fleet, ReportOptions())
    shared = next(each for each in fleet.servers[1].findings if each.code == "shared-buffers")
    assert text.count(f"### {shared.title}\n\n**{shared.severity.word}**\n\n**On** east and west") == 1
    assert "by hand" not in re.search(r"## Appendix .: Findings(.*?)\n## ", text, re.DOTALL)[1]

    hidden = render_markdown(fleet, ReportOptions(redact=True))
    assert "acme" not in hidden.lower()
    assert "quokka" not in hidden.lower()
    assert "host-3 is the one to watch" in hidden
    assert "Standby of server-2" in hidden


def test_a_finding_is_said_once_though_each_server_has_figures_of_its_own():
    small = [node(name, UNTUNED | {"host.memory.total": ram * GB}, name) for name, ram in (("a", 32), ("b", 64))]
    fleet = fleet_of([with_current_advice(replace(each, forecast=forecast_of("128MB", "1GB"))) for each in small])
    text = render_markdown(fleet, ReportOptions())
    assert text.count("almost nothing more to gain") == 1
    assert "Twice the memory, 64 GB" in text
    assert "Twice the memory, 128 GB" in text


def test_the_commands_take_several_files(tmp_path):
    paths = [tmp_path / f"{name}.pgcal" for name in "abc"]
    for path, server in zip(
        paths, (node("a", UNTUNED, ""), standby("b", UNTUNED, ""), standby("c", None, "")), strict=True
    ):
        save_assessment(server, path)

    pgcaliper("plan", *paths, "-o", tmp_path / "apart")
    assert sorted(each.name for each in (tmp_path / "apart").iterdir()) == ["1-a", "2-b", "3-c", "RUNBOOK.md"]
    pgcaliper("report", *paths, "--one-cluster", "--reports-only", paths[2], "-o", tmp_path / "r.pdf")
    text = pdf_text(tmp_path / "r.pdf")
    assert "a and its standbys" in text
    assert "It is not meant to take over" in text
    pgcaliper("report", *paths, "--baseline", paths[0], "-o", tmp_path / "r.pdf", status=2)


@pytest.mark.parametrize(("pins", "whose"), [({}, "cluster's"), ({"work_mem": "4MB"}, "pinned")])
def test_warnings_say_whose_values_break_the_budget(pins, whose):
    assessment = replace(node("a"), pins=pins)

    plan = Node.of(0, assessment).advice(assessment.created_at, {"shared_buffers": "900GB"}).plan

    assert any(each.startswith(f"The {whose} values exceed the memory budget") for each in plan.warnings)
