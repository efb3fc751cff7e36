"""The connections at the peak and the application's own pool, as a sentence or a property gives them."""

import re
from collections.abc import Iterator, Sequence

from pgcaliper.collect.ticket.sentences import is_hedged
from pgcaliper.collect.ticket.text import Part, SourceLine
from pgcaliper.model.facts import inferred

_TITLE = "a description of the clients"
_POOL, _INSTANCES = "application.pool_size", "application.instances"
_COUNT = r"(?<![\w.,-])([1-9]\d{0,2},\d{3}|[1-9]\d{0,4})(?![.,]?\d)"
_CONNECTIONS = rf"{_COUNT} (?:open |db |database )?(?:connections|conns)"
_PHRASES = {
    "server.connections.total": rf"{_CONNECTIONS} (?:at|during|in) (?:the )?peak\b"
    rf"|\bpeak(?:s|ing)? (?:of|at|is) (?:about |around |roughly |~)?{_CONNECTIONS}\b"
    rf"|\bpeak connections ?[:=] ?~?{_COUNT}",
    _POOL: rf"max(?:imum)?[ _.-]?pool[ _.-]?size\W? ?[:=] ?\W?{_COUNT}",
    _INSTANCES: rf"{_COUNT} (?:app(?:lication)? )?(?:pods|instances|servers|containers),? each\b",
}
_PATTERNS = {key: re.compile(pattern, re.IGNORECASE | re.ASCII) for key, pattern in _PHRASES.items()}
_NOT_THE_SERVERS_TOTAL = re.compile(r"(?i)\b(?:per|each|pool\w*|\w*bouncer|proxy|redis|http|expect\w*|need\w*|not)\b")


def recognise_clients(lines: Sequence[SourceLine]) -> Iterator[Part]:
    """It uses no line. A figure that is given in two ways is left to be listed as not read."""
    candidates = [line for line in lines if re.search(r"(?i)peak|pool|each", line.text) and line.text[0] not in "#;"]
    found: dict[str, dict[int, SourceLine]] = {key: {} for key in _PATTERNS}
    for line in candidates:
        for key, pattern in _PATTERNS.items():
            doubtful = is_hedged(line.text) or (key.startswith("server.") and _NOT_THE_SERVERS_TOTAL.search(line.text))
            for match in () if doubtful else pattern.finditer(line.text):
                found[key][int(next(filter(None, match.groups())).replace(",", ""))] = line
    plain = {key: next(iter(figures.items())) for key, figures in found.items() if len(figures) == 1}
    if _POOL not in plain:
        plain.pop(_INSTANCES, None)
    elif _INSTANCES not in plain:
        yield Part("", (), unstated={_INSTANCES: "The text gives the pool of one instance, but not their number."})
    for key, (count, line) in plain.items():
        yield Part(_TITLE, (), facts={key: inferred(count, "The text says so")}, read_from=[line])
