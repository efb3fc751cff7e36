"""What a release stored wrongly or only as text, corrected as its files are opened."""

from msgspec.structs import replace

from pgcaliper.model.assessment import Assessment
from pgcaliper.model.difference import Delivered
from pgcaliper.model.units import Unit

_RELEASED_RESTART_TEXT = "The server restarted."


def corrected(assessment: Assessment) -> Assessment:
    return _with_restarts_flagged(_with_waits_in_seconds(assessment))


def _with_restarts_flagged(assessment: Assessment) -> Assessment:
    if not (observation := assessment.observation):
        return assessment
    markers = tuple(
        replace(each, restart=True) if each.gap and each.text == _RELEASED_RESTART_TEXT else each
        for each in observation.markers
    )
    return replace(assessment, observation=replace(observation, markers=markers))


def _with_waits_in_seconds(assessment: Assessment) -> Assessment:
    difference = assessment.since_baseline
    if not difference or difference.wait_in_seconds or not any(map(_is_pooler_wait, difference.delivered)):
        return assessment
    rows = tuple(_in_seconds(row) if _is_pooler_wait(row) else row for row in difference.delivered)
    return replace(assessment, since_baseline=replace(difference, delivered=rows, wait_in_seconds=True))


def _is_pooler_wait(row: Delivered) -> bool:
    return row.key == "pooler-wait"


def _in_seconds(row: Delivered) -> Delivered:
    row = replace(row, before=row.before * Unit.MILLISECONDS.factor, after=row.after * Unit.MILLISECONDS.factor)
    # It was held against the forecast in the wrong unit too.
    return row if row.kept == "not applied" else replace(row, kept=None)
