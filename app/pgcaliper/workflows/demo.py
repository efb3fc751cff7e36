"""The demo: a throwaway server, and an assessment of it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from pgcaliper.access.fetch import fetch_tools
from pgcaliper.access.local_shell import LocalShell
from pgcaliper.access.tools import SERVER, find_tools
from pgcaliper.measure.demo import Demo, demo_server
from pgcaliper.measure.lab import find_leftovers, remove_leftover
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.errors import Failure, ToolsMissing
from pgcaliper.model.target import Target
from pgcaliper.model.task import Task
from pgcaliper.workflows.assessing import new_assessment


def demo_assessment() -> Assessment:
    # The kernel's count of OOM kills is from before this new server, and would hold back all of its advice.
    return replace(new_assessment("Demo", "development", "Demo server"), entered={"server.oom_kills": 0})


@contextmanager
def running_demo(task: Task, *, may_fetch: bool) -> Iterator[tuple[Target, Mapping[str, str]]]:
    with started_demo(task, may_fetch=may_fetch) as demo:
        yield demo_target(demo)


def demo_target(demo: Demo) -> tuple[Target, Mapping[str, str]]:
    """The way to the server, and its secrets."""
    return Target(dict(demo.endpoint.parameters)), demo.endpoint.secrets


@contextmanager
def started_demo(task: Task, *, may_fetch: bool) -> Iterator[Demo]:
    shell = LocalShell()
    for folder in find_leftovers(shell, task):
        if "pgcaliper-demo-" in folder:
            task.progress("Removing what a killed demo left behind")
            with suppress(Failure):
                remove_leftover(shell, folder, task)
    tools = find_tools(shell, task, SERVER)
    if tools is None:
        if not may_fetch:
            raise ToolsMissing
        task.progress("PostgreSQL's tools were not found, so conda-forge's build is being fetched")
        tools = fetch_tools(task)
    with demo_server(tools, task) as demo:
        yield demo
