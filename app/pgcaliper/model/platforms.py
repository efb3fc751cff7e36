"""One record for each platform: how it is recognised, what it lets a plan set, and how its settings are changed."""

import math
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from pgcaliper.model.settings import BLOCK, INT_MAX
from pgcaliper.model.units import GB, KB, MB

PER_DATABASE = frozenset(
    {
        "work_mem",
        "maintenance_work_mem",
        "effective_cache_size",
        "random_page_cost",
        "effective_io_concurrency",
        "idle_in_transaction_session_timeout",
    }
)
"""Settings that a database's owner can give it with ALTER DATABASE, whatever the platform."""
SET_BY_PROVIDERS = (
    *("shared_buffers", "effective_cache_size", "work_mem", "maintenance_work_mem", "max_connections"),
    *("max_wal_size", "checkpoint_timeout", "wal_compression", "random_page_cost", "effective_io_concurrency"),
)
"""On a managed service these are not taken to have PostgreSQL's defaults."""


class ConfiguredBy(StrEnum):
    """How the runbook changes a setting. A tool's value names its file in resources/shell/plan."""

    FILES = "files"
    PARAMETERS = "parameters"
    ALTER_DATABASE = "alter-database"
    PATRONICTL = "patroni"
    KUBECTL = "cloudnative-pg"
    SUPABASE_CLI = "supabase"


class BuiltInPgBouncer(Struct, frozen=True, kw_only=True):
    """A PgBouncer that the platform runs. It takes no value for one database or one role."""

    name: str
    shows_file: bool = False
    lacks: tuple[str, ...] = ()
    """PgBouncer's settings that cannot be changed."""
    largest_pool: int = INT_MAX
    most_clients: int = INT_MAX


class MemoryDefault(Struct, frozen=True):
    """A default that the provider works out from the instance's memory, in bytes or plain numbers."""

    per_byte: float
    less: float = 0
    lowest: float = 0
    highest: float = math.inf
    least_memory: int = 0
    """A smaller instance follows another rule."""

    def amount(self, memory: int) -> float | None:
        if memory < max(self.least_memory, 1):
            return None
        return min(max(memory * self.per_byte - self.less, self.lowest), self.highest)


class Platform(Struct, frozen=True, kw_only=True):
    """The defaults describe a managed service that takes any setting in its console."""

    key: str
    """The value of the fact `server.platform`."""
    name: str
    managed: bool = True
    """The provider owns the host and its kernel."""

    proofs: tuple[set[str], ...] = ()
    """Any one of these sets of markers identifies it. A marker is `setting PREFIX*`, `role NAME` or `function NAME`."""
    hints: tuple[str, ...] = ()
    """Markers that a restored dump brings along. They count only without a superuser and without access to the host."""
    named_as: str = ""
    """A regular expression for how a ticket names it, in any case."""
    part_of: str = ""
    """The key of a platform whose name is also used for this one."""
    system_databases: tuple[str, ...] = ()
    """The provider's own, which no application uses."""
    closed_databases: tuple[str, ...] = ()
    """Those of them whose size cannot be read."""

    own_storage: bool = False
    """Pages come from a storage service: no OS cache holds data files, and checkpoints and I/O costs are its own."""
    sizes_buffers: bool = False
    why_buffers_are_left: str = "The service sets it from the size of the instance."

    source: str = ""
    """Where the limits below are documented."""
    ranges: dict[str, tuple[float, float]] = {}
    """The lowest and highest value of a setting, in bytes or plain numbers."""
    shares: dict[str, tuple[float, float]] = {}
    """The same, as shares of the instance's memory."""
    choices: dict[str, tuple[str, ...]] = {}
    """The only values that it takes for a setting."""
    server_wide: frozenset[str] | None = None
    """The only settings that it takes for the whole server; None if it takes any."""
    memory_defaults: dict[str, MemoryDefault] = {}
    keeps_defaults: tuple[str, ...] = ()
    """Those of `SET_BY_PROVIDERS` that it leaves as PostgreSQL has them. Any that is in neither list is unknown."""

    configured_by: ConfiguredBy = ConfiguredBy.PARAMETERS
    parameters_in: str = "the provider's console or API. It may offer only some of them, or count them in other units"

    pooler: str = ""
    """The one that it offers, as the advice names it."""
    pooler_host: str = ""
    """A regular expression for that pooler's host names."""
    pooler_logins: dict[str, str] = {}
    """The name of the pooler that logs in with each role or application name."""
    pgbouncer: BuiltInPgBouncer | None = None
    routes_by_sni: bool = False

    @property
    def markers(self) -> set[str]:
        return set(self.hints).union(*self.proofs)

    @property
    def on_kubernetes(self) -> bool:
        return self.configured_by is ConfiguredBy.KUBECTL

    @property
    def shares_settings(self) -> bool:
        """Whether one configuration serves all nodes of a cluster."""
        return self.configured_by in (ConfiguredBy.PATRONICTL, ConfiguredBy.KUBECTL)

    def takes_server_wide(self, name: str) -> bool:
        return self.server_wide is None or name in self.server_wide

    def takes(self, name: str) -> bool:
        return self.takes_server_wide(name) or name in PER_DATABASE


