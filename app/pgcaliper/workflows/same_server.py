"""Whether a history is of the server that was inspected."""

from pgcaliper.model.assessment import Assessment
from pgcaliper.model.errors import Failure
from pgcaliper.model.facts import Facts
from pgcaliper.model.units import HOUR, listed

_IDENTIFYING = ("server_version_num", "port")
_COMPARED_SETTINGS = (*_IDENTIFYING, "shared_buffers", "max_connections")
"""Each changes only at a restart."""


class OtherServersHistory(Failure):
    pass


def differing_settings(past: Facts, now: Facts) -> list[str]:
    return [name for name in _COMPARED_SETTINGS if past.setting(name) not in (None, now.setting(name))]


def require_own_history(assessment: Assessment) -> Assessment:
    """Refuses a difference that a restart between the history's end and the inspection does not explain."""
    history, snapshot, now = assessment.history, assessment.snapshot, assessment.collected
    if not history or not snapshot or not now.known("server.privileges"):
        return assessment
    ended, inspected = history.ends_at.timestamp(), snapshot.taken_at.timestamp()
    if ended > inspected + HOUR or any(each.time > inspected for each in history.changes):
        return assessment
    differing, started = differing_settings(history.facts, now), assessment.server_started
    no_restart = started is not None and started < ended <= inspected
    if not differing or not (no_restart or (len(differing) > 1 and set(differing) & set(_IDENTIFYING))):
        return assessment
    values = (f"{name} ({history.facts.setting(name)} against {now.setting(name)})" for name in differing)
    raise OtherServersHistory(
        f"The history is of another server than the one inspected: they differ in {listed(values)}.",
        "Choose this server's exporter (--instance), or use the history or the connection alone.",
    )
