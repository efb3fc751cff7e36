"""Whether PostgreSQL is a 32-bit or a 64-bit build, and whether it is one for Windows."""

import re
from collections.abc import Iterator, Sequence

from pgcaliper.collect.ticket.hardware import may_be_elsewhere
from pgcaliper.collect.ticket.text import Part, SourceLine
from pgcaliper.interpret.platform import build_bits, operating_system
from pgcaliper.model.facts import inferred, measured

_BANNER = re.compile(r"PostgreSQL \d.{0,300}(?: on |compiled by ).*")
_WINDOWS = re.compile(
    r"(?i)\b(?:postgres(?:ql)?|pg)\b[^?]{0,80}\bon windows\b|^\W*(?:os|operating system)\W+windows\b"
    r"|^\s*dynamic_shared_memory_type\W+windows\b"
)
_32_BIT_MACHINE = re.compile(r"^\s*(?:Architecture: +|Linux \S+ \d.* )(?:i[3-6]86|armv[5-8]l)\b")


def recognise_build(lines: Sequence[SourceLine]) -> Iterator[Part]:
    """It leaves these lines to the recognisers of the version and the CPU."""
    for line in lines:
        if (banner := _BANNER.search(line.text[:500])) and (bits := build_bits(banner[0])):
            facts = {"server.bits": measured(bits, "version(), in the text sent")}
            if operating_system(banner[0]) == "windows":
                facts["host.os"] = measured("windows", "version(), in the text sent")
            yield Part("", (), facts=facts)
            return
    if any(_WINDOWS.search(line.text[:500]) and not may_be_elsewhere(line.text[:500]) for line in lines):
        yield Part("", (), facts={"host.os": inferred("windows", "The text says so")})
    if any(_32_BIT_MACHINE.match(line.text[:500]) for line in lines):
        yield Part("", (), facts={"server.bits": inferred(32, "The machine's architecture is a 32-bit one")})
