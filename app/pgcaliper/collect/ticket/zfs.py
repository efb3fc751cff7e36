"""The limit on ZFS's cache, the ARC: its module option, its file in sysfs, arcstats or a plain statement."""

import re
from collections.abc import Iterator, Sequence

from pgcaliper.collect.ticket.limits import stated_limit
from pgcaliper.collect.ticket.prose import is_hedged
from pgcaliper.collect.ticket.text import Part, SourceLine, places
from pgcaliper.collect.ticket.written_units import with_units_attached
from pgcaliper.model.facts import Value
from pgcaliper.model.snapshot import Question
from pgcaliper.model.vocabulary import TERMS

_KEY = "host.memory.zfs_cache"
_TITLE = "the limit on ZFS's ARC"
_STATEMENT = re.compile(
    r"(?i)(?:arc[_. ]max\b|^c_max +4\b|\barc(?: size| cache)? (?:is )?(?:limit|limited|cap|capped|maximum)\b)"
    r"""(?:[\s=:"'`]|\b(?:is|set|to|at|of)\b){1,40}(\d{8,15}|\d{1,4}(?:\.\d{1,2})? ?[mgt]i?b?)\b(?![.,]\d)"""
)
_CAT = re.compile(r".{0,200}\bcat \S{0,200}/zfs_arc_max")


def recognise_zfs(lines: Sequence[SourceLine]) -> Iterator[Part]:
    """A sentence may say more, so only a command and its output are kept from later recognisers."""
    found: dict[SourceLine, Part] = {}
    for at, line in enumerate(lines):
        if not re.search(r"(?i)arc|c_max", line.text):
            continue
        if _CAT.fullmatch(line.text) and lines[at + 1 : at + 2] and (printed := lines[at + 1].text.strip()).isdigit():
            # Zero stands for the default, which depends on the version of ZFS.
            facts = stated_limit(_KEY, printed, "docker", "zfs_arc_max") if printed != "0" else {}
            if facts:
                found[line] = Part(_TITLE, lines[at : at + 2], facts=facts)
            else:
                yield Part("", (), unread={_KEY: line})
        elif not line.text.lstrip().startswith("#") and not is_hedged(line.text):
            sizes = _STATEMENT.findall(with_units_attached(line).text)
            if len(sizes) == 1 and (facts := stated_limit(_KEY, sizes[0], "docker", "The text says so")):
                found[line] = Part(_TITLE, (), facts=facts, read_from=[line])
    readings: dict[str, dict[str, Value]] = {
        TERMS[_KEY].show(size): {_KEY: size} for part in found.values() if (size := part.facts[_KEY].value)
    }
    if len(readings) > 1:
        cause = f"The text gives more than one limit on ZFS's ARC, on {places(list(found))}."
        yield Part("", (), questions=(Question(cause, readings),))
    else:
        yield from found.values()
