"""An assessment that follows an earlier one of the same server."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from pgcaliper.measure.compare import compare
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.difference import OwnFigure
from pgcaliper.model.errors import Failure
from pgcaliper.model.facts import Origin
from pgcaliper.model.findings import CheckCode
from pgcaliper.model.vocabulary import Volatility, term
from pgcaliper.workflows.assessing import measured_facts, with_current_scenarios, with_earlier_pages, with_entries

_ADVISED_BUFFERS = "workload.advised_buffers"
_STILL_TRUE_LATER = (Volatility.STABLE, Volatility.DRIFTING)
_NUMBER_WITH_UNIT = re.compile(r"([1-9]\d{0,2}(?:,\d{3}){1,4}|\d{1,15})(\.\d{1,9})? ?([^\d\s.,].{0,19})?")
_FIGURE_AND_UNIT = re.compile(r"\d[\d.,]*%? ?\w*")
_LONGEST_LABEL = 60


def following(earlier: Assessment, later: Assessment) -> Assessment:
    """The later one with the earlier one's name, decisions, pins, constraints, entries, scenarios and cache snapshots.

    What it has of its own stands.
    """
    now, then = measured_facts(later), measured_facts(earlier)

    def still_holds(key: str) -> bool:
        if not (about := term(key)) or about.volatility not in _STILL_TRUE_LATER:
            return False
        # An entry that stood in for a measurement gives way to one. One that corrected a measurement stays.
        return now[key].origin is not Origin.MEASURED or now[key].value == then[key].value

    entries = {key: value for key, value in earlier.entered.items() if key not in later.entered and still_holds(key)}
    outlook = earlier.advice.outlook if earlier.advice else None
    advised = outlook.advised if outlook and not outlook.pinned else earlier.facts.integer(_ADVISED_BUFFERS)
    if advised and advised == later.facts.setting_size("shared_buffers"):
        entries[_ADVISED_BUFFERS] = advised
    if not earlier.redacted:
        later = replace(later, name=later.name or earlier.name, client=later.client or earlier.client)
    if earlier.scenarios and not later.scenarios:
        later = with_current_scenarios(replace(later, scenarios=earlier.scenarios))
    later = with_earlier_pages(later, earlier)
    decided = _with_decisions_of(earlier, later)
    if entries or (decided.pins, decided.decisions) != (later.pins, later.decisions):
        later = with_entries(decided, entries)
    return with_baseline(later, earlier)


def _with_decisions_of(earlier: Assessment, later: Assessment) -> Assessment:
    """The consultant's own findings belong to one visit, and so do the decisions about them."""
    own_findings = {finding.code for finding in earlier.own_findings}
    settled = {*later.pins, *(name for decision in later.decisions.values() for name in decision.values)}

    def unsettled(values: dict[str, str]) -> dict[str, str]:
        return {name: value for name, value in values.items() if name not in settled}

    decisions = {
        code: replace(decision, values=unsettled(decision.values))
        for code, decision in earlier.decisions.items()
        if code not in own_findings and (code != CheckCode.SAFEGUARDS or _hazards(earlier) == _hazards(later))
    }
    return replace(later, pins=unsettled(earlier.pins) | later.pins, decisions=decisions | later.decisions)


def _hazards(assessment: Assessment) -> list[str]:
    """The safeguards share one finding, and a decision about one hazard must not hide another."""
    titles = (each.title for each in assessment.findings if each.code == CheckCode.SAFEGUARDS)
    return [_FIGURE_AND_UNIT.sub("", title) for title in titles]


def changed_settings(earlier: Assessment, later: Assessment) -> list[str]:
    return [each.key.removeprefix("settings.") for each in compare(earlier, later).settings]


def with_baseline(later: Assessment, earlier: Assessment) -> Assessment:
    return replace(later, since_baseline=compare(earlier, later))


def parse_own_figure(label: str, before: str, after: str) -> OwnFigure:
    """From what the consultant typed, such as `p95 latency`, `120 ms` and `85 ms`."""
    label = " ".join(label.split())
    if not 0 < len(label) <= _LONGEST_LABEL:
        raise Failure(f"A figure needs a name of up to {_LONGEST_LABEL} characters.", "Name it like “p95 latency”.")
    (old, old_unit), (new, new_unit) = _number_and_unit(before), _number_and_unit(after)
    if old_unit and new_unit and old_unit != new_unit:
        raise Failure(f"“{label}” is in {old_unit} before and in {new_unit} after.", "Give both in the same unit.")
    return OwnFigure(label, old, new, old_unit or new_unit)


def _number_and_unit(text: str) -> tuple[float, str]:
    if not (match := _NUMBER_WITH_UNIT.fullmatch(" ".join(text.split()))):
        raise Failure(f"{text!r} is not a number.", "Write it like 120 ms, 0.4% or 1,500.")
    return float(match[1].replace(",", "") + (match[2] or "")), match[3] or ""


def with_own_figures(later: Assessment, added: Iterable[OwnFigure], removed: str = "") -> Assessment:
    """A figure replaces one with the same label. `removed` is the label of one to take out."""
    if not (difference := later.since_baseline):
        return later
    kept = (each for each in difference.own_figures if each.label != removed)
    figures = {each.label: each for each in (*kept, *added)}
    return replace(later, since_baseline=replace(difference, own_figures=tuple(figures.values())))
