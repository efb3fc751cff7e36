"""The CONNECTION LIMIT of the role or database that is nearest to its own."""

from dataclasses import dataclass

from pgcaliper.model.activity import quoted
from pgcaliper.model.facts import Facts

NEAR_LOGIN_LIMIT = 0.9
_SHARE_OF_FREE_CONNECTIONS = 0.5


@dataclass(frozen=True)
class LoginLimit:
    kind: str
    name: str
    allowed: int
    used: int
    free: int
    """Of max_connections."""

    @property
    def label(self) -> str:
        return f"{self.kind} {quoted(self.name)}"

    @property
    def near(self) -> bool:
        return self.used >= NEAR_LOGIN_LIMIT * self.allowed

    @property
    def raised(self) -> int:
        """Twice as high, as far as that leaves connections for others."""
        return self.allowed + min(self.allowed, int(self.free * _SHARE_OF_FREE_CONNECTIONS))


def login_limit(facts: Facts) -> LoginLimit | None:
    allowed, used = facts.integer("server.login_limit"), facts.integer("server.login_limit_used") or 0
    sources = facts.hazard_sources
    kind, name = ("database", sources.limited_database) if sources.limited_database else ("role", sources.limited_role)
    free = (facts.setting_number("max_connections") or 0) - (facts.integer("server.connections.total") or used)
    return LoginLimit(kind, name, allowed, used, max(int(free), 0)) if allowed and name else None
