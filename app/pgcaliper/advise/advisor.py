"""From facts to findings and one plan."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from types import MappingProxyType

from pgcaliper.advise import lab
from pgcaliper.advise.capacity.limits import headroom_of
from pgcaliper.advise.capacity.setup import Setup
from pgcaliper.advise.checks import CHECKS
from pgcaliper.advise.diagnosis import diagnose
from pgcaliper.advise.outlook import outlook_for
from pgcaliper.advise.pinned_findings import with_unpinned_advice
from pgcaliper.advise.pins import effective_pins
from pgcaliper.advise.planner import make_plan
from pgcaliper.advise.ranking import ranked
from pgcaliper.advise.server import Server
from pgcaliper.advise.sizing.memory import choose_sizes
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import with_lab_result
from pgcaliper.model.experiments import Experiment
from pgcaliper.model.facts import Facts
from pgcaliper.model.findings import Decision, Finding
from pgcaliper.model.forecast import Forecast
from pgcaliper.model.plan import Advice, Budgets, PageTableModel, Plan

RULES_VERSION = "3"
"""Raised whenever the same facts would get other advice than the last release gave them."""


def advise(
    facts: Facts,
    *,
    pins: Mapping[str, str] = MappingProxyType({}),
    decisions: Mapping[str, Decision] = MappingProxyType({}),
    experiments: Sequence[Experiment] = (),
    forecast: Forecast | None = None,
    now: datetime,
) -> Advice:
    """Settles the sizes, then asks every check for its changes and its finding. It reads nothing but its input."""
    server = Server(facts, now.date(), experiments=experiments, forecast=forecast, observed_memory=facts.usable_memory)
    return advise_server(*with_decisions(server, pins, decisions), now)


def with_decisions(
    server: Server, pins: Mapping[str, str], decisions: Mapping[str, Decision]
) -> tuple[Server, list[str]]:
    """The server with the consultant's pins and dismissals, and a warning for each pin that it cannot take."""
    usable_pins, warnings = effective_pins(server.facts, pins, decisions)
    dismissed = frozenset(code for code, decision in decisions.items() if decision.kind == "dismiss")
    return replace(server, pins=usable_pins, dismissed=dismissed), warnings


def advise_server(server: Server, warnings: list[str], now: datetime) -> Advice:
    """The one path by which a single server and each node of a cluster are sized."""
    dismissed = server.dismissed
    sizing = choose_sizes(server)
    diagnosis = diagnose(sizing)
    plan = make_plan(sizing, diagnosis, warnings)

    # A dismissed finding still says what was advised, so that the report can show what was turned down.
    undecided = choose_sizes(replace(server, dismissed=frozenset())) if dismissed else sizing
    findings = [check.finding(undecided if check.code in dismissed else sizing) for check in CHECKS]
    findings = with_unpinned_advice(findings, sizing)
    findings = [_with_plan_experiment(server, plan, finding) for finding in findings]
    return Advice(
        given_at=now,
        rules_version=RULES_VERSION,
        findings=ranked(findings, sizing, diagnosis),
        plan=plan,
        budgets=_budgets(sizing),
        page_tables=_page_table_model(sizing),
        outlook=outlook_for(sizing),
        diagnosis=diagnosis,
        capacity=headroom_of(Setup(server, sizing)) if server.facts.profile else None,
        planned_capacity=headroom_of(Setup(server, sizing, plan)) if server.facts.profile else None,
    )


def _with_plan_experiment(server: Server, plan: Plan, finding: Finding) -> Finding:
    if finding.lab_verdict is not None or not server.experiments:
        return finding
    names = {change.name for change in plan.changes if change.finding == finding.code}
    return with_lab_result(finding, lab.on_plan(server, plan.settings, names))


def _budgets(sizing: Sizing) -> Budgets | None:
    if not sizing.has_budget:
        return None
    worst_case = sizing.ledger.worst_case
    return Budgets(sizing.budget_now, sizing.budget_planned, worst_case(sizing.now), worst_case(sizing.planned))


def _page_table_model(sizing: Sizing) -> PageTableModel | None:
    server, ledger = sizing.server, sizing.ledger
    if not server.has_server or not server.linux or server.unresolved("shared_buffers"):
        return None
    return PageTableModel(
        connections=server.open_connections,
        max_connections=server.connection_limit,
        measured=ledger.measured_page_tables,
        per_backend_now=ledger.ceiling_per_backend(sizing.now),
        per_backend_planned=ledger.ceiling_per_backend(replace(sizing.planned, huge_pages=False)),
        per_backend_huge_pages=ledger.ceiling_per_backend(replace(sizing.planned, huge_pages=True)),
        warning_level=ledger.warning_level or None,
    )
