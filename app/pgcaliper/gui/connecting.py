"""Connecting to a live server: for a new assessment, the open one, a follow-up or the demo."""

import dataclasses
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pgcaliper.gui.documents import put_aside
from pgcaliper.gui.pooler_console import offer_console
from pgcaliper.gui.widgets.dialogs import ask
from pgcaliper.gui.workspace import ConnectionDraft, Workspace
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.findings import Severity
from pgcaliper.model.target import ADDRESS_KEYWORDS, Target
from pgcaliper.model.task import Task
from pgcaliper.store.connections import SavedConnection

if TYPE_CHECKING:
    from pgcaliper.collect.live_server import LiveServer
    from pgcaliper.workflows.fleet import Neighbour
    from pgcaliper.workflows.live import InspectedServer

_SETTINGS_NAMED = 5

Preparation = Callable[[ExitStack, Task], tuple[Assessment, Target, Mapping[str, str]]]
"""Runs off the GUI thread, and gives the empty assessment, the way to the server and its secrets."""


def connect(
    workspace: Workspace,
    prepare: Preparation,
    *,
    title: str = "Connecting",
    disposable: bool = False,
    failed: Callable[[Exception], object] | None = None,
    then: Callable[[], object] = lambda: None,
) -> None:
    earlier = None if disposable else workspace.following

    def work(task: Task) -> "tuple[InspectedServer, ExitStack]":
        from pgcaliper.workflows.follow_up import following
        from pgcaliper.workflows.live import connect_and_inspect

        with ExitStack() as held:
            inspected = held.enter_context(
                connect_and_inspect(*prepare(held, task), task, workspace.ssh_prompter(task))
            )
            if earlier and _same_cluster(earlier, inspected.assessment):
                inspected = dataclasses.replace(inspected, assessment=following(earlier, inspected.assessment))
            return inspected, held.pop_all()

    def connected(result: "tuple[InspectedServer, ExitStack]") -> None:
        inspected, held = result
        live_server = inspected.live_server
        baseline = earlier if inspected.assessment.since_baseline else None
        workspace.session.begin(
            inspected.assessment,
            unsaved=True,
            disposable=disposable,
            live_server=live_server,
            journal=live_server.journal,
            held=held,
            baseline=baseline,
        )
        _show_checks(workspace, inspected)
        if earlier and not baseline:
            headline = f"This is a different cluster from {earlier.server_name}, so it has a new assessment."
            detail = "If it was upgraded or restored, choose the earlier assessment as its baseline under Compare."
            workspace.notify(Severity.WARNING, headline, detail)
        then()

    put_aside(workspace, lambda: workspace.run(title, work, connected, failed=failed))


def _same_cluster(earlier: Assessment, later: Assessment) -> bool:
    return len({earlier.identity.system, later.identity.system} - {""}) < 2


def _show_checks(workspace: Workspace, inspected: "InspectedServer") -> None:
    workspace.go("inspect")
    _offer_neighbours(workspace)
    offer_console(workspace)
    if inspected.scratch_databases:
        offer_to_drop(workspace, inspected.live_server, inspected.scratch_databases)


def reconnect(
    workspace: Workspace,
    connection: SavedConnection,
    secrets: Mapping[str, str],
    *,
    failed: Callable[[Exception], object],
    then: Callable[[], object],
) -> None:
    """Continue the open assessment. Any other server is refused."""
    session, earlier = workspace.session, workspace.session.current()
    if before := workspace.before:
        session.baseline = before.session.assessment

    def work(task: Task) -> "tuple[InspectedServer, ExitStack] | None":
        from pgcaliper.workflows.follow_up import changed_settings
        from pgcaliper.workflows.live import connect_and_inspect, with_inspection

        prompter = workspace.ssh_prompter(task)
        with ExitStack() as held:
            inspected = held.enter_context(
                connect_and_inspect(earlier, connection.target, secrets, task, prompter, reconnecting=True)
            )
            changed = changed_settings(earlier, inspected.assessment)
            if changed and not session.worker.ask(partial(_ask_about_changes, workspace, changed), task):
                return None

            def inspected_again(latest: Assessment) -> Assessment:
                assert inspected.assessment.snapshot
                latest = replace(latest, client=connection.client, environment=connection.environment)
                return with_inspection(latest, inspected.assessment.snapshot, connection.target)

            session.update_from_job(earlier, inspected_again)
            return inspected, held.pop_all()

    def connected(result: "tuple[InspectedServer, ExitStack] | None") -> None:
        if result:
            inspected, held = result
            session.attach(inspected.live_server, held)
            _show_checks(workspace, inspected)
            if earlier.since_baseline and not session.baseline:
                detail = "To update it with new samples, choose the baseline again under Compare."
                workspace.notify(Severity.INFO, "The comparison with the baseline stays as it was saved.", detail)
            then()

    workspace.run("Reconnecting", work, connected, failed=failed)


