"""Kinds of argument that several commands take."""

from pathlib import Path

import click

# Whether a file exists is left to the code that reads it, as a missing one is a failure and not wrong usage.
PATH = click.Path(path_type=Path, readable=False)
POSITIVE = click.IntRange(min=1)

as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document and nothing else.")
brief = click.option("--brief", is_flag=True, help="Only the report's brief: a cover and up to four pages.")
consent = click.option("--yes", is_flag=True, help="Consent to the load without a prompt.")
own_figures = click.option(
    "--figure",
    "figures",
    nargs=3,
    multiple=True,
    metavar="NAME BEFORE AFTER",
    help="The client's own figure for the comparison, such as 'p95 latency' 120ms 85ms. May be repeated.",
)
save_to = click.option("-o", "--output", type=PATH, metavar="FILE.pgcal", help="Save the assessment.")
