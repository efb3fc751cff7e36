"""The plan folder: the runbook, and each step's code as a file that can be run."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence

from pgcaliper.export.runbook import host
from pgcaliper.export.runbook.by_hand import BY_HAND, steps_by_hand
from pgcaliper.export.runbook.cluster import cluster_plan, cluster_runbook, slug
from pgcaliper.export.runbook.self_managed import AlterSystem, conf_fragment
from pgcaliper.export.runbook.stages import build_runbook, steps_for_platform
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.facts import Facts
from pgcaliper.model.fleet import Fleet
from pgcaliper.model.plan import Disruption, Plan, Stage
from pgcaliper.model.runbook import Runbook, RunbookStage, Step
from pgcaliper.model.snapshot import Identity
from pgcaliper.model.units import listed

RUNBOOK = "RUNBOOK.md"
NOTHING_TO_RUN = f"-- Nothing to run here; see {RUNBOOK}.\n"
_ALWAYS = ("apply.sql", "verify.sql", "rollback.sql")
_COMMENTS = {"sql": "--", "sh": "#", "yaml": "#", "ini": "#"}
_NEEDS = {
    Disruption.NONE: "no interruption",
    Disruption.RELOAD: "a reload",
    Disruption.RESTART: "a restart",
    Disruption.REBOOT: "a reboot",
}


def plan_files(facts: Facts, plan: Plan, identity: Identity, by_hand: Sequence[Step] = ()) -> dict[str, str]:
    offers_fragment = isinstance(steps_for_platform(facts, identity), AlterSystem)
    return _files(plan, build_runbook(facts, plan, identity), offers_fragment, by_hand)


def server_files(server: Assessment) -> dict[str, str]:
    return plan_files(
        server.facts, server.advice.plan if server.advice else Plan(), server.identity, steps_by_hand(server)
    )


def fleet_files(fleet: Fleet) -> dict[str, str]:
    """One cluster fills the folder. Otherwise each cluster and each other server gets one of its own."""
    names, parts = fleet.names, {}
    for cluster in fleet.clusters:
        leader = fleet.servers[cluster.servers[0]]
        offers_fragment = isinstance(steps_for_platform(leader.facts, leader.identity), AlterSystem)
        files = _files(
            cluster_plan(fleet, cluster), cluster_runbook(fleet, cluster), offers_fragment, steps_by_hand(leader)
        )
        parts[cluster.servers] = files
    for place in fleet.loners:
        parts[(place,)] = server_files(fleet.servers[place])
    if len(parts) == 1:
        return next(iter(parts.values()))
    index, files = ["# Change plan", "These plans do not depend on each other."], {}
    for places, folder in plan_folders(fleet).items():
        index.append(f"- {_escaped(listed([names[place] for place in places]))}: `{folder}{RUNBOOK}`")
        files |= {folder + name: text for name, text in parts[places].items()}
    return {RUNBOOK: "\n\n".join(index) + "\n"} | files


def plan_folders(fleet: Fleet) -> dict[tuple[int, ...], str]:
    """For each cluster and each other server, by their places."""
    groups = sorted([*(cluster.servers for cluster in fleet.clusters), *((place,) for place in fleet.loners)])
    return {
        places: f"{number}-{slug(fleet.names[places[0]], places[0])}/" if len(groups) > 1 else ""
        for number, places in enumerate(groups, 1)
    }


def _files(plan: Plan, runbook: Runbook, offers_fragment: bool, by_hand: Sequence[Step]) -> dict[str, str]:
    stages = list(zip(plan.all_stages, runbook.stages, strict=True))
    files = {RUNBOOK: "\n\n".join(_markdown(plan, runbook, by_hand)) + "\n"} | _scripts(runbook.before)

    groups: dict[str, list[tuple[Stage, RunbookStage]]] = {"": []}
    for number, (stage, written) in enumerate(stages, 1):
        groups.setdefault(stage_folder(number, stage), []).append((stage, written))
    for folder, members in groups.items():
        steps = [step for _, written in members for step in (*written.apply, *written.verify)]
        steps += [step for _, written in reversed(members) for step in written.roll_back]
        scripts = _scripts(steps)
        changes = [change for stage, _ in members for change in stage.changes]
        if offers_fragment and (fragment := conf_fragment([each for each in changes if each.scope == "setting"])):
            heading = "# The same as apply.sql, for a site that keeps its settings in files. Use one or the other."
            scripts["postgresql.conf.fragment"] = f"{heading}\n{fragment}\n"
        if (sysctl := host.sysctl_file(changes)) and not any("/" in name for name in scripts):
            scripts[host.sysctl_file_name(members[0][0].name)] = f"{sysctl}\n"
        for name in scripts.keys() & {"apply.sql", "rollback.sql"}:
            scripts[name] = _caution([stage for stage, _ in members]) + scripts[name]
        files |= {folder + name: text for name, text in scripts.items()}
    return dict.fromkeys(_ALWAYS, NOTHING_TO_RUN) | files


def stage_folder(number: int, stage: Stage) -> str:
    return "" if stage.independent else f"{number}-{stage.name}/"


def _caution(stages: Sequence[Stage]) -> str:
    if not stages[0].independent:
        return f"-- This waits on other steps. Run it only at its place in {RUNBOOK}.\n\n"
    restarts = any(stage.disruption is Disruption.RESTART for stage in stages)
    return "-- Restart PostgreSQL after running this.\n\n" if restarts else ""


def _scripts(steps: Iterable[Step]) -> dict[str, str]:
    starts: dict[str, list[str]] = {}
    bodies: dict[str, list[str]] = {}
    for step in steps:
        if step.file:
            mark = f"{_COMMENTS[step.language]} "
            comment = textwrap.fill(" ".join(step.text.split()), 100, initial_indent=mark, subsequent_indent=mark)
            starts.setdefault(step.file, ["#!/bin/sh\nset -eu"] if step.language == "sh" else []).extend(step.preamble)
            bodies.setdefault(step.file, []).append(f"{comment}\n{step.script or step.code}")
    return {name: "\n\n".join([*dict.fromkeys(starts[name]), *body]) + "\n" for name, body in bodies.items()}


def _markdown(plan: Plan, runbook: Runbook, by_hand: Sequence[Step]) -> Iterator[str]:
    yield "# Change plan"
    if by_hand:
        yield f"## {BY_HAND}"
        yield "Each needs a decision, so no script runs them."
        yield from _steps(by_hand, "")
        yield "## Settings"
    if not plan.all_stages:
        yield "No setting is to change. The report says what else was found, and what could not be checked."
    else:
        yield "This covers the plan's changes. Other findings are in the report."
    for warning in plan.warnings:
        yield f"**Warning:** {_escaped(warning)}"
    if runbook.before:
        yield "## Before starting"
        yield from _steps(runbook.before, "")
    for number, (stage, written) in enumerate(zip(plan.all_stages, runbook.stages, strict=True), 1):
        yield f"## Stage {number}: {_escaped(stage.title)}"
        yield f"Needs {_NEEDS[stage.disruption]}. {stage.reason}"
        if stage.changes:
            rows = [
                f"| `{each.name}`{_escaped(each.label).removeprefix(each.name)} | "
                f"{_escaped(each.current or 'not seen')} | {each.proposed} | {each.reason} |"
                for each in stage.changes
            ]
            yield "\n".join(["| Setting | Now | Planned | Why |", "|---|---|---|---|", *rows])
        for heading, steps in ("Apply", written.apply), ("Verify", written.verify), ("Roll back", written.roll_back):
            yield f"### {heading}"
            yield from _steps(steps, stage_folder(number, stage))


def _steps(steps: Sequence[Step], folder: str) -> Iterator[str]:
    for number, step in enumerate(steps, 1):
        yield f"**{number}.** {_escaped(step.text)}" + (f" (in `{folder}{step.file}`)" if step.file else "")
        if step.code:
            yield f"```{step.language}\n{step.code}\n```"


def _escaped(text: str) -> str:
    return "".join(f"\\{each}" if each in "\\`*<>[]|" else each for each in " ".join(text.split()))
