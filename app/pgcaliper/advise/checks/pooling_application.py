"""Do the pools of all the application's instances fit the limit that they connect to?"""

from pgcaliper.advise.sizing.connections import application_limit, application_pool_size
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import default_caveat, sentences, with_caveats
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.units import counted


def application_pools(sizing: Sizing) -> Finding | None:
    server, pooler = sizing.server, sizing.facts.pooler
    wanted, limit = server.application_connections, application_limit(server)
    if not wanted or not limit:
        return None
    instances, each = server.application_instances, wanted // server.application_instances
    name = "max_client_conn" if pooler else "max_connections"
    seen = (
        f"The application's {counted(instances, 'instance')} with a pool of {each:,} can open {wanted:,} connections, "
        f"and {name} leaves room for {limit:,}."
    )
    seen += "" if sizing.facts.known("application.instances") else " The number of instances was not given."
    smaller = application_pool_size(server)
    shrink = f"Lower each instance's pool from {each:,} to {smaller:,}" if smaller else "Run fewer instances"
    if pooler:
        action = f"Raise max_client_conn above {wanted:,}, as a client costs PgBouncer little."
    else:
        action = sentences(
            f"Or, instead of a pooler, {shrink[0].lower()}{shrink[1:]}."
            if sizing.pooling.new_pooler
            else f"{shrink}, or put a pooler in front.",
            "Count the instances that autoscaling or a rolling deployment adds.",
        )
    finding = Finding(
        code=CheckCode.POOLING,
        severity=Severity.WARNING if wanted > limit else Severity.INFO,
        title=f"The application's pools can open {wanted:,} connections, and {name} leaves them {limit:,}",
        seen=seen,
        meaning="The pools fill up together when the server slows down, and further clients are then refused.",
        action=action,
        arithmetic=(f"{instances:,} × {each:,} = {wanted:,}.",),
        asks_for=() if sizing.facts.known("application.instances") else ("application.instances",),
        confidence_reason="It follows from the sizes that were entered.",
    )
    return with_caveats(finding, None if pooler else default_caveat(server, "max_connections"))
