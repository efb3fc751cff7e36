"""Folds buffer cache snapshots into a `PageHistory` of bounded size."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct
from msgspec.structs import replace

from pgcaliper.interpret.forecast.extension import REFUSED, MissingRequirement, cache_access, obstacle_to_snapshots
from pgcaliper.interpret.rows import decoded
from pgcaliper.model.facts import Facts
from pgcaliper.model.observation import RawSample
from pgcaliper.model.pages import KnownRelation, PageHistory, PageSample
from pgcaliper.model.units import MB

MOST_CACHE_SNAPSHOTS = 200
MOST_SNAPSHOT_BYTES = 4 * MB
"""For all of them together."""
MOST_ACTIVE = 30
"""Relations whose activity one sample keeps."""
MOST_NAMES = 1500
FREE = "0/0"
_KINDS = {"r": "table", "i": "index", "t": "toast", "m": "materialized view"}

RelationReads = dict[str, tuple[int, float]]
_Positive = Annotated[int, Meta(gt=0, lt=2**40)]


class _CacheSnapshot(Struct):
    started_at: float
    buffers: _Positive
    one_in: _Positive
    allocated: int
    clock: float
    seconds: float
    files: dict[Annotated[str, Meta(pattern=r"^\d{1,10}/\d{1,10}$")], list[Annotated[int, Meta(ge=0, lt=2**40)]]]


class _Relation(NamedTuple):
    file: int | None
    name: str
    kind: str
    blocks: int
    reads: int
    rows_scanned: int
    rows: int
    accesses: int | None = None
    """Not in the recordings of older collector scripts."""


class _Catalog(Struct):
    database: int
    databases: dict[str, str]
    all_reads: int
    relations: list[_Relation]
    seconds: float


class PageFold:
    def __init__(self, facts: Facts, earlier: PageHistory) -> None:
        self.own_seconds = 0.0
        """How long the server took over the cache queries of the last sample."""
        self._facts = facts
        self._status = earlier
        self._samples = list(earlier.samples)
        self._relations = dict(earlier.relations)
        self._databases = dict(earlier.databases)
        self._read_coverage = dict(earlier.read_coverage)
        self._catalogs: dict[int, _Catalog] = {}
        self._activity: RelationReads = {}

    def add(self, raw: RawSample) -> dict[str, float]:
        """Gives the number of hot, warm and cold buffers, if this sample tells them."""
        self.own_seconds = 0
        if access := cache_access(raw.rows):
            obstacle = obstacle_to_snapshots(access, self._facts) or MissingRequirement("")
            self._status = PageHistory(checked=True, obstacle=obstacle.reason, enabling_statement=obstacle.statement)
        if reason := decoded(raw.rows, REFUSED, str):
            self._status = PageHistory(
                checked=True, obstacle=f"No snapshot of the cache could be taken, because {reason}."
            )
        for name in "relations", "relations_elsewhere":
            if catalog := decoded(raw.rows, name, _Catalog):
                self._add_catalog(catalog)
                self.own_seconds += catalog.seconds
        if snapshot := decoded(raw.rows, "pages", _CacheSnapshot):
            again = decoded(raw.rows, "pages_again", _CacheSnapshot)
            self._add_snapshot(raw.time, snapshot, again)
            self.own_seconds += snapshot.seconds + (again.seconds if again else 0)
            seen = Counter(code & 7 for codes in snapshot.files.values() for code in codes)
            return _by_temperature({count: snapshot.buffers * pages / seen.total() for count, pages in seen.items()})
        return _by_temperature(decoded(raw.rows, "usage_counts", dict[int, float]) or {})

    def history(self) -> PageHistory:
        return replace(
            self._status,
            samples=tuple(self._samples),
            relations=dict(self._relations),
            databases=dict(self._databases),
            read_coverage=dict(self._read_coverage),
        )

    def _add_snapshot(self, time: float, snapshot: _CacheSnapshot, again: _CacheSnapshot | None) -> None:
        last = self._samples[-1] if self._samples else None
        # After the clock is set back, snapshots would seem to be no time apart.
        if last and round(time, 3) <= last.time:
            return
        free = len(snapshot.files.get(FREE, ()))
        sample = PageSample(
            time=round(time, 3),
            run=last.run if last else 0,
            started_at=round(snapshot.started_at, 3),
            buffers=snapshot.buffers,
            free_share=round(min(free * snapshot.one_in / snapshot.buffers, 1), 4),
            one_in=snapshot.one_in,
            allocated=snapshot.allocated,
            pages=_packed(snapshot),
            again=_packed(again) if again else b"",
            again_after=round(again.clock - snapshot.clock, 4) if again else 0,
            activity=self._activity,
        )
        self._samples.append(replace(sample, run=sample.run + 1) if last and not _continues(last, sample) else sample)
        self._activity, self._status = {}, PageHistory(checked=True)
        _thin(self._samples)

    def _add_catalog(self, catalog: _Catalog) -> None:
        self._databases = catalog.databases
        earlier, self._catalogs[catalog.database] = self._catalogs.get(catalog.database), catalog
        before = {each.file: each for each in earlier.relations} if earlier else {}
        for now in catalog.relations:
            key, old = f"{catalog.database}/{now.file}", before.get(now.file)
            # The names seen last are the ones kept.
            known = self._relations.pop(key, None)
            # A relation that has joined the list of the busiest must have been accessed.
            accessed = bool(earlier) and (not old or now.accesses is None or now.accesses != old.accesses)
            accessed |= bool(known and known.accessed)
            self._relations[key] = KnownRelation(now.name, _KINDS.get(now.kind, ""), now.blocks, accessed)
        self._relations = dict(list(self._relations.items())[-MOST_NAMES:])
        if not earlier or catalog.all_reads <= earlier.all_reads:
            return
        all_reads, covered = catalog.all_reads - earlier.all_reads, 0
        activity = {f"{catalog.database}/0": (all_reads, 0.0)}
        for now in catalog.relations:
            if (old := before.get(now.file)) and now.reads > old.reads:
                scans = max(now.rows_scanned - old.rows_scanned, 0) / max(now.rows, 1)
                activity[f"{catalog.database}/{now.file}"] = (now.reads - old.reads, round(scans, 3))
                # Until its first VACUUM or ANALYZE, the catalog gives a table no pages and an index one.
                covered += now.reads - old.reads if now.blocks > 1 else 0
        self._activity = _busiest(summed([self._activity, activity]))
        covered_before, all_before = self._read_coverage.get(str(catalog.database), (0, 0))
        self._read_coverage[str(catalog.database)] = (covered_before + covered, all_before + all_reads)


def joined(history: PageHistory, other: PageHistory) -> PageHistory:
    """`history`, with the other's snapshots of a run that it has too. They come from another visit or a recording."""
    runs = {_run_of(sample): sample.run for sample in history.samples if sample.started_at}
    added = [replace(sample, run=runs[_run_of(sample)]) for sample in other.samples if _run_of(sample) in runs]
    if not added:
        return history
    # The count of allocations gives the order, since two visits may have been timed by different clocks.
    unique = {(sample.run, sample.allocated, sample.time): sample for sample in (*added, *history.samples)}
    samples = [unique[key] for key in sorted(unique)]
    _thin(samples)
    return replace(history, samples=tuple(samples))


