"""Lab experiments."""

from collections.abc import Iterator

from msgspec.structs import replace

from pgcaliper.export.document import Block, Charts, Heading, Paragraph, details
from pgcaliper.export.figures import experiment_charts
from pgcaliper.export.lab_tables import lab_tables
from pgcaliper.export.prose import capitalised, sentence
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.charts import StackedBars
from pgcaliper.model.experiments import EXPERIMENT_TITLES, Experiment
from pgcaliper.model.units import counted, human_number

_HARDWARE = {
    True: "The load was synthetic, and ran on the server's own hardware or its like.",
    False: "The load was synthetic, and did not run on the server's own hardware.",
}


def lab_results(assessment: Assessment) -> Iterator[Block]:
    if assessment.experiments:
        yield Paragraph(
            "Each experiment ran on a throwaway cluster, and left the assessed server as it was. The load was "
            "synthetic, so the application's own gain or loss may differ. A difference counts only when its 95% "
            "interval excludes no change.",
            introduces=True,
        )
    for experiment in assessment.experiments:
        yield from _experiment(experiment)


def _experiment(experiment: Experiment) -> Iterator[Block]:
    yield Heading(EXPERIMENT_TITLES[experiment.kind])
    if experiment.summary:
        yield Paragraph(experiment.summary, introduces=True)
    accepted = " The consultant accepts it as representative." if experiment.representative else ""
    planned = (
        f" of the {experiment.rounds_planned} planned" if experiment.rounds_done < experiment.rounds_planned else ""
    )
    yield details(
        ("Load", f"{capitalised(experiment.workload)}, {counted(experiment.clients, 'client')}, "
                 f"scale {experiment.scale:,}.{accepted}"),
        ("Hardware", sentence(experiment.hardware)),
        ("Conditions", experiment.conditions or _HARDWARE[experiment.same_hardware]),
        ("Method", f"PostgreSQL {experiment.server_version}; {counted(experiment.rounds_done, 'round')}{planned}, each "
                   f"measuring every configuration for {human_number(experiment.seconds)} s. {experiment.method}"),
        ("Stopped early", experiment.stopped),
        ("Limits", " ".join(experiment.limits or _fit_to_print(experiment))),
    )  # fmt: skip
    for title, table in lab_tables(experiment).items():
        yield replace(table, title=title)
    charts = experiment_charts(experiment)
    # The chart of single rounds comes last, and is only wanted when there is no conclusion to draw.
    wanted = charts[:-1] or charts
    # With two configurations, a chart of throughput would only repeat the table's one comparison.
    if len(experiment.configurations) <= 2 and len(charts) > 1:
        wanted = tuple(chart for chart in wanted if isinstance(chart, StackedBars))
    yield from (Charts((chart,)) for chart in wanted)


def _fit_to_print(experiment: Experiment) -> list[str]:
    """An experiment that names no method was stored before its limits were kept apart from its cautions."""
    cautions = () if experiment.method else experiment.cautions
    return [caution for caution in cautions if "`" not in caution and "TMPDIR" not in caution]
