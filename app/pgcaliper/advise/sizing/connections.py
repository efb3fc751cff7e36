"""Connections against max_connections, and the timeout for sessions that are left idle in a transaction."""

from pgcaliper.advise.server import Server
from pgcaliper.model.trends import NEAR
from pgcaliper.model.units import DAY

NEAR_LIMIT = 0.85
TIMEOUT = "idle_in_transaction_session_timeout"
FEWEST_IDLE_IN_TRANSACTION = 10
IDLE_IN_TRANSACTION_SHARE = 0.25
TIMEOUT_IN_AN_OUTAGE = "1min"
USUAL_TIMEOUT = "5min"


def usable_connections(server: Server) -> int:
    """max_connections, less the reserved connections."""
    return max((server.pinned("max_connections") or server.connection_limit) - server.reserved_connections, 1)


def at_connection_limit(server: Server, share: float = 1) -> bool:
    """Whether this share of the usable connections is in use. One of them may be this assessment's own."""
    known = server.facts.known("server.connections.total") and not server.assumed("settings.max_connections")
    return known and server.connections >= (usable_connections(server) - 1) * share


def connections_run_out_soon(server: Server) -> bool:
    growth = server.facts.number("workload.connection_growth") or 0
    return growth > 0 and server.connections + growth * NEAR / DAY >= usable_connections(server)


def peak_is_clipped(server: Server) -> bool:
    """Whether more clients may have tried to connect. A count above max_connections already includes them."""
    return at_connection_limit(server) and server.connections <= server.connection_limit


def excess_idle_in_transaction(server: Server) -> int:
    """The sessions that are idle in a transaction, if they are enough to matter."""
    key, usable = "server.connections.idle_in_transaction", usable_connections(server)
    count, over_a_second = server.facts.integer(key) or 0, server.facts.integer("server.connections.held_open")
    filling_the_server = at_connection_limit(server, NEAR_LIMIT) and count >= usable / 2
    # A busy application always has sessions between two statements, so those normally do not count.
    if over_a_second is not None and not filling_the_server and not server.entered(key):
        count = over_a_second
    return count if count >= max(FEWEST_IDLE_IN_TRANSACTION, usable * IDLE_IN_TRANSACTION_SHARE) else 0


def choose_timeout(server: Server) -> str | None:
    if not server.has_server or not excess_idle_in_transaction(server) or server.amount(TIMEOUT):
        return None
    return TIMEOUT_IN_AN_OUTAGE if at_connection_limit(server, NEAR_LIMIT) else USUAL_TIMEOUT


def application_limit(server: Server) -> int | None:
    """The connections that the application may open: to PgBouncer if there is one. None if that limit is unknown."""
    if pooler := server.facts.pooler:
        return pooler.number("max_client_conn") * (server.facts.integer("pooler.processes") or 1) or None
    unknown = server.facts.flag("server.behind_pooler") or not server.has_server or server.unresolved("max_connections")
    return None if unknown else usable_connections(server)


def application_pool_size(server: Server) -> int:
    """For each instance, so that together they leave some connections free. Zero if even one each is too many."""
    return int(usable_connections(server) * NEAR_LIMIT) // server.application_instances
