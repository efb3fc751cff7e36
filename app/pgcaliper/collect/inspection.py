"""Carrying out the manifest, on a database and on a host."""

from collections.abc import Mapping

from pgcaliper.access.database import Answers, Database
from pgcaliper.access.host import Host, HostFiles
from pgcaliper.collect import manifest
from pgcaliper.collect.node import node_queries
from pgcaliper.interpret import rows
from pgcaliper.interpret.cgroups import cgroup_folders
from pgcaliper.interpret.rows import SessionRow
from pgcaliper.model.errors import Failure
from pgcaliper.model.task import Task

OLDEST_VERSION = 90300
_LOOKALIKES = {
    "CockroachDB": "CockroachDB",
    "Redshift": "Amazon Redshift",
    "-YB-": "YugabyteDB",
    "Greenplum": "Greenplum",
    "Cloudberry": "Apache Cloudberry",
    "CrateDB": "CrateDB",
    "QuestDB": "QuestDB",
    "Materialize": "Materialize",
    "RisingWave": "RisingWave",
}


def read_session(database: Database, task: Task) -> tuple[SessionRow, dict[str, str]]:
    """Who is at the other end, and the raw rows. Refuses a server that this advice is not meant for."""
    queries = {"banner": "SELECT version()", "session": manifest.SESSION.text} | node_queries(database.version_number)
    answers = database.batch(queries, task)
    refuse_unless_supported(answers.rows.get("banner", ""), database.version_number)
    if session := rows.session(answers.rows):
        return session, answers.rows
    reason = answers.errors.get("session", "its answer was not PostgreSQL's")
    raise Failure(
        f"The server could not say what it is, because {reason}.",
        "Try again. If it only speaks PostgreSQL's protocol, it cannot be assessed.",
    )


def refuse_unless_supported(banner: str, version_number: int) -> None:
    for marker, product in _LOOKALIKES.items():
        if marker in banner:
            raise Failure(
                f"This server is {product}, which speaks PostgreSQL's protocol but manages memory in its own way.",
                "Advice for PostgreSQL would mislead here. Use its maker's guidance.",
            )
    if version_number < OLDEST_VERSION:
        raise Failure(
            "This server is older than PostgreSQL 9.3, or only speaks its protocol.",
            "If it is PostgreSQL, describe it by hand to get advice.",
        )


def read_database(database: Database, session: SessionRow, task: Task) -> Answers:
    held_back = {}
    for query in manifest.QUERIES:
        if session.version_number < query.since:
            held_back[query.name] = manifest.NOT_IN_THIS_VERSION
        elif query.calls and query.calls not in session.may_call:
            held_back[query.name] = "this role may not read it"
    answers = database.batch(
        {
            query.name: query.text_for(session.version_number)
            for query in manifest.QUERIES
            if query.name not in held_back
        },
        task,
    )
    return Answers(answers.rows, answers.errors | held_back)


def read_host(host: Host, postmaster: int, answers: Mapping[str, str], task: Task) -> HostFiles:
    """Two exchanges: the second reads the cgroups that the first names."""
    own = manifest.under([f"/proc/{postmaster}"], manifest.POSTMASTER)
    first = host.read([*manifest.HOST, *own], task, _folders(postmaster, answers))
    rest = manifest.under(cgroup_folders(first.files, postmaster), manifest.CGROUP)
    poolers = [path.removesuffix("/comm") for path, text in first.files.items() if text.strip() == "pgbouncer"]
    rest += manifest.under([folder for folder in poolers if folder.startswith("/proc/")], manifest.POOLER_LIMITS)
    # Over SQL, a process that ends while it is being read fails the whole sweep.
    for sweep in manifest.PROCESSES, manifest.POOLERS:
        if first.failed.pop(sweep.shape, None) is not None:
            rest.append(sweep)
    second = host.read(rest, task)
    return HostFiles(first.files | second.files, first.volumes, first.failed | second.failed)


def _folders(postmaster: int, answers: Mapping[str, str]) -> dict[str, str]:
    # A plain role may not see data_directory, but the postmaster works in it.
    setting = rows.settings(answers).get("data_directory")
    data = setting.shown if setting else f"/proc/{postmaster}/cwd"
    session = rows.session(answers)
    wal = "pg_xlog" if session and session.version_number < 100000 else "pg_wal"
    tablespaces = {
        f"tablespace {number}": path if path.startswith("/") else f"{data}/{path}"
        for number, path in enumerate(rows.tablespaces(answers) or (), start=1)
    }
    return {"data": data, "wal": f"{data}/{wal}", **tablespaces}
