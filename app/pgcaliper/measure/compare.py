"""How a later assessment differs from an earlier one."""

from collections.abc import Iterator, Sequence

from pgcaliper.measure.delivery import compare_workloads
from pgcaliper.measure.delivery.changes import was_applied
from pgcaliper.measure.mitigations import published_context, what_differs
from pgcaliper.measure.statistics import FEWEST_RUNS, unpaired_ratio
from pgcaliper.model.activity import quoted
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.difference import ChangedFact, Difference
from pgcaliper.model.experiments import Comparison
from pgcaliper.model.facts import Facts, Value
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.login_limit import login_limit
from pgcaliper.model.probes import ProbeResult
from pgcaliper.model.units import counted, human_number, listed
from pgcaliper.model.vocabulary import Group, Term, Volatility, term

# A reading that moves by itself is listed only when it has moved by more than this.
DRIFT = 0.1
_MOVE_BY_THEMSELVES = (Volatility.DRIFTING, Volatility.MOMENTARY)
_DERIVED = ("shared_memory_size", "shared_memory_size_in_huge_pages", "num_os_semaphores", "huge_pages_status")
_HARDWARE = ("host.cpu.model", "host.cpu.count", "host.cpu.limit", "host.memory.total", "host.storage.class")
_QUIET_BELOW = {"workload.transactions_per_second": 50, "server.connections.active": 4}
_LOGIN_LIMIT = "server.login_limit"
_CHECKED = (Severity.OK, Severity.INFO, Severity.NOT_APPLICABLE)

Pair = tuple[ProbeResult, ProbeResult]


def compare(before: Assessment, after: Assessment) -> Difference:
    changed = list(_changed(before.facts, after.facts))
    settings = tuple(each for each in changed if each.key.startswith("settings."))
    earlier = {probe.name: probe for probe in before.probes}
    pairs = [(earlier[probe.name], probe) for probe in after.probes if probe.name in earlier]
    comparisons = _comparisons([pair for pair in pairs if _comparable(pair)])
    was = {finding.code: finding for finding in _open_findings(before)}
    now = {finding.code: finding for finding in after.findings}
    open_now = _open_findings(after)
    resolved = [each for code, each in was.items() if code in now and _is_resolved(now[code], before, after)]
    made = [each for each in settings if not each.incidental]
    other_machine = list(_other_machine(before.facts, after.facts))
    delivery = compare_workloads(before, after, [each.label for each in made], " ".join(other_machine))
    # The consultant's figures were entered against one baseline, and stay as long as it does.
    stored = after.since_baseline
    return Difference(
        label=what_differs(before.facts, after.facts) or _label(made, delivery.changes),
        before_at=before.created_at,
        after_at=after.created_at,
        facts=tuple(each for each in changed if not each.key.startswith("settings.")),
        settings=(*settings, *_changed_overrides(before.facts, after.facts)),
        resolved=tuple(resolved),
        new=tuple(finding for finding in open_now if finding.code not in was),
        unchanged=tuple(finding for finding in open_now if finding.code in was),
        comparisons=comparisons,
        warnings=(
            *_unlike_servers(before, after),
            *other_machine,
            *(() if delivery.periods else _unlike_activity(before.facts, after.facts)),
            *_unchecked([each for each in was.values() if each not in resolved], now),
            *_unlike_probes(before, after, pairs),
        ),
        context=published_context(before.facts, after.facts),
        verdict=delivery.verdict,
        delivered=delivery.rows,
        load_notes=delivery.notes,
        periods=delivery.periods,
        own_figures=stored.own_figures if stored and stored.before_at == before.created_at else (),
        wait_in_seconds=True,
    )


def _is_resolved(now: Finding, before: Assessment, after: Assessment) -> bool:
    if now.code != CheckCode.STORAGE_CLASS or now.severity is not Severity.UNKNOWN or not before.advice:
        return now.severity in _CHECKED
    # The class may have been inferred from reads that a larger cache has since ended. The storage is the same.
    planned = [change.name for change in before.advice.plan.changes if change.finding == now.code]
    return bool(planned) and all(was_applied(name, before, after) for name in planned)