SELF_MANAGED = Platform(key="self-managed", name="self-managed", managed=False, configured_by=ConfiguredBy.FILES)
PATRONI = Platform(
    key="patroni",
    name="Patroni",
    managed=False,
    proofs=({"file patroni"},),
    source="Patroni, “Patroni configuration”",
    ranges={"max_connections": (25, INT_MAX)},
    configured_by=ConfiguredBy.PATRONICTL,
)
CLOUDNATIVE_PG = Platform(
    key="cloudnative-pg",
    name="CloudNativePG",
    managed=False,
    proofs=({"setting cnpg.*"},),
    configured_by=ConfiguredBy.KUBECTL,
    pooler_logins={"cnpg_pooler_pgbouncer": "PgBouncer"},
    pgbouncer=BuiltInPgBouncer(name="the Pooler resource", shows_file=True),
)
_PARAMETER_GROUP = "a custom DB parameter group attached to the instance; the default group cannot be edited"
_DATABASE_FLAGS = (
    "the instance's database flags. The command line replaces the whole list, so keep the flags already there"
)
# The formulas of the default parameter groups, whose DBInstanceClassMemory is a little less than the instance's RAM.
_AWS_DEFAULTS = {
    "maintenance_work_mem": MemoryDefault(MB / 63963136, lowest=64 * MB),
    "max_connections": MemoryDefault(1 / 9531392, highest=5000),
}
_AURORA_CACHE = MemoryDefault(BLOCK / 12038, less=50003 * BLOCK, least_memory=2 * GB)
# The first match wins: Aurora also has RDS's markers, and AlloyDB may have Cloud SQL's.
_IN_ORDER_OF_DETECTION = (
    Platform(
        key="aurora",
        name="Amazon Aurora",
        named_as="aurora",
        part_of="rds",
        proofs=({"setting apg_*"}, {"setting rds.*", "function aurora_version"}),
        hints=("function aurora_version",),
        own_storage=True,
        sizes_buffers=True,
        why_buffers_are_left=(
            "Aurora has no OS cache behind the buffers, so its large default is right and the 25% rule does not apply."
        ),
        memory_defaults=_AWS_DEFAULTS | {"shared_buffers": _AURORA_CACHE, "effective_cache_size": _AURORA_CACHE},
        keeps_defaults=("work_mem",),
        parameters_in=_PARAMETER_GROUP,
        pooler="RDS Proxy",
    ),
    Platform(
        key="alloydb",
        name="AlloyDB",
        named_as="alloydb",
        proofs=({"setting alloydb.*"},),
        hints=("role alloydbsuperuser",),
        system_databases=("alloydbadmin",),
        own_storage=True,
        sizes_buffers=True,
        parameters_in=_DATABASE_FLAGS,
        pooler="managed connection pooling",
    ),
    Platform(
        key="neon",
        name="Neon",
        named_as=r"neon\.tech|(?-i:Neon)",
        proofs=({"setting neon.*"},),
        hints=("role neon_superuser",),
        own_storage=True,
        sizes_buffers=True,
        source="Neon, “Postgres compatibility”",
        server_wide=frozenset(),
        configured_by=ConfiguredBy.ALTER_DATABASE,
        pooler="the host name with -pooler in it",
        pooler_host=r"-pooler\..*neon\.tech$",
        routes_by_sni=True,
    ),
    Platform(
        key="supabase",
        name="Supabase",
        named_as="supabase",
        hints=("role supabase_admin",),
        sizes_buffers=True,
        # Its command refuses the whole request if one name is not on this list.
        source="Supabase, “Customizing Postgres configs”, the parameters that its CLI supports",
        server_wide=frozenset(
            {
                "checkpoint_timeout",
                "effective_cache_size",
                "maintenance_work_mem",
                "max_connections",
                "max_parallel_workers",
                "max_parallel_workers_per_gather",
                "max_wal_size",
                "shared_buffers",
                "work_mem",
            }
        ),
        configured_by=ConfiguredBy.SUPABASE_CLI,
        pooler="Supavisor or the dedicated pooler, on port 6543",
        pooler_host=r"\.pooler\.supabase\.com$",
        pooler_logins={"supavisor": "Supavisor"},
    ),
    Platform(
        key="rds",
        name="Amazon RDS",
        named_as=r"rds|DescribeDBParameters|db\.[mrtx]\d\w{0,4}\.(?:micro|small|medium|\d{0,2}x?large)",
        proofs=({"setting rds.*"},),
        hints=("role rds_superuser",),
        system_databases=("rdsadmin",),
        closed_databases=("rdsadmin",),
        # The instance does not start once the whole segment passes 90% of memory.
        source="AWS, “Huge pages for RDS for PostgreSQL”",
        shares={"shared_buffers": (0, 0.85)},
        memory_defaults=_AWS_DEFAULTS
        | {"shared_buffers": MemoryDefault(0.25), "effective_cache_size": MemoryDefault(0.5)},
        keeps_defaults=("work_mem", "checkpoint_timeout", "random_page_cost", "effective_io_concurrency"),
        parameters_in=_PARAMETER_GROUP,
        pooler="RDS Proxy",
        pooler_host=r"\.proxy-\w+\.[\w-]+\.rds\.amazonaws\.com$",
        pooler_logins={"rdsproxyadmin": "RDS Proxy"},
    ),
    Platform(
        key="cloud-sql",
        name="Google Cloud SQL",
        named_as="cloud ?sql",
        proofs=({"setting cloudsql.*"},),
        hints=("role cloudsqlsuperuser",),
        system_databases=("cloudsqladmin",),
        source="Google, “Configure database flags” for Cloud SQL for PostgreSQL",
        shares={"shared_buffers": (0.10, 0.60), "effective_cache_size": (0.10, 0.70)},
        parameters_in=_DATABASE_FLAGS,
        pooler="Managed Connection Pooling",
    ),
    Platform(
        key="azure",
        name="Azure Flexible Server",
        named_as=r"azure (?:database for )?postgres(?:ql)?|(?:azure )?flexible server|postgres\.database\.azure",
        proofs=({"setting azure.*"},),
        hints=("role azure_pg_admin",),
        system_databases=("azure_maintenance", "azure_sys"),
        source="Microsoft, “Server parameters in Azure Database for PostgreSQL”, the tables for memory and checkpoints",
        ranges={
            "work_mem": (4 * MB, 2 * GB - KB),
            "maintenance_work_mem": (MB, 2 * GB - KB),
            "max_wal_size": (32 * MB, 64 * GB),
        },
        shares={"shared_buffers": (0.10, 0.75)},
        choices={"wal_compression": ("off", "on")},
        memory_defaults={"shared_buffers": MemoryDefault(0.25, least_memory=3 * GB)},
        keeps_defaults=("work_mem",),
        parameters_in="the server parameters",
        pooler="the built-in PgBouncer, turned on with pgbouncer.enabled",
        pgbouncer=BuiltInPgBouncer(
            name="Azure's built-in PgBouncer",
            lacks=("max_db_connections", "max_user_connections", "server_lifetime"),
            largest_pool=4950,
            most_clients=50_000,
        ),
    ),
    CLOUDNATIVE_PG,
    Platform(
        key="managed",
        name="a managed service",
        named_as="aiven|heroku|crunchy bridge|timescale cloud|(?<!self.)managed (?:postgres(?:ql)?|database)",
        proofs=({"setting aiven.*"},),
        hints=(
            *("role avnadmin", "role doadmin", "role tsdbadmin", "role mdb_admin", "role oci_admin_role"),
            *("role heroku_admin", "role _rdb_superadmin"),
        ),
        pooler="most offer PgBouncer in their console",
    ),
    PATRONI,
    SELF_MANAGED,
)
PLATFORMS = {each.key: each for each in _IN_ORDER_OF_DETECTION}


def platform_of(key: str | None) -> Platform:
    """One that only a later release knows is treated as self-managed."""
    if not key:
        return SELF_MANAGED
    return PLATFORMS.get(key) or replace(SELF_MANAGED, key=key, name=key)


def marker_names(kind: str) -> list[str]:
    """What to look for on a server: the names in all platforms' markers of one kind, such as `role`."""
    markers = {marker for platform in PLATFORMS.values() for marker in platform.markers}
    return sorted(marker.removeprefix(f"{kind} ") for marker in markers if marker.startswith(f"{kind} "))
