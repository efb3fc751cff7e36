"""Is a role or a database at a CONNECTION LIMIT of its own?"""

from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.login_limit import login_limit


def at_login_limit(sizing: Sizing) -> Finding | None:
    if not (limit := login_limit(sizing.facts)) or not limit.near:
        return None
    raise_it = f"raise it with ALTER {limit.kind.upper()}, such as to {limit.raised:,}"
    remedy = raise_it if limit.raised > limit.allowed else "put a pooler in front, as max_connections has no more room"
    return Finding(
        code=CheckCode.POOLING,
        severity=Severity.WARNING,
        title=f"The {limit.label} uses {limit.used:,} of its {limit.allowed:,} connections, so logins "
        f"{'are' if limit.used >= limit.allowed else 'may be'} refused",
        seen=f"The {limit.label} has a CONNECTION LIMIT of its own.",
        meaning="A CONNECTION LIMIT applies whatever max_connections allows.",
        action=f"If the CONNECTION LIMIT of the {limit.label} is intended, make its pools smaller. If not, {remedy}.",
        confidence_reason="It follows from what the server reports.",
    )
