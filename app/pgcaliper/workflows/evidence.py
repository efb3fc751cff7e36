"""How much an observation has shown so far, and how much longer it should run."""

import math
from dataclasses import dataclass

from pgcaliper.model.assessment import Assessment
from pgcaliper.model.history import SAR
from pgcaliper.model.units import human_size, listed
from pgcaliper.workflows.same_server import differing_settings

FEWEST_SECONDS = 60
WIDEST_INTERVAL = 0.2
"""Of the bottleneck's share of database time."""


@dataclass(frozen=True)
class Evidence:
    seconds: float
    needed: float | None
    """The seconds that would be enough. None where that cannot be estimated."""
    reason: str

    @property
    def enough(self) -> bool:
        return self.needed is not None and self.seconds >= self.needed

    @property
    def share(self) -> float:
        return min(self.seconds / self.needed, 1) if self.needed else 0


def evidence(assessment: Assessment) -> Evidence:
    """Judges the time range that the advice rests on. It cannot know whether that was the server's peak."""
    seconds = assessment.observation.seconds if assessment.observation else 0
    advice, profile, forecast = assessment.advice, assessment.profile, assessment.forecast
    if assessment.observation and (time_range := assessment.time_range) and time_range.chosen:
        seconds = min(seconds, time_range.end - time_range.start)
    if assessment.facts.flag("workload.idle"):
        return Evidence(seconds, None, "The server was idle. Observe it at a busy time.")
    if assessment.observation and assessment.observation.source == SAR:
        return Evidence(seconds, None, "For a diagnosis, observe PostgreSQL at the time of the peak.")
    if assessment.observation and assessment.observation.source:
        return Evidence(seconds, FEWEST_SECONDS, "")
    if profile and profile.active_sessions is None:
        return Evidence(seconds, None, "The states of the sessions were not visible. Use a role with pg_monitor.")
    needs = {float(FEWEST_SECONDS): "The verdict is provisional until there is a minute of samples."}
    wait_class = advice.diagnosis.bottleneck.wait_class if advice and advice.diagnosis else None
    if profile and wait_class and (share := profile.shares.get(wait_class)):
        # An interval narrows with the square root of the time.
        needed = seconds * ((share.high - share.low) / WIDEST_INTERVAL) ** 2
        needs[needed] = f"The bottleneck's share of database time is still uncertain: {share.with_interval}."
    outlook = advice.outlook if advice else None
    if forecast and outlook and forecast.further_seconds and outlook.levels_off_at is None:
        measured = human_size(outlook.measured_up_to)
        reason = f"The size of shared_buffers is provisional: the forecast is measured up to {measured}."
        needs[seconds + forecast.further_seconds] = reason
    if (needed := max(needs)) > seconds:
        return Evidence(seconds, needed, needs[needed])
    if forecast and forecast.enabling_statement and (forecast.data_size or math.inf) > forecast.size:
        reason = "To size shared_buffers from this load, install pg_buffercache: the Forecast tab has the SQL."
        return Evidence(seconds, needed, reason)
    if forecast and forecast.state == "early":
        return Evidence(seconds, None, "The verdict has enough samples, but the forecast needs more cache evictions.")
    return Evidence(
        seconds, needed, "There are enough samples of this load. Make sure that they include a peak period."
    )


def history_cautions(assessment: Assessment) -> tuple[str, ...]:
    """What the operator should know about the history, such as that it may be another server's."""
    if not (history := assessment.history):
        return ()
    if not (differing := differing_settings(history.facts, assessment.collected)):
        return history.cautions
    doubt = f"The history and the server differ in {listed(differing)}. Check that both are of the same server."
    return (*history.cautions, doubt)
