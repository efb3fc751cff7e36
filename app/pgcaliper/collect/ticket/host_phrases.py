"""The RAM, the CPUs and the version, as a sentence or a form gives them: `32 GB of RAM`, `CPU: 8`, `Postgres 15`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from pgcaliper.collect.ticket.version import VERSION
from pgcaliper.interpret.entry import parse_entry
from pgcaliper.model.errors import Failure
from pgcaliper.model.facts import Value
from pgcaliper.model.units import GB

RAM = "host.memory.total"
_SIZE = r"(\d{1,6}(?:\.\d{1,2})? ?[mgt])(?:i?b)?\b"
_CPUS = r"(?:v?cpus?(?: cores)?|v?cores?)"
_LABEL_END = r" {0,40}[:=|] {0,40}"
# A manifest writes `memory:` and `cpu:` in lower case, and means a limit or a request.
_PHRASES = {
    RAM: rf"{_SIZE} (?:of )?(?:ram|memory)\b(?! limit)"
    rf"|(?:ram|(?:total|physical) memory|(?-i:Memory))(?:{_LABEL_END}| is | ){_SIZE}(?: ram\b)?",
    "host.cpu.count": rf"(\d{{1,4}}) ?{_CPUS}\b|(?=(?-i:v?C)){_CPUS}{_LABEL_END}(\d{{1,4}})(?: ?{_CPUS})?\b",
    "server.version": rf"(?:postgres(?:ql)?|pg)(?: version)?(?:{_LABEL_END}| ?)v?{VERSION}\b",
}
_PATTERNS = {key: re.compile(rf"(?i)(?<![\w.,-])(?:{each})(?![.,]\d)", re.ASCII) for key, each in _PHRASES.items()}
# As providers list their sizes: `4 vCPU / 16 GB`, `16GB VM, 4 cores`.
_BARE_SIZE = r"(?P<text>(?P<size>\d{1,4}(?:\.\d)?) ?gi?b%s)"
_CPU_COUNT = rf"(?<![\w.,-])(?P<cpus>\d{{1,3}}) ?{_CPUS}\b"
_BESIDE_CPUS = (
    re.compile(rf"(?i){_CPU_COUNT} ?[,/] ?{_BARE_SIZE % ''}(?= ?(?:[,;)/]|\.(?!\d)|$))", re.ASCII),
    re.compile(
        rf"(?i)(?:^|[(,.] ?(?<!\d[,.])){_BARE_SIZE % '(?: (?:vm|vps|box|droplet))?'} ?[,/] ?{_CPU_COUNT}", re.ASCII
    ),
)
_MACHINE = r"(?:vm|vps|box|droplet|server|machine|host|guest)"
_SIZE_OF_A_MACHINE = re.compile(
    rf"(?i)(?<![\w.,])([1-9]\d{{0,3}}) ?(?:gi?b?|gig) {_MACHINE}\b"
    rf"|\b{_MACHINE},? (?:which |that )?(?:with|has|gets) ([1-9]\d{{0,3}}) ?(?:gi?b?|gigs)(?: and |[,.;)]|$)",
    re.ASCII,
)
_USUAL_GB_PER_CPU = 0.5, 8


class HostPhrase(NamedTuple):
    key: str
    value: Value
    text: str


def host_phrases(text: str) -> Iterator[HostPhrase]:
    for key, pattern in _PATTERNS.items():
        for match in pattern.finditer(text):
            figure = next(filter(None, match.groups()))
            with suppress(Failure):
                yield HostPhrase(key, parse_entry(key, f"{figure.upper()}B" if key == RAM else figure), match[0])
    if not _PATTERNS[RAM].search(text):
        for match in (each for pattern in _BESIDE_CPUS for each in pattern.finditer(text)):
            size, (least, most) = float(match["size"]), (int(match["cpus"]) * each for each in _USUAL_GB_PER_CPU)
            if 0 < least <= size <= most:
                yield HostPhrase(RAM, round(size * GB), match["text"])


def possible_ram(text: str) -> list[Value]:
    """Also from `a 16 GB box`, which could be the size of a disk."""
    stated = [each.value for each in host_phrases(text) if each.key == RAM]
    return [*stated, *(int(match[1] or match[2]) * GB for match in _SIZE_OF_A_MACHINE.finditer(text))]
