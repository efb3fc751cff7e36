"""Compose, Kubernetes, Helm, Patroni and parameter groups. Only PostgreSQL's settings and limits are kept."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pgcaliper.collect.ticket.commands import server_options
from pgcaliper.collect.ticket.conf import configuration
from pgcaliper.collect.ticket.deployment_formats import Format, formats
from pgcaliper.collect.ticket.documents import ParsedDocument, TreeNode, documents
from pgcaliper.collect.ticket.limits import stated_limit
from pgcaliper.collect.ticket.pgbouncer import is_pooler_setting
from pgcaliper.collect.ticket.text import Given, Part, SourceLine, places
from pgcaliper.collect.ticket.values import as_entries, definitions, is_readable
from pgcaliper.model.facts import Fact, Value, inferred, major_version
from pgcaliper.model.snapshot import Question
from pgcaliper.model.task import Task

# Other keys of one word, such as `port`, are the chart's own.
_SETTING_NAME = re.compile("[_.]|^(?:fsync|autovacuum|jit)$")
_POSTGRES = re.compile(r"(?i)postgres(?!t)|postgis|timescale|pgvector|spilo|patroni|citus|paradedb|\bpg\d*\b|\bdb\b")
_BESIDE_POSTGRES = re.compile(
    r"(?i)exporter|bouncer|pgadmin|pgpool|backup|backrest|operator|meta\b|mysql|mariadb|mongodb|redis"
)
_MAJOR = r"(9\.[0-6](?:\.\d{1,2})?|[1-9]\d(?:\.\d{1,2})?)(?!\d)"
# The tag of an extension's image starts with the extension's own version, so a `pg16` in it comes first.
_VERSIONS = (
    rf"(?i)(?:\bpg|spilo-|postgres(?:ql)?_?){_MAJOR}",
    rf"(?:^|(?:postgres|postgresql|postgis):)(?:ubi\d-)?{_MAJOR}",
    rf"(?:postgresql/|pgsql-){_MAJOR}/bin",
)
_NAME_KEYS, _VALUE_KEYS = ("name", "option", "ParameterName"), ("value", "ParameterValue")
_PROVIDERS_OWN = ("system", "engine-default")
_SHM = "host.memory.dev_shm"
_MEMORY = "host.memory.limit"
_MOST_READINGS = 20
_MOST_SERVERS = 200
_CONTAINER_KEYS = {
    "image",
    "build",
    "command",
    "args",
    "mem_limit",
    "shm_size",
    "deploy",
    "resources",
    "limits",
    "cpus",
}


@dataclass
class _Server:
    """What one place in a document says."""

    form: Format
    name: str
    start: SourceLine
    settings: list[Given] = field(default_factory=list)
    facts: dict[str, Fact] = field(default_factory=dict)
    read: list[SourceLine] = field(default_factory=list)
    passed_over: list[SourceLine] = field(default_factory=list)
    unread: dict[str, SourceLine] = field(default_factory=dict)
    """By the key of a fact."""
    unstated: dict[str, str] = field(default_factory=dict)

    @property
    def entries(self) -> dict[str, Value]:
        return as_entries(self.settings) | {
            key: fact.value for key, fact in self.facts.items() if fact.value is not None
        }


def recognise_deployments(lines: Sequence[SourceLine], task: Task) -> Iterator[Part]:
    servers: list[_Server] = []
    for document in documents(lines, task):
        found, others = _servers(document)
        servers += found
        if others := [line for line in others if not is_pooler_setting(line)]:
            caution = f"Not used, as they do not run PostgreSQL: the containers from {others[0].place}."
            # Its limit may still be the server's, under an image that is not known.
            limits = [] if found else others
            yield Part("", others, cautions=(caution,), partly_read=limits)
    if doubt := _conflict(servers):
        used = [line for each in servers for line in (*each.read, *each.passed_over)]
        unread = {key: line for each in servers for key, line in each.unread.items()}
        unstated = {key: why for each in servers for key, why in each.unstated.items()}
        yield Part(servers[0].form.title, used, questions=(doubt,), unread=unread, unstated=unstated)
        return
    # The earlier of two parts wins a fact, and the later of two files overrides.
    facts = {key: fact for server in servers for key, fact in server.facts.items()}
    if versions := [each.facts["server.version"] for each in servers if "server.version" in each.facts]:
        facts["server.version"] = max(reversed(versions), key=lambda fact: str(fact.value).count("."))
    for server in servers:
        passed_over = {*server.passed_over}
        yield Part(
            server.form.title,
            [*server.read, *server.passed_over],
            cautions=(server.form.caution,) if server.form.caution else (),
            facts=facts,
            settings=server.settings,
            partly_read=[line for line in server.read if line not in passed_over],
            unread=server.unread,
            unstated=server.unstated,
        )


def _conflict(servers: Sequence[_Server]) -> Question | None:
    """Two servers that differ, or two fragments that contradict each other. A name that recurs is an override."""
    by_name: dict[str, dict[str, Value]] = {}
    for server in servers:
        name = server.name or f"Line {server.start.number}"
        by_name[name] = by_name.get(name, {}) | server.entries
    values: dict[str, set[Value]] = {}
    for entries in by_name.values():
        for key, value in entries.items():
            values.setdefault(key, set()).add(major_version(str(value)) or 0 if key == "server.version" else value)
    whole = {str(sorted(by_name[each.name].items())) for each in servers if each.form.whole and each.name}
    if len(whole) < 2 and all(len(each) == 1 for each in values.values()):
        return None
    cause = f"The text describes more than one server, from {places([each.start for each in servers])}."
    return Question(cause, dict(list(by_name.items())[:_MOST_READINGS]))


def _servers(document: ParsedDocument) -> tuple[list[_Server], list[SourceLine]]:
    """By the first format that fits. Also the lines of the containers that run something else."""
    for form in formats():
        fits = form.syntax == document.syntax and (not form.signs or _shows(document.root, form.signs))
        if not fits or _shows(document.root, form.unless):
            continue
        roots = [found for path in form.roots for found in _named(document.root, path)]
        if form.containers:
            roots = [(name, node) for name, node in roots if _CONTAINER_KEYS & {*map(str.lower, node.children)}]
        others = {node for name, node in roots if form.containers and not _runs_postgres(name, node, len(roots))}
        servers = [_server(form, name, node, document) for name, node in roots[:_MOST_SERVERS] if node not in others]
        servers = [each for each in servers if each.settings or each.facts or each.unread]
        for server in servers:
            _add_what_the_format_implies(server)
        if servers or others:
            return servers, [line for _, node in roots if node in others for line in node.lines()]
    return [], []


def _shows(root: TreeNode, signs: Mapping[str, str]) -> bool:
    return any(re.search(sign, node.words()) for path, sign in signs.items() for node in root.find(path))


def _named(root: TreeNode, path: str) -> Iterator[tuple[str, TreeNode]]:
    """A container is named by its key or its own name, after the name of the object that it is in."""
    owner = _text(root, "metadata/name")
    if not path.endswith("*"):
        yield from ((owner, node) for node in root.find(path))
        return
    for parent in root.find(path[:-1]):
        for key, node in parent.children.items():
            yield f"{owner} {_text(node, 'name') if key.isdigit() else key}".strip()[:60], node


def _text(node: TreeNode, *paths: str) -> str:
    return next((found.text for path in paths for found in node.find(path)), "")


def _runs_postgres(name: str, container: TreeNode, count: int) -> bool:
    image = _text(container, "image").rpartition("/")[2] or name
    command = " ".join(node.words() for path in ("command", "args") for node in container.find(path))
    if any(map(is_readable, server_options(SourceLine("", 0, ""), command))) and "-c" in command:
        return True
    # A job that only runs psql or pg_dump often uses the server's image.
    if _BESIDE_POSTGRES.search(image) or re.search(r"\b(?:psql|pg_dump\w*|pg_isready|pg_restore)\b", command[:200]):
        return False
    known_image = _text(container, "image") and "$" not in image
    by_name = _POSTGRES.search(name) and not _BESIDE_POSTGRES.search(name)
    return bool(_POSTGRES.search(image) or (not known_image and (by_name or count == 1)))


def _server(form: Format, name: str, root: TreeNode, document: ParsedDocument) -> _Server:
    server = _Server(form, name if form.whole else "", next(iter(root.lines()), document.lines[0]))
    server.passed_over = [line for path in form.passed_over for node in root.find(path) for line in node.lines()]
    for given, node in (*_parameters(server, root), *_pairs(server, root), *_texts(form, root)):
        if given.name not in definitions() or is_readable(given):
            server.settings.append(given)
            server.read += node.lines() if given.name in definitions() else []
        elif not definitions()[given.name].may_hold_secret:
            server.settings = [each for each in server.settings if each.name != given.name]
            server.unread[f"settings.{given.name}"] = given.line
    _add_limits(server, root)
    _add_shm(server, root, document)
    for node in (node for path in form.version for node in root.find(path)):
        if match := next(filter(None, (re.search(pattern, node.text) for pattern in _VERSIONS)), None):
            server.facts.setdefault("server.version", inferred(match[1], form.title))
            server.read += node.lines()
    if form.instances and re.fullmatch("[1-9][0-9]?", instances := _text(root, form.instances)):
        server.facts["server.standbys"] = inferred(int(instances) - 1, form.title)
    if document.syntax == "hcl":
        server.read = list(document.lines)
    if not any(each.name in definitions() for each in server.settings) and not form.signs:
        server.settings = []
    return server


def _add_what_the_format_implies(server: _Server) -> None:
    form = server.form
    server.read = server.read or [server.start]
    if form.platform:
        server.facts["server.platform"] = inferred(form.platform, form.title)
    if form.limits and (form.whole or _MEMORY in server.facts):
        server.facts["host.container"] = inferred(True, form.title)
    for name in form.sets_itself:
        if all(each.name != name for each in server.settings):
            server.unstated[f"settings.{name}"] = "The operator chooses some settings that its manifest leaves out."


def _parameters(server: _Server, root: TreeNode) -> Iterator[tuple[Given, TreeNode]]:
    form = server.form
    for at, path in enumerate(form.parameters):
        for mapping in root.find(path):
            for name, value in mapping.children.items():
                if at and name in form.only_in_first and root.find(f"{form.parameters[0]}/{name}"):
                    server.passed_over += value.lines()
                elif not value.children and value.lines() and _SETTING_NAME.search(setting := _in_snake_case(name)):
                    yield Given(value.lines()[0], setting, value.text), value


def _in_snake_case(name: str) -> str:
    """A chart may write sharedBuffers, and convert it."""
    converted = re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()
    return converted if converted in definitions() else name.lower()


def _pairs(server: _Server, root: TreeNode) -> Iterator[tuple[Given, TreeNode]]:
    for pair in (node for path in server.form.pairs for node in root.find(path)):
        names, values = ([node for key in keys for node in pair.find(key)] for keys in (_NAME_KEYS, _VALUE_KEYS))
        if not names or not names[0].lines():
            continue
        given = Given(names[0].lines()[0], names[0].text.lower(), values[0].text if values else "")
        # Its description names other settings. With no value, or the provider's own formula, it is at its default.
        server.passed_over += pair.lines() if server.form.syntax == "yaml" else []
        at_default = not values or (_text(pair, "source") in _PROVIDERS_OWN and not is_readable(given))
        if not at_default or given.name not in definitions():
            yield replace(given, certain=not at_default), pair


def _texts(form: Format, root: TreeNode) -> Iterator[tuple[Given, TreeNode]]:
    for node in (node for path in form.conf for node in root.find(path) if node.own_lines):
        # A block's first line is its key's. A quoted string may hold many lines in one.
        own = node.own_lines[1:] or node.own_lines
        lines = [replace(own[min(at, len(own) - 1)], text=text) for at, text in enumerate(node.text.split("\n"))]
        yield from ((given, TreeNode([given.line])) for given in configuration(lines).ordinary)
    for node in (node for path in form.command for node in root.find(path)):
        lines = node.lines()
        for given in server_options(lines[0], node.words()) if lines else ():
            line = next((each for each in lines[:500] if given.name in each.text.replace("-", "_").lower()), lines[0])
            yield replace(given, line=line), TreeNode([line])


def _add_limits(server: _Server, root: TreeNode) -> None:
    form = server.form
    for key, paths in form.limits.items():
        nodes = [node for path in paths for node in root.find(path)]
        server.read += [line for node in nodes for line in node.lines()]
        for node in nodes[:1]:
            if stated := stated_limit(key, node.text, form.units, form.title):
                server.facts |= stated
            elif node.text not in ("", "0") or node.children:
                server.unread[key] = (node.lines() or [server.start])[0]
    # A pod that only requests memory shares the node, or gets a default limit that the manifest does not show.
    requests = [node for path in form.passed_over if path.endswith("requests") for node in root.find(f"{path}/memory")]
    if _MEMORY not in server.facts and (requests or form.limits_itself):
        server.unread.setdefault(_MEMORY, next((line for each in requests for line in each.lines()), server.start))


def _add_shm(server: _Server, container: TreeNode, document: ParsedDocument) -> None:
    """From the volume that is mounted on /dev/shm, or else from the runtime's default."""
    mounts = [each for each in container.find("volumeMounts/*") if _text(each, "mountPath").rstrip("/") == "/dev/shm"]
    volumes = [each for path in server.form.volumes for each in document.root.find(path)]
    for volume in (each for each in volumes if mounts and _text(each, "name") == _text(mounts[0], "name")):
        server.facts |= stated_limit(_SHM, _text(volume, "emptyDir/sizeLimit"), "kubernetes", server.form.title)
        server.read += volume.lines() if _SHM in server.facts else []
    arranged = any(re.search(r"(?i)shm|\bipc:|extends:|<<|\.\.\.|…", line.text) for line in container.lines())
    if server.form.default_shm and container.find("image") and not arranged and _SHM not in server.facts:
        default = stated_limit(_SHM, server.form.default_shm, "docker", "")[_SHM].value
        assert default is not None
        server.facts[_SHM] = inferred(default, f"Docker's default, as {server.form.title} sets no shm_size")
