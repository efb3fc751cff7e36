"""Values that the consultant fixes by hand."""

import difflib
from collections.abc import Mapping

from msgspec.structs import replace

from pgcaliper.advise.checks import OWNERS
from pgcaliper.advise.server import Server
from pgcaliper.advise.sizing import role_memory
from pgcaliper.model.errors import Failure
from pgcaliper.model.facts import Facts
from pgcaliper.model.findings import CheckCode, Decision
from pgcaliper.model.plan import Plan
from pgcaliper.model.settings import SETTINGS, Setting

_POOL_SIZE = Setting("default_pool_size", "integer", {0: "20"}, 1, 262143)
_ROLE_WORK_MEM = replace(SETTINGS["work_mem"], name=role_memory.PIN)
PINNABLE = {name: SETTINGS[name] for name in OWNERS} | {each.name: each for each in (_POOL_SIZE, _ROLE_WORK_MEM)}


def parse_pin(name: str, text: str, facts: Facts) -> str:
    """The value as `SHOW` would print it, if this server can take it."""
    if name not in PINNABLE:
        nearest = difflib.get_close_matches(name, PINNABLE, 1, 0)[0]
        raise Failure(f"{name} is not a value that the plan sets.", f"Did you mean {nearest}?")
    setting, server = PINNABLE[name], Server(facts)
    if name in SETTINGS and not server.exists(name):
        raise Failure(f"PostgreSQL {server.version:g} has no {name}.", "Leave it unpinned.")
    if name in SETTINGS and not server.platform.takes(name):
        raise Failure(f"{server.platform_name} does not let {name} be set.", "Leave it unpinned.")
    if name in SETTINGS and server.unresolved(name):
        raise Failure(f"Today's {name} is unknown, so a change could not be undone.", "Enter its value first.")
    try:
        value = setting.normalise(text)
    except ValueError as error:
        raise Failure(f"{name} cannot be pinned: {error}.", "Correct the value.") from None
    if name == "wal_compression":
        value = "pglz" if value == "on" and "pglz" in server.wal_compression_methods else value
        if value not in (accepted_values := ("off", *server.wal_compression_methods)):
            raise Failure(f"This server is not known to take {name} = {value}.", f"Use {' or '.join(accepted_values)}.")
    if name in SETTINGS and setting.kind != "choice":
        low, high = server.bounds(name)
        if not low <= setting.amount(value) <= high:
            accepted = f"from {setting.show(low)} to {setting.show(high)}"
            raise Failure(f"This server accepts {name} only {accepted}.", "Choose a value in that range.")
    return value


def effective_pins(
    facts: Facts, pins: Mapping[str, str], decisions: Mapping[str, Decision]
) -> tuple[dict[str, str], list[str]]:
    """Pins and overrides together, and a warning for each that this server cannot take."""
    wanted = dict(pins)
    for decision in decisions.values():
        if decision.kind == "override":
            wanted |= decision.values
    usable, warnings = {}, []
    for name, text in wanted.items():
        try:
            usable[name] = parse_pin(name, text, facts)
        except Failure as failure:
            warnings.append(f"A pinned value was ignored. {failure.cause}")
    return usable, warnings


def overridable(code: str, plan: Plan, facts: Facts) -> dict[str, str]:
    """The values that a finding stands behind, as they are planned."""
    values = {each.name: each.proposed for each in plan.changes if each.finding == code and each.scope == "setting"}
    if code == CheckCode.SHARED_BUFFERS:
        values.setdefault("shared_buffers", facts.setting("shared_buffers") or "")
    if code == CheckCode.WORKING_MEMORY and plan.role_changes:
        values[role_memory.PIN] = plan.role_changes[0].proposed
    if code == CheckCode.POOLING and plan.pooler:
        values[_POOL_SIZE.name] = str(plan.pooler.default_pool_size)
    return values
