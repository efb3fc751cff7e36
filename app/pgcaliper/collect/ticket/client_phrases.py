"""The connections at the peak and the application's own pool, as a sentence or a property gives them."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from pgcaliper.collect.ticket.prose import is_hedged, sentences_of
from pgcaliper.collect.ticket.text import Part, SourceLine
from pgcaliper.model.facts import inferred

_TITLE = "a description of the clients"
_TOTAL, _USUAL = "server.connections.total", "usual connections"
_POOL, _INSTANCES = "application.pool_size", "application.instances"
_COUNT = r"(?<![\w.,-])([1-9]\d{0,2},\d{3}|[1-9]\d{0,4})(?![.,]?\d)"
_CONNECTION_WORDS = r"(?:open |db |database )?(?:connections|conns)"
_CONNECTIONS = rf"{_COUNT} {_CONNECTION_WORDS}"
_ROUGHLY = r"(?:about|around|roughly|approx\.?|approximately|~)"
_PHRASES = {
    _TOTAL: rf"{_CONNECTIONS} (?:at|during|in) (?:the )?peak\b"
    rf"|\bpeak(?:s|ing)? (?:of|at|is) (?:about |around |roughly |~)?{_CONNECTIONS}\b"
    rf"|\bpeak connections ?[:=] ?~?{_COUNT}",
    _USUAL: rf"\b(?:(?:usually|typically|normally|generally)(?: (?:have|has|see|at))?(?: {_ROUGHLY})?"
    rf"|(?:have|has|see|seeing|sits? at|hovers?) {_ROUGHLY}|never more than|pg_stat_activity shows(?: {_ROUGHLY})?)"
    rf" ?(?:\d{{1,5}}(?: to | ?[-–] ?))?(?<![\d,.])([1-9]\d{{0,2}},\d{{3}}|[1-9]\d{{0,4}}) {_CONNECTION_WORDS}\b",
    _POOL: rf"max(?:imum)?[ _.-]?pool[ _.-]?size\W? ?[:=] ?\W?{_COUNT}",
    _INSTANCES: rf"{_COUNT} (?:app(?:lication)? )?(?:pods|instances|servers|containers),? each\b"
    rf"|\bscaled (?:us |out |up ){{0,2}}to {_COUNT} (?:app(?:lication)? )?(?:pods|instances|containers)\b",
}
_PATTERNS = {key: re.compile(pattern, re.IGNORECASE | re.ASCII) for key, pattern in _PHRASES.items()}
_NOT_THE_SERVERS_TOTAL = re.compile(
    r"(?i)\b(?:per|each|pool\w*|\w*bouncer|proxy|redis|http|expect\w*|need\w*|not|allow\w*|limit\w*|spare|free|left)\b"
)
_MAY_BE_HIGHER = re.compile(r"(?i)\b(?:peak\w*|spik\w+|burst\w*|jump\w*|climb\w*|surg\w+|sometimes|but|too many)\b")


def recognise_clients(lines: Sequence[SourceLine]) -> Iterator[Part]:
    """It uses no line. A figure that is given in two ways is left to be listed as not read."""
    candidates = [
        line for line in lines if re.search(r"(?i)peak|pool|each|conn|scaled", line.text) and line.text[0] not in "#;"
    ]
    found: dict[str, dict[int, SourceLine]] = {key: {} for key in _PATTERNS}
    for line in candidates:
        # A doubt covers what follows it in the line.
        for sentence in takewhile(lambda each: not is_hedged(each), sentences_of(line.text)):
            for key, pattern in _PATTERNS.items():
                of_something_else = key in (_TOTAL, _USUAL) and _NOT_THE_SERVERS_TOTAL.search(sentence)
                for match in () if of_something_else else pattern.finditer(sentence):
                    found[key][int(next(filter(None, match.groups())).replace(",", ""))] = line
    # The usual number stands for the peak, unless the text hints at a higher one.
    if (usual := found.pop(_USUAL)) and not any(_MAY_BE_HIGHER.search(line.text) for line in candidates):
        found[_TOTAL] |= usual
    plain = {key: next(iter(figures.items())) for key, figures in found.items() if len(figures) == 1}
    if _POOL not in plain:
        plain.pop(_INSTANCES, None)
    elif _INSTANCES not in plain:
        yield Part("", (), unstated={_INSTANCES: "The text gives the pool of one instance, but not their number."})
    for key, (count, line) in plain.items():
        yield Part(_TITLE, (), facts={key: inferred(count, "The text says so")}, read_from=[line])
