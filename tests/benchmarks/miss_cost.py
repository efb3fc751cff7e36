"""What a cache miss costs beside its read, from servers that take turns at the same load.

    python -m tests.benchmarks.miss_cost [MAJOR]

It takes about a minute of CPU, 5 GB of memory, and 600 free huge pages of 2 MB.
"""

import sys
from contextlib import ExitStack

from pgcaliper.model.units import MB
from tests.benchmarks.warm_cache_loads import costs, loaded_server, reads, warmed

ROWS = 80_000
LOAD = [reads(f"{ROWS} * random()")]
SERVERS = {"small": (128 * MB, "off"), "ordinary pages": (1024 * MB, "off"), "huge pages": (1024 * MB, "on")}
ROUNDS = 3


def timers(client):
    """They count by the clock, which a busy machine stretches alike."""
    return [client.counter(f"sum({name}) FROM pg_stat_database") for name in ("blk_read_time", "active_time")]


def main(major=17):
    with ExitStack() as held:
        clients = []
        for size, huge_pages in SERVERS.values():
            server = held.enter_context(loaded_server(int(major), ROWS, 0, huge_pages=huge_pages))
            clients.append(held.enter_context(warmed(server, LOAD, size)))
        for _ in range(ROUNDS):
            before = timers(clients[0])
            (misses, seconds), *larger = costs(*clients)
            in_reads, in_all = (last - first for first, last in zip(before, timers(clients[0]), strict=True))
            share = in_reads / in_all
            print(f"{misses:.0f} misses in a transaction, whose reads were {share:.0%} of database time.")
            for name, (_, seconds_left) in zip(list(SERVERS)[1:], larger, strict=True):
                saved = 1 - seconds_left / seconds
                print(f"  All cached on {name}: {saved:.0%} less CPU, so a miss cost {saved / share:.2f} reads.")


if __name__ == "__main__":
    main(*sys.argv[1:])
