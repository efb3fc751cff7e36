"""The RAM, the CPUs and the version in a sentence that is mainly about something else."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from pgcaliper.collect.ticket.host_phrases import HostPhrase, host_phrases
from pgcaliper.collect.ticket.prose import is_hedged, is_plain, names_a_setting, sentences_of

# Beside the hardware, such a word may make it another machine's or another time's.
_ELSEWHERE = re.compile(
    r"(?i)\b(?:app\w*|web|client\w*|laptop|dev\w*|test\w*|qa|uat|staging|replicas?|standbys?|nodes?|others?|new|next|old"
    r"|pods?|container\w*|docker|mov\w+|migrat\w+|upgrad\w+|resiz\w+|order\w*|buy\w*|had|until|ago|before|previous\w*)\b"
)
_WISH = re.compile(
    r"(?i)\b(?:need\w*|requir\w+|if|or|like|vs|suggest\w*|recommend\w*|propos\w+|plan\w*|should|could|would|will|want\w*"
    r"|quot\w+|approv\w+|told|go to)\b"
)
# Such a word may make it a part of the whole, or of the past.
_QUALIFIES = re.compile(
    r"(?i)\b(?:limit\w*|cap\w*|max|each|per|free|left|spare|extra|shar(?:e|es|ed|ing)|was|were|us(?:ed|es|ing|age)"
    r"|eat\w*|tak\w+|consum\w+)\b"
)
_WEAKLY_QUALIFIES = re.compile(r"(?i)n't|\b(?:from|to|not|no|only|more|less|last)\b")
_TAKES_IT_BACK = re.compile(
    r"(?i)(?:but )?(?:that|this|those|these)(?: was| were| will| would|'s not| is not| is the)\b"
)
_CLAUSE_END = re.compile(r"[,;/()]| [-–—] ")
_CONTINUES_IT = re.compile(r"(?i)\W*(?:for|of|on|in|which|that|but|each|per|max(?=:)|limit\w*)\b")
_THE_DATABASE = re.compile(r"(?i)\b(?:postgres\w*|pg|database|db)\b")
_MARK = "\0"


def may_be_elsewhere(text: str) -> bool:
    """Whether hardware in it may be another machine's, or only planned."""
    return bool(_ELSEWHERE.search(text) or _WISH.search(text))


def hardware_in(line: str) -> Iterator[HostPhrase]:
    sentences = ["", *sentences_of(line), ""]
    for previous, sentence, following in zip(sentences, sentences[1:], sentences[2:], strict=False):
        phrases = list(host_phrases(sentence))
        if not phrases or len({each.key for each in phrases}) < len(phrases):
            continue
        if _has_version(phrases):
            # The version ties the list to the database, so only its own clauses can qualify it.
            own = (clause for clause in _CLAUSE_END.split(_marked(sentence, phrases)) if _MARK in clause)
            in_doubt = any(map(_QUALIFIES.search, own))
        else:
            in_doubt = bool(_QUALIFIES.search(sentence) or _ELSEWHERE.search(previous))
        if not (in_doubt or may_be_elsewhere(sentence) or _TAKES_IT_BACK.match(following)):
            yield from phrases if _in_one_run(sentence, phrases) else _in_plain_clauses(sentence, phrases)


def _has_version(phrases: Sequence[HostPhrase]) -> bool:
    return any(each.key == "server.version" for each in phrases)


def _in_one_run(sentence: str, phrases: Sequence[HostPhrase]) -> bool:
    """The version and the hardware together are this server's, whatever chat surrounds them."""
    if not phrases[1:] or not _has_version(phrases):
        return False
    start = min(sentence.index(each.text) for each in phrases)
    end = max(sentence.index(each.text) + len(each.text) for each in phrases)
    qualified = _QUALIFIES.search(sentence) or _WEAKLY_QUALIFIES.search(sentence)
    in_doubt = is_hedged(sentence) or qualified or names_a_setting(sentence)
    return is_plain(_marked(sentence[start:end], phrases)) and not in_doubt


def _in_plain_clauses(sentence: str, phrases: Sequence[HostPhrase]) -> Iterator[HostPhrase]:
    """As in `It will not start (RHEL 9, 64 GB RAM)`, where what comes first is plain or is about the database."""
    clauses = _CLAUSE_END.split(_marked(sentence, phrases))
    holding = [at for at, clause in enumerate(clauses) if _MARK in clause]
    opening = " ".join(clauses[: holding[0]])
    if not (is_plain(opening) or _has_version(phrases) or _THE_DATABASE.search(opening)):
        return
    in_order = iter(sorted(phrases, key=lambda each: sentence.index(each.text)))
    for at in holding:
        own = list(islice(in_order, clauses[at].count(_MARK)))
        if is_plain(clauses[at]) and not _CONTINUES_IT.match("".join(clauses[at + 1 : at + 2])):
            yield from (each for each in own if each.key != "server.version")


def _marked(text: str, phrases: Sequence[HostPhrase]) -> str:
    for phrase in phrases:
        text = text.replace(phrase.text, f" {_MARK} ", 1)
    return text
