"""Everything about one assessment of one server."""

import re
from datetime import datetime
from typing import Literal

from msgspec import Struct, field

from pgcaliper.model.diagnosis import LoadProfile
from pgcaliper.model.difference import Difference
from pgcaliper.model.experiments import Experiment
from pgcaliper.model.facts import Fact, Facts, Value
from pgcaliper.model.findings import Decision, Finding
from pgcaliper.model.forecast import Forecast
from pgcaliper.model.history import MonitoringHistory
from pgcaliper.model.logs import Log
from pgcaliper.model.observation import Observation, TimeRange
from pgcaliper.model.pages import PageHistory
from pgcaliper.model.plan import Advice
from pgcaliper.model.pooler import PoolerActivity
from pgcaliper.model.probes import ProbeResult, SkippedProbe
from pgcaliper.model.scenario import Scenario, ScenarioResult
from pgcaliper.model.snapshot import Identity, Snapshot
from pgcaliper.model.target import Target
from pgcaliper.model.trends import Trend, TrendLimit

Environment = Literal["production", "test", "development"]
Channel = Literal["sql", "command", "file", "http"]


class JournalEntry(Struct, frozen=True):
    """Something sent to a server or read from its host. Repeats are counted, not listed."""

    first_at: datetime
    channel: Channel
    text: str
    count: int = 1
    lab: bool = False
    """It went to the lab's machine, and not to the assessed server."""


class Assessment(Struct, frozen=True, kw_only=True):
    created_at: datetime
    tool_version: str
    client: str = ""
    name: str = ""
    """What the user calls the server."""
    environment: Environment = "production"
    identity: Identity = Identity()
    target: Target | None = None
    """How the server was reached. None if it never was, in a redacted copy, and in files of the first release."""
    snapshot: Snapshot | None = None
    """None for a server that is only described, and in a redacted copy."""
    history: MonitoringHistory | None = None
    """None without a monitoring system's history, and in a redacted copy."""
    collected: Facts = Facts()
    """What the snapshot and the history gave."""
    entered: dict[str, Value] = {}
    before_what_if: dict[str, Value | None] = {}
    """Only in files of the first release, whose what-if values were entries. Opening makes them a scenario."""
    observation: Observation | None = None
    earlier_pages: PageHistory = PageHistory()
    """Buffer cache snapshots of a baseline or a replaced recording. The forecast joins those of the same run."""
    time_range: TimeRange | None = field(default=None, name="stretch")
    """None where the advice rests on all of the observation."""
    observed: dict[str, Fact] = {}
    """What the observation gave."""
    observed_pooler: PoolerActivity | None = None
    profile: LoadProfile | None = None
    forecast: Forecast | None = None
    """Its rates are for the same time range as `observed`. Its curve uses every snapshot, unless the user chose one."""
    trends: tuple[Trend, ...] = ()
    """Over the whole observation."""
    trend_limit: TrendLimit | None = None
    logs: tuple[Log, ...] = ()
    probes: tuple[ProbeResult, ...] = ()
    skipped_probes: tuple[SkippedProbe, ...] = ()
    experiments: tuple[Experiment, ...] = ()
    facts: Facts = Facts()
    """Collected, observed, probed, entered and assumed facts together: what the advice rests on."""
    pins: dict[str, str] = {}
    """Settings that the user fixed, as `SHOW` prints them."""
    advice: Advice | None = None
    decisions: dict[str, Decision] = {}
    """By the code of the finding."""
    scenarios: tuple[Scenario, ...] = ()
    """Suppositions, each with a title of its own. Neither the facts nor the advice depend on them."""
    scenario_results: tuple[ScenarioResult, ...] = ()
    """One for each, worked out whenever the advice is."""
    own_findings: tuple[Finding, ...] = ()
    notes: str = ""
    summary: str = ""
    """The consultant's own, which opens the report."""
    since_baseline: Difference | None = None
    journal: tuple[JournalEntry, ...] = ()
    redacted: bool = False

    @property
    def server_name(self) -> str:
        return self.name.strip() or self.default_name

    @property
    def default_name(self) -> str:
        identity = self.identity
        # Debian's packages give every server a cluster_name such as 17/main, which tells none from another.
        chosen = "" if re.fullmatch(r"[\d.]+/main", identity.cluster) else identity.cluster
        return chosen or identity.host or ("Captured server" if self.collected.by_key else "Described server")

    @property
    def was_connected(self) -> bool:
        """Whether it comes from a connection to the server, and not only from files or a description."""
        return self.snapshot is not None and self.snapshot.connection is not None

    @property
    def own_observation(self) -> Observation | None:
        """The observation, if more samples can be added to it. Those of a monitoring system are of another kind."""
        return None if self.observation and self.observation.source else self.observation

    @property
    def server_started(self) -> float | None:
        """In seconds since the epoch, as of the inspection."""
        uptime = self.collected.number("server.uptime")
        inspected = self.snapshot.taken_at if self.snapshot else self.created_at
        if self.history and self.history.facts["server.uptime"] == self.collected["server.uptime"]:
            inspected = self.history.ends_at
        return None if uptime is None else inspected.timestamp() - uptime

    @property
    def findings(self) -> list[Finding]:
        """The advisor's and the consultant's, by priority."""
        advised = self.advice.findings if self.advice else ()
        return sorted((*advised, *self.own_findings), key=lambda finding: finding.severity.rank)

    def overridden(self, finding: Finding) -> bool:
        decision = self.decisions.get(finding.code)
        return decision is not None and decision.kind == "override"

    def dismissed(self, finding: Finding) -> bool:
        decision = self.decisions.get(finding.code)
        return decision is not None and decision.kind == "dismiss"
