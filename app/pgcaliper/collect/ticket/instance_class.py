"""The RAM and the CPUs of a managed instance, for the classes whose names spell them out."""

import re
from collections.abc import Iterator, Sequence

from pgcaliper.collect.ticket.hardware import may_be_elsewhere
from pgcaliper.collect.ticket.prose import sentences_of
from pgcaliper.collect.ticket.text import Part, SourceLine
from pgcaliper.model.facts import inferred
from pgcaliper.model.units import GB, MB

# AWS's earlier generations have other ratios.
_AWS = re.compile(r"\bdb\.([mr][5-9]|t[34])[a-z]{0,4}\.(micro|small|medium|(\d{0,2})(x?)large)\b(?!\.\w)")
_AWS_GB_PER_CPU = {"m": 4, "r": 8, "t": 4}
_AWS_SMALL_GB = {"micro": 1, "small": 2, "medium": 4}
_CLOUD_SQL = re.compile(r"\bdb-custom-(\d{1,3})-(\d{4,7})\b")
# Azure's E series has less for each CPU from 64 CPUs up.
_AZURE = re.compile(r"(?i)(?<![a-z])standard_([de])(2|4|8|16|20|32|48)a?d?s_v[3-6]\b")
_AZURE_GB_PER_CPU = {"d": 4, "e": 8}
_IN_DOUBT = re.compile(r"(?i)\?|\b(?:was|were|tr[yi]\w*|from|to)\b")
_ANY_CLASS = re.compile(
    r"(?i)\b[a-z]\d[a-z]{0,4}\.(?:micro|small|medium|\w{0,3}large)\b"
    r"|\bdb-(?:custom|perf|n1|f1|g1)-[\w-]+|standard_[a-z]\d\w*"
)


def instance_size(lines: Sequence[SourceLine]) -> Part | None:
    """None unless the text names one class only, and does so plainly."""
    naming = [
        sentence
        for line in lines
        if _ANY_CLASS.search(line.text) and not line.text.lstrip().startswith("#")
        for sentence in filter(_ANY_CLASS.search, sentences_of(line.text))
    ]
    names = {name for sentence in naming for name in _ANY_CLASS.findall(sentence)}
    if len(names) != 1 or any(may_be_elsewhere(each) or _IN_DOUBT.search(each) for each in naming):
        return None
    if not (size := next(_sizes(naming[0]), None)):
        return None
    keys = "host.cpu.count", "host.memory.total"
    facts = {key: inferred(figure, "The instance class") for key, figure in zip(keys, size, strict=True)}
    return Part("the instance class", (), facts=facts)


def _sizes(text: str) -> Iterator[tuple[int, int]]:
    """CPUs and bytes."""
    if match := _AWS.search(text):
        family, cpus = match[1][0], 4 * int(match[3] or 1) if match[4] else 2
        if match[2] not in _AWS_SMALL_GB and cpus:
            yield cpus, cpus * _AWS_GB_PER_CPU[family] * GB
        elif family == "t" and cpus:
            yield cpus, _AWS_SMALL_GB[match[2]] * GB
    if (match := _CLOUD_SQL.search(text)) and int(match[1]) and int(match[2]):
        yield int(match[1]), int(match[2]) * MB
    if match := _AZURE.search(text):
        yield int(match[2]), int(match[2]) * _AZURE_GB_PER_CPU[match[1].lower()] * GB
