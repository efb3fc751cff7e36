"""What was observed and probed about the buffers, and how much weight it bears."""

from math import inf

from pgcaliper.advise.mitigations import Cost, active_mitigations
from pgcaliper.advise.sizing.buffer_target import Basis, turnover_seconds, writes_are_low
from pgcaliper.advise.sizing.buffers import BufferChoice
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import Caveat, available_memory, default_caveat, observation_caveat, sentences
from pgcaliper.model.findings import CheckCode
from pgcaliper.model.units import Unit, human_duration, human_number, human_size, listed, percent
from pgcaliper.model.vocabulary.workload import KINDS

SLOW_TURNOVER = 3600
MODEST_STEP = 1.5
SLOW_READ_MS = 0.6

GROUNDS = {
    Basis.SHARE: "A quarter of memory is a well-tried starting point rather than a measured optimum.",
    Basis.USUAL_LIMIT: "The limit comes from published benchmarks on other machines.",
    Basis.EVICTIONS: "The evictions were observed here; the gain from a larger cache was not.",
    Basis.WHOLE_DATA: "It is based on one published benchmark of a read-only load.",
    Basis.SMALL_DATA: "The size of the data determines it, whatever the workload.",
    Basis.HOT_SET: "The hot set can shift with the time of day.",
    Basis.ANALYTICS: "It is based on one published query benchmark with three users.",
    Basis.LAB: "It is based on an experiment.",
    Basis.FORECAST: "It is based on the pages that this workload used while it was observed.",
    Basis.PROVISIONAL: "There is not enough evidence yet to say where gains level off.",
    Basis.WHOLE_WORKING_SET: "The gain follows from the size of what is read. There is not enough evidence yet to say "
    "whether less would do.",
    Basis.SMALL_WORKING_SET: "The relations that were accessed bound the working set, which may be much smaller.",
    Basis.FEW_MISSES: "It is based on the time that cache misses took while the workload was observed.",
    Basis.EARLIER_FORECAST: "It is based on the workload at the baseline.",
    Basis.DOUBLE_CACHING: "It is based on a model of the two caches, calibrated on the disk reads that were observed.",
}
_PROBES = {
    "probe.select_tps": "{} cached reads",
    "probe.update_tps": "{} simple updates",
    "probe.script_tps": "{} runs of the supplied script",
}


def seen(sizing: Sizing) -> str:
    server, current = sizing.server, sizing.now.buffers
    setting = f"shared_buffers is {human_size(current)}"
    if server.memory:
        share = current / server.memory
        setting += f", {percent(share) if share >= 0.001 else 'under 0.1%'} of {available_memory(server)}"
    if server.data_size is not None:
        setting += f", for {human_size(server.data_size)} of data"
    workload = f"The workload is {KINDS.get(server.kind, server.kind)}." if server.kind else ""
    return sentences(f"{setting}.", workload, _pressure(sizing), _probes(sizing))


def _pressure(sizing: Sizing) -> str:
    reads = sizing.facts.number("workload.buffer_reads_per_second")
    seconds = turnover_seconds(sizing.server)
    hot = sizing.facts.integer("workload.hot_set")
    observed = not sizing.facts.known("workload.counted_seconds") or sizing.facts.known("workload.observed_seconds")
    text, opening = "", "It" if observed else "On average since its counters were reset, it"
    if reads and seconds and seconds <= SLOW_TURNOVER:
        soon = f"in {human_duration(seconds)}" if seconds >= 1.5 else "in a second or less"
        text = f"{opening} had {human_size(reads)} of cache misses a second, enough to fill the buffers {soon}."
    elif reads is not None and observed and not sizing.facts.flag("workload.idle"):
        text = _slow_turnover(sizing, reads)
    return sentences(text, f"{human_size(hot)} of the buffers was in frequent use." if hot else "")


