"""Entered facts, and what may be taken for granted about a server that is only described."""

from collections.abc import Mapping

from msgspec.structs import replace

from pgcaliper.model.facts import Fact, Facts, Origin, Value, inferred, unknown
from pgcaliper.model.platforms import SELF_MANAGED, SET_BY_PROVIDERS
from pgcaliper.model.settings import NEWEST_TESTED, SETTINGS
from pgcaliper.model.units import KB, MB

# Only arm64 has these default huge page sizes, and each implies the size of an ordinary page.
_ARM_PAGE_SIZES = {32 * MB: 16 * KB, 512 * MB: 64 * KB}
_RECENT_VERSIONS = (13, NEWEST_TESTED)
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
        if result.platform.managed:
            assumed |= _provider(result)
        elif result.unresolved("server.platform"):
            depends = unknown("Its default depends on the platform. Type in either.")
            assumed |= {f"settings.{name}": depends for name in SET_BY_PROVIDERS}
    open_keys = [key for key in assumed if not result.known(key) and not result.unresolved(key)]
    without_default = (*result.without_default, *(key for key in open_keys if assumed[key].value is None))
    return replace(result.overlaid({key: assumed[key] for key in open_keys}), without_default=without_default)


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


def _provider(facts: Facts) -> dict[str, Fact]:
    """What a managed service sets in place of PostgreSQL's defaults, or that this is unknown."""
    platform, assumed = facts.platform, {}
    for name in SET_BY_PROVIDERS:
        rule, setting = platform.memory_defaults.get(name), SETTINGS[name]
        if amount := rule and rule.amount(facts.usable_memory or 0):
            shown = setting.show(amount // MB * MB if setting.kind == "size" else int(amount))
            source = f"about the default of {platform.name} for this much memory"
            assumed[f"settings.{name}"] = Fact(shown, Origin.ASSUMED, source)
        elif name not in platform.keeps_defaults:
            assumed[f"settings.{name}"] = unknown(f"The provider chooses its default. Type in what SHOW {name} prints.")
    return assumed
