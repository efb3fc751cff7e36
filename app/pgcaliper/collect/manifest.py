"""What is collected. Every live route, the collector script and the capture reader carry out this one list."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from string import Template

from pgcaliper.access.host import Pattern
from pgcaliper.assets import resource
from pgcaliper.collect.dialect import PLATFORM_NAMES, fragments_for
from pgcaliper.interpret.pooler.facts import PROGRAMS


@dataclass(frozen=True)
class Query:
    """A file under resources/sql/inspect that gives one JSON value."""

    name: str
    since: int = 0
    calls: str = ""
    """A function that few roles may call. The query is held back from the others, to keep the server's log clean."""

    @property
    def text(self) -> str:
        text = resource("sql", "inspect", f"{self.name}.sql").read_text(encoding="utf-8").strip()
        return Template(text).safe_substitute(PLATFORM_NAMES)

    def text_for(self, version: int) -> str:
        """With the dialect's fragments filled in."""
        return Template(self.text).safe_substitute(fragments_for(version))


NOT_IN_THIS_VERSION = "this version does not have it"
SESSION = Query("session")
QUERIES = (
    Query("connections"),
    Query("encryption", since=90500),
    Query("settings"),
    Query("altered", since=90500, calls="pg_show_all_file_settings()"),
    Query("pending", since=90500),
    Query("markers"),
    Query("operator", since=90600),
    Query("standbys"),
    Query("upstream", since=90600),
    Query("system", since=90600, calls="pg_control_system()"),
    Query("tablespaces"),
    Query("buffercache"),
    Query("session_state"),
    Query("overrides"),
    Query("totals", since=90400),
    Query("undisturbed", since=100000),
    Query("lag", since=100000),
    Query("blocking", since=90600),
    Query("wal_compression", since=90500),
    Query("archiver", since=90400),
    Query("archive_backlog", since=120000, calls="pg_ls_archive_statusdir()"),
    Query("inactive_slots", since=90400),
    Query("wraparound", since=90500),
    Query("old_transactions"),
    Query("missing_standbys"),
    Query("login_limits"),
    Query("sizes"),
)


def _each(folder: str, names: str, *, needs_root: bool = False) -> tuple[Pattern, ...]:
    return tuple(Pattern(f"{folder}/{name}", needs_root=needs_root) for name in names.split())


# The rest of a kernel's command line can hold names and passwords.
_BOOT_PARAMETERS = (
    "^(mitigations|(no)?(pti|kpti|spectre|spec_|ibrs|ibpb|pcid|invpcid|smt)|retbleed|mds|tsx|tsa|mmio_stale|l1tf"
    "|reg_file|indirect_target|gather_data|srbds|ssbd|vmscape|(default_)?huge|transparent_huge|numa|mem=|preempt)"
)
DMI_NAMES = "sys_vendor product_name product_version board_vendor bios_vendor"

PROCESSES = Pattern(
    "/proc/[0-9]*/status",
    fields=("Name", "PPid", "VmSize", "VmData", "VmExe", "VmLib", "VmPTE", "RssAnon", "RssShmem", "HugetlbPages",
            "Cpus_allowed_list"),
    first_line="^Name:.(edb-)?post(gres|master)$",
)  # fmt: skip
"""Every PostgreSQL process on the host. `status` prints counters; `smaps` would walk their page tables under a lock."""

POOLERS = Pattern("/proc/[0-9]*/comm", first_line=f"^({'|'.join(PROGRAMS)})$")
POOLER_LIMITS = _each("", "limits")
"""Under /proc/PID of each of those."""

HOST = (
    *_each("/proc", "cpuinfo meminfo vmstat pressure/memory self/mountinfo spl/kstat/zfs/arcstats"),
    Pattern("/proc/cmdline", words=_BOOT_PARAMETERS),
    Pattern("/proc/sysinfo", fields=("Type", "VM00 Control Program")),
    *_each("/proc/sys/kernel", "osrelease hostname"),
    *_each("/proc/sys/vm", "overcommit_memory overcommit_ratio overcommit_kbytes swappiness zone_reclaim_mode"),
    *_each("/sys/devices/system/cpu", "online vulnerabilities/*"),
    *_each("/sys/kernel/debug/x86", "pti_enabled ibrs_enabled ibpb_enabled retp_enabled", needs_root=True),
    *_each("/sys/class/dmi/id", DMI_NAMES),
    Pattern("/sys/hypervisor/type"),
    *_each("/sys/devices/system/node/node[0-9]*", "cpulist cpumap meminfo hugepages/*/nr_hugepages"),
    *_each("/sys/kernel/mm/hugepages/*", "nr_hugepages free_hugepages resv_hugepages"),
    *_each("/sys/kernel/mm/transparent_hugepage", "enabled defrag shmem_enabled"),
    *_each("/sys/block/*", "dev queue/rotational device/model device/vendor device/transport dm/name"),
    *_each("/sys/block/*", "*[0-9]/dev slaves/*/dev"),
    Pattern("/sys/fs/btrfs/*/devices/*/dev"),
    *(Pattern(path, fields=()) for path in ("/.dockerenv", "/run/.containerenv", "/run/systemd/container")),
    Pattern("/sys/fs/cgroup/cgroup.type"),
    PROCESSES,
    POOLERS,
)
POSTMASTER = _each("", "cgroup mountinfo")
"""Under /proc/PID of the postmaster."""
CGROUP_SIGNS = _each("", "cgroup.controllers notify_on_release")
"""Every cgroup has one of these, which tells one without limits from one that cannot be read."""
CGROUP = (
    *_each("", "memory.max memory.limit_in_bytes cpu.max cpu.cfs_quota_us cpu.cfs_period_us"),
    *_each("", "hugetlb.*B.max hugetlb.*B.limit_in_bytes hugetlb.*B.rsvd.max hugetlb.*B.rsvd.limit_in_bytes"),
    *_each("", "memory.events memory.oom_control memory.pressure"),
    *_each("", "memory.current memory.usage_in_bytes memory.stat"),
    *CGROUP_SIGNS,
)
"""Under the postmaster's cgroup and each one above it."""
MIRRORS = (
    *_each("/proc", "version mounts"),
    *_each("/sys/devices/virtual/dmi/id", DMI_NAMES),
)
"""Stand-ins that other tools' dumps may hold instead."""


def under(folders: Iterable[str], patterns: Iterable[Pattern]) -> list[Pattern]:
    return [replace(pattern, path=folder + pattern.path) for folder in folders for pattern in patterns]


def proof(backend_pid: int | str) -> list[Pattern]:
    """What shows that a host runs this backend, and who its postmaster is."""
    return [Pattern(f"/proc/{backend_pid}/stat"), Pattern("/proc/stat")]
