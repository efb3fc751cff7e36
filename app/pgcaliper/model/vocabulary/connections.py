"""Facts about a pooler that is already there, and about the connections that a new one would have to carry."""

from pgcaliper.model.units import Unit
from pgcaliper.model.vocabulary.term import Group, Subject, Term, load, reading

# fmt: off
TERMS = (
    load("server.connections.held_open", "Idle in a transaction for a second or more", Unit.COUNT, Group.CONNECTIONS),
    load("server.connections.databases", "Databases that clients may use", Unit.COUNT, Group.CONNECTIONS),
    load("server.connections.unencrypted", "Over TCP without TLS", Unit.COUNT, Group.CONNECTIONS),
    load("server.connections.certified", "With a client certificate", Unit.COUNT, Group.CONNECTIONS),
    Term("application.instances", "Application instances", Unit.COUNT, Group.CONNECTIONS,
         "Processes that each have a pool of their own, at the peak: pods × workers in each.", subject=Subject.LOAD),
    Term("application.pool_size", "Pool size of each instance", Unit.COUNT, Group.CONNECTIONS,
         "The most connections that one instance opens, with any overflow.", subject=Subject.LOAD),
    reading("pooler.sign", "Sign of a pooler", Unit.TEXT, Group.CONNECTIONS, enterable=False),
    reading("pooler.version", "PgBouncer's version", Unit.TEXT, Group.CONNECTIONS, enterable=False),
    reading("pooler.clients", "Clients of the pooler", Unit.COUNT, Group.CONNECTIONS),
    reading("pooler.clients_waiting", "Clients waiting at the pooler", Unit.COUNT, Group.CONNECTIONS,
            "cl_waiting in SHOW POOLS, at the peak."),
    reading("pooler.longest_wait", "Longest wait at the pooler", Unit.SECONDS, Group.CONNECTIONS,
            "maxwait in SHOW POOLS, at the peak."),
    reading("pooler.mean_wait", "Wait for each transaction", Unit.MILLISECONDS, Group.CONNECTIONS),
    Term("pooler.processes", "PgBouncer processes", Unit.COUNT, Group.CONNECTIONS,
         "Each has pools of its own: processes under so_reuseport, or instances behind one address."),
    reading("pooler.open_files", "PgBouncer's limit on open files", Unit.COUNT, Group.CONNECTIONS),
)
# fmt: on
