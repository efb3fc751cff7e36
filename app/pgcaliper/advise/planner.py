"""Gathers what the checks propose, and what was pinned, into one plan."""

from collections.abc import Iterator

from pgcaliper.advise.checks import CHECKS, OWNERS
from pgcaliper.advise.checks.memory_zfs import arc_warning
from pgcaliper.advise.checks.pooling_plan import planned_pooler
from pgcaliper.advise.checks.working_memory_roles import role_changes
from pgcaliper.advise.huge_page_pool import on_system_v
from pgcaliper.advise.limits import Limit, limits_exceeded
from pgcaliper.advise.sizing.huge_pages import crashes_on_cgroup_limit
from pgcaliper.advise.sizing.lock_tables import GROWTH_FACTOR, LOCK_TABLES
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.stages import arrange, role_stage
from pgcaliper.advise.unresolved import unresolved_warnings
from pgcaliper.model.diagnosis import Diagnosis
from pgcaliper.model.facts import Origin
from pgcaliper.model.plan import Change, Disruption, Plan
from pgcaliper.model.units import human_size


def make_plan(sizing: Sizing, diagnosis: Diagnosis, warnings: list[str]) -> Plan:
    changes = [change for check in CHECKS for change in check.changes(sizing)]
    if unowned := [change.name for change in changes if change.scope == "setting" and change.name not in OWNERS]:
        raise ValueError(f"No check lists {unowned[0]} among its settings.")
    order = ["shared_buffers", "huge_pages", "vm.nr_hugepages"]
    changes.sort(key=lambda change: order.index(change.name) if change.name in order else len(order))
    pool = sizing.ledger.page_pool
    pages = pool.pages(sizing.ledger.segment(sizing.planned)) if sizing.planned.huge_pages else 0
    return Plan(
        changes=tuple(changes),
        pooler=planned_pooler(sizing),
        stages=arrange(sizing, changes, diagnosis.remedies),
        warnings=(*warnings, *_warnings(sizing, changes)),
        huge_page_memory=pages * pool.page_size,
        role_stage=role_stage(sizing, role_changes(sizing)),
    )


def _word_for_pins(sizing: Sizing) -> str:
    return "cluster's" if sizing.server.pins_from_cluster else "pinned"


def _warnings(sizing: Sizing, changes: list[Change]) -> Iterator[str]:
    server, planned = sizing.server, sizing.planned
    pinned = _word_for_pins(sizing)
    restarts = [change for change in changes if change.disruption is Disruption.RESTART]
    yield from unresolved_warnings(server)
    yield from _lock_table_warnings(sizing, changes)
    if sizing.has_budget:
        yield from _doubts_about_the_ram(sizing)
        yield from _budget_warnings(sizing)
        yield from _limit_warnings(sizing)
        yield from filter(None, [arc_warning(sizing)])
    contained = server.limited or server.containerised or server.platform.on_kubernetes
    ungranted = sizing.facts["host.huge_pages.limit"].origin is Origin.UNKNOWN
    if contained and ungranted and planned.huge_pages and not sizing.now.huge_pages:
        yield (
            f"Before any restart, grant the container {human_size(sizing.ledger.segment(planned))} of huge pages, on "
            "Kubernetes as a hugepages resource of the pod. A server that takes them without that dies of a bus error."
        )
    if "role_work_mem" in server.pins and not planned.roles:
        yield "The pinned role_work_mem changes nothing: it applies only where a few roles cause the spills."
    if server.no_restart and restarts:
        yield f"The {pinned} {restarts[0].name} needs a restart, which has been ruled out."
    if planned.max_connections < planned.connections:
        verb = "is" if server.pins_from_cluster else "is pinned at"
        yield f"max_connections {verb} {planned.max_connections:,}, but {planned.connections:,} are expected."
    if sizing.pooling.new_pooler and "default_pool_size" in server.pins:
        size = sizing.pooling.new_pooler.default_pool_size
        if size < server.open_transactions:
            yield (
                f"A pool of {size:,} is below the peak of {server.open_transactions:,} open "
                "transactions: clients will queue."
            )
        elif size > planned.max_connections - server.reserved_connections:
            yield f"A pool of {size:,} is more than max_connections allows."
    if restarts and any(detail.pending_restart for detail in sizing.facts.setting_details.values()):
        yield (
            "The restart will also bring in settings that were changed earlier and are still "
            "waiting. Review them first."
        )


def _doubts_about_the_ram(sizing: Sizing) -> Iterator[str]:
    """A ticket can give another machine's RAM, and a plan for that would keep this server from starting."""
    server, now, planned = sizing.server, sizing.now, sizing.planned
    if not server.ram or server.limited or not sizing.facts.known("server.from_text"):
        return
    origin, ram = sizing.facts["host.memory.total"].origin, human_size(server.ram)
    if origin is Origin.INFERRED and (planned.buffers > now.buffers or planned.pool_pages > now.pool_pages):
        yield f"The plan is sized for {ram} of RAM, which was read from a description. Confirm that before applying it."
    elif origin is not Origin.ENTERED and now.buffers > server.ram and not sizing.facts.logs.messages:
        yield (
            f"shared_buffers is larger than the {ram} of RAM in the text. If the server is running, that may be "
            "another machine's RAM: confirm it before applying the plan."
        )