def _open_findings(assessment: Assessment) -> list[Finding]:
    return [each for each in assessment.findings if each.severity.needs_action and not assessment.dismissed(each)]


def _changed_overrides(before: Facts, after: Facts) -> Iterator[ChangedFact]:
    """Settings of roles and databases, which only an inspection reads."""
    if not (before.known("server.privileges") and after.known("server.privileges")):
        return
    was, now = login_limit(before), login_limit(after)
    if was and now and was.label == now.label and was.allowed != now.allowed:
        yield ChangedFact(_LOGIN_LIMIT, f"CONNECTION LIMIT of the {was.label}", str(was.allowed), str(now.allowed))
    old, new = ({(each.name, each.role, each.database): each.value for each in f.overrides} for f in (before, after))
    for key in sorted(old.keys() | new.keys()):
        if old.get(key) != new.get(key):
            name, role, database = key
            scopes = (f" for role {quoted(role)}" if role else ""), (f" in {quoted(database)}" if database else "")
            yield ChangedFact(
                f"settings.{name}", name + "".join(scopes), old.get(key, "not set"), new.get(key, "not set")
            )


def _changed(before: Facts, after: Facts) -> Iterator[ChangedFact]:
    """What is unknown on either side is not known to have changed."""
    for key in after.by_key:
        about, old, new = term(key), before[key].value, after[key].value
        if about is None or about.group is Group.PROBES or about.volatility is Volatility.CLOCK:
            continue
        if old is not None and new is not None and _differs(about, old, new):
            yield ChangedFact(key, about.label, about.show(old), about.show(new), _incidental(about, before, after))


def _incidental(about: Term, before: Facts, after: Facts) -> bool:
    """A reading that moves by itself, or a setting that the server works out from others."""
    if about.group is not Group.SETTINGS:
        return about.volatility in _MOVE_BY_THEMSELVES
    name = about.label
    details = [facts.setting_details.get(name) for facts in (before, after)]
    return name in _DERIVED or all(detail and detail.source in ("default", "override") for detail in details)


def _differs(about: Term, old: Value, new: Value) -> bool:
    if about.show(old) == about.show(new):
        return False
    if isinstance(old, str | bool) or isinstance(new, str | bool) or about.volatility not in _MOVE_BY_THEMSELVES:
        return True
    return _apart(old, new, DRIFT)


def _apart(old: float | None, new: float | None, share: float) -> bool:
    return old is not None and new is not None and abs(new - old) > share * max(abs(old), abs(new))


def _label(settings: Sequence[ChangedFact], changes: Sequence[str]) -> str:
    if not settings:
        return f"Changed: {listed(changes)}" if changes else "Same kernel and settings"
    if len(settings) <= 2:
        return ", ".join(f"{each.label} {each.after}" for each in settings)
    return f"{counted(len(settings), 'setting')} changed"


def _comparable(pair: Pair) -> bool:
    return pair[0].unit == pair[1].unit and all(
        len(probe.runs) >= FEWEST_RUNS and all(1e-9 < run < 1e12 for run in probe.runs) for probe in pair
    )


def _comparisons(pairs: Sequence[Pair]) -> tuple[Comparison, ...]:
    return tuple(
        unpaired_ratio(_speeds(new), _speeds(old), among=len(pairs)).comparison(new.name, "before", new.title)
        for old, new in pairs
    )


def _speeds(probe: ProbeResult) -> Sequence[float]:
    """A time is turned into a rate, so that more is always faster."""
    return probe.runs if probe.unit == "TPS" else [1 / run for run in probe.runs]


