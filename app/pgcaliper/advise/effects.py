"""Expected effects that changes of several checks share."""

from dataclasses import replace

from pgcaliper.advise.budget import BACKEND_PAGE_TABLES
from pgcaliper.advise.gains import huge_pages, work_mem
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.model.effects import Effect, Estimate, Quantity
from pgcaliper.model.units import counted, human_size

BACKGROUND_PROCESSES = 10
OWN_TABLES_RANGE = (0.5, 3)
"""How far a process's page tables for its private memory can lie from the budget's figure."""


def on_page_tables(sizing: Sizing) -> Effect:
    """From fresh backends that have touched nothing, to old ones that have touched all they can."""
    ledger, planned = sizing.ledger, sizing.planned
    processes = planned.connections + BACKGROUND_PROCESSES
    low, own = (round(processes * BACKEND_PAGE_TABLES * factor) for factor in OWN_TABLES_RANGE)
    high = processes * ledger.ceiling_per_backend(planned) + own
    likely = min(max(ledger.page_tables(planned), low), high)
    today = ledger.measured_page_tables
    start = f"from {human_size(today)}" if today else f"from a ceiling of {human_size(ledger.ceiling(sizing.now))}"
    expected = f"about {human_size(likely)} ({human_size(low)} to {human_size(high)})"
    text = f"Page tables go {start} to {expected}."
    if planned.huge_pages and likely > (today or ledger.ceiling(sizing.now)) / 2:
        # Today's are small, so the gain is the growth that huge pages prevent.
        ordinary = human_size(ledger.ceiling(replace(planned, huge_pages=False)))
        text = (
            f"Page tables stay at {expected}. On ordinary pages, {counted(planned.connections, 'connection')} to "
            f"{human_size(planned.buffers)} of shared_buffers could add up to {ordinary}."
        )
    return Effect(text, (Estimate(Quantity.PAGE_TABLES, likely, low, high),))


def of_huge_pages(sizing: Sizing) -> Effect:
    page_tables = on_page_tables(sizing)
    if not (time := huge_pages.time_left(sizing.ledger)):
        return page_tables
    return Effect(f"{time_on_huge_pages(sizing)} {page_tables.text}", (*page_tables.estimates, time))


def time_on_huge_pages(sizing: Sizing) -> str:
    """Empty without the evidence for a figure."""
    time = huge_pages.time_left(sizing.ledger)
    apart = ", apart from the change to shared_buffers" if sizing.buffers_change else ""
    return f"{time.in_words('database time')}{apart}." if time else ""


def on_spills(sizing: Sizing) -> Effect:
    """Of the planned work_mem of the server and of its roles together."""
    if not (spills := work_mem.spills_left(sizing.server, sizing.now, sizing.planned)):
        return Effect("Fewer sorts and hashes may spill. Their sizes were not measured, so there is no figure.")
    if spills.low >= 1:
        return Effect("That is less than the observed spills need, so they may continue.")
    once = ", once the sessions have reconnected" if sizing.planned.roles else ""
    fewer_files = f"{spills.in_words('data in temporary files')}{once}."
    if not (time := work_mem.time_left(sizing.server, spills)):
        return Effect(fewer_files, (spills,))
    return Effect(f"{time.in_words('database time')}. {fewer_files}", (spills, time))
