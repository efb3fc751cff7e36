"""Settings and limits in commands: postgres -c, ALTER SYSTEM, docker run, the AWS CLI, and what df and cat print."""

import re
from collections.abc import Iterator, Sequence

from pgcaliper.collect.ticket.deployment_formats import formats
from pgcaliper.collect.ticket.limits import stated_limit
from pgcaliper.collect.ticket.text import Given, Part, SourceLine
from pgcaliper.collect.ticket.values import is_readable
from pgcaliper.model.facts import Fact, inferred

_VALUE = r"""(?:'([^']{0,200})'|"([^"]{0,200})"|([^\s'"\\;\]]{1,200}?),?(?=[\s'"\\;\]]|$))"""
_OPTION = re.compile(rf"""(?<![\w-])(?:-c['",\s]*|--)([A-Za-z][\w.-]{{1,80}})={_VALUE}""")
_SHORT_OPTIONS = {"B": "shared_buffers", "N": "max_connections", "S": "work_mem"}
_SHORT_OPTION = re.compile(r"(?<!\S)-([BNS]) ?(\d{1,10}(?:[kMG]B)?)(?!\S)")
_SERVER_ARGUMENTS = re.compile(r"(?:^|(?:^|/|(?<!-[dUu])\s)post(?:gres|master)(?::\S{1,40})? +)(-.*)")
_ALTER_SYSTEM = re.compile(rf"""(?i)\balter\s+system\s+set\s+"?([\w.]{{1,80}})"?\s*(?:=|\bto\b)\s*{_VALUE}""")
_AWS_PARAMETER = re.compile(r"""ParameterName=['"]?([\w.]{1,80})['"]?, ?ParameterValue=['"]?([^\s,'"]{1,200})""")
# libpq's options apply to one session.
_FOR_A_SESSION = re.compile(r"(?i)options|\bpgbench\b")
_IN_A_SENTENCE = re.compile(r"(?i)\?\s*$|\b(?:try|tried|should|could|would|suggest\w*|recommend\w*|if)\b")
_DOCKER_RUN = re.compile(r"\b(?:docker|podman) (?:container )?(?:run|create)\b")
_DOCKER_LIMITS = {
    "host.memory.limit": re.compile(r"""(?<!\S)(?:--memory[= ]+|-m[= ]*)['"]?([\w.]+)"""),
    "host.cpu.limit": re.compile(r"""(?<!\S)--cpus[= ]+['"]?([\w.]+)"""),
    "host.memory.dev_shm": re.compile(r"""(?<!\S)--shm-size[= ]+['"]?([\w.]+)"""),
}
_DF_SHM = re.compile(r"\s*(?:shm|tmpfs|none)\s+(\d[\d.,]{0,8}[KMGT])i?\s.{1,60}\s/dev/shm")
_CAT_LIMIT = re.compile(r".{0,200}\bcat \S{0,200}/memory\.(?:max|limit_in_bytes)")
_NO_LIMIT_FROM = 2**60


def server_options(line: SourceLine, command: str) -> list[Given]:
    """The -c NAME=VALUE and --NAME=VALUE of the postgres program, and its short options for memory and connections."""
    arguments = _SERVER_ARGUMENTS.search(command)
    short = _SHORT_OPTION.findall(arguments[1]) if arguments else []
    return [Given(line, _SHORT_OPTIONS[letter], value, origin="command line") for letter, value in short] + [
        Given(line, match[1].lower().replace("-", "_"), _value(match), origin="command line")
        for match in _OPTION.finditer(command)
    ]


def _value(match: re.Match[str]) -> str:
    return match[2] or match[3] or match[4] or ""


def recognise_commands(lines: Sequence[SourceLine]) -> Iterator[Part]:
    for line in lines:
        text = line.text
        if (
            not ("=" in text or " -" in text or "alter" in text.lower())
            or re.match(r"\s*(?:#|-- )", text)
            or _IN_A_SENTENCE.search(text)
        ):
            continue
        altered = [
            Given(line, each[1].lower(), _value(each), origin="automatic") for each in _ALTER_SYSTEM.finditer(text)
        ]
        options = [] if _FOR_A_SESSION.search(text) else server_options(line, text)
        for title, found in ("ALTER SYSTEM", altered), ("the server's command line", options):
            if readable := list(filter(is_readable, found)):
                yield Part(title, [line], settings=readable, partly_read=[line])
        in_group = [Given(line, each[1].lower(), each[2]) for each in _AWS_PARAMETER.finditer(text)]
        if readable := list(filter(is_readable, in_group)):
            form = next(each for each in formats() if "ParameterName" in each.signs)
            platform = {"server.platform": inferred(form.platform, form.title)}
            yield Part(form.title, [line], settings=readable, facts=platform, partly_read=[line])


def recognise_container_limits(lines: Sequence[SourceLine]) -> Iterator[Part]:
    for at, line in enumerate(lines):
        if _DOCKER_RUN.search(line.text):
            yield from _docker_run(lines[at : at + 60])
        elif "/dev/shm" in line.text and (row := _DF_SHM.fullmatch(line.text)):
            if facts := stated_limit("host.memory.dev_shm", row[1].replace(",", "."), "docker", "df"):
                yield Part("df", [line], facts=facts)
        elif "/memory." in line.text and _CAT_LIMIT.fullmatch(line.text) and lines[at + 1 : at + 2]:
            printed = lines[at + 1].text.strip()
            facts = stated_limit("host.memory.limit", printed, "docker", "The cgroup's file")
            if facts or printed == "max" or (re.fullmatch(r"[0-9]{19}", printed) and int(printed) > _NO_LIMIT_FROM):
                yield Part("the cgroup's memory limit", lines[at : at + 2], facts=facts)


def _docker_run(lines: Sequence[SourceLine]) -> Iterator[Part]:
    length = next((at for at, line in enumerate(lines, 1) if not line.text.endswith(("\\", "`", "^"))), len(lines))
    whole = lines[:length]
    command = " ".join(line.text for line in whole)
    if not re.search(r"postgres(?!t|-exporter|_exporter)|postgis|timescale|pgvector", command):
        return
    facts: dict[str, Fact] = {}
    for key, pattern in _DOCKER_LIMITS.items():
        if match := pattern.search(command):
            facts |= stated_limit(key, match[1], "docker", "docker run")
    if facts:
        options = [each for line in whole for each in server_options(line, line.text) if is_readable(each)]
        yield Part("docker run", whole, facts=facts, settings=options, partly_read=whole)
