"""The three main answers as plain data, for the window and the report: shared_buffers, huge pages and pooling."""

from msgspec import Struct
from msgspec.structs import replace

from pgcaliper.export.figures import connections_chart, huge_page_chart
from pgcaliper.export.prose import capitalised, opening, sentence
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.charts import Bar, Chart, StackedBars
from pgcaliper.model.effects import Effect, Quantity
from pgcaliper.model.facts import Facts
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.outlook import Outlook
from pgcaliper.model.plan import Advice, Change, Disruption, Plan
from pgcaliper.model.units import MB, human_size, parse_size, percent

ANSWERED = (CheckCode.SHARED_BUFFERS, CheckCode.HUGE_PAGES, CheckCode.POOLING)
_NOTE_LENGTH = 140
_NO_GAIN = 0.995
_BEST_HIT_RATIO = 0.999
"""New pages and first reads always miss."""
_ANSWERED_SETTINGS = ("shared_buffers", "huge_pages", "vm.nr_hugepages")


class Answer(Struct, frozen=True, kw_only=True):
    subject: str
    finding: Finding
    now: str
    proposed: str = ""
    """Empty where the plan changes nothing."""
    verdict: str = ""
    """What stands in for a proposal, such as `No change needed`."""
    gain: str = ""
    """In time where that is known."""
    note: str = ""
    downtime: Disruption | None = None
    chart: Chart | None = None

    @property
    def headline(self) -> str:
        return f"{self.now} → {self.proposed}" if self.proposed else self.verdict


class ForecastReading(Struct, frozen=True):
    """The forecast at one size. A figure that is not known is empty."""

    size: str
    hit_ratio: str
    time: str
    memory: str


def answers(assessment: Assessment) -> tuple[Answer, ...]:
    """Empty until there is advice."""
    if not (advice := assessment.advice):
        return ()
    findings = {finding.code: finding for finding in advice.findings}
    makers = zip(ANSWERED, (_shared_buffers, _huge_pages, _pooling), strict=True)
    made = (make(assessment.facts, advice, findings[code]) for code, make in makers if code in findings)
    return tuple(each if each.proposed else _unchanged(each, assessment) for each in made)


def other_changes(plan: Plan) -> tuple[Change, ...]:
    """Those that no answer shows."""
    return tuple(change for change in plan.all_changes if change.name not in _ANSWERED_SETTINGS)


def time_gain(change: Change) -> str:
    """As a sentence. Empty if there is no figure, or if an answer gives it."""
    time = change.effect.estimate(Quantity.TIME) if change.effect else None
    return sentence(time.in_words("database time")) if time and change.name not in _ANSWERED_SETTINGS else ""


def forecast_reading(facts: Facts, outlook: Outlook, size: int) -> ForecastReading:
    point, hit_ratio = outlook.estimate(size), facts.number("workload.hit_ratio")
    time = ""
    if point.time is not None:
        time = "unchanged" if abs(1 - point.time) < 0.005 else f"{point.time - 1:+.0%}".replace("-", "−")
    difference = size - outlook.today
    memory = f"{'+' if difference > 0 else '−'}{human_size(abs(difference))}" if difference else "unchanged"
    hits = "" if hit_ratio is None else f"{min(max(1 - (1 - hit_ratio) * point.reads, 0), _BEST_HIT_RATIO):.1%}"
    return ForecastReading(human_size(size), hits, time, memory)


def _unchanged(answer: Answer, assessment: Assessment) -> Answer:
    finding = answer.finding
    verdicts = {
        Severity.OK: "No change needed",
        Severity.INFO: "No change planned",
        Severity.UNKNOWN: "Not known yet",
        Severity.NOT_APPLICABLE: "Not applicable",
    }
    verdict = "Dismissed" if assessment.dismissed(finding) else verdicts.get(finding.severity, "Needs attention")
    if finding.severity.needs_action and not assessment.dismissed(finding):
        return replace(answer, verdict=verdict, gain=finding.title, note=opening(finding.action, _NOTE_LENGTH))
    now = f"Now: {answer.now}. " if answer.now != "unknown" and answer.now.lower() not in finding.title.lower() else ""
    return replace(answer, verdict=verdict, note=now + sentence(finding.title))


def _change(plan: Plan, name: str) -> Change | None:
    return next((change for change in plan.changes if change.name == name), None)


def _downtime(plan: Plan, change: Change) -> Disruption:
    """That of its stage, since a pool of huge pages can turn a restart into a reboot."""
    stages = (stage.disruption for stage in plan.stages if any(each.name == change.name for each in stage.changes))
    return max((change.disruption, *stages), key=list(Disruption).index)


