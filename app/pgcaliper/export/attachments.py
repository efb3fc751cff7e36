"""The plan's files as attachments of the PDF, and the runbooks that refer to them by name.

Viewers drop the folders from an attachment's name, so a file's folder becomes the start of its name.
"""

import re

from msgspec import Struct
from msgspec.structs import replace

from pgcaliper.export.runbook import build_runbook, fleet_files, plan_files
from pgcaliper.export.runbook.cluster import cluster_plan, cluster_runbook
from pgcaliper.export.runbook.folder import NOTHING_TO_RUN, RUNBOOK, plan_folders, stage_folder
from pgcaliper.export.runbook.patroni import HELPERS_FILE
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.fleet import Cluster, Fleet
from pgcaliper.model.plan import Plan
from pgcaliper.model.runbook import Runbook, RunbookStage, Step
from pgcaliper.model.units import listed

_MOST_LINES = 12
_LONGEST_LINE = 100


class WrittenPlan(Struct, frozen=True):
    title: str
    """Empty in a report on one server."""
    plan: Plan
    runbook: Runbook
    """Each step's `file` is the name of an attachment."""
    is_cluster: bool = False


def is_short(code: str) -> bool:
    """Whether a page can print it without wrapping a line, which would change it when it is copied."""
    lines = code.strip("\n").split("\n")
    return len(lines) <= _MOST_LINES and max(map(len, lines)) <= _LONGEST_LINE


def cluster_title(fleet: Fleet, cluster: Cluster) -> str:
    first, *others = (fleet.names[place] for place in cluster.servers)
    if cluster.has_primary:
        return f"{first} and its {'standby' if len(others) == 1 else 'standbys'}"
    return listed([first, *others])


def written_plans(subject: Assessment | Fleet) -> list[WrittenPlan]:
    if isinstance(subject, Assessment):
        return [_of_server("", subject, "")]
    folders = plan_folders(subject)
    clusters = (
        _written(
            cluster_title(subject, each),
            cluster_plan(subject, each),
            cluster_runbook(subject, each),
            folders[each.servers],
        )
        for each in subject.clusters
    )
    loners = (_of_server(subject.names[place], subject.servers[place], folders[(place,)]) for place in subject.loners)
    return [*(replace(each, is_cluster=True) for each in clusters), *loners]


def attachments(subject: Assessment | Fleet) -> dict[str, str]:
    """The text of each, by its name. There are none if no plan changes anything."""
    servers = subject.servers if isinstance(subject, Fleet) else (subject,)
    if not any(each.advice and each.advice.plan.all_stages for each in servers):
        return {}
    if isinstance(subject, Fleet):
        files, folders = fleet_files(subject), list(plan_folders(subject).values())
    else:
        files, folders = plan_files(subject.facts, _plan(subject), subject.identity), [""]
    attached = {}
    for path, text in files.items():
        if text != NOTHING_TO_RUN:
            folder = next((each for each in folders if path.startswith(each)), "")
            attached[_flat(path)] = _with_attachment_names(text, folder, files, is_runbook=path.endswith(RUNBOOK))
    return attached


def _flat(path: str) -> str:
    return path.replace("/", "-")


def _with_attachment_names(text: str, folder: str, files: dict[str, str], *, is_runbook: bool) -> str:
    def renamed(found: re.Match[str]) -> str:
        return f"`{_flat(folder + found[1])}`" if folder + found[1] in files else found[0]

    text = text.replace(f"/{HELPERS_FILE}", f"/{_flat(folder)}{HELPERS_FILE}")
    return re.sub(r"`([\w./-]+)`", renamed, text) if is_runbook else text


def _plan(server: Assessment) -> Plan:
    return server.advice.plan if server.advice else Plan()


def _of_server(title: str, server: Assessment, folder: str) -> WrittenPlan:
    return _written(title, _plan(server), build_runbook(server.facts, _plan(server), server.identity), folder)


def _written(title: str, plan: Plan, runbook: Runbook, folder: str) -> WrittenPlan:
    def named(steps: tuple[Step, ...], inner: str) -> tuple[Step, ...]:
        def attached(step: Step) -> Step:
            code = step.code.replace(f"/{HELPERS_FILE}", f"/{_flat(folder)}{HELPERS_FILE}")
            if not step.file:
                return replace(step, code=code, file="" if is_short(code) else _flat(folder + RUNBOOK))
            name = _flat(folder + inner + step.file)
            return replace(step, code=f"sh {name}" if code == f"sh {step.file}" else code, file=name)

        return tuple(map(attached, steps))

    def stage_named(stage: RunbookStage, inner: str) -> RunbookStage:
        apply, verify, roll_back = (named(steps, inner) for steps in (stage.apply, stage.verify, stage.roll_back))
        return replace(stage, apply=apply, verify=verify, roll_back=roll_back)

    inner_folders = (stage_folder(number, stage) for number, stage in enumerate(plan.all_stages, 1))
    stages = tuple(map(stage_named, runbook.stages, inner_folders))
    return WrittenPlan(title, plan, Runbook(named(runbook.before, ""), stages))
