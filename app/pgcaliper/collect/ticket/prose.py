"""Whether a sentence states something plainly, or hedges it."""

import re

from pgcaliper.collect.ticket.service import SERVICE_NAMES
from pgcaliper.collect.ticket.values import definitions

_PLAIN_WORD = re.compile(
    "a|also|amazon|an|and|are|at|aws|box|conf|config|configuration|configured|console|current|currently|database"
    "|db|dedicated|flag|flags|following|for|fyi|gcp|google|got|hardware|has|have|hello|hi|host|i|in|instance|is|it"
    "|its|linux|machine|my|now|on|our|parameters|params|portal|postgres|postgresql|prod|production|re|right|run"
    "|running|runs|s|says|server|set|setting|settings|shows|specs|the|these|total|use|uses|using|ve|version|vm|we"
    "|with"
)
# Such a word casts doubt on the whole line, and not only on its own sentence.
_HEDGE = re.compile(
    r"(?i)\?|\b(?:suggest|recommend|propos|plan|tr[yi]|should|could|would|will|want|chang|revert|old|before|previous"
    r"|default|was\b|were\b|staging|replica|standby|other)"
)
_DISK_OR_SYSTEM = re.compile(r"(?i)\b(?:ssd|nvme|hdd|(?:ubuntu|debian|rhel|centos)(?: [\d.]{1,8})?(?: lts)?)\b")
_INSTANCE_CLASS = re.compile(r"\b(?:db\.)?[a-z]\d[a-z]{0,4}\.\w{4,9}\b")


def sentences_of(text: str) -> list[str]:
    return re.split(r"(?<=[\w)%][.!?]) +|(?<=[!?][!?]) +", text)


def is_hedged(text: str) -> bool:
    return _HEDGE.search(text) is not None


def is_plain(text: str) -> bool:
    """Whether it has only words that cannot change what a figure beside them means."""
    for pattern in SERVICE_NAMES, _DISK_OR_SYSTEM, _INSTANCE_CLASS:
        text = pattern.sub(" ", text)
    return all(map(_PLAIN_WORD.fullmatch, re.findall(r"\w+|[?>→|]", text.lower())))


def names_a_setting(text: str) -> bool:
    return any(map(setting_in, re.findall(r"\w+", text)))


def setting_in(word: str) -> str | None:
    """Also as an environment variable spells it, such as POSTGRES_WORK_MEM."""
    parts = word.lower().split("_")
    endings = ("_".join(parts[start:]) for start in range(min(len(parts) - 1, 4)))
    return next((name for name in endings if name in definitions()), None)