def _shared_buffers(facts: Facts, advice: Advice, finding: Finding) -> Answer:
    current, change, outlook = (
        facts.setting_size("shared_buffers"),
        _change(advice.plan, "shared_buffers"),
        advice.outlook,
    )
    planned = parse_size(change.proposed) if change else None
    answer = Answer(
        subject="shared_buffers",
        finding=finding,
        now=human_size(current) if current else "unknown",
        chart=outlook.chart if outlook else _buffer_sizes(facts, current, planned),
    )
    if not change or not planned:
        return answer
    if outlook:
        before, after = (forecast_reading(facts, outlook, size).hit_ratio for size in (outlook.today, planned))
        gain, note = capitalised(outlook.saving(planned)), f"Hit ratio {before} → {after}." if before else ""
        if outlook.levels_off_at is None:
            note = f"The size is provisional. {note}".strip()
        elif gain.startswith("About") and gain.endswith("time") and change.effect:
            time = change.effect.estimate(Quantity.TIME)
            gain = time.in_words("database time") if time else gain
    else:
        gain, note = _gain_without_forecast(change.effect, grows=planned > (current or 0))
    return replace(
        answer,
        proposed=human_size(planned),
        gain=gain,
        note=sentence(finding.title) if change.pinned else note,
        downtime=_downtime(advice.plan, change),
    )


def _gain_without_forecast(effect: Effect | None, *, grows: bool) -> tuple[str, str]:
    if not grows:
        freed, _, rest = effect.text.partition(". ") if effect else ("Frees memory", "", "")
        return freed.rstrip("."), rest
    note = "Sized by rule of thumb, as there is no forecast."
    time = next((each for each in effect.estimates if each.quantity is Quantity.TIME), None) if effect else None
    if time and time.low > _NO_GAIN:
        return "No measurable gain expected", note
    return (f"Up to {percent(1 - time.low)} less database time" if time else "Gain not measured"), note


def _buffer_sizes(facts: Facts, current: int | None, planned: int | None) -> StackedBars | None:
    sizes = {"Now": current, "Proposed": planned, "Data": facts.integer("server.data_size"), "RAM": facts.usable_memory}
    bars = tuple(Bar(label, (size / MB,)) for label, size in sizes.items() if size)
    return StackedBars("shared_buffers against data and RAM", "MB", ("Size",), bars) if current else None


def _huge_pages(facts: Facts, advice: Advice, finding: Finding) -> Answer:
    plan, model, in_use = advice.plan, advice.page_tables, facts.flag("server.huge_pages_in_use")
    pool, mode = _change(plan, "vm.nr_hugepages"), _change(plan, "huge_pages")
    now = {True: "in use", False: "not in use", None: "unknown"}[in_use]
    if in_use is None and facts.integer("host.huge_pages.total") == 0:
        now = "not in use"
    answer = Answer(subject="Huge pages", finding=finding, now=now, chart=huge_page_chart(model) if model else None)
    if not (change := pool or mode):
        return answer
    if pool:
        now = f"{int(pool.current):,}" if pool.current and pool.current.isdigit() else "unknown"
        now, proposed = "none" if now == "0" else now, f"{int(pool.proposed):,} pages"
    else:
        now, proposed = change.current or "unknown", change.proposed
    gain, note = finding.effect.rstrip("."), sentence(finding.title)
    if model and plan.huge_page_memory and not in_use:
        saved = model.connections * (model.per_backend_planned - model.per_backend_huge_pages)
        gain = f"Up to {human_size(saved)} less in page tables"
        if saved > model.connections * model.per_backend_now:
            gain = f"Avoids up to {human_size(saved)} of page tables for the planned buffers"
        if (freed := (model.measured or 0) - (advice.budgets.planned.page_tables if advice.budgets else 0)) > saved:
            gain = f"Frees about {human_size(freed)} of page tables"
        note = f"Reserves {human_size(plan.huge_page_memory)}, which cannot be swapped out."
        if change.effect and (time := change.effect.estimate(Quantity.TIME)):
            gain, note = time.in_words("database time"), f"{gain}. {note}"
    return replace(answer, now=now, proposed=proposed, gain=gain, note=note, downtime=_downtime(plan, change))


def _pooling(facts: Facts, advice: Advice, finding: Finding) -> Answer:
    pooler = advice.plan.pooler
    estimates = pooler.effect.estimates if pooler and pooler.effect else ()
    backends = next((round(each.value) for each in estimates if each.quantity is Quantity.BACKENDS), None)
    now = "PgBouncer" if facts.pooler else "a pooler" if facts.flag("server.behind_pooler") else "no pooler"
    now = "unknown" if now == "no pooler" and finding.severity is Severity.UNKNOWN else now
    answer = Answer(subject="Pooling", finding=finding, now=now, chart=connections_chart(facts, backends))
    if not pooler:
        return answer
    answer = replace(
        answer,
        gain=pooler.effect.text.partition(". ")[0].rstrip(".") if pooler.effect else "",
        downtime=Disruption.NONE,
    )
    if pooler.existing and (edit := next((each for each in pooler.edits if not each.if_present), None)):
        what = "pool" if edit.name.endswith("pool_size") else "limit"
        return replace(
            answer, now=f"{what} of {edit.current}", proposed=edit.proposed, note=f"In PgBouncer: {pooler.outline}."
        )
    unconfirmed = pooler.multiplexes and not facts.flag("workload.transaction_pooling_safe")
    note = f"PgBouncer in {pooler.pool_mode} mode{', once confirmed safe' if unconfirmed else ''}."
    if backends and pooler.effect and pooler.effect.estimate(Quantity.LATENCY):
        note += f" At most {backends:,} backends."
    return replace(answer, now="none", proposed=f"pool of {pooler.default_pool_size:,}", note=note)
