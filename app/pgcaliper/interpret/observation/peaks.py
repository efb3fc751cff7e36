"""Connections and process memory at their peaks. Figures that will be added or compared come from one moment."""

from collections import deque

from pgcaliper.interpret.observation.window import Window
from pgcaliper.model.facts import Fact, Facts, inferred, measured, unknown
from pgcaliper.model.series import Series
from pgcaliper.model.units import Unit, counted, human_number

CHURN_SECONDS = 60
"""Churn is the busiest minute, so that one pool filling up does not pass for it."""
SHORTEST_FOR_GROWTH = 60


def connection_facts(window: Window, collected: Facts) -> dict[str, Fact]:
    """The inspection's own moment stands where it was the busier."""
    facts = _open_transactions(window, collected) | _churn(window, collected)
    counts = window.values(Series.CONNECTIONS)
    if counts and max(counts) >= (collected.number("server.connections.total") or 0):
        evidence = f"{min(counts):,.0f} to {max(counts):,.0f} in {counted(len(counts), 'sample')}"
        facts["server.connections.total"] = measured(round(max(counts)), f"the peak, {window.source}", evidence)
    if busy := window.values(Series.ACTIVE):
        most = max(*busy, collected.number("server.connections.active") or 0)
        facts["workload.peak_active"] = measured(round(most), f"the peak, {window.source}")
    peaks = collected.overlaid(facts)
    total, active, held = (
        peaks.integer(f"server.connections.{name}") for name in ("total", "active", "idle_in_transaction")
    )
    if total is not None and active is not None and held is not None:
        facts["server.connections.idle"] = inferred(
            max(total - active - held, 0), "the rest of the connections at peak"
        )
    return facts


def _open_transactions(window: Window, collected: Facts) -> dict[str, Fact]:
    moments = window.together(Series.ACTIVE, Series.IDLE_IN_TRANSACTION)
    peak = max(moments, key=lambda moment: (sum(moment), moment[0]), default=None)
    keys = "server.connections.active", "server.connections.idle_in_transaction"
    if not peak or sum(peak) < sum(collected.number(key) or 0 for key in keys):
        return {}
    source = f"when the most transactions were open, {window.source}"
    return {key: measured(round(count), source) for key, count in zip(keys, peak, strict=True)}


def _churn(window: Window, collected: Facts) -> dict[str, Fact]:
    if not (rates := list(window.together(Series.OPENED, Series.SECONDS))):
        return {}
    peak = round(_busiest_mean(rates, min(CHURN_SECONDS, sum(length for _, length in rates))), 2)
    source = f"the busiest minute, {window.source}" if window.seconds > CHURN_SECONDS else window.source
    evidence = (
        f"{human_number(window.mean(Series.OPENED) or 0)} a second on average, {human_number(max(rates)[0])} at most"
    )
    if (collected.major_version or 14) >= 14:
        return {"server.connections.opened_per_second": measured(peak, source, evidence)}
    source = f"backends started, parallel workers included; {source}"
    return {"server.connections.opened_per_second": inferred(peak, source, evidence)}


def _busiest_mean(rates: list[tuple[float, float]], span: float) -> float:
    """The highest mean of a rate over neighbouring samples that together last `span` seconds or just more."""
    recent: deque[tuple[float, float]] = deque()
    area = seconds = highest = 0.0
    for rate, length in rates:
        recent.append((rate, length))
        area, seconds = area + rate * length, seconds + length
        while seconds - recent[0][1] >= span and len(recent) > 1:
            old_rate, old_length = recent.popleft()
            area, seconds = area - old_rate * old_length, seconds - old_length
        if seconds >= 0.999 * span and seconds > 0:
            highest = max(highest, area / seconds)
    return highest


def page_table_facts(window: Window, collected: Facts) -> dict[str, Fact]:
    peak = window.at_peak_of(Series.PAGE_TABLES)
    if Series.BACKENDS_MEASURED not in peak:
        why_not = unknown("the host could not be read while observing")
        return {"workload.page_table_growth": why_not} | _host_page_tables(window, collected)
    facts = _growth(window)
    size = round(peak[Series.PAGE_TABLES])
    if size < (collected.number("server.page_tables") or 0):
        return facts
    moment = "when page tables were at their peak"
    facts["server.page_tables"] = measured(size, f"the peak of VmPTE over this cluster's processes, {window.source}")
    facts["server.backends_measured"] = measured(round(peak[Series.BACKENDS_MEASURED]), moment)
    if Series.PRIVATE_MEMORY in peak:
        facts["server.private_memory"] = measured(round(peak[Series.PRIVATE_MEMORY]), f"RssAnon {moment}")
    on_host = peak.get(Series.HOST_PAGE_TABLES)
    if on_host is not None and on_host >= size:
        facts["host.memory.page_tables"] = measured(round(on_host), f"/proc/meminfo, {moment}")
    elif size > (collected.number("host.memory.page_tables") or size):
        facts["host.memory.page_tables"] = inferred(size, f"at least this cluster's own, {moment}")
    return facts


def _host_page_tables(window: Window, collected: Facts) -> dict[str, Fact]:
    """For a source that knows only the whole host's."""
    sizes = window.values(Series.HOST_PAGE_TABLES)
    if not sizes or max(sizes) < (collected.number("host.memory.page_tables") or 0):
        return {}
    return {"host.memory.page_tables": measured(round(max(sizes)), f"the peak, {window.source}")}


def _growth(window: Window) -> dict[str, Fact]:
    """Within each unbroken time range: a restart is not a shrinking."""
    seconds = sum(length for _, length in window.together(Series.PAGE_TABLE_CHANGE, Series.SECONDS))
    rate = sum(window.values(Series.PAGE_TABLE_CHANGE)) / seconds if seconds >= SHORTEST_FOR_GROWTH else None
    return window.fact("workload.page_table_growth", rate, Unit.BYTES_PER_SECOND, "observe for at least a minute")
