"""Commands that open the window."""

from collections.abc import Sequence
from pathlib import Path

import click

from pgcaliper.cli import options
from pgcaliper.cli.terminal import attended

DEMO_REPORT = Path("pgcaliper-demo.pdf")
# Rough lengths, which only divide the progress bar.
_SECONDS_TO_START = 12
_PROBE_RUNS = 45


def show_window(files: Sequence[Path] = (), *, demo: bool = False) -> None:
    from pgcaliper.gui.display import require_display

    require_display()
    from pgcaliper.gui.application import run

    run(files, demo=demo)


@click.command("open")
@click.argument("files", type=options.PATH, metavar="[FILE.pgcal]...", nargs=-1)
def open_file(files: tuple[Path, ...]) -> None:
    """Open saved assessments in the window."""
    show_window(files)


@click.command()
@click.option("--report", type=options.PATH, metavar="OUT.pdf", help="Write the report, and open no window.")
@click.option("--observe", type=options.POSITIVE, default=15, metavar="SECONDS", help="How long the report watches.")
@click.option("--probe-seconds", type=options.POSITIVE, default=1, metavar="N", help="The length of one of its runs.")
@options.brief
@options.save_to
def demo(report: Path | None, observe: int, probe_seconds: int, brief: bool, output: Path | None) -> None:
    """Assess a real, throwaway, poorly tuned server under load."""
    from pgcaliper.gui.display import has_display

    if brief and output and not report:
        raise click.UsageError("--brief needs --report.")
    if not report and not output:
        if has_display() and not brief:
            show_window(demo=True)
            return
        report = DEMO_REPORT.resolve()
        if not brief:
            click.echo("There is no display, so the demo writes a report instead of opening the window.", err=True)

    from pgcaliper.cli.visit import OBSERVING, PROBING, WRITING, Outputs, Probing, Visit
    from pgcaliper.workflows.demo import demo_assessment, running_demo

    outputs = Outputs(output, report, "answers", brief)
    outputs.check()
    starting = "Starting the demo server"
    phases = {starting: _SECONDS_TO_START, OBSERVING: observe, PROBING: _PROBE_RUNS * probe_seconds, WRITING: 2}
    with attended(phases=phases) as terminal:
        terminal.begin(starting)
        visit = Visit(demo_assessment(), terminal)
        with visit.delivering(outputs), running_demo(terminal.task, may_fetch=True) as (target, secrets):
            visit.run(target, secrets, observe, Probing(consented=True, seconds=probe_seconds, of_demo=True))
    if report:
        click.echo(f"\nThe report is in {report.resolve()}")
