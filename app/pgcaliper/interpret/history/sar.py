"""The host's series and facts, from sar's columns. Of PostgreSQL, sar knows nothing."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from pgcaliper.interpret.history import facts as history_facts
from pgcaliper.interpret.history.readings import Floats
from pgcaliper.interpret.history.samples import coarseness, observation_of
from pgcaliper.interpret.history.series import in_unit
from pgcaliper.model.errors import Failure
from pgcaliper.model.facts import Fact, Facts, Origin
from pgcaliper.model.history import SAR, MonitoringHistory
from pgcaliper.model.observation import Observation
from pgcaliper.model.series import Series
from pgcaliper.model.units import KB, MB, Unit, listed

_CPU = {"%user", "%usr", "%nice", "%system", "%sys", "%irq", "%soft", "%iowait", "%steal"}
_OF_A_DISK = {"rkB/s", "wkB/s", "rd_sec/s", "wr_sec/s", "%util"}
_MEMORY = {"kbmemfree", "kbavail", "kbmemused", "%memused", "kbbuffers", "kbcached", "kbslab", "kbcommit", "kbpgtbl"}
_SWAP_AND_HUGE_PAGES = {"kbswpfree", "kbswpused", "pswpin/s", "pswpout/s", "kbhugfree", "kbhugused", "kbhugrsvd"}
COLUMNS = frozenset({*_CPU, *_OF_A_DISK, *_MEMORY, *_SWAP_AND_HUGE_PAGES, "cswch/s", "rtps", "wtps", "%smem"})
_DISK = re.compile(r"([shv]d|xvd|dasd)[a-z]+|nvme\d+n\d+|dev(8|6[5-9]|7[01]|202|252|254|259)-\d+")
"""By name, or by the kernel's number. Partitions, RAID and LVM repeat the traffic of their disks."""
_SECTOR, _USUAL_HUGE_PAGE = 512, 2 * MB
_HOST_DOWN, _NO_SAMPLES = "The host restarted.", "sar has no samples."
_LARGEST_VALUE = 1e15


@dataclass
class SarTable:
    """Values by column, by device where there is one, and by the time at which their sample ends."""

    values: dict[str, dict[str, dict[float, float]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(dict))
    )
    lengths: dict[float, float] = field(default_factory=dict)
    restarts: set[float] = field(default_factory=set)
    hosts: set[str] = field(default_factory=set)
    kernel: str = ""
    machine: str = ""
    cpus: int = 0
    zone_assumed: bool = False
    date_guessed: bool = False

    def add(self, moment: float, length: float, item: str, cells: Iterable[tuple[str, str]]) -> None:
        for column, text in cells:
            if column in _CPU and item.isdecimal():
                self.cpus = max(self.cpus, int(item[:5]) + 1)
                return
            if column in COLUMNS and length > 0 and (column not in _OF_A_DISK or _DISK.fullmatch(item)):
                try:
                    value = float(text.replace(",", "."))
                except ValueError:
                    continue
                if 0 <= value < _LARGEST_VALUE:
                    self.values[column][item if column in _OF_A_DISK else ""][moment] = value
                    self.lengths[moment] = length

    def absorb(self, other: "SarTable", offset: float) -> None:
        for column, items in other.values.items():
            for item, values in items.items():
                self.values[column][item].update((moment + offset, value) for moment, value in values.items())
        self.lengths.update((moment + offset, length) for moment, length in other.lengths.items())
        self.restarts.update(moment + offset for moment in other.restarts)


class _SarColumns:
    def __init__(self, table: SarTable, times: Floats) -> None:
        self._table, self._times = table, times.tolist()

    def by_item(self, name: str) -> Floats:
        items = self._table.values.get(name) or {"": {}}
        return np.array([[values.get(moment, np.nan) for moment in self._times] for values in items.values()])

    def __call__(self, *names: str) -> Floats:
        """The sum of those that a sample has."""
        rows = np.concatenate([self.by_item(name) for name in names])
        return np.where(np.isnan(rows).all(axis=0), np.nan, np.nansum(rows, axis=0))

    def last(self, name: str) -> float:
        seen = self(name)[~np.isnan(self(name))]
        return float(seen[-1]) if len(seen) else math.nan


def sar_history(table: SarTable) -> tuple[MonitoringHistory, Observation]:
    if len(table.hosts) > 1:
        raise Failure(f"sar's output is of several hosts: {listed(sorted(table.hosts)[:5])}.", "Give that of one.")
    if len(table.lengths) < 2:
        next_step = "Give a longer period of sar -A, without --human, which rounds the figures."
        raise Failure("sar's output has fewer than two samples of the CPU, memory or disks.", next_step)
    interval = float(np.median(list(table.lengths.values())))
    gaps = dict(_gaps(table, interval))
    times = np.array(sorted({*table.lengths, *gaps}))
    column = _SarColumns(table, times)
    facts = _facts(table, column)
    series = _series(column, facts.integer("host.page_size") or history_facts.USUAL_PAGE_SIZE)
    series[Series.SECONDS] = np.array([table.lengths.get(moment, np.nan) for moment in times.tolist()])
    reasons = {int(np.searchsorted(times, moment)): reason for moment, reason in gaps.items()}
    observation = observation_of(SAR, interval, times, {str(name): each for name, each in series.items()}, reasons)
    assert observation
    notes = [coarseness(SAR, interval), "sar sees the whole host, and nothing inside PostgreSQL."]
    notes += ["Its times name no time zone, and are taken as UTC."] if table.zone_assumed else []
    guessed = "sar's date can be read in two ways, and the month was taken to come first. S_TIME_FORMAT=ISO settles it."
    history = MonitoringHistory(
        source=SAR,
        ends_at=datetime.fromtimestamp(times[-1], UTC),
        facts=history_facts.completed(SAR, facts, has_host=True),
        host_name=next(iter(table.hosts), ""),
        cautions=(guessed,) if table.date_guessed else (),
    )
    return history, replace(observation, notes=tuple(notes))


