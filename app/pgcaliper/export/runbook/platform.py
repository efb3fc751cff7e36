"""What every way of changing settings has in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from pgcaliper.export.runbook import sql_scripts
from pgcaliper.export.runbook.sql_scripts import literal
from pgcaliper.model.facts import Facts
from pgcaliper.model.plan import Change, Stage
from pgcaliper.model.runbook import Step
from pgcaliper.model.snapshot import Identity

_VERIFY = """SELECT name, expected, current_setting(name) AS actual,
       CASE WHEN current_setting(name) = expected THEN 'ok' ELSE 'WRONG' END AS result
FROM (VALUES
{rows}
) AS planned (name, expected)"""


def command(first: str, arguments: Sequence[str]) -> str:
    return " \\\n  ".join([first, *arguments])


class PlatformSteps(ABC):
    """One platform's way to change settings, restart, and undo."""

    def __init__(self, facts: Facts, identity: Identity) -> None:
        self.facts = facts
        self.identity = identity

    def before(self, changes: Sequence[Change]) -> list[Step]:
        """What to record before the first stage."""
        return []

    @abstractmethod
    def apply(self, changes: Sequence[Change], stage: str) -> list[Step]: ...

    @abstractmethod
    def roll_back(self, changes: Sequence[Change], stage: str) -> list[Step]: ...

    def reload(self, changes: Sequence[Change]) -> list[Step]:
        """Empty where the platform reloads by itself."""
        return []

    def restart(self, stage: Stage, *, undoing: bool) -> list[Step]:
        text = "Restart PostgreSQL through whatever runs it, such as its service manager or container."
        return [
            Step(
                f"{text} A CHECKPOINT just before shortens the stop. {self.other_nodes(stage, undoing=undoing)}".strip()
            )
        ]

    def before_stop(self, stage: Stage, *, undoing: bool) -> list[Step]:
        """The check that the server can start again, for a stop that no script makes."""
        return []

    def while_stopped(self, steps: Sequence[Step], stage: Stage, *, undoing: bool) -> list[Step]:
        """The steps, between a stop and a start."""
        stop = (
            f"Run CHECKPOINT, then stop PostgreSQL through whatever runs it. {self.other_nodes(stage, undoing=undoing)}"
        )
        return [*self.before_stop(stage, undoing=undoing), Step(stop.strip()), *steps, Step("Start PostgreSQL.")]

    def if_the_pool_falls_short(self, settings: Sequence[Change]) -> Step:
        earlier = "".join(f" -c {each.name}={each.current}" for each in settings if each.name == "shared_buffers")
        text = "Only if the pool fell short: put it back, start the server once with the options -c huge_pages=off"
        return Step(f"{text}{earlier}, and roll back.")

    def verify(self, settings: Sequence[Change]) -> list[Step]:
        rows = ",\n".join(f"  ({literal(change.name)}, {literal(change.proposed)})" for change in settings)
        text, wrong_server = "In a new session, every row must say ok.", self.another_server()
        pending = sql_scripts.pending_values(self.facts, settings)
        return [sql_scripts.verification(text, _VERIFY.format(rows=rows), "verify.sql", wrong_server, pending)]

    def another_server(self) -> list[str]:
        return sql_scripts.another_server(self.facts, self.identity)

    def other_nodes(self, stage: Stage, *, undoing: bool) -> str:
        """Only max_connections ties this node's restart to the others."""
        lowered = lowers_max_connections(stage, undoing=undoing)
        standby = self.facts.flag("server.standby")
        if lowered is None or not self.facts.replicated or lowered != bool(standby):
            return ""
        first = "The primary must have been lowered first" if standby else "Every standby must have been raised first"
        return f"{first}: a standby will not run with a lower max_connections than its primary."


def lowers_max_connections(stage: Stage, *, undoing: bool) -> bool | None:
    """None if the stage leaves it as it is."""
    for change in stage.changes:
        if change.name == "max_connections" and change.current:
            return (int(change.proposed) < int(change.current)) != undoing
    return None
