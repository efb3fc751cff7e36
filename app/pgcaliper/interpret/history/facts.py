"""Facts about the host and the server, from the last values that a monitoring system has."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from pgcaliper.interpret.huge_pages import huge_pages_in_use
from pgcaliper.interpret.rows import SettingRow
from pgcaliper.interpret.server import shared_memory, version_name
from pgcaliper.interpret.snapshot import interpret
from pgcaliper.model.facts import Fact, Facts, Origin, inferred, measured, unknown
from pgcaliper.model.history import MonitoringHistory
from pgcaliper.model.snapshot import Snapshot
from pgcaliper.model.units import KB

USUAL_PAGE_SIZE = 4 * KB
_ARCHITECTURES = {"x86_64": "x86", "amd64": "x86", "aarch64": "arm64", "ppc64le": "ppc64", "s390x": "s390"}
_FROM_FILES = ("host.memory.", "host.huge_pages.", "host.vulnerabilities.", "host.pti")
_FLAW_STATES = {"not affected": "Not affected", "vulnerable": "Vulnerable", "mitigation": "Mitigation"}


def _interpreted(files: Mapping[str, str], rows: Mapping[str, str]) -> Facts:
    return interpret(Snapshot(datetime.now(UTC), "none", files=dict(files), rows=dict(rows)))


def _credited(facts: Facts, prefixes: tuple[str, ...], source: str) -> dict[str, Fact]:
    return {
        key: replace(fact, source=source)
        for key, fact in facts.by_key.items()
        if key.startswith(prefixes) and fact.value is not None and fact.origin is Origin.MEASURED
    }


def host_facts(
    source: str,
    meminfo: Mapping[str, float],
    uname: Mapping[str, str],
    cpus: float | None,
    flags: Iterable[str] = (),
    flaws: Iterable[Sequence[str]] = (),
) -> dict[str, Fact]:
    """`meminfo` has /proc/meminfo's names, with sizes in bytes. A flaw is its name, its state and its mitigation."""
    lines = (
        f"{name}: {value:.0f}" if name.startswith("HugePages_") else f"{name}: {value / KB:.0f} kB"
        for name, value in meminfo.items()
    )
    files = {"/proc/meminfo": "\n".join(lines)}
    for name, state, mitigation in flaws:
        # Older exporters do not say which mitigation it is, and "Mitigation" alone would pass for no PTI.
        if state in _FLAW_STATES and (mitigation or state != "mitigation"):
            text = ": ".join(filter(None, (_FLAW_STATES[state], mitigation.removeprefix("Mitigation: "))))
            files[f"/sys/devices/system/cpu/vulnerabilities/{name}"] = text
    facts = _credited(_interpreted(files, {}), _FROM_FILES, source)
    stated = {
        "host.os": "linux" if uname.get("system", "Linux") == "Linux" else None,
        "host.kernel": uname.get("kernel"),
        "host.arch": _ARCHITECTURES.get(uname.get("machine", "")),
        "host.cpu.count": round(cpus) if cpus else None,
    }
    facts |= {key: measured(value, source) for key, value in stated.items() if value}
    # An exporter lists only the flags that it was asked for, so one that is missing is unknown.
    facts |= {f"host.cpu.{flag}": measured(True, source) for flag in {"pcid", "invpcid"}.intersection(flags)}
    if stated["host.arch"] in ("x86", "s390"):
        facts["host.page_size"] = inferred(USUAL_PAGE_SIZE, "The only page size of this architecture")
    return facts


def server_facts(source: str, settings: Sequence[SettingRow], stated: Mapping[str, bool | int | str | None]) -> Facts:
    read = _interpreted({}, {"settings": msgspec.json.encode(settings).decode()})
    facts = _credited(read, ("settings.",), source)
    facts |= {key: measured(value, source) for key, value in stated.items() if value is not None}
    if version := read.setting_number("server_version_num"):
        facts["server.version"] = measured(version_name(round(version)), source)
    return Facts(facts, read.setting_details)


def completed(source: str, facts: Facts, *, has_host: bool) -> Facts:
    """With what follows from them, and with the reason for every fact of the host and the server that is missing."""
    missing = unknown(f"The history from {source} does not give it. Connect to the server, or type it in.")
    blanks = dict.fromkeys(_interpreted({}, {}).by_key, missing)
    access = measured("history", source) if has_host else measured("none", f"{source} has no history of the host.")
    derived = {"server.shared_memory": shared_memory(facts), "server.huge_pages_in_use": huge_pages_in_use(facts, ())}
    known = {key: fact for key, fact in derived.items() if fact.value is not None}
    return replace(facts, by_key=blanks | facts.by_key | known | {"host.access": access})


def filled_from_history(inspected: Facts | None, history: MonitoringHistory | None) -> Facts:
    """The history gives what the inspection, the capture or the text does not."""
    if not history or not inspected:
        return history.facts if history else inspected or Facts()
    past = history.facts
    added = {key: fact for key, fact in past.by_key.items() if fact.value is not None and not inspected.known(key)}
    if inspected.text("host.access") == "none" and past.text("host.access") != "none":
        added["host.access"] = past["host.access"]
    facts = replace(
        inspected.overlaid(added),
        setting_details=past.setting_details | inspected.setting_details,
        pooler=inspected.pooler or past.pooler,
    )
    if not facts.known("server.huge_pages_in_use"):
        facts = facts.overlaid({"server.huge_pages_in_use": huge_pages_in_use(facts, ())})
    return facts