def _lock_table_warnings(sizing: Sizing, changes: list[Change]) -> Iterator[str]:
    for change in (each for each in changes if each.name in LOCK_TABLES.values()):
        if not change.pinned and sizing.server.assumed(f"settings.{change.name}"):
            yield (
                f"{change.name} was not seen, and is taken to be {change.current}. If it is higher, enter it, so that "
                f"the plan gives {GROWTH_FACTOR} times that."
            )
        if change.name == "max_locks_per_transaction" and sizing.facts.integer("server.standbys") != 0:
            yield f"Raise {change.name} on any standby first: one with a lower value than its primary stops replay."


def _budget_warnings(sizing: Sizing) -> Iterator[str]:
    server, ledger, planned, budget = sizing.server, sizing.ledger, sizing.planned, sizing.budget_planned
    if not budget.fits:
        figures = f"the expected peak needs {human_size(budget.needed)} of {human_size(budget.memory)}"
        if server.pins.keys() & {"shared_buffers", "work_mem", "role_work_mem", "maintenance_work_mem", "huge_pages"}:
            yield f"The {_word_for_pins(sizing)} values exceed the memory budget: {figures}."
        elif ledger.overrun_is_from_bloat_or_roles(planned):
            remedy = (
                "the backends that have grown large are recycled"
                if ledger.bloat(planned)
                else "the roles' own settings are lowered"
            )
            yield f"The budget fits only once {remedy}: {figures}."
        elif not ledger.surely_overruns(planned):
            yield f"The budget fits only if page tables stay below their ceiling; with them, {figures}. Measure them."
        elif server.no_restart and ledger.fits(sizing.ideal):
            yield f"Nothing fits the budget without a restart: {figures}."
        elif server.dismissed:
            yield f"With the dismissed findings left out, nothing fits the budget: {figures}."
        else:
            way_out = "It takes fewer connections or more memory."
            if sizing.pooling.awaits_confirmation:
                way_out += " Confirm first that transaction pooling is safe: until then its saving is not counted."
            yield f"Nothing that can be set here fits the budget: {figures}. {way_out}"


def _limit_warnings(sizing: Sizing) -> Iterator[str]:
    """The sizing stays within every limit, so only a pin can exceed one."""
    server, ledger, planned, budget = sizing.server, sizing.ledger, sizing.planned, sizing.budget_planned
    exceeded, pinned = limits_exceeded(ledger, planned), _word_for_pins(sizing)
    if Limit.BUDGET in exceeded and budget.fits:
        yield f"The {pinned} values leave only {human_size(budget.os_cache)} spare at the expected peak."
    if Limit.SHORTAGE in exceeded:
        yield f"The {pinned} values take more memory, on a server that is running out of it already."
    if Limit.ADDRESS_SPACE in exceeded:
        yield f"The {pinned} values may not fit the address space of a 32-bit build, so the server may not start."
    if Limit.OVERCOMMIT in exceeded:
        yield f"The {pinned} values need more than strict overcommit can grant, so the server may not start."
    if Limit.DEV_SHM in exceeded:
        yield f"With the {pinned} values, parallel joins and maintenance can run out of /dev/shm. Enlarge it first."
    if planned.buffers > sizing.now.buffers and on_system_v(server):
        yield (
            "With shared_memory_type = sysv the server starts only if kernel.shmmax and kernel.shmall allow "
            f"{human_size(budget.shared_segment)}. Check both first."
        )
    if planned.buffers > sizing.now.buffers and "shared_buffers" in server.pins:
        ceiling = ledger.ceiling(planned)
        if ceiling > ledger.critical_level:
            yield (
                f"With the {pinned} shared_buffers, page tables can reach {human_size(ceiling)}, "
                "over a tenth of memory."
            )
    mode, pool = sizing.huge_pages.mode, ledger.page_pool
    touched = server.pins.keys() & {"shared_buffers", "huge_pages", "max_connections"}
    room = (planned.pool_pages - pool.foreign) * pool.page_size
    short = not planned.huge_pages or (planned.buffers > sizing.now.buffers and room < budget.shared_segment)
    if touched and mode in ("on", "try") and crashes_on_cgroup_limit(ledger, planned):
        yield f"The {pinned} values need more huge pages than the cgroup allows, and the server would crash on start."
    elif mode == "on" and on_system_v(server):
        yield "With huge_pages = on and shared_memory_type = sysv, the server will not start."
    elif touched and mode == "on" and short and not server.managed:
        yield f"With huge_pages = on and no pool that holds the {pinned} values, the server will not start."
