"""Entered facts, and what may be taken for granted about a server that is only described."""

from collections.abc import Mapping

from msgspec.structs import replace

from pgcaliper.model.facts import Fact, Facts, Origin, Value, inferred, unknown
from pgcaliper.model.platforms import SELF_MANAGED
from pgcaliper.model.settings import SETTINGS
from pgcaliper.model.units import KB, MB

# Only arm64 has these default huge page sizes, and each implies the size of an ordinary page.
_ARM_PAGE_SIZES = {32 * MB: 16 * KB, 512 * MB: 64 * KB}
_RECENT_VERSIONS = (13, 18)
_SIZE_THE_SEGMENT = ("shared_buffers", "max_connections")


def with_entered(facts: Facts, entered: Mapping[str, Value]) -> Facts:
    result = facts.overlaid({key: Fact(value, Origin.ENTERED, "entered") for key, value in entered.items()})
    if "server.shared_memory" not in entered and any(_overrides(facts, result, name) for name in _SIZE_THE_SEGMENT):
        stale = unknown("it was measured with other settings than those entered")
        result = replace(result, by_key=result.by_key | {"server.shared_memory": stale})
    collected = {key for key in facts.by_key if facts.known(key)} - {"host.access"}
    # Like a description, text from a ticket gives only some of the settings.
    only_text = facts.known("server.from_text") and not facts.known("server.privileges")
    if not only_text and (not entered or any(key.startswith("settings.") for key in collected)):
        return result
    assumed: dict[str, Fact] = {}
    if not collected or only_text:
        assumed |= _host(result)
    if (
        not collected
        or any(key.startswith("settings.") for key in (*collected, *facts.without_default))
        or (only_text and facts.known("server.platform"))
        or any(key.startswith(("server.", "settings.")) for key in entered)
    ):
        assumed |= _server(result.major_version)
    open_keys = [key for key in assumed if not result.known(key) and not result.unresolved(key)]
    return result.overlaid({key: assumed[key] for key in open_keys})


def _overrides(collected: Facts, result: Facts, name: str) -> bool:
    return collected.setting(name) not in (None, result.setting(name))


def _host(facts: Facts) -> dict[str, Fact]:
    values: dict[str, Value] = {"host.os": "linux"}
    if page_size := _ARM_PAGE_SIZES.get(facts.integer("host.huge_pages.size") or 0):
        values |= {"host.arch": "arm64", "host.page_size": page_size}
    elif facts.text("host.arch") in (None, "x86"):
        values |= {"host.arch": "x86", "host.page_size": 4 * KB}
        if facts.text("host.os") in (None, "linux"):
            values["host.huge_pages.size"] = 2 * MB
    assumed = {key: Fact(value, Origin.ASSUMED, "usual for a described server") for key, value in values.items()}
    return assumed | {"host.access": inferred("none", "the server is only described")}


def _server(version: float | None) -> dict[str, Fact]:
    assumed = {
        "host.dedicated": Fact(True, Origin.ASSUMED, "usual for a described server"),
        "server.platform": Fact(SELF_MANAGED.key, Origin.ASSUMED, "usual for a described server"),
    }
    source = f"the default of PostgreSQL {version:g}" if version else "the default of recent versions"
    for name, setting in SETTINGS.items():
        default, *others = {setting.default(each) for each in ([version] if version else _RECENT_VERSIONS)}
        if default is not None and not others:
            assumed[f"settings.{name}"] = Fact(default, Origin.ASSUMED, source)
    return assumed
