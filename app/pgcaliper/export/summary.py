"""An assessment in the few sentences that a manager reads."""

from collections.abc import Sequence

from msgspec import Struct

from pgcaliper.export.check_subjects import CPU, POSTGRESQL, SUBJECTS
from pgcaliper.export.prose import sentence
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.plan import Change, Disruption, Plan
from pgcaliper.model.units import counted, human_duration, listed

_MAX_UNKNOWN_TITLES = 2
_LONG_WATCH = 3600
_IDLE = "The server was idle while it was observed, so its peak load was not seen."
_SUBJECTS: dict[str, str] = {
    code: subject.title if subject is POSTGRESQL else subject.title.lower()
    for subject in SUBJECTS
    for code in subject.checks
} | dict.fromkeys(CPU.checks, "CPU mitigations")


class Summary(Struct, frozen=True, kw_only=True):
    severity: Severity
    """The worst that stands, for the verdict's colour."""
    headline: str
    cause: str
    """What the headline leaves out: who causes the bottleneck, or the worst finding."""
    caveat: str
    """What weakens the whole verdict."""
    tally: str
    """How the checks came out."""
    bottleneck: Finding | None
    """Its finding, if that calls for action."""
    remedies: tuple[str, ...]
    """The codes of the checks whose changes can relieve it."""
    pressing: tuple[Finding, ...]
    """The findings that call for action, by priority, without those whose action an earlier one has."""
    downtime: str
    unchecked: tuple[str, ...]

    @property
    def detail(self) -> str:
        return " ".join(filter(None, (self.cause, self.caveat, self.tally)))

    @property
    def verdict(self) -> str:
        return f"{self.headline}. {self.detail}"


def summarise(assessment: Assessment) -> Summary:
    standing = [finding for finding in assessment.findings if not assessment.dismissed(finding)]
    severity, headline = _headline(assessment, standing)
    advice = assessment.advice
    plan = advice.plan if advice else Plan()
    pressing = [finding for finding in standing if finding.severity.needs_action]
    return Summary(
        severity=severity,
        headline=headline,
        cause=" ".join(_opening(standing)),
        caveat=_IDLE if assessment.facts.flag("workload.idle") else "",
        tally=_tally(assessment, standing),
        bottleneck=_verdict(pressing),
        remedies=advice.diagnosis.remedies if advice and advice.diagnosis else (),
        pressing=tuple(finding for finding in pressing if not _repeats(finding, pressing, plan)),
        downtime=_downtime(plan, outside_plan(assessment)) if advice else "Not known until there is a plan.",
        unchecked=_unchecked(assessment, standing),
    )


def outside_plan(assessment: Assessment) -> list[Finding]:
    """The findings that call for an action which no stage of the plan carries out."""
    plan = assessment.advice.plan if assessment.advice else Plan()
    staged = {code for change in plan.all_changes for code in (change.finding, _check_of(change))}
    staged |= {CheckCode.POOLING} if plan.pooler else set()
    if assessment.advice and (diagnosis := assessment.advice.diagnosis) and staged & set(diagnosis.remedies):
        staged.add(CheckCode.BOTTLENECK)
    if budgets := assessment.advice.budgets if assessment.advice else None:
        # These two are often mended by another finding's change: huge pages, or a pooler.
        pooled = plan.pooler is not None and plan.pooler.multiplexes
        if pooled or budgets.planned.page_tables < budgets.now.page_tables:
            staged.add(CheckCode.PAGE_TABLES)
        if budgets.planned.fits and not budgets.now.fits:
            staged.add(CheckCode.MEMORY_BUDGET)
    return [
        finding
        for finding in assessment.findings
        if finding.severity.needs_action and finding.code not in staged and not assessment.dismissed(finding)
    ]


def _check_of(change: Change) -> str:
    """The code of the check that is named for the setting, if there is one."""
    return change.name.replace("_", "-")


def _repeats(finding: Finding, pressing: Sequence[Finding], plan: Plan) -> bool:
    """Whether its action is already that of an earlier finding, as when page tables call for smaller buffers."""
    earlier = {each.code for each in pressing[: pressing.index(finding)]}
    if finding.code == CheckCode.HUGE_PAGES and CheckCode.PAGE_TABLES in earlier:
        return plan.sysctl.get("vm.nr_hugepages", 0) > 0
    return any(_check_of(change) == finding.code and change.finding in earlier for change in plan.changes)


def _count(findings: Sequence[Finding], *severities: Severity) -> int:
    return sum(finding.severity in severities for finding in findings)


def _verdict(standing: Sequence[Finding]) -> Finding | None:
    return next((finding for finding in standing if finding.code == CheckCode.BOTTLENECK), None)


def _opening(standing: Sequence[Finding]) -> list[str]:
    verdict, worst = _verdict(standing), standing[0] if standing and standing[0].severity.needs_action else None
    if not verdict or not verdict.severity.needs_action:
        if worst:
            return [sentence(worst.title)]
        return [verdict.seen] if verdict and verdict.severity is Severity.OK else []
    outage = (
        [f"The server is also at risk of an outage. {sentence(worst.title)}"] if worst and worst is not verdict else []
    )
    return [*outage, verdict.seen]


