"""History that a site already keeps, and how it is reached. Holds no secret, so it can be saved."""

from datetime import datetime

from msgspec import Struct

from pgcaliper.model.facts import Facts
from pgcaliper.model.observation import Marker

Labels = dict[str, str]

PROMETHEUS, SAR = "Prometheus", "sar"
NEED_A_RESTART = ("shared_buffers", "max_connections")


class PrometheusAddress(Struct, frozen=True):
    url: str
    """Without a login, and without `/api/v1`."""
    user: str = ""
    """For basic authentication. Without one, a secret is a bearer token."""
    ca_file: str = ""
    tenant: str = ""
    """Sent as X-Scope-OrgID, which Mimir and Cortex ask for."""
    ssh_destination: str = ""
    """If given, requests go through this SSH host, and the URL is as that host sees it."""


class Selection(Struct, frozen=True):
    """Labels that pick one exporter of each kind. Where none are given, it is the only one or the paired one."""

    server: Labels = {}
    host: Labels | None = {}
    pooler: Labels | None = {}
    """For these two, None leaves the exporter out."""


class SettingChange(Struct, frozen=True):
    time: float
    """Seconds since the epoch, at the first sample with the new value."""
    name: str
    before: str
    after: str

    @property
    def description(self) -> str:
        return f"{self.name} changed from {self.before} to {self.after}."

    @property
    def marker(self) -> Marker:
        return Marker(self.time, self.description, restart=self.name in NEED_A_RESTART)


class MonitoringHistory(Struct, frozen=True, kw_only=True):
    """What a monitoring system gave besides its samples, which are the assessment's observation."""

    source: str
    ends_at: datetime
    facts: Facts = Facts()
    """As they were at the end of the period. An inspection's facts outrank them."""
    host_name: str = ""
    address: PrometheusAddress | None = None
    selection: Selection = Selection()
    changes: tuple[SettingChange, ...] = ()
    cautions: tuple[str, ...] = ()
    """For the operator: what was left out, and how to get it."""
