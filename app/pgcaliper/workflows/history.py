"""Advising from the history that a site already keeps."""

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace

from pgcaliper.access.askpass import Prompter
from pgcaliper.access.journal import Journal
from pgcaliper.access.prometheus import Prometheus, open_prometheus
from pgcaliper.collect.history.choosing import Catalogue, Chosen, choose, label_text, read_catalogue
from pgcaliper.collect.history.discovery import Exporter
from pgcaliper.collect.history.prometheus import read_history
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.errors import Failure
from pgcaliper.model.history import Labels, MonitoringHistory, PrometheusAddress, Selection
from pgcaliper.model.task import Task
from pgcaliper.model.units import DAY, seconds_in
from pgcaliper.store.connections import stored_prometheus_secret
from pgcaliper.workflows.history_periods import Periods, periods_of

DEFAULT_PERIOD = 14 * DAY
LONGEST_PERIOD = 400 * DAY
PASSWORD_VARIABLE, TOKEN_VARIABLE = "PGCALIPER_PROMETHEUS_PASSWORD", "PGCALIPER_PROMETHEUS_TOKEN"


@dataclass(frozen=True)
class HistoryRequest:
    address: PrometheusAddress
    seconds: float = DEFAULT_PERIOD
    """Up to now."""
    selection: Selection = field(default_factory=Selection)
    changed_at: str = ""
    """A time or `LAST_CHANGE`, to compare the periods before and after it."""


def parse_address(text: str) -> tuple[PrometheusAddress, str]:
    """The address, and the password if the text held one. No message repeats the text, for that reason."""
    bad = Failure(
        "That is not the URL of a Prometheus.", "Write it as http://prometheus:9090 or https://user@host/path."
    )
    try:
        parts = urlsplit(text.strip() if "://" in text else f"http://{text.strip()}")
        host = (parts.hostname or "").encode("idna").decode()
        port = f":{parts.port}" if parts.port is not None else ""
    except ValueError:
        raise bad from None
    plain = re.fullmatch(r"[\w.:%-]+", host, re.ASCII) and re.fullmatch(r"[!-?A-~]*", parts.path)
    if parts.scheme not in ("http", "https") or not plain:
        raise bad
    # What a browser shows, and the API's own path, are both under the address that is wanted.
    path = re.sub(r"/(api/v1(/[\w/]*)?|graph|query|vmui)$", "", parts.path.rstrip("/"))
    url = f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{port}{path}"
    return PrometheusAddress(url, unquote(parts.username or "")), unquote(parts.password or "")


def parse_period(text: str) -> float:
    match = re.fullmatch(r"(\d{1,9}(?:\.\d{1,9})?) ?([a-z]+)", text.strip().lower(), re.ASCII)
    try:
        unit = match[2] if match else ""
        seconds = float(match[1] if match else "") * (7 * DAY if unit in ("w", "week", "weeks") else seconds_in(unit))
    except ValueError:
        raise Failure(f"{text!r} is not a length of time.", "Write it as 14d, 36h or 90min.") from None
    if not 1 <= seconds <= LONGEST_PERIOD:
        raise Failure(f"{text!r} is out of range.", f"Give up to {LONGEST_PERIOD // DAY} days.")
    return seconds


@contextmanager
def connected(
    address: PrometheusAddress,
    journal: Journal,
    task: Task,
    *,
    secret: str = "",
    ask: Callable[[], str | None] = lambda: None,
    prompter: Prompter | None = None,
) -> Iterator[Prometheus]:
    """Without a `secret`, the environment's is sent. Failing that, the keyring's or the user's, if one is wanted."""
    secret = secret or os.environ.get(PASSWORD_VARIABLE if address.user else TOKEN_VARIABLE, "")
    source = secret or (lambda: stored_prometheus_secret(address) or ask())
    with open_prometheus(address, source, journal, task, prompter) as prometheus:
        yield prometheus


def catalogue_of(prometheus: Prometheus, seconds: float) -> Catalogue:
    now = time.time()
    return read_catalogue(prometheus, now - seconds, now)


def read_periods(
    prometheus: Prometheus,
    request: HistoryRequest,
    catalogue: Catalogue | None = None,
    baseline: Assessment | None = None,
) -> Periods:
    catalogue = catalogue or catalogue_of(prometheus, request.seconds)
    earlier = baseline.history if baseline and baseline.history and baseline.history.address else None
    chosen = _followed_up(catalogue, request.selection, earlier) if earlier else choose(catalogue, request.selection)
    now = time.time()
    return periods_of(
        partial(read_history, prometheus, chosen), now - request.seconds, now, request.changed_at, baseline
    )


def _followed_up(catalogue: Catalogue, given: Selection, earlier: MonitoringHistory) -> Chosen:
    """The baseline's exporters, unless others are given. Its server may have new labels, but not another name."""
    own = earlier.selection

    def remembered(wanted: Labels | None, before: Labels | None, present: Sequence[Exporter]) -> Labels | None:
        return before if wanted == {} and any(each.labels == before for each in present) else wanted

    server = remembered(given.server, own.server, catalogue.servers) or {}
    host, pooler = (
        remembered(given.host, own.host, catalogue.hosts),
        remembered(given.pooler, own.pooler, catalogue.poolers),
    )
    chosen = choose(catalogue, Selection(server, host, pooler))
    relabelled = chosen.server.name == earlier.host_name and all(
        each.labels != own.server for each in catalogue.servers
    )
    if chosen.server.labels != own.server and not relabelled:
        raise Failure(
            f"The earlier assessment is of another server: {label_text(own.server)}, "
            f"and not {label_text(chosen.server.labels)}.",
            "Choose that server, or assess this one without a baseline.",
        )
    return chosen


def with_journal(assessment: Assessment, journal: Journal) -> Assessment:
    return replace(assessment, journal=journal.entries())
