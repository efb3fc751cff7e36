"""`pgcaliper assess`."""

from pathlib import Path
from typing import Any, get_args

import click
from click.core import ParameterSource

from pgcaliper.cli import options
from pgcaliper.cli.prometheus import PrometheusOptions, prometheus_options
from pgcaliper.cli.terminal import attended, require_consent_route
from pgcaliper.model.assessment import Environment
from pgcaliper.model.target import HostAccessChoice, Target


def _was_given(option: str) -> bool:
    return click.get_current_context().get_parameter_source(option) is not ParameterSource.DEFAULT


@click.command()
@click.argument("conninfo", required=False)
@click.option(
    "--host-access",
    type=click.Choice(get_args(HostAccessChoice)),
    default="auto",
    show_default=True,
    help="How to read the server's host.",
)
@click.option("--ssh", default="", metavar="DESTINATION", help="The server's host, as ssh accepts it.")
@click.option("--tunnel", is_flag=True, help="Carry the database connection through --ssh.")
@click.option("--pooler", metavar="CONNINFO", help="PgBouncer's console; what is left out is as for the server.")
@click.option(
    "--from",
    "sources",
    type=options.PATH,
    multiple=True,
    help="A capture, a recording, a sosreport, sar's or a ticket's text; - is standard input. May be repeated.",
)
@prometheus_options
@click.option("--describe", type=options.PATH, metavar="FILE.toml", help="Entered facts, which override the rest.")
@click.option("--observe", type=options.POSITIVE, metavar="SECONDS", help="Watch the real workload first.")
@click.option(
    "--between",
    nargs=2,
    metavar="START END",
    help="Advise on this part of the period: 2026-03-02T01:30 or 01:30 in UTC, or 90min from its start.",
)
@click.option("--probe", is_flag=True, help="Run the pgbench probes.")
@click.option("--probe-seconds", type=options.POSITIVE, metavar="N", help="The length of one run.")
@click.option("--thorough", is_flag=True, help="Repeat each probe more often and for longer.")
@click.option("--probe-script", type=options.PATH, metavar="FILE", help="Run this pgbench script as well.")
@options.consent
@click.option("--name", default="", help="What the server is called; by default its cluster_name, or its host.")
@click.option(
    "--baseline",
    type=options.PATH,
    metavar="BEFORE.pgcal",
    help="Follow up on that assessment: keep its decisions, constraints and access, and compare with it.",
)
@options.own_figures
@click.option(
    "--reconnect",
    type=options.PATH,
    metavar="FILE.pgcal",
    help="Continue that assessment, on the same server and with the same access. Save it with -o.",
)
@click.option("--summary", default="", metavar="TEXT", help="Your own summary, which opens the report.")
@click.option("--client", default="", help="The client's name, for the report.")
@click.option("--environment", type=click.Choice(get_args(Environment)), default="production", show_default=True)
@options.save_to
@click.option("--report", type=options.PATH, metavar="OUT.pdf", help="Write the report.")
@options.brief
@click.option("--details", is_flag=True, help="Print every finding, its evidence and the reasons for the plan.")
@options.as_json
def assess(
    conninfo: str | None,
    host_access: HostAccessChoice,
    ssh: str,
    tunnel: bool,
    pooler: str | None,
    sources: tuple[Path, ...],
    describe: Path | None,
    observe: int | None,
    between: tuple[str, str] | None,
    probe: bool,
    probe_seconds: int | None,
    thorough: bool,
    probe_script: Path | None,
    yes: bool,
    name: str,
    baseline: Path | None,
    figures: tuple[tuple[str, str, str], ...],
    reconnect: Path | None,
    summary: str,
    client: str,
    environment: Environment,
    output: Path | None,
    report: Path | None,
    brief: bool,
    details: bool,
    as_json: bool,
    **history_options: Any,
) -> None:
    """Inspect a server and advise.

    CONNINFO is any libpq string or URI; PG* variables, service files and the password file apply. With --from,
    --describe or --prometheus and no CONNINFO, no database is contacted.
    """
    live = conninfo is not None or reconnect is not None or not (sources or describe or history_options["url"])
    prometheus = PrometheusOptions(**history_options)
    prometheus.check(observing=bool(observe), has_baseline=baseline is not None)
    history = prometheus.request(ssh if tunnel or not live else "")
    if not live and (observe or probe or (ssh and not history) or pooler is not None):
        raise click.UsageError("--observe, --probe, --pooler and --ssh need a server: give CONNINFO as well.")
    if reconnect and (sources or baseline):
        raise click.UsageError("--reconnect continues one assessment, so it takes neither --from nor --baseline.")
    if (host_access == "ssh" or tunnel) and not (ssh or baseline or reconnect):
        raise click.UsageError("--host-access ssh and --tunnel need --ssh DESTINATION.")
    if (probe_seconds or thorough or probe_script) and not probe:
        raise click.UsageError("--probe-seconds, --thorough and --probe-script need --probe.")
    if figures and not (baseline or (history and history.changed_at)):
        raise click.UsageError("--figure needs --baseline.")
    if between and not (sources or observe or history):
        raise click.UsageError("--between needs a recording in --from, --prometheus or --observe.")
    if probe:
        require_consent_route("Running probes", yes=yes)

    from msgspec.structs import replace

    from pgcaliper.cli.visit import Outputs, Probing, Visit
    from pgcaliper.workflows.assessing import new_assessment
    from pgcaliper.workflows.opening import read_assessment

    outputs = Outputs(output, report, "json" if as_json else "details" if details else "brief", brief)
    outputs.check(baseline, describe, probe_script, *sources)
    with attended(quiet=True) as terminal:
        earlier = read_assessment(baseline) if baseline else None
        start = read_assessment(reconnect) if reconnect else new_assessment()
        start = replace(
            start,
            client=client or start.client,
            name=name or start.name,
            summary=summary or start.summary,
            environment=environment if _was_given("environment") else start.environment,
        )
        visit = Visit(start, terminal, earlier, reconnecting=reconnect is not None)
        visit.add_own_figures(figures)
        visit.read(describe, sources)
        visit.read_history(history)
        if between and not observe:
            visit.choose_time_range(*between)
        with visit.delivering(outputs):
            if live:
                from pgcaliper.workflows.live import target_of

                access = "none" if visit.has_host else host_access
                target, secrets = target_of(conninfo or "", pooler, Target({}, access, ssh, tunnel))
                target = visit.with_earlier_access(
                    target, host_access_given=visit.has_host or _was_given("host_access")
                )
                visit.run(
                    target, secrets, observe, Probing(yes, probe_seconds, thorough, probe_script) if probe else None
                )
            if between and observe:
                visit.choose_time_range(*between)
