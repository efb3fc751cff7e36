"""From a snapshot to facts."""

from msgspec.structs import replace

from pgcaliper.interpret import rows
from pgcaliper.interpret.cgroups import cgroup_facts
from pgcaliper.interpret.connection_groups import connection_groups
from pgcaliper.interpret.connections import connection_facts
from pgcaliper.interpret.cpu import Cpu, cpu_facts
from pgcaliper.interpret.diagnosis.blocking import blockers
from pgcaliper.interpret.files import Files
from pgcaliper.interpret.hazards import hazard_facts, hazard_sources
from pgcaliper.interpret.huge_pages import huge_page_facts, huge_pages_in_use
from pgcaliper.interpret.kernel import kernel_facts
from pgcaliper.interpret.lifetime import lifetime_facts
from pgcaliper.interpret.memory import memory_facts
from pgcaliper.interpret.memory_distress import distress_facts
from pgcaliper.interpret.mounts import mount_table
from pgcaliper.interpret.overrides import override_facts, overrides
from pgcaliper.interpret.platform import operating_system, platform
from pgcaliper.interpret.pooler.facts import pooler_facts
from pgcaliper.interpret.pooler.state import existing_pooler
from pgcaliper.interpret.processes import Status, clusters, process_facts
from pgcaliper.interpret.rows import Backend, SessionRow
from pgcaliper.interpret.server import server_facts, shared_memory
from pgcaliper.interpret.settings import setting_facts
from pgcaliper.interpret.storage import storage_facts
from pgcaliper.interpret.virtualisation import virtualisation_facts
from pgcaliper.model.facts import Fact, Facts, measured, unknown
from pgcaliper.model.platforms import PLATFORMS
from pgcaliper.model.snapshot import Snapshot
from pgcaliper.model.units import listed
from pgcaliper.model.vocabulary import host, server, term

_ONLY_WHERE_PRESENT = (
    "host.debugfs.",
    "host.storage.raid",
    "host.storage.tablespace_class",
    "server.bits",
    "server.from_text",
    "server.own_",
    "server.replay_",
    "server.slot_",
    "server.wal_compression_methods",
    "server.cluster",
    "server.reports_only",
)
_FROM_THE_HOST = (
    "host.",
    "server.page_tables",
    "server.private_memory",
    "server.backends_measured",
    "server.oom_kills",
)
_OF_THIS_MACHINE = {"memory": "host.memory.total", "available": "host.memory.available", "cpus": "host.cpu.count"}
_NOT_IN_TEXT = "The text that was sent does not give it. Type it in."
_NO_DATABASE = "The capture has no database part. Make one with the collector script, or type it in."


def interpret(snapshot: Snapshot) -> Facts:
    """Every fact of the host's and the server's vocabulary: known, or unknown with the reason."""
    session, backends = rows.session(snapshot.rows), rows.backends(snapshot.rows)
    settings = replace(setting_facts(snapshot.rows), overrides=overrides(snapshot.rows))
    processes = clusters(snapshot.files)
    facts = _blanks(snapshot) | settings.by_key
    facts["host.access"] = measured(snapshot.host_access, snapshot.host_note)
    if snapshot.files or snapshot.postmaster_pid:
        facts |= _host_facts(snapshot, processes, backends)
    if machine := rows.decoded(snapshot.rows, "machine", dict[str, int]):
        source = "The operating system of this machine"
        facts |= {key: measured(machine[name], source) for name, key in _OF_THIS_MACHINE.items() if name in machine}
    if session:
        facts |= server_facts(snapshot, session, settings) | connection_facts(snapshot, session, backends)
        facts |= override_facts(settings, backends or ()) | lifetime_facts(snapshot.rows, settings)
        facts |= hazard_facts(snapshot, settings)
        ours = processes.get(snapshot.postmaster_pid or 0, {})
        facts["server.huge_pages_in_use"] = huge_pages_in_use(Facts(facts), ours.values())
    facts["host.os"] = _operating_system(snapshot, session)
    if snapshot.texts:
        facts = _with_text(snapshot, facts, inspected=session is not None)
    pooler = existing_pooler(snapshot.rows, session, backends)
    facts |= pooler_facts(snapshot, pooler, backends or ())
    return replace(
        settings,
        by_key=facts,
        connection_groups=connection_groups(backends or ()),
        pooler=pooler,
        blockers=blockers(snapshot.rows),
        hazard_sources=hazard_sources(snapshot.rows),
        without_default=tuple(snapshot.unresolved),
    )


