"""PostgreSQL's version, from wherever a text gives it."""

import re
from collections.abc import Sequence

from pgcaliper.collect.ticket.text import Given, SourceLine
from pgcaliper.model.errors import Failure
from pgcaliper.model.facts import major_version

VERSION = r"(9\.[0-6](?:\.\d{1,2})?|[1-9]\d(?:\.\d{1,2})?)(?:(?:beta|rc)\d|devel)?"
_BANNER = re.compile(rf"PostgreSQL {VERSION}\b.{{0,80}} (?:on|compiled by) .*\d\d-bit|^psql \(.*, server {VERSION}\b")


def versions(lines: Sequence[SourceLine], printed: Sequence[Given]) -> list[tuple[SourceLine, str]]:
    found = [(line, match[1] or match[2]) for line in lines if (match := _BANNER.search(line.text[:500]))]
    for given in printed:
        if given.name == "server_version" and (match := re.match(VERSION, given.value)):
            found.append((given.line, match[1]))
        elif given.name == "server_version_num" and re.fullmatch(r"\d{5,6}", given.value, re.ASCII):
            major, rest = divmod(int(given.value), 10000)
            found.append((given.line, f"{major}.{rest}" if major >= 10 else f"{major}.{rest // 100}.{rest % 100}"))
    for line, version in found:
        if major_version(version) != major_version(found[0][1]):
            raise Failure(
                f"The text gives two versions: {found[0][1]} on {found[0][0].place}, and {version} on {line.place}.",
                "Give the text of one server, at one time.",
            )
    return found
