"""What a sentence may be about, by a size or a count near a word. It errs towards naming too much."""

import re
from collections.abc import Iterator

_NUMBER_WORD = (
    r"(?:one|two|three|four|five|six|seven|eight|nine|ten|twelve|sixteen|(?:twen|thir|for|fif|six|eigh)ty|hundreds?"
    r"|thousands?|half an?|a few|a couple(?: of)?)"
)
_SIZE = re.compile(
    rf"(?:(?<![\w.])\d[\d.,]{{0,9}}[ -]?[(\[]?|\b{_NUMBER_WORD}[ -])"
    r"(?:[mgt]i?b?|gigs?|megs?|(?:mega|giga|tera)(?:byte)?s?)\b|(?<![\w.])\d{9,13}\b|\d ?%|\bhalf\b"
)
_COUNT = (
    r"(?:(?<![\w.:/-])(?:\d{1,5}[-–])?\d[\d,]{0,6}k?(?![\w.:/-]\w| ?(?:[%)]|[kmgt]i?b|m?s\b|sec|min|hour))"
    rf"|\b{_NUMBER_WORD})\b"
)
_SENTENCE_END = re.compile(r"[.!?;] ")
_CONTAINER = re.compile(r"\b(?:pods?|containers?|cgroups?|docker|podman|lxc|k8s|kubernetes|systemd|fargate|jail)\b")
_CAP = re.compile(r"\b(?:limit(?:s|ed)?|cap(?:s|ped)?|quota|ceiling|restrict\w*|confin\w+|constrain\w*|at most)\b")
_SHARE = re.compile(r"\b(?:only (?:gets|has|use)|(?:may|can) (?:only )?use|allowed|allocated|assigned|allotted)\b")
_MEMORY = re.compile(r"\b(?:memory|mem|ram)\b")
_ARC = re.compile(r"(?<![a-z0-9])(?:arc|zfs)(?![a-z])")
# A cap in a sentence with one of these is on something else, unless memory is named too.
_NOT_MEMORY = re.compile(
    r"\b(?:disks?|storage|volumes?|wal|files?|tables?|shm|cpus?|iops|rows|connections?|buffers)\b|\w_\w"
)
_OTHER_SHARE = re.compile(r"\d ?%|\bhalf\b")
_COUNTED = {
    key: re.compile(rf"{_COUNT}(?: [a-z]+){{0,2}} (?:{words})\b|\b(?:{words})\b[a-z :=~]{{1,30}}{_COUNT}")
    for key, words in {
        "server.connections.total": r"(?<!max )(?<!max-)(?:connections|conns|backends|sessions)",
        "application.pool_size": r"(?<!page )(?<!pages )(?<!zfs )(?:pools?|hikari\w*)",
    }.items()
}
_WORKERS = re.compile(
    rf"{_COUNT} (?:(?:gunicorn|uwsgi|puma|unicorn|celery|sidekiq|php-fpm|app|web) (?:workers|processes)"
    r"|(?:\w+ )?dynos)\b"
)
_OTHER_PROGRAMS_MEMORY = re.compile(r"\b(?:heap|maxmemory|jvm|redis|elasticsearch|opensearch|memcached)\b")
_IN_A_MANIFEST = re.compile(r"\bmemory\W?: *\W?[\d.]+[mg]i?\W*(?:$|,)")
_CUT_SHORT = re.compile(r"^\W*(?:[kmg]ib )?mem ?: +\d")
_WORTH_SEARCHING = re.compile(r"\d|gig|meg|half|hundred|thousand|[mgt]b\b|conn|pool")


def keys_mentioned(text: str) -> Iterator[str]:
    """`text` is in lower case."""
    if _CUT_SHORT.match(text):
        yield "host.memory.total"
    for sentence in filter(_WORTH_SEARCHING.search, _SENTENCE_END.split(text)):
        counted = [key for key, pattern in _COUNTED.items() if pattern.search(sentence)]
        yield from counted[-1:]
        if _WORKERS.search(sentence):
            yield "application.instances"
        if not _SIZE.search(sentence):
            continue
        memory, arc = _MEMORY.search(sentence), _ARC.search(sentence)
        if _OTHER_PROGRAMS_MEMORY.search(sentence):
            yield "host.memory.other_services"
        if arc:
            yield "host.memory.zfs_cache"
        if not memory and not _SIZE.search(_OTHER_SHARE.sub("", sentence)):
            continue
        capped = _CAP.search(sentence) or _SHARE.search(sentence)
        contained = _CONTAINER.search(sentence)
        if (capped and contained) or (
            (capped or contained) and not arc and (memory or not _NOT_MEMORY.search(sentence))
        ):
            yield "host.memory.limit"
        elif memory and not arc and not _IN_A_MANIFEST.search(sentence):
            yield "host.memory.total"
