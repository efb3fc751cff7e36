"""Headroom and scenarios in words, tables and a chart, for the window, the report and the terminal."""

from collections.abc import Sequence

from pgcaliper.export.document import Column, Table
from pgcaliper.model.capacity import FAR, Capacity, ResourceLimit, ScenarioOutcome, times
from pgcaliper.model.charts import Range, RangeBars, RangeRow, ReferenceLine
from pgcaliper.model.plan import Advice, Plan
from pgcaliper.model.scenario import Scenario, ScenarioResult
from pgcaliper.model.units import listed
from pgcaliper.model.vocabulary import term

SUPPOSITION = "Scenarios are suppositions. They change no fact, finding or plan about the server as it is."
NOT_OBSERVED = "Headroom needs an observed workload. Observe the server at a busy time."
_NO_HEADROOM = 1.05


def headroom(capacity: Capacity) -> str:
    """Such as `2.4×, limited by CPU`."""
    if sooner := capacity.possibly_sooner:
        return f"at least {times(sooner.low or 0)}"
    if (first := capacity.first) and first.multiple is not None:
        return f"{times(first.multiple)}, limited by {first.resource.noun}"
    bounds = [each.low for each in capacity.limits if each.low is not None]
    if not bounds or any(each.unknown for each in capacity.limits):
        return "unknown"
    return f"over {times(FAR)}" if min(bounds) >= FAR else f"at least {times(min(bounds))}"


def headroom_line(advice: Advice | None) -> str:
    """With the range of the first limit."""
    if not (capacity := advice.capacity if advice else None):
        return ""
    if (first := capacity.first) and not capacity.possibly_sooner:
        return f"Headroom: {first.shown}, limited by {first.resource.noun}"
    return f"Headroom: {headroom(capacity)}"


def today_and_planned(today: Capacity, planned: Capacity | None) -> str:
    if planned is None or headroom(planned) == headroom(today):
        return f"{headroom(today)}."
    return f"{headroom(today)}. After the plan: {headroom(planned)}."


def headroom_sentence(today: Capacity | None, planned: Capacity | None) -> str:
    """For a reader who has not met the term. Empty if it is unknown."""

    def limit(capacity: Capacity, of_what: str = "") -> str:
        first = capacity.first
        if first and first.multiple is not None and not capacity.possibly_sooner:
            figure = first.shown if first.shown.startswith("at least") else f"about {first.shown}"
            return f"{figure}{of_what}, limited by {first.resource.noun}"
        return "" if headroom(capacity) == "unknown" else f"{headroom(capacity)}{of_what}"

    if not today or not limit(today):
        return ""
    now = f"The server can carry {limit(today, ' the observed peak traffic')}."
    if (first := today.first) and (first.multiple or 0) < _NO_HEADROOM:
        now = f"Little or none: the observed peak is near the limit of {first.resource.noun}."
    after = f"After the plan: {limit(planned)}." if planned and limit(planned) not in ("", limit(today)) else ""
    return " ".join(filter(None, (now, after, not_seen(today))))


def not_seen(capacity: Capacity) -> str:
    unknown = [each.resource.noun for each in capacity.limits if each.unknown]
    return f"No limit could be estimated for {listed(unknown)}." if unknown else ""


def _compared(today: Capacity, planned: Capacity | None) -> tuple[tuple[str, ...], list[tuple[ResourceLimit, ...]]]:
    """The headings, and each resource's limits under them. A plan that moves no limit gets no heading."""
    moved = planned and any(each.shown != planned[each.resource].shown for each in today.limits)
    capacities = (today, planned) if planned and moved else (today,)
    rows = [tuple(capacity[each.resource] for capacity in capacities) for each in today.limits]
    return ("Today", "After the plan")[: len(capacities)], [row for row in rows if any(each.applies for each in row)]


def headroom_chart(today: Capacity, planned: Capacity | None, nearest: int | None = None) -> RangeBars:
    """With `nearest`, only that many of the resources whose limits are known, the first to run out on top."""

    def drawn(limit: ResourceLimit) -> Range | None:
        return None if limit.low is None else Range(limit.low, limit.multiple, limit.high)

    parts, rows = _compared(today, planned)
    if nearest:
        known = [row for row in rows if row[0].low is not None]
        rows = sorted(known, key=lambda row: row[0].multiple or row[0].low or 0)[:nearest]
    return RangeBars(
        "Traffic at which each resource runs out",
        "multiple of the observed peak",
        parts,
        tuple(
            RangeRow(row[0].resource.label, tuple(map(drawn, row)), tuple(each.shown for each in row)) for row in rows
        ),
        ReferenceLine(1, "Observed peak"),
    )


def headroom_table(today: Capacity, planned: Capacity | None, *, for_client: bool = False) -> Table:
    """A client's leaves out what was not seen, and what the operator could do to see more."""
    headings, limits = _compared(today, planned)
    rows = []
    for row in limits:
        if for_client and all(each.low is None for each in row):
            continue
        explained = next((each for each in row if each.low is not None), row[0])
        basis = explained.basis if for_client else f"{explained.basis} {explained.hint}".rstrip()
        rows.append((row[0].resource.label, *(each.shown for each in row), basis))
    figures = (Column(heading, 19) for heading in headings)
    return Table((Column("Resource", 20, "name"), *figures, Column("Basis", 46)), tuple(rows))


def supposed(scenario: Scenario) -> str:
    """Everything that the scenario supposes."""
    others = [
        f"{about.label}: {about.show(value)}" for key, value in scenario.other_facts.items() if (about := term(key))
    ]
    return "; ".join([scenario.description, *others])


def first_to_break(outcome: ScenarioOutcome) -> str:
    capacity = outcome.capacity
    limit = capacity[outcome.deciding[0]] if outcome.verdict == "fails" else capacity.first
    return f"{limit.resource.label}, at {limit.shown}" if limit else "None found"


def plan_changes(plan: Plan) -> list[str]:
    changes = [f"{each.name}: {each.current or 'not seen'} → {each.proposed}" for each in plan.changes]
    return [*changes, *([f"PgBouncer: {plan.pooler.outline}"] if plan.pooler else [])]


def scenario_table(results: Sequence[ScenarioResult]) -> Table:
    columns = Column("Scenario (supposed)", 34, "name"), Column("Today's settings", 17), Column("First limit", 32)
    rows = tuple(
        (
            each.scenario.title,
            each.as_configured.verdict.title(),
            first_to_break(each.as_configured),
            each.with_plan.verdict.title(),
        )
        for each in results
    )
    return Table((*columns, Column("With its plan", 17)), rows)


def verdict_text(outcome: ScenarioOutcome) -> str:
    return f"{outcome.verdict.title()}. {outcome.reason}"
