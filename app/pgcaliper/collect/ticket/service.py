"""The managed service that a text names. Its defaults, and not PostgreSQL's, stand for what the text leaves out."""

import re
from collections.abc import Iterator, Sequence

from pgcaliper.collect.ticket.text import Part, SourceLine, places
from pgcaliper.model.facts import Value, inferred
from pgcaliper.model.platforms import PLATFORMS, SELF_MANAGED
from pgcaliper.model.snapshot import Question

_KEY = "server.platform"
SERVICE_NAMES = re.compile("|".join(rf"\b(?:{each.named_as})\b" for each in PLATFORMS.values() if each.named_as), re.I)
_MAY_BE_ANOTHER_SERVER = re.compile(
    r"(?i)\b(?:migrat\w+|mov\w+|left|unlike|than|compar\w+|consider\w*|previous\w*|was|were|vs|versus|like"
    r"|self\W?\w+|on.?prem\w*|bare|ec2|staging|mysql|mariadb)\b"
)
# Such a sentence alone does not show where the server runs, but it does not contradict one that does.
_IN_PASSING = re.compile(r"(?i)\b(?:from|to|not|no)\b|n't")


def recognise_service(lines: Sequence[SourceLine], earlier: Sequence[Part]) -> Iterator[Part]:
    """It uses no line. A manifest says where the server runs, whatever else is mentioned."""
    if any(part.facts.keys() & {_KEY, "host.container"} for part in earlier):
        return
    naming = [
        line
        for line in lines
        if line.text and not re.match(r"\s*(?:#(?!#)|;)", line.text) and SERVICE_NAMES.search(line.text)
    ]
    named = [
        each
        for each in PLATFORMS.values()
        if each.named_as and any(re.search(rf"(?i)\b(?:{each.named_as})\b", line.text) for line in naming)
    ]
    named = [each for each in named if all(each.key != other.part_of for other in named)]
    if not named:
        return
    has_shell = any(part.files for part in earlier)
    sentences = [each for line in naming for each in re.split(r"[.!?] ", line.text) if SERVICE_NAMES.search(each)]
    in_passing = all(map(_IN_PASSING.search, sentences))
    if named[1:] or has_shell or in_passing or any(map(_MAY_BE_ANOTHER_SERVER.search, sentences)):
        cause = f"The text names a managed service, on {places(naming)}, which this server may or may not be."
        readings: dict[str, dict[str, Value]] = {each.name: {_KEY: each.key} for each in (*named, SELF_MANAGED)}
        yield Part("", (), questions=(Question(cause, readings),))
    else:
        yield Part("the name of a managed service", (), facts={_KEY: inferred(named[0].key, "The text names it")})
