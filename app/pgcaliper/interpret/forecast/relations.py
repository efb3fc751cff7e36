"""Which tables and indexes take the cache and cause the reads."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgcaliper.interpret.forecast.history import summed
from pgcaliper.interpret.forecast.packing import file_number, unpack
from pgcaliper.model.forecast import Relation
from pgcaliper.model.pages import PageHistory, PageSample

MAX_RELATIONS = 10
MIN_SHARE = 0.005
TARGET_RELATION_SNAPSHOTS = 15
MIN_READ_COVERAGE = 0.95
"""The share of the cluster's reads that the named relations must explain, for their size to bound the working set."""


class FileUsage(NamedTuple):
    """Sizes are in blocks."""

    key: str
    blocks: int
    cached: float
    entry_share: float
    """Of the pages that entered the cache."""
    read_share: float | None
    """From the server's statistics. None if its database was not queried."""
    scans_per_read: float
    """Sequential scans of it, per block read by the whole cluster."""


def file_usage(history: PageHistory, samples: Sequence[PageSample]) -> list[FileUsage]:
    snapshots = [unpack(sample.pages) for sample in samples[:: max(len(samples) // TARGET_RELATION_SNAPSHOTS, 1)]]
    cached: Counter[int] = Counter()
    entered: Counter[int] = Counter()
    blocks: dict[int, int] = {}
    for index, pages in enumerate(snapshots):
        # The pages are in order, so each file's last is its highest block.
        numbers, starts, lengths = np.unique(pages.files, return_index=True, return_counts=True)
        cached.update(dict(zip(numbers.tolist(), lengths.tolist(), strict=True)))
        for file, block in zip(numbers.tolist(), pages.blocks[starts + lengths - 1].tolist(), strict=True):
            blocks[file] = max(blocks.get(file, 0), block + 1)
        if index:
            new = ~np.isin(pages.ids, snapshots[index - 1].ids, assume_unique=True)
            numbers, lengths = np.unique(pages.files[new], return_counts=True)
            entered.update(dict(zip(numbers.tolist(), lengths.tolist(), strict=True)))
    all_entered = max(entered.total(), 1)
    activity = summed(sample.activity for sample in samples[1:])
    keys = {file: f"{file >> 32}/{file % 2**32}" for file in cached}
    keys |= {file_number(key): key for key in activity if key in history.relations}
    files = []
    for file, key in keys.items():
        known = history.relations.get(key)
        all_reads, _ = activity.get(f"{key.split('/')[0]}/0", (0, 0))
        reads, scans = activity.get(key, (0, 0))
        files.append(
            FileUsage(
                key,
                max(blocks.get(file, 0), known.blocks if known else 0),
                cached[file] * samples[-1].one_in / len(snapshots),
                entered[file] / all_entered,
                min(reads / all_reads, 1) if known and all_reads else None,
                scans / all_reads if all_reads else 0,
            )
        )
    return files


def working_set_blocks(history: PageHistory, files: Sequence[FileUsage]) -> int | None:
    """The size of the relations that were accessed. None if reads came from others, as in another database."""
    if sum(covered / every for covered, every in history.read_coverage.values() if every) < MIN_READ_COVERAGE:
        return None
    blocks = {key: relation.blocks for key, relation in history.relations.items() if relation.accessed}
    # Snapshots also show the files that have no name here, and those that have grown since their last ANALYZE.
    blocks |= {file.key: file.blocks for file in files if file.key in blocks or file.entry_share}
    return sum(blocks.values()) or None


def top_relations(
    history: PageHistory, files: Sequence[FileUsage], ring_share: float, block: int
) -> tuple[Relation, ...]:
    """Files without a name are added up by database."""
    cached: dict[tuple[str, str, str], float] = {}
    reads: dict[tuple[str, str, str], float] = {}
    for file in files:
        known = history.relations.get(file.key)
        database = history.databases.get(file.key.split("/")[0], "")
        key = (known.name, database, known.kind) if known else ("", database, "")
        share = file.entry_share * (1 - ring_share) if file.read_share is None else file.read_share
        cached[key], reads[key] = cached.get(key, 0) + file.cached, reads.get(key, 0) + share
    all_cached = sum(cached.values()) or 1
    weight = {key: max(reads[key], cached[key] / all_cached) for key in cached}
    kept = [key for key in sorted(weight, key=weight.__getitem__, reverse=True) if weight[key] >= MIN_SHARE]
    relations = (
        Relation(
            name=key[0],
            database=key[1],
            kind=key[2],
            cached=round(cached[key]) * block,
            read_share=round(min(reads[key], 1), 3),
        )
        for key in kept[:MAX_RELATIONS]
    )
    return tuple(sorted(relations, key=lambda relation: (relation.read_share, relation.cached), reverse=True))
