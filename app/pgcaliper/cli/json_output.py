"""The JSON that scripts depend on. Fields are spelled out, so that no change to a record can alter it unnoticed."""

from collections.abc import Iterable

import click
import msgspec

from pgcaliper.export.delivery import headline
from pgcaliper.model.activity import Blocker, Connections
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.capacity import Capacity, ScenarioOutcome
from pgcaliper.model.diagnosis import Consumer
from pgcaliper.model.difference import Difference
from pgcaliper.model.effects import Effect
from pgcaliper.model.experiments import Experiment
from pgcaliper.model.logs import LogEvidence
from pgcaliper.model.outlook import Outlook
from pgcaliper.model.plan import Plan
from pgcaliper.model.scenario import ScenarioResult
from pgcaliper.model.writers import Writer, Writers
from pgcaliper.store.assessments import plain_number

FORMAT = 1
Json = dict[str, object]

_FINDING = (
    *("code", "severity", "title", "seen", "meaning", "action", "hint", "arithmetic", "checklist"),
    *("confidence", "confidence_reason", "effect", "sources"),
)
_PROBE = ("name", "clients", "tps", "summary", "runs", "unit", "latency_ms", "where", "round_trip_ms", "indicative")
_COMPARISON = ("name", "baseline", "ratio", "low", "high", "verdict", "conclusive")
_RELATION = ("name", "database", "kind", "cached", "read_share")
_CONNECTION_GROUP = (
    *("role", "database", "application", "address"),
    *("connections", "active", "idle", "idle_in_transaction", "oldest", "longest_idle"),
)
_COUNTS = ("rows_per_transaction", "reads_per_transaction", "disk_reads_per_transaction")
_CONFIGURATION = (
    "name",
    "tps",
    "settings",
    "page_tables",
    "pool_size",
    "latency_ms",
    "cpu_ms_per_transaction",
    *_COUNTS,
)
_LOAD = ("write_share", *_COUNTS, "reads_at_four_times", "data_to_buffers", "busy", "idle")
_TREND_LIMIT = ("subject", "resource", "at", "earliest", "latest")
_POINT = ("size", "reads", "low", "high", "disk_reads", "time", "time_low", "time_high")


def print_json(document: Json) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode({"format": FORMAT} | document, enc_hook=plain_number)))


def _fields(record: object, *names: str) -> Json:
    return {name: getattr(record, name) for name in names}


def _each(records: Iterable[object], *names: str) -> list[Json]:
    return [_fields(record, *names) for record in records]


def assessment_json(assessment: Assessment) -> Json:
    plan = assessment.advice.plan if assessment.advice else Plan()
    outlook = assessment.advice.outlook if assessment.advice else None
    return {
        "facts": {
            key: _fields(fact, "value", "origin", "source") for key, fact in sorted(assessment.facts.by_key.items())
        },
        "findings": _each(assessment.findings, *_FINDING),
        "plan": _plan(plan),
        "probes": _each(assessment.probes, *_PROBE),
        "skipped_probes": _each(assessment.skipped_probes, "name", "reason"),
        "diagnosis": _diagnosis(assessment),
        "logs": _logs(assessment.facts.logs),
        "capacity": capacity_json(assessment.advice.capacity if assessment.advice else None),
        "planned_capacity": capacity_json(assessment.advice.planned_capacity if assessment.advice else None),
        "trends": _each(assessment.trends, "subject", "level", "per_day", "low", "high", "clear"),
        "trend_limit": assessment.trend_limit and _fields(assessment.trend_limit, *_TREND_LIMIT),
        "scenarios": scenarios_json(assessment),
        "forecast": outlook and _forecast(outlook),
        "stretch": assessment.time_range and _fields(assessment.time_range, "start", "end", "chosen"),
        "relations": _each(assessment.forecast.relations if assessment.forecast else (), *_RELATION),
        "holders": _each(assessment.facts.connection_groups, *_CONNECTION_GROUP),
        "pooler_edits": _each(
            plan.pooler.edits if plan.pooler else (), "name", "database", "role", "current", "proposed"
        ),
        "role_settings": _each(plan.role_changes, "name", "role", "database", "current", "inherited", "proposed"),
        "since_baseline": assessment.since_baseline and difference_json(assessment.since_baseline),
        "effects": {name: _effect(effect) for name, effect in plan.effects.items()},
    }


def _logs(logs: LogEvidence) -> list[Json]:
    return [
        _fields(each, "kind", "count", "first", "last", "mean", "largest")
        | {"outdated": each.kind in logs.outdated, "episodes": _each(each.episodes, "start", "end", "count")}
        for each in logs.messages
    ]


def _plan(plan: Plan) -> Json:
    return {
        "settings": plan.settings,
        "sysctl": plan.sysctl,
        "pooler": plan.pooler and _fields(plan.pooler, "pool_mode", "default_pool_size", "max_client_conn"),
    }


