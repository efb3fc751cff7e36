"""A simulated buffer cache, whose misses at every size can be counted."""

import numpy as np

from pgcaliper.interpret.forecast.packing import pack
from pgcaliper.model.pages import PageSample


class ClockSweep:
    def __init__(self, buffers):
        self.slots, self.counts, self.hand, self.misses = [None] * buffers, {}, 0, 0

    def run(self, pages):
        counts, slots = self.counts, self.slots
        for page in pages:
            if page in counts:
                counts[page] = min(counts[page] + 1, 5)
                continue
            while counts.get(slots[self.hand]):
                counts[slots[self.hand]] -= 1
                self.hand = (self.hand + 1) % len(slots)
            counts.pop(slots[self.hand], None)
            slots[self.hand], counts[page] = page, 1
            self.hand, self.misses = (self.hand + 1) % len(slots), self.misses + 1

    def snapshot(self, time):
        return PageSample(
            time=time,
            run=0,
            started_at=1,
            buffers=len(self.slots),
            free_share=1 - len(self.counts) / len(self.slots),
            one_in=1,
            allocated=self.misses,
            pages=pack({"1/1": [page * 32 + count for page, count in self.counts.items()]}),
        )


def accesses(data, skew, drift, seed, count=120_000):
    weights = 1 / np.arange(1, data + 1) ** skew
    ranks = np.random.default_rng(seed).choice(data, count, p=weights / weights.sum())
    return (ranks + (np.arange(count) * drift).astype(int)).tolist()
