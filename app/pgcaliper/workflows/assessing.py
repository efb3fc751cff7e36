"""Each way in which an assessment grows. Every function gives a new one whose advice is current."""

from collections.abc import Mapping
from datetime import UTC, datetime

from msgspec.structs import replace

from pgcaliper import __version__
from pgcaliper.advise.advisor import RULES_VERSION, advise, with_decisions
from pgcaliper.advise.capacity.near_limit import with_near_limit
from pgcaliper.advise.capacity.scenarios import evaluate
from pgcaliper.advise.capacity.trend_limit import first_limit
from pgcaliper.advise.server import Server
from pgcaliper.interpret.assumptions import with_entered
from pgcaliper.interpret.forecast.history import joined, latest_run
from pgcaliper.interpret.history.facts import filled_from_history
from pgcaliper.interpret.identity import identify
from pgcaliper.interpret.logs import with_log_facts
from pgcaliper.interpret.pooler.facts import with_pooler_activity
from pgcaliper.interpret.probes import observed_storage_class, probed_facts
from pgcaliper.interpret.snapshot import interpret
from pgcaliper.model.assessment import Assessment, Environment
from pgcaliper.model.experiments import Experiment
from pgcaliper.model.facts import Facts, Origin, Value
from pgcaliper.model.findings import Decision
from pgcaliper.model.history import MonitoringHistory
from pgcaliper.model.observation import Observation, TimeRange
from pgcaliper.model.pages import PageHistory
from pgcaliper.model.probes import ProbeResult, SkippedProbe
from pgcaliper.model.series import Series
from pgcaliper.model.snapshot import Snapshot
from pgcaliper.workflows.same_server import require_own_history

_KEY_FACTS = (
    *("host.memory.total", "host.cpu.count", "host.storage.class", "host.dedicated"),
    *("server.version", "server.data_size", "workload.kind"),
)


def new_assessment(client: str = "", environment: Environment = "production", name: str = "") -> Assessment:
    return Assessment(
        created_at=datetime.now(UTC), tool_version=__version__, client=client, environment=environment, name=name
    )


def advised_by_other_rules(assessment: Assessment) -> bool:
    return assessment.advice is not None and assessment.advice.rules_version != RULES_VERSION


def measured_facts(assessment: Assessment) -> Facts:
    """What inspecting, observing and probing gave, before anything was entered or assumed."""
    facts = with_pooler_activity(assessment.collected.overlaid(assessment.observed), assessment.observed_pooler)
    facts = replace(facts.overlaid(observed_storage_class(facts)), profile=assessment.profile)
    return facts.overlaid(probed_facts(assessment.probes, facts))


def open_questions(assessment: Assessment) -> list[str]:
    """The keys of the facts that the advice leans on most, where they were not measured."""
    return [key for key in _KEY_FACTS if assessment.facts[key].origin not in (Origin.MEASURED, Origin.INFERRED)]


def server_of(assessment: Assessment) -> Server:
    """As a scenario starts from it: with the consultant's pins, constraints and dismissals."""
    facts = assessment.facts
    server = Server(
        facts,
        datetime.now(UTC).date(),
        experiments=assessment.experiments,
        forecast=assessment.forecast,
        observed_memory=facts.usable_memory,
    )
    return with_decisions(server, assessment.pins, assessment.decisions)[0]


def with_current_advice(assessment: Assessment) -> Assessment:
    facts = with_entered(measured_facts(assessment), assessment.entered)
    inspected = assessment.collected.known("server.privileges")
    inspected_at = assessment.snapshot.taken_at if assessment.snapshot else assessment.created_at
    facts = with_log_facts(facts, assessment.logs, inspected_at.timestamp() if inspected else None)
    advice = advise(
        facts,
        pins=assessment.pins,
        decisions=assessment.decisions,
        experiments=assessment.experiments,
        forecast=assessment.forecast,
        now=datetime.now(UTC),
    )
    assessment = replace(assessment, facts=facts, advice=advice)
    # The headroom of a chosen time range is no multiple of the daily peaks.
    dated = assessment.trends and not (assessment.time_range and assessment.time_range.chosen)
    limit = first_limit(assessment.trends, server_of(assessment), advice.capacity) if dated else None
    advice = with_near_limit(advice, limit, max((each.times[-1] for each in assessment.trends), default=0))
    return with_current_scenarios(replace(assessment, advice=advice, trend_limit=limit))


def with_current_scenarios(assessment: Assessment) -> Assessment:
    results = tuple(evaluate(server_of(assessment), each) for each in assessment.scenarios)
    return replace(assessment, scenario_results=results)


def read_again(assessment: Assessment) -> Assessment:
    """Put the raw snapshot and samples through today's parsers and rules."""
    if assessment.snapshot or assessment.history:
        inspected = interpret(assessment.snapshot) if assessment.snapshot else None
        assessment = replace(assessment, collected=filled_from_history(inspected, assessment.history))
    if assessment.observation:
        assessment = _observing(assessment, assessment.observation)
    return with_current_advice(replace(assessment, tool_version=__version__))


