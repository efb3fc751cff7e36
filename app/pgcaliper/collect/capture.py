"""Importing the collector script's archive, a sosreport, or any other mirror of /proc and /sys."""

import fnmatch
import re
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from pgcaliper.access.shell_text import split_files, split_volumes
from pgcaliper.collect import manifest, pooler
from pgcaliper.collect.archive import Archive
from pgcaliper.collect.inspection import refuse_unless_supported
from pgcaliper.collect.mirror import MIRRORED_PATTERNS, read_mirror
from pgcaliper.collect.proof import proven_postmaster
from pgcaliper.collect.tree import Folder, Parts, Tree, check_size
from pgcaliper.interpret import rows
from pgcaliper.interpret.pooler.state import LOGIN, UNREADABLE, Login
from pgcaliper.model.errors import Failure
from pgcaliper.model.snapshot import Snapshot
from pgcaliper.model.task import Task

_OWN_FOLDER = "pgcaliper"
_SESSION = f"{manifest.SESSION.name}.json"
_POOLER_ROWS = tuple(f"pooler_{subject.lower()}" for subject in (*pooler.SAMPLED_TABLES, *pooler.ONCE))
_OWN_FILES = (
    *(f"{query.name}.json" for query in (manifest.SESSION, *manifest.QUERIES)),
    *(f"{name}.txt" for name in ("proof", "host", "taken_at", LOGIN, *_POOLER_ROWS)),
)
_SIGNS = (
    f"{_OWN_FOLDER}/{_SESSION}",
    "proc/cpuinfo",
    "proc/meminfo",
    "sys/devices/system",
    "sys/block",
    "sys/kernel",
)
# Links decide where a file lies, so only the end of its path can be known in advance.
_ENDINGS = {
    "/".join(each.path.split("/")[-2:]) if each.path.endswith("*") else each.path.rpartition("/")[2]
    for each in MIRRORED_PATTERNS
}
_WANTED = re.compile("|".join(fnmatch.translate(f"*/{ending}") for ending in sorted(_ENDINGS)))


def read_capture(path: Path | str, task: Task) -> Snapshot:
    path = Path(path)
    task.progress(f"Reading {path.name}")
    try:
        changed = datetime.fromtimestamp(path.stat().st_mtime, UTC)
        if not (path.is_dir() or path.is_file()):
            raise Failure(f"{path} is neither a file nor a folder.", "Save the capture to a file, and import that.")
        tree = Folder(path) if path.is_dir() else Archive(path, _wanted, task)
    except OSError as error:
        raise Failure(f"{path} cannot be read: {error.strerror}.", "Check the path and its permissions.") from error
    if tree.content((_SESSION,)):
        return collected(_own_files(tree, (), task), changed)
    root = _root(tree, path, task)
    if _SESSION in (own := _own_files(tree, root, task, _OWN_FOLDER)):
        return collected(own, changed)
    files, postmaster = read_mirror(tree, root, task)
    if not files:
        raise _nothing_in(path)
    note = "Read from a copy of the host's /proc and /sys."
    if postmaster:
        note += " The one PostgreSQL cluster in it is taken to be the server."
    return Snapshot(changed, "capture", note, files, postmaster_pid=postmaster)


def _own_files(tree: Tree, root: Parts, task: Task, folder: str = "") -> dict[str, str]:
    found = ((name, data) for own in _OWN_FILES for name, data in tree.glob(root, f"{folder}/{own}", task))
    return {name.rpartition("/")[2]: _text(data) for name, data in found}


def _wanted(path: Parts) -> bool:
    if path[-1] in _OWN_FILES:
        return True
    in_place = bool({"proc", "sys", "run"}.intersection(path)) or path[-1] == ".dockerenv"
    return in_place and bool(_WANTED.match("/" + "/".join(path[-2:])))


def _root(tree: Tree, path: Path, task: Task) -> Parts:
    """The shallowest folder that looks like a host's root."""

    def holds(folder: Parts, sign: str) -> bool:
        *parents, name = sign.split("/")
        parent = tree.resolve(folder, folder, "/".join(parents))
        return parent is not None and name in tree.names(parent)

    for level in tree.levels(task):
        roots = [folder for folder in level if tree.names(folder) and any(holds(folder, sign) for sign in _SIGNS)]
        if len(roots) > 1:
            raise Failure(f"{path.name} holds captures of {len(roots)} hosts.", "Import the folder of one of them.")
        if roots:
            return roots[0]
    raise _nothing_in(path)


def _nothing_in(path: Path) -> Failure:
    return Failure(
        f"{path.name} holds no capture and no copy of /proc or /sys.",
        "Import the archive that the collector script made, or a sosreport.",
    )


def _text(data: bytes) -> str:
    check_size(len(data), 0)
    return data.decode(errors="replace")


def collected(own: dict[str, str], changed: datetime) -> Snapshot:
    """From the files that the collector script wrote, by name."""
    answers = {query.name: own.get(f"{query.name}.json", "").strip() for query in (manifest.SESSION, *manifest.QUERIES)}
    if not (session := rows.session(answers)):
        raise Failure("The capture's description of the server is damaged.", "Ask for a new capture.")
    refuse_unless_supported(session.banner, session.version_number)
    postmaster = proven_postmaster(session, split_files(own.get("proof.txt", "")))
    host = own.get("host.txt", "") if postmaster else ""
    try:
        taken_at = datetime.fromisoformat(own.get("taken_at.txt", "").strip()).astimezone(UTC)
    except (ValueError, OverflowError):
        taken_at = changed
    return Snapshot(
        taken_at=taken_at,
        host_access="capture",
        host_note="Read by the collector script, on a host that was shown to run the server."
        if postmaster
        else "The host was not read: the collector script ran where the server's processes could not be seen. "
        "Run it on the server's own host, or type the host's facts in.",
        files=split_files(host),
        rows={name: text for name, text in answers.items() if text} | _pooler_rows(own),
        unreadable=_unreadable(own, answers, session.version_number),
        postmaster_pid=postmaster,
        volumes=split_volumes(host),
    )


def _pooler_rows(own: dict[str, str]) -> dict[str, str]:
    if not own.get("pooler_pools.txt", "").strip():
        return {}
    version, port, role = [*own.get(f"{LOGIN}.txt", "").strip().split(" ", 2), "", ""][:3]
    login = Login(version, "", int(port) if port.isdecimal() and len(port) <= 5 else None, role)
    shown = {name: own.get(f"{name}.txt", "").strip("\n") for name in _POOLER_ROWS}
    return pooler.without_secrets(shown) | {LOGIN: msgspec.json.encode(login).decode()}


def _unreadable(own: dict[str, str], answers: dict[str, str], version: int) -> dict[str, str]:
    failed, not_asked = "errors.txt in the capture says why", "an earlier collector script made the capture"
    reasons = {name: failed if f"{name}.json" in own else not_asked for name, text in answers.items() if not text}
    too_new = (query.name for query in manifest.QUERIES if version < query.since and query.name in reasons)
    reasons |= dict.fromkeys(too_new, manifest.NOT_IN_THIS_VERSION)
    if "pooler_config.txt" in own and not _pooler_rows(own):
        reasons[UNREADABLE] = f"The collector script could not read the pooler's console; {failed}."
    return reasons
