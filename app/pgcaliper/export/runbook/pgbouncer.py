"""The steps that bring a new pooler into service."""

import json
from string import Template

from pgcaliper.assets import shell_script
from pgcaliper.export.runbook.pgbouncer_ini import (
    PORT,
    STATS_USER,
    USER_LIST,
    ini_name,
    on_another_machine,
    pgbouncer_ini,
    plain,
    servers_certificate,
    uses_tls,
)
from pgcaliper.model.facts import Facts
from pgcaliper.model.plan import TRANSACTION_CHECKLIST, Pooler
from pgcaliper.model.runbook import Step
from pgcaliper.model.snapshot import Identity

SPARE_DESCRIPTORS = 100


def _commands(name: str) -> str:
    template = Template(shell_script(f"pgbouncer/{name}.sh"))
    return template.safe_substitute(STATS_USER=STATS_USER, USER_LIST=USER_LIST, PORT=PORT)


def apply(facts: Facts, pooler: Pooler, identity: Identity) -> list[Step]:
    steps = []
    if pooler.pool_mode == "transaction" and not facts.flag("workload.transaction_pooling_safe"):
        steps.append(Step(" ".join(["Have the application's owner confirm each of these.", *TRANSACTION_CHECKLIST])))
    steps += _operator(pooler, identity) if facts.platform.on_kubernetes else _own(facts, pooler, identity)
    return [*steps, Step("Point one application at the pooler, watch it, and then move the others.")]


def _own(facts: Facts, pooler: Pooler, identity: Identity) -> list[Step]:
    managed = facts.platform.managed
    where, steering = "the database host", ""
    if on_another_machine(facts):
        where = "a Linux machine close to the server"
    elif facts.integer("server.standbys") or facts.platform.shares_settings:
        where = "every node that can become primary"
        steering = " Whatever steers clients to the primary must lead to that port."
    descriptors = pooler.max_client_conn + pooler.max_db_connections + SPARE_DESCRIPTORS
    users = (
        Step('List each role in /etc/pgbouncer/userlist.txt as "name" "password", readable only by PgBouncer.')
        if managed
        else Step(
            "As a superuser, list the roles that may log in; then give the file to the account that runs PgBouncer. "
            "Its clients reach the server from its address, so their own rules in pg_hba.conf no longer apply.",
            _commands("list-users"),
            "sh",
        )
    )
    first = [
        Step(
            f"First try the provider's own pooler: {own}. Give it {pooler.pool_mode} mode and pools of "
            f"{pooler.default_pool_size:,}. Only if it will not do, run your own as follows."
        )
        for own in filter(None, [facts.platform.pooler])
    ]
    return [
        *first,
        Step(
            f"Install a current PgBouncer on {where}, with this pgbouncer.ini.",
            pgbouncer_ini(facts, pooler, identity),
            "ini",
            "pgbouncer.ini",
        ),
        *_unusual_names(pooler),
        *_certificates(facts),
        users,
        Step("Add a login for its console. The server does not need to know it.", _commands("add-stats-login"), "sh"),
        Step(
            f"Allow PgBouncer at least {descriptors:,} open files, and start it. It listens on port {PORT}.{steering}"
        ),
    ]


def _unusual_names(pooler: Pooler) -> list[Step]:
    sizes = [f"{edit.proposed} for {edit.database!r}" for edit in pooler.edits if not ini_name(edit.database)]
    text = (
        "Some databases need a larger pool, but older versions of PgBouncer cannot read their names. With a current "
        "one, copy the line of * for each, put the name in single quotes, and set pool_size and max_db_connections: "
    )
    return [Step(f"{text}{', '.join(sizes)}.")] if sizes else []


def _certificates(facts: Facts) -> list[Step]:
    if not uses_tls(facts):
        return []
    text = (
        "Clients use TLS today. The file points to the server's own certificate and key, so PgBouncer's account must "
        "be able to read both."
        if servers_certificate(facts)
        else "Clients use TLS today. Put a certificate for the name that they will connect to, and its key, in "
        "/etc/pgbouncer as server.crt and server.key."
    )
    if facts.integer("server.connections.certified"):
        text += " Clients that log in with a certificate of their own stay connected directly: this file checks none."
    return [Step(text)]


def _operator(pooler: Pooler, identity: Identity) -> list[Step]:
    cluster = plain(identity.cluster) or "the-clusters-name"
    parameters = {
        "default_pool_size": pooler.default_pool_size,
        "max_db_connections": pooler.max_db_connections,
        "max_client_conn": pooler.max_client_conn,
    }
    resource = {
        "apiVersion": "postgresql.cnpg.io/v1",
        "kind": "Pooler",
        "metadata": {"name": f"{cluster}-pooler"},
        "spec": {
            "cluster": {"name": cluster},
            "instances": 1,
            "type": "rw",
            "pgbouncer": {"poolMode": pooler.pool_mode, "parameters": {name: str(n) for name, n in parameters.items()}},
        },
    }
    text = "Create this Pooler resource with kubectl apply. Each further instance opens a pool of its own."
    return [Step(text, json.dumps(resource, indent=2), "yaml", "pooler.yaml")]


def verify(facts: Facts) -> list[Step]:
    text = (
        "At a busy time, look at the pools. If clients keep waiting (cl_waiting, maxwait) while the server's CPUs and "
        "disks have room, enlarge the pool."
    )
    show = _commands("show-pools")
    if facts.platform.on_kubernetes:
        show = 'kubectl exec "deploy/$CLUSTER-pooler" -- psql -c "SHOW POOLS"'
    return [
        Step(text, show, "sh", "verify.sh"),
        Step(
            "On the server, check that clients no longer connect directly: their connections must come from the "
            "pooler's address, and be no more than its pools allow.",
            "SELECT client_addr, count(*) FROM pg_stat_activity GROUP BY 1 ORDER BY 2 DESC;",
            "sql",
            "verify.sql",
        ),
    ]


def roll_back() -> list[Step]:
    return [Step("Point the applications back at the server's own port, then stop the pooler.")]