def _with_text(snapshot: Snapshot, facts: dict[str, Fact], *, inspected: bool) -> dict[str, Fact]:
    """Adds what only text gives, and has each fact name the text that it came from."""

    def credited(fact: Fact) -> Fact:
        source = fact.source
        for name, stand_in in snapshot.stand_ins.items():
            not_sent = fact.value is None and name.startswith("/") and name not in snapshot.files
            source = source if not_sent else source.replace(name, stand_in)
        return replace(fact, source=source)

    added = {"server.from_text": measured(listed(snapshot.texts), " ".join(snapshot.cautions) or "The text sent")}
    stated = rows.decoded(snapshot.rows, rows.STATED, dict[str, Fact]) or {}
    missing = {key: unknown(reason) for key, reason in snapshot.unresolved.items()} | stated
    added |= {key: fact for key, fact in missing.items() if term(key) and not Facts(facts).known(key)}
    if not inspected:
        if version := rows.decoded(snapshot.rows, "version", str):
            added["server.version"] = measured(version, "The text sent")
        if "markers" in snapshot.rows:
            signs = [platform(snapshot.rows), *filter(None, [stated.get("server.platform")])]
            # The earlier platform is the more specific, as Aurora is beside RDS.
            added["server.platform"] = min(
                signs, key=lambda sign: sign.value in PLATFORMS and [*PLATFORMS].index(str(sign.value))
            )
        known = Facts(facts | added)
        added["server.shared_memory"] = shared_memory(known)
        added["server.huge_pages_in_use"] = huge_pages_in_use(known, ())
    return {key: credited(fact) for key, fact in facts.items()} | added


def _blanks(snapshot: Snapshot) -> dict[str, Fact]:
    # The whole story is told once, by host.access.
    blind = unknown("The host was not read; Host access says why. Type it in, or use another route.")
    keys = [each.key for each in (*host.TERMS, *server.TERMS) if not each.key.startswith(_ONLY_WHERE_PRESENT)]
    no_database = unknown(_NOT_IN_TEXT if snapshot.texts else _NO_DATABASE)
    blanks = {key: blind if key.startswith(_FROM_THE_HOST) else no_database for key in keys}
    if "settings" in snapshot.unreadable:
        blanks["settings.shared_buffers"] = rows.unanswered(snapshot, "settings")
    return blanks


def _host_facts(
    snapshot: Snapshot, processes: dict[int, dict[int, Status]], backends: list[Backend] | None
) -> dict[str, Fact]:
    files, postmaster = Files(snapshot), snapshot.postmaster_pid
    cpu, mounts = Cpu(files), mount_table(snapshot.files, postmaster)
    machine = Facts(cpu_facts(files, cpu) | virtualisation_facts(files, cpu, mounts, postmaster))
    status = processes.get(postmaster, {}).get(postmaster) if postmaster else None
    return {
        **machine.by_key,
        **kernel_facts(files, cpu),
        **memory_facts(files, cpu, mounts),
        **distress_facts(files, postmaster),
        **huge_page_facts(files),
        **cgroup_facts(files, mounts, postmaster, status, machine.integer("host.cpu.count")),
        **process_facts(files, processes, postmaster, backends),
        **storage_facts(snapshot, files, mounts, machine.flag("host.virtual")),
    }


def _operating_system(snapshot: Snapshot, session: SessionRow | None) -> Fact:
    if session and (system := operating_system(session.banner)):
        return measured(system, "version()", session.banner)
    if snapshot.files:
        return measured("linux", "The host has Linux's /proc and /sys")
    return unknown("The server's version text does not name it. Type it in.")
