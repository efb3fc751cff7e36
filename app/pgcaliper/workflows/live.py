"""Assessing a server that can be reached."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import TypeVar

from msgspec.structs import replace
from psycopg.conninfo import make_conninfo

from pgcaliper.access.console import DEFAULT_CONSOLE_PORT
from pgcaliper.access.endpoint import Endpoint
from pgcaliper.access.journal import Journal
from pgcaliper.collect.live_server import LiveServer, open_live_server
from pgcaliper.measure.probes import ProbePlan, ProbeRequest, drop_scratch_database, find_scratch_databases, plan_probes
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.errors import Failure, LinkLost
from pgcaliper.model.facts import Facts
from pgcaliper.model.snapshot import Snapshot
from pgcaliper.model.target import POOLER_SECRET, Target
from pgcaliper.model.task import Task
from pgcaliper.workflows.assessing import with_snapshot
from pgcaliper.workflows.reconnecting import require_same_server

Result = TypeVar("Result")


@dataclass(frozen=True)
class InspectedServer:
    live_server: LiveServer
    assessment: Assessment
    scratch_databases: list[str]
    """What interrupted probes left on the server."""


def target_of(conninfo: str, console: str | None, target: Target) -> tuple[Target, dict[str, str]]:
    """The target with the parameters of those two strings, and their secrets."""
    server, pooler = Endpoint.parse(conninfo), Endpoint.parse(console or "")
    secrets = {**server.secrets, **{POOLER_SECRET + key: value for key, value in pooler.secrets.items()}}
    parameters = None if console is None else dict(pooler.parameters)
    return replace(target, parameters=dict(server.parameters), pooler=parameters), secrets


@contextmanager
def connect_and_inspect(
    assessment: Assessment,
    target: Target,
    secrets: Mapping[str, str],
    task: Task,
    prompter: Callable[[str, bool], str | None] | None,
    *,
    reconnecting: bool = False,
) -> Iterator[InspectedServer]:
    """Connect and inspect. The link stays open until the block ends.

    If the assessment already holds a capture, that supplies the host. When `reconnecting`, any server but the
    assessment's own is refused.
    """
    with open_live_server(target, secrets, Journal(assessment.journal), task, prompter) as live_server:
        snapshot = live_server.inspect(task)
        if reconnecting:
            require_same_server(assessment, snapshot)
        if assessment.snapshot and (not reconnecting or assessment.snapshot.host_access == "capture"):
            snapshot = _with_host_of(assessment.snapshot, snapshot)
        assessment = with_inspection(assessment, snapshot, live_server.target)
        scratch_databases = []
        with suppress(Failure):
            scratch_databases = find_scratch_databases(live_server, task)
        yield InspectedServer(live_server, assessment, scratch_databases)


def with_inspection(assessment: Assessment, snapshot: Snapshot, target: Target) -> Assessment:
    """Also records how the server was reached, for a later visit."""
    return with_snapshot(replace(assessment, target=target.without_secrets()), snapshot)


def _with_host_of(capture: Snapshot, live: Snapshot) -> Snapshot:
    live = replace(live, rows=capture.rows | live.rows) if capture.texts and "session" not in capture.rows else live
    stand_ins = {name: stand_in for name, stand_in in capture.stand_ins.items() if name.startswith("/")}
    if not capture.files:
        return live
    # The capture's processes are not the sessions that are connected now, so their memory stays unknown.
    files = {path: text for path, text in capture.files.items() if not PurePosixPath(path).match("/proc/*/status")}
    return replace(
        live,
        host_access=capture.host_access,
        host_note="Taken from a capture, on the user's word that it is of this server's host.",
        files=files,
        volumes=capture.volumes,
        postmaster_pid=capture.postmaster_pid,
        texts=capture.texts,
        stand_ins=stand_ins,
        unresolved=capture.unresolved,
    )


def inspect_again(live_server: LiveServer, task: Task) -> Snapshot:
    return _over_a_live_link(live_server, task, lambda: live_server.inspect(task))


def suggested_console(live_server: LiveServer, facts: Facts) -> str:
    """Where the console of a pooler that was noticed is likely to be, with this login. Empty if none was noticed."""
    if live_server.target.pooler is not None:
        return make_conninfo("", **live_server.target.pooler)
    through_it = facts.flag("server.behind_pooler")
    if not through_it and "PgBouncer" not in (facts.text("pooler.sign") or ""):
        return ""
    login = live_server.endpoint_on_host.parameters
    return make_conninfo(
        "", port=login.get("port", DEFAULT_CONSOLE_PORT) if through_it else DEFAULT_CONSOLE_PORT, user=login.get("user")
    )


def inspect_with_console(live_server: LiveServer, conninfo: str, password: str, task: Task) -> Snapshot:
    console = Endpoint.parse(conninfo)
    secrets = {**console.secrets, **({"password": password} if password else {})}
    live_server.add_pooler(console.parameters, {POOLER_SECRET + key: value for key, value in secrets.items()}, task)
    return inspect_again(live_server, task)


def planned_probes(live_server: LiveServer, facts: Facts, request: ProbeRequest, task: Task) -> ProbePlan:
    return _over_a_live_link(live_server, task, lambda: plan_probes(live_server, facts, request, task))


def drop_scratch_databases(live_server: LiveServer, names: list[str], task: Task) -> None:
    for name in _over_a_live_link(live_server, task, lambda: find_scratch_databases(live_server, task)):
        if name in names:
            drop_scratch_database(live_server, name, task)


def _over_a_live_link(live_server: LiveServer, task: Task, read: Callable[[], Result]) -> Result:
    """A link that has lain idle has often been dropped. Reading can safely be tried again on a new one."""
    try:
        return read()
    except LinkLost:
        live_server.reconnect(task)
        return read()
