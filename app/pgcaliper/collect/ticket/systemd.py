"""The memory limit of PostgreSQL's systemd unit, from its file or from systemctl status."""

import re
from collections.abc import Iterator, Sequence

from pgcaliper.collect.ticket.limits import stated_limit
from pgcaliper.collect.ticket.text import Part, SourceLine
from pgcaliper.model.facts import inferred

_UNIT = re.compile(r"\bsystemctl\b.{0,60}\b(?:postgres|patroni)|\b(?:postgres|patroni)\S{0,40}\.service\b")
_UNIT_LIMIT = re.compile(r"\s*Memory(?:Max|Limit)=(\w{1,20})")
_STATUS_FIELD = re.compile(r"\s*(?:Loaded|Active|Main PID|Tasks): ")
_STATUS_MEMORY = re.compile(
    r"\s*Memory: [\d.]{1,8}[BKMGT](?: \((?:.{0,30}?(?<!swap )\b(?:max|limit): ([\d.]{1,8}[KMGT]))?.*)?"
)


def recognise_unit(lines: Sequence[SourceLine]) -> Iterator[Part]:
    limits: dict[SourceLine, str] = {}
    for at, line in enumerate(lines):
        if "Memory" not in line.text:
            continue
        if match := _UNIT_LIMIT.fullmatch(line.text):
            limits[line] = match[1]
        elif (match := _STATUS_MEMORY.fullmatch(line.text)) and _in_a_status(lines[max(at - 8, 0) : at]):
            if match[1]:
                limits[line] = match[1]
            else:
                # This is the memory in use, which a later recogniser would take for the RAM.
                yield Part("", [line])
    if not limits:
        return
    sizes = [stated_limit("host.memory.limit", text, "docker", "The systemd unit") for text in limits.values()]
    if all(each and each == sizes[0] for each in sizes) and any(_UNIT.search(line.text) for line in lines):
        facts = sizes[0] | {"host.container": inferred(False, "It runs as a systemd unit")}
        yield Part("a systemd unit's memory limit", list(limits), facts=facts)
    else:
        yield Part("", list(limits), unread={"host.memory.limit": next(iter(limits))})


def _in_a_status(before: Sequence[SourceLine]) -> bool:
    return any(_STATUS_FIELD.match(line.text) for line in before)