def _slow_turnover(sizing: Sizing, reads: float) -> str:
    """Reads can be heavy and still replace few cached pages: in a ring of buffers, or while the cache fills."""
    if reads * SLOW_TURNOVER < sizing.now.buffers:
        return "There were few cache misses while it was observed."
    text = f"It had {human_size(reads)} of cache misses a second"
    if (sizing.facts.number("workload.ring_reads_per_second") or 0) > reads / 2:
        return f"{text}, mostly from big scans and vacuum, which reuse a small ring of buffers and evict little else."
    return f"{text}, but few cached pages were evicted."


def _probes(sizing: Sizing) -> str:
    rates = [text.format(human_number(rate)) for key, text in _PROBES.items() if (rate := sizing.facts.number(key))]
    if not rates:
        return ""
    if sizing.facts.flag("probe.network_bound"):
        return f"The probes ran {listed(rates)} a second, but were bound by the network and say little about the cache."
    return f"The probes ran {listed(rates)} a second at this size, which is the baseline for any change."


def caveats(sizing: Sizing) -> list[Caveat | None]:
    server = sizing.server
    settled = sizing.buffers is not None and sizing.buffers.target.basis is Basis.SMALL_DATA
    for_analytics = sizing.buffers is not None and sizing.buffers.target.basis is Basis.ANALYTICS
    window = observation_caveat(server)
    return [
        ("medium", "The kind of workload is unknown, so it was treated as OLTP.")
        if not (server.kind or settled or sizing.cache_curve)
        else None,
        ("low", "The write rate is unknown, and small buffers suit analytics only with few writes.")
        if for_analytics and writes_are_low(server) is None
        else None,
        ("low", "The size of the data is unknown.") if server.data_size is None else None,
        ("medium", window[1]) if window and settled else window,
        default_caveat(server, "shared_buffers"),
    ]


def little_to_gain(sizing: Sizing, choice: BufferChoice) -> bool:
    """A modest step on the fastest storage, where a miss costs little."""
    modest = choice.size <= sizing.now.buffers * MODEST_STEP and choice.target.basis in (Basis.SHARE, Basis.USUAL_LIMIT)
    return modest and sizing.facts.text("host.storage.class") == "nvme" and not _costly_system_calls(sizing)


def value_of_buffers(sizing: Sizing) -> str:
    storage, data = sizing.facts.text("host.storage.class"), sizing.server.data_size
    reaches_storage = data is None or data > sizing.server.memory
    quick = (sizing.facts.number("workload.disk_read_time", Unit.MILLISECONDS) or inf) < SLOW_READ_MS
    if reaches_storage and storage in ("hdd", "network") and not quick:
        return "On this slow storage every miss is expensive, so the size matters more than usual."
    if _costly_system_calls(sizing):
        return (
            "A read from the OS cache is a system call, which this host's CPU mitigations make more costly than usual."
        )
    return (
        "Fast storage makes each cache miss cheaper, which makes this less urgent."
        if reaches_storage and storage == "nvme"
        else ""
    )


def _costly_system_calls(sizing: Sizing) -> bool:
    return any(mitigation.cost is Cost.HIGH for mitigation in active_mitigations(sizing.facts))


def effect(sizing: Sizing, choice: BufferChoice) -> str:
    difference = human_size(abs(choice.size - sizing.now.buffers))
    if choice.size < sizing.now.buffers:
        if choice.finding == CheckCode.SHARED_BUFFERS and choice.target.basis is Basis.ANALYTICS:
            return (
                f"{difference} goes to the OS cache and to sorts. In one published test, analytic queries ran up to "
                "45% slower with large buffers; that is context, not a forecast."
            )
        return f"{difference} of shared memory is freed."
    if choice.target.basis is Basis.WHOLE_DATA:
        return (
            "Once warm, nearly every read is served from the buffers. One published test went from 78,000 to 103,000 "
            "TPS on such a change; that is context, not a forecast."
        )
    if choice.target.basis is Basis.SMALL_DATA:
        return "Once warm, every page stays in the buffers, and the copying from the OS cache stops."
    return "Fewer reads go to the OS cache and to storage, and fewer dirty pages are written out early."
