"""PostgreSQL's own use of the CPUs and the disks, apart from that of the host's other processes."""

import re

from msgspec import Struct

from pgcaliper.interpret.observation.kernel_counters import CpuTimes
from pgcaliper.interpret.rows import decoded
from pgcaliper.model.observation import RawSample
from pgcaliper.model.series import Series, from_unit
from pgcaliper.model.units import Unit

_COMMAND = r"\d+ \((?:edb-)?post(?:gres|master)\)"
_TICKS = re.compile(_COMMAND + r"(?: \S+){11}" + r" (\d{1,20})" * 4 + " ", re.ASCII)
_MINOR_FAULTS = re.compile(_COMMAND + r"(?: \S+){7}" + r" (\d{1,20})" * 2 + " ", re.ASCII)
_BYTES = re.compile(r"^read_bytes: (\d{1,20})\nwrite_bytes: (\d{1,20})$", re.ASCII | re.MULTILINE)


class ProcessUsage(Struct, frozen=True):
    """Totals over the cluster's processes. The kernel adds those of an ended backend to the postmaster's."""

    ticks: float
    read_bytes: float | None = None
    write_bytes: float | None = None
    page_faults: float | None = None


class _Reading(Struct, frozen=True):
    usage: ProcessUsage
    host: CpuTimes
    clock: float


def usage_in(raw: RawSample) -> ProcessUsage | None:
    """None if this sample did not read the processes. A recording adds the files up on the host."""
    if summed := decoded(raw.rows, "process_usage", ProcessUsage):
        return summed
    stats = [text for path, text in raw.files.items() if path.endswith("/stat")]
    if (ticks := _summed(_TICKS, stats)) is None:
        return None
    io = [found for path, text in raw.files.items() if path.endswith("/io") and (found := _BYTES.search(text))]
    read, written = (sum(int(each[column]) for each in io) if io else None for column in (1, 2))
    return ProcessUsage(ticks, read, written, _summed(_MINOR_FAULTS, stats))


def _summed(counters: re.Pattern[str], stats: list[str]) -> int | None:
    counts = [int(count) for text in stats if (found := counters.match(text)) for count in found.groups()]
    return sum(counts) if counts else None


class UsageRates:
    """Rates between one reading of the processes and the next, which may be several samples later."""

    def __init__(self, *, with_io: bool) -> None:
        self._with_io = with_io
        self._before: _Reading | None = None
        self._skipped = False
        self.since = 0
        """The index of the first sample after the reading that the next rates will start from."""

    def restart(self) -> None:
        self._before = None

    def add(self, raw: RawSample, host: CpuTimes | None, clock: float, next_sample: int) -> dict[Series, float]:
        if host is None or (usage := usage_in(raw)) is None:
            return {}
        before, now = self._before, _Reading(usage, host, clock)
        # A backend that is exiting is in neither its own count nor the postmaster's. It is back by the next reading.
        self._skipped = before is not None and not self._skipped and _fell(before.usage, usage)
        if self._skipped:
            return {}
        self._before, self.since = now, next_sample
        if before is None or _fell(before.usage, usage):
            return {}
        return _cpu_shares(before, now) | _fault_rate(before, now) | (_disk_rates(before, now) if self._with_io else {})


def _gains(before: ProcessUsage, now: ProcessUsage) -> dict[Series, float]:
    pairs = {
        Series.POSTGRES_READ_BYTES: (before.read_bytes, now.read_bytes),
        Series.POSTGRES_WRITE_BYTES: (before.write_bytes, now.write_bytes),
    }
    return {name: new - old for name, (old, new) in pairs.items() if old is not None and new is not None}


def _fell(before: ProcessUsage, now: ProcessUsage) -> bool:
    return now.ticks < before.ticks or min(_gains(before, now).values(), default=0) < 0


def _cpu_shares(before: _Reading, now: _Reading) -> dict[Series, float]:
    spent = CpuTimes(*(max(new - old, 0) for old, new in zip(before.host, now.host, strict=True)))
    if not (total := sum(spent)):
        return {}
    # The kernel counts the two in different ways, so the processes can seem to have used more than the host did.
    busy = spent.user + spent.system
    own = min(now.usage.ticks - before.usage.ticks, busy)
    return from_unit(Unit.SHARE, {Series.CPU_POSTGRES: own / total, Series.CPU_OTHERS: (busy - own) / total})


def _fault_rate(before: _Reading, now: _Reading) -> dict[Series, float]:
    old, new = before.usage.page_faults, now.usage.page_faults
    if old is None or new is None or new < old:
        return {}
    return {Series.PAGE_FAULTS: (new - old) / (now.clock - before.clock)}


def _disk_rates(before: _Reading, now: _Reading) -> dict[Series, float]:
    return {name: gain / (now.clock - before.clock) for name, gain in _gains(before.usage, now.usage).items()}
