"""Commands that turn saved assessments into documents, and the collector script."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import click

from pgcaliper.cli import options
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.errors import Failure
from pgcaliper.model.fleet import Fleet

_files = click.argument("files", type=options.PATH, nargs=-1, required=True, metavar="FILE.pgcal...")
_one_cluster = click.option(
    "--one-cluster", is_flag=True, help="The files are one cluster's nodes, though their identifier was not read."
)
_reports_only = click.option(
    "--reports-only", type=options.PATH, multiple=True, metavar="FILE.pgcal", help="That standby never takes over."
)


def _subject(files: Sequence[Path], one_cluster: bool, reports_only: Sequence[Path]) -> Assessment | Fleet:
    from pgcaliper.workflows.opening import read_assessment

    # A Windows shell leaves a pattern such as *.pgcal to the program.
    files = [
        each for path in files for each in ([path] if path.exists() else sorted(path.parent.glob(path.name)) or [path])
    ]
    paths = {path.resolve(): path for path in (*files, *reports_only)}
    if len(paths) == 1:
        return read_assessment(files[0])

    from pgcaliper.workflows.assessing import with_entries
    from pgcaliper.workflows.fleet import as_one_cluster, fleet_of

    servers = {resolved: read_assessment(path) for resolved, path in paths.items()}
    for path in reports_only:
        servers[path.resolve()] = with_entries(servers[path.resolve()], {"server.reports_only": True})
    return fleet_of(as_one_cluster(list(servers.values())) if one_cluster else list(servers.values()))


@click.command()
@_files
@click.option("-o", "--output", type=options.PATH, metavar="OUT", required=True, help="A .pdf, .md or .pgcal file.")
@options.brief
@click.option("--redact", is_flag=True, help="Replace every name and address with a pseudonym.")
@click.option("--paper", type=click.Choice(["a4", "letter"]), help="By default, as last chosen in the window.")
@click.option("--baseline", type=options.PATH, metavar="BEFORE.pgcal", help="Add a before-and-after section.")
@_one_cluster
@_reports_only
def report(
    files: tuple[Path, ...],
    output: Path,
    brief: bool,
    redact: bool,
    paper: Literal["a4", "letter"] | None,
    baseline: Path | None,
    one_cluster: bool,
    reports_only: tuple[Path, ...],
) -> None:
    """Write one report on these servers, with the branding last chosen in the window.

    With one FILE, --redact and an OUT ending in .pgcal, write a shareable copy of the assessment instead.
    """
    from msgspec.structs import replace

    from pgcaliper.export.redaction import redacted
    from pgcaliper.store.preferences import load_preferences
    from pgcaliper.workflows.files import REPORT_SUFFIXES, write_report
    from pgcaliper.workflows.follow_up import with_baseline
    from pgcaliper.workflows.opening import read_assessment
    from pgcaliper.workflows.outputs import require_destination, write_assessment

    copy = redact and output.suffix.lower() == ".pgcal" and output.resolve() != files[0].resolve()
    if not copy and output.suffix.lower() not in REPORT_SUFFIXES:
        raise click.UsageError("OUT must end in .pdf or .md; with --redact it may be another .pgcal file.")
    if copy and brief:
        raise click.UsageError("--brief is for a report, and not for a .pgcal file.")
    if (copy or baseline) and len((*files, *reports_only)) > 1:
        raise click.UsageError("--baseline and a redacted .pgcal file are for one FILE at a time.")
    require_destination(output, "assessment" if copy else "report", (*files, *reports_only, baseline))
    subject = _subject(files, one_cluster, reports_only)
    if baseline and isinstance(subject, Assessment):
        subject = with_baseline(subject, read_assessment(baseline))
    if copy and isinstance(subject, Assessment):
        notes = write_assessment(redacted(subject), output)
    else:
        remembered = load_preferences().report
        chosen = replace(remembered, brief=brief, redact=redact, paper=paper or remembered.paper)
        notes = write_report(subject, output, chosen)
    for note in notes:
        click.echo(note, err=True)
    click.echo(f"Wrote {output}")


@click.command()
@_files
@click.option("-o", "--output", type=options.PATH, metavar="FOLDER", required=True, help="Where to write them.")
@_one_cluster
@_reports_only
def plan(files: tuple[Path, ...], output: Path, one_cluster: bool, reports_only: tuple[Path, ...]) -> None:
    """Write the runbook and its scripts: one for the nodes of a cluster. Nothing is applied."""
    from pgcaliper.workflows.files import write_plan

    for path in write_plan(_subject(files, one_cluster, reports_only), output, lambda note: click.echo(note, err=True)):
        click.echo(f"Wrote {path}")


@click.command()
@click.argument("before", type=options.PATH, metavar="BEFORE.pgcal")
@click.argument("after", type=options.PATH, metavar="AFTER.pgcal")
@options.own_figures
@click.option("-o", "--output", type=options.PATH, metavar="FILE.pgcal", help="Save AFTER with the comparison in it.")
@options.as_json
def compare(
    before: Path, after: Path, figures: tuple[tuple[str, str, str], ...], output: Path | None, as_json: bool
) -> None:
    """Show what changed between two assessments."""
    from pgcaliper.cli.json_output import difference_json, print_json
    from pgcaliper.cli.text_output import difference_lines, print_lines
    from pgcaliper.workflows.follow_up import parse_own_figure, with_baseline, with_own_figures
    from pgcaliper.workflows.opening import read_assessment
    from pgcaliper.workflows.outputs import require_destination, write_assessment

    own_figures = [parse_own_figure(*each) for each in figures]
    if output:
        require_destination(output, "assessment", (before,))
    earlier = read_assessment(before)
    later = with_own_figures(with_baseline(read_assessment(after), earlier), own_figures)
    if output:
        click.echo("\n".join((*write_assessment(later, output), f"Wrote {output}")), err=True)
    difference = later.since_baseline
    assert difference
    if as_json:
        print_json(difference_json(difference))
    else:
        print_lines(difference_lines(difference))


@click.command()
@click.option("-o", "--output", type=options.PATH, metavar="FILE", help="Write it there instead of printing it.")
@click.option("--record", type=options.POSITIVE, metavar="SECONDS", help="It also records the workload for this long.")
@click.option("--every", type=options.POSITIVE, metavar="SECONDS", help="The time between samples; 1 to 10 by default.")
@click.option("--pooler", default="", metavar="CONNINFO", help="It also reads this console of PgBouncer.")
def collector(output: Path | None, record: int | None, every: int | None, pooler: str) -> None:
    """Give the script that a client runs to make a capture or a recording."""
    from pgcaliper.collect.script import Schedule, collector_script
    from pgcaliper.workflows.outputs import write_document

    if every and not record:
        raise click.UsageError("--every needs --record.")
    try:
        schedule = Schedule.of(record, every) if record else None
    except Failure as failure:
        raise click.UsageError(str(failure)) from None
    # As bytes, so that Windows adds no carriage returns.
    script = collector_script(schedule, pooler).encode()
    if output:
        click.echo("\n".join((*write_document(output, script), f"Wrote {output}")), err=True)
    else:
        click.echo(script, nl=False)