def _gaps(table: SarTable, interval: float) -> Iterator[tuple[float, str]]:
    """A moment within each. One sample is usually lost between the files of two days, which is no gap."""
    times = sorted(table.lengths)
    for before, after in pairwise(times):
        resumed = after - table.lengths[after]
        if resumed > before and any(before <= moment < after for moment in table.restarts):
            yield (before + resumed) / 2, _HOST_DOWN
        elif resumed - before > 2.5 * interval:
            yield before + interval, _NO_SAMPLES


def _series(column: _SarColumns, page_size: int) -> dict[Series, Floats]:
    def disk(kilobytes: str, sectors: str) -> Floats:
        return np.where(np.isnan(column(kilobytes)), column(sectors) * _SECTOR, column(kilobytes) * KB)

    shares = {
        Series.CPU_USER: column("%user", "%usr", "%nice"),
        Series.CPU_SYSTEM: column("%system", "%sys", "%irq", "%soft"),
        Series.CPU_IOWAIT: column("%iowait"),
        Series.CPU_STEAL: column("%steal"),
        Series.MEMORY_STALL: column("%smem"),
        Series.DISK_BUSY: np.minimum(np.fmax.reduce(column.by_item("%util")), 100),
    }
    # `sar -u` and `sar -u ALL` divide the same time in two ways.
    both = ~np.isnan(column("%user") + column("%usr"))
    shares[Series.CPU_USER] -= np.where(both, column("%user"), 0)
    shares[Series.CPU_SYSTEM] -= np.where(both, column("%system"), 0)
    return in_unit(Unit.PERCENT, shares) | {
        Series.CONTEXT_SWITCHES: column("cswch/s"),
        Series.MEMORY_AVAILABLE: column("kbavail") * KB,
        Series.MEMORY_USED: _memory_total(column) - column("kbavail") * KB,
        Series.MEMORY_CACHE: column("kbbuffers", "kbcached") * KB,
        Series.HOST_PAGE_TABLES: column("kbpgtbl") * KB,
        Series.SWAP_IN: column("pswpin/s") * page_size,
        Series.SWAP_OUT: column("pswpout/s") * page_size,
        Series.DISK_READS: column("rtps"),
        Series.DISK_WRITES: column("wtps"),
        Series.DISK_READ_BYTES: disk("rkB/s", "rd_sec/s"),
        Series.DISK_WRITE_BYTES: disk("wkB/s", "wr_sec/s"),
    }


def _memory_total(column: _SarColumns) -> float:
    """sar does not print it. Its versions define used memory in three ways, and the percentage shows which."""
    used, share = column.last("kbmemused"), column.last("%memused")
    if not share > 0:
        return math.nan
    free, *cached = map(column.last, ("kbmemfree", "kbbuffers", "kbcached", "kbslab"))
    totals = (used + free + sum(cached), used + column.last("kbavail"), used + free)
    fitting = (total for total in totals if total > 0 and abs(100 * used / total - share) < 0.006)
    return next(fitting, 100 * used / share) * KB


def _facts(table: SarTable, column: _SarColumns) -> Facts:
    names = {"MemAvailable": "kbavail", "PageTables": "kbpgtbl", "Committed_AS": "kbcommit", "SwapFree": "kbswpfree"}
    meminfo = {name: column.last(each) * KB for name, each in names.items()}
    meminfo |= {"MemTotal": _memory_total(column), "SwapTotal": meminfo["SwapFree"] + column.last("kbswpused") * KB}
    free, used, reserved = (column.last(f"kbhug{name}") * KB / _USUAL_HUGE_PAGE for name in ("free", "used", "rsvd"))
    # sar gives the pool in kilobytes, and not the size of its pages.
    if free + used == 0 or table.machine == "x86_64":
        meminfo |= {"HugePages_Total": free + used, "HugePages_Free": free, "HugePages_Rsvd": reserved}
        meminfo |= {"Hugepagesize": _USUAL_HUGE_PAGE} if table.machine == "x86_64" else {}
    known = {name: value for name, value in meminfo.items() if not math.isnan(value)}
    facts = history_facts.host_facts(SAR, known, {"kernel": table.kernel, "machine": table.machine}, table.cpus)
    return Facts({key: _if_derived(key, fact) for key, fact in facts.items()})


def _if_derived(key: str, fact: Fact) -> Fact:
    if key == "host.memory.total":
        return replace(fact, origin=Origin.INFERRED, source="sar's used memory and its percentage")
    if key.startswith("host.huge_pages."):
        return replace(fact, origin=Origin.INFERRED, source="sar, if huge pages have the usual size")
    return fact
