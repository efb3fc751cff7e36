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
# Such a word may make it a part of the whole, or a wish.
_QUALIFIES = re.compile(
    r"(?i)\b(?:limit\w*|cap\w*|max|need\w*|requir\w+|if|or|each|per|free|left|spare|extra|shar(?:e|es|ed|ing)|was|were"
    r"|us(?:ed|es|ing|age)|eat\w*|tak\w+|consum\w+|like|vs|suggest\w*|recommend\w*|propos\w+|plan\w*|should|could|would"
    r"|will|want\w*)\b"
)
_WEAKLY_QUALIFIES = re.compile(r"(?i)n't|\b(?:from|to|not|no|only|more|less|last)\b")
_TAKES_IT_BACK = re.compile(
    r"(?i)(?:but )?(?:that|this|those|these)(?: was| were| will| would|'s not| is not| is the)\b"
)
_CLAUSE_END = re.compile(r"[,;/()]| [-–—] ")
_CONTINUES_IT = re.compile(r"(?i)\W*(?:for|of|on|in|which|that|but)\b")
_THE_DATABASE = re.compile(r"(?i)\b(?:postgres\w*|pg|database|db)\b")
_MARK = "\0"


def may_be_elsewhere(text: str) -> bool:
    return _ELSEWHERE.search(text) is not None


def hardware_in(line: str) -> Iterator[HostPhrase]:
    sentences = ["", *sentences_of(line), ""]
    for previous, sentence, following in zip(sentences, sentences[1:], sentences[2:], strict=False):
        phrases = list(host_phrases(sentence))
        if not phrases or len({each.key for each in phrases}) < len(phrases):
            continue
        about = sentence if _has_version(phrases) else f"{previous} {sentence}"
        if not (may_be_elsewhere(about) or _QUALIFIES.search(sentence) or _TAKES_IT_BACK.match(following)):
            yield from phrases if _in_one_run(sentence, phrases) else _in_plain_clauses(sentence, phrases)


def _has_version(phrases: Sequence[HostPhrase]) -> bool:
    return any(each.key == "server.version" for each in phrases)


def _in_one_run(sentence: str, phrases: Sequence[HostPhrase]) -> bool:
    """The version and the hardware together are this server's, whatever chat surrounds them."""
    if not phrases[1:] or not _has_version(phrases):
        return False
    start = min(sentence.index(each.text) for each in phrases)
    end = max(sentence.index(each.text) + len(each.text) for each in phrases)
    in_doubt = is_hedged(sentence) or _WEAKLY_QUALIFIES.search(sentence) or names_a_setting(sentence)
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