def with_snapshot(assessment: Assessment, snapshot: Snapshot) -> Assessment:
    inspected = read_again(_identified(replace(assessment, snapshot=snapshot)))
    return inspected if assessment.snapshot else require_own_history(inspected)


def with_history(assessment: Assessment, history: MonitoringHistory, observation: Observation) -> Assessment:
    """Its samples take the place of any that the assessment has."""
    assessment = replace(assessment, history=history, observation=observation, time_range=None)
    return require_own_history(read_again(_identified(assessment)))


def _identified(assessment: Assessment) -> Assessment:
    identity = identify(assessment.snapshot) if assessment.snapshot else assessment.identity
    name = assessment.history.host_name if assessment.history else ""
    if not identity.host or not assessment.snapshot:
        identity = replace(identity, host=name or identity.host)
    elif name and name not in (identity.host, *identity.other_hosts):
        identity = replace(identity, other_hosts=(*identity.other_hosts, name))
    return replace(assessment, identity=identity)


def with_entries(assessment: Assessment, entries: Mapping[str, Value | None]) -> Assessment:
    """None takes an entry back."""
    entered = {key: value for key, value in {**assessment.entered, **entries}.items() if value is not None}
    return with_current_advice(replace(assessment, entered=entered))


def with_observation(assessment: Assessment, observation: Observation) -> Assessment:
    """An earlier state of the observation that the assessment already has changes nothing."""
    if observation.series and Series.SECONDS not in observation.series:
        raise ValueError("An observation needs Series.SECONDS, the length of each sample")
    known = assessment.observation
    if not observation.times or (
        known and known.started_at == observation.started_at and len(known.times) > len(observation.times)
    ):
        return assessment
    return with_current_advice(_observing(assessment, observation))


def with_earlier_pages(assessment: Assessment, earlier: Assessment) -> Assessment:
    """Keeps the other's buffer cache snapshots, which the forecast joins to its own if the server has not restarted."""
    if not earlier.observation or assessment.redacted:
        return assessment
    pages = latest_run(assessment.earlier_pages, earlier.earlier_pages, earlier.observation.pages)
    own = assessment.observation.pages if assessment.observation else PageHistory()
    if pages == assessment.earlier_pages or (own.samples and joined(own, pages) == own):
        return assessment
    assessment = replace(assessment, earlier_pages=pages)
    return with_observation(assessment, assessment.observation) if assessment.observation else assessment


def with_time_range(assessment: Assessment, time_range: TimeRange | None) -> Assessment:
    """None goes back to the peak period."""
    assert assessment.observation
    return with_current_advice(_observing(replace(assessment, time_range=time_range), assessment.observation))


def _observing(assessment: Assessment, observation: Observation) -> Assessment:
    from pgcaliper.workflows.observing import with_observed  # It needs numpy, which is slow to import.

    return with_observed(assessment, observation)


def with_probes(
    assessment: Assessment, results: tuple[ProbeResult, ...], skipped: tuple[SkippedProbe, ...] = ()
) -> Assessment:
    """A probe's newest result replaces its earlier one."""
    probes = {result.name: result for result in (*assessment.probes, *results)}
    left_out = {probe.name: probe for probe in (*assessment.skipped_probes, *skipped) if probe.name not in probes}
    return with_current_advice(
        replace(assessment, probes=tuple(probes.values()), skipped_probes=tuple(left_out.values()))
    )


def with_experiment(assessment: Assessment, experiment: Experiment) -> Assessment:
    """Adds it, or replaces an earlier state of it. Advice given by other rules stays as it was given."""
    experiments = {each.started_at: each for each in (*assessment.experiments, experiment)}
    assessment = replace(assessment, experiments=tuple(experiments.values()))
    return assessment if advised_by_other_rules(assessment) else with_current_advice(assessment)


def with_pin(assessment: Assessment, name: str, value: str | None) -> Assessment:
    pins = {each: pinned for each, pinned in {**assessment.pins, name: value}.items() if pinned is not None}
    # The later word on a setting stands, whether it is a pin or an override.
    decisions = {
        code: replace(made, values={each: kept for each, kept in made.values.items() if each != name})
        for code, made in assessment.decisions.items()
    }
    return with_current_advice(replace(assessment, pins=pins, decisions=decisions))


def without_pins(assessment: Assessment) -> Assessment:
    return with_current_advice(replace(assessment, pins={}))


def with_decision(assessment: Assessment, code: str, decision: Decision | None) -> Assessment:
    decisions = {each: made for each, made in {**assessment.decisions, code: decision}.items() if made is not None}
    pins = {name: value for name, value in assessment.pins.items() if not decision or name not in decision.values}
    return with_current_advice(replace(assessment, pins=pins, decisions=decisions))