def scenarios_json(assessment: Assessment) -> list[Json]:
    return [scenario_json(result) for result in assessment.scenario_results]


def scenario_json(result: ScenarioResult) -> Json:
    def outcome(each: ScenarioOutcome) -> Json:
        return _fields(each, "verdict", "reason", "deciding") | {"capacity": capacity_json(each.capacity)}

    return {
        "name": result.scenario.title,
        "supposed": _fields(result.scenario, "traffic", "connections", "memory", "cpus", "iops", "other_facts"),
        **outcome(result.as_configured),
        "plan": _plan(result.plan),
        "with_plan": outcome(result.with_plan),
    }


def _diagnosis(assessment: Assessment) -> Json | None:
    profile, diagnosis = assessment.profile, assessment.advice.diagnosis if assessment.advice else None
    if not profile or not diagnosis:
        return None
    return {
        **_fields(diagnosis, "bottleneck", "second"),
        **_fields(profile, "active_sessions", "pooler_queue"),
        "shares": {each: _fields(share, "value", "low", "high") for each, share in profile.shares.items()},
        "blockers": [_of_client(each, "state", "blocked", "seconds", "pid", "ended_at") for each in profile.blockers],
        "wait_events": _each(profile.wait_events, "name", "wait_class", "share"),
        "applications": [_of_client(each, "share", "shares") for each in profile.clients],
        "queries": [_of_client(each, "query_id", "share", "shares") for each in profile.queries],
        "spills": _writers(profile.spills),
        "wal": _writers(profile.wal),
        "timeline": [
            {
                **_fields(event, "kind", "start", "end", "size"),
                "most_connections": event.most_connections and _of_client(event.most_connections, "count"),
                "most_spilled": event.most_spilled and _of_client(event.most_spilled, "query_id", "size", "share"),
                "most_time": event.most_time and _of_client(event.most_time, "share"),
            }
            for event in profile.timeline
        ],
    }


def capacity_json(capacity: Capacity | None) -> Json | None:
    if capacity is None:
        return None
    return {
        "first": capacity.first and capacity.first.resource,
        "limits": _each(capacity.limits, "resource", "multiple", "low", "high", "applies", "basis"),
    }


def _writers(written: Writers) -> Json:
    writers = [_of_client(each, "query_id", "size", "share") for each in written.writers]
    return _fields(written, "total", "source", "estimated", "unattributed") | {"writers": writers}


def _of_client(record: Blocker | Connections | Consumer | Writer, *names: str) -> Json:
    return _fields(record.client, "role", "application") | _fields(record, *names)


def _forecast(outlook: Outlook) -> Json:
    return {
        "reach": outlook.measured_up_to,
        "enough": outlook.levels_off_at,
        "points": _each(outlook.points, *_POINT),
        "other_memory": [
            {"memory": option.memory, "point": option.point and _fields(option.point, *_POINT)}
            for option in outlook.memory_options
        ],
    }


def _effect(effect: Effect) -> Json:
    return {"text": effect.text, "estimates": _each(effect.estimates, "quantity", "value", "low", "high")}


def experiment_json(experiment: Experiment) -> Json:
    return {
        **_fields(experiment, "kind", "workload", "server_version", "clients", "scale", "seconds", "summary"),
        "alternated": experiment.alternated,
        "arms": _each(experiment.configurations, *_CONFIGURATION),
        "likeness": experiment.real_load
        and {"server": _fields(experiment.real_load, *_LOAD), "lab": _fields(experiment.lab_load, *_LOAD)},
        "comparisons": _each(experiment.comparisons, *_COMPARISON),
    }


def difference_json(difference: Difference) -> Json:
    verdict = difference.verdict
    return {
        "label": difference.label,
        "verdict": verdict and _fields(verdict, "outcome", "figure", "reasons") | {"headline": headline(difference)},
        "periods": difference.periods and _each(difference.periods, "start", "end", "kind"),
        "own_figures": _each(difference.own_figures, "label", "before", "after", "unit"),
        "delivered": [
            _fields(each, "key", "label", "group", "unit", "before", "after", "kept", "attributed")
            | {"interval": each.interval and _fields(each.interval, "low", "high")}
            | {"promised": each.promised and _fields(each.promised, "value", "low", "high")}
            for each in difference.delivered
        ],
        "facts": _each(difference.facts, "key", "before", "after", "incidental"),
        "settings": _each(difference.settings, "key", "before", "after", "incidental"),
        "findings": {
            state: _each(getattr(difference, state), "code", "severity", "title")
            for state in ("resolved", "new", "unchanged")
        },
        "comparisons": _each(difference.comparisons, *_COMPARISON),
        "warnings": (*difference.load_notes, *difference.warnings),
    }
