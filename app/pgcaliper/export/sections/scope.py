"""What was looked at, and how."""

from pgcaliper.export.document import Details, details
from pgcaliper.export.prose import day_and_time, sentence, shown
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.facts import Facts, Origin
from pgcaliper.model.history import PROMETHEUS
from pgcaliper.model.observation import TimeRange
from pgcaliper.model.units import counted, human_duration, listed, span_of_time
from pgcaliper.model.vocabulary import Group, term

COVERED = (
    "Memory, shared_buffers, huge pages, connections, storage and the cost of the kernel's CPU mitigations. "
    "Queries, indexes and vacuum were not reviewed."
)
_ROUTES = {
    "local": "Read directly, on the server's own machine.",
    "ssh": "Read over SSH.",
    "sql": "Read through the database connection, with PostgreSQL's own functions for reading files.",
    "capture": "Read from a capture of its system files.",
    "history": "Known from its monitoring history only.",
}
_PRIVILEGES = {"superuser": "a superuser", "pg_monitor": "a member of pg_monitor", "plain": "an unprivileged role"}
_CONSTRAINTS = {"no_pooler": "a connection pooler", "no_huge_pages": "huge pages", "no_restart": "a restart"}


def method(assessment: Assessment) -> Details:
    pins = [f"{name} at {value}" for name, value in assessment.pins.items()]
    return details(
        ("Covered", COVERED),
        ("Database", _database(assessment)),
        ("Host", _host(assessment)),
        ("Workload", _workload(assessment)),
        ("Logs", _logs(assessment)),
        ("Test load", _load(assessment)),
        ("Supplied", _entered(assessment)),
        ("Assumed", _assumed(assessment.facts)),
        ("Unknown", _unresolved(assessment.facts)),
        ("Constraints", _constraints(assessment.facts)),
        ("Overridden", _overridden(assessment)),
        ("Fixed values", f"The consultant fixed {listed(pins)}, and the plan is built around that." if pins else ""),
    )


def _database(assessment: Assessment) -> str:
    collected = assessment.collected
    if not collected.by_key:
        return "No server was contacted. The figures come from a description and were not verified."
    if not collected.known("server.version"):
        return "PostgreSQL itself was not inspected."
    if not collected.known("server.privileges") and collected["server.version"].source.endswith(PROMETHEUS):
        return "Not inspected. Its statistics, and the settings that are numbers or switches, are from Prometheus."
    if sent := assessment.facts.text("server.from_text"):
        return f"No server was contacted. The figures come from text that was sent: {sent}."
    role = assessment.identity.role
    who = ", ".join(filter(None, (role, _PRIVILEGES.get(collected.text("server.privileges") or ""))))
    when = day_and_time(assessment.snapshot.taken_at if assessment.snapshot else assessment.created_at)
    return f"Inspected on {when}{f' as {who}' if who else ''}. The inspection was read-only, and read no table rows."


def _host(assessment: Assessment) -> str:
    if assessment.facts.text("server.from_text"):
        return ""
    if assessment.facts.platform.managed:
        return "A managed service does not show its host."
    return _ROUTES.get(assessment.collected.text("host.access") or "", "")


def _advised_on(time_range: TimeRange | None) -> str:
    if not time_range:
        return "The advice is based on all of it."
    when = span_of_time(time_range.start, time_range.end)
    if time_range.within:
        chosen = span_of_time(*time_range.within)
        return f"The consultant chose the part {chosen}. The advice is based on its peak period, {when}."
    if time_range.chosen:
        return f"The advice is based on the part {when}, which the consultant chose."
    return f"The advice is based on its peak period, {when}, and on the peaks of the whole period."


def _workload(assessment: Assessment) -> str:
    observation = assessment.observation
    if observation and observation.times:
        how, length = "Recorded" if observation.recorded else "Observed", human_duration(observation.seconds)
        if observation.source:
            how = f"Sampled by {observation.source}, at intervals of {human_duration(observation.interval)},"
        return f"{how} for {length} from {day_and_time(observation.started_at)}. {_advised_on(assessment.time_range)}"
    if assessment.collected.known("server.connections.total"):
        counted_for = assessment.facts.number("workload.counted_seconds")
        rates = f" Rates are means over the last {human_duration(counted_for)}." if counted_for else ""
        return f"The connection counts are those of one moment.{rates}"
    return ""


def _logs(assessment: Assessment) -> str:
    if not assessment.logs:
        return ""
    start, logs = min((log.start for log in assessment.logs if log.start), default=None), assessment.facts.logs
    covered = f", {span_of_time(start, logs.end)}" if start and logs.end else ""
    zone = " Times without a clear time zone are taken as UTC." if logs.zone_assumed else ""
    read = listed(dict.fromkeys(each.label for log in assessment.logs for each in log.formats))
    return f"Messages were counted in {read}{covered}. No statement or value was kept.{zone}"


def _load(assessment: Assessment) -> str:
    parts = []
    if assessment.probes:
        parts.append(f"{counted(len(assessment.probes), 'short probe')} put synthetic load on the server.")
    elif assessment.was_connected:
        parts.append("No probe was completed." if assessment.skipped_probes else "None was put on the server.")
    if assessment.experiments:
        parts.append(f"{counted(len(assessment.experiments), 'lab experiment')} ran on a separate, throwaway cluster.")
    return " ".join(parts)


def _entered(assessment: Assessment) -> str:
    if not assessment.collected.by_key:
        return ""
    return _values(assessment.facts, Origin.ENTERED)


def _assumed(facts: Facts) -> str:
    defaults = any(fact.origin is Origin.ASSUMED for fact in facts.under("settings").values())
    settings = "Settings that were not given are taken to have their usual defaults." if defaults else ""
    return f"{_values(facts, Origin.ASSUMED, Group.SETTINGS)} {settings}".strip()


def _unresolved(facts: Facts) -> str:
    names = [found.label for key in facts.without_default if facts.unresolved(key) and (found := term(key))]
    return f"No value was read, and no default is assumed, for: {listed(names)}." if names else ""


def _values(facts: Facts, origin: Origin, *without: Group) -> str:
    terms = [term(key) for key, fact in facts.by_key.items() if fact.origin is origin]
    kept = [each for each in terms if each and each.group not in (Group.CONSTRAINTS, *without)]
    return " ".join(f"{each.label}: {sentence(shown(facts, each.key))}" for each in kept)


def _overridden(assessment: Assessment) -> str:
    topics = [each.topic or each.title for each in assessment.findings if assessment.overridden(each)]
    return f"The consultant's own view is given on: {'; '.join(topics)}." if topics else ""


def _constraints(facts: Facts) -> str:
    ruled_out = [words for name, words in _CONSTRAINTS.items() if facts.flag(f"constraints.{name}")]
    return f"The plan has to do without {listed(ruled_out)}." if ruled_out else ""
