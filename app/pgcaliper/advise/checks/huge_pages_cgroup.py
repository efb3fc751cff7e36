"""A cgroup that allows fewer huge pages than the server asks for."""

import math
from functools import partial

from pgcaliper.advise.budget import Configuration
from pgcaliper.advise.checks.huge_pages_wording import pool_state, why_called_for
from pgcaliper.advise.huge_page_pool import runs_on_ordinary_pages
from pgcaliper.advise.limits import exceeds_cgroup_limit
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import sentences
from pgcaliper.model.facts import Origin
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.units import MB, human_size

_finding = partial(Finding, code=CheckCode.HUGE_PAGES)


def forbidden(sizing: Sizing) -> Finding:
    pool = sizing.ledger.page_pool
    does_without = runs_on_ordinary_pages(sizing.server) and sizing.server.shown("huge_pages") == "try"
    exposed = pool.total != 0 and not does_without and exceeds_cgroup_limit(sizing.ledger, sizing.now)
    title = f"The server {'can' if exposed else 'could'} crash on huge pages that its cgroup forbids"
    meaning = (
        "A server that sees a large enough pool maps it successfully, so it never falls back to ordinary pages. "
        "The limit applies later, when a page is first used, and the server is then killed by a bus error (SIGBUS)."
    )
    if pool.falls_back_safely:
        title = "The server cannot start: it needs more huge pages than its cgroup allows"
        meaning = "With huge_pages = on there is no fallback, and the cgroup refuses the pages at the start."
    elif does_without:
        title = "The server runs on ordinary pages, but could crash on a host that has huge pages"
    elif pool.total == 0:
        meaning += " This host has no pool, but the next host that runs the container may have one."
    return _finding(
        severity=Severity.CRITICAL if exposed else Severity.WARNING,
        title=title,
        seen=sentences(_allowance(sizing), pool_state(sizing)),
        meaning=meaning,
        action=_within_grant(sizing) or f"Set huge_pages to off {_when(sizing)}. {_larger_grant(sizing)}",
        confidence_reason="This follows from how the kernel enforces the limit.",
        effect="Lets the server start reliably on any node.",
    )


def fell_back(sizing: Sizing) -> Finding:
    granted = sizing.ledger.page_pool.limit
    return _finding(
        severity=Severity.WARNING,
        title="The container is granted too few huge pages, so the server uses ordinary pages",
        seen=sentences(_allowance(sizing), pool_state(sizing), why_called_for(sizing)),
        meaning=sentences(
            "The cgroup refuses the pages at the start, so falling back to ordinary ones is safe.",
            f"The {human_size(granted)} that is granted is unused meanwhile." if granted else "",
        ),
        action=_within_grant(sizing) or _larger_grant(sizing),
        confidence_reason="It follows from the cgroup's limit and the size of the segment.",
        effect="The buffers move onto huge pages.",
    )


def _allowance(sizing: Sizing) -> str:
    limit = sizing.ledger.page_pool.limit
    if sizing.facts["host.huge_pages.limit"].origin is Origin.INFERRED and sizing.facts.logs.messages:
        return "The cgroup's limit on huge pages was not seen, and is taken to be zero."
    return f"The cgroup allows {f'only {human_size(limit)} of' if limit else 'no'} huge pages."


def _when(sizing: Sizing) -> str:
    return "when a restart is allowed" if sizing.server.no_restart else "and restart"


def _within_grant(sizing: Sizing) -> str:
    if exceeds_cgroup_limit(sizing.ledger, sizing.ideal):
        return ""
    return (
        f"Lower shared_buffers to {human_size(sizing.ideal.buffers)} {_when(sizing)}; that fits within the limit. "
        f"To keep the present size instead, raise the limit to {_grant(sizing, sizing.now)}."
    )


def _larger_grant(sizing: Sizing) -> str:
    return f"To use huge pages, first grant the container a limit of {_grant(sizing, sizing.ideal)}."


def _grant(sizing: Sizing, config: Configuration) -> str:
    pool = sizing.ledger.page_pool
    return f"{math.ceil(pool.pages(sizing.ledger.segment(config)) * pool.page_size / MB)}Mi"
