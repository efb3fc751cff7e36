"""Passages that a heading puts down to another machine or program, whose figures are not this server's."""

import re
from collections.abc import Iterator, Sequence

from pgcaliper.collect.ticket.markup import plain, proposed_or_past
from pgcaliper.collect.ticket.prose import sentences_of
from pgcaliper.collect.ticket.text import Part, SourceLine, places

_OTHER = re.compile(
    r"(?i)\b(?:blog|article|tutorial|my\.(?:cnf|ini)|mysql|mariadb|laptop|bastion|hypervisor|quote|for comparison"
    r"|(?:web|app|application|jump|old|previous) (?:box|server|host|vm|machine|employer|job))\b"
)
_NOT_PRODUCTION = re.compile(r"(?i)\b(?:staging|dev|development|test|qa|uat)\b")
_PRODUCTION = re.compile(r"(?i)\bprod(?:uction)?\b")
# What follows such a heading may be this server's all the same.
_MAY_BE_OURS = re.compile(
    r"(?i)\b(?:errors?|logs?|exceptions?|gets?|getting|sees?|throws?|fails?|appl(?:y|ied)|cop(?:y|ied)"
    r"|chang\w+|tuned|based|after|followed|us(?:ed|ing)|took|set|same|both|too|also"
    r"|unlike|now|new|from (?:mysql|mariadb)|prod(?:uction)?)\b"
)
# These need no colon: MySQL's section or file, and a command at the prompt of a host that is named for another job.
_ALWAYS_OTHER = re.compile(
    r"^\[(?:mysqld|mariadb)\]|\bmy\.(?:cnf|ini)\b[\w ]{0,20}$"
    r"|^\[?[\w.-]{1,40}@(?:app|web|api|worker|bastion|jump)(?![a-z])(?![\w.-]{0,40}(?:db|pg|postgres|sql))"
    r"[^$#]{0,100}[$#] (?:free|top|lscpu|nproc|(?:cat|grep) .{0,60}/proc/)"
)
_COMMENT = re.compile(r"#(?!#)|;")
_LONGEST_HEADING = 400


def recognise_other_subjects(lines: Sequence[SourceLine]) -> Iterator[Part]:
    """A passage ends at an empty line, or at the next heading."""
    production = any(_PRODUCTION.search(line.text) for line in lines)
    passage: list[SourceLine] = []
    heading: SourceLine | None = None
    started = False
    for line in lines:
        text = line.text.strip("*_ ")
        is_heading = text.endswith(":") and not line.text.startswith(" ") and len(text) <= _LONGEST_HEADING
        if _COMMENT.match(text):
            continue
        if _ALWAYS_OTHER.search(text[:_LONGEST_HEADING]):
            heading, started = line, False
        elif is_heading:
            heading, started = line if _names_another(sentences_of(text)[-1], production=production) else None, False
        elif heading and text and line.source == heading.source:
            passage.append(line)
            started = True
        elif started:
            heading = None
    # Proposed settings are asked about instead.
    proposed = {*proposed_or_past([plain(line) for line in lines])} if passage else set()
    if passage := [line for line in passage if line not in proposed]:
        caution = f"Not used, as the heading above is about another machine or program: {places(passage)}."
        yield Part("", passage, cautions=(caution,), partly_read=passage)


def _names_another(heading: str, *, production: bool) -> bool:
    other = _OTHER.search(heading) or (production and _NOT_PRODUCTION.search(heading))
    return bool(other) and not _MAY_BE_OURS.search(heading)
