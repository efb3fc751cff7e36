"""Random access patterns for a simulated clock sweep. The forecast's band is set on these."""

import numpy as np

from tests.support.clock_sweep import ClockSweep

BUFFERS = 32_768
FACTORS = (1.25, 1.5, 2, 4)
CHUNK = 1000
WARM_TURNOVERS = 4
MAX_WARMING = 150 * BUFFERS
COUNTED = 10 * BUFFERS


class RandomLoad:
    """One to three tables, each with its own size, skew and share of the accesses.

    A third of them have a moving hot set, and a quarter are updated, which pins a page twice.
    """

    def __init__(self, seed):
        self.seed = seed
        random = np.random.default_rng(seed)
        count = random.integers(1, 4)
        self.sizes = (BUFFERS * np.exp(random.uniform(np.log(0.3), np.log(8), count))).astype(int)
        self.sizes[0] = BUFFERS * np.exp(random.uniform(np.log(1.5), np.log(20)))
        self.shares = random.dirichlet(np.ones(count))
        self.shapes = random.integers(0, 5, count)
        self.skews = random.uniform(2, 10, count)
        self.drifts = (random.random(count) < 1 / 3) * np.exp(random.uniform(np.log(0.005), np.log(0.15), count))
        self.updated = (random.random(count) < 1 / 4) * random.uniform(0.1, 0.6, count)
        # Half of the databases also hold data that nobody reads.
        self.data = int(self.sizes.sum() * random.choice([1, random.uniform(1, 5)]))

    def chunks(self):
        random, accesses = np.random.default_rng(self.seed + 1), 0
        while True:
            tables = random.choice(len(self.sizes), CHUNK, p=self.shares)
            even, normal, skew = random.random(CHUNK), random.normal(size=CHUNK), self.skews[tables]
            shapes = [even, even**skew, -np.log1p(-even) / skew, normal / (2 * skew), np.exp(normal) / (2 * skew)]
            places = np.choose(self.shapes[tables], shapes) * self.sizes[tables]
            places += accesses * (self.drifts * self.shares)[tables]
            pages = np.floor(places).astype(int) % self.sizes[tables] + (np.cumsum(self.sizes) - self.sizes)[tables]
            yield np.repeat(pages, 1 + (random.random(CHUNK) < self.updated[tables]))
            accesses += CHUNK

    def warmed(self, buffers):
        """A warm cache, and the rest of the load."""
        cache, chunks = ClockSweep(buffers), self.chunks()
        for _ in range(MAX_WARMING // CHUNK):
            cache.run(next(chunks))
            if cache.misses > WARM_TURNOVERS * buffers:
                break
        return cache, chunks

    def misses(self, buffers):
        cache, chunks = self.warmed(buffers)
        before = cache.misses
        for _ in range(COUNTED // CHUNK):
            cache.run(next(chunks))
        return cache.misses - before
