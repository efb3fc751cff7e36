"""The plan's files as attachments of the PDF, and the runbooks that refer to them by name.

Viewers drop the folders from an attachment's name, so a file's folder becomes the start of its name.
"""

import re
from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from pgcaliper.export.runbook import build_runbook, fleet_files, server_files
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
_SCRIPT_NAME = re.compile(r"(?<![\w./-])[\w-]+\.(?:sh|sql)\b")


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
        files, folders = server_files(subject), [""]
    attached = {}
    for path, text in files.items():
        if text != NOTHING_TO_RUN:
            folder = next((each for each in folders if path.startswith(each)), "")
            if path.endswith(RUNBOOK):
                renamed = _attached_runbook(text, folder, files)
            else:
                renamed = _scripts_renamed(text, _folder_of(path), files)
            attached[_flat(path)] = _helpers_renamed(renamed, folder)
    return attached


def _flat(path: str) -> str:
    return path.replace("/", "-")


def _folder_of(path: str) -> str:
    return path[: path.rfind("/") + 1]


def _helpers_renamed(text: str, folder: str) -> str:
    return text.replace(f"/{HELPERS_FILE}", f"/{_flat(folder)}{HELPERS_FILE}")


def _scripts_renamed(text: str, folder: str, paths: Collection[str]) -> str:
    """Stages have scripts of the same name, so among the attachments a bare name could be another stage's."""
    return _SCRIPT_NAME.sub(lambda name: _flat(folder + name[0]) if folder + name[0] in paths else name[0], text)


def _attached_runbook(text: str, folder: str, paths: Collection[str]) -> str:
    def renamed(found: re.Match[str]) -> str:
        return f"`{_flat(folder + found[1])}`" if folder + found[1] in paths else found[0]

    sections = re.split(r"(?m)^(?=## Stage \d+: )", re.sub(r"`([\w./-]+)`", renamed, text))
    return "".join(
        _scripts_renamed(
            section, next((_folder_of(each) for each in paths if each.startswith(f"{folder}{number}-")), folder), paths
        )
        for number, section in enumerate(sections)
    )


def _plan(server: Assessment) -> Plan:
    return server.advice.plan if server.advice else Plan()


def _of_server(title: str, server: Assessment, folder: str) -> WrittenPlan:
    return _written(title, _plan(server), build_runbook(server.facts, _plan(server), server.identity), folder)


def _written(title: str, plan: Plan, runbook: Runbook, folder: str) -> WrittenPlan:
    def attached(step: Step, inner: str, paths: Collection[str]) -> Step:
        text, code = (_scripts_renamed(each, folder + inner, paths) for each in (step.text, step.code))
        file = folder + inner + step.file if step.file else "" if is_short(code) else folder + RUNBOOK
        return replace(step, text=text, code=_helpers_renamed(code, folder), file=_flat(file))

    def stage_named(stage: RunbookStage, inner: str) -> RunbookStage:
        parts = stage.apply, stage.verify, stage.roll_back
        paths = {folder + inner + step.file for steps in parts for step in steps}
        apply, verify, roll_back = (tuple(attached(step, inner, paths) for step in steps) for steps in parts)
        return replace(stage, apply=apply, verify=verify, roll_back=roll_back)

    inner_folders = (stage_folder(number, stage) for number, stage in enumerate(plan.all_stages, 1))
    stages = tuple(map(stage_named, runbook.stages, inner_folders))
    return WrittenPlan(title, plan, Runbook(tuple(attached(step, "", ()) for step in runbook.before), stages))
