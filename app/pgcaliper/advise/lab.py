"""What the lab's experiments say about the advice. A result counts only for the values and the data that it tried."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pgcaliper.advise.server import Server
from pgcaliper.model.experiments import SMALL_DIFFERENCE, Experiment, LabConfiguration
from pgcaliper.model.findings import LabVerdict
from pgcaliper.model.units import human_size, listed, parse_size

# A configuration stands for a size when the two differ by no more than this factor.
SAME_SIZE = 1.1
SAME_DATA = 2
# Data of this many times memory is mostly read from storage, however much more of it there is.
BEYOND_ANY_CACHE = 2
PAGE_TABLES_CUT = 5
# The lab sizes these for its own clients and machine.
_SET_BY_THE_LAB = {"max_connections", "huge_pages"}


@dataclass(frozen=True)
class LabResult:
    verdict: LabVerdict
    sentence: str
    """What was measured."""
    trusted: bool
    """It ran on the server's own hardware, and the user accepts its workload as standing for the real one."""
    better_size: int | None = None

    @property
    def overrules(self) -> bool:
        return self.trusted and self.verdict == "contradicted"


def on_buffers(server: Server, advised: int) -> LabResult | None:
    outdated = None
    for experiment in _newest_first(server, "buffers", "plan"):
        spans = _spans_by_size(experiment)
        if len(spans) < 2 or _changes_the_pool(experiment):
            continue
        tried = min(spans, key=lambda size: abs(size - advised))
        other_sizes = ""
        if not _alike(tried, advised, SAME_SIZE):
            other_sizes = f"tried {listed(map(human_size, sorted(spans)))} of buffers, and not {human_size(advised)}"
        if difference := other_sizes or _other_data(server, experiment):
            outdated = outdated or _outdated(difference)
            continue
        return _verdict_on_size(spans, tried, _trusted(experiment))
    return outdated


def _verdict_on_size(spans: dict[int, tuple[float, float]], tried: int, trusted: bool) -> LabResult:
    low, high = spans[tried]
    if better := [size for size, (slowest, _) in spans.items() if slowest > high]:
        best = max(better, key=lambda size: spans[size])
        sentence = f"In the lab, {human_size(best)} of buffers was clearly faster than {human_size(tried)}."
        return LabResult("contradicted", sentence, trusted, best)
    if worse := [human_size(size) for size, (_, fastest) in spans.items() if fastest < low]:
        sentence = f"In the lab, {human_size(tried)} of buffers was clearly faster than {listed(worse)}."
        return LabResult("confirmed", sentence, trusted)
    narrow = all(slowest >= 1 / SMALL_DIFFERENCE and fastest <= SMALL_DIFFERENCE for slowest, fastest in spans.values())
    outcome = "found no measurable difference" if narrow else "was too noisy to tell a difference"
    sentence = f"The lab {outcome} between {human_size(tried)} and the other sizes tried."
    return LabResult("inconclusive", sentence, trusted)


def on_huge_pages(server: Server) -> LabResult | None:
    """The verdict on using them."""
    outdated = None
    for experiment in _newest_first(server, "huge-pages"):
        if difference := _other_data(server, experiment):
            outdated = outdated or _outdated(difference)
            continue
        comparison, trusted = experiment.comparisons[0], _trusted(experiment)
        if comparison.verdict == "slower":
            return LabResult("contradicted", f"In the lab, huge pages were {1 - comparison.ratio:.0%} slower.", trusted)
        if comparison.verdict == "faster":
            return LabResult("confirmed", f"In the lab, huge pages were {comparison.ratio - 1:.0%} faster.", trusted)
        saving = on_page_tables(server)
        if saving and saving.verdict == "confirmed":
            return LabResult("confirmed", f"{saving.sentence} Throughput: {comparison.outcome}.", trusted)
        outcome = "found no measurable difference" if comparison.conclusive else "was too noisy to tell a difference"
        return LabResult("inconclusive", f"The lab {outcome} with huge pages.", trusted)
    return outdated


def on_page_tables(server: Server) -> LabResult | None:
    for experiment in _newest_first(server, "huge-pages"):
        without, with_them = (
            max(config.page_tables, default=0)
            for config in (experiment.configurations[0], experiment.configurations[-1])
        )
        if without and with_them:
            sentence = (
                f"In the lab, page tables took {human_size(without)} on ordinary pages "
                f"and {human_size(with_them)} on huge pages."
            )
            verdict: LabVerdict = "confirmed" if without >= with_them * PAGE_TABLES_CUT else "inconclusive"
            return LabResult(verdict, sentence, _trusted(experiment))
    return None


