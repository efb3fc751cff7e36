"""The names behind the facts about hazards. They are kept apart from the figures so that they can be redacted."""

from msgspec import Struct

from pgcaliper.model.activity import Client

ABANDONED_AFTER = 60
"""Seconds for which a session has been idle in a transaction."""


class HazardSources(Struct, frozen=True, kw_only=True, omit_defaults=True):
    slot: str = ""
    """The inactive replication slot that retains the most WAL."""
    xid_database: str = ""
    multixact_database: str = ""
    """The databases with the oldest ids of each kind."""
    transaction_client: Client | None = None
    transaction_pid: int = 0
    """Of the oldest open transaction."""
    idle_client: Client | None = None
    idle_pid: int = 0
    idle_seconds: int = 0
    """Of the session that has been idle in a transaction for longest."""
    limited_role: str = ""
    limited_database: str = ""
    """Whichever is nearest to a CONNECTION LIMIT of its own."""