def _unlike_servers(before: Assessment, after: Assessment) -> Iterator[str]:
    old, new = before.facts, after.facts
    if after.created_at.timestamp() < before.created_at.timestamp():
        yield "The assessment given as the later one was made first."
    named = before.identity.host and after.identity.host and not (before.redacted or after.redacted)
    if named and (before.identity.host, before.identity.port) != (after.identity.host, after.identity.port):
        yield "The two were reached at different addresses, so they may be different servers."
    if {old.flag("server.standby"), new.flag("server.standby")} == {True, False}:
        yield "One is a primary and the other a standby. To see two nodes side by side, put both in one report."
    if any(old.text(key) != new.text(key) for key in ("host.access", "server.privileges")):
        yield "The two had different access to the server. What only one of them could see is not listed as a change."
    if _apart(old.number("server.data_size"), new.number("server.data_size"), 0.25):
        yield "The amount of data differs by more than a quarter."


def _other_machine(old: Facts, new: Facts) -> Iterator[str]:
    for change in _changed(old, new):
        # A new kernel keeps a little more or less of the same RAM for itself.
        slight = change.key == "host.memory.total" and not _apart(old.number(change.key), new.number(change.key), 0.02)
        if change.key in _HARDWARE and not slight:
            yield f"The hardware differs. {change.label}: {change.before}, then {change.after}."
    if old.major_version and new.major_version and old.major_version != new.major_version:
        yield f"PostgreSQL went from version {old.major_version:g} to {new.major_version:g}."


def _unlike_activity(old: Facts, new: Facts) -> Iterator[str]:
    """For assessments whose workloads cannot be compared sample by sample."""
    if any(_busier(old.number(key), new.number(key), quiet) for key, quiet in _QUIET_BELOW.items()):
        yield "The server was much busier during one assessment than during the other."


def _busier(old: float | None, new: float | None, quiet: float) -> bool:
    return _apart(old, new, 0.5) and max(old or 0, new or 0) >= quiet


def _unchecked(were_open: Sequence[Finding], now: dict[str, Finding]) -> Iterator[str]:
    for finding in were_open:
        if finding.code not in now or now[finding.code].severity is Severity.UNKNOWN:
            yield f"“{finding.title}” was not checked the second time, so it is not known to be resolved."


def _unlike_probes(before: Assessment, after: Assessment, pairs: Sequence[Pair]) -> Iterator[str]:
    shared = {new.name for _, new in pairs}
    alone = [probe.title for probe in (*before.probes, *after.probes) if probe.name not in shared]
    if alone and before.probes and after.probes:
        yield f"Only one of the two ran these probes: {', '.join(alone)}."
    if few := [pair[1].title for pair in pairs if pair[1].runs and not _comparable(pair)]:
        yield f"These probes have too few like runs for an interval: {', '.join(few)}."
    compared = [pair for pair in pairs if _comparable(pair)]
    ways: dict[str, list[str]] = {}
    for old, new in compared:
        for way in _unlike_runs(old, new):
            ways.setdefault(way, []).append(new.title)
    for way, titles in ways.items():
        yield f"{way}: {', '.join(titles)}."
    if any(probe.indicative for pair in compared for probe in pair):
        yield (
            "Quick probes are only indicative: their intervals hold the noise within a minute, "
            "not how the machine varies from one day to the next."
        )


def _unlike_runs(old: ProbeResult, new: ProbeResult) -> Iterator[str]:
    if old.where != new.where:
        yield "The load came from the server's host in one and from another machine in the other"
    if old.clients != new.clients:
        yield "The number of clients differs"
    if old.scale != new.scale:
        yield "The size of the test data differs"
    if old.seconds != new.seconds:
        yield f"The runs lasted {human_number(old.seconds)} s, then {human_number(new.seconds)} s"
    if old.pgbench_version.partition(".")[0] != new.pgbench_version.partition(".")[0]:
        yield "The version of pgbench differs"
    trips = (old.round_trip_ms or 0, new.round_trip_ms or 0)
    if max(trips) > 0.5 and _apart(old.round_trip_ms, new.round_trip_ms, 0.33):
        yield "The network's round trip differs by more than a third"
