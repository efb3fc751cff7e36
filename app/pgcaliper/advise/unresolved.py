"""What becomes of a finding when a setting or a limit is unknown, and no default may stand for it."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from pgcaliper.advise.server import Server
from pgcaliper.advise.wording import unknown_finding, with_caveats
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.units import listed

_LIMIT = "host.memory.limit"
_NAMES = {_LIMIT: "the memory limit", "host.memory.zfs_cache": "the limit on ZFS's ARC"}
_BOUND_EVERY_SIZE = (*_NAMES, "settings.shared_buffers")
_WORKING_MEMORY = ("work_mem", "maintenance_work_mem")


def allowing_for_unresolved(finding: Finding, server: Server, topic: str, rests_on: Sequence[str]) -> Finding:
    """A pass becomes unknown. A warning stands, with low confidence."""
    keys = [f"settings.{name}" for name in rests_on]
    if finding.severity is Severity.UNKNOWN and "host.memory.total" in finding.asks_for and server.facts.usable_memory:
        keys += _BOUND_EVERY_SIZE
    missing = [key for key in dict.fromkeys(keys) if server.facts.unresolved(key)]
    if not missing or finding.severity is Severity.NOT_APPLICABLE:
        return finding
    if finding.severity.needs_action:
        caveat = f"{_are_unknown(missing)}. Any figure given for that here is PostgreSQL's default, and may be wrong."
        return replace(with_caveats(finding, ("low", caveat)), asks_for=(*finding.asks_for, *missing))
    names = list(map(_name, missing))
    # An unknown fact gives its cause, and then a step for the operator, which the client's report leaves out.
    causes = (server.facts[key].source.partition(". ")[0].rstrip(".") for key in missing)
    return unknown_finding(
        CheckCode(finding.code),
        _are_unknown(missing) if topic in names else f"{topic} cannot be judged without {listed(names)}",
        " ".join(f"{_are_unknown([key])}. {cause}." for key, cause in zip(missing, causes, strict=True)),
        "Enter the limit, or the RAM if there is none." if missing == [_LIMIT] else "Enter the value that is in force.",
        *missing,
    )


def unresolved_warnings(server: Server) -> Iterator[str]:
    if missing := [key for key in _BOUND_EVERY_SIZE if server.facts.unresolved(key)]:
        yield f"{_are_unknown(missing)}, so no memory size is advised."
    elif missing := [f"settings.{name}" for name in _WORKING_MEMORY if server.unresolved(name)]:
        yield f"{_are_unknown(missing)}, so the memory budget may be too low. Check the value before applying the plan."


def _name(key: str) -> str:
    return _NAMES.get(key, key.removeprefix("settings."))


def _are_unknown(keys: Sequence[str]) -> str:
    names = listed(map(_name, keys))
    return f"{names.replace('the', 'The', 1) if keys[0] in _NAMES else names} {'are' if keys[1:] else 'is'} unknown"