def on_pooling(server: Server, *, advised: bool, reconnecting: bool) -> LabResult | None:
    """Counts only configurations whose clients behave like this server's, at the pinned pool size if any."""
    outdated, pinned = None, server.pins.get("default_pool_size")
    for experiment in _newest_first(server, "pooling"):
        configurations = [
            config for config in experiment.configurations if config.pool_size and config.reconnecting == reconnecting
        ]
        names = {config.name for config in configurations if pinned in (None, str(config.pool_size))}
        comparisons = [comparison for comparison in experiment.comparisons if comparison.name in names]
        if not comparisons:
            outdated = _outdated(f"did not try a pool of {pinned}") if configurations and not names else outdated
            continue
        best = max(comparisons, key=lambda comparison: comparison.low)
        clients = f"{experiment.clients:,} {'reconnecting' if reconnecting else 'steady'} clients"
        sentence = f"In the lab, the best pool gave {best.ratio:.2f} times the direct throughput with {clients}"
        wins = best.verdict == "faster"
        if not wins and any(comparison.verdict != "slower" for comparison in comparisons):
            return LabResult("inconclusive", f"{sentence}, which is within the noise.", _trusted(experiment))
        return LabResult("confirmed" if wins == advised else "contradicted", f"{sentence}.", _trusted(experiment))
    return outdated


def on_plan(server: Server, planned: Mapping[str, str], names: set[str]) -> LabResult | None:
    """The verdict on a whole plan, for the finding that put the settings in `names` into it."""
    outdated = None
    for experiment in _newest_first(server, "plan"):
        before, after = experiment.configurations[0].settings, experiment.configurations[-1].settings
        if all(before.get(name) == after.get(name) for name in names):
            continue
        if difference := _other_plan(server, planned, before, after) or _other_data(server, experiment):
            outdated = outdated or _outdated(difference)
            continue
        comparison = experiment.comparisons[0]
        verdicts: dict[str, LabVerdict] = {"faster": "confirmed", "slower": "contradicted"}
        sentence = (
            f"In the lab, the plan as a whole gave {comparison.ratio:.2f} times the throughput of the current "
            f"settings (95% interval {comparison.low:.2f} to {comparison.high:.2f})."
        )
        if _changes_the_pool(experiment) and comparison.verdict == "slower":
            sentence += " That includes the hop through the pooler, so it is no evidence against this setting."
            return LabResult("inconclusive", sentence, _trusted(experiment))
        return LabResult(verdicts.get(comparison.verdict, "inconclusive"), sentence, _trusted(experiment))
    return outdated


def _changes_the_pool(experiment: Experiment) -> bool:
    return experiment.configurations[0].pool_size != experiment.configurations[-1].pool_size


def _other_plan(server: Server, planned: Mapping[str, str], before: Mapping[str, str], after: Mapping[str, str]) -> str:
    """How the two configurations differ from today's settings and today's plan; empty if they do not."""
    for name in sorted(after.keys() - _SET_BY_THE_LAB):
        current = server.facts.setting(name)
        for tried, wanted in (after[name], planned.get(name, current)), (before.get(name), current):
            if tried and wanted and tried != wanted:
                return f"ran with {name} at {tried}, and not {wanted}"
    return ""


def _other_data(server: Server, experiment: Experiment) -> str:
    """How the lab's data differs from the server's; empty if it is about as large, or the server's is unknown."""
    if not server.data_size:
        return ""
    beyond_any_cache = server.memory * BEYOND_ANY_CACHE or math.inf
    if _alike(min(experiment.data_size, beyond_any_cache), min(server.data_size, beyond_any_cache), SAME_DATA):
        return ""
    return f"ran on {human_size(experiment.data_size)} of data, and the server has {human_size(server.data_size)}"


def _alike(one: float, other: float, factor: float) -> bool:
    return other / factor <= one <= other * factor


def _outdated(difference: str) -> LabResult:
    return LabResult("outdated", f"The lab's result does not count here: it {difference}.", trusted=False)


def _trusted(experiment: Experiment) -> bool:
    return experiment.same_hardware and experiment.representative


def _newest_first(server: Server, *kinds: str) -> Iterator[Experiment]:
    """Trusted experiments come before any others."""
    usable = [each for each in server.experiments if each.kind in kinds and each.comparisons and each.configurations]
    return iter(sorted(usable, key=lambda each: (_trusted(each), each.started_at), reverse=True))


def _spans_by_size(experiment: Experiment) -> dict[int, tuple[float, float]]:
    """Each size's interval of throughput, as a multiple of the baseline's."""
    intervals = {comparison.name: (comparison.low, comparison.high) for comparison in experiment.comparisons}
    intervals[experiment.configurations[0].name] = (1, 1)
    return {
        size: intervals[config.name]
        for config in experiment.configurations
        if config.name in intervals and (size := _buffers(config))
    }


def _buffers(config: LabConfiguration) -> int | None:
    try:
        return parse_size(config.settings.get("shared_buffers", ""))
    except ValueError:
        return None
