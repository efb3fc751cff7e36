"""What the probes' results say."""

import math
from collections.abc import Sequence

from pgcaliper.model.facts import Fact, Facts, inferred, measured, unknown
from pgcaliper.model.probes import NETWORK_BOUND_MS, ProbeResult
from pgcaliper.model.units import GB, Unit, human_number, human_size
from pgcaliper.model.vocabulary import TERMS

# Milliseconds for a small random read: the slowest that suggests each class, and the range that does not refute it.
SLOWEST_READ = {"nvme": 0.15, "ssd": 0.6, "network": 3.5, "hdd": math.inf}
PLAUSIBLE_READS = {"nvme": (0, 0.6), "ssd": (0, 2), "network": (0, math.inf), "hdd": (2, math.inf)}
BEYOND_CACHES = 8 * GB
"""Reads spread over less than this can all come from a drive's or a controller's cache."""


def probed_facts(results: Sequence[ProbeResult], facts: Facts) -> dict[str, Fact]:
    found = {}
    for result in results:
        source = f"the {result.title.lower()} probe" + (", indicative" if result.indicative else "")
        for key, value in result.figures.items():
            if key in TERMS and math.isfinite(value):
                figure = round(value) if TERMS[key].unit is Unit.COUNT else round(value, 4)
                found[key] = measured(figure, source, result.summary)
        if result.curve and "probe.knee" not in result.figures:
            found["probe.knee"] = unknown("the client ramp showed none", result.summary)
        if result.round_trip_ms is not None and math.isfinite(result.round_trip_ms):
            found.setdefault("probe.round_trip", measured(round(result.round_trip_ms, 4), source))
        if result.name == "storage":
            found["host.storage.class"] = _storage_class(result, facts)
    if isinstance(round_trip := found.get("probe.round_trip", unknown("")).value, int | float):
        source = f"a round trip of {human_number(round_trip)} ms"
        found["probe.network_bound"] = inferred(round_trip >= NETWORK_BOUND_MS, source)
    return found


def observed_storage_class(facts: Facts) -> dict[str, Fact]:
    """Quick reads under the real load rule out spinning disks. Slow ones may only have queued, and prove nothing."""
    read, known = facts.number("workload.disk_read_time", Unit.MILLISECONDS), facts.text("host.storage.class")
    if read is None or read > SLOWEST_READ["ssd"] or known is not None or facts.flag("host.storage.raid"):
        return {}
    own, all_reads = (facts.number(f"workload.{who}disk_reads_per_second") for who in ("postgres_", ""))
    # Another program's reads may be sequential, which is quick on any disk.
    if own is not None and own < (all_reads or 0) / 2:
        return {}
    return {"host.storage.class": inferred("ssd", f"reads under the real load take {human_number(read)} ms")}


def _storage_class(result: ProbeResult, facts: Facts) -> Fact:
    """From reads alone: a write cache makes any disk commit quickly."""
    read = result.figures.get("probe.random_read_time")
    observed = facts.number("workload.disk_read_time", Unit.MILLISECONDS)
    if read is not None and observed is not None and observed < read:
        # The probe's reads had to queue behind the workload's, or for a CPU.
        return facts["host.storage.class"]
    if read is None or not math.isfinite(read):
        advice = "run the storage probe as the server's own account, over SSH or on its host, or enter it"
        return unknown(f"commit times cannot tell the class; {advice}", result.summary)
    span = result.read_span or 0
    source = f"direct random reads over {human_size(span)} take {human_number(read)} ms"
    suggested = next(name for name, slowest in SLOWEST_READ.items() if read <= slowest)
    maybe_cached = span < BEYOND_CACHES and suggested != "hdd"
    before = facts["host.storage.class"]
    if before.value in PLAUSIBLE_READS:
        fastest, slowest = PLAUSIBLE_READS[str(before.value)]
        if fastest <= read <= slowest:
            return Fact(
                before.value, before.origin, f"{before.source}; the storage probe agrees: {source}", before.evidence
            )
        if read < fastest and maybe_cached:
            return before
    elif maybe_cached and facts.flag("host.storage.raid"):
        return unknown(f"{source}, which the RAID controller's cache would explain; enter the class", result.summary)
    caveat = ", though a cache below the host can flatter so small a span" if maybe_cached else ""
    return inferred(suggested, f"the storage probe: {source}{caveat}", result.summary)
