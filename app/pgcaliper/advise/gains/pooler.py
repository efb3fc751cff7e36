"""What a new pooler does to latency: it saves logins and keeps fewer backends warm, but adds a hop."""

import math
from dataclasses import dataclass

from pgcaliper.advise.budget import Ledger
from pgcaliper.advise.gains.ranges import Uncertain, propagated
from pgcaliper.advise.gains.transaction import SHARED_FAULT_SECONDS, MeanTransaction, mean_transaction
from pgcaliper.advise.sizing.new_pooler import NewPooler
from pgcaliper.model.effects import NOTABLE_CHANGE, Estimate, Quantity
from pgcaliper.model.facts import Facts
from pgcaliper.model.units import Unit

# All of these are calibrated on one host over Unix sockets. Their ranges allow for other machines.
HOP_SECONDS = Uncertain(20e-6, 50e-6, 90e-6)
"""What PgBouncer adds to one round trip."""
CLIENT_SECONDS = Uncertain(15e-6, 30e-6, 70e-6)
"""The part of a round trip that is spent outside the server."""
LOGIN_SECONDS = Uncertain(3e-3, 6.5e-3, 9e-3)
"""Starting a backend, filling its caches and ending it."""
POOLER_LOGIN_SECONDS = Uncertain(0.2e-3, 0.5e-3, 0.9e-3)
"""Logging in to PgBouncer instead."""
COLD_BACKEND_SECONDS = Uncertain(0, 40e-6, 70e-6)
"""For a round trip, with ten times the backends. It is zero if the application keeps using the same few connections."""
LOGIN_SHARE_IN_STATEMENTS = 0.3
"""At most. A new backend's first statements fill its catalogue caches, which counts as database time."""
LARGEST_COLD_SHARE = 0.5
"""Of the statements' CPU time. Lookups took 50 µs each on 8 backends, and 94 µs on 200."""
SHORTEST_STATEMENT_SECONDS = 40e-6
BLOCKS_PER_STATEMENT = 3
"""Both are a little under what a lookup through an index takes."""

NETWORK_SECONDS = Uncertain(50e-6, 200e-6, 700e-6)
"""Judgement: what a round trip from another host in the same data centre adds."""
POOLER_SHARE_OF_HOP = 0.4
"""Judgement: PgBouncer's own CPU time. The rest is the kernel's, in switching between more processes."""
PROBE_ERROR = 2
"""Judgement: a login under load can take this many times more or less than the probe's."""
MOST_STATEMENTS = 30
"""Judgement: in one transaction."""
EXPLICIT_TRANSACTIONS = 0.05
"""With more of the open time spent idle, transactions are taken to have BEGIN and COMMIT as round trips."""


@dataclass(frozen=True)
class PoolerGain:
    latency: Estimate
    """As the application sees it, logins included."""
    server_cpu: Estimate | None
    """None if PostgreSQL's CPU time was not observed."""

    @property
    def slower(self) -> bool:
        return self.latency.value >= 1 + NOTABLE_CHANGE


def pooler_gain(ledger: Ledger, pooler: NewPooler) -> PoolerGain | None:
    """None unless the load was observed, or if the pool is too small for it: the queue then decides the latency."""
    server, mean = ledger.server, mean_transaction(ledger)
    if not mean or not (profile := server.facts.profile):
        return None
    if pooler.backends < (profile.open_transactions or 0) and not server.cpu_saturated:
        return None
    fewer_backends = (profile.connections or 0) / pooler.backends if pooler.mode == "transaction" else 1
    tenfolds = math.log10(max(fewer_backends, 1))
    # A backend that is reused has soon mapped what it needs.
    faults = (mean.shared_faults or 0) * (1 if mean.logins else 1 - 1 / max(fewer_backends, 1))

    def cpu_before(login: float) -> float:
        return mean.cpu_seconds or mean.database_seconds * mean.cpu_share + mean.logins * login

    def cpu_after(trips: float, login: float, fault: float, cold: float) -> float:
        before = cpu_before(login)
        statements = before - mean.logins * login - faults * fault
        if mean.logins:
            # A login is outside database time, so the statements cannot have taken much more than that.
            statements = min(statements, mean.database_seconds + trips * SHORTEST_STATEMENT_SECONDS)
            if not server.cpu_saturated:
                # Nor much less, unless that time was spent in the queue for a CPU.
                first_use = mean.logins * login * LOGIN_SHARE_IN_STATEMENTS + faults * fault
                statements = max(statements, min(mean.database_seconds * mean.cpu_share, before) - first_use)
        statements -= min(trips * cold * tenfolds, LARGEST_COLD_SHARE * statements)
        return max(statements, min(trips * SHORTEST_STATEMENT_SECONDS, before))

    def cpu_factor(trips: float, login: float, fault: float, cold: float) -> float:
        return cpu_after(trips, login, fault, cold) / cpu_before(login)

    def latency_factor(
        trips: float,
        login: float,
        fault: float,
        cold: float,
        hop: float,
        client: float,
        network: float,
        pooler_login: float,
    ) -> float:
        # On saturated CPUs every wait but that for storage is a queue for them, which shrinks with the CPU time.
        storage = mean.database_seconds * mean.storage_share
        waits = mean.open_seconds - mean.database_seconds * mean.cpu_share
        # The time idle in a transaction already holds all of its round trips but one.
        unchanged = trips * client + storage if server.cpu_saturated else waits + client + network
        added = trips * hop + mean.logins * pooler_login
        factor = (unchanged + cpu_after(trips, login, fault, cold) + added) / (unchanged + cpu_before(login))
        # PgBouncer runs on one core. If today's traffic needs more than that, the clients queue for it.
        cores = mean.rate * added * POOLER_SHARE_OF_HOP
        return max(factor, cores) if cores > 1 else factor

    on_server = _round_trips(mean), _login_seconds(server.facts), SHARED_FAULT_SECONDS, COLD_BACKEND_SECONDS
    outside = HOP_SECONDS, CLIENT_SECONDS, _network_seconds(server.facts), POOLER_LOGIN_SECONDS
    return PoolerGain(
        propagated(latency_factor, *on_server, *outside).as_factor(Quantity.LATENCY),
        propagated(cpu_factor, *on_server).as_factor(Quantity.CPU) if mean.cpu_seconds else None,
    )


def _round_trips(mean: MeanTransaction) -> Uncertain:
    """The server does not count them. Its blocks and its time bound the statements in a transaction."""
    if mean.database_seconds >= (1 - EXPLICIT_TRANSACTIONS) * mean.open_seconds:
        return Uncertain(1, 1, 1)
    busy = mean.cpu_seconds or mean.database_seconds
    most = max(min(mean.blocks / BLOCKS_PER_STATEMENT, busy / SHORTEST_STATEMENT_SECONDS, MOST_STATEMENTS), 1)
    return Uncertain(*(2 + statements for statements in (1, math.sqrt(most), most)))


def _login_seconds(facts: Facts) -> Uncertain:
    probed = facts.number("probe.connect_time", Unit.SECONDS)
    if not probed or facts.flag("probe.network_bound"):
        return LOGIN_SECONDS
    return Uncertain(probed / PROBE_ERROR, probed, probed * PROBE_ERROR)


def _network_seconds(facts: Facts) -> Uncertain:
    groups = facts.connection_groups
    remote = sum(each.connections for each in groups if each.address and not each.address.startswith(("127.", "::1")))
    return NETWORK_SECONDS if 2 * remote > sum(each.connections for each in groups) else Uncertain(0, 0, 0)