def _headline(assessment: Assessment, standing: Sequence[Finding]) -> tuple[Severity, str]:
    unknown = [finding for finding in standing if finding.severity is Severity.UNKNOWN]
    verdict = _verdict(standing)
    if verdict and verdict.severity.needs_action:
        return standing[0].severity, verdict.title
    if _count(standing, Severity.CRITICAL):
        return Severity.CRITICAL, "This server is at risk of an outage"
    blind = 2 * len(unknown) > len(standing) - _count(standing, Severity.NOT_APPLICABLE)
    if warnings := _count(standing, Severity.WARNING):
        needs = "one finding needs" if warnings == 1 else f"{warnings} findings need"
        clear = "No bottleneck" if verdict and verdict.severity is Severity.OK else "No critical problem was found"
        opening = "Much could not be checked, and" if blind else f"{clear}, but"
        return Severity.WARNING, f"{opening} {needs} attention"
    if not assessment.advice:
        return Severity.UNKNOWN, "This server has not been assessed yet"
    unexplained = assessment.profile and verdict in unknown
    if blind or (unknown and not assessment.advice.budgets):
        return Severity.UNKNOWN, "Too little could be seen for a verdict"
    if unexplained:
        return Severity.UNKNOWN, "No fault was found, but a bottleneck cannot be ruled out"
    if overrides := sum(map(assessment.overridden, standing)):
        return Severity.INFO, f"The checks found no fault, but the consultant overrides {counted(overrides, 'result')}"
    if any(finding.severity.needs_action for finding in assessment.findings):
        return Severity.OK, "No action is called for, after the consultant's review"
    if unknown and verdict and verdict.severity is Severity.OK:
        return Severity.OK, "No bottleneck, and nothing is wrong in what could be checked"
    if unknown:
        return Severity.OK, "Nothing is wrong in what could be checked"
    return Severity.OK, "This server is in good health"


def _tally(assessment: Assessment, standing: Sequence[Finding]) -> str:
    if not assessment.advice:
        return "No checks have been run on its facts."
    sentences = []
    checks = [finding for finding in assessment.advice.findings if finding.severity is not Severity.NOT_APPLICABLE]
    kept = [finding for finding in checks if not assessment.dismissed(finding)]
    outcomes = (
        (_count(kept, Severity.CRITICAL), "is critical", "are critical"),
        (_count(kept, Severity.WARNING), "calls for a change", "call for a change"),
        (_count(kept, Severity.INFO), "is worth knowing about", "are worth knowing about"),
        (_count(kept, Severity.OK), "passed", "passed"),
        (_count(kept, Severity.UNKNOWN), "could not be made", "could not be made"),
        (len(checks) - len(kept), "was dismissed", "were dismissed"),
    )
    if parts := [f"{count} {one if count == 1 else many}" for count, one, many in outcomes if count]:
        sentences.append(f"Of the {counted(len(checks), 'check')} for this server, {listed(parts)}.")
    if overridden := [(each.topic or each.title) for each in standing if assessment.overridden(each)]:
        sentences.append(f"The consultant's own view is given on: {'; '.join(overridden)}.")
    if own := sum(not assessment.dismissed(finding) for finding in assessment.own_findings):
        sentences.append(f"The consultant adds {counted(own, 'finding')}.")
    return " ".join(sentences)


def _downtime(plan: Plan, unplanned: Sequence[Finding]) -> str:
    if not plan.all_stages:
        return (
            "The plan's scripts change no setting. The other actions may need downtime of their own."
            if unplanned
            else "None, as no change is planned."
        )
    return _stops(plan) + (" The actions outside the plan may need downtime of their own." if unplanned else "")


def _stops(plan: Plan) -> str:
    restarts = sum(stage.disruption is Disruption.RESTART for stage in plan.all_stages)
    reboots = sum(stage.disruption is Disruption.REBOOT for stage in plan.all_stages)
    stops = [
        f"{'one ' + noun if count == 1 else counted(count, noun)} of {what}"
        for count, noun, what in ((restarts, "restart", "PostgreSQL"), (reboots, "reboot", "the host"))
        if count
    ]
    if stops:
        return f"The plan needs {listed(stops)}. Clients are disconnected meanwhile, so agree a maintenance window."
    if plan.pooler and not plan.pooler.existing:
        return "PostgreSQL keeps running. Applications reconnect once, when they move to the pooler."
    return "None: the changes take effect while the server runs."


def _unchecked(assessment: Assessment, standing: Sequence[Finding]) -> tuple[str, ...]:
    gaps = []
    inspected = assessment.collected.known("server.version")
    if not assessment.collected.by_key:
        gaps.append("The server was described, not inspected, so none of its figures was verified.")
    elif not inspected and assessment.collected.known("server.from_text"):
        gaps.append("Only the text that was sent was read, and it gives no version of PostgreSQL.")
    elif not inspected:
        gaps.append("Only the host was read, and not PostgreSQL itself.")
    elif assessment.collected.text("host.access") == "none":
        but = ", except for its RAM and CPUs" if assessment.collected.known("host.memory.total") else ""
        gaps.append(f"The host could not be read{but}.")
    unknown = [finding for finding in standing if finding.severity is Severity.UNKNOWN]
    if len(unknown) > _MAX_UNKNOWN_TITLES:
        topics = listed(dict.fromkeys(_SUBJECTS.get(each.code, "the workload") for each in unknown))
        gaps.append(f"{len(unknown)} checks on {topics} could not be made, and do not count as passed.")
    else:
        gaps += [sentence(finding.title) for finding in unknown]
    if inspected and not assessment.observation:
        gaps.append("The workload was not observed over time, so its peaks may be higher than those used here.")
    elif assessment.facts.flag("workload.idle"):
        gaps.append(_IDLE)
    elif (seconds := assessment.facts.number("workload.observed_seconds")) and seconds < _LONG_WATCH:
        gaps.append(f"The workload was observed for {human_duration(seconds)}, so a peak at another time was not seen.")
    return tuple(gaps)
