"""The real workload as it was watched, the logs, and the probes."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice

from pgcaliper.export.diagnosis_tables import TIMELINE, timeline_table
from pgcaliper.export.document import Block, Charts, Column, Heading, Paragraph, Table
from pgcaliper.export.figures import MAX_POINTS, client_curve_chart, marked, panel_chart, sessions_chart
from pgcaliper.export.log_tables import log_table
from pgcaliper.export.prose import capitalised, day_and_time
from pgcaliper.export.sections.findings import reported
from pgcaliper.export.sections.server import known_terms, readings
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.facts import Origin
from pgcaliper.model.findings import CheckCode
from pgcaliper.model.observation import HOST_NOT_READ, Observation
from pgcaliper.model.panels import MAIN_PANELS, OTHER_PANELS, POOLER_PANELS
from pgcaliper.model.probes import ProbeResult
from pgcaliper.model.units import counted, human_duration, human_number, listed
from pgcaliper.model.vocabulary import Group

_MAX_PANELS = 10
_MAX_MARKERS = 20


def measurements(assessment: Assessment) -> Iterator[Block]:
    if assessment.observation and assessment.observation.times:
        yield from _workload(assessment, assessment.observation)
    bottleneck_is_written_out = any(each.code == CheckCode.BOTTLENECK for each in reported(assessment))
    if not bottleneck_is_written_out and (messages := log_table(assessment.facts.logs)).rows:
        yield Heading("The logs")
        yield messages
        if (timeline := timeline_table(assessment.facts)).rows:
            yield Paragraph("", TIMELINE, introduces=True)
            yield timeline
    if assessment.probes:
        yield from _probes(assessment.probes)


def _workload(assessment: Assessment, observation: Observation) -> Iterator[Block]:
    time_range, facts = assessment.time_range, assessment.facts
    yield Heading("The real workload")
    yield Paragraph(
        f"The server's own traffic was sampled {counted(len(observation.times), 'time')} over "
        f"{human_duration(observation.seconds)}, from {day_and_time(observation.started_at)}.",
        introduces=True,
    )
    if terms := [each for each in known_terms(facts, Group.WORKLOAD) if each.key != "workload.observed_seconds"]:
        yield readings(facts, terms, Origin.MEASURED)
    if sessions := sessions_chart(assessment):
        yield Charts((sessions,))
    # A panel in which nothing happened takes room and says nothing.
    panels = (*MAIN_PANELS[1:], *POOLER_PANELS[:3], *OTHER_PANELS)
    lively = (panel for panel in panels if any(any(observation.series.get(name, ())) for name in panel.series))
    charts = tuple(islice(filter(None, (panel_chart(observation, panel, time_range) for panel in lively)), _MAX_PANELS))
    if charts:
        thinned = len(observation.times) > MAX_POINTS
        yield Charts(charts, "Each point is the highest sample of its interval." if thinned else "")
    if markers := marked(observation):
        yield Table(
            (Column("Mark", 8), Column("When (UTC)", 22), Column("What happened", 70)),
            tuple(
                (str(number), _clock(marker.time), ("Gap: " if marker.gap else "") + marker.text)
                for number, marker in enumerate(markers[:_MAX_MARKERS], 1)
            ),
        )
        if len(markers) > _MAX_MARKERS:
            yield Paragraph(f"The assessment holds {counted(len(markers) - _MAX_MARKERS, 'later mark')}.", quiet=True)
    # The scope says that already.
    yield from (Paragraph(note, quiet=True) for note in observation.notes if not note.startswith(HOST_NOT_READ))


def _clock(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S}"


def _probes(probes: Sequence[ProbeResult]) -> Iterator[Block]:
    yield Heading("Probes")
    quick = [probe.title for probe in probes if probe.indicative]
    caveat = " All are quick runs, and so only indicative." if len(quick) == len(probes) else ""
    if quick and not caveat:
        caveat = f" These were quick runs, and so are only indicative: {listed(quick)}."
    versions = sorted({probe.pgbench_version for probe in probes if probe.pgbench_version})
    yield Paragraph(
        f"Probes put a short, synthetic load on the server{f', with pgbench {listed(versions)}' if versions else ''}. "
        f"They describe the server, not the application.{caveat}",
        introduces=True,
    )
    yield Table(
        (Column("Probe", 19, "name"), Column("Result, with its spread", 52), Column("Conditions", 29)),
        tuple((probe.title, probe.summary, _conditions(probe)) for probe in probes),
    )
    for probe in probes:
        if len(probe.curve) > 1:
            yield Charts((client_curve_chart(probe),))


def _conditions(probe: ProbeResult) -> str:
    how = [
        f"{counted(len(probe.runs), 'run')} of {human_number(probe.seconds)} s" if probe.runs else "",
        counted(probe.clients, "client") if probe.clients else "",
        f"scale {probe.scale:,}" if probe.scale else "",
        "from the server's host" if probe.where == "server" else "from another machine",
    ]
    return capitalised(", ".join(filter(None, how)))
