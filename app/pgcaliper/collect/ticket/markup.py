"""What people put around a setting when they write it down: Markdown, Jira's and HTML's markup, and headings."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pgcaliper.collect.ticket.text import SourceLine

_EMOJI = r"[\u2600-\u27bf\U0001f300-\U0001faff]"
_MAY_BE_MARKED = re.compile(r"[`*~<&{\\]|=3D|\|\||^\s*(?:[-+•·◦▪–—_]|\d{1,2}[.)] )|[ |]_|\]\(|^\[\d|" + _EMOJI)
_REWRITES = (
    # The time and the speaker, as copied from a chat.
    (re.compile(r"^\[\d\d?:\d\d(?::\d\d)?(?: ?[AP]M)?\] [A-Za-z][A-Za-z .-]{0,30}: (?!\d)"), ""),
    (re.compile(r"</t[dh]>\s*<t[dh]\b[^<>]{0,200}>"), " | "),
    (re.compile(r"</?(?:b|i|p|br|em|li|ol|ul|tt|t[dhr]|div|span|strong|code|table|tbody)\b[^<>]{0,200}>"), ""),
    (re.compile(r"\[([^][]{1,80})\]\([^()\s]{1,300}\)"), r"\1"),
    # A sign after a value is a verdict on it. Between two values it may be an arrow.
    (re.compile(rf" ?{_EMOJI}\ufe0f?(?=\s{{0,80}}(?:\||$))"), ""),
    (re.compile(r"~~[^~]{1,40}~~"), ""),
    (re.compile(r"^\s*(?:(?:[-*+•·◦▪–—]{1,3}|\d{1,2}[.)])\s+)+(?:\[[ xX]\] )?|^\+(?=[a-z])"), ""),
    (re.compile(r"\\([_*.=-])"), r"\1"),
    (re.compile(r"`|\*\*"), ""),
    (re.compile(r"\{\{([a-z]+_[\w =.']{1,80}|\d[\w. ]{0,12})\}\}(?=\s*(?:[|=:,.]|$| [a-z]))"), r"\1"),
    (re.compile(r"(?<![\w'])(\*|__?)([^\W_][\w .=:]{0,80}?)\1(?![\w'])"), r"\2"),
    (re.compile(r"=3D"), "="),
)
_PROPOSAL = re.compile(
    r"(?i)\b(?:suggest|recommend|propos|plan(?:ning)? to|thinking (?:of|about)|should (?:we|i)\b|want to|going to"
    r"|would\b).*:$|^\W*(?:before|previous(?:ly)?|old|original(?:ly)?|defaults?)(?: \w+){0,2}:$"
    r"|(?:n't|\bnot) (?:yet )?(?:been )?applied\b"
)
_SETS_SOMETHING = re.compile(r"(?i)\s*(?:[#|]|-c |alter system|[a-z]+_\w+\s*[=:|]|vm\.|-{3})")


def plain(line: SourceLine) -> SourceLine:
    text = line.text
    if not _MAY_BE_MARKED.search(text) or len(text) > 2000:
        return line
    if text.lstrip().startswith("||"):
        text = text.replace("||", "|")
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return replace(line, text=html.unescape(text).replace("\u00a0", " ").rstrip())


def removed_by_diff(lines: Sequence[SourceLine]) -> list[SourceLine]:
    """The `-` lines of a diff that a `+` line replaces."""
    marked = [(match, line) for line in lines if (match := re.match(r"([-+])\s*(\w+)\s*[=:]", line.text))]
    added = {match[2] for match, _ in marked if match[1] == "+"}
    return [line for match, line in marked if match[1] == "-" and match[2] in added]


def proposed_or_past(lines: Sequence[SourceLine]) -> Iterator[SourceLine]:
    """The lines under a heading such as `Proposed:` or `Before:`, whose values need not be in force."""
    heading: SourceLine | None = None
    started = False
    for line in lines:
        if not line.text:
            heading = None if started else heading
        elif _SETS_SOMETHING.match(line.text):
            if heading and heading.source == line.source:
                started = True
                yield line
        else:
            is_heading = _PROPOSAL.search(line.text[-200:])
            heading, started = line if is_heading else None, False
