"""All the servers in the window, and the clusters that they form."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from PySide6.QtWidgets import QFrame

from pgcaliper.export import fleet_tables
from pgcaliper.export.document import Column, Table
from pgcaliper.export.prose import capitalised
from pgcaliper.export.runbook.cluster import cluster_plan
from pgcaliper.gui.advice_edits import change_advice
from pgcaliper.gui.connecting import add_neighbour
from pgcaliper.gui.runbook_export import export_runbook_of
from pgcaliper.gui.screens.screen import Action, Screen
from pgcaliper.gui.widgets import dialogs
from pgcaliper.gui.widgets.controls import button, check_box, line_edit
from pgcaliper.gui.widgets.layout import STRETCH, Item, Scroller, card, column, divided, row
from pgcaliper.gui.widgets.notices import banner, empty_state
from pgcaliper.gui.widgets.printed_table import printed_table, table_card
from pgcaliper.gui.widgets.text import SEVERITY_LOOKS, ElidedLabel, icon, label, paragraph
from pgcaliper.gui.workspace import Workspace
from pgcaliper.model.facts import Value
from pgcaliper.model.findings import Severity
from pgcaliper.model.fleet import Cluster, Fleet
from pgcaliper.model.task import Task
from pgcaliper.workflows.assessing import with_entries
from pgcaliper.workflows.files import write_report
from pgcaliper.workflows.fleet import fleet_of, neighbours

_TO_JUDGE_A_FAILOVER = "Observe the primary at a busy time, and read the standby's host or enter its figures."


class ServersScreen(Screen):
    title = "Servers"
    purpose = "All open servers, most urgent first, with one plan for each cluster."

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._body = Scroller()
        self._redact = check_box("Redact names and addresses in the report")
        self._advising: Task | None = None
        self.setLayout(column((self._body, 1), self._redact))
        workspace.servers.changed.connect(self.invalidate)

    def _held(self) -> list[Workspace]:
        """Without an earlier assessment that is open beside its follow-up."""
        everyone = self.workspace.servers.all
        earlier = {each.before for each in everyone if each.session.assessment}
        return [each for each in everyone if each.session.assessment and each not in earlier]

    def footer_actions(self) -> list[Action]:
        if len(self._held()) < 2:
            return [Action("Add another server", self.workspace.servers.add)]
        return [
            Action("Observe all", self._observe_all, bool(self._ready_to_observe())),
            Action("Export the change plan…", self._export_runbook),
            Action(
                "Save the report…",
                partial(dialogs.choose_destination, self, "Save", Path("servers.pdf"), self._write_report),
            ),
        ]

    def refresh(self) -> None:
        held = self._held()
        servers = [each.session.assessment for each in held if each.session.assessment]
        self._redact.setVisible(len(held) > 1)
        self.actions_changed.emit()
        if not held:
            self._body.fill(
                empty_state("tree-structure", "No server yet", "Connect to one, or open several assessments at once.")
            )
            return

        def advise(task: Task) -> Fleet:
            task.check()
            return fleet_of(servers)

        if self._advising:
            self._advising.cancel()
        self._advising = self.session.errands.start("", advise, partial(self._show, held))

    def _show(self, held: list[Workspace], fleet: Fleet) -> None:
        rows = [_server_row(fleet, place, held[place]) for place in fleet_tables.worst_first(fleet)]
        parts: list[Item] = [card(*divided(rows), gap="tight")]
        for workspace, server in zip(held, fleet.servers, strict=True):
            for each in neighbours(server, fleet.servers):
                actions = {f"Add the {each.role}…": partial(add_neighbour, workspace, each)}
                parts.append(banner(Severity.INFO, f"The {each.role} at {each.host} has not been added.", "", actions))
        for cluster in fleet.clusters:
            parts += _cluster_cards(fleet, cluster)
        if len(held) == 1:
            parts.append(paragraph("Add its standbys to check them for failover, or add any other server.", "muted"))
        self._body.fill(column(*parts, STRETCH))

    def _ready_to_observe(self) -> list[Workspace]:
        return [each for each in self._held() if each.session.live_server and not each.session.worker.busy]

    def _observe_all(self) -> None:
        for workspace in self._ready_to_observe():
            workspace.observation_wanted.emit()
        self.workspace.notify(
            Severity.OK, "Every connected server is being observed.", "Its tab shows the charts, and can stop it."
        )

    def _export_runbook(self) -> None:
        servers = [each.session.current() for each in self._held()]
        name = f"servers-{max(each.created_at for each in servers).astimezone():%Y-%m-%d}-runbook"
        export_runbook_of(self.workspace, partial(fleet_of, servers), name)

    def _write_report(self, path: Path) -> None:
        servers = [each.session.current() for each in self._held()]
        options = replace(self.session.preferences.report, redact=self._redact.isChecked())
        self.session.errands.start(
            f"Writing {path.name}",
            lambda _task: write_report(fleet_of(servers), path, options),
            lambda notes: self.workspace.notify(Severity.OK, f"Wrote {path}", " ".join(notes)),
        )


def _enter(workspace: Workspace, key: str, value: Value | None) -> None:
    if workspace.session.current().entered.get(key) != value:
        change_advice(workspace, lambda assessment: with_entries(assessment, {key: value}))


def _server_row(fleet: Fleet, place: int, workspace: Workspace) -> QFrame:
    name, facts = fleet.names[place], fleet.servers[place].facts
    severity, matter = fleet_tables.verdict_on(fleet, place)
    cluster = line_edit("cluster", facts.text("server.cluster") or "")
    cluster.setAccessibleName(f"Cluster of {name}")
    cluster.setToolTip("Needed only where the system identifier could not be read. Give every node the same.")
    cluster.editingFinished.connect(lambda: _enter(workspace, "server.cluster", cluster.text().strip() or None))
    reports_only = check_box(
        "Only serves reports",
        bool(facts.flag("server.reports_only")),
        lambda on: _enter(workspace, "server.reports_only", on or None),
    )
    reports_only.setEnabled(facts.flag("server.standby") is not False)
    frame = QFrame()
    frame.setLayout(
        row(
            icon(*SEVERITY_LOOKS[severity]),
            (column(ElidedLabel(name, "strong"), ElidedLabel(fleet_tables.role_of(fleet, place), "small"), gap=""), 2),
            (ElidedLabel(f"{severity.word}: {matter}"), 5),
            (cluster, 1),
            reports_only,
            button("Show", partial(workspace.servers.show, workspace), "link"),
        )
    )
    return frame


def _cluster_cards(fleet: Fleet, cluster: Cluster) -> Iterator[Item]:
    for each in cluster.failovers:
        headline = f"{fleet.names[each.server]}, after a failover: {fleet_tables.failover_headline(each).lower()}"
        hint = _TO_JUDGE_A_FAILOVER if each.severity is Severity.UNKNOWN else each.with_plan
        yield banner(each.severity, headline, " ".join((*each.reasons, hint)).strip())
    plan = cluster_plan(fleet, cluster)
    rows = tuple(
        (
            f"{number}. {stage.title}",
            ", ".join(f"{change.label} {change.proposed}" for change in stage.changes),
            capitalised(stage.disruption.word),
        )
        for number, stage in enumerate(plan.stages, 1)
    )
    table = Table((Column("Stage", 44, "name"), Column("Changes", 46), Column("Needs", 10)), rows)
    stages = printed_table(table) if rows else paragraph("No node needs a change.")
    yield card(
        label("Cluster plan, in order", "heading"),
        stages,
        *(paragraph(text, tone="warning") for text in plan.warnings),
        gap="tight",
    )
    if differences := fleet_tables.differences_table(fleet, cluster):
        yield table_card("Where the nodes differ", differences)
