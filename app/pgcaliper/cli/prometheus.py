"""The options of `assess` that read history from Prometheus."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from pgcaliper.cli import options
from pgcaliper.cli.terminal import Terminal, interactive
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.errors import Failure
from pgcaliper.model.history import Labels, Selection

if TYPE_CHECKING:
    from pgcaliper.workflows.history import HistoryRequest

Command = TypeVar("Command", bound=Callable[..., Any])
NONE = "none"

_OPTIONS = (
    click.option(
        "--prometheus",
        "url",
        metavar="URL",
        help="Advise from the history there, alone or beside CONNINFO. Put a user name in the URL, but no password.",
    ),
    click.option("--since", metavar="DURATION", help="How much history to read.  [default: 14d]"),
    click.option(
        "--changed-at",
        metavar="TIME",
        help="Compare before and after 2026-03-02T01:30 (UTC), or the last change: last.",
    ),
    click.option("--instance", multiple=True, metavar="LABEL=VALUE", help="Which server, where there are several."),
    click.option("--host-instance", multiple=True, metavar="LABEL=VALUE", help="Its node_exporter, or none."),
    click.option("--pooler-instance", multiple=True, metavar="LABEL=VALUE", help="Its pooler's exporter, or none."),
    click.option("--prometheus-ca", "ca_file", type=options.PATH, metavar="FILE", help="A private CA's certificate."),
    click.option("--prometheus-tenant", "tenant", metavar="ID", help="The tenant, for Mimir."),
    click.option("--prometheus-ssh", "tunnel_host", metavar="DESTINATION", help="Reach the URL from this SSH host."),
)


def prometheus_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@dataclass(frozen=True)
class PrometheusOptions:
    url: str | None
    since: str | None
    changed_at: str | None
    instance: tuple[str, ...]
    host_instance: tuple[str, ...]
    pooler_instance: tuple[str, ...]
    ca_file: Path | None
    tenant: str | None
    tunnel_host: str | None

    def check(self, *, observing: bool, has_baseline: bool) -> None:
        if self.url is None and any(vars(self).values()):
            raise click.UsageError("--since, --instance and the other options for history need --prometheus URL.")
        if self.url is not None and observing:
            raise click.UsageError("The advice is based on one period, so give either --prometheus or --observe.")
        if self.changed_at and has_baseline:
            raise click.UsageError("--changed-at takes the baseline from the history, so leave out --baseline.")

    def request(self, ssh: str) -> "HistoryRequest | None":
        """`ssh` is the host to go through if --prometheus-ssh names none."""
        if self.url is None:
            return None
        from msgspec.structs import replace

        from pgcaliper.workflows import history

        address, password = history.parse_address(self.url)
        if password:
            raise click.UsageError(
                "Other users can see a command line, so leave the password out of the URL. "
                f"It is taken from {history.PASSWORD_VARIABLE} or the keyring, or asked for."
            )
        try:
            seconds = history.DEFAULT_PERIOD if self.since is None else history.parse_period(self.since)
        except Failure as failure:
            raise click.UsageError(f"--since: {failure}") from None
        ca_file = str(self.ca_file.absolute()) if self.ca_file else ""
        address = replace(address, ca_file=ca_file, tenant=self.tenant or "", ssh_destination=self.tunnel_host or ssh)
        host, pooler = (
            None if each == (NONE,) else _labels(each) for each in (self.host_instance, self.pooler_instance)
        )
        selection = Selection(_labels(self.instance), host, pooler)
        return history.HistoryRequest(address, seconds, selection, self.changed_at or "")


def _labels(pairs: tuple[str, ...]) -> Labels:
    if strange := [pair for pair in pairs if "=" not in pair]:
        raise click.UsageError(f"{strange[0]!r} is not LABEL=VALUE, such as instance=db1:9187.")
    return {name.strip(): value.strip('"') for name, _, value in (pair.partition("=") for pair in pairs)}


def read_prometheus(
    assessment: Assessment, baseline: Assessment | None, request: "HistoryRequest", terminal: Terminal
) -> tuple[Assessment, Assessment | None]:
    """Also gives the baseline, which --changed-at takes from the history."""
    from pgcaliper.access.journal import Journal
    from pgcaliper.access.prometheus import LoginRefused
    from pgcaliper.store.connections import keep_prometheus_secret
    from pgcaliper.system import KEYRING
    from pgcaliper.workflows import history

    address, journal, typed = request.address, Journal(assessment.journal), []
    noun = "password" if address.user else "token"

    def ask() -> str | None:
        if not interactive():
            return None
        typed.append(terminal.ask(f"The {noun} for {address.url}", secret=True))
        return typed[0]

    try:
        with history.connected(
            address, journal, terminal.task, ask=ask, prompter=terminal.prompt_for_ssh
        ) as prometheus:
            periods = history.read_periods(prometheus, request, baseline=baseline)
    except LoginRefused as refusal:
        where = f"A password comes from {history.PASSWORD_VARIABLE}, with the user in the URL (https://user@host), "
        where += f"and a token from {history.TOKEN_VARIABLE}. Otherwise it is the keyring's, or is asked for."
        raise Failure(refusal.cause, f"{refusal.next_step} {where}") from None
    if any(typed) and terminal.confirm(f"Keep the {noun} in the {KEYRING}?"):
        try:
            keep_prometheus_secret(address, typed[0])
        except Failure as failure:
            terminal.say(str(failure))
    return history.with_journal(periods.added_to(assessment), journal), periods.baseline_for(assessment) or baseline