def latest_run(*histories: PageHistory) -> PageHistory:
    """Their snapshots since the last restart, which are all that a later visit could be joined to."""
    samples = tuple(sample for history in histories for sample in history.samples if sample.started_at)
    if not samples:
        return PageHistory()
    latest = max(samples, key=lambda sample: (sample.started_at, sample.time))
    return joined(PageHistory((replace(latest, run=0),)), PageHistory(samples))


def _run_of(sample: PageSample) -> tuple[float, int, int]:
    """Snapshots that agree in this follow the same pages of the same cache."""
    return sample.started_at, sample.buffers, sample.one_in


def _continues(last: PageSample, sample: PageSample) -> bool:
    return _run_of(last) == _run_of(sample) and sample.allocated >= last.allocated


def _thin(samples: list[PageSample]) -> None:
    """Drops the samples whose neighbours are closest, in time and in evictions, so that busy hours keep more."""
    while len(samples) > MOST_CACHE_SNAPSHOTS or (
        len(samples) > 2 and sum(len(each.pages) + len(each.again) for each in samples) > MOST_SNAPSHOT_BYTES
    ):
        pairs = list(itertools.pairwise(samples))
        seconds = [abs(after.time - before.time) for before, after in pairs]
        evicted = [max(after.allocated - before.allocated, 0) for before, after in pairs]
        all_seconds, all_evicted = sum(seconds) or 1, sum(evicted) or 1
        gaps = [each / all_seconds + pages / all_evicted for each, pages in zip(seconds, evicted, strict=True)]
        index = min(range(1, len(gaps)), key=lambda index: gaps[index - 1] + gaps[index])
        dropped, earlier = samples.pop(index), samples[index - 1]
        if not earlier.again and earlier.run == dropped.run:
            samples[index - 1] = replace(
                earlier, again=dropped.pages, again_after=round(dropped.time - earlier.time, 3)
            )
        samples[index] = replace(samples[index], activity=_busiest(summed([dropped.activity, samples[index].activity])))


def _packed(snapshot: _CacheSnapshot) -> bytes:
    from pgcaliper.interpret.forecast.packing import pack  # It needs numpy, which is slow to import.

    return pack({key: codes for key, codes in snapshot.files.items() if key != FREE})


def summed(activities: Iterable[RelationReads]) -> RelationReads:
    total: RelationReads = {}
    for activity in activities:
        for key, (reads, scans) in activity.items():
            earlier_reads, earlier_scans = total.get(key, (0, 0))
            total[key] = (earlier_reads + reads, round(earlier_scans + scans, 3))
    return total


def _busiest(activity: RelationReads) -> RelationReads:
    return dict(sorted(activity.items(), key=lambda item: item[1], reverse=True)[:MOST_ACTIVE])


def _by_temperature(buffers: Mapping[int, float]) -> dict[str, float]:
    levels = {"buffers_hot": (3, 4, 5), "buffers_warm": (1, 2), "buffers_cold": (0,)}
    return {name: round(sum(buffers.get(each, 0) for each in counts)) for name, counts in levels.items() if buffers}