def _ask_about_changes(workspace: Workspace, settings: list[str], answer: Callable[[bool], None]) -> None:
    """Continuing would overwrite the only record of the server before the change."""

    def follow_up_instead() -> None:
        answer(False)
        follow_up(workspace)

    more = len(settings) - _SETTINGS_NAMED
    names = ", ".join(settings[:_SETTINGS_NAMED]) + (f" and {more} more" if more > 0 else "")
    dialog = ask(
        workspace.window,
        "Settings have changed since this assessment",
        f"Changed: {names}.\n\nA follow-up keeps this assessment as it is, and compares before and after. "
        "Continuing judges the earlier samples against the current settings, so its advice can ask again for a change "
        "that you have made.",
        {"Continue this assessment": partial(answer, True), "Start a follow-up": follow_up_instead},
    )
    dialog.rejected.connect(partial(answer, False))


def earlier_connection(assessment: Assessment) -> SavedConnection:
    from pgcaliper.workflows.reconnecting import target_for

    client = "" if assessment.redacted else assessment.client
    return SavedConnection("", client, assessment.environment, target_for(assessment))


def follow_up(workspace: Workspace) -> None:
    """Assess the same server again, in a tab beside the assessment that it is compared with."""
    session = workspace.session

    def open_draft() -> None:
        earlier, live_server = session.current(), session.live_server
        password = live_server.endpoint.secrets.get("password", "") if live_server else ""
        _open_draft(workspace, ConnectionDraft(earlier_connection(earlier), password), earlier)

    if session.worker.busy and not session.worker.occupied:
        # Observing ends, or the baseline would go on to take in the time after the change.
        session.worker.stop()
        session.worker.after(open_draft)
    else:
        open_draft()


def add_neighbour(workspace: Workspace, neighbour: "Neighbour") -> None:
    """Fills in a new server's Connect screen. Nothing is contacted until the user connects."""
    known = earlier_connection(workspace.session.current())
    login = {
        key: value
        for key, value in known.target.parameters.items()
        if key not in (*ADDRESS_KEYWORDS, "target_session_attrs")
    }
    target = Target(login | {"host": neighbour.host, "port": str(neighbour.port or "")})
    _open_draft(workspace, ConnectionDraft(replace(known, target=target)))


def _open_draft(workspace: Workspace, draft: ConnectionDraft, following: Assessment | None = None) -> None:
    added = workspace.servers.add()
    added.connection_draft, added.following = draft, following
    added.connection_purpose_changed.emit()
    only_history = following and following.history and following.history.address and not following.was_connected
    added.go("history" if only_history else "connect")


def _offer_neighbours(workspace: Workspace) -> None:
    from pgcaliper.workflows.fleet import neighbours

    assert workspace.session.assessment
    if found := neighbours(workspace.session.assessment, workspace.servers.assessments()):
        first = found[0]
        headline = f"This server has {'an' if first.role == 'upstream' else 'a'} {first.role} at {first.host}."
        actions = {f"Add the {first.role}…": partial(add_neighbour, workspace, first)}
        workspace.notify(Severity.INFO, headline, "Add every node to get one plan for the cluster.", actions)


def offer_to_drop(workspace: Workspace, live_server: "LiveServer", names: list[str]) -> None:
    def drop(task: Task) -> None:
        from pgcaliper.workflows.live import drop_scratch_databases

        drop_scratch_databases(live_server, names, task)

    ask(
        workspace.window,
        "An interrupted probe left scratch data on this server",
        "\n".join(names) + "\n\nOnly pgcaliper's own test data is in it. Dropping a database can force a checkpoint.",
        {
            "Drop": lambda: workspace.run(
                "Dropping scratch data", drop, lambda _: workspace.notify(Severity.OK, "Dropped.")
            )
        },
        leave="Keep",
    )
